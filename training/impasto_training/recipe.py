"""A recipe is networks plus phases. StyleGAN2-ADA is one."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from impasto_dataset.schema import Schema
from impasto_training import losses
from impasto_training.augment import Ada
from impasto_training.batches import Batch
from impasto_training.models.discriminator import Discriminator
from impasto_training.models.stylegan import StyleGan
from impasto_training.settings import TrainSettings
from impasto_training.store import StoredModel
from impasto_training.transfer import transfer

Numbers = dict[str, Tensor]
R1_INTERVAL, PATH_LENGTH_INTERVAL = 16, 4
PATH_LENGTH_DECAY, EMA_RAMP = 0.01, 0.05


@dataclass(frozen=True)
class Phase:
    """Every `interval` steps, `repeats` times: minimise `loss`, which also returns numbers to log."""

    network: str
    loss: Callable[[Batch], tuple[Tensor, Numbers]]
    interval: int = 1
    repeats: int = 1


@dataclass(frozen=True)
class Recipe:
    """`state` holds each phase's network by name, and whatever else a checkpoint must keep."""

    state: nn.Module
    phases: list[Phase]
    optimizers: dict[str, torch.optim.Optimizer]
    after_step: Callable[[int, Numbers], Numbers]
    product: StyleGan


class StyleGanAda(nn.Module):
    """The networks, running statistics and losses of StyleGAN2-ADA."""

    path_length: Tensor

    def __init__(
        self,
        settings: TrainSettings,
        schema: Schema,
        resolution: int,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        super().__init__()
        self.settings = settings
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(settings.seed)
            self.generator = StyleGan(settings.network, schema, resolution).to(device)
            self.discriminator = Discriminator(settings.network, schema, resolution).to(device)
        self.average = copy.deepcopy(self.generator).requires_grad_(False)
        self.generator.dtype = self.discriminator.dtype = dtype
        self.ada = Ada(settings.ada)
        self.register_buffer("path_length", torch.zeros([], device=device))
        # Both defaults are StyleGAN2-ADA's rules of thumb for a new dataset.
        self.gamma = 0.0002 * resolution**2 / settings.batch if settings.r1_gamma is None else settings.r1_gamma
        self.ema_kimg = settings.batch * 10 / 32 if settings.ema_kimg is None else settings.ema_kimg
        self._averaged: list[Tensor] = list(self.average.parameters())
        self._trained: list[Tensor] = list(self.generator.parameters())

    def start_from(self, source: StoredModel) -> None:
        """Fine-tune: take over a trained model's weights."""
        old, new = source.generator.schema, self.generator.schema
        transfer(source.generator, old, self.generator, new)
        self.average.load_state_dict(self.generator.state_dict())
        if discriminator := source.discriminator():
            transfer(discriminator.to(self.generator.device), old, self.discriminator, new)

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
        return Recipe(self, phases, optimizers, self.after_step, self.average)

    def _adam(self, network: str, phases: list[Phase]) -> torch.optim.Optimizer:
        """A lazy regulariser adds optimiser steps, so rate and momentum shrink to match ("Analyzing", B)."""
        ratio = 1 / sum(1 / phase.interval for phase in phases if phase.network == network)
        parameters, rate = self.get_submodule(network).parameters(), self.settings.learning_rate * ratio
        return torch.optim.Adam(parameters, rate, betas=(0.0, 0.99**ratio), eps=1e-8, fused=True)

    def _fake(self, batch: Batch, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Generated images with their c and w. Style mixing gives the later layers another z."""
        generator, c = self.generator, batch.fresh_conditions(count)
        if batch.rng.random() < self.settings.style_mixing:
            first, second = generator.map(generator.prior.sample(2 * count, batch.torch_rng), c.repeat(2, 1)).chunk(2)
            cutoff = int(batch.rng.integers(1, generator.layers))
            w = torch.cat([first[:, :cutoff], second[:, cutoff:]], dim=1)
        else:
            w = generator.map(generator.prior.sample(count, batch.torch_rng), c)
        return generator.synthesize(w, batch.torch_rng), c, w

    def generator_loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        fake, c, _ = self._fake(batch, len(batch.real))
        loss = losses.generator_loss(self.discriminator(self.ada(fake, batch.rng), c)).mean()
        return loss, {"generator_loss": loss}

    def path_length_loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        fake, _, w = self._fake(batch, max(1, len(batch.real) // 2))
        y = torch.randn(fake.shape, generator=batch.torch_rng, device=fake.device) / fake.shape[2]
        lengths = losses.path_lengths(fake, w, y)
        target = self.path_length.lerp(lengths.mean(), PATH_LENGTH_DECAY)
        penalty = (lengths - target).square().mean()
        self.path_length = target.detach()
        return penalty * self.settings.path_length_weight, {"path_length_penalty": penalty}

    def discriminator_loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        with torch.no_grad():
            fake, c, _ = self._fake(batch, len(batch.real))
            both = self.ada(torch.cat([fake, batch.real]), batch.rng)
        fake_logits, real_logits = self.discriminator(both, torch.cat([c, batch.c]), batches=2).chunk(2)
        loss = losses.discriminator_loss(fake_logits, real_logits).mean()
        return loss, {"discriminator_loss": loss, "real_sign": real_logits.sign().mean()}

    def r1_loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        real = batch.real.detach().requires_grad_()
        penalty = losses.r1_penalty(self.discriminator(self.ada(real, batch.rng), batch.c), real).mean()
        return penalty * self.gamma / 2, {"r1_penalty": penalty}

    @torch.no_grad()
    def after_step(self, step: int, numbers: Numbers) -> Numbers:
        """Move the average generator, whose half-life ramps up with the run, and steer ADA."""
        batch = self.settings.batch
        half_life = max(min(self.ema_kimg * 1000, step * batch * EMA_RAMP), 1e-8)
        torch._foreach_lerp_(self._averaged, self._trained, 1 - 0.5 ** (batch / half_life))
        self.ada.observe(numbers["real_sign"], step, batch)
        return {"ada_p": self.ada.p.clone()}
