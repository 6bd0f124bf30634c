"""What a build reads: the pictures of a source, and the tables that were given or lie among them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from impasto_core.errors import ImpastoError
from impasto_core.folders import CRAWL
from impasto_core.inputs.artemis import read_artemis
from impasto_core.inputs.tables import Table, parse_table, read_table
from impasto_dataset.build.labels import table_fields
from impasto_dataset.readers.hub_parquet import image_column, read_hub_parquet
from impasto_dataset.readers.published import CIFAR_BATCH, HDF5_SUFFIXES, open_lld, read_cifar
from impasto_dataset.readers.sources import Member, is_picture, open_source
from impasto_dataset.settings import DatasetSettings, FieldKind

NAME_COLUMNS = ("painting", "path", "file", "filename", "file name", "file path", "image", "id", "name")
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet")
TABLE_NAMES = (*(f"metadata{suffix}" for suffix in TABLE_SUFFIXES), "dataset.json", "enhanced_annotations.json")


@dataclass(frozen=True)
class Inputs:
    """`unused_tables` lie among the pictures under names that do not say what they are.

    `fields` are the declared ones, or else those that the source itself declares.
    """

    pictures: list[Member]
    metadata: Table | None
    artemis: Table | None
    synthetic: bool
    other_files: int
    unused_tables: list[str]
    fields: dict[str, FieldKind] | None


@contextmanager
def open_inputs(settings: DatasetSettings) -> Iterator[Inputs]:
    """The tables are read and checked at once; the pictures can be read until the block ends."""
    source, is_crawl = settings.images, CRAWL.holds(settings.images)
    if is_crawl and not CRAWL.read_header(source)["complete"]:
        raise ImpastoError(f"The crawl {source} failed or stopped early. Run it again; it resumes.")
    synthetic = is_crawl and CRAWL.read_header(source)["synthetic"]
    artemis = settings.artemis or (source / "artemis.csv" if synthetic else None)
    if source.suffix.lower() in HDF5_SUFFIXES and source.is_file():
        with open_lld(source) as (pictures, table):
            own: dict[str, FieldKind] = {name.replace(" ", "_"): "category" for name in table.columns if name != "path"}
            if settings.fields is None and not settings.metadata:
                settings = settings.model_copy(update={"fields": own})
            yield Inputs(pictures, _metadata(settings, table, []), None, False, 0, [], settings.fields)
        return
    with open_source(source) as members:
        # Of two archive members with one name the later counts, as when unpacking.
        pictures = list({member.name: member for member in members if is_picture(member.name)}.values())
        others = [member for member in members if not is_picture(member.name)]
        metadata = None
        if parquets := _image_parquets(source, others):
            pictures, metadata = read_hub_parquet(source, parquets)
        elif not pictures and (batches := [member for member in others if CIFAR_BATCH.fullmatch(member.name)]):
            (pictures, metadata), others = read_cifar(source, batches), [each for each in others if each not in batches]
        if not pictures and is_crawl:
            raise ImpastoError(
                f"The crawl {source} has no images. Give yours with --images, and --metadata {source}/metadata.parquet."
            )
        if not pictures:
            raise ImpastoError(f"{source} holds no picture files (JPEG, PNG, WebP, GIF, BMP, TIFF, AVIF or ICO).")
        metadata = _metadata(settings, metadata, others)
        unused = [member.name for member in others if member.name.lower().endswith(TABLE_SUFFIXES)]
        unused = [] if parquets or is_crawl else unused
        yield Inputs(
            pictures,
            metadata,
            read_artemis(artemis) if artemis else None,
            synthetic,
            len(others),
            unused,
            settings.fields,
        )


def _image_parquets(source: Path, members: list[Member]) -> list[Path]:
    paths = [source / member.name for member in members] if source.is_dir() else [source]
    return [path for path in paths if path.suffix.lower() == ".parquet" and image_column(path)]


def _metadata(settings: DatasetSettings, embedded: Table | None, others: list[Member]) -> Table | None:
    if settings.fields == {}:
        return None
    beside = [member for member in others if member.name.rpartition("/")[2].lower() in TABLE_NAMES]
    if settings.metadata:
        table = read_table(settings.metadata, NAME_COLUMNS)
    elif len(beside) > 1:
        raise ImpastoError(f"Both {beside[0].name} and {beside[1].name} may hold the labels. Give one with --metadata.")
    elif beside:
        table = parse_table(settings.images / beside[0].name, beside[0].size, beside[0].read, NAME_COLUMNS)
        if beside[0].name.endswith("dataset.json") and not any(table.strings("path")):
            return None
    elif embedded and len(embedded.columns) > 1:
        table = embedded
    elif settings.fields:
        raise ImpastoError("dataset.fields names columns, but there is no table. Give one with --metadata.")
    else:
        return None
    table_fields(table, settings.fields)
    return table
