"""Resume state: every network, statistic and optimiser moment of a recipe, in one safetensors file."""

import json
import os
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from impasto_dataset.errors import ImpastoError
from impasto_dataset.files import staged
from impasto_training.recipe import Recipe

VERSION = 1


def checkpoint_steps(folder: Path) -> dict[int, Path]:
    return {int(path.stem.removeprefix("step-")): path for path in folder.glob("step-*.safetensors")}


def save_checkpoint(folder: Path, step: int, recipe: Recipe, notes: dict[str, Any]) -> Path:
    """The state after `step` steps. Randomness is a function of the step, so it needs no place here."""
    tensors = {f"state/{name}": tensor for name, tensor in recipe.state.state_dict().items()}
    for network, optimizer in recipe.optimizers.items():
        for name, parameter in recipe.state.get_submodule(network).named_parameters():
            moments = optimizer.state.get(parameter, {})
            tensors |= {f"optimizer/{network}.{name}/{key}": moment for key, moment in moments.items()}
    path = folder / f"step-{step:09d}.safetensors"
    with staged(path) as partial:
        header = {"version": str(VERSION), "notes": json.dumps(notes)}
        save_file({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, partial, header)
        # The checkpoint before this one is deleted next, so this one must survive a power cut.
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
    return path


def load_checkpoint(path: Path, recipe: Recipe) -> dict[str, Any]:
    """Restore `recipe`, and return the notes that were saved with it."""
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata()
        tensors = load_file(path)
    except SafetensorError as error:
        raise ImpastoError(f"The checkpoint {path} is damaged ({error}). Delete it to train without it.") from None
    if header["version"] != str(VERSION):
        raise ImpastoError(f"{path} has checkpoint format {header['version']}, not {VERSION}. Upgrade Impasto.")
    recipe.state.load_state_dict({name: tensors.pop(f"state/{name}") for name in recipe.state.state_dict()})
    for full_name, saved in tensors.items():
        _, name, key = full_name.split("/")
        parameter = recipe.state.get_parameter(name)
        # Fused Adam reads a moment in its parameter's memory order.
        moment = saved.to(parameter.device, copy=True) if key == "step" else torch.empty_like(parameter).copy_(saved)
        recipe.optimizers[name.partition(".")[0]].state[parameter][key] = moment
    return json.loads(header["notes"])
