"""The forms in which users already hold their collections."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from impasto_core.errors import ImpastoError
from impasto_dataset.build import decoding
from makers import build_dataset, encoded, noise, write_csv, write_pictures


def values(dataset, name):
    return dataset.items[name].to_pylist()


def ada_zip(labels):
    names = [f"0000{i // 2}/img{i:08d}.png" for i in range(3)]
    with zipfile.ZipFile("ada.zip", "w") as archive:
        for i, name in enumerate(names):
            archive.writestr(name, encoded(noise(i)))
        archive.writestr("dataset.json", json.dumps({"labels": labels and [*zip(names, labels, strict=True)]}))
    return "ada.zip"


def test_a_stylegan_zip_keeps_its_labels():
    assert build_dataset(images=ada_zip(None)).schema.names == []
    dataset = build_dataset(images=ada_zip([10, 0, 2]))
    assert (values(dataset, "class"), dataset.schema.field("class").values) == (["10", "0", "2"], ("0", "2", "10"))
    dataset = build_dataset(images=ada_zip([[0.25, 0.75], [1.0, 0.0], [1.0, 0.0]]))
    assert values(dataset, "shares") == [[0.25, 0.75], [1, 0], [1, 0]]
    assert values(build_dataset(images=ada_zip([[-1.0, 2.0]] * 3)), "numbers") == [[-1, 2]] * 3
    assert build_dataset(images="ada.zip", fields={}).schema.names == []


def test_export_writes_a_stylegan_zip_that_builds_again(gallery, cli):
    cli("dataset", "export", "--dataset", gallery.path, "--field", "style", "--out", "style.zip")
    again = build_dataset(images="style.zip")
    assert np.array_equal(again.images(range(24)), gallery.images(range(24)))
    assert values(again, "class") == [{"UNKNOWN": "0", "Blue": "1", "Red": "2"}[s] for s in values(gallery, "style")]
    cli("dataset", "export", "--dataset", gallery.path, "--out", "all.zip")
    with zipfile.ZipFile("all.zip") as archive:
        name, label = json.loads(archive.read("dataset.json"))["labels"][1]
    assert (name, len(label), label[:3]) == ("00000/img00000001.png", gallery.schema.width, [0, 0, 1])
    assert "already exists" in cli("dataset", "export", "--dataset", gallery.path, "--out", "all.zip", status=2)


@pytest.mark.parametrize("names_in", ["dataset_infos.json", "the file"])
def test_hugging_face_parquet_is_read_with_its_class_names(names_in, monkeypatch):
    monkeypatch.setattr(decoding, "SHARD_FILES", 3)
    info = {"features": {"artist": {"names": ["Unknown Artist", "monet"]}, "style": {"names": ["Pop", "Op"]}}}
    Path("hub/data").mkdir(parents=True)
    for part in range(2):
        pictures = [encoded(noise(2 * part + i)) for i in range(2)] + [b"junk", None]
        cells = pa.array(
            [{"bytes": data, "path": None} for data in pictures], pa.struct({"bytes": "binary", "path": "string"})
        )
        table = pa.table({"image": cells, "artist": [0, 1, 1, 1], "style": [part] * 4})
        if names_in == "the file":
            table = table.replace_schema_metadata({"huggingface": json.dumps({"info": info})})
        else:
            Path("hub/dataset_infos.json").write_text(json.dumps({"huggan--wikiart": info}))
        pq.write_table(table, f"hub/data/train-0000{part}-of-00002.parquet", row_group_size=3)
    dataset = build_dataset(images="hub")
    assert np.array_equal(dataset.images(range(4)), [noise(i) for i in range(4)])
    assert values(dataset, "painter") == ["UNKNOWN", "monet"] * 2
    assert values(dataset, "style") == ["Pop", "Pop", "Op", "Op"]
    assert len(dataset.manifest.dropped) == 4
    assert values(build_dataset(images="hub/data/train-00001-of-00002.parquet"), "style") == ["Op", "Op"]


def test_artgans_zip_joins_the_authors_annotations_and_artemis_v2():
    write_pictures("source/wikiart", ["Baroque/a_x.jpg", "Cubism/a_y.jpg", "Realism/b_twin.jpg", "Rococo/b_twin.jpg"])
    archive = shutil.make_archive("wikiart", "zip", "source")
    assert values(build_dataset(images=archive), "class") == ["Realism", "Rococo", "Baroque", "Cubism"]
    entries = [
        {
            "name": "a_x",
            "painter": "A",
            "style": ["Baroque", "Tenebrism"],
            "genre": "portrait, history painting",
            "keywords": ["Big-Hat"],
        },
        {"name": "a_y", "painter": "A", "keywords": []},
    ]
    Path("enhanced_annotations.json").write_text(json.dumps({"entries": entries}))
    header = ["emotion", "utterance", "art_style", "painting", "anchor_art_style", "anchor_painting", "repetition"]
    write_csv(
        "v2.csv",
        [
            header,
            ["awe", "NA", "Rococo", "b_twin", "Baroque", "a_x", 1],
            ["fear", "two\nlines", "Baroque", "a_x", "", "", 1],
        ],
    )
    dataset = build_dataset(images=archive, metadata="enhanced_annotations.json", artemis="v2.csv")
    assert values(dataset, "style") == ["UNKNOWN", "UNKNOWN", "Baroque", "UNKNOWN"]
    assert (dataset[2].values["genre"], dataset[2].values["tags"]) == ("portrait", ["big hat"])
    assert values(dataset, "utterance") == [[], ["NA"], ["two lines"], []]


@pytest.mark.parametrize(
    "cells",
    [["calm:25, wild:75"], ["calm: 25%; Wild: 75%"], ["{'calm': 0.25, 'wild': 0.75}"], ["wild", "calm", "wild,wild"]],
)
def test_a_declared_distribution_takes_weights_or_votes(cells):
    write_pictures("images", ["a.png", "b.png"])
    write_csv("m.csv", [["id", "mood"], *(["a", cell] for cell in cells)])
    assert values(build_dataset(metadata="m.csv", fields={"mood": "distribution"}), "mood") == [[0.25, 0.75], None]


def test_a_table_among_the_pictures_is_used_or_asked_about():
    write_pictures("source/art", ["a.png"])
    table = write_csv("source/art/labels.csv", [["file_name", "label"], ["a.png", "cat"]])
    with pytest.raises(ImpastoError, match=r"labels\.csv lies among the pictures"):
        build_dataset(images="source")
    table.rename("source/art/metadata.csv")
    assert values(build_dataset(images=shutil.make_archive("a", "gztar", "source")), "class") == ["cat"]


def test_names_in_an_archive_write_nothing_outside():
    Path("work").mkdir()
    with zipfile.ZipFile("work/a.zip", "w") as archive:
        archive.writestr("../../escaped.png", encoded(noise(0)))
    assert values(build_dataset("work/out", images="work/a.zip"), "id") == ["escaped"]
    assert not list(Path("..").rglob("escaped*"))
