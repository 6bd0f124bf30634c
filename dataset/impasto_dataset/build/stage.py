"""The dataset stage: join pictures with their tables, encode the fields and write the folder."""

import logging
from collections import Counter
from itertools import compress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from impasto_core.errors import ImpastoError
from impasto_core.files import digest, weights_identity
from impasto_core.folders import DATASET
from impasto_core.inputs.tables import Table
from impasto_dataset.build import labels, report
from impasto_dataset.build.cleaning import clean, write_kept, write_sheets
from impasto_dataset.build.decoding import Decoded, Picture, decode_pictures
from impasto_dataset.build.join import Match, PictureIndex, check_overlap, match
from impasto_dataset.build.labels import KNOWN_FIELDS, Labels
from impasto_dataset.dataset import Dataset
from impasto_dataset.embedding import embedding_shards
from impasto_dataset.manifest import TableAccount
from impasto_dataset.readers.inputs import NAME_COLUMNS, open_inputs
from impasto_dataset.schema import Category, Distribution, Schema, Text
from impasto_dataset.settings import DatasetSettings
from impasto_dataset.shards import Shards, link_shards

log = logging.getLogger("impasto")

STRINGS = pa.list_(pa.string())


def build(settings: DatasetSettings, out: Path) -> Dataset:
    """Build the dataset that `settings` describes in the folder `out`."""
    with DATASET.claim(out), open_inputs(settings) as inputs:
        decoded = decode_pictures(settings.images, inputs.pictures, settings.resolution, settings.fit)
        cleaned = clean(decoded, settings.clean, settings.resolution) if settings.clean else None
        kept = cleaned.decoded if cleaned else decoded
        settings = settings.model_copy(update={"fields": inputs.fields})
        fields, tables = _gather(decoded, inputs.metadata, inputs.artemis, settings)
        # Rows are matched before the clean-up, or those of a dropped picture might land on a namesake.
        stays = [picture.path not in kept.dropped for picture in decoded.pictures]
        fields = {name: Labels(each.kind, list(compress(each.values, stays))) for name, each in fields.items()}
        if inputs.unused_tables and not fields and settings.fields is None:
            raise ImpastoError(
                f"{inputs.unused_tables[0]} lies among the pictures and may hold their labels. Give it with "
                "--metadata, or set `dataset: {fields: {}}` in params.yaml for a dataset without labels."
            )
        with DATASET.write(out) as folder:
            if len(kept.pictures) == len(decoded.pictures):
                link_shards(decoded.shards, folder / "images")
            else:
                kept = write_kept(kept, folder / "images")
            schema, columns = _encode(fields, settings, folder)
            items = _items(kept.pictures, columns)
            pq.write_table(items, folder / "items.parquet")
            header = {
                "fingerprint": _fingerprint(schema, items),
                "synthetic": inputs.synthetic,
                "count": len(items),
                **settings.model_dump(include={"resolution", "fit", "min_support"}),
                "schema": schema.model_dump(),
                "dropped": kept.dropped,
                "sizes": dict(sorted(Counter(picture.size[1] for picture in kept.pictures).items())),
                "other_files": inputs.other_files,
                "tables": {name: account.model_dump() for name, account in tables.items()},
            }
            if cleaned:
                write_sheets(cleaned, folder, inputs.synthetic)
            report.finish(folder, header)
    return Dataset(out)


def _items(pictures: list[Picture], columns: dict[str, Any]) -> pa.Table:
    own = {"path": "path", "image_row": "row", "image_digest": "digest"}
    ids = {"id": [picture.id for picture in pictures]}
    return pa.table(ids | columns | {name: [getattr(p, key) for p in pictures] for name, key in own.items()})


def _gather(
    decoded: Decoded, metadata: Table | None, artemis: Table | None, settings: DatasetSettings
) -> tuple[dict[str, Labels], dict[str, TableAccount]]:
    """Each field's values, the paper's fields first, and what became of each table's rows."""
    index, count = PictureIndex(decoded.pictures), len(decoded.pictures)
    fields: dict[str, Labels] = {}
    tables = {}
    if metadata:
        keys = [name for name in NAME_COLUMNS if name in metadata.columns]
        matches = {key: match(metadata, metadata.strings(key), index) for key in keys}
        key = max(matches, key=lambda name: matches[name].reasons.count(None))
        check_overlap(matches[key], index)
        wanted = labels.table_fields(metadata, settings.fields)
        fields = labels.from_table(matches[key], count, wanted)
        tables["metadata"] = _account(matches[key], {key, *(heading for heading, _ in wanted.values())})
    elif not artemis and settings.fields is None:
        fields = labels.from_folders(decoded.pictures)
    if artemis:
        folders = artemis.strings("art style") if "art style" in artemis.columns else None
        votes = match(artemis, artemis.strings("painting"), index, folders)
        check_overlap(votes, index)
        annotated = labels.from_artemis(votes, count)
        if "style" in fields:
            annotated.pop("style", None)
        fields |= annotated
        tables["artemis"] = _account(votes, {"painting", "emotion", "utterance", "art style"})
    for name in [name for name, given in fields.items() if not any(labels.texts(given))]:
        del fields[name]
        if not fields:
            raise ImpastoError(f"No picture has a value for '{name}'. Fill in that column, or leave the table out.")
        log.warning(f"No picture has a value for '{name}', so it is not a field.")
    return {name: fields[name] for name in (*KNOWN_FIELDS, *fields) if name in fields}, tables


def _account(result: Match, used_columns: set[str]) -> TableAccount:
    unused = [name for name in result.table.columns if name not in used_columns]
    rows, used = len(result.names), result.reasons.count(None)
    return TableAccount(rows=rows, used=used, dropped=result.dropped(), unused_columns=unused)


def _encode(fields: dict[str, Labels], settings: DatasetSettings, folder: Path) -> tuple[Schema, dict[str, Any]]:
    """The schema and the columns of items.parquet. Embeddings are written into `folder`."""
    encoded: list[Category | Distribution | Text] = []
    columns: dict[str, Any] = {}
    for name, given in fields.items():
        if given.kind == "distribution":
            distribution, shares = labels.to_shares(name, given.values)
            encoded.append(distribution)
            columns[name] = pa.array(shares, pa.list_(pa.float64()))
        elif given.kind in ("category", "categories"):
            category, columns[name] = labels.apply_support(name, given.values, settings.min_support)
            encoded.append(category)
            if not category.values:
                log.warning(f"No {name} has {settings.min_support} pictures, so all are UNKNOWN. Lower min_support.")
        else:
            texts = labels.texts(given)
            dimensions, rows = _write_embeddings(texts, settings.text_encoder, folder / "embeddings" / name)
            encoded.append(Text(name=name, dimensions=dimensions, tags=given.kind == "tags"))
            columns[name] = pa.array(texts, STRINGS)
            columns[f"{name}_rows"] = pa.array(rows, pa.list_(pa.int32()))
        if given.kind != "text":
            columns[f"{name}_raw"] = pa.array(given.values, STRINGS)
    schema = Schema(fields=tuple(encoded), text_encoder=settings.text_encoder)
    return schema.select(schema.names), columns


def _write_embeddings(texts: list[list[str]], encoder: str, folder: Path) -> tuple[int, list[list[int]]]:
    """Returns the embeddings' width and each picture's rows among them."""
    distinct = sorted({text for values in texts for text in values})
    link_shards(embedding_shards(encoder, distinct), folder)
    pq.write_table(pa.table({"text": distinct}), folder.with_name(f"{folder.name}.parquet"))
    row = {text: number for number, text in enumerate(distinct)}
    return Shards(folder).take([0]).shape[1], [[row[text] for text in values] for values in texts]


def _fingerprint(schema: Schema, items: pa.Table) -> str:
    """Covers all that training sees. Embeddings count by text and encoder, as their last bits vary by machine."""
    encoder = schema.text_encoder and weights_identity(schema.text_encoder)
    columns = [digest(items[name].to_pylist()) for name in ("id", "image_digest", *schema.names)]
    return digest(schema.model_dump(include={"fields"}), encoder, columns)
