"""Labels that lie among the pictures are found: tables, tables for each split or shard, and sidecars."""

import json
import shutil
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from impasto_core.errors import ImpastoError
from labelling import column
from makers import build_dataset, write_csv, write_pictures


def test_a_table_among_the_pictures_is_used_or_asked_about():
    write_pictures("source/art", ["a.png"])
    table = write_csv("source/art/labels.csv", [["file_name", "label"], ["a.png", "cat"]])
    with pytest.raises(ImpastoError, match=r"labels\.csv lies among the pictures"):
        build_dataset(images="source")

    table.rename("source/art/metadata.csv")

    assert column(build_dataset(images=shutil.make_archive("a", "gztar", "source")), "class") == {"a": "cat"}


def test_each_split_of_a_hugging_face_folder_has_its_own_table():
    write_pictures("images", ["train/1.png", "test/1.png"])
    write_csv("images/train/metadata.csv", [["file_name", "text"], ["1.png", "a boat"]])
    Path("images/test/metadata.jsonl").write_text('{"file_name": "1.png", "text": "a tree"}\n')

    dataset = build_dataset()

    assert column(dataset, "caption") == {"train/1.png": ["a boat"], "test/1.png": ["a tree"]}
    assert column(dataset, "split") == {"train/1.png": "train", "test/1.png": "test"}


def test_captions_are_read_from_text_files_beside_the_pictures():
    write_pictures("images", ["10_ink/a.png", "10_ink/b.png", "10_ink/c.png"])
    Path("images/10_ink/a.txt").write_text("a café, in ink\n", "utf-16")
    Path("images/10_ink/b.png.txt").write_text("a tree")

    assert column(build_dataset(), "caption") == {"a": ["a café, in ink"], "b": ["a tree"], "c": []}
    assert column(build_dataset(fields={"caption": "tags"}), "caption")["a"] == ["a café", "in ink"]


def test_an_object_detectors_boxes_are_no_captions():
    write_pictures("images", ["a.png"])
    Path("images/a.txt").write_text("0 0.5 0.5 0.2 0.2\n")

    dataset = build_dataset()

    assert dataset.schema.names == []
    assert dataset.manifest.notes == ["Files not used: a.txt."]


def test_img2datasets_folders_and_tars_give_the_same_dataset():
    write_pictures("files", ["00000/000000000.jpg", "00001/000010000.jpg"])
    Path("tars").mkdir()
    for shard, style in (("00000", "ink"), ("00001", "oil")):
        rows = {"key": [f"{shard}0000", f"{shard}0001"], "style": [style] * 2, "status": ["success", "failed"]}
        shutil.make_archive(f"tars/{shard}", "tar", f"files/{shard}")
        for folder in ("files", "tars"):
            pq.write_table(pa.table(rows), f"{folder}/{shard}.parquet")

    dataset = build_dataset(images="tars")

    assert [item.values for item in dataset] == [{"style": "ink"}, {"style": "oil"}]
    assert build_dataset(images="files").fingerprint == dataset.fingerprint


def test_webdataset_shards_give_classes_columns_and_splits():
    shards = {"train-0000": ("a", 3), "train-0001": ("b", 5), "val-0000": ("c", 3)}
    write_pictures("loose", [f"{shard}/{name}.png" for shard, (name, _) in shards.items()])
    for shard, (name, label) in shards.items():
        Path(f"loose/{shard}/{name}.cls").write_text(f"{label}\n")
        Path(f"loose/{shard}/{name}.json").write_text(json.dumps({"artist": f"{name}'s painter", "width": 32}))
        shutil.make_archive(f"shards/{shard}", "tar", f"loose/{shard}")

    dataset = build_dataset(images="shards")

    assert [(item.values, item.split) for item in dataset] == [
        ({"painter": "a's painter", "class": "3"}, "train"),
        ({"painter": "b's painter", "class": "5"}, "train"),
        ({"painter": "c's painter", "class": "3"}, "validation"),
    ]


def test_several_tables_add_rows_and_columns_and_must_agree(cli):
    write_pictures("images", ["a.png", "b.png"])
    write_csv("1.csv", [["file", "style"], ["a", "ink"]])
    write_csv("2.csv", [["style", "name", "genre"], ["oil", "b", "nude"]])
    write_csv("3.csv", [["file", "style"], ["a", "oil"]])

    dataset = build_dataset(metadata=["1.csv", "2.csv"])
    refusal = cli("dataset", "build", "--images", "images", "--metadata", "1.csv", "--metadata", "3.csv", status=2)

    assert [item.values for item in dataset] == [
        {"style": "ink", "genre": "UNKNOWN"},
        {"style": "oil", "genre": "nude"},
    ]
    assert "1.csv, line 2, and 3.csv, line 2" in refusal


def test_every_sheet_of_a_workbook_that_names_pictures_is_read():
    write_pictures("images", ["001.png", "002.png"])
    sheets = {"Notes": [["Owner", "Ada"]], "Old": [["No.", "Style"], [1, "ink"]], "New": [["No.", "Style"], [2, "oil"]]}
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save("works.xlsx")

    dataset = build_dataset(metadata="works.xlsx")

    assert column(dataset, "style") == {"001": "ink", "002": "oil"}
    assert dataset.manifest.notes == ["Not used, because it names no pictures: works.xlsx, sheet Notes."]
