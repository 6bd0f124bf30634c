"""The logo paper's recipes (Sage et al. 2018, supplement, section 6). Generated pictures take the real ones' labels."""

import torch
import torch.nn.functional as F
from torch import Tensor

from impasto_training.engine.batches import Batch
from impasto_training.recipes import losses
from impasto_training.recipes.base import Gan, Numbers, Phase, Recipe

REAL_TARGET = 0.9
PENALTY_WEIGHT, GENERATOR_CLASS_WEIGHT = 10, 0.1


def _fake(gan: Gan, c: Tensor, rng: torch.Generator) -> Tensor:
    return gan.generator.synthesize(gan.generator.map(gan.generator.prior.sample(len(c), rng), c))


class Dcgan(Gan):
    """DCGAN-LC: the discriminator sees blurred pictures, and the generator takes several steps for each of its."""

    def recipe(self) -> Recipe:
        phases = [
            Phase("discriminator", self.discriminator_loss),
            Phase("generator", self.generator_loss, repeats=self.settings.logo.generator_steps),
        ]
        rate = self.settings.rate(self.generator.resolution)
        optimizers: dict[str, torch.optim.Optimizer] = {
            phase.network: torch.optim.Adam(
                self.get_submodule(phase.network).parameters(), rate, (0.5, 0.999), fused=True
            )
            for phase in phases
        }
        return Recipe(self, phases, optimizers, self.generator.dtype, self.after_step)

    def discriminator_loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        with torch.no_grad():
            fake, real = _fake(self, batch.c, batch.rng), self.generator.blur(batch.real())
        # Apart, because batch norm would otherwise mix them.
        fake_logits, real_logits = self.discriminator(fake, batch.c), self.discriminator(real, batch.c)
        on_real = F.binary_cross_entropy_with_logits(real_logits, torch.full_like(real_logits, REAL_TARGET))
        loss = on_real + F.softplus(fake_logits).mean()
        return loss, {"discriminator_loss": loss}

    def generator_loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        loss = losses.generator_loss(self.discriminator(_fake(self, batch.c, batch.rng), batch.c)).mean()
        return loss, {"generator_loss": loss}

    def after_step(self, step: int, numbers: Numbers) -> Numbers:
        logo, batch = self.settings.logo, self.settings.batch
        self.move_average(step, batch, self.settings.ema_kimg or 0)
        if logo.blur_fade_kimg:
            for generator in (self.generator, self.average):
                generator.blur.sigma.fill_(
                    logo.blur_sigma * max(0, 1 - (step + 1) * batch / 1000 / logo.blur_fade_kimg)
                )
        return {}


class Iwgan(Gan):
    """WGAN with a gradient penalty (Gulrajani et al. 2017). With AC, the critic also learns to tell the label."""

    rate: Tensor

    def recipe(self) -> Recipe:
        steps = self.settings.logo.critic_steps
        phases = [Phase("discriminator", self.critic_loss, repeats=steps), Phase("generator", self.generator_loss)]
        # A tensor, so that a recorded step sees it decay, and a checkpoint holds it.
        self.register_buffer("rate", torch.tensor(self._rate(0), device=self.generator.device))
        optimizers: dict[str, torch.optim.Optimizer] = {
            phase.network: torch.optim.Adam(
                self.get_submodule(phase.network).parameters(), self.rate, (0.0, 0.9), fused=True
            )
            for phase in phases
        }
        return Recipe(self, phases, optimizers, self.generator.dtype, self.after_step, real_batches=steps)

    def _rate(self, kimg: float) -> float:
        first, end = (
            self.settings.rate(self.generator.resolution),
            self.settings.logo.decay_kimg,
        )
        return first * (max(0, 1 - kimg / end) if end else 1)

    def _misclassified(self, logits: Tensor, c: Tensor) -> Tensor:
        """Each field's cross-entropy. A wildcard has no target, and adds nothing."""
        parts = zip(*(self.generator.schema.split(each).values() for each in (logits, c)), strict=True)
        return torch.stack([F.cross_entropy(own, target) for own, target in parts]).sum()

    def critic_loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        c, rng = batch.c, batch.rng
        with torch.no_grad():
            dequantised = batch.pixels + torch.rand(batch.pixels.shape, generator=rng, device=c.device)
            real, fake = (dequantised / 128 - 1).permute(0, 3, 1, 2), _fake(self, c, rng)
            between = real.lerp(fake, torch.rand(len(c), 1, 1, 1, generator=rng, device=c.device)).requires_grad_()
        scores, logits = self.discriminator(torch.cat([real, fake]), c.repeat(2, 1))
        distance = scores[: len(c)].mean() - scores[len(c) :].mean()
        penalty = losses.gradient_penalty(self.discriminator(between, c)[0], between).mean()
        loss, numbers = (
            PENALTY_WEIGHT * penalty - distance,
            {"wasserstein_distance": distance, "gradient_penalty": penalty},
        )
        if logits is not None:
            numbers["class_loss"] = self._misclassified(logits[: len(c)], c)
            loss = loss + numbers["class_loss"]
        return loss, numbers

    def generator_loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        c = batch.c.repeat(2, 1)
        scores, logits = self.discriminator(_fake(self, c, batch.rng), c)
        loss = -scores.mean() + (0 if logits is None else GENERATOR_CLASS_WEIGHT * self._misclassified(logits, c))
        return loss, {"generator_loss": loss}

    def after_step(self, step: int, numbers: Numbers) -> Numbers:
        shown = self.settings.batch * self.settings.logo.critic_steps
        self.move_average(step, shown, self.settings.ema_kimg or 0)
        self.rate.fill_(self._rate((step + 1) * shown / 1000))
        return {}
