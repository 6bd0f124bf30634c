"""StyleGAN2-ADA as a recipe."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Schema
from impasto_training.augment import Ada
from impasto_training.engine.batches import Batch
from impasto_training.generator import from_pixels
from impasto_training.models.feature_critic import STAGES
from impasto_training.pretrained.resnet import ResNet
from impasto_training.recipes import losses
from impasto_training.recipes.base import Gan, Numbers, Phase, Recipe
from impasto_training.recipes.negatives import Negatives
from impasto_training.settings import TrainSettings

R1_INTERVAL, PATH_LENGTH_INTERVAL = 16, 4
PATH_LENGTH_DECAY = 0.01
FEATURE_SIDE, SURVEYED = 256, 256


class StyleGanAda(Gan):
    """The running statistics and losses of StyleGAN2-ADA."""

    path_length: Tensor

    def __init__(
        self, settings: TrainSettings, schema: Schema, resolution: int, device: torch.device, dtype: torch.dtype
    ) -> None:
        super().__init__(settings, schema, resolution, device, dtype)
        self.ada = Ada(settings.ada).to(device)
        self.register_buffer("path_length", torch.zeros([], device=device))
        # Both defaults are StyleGAN2-ADA's rules of thumb for a new dataset.
        self.gamma = 0.0002 * resolution**2 / settings.batch if settings.r1_gamma is None else settings.r1_gamma
        self.ema_kimg = settings.batch * 10 / 32 if settings.ema_kimg is None else settings.ema_kimg
        critic = settings.feature_critic
        self._backbone = ResNet("resnet18", critic.weights, len(STAGES), device, dtype) if critic.weight else None
        self._rivals = Negatives(schema, device) if schema.fields else None
        self._mismatch = settings.mismatch_weight if schema.fields else 0
        self._adherence = settings.adherence_weight if schema.fields else 0

    def _features(self, images: Tensor) -> list[Tensor]:
        assert self._backbone
        images = F.avg_pool2d(images, images.shape[2] // FEATURE_SIDE) if images.shape[2] > FEATURE_SIDE else images
        return self._backbone(images, images.shape[2])

    @torch.no_grad()
    def prepare(self, dataset: Dataset) -> None:
        if self._backbone:
            items = np.random.default_rng(0).permutation(len(dataset))[:SURVEYED]
            parts = (
                from_pixels(dataset.images(some), self.generator.device)
                for some in np.split(items, range(16, len(items), 16))
            )
            for head, features in zip(
                self.discriminator.critic.heads, zip(*map(self._features, parts), strict=True), strict=True
            ):
                head.standardise(torch.cat(features))

    def _verdicts(self, images: Tensor, c: Tensor, with_rivals: bool, batches: int = 1) -> list[tuple[float, Tensor]]:
        """Each discriminator's weight for the generator, and its logits [K, N, patches], the pixels' first.

        They are under each picture's own condition, and if asked then under each of its rivals.
        """
        sets = torch.cat([c[None], self._rivals(c)]) if self._rivals and with_rivals else c[None]
        verdicts = [(1.0, self.discriminator(images, sets, batches)[:, :, None])]
        if self._backbone:
            share = self.settings.feature_critic.weight / len(STAGES)
            verdicts += [(share, logits) for logits in self.discriminator.critic(self._features(images), sets)]
        return verdicts

    def recipe(self) -> Recipe:
        path_length = [Phase("generator", self.path_length_loss, PATH_LENGTH_INTERVAL)]
        r1 = [Phase("discriminator", self.r1_loss, R1_INTERVAL)]
        phases = [
            Phase("generator", self.generator_loss),
            *(path_length if self.settings.path_length_weight else []),
            Phase("discriminator", self.discriminator_loss),
            *(r1 if self.gamma else []),
        ]
        optimizers = {name: self._adam(name, phases) for name in ("generator", "discriminator")}
        return Recipe(self, phases, optimizers, self.generator.dtype, self.after_step, self.ada.check)

    def _adam(self, network: str, phases: list[Phase]) -> torch.optim.Optimizer:
        """A lazy regulariser adds optimiser steps, so rate and momentum shrink to match ("Analyzing", B)."""
        ratio = 1 / sum(1 / phase.interval for phase in phases if phase.network == network)
        parameters, rate = (
            self.get_submodule(network).parameters(),
            self.settings.rate(self.generator.resolution) * ratio,
        )
        return torch.optim.Adam(parameters, rate, betas=(0.0, 0.99**ratio), eps=1e-8, fused=True)

    def _fake(self, c: Tensor, rng: torch.Generator) -> tuple[Tensor, Tensor]:
        """Generated images with their w. Style mixing gives the later layers another z."""
        generator, mixing = self.generator, self.settings.style_mixing
        if not mixing:
            w = generator.map(generator.prior.sample(len(c), rng), c)
            return generator.synthesize(w, rng), w
        first, second = generator.map(generator.prior.sample(2 * len(c), rng), c.repeat(2, 1)).chunk(2)
        # Uniform over the layers but the first with probability `mixing`, and otherwise past the last.
        cutoff = torch.rand([], generator=rng, device=c.device) * ((generator.layers - 1) / mixing)
        w = torch.where(torch.arange(generator.layers, device=c.device)[:, None] <= cutoff, first, second)
        return generator.synthesize(w, rng), w

    def generator_loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        pairs = len(batch.c) // 2 if self.settings.variety_weight else 0
        c = torch.cat([batch.c[:pairs], batch.c[:pairs], batch.fake_c[2 * pairs :]])
        fake, _ = self._fake(c, batch.rng)
        terms = []
        for weight, logits in self._verdicts(self.ada(fake, batch.rng), c, self._adherence > 0):
            terms.append(weight * losses.generator_loss(logits[0]).mean())
            if self._adherence:
                terms.append(weight * self._adherence * losses.mismatch_loss(logits[1:].mean(2)).mean())
        if pairs:
            sameness = losses.sameness_loss(fake[:pairs], fake[pairs : 2 * pairs], batch.real()[:pairs])
            terms.append(self.settings.variety_weight * sameness)
        loss = torch.stack(terms).sum()
        return loss, {"generator_loss": loss}

    def path_length_loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        fake, w = self._fake(batch.fake_c[: max(1, len(batch.c) // 2)], batch.rng)
        y = torch.randn(fake.shape, generator=batch.rng, device=fake.device) / fake.shape[2]
        lengths = losses.path_lengths(fake, w, y)
        penalty = (lengths - self.path_length.lerp(lengths.mean(), PATH_LENGTH_DECAY)).square().mean()
        numbers = {"path_length_penalty": penalty, "path_length": lengths.mean()}
        return penalty * self.settings.path_length_weight, numbers

    def discriminator_loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        with torch.no_grad():
            both = self.ada(torch.cat([self._fake(batch.fake_c, batch.rng)[0], batch.real()]), batch.rng)
        verdicts, n = (
            self._verdicts(both, torch.cat([batch.fake_c, batch.c]), self._mismatch > 0, batches=2),
            len(batch.c),
        )
        terms = [losses.discriminator_loss(*logits[0].chunk(2)).mean() for _, logits in verdicts]
        terms += [
            self._mismatch * losses.mismatch_loss(logits[1:, n:].mean(2)).mean()
            for _, logits in verdicts
            if self._mismatch
        ]
        loss = torch.stack(terms).sum()
        return loss, {"discriminator_loss": loss, "real_sign": verdicts[0][1][0, n:].sign().mean()}

    def r1_loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        real = batch.real().requires_grad_()
        penalty = losses.r1_penalty(self.discriminator(self.ada(real, batch.rng), batch.c), real).mean()
        return penalty * self.gamma / 2, {"r1_penalty": penalty}

    @torch.no_grad()
    def after_step(self, step: int, numbers: Numbers) -> Numbers:
        """Move the running averages, and steer ADA."""
        batch = self.settings.batch
        self.move_average(step, batch, self.ema_kimg)
        if "path_length" in numbers:
            self.path_length.lerp_(numbers["path_length"], PATH_LENGTH_DECAY)
        self.ada.observe(numbers["real_sign"], step, batch)
        return {"ada_p": self.ada.p.clone()}
