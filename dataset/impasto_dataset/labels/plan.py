"""Deciding where each field comes from. This needs only the pictures' names, so mistakes show before any decoding."""

from dataclasses import dataclass, field

from impasto_core.errors import ImpastoError, suggest
from impasto_core.inputs.artemis import check_emotions, read_artemis
from impasto_core.inputs.grids import HeaderHints
from impasto_core.inputs.names import name_key
from impasto_core.inputs.tables import Table
from impasto_dataset.labels.columns import (
    KNOWN_FIELDS,
    SPLIT_HEADINGS,
    FieldColumn,
    check_field_name,
    expected_headings,
    field_columns,
    split_column,
)
from impasto_dataset.labels.index import PictureIndex
from impasto_dataset.labels.keys import KEY_HEADINGS, choose_key, is_enough, no_match_error
from impasto_dataset.readers.discovery import Discovery, discover_tables
from impasto_dataset.readers.inputs import Inputs
from impasto_dataset.readers.label_files import LabelTable
from impasto_dataset.readers.sources import is_picture
from impasto_dataset.readers.subfolders import Subfolders, read_subfolders
from impasto_dataset.settings import DatasetSettings, FieldKind

FOLDER_HEADINGS = ("folder", "directory")
ARTEMIS_FIELDS: dict[str, FieldKind] = {"emotion": "distribution", "utterance": "text"}


@dataclass(frozen=True)
class TablePlan:
    """How one table is read.

    Its column `key` names pictures in `index`. Where several pictures bear one name, `folder_column` says which is
    meant. `split_column` puts each picture into a split.
    """

    name: str
    table: Table
    index: PictureIndex
    key: str
    fields: dict[str, FieldColumn]
    folder_column: str | None = None
    split_column: str | None = None


@dataclass
class LabelPlan:
    """All sources of labels, with the `declared` fields, if any, and `notes` on what was decided or left unused."""

    declared: dict[str, FieldKind] | None
    subfolders: Subfolders
    tables: list[TablePlan] = field(default_factory=list)
    artemis: TablePlan | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def field_names(self) -> set[str]:
        """The fields that the tables give, ArtEmis included."""
        plans = [*self.tables, self.artemis] if self.artemis else self.tables
        return {name for plan in plans for name in plan.fields}


def plan_labels(inputs: Inputs, settings: DatasetSettings) -> LabelPlan:
    """Return the plan for a build, or raise an ImpastoError if it would miss labels that the user must have meant."""
    for name in settings.fields or ():
        check_field_name(name)
    plan, discovery = draft_plan(inputs, settings)
    if settings.fields is not None:
        _check_declared_fields(plan)
        return plan

    if not any(table.fields for table in plan.tables):
        required = {found.name for found in discovery.tables if not found.optional}
        for table in plan.tables:
            if table.name in required and not table.split_column:
                raise ImpastoError(
                    f"{table.table.path} has none of the columns {', '.join(KNOWN_FIELDS)}; it has "
                    f"{', '.join(table.table.columns)}. Declare yours in params.yaml, as in "
                    "`dataset: {fields: {mood: category}}`."
                )
    if not plan.field_names and not plan.subfolders.classes and discovery.unused_tables and not inputs.is_crawl:
        raise ImpastoError(
            f"{discovery.unused_tables[0]} lies among the pictures and may hold their labels. Give it with "
            "--metadata, or set `dataset: {fields: {}}` in params.yaml for a dataset without labels."
        )
    return plan


def draft_plan(inputs: Inputs, settings: DatasetSettings) -> tuple[LabelPlan, Discovery]:
    """Find the tables and their keys, without asking whether they give any field."""
    index = PictureIndex(picture.name for picture in inputs.pictures)
    subfolders = Subfolders(splits=inputs.splits)
    if inputs.embedded is None and not inputs.is_crawl:
        subfolders = read_subfolders(index.paths, inputs.listing.archives, settings.subfolders)
    plan = LabelPlan(settings.fields, subfolders, notes=list(subfolders.notes))

    headings = {*KEY_HEADINGS, *SPLIT_HEADINGS, *expected_headings(settings.fields)}
    if settings.key:
        headings.add(name_key(settings.key))
    hints = HeaderHints(headings, is_data=lambda cell: is_picture(cell) or index.could_name(cell))
    discovery = discover_tables(inputs, settings, hints)
    _plan_tables(plan, discovery.tables, index, settings.key)

    # The sample crawl brings made-up annotations along.
    artemis = settings.artemis or (inputs.source / "artemis.csv" if inputs.synthetic else None)
    if artemis:
        plan.artemis = _plan_artemis(read_artemis(artemis), index)

    if discovery.unused and not inputs.is_crawl:
        plan.notes.append(discovery.note_on_unused_files())
    if inputs.listing.hidden:
        plan.notes.append(f"Hidden files and folders passed over: {inputs.listing.hidden:,}.")
    return plan, discovery


def _plan_tables(plan: LabelPlan, tables: list[LabelTable], index: PictureIndex, stated_key: str | None) -> None:
    """Add the tables to the plan. A workbook may have sheets that name no pictures, as long as one does."""
    stated_column = name_key(stated_key) if stated_key else None
    if stated_key and tables and not any(stated_column in found.table.columns for found in tables):
        table = tables[0].table
        raise ImpastoError(f"{table.path} has no column '{stated_key}'. {suggest(stated_key, table.columns)}")

    keyless = []
    for found in tables:
        table = found.table
        own_index = index.within(found.folder)
        fields = field_columns(table, found.fields if plan.declared is None else plan.declared)
        key = stated_column if stated_column in table.columns else found.key
        if key is None:
            key = choose_key(table, own_index, {column.column for column in fields.values()})
        elif not found.optional:
            _check_overlap(table, key, own_index)
        if key is None:
            keyless.append(found)
            continue
        splits = split_column(table)
        folders = next((column for column in FOLDER_HEADINGS if column in table.columns), splits)
        plan.tables.append(TablePlan(found.name, table, own_index, key, fields, folders, splits))
        plan.notes.extend(found.notes)

    files_with_a_key = {table.table.path for table in plan.tables}
    for found in keyless:
        if found.table.path not in files_with_a_key:
            raise no_match_error(found.table, None, index.within(found.folder))
        plan.notes.append(f"Not used, because it names no pictures: {found.name}.")


def _check_overlap(table: Table, key: str, index: PictureIndex) -> None:
    """Refuse a join that matches almost nothing, which would turn a labelled collection into UNKNOWN."""
    names = set(table.strings(key))
    matched = {picture for name in names for picture in index.find(name).pictures}
    if not is_enough(len(matched), names, index):
        raise no_match_error(table, key, index, matched)


def _plan_artemis(table: Table, index: PictureIndex) -> TablePlan:
    """ArtEmis gives each annotator's vote and utterance. Its `art_style` is also the folder of the painting."""
    _check_overlap(table, "painting", index)
    check_emotions(table)
    fields = field_columns(table, ARTEMIS_FIELDS)
    style_column = "art style" if "art style" in table.columns else None
    if style_column:
        fields["style"] = FieldColumn(style_column, "category")
    return TablePlan(table.path.name, table, index, "painting", fields, folder_column=style_column)


def _check_declared_fields(plan: LabelPlan) -> None:
    available = plan.field_names | ({"class"} if plan.subfolders.classes else set())
    missing = [name for name in plan.declared or () if name not in available]
    if not missing:
        return
    if not plan.tables:
        raise ImpastoError(f"dataset.fields names '{missing[0]}', but there is no table. Give one with --metadata.")
    columns = dict.fromkeys(column for table in plan.tables for column in table.table.columns)
    others = ", nor has any other table" if len(plan.tables) > 1 else ""
    raise ImpastoError(
        f"{plan.tables[0].table.path} has no column '{missing[0]}'{others}. {suggest(missing[0], columns)}"
    )
