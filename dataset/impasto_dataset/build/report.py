"""What a built dataset holds: the report, the contact sheet and the metrics file."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from impasto_core.folders import DATASET
from impasto_core.inputs.names import UNKNOWN, name_key
from impasto_core.markdown import escape, table
from impasto_dataset.conditions import ConditionTable
from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Category, Distribution, Text
from impasto_dataset.sheets import sheet

LISTED = 40
FILES = ("report.md", "contact-sheet.png")


def _unknown(dataset: Dataset, field: Category | Distribution | Text) -> int:
    return sum(not value or value == UNKNOWN for value in dataset.items[field.name].to_pylist())


def _duplicates(dataset: Dataset) -> list[list[str]]:
    frame: pd.DataFrame = dataset.items.select(["id", "image_digest"]).to_pandas()
    repeated = frame[frame.duplicated("image_digest", keep=False)]
    return sorted(repeated.groupby("image_digest")["id"].agg(list))


def summary(dataset: Dataset) -> dict[str, Any]:
    """Small counts for `dvc metrics diff`."""
    manifest = dataset.manifest
    fields = {
        field.name: {
            "values": len(dataset.embeddings(field.name) if isinstance(field, Text) else field.values),
            "unknown": _unknown(dataset, field),
        }
        for field in dataset.schema.fields
    }
    return {
        "synthetic": manifest.synthetic,
        "items": len(dataset),
        "dropped_files": len(manifest.dropped),
        "duplicates": sum(len(group) - 1 for group in _duplicates(dataset)),
        "dropped_rows": {name: each.rows - each.used for name, each in manifest.tables.items()},
        "fields": fields,
    }


def brief(dataset: Dataset) -> str:
    """A few lines for the terminal."""
    counts, kind = summary(dataset), "synthetic pictures" if dataset.manifest.synthetic else "pictures"
    lines = [f"{len(dataset):,} {kind} at {dataset.resolution} px, fingerprint {dataset.fingerprint}."]
    lines += [f"  {name}: {f['values']:,} values, {f['unknown']:,} {UNKNOWN}" for name, f in counts["fields"].items()]
    dropped = {f"files: {reason}": count for reason, count in _drop_reasons(dataset)}
    dropped |= {f"{name} rows": n for name, n in counts["dropped_rows"].items()}
    lines += [f"  dropped {count:,} {what}" for what, count in dropped.items() if count]
    return "\n".join([*lines, f"The report is {dataset.path / 'report.md'}."])


def contact_sheet(dataset: Dataset) -> Image.Image:
    """Pictures of each field's most frequent values; else random pictures."""
    rng = np.random.default_rng(0)
    conditions = ConditionTable(dataset, dataset.schema)
    rows = [
        (f"{field}: {column.names[entry]}", dataset.images(rng.permutation(items)[:5]))
        for field, column in conditions.columns.items()
        for entry, items in list(conditions.members(field).items())[:9]
    ]
    if not rows:
        items = rng.permutation(len(dataset))[:96]
        rows = [("", dataset.images(items[start : start + 12])) for start in range(0, len(items), 12)]
    return sheet(rows, f"{len(dataset):,} pictures at {dataset.resolution} px", dataset.manifest.synthetic)


def _field_section(dataset: Dataset, field: Category | Distribution | Text) -> list[str]:
    values = dataset.items[field.name].to_pylist()
    parts = [f"## {escape(field.name)} ({field.kind})", f"{UNKNOWN}: {_unknown(dataset, field):,} pictures."]
    if isinstance(field, Category):
        raw = dataset.items[f"{field.name}_raw"].to_pylist()
        counts = Counter(name_key(value[0]) for value in raw if value)
        parts[-1] += f" Of these, {sum(not value for value in raw):,} had no value."
        for heading, names, limit in (
            ("Value", field.values, None),
            (f"Became {UNKNOWN}", field.rare, LISTED),
        ):
            rows = sorted(((name, counts[name_key(name)]) for name in names), key=lambda row: -row[1])
            parts += [table([heading, "Pictures"], rows, limit)] if rows else []
    elif isinstance(field, Distribution):
        means = np.mean([shares for shares in values if shares] or np.zeros((1, len(field.values))), axis=0)
        parts.append(table(["Value", "Mean share"], zip(field.values, (f"{m:.1%}" for m in means), strict=True)))
    else:
        counts = Counter(text for texts in values for text in texts)
        parts[-1] += f" {len(counts):,} distinct texts."
        parts += [table(["Tag", "Pictures"], counts.most_common(), LISTED)] if field.tags else []
    return parts


def finish(folder: Path, header: dict[str, Any]) -> None:
    """Head a new dataset and write its report, which reads the dataset and which the header then lists."""
    DATASET.write_header(folder, header)
    dataset = Dataset(folder)
    (folder / FILES[0]).write_text(markdown(dataset), "utf-8")
    contact_sheet(dataset).save(folder / FILES[1])
    DATASET.write_header(folder, header)


def _drop_reasons(dataset: Dataset) -> list[tuple[str, int]]:
    return Counter(reason.partition(":")[0] for reason in dataset.manifest.dropped.values()).most_common()


def _size_section(dataset: Dataset) -> list[str]:
    """The logo supplement's Figure 8 and Table 4."""
    sizes, bins = dataset.manifest.sizes, Counter[int]()
    for height, count in sizes.items():
        bins[1 << (height.bit_length() - 1)] += count
    bars = [(f"{low} to {2 * low - 1}", f"{n:,}", "█" * -(-30 * n // max(bins.values()))) for low, n in bins.items()]
    common = [(height, f"{n:,}", f"{n / len(dataset):.1%}") for height, n in Counter(sizes).most_common(5)]
    return [
        "## Sizes before scaling",
        table(["Height", "Pictures", ""], bars),
        table(["Most frequent", "Pictures", "Share"], common),
    ]


def markdown(dataset: Dataset) -> str:
    manifest = dataset.manifest
    parts = [
        "# Dataset report" + (": synthetic pictures and labels" if manifest.synthetic else ""),
        f"{len(dataset):,} pictures at {dataset.resolution} px, minimum support {manifest.min_support}, "
        f"fingerprint `{manifest.fingerprint}`.",
        "![Contact sheet](contact-sheet.png)",
        "## Dropped",
        f"{len(dataset) + len(manifest.dropped):,} picture files: {len(dataset):,} kept, "
        f"{len(manifest.dropped):,} dropped. {manifest.other_files:,} other files were passed over. "
        "manifest.json lists every drop.",
    ]
    if manifest.dropped:
        parts += [
            table(["Reason", "Files"], _drop_reasons(dataset)),
            table(["File", "Reason"], manifest.dropped.items(), LISTED),
        ]
    parts += [
        f"![Ordered for the cuts]({name})" for name in ("by-size.png", "by-white.png") if (dataset.path / name).exists()
    ]
    for name, account in manifest.tables.items():
        unused = f" Columns not used: {escape(', '.join(account.unused_columns))}." if account.unused_columns else ""
        parts.append(
            f"The {name} table has {account.rows:,} rows: {account.used:,} used, "
            f"{account.rows - account.used:,} dropped.{unused}"
        )
        rows = [(key, count, why) for why, names in account.dropped.items() for key, count in names.items()]
        parts += [table(["Name", "Rows", "Reason"], rows, 10)] if rows else []
    if duplicates := _duplicates(dataset):
        parts += [
            "## Duplicates",
            table(["Kept, with equal pixels"], ([", ".join(ids)] for ids in duplicates), LISTED),
        ]
    parts += _size_section(dataset)
    for field in dataset.schema.fields:
        parts += _field_section(dataset, field)
    return "\n\n".join(parts) + "\n"
