"""Filling in wildcard categories, against the conditional frequencies of a known table."""

import pytest
import torch

from impasto_dataset.fields import Category, Text
from impasto_dataset.schema import Schema
from impasto_training.models.wildcards import WildcardFiller

SCHEMA = Schema(
    fields=(
        Category(name="genre", values=("marina", "portrait")),
        Text(name="caption", dimensions=2),
        Category(name="style", values=("baroque", "cubism", "realism")),
    )
)
# Marinas are a quarter baroque and otherwise realist. All portraits are cubist.
PICTURES = {("marina", "baroque"): 64, ("marina", "realism"): 192, ("portrait", "cubism"): 256}
Z_DIM = 128


def encode(schema, conditions):
    return torch.from_numpy(schema.join(schema.parts(conditions, embed=None), 1))


@pytest.fixture
def filler():
    torch.manual_seed(0)
    filler = WildcardFiller(SCHEMA, Z_DIM)
    categories = SCHEMA.select(["genre", "style"])
    rows = [
        encode(categories, {"genre": genre, "style": style}).expand(n, -1) for (genre, style), n in PICTURES.items()
    ]
    filler.examples.copy_(torch.cat(rows))
    return filler


@pytest.mark.parametrize(
    ("conditions", "style_shares"),
    [
        ({}, [0, 0.125, 0.5, 0.375]),
        ({"genre": "marina"}, [0, 0.25, 0, 0.75]),
        ({"genre": "portrait"}, [0, 0, 1, 0]),
        ({"genre": "marina:20,portrait:80"}, [0, 0.05, 0.8, 0.15]),
        ({"genre": "UNKNOWN"}, [0, 0.125, 0.5, 0.375]),
    ],
)
def test_a_style_that_is_left_out_follows_its_frequency_given_the_genre(filler, conditions, style_shares):
    filled = SCHEMA.split(filler(torch.randn(4000, Z_DIM), encode(SCHEMA, conditions)))
    assert filled["style"].mean(dim=0).tolist() == pytest.approx(style_shares, abs=0.04)
    assert not filled["caption"].any()


def test_what_is_given_stays_even_if_no_picture_has_it(filler):
    c = encode(SCHEMA, {"genre": "marina", "style": "cubism", "caption": "UNKNOWN"})
    assert torch.equal(filler(torch.randn(5, Z_DIM), c), c.expand(5, -1))


def test_the_examples_have_the_datasets_frequencies(two_classes):
    filler = WildcardFiller(two_classes.schema, Z_DIM)
    filler.fit(two_classes)
    assert filler.examples.mean(dim=0).tolist() == [0, 0.5, 0.5]
