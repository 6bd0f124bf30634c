"""What all GAN recipes share: the duties of their settings, two networks, and the generator's running average."""

import copy
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from impasto_core.errors import ImpastoError
from impasto_core.settings import Settings
from impasto_dataset.dataset import Dataset
from impasto_dataset.schema import Schema
from impasto_training.engine.recipe import Recipe
from impasto_training.models.base import GeneratorNetwork
from impasto_training.settings import TrainSettings, resolved

# Early in a run, the average's half-life is at most this share of the pictures seen so far.
EMA_RAMP = 0.05


class Script(Settings):
    """A record of the user's own subclass of a recipe: its name, a hash of its code, and the settings that it adds."""

    recipe: str
    code: str
    settings: dict[str, Any] = {}  # noqa: RUF012 - pydantic copies defaults.


class GanSettings(TrainSettings):
    """The base of each recipe's settings. They fill in their defaults, check themselves and build the networks.

    A model stores its settings, so they alone must decide the shape of its networks.
    """

    architecture: ClassVar[str]

    recipe: str
    script: Script | None = None
    # Whether a new run may go on from this model's earlier weights; see `storage.starting.planning`.
    warm_start: bool = True

    def resolve(self, resolution: int, pictures: int) -> Self:
        """Return these settings with every default filled in for a dataset of `pictures` at `resolution`.

        Runs and models store the result, so they do not change when a default does. Resolving twice changes nothing.
        """
        raise NotImplementedError

    def make_generator(self, schema: Schema, resolution: int) -> GeneratorNetwork:
        """Build the generator, drawing its weights from torch's global random generator."""
        raise NotImplementedError

    def make_discriminator(self, schema: Schema, resolution: int) -> nn.Module:
        """Build the discriminator, drawing its weights from torch's global random generator."""
        raise NotImplementedError

    def with_networks_of(self, source: Self) -> Self:
        """Return these settings with the network sizes of `source`, whose model is to be fine-tuned."""
        raise NotImplementedError

    def grown_from(self, source: Self, resolution: int) -> Self:
        """Return these settings with networks for `resolution`, which can take in the smaller ones of `source`."""
        raise ImpastoError(
            f"A model of {self.recipe} cannot grow to {resolution} px. Build the dataset at the model's resolution."
        )

    def check_fine_tuning(self, source_schema: Schema, schema: Schema) -> None:
        """Raise an ImpastoError if networks that were trained on `source_schema` cannot go on with `schema`."""

    @property
    def supports_float16(self) -> bool:
        """Whether the networks' activations stay within the range of float16."""
        return False

    def check(self, dtype: torch.dtype) -> None:
        """Raise an ImpastoError if a run with these settings in `dtype` cannot work."""
        if dtype == torch.float16 and not self.supports_float16:
            raise ImpastoError("Training in float16 overflows, unless a StyleGAN2 recipe has `network: {clamp: 256}`.")

    def choose_schema(self, dataset: Dataset) -> Schema:
        """Return the fields of the dataset on which the model is conditioned."""
        schema = dataset.schema if self.conditions is None else dataset.schema.select(self.conditions)
        # A field whose only slot is UNKNOWN says nothing.
        labels = schema.select(schema.label_names)
        if labels.fields and all(field.width == 1 for field in labels.fields):
            raise ImpastoError(
                f"Every {' and '.join(labels.names)} in {dataset.path} is UNKNOWN, so the model could not be steered. "
                f"Build the dataset with a min_support below {dataset.manifest.min_support}, or ask for an "
                "unconditional model with `conditions: []` in params.yaml."
            )
        return schema

    def run_identity(self) -> Self:
        """Return these settings without those that may change while a run goes on, such as its length."""
        return self.model_copy(
            update={"kimg": 0, "minutes": None, "devices": 1, "micro_batch": None, "warm_start": True}
        )


class Gan(Recipe):
    """A generator and a discriminator. `average` is the generator's exponential moving average, and becomes the model.

    A subclass names its `settings_class`, and gets resolved settings of that class.
    """

    settings_class: ClassVar[type[GanSettings]]
    # Each recipe calls its own kind of network.
    generator: Any
    discriminator: Any

    def __init__(
        self, settings: GanSettings, schema: Schema, resolution: int, device: torch.device, dtype: torch.dtype
    ) -> None:
        super().__init__(dtype)
        self.settings = settings
        self.schema = schema
        self.device = device
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(settings.seed)
            self.generator = settings.make_generator(schema, resolution).to(device)
            self.discriminator = settings.make_discriminator(schema, resolution).to(device)
        # The average is copied first, so that it goes on computing in float32.
        self.average = copy.deepcopy(self.generator).requires_grad_(False).eval()
        self.generator.dtype = dtype
        self.discriminator.dtype = dtype
        self._average_tensors = _learnt_tensors(self.average)
        self._generator_tensors = _learnt_tensors(self.generator)

    @property
    def images_per_step(self) -> int:
        """How many real pictures one step shows, across all processes."""
        return self.settings.batch * self.real_batches

    def prepare(self, dataset: Dataset) -> None:
        """Learn what the recipe needs to know of the dataset before its first step."""

    @torch.no_grad()
    def update_average(self, step: int, ramp: bool = True) -> None:
        """Move the average towards the generator, with a half-life of `ema_kimg`.

        With `ramp` the half-life starts at zero and grows with the run, so that the random first weights are forgotten.
        """
        half_life = resolved(self.settings.ema_kimg) * 1000
        if ramp:
            half_life = min(half_life, step * self.images_per_step * EMA_RAMP)
        beta = 0.5 ** (self.images_per_step / max(half_life, 1e-8))
        torch._foreach_lerp_(self._average_tensors, self._generator_tensors, 1 - beta)


def _learnt_tensors(network: nn.Module) -> list[Tensor]:
    """List the network's parameters, and the running statistics of its batch norms."""
    statistics = [buffer for name, buffer in network.named_buffers() if ".running_" in name]
    return [*network.parameters(), *statistics]
