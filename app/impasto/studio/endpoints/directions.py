"""The endpoints that list, learn, save, rename and delete saved directions."""

from impasto.directions import Direction, delete_direction, rename_direction, saved_directions
from impasto.studio import messages
from impasto.studio.pictures.store import direction_id
from impasto.studio.workspace import Json, Workspace


def listing(workspace: Workspace, request: messages.Nothing) -> list[Json]:
    """Return the name of each direction that works with this model, and the id by which a step names it."""
    model = workspace.model
    return [{"name": name, "id": direction_id(Direction.load(model, name))} for name in saved_directions(model)]


def learn(workspace: Workspace, request: messages.LearnDirection) -> None:
    """Save the direction, in z and the labels, from one set of examples to the other."""
    source = [workspace.replay.latent(picture) for picture in request.source]
    target = [workspace.replay.latent(picture) for picture in request.target]
    Direction.from_examples(source, target, "both").save(workspace.model, request.name.strip())


def save_principal(workspace: Workspace, request: messages.SaveDirection) -> None:
    """Save a principal direction like any other."""
    workspace.replay.principal_direction(request.edit).save(workspace.model, request.name.strip())


def rename(workspace: Workspace, request: messages.Rename) -> None:
    """Give a direction another name."""
    rename_direction(workspace.model, request.name, request.new_name.strip())


def delete(workspace: Workspace, request: messages.Named) -> None:
    """Move a direction to the subfolder `removed`."""
    delete_direction(workspace.model, request.name)
