"""Adaptive discriminator augmentation (Karras et al. 2020, "Training GANs with Limited Data")."""

import math

import torch
from torch import Tensor, nn

from impasto_training import ops
from impasto_training.augment import transforms
from impasto_training.errors import Diverged
from impasto_training.ops.native import launch
from impasto_training.settings import AdaSettings

INTERVAL = 4


def recolour(images: Tensor, colour: Tensor) -> Tensor:
    """Transform images [N, 3, H, W] by matrices [N, 3, 4]."""
    n, _, height, width = images.shape
    # Products three wide leave most of a processor idle, so a few pixels go together, by a block-diagonal matrix.
    together, colour = math.gcd(height * width, 8), colour.to(images.dtype).mT
    blocks = torch.eye(together, dtype=images.dtype, device=images.device)[:, None, :, None] * colour[:, None, :3, None]
    rows = images.permute(0, 2, 3, 1).reshape(n, -1, 3 * together)
    rows = torch.baddbmm(colour[:, 3:].repeat(1, 1, together), rows, blocks.reshape(n, 3 * together, -1))
    return rows.view(n, height, width, 3).permute(0, 3, 1, 2)


class Ada(nn.Module):
    """Augments with probability p, and steers p so that r_t = E[sign(D(real))] stays at the target."""

    p: Tensor
    signs: Tensor

    def __init__(self, settings: AdaSettings) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("p", torch.tensor(settings.p if settings.augment else 0.0))
        self.register_buffer("signs", torch.zeros([]))

    def forward(self, images: Tensor, rng: torch.Generator) -> Tensor:
        groups = set(self.settings.augment)
        if not groups or (not launch.on_gpu(images) and self.p == 0):
            return images
        drawn = transforms.draw(len(images), self.p, self.settings.augment, rng)
        if groups != {"colour"}:
            images = ops.transform(images, transforms.inverse_geometry(drawn, images.shape[2]))
        return recolour(images, transforms.colour(drawn)) if "colour" in groups else images

    def observe(self, real_sign: Tensor, step: int, batch: int) -> None:
        """Take one step's mean sign, and adjust p every fourth step (section 3)."""
        if self.settings.target is None or not self.settings.augment:
            return
        self.signs += real_sign
        if (step + 1) % INTERVAL == 0:
            change = INTERVAL * batch / (self.settings.speed_kimg * 1000)
            self.p.add_((self.signs / INTERVAL - self.settings.target).sign(), alpha=change).clamp_(0, 1)
            self.signs.zero_()

    def check(self) -> None:
        """This waits for the device, so it is not part of a step."""
        limit = self.settings.stop_at
        if limit is not None and self.p >= limit > self.settings.p:
            raise Diverged(
                f"the augmentation probability has run away to {float(self.p):.2f}, so the discriminator is "
                "memorising the pictures. More pictures, `mirror` or a higher `r1_gamma` help; "
                "`ada: {stop_at: null}` trains on regardless"
            )
