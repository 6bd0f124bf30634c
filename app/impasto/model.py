"""A trained model, as users steer it."""

import json
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from impasto.latents import Latent, stacked
from impasto.truncation import DEFAULT_PSI, Centre, Truncation
from impasto_core.errors import ImpastoError
from impasto_dataset.schema import Conditions, Floats
from impasto_training.generator import Generator, Renderer, batch_size
from impasto_training.hardware import choose_device
from impasto_training.sampling import centre_of_mass, truncate
from impasto_training.settings import Precision
from impasto_training.storage.models import load_model

Seeds = int | Iterable[int]
ConditionsPerSeed = Conditions | Sequence[Conditions] | None
MAPPING_BATCH = 1024


class Model:
    """`schema` lists the fields and their values; `generator` is the network, and `stored` its folder's contents."""

    def __init__(self, path: str | PathLike[str], device: str | None = None, precision: Precision = "auto") -> None:
        self.path = Path(path)
        self.stored = load_model(self.path, choose_device(device), precision)
        self.generator: Generator = self.stored.generator
        self.card, self.schema = self.stored.card, self.generator.schema
        self._render = Renderer(self.generator)
        self._centres = lru_cache(maxsize=1024)(self._find_centre)

    def generate(
        self,
        seeds: Seeds,
        conditions: ConditionsPerSeed = None,
        psi: float = DEFAULT_PSI,
        centre: Centre = "conditional",
        cutoff: int | None = None,
    ) -> list[Image.Image]:
        """One picture for each seed, under one set of conditions or one set for each seed.

        A field left out is a wildcard. Each w moves towards its own condition's centre of mass, or the
        global one: all the way at psi 0, not at all at psi 1.
        """
        return list(self.pictures(self.stream(seeds, conditions, Truncation.of(psi, centre, cutoff))))

    def latents(
        self,
        seeds: Seeds,
        conditions: ConditionsPerSeed = None,
        psi: float = DEFAULT_PSI,
        centre: Centre = "conditional",
        cutoff: int | None = None,
    ) -> list[Latent]:
        """As `generate`, but not yet drawn, so that `impasto.edit` can work on them."""
        return list(self.stream(seeds, conditions, Truncation.of(psi, centre, cutoff)))

    def stream(self, seeds: Seeds, conditions: ConditionsPerSeed, truncation: Truncation) -> Iterator[Latent]:
        """As `latents`, a batch at a time."""
        numbers = _checked(seeds)
        wishes = self._wishes(conditions, len(numbers))
        for start in range(0, len(numbers), MAPPING_BATCH):
            some = list(zip(numbers[start : start + MAPPING_BATCH], wishes[start : start + MAPPING_BATCH], strict=True))
            vectors = [self.schema.join(self.stored.fill_in(seed) | parts, 1) for seed, (_, parts) in some]
            z = self.generator.prior.for_seeds([seed for seed, _ in some]).to(self.generator.device)
            c = self._tensor(np.concatenate(vectors))
            for i, (w, (seed, (wish, _))) in enumerate(zip(self.mapped(z, c, truncation), some, strict=True)):
                yield Latent(self, w, z[i], c[i], truncation, {"seed": seed, "conditions": wish})

    def pictures(self, latents: Iterable[Latent]) -> Iterator[Image.Image]:
        remaining = iter(latents)
        while some := list(islice(remaining, batch_size(self.generator))):
            yield from map(Image.fromarray, self._render(stacked(some)[0]))

    @torch.no_grad()
    def mapped(self, z: Tensor, c: Tensor, truncation: Truncation) -> Tensor:
        """Truncated w, [N, layers, width]."""
        w = self.generator.map(z, c)
        if truncation.psi == 1:
            return w
        if truncation.centre == "global":
            return truncate(w, self._tensor(self.stored.arrays["centre"]), truncation.psi, truncation.cutoff)
        return truncate(w, torch.stack([self.centre(row) for row in c]), truncation.psi, truncation.cutoff)

    def centre(self, c: Tensor) -> Tensor:
        """The centre of mass of one condition vector. Each distinct one is computed once."""
        return self._centres(c.cpu().numpy().tobytes())

    def _find_centre(self, c: bytes) -> Tensor:
        return centre_of_mass(self.generator, torch.tensor(np.frombuffer(c, np.float32)))

    def encode(self, conditions: Conditions, base: Tensor | None = None) -> Tensor:
        """The condition vector. Fields left out come from `base`, or are wildcards."""
        kept = {} if base is None else self.schema.split(base[None].cpu().numpy())
        kept = {name: part for name, part in kept.items() if name not in self.schema.select(conditions).names}
        parts = self.stored.fill_in(0) | kept | self.schema.parts(conditions, self.stored.embed)
        return self._tensor(self.schema.join(parts, 1)[0])

    def typical(self, count: int, seed: int, conditions: Conditions | None = None) -> Tensor:
        """[count, schema.width]: `conditions`, with the other fields drawn from the dataset's frequencies."""
        given = self.schema.parts(conditions or {}, self.stored.embed)
        return self._tensor(self.schema.join(self.stored.typical(np.random.default_rng(seed), count) | given, count))

    def beside(self, kind: str) -> Path:
        """A folder for the user's own things: not inside the model, where DVC would delete it.

        A Hub model's is in the working directory.
        """
        place = self.path.resolve() if self.path.exists() else Path(self.path.as_posix().replace("/", "--")).absolute()
        return place.with_name(f"{place.name}.{kind}")

    def _tensor(self, array: Floats) -> Tensor:
        return torch.tensor(array, device=self.generator.device)

    def _wishes(self, conditions: ConditionsPerSeed, count: int) -> list[tuple[dict[str, Any], dict[str, Floats]]]:
        """For each seed, its conditions as plain JSON values, and encoded."""

        def read(wish: Conditions) -> tuple[dict[str, Any], dict[str, Floats]]:
            parts = self.schema.parts(wish, self.stored.embed)
            return json.loads(json.dumps(dict(wish), default=_plain)), parts

        if conditions is None or isinstance(conditions, Mapping):
            return [read(conditions or {})] * count
        if len(conditions) != count or not all(isinstance(each, Mapping) for each in conditions):
            raise ImpastoError(f"Give conditions as one dictionary, or as {count} of them, one for each seed.")
        return list(map(read, conditions))

    def describe(self) -> str:
        card = self.card
        history = "imported" if card.images_seen is None else f"trained for {card.images_seen / 1000:g} kimg"
        lines = [
            f"{card.resolution} px, {history}{' on synthetic data' * card.synthetic}, fingerprint {card.fingerprint}"
        ]
        for field in self.schema.fields:
            if field.kind == "text":
                frequent = card.tags.get(field.name, [])[:20]
                lines.append(f"{field.name} (any text){': such as ' * bool(frequent)}{', '.join(frequent)}")
            else:
                lines.append(f"{field.name} ({field.kind}): {', '.join([*field.values, 'UNKNOWN'])}")
        if self.schema.fields:
            left_out = "is a wildcard" if card.settings.masking.p else "is drawn from the dataset's frequencies"
            lines.append(f"A field left out {left_out}.")
        return "\n".join(lines)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else dict(value) if isinstance(value, Mapping) else [*value]


def _checked(seeds: Seeds) -> list[int]:
    try:
        numbers = [operator.index(seed) for seed in (seeds if isinstance(seeds, Iterable) else [seeds])]
        if all(0 <= seed < 2**32 for seed in numbers):
            return numbers
    except TypeError:
        pass
    raise ImpastoError(f"Seeds are whole numbers from 0 to {2**32 - 1}, as in seeds=range(8).")
