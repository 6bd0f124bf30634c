"""A quick look at a collection, from which `impasto init` chooses its settings. No picture is decoded."""

import statistics
from collections import Counter
from dataclasses import dataclass, field

from impasto_core.inputs.names import name_key, value_key
from impasto_core.inputs.pictures import open_picture_of_any_size
from impasto_dataset.images import MAX_FILE_BYTES
from impasto_dataset.labels.cells import parse_column
from impasto_dataset.labels.columns import FALLBACK_FIELDS, RESERVED, FieldColumn, as_field_name, field_columns
from impasto_dataset.labels.gather import repeats_subfolders
from impasto_dataset.labels.kinds import Verdict, judge_column
from impasto_dataset.labels.plan import TablePlan, draft_plan
from impasto_dataset.readers.inputs import open_inputs
from impasto_dataset.readers.sources import Member
from impasto_dataset.settings import DatasetSettings

MEASURED_PICTURES = 64
# Of an icon's frames, the one that is measured is the nearest to this.
LARGEST_RESOLUTION = 1024


@dataclass
class Survey:
    """What a collection holds.

    `side` is the median of its pictures' shorter sides, if any could be opened. `fields` are those that it could give,
    and `left_out` has the reason for every other column, by heading. `needs_declaration` says that a build would not
    find those fields by itself. `categories` has each picture's values of each category, by path.
    """

    pictures: int
    side: int | None
    fields: dict[str, Verdict] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    needs_declaration: bool = False
    categories: dict[str, dict[str, list[str]]] = field(default_factory=dict)

    def value_counts(self) -> list[list[int]]:
        """Return, for each category, how many pictures have each of its values."""
        return [
            list(Counter(value_key(values[0]) for values in by_picture.values()).values())
            for by_picture in self.categories.values()
            if by_picture
        ]


def survey_collection(settings: DatasetSettings) -> Survey:
    """Look at the pictures and tables that `settings` names."""
    with open_inputs(settings) as inputs:
        plan, discovery = draft_plan(inputs, settings)
        survey = Survey(len(inputs.pictures), _typical_side(inputs.pictures))

    optional = {found.name for found in discovery.tables if found.optional}
    for table in plan.tables:
        # The other columns of a downloader's own tables are its bookkeeping.
        _survey_table(survey, table, judge_other_columns=table.name not in optional)
    if plan.artemis:
        _survey_table(survey, plan.artemis, judge_other_columns=False)

    classes = plan.subfolders.classes
    is_repetition = any(repeats_subfolders(values, classes) for values in survey.categories.values())
    if classes and "class" not in survey.fields and not is_repetition:
        survey.fields["class"] = Verdict("category", f"the {len(set(classes.values())):,} subfolders")
        survey.categories["class"] = {path: [name] for path, name in classes.items()}
    return survey


def _survey_table(survey: Survey, plan: TablePlan, judge_other_columns: bool) -> None:
    table = plan.table
    pictures = {row: plan.index.find(name).pictures for row, name in enumerate(table.strings(plan.key))}
    rows = [row for row, found in pictures.items() if found]

    columns = dict(plan.fields)
    if judge_other_columns:
        columns |= field_columns(table, FALLBACK_FIELDS)
    for name, known in columns.items():
        survey.fields.setdefault(name, Verdict(known.kind, f"the column '{table.heading(known.column)}'"))

    taken = {plan.key, plan.folder_column, plan.split_column, *(known.column for known in columns.values())}
    for column in table.columns if judge_other_columns else ():
        if column in taken:
            continue
        name = as_field_name(table.heading(column)).lower().replace(" ", "_")
        verdict = judge_column(table, column, rows)
        if verdict.kind and (not name_key(name) or RESERVED.fullmatch(name)):
            verdict = Verdict(None, "its heading cannot name a field")
        if verdict.kind:
            survey.fields.setdefault(name, verdict)
            columns[name] = FieldColumn(column, verdict.kind)
        else:
            survey.left_out[table.heading(column)] = verdict.reason
    if judge_other_columns and (columns != plan.fields or not columns):
        survey.needs_declaration = True

    for name, source in columns.items():
        if source.kind in ("category", "categories"):
            by_picture = survey.categories.setdefault(name, {})
            for row, values in parse_column(table, source.column, source.kind, rows).items():
                if values:
                    by_picture.setdefault(pictures[row][0], values)


def _typical_side(pictures: list[Member]) -> int | None:
    # Files on disk are sampled evenly. In an archive or a Parquet file, only the first ones are quick to reach.
    step = max(1, len(pictures) // MEASURED_PICTURES) if pictures[0].path else 1
    sides = []
    for picture in pictures[::step][:MEASURED_PICTURES]:
        if picture.size > MAX_FILE_BYTES:
            continue
        try:
            sides.append(min(open_picture_of_any_size(picture.read(), LARGEST_RESOLUTION).size))
        except Exception:  # noqa: BLE001 - codecs raise all kinds, and the build will report each.
            continue
    return statistics.median_low(sides) if sides else None
