"""The model that `start_from` names becomes an input of the train stage."""

from pathlib import Path

import pytest
from ruamel.yaml import YAML

from impasto import ImpastoError
from impasto.project.params import parse_params
from impasto.project.pipeline import track_source
from impasto.project.templates import render_pipeline
from makers import build_dataset, write_pictures

PARAMS = "models: {base: {}, tuned: {}}"


def train_stage():
    return YAML(typ="safe").load(Path("dvc.yaml"))["stages"]["train"]["do"]


@pytest.fixture(autouse=True)
def _project():
    Path("params.yaml").write_text(PARAMS)
    Path("dvc.yaml").write_text(render_pipeline("folder", parse_params(PARAMS)))


def test_a_source_from_outside_becomes_a_dependency_once(cli, monkeypatch):
    write_pictures("images", ["a.png"])
    build_dataset("data/dataset")
    Path("faces.pkl").touch()
    monkeypatch.setenv("DVC_STAGE", "train@tuned")

    for _ in range(2):
        cli("train", "--name", "tuned", "--from", "faces.pkl", status=2)

    assert train_stage()["deps"] == ["data/dataset", "faces.pkl"]


def test_a_source_that_the_pipeline_trains_is_tracked_by_its_settings_and_must_come_first():
    track_source("tuned", "models/base")

    assert "models.base" in train_stage()["params"]
    assert train_stage()["deps"] == ["data/dataset"]
    with pytest.raises(ImpastoError, match="list tuned before base"):
        track_source("base", "models/tuned")


@pytest.mark.parametrize("source", ["models/tuned", "models/base@0123abcd", "alice/paintings"])
def test_the_model_itself_a_fingerprint_and_a_repository_add_nothing(source):
    before = Path("dvc.yaml").read_text()

    track_source("tuned", source)

    assert Path("dvc.yaml").read_text() == before
