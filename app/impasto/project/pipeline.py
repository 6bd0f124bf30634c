"""Reading a project's dvc.yaml, upgrading it, and keeping its dependencies in step with params.yaml."""

import logging
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from ruamel.yaml import YAML, CommentedMap, CommentedSeq, YAMLError

from impasto.project.params import load_params
from impasto_core.errors import ImpastoError
from impasto_core.files import staged
from impasto_dataset.settings import DatasetSettings

log = logging.getLogger("impasto")

PIPELINE = Path("dvc.yaml")
TABLE_COMMENT = "a table; Impasto keeps this in step with params.yaml"
OUTPUT_SECTIONS = ("outs", "metrics", "plots")


def pipeline_outputs(pipeline: str, models: Iterable[str]) -> list[Path]:
    """Return the paths, relative to the project, that the stages in the text of a dvc.yaml write for these models."""
    patterns: list[str] = []
    for stage in YAML(typ="safe").load(pipeline)["stages"].values():
        definition = stage.get("do", stage)
        for section in OUTPUT_SECTIONS:
            for output in definition.get(section, []):
                # An output that has options is a mapping from its path to them.
                patterns += [output] if isinstance(output, str) else list(output)
    return sorted({Path(pattern.replace("${key}", model)) for model in models for pattern in patterns})


def upgrade_pipeline() -> list[str]:
    """Give the outputs of Impasto's stages in dvc.yaml the options that a new project has, and return those changed.

    An option that the user has set stays as it is, and so do the user's own stages and comments.
    """
    yaml = _editing_yaml()
    try:
        pipeline = yaml.load(PIPELINE)
        definitions = [stage.get("do", stage) for stage in pipeline["stages"].values()]
    except (FileNotFoundError, YAMLError, KeyError, TypeError, AttributeError):
        raise ImpastoError("There is no valid dvc.yaml here. Run this in a project's folder.") from None
    changed = []
    for definition in definitions:
        if str(definition.get("cmd")).startswith("impasto "):
            for section in OUTPUT_SECTIONS:
                changed += _add_safe_options(definition.get(section, []))
    if changed:
        with staged(PIPELINE) as partial:
            yaml.dump(pipeline, partial)
    return changed


def _add_safe_options(outputs: CommentedSeq) -> list[str]:
    """Add the options that a stage's outputs lack, and return the paths of those changed.

    ruamel.yaml ties a comment to the value above it, so the value that ends an output must keep that comment.
    """
    changed = []
    for index, output in enumerate(outputs):
        if isinstance(output, str):
            options = CommentedMap(_safe_options(output))
            if comments := outputs.ca.items.pop(index, None):
                options.ca.items["persist"] = [None, None, comments[0], None]
            outputs[index] = {output: options}
            changed.append(output)
            continue
        [(path, options)] = output.items()
        lacking = {name: value for name, value in _safe_options(path).items() if name not in options}
        for name, value in reversed(lacking.items()):
            options.insert(0, name, value)
        if lacking:
            changed.append(path)
    return changed


def _safe_options(output: str) -> dict[str, bool]:
    """Return the options that keep DVC from deleting an output, and from copying or uploading pictures in it."""
    path = PurePosixPath(output)
    holds_pictures = path.is_relative_to("data") or path.name == "evaluation"
    return {"cache": False, "persist": True} if holds_pictures else {"persist": True}


def _editing_yaml() -> YAML:
    """Return a YAML parser that writes dvc.yaml back with its comments, and indented as the template is."""
    yaml = YAML()
    yaml.indent(sequence=4, offset=2)
    yaml.width = 4096
    return yaml


def table_dependencies(settings: DatasetSettings, others: Collection[str]) -> list[str]:
    """Return the tables that the dataset stage must depend on, apart from those that its `others` cover already.

    They are given by their paths. DVC refuses a reference such as ${dataset.metadata} once that is null or a list.
    """
    references = _table_references(settings)
    covered = {references.get(dependency, dependency) for dependency in others}
    paths = dict.fromkeys(path.as_posix() for path in settings.table_paths)
    return [path.replace("${", r"\${") for path in paths if path not in covered]


def _table_references(settings: DatasetSettings) -> dict[str, str | None]:
    """Return the path that each reference to a table stands for, or None if DVC could not resolve it."""
    tables = {"${dataset.metadata}": settings.metadata, "${dataset.artemis}": settings.artemis}
    return {reference: table.as_posix() if isinstance(table, Path) else None for reference, table in tables.items()}


def track_tables(settings: DatasetSettings) -> None:
    """Make the dataset stage in dvc.yaml, if there is one, depend on exactly the tables that params.yaml names."""
    yaml = _editing_yaml()
    try:
        pipeline = yaml.load(PIPELINE)
        stage = pipeline["stages"]["dataset"]
        if not stage["cmd"].startswith("impasto dataset build"):
            return
    except (FileNotFoundError, YAMLError, KeyError, TypeError, AttributeError):
        return
    dependencies = stage.setdefault("deps", CommentedSeq())
    before = list(dependencies)

    # Only the entries with Impasto's comment are Impasto's to remove, and references that no longer work.
    comments = {before[index]: tokens[0].value for index, tokens in dependencies.ca.items.items() if tokens[0]}
    ours = {dependency for dependency, comment in comments.items() if TABLE_COMMENT in comment}
    ours |= {reference for reference, path in _table_references(settings).items() if path is None}
    wanted = table_dependencies(settings, others=[dependency for dependency in before if dependency not in ours])
    for dependency in before:
        if dependency in ours and dependency not in wanted:
            dependencies.remove(dependency)
    for table in wanted:
        if table not in dependencies:
            dependencies.append(table)
            dependencies.yaml_add_eol_comment(TABLE_COMMENT, len(dependencies) - 1, column=0)

    if list(dependencies) != before:
        with staged(PIPELINE) as partial:
            yaml.dump(pipeline, partial)
        log.info(f"The dataset stage in dvc.yaml now depends on these tables: {', '.join(wanted) or 'none'}.")


def track_source(name: str, start_from: str) -> None:
    """Make the train stage in dvc.yaml depend on the model that the model `name` is fine-tuned from.

    All models share that stage, so it cannot depend on one of its own outputs. For a source that the pipeline trains,
    it depends on that model's settings, which decide the source together with the inputs that all models share. A
    fingerprint or a repository needs no entry, because it is a parameter already.
    """
    yaml = _editing_yaml()
    pipeline = yaml.load(PIPELINE)
    stage = pipeline["stages"]["train"]["do"]
    source = Path(start_from)
    names = list(load_params().models)
    trained = {Path("models", model).resolve(): model for model in names}.get(source.resolve())
    if trained == name or not (trained or source.exists()):
        return
    if trained and names.index(trained) > names.index(name):
        raise ImpastoError(f"{name} starts from {source}, so list {trained} before {name} in params.yaml's `models`.")

    section, entry = ("params", f"models.{trained}") if trained else ("deps", source.as_posix())
    if entry not in stage[section]:
        stage[section].append(entry)
        with staged(PIPELINE) as partial:
            yaml.dump(pipeline, partial)
        log.info(f"Added {entry} to the train stage's {section} in dvc.yaml.")
