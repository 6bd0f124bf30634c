"""Carrying out a plan: collecting each picture's labels from all tables and from its subfolder."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from impasto_core.errors import ImpastoError
from impasto_core.inputs.names import clean_tag, name_key, value_key
from impasto_dataset.dataset import TRAIN
from impasto_dataset.labels.cells import parse_column
from impasto_dataset.labels.columns import KNOWN_FIELDS
from impasto_dataset.labels.join import Match, match
from impasto_dataset.labels.keys import is_enough, no_match_error
from impasto_dataset.labels.plan import LabelPlan, TablePlan
from impasto_dataset.manifest import TableAccount
from impasto_dataset.readers.subfolders import split_in
from impasto_dataset.settings import FieldKind

log = logging.getLogger("impasto")


@dataclass(frozen=True)
class Labels:
    """One field before it is encoded: the values of each picture that has any, as the source spells them, by path."""

    kind: FieldKind
    values: dict[str, list[str]]


@dataclass
class Gathered:
    """The `fields` in their final order, the `splits` by path, what became of each table, and further `notes`."""

    fields: dict[str, Labels] = field(default_factory=dict)
    splits: dict[str, str] = field(default_factory=dict)
    tables: dict[str, TableAccount] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class _Statement(NamedTuple):
    """What one row of a table says about one field of a picture."""

    values: list[str]
    plan: TablePlan
    row: int


def gather_labels(plan: LabelPlan, digests: Mapping[str, str]) -> Gathered:
    """Return the labels of the pictures that were decoded. `digests` has the pixel digest of each, by path."""
    result = Gathered(splits=dict(plan.subfolders.splits), notes=list(plan.notes))
    matches = [(table, _match(table, digests)) for table in plan.tables]
    fields = _read_fields(matches)
    for number, (table, rows) in enumerate(matches, 1):
        _read_splits(table, rows, result.splits)
        result.tables["metadata" if number == 1 else f"metadata {number}"] = _account(table, rows, table.fields)

    if plan.artemis:
        rows = _match(plan.artemis, digests)
        annotations = _read_artemis(plan.artemis, rows)
        # ArtEmis knows one style for each painting, so it serves only for want of a better source.
        if "style" in fields:
            annotations.pop("style", None)
        fields |= annotations
        result.tables["artemis"] = _account(plan.artemis, rows, annotations)

    classes = {path: name for path, name in plan.subfolders.classes.items() if path in digests}
    if classes:
        result.notes.append(_add_subfolder_classes(fields, classes, plan.declared))
    _remove_empty(fields)

    order = dict.fromkeys([*KNOWN_FIELDS, *(plan.declared or ()), *fields])
    result.fields = {name: fields[name] for name in order if name in fields}
    return result


def _match(plan: TablePlan, digests: Mapping[str, str]) -> Match:
    names = plan.table.strings(plan.key)
    folders = plan.table.strings(plan.folder_column) if plan.folder_column else None
    rows = match(names, plan.index, digests, folders)
    # The plan has made sure that the names fit. They may still be of no use, if several pictures bear each.
    described = {picture for pictures in rows.pictures for picture in pictures}
    is_ambiguous = any(len(plan.index.find(name).pictures) > 1 for name in set(names))
    if is_ambiguous and not is_enough(len(described), names, plan.index):
        raise no_match_error(plan.table, plan.key, plan.index, described)
    return rows


def _account(plan: TablePlan, rows: Match, field_names: Mapping[str, object]) -> TableAccount:
    table = plan.table
    columns = {name: plan.fields[name].column for name in field_names}
    if plan.split_column:
        columns.setdefault("split", plan.split_column)
    used_columns = {plan.key, plan.folder_column, *columns.values()}
    return TableAccount(
        source=plan.name,
        key=table.heading(plan.key),
        fields={name: table.heading(column) for name, column in columns.items()},
        unused_columns=[table.heading(column) for column in table.columns if column not in used_columns],
        rows=len(rows.names),
        used=rows.reasons.count(None),
        dropped=rows.dropped(),
    )


def _statements(plan: TablePlan, rows: Match, name: str) -> list[tuple[str, _Statement]]:
    """Return each picture with each statement that the table makes about its field `name`."""
    column = plan.fields[name]
    matched_rows = [row for row, pictures in enumerate(rows.pictures) if pictures]
    values_by_row = parse_column(plan.table, column.column, column.kind, matched_rows)
    return [
        (picture, _Statement(values, plan, row))
        for row, values in values_by_row.items()
        if values
        for picture in rows.pictures[row]
    ]


def _read_fields(matches: list[tuple[TablePlan, Match]], skipped: str | None = None) -> dict[str, Labels]:
    """Read every field of these tables. All rows that describe a picture count, whichever table they are in."""
    kinds = {name: column.kind for plan, _ in matches for name, column in plan.fields.items() if name != skipped}
    fields = {}
    for name, kind in kinds.items():
        by_picture = defaultdict(list)
        for plan, rows in matches:
            if name in plan.fields:
                for picture, statement in _statements(plan, rows, name):
                    by_picture[picture].append(statement)
        values = {picture: _combine(name, kind, picture, statements) for picture, statements in by_picture.items()}
        fields[name] = Labels(kind, values)
    return fields


def _combine(name: str, kind: FieldKind, picture: str, statements: list[_Statement]) -> list[str]:
    """Return a picture's values. Texts and votes add up, whereas categories and numbers must agree."""
    first, *others = statements
    if kind == "number":
        for other in others:
            if other.values != first.values:
                raise _contradiction(name, picture, first, other)
        return first.values
    if kind in ("category", "categories"):
        for other in others:
            if value_key(other.values[0]) != value_key(first.values[0]):
                raise _contradiction(name, picture, first, other)
        # Rows may spell the value differently, and their order must not decide which spelling counts.
        statements = sorted(statements, key=lambda statement: statement.values)
    values = [value for statement in statements for value in statement.values]
    return values if kind == "distribution" else list(dict.fromkeys(values))


def _contradiction(name: str, picture: str, first: _Statement, second: _Statement) -> ImpastoError:
    first_line = first.plan.table.lines[first.row]
    second_line = second.plan.table.lines[second.row]
    if first.plan is second.plan:
        place = f"{first.plan.table.path}, lines {first_line} and {second_line}"
    else:
        place = f"{first.plan.name}, line {first_line}, and {second.plan.name}, line {second_line}"
    return ImpastoError(
        f"{place}: '{picture}' has the {name} '{', '.join(first.values)}' and then '{', '.join(second.values)}'. "
        "Keep one."
    )


def _read_artemis(plan: TablePlan, rows: Match) -> dict[str, Labels]:
    fields = _read_fields([(plan, rows)], skipped="style")
    if "style" in plan.fields:
        # ArtGAN's archive has some paintings in the folders of two styles, so these rows need not agree.
        styles = plan.table.strings(plan.fields["style"].column)
        values = {
            picture: sorted({styles[row] for row in own_rows} - {""})
            for picture, own_rows in rows.rows_by_picture().items()
        }
        fields["style"] = Labels("category", values)
    return fields


def _read_splits(plan: TablePlan, rows: Match, splits: dict[str, str]) -> None:
    """Add the splits that a table gives to those that are known."""
    if plan.split_column is None:
        return
    for row, cell in enumerate(plan.table.strings(plan.split_column)):
        for picture in rows.pictures[row] if cell else ():
            split = split_in(cell) or TRAIN
            if splits.setdefault(picture, split) != split:
                raise ImpastoError(
                    f"{plan.table.path}, line {plan.table.lines[row]}: '{picture}' is in the split '{split}', but its "
                    f"folder or another row puts it in '{splits[picture]}'. "
                    "Keep one, or ignore the folders with `--subfolders none`."
                )


def _add_subfolder_classes(
    fields: dict[str, Labels], classes: dict[str, str], declared: Mapping[str, FieldKind] | None
) -> str:
    """Make the subfolders the field `class` where that is wanted, and return a note on what was done."""
    names = sorted(set(classes.values()))
    subfolders = f"the {len(names):,} subfolders, such as {names[0]} and {names[-1]}"
    if "class" in fields:
        return f"Not used, because a table gives the class: {subfolders}."
    if declared is not None and "class" not in declared:
        return f"Not used, because dataset.fields has no `class`: {subfolders}."
    if declared is None:
        for name, labels in fields.items():
            if repeats_subfolders(labels.values, classes):
                return f"Not used, because they repeat the field {name}: {subfolders}."
    kind = declared["class"] if declared else "category"
    fields["class"] = Labels(kind, {path: [name] for path, name in classes.items()})
    return f"The field class comes from {subfolders}."


def repeats_subfolders(values: Mapping[str, list[str]], classes: Mapping[str, str]) -> bool:
    """Tell whether most pictures that have a value of some field lie in a subfolder of that name."""
    agreements = [
        name_key(classes[path]) in map(name_key, own_values) for path, own_values in values.items() if path in classes
    ]
    return 2 * sum(agreements) > len(agreements)


def _remove_empty(fields: dict[str, Labels]) -> None:
    """Remove the fields that no picture has a value for."""
    for name, labels in list(fields.items()):
        values = (value for own_values in labels.values.values() for value in own_values)
        if any(map(clean_tag, values) if labels.kind == "tags" else values):
            continue
        del fields[name]
        if not fields:
            raise ImpastoError(f"No picture has a value for '{name}'. Fill in that column, or leave the table out.")
        log.warning(f"No picture has a value for '{name}', so it is not a field.")
