import json
import shutil
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pytest

from impasto_core.errors import ImpastoError
from impasto_dataset import Dataset, embedding
from impasto_dataset.build import decoding, summary
from impasto_dataset.conditions import ConditionTable
from makers import build_dataset, encoded, noise, write_csv, write_pictures


def column(dataset, name):
    return dict(zip(dataset.items["id"].to_pylist(), dataset.items[name].to_pylist(), strict=True))


def labelled(files, rows, **settings):
    write_pictures("images", files)
    return build_dataset(metadata=write_csv("m.csv", rows), **settings)


def test_support_counts_pictures_that_are_in_the_dataset():
    styles = {
        "a": "Pop, Rare",
        "b": "pop",
        "c": "Pop",
        "d": "Rare",
        "e": "Rare",
        "f": "",
        "gone": "Rare",
        "bad": "Rare",
    }
    write_pictures("images", [f"{name}.png" for name in "abcdefg"])
    Path("images/bad.png").write_text("<html>")
    dataset = labelled([], [["painting", "style"], *styles.items(), ["d", "Rare"]], min_support=3)
    assert column(dataset, "style") == dict.fromkeys("abc", "Pop") | dict.fromkeys("defg", "UNKNOWN")
    assert column(dataset, "style_raw")["a"] == ["Pop", "Rare"]
    assert dataset.schema.field("style").rare == ("Rare",)
    account = dataset.manifest.tables["metadata"]
    assert (account.rows, account.used, account.dropped) == (9, 7, {"no picture": {"bad": 1, "gone": 1}})


def test_all_six_fields_are_encoded(gallery):
    assert gallery.schema.names == ["style", "painter", "genre", "tags", "emotion", "utterance"]
    assert gallery[14].values == {
        "style": "Blue",
        "painter": "B",
        "genre": "z",
        "tags": ["big boat", "sky", "tree"],
        "emotion": [0, 0.75, 0, 0, 0, 0, 0.25, 0, 0],
        "utterance": ["it is awe", "it is fear"],
    }
    c = ConditionTable(gallery, gallery.schema).draw(np.array([0]), np.random.default_rng(0))
    is_unknown = {
        name: part[0].tolist() == [1] + [0] * (part.size - 1) for name, part in gallery.schema.split(c).items()
    }
    assert is_unknown == dict.fromkeys(gallery.schema.names, True) | {"painter": False, "genre": False}


def test_embeddings_are_the_encoders_own(gallery):
    from sentence_transformers import SentenceTransformer

    expected = SentenceTransformer(gallery.schema.text_encoder).encode(["big boat", "sky", "tree"])
    np.testing.assert_allclose(gallery.embeddings("tags").take([0, 1, 2]), expected, atol=1e-5)


@pytest.mark.parametrize(("mode", "subsets"), [("one", 3), ("subset", 7)])
def test_a_sample_draws_one_text_or_the_mean_of_a_subset(gallery, mode, subsets):
    table = ConditionTable(gallery, gallery.schema.select(["tags"]))
    c = table.draw(np.tile([0, 1, 2], 200), np.random.default_rng(0), mode)
    weights = np.linalg.lstsq(gallery.embeddings("tags").take([0, 1, 2]).T, c[:, 1:].T)[0].T.round(3) + 0.0
    assert (weights[0::3] == 0).all()
    assert (weights[1::3] == [0, 0, 1]).all()
    assert len(np.unique(weights[2::3], axis=0)) == subsets
    assert weights[2::3].sum(axis=1) == pytest.approx(1, abs=0.01)


def test_folder_tar_and_zip_give_one_fingerprint(monkeypatch):
    monkeypatch.setattr(decoding, "SHARD_FILES", 2)
    names = ["z/é.png", "z/b.PNG", "y/c.png", "y/d.png", "x/e.png"]
    first = labelled(names, [["file", "genre"], *([name, name[0]] for name in names)])
    with zipfile.ZipFile("backwards.zip", "w") as archive:
        for name in names:
            archive.write(f"images/{name}", "top/" + unicodedata.normalize("NFD", name))
        archive.writestr("__MACOSX/top/._c.png", "junk")
    for source in (
        "backwards.zip",
        shutil.make_archive("a", "tar", "images"),
        shutil.make_archive("a", "gztar", "images"),
    ):
        other = build_dataset("other", images=source, metadata="m.csv")
        assert (other.fingerprint, other.manifest.dropped) == (first.fingerprint, {})
        assert [item.id for item in other] == ["b", "c", "d", "e", "é"]
        assert np.array_equal(other.images(range(5)), [noise(i) for i in (1, 2, 3, 4, 0)])


def test_the_fingerprint_follows_pixels_and_labels():
    fingerprints = {labelled(["a.png"], [["id", "genre"], ["a", genre]]).fingerprint for genre in "xyx"}
    Path("images/a.png").write_bytes(encoded(noise(5)))
    assert len(fingerprints | {build_dataset(metadata="m.csv").fingerprint}) == 3


def test_a_new_threshold_neither_decodes_nor_embeds_again(monkeypatch):
    first = labelled(["a.png"], [["id", "genre", "tags"], ["a", "x", "sky"]])
    monkeypatch.delattr(decoding, "_decode_in_order")
    monkeypatch.delattr(embedding, "embed")
    assert build_dataset(metadata="m.csv", min_support=2).fingerprint != first.fingerprint


def test_bad_files_are_listed_and_the_rest_is_built():
    write_pictures("images", ["good.png"])
    Path("images/cut.jpg").write_bytes(encoded(noise(0, 200), "JPEG")[:3000])
    Path("images/<b>page.jpg").write_text("<html>")
    Path("images/notes.txt").write_text("hello")
    shutil.copy("images/good.png", "images/again.png")
    dataset = build_dataset()
    assert (len(dataset), sorted(dataset.manifest.dropped)) == (2, ["<b>page.jpg", "cut.jpg"])
    text = Path("dataset/report.md").read_text()
    assert all(part in text for part in ("truncated", r"\<b\>page.jpg", "again, good", "1 other files"))
    assert summary.counts(dataset)["duplicates"] == 1


def test_a_zip_member_with_a_bad_checksum_is_dropped():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.png", encoded(noise(0)))
        archive.writestr("b.png", data := encoded(noise(1)))
    Path("a.zip").write_bytes(Path("a.zip").read_bytes().replace(data[500:520], bytes(20)))
    assert "CRC" in build_dataset(images="a.zip").manifest.dropped["b.png"]


@pytest.mark.parametrize(
    "name",
    ["é_v1.2", "sub/é_v1.2.png", r"C:\art\sub\é_v1.2.png", "e\u0301_v1.2", "É-V1.2.JPG", "./sub/é_v1.2"],
)
def test_a_row_finds_its_picture_however_it_is_spelled(name):
    dataset = labelled(["sub/é_v1.2.png", "sub/other.png"], [["path", "genre"], [name, "x"]])
    assert column(dataset, "genre") == {"é_v1.2": "x", "other": "UNKNOWN"}


def test_namesakes_never_get_each_others_labels():
    rows = [["path", "genre"], ["cats/1", "cat"], ["1", "either"], ["birds/2", "bird"]]
    dataset = labelled(["cats/1.png", "dogs/1.png", "dogs/2.png"], rows)
    assert column(dataset, "genre") == {"2": "UNKNOWN", "cats/1.png": "cat", "dogs/1.png": "UNKNOWN"}
    assert dataset.manifest.tables["metadata"].dropped == {
        "names several pictures": {"1": 1},
        "no picture": {"birds/2": 1},
    }


def test_subfolders_and_declared_columns_become_fields():
    write_pictures("images", ["top/cats/a.png", "top/dogs/b.png"])
    assert column(build_dataset(), "class") == {"a": "cats", "b": "dogs"}
    dataset = labelled([], [["id", "Mood"], ["a", "calm, mostly"]], fields={"mood": "category"})
    assert column(dataset, "mood") == {"a": "calm, mostly", "b": "UNKNOWN"}


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        ([["id", "genre"], ["zebra", "x"]], {}, "'zebra'.*'a.png'"),
        ([["id", "genre"]], {}, "no rows"),
        ([["id", "genre"], ["a", "x"], ["a", "y"]], {}, "lines 2 and 3"),
        ([["id", "mood"], ["a", "x"]], {}, "Declare yours"),
        ([["id", "mood"], ["a", "x"]], {"fields": {"moods": "category"}}, "no column 'moods'"),
        ([["id", "tags"], ["a", "x"]], {"text_encoder": "./no/such/folder"}, "could not be loaded"),
        ([["painting", "genre", "emotion"], ["a", "x", "joy"]], {"artemis": "m.csv"}, "line 2: 'joy'"),
        ([["id", "genre"], ["a", "x"]], {"images": "m.csv"}, "not a folder or a whole tar"),
    ],
)
def test_a_failed_build_explains_itself_and_keeps_the_last_dataset(rows, settings, message):
    write_pictures("images", ["a.png"])
    before = build_dataset().fingerprint
    with pytest.raises(ImpastoError, match=message):
        labelled([], rows, **settings)
    assert Dataset("dataset").fingerprint == before


def test_a_build_replaces_only_its_own_files():
    write_pictures("images", ["a.png"])
    with pytest.raises(ImpastoError, match="lies inside the output"):
        build_dataset(".")
    build_dataset("images/out")
    Path("images/out/notes.txt").write_text("mine")
    assert len(build_dataset("images/out")) == 1
    assert Path("images/out/notes.txt").read_text() == "mine"


def test_a_newer_or_damaged_dataset_is_refused():
    write_pictures("images", ["a.png"])
    build_dataset()
    shutil.rmtree("dataset/images")
    with pytest.raises(ImpastoError, match="damaged"):
        Dataset("dataset")
    manifest = Path("dataset/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 99}))
    with pytest.raises(ImpastoError, match="Upgrade"):
        Dataset("dataset")


def test_real_paintings_give_the_known_vocabularies(shared):
    folder = shared / "data/paintings"
    fields = {"style": "categories", "genre": "categories", "painter": "category"}
    dataset = build_dataset(
        images=folder / "images.tar", metadata=folder / "metadata.csv", min_support=100, fields=fields
    )
    assert len(dataset) == 5023
    for name, present, distinct in (("style", 5023, 11), ("genre", 4599, 9), ("painter", 5023, 515)):
        field = dataset.schema.field(name)
        assert (len(field.values), len(field.values + field.rare)) == (8, distinct)
        assert sum(map(bool, dataset.items[f"{name}_raw"].to_pylist())) == present
    assert "Pop_Art" in dataset.schema.field("style").values
    assert "Pointillism" in dataset.schema.field("style").rare
    assert "paul-cezanne" in dataset.schema.field("painter").rare
