"""StyleGAN2-ADA (Karras et al. 2020) as a recipe, with optional losses for obeying conditions and for variety."""

from typing import ClassVar, NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from impasto_core.settings import Settings
from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Schema
from impasto_training.augment import Ada, AdaSettings
from impasto_training.engine.batches import Batch
from impasto_training.engine.recipe import Numbers, Phase
from impasto_training.generator import from_pixels
from impasto_training.models.discriminator import Discriminator
from impasto_training.models.feature_critic import STAGES
from impasto_training.models.sizes import NetworkSettings
from impasto_training.models.stylegan import StyleGan
from impasto_training.pretrained.resnet import ResNet
from impasto_training.recipes import losses
from impasto_training.recipes.base import Gan, GanSettings
from impasto_training.recipes.negatives import Negatives
from impasto_training.settings import resolved, with_defaults

PUBLISHED_RATE = 0.0025
# What `learning_rate: auto` means for the small networks of low resolutions.
AUTO_RATES = {32: 0.01, 64: 0.01, 128: 0.005}
# The kimg in which the augmentation probability can move from 0 to 1. A trained discriminator overfits sooner.
ADA_SPEED_KIMG = 500
FINE_TUNING_ADA_SPEED_KIMG = 100
# The regularisers are lazy: they run once in this many steps.
R1_INTERVAL = 16
PATH_LENGTH_INTERVAL = 4
PATH_LENGTH_DECAY = 0.01
# The feature critic sees larger pictures at this size.
MAX_FEATURE_SIDE = 256
# Its heads standardise their inputs by this many real pictures, taken a batch at a time.
STANDARDISING_PICTURES = 256
STANDARDISING_BATCH = 16


class FeatureCriticSettings(Settings):
    """A second discriminator on a frozen ResNet-18, which counts `weight` times the one on pixels.

    `weights` is a local copy of the ResNet.
    """

    weight: float = Field(default=0, ge=0)
    weights: str | None = None


class StyleGanSettings(GanSettings):
    """The settings of StyleGAN2-ADA. The defaults are the published ones."""

    architecture = "stylegan2"

    recipe: str = "stylegan2-ada"
    r1_gamma: float | None = Field(default=None, ge=0)
    path_length_weight: float = Field(default=2.0, ge=0)
    mismatch_weight: float = Field(default=0, ge=0)
    adherence_weight: float = Field(default=0, ge=0)
    variety_weight: float = Field(default=0, ge=0)
    style_mixing: float = Field(default=0.9, ge=0, le=1)
    ema_ramp: bool | None = None
    network: NetworkSettings = NetworkSettings()
    ada: AdaSettings = AdaSettings()
    feature_critic: FeatureCriticSettings = FeatureCriticSettings()

    def resolve(self, resolution: int, pictures: int) -> Self:
        """Fill in the channels, the rate, and StyleGAN2-ADA's rules of thumb for gamma, the average and ADA."""
        is_fine_tuning = self.start_from is not None
        ada = with_defaults(self.ada, speed_kimg=FINE_TUNING_ADA_SPEED_KIMG if is_fine_tuning else ADA_SPEED_KIMG)
        changes: dict[str, object] = {"network": self.network.sized(resolution), "ada": ada}
        if self.learning_rate == "auto":
            changes["learning_rate"] = AUTO_RATES.get(resolution, PUBLISHED_RATE)
        return with_defaults(
            self.model_copy(update=changes),
            learning_rate=PUBLISHED_RATE,
            r1_gamma=0.0002 * resolution**2 / self.batch,
            ema_kimg=self.batch * 10 / 32,
            # A trained generator is a good start for the average, so there is nothing to forget.
            ema_ramp=not is_fine_tuning,
        )

    def make_generator(self, schema: Schema, resolution: int) -> StyleGan:
        """Build StyleGAN2's generator."""
        return StyleGan(self.network, schema, resolution)

    def make_discriminator(self, schema: Schema, resolution: int) -> Discriminator:
        """Build StyleGAN2's discriminator, with the feature critic's heads if they have any weight."""
        return Discriminator(self.network, schema, resolution, with_critic=self.feature_critic.weight > 0)

    def with_networks_of(self, source: Self) -> Self:
        """Take the whole `network` section from `source`."""
        return self.model_copy(update={"network": source.network})

    def grown_from(self, source: Self, resolution: int) -> Self:
        """Take the `network` section from `source`, but give the finer blocks the channels that `resolution` needs."""
        own_base = resolved(self.network.sized(resolution).channel_base)
        sizes = {
            "channel_base": max(own_base, resolved(source.network.channel_base)),
            # The 4 x 4 block keeps its width, and with it the layout of every picture.
            "channel_max": source.network.channels(resolution)[4],
        }
        grown = self.model_copy(update={"network": source.network.model_copy(update=sizes)})
        # The first pictures are blurred, so the average must forget them.
        return with_defaults(grown, ema_ramp=True)

    @property
    def supports_float16(self) -> bool:
        """Only clamped activations stay within the range of float16."""
        return self.network.clamp is not None

    def run_identity(self) -> Self:
        """Leave out `ada.stop_at` too, so that a run that it stopped can go on without it."""
        ada = self.ada.model_copy(update={"stop_at": None})
        return super().run_identity().model_copy(update={"ada": ada})


class HeadLogits(NamedTuple):
    """The logits of one head, which is the discriminator on pixels or one stage of the feature critic.

    `own` [N, patches] are under each picture's own condition. `ranked` [K, N, patches] are under its own labels and
    then its negatives, if those were asked for. `weight` is how much the head counts for the generator.
    """

    own: Tensor
    ranked: Tensor
    weight: float

    def halves(self) -> tuple[Self, Self]:
        """Return the logits of the first half of the pictures, and those of the second."""
        first_own, second_own = self.own.chunk(2)
        first_ranked, second_ranked = self.ranked.chunk(2, dim=1)
        first = self._replace(own=first_own, ranked=first_ranked)
        second = self._replace(own=second_own, ranked=second_ranked)
        return first, second


class StyleGanAda(Gan):
    """StyleGAN2-ADA's losses and running statistics.

    To add a loss, override `generator_terms` or `discriminator_terms`, and add a term to what they return.
    """

    settings_class: ClassVar[type[StyleGanSettings]] = StyleGanSettings
    settings: StyleGanSettings
    # The running mean of the path lengths, which is the target of their penalty.
    path_length: Tensor

    def __init__(
        self, settings: StyleGanSettings, schema: Schema, resolution: int, device: torch.device, dtype: torch.dtype
    ) -> None:
        super().__init__(settings, schema, resolution, device, dtype)
        self.ada = Ada(settings.ada).to(device)
        self.register_buffer("path_length", torch.zeros([], device=device))
        self.negatives = Negatives(schema, device) if schema.fields else None
        self.backbone = None
        if settings.feature_critic.weight:
            self.backbone = ResNet("resnet18", settings.feature_critic.weights, len(STAGES), device, dtype)

    @torch.no_grad()
    def prepare(self, dataset: Dataset) -> None:
        """Standardise the inputs of the feature critic's heads by the features of some real pictures."""
        if self.backbone is None:
            return
        items = np.random.default_rng(0).permutation(len(dataset))[:STANDARDISING_PICTURES]
        features_by_batch = []
        for first in range(0, len(items), STANDARDISING_BATCH):
            pixels = dataset.images(items[first : first + STANDARDISING_BATCH])
            features_by_batch.append(self.backbone_features(from_pixels(pixels, self.device)))
        for stage, head in enumerate(self.discriminator.critic.heads):
            head.standardise(torch.cat([features[stage] for features in features_by_batch]))

    def phases(self) -> list[Phase]:
        """Train the generator and then the discriminator, each followed by its lazy regulariser."""
        phases = [Phase("generator", self.generator_loss)]
        if self.settings.path_length_weight:
            phases.append(Phase("generator", self.path_length_loss, interval=PATH_LENGTH_INTERVAL))
        phases.append(Phase("discriminator", self.discriminator_loss))
        if self.settings.r1_gamma:
            phases.append(Phase("discriminator", self.r1_loss, interval=R1_INTERVAL))
        return phases

    def lazy_ratio(self, network: str) -> float:
        """Return the share of a network's optimiser steps that belong to its main loss and not to a regulariser."""
        return 1 / sum(1 / phase.interval for phase in self.phases() if phase.network == network)

    def make_optimizer(self, network: str) -> torch.optim.Optimizer:
        """Make Adam, with its rate and memory reduced for the regulariser's extra steps ("Analyzing", appendix B)."""
        ratio = self.lazy_ratio(network)
        rate = resolved(self.settings.learning_rate) * ratio
        parameters = self.get_submodule(network).parameters()
        return torch.optim.Adam(parameters, rate, betas=(0.0, 0.99**ratio), eps=1e-8, fused=True)

    def generate(self, c: Tensor, rng: torch.Generator) -> tuple[Tensor, Tensor]:
        """Generate an image for each condition, with random noise inputs, and return the images and their w."""
        w = self._mixed_w(c, rng) if self.settings.style_mixing else self._random_w(c, rng)
        return self.generator.synthesize(w, rng), w

    def _random_w(self, c: Tensor, rng: torch.Generator) -> Tensor:
        return self.generator.map(self.generator.prior.sample(len(c), rng), c)

    def _mixed_w(self, c: Tensor, rng: torch.Generator) -> Tensor:
        """Apply style mixing: the layers after a random cutoff take their w from a second z."""
        first_w, second_w = self._random_w(c.repeat(2, 1), rng).chunk(2)
        layers = self.generator.layers
        # With the probability `style_mixing` the cutoff falls among the layers, and otherwise past the last.
        cutoff = torch.rand([], generator=rng, device=c.device) * ((layers - 1) / self.settings.style_mixing)
        is_before_cutoff = torch.arange(layers, device=c.device)[:, None] <= cutoff
        return torch.where(is_before_cutoff, first_w, second_w)

    def augment(self, images: Tensor, rng: torch.Generator) -> Tensor:
        """Return images [N, 3, H, W] as the discriminators see them, whether they are real or generated."""
        return self.ada(images, rng)

    def backbone_features(self, images: Tensor) -> list[Tensor]:
        """Return the frozen ResNet's features of images [N, 3, H, W], one tensor for each of `STAGES`."""
        assert self.backbone is not None
        if images.shape[2] > MAX_FEATURE_SIDE:
            images = F.avg_pool2d(images, images.shape[2] // MAX_FEATURE_SIDE)
        return self.backbone(images, images.shape[2])

    def discriminate(self, images: Tensor, c: Tensor, with_negatives: bool, batches: int = 1) -> list[HeadLogits]:
        """Return the logits of every head, the discriminator on pixels first. `images` is `batches` equal batches."""
        conditions = c[None]
        if with_negatives:
            assert self.negatives is not None
            conditions = torch.cat([conditions, self.negatives(c)])
        pixel_logits = self.discriminator(images, conditions, batches)[:, :, None]
        heads = [HeadLogits(own=pixel_logits[0], ranked=pixel_logits[1:], weight=1.0)]
        if self.backbone is not None:
            weight = self.settings.feature_critic.weight / len(STAGES)
            for logits in self.discriminator.critic(self.backbone_features(images), conditions):
                heads.append(HeadLogits(own=logits[0], ranked=logits[1:], weight=weight))
        return heads

    def generator_loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        """Generate a batch, and sum `generator_terms` on it."""
        fake, c = self.generate_batch(batch)
        heads = self.judge_generated(fake, c, batch.rng)
        return sum_and_report("generator", self.generator_terms(fake, c, heads, batch))

    def generate_batch(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the images from which the generator learns, and their conditions."""
        # For the variety loss, the first real pictures each lend their condition to two samples.
        pairs = self._variety_pairs(batch)
        c = torch.cat([batch.c[:pairs], batch.c[:pairs], batch.fake_c[2 * pairs :]])
        fake, _ = self.generate(c, batch.rng)
        return fake, c

    def judge_generated(self, fake: Tensor, c: Tensor, rng: torch.Generator) -> list[HeadLogits]:
        """Augment generated images, and return every head's logits for them."""
        return self.discriminate(self.augment(fake, rng), c, with_negatives=self._adherence_weight() > 0)

    def _adherence_weight(self) -> float:
        return self.settings.adherence_weight if self.schema.fields else 0

    def _variety_pairs(self, batch: Batch) -> int:
        return len(batch.c) // 2 if self.settings.variety_weight else 0

    def generator_terms(self, fake: Tensor, c: Tensor, heads: list[HeadLogits], batch: Batch) -> Numbers:
        """Return the weighted terms of the generator's loss by name, for its images `fake` under the conditions c."""
        terms = {"adversarial": _total([head.weight * losses.generator_loss(head.own).mean() for head in heads])}
        if adherence_weight := self._adherence_weight():
            terms["adherence"] = _total(
                [head.weight * adherence_weight * losses.ranking_loss(head.ranked.mean(2)).mean() for head in heads]
            )
        if pairs := self._variety_pairs(batch):
            variety = losses.variety_loss(fake[:pairs], fake[pairs : 2 * pairs], batch.real()[:pairs])
            terms["variety"] = self.settings.variety_weight * variety
        return terms

    def discriminator_loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        """Judge a generated and a real batch in one pass, and sum `discriminator_terms` on their logits."""
        with torch.no_grad():
            fake, _ = self.generate(batch.fake_c, batch.rng)
            images = self.augment(torch.cat([fake, batch.real()]), batch.rng)
        c = torch.cat([batch.fake_c, batch.c])
        heads = self.discriminate(images, c, with_negatives=self._mismatch_weight() > 0, batches=2)
        halves = [head.halves() for head in heads]
        fake_heads = [fake_half for fake_half, _ in halves]
        real_heads = [real_half for _, real_half in halves]
        return self.discriminator_loss_of(fake_heads, real_heads, batch)

    def discriminator_loss_of(
        self, fake_heads: list[HeadLogits], real_heads: list[HeadLogits], batch: Batch
    ) -> tuple[Tensor, Numbers]:
        """Sum `discriminator_terms`, and also report r_t, the measure of overfitting by which ADA steers."""
        loss, numbers = sum_and_report("discriminator", self.discriminator_terms(fake_heads, real_heads, batch))
        return loss, numbers | {"real_sign": real_heads[0].own.sign().mean()}

    def _mismatch_weight(self) -> float:
        return self.settings.mismatch_weight if self.schema.fields else 0

    def discriminator_terms(self, fake_heads: list[HeadLogits], real_heads: list[HeadLogits], batch: Batch) -> Numbers:
        """Return the weighted terms of the discriminator's loss by name, from its logits for both kinds of picture."""
        pairs = zip(fake_heads, real_heads, strict=True)
        terms = {"adversarial": _total([losses.discriminator_loss(fake.own, real.own).mean() for fake, real in pairs])}
        if mismatch_weight := self._mismatch_weight():
            ranked_real = [head.ranked.mean(2) for head in real_heads]
            terms["mismatch"] = mismatch_weight * _total([losses.ranking_loss(logits).mean() for logits in ranked_real])
        return terms

    def path_length_loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        """Penalise path lengths that differ from their running mean ("Analyzing", equation 4), on half a batch."""
        c = batch.fake_c[: max(1, len(batch.c) // 2)]
        fake, w = self.generate(c, batch.rng)
        y = torch.randn(fake.shape, generator=batch.rng, device=fake.device) / fake.shape[2]
        lengths = losses.path_lengths(fake, w, y)
        # The buffer itself moves in `after_step`, by the mean over all processes.
        target = self.path_length.lerp(lengths.mean(), PATH_LENGTH_DECAY)
        penalty = (lengths - target).square().mean()
        loss = self.settings.path_length_weight * penalty
        return loss, {"path_length_penalty": penalty, "path_length": lengths.mean()}

    def r1_loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        """Penalise the gradient of the discriminator on pixels at real pictures, through their augmentation."""
        real = batch.real().requires_grad_()
        real_logits = self.discriminator(self.augment(real, batch.rng), batch.c)
        penalty = losses.r1_penalty(real_logits, real).mean()
        loss = penalty * resolved(self.settings.r1_gamma) / 2
        return loss, {"r1_penalty": penalty}

    @torch.no_grad()
    def after_step(self, step: int, numbers: Numbers) -> Numbers:
        """Move the running averages, and steer the augmentation probability."""
        self.update_average(step, ramp=resolved(self.settings.ema_ramp))
        if "path_length" in numbers:
            self.path_length.lerp_(numbers["path_length"], PATH_LENGTH_DECAY)
        self.ada.observe(numbers["real_sign"], step, self.settings.batch)
        return {"ada_p": self.ada.p.clone()}

    def check(self) -> None:
        """Raise `Diverged` if the augmentation probability has run away."""
        self.ada.check()


def _total(scalars: list[Tensor]) -> Tensor:
    return scalars[0] if len(scalars) == 1 else torch.stack(scalars).sum()


def sum_and_report(network: str, terms: Numbers) -> tuple[Tensor, Numbers]:
    """Sum a network's terms. The sum is logged as NETWORK_loss, and each of several terms as NETWORK_TERM."""
    loss = _total(list(terms.values()))
    numbers = {f"{network}_loss": loss}
    if len(terms) > 1:
        numbers |= {f"{network}_{name}": term for name, term in terms.items()}
    return loss, numbers
