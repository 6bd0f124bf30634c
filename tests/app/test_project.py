import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from dvc.repo import Repo
from ruamel.yaml import YAML

from impasto.project.params import parse_params, preset_text
from impasto.project.scaffold import render_pipeline
from impasto_core.errors import ImpastoError
from makers import TINY_NETWORK, write_csv, write_pictures

ROOT = Path(__file__).parents[2]


def run(*command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def edit_params(**sections):
    values = YAML().load(Path("params.yaml"))
    for name, changes in sections.items():
        values[name].update(changes)
    YAML().dump(values, Path("params.yaml"))


def stages_run(output):
    return [line.split("'")[1] for line in output.splitlines() if line.startswith("Running stage")]


def test_the_checkouts_pipeline_is_the_templates_output():
    params = parse_params((ROOT / "params.yaml").read_text())
    assert (ROOT / "dvc.yaml").read_text() == render_pipeline("sample", params, checkout=True)


def test_a_miniature_project_runs_from_crawl_to_metric_diff(cli, monkeypatch):
    cli("init", "project", "--preset", "sample")
    monkeypatch.chdir("project")
    edit_params(
        crawl={"paintings": 60},
        dataset={"min_support": 3},
        train={"kimg": 0.1, "network": TINY_NETWORK},
        evaluate={"samples": 40, "min_entry_support": 5, "features": {"size": 28}, "adherence": {"samples": 0}},
    )
    assert stages_run(run("dvc", "repro")) == ["crawl", "dataset", "train@main", "evaluate@main"]
    assert stages_run(run("dvc", "repro")) == []
    run("dvc", "plots", "show")
    assert "generator_loss" in Path("dvc_plots/index.html").read_text()
    run("git", "add", ".")
    run("git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "-m", "First run")
    outputs = [
        name for name in run("git", "ls-files").split() if name.startswith(("data", "models", "metrics", "reports"))
    ]
    assert [name for name in outputs if "gitignore" not in name] == [
        "metrics/dataset.json",
        "metrics/main.json",
        "reports/main/samples.png",
    ]
    run("git", "clone", ".", "../clone")

    edit_params(dataset={"min_support": 10})
    assert "dataset: params.yaml has changed" in cli("check", status=2)
    assert stages_run(run("dvc", "repro")) == ["dataset", "train@main", "evaluate@main"]
    diff = json.loads(run("dvc", "metrics", "diff", "--json"))
    assert diff["metrics/dataset.json"]["fields.painter.values"] == {"old": 5, "new": 4, "diff": -1}
    assert diff["metrics/main.json"]["fd_dinov2_small_28"]["diff"]

    report = cli("report", "--base", "HEAD")
    assert "| dataset.min_support | 3 | 10 |" in report
    assert "stale" not in report

    cli("prune")
    assert {path.parts[1] for path in Path(".impasto").glob("*/[!.]*")} == {"checkpoints"}
    cli("prune", "--all")
    assert not list(Path(".impasto").glob("*/[!.]*"))

    monkeypatch.chdir("../clone")
    cli("check")
    Path("reviews/new").write_text("")
    run("git", "add", ".")
    assert "This change has stale metrics:** reviews has changed" in cli("report", "--base", "HEAD")
    Path("metrics/main.json").write_text("{}")
    assert "metrics/main.json is not the file" in cli("check", status=2)


def test_init_writes_the_papers_three_models(cli):
    cli("init", "p", "--preset", "paper")
    with Repo("p") as repo:
        names = [stage.name for stage in repo.index.stages]
        assert repo.config["core"]["analytics"] is False
    models = ("GAN_T", "GAN_ESG", "GAN_ESGPT")
    assert names == [
        "crawl",
        "dataset",
        *(f"{stage}@{name}" for stage in ("train", "evaluate") for name in models),
        "table",
    ]
    assert parse_params(preset_text("paper")).training("GAN_T").conditions == ("tags",)
    assert "already has a params.yaml" in cli("init", "p", status=2)


def test_a_folder_project_notices_a_table_that_is_named_later_and_then_edited(cli, monkeypatch):
    write_pictures("my pictures", ["a.png", "b.png"])
    cli("init", "p", "--images", "my pictures")
    monkeypatch.chdir("p")
    run("dvc", "repro", "dataset")
    edit_params(dataset={"metadata": "labels.csv", "min_support": 1})
    for genres, values in (("xx", 1), ("xy", 2)):
        write_csv("labels.csv", [["id", "genre"], *zip("ab", genres, strict=True)])
        run("dvc", "repro", "dataset")
        assert json.loads(Path("metrics/dataset.json").read_text())["fields"]["genre"]["values"] == values


def test_a_model_overrides_only_the_settings_that_it_names():
    params = parse_params("train: {learning_rate: 1e-3, ada: {p: 0.5}}\nmodels: {b: {ada: {target: null}}}")
    settings = params.training("b")
    assert (settings.learning_rate, settings.ada.p, settings.ada.target) == (0.001, 0.5, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: {network: {chanel_max: 3}}", "train.network.chanel_max: unknown setting"),
        ("models: {main: {kimgs: 3}}", "models.main: kimgs: unknown setting"),
        ("dataset: {resolution: 100}", "dataset.resolution.*32, 64"),
        ("models: {'a; rm b': {}}", "cannot name a model"),
        ("train: {seed: 1, seed: 2}", "duplicate key"),
        ("[1", "not valid YAML"),
    ],
)
def test_a_wrong_setting_is_named(text, message):
    with pytest.raises(ImpastoError, match=message):
        parse_params(text)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("dataset build", "no images at data/images"),
        ("dataset build --min-support 0", "min_support"),
        ("crawl wikiart --base-url http://127.0.0.1:1", "--artemis"),
        ("train", "data/dataset is not an Impasto dataset"),
        ("train --name other", "no model 'other'"),
        ("evaluate", "models/main is not an Impasto model"),
        ("check", "no record"),
    ],
)
def test_a_mistake_outside_a_project_gets_status_2(command, message, cli):
    assert message in cli(*command.split(), status=2)


def test_every_setting_is_documented():
    def keys(values):
        return [key for name, value in values.items() for key in (keys(value) if isinstance(value, dict) else [name])]

    manual = (ROOT / "docs/settings.md").read_text()
    assert [key for key in keys(parse_params("").model_dump(exclude={"models"})) if f"{key}`" not in manual] == []
