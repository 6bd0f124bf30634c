"""Items become condition vectors, under their dataset's schema or a model's."""

import numpy as np
import pytest

from impasto_dataset.conditions import ConditionTable
from impasto_dataset.fields import Category
from impasto_dataset.schema import Schema


def test_a_missing_value_takes_the_unknown_slot_of_every_kind_of_field(gallery):
    c = ConditionTable(gallery, gallery.schema).draw(np.array([0]), np.random.default_rng(0))

    parts = gallery.schema.split(c)
    unknown_fields = [name for name, part in parts.items() if part[0, 0] == 1 and not part[0, 1:].any()]
    assert unknown_fields == ["style", "tags", "emotion", "utterance"]


def test_a_model_meets_the_pictures_in_its_own_vocabulary(gallery):
    schema = Schema(fields=[Category(name="style", values=["green", "Red"])])

    c = ConditionTable(gallery, schema).draw(np.arange(3), np.random.default_rng(0))

    # The pictures are Green, which the dataset itself counts as rare, Red and Blue.
    assert c.tolist() == [[0, 1, 0], [0, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize(("mode", "subsets"), [("one", 3), ("subset", 7)])
def test_a_sample_draws_one_text_or_the_mean_of_a_subset(gallery, mode, subsets):
    table = ConditionTable(gallery, gallery.schema.select(["tags"]))

    c = table.draw(np.tile([0, 1, 2], 200), np.random.default_rng(0), mode)

    # Solve for the weight of each of the three tags in every sample. Adding zero turns -0.0 into 0.0.
    solution, *_ = np.linalg.lstsq(gallery.embeddings("tags").take([0, 1, 2]).T, c[:, 1:].T)
    weights = solution.T.round(3) + 0.0
    without_tags, with_one_tag, with_three_tags = weights[0::3], weights[1::3], weights[2::3]
    assert (without_tags == 0).all()
    assert (with_one_tag == [0, 0, 1]).all()
    assert len(np.unique(with_three_tags, axis=0)) == subsets
    assert with_three_tags.sum(axis=1) == pytest.approx(1, abs=0.01)
