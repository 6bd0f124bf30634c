"""Projects run under DVC, which reruns what has changed and neither deletes nor uploads a user's pictures."""

import json
from pathlib import Path

import grimp
import pytest
from ruamel.yaml import YAML

from impasto.project.params import parse_params
from impasto.project.pipeline import track_tables
from impasto.project.templates import render_pipeline
from impasto_dataset.settings import DatasetSettings
from makers import TINY_NETWORK, write_csv, write_pictures
from projects import ROOT, commit_all, edit_params, repro, run, snapshot

# The library module that each stage's command calls.
ENTRY_MODULES = {
    "crawl": "impasto_crawler.sample.crawl",
    "dataset": "impasto_dataset.build.stage",
    "train": "impasto_training.train",
    "evaluate": "impasto_evaluation.evaluate",
}
PACKAGES = ("impasto_core", "impasto_crawler", "impasto_dataset", "impasto_training", "impasto_evaluation")


def source_dependencies(stage_name):
    stage = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"][stage_name]
    return [ROOT / path for path in stage.get("do", stage)["deps"]]


def depends_on(stage_name, file):
    return any(file.is_relative_to(dependency) for dependency in source_dependencies(stage_name))


def test_the_checkouts_pipeline_is_the_templates_output():
    params = parse_params((ROOT / "params.yaml").read_text())
    assert (ROOT / "dvc.yaml").read_text() == render_pipeline("sample", params, checkout=True)


@pytest.mark.parametrize("stage", ENTRY_MODULES)
def test_no_stage_depends_on_the_command_line_the_studio_or_the_plumbing(stage):
    files = [*ROOT.glob("app/impasto/**/*.*"), *ROOT.glob("core/impasto_core/*.py")]
    assert {"main.py", "index.html", "state.py"} <= {file.name for file in files}
    assert [file for file in files if depends_on(stage, file)] == []


def test_a_stage_depends_on_all_other_code_that_it_imports():
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    for stage, entry in ENTRY_MODULES.items():
        for module in {entry, *graph.find_upstream_modules(entry)}:
            parts = module.split(".")
            path = ROOT.joinpath(parts[0].removeprefix("impasto_"), *parts)
            is_plumbing = parts[0] == "impasto_core" and not path.is_dir() and len(parts) <= 2
            assert is_plumbing or depends_on(stage, path), f"{stage} imports {module}"


def test_a_miniature_project_runs_from_crawl_to_metric_diff(cli, monkeypatch):
    cli("init", "project", "--preset", "sample")
    monkeypatch.chdir("project")
    edit_params(
        crawl={"paintings": 60},
        dataset={"min_support": 3},
        train={"kimg": 0.1, "network": TINY_NETWORK},
        evaluate={"samples": 40, "min_entry_support": 5, "features": {"size": 28}, "adherence": {"samples": 0}},
    )
    assert repro() == ["crawl", "dataset", "train@main", "evaluate@main"]
    assert repro() == []
    run("dvc", "plots", "show")
    assert "generator_loss" in Path("dvc_plots/index.html").read_text()

    commit_all()
    tracked = run("git", "ls-files", "data", "models", "metrics", "reports").split()
    assert {"metrics/dataset.json", "metrics/main.json", "reports/main/samples.png"} <= set(tracked)
    assert not [name for name in tracked if name.startswith(("data", "models", "reports/main/evaluation"))]
    run("git", "clone", ".", "../clone")
    check_that_push_shares_the_model_and_no_pictures()

    edit_params(dataset={"min_support": 10})
    assert "dataset: params.yaml has changed" in cli("check", status=2)
    Path("models/main/notes.txt").write_text("mine")
    assert repro() == ["dataset", "train@main", "evaluate@main"]
    assert Path("models/main/notes.txt").read_text() == "mine"
    diff = json.loads(run("dvc", "metrics", "diff", "--json"))
    assert diff["metrics/dataset.json"]["fields.painter.values"] == {"old": 5, "new": 4, "diff": -1}
    assert diff["metrics/main.json"]["fd_dinov2_small_28"]["diff"]
    report = cli("report", "--base", "HEAD")
    assert "| dataset.min_support | 3 | 10 |" in report
    assert "stale" not in report

    monkeypatch.chdir("../clone")
    run("dvc", "remote", "add", "--local", "--default", "shelf", "../remote")
    run("dvc", "pull")
    cli("generate", "models/main", "--seeds", 0, "--out", "../out")
    check_that_a_clone_notices_stale_metrics(cli)


def check_that_push_shares_the_model_and_no_pictures():
    run("dvc", "remote", "add", "--local", "--default", "shelf", "../remote")
    run("dvc", "push")
    uploaded = set(snapshot("../remote").values())
    assert Path("models/main/generator.safetensors").read_bytes() in uploaded
    assert not uploaded & {*snapshot("data").values(), *snapshot("reports/main/evaluation").values()}
    assert not set(snapshot(".dvc/cache").values()) & set(snapshot("data").values())


def check_that_a_clone_notices_stale_metrics(cli):
    cli("check")
    Path("reviews/new").write_text("")
    run("git", "add", ".")
    assert "This change has stale metrics:** reviews has changed" in cli("report", "--base", "HEAD")
    Path("metrics/main.json").write_text("{}")
    assert "metrics/main.json is not the file" in cli("check", status=2)


def test_a_folder_project_notices_a_table_that_is_named_later_edited_and_removed(cli, monkeypatch):
    write_pictures("my pictures", ["a.png", "b.png"])
    cli("init", "p", "--images", "my pictures")
    monkeypatch.chdir("p")
    repro("dataset")
    edit_params(dataset={"metadata": "labels.csv", "min_support": 1})
    for genres, distinct in (("xx", 1), ("xy", 2)):
        write_csv("labels.csv", [["id", "genre"], *zip("ab", genres, strict=True)])
        repro("dataset")
        assert json.loads(Path("metrics/dataset.json").read_text())["fields"]["genre"]["values"] == distinct

    edit_params(dataset={"metadata": None})
    repro("dataset")
    assert json.loads(Path("metrics/dataset.json").read_text())["fields"] == {}
    assert "labels.csv" not in Path("dvc.yaml").read_text()


def test_only_the_tables_among_a_stages_dependencies_are_kept_in_step():
    stage = ["stages:", "  dataset:", "    cmd: impasto dataset build", "    deps:"]
    dependencies = ["      - ${dataset.metadata}", "      - ${dataset.artemis}", "      - mine.csv # my own"]
    Path("dvc.yaml").write_text("\n".join([*stage, *dependencies, "    params:", "      - dataset", ""]))

    def dependencies_for(**tables):
        track_tables(DatasetSettings(**tables))
        return YAML(typ="safe").load(Path("dvc.yaml"))["stages"]["dataset"]["deps"]

    assert dependencies_for(metadata="a.csv") == ["${dataset.metadata}", "mine.csv"]
    assert dependencies_for(metadata=["a.csv", "b.csv", "mine.csv"]) == ["mine.csv", "a.csv", "b.csv"]
    assert dependencies_for(metadata="b.csv", artemis="c.csv") == ["mine.csv", "b.csv", "c.csv"]
    assert dependencies_for() == ["mine.csv"]
