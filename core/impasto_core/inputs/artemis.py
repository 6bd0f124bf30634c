"""ArtEmis annotation files (Achlioptas et al. 2021), which have one row for each annotator and painting."""

from pathlib import Path

from impasto_core.errors import ImpastoError, suggest
from impasto_core.inputs.names import name_key
from impasto_core.inputs.tables import Table, read_table

EMOTIONS = (
    "amusement",
    "awe",
    "contentment",
    "excitement",
    "anger",
    "disgust",
    "fear",
    "sadness",
    "something else",
)


def read_artemis(path: Path) -> Table:
    """Read ArtEmis v1 or v2. The two order their columns differently, so columns are found by name."""
    return read_table(path, ["painting"])


def check_emotions(table: Table) -> None:
    """Raise an ImpastoError unless every vote in the table is one of ArtEmis's nine emotions."""
    table.require("emotion")
    for line, vote in zip(table.lines, table.strings("emotion"), strict=True):
        if vote and name_key(vote) not in EMOTIONS:
            raise ImpastoError(f"{table.path}, line {line}: '{vote}' is no ArtEmis emotion. {suggest(vote, EMOTIONS)}")
