"""Which scores count as a collapse."""

import pytest

from impasto_training.watch.collapse import find_collapse

HEALTHY = {"spread": 0.9, "distance": 1.0, "recall": 0.3}


@pytest.mark.parametrize(
    ("scores", "earlier", "sign"),
    [
        ({"spread": 0.05}, [HEALTHY], "nearly one picture"),
        ({"spread": 0.9, "distance": 2.5, "recall": 0.1}, [HEALTHY, {"spread": 0.9}], "risen from 1 to 2.5"),
    ],
)
def test_lost_variety_or_a_doubled_distance_is_a_collapse(scores, earlier, sign):
    assert sign in find_collapse(scores, earlier)


@pytest.mark.parametrize(
    ("scores", "earlier"),
    [
        ({"spread": 0.05}, []),
        ({"spread": 0.05}, [{"spread": 0.1}]),
        ({"spread": 0.9, "distance": 1.5, "recall": 0.1}, [HEALTHY]),
        ({"spread": 0.9, "distance": 2.5, "recall": 0.3}, [HEALTHY]),
    ],
    ids=["first snapshot", "never varied", "slightly worse", "recall holds"],
)
def test_a_slow_start_or_a_wobble_is_no_collapse(scores, earlier):
    assert find_collapse(scores, earlier) is None
