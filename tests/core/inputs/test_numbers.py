"""Numbers are read however they are written, and one with two readings is not guessed."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from impasto_core.inputs.numbers import decimal_mark, parse_number


@given(st.decimals(-(10**7), 10**7, places=2))
def test_english_and_german_spellings_give_the_number_back(number):
    english = f"{number:,f}"
    german = english.translate(str.maketrans(",.", ".,"))

    assert parse_number(english) == number
    assert parse_number(german) == number


def test_a_number_with_two_readings_needs_the_decimal_mark():
    assert parse_number("1,250") is None
    assert parse_number("1,250", ",") == Decimal("1.25")
    assert parse_number("1,250", ".") == 1250


@pytest.mark.parametrize("text", ["", "-", "1-2", "12 cm", "1,2,3", "nan", "1_000"])
def test_other_text_is_no_number(text):
    assert parse_number(text, ".") is None


@pytest.mark.parametrize(
    ("column", "mark"),
    [(["1,250", "0,5"], ","), (["1,250", "2.5"], "."), (["1,250", "7"], None), (["0,5", "2.5"], None)],
)
def test_a_column_shows_its_decimal_mark(column, mark):
    assert decimal_mark(column) == mark
