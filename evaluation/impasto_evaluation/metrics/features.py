"""Feature vectors of pictures, from a pretrained network. Those of a dataset are cached."""

import io
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from impasto_core.files import content_digest, digest, weights_identity
from impasto_core.pretrained import loading_pretrained
from impasto_core.state import cached, is_cached, state_path
from impasto_dataset.dataset import Dataset
from impasto_dataset.fields import Floats
from impasto_evaluation.metrics.indexing import PictureSource, in_batches
from impasto_evaluation.settings import FeatureSettings
from impasto_training.engine.distributed import SINGLE_PROCESS, ProcessGroup
from impasto_training.hardware import choose_dtype
from impasto_training.pretrained.imagenet import IMAGENET_MEAN, IMAGENET_STD
from impasto_training.pretrained.resnet import ResNet

DINOV2 = "facebook/dinov2-small"
GPU_BATCH = 128
CPU_BATCH = 64

# Maps uint8 images [N, 3, H, W] to features [N, width].
FeatureNetwork = Callable[[Tensor], Tensor]


class Extractor:
    """Maps pictures to feature vectors. The processes of `group` share the batches, and each gets all the results."""

    def __init__(self, settings: FeatureSettings, device: torch.device, group: ProcessGroup = SINGLE_PROCESS) -> None:
        self.settings = settings
        self.device = device
        self.group = group
        self.is_inception = settings.extractor == "inception"
        # Published FIDs are computed in float32.
        self.dtype = torch.float32 if self.is_inception else choose_dtype("auto", device)
        # Loading Inception sets this to its classifier's weights, [classes, width].
        self.class_weights: Floats | None = None

    def metric_name(self, inception_name: str) -> str:
        """Return the name that a metric has on these features.

        A plain name such as `fid` always means Inception. Any other extractor adds its own name and input size, as in
        `fd_dinov2_small_112`, because its values are on another scale.
        """
        if self.is_inception:
            return inception_name
        metric = inception_name.replace("fid", "fd")
        extractor = self.settings.extractor.replace("-", "_")
        return f"{metric}_{extractor}_{self.settings.size}"

    @cached_property
    def identity(self) -> str:
        """A hash of the network, its weights and its input size."""
        weights = weights_identity(self.settings.weights) if self.settings.weights else None
        return digest(self.metric_name("fid"), weights)

    @cached_property
    def network(self) -> FeatureNetwork:
        """The pretrained network, which is loaded on first use."""
        if self.settings.extractor == "resnet50":
            return self._load_resnet()
        with loading_pretrained(self.settings.weights or self.settings.extractor, "evaluate.features.weights"):
            return self._load_inception() if self.is_inception else self._load_dinov2()

    def __call__(self, count: int, pictures: PictureSource, label: str | None) -> Floats:
        """Return the features, [count, width], of the pictures numbered from 0. A `label` adds a progress bar."""
        network = self.network
        batches = in_batches(np.arange(count), GPU_BATCH if self.device.type == "cuda" else CPU_BATCH)
        own_batches = batches[self.group.share(len(batches))]
        # With `disable=None`, tqdm shows the bar only on a terminal.
        progress = tqdm(desc=label, total=count, unit="img", disable=None if label and self.group.is_first else True)

        parts = []
        with torch.no_grad(), progress:
            for numbers in own_batches:
                images = torch.from_numpy(pictures(numbers)).to(self.device).permute(0, 3, 1, 2)
                parts.append(network(images).float().cpu())
                progress.update(len(numbers) * self.group.size)
        return self.group.concatenate(parts).numpy()

    def of_dataset(self, dataset: Dataset) -> Floats:
        """Return the features of all a dataset's pictures. The cache ignores labels, so relabelling reuses it."""
        pictures = dataset.items["image_digest"].to_pylist()
        key = f"{digest(pictures, self.identity, self.dtype, content_digest(Path(__file__)))}.npy"
        # All processes must take part in the extraction if any of them lacks the entry.
        if self.group.any(not is_cached("features", key)):
            features = self(len(dataset), dataset.images, "Real")
            cached("features", key, lambda path: np.save(path, features))
            return features
        return np.load(state_path("features", key))

    def _load_inception(self) -> FeatureNetwork:
        from torch_fidelity.feature_extractor_inceptionv3 import URL_INCEPTION_V3, FeatureExtractorInceptionV3

        if self.settings.weights:
            weights = torch.load(self.settings.weights, weights_only=True)
        else:
            weights = torch.hub.load_state_dict_from_url(URL_INCEPTION_V3, check_hash=True, weights_only=True)
        # torch-fidelity would run any code in a weights file, so it gets a copy that holds tensors alone.
        safe_copy = io.BytesIO()
        torch.save(weights, safe_copy)
        safe_copy.seek(0)
        network = FeatureExtractorInceptionV3("inception-v3-compat", ["2048"], safe_copy).to(self.device)
        self.class_weights = network.fc.weight.detach().cpu().numpy()

        def pooled_features(images: Tensor) -> Tensor:
            (features,) = network(images)
            return features

        return pooled_features

    def _load_resnet(self) -> FeatureNetwork:
        network = ResNet("resnet50", self.settings.weights, 4, self.device, self.dtype)

        def pooled_last_stage(images: Tensor) -> Tensor:
            stages = network(images / 127.5 - 1, self.settings.size)
            return stages[-1].float().mean(dim=(2, 3))

        return pooled_last_stage

    def _load_dinov2(self) -> FeatureNetwork:
        from transformers import Dinov2Model
        from transformers.utils import logging

        logging.disable_progress_bar()
        network = Dinov2Model.from_pretrained(self.settings.weights or DINOV2, use_safetensors=True)
        network.to(self.device)
        mean = 255 * torch.tensor(IMAGENET_MEAN, device=self.device)[:, None, None]
        std = 255 * torch.tensor(IMAGENET_STD, device=self.device)[:, None, None]

        def class_token(images: Tensor) -> Tensor:
            resized = F.interpolate(images.float(), self.settings.size, mode="bicubic", antialias=True)
            normalised = (resized.clamp(0, 255) - mean) / std
            with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
                return network(normalised).pooler_output

        return class_token
