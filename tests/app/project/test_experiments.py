"""`impasto compare` finds runs among DVC's experiments, git's revisions and the project's models."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from impasto_evaluation.metrics.features import Extractor
from impasto_evaluation.reports.results import Results
from impasto_evaluation.score import Score


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout.strip()


def commit_run(batch, seed, distance):
    Path("params.yaml").write_text(json.dumps({"train": {"batch": batch, "seed": seed}}))
    Results({"fid": Score(distance, margin=0.1)}).write(Path("metrics/main.json"))
    git("add", ".")
    git("commit", "--message", "Run")
    return git("rev-parse", "HEAD")


@pytest.fixture
def _experiments():
    """Store two settings by two seeds as DVC stores experiments: as commits, under refs named after their base."""
    git("init")
    base = commit_run(batch=4, seed=0, distance=50)
    for name, batch, seed, distance in [("b8-0", 8, 0, 10), ("b8-1", 8, 1, 12), ("b9-0", 9, 0, 30), ("b9-1", 9, 1, 32)]:
        git("update-ref", f"refs/exps/{base[:2]}/{base[2:]}/{name}", commit_run(batch, seed, distance))
        git("reset", "--hard", base)


@pytest.mark.usefixtures("_experiments")
def test_the_current_commits_experiments_are_compared_by_default(cli):
    printed = cli("compare")

    assert "| Runs | b8-0, b8-1 | b9-0, b9-1 |" in printed
    assert "| train.batch | 8 | 9 |" in printed
    assert "| fid | 11 (sd 1.4) | 31 (sd 1.4), worse |" in printed


@pytest.mark.usefixtures("_experiments")
def test_the_first_name_is_the_baseline_and_may_be_a_revision(cli):
    assert "| fid | 50 ± 0.1 | 31 (sd 1.4), within noise | 10 ± 0.1, better |" in cli(
        "compare", "HEAD", "b9-*", "b8-0:main"
    )


@pytest.mark.usefixtures("_experiments")
@pytest.mark.parametrize(("name", "message"), [("b7", "Choose from: b8-0"), ("HEAD:small", "no metrics/small.json")])
def test_a_name_that_means_no_run_is_an_error(name, message, cli):
    assert message in cli("compare", name, status=2)


def test_a_model_is_evaluated_once_if_it_has_no_metrics(cli, gallery, model_folder, monkeypatch):
    monkeypatch.setattr(Extractor, "_load_dinov2", lambda self: lambda images: images.float().mean(dim=(2, 3)))
    shutil.copytree(gallery.path, "data/dataset")
    shutil.copytree(model_folder, "models/small")
    Path("params.yaml").write_text("evaluate: {samples: 8, copies: {samples: 0}}")

    assert "Evaluating models/small" in cli("compare", "models/small")

    printed = cli("compare", "small")
    assert "Evaluating" not in printed
    assert "| Runs | models/small |" in printed
