"""Rendering the templates in presets/: a project's pipeline, its workflow and its README."""

import json
from functools import partial
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from impasto.project.params import PRESETS, Params, Preset
from impasto.project.pipeline import TABLE_COMMENT, table_dependencies
from impasto_dataset.readers.hub import hub_address

# The workflow installs these alone, which takes seconds where PyTorch would take minutes.
REPORT_NEEDS = ("filelock", "platformdirs", "pydantic", "ruamel.yaml", "scipy", "typer")

# The source folders that decide each stage's result. Of core, only the reading of users' files does.
CRAWLER = "crawler/impasto_crawler"
DATASET = "dataset/impasto_dataset"
TRAINING = "training/impasto_training"
EVALUATION = "evaluation/impasto_evaluation"
INPUTS = "core/impasto_core/inputs"
STAGE_SOURCES = {
    "crawl": [CRAWLER, INPUTS],
    "dataset": [DATASET, INPUTS],
    "cluster": [DATASET, TRAINING, EVALUATION, INPUTS],
    "train": [DATASET, TRAINING, INPUTS],
    "evaluate": [DATASET, TRAINING, EVALUATION, INPUTS],
}


def render(template: str, **values: object) -> str:
    """Return the text of presets/TEMPLATE.jinja for the given values."""
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.filters["quoted"] = partial(json.dumps, ensure_ascii=False)  # A JSON string is a YAML string too.
    source = (PRESETS / f"{template}.jinja").read_text("utf-8")
    return environment.from_string(source).render(**values)


def render_pipeline(preset: Preset, params: Params, checkout: bool = False, has_own_images: bool = False) -> str:
    """Return dvc.yaml. DVC has no optional dependencies, so it names just the inputs that `params` has.

    In Impasto's own `checkout`, each stage also depends on the source code that decides its result. A project that
    `has_own_images` gets no crawl stage.
    """
    # DVC cannot watch a dataset on Hugging Face. The paper cannot do without ArtEmis, so that is never unset.
    dataset_inputs = [] if hub_address(params.dataset.images) else ["${dataset.images}"]
    if preset == "paper":
        dataset_inputs.append("${dataset.artemis}")
    return render(
        "dvc.yaml",
        dataset_inputs=dataset_inputs,
        tables=table_dependencies(params.dataset, dataset_inputs),
        table_comment=TABLE_COMMENT,
        preset=preset,
        params=params,
        checkout=checkout,
        sources=STAGE_SOURCES,
        crawler=None if has_own_images else _crawler(preset, params),
        is_clustered="cluster" in params.model_fields_set,
    )


def render_workflow(project: Path, checkout: bool = False) -> str:
    """Return the GitHub workflow for the project at `project`, a path relative to the root of its repository."""
    return render("workflow.yml", project=project.as_posix(), checkout=checkout, report_needs=REPORT_NEEDS)


def _crawler(preset: Preset, params: Params) -> str | None:
    """Return the subcommand of `impasto crawl` that fetches the preset's pictures, if any does."""
    if preset == "logos":
        return "favicons" if params.crawl.sites else "brands"
    return {"sample": "sample", "paper": "wikiart"}.get(preset)
