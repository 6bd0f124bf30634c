"""The base class of every generator network."""

import torch
from torch import Tensor, nn

from impasto_dataset.schema import Schema
from impasto_training.generator import Noise, Prior


class GeneratorNetwork(nn.Module):
    """A network that implements the `Generator` protocol, and can be trained and stored.

    Its weights are always float32, and its convolutions compute in `dtype`.
    """

    w_slope = 1.0

    def __init__(self, schema: Schema, resolution: int, prior: Prior) -> None:
        super().__init__()
        self.schema = schema
        self.resolution = resolution
        self.prior = prior
        self.dtype = torch.float32

    @property
    def device(self) -> torch.device:
        """The device that holds the weights."""
        return next(self.parameters()).device

    def map(self, z: Tensor, c: Tensor) -> Tensor:
        """Map z [N, prior.dimensions] and c [N or 1, schema.width] to w [N, layers, width]."""
        raise NotImplementedError

    def synthesize(self, w: Tensor, noise: Noise = "const") -> Tensor:
        """Turn w into float32 images [N, 3, resolution, resolution], nominally from -1 to 1."""
        raise NotImplementedError

    def freeze(self, dtype: torch.dtype) -> None:
        """Prepare the network for generating in `dtype`. Its weights must not change or move afterwards.

        Batch norm switches to its running statistics, so that a picture does not depend on its batch.
        """
        self.requires_grad_(False).eval()
        self.dtype = dtype
