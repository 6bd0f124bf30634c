"""The endpoints for judging a model: its review, its training pictures, and those nearest to a sample."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path

from PIL import Image

from impasto.studio import messages
from impasto.studio.workspace import Json, Workspace, data_url, png_bytes
from impasto_core.errors import ImpastoError
from impasto_evaluation.review import (
    PICTURES,
    Question,
    e_qual,
    read_review,
    restore_pictures,
    review_folder,
    save_answer,
    start_review,
)

REVIEW_PICTURES = 100
LISTED_VALUES = 500
THUMBNAIL_SIDE = 256


def review(workspace: Workspace, request: messages.Nothing) -> Json:
    """Return the review's questions with their answers so far, and e_qual once all are answered."""
    stored = workspace.model.stored
    restore_pictures(stored, lambda: workspace.collection.dataset)
    questions = read_review(review_folder(stored)) or []
    return {"questions": [asdict(question) for question in questions], "score": _score(questions)}


def begin_review(workspace: Workspace, request: messages.Nothing) -> None:
    """Draw the samples of a new review."""
    start_review(workspace.model.stored, workspace.collection.dataset, REVIEW_PICTURES)


def answer(workspace: Workspace, request: messages.Answer) -> Json:
    """Save one answer, and return the review's score."""
    folder = review_folder(workspace.model.stored)
    questions = read_review(folder) or []
    for index, question in enumerate(questions):
        if question.picture == request.picture and question.field == request.field:
            questions[index] = replace(question, matches=request.matches)
            save_answer(folder, questions[index])
            return {"score": _score(questions)}
    raise ImpastoError("The review has changed. Load the page again.")


def _score(questions: list[Question]) -> float | None:
    score = e_qual(questions) if questions else None
    return score.value if score else None


def review_image(workspace: Workspace, name: str) -> Path:
    """Return the file of one of the review's samples."""
    return review_folder(workspace.model.stored) / PICTURES / f"{name}.png"


def nearest(workspace: Workspace, request: messages.OnePicture) -> list[Json]:
    """Return the training pictures that are most like a picture, with their LPIPS distances."""
    collection = workspace.collection
    found = collection.nearest(workspace.replay.latent(request.picture))
    return [
        {"label": collection.dataset[index].id, "image": data_url(_thumbnail(workspace, index)), "lpips": distance}
        for index, distance in found
    ]


def dataset(workspace: Workspace, request: messages.Browse) -> Json:
    """List the training pictures that have a value, with the fields and values that the user can choose instead."""
    collection = workspace.collection
    items_by_value = collection.values.get(request.field, {})
    value = request.value if request.value in items_by_value else next(iter(items_by_value), "")
    indices: Sequence[int] = range(len(collection.dataset))
    if items_by_value:
        indices = items_by_value[value].tolist()

    ids = collection.dataset.items["id"]
    frequent_values = islice(items_by_value.items(), LISTED_VALUES)
    return {
        "fields": list(collection.values),
        "values": [{"name": name, "count": len(items)} for name, items in frequent_values],
        "value": value,
        "total": len(indices),
        "items": [{"index": index, "label": ids[index].as_py()} for index in indices[: request.count]],
    }


def item_image(workspace: Workspace, name: str) -> bytes:
    """Return the thumbnail of the training picture whose index is `name`."""
    if int(name) >= len(workspace.collection.dataset):
        raise ImpastoError("The dataset has changed. Load the page again.")
    return png_bytes(_thumbnail(workspace, int(name)))


def _thumbnail(workspace: Workspace, index: int) -> Image.Image:
    picture = Image.fromarray(workspace.collection.dataset[index].image)
    picture.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    return picture
