"""A project's parameters and metrics as git holds them at some revision, and whether they are stale.

Only `read_output` needs DVC, so a pull request's report can be made in a bare checkout.
"""

import hashlib
import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ruamel.yaml import YAML, YAMLError

from impasto_core.errors import ImpastoError
from impasto_core.files import digest
from impasto_evaluation.comparison.runs import MISSING, Run
from impasto_evaluation.reports.results import Results

# These sections of params.yaml are recorded, resolved, with the metrics.
RECORDED_SECTIONS = ("train", "models", "evaluate")
# DVC keeps an experiment as a commit, under a ref that is named after the commit which it began from.
EXPERIMENT_REF = re.compile(r"refs/exps/(?P<base>[0-9a-f]{2}/[0-9a-f]+)/(?P<name>.+)")


def flatten(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn nested dictionaries into one, with keys such as `train.masking.p`."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, dict) and value:
            flat |= flatten(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def differences(before: dict[str, Any], after: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Return the two values of each key on which two flat dictionaries disagree."""
    changed = {}
    for key in before | after:
        old = before.get(key, MISSING)
        new = after.get(key, MISSING)
        if old != new:
            changed[key] = (old, new)
    return changed


@dataclass(frozen=True)
class Revision:
    """The working directory's files at a commit, or as they are now if `commit` is None."""

    commit: str | None = None

    @classmethod
    def named(cls, name: str) -> Self:
        """Return the revision that git knows by `name`, such as a branch, a tag or a hash."""
        commit = _resolve(name)
        if commit is None:
            raise ImpastoError(f"git knows no revision '{name}' here. In a shallow clone, fetch it first.")
        return cls(commit)

    @staticmethod
    def exists(name: str) -> bool:
        """Tell whether git knows a revision by `name`."""
        return _resolve(name) is not None

    def read(self, path: str) -> bytes | None:
        """Return the contents of a file, or None if this revision does not have it."""
        if self.commit:
            return _git("cat-file", "blob", f"{self.commit}:./{path}")
        return Path(path).read_bytes() if Path(path).is_file() else None

    def read_output(self, path: str) -> bytes | None:
        """Return the contents of a file that git or DVC's local cache holds, or None if neither does."""
        contents = self.read(path)
        if contents is not None or self.commit is None:
            return contents
        from dvc.api import DVCFileSystem
        from dvc.exceptions import DvcException

        try:
            return DVCFileSystem(rev=self.commit).read_bytes(path)
        except (OSError, DvcException):
            return None

    def document(self, path: str) -> dict[str, Any]:
        """Return the keys and values of a YAML or JSON file. A missing file has none."""
        data = self.read(path) or b"{}"
        try:
            values = json.loads(data) if path.endswith(".json") else YAML(typ="safe").load(data)
            return {**(values or {})}
        except (ValueError, YAMLError, TypeError) as error:
            raise ImpastoError(f"{path} at {self.commit or 'present'} cannot be read: {error}") from None

    def models(self) -> list[str]:
        """Return the names of the models in params.yaml."""
        return list(self.document("params.yaml").get("models") or ["main"])

    def results(self, model: str) -> Results:
        """Return a model's metrics. There are no scores if it has not been evaluated."""
        return Results.read(f"metrics/{model}.json", lambda path: self.read(path.as_posix()))

    def run(self, model: str) -> Run:
        """Return a model's metrics and sample sheet, with everything known to have decided them."""
        results = self.results(model)
        return Run(model, results, self._settings(model, results), sheet=self.read(f"reports/{model}/samples.png"))

    def _settings(self, model: str, results: Results) -> dict[str, Any]:
        """Return a run's settings, from the record in its metrics where there is one, and else from params.yaml."""
        params = self.document("params.yaml")
        settings = flatten({name: section for name, section in params.items() if name not in RECORDED_SECTIONS})
        settings |= flatten(results.settings or params.get("evaluate") or {}, "evaluate.")
        if results.model is None:
            overrides = (params.get("models") or {}).get(model) or {}
            settings |= flatten(params.get("train") or {}, "train.") | flatten(overrides, "train.")
        else:
            settings |= flatten(results.model.settings, "train.")
            settings["dataset fingerprint"] = results.model.dataset_fingerprint
            settings["history"] = results.model.history
            # Runs that were given a time see different numbers of images, and are repetitions all the same.
            if not results.model.settings.get("minutes"):
                settings["images seen"] = results.model.images_seen
        return settings | {"training code": self._training_code()}

    def _training_code(self) -> str | None:
        """Return a hash of the train stages' dependencies other than data, such as source folders and scripts."""
        dependencies = {
            (dependency["path"], dependency["md5"])
            for name, stage in self._locked_stages().items()
            if name.startswith("train@")
            for dependency in stage.get("deps", [])
            if not dependency["path"].startswith(("data/", "models/"))
        }
        return digest(sorted(dependencies)) if dependencies else None

    def stale(self) -> list[str]:
        """Return a sentence for each way in which dvc.lock disagrees with params.yaml or with the metrics files."""
        stages = self._locked_stages()
        expected = ["dataset"]
        for model in self.models():
            expected += [f"train@{model}", f"evaluate@{model}"]
        problems = [f"{name}: dvc.lock has no record of it" for name in expected if name not in stages]

        params = flatten(self.document("params.yaml"))
        for name, stage in stages.items():
            for section, recorded in stage.get("params", {}).get("params.yaml", {}).items():
                current = {key: value for key, value in params.items() if f"{key}.".startswith(f"{section}.")}
                changed = differences(flatten({section: recorded}), current)
                if changed:
                    problems.append(f"{name}: params.yaml has changed: {', '.join(changed)}")
            for output in stage.get("outs", []):
                path = output["path"]
                if path.startswith("metrics/") and self._file_hash(path) != output["md5"]:
                    problems.append(f"{name}: {path} is not the file that dvc.lock records")
        return problems

    def changed_inputs(self) -> list[str]:
        """Return the dependencies that git holds, such as source folders, and that have changed since dvc.lock."""
        recorded = set()
        for stage in self._locked_stages().values():
            recorded |= {(dependency["path"], dependency["md5"]) for dependency in stage.get("deps", [])}
        return sorted({path for path, md5 in recorded if self._dvc_hash(path) not in (None, md5)})

    def _locked_stages(self) -> dict[str, Any]:
        """Return the stages of dvc.lock, without those that it remembers of models that have since been removed."""
        models = self.models()
        stages = {}
        for name, stage in self.document("dvc.lock").get("stages", {}).items():
            _, _, model = name.partition("@")
            if not model or model in models:
                stages[name] = stage
        return stages

    def _dvc_hash(self, path: str) -> str | None:
        """Hash a file or a folder as DVC does. The result is None if git does not hold it."""
        command = ["ls-tree", "-r", "--name-only", "-z", self.commit] if self.commit else ["ls-files", "-z"]
        listing = _git(*command, "--", path) or b""
        names = sorted(name for name in listing.decode().split("\0") if name)
        if not names:
            return None
        if names == [path]:
            return self._file_hash(path)
        entries = [{"md5": self._file_hash(name), "relpath": name.removeprefix(f"{path}/")} for name in names]
        return f"{_md5(json.dumps(entries).encode())}.dir"

    def _file_hash(self, path: str) -> str:
        return _md5(self.read(path) or b"")


def experiments(of_head: bool = False) -> dict[str, Revision]:
    """Return DVC's experiments in the order of their names: all, or only those that began from the current commit.

    Experiments of different commits may share a name. It then means that of the current commit, or else the newest.
    """
    listing = _git("for-each-ref", "--sort=committerdate", "--format=%(objectname) %(refname)", "refs/exps") or b""
    head = _resolve("HEAD")
    current = {}
    others = {}
    for line in listing.decode().splitlines():
        commit, ref = line.split(" ", 1)
        found = EXPERIMENT_REF.fullmatch(ref)
        if found and found["base"].replace("/", "") == head:
            current[found["name"]] = Revision(commit)
        elif found and not of_head:
            others[found["name"]] = Revision(commit)
    return dict(sorted((others | current).items()))


def _resolve(name: str) -> str | None:
    """Return the hash of the commit that git knows by `name`."""
    commit = _git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    return commit.decode().strip() if commit else None


def _git(*arguments: str) -> bytes | None:
    """Return what a git command prints, or None if it fails."""
    result = subprocess.run(["git", *arguments], capture_output=True)
    return None if result.returncode else result.stdout


def _md5(data: bytes) -> str:
    return hashlib.md5(data, usedforsecurity=False).hexdigest()
