"""A copy of every model that a project has trained or replaced, so that training again loses none.

The copies lie in `.impasto/models/NAME/FINGERPRINT`, where NAME is the name of the model's folder. They stay until
`impasto prune --models` deletes them.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from impasto_core.errors import ImpastoError
from impasto_core.files import remove, staged
from impasto_core.state import MODELS, state_path, state_root
from impasto_training.storage.model_files import MODEL, ModelCard, is_intact, read_card


@dataclass(frozen=True)
class KeptModel:
    """One of the copies. `written` is when the model was first written, in seconds since the epoch."""

    name: str
    folder: Path
    card: ModelCard
    written: float


def name_of(model_folder: Path) -> str:
    """Return the name under which a model's runs and copies are filed."""
    return model_folder.resolve().name


@contextmanager
def replacing_model(folder: Path) -> Iterator[None]:
    """Keep a copy of the model in a claimed `folder` before the block replaces it, and one of the new model after.

    The new one is copied at once because `dvc checkout` may replace it next.
    """
    _keep_copy(folder)
    yield
    _keep_copy(folder)


def _keep_copy(folder: Path) -> None:
    if not MODEL.holds(folder):
        return
    # Reading the card also refuses a model from a later Impasto, which is then not replaced.
    copy = state_path(MODELS, name_of(folder)) / read_card(folder).fingerprint
    if copy.exists() and (is_intact(copy) or not is_intact(folder)):
        return
    # These are real copies. With hard links, a file that is damaged or overwritten in place would take both along.
    with staged(copy) as partial:
        partial.mkdir()
        for file in (MODEL.header, *MODEL.files(folder)):
            shutil.copy2(folder / file, partial / file)
        remove(copy)


def kept_models(name: str | None = None) -> list[KeptModel]:
    """List the copies of one name or of all, the newest first. Anything else in their folders is passed over."""
    models = []
    for header in (state_root() / MODELS).glob(f"*/*/{MODEL.header}"):
        folder = header.parent
        if name is not None and folder.parent.name != name:
            continue
        try:
            models.append(KeptModel(folder.parent.name, folder, read_card(folder), header.stat().st_mtime))
        except ImpastoError:
            continue
    return sorted(models, key=lambda model: model.written, reverse=True)
