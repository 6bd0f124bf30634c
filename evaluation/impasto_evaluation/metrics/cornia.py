"""CORNIA (Ye et al. 2012): a no-reference measure of image quality, from a codebook of patches. Lower is better.

The codebook, the whitening and the regressor are the authors', under their own terms. They are read from a folder that
the user names.
"""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
import torch
import torch.nn.functional as F

from impasto_core.errors import ImpastoError
from impasto_dataset.images import Pixels
from impasto_evaluation.metrics.no_reference import GREY_WEIGHTS
from impasto_evaluation.score import Score

FILES = ("CSIQ_codebook_BS7.mat", "CSIQ_whitening_param.mat", "LIVE_soft_svm_model.mat")
PATCH_SIDE = 7
MAX_PATCHES = 10_000
# This is added to a patch's variance, so that normalising a flat patch does not amplify its noise.
CONTRAST_FLOOR = 10
LIBSVM_LINEAR_KERNEL = 0


class Cornia:
    """Scores pictures with the authors' released codebook and support vector regressor."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        paths = _find_files(folder)
        try:
            variables: dict[str, Any] = {}
            for path in paths:
                variables |= scipy.io.loadmat(path, simplify_cells=True)
            patch_mean = variables["M"].reshape(PATCH_SIDE**2)
            codebook = variables["codebook0"]
            whitened_codebook = variables["P"] @ (codebook / (np.linalg.norm(codebook, axis=0) + 1e-20))
            weights, self._bias = _linear_regressor(variables, feature_count=2 * codebook.shape[1])
        except (KeyError, ValueError, TypeError, IndexError, OSError, scipy.io.matlab.MatReadError) as error:
            raise ImpastoError(f"The files in {folder} are not those of CORNIA's release: {error!r}.") from None
        self._patch_mean = torch.tensor(patch_mean, dtype=torch.float32, device=device)
        self._codebook = torch.tensor(whitened_codebook, dtype=torch.float32, device=device)
        self._weights = torch.tensor(weights, dtype=torch.float32, device=device)

    def __call__(self, pixels: Pixels) -> Score:
        """Return the mean score of pictures [N, H, W, 3]."""
        return Score.of_mean(np.array([self.score_picture(picture) for picture in pixels]))

    def score_picture(self, picture: Pixels) -> float:
        """Return the score of one picture [H, W, 3]."""
        grey = torch.from_numpy((picture @ GREY_WEIGHTS).round()).to(self._codebook.device)
        # The codebook lists a patch column by column, as MATLAB does.
        patches = F.unfold(grey.t()[None, None], PATCH_SIDE)[0].t()
        chosen = torch.randperm(len(patches), generator=torch.Generator().manual_seed(0))[:MAX_PATCHES]
        patches = patches[chosen]

        contrast = (patches.var(dim=1, keepdim=True) + CONTRAST_FLOOR).sqrt()
        normalised = (patches - patches.mean(dim=1, keepdim=True)) / contrast
        responses = (normalised - self._patch_mean) @ self._codebook
        # Soft assignment with max pooling keeps each codeword's strongest positive and negative response.
        features = torch.cat([responses.amax(dim=0), -responses.amin(dim=0)]).relu()
        return float(features @ self._weights) + self._bias


def _find_files(folder: Path) -> list[Path]:
    """Return the three released files, wherever they lie under `folder` and in any letter case."""
    by_name = {path.name.lower(): path for path in sorted(folder.rglob("*.mat"))}
    for name in FILES:
        if name.lower() not in by_name:
            raise ImpastoError(f"CORNIA needs {name}, which is not in {folder}. Get it from its authors' release.")
    return [by_name[name.lower()] for name in FILES]


def _linear_regressor(variables: dict[str, Any], feature_count: int) -> tuple[np.ndarray, float]:
    """Reduce the stored LIBSVM model, together with the scaling of its inputs, to one weight vector and a bias."""
    model = variables["soft_model"]
    kernel_type = model["Parameters"][1]
    if kernel_type != LIBSVM_LINEAR_KERNEL:
        raise ValueError("its regressor is not linear")
    weights = scipy.sparse.csr_array(model["SVs"]).T @ np.ravel(model["sv_coef"])
    # The sparse matrix omits trailing features that no support vector uses.
    weights = np.pad(weights, (0, feature_count - len(weights)))
    gains, offsets = variables["soft_scale_param"].T
    return weights * gains, float(weights @ offsets - model["rho"])
