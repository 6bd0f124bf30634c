"""Files of labels that have a layout of their own: StyleGAN2-ADA's, ArtGAN's and the art paper's."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from labelling import column
from makers import build_dataset, encoded, noise, write_csv, write_pictures


def stylegan_zip(labels):
    names = [f"0000{number // 2}/img{number:08d}.png" for number in range(3)]
    pairs = list(zip(names, labels, strict=True)) if labels else None
    with zipfile.ZipFile("ada.zip", "w") as archive:
        for seed, name in enumerate(names):
            archive.writestr(name, encoded(noise(seed)))
        archive.writestr("dataset.json", json.dumps({"labels": pairs}))
    return "ada.zip"


@pytest.mark.parametrize(
    ("labels", "field", "expected"),
    [
        ([10, 0, -1], "class", ["10", "0", "-1"]),
        ([[0.25, 0.75], [1.0, 0.0], [0.0, 0.0]], "shares", [[0.25, 0.75], [1, 0], None]),
        ([[1.0, 0.0], [25.0, 0.0], [-1.125, 4.0]], "numbers", [[1, 0], [25, 0], [-1.125, 4]]),
        ([[0.5], [1.0], [1e-7]], "numbers", [0.5, 1, 1e-7]),
    ],
)
def test_a_stylegan_zip_keeps_its_labels(labels, field, expected):
    dataset = build_dataset(images=stylegan_zip(labels))

    assert dataset.schema.names == [field]
    assert dataset.items[field].to_pylist() == expected


def test_a_stylegan_zip_may_have_no_labels():
    assert build_dataset(images=stylegan_zip(None)).schema.names == []
    assert build_dataset(images=stylegan_zip([1, 2, 3]), fields={}).schema.names == []


@pytest.fixture
def wikiart():
    names = ["Baroque/a_x.jpg", "Cubism/a_y.jpg", "Realism/b_twin.jpg", "Rococo/b_twin.jpg"]
    write_pictures("source/wikiart", names)
    return shutil.make_archive("wikiart", "zip", "source")


def test_artgans_lists_give_named_styles_genres_and_painters(wikiart):
    files = {
        "style_train.csv": "Baroque/a_x.jpg,4\r\nRealism/b_twin.jpg,21\r\n",
        "style_val.csv": "Cubism/a_y.jpg,7\r\n",
        "style_class.txt": "4 Baroque\n7 Cubism\n21 Realism\n",
        "genre_train.csv": "Baroque/gone.jpg,1\nBaroque/a_x.jpg,6\n",
        "artist_train": "(Path),,(Class)\nRococo/b_twin.jpg,,0\n",
        "artist_class": "0 Albrecht_Durer\n",
    }
    Path("lists").mkdir()
    for name, text in files.items():
        Path("lists", name).write_text(text)

    dataset = build_dataset(images=wikiart, metadata="lists")

    assert {item.id: item.values for item in dataset} == {
        "a_x": {"style": "Baroque", "painter": "UNKNOWN", "genre": "6"},
        "a_y": {"style": "Cubism", "painter": "UNKNOWN", "genre": "UNKNOWN"},
        "Realism/b_twin.jpg": {"style": "Realism", "painter": "UNKNOWN", "genre": "UNKNOWN"},
        "Rococo/b_twin.jpg": {"style": "UNKNOWN", "painter": "Albrecht_Durer", "genre": "UNKNOWN"},
    }
    assert set(dataset.splits) == {"train"}


def test_artgans_zip_joins_the_authors_annotations_and_artemis_v2(wikiart):
    entries = [
        {"name": "a_x", "style": ["Baroque", "Tenebrism"], "genre": "portrait, history", "keywords": ["Big-Hat"]},
        {"name": "a_y", "painter": "A", "keywords": []},
    ]
    Path("enhanced_annotations.json").write_text(json.dumps({"entries": entries}))
    rows = [
        ["emotion", "utterance", "art_style", "painting", "anchor_art_style", "anchor_painting", "repetition"],
        ["awe", "NA", "Rococo", "b_twin", "Baroque", "a_x", 1],
        ["fear", "two\nlines", "Baroque", "a_x", "", "", 1],
    ]

    dataset = build_dataset(images=wikiart, metadata="enhanced_annotations.json", artemis=write_csv("v2.csv", rows))

    assert dataset.schema.names == ["style", "painter", "genre", "tags", "emotion", "utterance"]
    assert [column(dataset, name)["a_x"] for name in ("style", "genre", "tags")] == ["Baroque", "portrait", ["big hat"]]
    assert column(dataset, "utterance") == {
        "a_x": ["two lines"],
        "a_y": [],
        "Realism/b_twin.jpg": [],
        "Rococo/b_twin.jpg": ["NA"],
    }


def test_the_authors_prepared_dataset_is_read_with_their_index_files():
    write_pictures("images", ["00000/a.png", "00000/b.png"])
    anger_and_awe = [0, 0.25, 0.75, 0, 0, 0, 0, 0, 0]
    prepared = {
        "condition_order": ["style", "painter", "emotions", "keywords"],
        "shapes": [2, 9, 9, 768],
        "labels": [["00000/a.png", [1, 8, anger_and_awe, ["sky"]]], ["00000/b.png", [0, 0, [], []]]],
    }
    Path("prepared_dataset.json").write_text(json.dumps(prepared))
    Path("style_idx.json").write_text(json.dumps({"AA__UNKNOWN__": 0, "Cubism": 1}))

    dataset = build_dataset(metadata="prepared_dataset.json")

    shares = dict(zip(dataset.schema.field("emotion").values, dataset[0].values["emotion"], strict=True))
    assert {emotion: share for emotion, share in shares.items() if share} == {"anger": 0.25, "awe": 0.75}
    assert [dataset[0].values[name] for name in ("style", "painter", "tags")] == ["Cubism", "8", ["sky"]]
    assert dataset[1].values == {"style": "UNKNOWN", "painter": "UNKNOWN", "tags": [], "emotion": None}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.txt", "a.png\tink\nb.png\toil\n"),
        ("list.csv", "ink,a.png\noil,b.png\n"),
        ("labels.json", '{"a.png": "ink", "b": "oil"}'),
        ("labels.json", '{"a.png": {"label": "ink"}, "b.png": {"label": "oil"}}'),
    ],
)
def test_a_bare_list_of_pictures_and_labels_gives_the_class(name, text):
    write_pictures("images", ["a.png", "b.png"])
    Path(name).write_text(text)

    assert column(build_dataset(metadata=name), "class") == {"a": "ink", "b": "oil"}
