"""A model's latent space: the arithmetic on tensors from which sampling and all edits are built."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from impasto.truncation import Truncation
from impasto_dataset.fields import Floats
from impasto_dataset.schema import Conditions
from impasto_training.generator import Generator, Renderer
from impasto_training.sampling import centre_of_mass, truncate
from impasto_training.shapes import draw_ratio
from impasto_training.storage.models import StoredModel

CACHED_CENTRES = 1024
# A strong edit could push the aspect ratio anywhere, and a picture must still fit in memory.
MAX_ASPECT = 32


class LatentSpace:
    """Turns conditions into vectors c, maps z and c to w, and renders w as pixels, for one stored model."""

    def __init__(self, stored: StoredModel) -> None:
        self.stored = stored
        self.card = stored.card
        self.generator: Generator = stored.generator
        self.schema = self.generator.schema
        self.render = Renderer(self.generator)
        self._centre_of_bytes = lru_cache(maxsize=CACHED_CENTRES)(self._compute_centre)

    @torch.no_grad()
    def map(self, z: Tensor, c: Tensor, truncation: Truncation) -> Tensor:
        """Map z [N, dimensions] and c [N, schema.width] to the truncated w [N, layers, width]."""
        w = self.generator.map(z, c)
        if truncation.psi == 1:
            return w
        if truncation.centre == "global":
            centres = self.to_device(self.stored.arrays["centre"])
        else:
            centres = torch.stack([self.centre(row) for row in c])
        return truncate(w, centres, truncation.psi, truncation.cutoff)

    def centre(self, c: Tensor) -> Tensor:
        """Return the centre of mass, [layers, width], of one condition vector. Recent results are cached."""
        return self._centre_of_bytes(c.cpu().numpy().tobytes())

    def _compute_centre(self, c_bytes: bytes) -> Tensor:
        c = torch.tensor(np.frombuffer(c_bytes, np.float32))
        return centre_of_mass(self.generator, c)

    def encode_fields(self, conditions: Conditions) -> dict[str, Floats]:
        """Return the vector of each field that `conditions` gives a value."""
        return self.schema.parts(conditions, self.stored.embed)

    def complete(self, given: dict[str, Floats], seed: int) -> Floats:
        """Return the condition vector, [schema.width], that has the `given` fields' vectors.

        Each other field is a wildcard, or the seed's typical value if the model has never seen a wildcard. The
        aspect ratio is never left open, because the picture must be unstretched by it: the seed draws one that suits
        the other fields.
        """
        c = self.schema.join(self.stored.fill_in(seed) | given, 1)
        field = self.schema.aspect
        if field is not None and field.name not in given:
            ratio = draw_ratio(self.stored.arrays, c[0], seed)
            self.schema.split(c)[field.name][:] = field.vectors(np.array([[ratio]]))
        return c[0]

    def aspect_of(self, c: Tensor) -> float:
        """Return the width over the height of a picture with the condition vector c. It is 1 if c states none."""
        field = self.schema.aspect
        if field is None:
            return 1.0
        ratio = field.decode(self.schema.split(c[None].cpu().numpy())[field.name]).item()
        return 1.0 if np.isnan(ratio) else float(np.clip(ratio, 1 / MAX_ASPECT, MAX_ASPECT))

    def with_aspect(self, c: Tensor, ratio: float) -> Tensor:
        """Return the condition vector c with another aspect ratio, or c itself if the model knows no shapes."""
        field = self.schema.aspect
        if field is None:
            return c
        vectors = self.schema.split(c[None].cpu().numpy()) | {field.name: field.vectors(np.array([[ratio]]))}
        return self.to_device(self.schema.join(vectors, 1)[0])

    def encode(self, conditions: Conditions, base: Tensor | None = None) -> Tensor:
        """Return the condition vector of `conditions`. Fields that it does not name keep their values in `base`."""
        given = self.encode_fields(conditions)
        if base is not None:
            named_fields = self.schema.select(conditions).names
            for name, vector in self.schema.split(base[None].cpu().numpy()).items():
                if name not in named_fields:
                    given[name] = vector
        return self.to_device(self.complete(given, seed=0))

    def typical(self, count: int, seed: int, conditions: Conditions | None = None) -> Tensor:
        """Return `count` vectors of `conditions`, with the other fields drawn from the dataset's frequencies."""
        drawn = self.stored.typical(np.random.default_rng(seed), count)
        given = self.encode_fields(conditions or {})
        return self.to_device(self.schema.join(drawn | given, count))

    def to_device(self, array: Floats) -> Tensor:
        """Copy an array to the generator's device."""
        return torch.tensor(array, device=self.generator.device)
