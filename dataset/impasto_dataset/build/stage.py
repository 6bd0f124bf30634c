"""The dataset stage: decode the pictures, give them their labels, encode the fields and write the folder."""

from collections import Counter
from pathlib import Path

import pyarrow as pa

from impasto_core.errors import ImpastoError
from impasto_core.files import digest, weights_identity
from impasto_core.folders import DATASET
from impasto_dataset.build import report
from impasto_dataset.build.cache import BuildCache
from impasto_dataset.build.cleaning import clean, write_kept, write_sheets
from impasto_dataset.build.decoding import Decoded, Picture, decode_pictures
from impasto_dataset.build.encoding import FieldEncoder
from impasto_dataset.build.holdout import assign_splits
from impasto_dataset.dataset import TRAIN, Dataset, write_parquet
from impasto_dataset.labels.gather import gather_labels
from impasto_dataset.labels.plan import LabelPlan, plan_labels
from impasto_dataset.manifest import Manifest
from impasto_dataset.readers.inputs import Inputs, open_inputs
from impasto_dataset.schema import Schema
from impasto_dataset.settings import DatasetSettings
from impasto_dataset.shards import link_shards


def build(settings: DatasetSettings, out: Path) -> Dataset:
    """Build the dataset that `settings` describes in the folder `out`. If that fails, an earlier one there stays."""
    with DATASET.claim(out, inputs=[settings.images, *settings.table_paths]), open_inputs(settings) as inputs:
        plan = plan_labels(inputs, settings)
        with BuildCache(out) as cache, DATASET.write(out) as folder:
            manifest = _write_dataset(inputs, plan, settings, folder, cache)
            report.finish(folder, manifest)
    return Dataset(out)


def _write_dataset(
    inputs: Inputs, plan: LabelPlan, settings: DatasetSettings, folder: Path, cache: BuildCache
) -> Manifest:
    """Write the shards and the tables of a dataset, and return its manifest."""
    decoded = decode_pictures(inputs.source, inputs.pictures, settings.resolution, settings.fit, inputs.root, cache)
    # Rows are matched before the clean-up, or those of a dropped picture might land on a namesake.
    labels = gather_labels(plan, {picture.path: picture.digest for picture in decoded.pictures})
    pictures, dropped = _write_pictures(decoded, settings, folder, cache, inputs.synthetic)

    encoder = FieldEncoder(settings, folder, cache)
    for name, field in labels.fields.items():
        encoder.add(name, field.kind, [field.values.get(picture.path, []) for picture in pictures])
    if settings.fit == "stretch" and settings.aspect:
        encoder.add_aspect([picture.width / picture.height for picture in pictures])
    columns = encoder.columns | _split_column(pictures, labels.splits, settings.holdout, encoder.schema)
    items = _items(pictures, columns)
    write_parquet(items, folder / "items.parquet")

    return Manifest(
        fingerprint=_fingerprint(encoder.schema, items),
        synthetic=inputs.synthetic,
        count=len(items),
        resolution=settings.resolution,
        fit=settings.fit,
        min_support=settings.min_support,
        schema=encoder.schema,
        dropped=inputs.listing.dropped | dropped,
        other_files=len(inputs.others),
        tables=labels.tables,
        merged=encoder.merged,
        notes=labels.notes + encoder.notes,
        sizes=dict(sorted(Counter(picture.height for picture in pictures).items())),
    )


def _write_pictures(
    decoded: Decoded, settings: DatasetSettings, folder: Path, cache: BuildCache, synthetic: bool
) -> tuple[list[Picture], dict[str, str]]:
    """Clean the pictures up if that is wanted, and store their shards. Return those kept, and why others were not."""
    kept = decoded
    if settings.clean:
        cleaned = clean(decoded, settings.clean, settings.resolution, cache)
        write_sheets(cleaned, folder, synthetic)
        kept = cleaned.kept
    if len(kept.pictures) < len(decoded.pictures):
        return write_kept(kept, settings.resolution, folder / "images"), kept.dropped
    link_shards(kept.shards, folder / "images")
    return kept.pictures, kept.dropped


def _split_column(
    pictures: list[Picture], given_splits: dict[str, str], holdout: float | None, schema: Schema
) -> dict[str, pa.Array]:
    """Return the column `split`, or nothing if every picture is for training."""
    if "split" in schema.names:
        if holdout:
            raise ImpastoError("A field called 'split' leaves no room for dataset.holdout. Rename the field.")
        return {}
    splits = assign_splits(
        ids=[picture.id for picture in pictures],
        digests=[picture.digest for picture in pictures],
        given=[given_splits.get(picture.path, TRAIN) for picture in pictures],
        share=holdout,
    )
    return {} if set(splits) == {TRAIN} else {"split": pa.array(splits)}


def _items(pictures: list[Picture], columns: dict[str, pa.Array]) -> pa.Table:
    return pa.table(
        {
            "id": [picture.id for picture in pictures],
            **columns,
            "path": [picture.path for picture in pictures],
            "image_row": [picture.row for picture in pictures],
            "image_digest": [picture.digest for picture in pictures],
        }
    )


def _fingerprint(schema: Schema, items: pa.Table) -> str:
    """Return a hash of all that training sees, and of nothing else. Checkpoints are found by it, so it must be stable.

    Embeddings count by their text and encoder, because their last bits vary by machine. Which spellings a field answers
    to plays no part in training.
    """
    fields = {"fields": [field.model_dump(exclude={"strict"}) for field in schema.fields]}
    encoder = weights_identity(schema.text_encoder) if schema.text_encoder else None
    names = dict.fromkeys(["id", "image_digest", *schema.names, "split"])
    columns = [digest(items[name].to_pylist()) for name in names if name in items.column_names]
    return digest(fields, encoder, columns)
