"""From what a user asks to compare, be it models, git revisions or DVC experiments, to the runs that it means."""

import csv
import io
import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from impasto.project.params import load_params, stage_device
from impasto.project.records import Revision, experiments
from impasto_core.errors import ImpastoError, suggest
from impasto_evaluation.comparison.runs import Curve, Run
from impasto_evaluation.destination import Destination
from impasto_evaluation.reports.results import Results

log = logging.getLogger("impasto")


def find_runs(names: Sequence[str], with_curves: bool = False) -> list[Run]:
    """Return the runs that `names` stand for, in their order.

    A name is a model, a git revision, or a DVC experiment, in whose name `*` matches anything. A revision or an
    experiment stands for all its models, or for one if the name ends in `:MODEL`. Without names, the runs are those of
    the current commit's experiments, or else the project's models.
    """
    if not names:
        revisions = experiments(of_head=True) or {"": Revision()}
        return [run for label, revision in revisions.items() for run in _runs_at(revision, label, None, with_curves)]
    return [run for name in names for run in _runs_named(name, with_curves)]


def _runs_named(name: str, with_curves: bool) -> list[Run]:
    path = Path(name)
    if (path / "model.json").is_file() or path.suffix == ".pkl":
        return [_run_of_model(path, with_curves)]

    pattern, _, model = name.partition(":")
    known = experiments()
    revisions = {label: revision for label, revision in known.items() if fnmatchcase(label, pattern)}
    if not revisions and Revision.exists(pattern):
        revisions = {pattern: Revision.named(pattern)}
    if revisions:
        return [run for label, revision in revisions.items() for run in _runs_at(revision, label, model, with_curves)]

    # A bare name such as `small` or `main@400` is one of the project's models, unless git knows it.
    for candidate in (path, Path("models", name)):
        model_folder, _, _ = str(candidate).partition("@")
        if Path(model_folder, "model.json").is_file():
            return [_run_of_model(candidate, with_curves)]
    choices = [*known, *(header.parent.as_posix() for header in sorted(Path("models").glob("*/model.json")))]
    raise ImpastoError(f"'{name}' is no model, git revision or DVC experiment. {suggest(name, choices)}")


def _runs_at(revision: Revision, label: str, only: str | None, with_curves: bool) -> list[Run]:
    """Return the runs of a revision's models, or of the one called `only`."""
    models = [only] if only else revision.models()
    runs = []
    for model in models:
        run = revision.run(model)
        if not run.results.scores:
            raise ImpastoError(
                f"{label or 'This project'} has no metrics/{model}.json. Run `dvc repro`, and commit the metrics."
            )
        if label:
            run = replace(run, name=label if len(revision.models()) == 1 else f"{label}:{model}")
        runs.append(replace(run, curves=_read_curves(revision, model)) if with_curves else run)
    if revision.commit and revision.document("dvc.lock") and revision.stale():
        log.warning(f"The metrics of {label} are stale: {'; '.join(revision.stale())}.")
    return runs


def _run_of_model(model: Path, with_curves: bool) -> Run:
    """Return a model's run, after evaluating it if its metrics are missing or describe other weights."""
    from impasto_evaluation.datasets import find_training_dataset
    from impasto_evaluation.evaluate import USUAL_DATASET, evaluate_model
    from impasto_training.storage.locating import split_version
    from impasto_training.storage.models import load_model

    device = stage_device()
    stored = load_model(model, device)
    destination = Destination.for_model(model, other_dataset=None, out=None)
    results = Results.read(destination.metrics)
    if results.model is None or results.model.fingerprint != stored.card.fingerprint:
        log.info(f"Evaluating {model}, because {destination.metrics} does not record it.")
        dataset = find_training_dataset(stored) or USUAL_DATASET
        evaluate_model(model, dataset, load_params().evaluate, device, out=destination.metrics)

    run = replace(Revision().run(destination.reports.name), name=model.as_posix())
    base, _ = split_version(model)
    if with_curves and base.resolve().parent == Path("models").resolve():
        run = replace(run, curves=_read_curves(Revision(), base.name))
    return run


def _read_curves(revision: Revision, model: str) -> dict[str, Curve]:
    """Return a model's training curves by name. There are none if DVC's cache does not hold them."""
    data = revision.read_output(f"reports/{model}/training/curves.csv") or b""
    curves: dict[str, Curve] = {}
    for row in csv.DictReader(io.StringIO(data.decode())):
        kimg = float(row.pop("kimg"))
        for name, cell in row.items():
            if cell and math.isfinite(float(cell)):
                curves.setdefault(name, []).append((kimg, float(cell)))
    return curves
