"""Pictures as the page receives them: pixels, state, and the code that makes them."""

import base64
import io
import re
import shlex
from collections.abc import Sequence
from typing import Any

from PIL import Image

from impasto.latents import Latent
from impasto.model import Model
from impasto.provenance import Cell

Json = dict[str, Any]
IMPORTS = {
    "edit.": "from impasto import edit",
    "open_pictures(": "from impasto.boards import open_pictures",
    "Direction.": "from impasto.directions import Direction",
    "invert(": "from impasto.inversion import invert",
}


def data_url(picture: Image.Image) -> str:
    picture.save(file := io.BytesIO(), "PNG", compress_level=0)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def shown(model: Model, made: Sequence[tuple[Latent, list[str]]]) -> list[Json]:
    """Each latent comes with its steps; one that a seed determines needs none."""
    pictures = model.pictures(latent for latent, _ in made)
    return [{"image": data_url(picture), **described(*each)} for picture, each in zip(pictures, made, strict=True)]


def described(latent: Latent, steps: list[str]) -> Json:
    origin = latent.origin
    if "seed" in origin:
        options = "".join(f", {k}={v!r}" for k, v in latent.truncation.model_dump(exclude_defaults=True).items())
        steps = [f"latent = model.latents({origin['seed']!r}, {origin['conditions']!r}{options})[0]"]
    imports = [line for use, line in IMPORTS.items() if any(use in step for step in steps)]
    lines = ["import impasto", *imports, "", f"model = impasto.load({str(latent.space.stored.folder)!r})", *steps]
    python = "\n".join([*lines, "picture = next(model.pictures([latent]))"])
    state = {"cell": Cell.of(latent).model_dump(), "steps": steps}
    return {"state": state, "label": str(latent.label), "python": python, "command": _command(latent)}


def _command(latent: Latent) -> str | None:
    if "seed" not in latent.origin:
        return None
    words = ["impasto", "generate", str(latent.space.stored.folder), "--seeds", str(latent.origin["seed"])]
    for field, value in latent.origin["conditions"].items():
        if isinstance(value, dict):
            value = ",".join(f"{name}:{weight:.10g}" for name, weight in value.items())
        # The command line would read these differently, so only the Python is shown.
        if isinstance(value, list) or re.search(r";[\w -]+=", value or ""):
            return None
        words += ["-c", f"{field}={value}"] if value is not None else []
    for name, value in latent.truncation.model_dump(exclude_defaults=True).items():
        words += [f"--{name}", str(value)]
    return shlex.join([*words, "--out", "pictures"])
