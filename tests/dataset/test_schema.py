import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from impasto_core.errors import ImpastoError
from impasto_dataset.schema import Category, Distribution, Schema, Text

SCHEMA = Schema(
    fields=[
        Category(name="style", values=["Naïve Art", "Pop_Art", "Bruegel, Pieter"], rare=["Pointillism"]),
        Distribution(name="emotion", values=["awe", "fear"]),
        Text(name="tags", dimensions=2, tags=True),
    ],
    text_encoder="any",
)


def encode(**conditions):
    vectors = {"tree": [1, 0], "big sky": [0, 1]}
    parts = SCHEMA.parts(conditions, lambda texts: np.array([vectors[text] for text in texts], np.float32))
    return SCHEMA.join(parts, 1)[0].tolist()


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({}, [0, 0, 0, 0, 0, 0, 0, 0, 0, 0]),
        ({"style": "*", "tags": None}, [0, 0, 0, 0, 0, 0, 0, 0, 0, 0]),
        ({"Style": "naive-art"}, [0, 1, 0, 0, 0, 0, 0, 0, 0, 0]),
        ({"style": "pop art:75%, Bruegel, Pieter:25%"}, [0, 0, 0.75, 0.25, 0, 0, 0, 0, 0, 0]),
        ({"style": ["Pop_Art", "Naïve Art"]}, [0, 0.5, 0.5, 0, 0, 0, 0, 0, 0, 0]),
        ({"emotion": {"awe": 1, "fear": 3}}, [0, 0, 0, 0, 0, 0.25, 0.75, 0, 0, 0]),
        ({"tags": "Tree, big-sky"}, [0, 0, 0, 0, 0, 0, 0, 0, 0.5, 0.5]),
        (dict.fromkeys(SCHEMA.names, "UNKNOWN"), [1, 0, 0, 0, 1, 0, 0, 1, 0, 0]),
    ],
)
def test_conditions_become_the_worked_vector(conditions, expected):
    assert encode(**conditions) == expected


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"stile": "x"}, "no field 'stile'.*style"),
        ({"style": "Pop"}, "no style 'Pop'.*Pop_Art"),
        ({"style": "pointillism"}, "became UNKNOWN"),
        ({"style": ""}, "leave it out"),
        ({"style": 3}, "takes"),
        ({"style": "Pop_Art:70,Naïve Art"}, "every value a weight"),
        ({"style": "Pop_Art:lots"}, "weight is a number"),
        ({"emotion": {"awe": -1}}, "from 0 up"),
        ({"emotion": "awe:-2"}, "from 0 up"),
        ({"emotion": {"awe": 0}}, "above 0"),
        ({"tags": " , "}, "leave it out"),
    ],
)
def test_a_wrong_condition_says_what_would_work(conditions, message):
    with pytest.raises(ImpastoError, match=message):
        encode(**conditions)


@given(st.sampled_from([None, 1, 2, 3, 9]), st.floats(0, 1), st.integers(0, 99))
def test_masking_zeroes_whole_fields_at_the_papers_rate(k, p, seed):
    c = SCHEMA.mask(np.ones((4000, SCHEMA.width), np.float32), k, p, np.random.default_rng(seed))
    parts = SCHEMA.split(c).values()
    assert all((part.min(axis=1) == part.max(axis=1)).all() for part in parts)
    masked = np.stack([part[:, 0] == 0 for part in parts], axis=1)
    chosen = min(k or 3, 3)
    assert masked.sum(axis=1).max() <= chosen
    assert masked.mean(axis=0) == pytest.approx([p * chosen / 3] * 3, abs=0.04)
