"""Training again loses no model, and what was made with one finds it."""

import io
import shutil
from pathlib import Path

import pytest

import impasto


@pytest.fixture
def first(project):
    """Train a model, make a picture and a direction with it, replace it, and return its fingerprint."""
    project.train()
    fingerprint = project.card().fingerprint
    project.cli("generate", "models/main", "--seeds", 1, "--out", "pictures")
    project.cli("direction", "models/main", "warmer", "--from", 0, "--to", 2)
    project.cli("shift", "models/main", 1, "--direction", "warmer", "--out", "shifted.png")
    project.train("--seed", 1)
    return fingerprint


def test_an_earlier_model_is_listed_and_opens_by_its_fingerprint(first, project):
    _, current, earlier = project.cli("models").splitlines()
    assert current.split()[:2] == ["models/main", project.card().fingerprint]
    assert earlier.split()[0] == f"models/main@{first}"

    for name in (f"models/main@{first}", f"models/main@{first[:8]}", first):
        model = impasto.load(name)
        assert model.card.fingerprint == first
        assert model.beside("directions") == Path("models/main.directions").resolve()
    assert "keeps no model" in project.cli("info", "models/main@0123abcd", status=2)

    # The current model has a copy too, in case a checkout replaces it.
    second = project.card().fingerprint
    shutil.rmtree("models/main")
    assert impasto.load(f"models/main@{second}").card.fingerprint == second


def test_a_picture_and_a_direction_find_the_model_that_made_them(first, cli):
    assert f"models/main@{first}" in cli("regenerate", "models/main", "pictures/seed0001.png", "--out", "again.png")
    assert Path("again.png").read_bytes() == Path("pictures/seed0001.png").read_bytes()

    cli("shift", "models/main", 1, "--direction", "warmer", "--out", "from-seed.png")
    cli("shift", "models/main", "pictures/seed0001.png", "--direction", "warmer", "--out", "from-picture.png")
    assert Path("from-seed.png").read_bytes() == Path("shifted.png").read_bytes()
    assert Path("from-picture.png").read_bytes() == Path("shifted.png").read_bytes()


def test_only_prune_models_deletes_an_earlier_model_and_it_asks_first(first, cli, monkeypatch):
    cli("prune", "--all")
    assert f"MB  the earlier model models/main@{first}" in cli("prune", "--models", "--dry-run")
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    cli("prune", "--models", status=1)
    assert first in cli("models")

    cli("prune", "--models", "--yes")

    assert first not in cli("models")
    assert "is from the model" in cli("regenerate", "models/main", "pictures/seed0001.png", "--out", "x.png", status=2)
    cli("generate", "models/main", "--seeds", 0, "--out", "new")
