"""How a model relates to datasets: which one it learnt from, and whether it can be measured against another."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from impasto_core.errors import ImpastoError
from impasto_core.folders import DATASET
from impasto_dataset.conditions import ConditionTable
from impasto_dataset.dataset import Dataset
from impasto_dataset.fields import UNKNOWN_SLOT, Choice
from impasto_training.storage.models import StoredModel

log = logging.getLogger("impasto")

NAMED_VALUES = 5


def find_training_dataset(model: StoredModel, also_in: Iterable[Path] = ()) -> Path | None:
    """Return the dataset that the model learnt from, which is known by its fingerprint.

    It is sought in the `data/` of the working directory and of the model's project, and in the folders `also_in`.
    """
    for parent in (Path("data"), model.folder.parent.parent / "data", *also_in):
        for folder in sorted(parent.glob("*")):
            if DATASET.holds(folder) and DATASET.read_header(folder)["fingerprint"] == model.card.dataset_fingerprint:
                return folder
    return None


def check_resolution(model: StoredModel, dataset: Dataset) -> None:
    """Raise an ImpastoError unless the dataset's pictures are as large as the model's."""
    resolution = model.generator.resolution
    if dataset.resolution != resolution:
        raise ImpastoError(
            f"The model makes {resolution} px pictures but {dataset.path} holds {dataset.resolution} px ones. "
            f"Build the dataset with --resolution {resolution}."
        )


def check_labels(model: StoredModel, dataset: Dataset) -> None:
    """Raise an ImpastoError if the dataset lacks one of the model's fields, or shares no label with the model.

    A label that the model does not know is asked for as UNKNOWN. If that were true of all labels, every metric would
    describe the model's UNKNOWN pictures and not the model.
    """
    if dataset.fingerprint == model.card.dataset_fingerprint:
        return
    table = ConditionTable(dataset, model.generator.schema)
    labelled_fields = [field for field in table.schema.fields if isinstance(field, Choice) and field.values]

    mismatches = []
    warnings = []
    for field in labelled_fields:
        theirs = dataset.schema.field(field.name)
        assert isinstance(theirs, Choice)
        labels = [*theirs.values, *theirs.rare]
        unknown = [label for label in labels if field.slot_of(label) == UNKNOWN_SLOT]
        if len(unknown) == len(labels):
            mismatches.append(f"its {field.name} is {_some(labels)}, and the model knows {_some(field.values)}")
        if unknown:
            warnings.append(f"The model does not know the {field.name} {_some(unknown)}, so it is asked for UNKNOWN.")

    if labelled_fields and len(mismatches) == len(labelled_fields):
        raise ImpastoError(
            f"None of the labels of {dataset.path} matches the model's: {'; '.join(mismatches)}. "
            "Build the dataset with the model's labels, or score generated pictures with --images."
        )
    for warning in warnings:
        log.warning(warning)


def _some(values: Sequence[str]) -> str:
    """List the first few values."""
    if not values:
        return "always empty"
    listed = ", ".join(values[:NAMED_VALUES])
    return f"{listed} and {len(values) - NAMED_VALUES:,} more" if len(values) > NAMED_VALUES else listed
