"""The endpoints for pictures that the user brings: opened from their records, or else inverted and tuned to."""

import itertools
from pathlib import Path

from PIL import Image
from pydantic import ValidationError

from impasto import inversion, tuning
from impasto.latents import Latent
from impasto.model import Model
from impasto.provenance import Cell, Record, read_record
from impasto.studio import messages
from impasto.studio.fields import as_controls
from impasto.studio.pictures import steps
from impasto.studio.pictures.store import StoredLatent, read_latent, store_latent
from impasto.studio.versions import Versions
from impasto.studio.workers import Progress
from impasto.studio.workspace import Json, Workspace, data_url, from_data_url
from impasto_core.errors import ImpastoError
from impasto_core.inputs.pictures import open_picture

INVERSION_STEPS = 300
TUNING_STEPS = 350
STEPS_PER_REPORT = 5


def open_recorded(versions: Versions, upload: messages.Upload) -> Json | None:
    """Return the model and the steps of a PNG that some version of the model made.

    For any other picture return None, which means that it has to be inverted. Anything else raises an ImpastoError.
    """
    try:
        with upload.as_file() as path:
            record = read_record(path)
        workspace = versions.workspace(record.model)
    except ImpastoError:
        _check_picture(upload, versions.latest.card.resolution)
        return None

    start = start_of(workspace.model, record, upload.name)
    conditions = as_controls(workspace.model, start.conditions) if isinstance(start, steps.FromSeed) else {}
    return {"model": record.model, "picture": [start.model_dump()], "conditions": conditions}


def start_of(model: Model, record: Record, file_name: str) -> steps.FromSeed | steps.FromStore:
    """Return the step that starts with the first picture of a file's record."""
    try:
        cell = record.cells[0][0]
        if cell.tensors is None:
            origin = cell.origin
            return steps.FromSeed(seed=origin["seed"], conditions=origin["conditions"], truncation=cell.truncation)
    except (LookupError, ValidationError):
        raise ImpastoError(f"The record in {file_name} is damaged. Use `impasto invert`.") from None
    code = f"open_pictures(model, {file_name!r})[0]"
    return store_latent(model, StoredLatent(model=record.model, cell=cell, code=code))


def invert(workspace: Workspace, upload: messages.Upload, progress: Progress) -> None:
    """Search for the latent of an uploaded picture, and report the likeness every few steps."""
    model = workspace.model
    _check_picture(upload, model.card.resolution)
    workspace.keep_model()
    with upload.as_file() as path:
        target = Image.fromarray(inversion.picture_pixels(path, model.card.resolution, "stretch"))

        def watch(step: int, latents: list[Latent]) -> None:
            progress.give_way()
            if step % STEPS_PER_REPORT == 0:
                code = f"invert(model, [{upload.name!r}], steps={INVERSION_STEPS})[0]"
                if step < INVERSION_STEPS:
                    code += f"  # The studio stopped it at step {step}."
                to_store = {"cell": Cell.of(latents[0]).model_dump(), "code": code, "target": data_url(target)}
                progress.send(_describe_likeness(workspace, latents[0], target) | {"to_store": to_store})

        inversion.invert(model, [path], steps=INVERSION_STEPS, vgg=workspace.options.vgg, watch=watch)


def _check_picture(upload: messages.Upload, resolution: int) -> None:
    try:
        picture = open_picture(upload.data, resolution)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise ImpastoError(f"{upload.name} is not a JPEG, PNG, WebP, GIF, BMP, TIFF or AVIF picture.") from None
    if picture.width * picture.height > messages.MAX_UPLOAD_PIXELS:
        raise ImpastoError(f"{upload.name} has more than {messages.MAX_UPLOAD_PIXELS:,} pixels. Scale it down first.")


def store(workspace: Workspace, request: messages.Likeness) -> list[Json]:
    """Keep the likeness at which an inversion ended, and return its steps."""
    stored = StoredLatent(model=workspace.fingerprint, cell=request.cell, code=request.code, target=request.target)
    return [store_latent(workspace.model, stored).model_dump()]


def likeness(workspace: Workspace, request: messages.OnePicture) -> Json:
    """Describe a stored likeness as the inversion last reported it."""
    return _describe_likeness(workspace, *_read_likeness(workspace, request.picture))


def tune(workspace: Workspace, request: messages.OnePicture, progress: Progress) -> None:
    """Tune a copy of the model until a likeness is its target. The last report names the copy and the picture."""
    pivot, target = _read_likeness(workspace, request.picture)
    name = Path(pivot.origin["file"]).stem
    folder = workspace.tuned_folder / name
    for number in itertools.count(2):
        if not folder.exists():
            break
        folder = workspace.tuned_folder / f"{name} ({number})"

    def watch(step: int, pictures: list[Image.Image]) -> None:
        progress.give_way()
        if step % STEPS_PER_REPORT == 0:
            progress.send({"image": data_url(pictures[0]), "step": step, "steps": TUNING_STEPS})

    vgg = workspace.options.vgg
    tuned = tuning.tune(workspace.model, [target], folder, TUNING_STEPS, [pivot], vgg=vgg, watch=watch)
    start = start_of(tuned.model, read_record(tuned.paths[0]), str(tuned.paths[0]))
    progress.send({"model": tuned.model.card.fingerprint, "picture": [start.model_dump()]})


def _read_likeness(workspace: Workspace, picture: steps.Picture) -> tuple[Latent, Image.Image]:
    """Return the latent that an inversion found, and the square picture that it imitates."""
    start = picture[0]
    target = read_latent(workspace.model, start).target if isinstance(start, steps.FromStore) else None
    if target is None:
        raise ImpastoError("This picture did not come from an inversion. Drop a picture in to start one.")
    return workspace.replay.latent([start]), from_data_url(target)


def _describe_likeness(workspace: Workspace, latent: Latent, target: Image.Image) -> Json:
    return {
        "target": data_url(target.resize(latent.natural_size)),
        "image": workspace.images([latent])[0],
        "step": latent.origin["steps"],
        "steps": INVERSION_STEPS,
        "lpips": latent.origin["lpips"],
    }
