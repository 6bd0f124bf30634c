"""Finding the tables that describe a collection, and saying which of its files were left unused."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from impasto_core.errors import ImpastoError
from impasto_core.inputs.grids import HeaderHints
from impasto_core.inputs.tables import TABLE_SUFFIXES
from impasto_dataset.readers.inputs import Inputs
from impasto_dataset.readers.label_files import PAPER_INDEX, LabelFile, LabelTable, read_label_file, tables_in_folder
from impasto_dataset.readers.sidecars import SIDECAR_FIELDS, read_sidecars
from impasto_dataset.settings import DatasetSettings

# A file among the pictures holds their labels if it has one of these names.
TABLE_NAMES = (
    *(f"metadata{suffix}" for suffix in TABLE_SUFFIXES),
    "dataset.json",
    "enhanced_annotations.json",
    "prepared_dataset.json",
)
NAMED_IN_A_NOTE = 5


@dataclass
class Discovery:
    """The `tables` that a build reads, and the names of the collection's other files that it leaves `unused`."""

    tables: list[LabelTable] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)

    @property
    def unused_tables(self) -> list[str]:
        """The unused files that are tables, and so may hold labels."""
        return [name for name in self.unused if name.lower().endswith(TABLE_SUFFIXES)]

    def note_on_unused_files(self) -> str:
        """Return a sentence that names the unused files, or counts them by suffix where they are many."""
        suffixes = Counter(_suffix(name) for name in self.unused)
        parts = [name for name in self.unused if suffixes[_suffix(name)] <= NAMED_IN_A_NOTE]
        for suffix, count in suffixes.most_common():
            if count > NAMED_IN_A_NOTE:
                parts.append(f"{count:,} {suffix} files" if suffix else f"{count:,} files without a suffix")
        return f"Files not used: {', '.join(parts)}."


def discover_tables(inputs: Inputs, settings: DatasetSettings, hints: HeaderHints) -> Discovery:
    """Return the tables that `settings` names, or else those in the collection, and in either case its sidecars."""
    unused = {member.name: member for member in inputs.others}
    if settings.fields == {}:
        return Discovery(unused=list(unused))

    tables = _given_tables(settings, hints)
    sidecar_suffixes = set(SIDECAR_FIELDS)
    if tables:
        given = {table.table.path.resolve() for table in tables}
        given_names = {path.name for path in given}
        for member in inputs.others:
            if member.path and member.path.name in given_names and member.path.resolve() in given:
                del unused[member.name]
    else:
        members = inputs.listing.members
        for name, folder in _named_tables(inputs).items():
            found = read_label_file(LabelFile.in_source(inputs.source, name, members), hints)
            tables.extend(replace(table, folder=folder) for table in found)
            del unused[name]
        for name, folder in _shard_tables(inputs, list(unused)).items():
            (table,) = read_label_file(LabelFile.in_source(inputs.source, name, members), hints)
            if "key" in table.table.columns:
                tables.append(replace(table, folder=folder, key="key", optional=True))
                del unused[name]
                # img2dataset writes each row of these tables once more, as NAME.json.
                sidecar_suffixes.discard(".json")
        if not tables and inputs.embedded:
            tables.append(inputs.embedded)

    for table, files in read_sidecars(inputs.source, inputs.pictures, list(unused.values()), sidecar_suffixes):
        tables.append(table)
        for name in files:
            del unused[name]
    return Discovery(tables, [name for name in unused if not PAPER_INDEX.fullmatch(name)])


def _given_tables(settings: DatasetSettings, hints: HeaderHints) -> list[LabelTable]:
    paths = []
    for path in settings.metadata_paths:
        paths.extend(tables_in_folder(path) if path.is_dir() else [path])
    if settings.metadata_paths and not paths:
        raise ImpastoError(f"The folder {settings.metadata_paths[0]} holds no table. Check --metadata.")
    # A table that is named twice must not cast its votes twice.
    distinct = {path.resolve(): path for path in paths}.values()
    return [table for path in distinct for table in read_label_file(LabelFile.on_disk(path), hints)]


def _named_tables(inputs: Inputs) -> dict[str, str]:
    """Return each table that has a conventional name, with the folder that it describes.

    A lone table describes the whole collection. Of several, as in a Hugging Face image folder with a table in each
    split, each describes its own folder.
    """
    by_folder: dict[str, str] = {}
    for member in inputs.others:
        folder, slash, name = member.name.rpartition("/")
        if name.lower() not in TABLE_NAMES:
            continue
        other = by_folder.setdefault(folder + slash, member.name)
        if other != member.name:
            raise ImpastoError(f"Both {other} and {member.name} may hold the labels. Give one with --metadata.")
    if len(by_folder) == 1:
        return dict.fromkeys(by_folder.values(), "")
    return {name: folder for folder, name in by_folder.items()}


def _shard_tables(inputs: Inputs, names: list[str]) -> dict[str, str]:
    """Return img2dataset's tables, with the folder of each: 00000.parquet describes 00000/ or 00000.tar."""
    candidates = {name: name.removesuffix(".parquet") + "/" for name in names if name.endswith(".parquet")}
    if not candidates:
        return {}
    folders = {picture.name.rpartition("/")[0] + "/" for picture in inputs.pictures}
    return {name: folder for name, folder in candidates.items() if folder in folders}


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()
