"""When snapshots are taken."""

import math

import pytest

from impasto_training.watch.schedule import snapshot_due


@pytest.mark.parametrize(("kimg", "interval"), [(32, 5), (100, 10), (1200, 100), (5000, 200)])
@pytest.mark.parametrize("images_per_step", [48, 320])
def test_snapshots_lie_at_round_numbers_whatever_the_batch(kimg, interval, images_per_step):
    interval = max(interval, 10) if images_per_step == 320 else interval  # 16 such steps are more than 5 kimg.
    steps = math.ceil(kimg * 1000 / images_per_step)
    due = {step: snapshot_due(step, images_per_step, steps) for step in range(1, steps + 1)}
    taken = {step: label for step, label in due.items() if label is not None}
    assert list(taken.values()) == list(range(interval, kimg + 1, interval))
    # Asking for a snapshot's kimg ends a run at that very step.
    assert all(step == math.ceil(label * 1000 / images_per_step) for step, label in taken.items())
