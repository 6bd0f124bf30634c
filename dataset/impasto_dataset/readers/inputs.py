"""Opening a collection of pictures, whichever layout it has."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from impasto_core.errors import ImpastoError
from impasto_core.folders import CRAWL
from impasto_dataset.readers.cifar import TRAINING_BATCH, read_cifar
from impasto_dataset.readers.hub import hub_address
from impasto_dataset.readers.hub_parquet import picture_column, read_parquet_pictures
from impasto_dataset.readers.label_files import LabelTable
from impasto_dataset.readers.lld import HDF5_SUFFIXES, open_lld
from impasto_dataset.readers.sources import Listing, Member, common_folder, is_picture, open_source
from impasto_dataset.settings import DatasetSettings, FieldKind


@dataclass(frozen=True)
class Inputs:
    """What a collection holds. Every file in it is among the `pictures` or the `others`, or is dropped by `listing`.

    `source` is where it lies on this machine, and `root` is the folder in it that holds everything, such as the one
    that an archive was made from. A layout that stores labels with the pixels, such as Parquet, gives them as
    `embedded` and may give `splits` by picture. The names of its pictures are made up, so their folders mean nothing.
    """

    source: Path
    pictures: list[Member]
    others: list[Member] = field(default_factory=list)
    listing: Listing = field(default_factory=Listing)
    root: str = ""
    embedded: LabelTable | None = None
    splits: dict[str, str] = field(default_factory=dict)
    is_crawl: bool = False
    synthetic: bool = False


@contextmanager
def open_inputs(settings: DatasetSettings) -> Iterator[Inputs]:
    """Yield the collection that `settings.images` names. Its files can be read until the block ends."""
    address = hub_address(settings.images)
    source = address.download() if address else settings.images

    if source.suffix.lower() in HDF5_SUFFIXES and source.is_file():
        with open_lld(source) as (pictures, table):
            headings = [heading for heading in table.columns if heading != "path"]
            fields: dict[str, FieldKind] = {heading.replace(" ", "_"): "category" for heading in headings}
            labels = LabelTable(source.name, table, key="path", fields=fields, optional=True)
            yield Inputs(source, pictures, embedded=labels)
        return

    is_crawl = CRAWL.holds(source)
    if is_crawl and not CRAWL.read_header(source)["complete"]:
        raise ImpastoError(f"The crawl {source} failed or stopped early. Run it again; it resumes.")
    with open_source(source) as listing:
        inputs = _sort_files(source, listing)
        if not inputs.pictures:
            raise _no_pictures(source, listing, is_crawl)
        synthetic = is_crawl and CRAWL.read_header(source)["synthetic"]
        yield replace(inputs, is_crawl=is_crawl, synthetic=synthetic)


def _sort_files(source: Path, listing: Listing) -> Inputs:
    """Tell the pictures from the other files, and open the files that hold many pictures."""
    pictures = [member for member in listing.members.values() if is_picture(member.name)]
    others = [member for member in listing.members.values() if not is_picture(member.name)]
    loose = Inputs(source, pictures, others, listing, root=common_folder(list(listing.members)))

    parquets = _picture_parquets(others)
    if parquets:
        for picture in pictures:
            listing.dropped[picture.name] = "a loose picture beside Parquet files of pictures"
        rows = read_parquet_pictures(source, list(parquets.values()))
        has_labels = len(rows.table.columns) > 1
        labels = LabelTable("the Parquet files", rows.table, key="path", optional=not has_labels)
        others = [member for member in others if member.name not in parquets]
        return replace(loose, pictures=rows.pictures, others=others, embedded=labels, splits=rows.splits)

    batches = [member for member in others if TRAINING_BATCH.fullmatch(member.name)]
    if batches and not pictures:
        pictures, table = read_cifar(source, batches)
        others = [member for member in others if member not in batches]
        return replace(loose, pictures=pictures, others=others, embedded=LabelTable("the batches", table, key="path"))
    return loose


def _picture_parquets(members: list[Member]) -> dict[str, Path]:
    """Return the Parquet files that hold pictures, by name. Those inside an archive cannot be read in place."""
    return {
        member.name: member.path
        for member in members
        if member.path and member.name.lower().endswith(".parquet") and picture_column(member.path) is not None
    }


def _no_pictures(source: Path, listing: Listing, is_crawl: bool) -> ImpastoError:
    if is_crawl:
        return ImpastoError(
            f"The crawl {source} has no images. Give yours with --images, and --metadata {source}/metadata.parquet."
        )
    message = f"{source} holds no picture files (JPEG, PNG, WebP, GIF, BMP, TIFF, AVIF or ICO)."
    if listing.dropped:
        name, reason = next(iter(listing.dropped.items()))
        message += f" {name} was dropped: {reason}."
    elif source.is_file():
        message += " If it holds Parquet files or other archives, unpack it first."
    return ImpastoError(message)
