"""Impasto's own recipe, and the default: StyleGAN2-ADA, changed to give good pictures in a short run.

Its generator fills in wildcards and lets w place things directly. Both networks learn from one pass, with Muon in
place of Adam. It turns on the feature critic and the losses for adherence and variety, and always shifts the pictures
a little. docs/training.md gives the reason for each.
"""

from typing import Self

import torch
from pydantic import Field
from torch import Tensor, nn

from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Schema
from impasto_training.augment.jitter import jitter
from impasto_training.engine.batches import Batch
from impasto_training.engine.recipe import Numbers, Phase
from impasto_training.models.discriminator import Discriminator
from impasto_training.models.placed import PlacedStyleGan
from impasto_training.models.sizes import NetworkSettings
from impasto_training.ops.conv import constant_weights
from impasto_training.recipes.muon import Muon
from impasto_training.recipes.stylegan import (
    FeatureCriticSettings,
    StyleGanAda,
    StyleGanSettings,
    sum_and_report,
)
from impasto_training.settings import MaskingSettings, resolved, with_defaults

# Muon changes a weight by the same share whatever the layer's width, so one rate serves every resolution.
MUON_RATE = 0.015
# The opponent keeps changing, so a long memory of its gradients does harm.
MUON_MOMENTUM = 0.5
# Adam trains the remaining parameters, at this share of Muon's rate.
ADAM_RATE_SHARE = 2 / 3
# A weight with fewer rows or columns than this has too few directions to gain from Muon.
MIN_MATRIX_SIDE = 16

# Networks up to this resolution are sized for a CPU. Above it they have StyleGAN2-ADA's sizes.
MAX_CPU_RESOLUTION = 64
# A discriminator overfits sooner on fewer pictures than this, or if it is trained already, so ADA reacts faster then.
SMALL_COLLECTION = 2000
ADA_SPEED_KIMG = 100
FAST_ADA_SPEED_KIMG = 40


class PlacedNetworkSettings(NetworkSettings):
    """The generator's sizes. The discriminator has `discriminator_share` of its channels."""

    projection_layers: int = Field(default=0, ge=0, le=32)
    discriminator_share: float | None = Field(default=None, gt=0, le=4)

    def sized(self, resolution: int) -> Self:
        """Fill in the channels. On a CPU a wide generator is worth its time, and a wide discriminator is not."""
        if resolution > MAX_CPU_RESOLUTION:
            return with_defaults(super().sized(resolution), discriminator_share=1.0)
        return with_defaults(self, channel_base=32 * resolution, channel_max=128, discriminator_share=0.5)

    def of_discriminator(self, resolution: int) -> Self:
        """Return the sizes of the discriminator."""
        sized = self.sized(resolution)
        share = resolved(sized.discriminator_share)
        channel_base = max(1, round(share * resolved(sized.channel_base)))
        channel_max = max(1, round(share * resolved(sized.channel_max)))
        return sized.model_copy(update={"channel_base": channel_base, "channel_max": channel_max})


class VariedMaskingSettings(MaskingSettings):
    """Masking that often leaves a single field, which is what people ask for."""

    p: float = Field(default=0.33, ge=0, lt=1)
    varied: bool = True


class ActiveCriticSettings(FeatureCriticSettings):
    """A feature critic that is on. With more weight, the generator learns to fool the ResNet and not the eye."""

    weight: float = Field(default=0.4, ge=0)


class ImpastoSettings(StyleGanSettings):
    """StyleGAN2-ADA's keys with other defaults, and `jitter`, the largest shift as a share of a picture's side."""

    recipe: str = "impasto"
    path_length_weight: float = Field(default=0, ge=0)
    style_mixing: float = Field(default=0, ge=0, le=1)
    mismatch_weight: float = Field(default=1, ge=0)
    adherence_weight: float = Field(default=2, ge=0)
    variety_weight: float = Field(default=6, ge=0)
    jitter: float = Field(default=1 / 16, ge=0, le=0.5)
    masking: VariedMaskingSettings = VariedMaskingSettings()
    network: PlacedNetworkSettings = PlacedNetworkSettings()
    feature_critic: ActiveCriticSettings = ActiveCriticSettings()

    def resolve(self, resolution: int, pictures: int) -> Self:
        """Fill in the sizes, the rate, gamma, the average and ADA's speed."""
        is_fine_tuning = self.start_from is not None
        overfits_soon = is_fine_tuning or pictures < SMALL_COLLECTION
        ada = with_defaults(self.ada, speed_kimg=FAST_ADA_SPEED_KIMG if overfits_soon else ADA_SPEED_KIMG)
        changes: dict[str, object] = {"network": self.network.sized(resolution), "ada": ada}
        if self.learning_rate == "auto":
            changes["learning_rate"] = None
        return with_defaults(
            self.model_copy(update=changes),
            learning_rate=MUON_RATE,
            r1_gamma=resolution / 8,
            # Fine-tuning is short, so without a ramp its average must keep up from the start.
            ema_kimg=1.0 if is_fine_tuning and not self.ema_ramp else 10.0,
            ema_ramp=not is_fine_tuning,
        )

    def make_generator(self, schema: Schema, resolution: int) -> PlacedStyleGan:
        """Build the generator whose start and noise follow from w."""
        return PlacedStyleGan(self.network, schema, resolution)

    def make_discriminator(self, schema: Schema, resolution: int) -> Discriminator:
        """Build StyleGAN2's discriminator at its own width, with the feature critic's heads if they have any weight."""
        sizes = self.network.of_discriminator(resolution)
        return Discriminator(sizes, schema, resolution, with_critic=self.feature_critic.weight > 0)


class ImpastoGan(StyleGanAda):
    """StyleGAN2-ADA's losses, from one pass for both networks, with Muon and with shifts before the augmentation.

    To add a loss, override `generator_terms` or `discriminator_terms`, and add a term to what they return.
    """

    settings_class = ImpastoSettings
    settings: ImpastoSettings

    def prepare(self, dataset: Dataset) -> None:
        """Standardise the feature critic, and give the generator the examples from which it fills in wildcards."""
        super().prepare(dataset)
        self.generator.filler.fit(dataset)
        self.average.filler.fit(dataset)

    def phases(self) -> list[Phase]:
        """Train both networks at once, and then apply the lazy regularisers."""
        regularisers = [phase for phase in super().phases() if phase.interval > 1]
        return [Phase(("generator", "discriminator"), self.both_losses), *regularisers]

    def both_losses(self, batch: Batch) -> tuple[tuple[Tensor, Tensor], Numbers]:
        """Return the generator's loss and the discriminator's. Both learn from the same generated images."""
        fake, c = self.generate_batch(batch)
        judged = fake.detach().requires_grad_()
        fake_heads = self.judge_generated(judged, c, batch.rng)
        real = self.augment(batch.real(), batch.rng)
        real_heads = self.discriminate(real, batch.c, with_negatives=self._mismatch_weight() > 0)

        generator_terms = self.generator_terms(fake, c, fake_heads, batch)
        generator_loss, generator_numbers = sum_and_report("generator", generator_terms)
        generator_loss = _reconnect(generator_loss, judged, fake)
        discriminator_loss, discriminator_numbers = self.discriminator_loss_of(fake_heads, real_heads, batch)
        return (generator_loss, discriminator_loss), generator_numbers | discriminator_numbers

    def make_optimizer(self, network: str) -> torch.optim.Optimizer:
        """Make Muon for a network's weight matrices, with Adam for the rest."""
        matrices = []
        others = []
        for name, parameter in self.get_submodule(network).named_parameters():
            if _suits_muon(name, parameter):
                matrices.append(parameter)
            else:
                others.append(parameter)

        rate = resolved(self.settings.learning_rate)
        adam = torch.optim.Adam(others, ADAM_RATE_SHARE * rate, betas=(0.0, 0.99), eps=1e-8, fused=True)
        # The iteration's intermediate values underflow in float16.
        dtype = torch.bfloat16 if self.dtype == torch.bfloat16 else torch.float32
        return Muon(matrices, adam, rate, MUON_MOMENTUM, dtype)

    def augment(self, images: Tensor, rng: torch.Generator) -> Tensor:
        """Shift the images, and then apply the adaptive augmentation."""
        most_pixels = round(self.settings.jitter * images.shape[2])
        if most_pixels:
            images = jitter(images, most_pixels, rng)
        return super().augment(images, rng)


def _reconnect(loss: Tensor, judged: Tensor, fake: Tensor) -> Tensor:
    """Return `loss`, with its gradient by `judged` passed on to `fake`, of which `judged` is a detached copy.

    In one backward pass through both networks, our operators would compute the gradients of the discriminator's weights
    too, for which the generator has no use.
    """
    with constant_weights():
        (gradient,) = torch.autograd.grad(loss, judged, retain_graph=True, materialize_grads=True)
    # This term is zero, and its gradient by `fake` is `gradient`.
    return loss + ((fake - fake.detach()) * gradient).sum()


def _suits_muon(name: str, parameter: nn.Parameter) -> bool:
    """Say whether a parameter is the weight of a hidden layer.

    The embeddings of the condition are not: each of their columns belongs to one value, and is seldom used.
    """
    if not name.endswith((".weight", ".skip")) or name.endswith("embed.weight"):
        return False
    return min(len(parameter), parameter[0].numel()) >= MIN_MATRIX_SIDE
