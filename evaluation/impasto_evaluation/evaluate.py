"""The evaluate stage: one pass of untruncated samples serves every metric."""

import logging
import statistics
from pathlib import Path
from typing import Any

import numpy as np
import torch

from impasto_dataset.conditions import ConditionTable
from impasto_dataset.dataset import Dataset
from impasto_dataset.errors import ImpastoError
from impasto_dataset.files import staged, write_json
from impasto_evaluation.features import Extractor
from impasto_evaluation.metrics import distance, intra_distance, joint_distance
from impasto_evaluation.sample_sheet import sample_sheet
from impasto_evaluation.settings import EvaluateSettings
from impasto_training.generator import Generator, sample
from impasto_training.hardware import choose_device, keep_freed_memory
from impasto_training.store import load_model

log = logging.getLogger("impasto")
DIGITS = 3


def evaluate_folder(
    folder: Path, dataset_folder: Path, settings: EvaluateSettings, out: Path, sheet: Path, device: str | None
) -> None:
    """Write the metrics of the model in `folder` to `out`, and its sample sheet to `sheet`."""
    if out.is_dir():
        raise ImpastoError(f"{out} is a folder. Give a file for the metrics, such as {out / 'main.json'}.")
    model, dataset = load_model(folder, choose_device(device)), Dataset(dataset_folder)
    write_json(out, {"synthetic": model.card.synthetic} | evaluate(model.generator, dataset, settings))
    with staged(sheet) as partial:
        sample_sheet(model, dataset).save(partial, optimize=True)


def evaluate(generator: Generator, dataset: Dataset, settings: EvaluateSettings) -> dict[str, Any]:
    """The metrics file's contents. Samples take the conditions of the dataset's items, each in turn."""
    if dataset.resolution != generator.resolution:
        raise ImpastoError(
            f"The model makes {generator.resolution} px pictures but {dataset.path} holds {dataset.resolution} px "
            f"ones. Build the dataset with --resolution {generator.resolution}."
        )
    if len(dataset) < 2:
        raise ImpastoError(f"{dataset.path} has one picture; a distance needs at least two.")
    keep_freed_memory()
    schema, rng = generator.schema, np.random.default_rng(settings.seed)
    table, extractor = ConditionTable(dataset, schema), Extractor(settings.features, generator.device)
    drawn = table.draw_fields(np.resize(rng.permutation(len(dataset)), settings.samples), rng)
    c = schema.join({name: field.vectors for name, field in drawn.items()}, settings.samples)
    z = generator.prior.sample(settings.samples, torch.Generator().manual_seed(settings.seed))
    real = extractor.of_dataset(dataset)
    fake = extractor(settings.samples, lambda rows: sample(generator, z[rows], torch.from_numpy(c[rows])), "Generated")

    name = extractor.metric_name
    metrics: dict[str, Any] = {"real": len(real), "generated": len(fake)}
    metrics[name("fid")] = round(distance(real, fake), DIGITS)
    if schema.fields:
        real_c = table.draw(np.arange(len(dataset)), rng)
        metrics[name("fjd")] = round(joint_distance(real, real_c, fake, c, settings.fjd_alpha), DIGITS)
    by_field = {}
    for field in schema.names:
        members = table.members(field, settings.min_entry_support)
        if result := intra_distance(real, members, fake, drawn[field].entries, settings.shuffles, settings.seed):
            by_field[field] = {
                "value": round(result.value, DIGITS),
                "shuffled": round(statistics.mean(result.shuffled), DIGITS),
                "shuffled_sd": round(statistics.stdev(result.shuffled), DIGITS),
                "entries": result.entries,
            }
        elif table.columns[field].names:
            log.info(f"No {field} has {settings.min_entry_support} pictures, so it has no intra-distance.")
    if by_field:
        mean = statistics.mean(field["value"] for field in by_field.values())
        metrics[name("intra_fid")] = {"mean": round(mean, DIGITS), "fields": by_field}
    return metrics
