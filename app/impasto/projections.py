"""Opening the `projected_w.npz` that NVIDIA's projector.py writes, as latents."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from impasto.latents import MAX_EDITED_LATENTS, Latent
from impasto.model import Model
from impasto_core.errors import ImpastoError


def open_projection(model: Model, path: Path) -> list[Latent]:
    """Return a latent for each w in the file's array `w`, which is [N, layers, width].

    The file has no z and no conditions. Each latent takes those of seed 0, and all else counts as its offset.
    """
    (base,) = model.latents(0, psi=1)
    layers, width = base.w.shape
    try:
        with np.load(path, allow_pickle=False) as arrays:
            if arrays.zip.getinfo("w.npy").file_size > MAX_EDITED_LATENTS * base.w.nbytes:
                raise ValueError(f"it holds more than {MAX_EDITED_LATENTS:,} latents")
            w = arrays["w"].astype(np.float32)
    except (OSError, ValueError, KeyError, TypeError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise ImpastoError(f"{path} is no .npz with an array of latents called w ({error}).") from None

    if w.shape[-2:] != (layers, width) or w.ndim > 3 or w.size == 0 or not np.isfinite(w).all():
        raise ImpastoError(
            f"The w in {path} has the shape {list(w.shape)}, and this model takes finite ones of "
            f"[N, {layers}, {width}]. Use the model into which it was projected."
        )
    origin = {"edit": "projection", "file": path.name}
    return [replace(base, w=model.space.to_device(row), origin=origin) for row in w.reshape(-1, layers, width)]
