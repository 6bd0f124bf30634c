import json
import subprocess
from pathlib import Path

import pytest

from impasto_evaluation.reports.paper_table import paper_table

PROTOCOL = {"pictures": "a", "conditions": "a", "generated": 100}


def results(protocol=PROTOCOL, **values):
    details = {n: {f: {"margin": 1} for f in v} if isinstance(v, dict) else {"margin": 1} for n, v in values.items()}
    return {"synthetic": False, **values, "details": details, "protocol": protocol}


def write(seed, sheet, **arguments):
    Path("reports/main").mkdir(parents=True, exist_ok=True)
    Path("metrics").mkdir(exist_ok=True)
    Path("params.yaml").write_text(f"train: {{seed: {seed}}}")
    Path("metrics/main.json").write_text(json.dumps(results(**arguments)))
    Path("reports/main/samples.png").write_text(sheet)


def commit():
    for command in ("init -q", "add .", "-c user.name=Test -c user.email=test@example.org commit -qm Change"):
        subprocess.run(["git", *command.split()], check=True)


def verdicts(text):
    rows = [line.strip("| ").split(" | ") for line in text.splitlines() if "±" in line]
    return {row[0]: row[-1] for row in rows}


@pytest.fixture(autouse=True)
def _base(_own_folder):
    write(0, "old", fid=10, fjd=10, recall=10, adherence={"@a<b>": 10}, e_qual=1)
    commit()


def test_each_difference_is_better_worse_or_noise(cli):
    write(1, "new", fid=8, fjd=11.4, recall=8, adherence={"@a<b>": 12}, precision=1)
    assert "main: recall" in cli("report", "--base", "HEAD", "--out", "r.md", "--fail-on-regression", status=1)
    text = Path("r.md").read_text()
    expected = {"fid": "better", "fjd": "within noise", "recall": "worse", "precision": "new", "e_qual": "gone"}
    assert verdicts(text) == expected | {r"adherence.\@a\<b\>": "better"}
    assert "| train.seed | 0 | 1 |" in text
    assert "has stale metrics" in text
    assert (Path("r-sheets/main-before.png").read_text(), "(r-sheets/main-after.png)" in text) == ("old", True)
    commit()
    linked = cli("report", "--base", "HEAD~", "--head", "HEAD", "--blob-url", "https://example.org/blob")
    assert linked.count("/reports/main/samples.png?raw=true") == 2


@pytest.mark.parametrize(("key", "fid"), [("pictures", "not comparable"), ("conditions", "worse")])
def test_unlike_sides_are_not_compared(key, fid, cli):
    write(0, "old", protocol=PROTOCOL | {key: "b"}, fid=20, fjd=20)
    found = verdicts(cli("report", "--base", "HEAD"))
    assert (found["fid"], found["fjd"]) == (fid, "not comparable")


def test_an_unknown_revision_is_an_error(cli):
    assert "knows no revision" in cli("report", "--base=--help", status=2)


def test_the_table_puts_ours_beside_the_published_figures_under_honest_names():
    canonical = paper_table({"GAN_ESG": results(fid=7, fjd=8, fjd_auto=9, intra_fid={"style": 6}, intra_fid_mean=5)})
    for row in (
        "| FID | 7 ± 1 | 5.37 |",
        "| FJD | 8 ± 1 | 9.29 |",
        "Style Intra-FID | 6 ± 1 | 9.23",
        "e_art | – | 10.42",
    ):
        assert row in canonical
    assert "| FD | 7 ± 1 |\n" in paper_table({"main": results(fd_dinov2_small_112=7)})
