"""The endpoints that describe the model and draw its pictures."""

import tempfile
from pathlib import Path

from impasto.boards import save_pictures
from impasto.sliders import layer_groups
from impasto.studio import messages
from impasto.studio.fields import describe_field
from impasto.studio.pictures.code import command_for, python_for
from impasto.studio.workspace import Json, Workspace
from impasto_core.files import digest
from impasto_dataset.fields import Choice


def about(workspace: Workspace, request: messages.Nothing) -> Json:
    """Return what the page builds its controls from."""
    model = workspace.model
    # A field all of whose values were too rare has nothing to choose from.
    fields = [field for field in model.schema.fields if not isinstance(field, Choice) or field.values]
    return {
        "fields": [describe_field(model, field) for field in fields],
        "layer_groups": layer_groups(model),
        "has_dataset": workspace.dataset_folder is not None,
    }


def create(workspace: Workspace, request: messages.Create) -> list[str]:
    """Draw seeds in one batch, and return their images."""
    workspace.encoder.check(request.conditions)
    latents = workspace.model.latents(request.seeds, request.conditions, request.psi)
    return workspace.images(latents, request.size)


def draw(workspace: Workspace, request: messages.Draw) -> list[str]:
    """Return the image of each picture."""
    return workspace.images([workspace.replay.latent(picture) for picture in request.pictures], request.size)


def describe(workspace: Workspace, request: messages.OnePicture) -> Json:
    """Return a picture's image, with a name for its file and the code that makes it."""
    # Whatever is refined, kept or downloaded has been opened large first.
    workspace.keep_model()
    latent = workspace.replay.latent(request.picture)
    if "seed" in latent.origin:
        file_name = f"seed{latent.origin['seed']:04d}.png"
    else:
        file_name = f"refined-{digest(request.model_dump())[:8]}.png"
    return {
        "image": workspace.images([latent])[0],
        "label": latent.label,
        "file_name": file_name,
        "python": python_for(workspace.model, request.picture),
        "command": command_for(workspace.model, request.picture),
    }


def png(workspace: Workspace, request: messages.Download) -> bytes:
    """Return a picture as a PNG file with its record."""
    latent = workspace.replay.latent(request.picture)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "picture.png")
        save_pictures(workspace.model, [(path, latent)], request.size, workspace.upscaler_for(request.size))
        return path.read_bytes()
