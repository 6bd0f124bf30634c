"""Adaptive discriminator augmentation, or ADA.

See Karras et al. 2020, "Training Generative Adversarial Networks with Limited Data".
"""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from impasto_core.settings import Settings
from impasto_training import ops
from impasto_training.augment import transforms
from impasto_training.errors import Diverged
from impasto_training.ops.native import launch
from impasto_training.settings import resolved

Augmentation = Literal["blit", "geometry", "colour"]

# The probability is adjusted once in this many steps (section 3).
ADJUSTMENT_INTERVAL = 4


class AdaSettings(Settings):
    """The augmentation probability starts at `p`, and can move from 0 to 1 in `speed_kimg`. No `target` fixes it.

    The recipe chooses a speed that is left out.
    A run stops when p climbs to `stop_at`, because augmentation then no longer holds the discriminator back.
    """

    augment: tuple[Augmentation, ...] = ("blit", "geometry", "colour")
    target: float | None = Field(default=0.6, gt=0, lt=1)
    p: float = Field(default=0.0, ge=0, le=1)
    stop_at: float | None = Field(default=1.0, gt=0, le=1)
    speed_kimg: float | None = Field(default=None, gt=0)


class Ada(nn.Module):
    """Augments pictures with probability `p`, and steers `p` so that r_t = E[sign(D(real))] stays at its target.

    r_t measures how much the discriminator overfits: it is 0 for not at all, and 1 for completely.
    """

    p: Tensor
    signs: Tensor  # The sum of the steps' mean signs since the last adjustment.

    def __init__(self, settings: AdaSettings) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("p", torch.tensor(settings.p if settings.augment else 0.0))
        self.register_buffer("signs", torch.zeros([]))

    def forward(self, images: Tensor, rng: torch.Generator) -> Tensor:
        """Return pictures [N, 3, H, H], each with random transforms of its own."""
        groups = self.settings.augment
        if not groups:
            return images
        # On a GPU, looking at p would stall the device, and a recorded step must serve every later p.
        if not launch.on_gpu(images) and self.p == 0:
            return images

        drawn = transforms.draw(len(images), self.p, groups, rng)
        if "blit" in groups or "geometry" in groups:
            images = ops.transform(images, transforms.inverse_geometry(drawn, size=images.shape[2]))
        if "colour" in groups:
            images = transforms.recolour(images, transforms.colour(drawn))
        return images

    def observe(self, real_sign: Tensor, step: int, batch: int) -> None:
        """Take note of one step's mean sign of the real pictures' logits, and adjust `p` when that is due."""
        if self.settings.target is None or not self.settings.augment:
            return
        self.signs += real_sign
        if (step + 1) % ADJUSTMENT_INTERVAL != 0:
            return
        overfitting = self.signs / ADJUSTMENT_INTERVAL
        direction = (overfitting - self.settings.target).sign()
        change = ADJUSTMENT_INTERVAL * batch / (resolved(self.settings.speed_kimg) * 1000)
        self.p.add_(direction, alpha=change).clamp_(0, 1)
        self.signs.zero_()

    def check(self) -> None:
        """Raise Diverged if `p` has climbed to its limit. This waits for the device, so it is not part of a step."""
        limit = self.settings.stop_at
        if limit is None or self.settings.p >= limit:
            return
        if self.p >= limit:
            raise Diverged(
                f"the augmentation probability has run away to {float(self.p):.2f}, so the discriminator is "
                "memorising the pictures. More pictures, `mirror` or a higher `r1_gamma` help; "
                "`ada: {stop_at: null}` trains on regardless"
            )
