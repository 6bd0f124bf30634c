"""The pull request report, on a git repository with made-up metrics."""

import subprocess
from pathlib import Path

import pytest

from impasto_evaluation.reports.results import Results
from impasto_evaluation.score import Score

PROTOCOL = {"pictures": "a", "conditions": "a", "generated": 100}


def write_project(values, params="train: {kimg: 1}", sheet="old", protocol=PROTOCOL):
    """Write what git holds of a project. Every score has a margin of 1."""
    Path("params.yaml").write_text(params)
    Path("reports/main").mkdir(parents=True, exist_ok=True)
    Path("reports/main/samples.png").write_text(sheet)
    scores = {name: Score(value, margin=1) for name, value in values.items()}
    Results(scores, protocol).write(Path("metrics/main.json"))


def commit():
    for command in ("init -q", "add .", "-c user.name=Test -c user.email=test@example.org commit -qm Change"):
        subprocess.run(["git", *command.split()], check=True)


def verdicts(report):
    """Return the last cell of each metric's row, by its first."""
    rows = [line.strip("| ").split(" | ") for line in report.splitlines() if line.startswith("|") and "±" in line]
    return {cells[0]: cells[-1] for cells in rows}


@pytest.fixture(autouse=True)
def _base_commit(_own_folder):
    write_project({"fid": 10, "fjd": 10, "recall": 10, "adherence.@a<b>": 10, "e_qual": 1})
    commit()


def test_each_difference_is_better_worse_or_noise(cli):
    write_project({"fid": 8, "fjd": 11.4, "recall": 8, "adherence.@a<b>": 12, "precision": 1}, "train: {kimg: 2}")

    printed = cli("report", "--base", "HEAD", "--fail-on-regression", status=1)

    assert verdicts(printed) == {
        "fid": "better",
        "fjd": "within noise",
        "recall": "worse",
        r"adherence.\@a\<b\>": "better",
        "precision": "new",
        "e_qual": "gone",
    }
    assert "Failed: main: recall" in printed
    assert "| train.kimg | 1 | 2 |" in printed
    assert "has stale metrics" in printed


def test_changed_sheets_are_copied_beside_the_report_or_linked(cli):
    write_project({"fid": 10}, sheet="new")

    cli("report", "--base", "HEAD", "--out", "r.md")
    assert Path("r-sheets/main-before.png").read_text() == "old"
    assert "(r-sheets/main-after.png)" in Path("r.md").read_text()

    commit()
    linked = cli("report", "--base", "HEAD~", "--head", "HEAD", "--blob-url", "https://example.org/blob")
    assert linked.count("/reports/main/samples.png?raw=true") == 2


@pytest.mark.parametrize(("key", "verdict_on_fid"), [("pictures", "not comparable"), ("conditions", "worse")])
def test_sides_that_were_measured_differently_are_not_compared(key, verdict_on_fid, cli):
    write_project({"fid": 20, "fjd": 20}, protocol=PROTOCOL | {key: "b"})

    found = verdicts(cli("report", "--base", "HEAD"))

    assert found["fid"] == verdict_on_fid
    assert found["fjd"] == "not comparable"


def test_an_unknown_revision_is_an_error(cli):
    assert "knows no revision" in cli("report", "--base=--help", status=2)


def test_a_changed_seed_alone_is_no_regression(cli):
    write_project({"fid": 20, "recall": 5}, "train: {kimg: 1, seed: 7}")

    found = verdicts(cli("report", "--base", "HEAD"))

    assert found["fid"] == found["recall"] == "another seed"


def test_a_changed_seed_does_not_hide_a_changed_setting(cli):
    write_project({"fid": 20}, "train: {kimg: 2, seed: 7}")
    assert verdicts(cli("report", "--base", "HEAD"))["fid"] == "worse"


def test_models_that_differ_only_in_seed_are_judged_by_their_spread(cli):
    def write_seeds(kimg, distances):
        Path("params.yaml").write_text(f"train: {{kimg: {kimg}}}\nmodels: {{a: {{seed: 0}}, b: {{seed: 1}}}}")
        for name, distance in zip("ab", distances, strict=True):
            Results({"fid": Score(distance, margin=1)}, PROTOCOL).write(Path(f"metrics/{name}.json"))

    write_seeds(kimg=1, distances=[10, 20])
    commit()
    write_seeds(kimg=2, distances=[15, 25])

    printed = cli("report", "--base", "HEAD")

    assert "### Model a, b" in printed
    assert "| fid | 15 (sd 7.1) | 20 (sd 7.1) | +5 | within noise |" in printed
