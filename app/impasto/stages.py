"""The pipeline's stages as functions: `build`, `train` and `evaluate`.

Each reads params.yaml as its command does, and takes any key of its section as a keyword argument that overrides the
file. They import their stage late, so that `import impasto` stays quick.
"""

import logging
import pickle
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch

    from impasto.model import Model
    from impasto_dataset.dataset import Dataset
    from impasto_evaluation.evaluate import Evaluation
    from impasto_evaluation.metrics.suite import Metric
    from impasto_evaluation.reports.results import Results
    from impasto_training.engine.distributed import ProcessGroup
    from impasto_training.recipes.base import Gan
    from impasto_training.watch.observer import Observer

AnyPath = str | PathLike[str]


def build(images: AnyPath | None = None, *, out: AnyPath = "data/dataset", **settings: Any) -> "Dataset":
    """Build a dataset from pictures and their tables, as `impasto dataset build` does, and return it.

    `settings` are keys of the `dataset` section, as in `build("pictures", metadata="labels.csv", resolution=64)`.
    """
    from impasto.project.params import load_params, with_arguments
    from impasto_dataset.build import stage

    _show_log_messages()
    if images is not None:
        settings["images"] = images
    return stage.build(with_arguments(load_params().dataset, settings), Path(out))


def train(
    dataset: "Dataset | AnyPath" = "data/dataset",
    *,
    name: str | None = None,
    out: AnyPath | None = None,
    recipe: "type[Gan] | str | None" = None,
    section: str | None = None,
    observers: "Sequence[Observer]" = (),
    restart: bool = False,
    device: str | None = None,
    **settings: Any,
) -> "Model":
    """Train a model, or resume its run, as `impasto train` does, and return the model.

    `name` is an entry of `models` in params.yaml, and `out` is the model's folder, by default `models/NAME`.
    `settings` are keys of the `train` section, as in `train(kimg=200, masking={"p": 0.5})`.

    `recipe` is the name of a recipe, or your own subclass of one. `section` names an entry of `scripts` in params.yaml
    that holds further settings for it. `observers` are told how the run goes, beside Impasto's own.
    """
    from impasto.model import Model
    from impasto.project.training import Training

    _show_log_messages()
    training = Training.of(name, None if out is None else Path(out), settings, recipe, section)
    training.run(_path_of(dataset), device, restart=restart, observers=observers)
    return Model(training.out, device)


def evaluate(
    model: "Model | AnyPath" = "models/main",
    dataset: "Dataset | AnyPath" = "data/dataset",
    *,
    out: AnyPath | None = None,
    metrics: "Mapping[str, Metric] | None" = None,
    device: str | None = None,
    **settings: Any,
) -> "Results":
    """Measure a model against a dataset, as `impasto evaluate` does, and return the results.

    `out` is the metrics file, by default `metrics/NAME.json`. `settings` are keys of the `evaluate` section. `metrics`
    adds your own by name: each is a function that takes the generated `Samples` and returns a number or a `Score`.
    """
    from impasto.project.params import load_params, stage_device, with_arguments
    from impasto_evaluation.evaluate import evaluate_model
    from impasto_training.engine.distributed import run_on_devices

    _show_log_messages()
    checked = with_arguments(load_params().evaluate, settings)
    metrics_file = None if out is None else Path(out)
    job = partial(evaluate_model, _path_of(model), _path_of(dataset), checked, out=metrics_file, extra_metrics=metrics)
    # With several devices the work is done in other processes, so the results come back through a private file.
    with tempfile.TemporaryDirectory() as folder:
        group = run_on_devices(partial(_store_results, job, Path(folder)), stage_device(device), checked.devices)
        return pickle.loads(Path(folder, str(group.rank)).read_bytes())


def _store_results(
    job: "Callable[..., Evaluation]", folder: Path, device: "torch.device", group: "ProcessGroup"
) -> None:
    (folder / str(group.rank)).write_bytes(pickle.dumps(job(device, group).results))


def _path_of(source: "Dataset | Model | AnyPath") -> Path:
    return Path(source) if isinstance(source, str | PathLike) else source.path


def _show_log_messages() -> None:
    """Show what a stage says, such as why a run resumes, unless the program has set up logging itself."""
    log = logging.getLogger("impasto")
    if not log.hasHandlers():
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
