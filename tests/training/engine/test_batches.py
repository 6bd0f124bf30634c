"""What each step draws from the dataset."""

import numpy as np
import pytest

from impasto_training.engine.batches import Batches
from impasto_training.settings import TrainSettings
from runs import CPU


def make_batches(dataset, **settings):
    return Batches(dataset, dataset.schema, TrainSettings(**settings), CPU)


def is_wildcard(schema, c):
    """Return [fields, N]: whether each field of each condition is a wildcard."""
    return np.stack([~part.any(axis=1) for part in schema.split(c.numpy()).values()])


def test_an_epoch_shows_every_picture_once(gallery):
    batches = make_batches(gallery, batch=5)
    items = np.concatenate([batches.items(index) for index in range(10)])
    first_epoch, second_epoch = items[:48].reshape(2, 24)
    assert sorted(first_epoch) == sorted(second_epoch) == list(range(24))
    assert (first_epoch != second_epoch).any()


def test_real_and_generated_conditions_are_masked_alike(gallery):
    data = make_batches(gallery, batch=2000, masking={"p": 0.3}).at(0)
    for c in (data.c[0], data.fake_c[0]):
        assert is_wildcard(gallery.schema, c).mean(axis=1) == pytest.approx([0.3] * 6, abs=0.04)


@pytest.mark.parametrize(("p", "share_of_all_wildcards"), [(0.5, 1 / 7), (0.33, 1 / 13), (0.25, 1 / 19)])
def test_varied_masking_keeps_its_mean_and_often_masks_everything(p, share_of_all_wildcards, gallery):
    data = make_batches(gallery, batch=4000, masking={"p": p, "varied": True}).at(0)
    wildcards = is_wildcard(gallery.schema, data.c[0])
    assert wildcards.mean() == pytest.approx(p, abs=0.02)
    assert wildcards.all(axis=0).mean() == pytest.approx(share_of_all_wildcards, abs=0.012)
