"""Pretrained features of pictures, with those of a dataset cached."""

import io
import pickle
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from impasto_dataset.conditions import Indices
from impasto_dataset.dataset import Dataset
from impasto_dataset.errors import ImpastoError
from impasto_dataset.files import content_digest, digest, weights_identity
from impasto_dataset.images import Pixels
from impasto_dataset.schema import Floats
from impasto_dataset.state import cached
from impasto_evaluation.settings import FeatureSettings
from impasto_training.hardware import choose_dtype

DINOV2 = "facebook/dinov2-small"
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
Network = Callable[[Tensor], Tensor]


class Extractor:
    """Maps pictures to feature vectors."""

    def __init__(self, settings: FeatureSettings, device: torch.device) -> None:
        self.settings, self.device = settings, device
        self.is_inception = settings.extractor == "inception"
        self.dtype = torch.float32 if self.is_inception else choose_dtype("auto", device)

    def metric_name(self, inception_name: str) -> str:
        """A plain name such as `fid` means Inception; any other extractor names itself and its input size."""
        if self.is_inception:
            return inception_name
        return f"{inception_name.replace('fid', 'fd')}_{self.settings.extractor.replace('-', '_')}_{self.settings.size}"

    @cached_property
    def _network(self) -> Network:
        """Takes uint8 [N, 3, H, W]."""
        try:
            return self._inception() if self.is_inception else self._dinov2()
        except (OSError, ValueError, RuntimeError, pickle.UnpicklingError) as error:
            raise ImpastoError(
                f"The weights of {self.settings.extractor} could not be loaded: {str(error).splitlines()[0]} "
                "Check the network, or set evaluate.features.weights to a local copy."
            ) from None

    def _inception(self) -> Network:
        from torch_fidelity.feature_extractor_inceptionv3 import URL_INCEPTION_V3, FeatureExtractorInceptionV3

        # torch-fidelity would run any code in a weights file, so it gets a copy that holds tensors alone.
        if self.settings.weights:
            weights = torch.load(self.settings.weights, weights_only=True)
        else:
            weights = torch.hub.load_state_dict_from_url(URL_INCEPTION_V3, check_hash=True, weights_only=True)
        tensors = io.BytesIO()
        torch.save(weights, tensors)
        tensors.seek(0)
        network = FeatureExtractorInceptionV3("inception-v3-compat", ["2048"], tensors).to(self.device)
        return lambda images: network(images)[0]

    def _dinov2(self) -> Network:
        from transformers import Dinov2Model
        from transformers.utils import logging

        logging.disable_progress_bar()
        network = Dinov2Model.from_pretrained(self.settings.weights or DINOV2, use_safetensors=True)
        network.to(self.device)
        mean, std = (255 * torch.tensor(v, device=self.device)[:, None, None] for v in (IMAGENET_MEAN, IMAGENET_STD))

        def class_token(images: Tensor) -> Tensor:
            resized = F.interpolate(images.float(), self.settings.size, mode="bicubic", antialias=True)
            with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
                return network((resized.clamp(0, 255) - mean) / std).pooler_output

        return class_token

    def __call__(self, count: int, pictures: Callable[[Indices], Pixels], label: str) -> Floats:
        """[count, width] for the pictures numbered from 0, which `pictures` supplies batch by batch."""
        network, parts = self._network, []
        batch = 128 if self.device.type == "cuda" else 64
        with torch.no_grad(), tqdm(desc=label, total=count, unit="img", disable=None) as progress:
            for numbers in np.split(np.arange(count), range(batch, count, batch)):
                images = torch.from_numpy(pictures(numbers)).to(self.device).permute(0, 3, 1, 2)
                parts.append(network(images).float().cpu().numpy())
                progress.update(len(numbers))
        return np.concatenate(parts)

    def of_dataset(self, dataset: Dataset) -> Floats:
        """Cached by the pictures alone, so that new labels or thresholds reuse them."""
        weights = self.settings.weights and weights_identity(self.settings.weights)
        pixels = dataset.items["image_digest"].to_pylist()
        key = digest(pixels, self.metric_name("fid"), weights, self.dtype, content_digest(Path(__file__)))
        path = cached("features", f"{key}.npy", lambda path: np.save(path, self(len(dataset), dataset.images, "Real")))
        return np.load(path)
