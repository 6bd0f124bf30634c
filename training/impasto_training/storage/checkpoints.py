"""Resume state: every network, statistic and optimiser moment of a recipe, in one safetensors file."""

import json
import os
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save

from impasto_core.errors import ImpastoError
from impasto_core.files import staged
from impasto_training.engine.recipe import Recipe

VERSION = 1


def checkpoint_steps(folder: Path) -> dict[int, Path]:
    return {int(path.stem.removeprefix("step-")): path for path in folder.glob("step-*.safetensors")}


def save_checkpoint(folder: Path, step: int, recipe: Recipe, notes: dict[str, Any]) -> Path:
    """The state after `step` steps. Randomness is a function of the step, so it needs no place here."""
    tensors = recipe.checkpoint_tensors()
    path = folder / f"step-{step:09d}.safetensors"
    with staged(path) as partial:
        header = {"version": str(VERSION), "notes": json.dumps(notes)}
        # The checkpoint before this one is deleted next, so this one must survive a power cut.
        with partial.open("wb") as file:
            file.write(save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, header))
            file.flush()
            os.fsync(file.fileno())
    return path


def read_checkpoint(path: Path) -> tuple[bytes, dict[str, Any]]:
    """The file's contents, and the notes that were saved with it."""
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata()
    except SafetensorError as error:
        raise ImpastoError(f"The checkpoint {path} is damaged ({error}). Delete it to train without it.") from None
    if header["version"] != str(VERSION):
        raise ImpastoError(f"{path} has checkpoint format {header['version']}, not {VERSION}. Upgrade Impasto.")
    return path.read_bytes(), json.loads(header["notes"])


def restore(recipe: Recipe, contents: bytes) -> None:
    recipe.load_checkpoint_tensors(load(contents))
