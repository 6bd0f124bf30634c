"""The logo paper's grey-scale autoencoder: DCGAN's discriminator encodes, and its generator decodes."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import trange

from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Schema
from impasto_evaluation.settings import ClusterSettings
from impasto_training.engine.batches import Batch, Batches
from impasto_training.engine.loop import Loop
from impasto_training.engine.recipe import Numbers, Phase, Recipe
from impasto_training.hardware import choose_dtype
from impasto_training.models.dcgan import DcganDiscriminator, DcganGenerator
from impasto_training.settings import TrainSettings

SIDE = 32
CODE_WIDTH = 128
BATCH = 64
LEARNING_RATE = 0.001


def _small_and_grey(images: Tensor) -> Tensor:
    """Turn images [N, 3, H, W] into [N, 1, SIDE, SIDE]. Without colour, the clusters follow shape."""
    red, green, blue = images.split(1, dim=1)
    return F.adaptive_avg_pool2d(0.299 * red + 0.587 * green + 0.114 * blue, SIDE)


class Autoencoder(Recipe):
    """Learns a short code for each picture, by reconstructing its grey version from that code."""

    def __init__(self, width: int, dtype: torch.dtype) -> None:
        super().__init__(dtype)
        self.encoder = DcganDiscriminator(Schema(), SIDE, width, colours=1, outputs=CODE_WIDTH)
        self.decoder = DcganGenerator(Schema(), SIDE, CODE_WIDTH, width, sigma=0, colours=1)
        self.encoder.dtype = dtype
        self.decoder.dtype = dtype

    def encode(self, images: Tensor) -> Tensor:
        """Return the codes, [N, CODE_WIDTH], of images [N, 3, H, W] from -1 to 1."""
        no_conditions = images.new_zeros(len(images), 0)
        return self.encoder(_small_and_grey(images), no_conditions)

    def phases(self) -> list[Phase]:
        """Train the encoder and the decoder together."""
        return [Phase("both", self.loss)]

    def make_optimizer(self, network: str) -> torch.optim.Optimizer:
        """Make one Adam for both networks."""
        return torch.optim.Adam(self.parameters(), LEARNING_RATE, betas=(0.5, 0.999), fused=True)

    def loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        """Return the squared error of reconstructing the batch's pictures."""
        images = batch.real()
        reconstruction = self.decoder.synthesize(self.encode(images)[:, None])
        loss = F.mse_loss(reconstruction, _small_and_grey(images))
        return loss, {"loss": loss}


def train_autoencoder(dataset: Dataset, settings: ClusterSettings, device: torch.device) -> Autoencoder:
    """Train an autoencoder on the dataset's pictures, in the loop that trains every recipe, and return it frozen."""
    dtype = choose_dtype("auto", device)
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(settings.seed)
        network = Autoencoder(settings.width, dtype).to(device)
    batches = Batches(dataset, Schema(), TrainSettings(batch=BATCH, seed=settings.seed), device)
    loop = Loop(network, batches)
    for step in trange(math.ceil(settings.kimg * 1000 / BATCH), desc="Autoencoder", disable=None):
        loop.step(step)
    return network.requires_grad_(False).eval()
