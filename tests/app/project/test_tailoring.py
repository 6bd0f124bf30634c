"""`impasto init` writes settings that suit the collection, and with which it builds."""

import random
from pathlib import Path

import pytest
import torch
from dvc.repo import Repo

from impasto.project.params import parse_params
from impasto.project.tailoring import suitable_min_support, suitable_resolution
from impasto_dataset import Dataset
from impasto_training import hardware
from makers import write_csv, write_pictures


def read_params():
    return parse_params(Path("p/params.yaml").read_bytes())


def test_a_catalogues_own_columns_become_fields_and_its_identifiers_do_not(cli, monkeypatch):
    rng = random.Random(0)
    records = [
        {
            "Object ID": 7000 + 3 * number,
            "Scan": f"{number}.png",
            "Title": f"Study no. {number}",
            "Artist": rng.choice(["Ada", "Bo"]),
            "Mood": ["calm", "wild", "calm, mostly"][number % 3],
            "Year": rng.randrange(1880, 1920),
            "Size (cm)": f"{rng.uniform(10, 90):.1f}",
            "Grade": rng.randrange(3),
            "Date": rng.choice([1900 + number, 1900 + number, 1900 + number, "c. 1900"]),
            "Museum\n: x": "Ours",
            "Link": f"https://example.invalid/{number % 2}",
        }
        for number in range(60)
    ]
    write_pictures("art", [f"{['ink', 'oil'][number % 2]}/{number}.png" for number in range(60)])
    write_csv("works.csv", [records[0], *(record.values() for record in records)])

    cli("init", "p", "--images", "art", "--metadata", "works.csv")

    settings = read_params().dataset
    assert settings.fields == {
        "painter": "category",
        "mood": "category",
        "year": "number",
        "size_cm": "number",
        "grade": "category",
        "class": "category",
    }
    assert (settings.resolution, settings.min_support) == (32, 10)
    assert "# 'Object ID' is left out, because it is an identifier." in Path("p/params.yaml").read_text()
    monkeypatch.chdir("p")
    cli("dataset", "build")
    assert all("UNKNOWN" not in item.values.values() for item in Dataset("data/dataset"))


def test_a_collection_that_cannot_be_read_yet_still_gets_a_project(cli):
    Path("art").mkdir()

    assert "holds no picture files" in cli("init", "p", "--images", "art")
    assert read_params().dataset.min_support == 100


def test_a_dataset_on_the_hub_is_fixed_to_its_revision_and_is_no_dependency(cli, monkeypatch):
    snapshot = write_pictures("snapshots/abc123", ["ink/a.png", "oil/b.png"]).absolute()
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *arguments, **options: str(snapshot))

    cli("init", "p", "--images", "hf://datasets/me/art")

    assert "images: hf://datasets/me/art@abc123" in Path("p/params.yaml").read_text()
    with Repo("p") as repo:
        (stage,) = [stage for stage in repo.index.stages if stage.name == "dataset"]
    assert [dependency.def_path for dependency in stage.deps] == ["params.yaml"]


def test_the_paper_preset_takes_artgans_files_in_place_of_a_crawl(cli):
    write_pictures("wikiart", ["Baroque/a_x.jpg", "Cubism/a_y.jpg"])
    write_csv("genre_train.csv", [["Baroque/a_x.jpg", 6]])
    write_csv("artist_train.csv", [["Cubism/a_y.jpg", 2]])
    write_csv("artemis.csv", [["art_style", "painting", "emotion", "utterance"], ["Baroque", "a_x", "awe", "tall"]])
    tables = ["--metadata", "genre_train.csv", "--metadata", "artist_train.csv", "--artemis", "artemis.csv"]

    output = cli("init", "p", "--preset", "paper", "--images", "wikiart", *tables)

    assert "GAN_T is left out, because your tables give no tags" in output
    assert read_params().dataset.resolution == 512
    with Repo("p") as repo:
        stages = {stage.name: stage for stage in repo.index.stages}
    assert list(stages) == ["dataset", "train@GAN_ESG", "evaluate@GAN_ESG", "table"]
    dependencies = {Path(dependency.def_path).name for dependency in stages["dataset"].deps}
    assert {"wikiart", "genre_train.csv", "artist_train.csv", "artemis.csv"} <= dependencies


@pytest.mark.parametrize(
    ("pictures", "value_counts", "expected"),
    [
        (3000, [[1000, 2000]], 100),
        (300, [[150, 130, 20]], 20),
        (300, [[100] * 3, [60, 40] + [1] * 200], 5),
        (300, [[3] * 100], 2),
        (80_000, [[40_000] * 2, [1000] * 60 + [10] * 2000], 100),
        (300, [], 10),
    ],
)
def test_the_threshold_leaves_nearly_all_pictures_their_values(pictures, value_counts, expected):
    assert suitable_min_support(pictures, value_counts) == expected


@pytest.mark.parametrize(
    ("side", "device", "expected"), [(16, "cuda", 32), (100, "cuda", 64), (250, "cuda", 256), (3000, "cpu", 64)]
)
def test_the_resolution_suits_the_pictures_and_the_machine(side, device, expected, monkeypatch):
    monkeypatch.setattr(hardware, "choose_device", lambda: torch.device(device))

    resolution, _ = suitable_resolution(side)

    assert resolution == expected
