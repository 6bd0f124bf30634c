"""ArtEmis annotation files (Achlioptas et al. 2021): one row per annotator and painting."""

from pathlib import Path

from impasto_dataset.errors import ImpastoError, suggest
from impasto_dataset.names import name_key
from impasto_dataset.tables import Table, read_table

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
    return read_table(path, ["painting"])


def emotion_votes(table: Table) -> list[str]:
    """Each row's emotion as spelled in EMOTIONS, or '' where it has none."""
    votes = [name_key(cell) for cell in table.strings("emotion")]
    for line, vote in zip(table.lines, votes, strict=True):
        if vote and vote not in EMOTIONS:
            raise ImpastoError(
                f"{table.path}, line {line}: '{vote}' is not an ArtEmis emotion. {suggest(vote, EMOTIONS)}"
            )
    return votes
