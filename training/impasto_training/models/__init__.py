"""Generator and discriminator networks, and which of them each recipe has."""

from torch import nn

from impasto_core.errors import ImpastoError
from impasto_dataset.schema import Schema
from impasto_training.models.dcgan import DcganDiscriminator, DcganGenerator
from impasto_training.models.discriminator import Discriminator
from impasto_training.models.iwgan import Critic, IwganGenerator
from impasto_training.models.stylegan import StyleGan
from impasto_training.settings import TrainSettings

Network = StyleGan | DcganGenerator | IwganGenerator


def make_generator(settings: TrainSettings, schema: Schema, resolution: int) -> Network:
    if settings.architecture == "stylegan2":
        return StyleGan(settings.network, schema, resolution)
    if resolution > 64:
        raise ImpastoError(f"The recipe {settings.recipe} is for 32 or 64 px, not {resolution}. Use stylegan2-ada.")
    z_dim, width = settings.logo_sizes(resolution)
    if settings.architecture == "dcgan":
        return DcganGenerator(schema, resolution, z_dim, width, settings.logo.blur_sigma)
    return IwganGenerator(schema, resolution, z_dim, width, settings.recipe != "iwgan-ac")


def make_discriminator(settings: TrainSettings, schema: Schema, resolution: int) -> nn.Module:
    if settings.architecture == "stylegan2":
        return Discriminator(settings.network, schema, resolution, settings.feature_critic.weight > 0)
    _, width = settings.logo_sizes(resolution)
    if settings.architecture == "dcgan":
        return DcganDiscriminator(schema, resolution, width)
    return Critic(schema, resolution, width, settings.recipe != "iwgan-ac")
