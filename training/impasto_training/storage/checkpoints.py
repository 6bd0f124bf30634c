"""The format of a checkpoint: every network, statistic and optimiser moment of a recipe, in one safetensors file.

Randomness is a function of the step, so no random state is stored.
"""

import json
import os
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from impasto_core.files import staged
from impasto_core.formats import Format, Header


def _upgrade_version_1(header: Header) -> Header:
    return header | {"checksum": None}


CHECKPOINT = Format("checkpoint", 2, migrations={1: _upgrade_version_1})
FILE_NAME = re.compile(r"step-(\d+)\.safetensors")


class DamagedCheckpoint(Exception):
    """A checkpoint is not as it was written."""


@dataclass(frozen=True)
class Checkpoint:
    """The state after `step` steps. `tensors` are as `Recipe.checkpoint_tensors` gave them, and `notes` is any JSON."""

    step: int
    path: Path
    tensors: dict[str, Tensor]
    notes: dict[str, Any]


def checkpoint_path(folder: Path, step: int) -> Path:
    """Return where a run's folder has the checkpoint after `step` steps."""
    return folder / f"step-{step:09d}.safetensors"


def checkpoint_paths(folder: Path) -> dict[int, Path]:
    """Return the checkpoints in a run's folder by their steps, in order. Other files are passed over."""
    paths = {}
    for path in folder.glob("step-*"):
        match = FILE_NAME.fullmatch(path.name)
        if match and path.is_file():
            paths[int(match[1])] = path
    return dict(sorted(paths.items()))


def write_checkpoint(folder: Path, step: int, tensors: Mapping[str, Tensor], notes: dict[str, Any]) -> Path:
    """Write the state after `step` steps into a run's folder, and return the file's path."""
    on_host = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    notes_text = json.dumps(notes)
    header = {"version": str(CHECKPOINT.version), "notes": notes_text, "checksum": _checksum(on_host, notes_text)}
    path = checkpoint_path(folder, step)
    with staged(path) as partial, partial.open("wb") as file:
        file.write(safetensors.torch.save(on_host, header))
        # An older checkpoint is deleted next, so this one must survive a power cut.
        file.flush()
        os.fsync(file.fileno())
    return path


def read_checkpoint(step: int, path: Path) -> Checkpoint:
    """Read a checkpoint whole, or raise DamagedCheckpoint."""
    try:
        with safe_open(path, "pt") as file:
            stored = file.metadata()
        tensors = safetensors.torch.load(path.read_bytes())
        version = int(stored["version"])
        notes = json.loads(stored["notes"])
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise DamagedCheckpoint(str(error)) from None

    checksum = CHECKPOINT.upgrade(stored, version, path).get("checksum")
    if checksum is None and _has_blank_weight(tensors):
        raise DamagedCheckpoint("some of its weights are all zeros")
    if checksum is not None and checksum != _checksum(tensors, stored["notes"]):
        raise DamagedCheckpoint("its contents do not match their checksum")
    return Checkpoint(step=step, path=path, tensors=tensors, notes=notes)


def _checksum(tensors: Mapping[str, Tensor], notes_text: str) -> str:
    checksum = zlib.crc32(notes_text.encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(name.encode(), checksum)
        checksum = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, checksum)
    return f"{checksum:08x}"


def _has_blank_weight(tensors: Mapping[str, Tensor]) -> bool:
    """Notice zeroed data in a checkpoint of version 1, which has no checksum. No layer's weight is all zeros."""
    return any(name.endswith(".weight") and not tensor.any() for name, tensor in tensors.items())
