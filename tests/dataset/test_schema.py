"""The schema lays conditions out in a vector, reads what users type, and masks whole fields."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from impasto_core.errors import ImpastoError
from impasto_dataset.fields import Category, Distribution, Text
from impasto_dataset.schema import Schema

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


def slot(field, typed):
    return field.encode(typed, embed=None).argmax()


def test_a_strict_field_tells_signs_and_accents_apart():
    field = Category(name="class", values=["1", "año", "ano", "Cézanne", "0.5"], strict=True)

    assert [slot(field, typed) for typed in ("1.0", "AÑO", "ano", "cezanne", "0,50")] == [1, 2, 3, 4, 5]
    assert field.slot_of("-1") == field.slot_of("Cezanne") == 0
    with pytest.raises(ImpastoError, match="no class '-1'"):
        slot(field, "-1")


def test_a_field_that_was_stored_as_loose_answers_to_its_loose_spellings():
    stored = {"name": "class", "values": ("-1", "мой"), "rare": (), "kind": "category"}
    field = Category(**stored)

    assert [slot(field, typed) for typed in ("1", "мои")] == [1, 2]
    assert field.model_dump() == stored


def test_two_schemas_share_the_slots_that_mean_the_same():
    other = Schema(fields=[Category(name="Style", values=["Cubism", "pop art"], strict=True)])
    assert SCHEMA.shared_slots(other) == ([0, 2], [0, 2])


@given(st.sampled_from([None, 1, 2, 3, 9]), st.floats(0, 1), st.integers(0, 99))
def test_masking_zeroes_whole_fields_at_the_papers_rate(k, p, seed):
    c = SCHEMA.mask(np.ones((4000, SCHEMA.width), np.float32), k, p, np.random.default_rng(seed))
    parts = SCHEMA.split(c).values()
    assert all((part.min(axis=1) == part.max(axis=1)).all() for part in parts)
    masked = np.stack([part[:, 0] == 0 for part in parts], axis=1)
    chosen = min(k or 3, 3)
    assert masked.sum(axis=1).max() <= chosen
    assert masked.mean(axis=0) == pytest.approx([p * chosen / 3] * 3, abs=0.04)
