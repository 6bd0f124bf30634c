"""The logo paper's recipes, DCGAN and iWGAN (Sage et al. 2018, supplement, section 6).

In both, the generated pictures of a batch take the labels of its real pictures.
"""

from typing import Self

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from impasto_core.errors import ImpastoError
from impasto_core.settings import Settings
from impasto_dataset.dataset import Dataset
from impasto_dataset.fields import Text
from impasto_dataset.schema import Schema
from impasto_training.engine.batches import Batch
from impasto_training.engine.recipe import Numbers, Phase
from impasto_training.models.base import GeneratorNetwork
from impasto_training.models.dcgan import DcganDiscriminator, DcganGenerator
from impasto_training.models.iwgan import Critic, IwganGenerator
from impasto_training.recipes import losses
from impasto_training.recipes.base import Gan, GanSettings
from impasto_training.settings import MaskingSettings, resolved, with_defaults

MAX_RESOLUTION = 64
# DCGAN's discriminator learns this smoothed target for real pictures.
REAL_TARGET = 0.9
# The weights of iWGAN's gradient penalty, and of the classifier's loss for the generator of iWGAN-AC.
PENALTY_WEIGHT = 10
GENERATOR_CLASS_WEIGHT = 0.1


class LogoSettings(Settings):
    """The `logo` section, which both recipes share. A size that is None is the published one.

    iWGAN's learning rate reaches zero at `decay_kimg`, and DCGAN's blur at `blur_fade_kimg`.
    """

    width: int | None = Field(default=None, ge=4, le=512)
    z_dim: int | None = Field(default=None, ge=1, le=4096)
    critic_steps: int = Field(default=5, ge=1, le=100)
    decay_kimg: float | None = Field(default=32_000, gt=0)
    generator_steps: int = Field(default=3, ge=1, le=100)
    blur_sigma: float = Field(default=0.5, ge=0)
    blur_fade_kimg: float | None = Field(default=None, gt=0)


class LogoGanSettings(GanSettings):
    """What the settings of DCGAN and iWGAN share. The recipe's name ends in -lc or -ac if it is conditional."""

    batch: int = Field(default=64, ge=1)
    masking: MaskingSettings = MaskingSettings(p=0)
    logo: LogoSettings = LogoSettings()

    def published_rate(self, resolution: int) -> float:
        """Return the paper's learning rate."""
        raise NotImplementedError

    def sizes(self, resolution: int) -> LogoSettings:
        """Return the `logo` section with the paper's `z_dim` and `width` where they are left out."""
        raise NotImplementedError

    def resolve(self, resolution: int, pictures: int) -> Self:
        """Fill in the published sizes and rate. By default the average is simply the newest generator."""
        if resolution > MAX_RESOLUTION:
            raise ImpastoError(f"The recipe {self.recipe} is for 32 or 64 px, not {resolution}. Use stylegan2-ada.")
        changes: dict[str, object] = {"logo": self.sizes(resolution)}
        if self.learning_rate in (None, "auto"):
            changes["learning_rate"] = self.published_rate(resolution)
        return with_defaults(self.model_copy(update=changes), ema_kimg=0.0)

    def choose_schema(self, dataset: Dataset) -> Schema:
        """Return no fields for an unconditional recipe, and insist on some for a conditional one."""
        if self.recipe == self.architecture:
            if self.conditions:
                raise ImpastoError(f"The recipe {self.recipe} takes no conditions. Use {self.recipe}-lc.")
            return Schema()
        schema = super().choose_schema(dataset)
        if self.conditions is None:
            schema = schema.select(schema.label_names)  # Logos are square.
        if not schema.fields:
            raise ImpastoError(
                f"{self.recipe} needs labels. `impasto cluster` makes some; {self.architecture} needs none."
            )
        return schema

    def with_networks_of(self, source: Self) -> Self:
        """Take `logo.width` and `logo.z_dim` from `source`."""
        logo = self.logo.model_copy(update={"width": source.logo.width, "z_dim": source.logo.z_dim})
        return self.model_copy(update={"logo": logo})

    def check_fine_tuning(self, source_schema: Schema, schema: Schema) -> None:
        """Refuse any change of the labels."""
        if source_schema != schema:
            raise ImpastoError(
                f"Every layer of {self.recipe} reads the labels, so it can only go on with the same ones."
            )


def _generate(generator: GeneratorNetwork, c: Tensor, rng: torch.Generator) -> Tensor:
    z = generator.prior.sample(len(c), rng)
    return generator.synthesize(generator.map(z, c))


def _remaining_share(kimg: float, end_kimg: float | None) -> float:
    """Return the factor of a schedule that falls linearly from 1 to 0 at `end_kimg`, or never."""
    return 1 if end_kimg is None else max(0, 1 - kimg / end_kimg)


class DcganSettings(LogoGanSettings):
    """The settings of `dcgan` and `dcgan-lc`."""

    architecture = "dcgan"

    def published_rate(self, resolution: int) -> float:
        """Return the paper's learning rate, which is the same at both resolutions."""
        return 4e-4

    def sizes(self, resolution: int) -> LogoSettings:
        """Fill in the paper's sizes, which are the same at both resolutions."""
        return with_defaults(self.logo, z_dim=512, width=128)

    def make_generator(self, schema: Schema, resolution: int) -> DcganGenerator:
        """Build DCGAN's generator."""
        logo = self.sizes(resolution)
        return DcganGenerator(schema, resolution, resolved(logo.z_dim), resolved(logo.width), logo.blur_sigma)

    def make_discriminator(self, schema: Schema, resolution: int) -> DcganDiscriminator:
        """Build DCGAN's discriminator."""
        return DcganDiscriminator(schema, resolution, resolved(self.sizes(resolution).width))


class Dcgan(Gan):
    """DCGAN: the discriminator sees blurred pictures, and the generator takes several steps for each of its steps."""

    settings_class = DcganSettings
    settings: DcganSettings

    def phases(self) -> list[Phase]:
        """Train the discriminator once, and then the generator `logo.generator_steps` times."""
        return [
            Phase("discriminator", self.discriminator_loss),
            Phase("generator", self.generator_loss, repeats=self.settings.logo.generator_steps),
        ]

    def make_optimizer(self, network: str) -> torch.optim.Optimizer:
        """Make Adam with DCGAN's momentum."""
        parameters = self.get_submodule(network).parameters()
        return torch.optim.Adam(parameters, resolved(self.settings.learning_rate), betas=(0.5, 0.999), fused=True)

    def discriminator_loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        """Return the logistic loss, with a smoothed target for the real pictures."""
        with torch.no_grad():
            fake = _generate(self.generator, batch.c, batch.rng)
            real = self.generator.blur(batch.real())
        # The two batches pass separately, because batch norm would otherwise mix them.
        fake_logits = self.discriminator(fake, batch.c)
        real_logits = self.discriminator(real, batch.c)
        real_loss = F.binary_cross_entropy_with_logits(real_logits, torch.full_like(real_logits, REAL_TARGET))
        fake_loss = F.softplus(fake_logits).mean()
        loss = real_loss + fake_loss
        return loss, {"discriminator_loss": loss}

    def generator_loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        """Return the non-saturating logistic loss."""
        fake = _generate(self.generator, batch.c, batch.rng)
        loss = losses.generator_loss(self.discriminator(fake, batch.c)).mean()
        return loss, {"generator_loss": loss}

    def after_step(self, step: int, numbers: Numbers) -> Numbers:
        """Move the average, and fade the blur."""
        self.update_average(step)
        logo = self.settings.logo
        if logo.blur_fade_kimg:
            kimg = (step + 1) * self.images_per_step / 1000
            sigma = logo.blur_sigma * _remaining_share(kimg, logo.blur_fade_kimg)
            self.generator.blur.sigma.fill_(sigma)
            self.average.blur.sigma.fill_(sigma)
        return {}


class IwganSettings(LogoGanSettings):
    """The settings of `iwgan`, `iwgan-lc` and `iwgan-ac`."""

    architecture = "iwgan"

    @property
    def has_classifier(self) -> bool:
        """Whether the networks are conditioned by an auxiliary classifier (AC), and not by layer (LC)."""
        return self.recipe == "iwgan-ac"

    def published_rate(self, resolution: int) -> float:
        """Return the paper's first learning rate."""
        return 2e-4 if resolution == 32 else 1e-4

    def sizes(self, resolution: int) -> LogoSettings:
        """Fill in the paper's sizes."""
        return with_defaults(self.logo, z_dim=128, width=128 if resolution == 32 else 64)

    def make_generator(self, schema: Schema, resolution: int) -> IwganGenerator:
        """Build iWGAN's generator."""
        logo = self.sizes(resolution)
        z_dim = resolved(logo.z_dim)
        return IwganGenerator(schema, resolution, z_dim, resolved(logo.width), by_layer=not self.has_classifier)

    def make_discriminator(self, schema: Schema, resolution: int) -> Critic:
        """Build iWGAN's critic."""
        return Critic(schema, resolution, resolved(self.sizes(resolution).width), by_layer=not self.has_classifier)

    def check(self, dtype: torch.dtype) -> None:
        """Also refuse a run that would go on after its learning rate has reached zero."""
        super().check(dtype)
        end = self.logo.decay_kimg
        if end is not None and self.kimg > end:
            raise ImpastoError(f"The learning rate is zero from {end:g} kimg on. Raise logo.decay_kimg, or lower kimg.")

    def choose_schema(self, dataset: Dataset) -> Schema:
        """Also refuse a text as a class."""
        schema = super().choose_schema(dataset)
        texts = [field.name for field in schema.fields if isinstance(field, Text)]
        if self.has_classifier and texts:
            raise ImpastoError(f"iwgan-ac cannot classify the text '{texts[0]}'. Leave it out of `conditions`.")
        return schema


class Iwgan(Gan):
    """WGAN with a gradient penalty (Gulrajani et al. 2017). Under AC, the critic also learns to tell the label."""

    settings_class = IwganSettings
    settings: IwganSettings
    # The learning rate is a tensor, so that a CUDA graph sees it decay and a checkpoint holds it.
    rate: Tensor

    def __init__(
        self, settings: IwganSettings, schema: Schema, resolution: int, device: torch.device, dtype: torch.dtype
    ) -> None:
        super().__init__(settings, schema, resolution, device, dtype)
        self.real_batches = settings.logo.critic_steps
        self.register_buffer("rate", torch.tensor(resolved(settings.learning_rate), device=device))

    def phases(self) -> list[Phase]:
        """Train the critic `logo.critic_steps` times, each on new pictures, and then the generator once."""
        return [
            Phase("discriminator", self.critic_loss, repeats=self.settings.logo.critic_steps),
            Phase("generator", self.generator_loss),
        ]

    def make_optimizer(self, network: str) -> torch.optim.Optimizer:
        """Make Adam without momentum, at the decaying rate."""
        return torch.optim.Adam(self.get_submodule(network).parameters(), self.rate, betas=(0.0, 0.9), fused=True)

    def critic_loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        """Return the loss of equation 3, and under AC add the classifier's loss on the real pictures."""
        c = batch.c
        with torch.no_grad():
            # Noise within each level of grey keeps the critic from telling real pictures by their whole numbers.
            dequantised = batch.pixels + torch.rand(batch.pixels.shape, generator=batch.rng, device=c.device)
            real = (dequantised / 128 - 1).permute(0, 3, 1, 2)
            fake = _generate(self.generator, c, batch.rng)
            epsilon = torch.rand(len(c), 1, 1, 1, generator=batch.rng, device=c.device)
            between = real.lerp(fake, epsilon).requires_grad_()

        scores, class_logits = self.discriminator(torch.cat([real, fake]), c.repeat(2, 1))
        real_scores, fake_scores = scores.chunk(2)
        distance = real_scores.mean() - fake_scores.mean()
        between_scores, _ = self.discriminator(between, c)
        penalty = losses.gradient_penalty(between_scores, between).mean()

        loss = PENALTY_WEIGHT * penalty - distance
        numbers = {"wasserstein_distance": distance, "gradient_penalty": penalty}
        if class_logits is not None:
            numbers["class_loss"] = self._class_loss(class_logits[: len(c)], c)
            loss = loss + numbers["class_loss"]
        return loss, numbers

    def generator_loss(self, batch: Batch) -> tuple[Tensor, Numbers]:
        """Return the negated critic's score on a double batch, and under AC add a share of the classifier's loss."""
        c = batch.c.repeat(2, 1)
        scores, class_logits = self.discriminator(_generate(self.generator, c, batch.rng), c)
        loss = -scores.mean()
        if class_logits is not None:
            loss = loss + GENERATOR_CLASS_WEIGHT * self._class_loss(class_logits, c)
        return loss, {"generator_loss": loss}

    def _class_loss(self, class_logits: Tensor, c: Tensor) -> Tensor:
        """Sum the cross-entropies of all fields. A wildcard has no target, and adds nothing."""
        logits_by_field = self.schema.split(class_logits)
        targets_by_field = self.schema.split(c)
        entropies = [F.cross_entropy(logits_by_field[name], targets_by_field[name]) for name in self.schema.names]
        return torch.stack(entropies).sum()

    def after_step(self, step: int, numbers: Numbers) -> Numbers:
        """Move the average, and lower the learning rate."""
        self.update_average(step)
        kimg = (step + 1) * self.images_per_step / 1000
        self.rate.fill_(resolved(self.settings.learning_rate) * _remaining_share(kimg, self.settings.logo.decay_kimg))
        return {}
