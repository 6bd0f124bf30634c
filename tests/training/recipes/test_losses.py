"""The terms of the losses and their negatives, against worked examples."""

import math

import pytest
import torch

from impasto_dataset.fields import Category, Text
from impasto_dataset.schema import Schema
from impasto_training.recipes import losses
from impasto_training.recipes.negatives import Negatives
from runs import CPU

# Each of these fields is two slots wide.
FIRST = Category(name="first", values=("x",))
SECOND = Category(name="second", values=("y",))
TEXT = Text(name="text", dimensions=1)
TAGS = Text(name="tags", dimensions=1, tags=True)


def test_negatives_are_the_neighbours_labels_where_a_picture_has_no_wildcard():
    schema = Schema(fields=(FIRST, TEXT, SECOND), text_encoder="any")
    c = torch.tensor([[1, 0, 0, -1, 0, 1], [0, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 0.0]])
    assert Negatives(schema, CPU)(c).tolist() == [
        [[1, 0, 0, 0, 0, 1], [0, 1, 0, 0, 0, 0], [0, 0, 0, 0, 1, 0]],
        [[0, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0]],
        [[0, 1, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 1]],
    ]


@pytest.mark.parametrize("fields", [(TEXT,), (TAGS, FIRST)], ids=["alone", "tags"])
def test_a_text_is_ranked_if_it_is_tags_or_all_there_is(fields):
    schema = Schema(fields=fields, text_encoder="any")
    c = torch.tensor([[0, -1.0, 1, 0], [0, 1, 0, 1]])[:, : schema.width]
    assert torch.equal(Negatives(schema, CPU)(c), torch.stack([c, c.flip(0)]))


def test_the_ranking_loss_is_the_surprise_at_the_first_condition():
    undecided_and_certain = torch.tensor([[3, 9.0], [3, 0], [3, 0]])
    assert losses.ranking_loss(undecided_and_certain).tolist() == pytest.approx([math.log(3), 0], abs=1e-6)


@pytest.mark.parametrize("spread", [0, 0.5, 1, 2])
def test_the_variety_loss_costs_until_samples_vary_as_real_pictures_do(spread):
    first, second, real = torch.randn(3, 500, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    expected = max(0, math.hypot(spread, 1) - spread * math.sqrt(2))
    assert float(losses.variety_loss(spread * first, spread * second, real)) == pytest.approx(expected, abs=0.01)


def test_the_gradient_penalty_of_a_linear_critic():
    x = torch.zeros(2, 1, 2, 2, requires_grad=True)
    scores = (x * 1.5).sum((1, 2, 3))  # The norm of their gradient is 3.
    assert losses.gradient_penalty(scores, x).tolist() == pytest.approx([4, 4])
