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

SIDE, CODE, BATCH, RATE = 32, 128, 64, 0.001


class Autoencoder(Recipe):
    def __init__(self, width: int, dtype: torch.dtype) -> None:
        super().__init__(dtype)
        self.encoder = DcganDiscriminator(Schema(), SIDE, width, colours=1, outputs=CODE)
        self.decoder = DcganGenerator(Schema(), SIDE, CODE, width, sigma=0, colours=1)
        self.encoder.dtype = self.decoder.dtype = dtype

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The codes of images [N, 3, H, W] from -1 to 1, and the grey pictures that they stand for."""
        grey = F.adaptive_avg_pool2d(0.299 * images[:, :1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:], SIDE)
        return self.encoder(grey, images.new_zeros(len(images), 0)), grey

    def phases(self) -> list[Phase]:
        """Train the encoder and the decoder together."""
        return [Phase("both", self.loss)]

    def make_optimizer(self, network: str) -> torch.optim.Optimizer:
        """Make one Adam for both networks."""
        return torch.optim.Adam(self.parameters(), RATE, (0.5, 0.999), fused=True)

    def loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        codes, grey = self(batch.real())
        loss = F.mse_loss(self.decoder.synthesize(codes[:, None]), grey)
        return loss, {"loss": loss}


def train_autoencoder(dataset: Dataset, settings: ClusterSettings, device: torch.device) -> Autoencoder:
    dtype = choose_dtype("auto", device)
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(settings.seed)
        network = Autoencoder(settings.width, dtype).to(device)
    batches = Batches(dataset, Schema(), TrainSettings(batch=BATCH, seed=settings.seed), device)
    loop = Loop(network, batches)
    for step in trange(math.ceil(settings.kimg * 1000 / BATCH), desc="Autoencoder", disable=None):
        loop.step(step)
    return network.requires_grad_(False).eval()
