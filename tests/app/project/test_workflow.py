"""The GitHub workflow posts one comment, and later edits that comment and no other."""

import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from ruamel.yaml import YAML

from impasto.project.templates import REPORT_NEEDS, render_workflow
from projects import ROOT, commit_all, run

# It stands in for GitHub's command: it lists the pages in comments.json, and records any other call.
FAKE_GH = """#!/bin/sh
if [ "$2" = --paginate ]; then cat pages.json; else echo "$4 $5" > call.txt; fi
"""
# It runs the report as the workflow does, and prints the modules that this imported.
REPORT_SCRIPT = """
import sys
at_start = set(sys.modules)
from impasto.cli.main import app
app(["report", "--base", "HEAD", "--head", "HEAD", "--out", "report.md"], standalone_mode=False)
print(*set(sys.modules) - at_start)
"""
BOT = {"login": "github-actions[bot]"}


def test_the_checkouts_workflow_is_the_templates_output_and_runs_the_tests():
    text = (ROOT / ".github/workflows/metrics.yml").read_text()
    assert text == render_workflow(Path(), checkout=True)
    assert {"run": ".ci/run"} in YAML(typ="safe").load(text)["jobs"]["tests"]["steps"]


@pytest.mark.skipif(not shutil.which("jq"), reason="the workflow needs jq, which GitHub's runners have")
def test_only_the_workflows_own_comment_is_edited(tmp_path):
    step = YAML(typ="safe").load(render_workflow(Path()))["jobs"]["report"]["steps"][-1]
    Path("gh").write_text(FAKE_GH)
    Path("gh").chmod(0o755)
    Path("report.md").write_text("The report")
    environment = {
        "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
        "MARK": step["env"]["MARK"],
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_REPOSITORY": "o/r",
        "NUMBER": "7",
    }

    def post(*pages):
        Path("pages.json").write_text("".join(json.dumps(page) for page in pages))
        subprocess.run(["bash", "-ec", step["run"]], env=environment, check=True)
        return Path("call.txt").read_text().strip()

    assert post([]) == "POST repos/o/r/issues/7/comments"
    own = {"id": 3, "user": BOT, "body": Path("comment.md").read_text()}
    others = [{"id": 1, "user": BOT, "body": "Coverage"}, own | {"id": 2, "user": {"login": "someone"}}]
    assert post(others) == "POST repos/o/r/issues/7/comments"
    assert post(others, [own, others[0]]) == "PATCH repos/o/r/issues/comments/3"


def with_dependencies(distribution):
    found = {canonicalize_name(distribution)}
    for requirement in map(Requirement, requires(distribution) or []):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            found |= with_dependencies(requirement.name)
    return found


def test_the_report_imports_only_what_the_workflow_installs():
    for name in ("params.yaml", "dvc.lock"):
        shutil.copy(ROOT / name, name)
    shutil.copytree(ROOT / "metrics", "metrics")
    run("git", "init")
    commit_all()
    packages = {module.partition(".")[0] for module in run(sys.executable, "-c", REPORT_SCRIPT).split()}
    owners = packages_distributions()
    imported = {canonicalize_name(owners[package][0]) for package in packages & owners.keys()}
    installed = {"impasto"}.union(*map(with_dependencies, REPORT_NEEDS))
    assert "pydantic" in imported
    assert imported <= installed
