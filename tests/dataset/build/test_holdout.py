"""Held-out pictures are chosen stably by id, and no picture lies on both sides."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from impasto_dataset.build.holdout import assign_splits


def splits_by_id(count, share):
    ids = [f"picture-{number}" for number in range(count)]
    return dict(zip(ids, assign_splits(ids, digests=ids, given=["train"] * count, share=share), strict=True))


def test_about_the_asked_share_is_held_out():
    splits = list(splits_by_id(2000, 0.2).values())
    assert splits.count("test") / 2000 == pytest.approx(0.2, abs=0.03)


def test_adding_pictures_moves_none_of_the_others():
    assert splits_by_id(100, 0.3).items() <= splits_by_id(300, 0.3).items()


@given(st.lists(st.tuples(st.sampled_from("abcdef"), st.sampled_from(["train", "test"]))), st.sampled_from([None, 0.5]))
def test_identical_pictures_end_on_one_side(pictures, share):
    digests = [pixels for pixels, _ in pictures]
    given_splits = [split for _, split in pictures]

    splits = assign_splits([str(number) for number in range(len(pictures))], digests, given_splits, share)

    assert len(set(zip(digests, splits, strict=True))) == len(set(digests))


@pytest.mark.parametrize(("share", "expected"), [(None, ["train", "validation", "test"]), (0, ["train"] * 3)])
def test_a_sources_own_splits_stand_unless_nothing_is_to_be_held_out(share, expected):
    assert assign_splits("abc", "abc", ["train", "validation", "test"], share) == expected
