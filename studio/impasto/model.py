"""A trained model, as users steer it."""

import json
import math
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from PIL import Image, PngImagePlugin
from torch import Tensor

from impasto import DEFAULT_PSI
from impasto_dataset.errors import ImpastoError
from impasto_dataset.files import staged
from impasto_dataset.schema import Conditions, Floats
from impasto_training.generator import batch_size, render
from impasto_training.hardware import choose_device
from impasto_training.sampling import centre_of_mass, truncate
from impasto_training.store import load_model

Wishes = Conditions | Sequence[Conditions] | None


class Model:
    """`schema` lists the fields and their values; `generator` is the network."""

    def __init__(self, path: str | PathLike[str], device: str | None = None) -> None:
        self._stored = load_model(Path(path), choose_device(device))
        self.generator, self.card = self._stored.generator, self._stored.card
        self.schema = self.generator.schema
        self._centre = lru_cache(maxsize=1024)(self._find_centre)

    def generate(
        self, seeds: int | Iterable[int], conditions: Wishes = None, psi: float = DEFAULT_PSI
    ) -> list[Image.Image]:
        """One picture for each seed, under one set of conditions or one set for each seed.

        A field left out is a wildcard. Each w moves towards its own condition's centre of mass: all the
        way at psi 0, not at all at psi 1.
        """
        return list(self._pictures(_checked(seeds), conditions, psi))

    def save(
        self,
        folder: str | PathLike[str],
        seeds: int | Iterable[int],
        conditions: Wishes = None,
        psi: float = DEFAULT_PSI,
    ) -> list[Path]:
        """As `generate`, but write seed0000.png and so on, holding one batch in memory at a time."""
        numbers = _checked(seeds)
        paths = [Path(folder, f"seed{seed:04d}.png") for seed in numbers]
        if len(set(paths)) < len(paths):
            raise ImpastoError("A seed appears twice, so one picture would replace the other. Use two folders.")
        for path in filter(Path.exists, paths):
            if not _is_ours(path):
                raise ImpastoError(f"{path} exists and Impasto did not write it. Choose another folder.")
        notes = PngImagePlugin.PngInfo()
        notes.add_text("impasto", json.dumps({"model": self.card.fingerprint, "synthetic_data": self.card.synthetic}))
        for path, picture in zip(paths, self._pictures(numbers, conditions, psi), strict=True):
            with staged(path) as partial:
                picture.save(partial, pnginfo=notes, compress_level=1)
        return paths

    def _pictures(self, seeds: list[int], conditions: Wishes, psi: float) -> Iterator[Image.Image]:
        if not math.isfinite(psi):
            raise ImpastoError(f"psi is {psi}. Give a number, usually from 0 to 1.")
        parts = self._encode(conditions, len(seeds))
        size = batch_size(self.generator)
        for start in range(0, len(seeds), size):
            some = seeds[start : start + size]
            c = np.concatenate(list(map(self._vector, parts[start : start + size], some)))
            yield from map(Image.fromarray, render(self.generator, self._latents(some, c, psi)))

    def _encode(self, conditions: Wishes, count: int) -> list[dict[str, Floats]]:
        if conditions is None or isinstance(conditions, Mapping):
            return [self.schema.parts(conditions or {}, self._stored.embed)] * count
        if len(conditions) != count or not all(isinstance(each, Mapping) for each in conditions):
            raise ImpastoError(f"Give conditions as one dictionary, or as {count} of them, one for each seed.")
        return [self.schema.parts(each, self._stored.embed) for each in conditions]

    def _vector(self, parts: dict[str, Floats], seed: int) -> Floats:
        return self.schema.join(self._stored.fill_in(seed) | parts, 1)

    @torch.no_grad()
    def _latents(self, seeds: list[int], c: Floats, psi: float) -> Tensor:
        device = self.generator.device
        w = self.generator.map(self.generator.prior.for_seeds(seeds).to(device), torch.from_numpy(c).to(device))
        return w if psi == 1 else truncate(w, torch.stack([self._centre(row.tobytes()) for row in c]), psi)

    def _find_centre(self, c: bytes) -> Tensor:
        return centre_of_mass(self.generator, torch.tensor(np.frombuffer(c, np.float32)))


def _is_ours(path: Path) -> bool:
    with suppress(OSError), Image.open(path, formats=["PNG"]) as picture:
        return "impasto" in picture.info
    return False


def _checked(seeds: int | Iterable[int]) -> list[int]:
    try:
        numbers = [operator.index(seed) for seed in (seeds if isinstance(seeds, Iterable) else [seeds])]
        if all(0 <= seed < 2**32 for seed in numbers):
            return numbers
    except TypeError:
        pass
    raise ImpastoError(f"Seeds are whole numbers from 0 to {2**32 - 1}, as in seeds=range(8).")
