"""Running git and DVC in the projects that tests make."""

import os
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).parents[1]


def run(*command, status=0):
    """Run a program with this environment's `impasto` and `dvc` on its PATH, and return what it printed."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def commit_all():
    run("git", "add", ".")
    run("git", "config", "user.name", "Test")
    run("git", "config", "user.email", "test@example.org")
    run("git", "commit", "--message", "Record the project")


def edit_params(**sections):
    """Set the given keys in sections of the working directory's params.yaml."""
    values = YAML().load(Path("params.yaml"))
    for name, changes in sections.items():
        values.setdefault(name, {}).update(changes)
    YAML().dump(values, Path("params.yaml"))


def repro(*arguments):
    """Run `dvc repro`, and return the names of the stages that it ran."""
    lines = run("dvc", "repro", *arguments).splitlines()
    return [line.split("'")[1] for line in lines if line.startswith("Running stage")]


def snapshot(folder="."):
    """Return the contents of every file under a folder, by path."""
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
