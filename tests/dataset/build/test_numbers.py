"""A number field keeps quantities apart, blends linearly, and differs from both UNKNOWN and a wildcard."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from impasto_core.errors import ImpastoError
from impasto_dataset.build.numbers import encode_numbers
from impasto_dataset.schema import Schema

YEAR, _ = encode_numbers("year", [[1880], [], [1900]])
SHIFT, _ = encode_numbers("shift", [[-1, 0], [1, 4]])
SCHEMA = Schema(fields=(YEAR, SHIFT))


def vector(field, value):
    return SCHEMA.parts({field: value}, embed=None)[field].tolist()


def test_the_mean_unknown_and_a_wildcard_are_three_different_vectors():
    assert vector("year", 1890) == [0, 1, 0]
    assert vector("year", "UNKNOWN") == [1, 0, 0]
    assert SCHEMA.parts({"year": "*"}, embed=None) == {}


@pytest.mark.parametrize("value", [1900, 1900.0, np.int64(1900), "1900", " 1900,0 ", "1.9e3", [1900], ["1900"]])
def test_a_number_may_be_given_in_any_ordinary_way(value):
    assert vector("year", value) == [0, 1, 1]


@pytest.mark.parametrize("value", ["-0.5,3", "-0.5, 3", "[-0.5 3]", "-0,5; 3", (-0.5, 3), np.array([-0.5, 3])])
def test_several_numbers_may_be_given_in_any_ordinary_way(value):
    assert vector("shift", value) == [0, 1, -0.5, 0.5]


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("year", "late", "takes a number, such as 1900"),
        ("year", float("nan"), "takes a number"),
        ("year", True, "takes a number"),
        ("year", {"1900": 1}, "takes a number"),
        ("year", 18900, "from 1880 to 1900"),
        ("shift", 1, "takes 2 numbers"),
    ],
)
def test_a_value_that_is_no_fitting_number_is_named(field, value, message):
    with pytest.raises(ImpastoError, match=message):
        vector(field, value)


@given(st.floats(1860, 1920), st.floats(1860, 1920), st.floats(0, 1))
def test_a_blend_of_two_vectors_asks_for_the_blend_of_their_values(first, second, share):
    blend = (1 - share) * YEAR.encode(first) + share * YEAR.encode(second)
    assert YEAR.decode(blend) == pytest.approx([(1 - share) * first + share * second])


def test_a_logarithmic_field_treats_reciprocals_alike():
    aspect, _ = encode_numbers("aspect", [[0.5], [2]], logarithmic=True)

    assert aspect.encode(3 / 2)[-1] == pytest.approx(-aspect.encode(2 / 3)[-1])
    assert aspect.decode(aspect.encode(1.5)) == pytest.approx([1.5])
    assert np.isnan(aspect.decode(aspect.encode("UNKNOWN"))).all()


def test_a_constant_quantity_is_encoded_without_dividing_by_zero():
    constant, _ = encode_numbers("size", [[0.1]] * 3)
    np.testing.assert_allclose(constant.encode(0.1), [0, 1, 0], atol=1e-6)


@pytest.mark.parametrize("values", [[[], []], [[1], [1, 2]], [[1], [float("inf")]]])
def test_values_that_make_no_field_are_refused(values):
    with pytest.raises(ImpastoError, match="size"):
        encode_numbers("size", values)
