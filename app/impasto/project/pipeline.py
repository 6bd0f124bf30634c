"""Reading a project's dvc.yaml, and keeping its dependencies in step with params.yaml."""

import logging
from collections.abc import Iterable
from pathlib import Path

from ruamel.yaml import YAML

from impasto.project.params import Params
from impasto_core.files import staged

log = logging.getLogger("impasto")

PIPELINE = Path("dvc.yaml")


def pipeline_outputs(pipeline: str, models: Iterable[str]) -> list[Path]:
    """Return the paths, relative to the project, that the stages in the text of a dvc.yaml write for these models."""
    patterns: list[str] = []
    for stage in YAML(typ="safe").load(pipeline)["stages"].values():
        definition = stage.get("do", stage)
        for section in ("outs", "metrics", "plots"):
            for output in definition.get(section, []):
                # An output that has options is a mapping from its path to them.
                patterns += [output] if isinstance(output, str) else list(output)
    return sorted({Path(pattern.replace("${key}", model)) for model in models for pattern in patterns})


def track_tables(params: Params) -> None:
    """Add to dvc.yaml any table that was named after `init`. DVC would not notice edits to it otherwise."""
    yaml = YAML()
    yaml.indent(sequence=4, offset=2)
    yaml.width = 4096
    pipeline = yaml.load(PIPELINE)
    dependencies = pipeline["stages"]["dataset"].setdefault("deps", [])
    tables = {"${dataset.metadata}": params.dataset.metadata, "${dataset.artemis}": params.dataset.artemis}
    untracked = [
        reference
        for reference, table in tables.items()
        if table and reference not in dependencies and str(table) not in dependencies
    ]
    if not untracked:
        return
    dependencies.extend(untracked)
    with staged(PIPELINE) as partial:
        yaml.dump(pipeline, partial)
    log.info(f"Added {' and '.join(untracked)} to the dataset stage's deps in dvc.yaml.")
