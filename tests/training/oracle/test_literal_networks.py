"""StyleGAN2's networks and losses against the papers' equations, written out literally in float64.

The literal forms use none of Impasto's operators. They modulate a weight for each sample, and resample by inserting
zeros. These tests need no reference data.
"""

import math

import pytest
import torch
import torch.nn.functional as F

from impasto_dataset.fields import Category
from impasto_dataset.schema import Schema
from impasto_training.models.discriminator import Discriminator
from impasto_training.models.sizes import NetworkSettings
from impasto_training.models.stylegan import StyleGan
from impasto_training.ops.parity import relative_error
from impasto_training.recipes import losses
from impasto_training.sampling import truncate

SIZE = 16
BATCH = 4
CLAMP = 4.0
SETTINGS = NetworkSettings(z_dim=6, w_dim=10, projection_layers=2, channel_base=128, channel_max=16, clamp=CLAMP)
SCHEMA = Schema(fields=[Category(name="c", values=["a", "b"])])
pytestmark = pytest.mark.usefixtures("either_path")


def activate(x, gain=1.0):
    return (gain * math.sqrt(2) * F.leaky_relu(x, 0.2)).clamp(-gain * CLAMP, gain * CLAMP)


def equalised(weight):
    return weight.double() / math.sqrt(weight[0].numel())


def per_channel(bias):
    return bias.double()[:, None, None]


def dense(layer, x, rate=1.0):
    return rate * (x @ equalised(layer.weight).T + layer.bias.double())


def low_pass(x, padding):
    taps = torch.tensor([1, 3, 3, 1], dtype=torch.float64) / 8
    channels = x.shape[1]
    return F.conv2d(F.pad(x, padding * 2), taps.outer(taps).expand(channels, 1, 4, 4), groups=channels)


def insert_zeros(x):
    """Double the size, keeping the mean."""
    return torch.kron(x.contiguous(), torch.tensor([[4, 0], [0, 0]], dtype=torch.float64))


def literal_mapping(mapping, z, c):
    parts = [dense(mapping.embed, c.double())]
    if z is not None:
        parts.insert(0, z.double())
    x = torch.cat([part / (part.square().mean(dim=1, keepdim=True) + 1e-8).sqrt() for part in parts], dim=1)
    for layer in mapping.layers:
        x = math.sqrt(2) * F.leaky_relu(dense(layer, x, rate=0.01), 0.2)
    return x


def literal_styled_conv(conv, x, w, upsamples):
    """Apply equations 1 and 3 of "Analyzing and Improving the Image Quality of StyleGAN" to each sample."""
    outputs = []
    for sample, style in zip(x[:, None], dense(conv.affine, w), strict=True):
        weight = conv.weight.double() * style[:, None, None]
        weight = weight / (weight.square().sum(dim=(1, 2, 3), keepdim=True) + 1e-8).sqrt()
        if upsamples:
            outputs.append(F.conv2d(low_pass(insert_zeros(sample), (3, 2)), weight.flip(2, 3)))
        else:
            outputs.append(F.conv2d(sample, weight, padding=1))
    return activate(torch.cat(outputs) + conv.strength.double() * conv.noise + per_channel(conv.bias))


def literal_synthesis(generator, w):
    x = generator.constant.double().expand(len(w), -1, -1, -1)
    image = None
    layer = 0
    for block in generator.blocks:
        for conv in block.convs:
            x = literal_styled_conv(conv, x, w[:, layer], upsamples=conv.noise.shape[2] > x.shape[2])
            layer += 1
        style = dense(block.to_rgb.affine, w[:, layer])
        rgb = torch.einsum("oc,nc,nchw->nohw", equalised(block.to_rgb.weight), style, x)
        rgb = (rgb + per_channel(block.to_rgb.bias)).clamp(-CLAMP, CLAMP)
        image = rgb if image is None else rgb + low_pass(insert_zeros(image), (2, 1))
    return image


def literal_conv(conv, x, gain=1.0, **geometry):
    return activate(F.conv2d(x, equalised(conv.weight), **geometry) + per_channel(conv.bias), gain)


def literal_logits(discriminator, images, c):
    half = math.sqrt(0.5)
    x = literal_conv(discriminator.from_rgb, images.double())
    for block in discriminator.blocks:
        skip = F.conv2d(low_pass(x, (1, 1)), equalised(block.skip), stride=2)
        x = literal_conv(block.convs[0], x, padding=1)
        x = literal_conv(block.convs[1], low_pass(x, (2, 2)), gain=half, stride=2) + half * skip
    # The batch is one group of the minibatch standard deviation.
    deviation = (x.var(dim=0, correction=0) + 1e-8).sqrt().mean()
    x = literal_conv(discriminator.conv, torch.cat([x, deviation.expand(BATCH, 1, 4, 4)], dim=1), padding=1)
    x = math.sqrt(2) * F.leaky_relu(dense(discriminator.dense, x.flatten(1)), 0.2)
    x = dense(discriminator.out, x)
    return (x * literal_mapping(discriminator.mapping, None, c)).sum(dim=1) / math.sqrt(x.shape[1])


def with_random_biases(network):
    """Biases and noise strengths start at zero or one, where a mistake in them would not show."""
    with torch.no_grad():
        for parameter in network.parameters():
            if parameter.ndim <= 1:
                parameter += 0.3 * torch.randn_like(parameter)
    return network


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture
def generator():
    return with_random_biases(StyleGan(SETTINGS, SCHEMA, SIZE))


@pytest.fixture
def discriminator():
    return with_random_biases(Discriminator(SETTINGS, SCHEMA, SIZE))


@pytest.fixture
def c():
    return torch.rand(BATCH, SCHEMA.width)


def assert_matches(result, expected, tolerance=1e-4):
    assert result.shape == expected.shape
    assert relative_error(result.detach().double(), expected.detach()) <= tolerance


def test_mapping_and_truncation(generator, c):
    z = torch.randn(BATCH, SETTINGS.z_dim)
    centre = torch.randn(SETTINGS.w_dim)
    expected = literal_mapping(generator.mapping, z, c)

    w = generator.map(z, c)
    truncated = truncate(w, centre, psi=0.7, cutoff=2)

    assert_matches(w, expected[:, None].expand(-1, generator.layers, -1))
    assert_matches(truncated[:, 1], centre + 0.7 * (expected - centre))
    assert_matches(truncated[:, 2], expected)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 5e-2), (torch.float16, 1e-2)])
def test_images_and_logits(dtype, tolerance, generator, discriminator, c):
    generator.dtype = discriminator.dtype = dtype
    w = torch.randn(BATCH, generator.layers, SETTINGS.w_dim)
    images = torch.randn(BATCH, 3, SIZE, SIZE)

    assert_matches(generator.synthesize(w), literal_synthesis(generator, w.double()), tolerance)
    assert_matches(discriminator(images, c), literal_logits(discriminator, images, c), tolerance)


@pytest.mark.parametrize("name", ["generator", "discriminator", "r1", "path length"])
def test_losses_and_their_gradients(name, generator, discriminator, c):
    w = torch.randn(BATCH, generator.layers, SETTINGS.w_dim, requires_grad=True)
    real = torch.randn(BATCH, 3, SIZE, SIZE, requires_grad=True)
    fake = generator.synthesize(w)
    literal_fake = literal_synthesis(generator, w.double())
    if name == "generator":
        loss = losses.generator_loss(discriminator(fake, c))
        expected = -literal_logits(discriminator, literal_fake, c).sigmoid().log()
    elif name == "discriminator":
        loss = losses.discriminator_loss(discriminator(fake, c), discriminator(real, c))
        fake_probability = literal_logits(discriminator, literal_fake, c).sigmoid()
        real_probability = literal_logits(discriminator, real, c).sigmoid()
        expected = -(1 - fake_probability).log() - real_probability.log()
    elif name == "r1":
        loss = losses.r1_penalty(discriminator(real, c), real)
        (gradient,) = torch.autograd.grad(literal_logits(discriminator, real, c).sum(), real, create_graph=True)
        expected = gradient.flatten(1).norm(dim=1) ** 2
    else:
        y = torch.randn(fake.shape) / SIZE
        loss = losses.path_lengths(fake, w, y)
        (gradient,) = torch.autograd.grad(literal_fake, w, y.double(), create_graph=True)
        expected = gradient.flatten(1).norm(dim=1) / math.sqrt(generator.layers)
    assert_matches(loss, expected)

    parameters = [*generator.parameters(), *discriminator.parameters()]
    gradients = torch.autograd.grad(loss.sum(), parameters, materialize_grads=True)
    expected_gradients = torch.autograd.grad(expected.sum(), parameters, materialize_grads=True)
    assert any(gradient.any() for gradient in gradients)
    for gradient, expected_gradient in zip(gradients, expected_gradients, strict=True):
        assert_matches(gradient, expected_gradient, tolerance=1e-3)
