"""`impasto models`: the models in a project's `models/`, and the earlier ones that it keeps."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from impasto_core.errors import ImpastoError
from impasto_training.storage.history import kept_models
from impasto_training.storage.model_files import MODEL, ModelCard, read_card

MODELS_FOLDER = Path("models")


@dataclass(frozen=True)
class CatalogueEntry:
    """A model that `is_current` lies in `models/NAME`. Any other is a kept copy. `written` is a timestamp."""

    name: str
    folder: Path
    card: ModelCard
    written: float
    is_current: bool

    @property
    def address(self) -> str:
        """The name under which any command finds this model."""
        path = (MODELS_FOLDER / self.name).as_posix()
        return path if self.is_current else f"{path}@{self.card.fingerprint}"

    def cells(self) -> list[str]:
        """Return the entry's row of the listing."""
        card = self.card
        return [
            self.address,
            card.fingerprint,
            f"{datetime.fromtimestamp(self.written):%Y-%m-%d %H:%M}",
            "imported" if card.images_seen is None else f"{card.images_seen / 1000:g}",
            card.dataset_fingerprint or "",
            card.describe_warm_starts() or "",
        ]


HEADINGS = ["Model", "Fingerprint", "Written", "kimg", "Dataset", "History"]


def list_models(name: str | None = None) -> list[CatalogueEntry]:
    """List the models of one name or of all, by name. The current one comes first, and then the newest."""
    current = [entry for entry in _current_models() if name in (None, entry.name)]
    in_models_folder = {(entry.name, entry.card.fingerprint) for entry in current}
    earlier = [
        CatalogueEntry(kept.name, kept.folder, kept.card, kept.written, is_current=False)
        for kept in kept_models(name)
        if (kept.name, kept.card.fingerprint) not in in_models_folder
    ]
    return sorted([*current, *earlier], key=lambda entry: entry.name)


def format_listing(entries: list[CatalogueEntry]) -> str:
    """Lay the entries out as a table of plain text."""
    rows = [HEADINGS, *(entry.cells() for entry in entries)]
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in rows]
    return "\n".join(line.rstrip() for line in lines)


def _current_models() -> list[CatalogueEntry]:
    entries = []
    for header in sorted(MODELS_FOLDER.glob(f"*/{MODEL.header}")):
        folder = header.parent
        try:
            entries.append(CatalogueEntry(folder.name, folder, read_card(folder), header.stat().st_mtime, True))
        except ImpastoError:
            continue  # Loading it by name says what is wrong with it.
    return entries
