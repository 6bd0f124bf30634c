"""Adaptive discriminator augmentation (Karras et al. 2020, "Training GANs with Limited Data")."""

import numpy as np
import torch
from torch import Tensor, nn

from impasto_training.augment import transforms
from impasto_training.augment.geometry import warp
from impasto_training.augment.transforms import Array
from impasto_training.errors import Diverged
from impasto_training.settings import AdaSettings

INTERVAL = 4


def apply(images: Tensor, inverse: Array, colour: Array) -> Tensor:
    """Transform images [N, 3, H, H] by geometry [N, 3, 3] and then by colour [N, 3, 4]."""
    images = warp(images, inverse)
    if np.allclose(colour, np.eye(3, 4), rtol=0, atol=1e-12):
        return images
    matrix = torch.from_numpy(colour).to(images.device, images.dtype)
    return torch.baddbmm(matrix[:, :, 3:], matrix[:, :, :3], images.flatten(2)).view(images.shape)


class Ada(nn.Module):
    """Augments with probability p, and steers p so that r_t = E[sign(D(real))] stays at the target."""

    p: Tensor
    signs: Tensor

    def __init__(self, settings: AdaSettings) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("p", torch.tensor(settings.p if settings.augment else 0.0, dtype=torch.float64))
        self.register_buffer("signs", torch.zeros([]))

    def forward(self, images: Tensor, rng: np.random.Generator) -> Tensor:
        drawn = transforms.draw(len(images), float(self.p), self.settings.augment, rng)
        return apply(images, transforms.inverse_geometry(drawn, images.shape[2]), transforms.colour(drawn))

    def observe(self, real_sign: Tensor, step: int, batch: int) -> None:
        """Take one step's mean sign, and adjust p every fourth step (section 3). The state stays on the CPU."""
        if self.settings.target is None or not self.settings.augment:
            return
        self.signs += real_sign.cpu()
        if (step + 1) % INTERVAL == 0:
            change = INTERVAL * batch / (self.settings.speed_kimg * 1000)
            self.p.add_((self.signs / INTERVAL - self.settings.target).sign(), alpha=change).clamp_(0, 1)
            self.signs.zero_()
            limit = self.settings.stop_at
            if limit is not None and self.p >= limit > self.settings.p:
                raise Diverged(
                    f"the augmentation probability has run away to {float(self.p):.2f}, so the discriminator is "
                    "memorising the pictures. More pictures, `mirror` or a higher `r1_gamma` help; "
                    "`ada: {stop_at: null}` trains on regardless"
                )
