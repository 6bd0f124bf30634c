"""A built dataset in brief: what the build prints, and the counts in its metrics file."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from impasto_core.files import write_json
from impasto_core.inputs.names import UNKNOWN
from impasto_core.outputs import OutputKind, has_mark
from impasto_dataset.dataset import Dataset
from impasto_dataset.fields import AnyField, Number, Text
from impasto_dataset.manifest import TableAccount

COUNTS_FILE = OutputKind("dataset's metrics file", has_mark('"dropped_files":'))
# The terminal gets this many tables, and merged spellings of a field. The report has all of them.
TABLES_SHOWN = 8
SPELLINGS_SHOWN = 20


def unknown_count(dataset: Dataset, field: AnyField) -> int:
    """Return how many pictures are UNKNOWN in a field."""
    return sum(value in (None, [], UNKNOWN) for value in dataset.items[field.name].to_pylist())


def value_count(dataset: Dataset, field: AnyField) -> int:
    """Return how many distinct values or texts a field has."""
    if isinstance(field, Text):
        return len(dataset.embeddings(field.name))
    if isinstance(field, Number):
        return len({str(value) for value in dataset.items[field.name].drop_null().to_pylist()})
    return len(field.values)


def duplicates(dataset: Dataset) -> list[list[str]]:
    """Return the ids in each group of pictures that have equal pixels."""
    groups = defaultdict(list)
    for name, pixels in zip(dataset.items["id"].to_pylist(), dataset.items["image_digest"].to_pylist(), strict=True):
        groups[pixels].append(name)
    return sorted(group for group in groups.values() if len(group) > 1)


def drop_reasons(dataset: Dataset) -> list[tuple[str, int]]:
    """Return how many files were dropped for each kind of reason, the most frequent first."""
    return Counter(reason.partition(":")[0] for reason in dataset.manifest.dropped.values()).most_common()


def counts(dataset: Dataset) -> dict[str, Any]:
    """Return the small numbers that `dvc metrics diff` compares."""
    manifest = dataset.manifest
    dropped_rows = Counter[str]()
    for name, account in manifest.tables.items():
        dropped_rows["artemis" if name == "artemis" else "metadata"] += account.rows - account.used
    return {
        "synthetic": manifest.synthetic,
        "items": len(dataset),
        "dropped_files": len(manifest.dropped),
        "duplicates": sum(len(group) - 1 for group in duplicates(dataset)),
        "dropped_rows": dict(dropped_rows),
        "fields": {
            field.name: {"values": value_count(dataset, field), "unknown": unknown_count(dataset, field)}
            for field in dataset.schema.fields
        },
    }


def write_counts(dataset: Dataset, path: Path) -> None:
    """Write a dataset's metrics file."""
    with COUNTS_FILE.write(path) as partial:
        write_json(partial, counts(dataset))


def describe_table(name: str, account: TableAccount) -> list[str]:
    """Return sentences on how a table was read: its key, its matches, its fields and its unused columns."""
    key = f" by the column '{account.key}'" if account.key else ""
    sentences = [f"From {account.source or name}: {account.used:,} of {account.rows:,} rows matched a picture{key}."]
    if account.fields:
        fields = [
            field if heading.lower() == field.lower() else f"{field} from '{heading}'"
            for field, heading in account.fields.items()
        ]
        sentences.append(f"Read: {', '.join(fields)}.")
    if account.unused_columns:
        sentences.append(f"Columns not used: {', '.join(account.unused_columns)}.")
    for reason, rows_by_name in account.dropped.items():
        sentences.append(f"Rows dropped, {reason}: {sum(rows_by_name.values()):,}, such as '{min(rows_by_name)}'.")
    return sentences


def describe_splits(dataset: Dataset) -> str | None:
    """Return a sentence that counts the pictures in each split, or None if all are for training."""
    sizes = Counter(dataset.splits.tolist())
    if len(sizes) == 1:
        return None
    listed = ", ".join(f"{size:,} {split}" for split, size in sizes.most_common())
    return f"Splits: {listed}. Models learn from train alone; `holdout: 0` in params.yaml gives them everything."


def brief(dataset: Dataset) -> str:
    """Return a few lines for the terminal that say what the dataset holds and how its inputs were understood."""
    manifest = dataset.manifest
    pictures = "synthetic pictures" if manifest.synthetic else "pictures"
    lines = [f"{len(dataset):,} {pictures} at {dataset.resolution} px, fingerprint {dataset.fingerprint}."]
    for field in dataset.schema.fields:
        lines.extend(_field_lines(dataset, field))
    if not dataset.schema.label_names:
        lines.append("  They have no labels.")

    for name, account in list(manifest.tables.items())[:TABLES_SHOWN]:
        first, *details = describe_table(name, account)
        lines.append(first)
        lines.extend(f"  {detail}" for detail in details)
    if len(manifest.tables) > TABLES_SHOWN:
        lines.append(f"{len(manifest.tables) - TABLES_SHOWN:,} more tables were read.")
    if splits := describe_splits(dataset):
        lines.append(splits)
    lines.extend(manifest.notes)
    for kind, count in drop_reasons(dataset):
        example = next(name for name, reason in manifest.dropped.items() if reason.startswith(kind))
        lines.append(f"Files dropped, {kind}: {count:,}, such as {example}.")
    lines.append(f"The report is {dataset.path / 'report.md'}.")
    return "\n".join(map(_printable, lines))


def _field_lines(dataset: Dataset, field: AnyField) -> list[str]:
    values = f"{value_count(dataset, field):,} values"
    if isinstance(field, Number) and field.dimensions == 1:
        values = f"numbers from {field.spell(field.lowest)} to {field.spell(field.highest)}"
    elif isinstance(field, Number):
        values = f"vectors of {field.dimensions:,} numbers"
    lines = [f"  {field.name}: {values}, {unknown_count(dataset, field):,} {UNKNOWN}"]

    merged = list(dataset.manifest.merged.get(field.name, {}).items())
    lines.extend(f"    '{spelling}' was read as '{usual}'" for spelling, usual in merged[:SPELLINGS_SHOWN])
    if len(merged) > SPELLINGS_SHOWN:
        lines.append(f"    and {len(merged) - SPELLINGS_SHOWN:,} more, which the report lists")
    return lines


def _printable(line: str) -> str:
    """Keep the control characters that a name may hold from acting on the terminal."""
    return "".join(repr(character)[1:-1] if character < " " else character for character in line)
