import math

import pytest
import torch

from impasto_dataset.schema import Category, Schema, Text
from impasto_training.engine.batches import Batches
from impasto_training.engine.loop import Loop
from impasto_training.recipes import losses, make_gan
from impasto_training.recipes.negatives import Negatives
from makers import STEERING, tiny_settings

CPU = torch.device("cpu")
A, B, TEXT = Category(name="a", values=("x",)), Category(name="b", values=("y",)), Text(name="t", dimensions=1)


def test_rivals_are_the_neighbours_labels_where_a_picture_has_no_wildcard():
    c = torch.tensor([[1, 0, 0, -1, 0, 1], [0, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 0.0]])
    found = Negatives(Schema(fields=(A, TEXT, B), text_encoder="any"), CPU)(c)
    assert found.tolist() == [
        [[1, 0, 0, 0, 0, 1], [0, 1, 0, 0, 0, 0], [0, 0, 0, 0, 1, 0]],
        [[0, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0]],
        [[0, 1, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 1]],
    ]


@pytest.mark.parametrize("fields", [(TEXT,), (Text(name="t", dimensions=1, tags=True), A)], ids=["alone", "tags"])
def test_a_text_is_ranked_if_it_is_tags_or_all_there_is(fields):
    schema = Schema(fields=fields, text_encoder="any")
    c = torch.tensor([[0, -1.0, 1, 0], [0, 1, 0, 1]])[:, : schema.width]
    assert torch.equal(Negatives(schema, CPU)(c), torch.stack([c, c.flip(0)]))


def test_the_mismatch_loss_is_the_surprise_at_the_first_condition():
    assert losses.mismatch_loss(torch.tensor([[3, 9.0], [3, 0], [3, 0]])).tolist() == pytest.approx(
        [math.log(3), 0], abs=1e-6
    )


@pytest.mark.parametrize("spread", [0, 0.5, 1, 2])
def test_sameness_costs_until_samples_vary_as_real_pictures_do(spread):
    first, second, real = torch.randn(3, 500, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    expected = max(0, math.hypot(spread, 1) - spread * math.sqrt(2))
    assert float(losses.sameness_loss(spread * first, spread * second, real)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("batch", [1, 3])
def test_any_batch_can_be_steered(batch, two_classes):
    settings = tiny_settings(batch=batch, **STEERING)
    gan = make_gan(settings, two_classes.schema, 32, CPU, torch.float32)
    before = gan.generator.constant.clone()
    numbers = Loop(gan.recipe(), Batches(two_classes, two_classes.schema, settings, CPU)).step(1)
    assert all(value.isfinite() for value in numbers.values())
    assert not torch.equal(gan.generator.constant, before)
