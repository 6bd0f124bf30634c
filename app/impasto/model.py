"""A trained model, which turns seeds and conditions into pictures."""

import base64
import html
import io
import json
import logging
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from impasto.latents import Latent
from impasto.output.drawing import draw
from impasto.output.scaling import Scaling, Size, UpscalerPath
from impasto.space import LatentSpace
from impasto.truncation import DEFAULT_PSI, Centre, Truncation
from impasto_core.errors import ImpastoError
from impasto_dataset.fields import ASPECT, AnyField, Floats
from impasto_dataset.schema import Conditions
from impasto_training.hardware import choose_device
from impasto_training.settings import Precision
from impasto_training.storage.history import kept_models
from impasto_training.storage.locating import find_model, is_repository, split_version
from impasto_training.storage.models import load_model

log = logging.getLogger("impasto")

Seeds = int | Iterable[int]
Aspect = str | float
ConditionsPerSeed = Conditions | Sequence[Conditions] | None

MAPPING_BATCH = 1024
MAX_SEED = 2**32 - 1
DESCRIBED_TAGS = 20
# A notebook shows this many seeds of a model, at this size.
PREVIEW_SEEDS = 8
PREVIEW_SIDE = 128


@dataclass(frozen=True)
class _Request:
    """One seed's conditions, both as JSON values for the picture's record and as each field's vector."""

    conditions: dict[str, Any]
    vectors: dict[str, Floats]


class Model:
    """A trained model, as `impasto.load` returns it.

    `schema` lists its fields and their values, `card` holds the contents of its model.json, `generator` is the
    network, and `space` works on the tensors z, c and w.
    """

    def __init__(self, path: str | PathLike[str], device: str | None = None, precision: Precision = "auto") -> None:
        self.path = Path(path)
        self._precision = precision
        self.stored = load_model(self.path, choose_device(device), precision)
        self.space = LatentSpace(self.stored)
        self.card = self.space.card
        self.generator = self.space.generator
        self.schema = self.space.schema

    def generate(
        self,
        seeds: Seeds,
        conditions: ConditionsPerSeed = None,
        psi: float = DEFAULT_PSI,
        centre: Centre = "conditional",
        cutoff: int | None = None,
        *,
        aspect: Aspect | None = None,
        size: Size | None = None,
        upscaler: UpscalerPath | None = None,
    ) -> list[Image.Image]:
        """Draw one picture for each seed.

        `conditions` is one dictionary for all seeds, or a list with one for each seed. A field left out is a
        wildcard. Truncation moves each w towards a centre of mass: all the way at `psi` 0, and not at all at 1.
        The `centre` is that of the picture's own condition or the global one, and with a `cutoff` only that many of
        the first layers move.

        A model that has learnt shapes takes an `aspect` ratio, such as `"3:2"` or `1.5`, which is short for the
        condition of that name. `size` and `upscaler` scale the pictures, as in `pictures`.
        """
        latents = self.stream(seeds, _add_aspect(conditions, aspect), Truncation.of(psi, centre, cutoff))
        return list(self.pictures(latents, size, upscaler))

    def latents(
        self,
        seeds: Seeds,
        conditions: ConditionsPerSeed = None,
        psi: float = DEFAULT_PSI,
        centre: Centre = "conditional",
        cutoff: int | None = None,
        *,
        aspect: Aspect | None = None,
    ) -> list[Latent]:
        """Return the latents of the pictures that `generate` would draw, so that `impasto.edit` can work on them."""
        return list(self.stream(seeds, _add_aspect(conditions, aspect), Truncation.of(psi, centre, cutoff)))

    def stream(self, seeds: Seeds, conditions: ConditionsPerSeed, truncation: Truncation) -> Iterator[Latent]:
        """Yield the latent of each seed, holding only one batch of them in memory."""
        all_seeds = _check_seeds(seeds)
        all_requests = self._read_requests(conditions, len(all_seeds))
        for start in range(0, len(all_seeds), MAPPING_BATCH):
            batch = slice(start, start + MAPPING_BATCH)
            yield from self._map_batch(all_seeds[batch], all_requests[batch], truncation)

    def _map_batch(self, seeds: list[int], requests: list[_Request], truncation: Truncation) -> Iterator[Latent]:
        vectors = [self.space.complete(request.vectors, seed) for seed, request in zip(seeds, requests, strict=True)]
        c = self.space.to_device(np.stack(vectors))
        z = self.generator.prior.for_seeds(seeds).to(self.generator.device)
        w = self.space.map(z, c, truncation)
        for index, seed in enumerate(seeds):
            origin = {"seed": seed, "conditions": requests[index].conditions}
            yield Latent(self.space, w[index], z[index], c[index], truncation, origin)

    def _read_requests(self, conditions: ConditionsPerSeed, seed_count: int) -> list[_Request]:
        """Check and encode the conditions, and return one request for each seed."""
        if conditions is None or isinstance(conditions, Mapping):
            return [self._read_request(conditions or {})] * seed_count
        if len(conditions) != seed_count or not all(isinstance(entry, Mapping) for entry in conditions):
            raise ImpastoError(f"Give conditions as one dictionary, or as {seed_count} of them, one for each seed.")
        return [self._read_request(entry) for entry in conditions]

    def _read_request(self, conditions: Conditions) -> _Request:
        vectors = self.space.encode_fields(conditions)
        as_json = json.loads(json.dumps(dict(conditions), default=_to_json_value))
        return _Request(as_json, vectors)

    def pictures(
        self, latents: Iterable[Latent], size: Size | None = None, upscaler: UpscalerPath | None = None
    ) -> Iterator[Image.Image]:
        """Draw the picture of each latent, a batch at a time.

        `size` is the length of the longer side in pixels, or a width and height that the picture must fit in.
        `upscaler` is the safetensors file of a super-resolution network, which enlarges the picture first.
        """
        return draw(self.space, latents, Scaling.of(size, upscaler))

    def beside(self, kind: str) -> Path:
        """Return the folder `MODEL.kind`, for things of the user's that must outlast a new training.

        It lies next to the model's own folder, or in the working directory for a model from Hugging Face. All the
        snapshots and earlier models of one name share it.
        """
        home = self._home()
        return home.with_name(f"{home.name}.{kind}")

    def _home(self) -> Path:
        """Return the folder that the model's name stands for, without its version."""
        base, version = split_version(self.path)
        if base.exists():
            return base.resolve()
        if is_repository(base):
            return Path(base.as_posix().replace("/", "--")).absolute()
        if version is None:
            # A bare fingerprint has the name under which the model is kept.
            names = (kept.name for kept in kept_models() if kept.card.fingerprint == self.card.fingerprint)
            return Path("models", next(names, self.stored.folder.name)).resolve()
        return base.resolve()

    def with_fingerprint(self, fingerprint: str) -> "Model":
        """Return the model with this fingerprint, as a picture or a direction names the one that made it.

        That is an earlier model or a snapshot which the project keeps, or else this model.
        """
        if fingerprint == self.card.fingerprint or find_model(fingerprint) is None:
            return self
        base, _ = split_version(self.path)
        path = base.with_name(f"{base.name}@{fingerprint}")
        log.info(f"This was made with {path}, which is used in place of {self.path}.")
        return Model(path, str(self.generator.device), self._precision)

    def describe(self) -> str:
        """Return a few lines on the model's size, its history, and the values that each field takes."""
        lines = [self._describe_history()]
        if self.card.warm_starts:
            lines.append(f"It was {self.card.describe_warm_starts()}.")
        lines += [self._describe_field(field) for field in self.schema.fields]
        if self.schema.fields:
            if self.card.settings.masking.p > 0:
                lines.append("A field left out is a wildcard.")
            else:
                lines.append("A field left out is drawn from the dataset's frequencies.")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Model {self.path}: {self._describe_history()}>"

    def _repr_html_(self) -> str:
        """A notebook shows the description above the pictures of the first seeds."""
        tags = []
        for seed, picture in enumerate(self.generate(range(PREVIEW_SEEDS), size=PREVIEW_SIDE)):
            file = io.BytesIO()
            picture.save(file, "PNG")
            encoded = base64.b64encode(file.getvalue()).decode()
            tags.append(f'<img alt="Seed {seed}" src="data:image/png;base64,{encoded}">')
        return f"<pre>{html.escape(self.describe())}</pre><p>{' '.join(tags)}</p>"

    def _describe_history(self) -> str:
        card = self.card
        history = "imported" if card.images_seen is None else f"trained for {card.images_seen / 1000:g} kimg"
        if card.synthetic:
            history += " on synthetic data"
        return f"{card.resolution} px, {history}, fingerprint {card.fingerprint}"

    def _describe_field(self, field: AnyField) -> str:
        if field.kind == "number":
            return f"{field.name} (number): from {field.spell(field.lowest)} to {field.spell(field.highest)}, UNKNOWN"
        if field.kind != "text":
            return f"{field.name} ({field.kind}): {', '.join([*field.values, 'UNKNOWN'])}"
        frequent_tags = self.card.tags.get(field.name, [])[:DESCRIBED_TAGS]
        if frequent_tags:
            return f"{field.name} (any text): such as {', '.join(frequent_tags)}"
        return f"{field.name} (any text)"


def _add_aspect(conditions: ConditionsPerSeed, aspect: Aspect | None) -> ConditionsPerSeed:
    """Return the conditions with an aspect ratio for every seed that has none of its own."""
    if aspect is None:
        return conditions
    if conditions is None or isinstance(conditions, Mapping):
        return {ASPECT: aspect, **(conditions or {})}
    return [{ASPECT: aspect, **entry} for entry in conditions]


def _to_json_value(value: Any) -> Any:
    """Convert a NumPy number, or a mapping or collection that `json` does not know, to Python's plain type."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return dict(value)
    return list(value)


def _check_seeds(seeds: Seeds) -> list[int]:
    """Return one seed or several as a list of integers, raising an ImpastoError for anything else."""
    error = ImpastoError(f"Seeds are whole numbers from 0 to {MAX_SEED}, as in seeds=range(8).")
    if not isinstance(seeds, Iterable):
        seeds = [seeds]
    try:
        numbers = [operator.index(seed) for seed in seeds]
    except TypeError:
        raise error from None
    if not all(0 <= seed <= MAX_SEED for seed in numbers):
        raise error
    return numbers
