"""Pretrained features of pictures, with those of a dataset cached."""

import io
import pickle
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from torch import Tensor
from tqdm import tqdm

from impasto_core.errors import ImpastoError
from impasto_core.files import content_digest, digest, weights_identity
from impasto_core.state import cached, state_path
from impasto_dataset.conditions import Indices
from impasto_dataset.dataset import Dataset
from impasto_dataset.images import Pixels
from impasto_dataset.schema import Floats
from impasto_evaluation.settings import FeatureSettings
from impasto_training.engine.distributed import SINGLE_PROCESS, ProcessGroup
from impasto_training.hardware import choose_dtype
from impasto_training.pretrained.imagenet import IMAGENET_MEAN, IMAGENET_STD
from impasto_training.pretrained.resnet import ResNet

DINOV2 = "facebook/dinov2-small"
Network = Callable[[Tensor], Tensor]


class Extractor:
    """Maps pictures to feature vectors. The processes of `world` share the batches, and each gets all results."""

    def __init__(self, settings: FeatureSettings, device: torch.device, world: ProcessGroup = SINGLE_PROCESS) -> None:
        self.settings, self.device, self.world = settings, device, world
        self.is_inception = settings.extractor == "inception"
        self.dtype = torch.float32 if self.is_inception else choose_dtype("auto", device)
        self.class_weights: Floats | None = None

    def metric_name(self, inception_name: str) -> str:
        """A plain name such as `fid` means Inception; any other extractor names itself and its input size."""
        if self.is_inception:
            return inception_name
        return f"{inception_name.replace('fid', 'fd')}_{self.settings.extractor.replace('-', '_')}_{self.settings.size}"

    @cached_property
    def network(self) -> Network:
        """Takes uint8 [N, 3, H, W]. Loading Inception also sets `class_weights`, [classes, width]."""
        try:
            return {"inception": self._inception, "dinov2-small": self._dinov2, "resnet50": self._resnet}[
                self.settings.extractor
            ]()
        except (OSError, ValueError, RuntimeError, pickle.UnpicklingError, SafetensorError) as error:
            raise ImpastoError(
                f"The weights of {self.settings.extractor} could not be loaded: {str(error).splitlines()[0]} "
                "Check the network, or set `weights` to a local copy."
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
        self.class_weights = network.fc.weight.detach().cpu().numpy()
        return lambda images: network(images)[0]

    def _resnet(self) -> Network:
        network = ResNet("resnet50", self.settings.weights, 4, self.device, self.dtype)
        return lambda images: network(images / 127.5 - 1, self.settings.size)[-1].float().mean(dim=(2, 3))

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
        network, parts = self.network, []
        batch = 128 if self.device.type == "cuda" else 64
        batches = np.split(np.arange(count), range(batch, count, batch))
        with (
            torch.no_grad(),
            tqdm(desc=label, total=count, unit="img", disable=None if self.world.is_first else True) as progress,
        ):
            for numbers in batches[self.world.share(len(batches))]:
                images = torch.from_numpy(pictures(numbers)).to(self.device).permute(0, 3, 1, 2)
                parts.append(network(images).float().cpu())
                progress.update(len(numbers) * self.world.size)
        return self.world.concatenate(parts).numpy()

    def of_dataset(self, dataset: Dataset) -> Floats:
        """Cached by the pictures alone, so that new labels or thresholds reuse them."""
        weights = self.settings.weights and weights_identity(self.settings.weights)
        pixels = dataset.items["image_digest"].to_pylist()
        key = digest(pixels, self.metric_name("fid"), weights, self.dtype, content_digest(Path(__file__)))
        path = state_path("features", f"{key}.npy")
        if not self.world.any(not path.exists()):
            return np.load(path)
        features = self(len(dataset), dataset.images, "Real")
        cached("features", path.name, lambda path: np.save(path, features))
        return features
