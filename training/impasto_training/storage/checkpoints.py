"""Resume state: every network, statistic and optimiser moment of a recipe, in one safetensors file."""

import glob
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save

from impasto_core.errors import ImpastoError
from impasto_core.files import digest, staged, write_json
from impasto_core.settings import Settings
from impasto_core.state import exclusive, state_path
from impasto_dataset.dataset import Dataset
from impasto_training.recipes.base import Recipe
from impasto_training.settings import TrainSettings

VERSION = 1


class Run(Settings):
    """run.json: all that decides a run's course. Its length and its devices do not, so both can change."""

    dataset: str
    settings: TrainSettings
    code: str | None


@contextmanager
def run_folder(name: str, settings: TrainSettings, dataset: Dataset, code: str | None) -> Iterator[Path]:
    """The state folder of this very run. Any other data or settings get another, and leave this one alone."""
    endless = {"kimg": 0, "devices": 1, "micro_batch": None, "ada": settings.ada.model_copy(update={"stop_at": None})}
    settings = settings.model_copy(update=endless | {"network": settings.network.sized(dataset.resolution)})
    run = Run(dataset=dataset.fingerprint, settings=settings, code=code)
    key = f"{name}-{digest(run.model_dump())}"
    # Comparing parsed settings, not hashes, finds a run that began before some setting existed.
    for record in state_path("checkpoints", key).parent.glob(f"{glob.escape(name)}-{'?' * 16}/run.json"):
        with suppress(ValueError):
            if Run.model_validate_json(record.read_bytes()) == run:
                key = record.parent.name
    with exclusive("checkpoints", key) as folder:
        write_json(folder / "run.json", run.model_dump())
        yield folder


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
    tensors = load(contents)
    recipe.state.load_state_dict({name: tensors.pop(f"state/{name}") for name in recipe.state.state_dict()})
    for full_name, saved in tensors.items():
        _, name, key = full_name.split("/")
        parameter = recipe.state.get_parameter(name)
        # Fused Adam reads a moment in its parameter's memory order.
        moment = saved.to(parameter.device, copy=True) if key == "step" else torch.empty_like(parameter).copy_(saved)
        recipe.optimizers[name.partition(".")[0]].state[parameter][key] = moment
