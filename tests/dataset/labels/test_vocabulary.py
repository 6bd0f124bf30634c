"""A field's values are the labels that enough pictures have, each under its usual spelling."""

from pathlib import Path

from impasto_dataset.labels.vocabulary import Vocabulary
from labelling import build_labelled, column
from makers import write_pictures


def test_support_counts_pictures_that_are_in_the_dataset():
    write_pictures("images", [f"{name}.png" for name in "abcdefg"])
    Path("images/bad.png").write_text("<html>")
    styles = {"a": "Pop, Rare", "b": "pop", "c": "Pop", "d": "Rare", "e": "Rare", "f": ""}
    rows_that_do_not_count = [["gone", "Rare"], ["bad", "Rare"], ["d", "Rare"]]

    dataset = build_labelled([], [["painting", "style"], *styles.items(), *rows_that_do_not_count], min_support=3)

    assert column(dataset, "style") == dict.fromkeys("abc", "Pop") | dict.fromkeys("defg", "UNKNOWN")
    assert column(dataset, "style_raw")["a"] == ["Pop", "Rare"]
    assert dataset.schema.field("style").rare == ("Rare",)
    account = dataset.manifest.tables["metadata"]
    assert (account.rows, account.used) == (9, 7)
    assert account.dropped == {"no picture": {"bad": 1, "gone": 1}}


def test_signs_and_accents_keep_values_apart_and_a_numbers_spelling_does_not():
    labels = ["-1", "1", "1", "1,0", "año", "ano"]
    names = [f"p{number}.png" for number in range(len(labels))]

    dataset = build_labelled(names, [["file", "label"], *zip(names, labels, strict=True)])

    assert dataset.items["class"].to_pylist() == ["-1", "1", "1", "1", "año", "ano"]
    assert dataset.manifest.merged == {"class": {"1,0": "1"}}


def test_numbered_classes_keep_their_order_and_unknown_is_no_value():
    assert list(Vocabulary(["10", "b", "2", "Unknown", "A"]).usual.values()) == ["2", "10", "A", "b"]
