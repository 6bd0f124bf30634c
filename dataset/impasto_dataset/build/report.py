"""A built dataset's report.md and its contact sheet."""

import math
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from impasto_core.folders import DATASET
from impasto_core.inputs.names import UNKNOWN
from impasto_core.markdown import escape, table
from impasto_dataset.build.cleaning import SIZE_SHEET, WHITE_SHEET
from impasto_dataset.build.summary import describe_splits, describe_table, drop_reasons, duplicates, unknown_count
from impasto_dataset.conditions import ConditionTable, NumberColumn
from impasto_dataset.dataset import Dataset
from impasto_dataset.fields import AnyField, Category, Distribution, Number, Text
from impasto_dataset.manifest import Manifest
from impasto_dataset.sheets import sheet

REPORT = "report.md"
CONTACT_SHEET = "contact-sheet.png"

LISTED = 40
DROPPED_NAMES_LISTED = 10
BAR_LENGTH = 30
VALUES_SHOWN = 9
PICTURES_PER_VALUE = 5
UNLABELLED_ROWS = 8
UNLABELLED_COLUMNS = 12


def finish(folder: Path, manifest: Manifest) -> None:
    """Give a new dataset its header and its report."""
    header = manifest.model_dump(mode="json", by_alias=True)
    # The report reads the dataset, which needs a header for that. The final header then lists the report's files too.
    DATASET.write_header(folder, header)
    dataset = Dataset(folder)
    (folder / REPORT).write_text(markdown(dataset), "utf-8")
    contact_sheet(dataset).save(folder / CONTACT_SHEET)
    DATASET.write_header(folder, header)


def contact_sheet(dataset: Dataset) -> Image.Image:
    """Return a sheet with pictures of each field's most frequent values, or with random pictures if it has none."""
    rng = np.random.default_rng(0)
    conditions = ConditionTable(dataset, dataset.schema)
    rows = []
    for field, column in conditions.columns.items():
        for entry, items in islice(conditions.members(field).items(), VALUES_SHOWN):
            shown = rng.permutation(items)[:PICTURES_PER_VALUE]
            rows.append((f"{field}: {column.names[entry]}", dataset.images(shown)))
        if isinstance(column, NumberColumn):
            items, _ = column.memberships()
            ascending = items[np.argsort(column.values[items, 0], kind="stable")]
            rows.append((f"{field}: lowest", dataset.images(ascending[:PICTURES_PER_VALUE])))
            rows.append((f"{field}: highest", dataset.images(ascending[-PICTURES_PER_VALUE:])))
    if not rows:
        items = rng.permutation(len(dataset))[: UNLABELLED_ROWS * UNLABELLED_COLUMNS]
        for start in range(0, len(items), UNLABELLED_COLUMNS):
            rows.append(("", dataset.images(items[start : start + UNLABELLED_COLUMNS])))
    return sheet(rows, f"{len(dataset):,} pictures at {dataset.resolution} px", dataset.manifest.synthetic)


def markdown(dataset: Dataset) -> str:
    """Return the text of report.md."""
    manifest = dataset.manifest
    paragraphs = [
        "# Dataset report: synthetic pictures and labels" if manifest.synthetic else "# Dataset report",
        f"{len(dataset):,} pictures at {dataset.resolution} px, minimum support {manifest.min_support}, "
        f"fingerprint `{manifest.fingerprint}`.",
        f"![Contact sheet]({CONTACT_SHEET})",
        *_labels_section(dataset),
        *_files_section(dataset),
        *_duplicates_section(dataset),
        *_sizes_section(dataset),
    ]
    for field in dataset.schema.fields:
        paragraphs.extend(_field_section(dataset, field))
    return "\n\n".join(paragraphs) + "\n"


def _labels_section(dataset: Dataset) -> list[str]:
    paragraphs = []
    for name, account in dataset.manifest.tables.items():
        paragraphs.append(escape(" ".join(describe_table(name, account))))
        dropped = [(key, rows, reason) for reason, keys in account.dropped.items() for key, rows in keys.items()]
        if dropped:
            paragraphs.append(table(["Name", "Rows", "Reason"], dropped, DROPPED_NAMES_LISTED))
    if splits := describe_splits(dataset):
        paragraphs.append(splits)
    paragraphs.extend(map(escape, dataset.manifest.notes))
    return ["## How the inputs were read", *paragraphs] if paragraphs else []


def _files_section(dataset: Dataset) -> list[str]:
    manifest = dataset.manifest
    paragraphs = [
        "## Dropped",
        f"Of {len(dataset) + len(manifest.dropped):,} picture files, {len(dataset):,} were kept and "
        f"{len(manifest.dropped):,} dropped. manifest.json lists every drop. "
        f"The collection has {manifest.other_files:,} other files.",
    ]
    if manifest.dropped:
        paragraphs.append(table(["Reason", "Files"], drop_reasons(dataset)))
        paragraphs.append(table(["File", "Reason"], manifest.dropped.items(), LISTED))
    for name in (SIZE_SHEET, WHITE_SHEET):
        if (dataset.path / name).exists():
            paragraphs.append(f"![Ordered for the cuts]({name})")
    return paragraphs


def _duplicates_section(dataset: Dataset) -> list[str]:
    rows = [[", ".join(ids)] for ids in duplicates(dataset)]
    return ["## Duplicates", table(["Kept, with equal pixels"], rows, LISTED)] if rows else []


def _sizes_section(dataset: Dataset) -> list[str]:
    """Show the pictures' heights as the logo paper's supplement does in its Figure 8 and Table 4."""
    sizes = Counter(dataset.manifest.sizes)
    by_power_of_two = Counter[int]()
    for height, count in sizes.items():
        by_power_of_two[1 << (height.bit_length() - 1)] += count
    fullest = max(by_power_of_two.values(), default=1)
    histogram = [
        (f"{low} to {2 * low - 1}", f"{count:,}", "█" * math.ceil(BAR_LENGTH * count / fullest))
        for low, count in by_power_of_two.items()
    ]
    most_frequent = [(height, f"{count:,}", f"{count / len(dataset):.1%}") for height, count in sizes.most_common(5)]
    return [
        "## Sizes before scaling",
        table(["Height", "Pictures", ""], histogram),
        table(["Most frequent", "Pictures", "Share"], most_frequent),
    ]


def _field_section(dataset: Dataset, field: AnyField) -> list[str]:
    paragraphs = [f"## {escape(field.name)} ({field.kind})", f"{UNKNOWN}: {unknown_count(dataset, field):,} pictures."]
    if isinstance(field, Category):
        paragraphs.extend(_category_paragraphs(dataset, field))
    elif isinstance(field, Distribution):
        paragraphs.append(_shares_table(dataset, field))
    elif isinstance(field, Number):
        ranges = [(f"{low:g}", f"{high:g}") for low, high in zip(field.lowest, field.highest, strict=True)]
        paragraphs.append(table(["Lowest", "Highest"], ranges, LISTED))
    else:
        paragraphs.extend(_text_paragraphs(dataset, field))
    if merged := dataset.manifest.merged.get(field.name):
        paragraphs.append(table(["Spelling", "Read as"], merged.items()))
    return paragraphs


def _category_paragraphs(dataset: Dataset, field: Category) -> list[str]:
    raw_values = dataset.items[f"{field.name}_raw"].to_pylist()
    counts = Counter(field.key(values[0]) for values in raw_values if values)

    def by_frequency(values: tuple[str, ...]) -> list[tuple[str, int]]:
        return Counter({value: counts[field.key(value)] for value in values}).most_common()

    paragraphs = [f"{raw_values.count([]):,} of them had no value."]
    if field.values:
        paragraphs.append(table(["Value", "Pictures"], by_frequency(field.values)))
    if field.rare:
        paragraphs.append(table([f"Became {UNKNOWN}", "Pictures"], by_frequency(field.rare), LISTED))
    return paragraphs


def _shares_table(dataset: Dataset, field: Distribution) -> str:
    shares = dataset.items[field.name].drop_null().to_pylist()
    means = np.mean(shares, axis=0) if shares else np.zeros(len(field.values))
    return table(
        ["Value", "Mean share"], [(value, f"{mean:.1%}") for value, mean in zip(field.values, means, strict=True)]
    )


def _text_paragraphs(dataset: Dataset, field: Text) -> list[str]:
    counts = Counter(text for texts in dataset.items[field.name].to_pylist() for text in texts)
    paragraphs = [f"There are {len(counts):,} distinct texts."]
    if field.tags:
        paragraphs.append(table(["Tag", "Pictures"], counts.most_common(), LISTED))
    return paragraphs
