"""The endpoints for favourites, which are ordinary PNGs with their records in `MODEL.favourites/`.

A favourite is known by its record and not by its name, so the user may call its file anything.
"""

from pathlib import Path

from impasto.boards import save_pictures
from impasto.provenance import Record, read_record
from impasto.studio import messages
from impasto.studio.endpoints.uploads import start_of
from impasto.studio.workspace import Json, Workspace
from impasto_core.errors import ImpastoError
from impasto_core.files import content_digest, digest


def listing(workspace: Workspace, request: messages.Nothing) -> list[Json]:
    """Describe each favourite, the newest first. One without a usable record has a `problem` for its `picture`."""
    favourites: list[Json] = []
    for name, path in _files(workspace).items():
        try:
            record = read_record(path)
            start = start_of(workspace.model, record, str(path))
        except ImpastoError as error:
            favourites.append({"name": name, "model": None, "picture": None, "problem": str(error)})
        else:
            favourites.append({"name": name, "model": record.model, "picture": [start.model_dump()]})
    return favourites


def keep(workspace: Workspace, request: messages.OnePicture) -> Json:
    """Make a picture a favourite, unless it is one already, and return its file's name."""
    latent = workspace.replay.latent(request.picture)
    record = Record.of([[latent]])
    for name, path in _files(workspace).items():
        if _holds(path, record):
            return {"name": name}
    stem = f"seed{latent.origin['seed']}" if "seed" in latent.origin else "refined"
    name = f"{stem}-{digest(record.model_dump())[:8]}.png"
    save_pictures(workspace.model, [(workspace.model.beside("favourites") / name, latent)])
    return {"name": name}


def remove(workspace: Workspace, request: messages.Named) -> None:
    """Move a favourite to the subfolder `removed`, so that a slip of the hand loses nothing."""
    path = _files(workspace).get(request.name)
    if path is None:
        return
    removed = path.parent / "removed" / path.name
    if removed.exists():
        removed = removed.with_stem(f"{path.stem}-{content_digest(path)}")
    removed.parent.mkdir(exist_ok=True)
    path.replace(removed)


def image(workspace: Workspace, name: str) -> bytes:
    """Return the file of one favourite."""
    path = _files(workspace).get(name)
    if path is None:
        raise ImpastoError(f"There is no favourite {name}.")
    return path.read_bytes()


def _files(workspace: Workspace) -> dict[str, Path]:
    """Return the favourites' files by the names that the page shows, the newest first."""
    folder = workspace.model.beside("favourites")
    paths = [path for path in folder.glob("[!.]*") if path.suffix.lower() == ".png" and path.is_file()]
    paths.sort(key=lambda path: path.stat().st_mtime_ns, reverse=True)
    # A name that is not UTF-8 could not travel in an address.
    return {path.name.encode(errors="backslashreplace").decode(): path for path in paths}


def _holds(path: Path, record: Record) -> bool:
    try:
        held = read_record(path)
    except ImpastoError:
        return False
    return held.model == record.model and held.cells == record.cells
