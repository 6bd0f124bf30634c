"""Writes the Python, and where there is one the command, that makes a picture outside the studio."""

import re
import shlex

from impasto.model import Model
from impasto.studio.pictures import steps
from impasto.studio.pictures.store import find_direction, read_latent
from impasto_training.storage.locating import split_version
from impasto_training.storage.model_files import MODEL, read_card

# Each import is written if a line holds the text before it.
IMPORTS = {
    "Path(": "from pathlib import Path",
    "impasto.load(": "import impasto",
    "edit.": "from impasto import edit",
    "open_pictures(": "from impasto.boards import open_pictures",
    "Direction.": "from impasto.directions import Direction",
    "invert(": "from impasto.inversion import invert",
    "principal_directions(": "from impasto.sliders import principal_directions",
}


def python_for(model: Model, picture: steps.Picture) -> str:
    """Return a program that leaves the picture, as a PIL image, in the variable `picture`."""
    lines = [
        f"model = impasto.load({_lasting_name(model)!r})",
        *(f"latent = {_expression(model, step)}" for step in picture),
        "picture = next(model.pictures([latent]))",
    ]
    imports = [statement for use, statement in IMPORTS.items() if any(use in line for line in lines)]
    return "\n".join([*imports, "", *lines])


def _lasting_name(model: Model) -> str:
    """Return the model's name, with its fingerprint if the name stands for another model by now or soon will."""
    base, version = split_version(model.path)
    is_replaced = MODEL.holds(base) and read_card(base).fingerprint != model.card.fingerprint
    return f"{base}@{model.card.fingerprint}" if version or is_replaced else str(base)


def _expression(model: Model, step: steps.Step) -> str:
    """Return the expression for the latent after a step, in terms of `model` and of the `latent` before it."""
    match step:
        case steps.FromSeed():
            options = step.truncation.model_dump(exclude_defaults=True)
            keywords = "".join(f", {name}={value!r}" for name, value in options.items())
            return f"model.latents({step.seed}, {step.conditions!r}{keywords})[0]"
        case steps.FromStore():
            return read_latent(model, step).code
        case steps.Vicinity():
            across = f", across={step.across!r}" if step.across else ""
            return f"edit.vicinity(latent, amount={step.amount}, seed={step.seed}{across})[{step.index}]"
        case steps.Transfer():
            return f"edit.transfer(latent, {step.conditions!r}, {step.amount})"
        case steps.Between():
            return f"edit.shift(latent, Direction.between(model, {step.source!r}, {step.target!r}), {step.amount})"
        case steps.Principal():
            direction = f"principal_directions(model, {step.conditions!r}, {step.layers!r})[{step.index}]"
            return f"edit.shift(latent, {direction}, {step.amount})"
        case steps.Saved():
            file = find_direction(model, step.direction)
            direction = f"Direction.load(model, {file.path.stem!r})"
            if file.is_deleted:
                direction = f"Direction.model_validate_json(Path({str(file.path)!r}).read_bytes())"
            return f"edit.shift(latent, {direction}, {step.amount})"


def command_for(model: Model, picture: steps.Picture) -> str | None:
    """Return the `impasto generate` command that draws a picture, or None if no command says exactly the same."""
    start, *edits = picture
    if edits or not isinstance(start, steps.FromSeed):
        return None

    words = ["impasto", "generate", _lasting_name(model), "--seeds", str(start.seed)]
    for field, value in start.conditions.items():
        if value is None:
            continue
        if isinstance(value, dict):
            value = ",".join(f"{name}:{weight:.10g}" for name, weight in value.items())
        if isinstance(value, list) and all(isinstance(entry, float) for entry in value):
            value = ",".join(map(str, value))
        # The command line would split a list's entries at their commas, and read `;name=` as another field.
        if isinstance(value, list) or re.search(r";[\w -]+=", str(value)):
            return None
        words += ["-c", f"{field}={value}"]
    for name, value in start.truncation.model_dump(exclude_defaults=True).items():
        words += [f"--{name}", str(value)]
    return shlex.join([*words, "--out", "pictures"])
