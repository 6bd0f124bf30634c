"""CORNIA (Ye et al. 2012): blind image quality from a codebook of patches. Lower is better.

The codebook, whitening and regressor are the authors', under their own terms, from a folder that the user names.
"""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
import torch
import torch.nn.functional as F
from torch import Tensor

from impasto_core.errors import ImpastoError
from impasto_dataset.images import Pixels
from impasto_evaluation.metrics.distances import Score
from impasto_evaluation.metrics.looks import GREY, mean_of

FILES = ("CSIQ_codebook_BS7.mat", "CSIQ_whitening_param.mat", "LIVE_soft_svm_model.mat")
PATCH, MAX_PATCHES, CONTRAST_FLOOR = 7, 10_000, 10


def _read(folder: Path) -> dict[str, Any]:
    found, variables = {path.name.lower(): path for path in sorted(folder.rglob("*.mat"))}, dict[str, Any]()
    for name in FILES:
        if name.lower() not in found:
            raise ImpastoError(f"CORNIA needs {name}, which is not in {folder}. Get it from its authors' release.")
        variables |= scipy.io.loadmat(found[name.lower()], simplify_cells=True)
    return variables


class Cornia:
    def __init__(self, folder: Path, device: torch.device) -> None:
        try:
            stored = _read(folder)
            model, scaling, words = stored["soft_model"], stored["soft_scale_param"], stored["codebook0"]
            if model["Parameters"][1] != 0:
                raise ValueError("its regressor is not linear")
            # A linear SVR is one weight vector, into which the features' scaling folds.
            weights = scipy.sparse.csr_array(model["SVs"]).T @ np.ravel(model["sv_coef"])
            weights = np.pad(weights, (0, 2 * words.shape[1] - len(weights)))
            self._bias = float(weights @ scaling[:, 1] - model["rho"])
            parts = (
                stored["M"].reshape(PATCH**2),
                stored["P"] @ (words / (np.linalg.norm(words, axis=0) + 1e-20)),
                weights * scaling[:, 0],
            )
        except ImpastoError:
            raise
        except (KeyError, ValueError, TypeError, IndexError, OSError, scipy.io.matlab.MatReadError) as error:
            raise ImpastoError(f"The files in {folder} are not those of CORNIA's release: {error!r}.") from None
        self._mean, self._words, self._weights = (
            torch.tensor(each, dtype=torch.float32, device=device) for each in parts
        )

    def of(self, picture: Pixels) -> float:
        grey = torch.from_numpy((picture @ GREY).round()).to(self._words.device)
        # The codebook lists a patch column by column, as MATLAB does.
        patches: Tensor = F.unfold(grey.t()[None, None], PATCH)[0].t()
        patches = patches[torch.randperm(len(patches), generator=torch.Generator().manual_seed(0))[:MAX_PATCHES]]
        patches = (patches - patches.mean(dim=1, keepdim=True)) / (
            patches.var(dim=1, keepdim=True) + CONTRAST_FLOOR
        ).sqrt()
        responses = (patches - self._mean) @ self._words
        return float(torch.cat([responses.amax(dim=0), -responses.amin(dim=0)]).relu() @ self._weights) + self._bias

    def __call__(self, pixels: Pixels) -> Score:
        return mean_of(np.array([self.of(picture) for picture in pixels]))
