"""A category of thousands of values enters FJD at a fixed width, and FJD still notices when it is ignored."""

from types import SimpleNamespace

import numpy as np
import pyarrow as pa

from impasto_dataset.conditions import ConditionTable
from impasto_dataset.fields import Category
from impasto_dataset.schema import Schema
from impasto_evaluation.metrics.compact import MAX_CHOICE_WIDTH, draw_compact, side_by_side
from impasto_evaluation.metrics.distances import automatic_alpha, distance


def table_of(labels, class_count):
    """Return the conditions of a dataset that has nothing but these labels."""
    schema = Schema(fields=(Category(name="class", values=tuple(f"c{label}" for label in range(class_count))),))
    items = pa.table({"class_raw": [[f"c{label}"] for label in labels]})
    return ConditionTable(SimpleNamespace(schema=schema, items=items), schema)


def test_a_narrow_category_keeps_its_one_hot_vectors(rng):
    c = side_by_side(draw_compact(table_of([2, 0], class_count=3), np.arange(2), rng))
    assert c.tolist() == [[0, 0, 0, 1], [0, 1, 0, 0]]


def test_the_codes_of_a_wide_category_tell_right_labels_from_shuffled_ones(rng):
    labels = rng.integers(5000, size=2000)
    drawn = draw_compact(table_of(labels, class_count=5000), np.arange(2000), rng)
    c = side_by_side(drawn)
    class_means = rng.normal(size=(5000, 16))
    real = class_means[labels] + rng.normal(scale=0.1, size=(2000, 16))
    fake = class_means[labels] + rng.normal(scale=0.1, size=(2000, 16))
    weighted_c = automatic_alpha(real, c) * c

    def joint_distance(features):
        return distance(np.hstack([real, weighted_c]), np.hstack([features, weighted_c]))

    assert c.shape == (2000, MAX_CHOICE_WIDTH)
    np.testing.assert_array_equal(drawn["class"].entries, labels)
    assert joint_distance(rng.permutation(fake)) > 10 * joint_distance(fake)
