"""A project's record as git holds it at some revision, and whether that record is stale. This needs no DVC."""

import hashlib
import json
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from impasto_core.errors import ImpastoError


def _git(*arguments: str) -> bytes | None:
    result = subprocess.run(["git", *arguments], capture_output=True)
    return None if result.returncode else result.stdout


def _md5(data: bytes) -> str:
    return hashlib.md5(data, usedforsecurity=False).hexdigest()


def flatten(values: Any, prefix: str = "") -> dict[str, Any]:
    if not isinstance(values, dict) or not values:
        return {prefix.removesuffix("."): values} if prefix else {}
    return {key: leaf for name, value in values.items() for key, leaf in flatten(value, f"{prefix}{name}.").items()}


@dataclass(frozen=True)
class Revision:
    """The working directory's files at a commit, or as they are now."""

    commit: str | None = None

    @classmethod
    def named(cls, name: str) -> "Revision":
        commit = _git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        if commit is None:
            raise ImpastoError(f"git knows no revision '{name}' here. In a shallow clone, fetch it first.")
        return cls(commit.decode().strip())

    def read(self, path: str) -> bytes | None:
        if self.commit:
            return _git("cat-file", "blob", f"{self.commit}:./{path}")
        return Path(path).read_bytes() if Path(path).is_file() else None

    def document(self, path: str) -> dict[str, Any]:
        """A YAML or JSON file, or nothing."""
        data = self.read(path) or b"{}"
        try:
            return {**((json.loads(data) if path.endswith(".json") else YAML(typ="safe").load(data)) or {})}
        except (ValueError, YAMLError, TypeError) as error:
            raise ImpastoError(f"{path} at {self.commit or 'present'} cannot be read: {error}") from None

    def models(self) -> list[str]:
        return list(self.document("params.yaml").get("models") or ["main"])

    def stale(self) -> list[str]:
        """How dvc.lock and the metrics disagree with params.yaml."""
        stages, params = self.document("dvc.lock").get("stages", {}), self.document("params.yaml")
        expected = ["dataset", *(f"{stage}@{name}" for name in self.models() for stage in ("train", "evaluate"))]
        problems = [f"{name}: dvc.lock has no record of it" for name in expected if name not in stages]
        for name, stage in self._current(stages):
            for key, recorded in stage.get("params", {}).get("params.yaml", {}).items():
                now = {k: v for k, v in flatten(params).items() if f"{k}.".startswith(f"{key}.")}
                if changed := differences(flatten({key: recorded}), now):
                    problems.append(f"{name}: params.yaml has changed: {', '.join(changed)}")
            for output in stage.get("outs", []):
                if output["path"].startswith("metrics/") and _md5(self.read(output["path"]) or b"") != output["md5"]:
                    problems.append(f"{name}: {output['path']} is not the file that dvc.lock records")
        return problems

    def changed_inputs(self) -> list[str]:
        """The dependencies that git holds, such as source folders, and that have changed since dvc.lock."""
        stages = self._current(self.document("dvc.lock").get("stages", {}))
        recorded = {(each["path"], each["md5"]) for _, stage in stages for each in stage.get("deps", [])}
        return sorted({path for path, md5 in recorded if self._hash(path) not in (None, md5)})

    def _current(self, stages: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        """dvc.lock remembers models that have since been removed."""
        models = self.models()
        return ((name, stage) for name, stage in stages.items() if "@" not in name or name.split("@")[1] in models)

    def _hash(self, path: str) -> str | None:
        """As DVC hashes a file or a folder."""
        listing = ["ls-tree", "-r", "--name-only", "-z", self.commit] if self.commit else ["ls-files", "-z"]
        names = sorted(filter(None, (_git(*listing, "--", path) or b"").decode().split("\0")))
        entries = [{"md5": _md5(self.read(name) or b""), "relpath": name[len(path) + 1 :]} for name in names]
        return entries[0]["md5"] if names == [path] else f"{_md5(json.dumps(entries).encode())}.dir" if names else None


def differences(before: dict[str, Any], after: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    pairs = {key: (before.get(key, "–"), after.get(key, "–")) for key in before | after}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
