"""The dataset stage from end to end: what it stores, what it says, and what a failure leaves."""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest

from impasto_core.errors import ImpastoError
from impasto_dataset import Dataset
from impasto_dataset.build import summary
from labelling import build_labelled
from makers import build_dataset, encoded, noise, write_csv, write_pictures


def test_all_six_fields_of_the_art_paper_are_encoded(gallery):
    assert gallery.schema.names == ["style", "painter", "genre", "tags", "emotion", "utterance"]
    assert gallery[14].values == {
        "style": "Blue",
        "painter": "B",
        "genre": "z",
        "tags": ["big boat", "sky", "tree"],
        "emotion": [0, 0.75, 0, 0, 0, 0, 0.25, 0, 0],
        "utterance": ["it is awe", "it is fear"],
    }


def test_embeddings_are_the_encoders_own(gallery):
    from sentence_transformers import SentenceTransformer

    expected = SentenceTransformer(gallery.schema.text_encoder).encode(["big boat", "sky", "tree"])
    np.testing.assert_allclose(gallery.embeddings("tags").take([0, 1, 2]), expected, atol=1e-5)


def test_the_fingerprint_follows_pixels_labels_and_splits():
    def fingerprint(genre, split="train"):
        rows = [["id", "genre", "split"], ["a", genre, "train"], ["b", genre, split]]
        return build_labelled([], rows).fingerprint

    write_pictures("images", ["a.png", "b.png"])
    first = fingerprint("x")
    assert fingerprint("y") != first
    assert fingerprint("x", split="test") != first
    assert fingerprint("x") == first
    Path("images/a.png").write_bytes(encoded(noise(5)))
    assert fingerprint("x") != first


def test_a_plain_folder_keeps_the_fingerprint_by_which_stored_checkpoints_know_it():
    write_pictures("images", ["cats/1.png", "cats/2.png", "dogs/1.png"])
    assert build_dataset().fingerprint == "91b7b6e475cb779b"


def test_bad_files_are_listed_and_the_rest_is_built():
    write_pictures("images", ["good.png"])
    Path("images/cut.jpg").write_bytes(encoded(noise(0, 200), "JPEG")[:3000])
    Path("images/<b>page.jpg").write_text("<html>")
    Path("images/notes.txt").write_text("hello")
    shutil.copy("images/good.png", "images/again.png")

    dataset = build_dataset()

    assert len(dataset) == 2
    assert sorted(dataset.manifest.dropped) == ["<b>page.jpg", "cut.jpg"]
    assert summary.counts(dataset)["duplicates"] == 1
    report = Path("dataset/report.md").read_text()
    for expected in ("truncated", r"\<b\>page.jpg", "again, good", "notes.txt"):
        assert expected in report


def test_the_build_says_what_it_understood(cli):
    write_pictures("images", ["a.png", "b.png", "c.png", "d.png", "e.png"])
    Path("images/notes.pdf").touch()
    artists = {"a": "Paul_Cézanne", "b": "paul cézanne", "c": "paul cézanne", "d": "Paul Cezanne", "gone": "Monet"}
    write_csv("m.csv", [["Bild", "Artist", "Price"], *([name, artist, 5] for name, artist in artists.items())])

    output = cli("dataset", "build", "--images", "images", "--metadata", "m.csv", "--min-support", 1)

    for expected in (
        "painter: 2 values, 1 UNKNOWN",
        "'Paul_Cézanne' was read as 'paul cézanne'",
        "From m.csv: 4 of 5 rows matched a picture by the column 'Bild'.",
        "painter from 'Artist'",
        "Columns not used: Price.",
        "Rows dropped, no picture: 1, such as 'gone'.",
        "Files not used: notes.pdf.",
        "'Paul Cezanne' and 'paul cézanne'",
    ):
        assert expected in output


def test_the_metrics_file_replaces_only_an_earlier_one(cli):
    write_pictures("images", ["a.png"])
    Path("mine.json").write_text("{}")
    command = ("dataset", "build", "--images", "images", "--resolution", 32, "--metrics")

    cli(*command, "counts.json")
    cli(*command, "counts.json")
    cli(*command, "mine.json", status=2)

    assert json.loads(Path("counts.json").read_text())["items"] == 1
    assert Path("mine.json").read_text() == "{}"


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        ([["id", "genre"], ["zebra", "x"]], {}, "'zebra'.*'a.png'"),
        ([["id", "genre"]], {}, "no rows"),
        ([["id", "genre"], ["a", "x"], ["a", "y"]], {}, "lines 2 and 3"),
        ([["id", "mood"], ["a", "x"]], {}, "Declare yours"),
        ([["id", "mood"], ["a", "x"]], {"fields": {"moods": "category"}}, "no column 'moods'"),
        ([["id", "mood"], ["a", "x"]], {"fields": {"../mood": "category"}}, "cannot name a field"),
        ([["id", "tags"], ["a", "x"]], {"text_encoder": "./no/such/folder"}, "could not be loaded"),
        ([["painting", "genre", "emotion"], ["a", "x", "joy"]], {"artemis": "m.csv"}, "line 2: 'joy'"),
        ([["id", "genre"], ["a", "x"]], {"images": "m.csv"}, "not a folder or a whole tar"),
    ],
)
def test_a_failed_build_explains_itself_and_keeps_the_last_dataset(rows, settings, message):
    write_pictures("images", ["a.png"])
    before = build_dataset().fingerprint

    with pytest.raises(ImpastoError, match=message):
        build_labelled([], rows, **settings)

    assert Dataset("dataset").fingerprint == before


def test_a_build_replaces_only_its_own_files():
    write_pictures("images", ["a.png"])
    with pytest.raises(ImpastoError, match="lies inside the output"):
        build_dataset(".")

    build_dataset("images/out")
    Path("images/out/notes.txt").write_text("mine")

    assert len(build_dataset("images/out")) == 1
    assert Path("images/out/notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "labelled", "distinct"), [("style", 5023, 11), ("genre", 4599, 9), ("painter", 5023, 515)]
)
def test_real_paintings_give_the_known_vocabularies(paintings, name, labelled, distinct):
    field = paintings.schema.field(name)

    assert len(field.values) == 8
    assert len(field.values + field.rare) == distinct
    assert sum(map(bool, paintings.items[f"{name}_raw"].to_pylist())) == labelled


@pytest.fixture(scope="module")
def paintings(shared, tmp_path_factory):
    source = shared / "data/paintings"
    fields = {"style": "categories", "genre": "categories", "painter": "category"}
    with chdir(tmp_path_factory.mktemp("paintings")):
        return build_dataset(
            images=source / "images.tar", metadata=source / "metadata.csv", min_support=100, fields=fields
        )
