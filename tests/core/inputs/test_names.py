"""Two spellings are one value only if they cannot mean different things."""

import pytest

from impasto_core.inputs.names import clean_tag, value_key, weighted


@pytest.mark.parametrize(
    "spellings",
    [
        ("Pop_Art", "pop-art", " POP  ART ", "Pop - Art"),
        ("Cézanne", "Ce\u0301zanne"),
        ("O'Keeffe", "o\u2019keeffe"),
        ("ｶﾀｶﾅ", "カタカナ"),
        ("1", "1.0", "01", "+1", "1,00", "1e0"),
        ("0.5", "0,50", ".5", "5e-1"),
        ("-1", "\u22121", "-1.0"),
        ("0", "-0"),
        ("1234567.5", "1,234,567.5", "1.234.567,5", "1 234 567,5"),
    ],
)
def test_spellings_of_one_value_share_a_key(spellings):
    assert len({value_key(spelling) for spelling in spellings}) == 1


@pytest.mark.parametrize(
    "values",
    [
        ("-1", "1"),
        ("below -5", "below 5"),
        ("A-", "A", "A+", "a"),
        ("C", "C#", "C++"),
        ("año", "ano"),
        ("ma", "má", "mà", "mã"),
        ("мой", "мои"),
        ("Maße", "Masse"),
        ("m²", "m2"),
        ("かき", "かぎ"),
        ("-", "_", "--"),
        ("1,000", "1", "1.000"),
        ("12345678901234567890123456789012", "12345678901234567890123456789013"),
    ],
)
def test_different_values_keep_different_keys(values):
    assert len({value_key(value) for value in values}) == len(values)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("awe", ("awe", None)), ("awe: 40%", ("awe", 40)), ("awe:0,4", ("awe", 0.4)), ("4:3:1E-2", ("4:3", 0.01))],
)
def test_a_weight_is_split_from_its_name(text, expected):
    assert weighted(text) == expected


def test_a_tag_loses_its_hyphens_but_not_its_sign():
    assert [clean_tag(tag) for tag in ('"Big-Hat"', "big_hat", "-5")] == ["big hat", "big hat", "-5"]
