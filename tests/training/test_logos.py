from pathlib import Path

import numpy as np
import pytest
import scipy.ndimage
import scipy.stats
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from impasto_core.errors import ImpastoError
from impasto_dataset.schema import Category, Schema
from impasto_training.engine.batches import Batches
from impasto_training.engine.loop import Loop
from impasto_training.generator import Prior
from impasto_training.models import make_discriminator, make_generator
from impasto_training.models.dcgan import Blur
from impasto_training.models.labelled import LabelledConv
from impasto_training.recipes import losses, make_gan
from impasto_training.settings import TrainSettings
from impasto_training.storage.models import load_model
from impasto_training.train import train
from makers import TINY_LOGO, tiny_settings

CPU = torch.device("cpu")


def trained(dataset, out, **settings):
    train(tiny_settings(**{"logo": TINY_LOGO} | settings), dataset.path, Path(out), Path("r"), False, CPU)
    return load_model(Path(out), CPU)


@given(st.sampled_from([(3, 1, False), (5, 2, False), (5, 2, True)]), st.sampled_from([2, 4, 8]), st.integers(1, 5))
def test_labels_act_as_constant_planes_borders_included(kind, side, labels):
    torch.manual_seed(0)
    conv, (size, stride, transposed) = LabelledConv(4, labels, 6, *kind).double(), kind
    x, c = torch.randn(3, 4, side, side).double(), torch.rand(3, labels).double()
    conv.bias.data.normal_()
    both = torch.cat([x, c[:, :, None, None].expand(-1, -1, side, side)], dim=1)
    extra = conv.label_weight.view(labels, size, size, 6).permute(0, 3, 1, 2)
    if transposed:
        expected = F.conv_transpose2d(both, torch.cat([conv.weight, extra]), conv.bias, stride, size // 2, 1)
    else:
        expected = F.conv2d(both, torch.cat([conv.weight, extra.transpose(0, 1)], dim=1), conv.bias, stride, size // 2)
    torch.testing.assert_close(conv(x, c), expected)
    torch.testing.assert_close(conv.literally(x, c), expected)


@pytest.mark.parametrize(("resolution", "generator", "critic"), [(32, 1.20, 1.05), (64, 8.52, 7.47)])
def test_iwgan_has_the_published_number_of_weights(resolution, generator, critic):
    """Counted from the layer list of Gulrajani et al., appendix C, and the supplement's section 6."""
    settings = TrainSettings(recipe="iwgan")
    counts = [
        sum(p.numel() for p in make(settings, Schema(), resolution).parameters()) / 1e6
        for make in (make_generator, make_discriminator)
    ]
    assert counts == pytest.approx([generator, critic], rel=0.01)


def test_dcgans_hidden_layers_are_wider_by_the_labels():
    schema = Schema(fields=[Category(name="cluster", values=list("abc"))])
    settings = TrainSettings(recipe="dcgan-lc", logo={"width": 16})
    assert [norm.num_features for norm in make_generator(settings, schema, 32).norms] == [260, 132, 68, 36]
    assert [len(conv.bias) for conv in make_discriminator(settings, schema, 32).convs] == [20, 36, 68, 132]
    assert (settings.batch, settings.masking.p, settings.logo_sizes(32)[0]) == (64, 0, 512)


def test_the_blur_is_scipys():
    x = torch.randn(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    expected = scipy.ndimage.gaussian_filter(x.numpy(), 0.8, mode="mirror", radius=2, axes=(2, 3))
    np.testing.assert_allclose(Blur(32, 0.8)(x), expected, atol=1e-5)
    torch.testing.assert_close(Blur(32, 0)(x), x)


def test_the_gradient_penalty_of_a_linear_critic():
    x = torch.zeros(2, 1, 2, 2, requires_grad=True)
    assert losses.gradient_penalty((x * 1.5).sum((1, 2, 3)), x).tolist() == pytest.approx([4, 4])


@pytest.mark.parametrize("weights", [[1, 0], [0.7, 0.3], [0.4, 0.3, 0.2, 0.1], [0.5, 0.499, 0.001], [1 / 6] * 6])
def test_a_blend_of_uniform_latents_is_uniform(weights):
    prior = Prior(20_000, uniform=True)
    z = prior.sample(len(weights), torch.Generator().manual_seed(0))
    blend = prior.blend(torch.tensor([weights], dtype=torch.float32), z)[0]
    assert scipy.stats.kstest(blend, scipy.stats.uniform(-1, 2).cdf).statistic < 0.015
    assert scipy.stats.spearmanr(blend, torch.tensor(weights, dtype=torch.float32) @ z).statistic > 0.9999


@pytest.mark.parametrize("recipe", ["dcgan-lc", "iwgan-lc", "iwgan-ac"])
def test_a_resumed_logo_run_ends_with_the_same_weights(recipe, two_classes):
    settings = {"recipe": recipe, "logo": TINY_LOGO | {"decay_kimg": 0.1, "blur_fade_kimg": 0.1}}
    trained(two_classes, "parts", kimg=0.016, **settings)
    parts, whole = (trained(two_classes, out, kimg=0.04, **settings) for out in ("parts", "whole"))
    assert parts.card.fingerprint == whole.card.fingerprint
    assert whole.card.images_seen == 40
    assert trained(two_classes, "tuned", kimg=0, start_from="whole", **settings).card.architecture == recipe[:5]


@pytest.mark.parametrize("recipe", ["dcgan-lc", "iwgan-lc", "iwgan-ac"])
def test_logo_losses_on_the_tuned_path_follow_those_on_the_plain_one(recipe, two_classes, kernel_mode, device):
    def run(mode):
        kernel_mode(mode)
        settings = tiny_settings(recipe=recipe, learning_rate=1e-4, logo=TINY_LOGO | {"decay_kimg": 0.04})
        gan = make_gan(settings, two_classes.schema, 32, device, torch.float32)
        loop = Loop(gan.recipe(), Batches(two_classes, two_classes.schema, settings, device))
        return [float(value) for step in range(4) for value in loop.step(step).values()]

    assert run("require") == pytest.approx(run("off"), rel=0.02, abs=2e-3)


@pytest.mark.parametrize("recipe", ["dcgan-lc", "iwgan-lc", "iwgan-ac"])
def test_each_recipe_learns_a_condition(recipe, gallery):
    model = trained(
        gallery, "m", recipe=recipe, conditions=["style"], kimg=1.6, batch=8, learning_rate=0.003, precision="float32"
    )
    generator, z = model.generator, model.generator.prior.for_seeds(range(32))
    blue, red = (generator.synthesize(generator.map(z, c[None])).mean((0, 2, 3)) for c in torch.eye(3)[1:])
    assert (red[0] - red[2]) - (blue[0] - blue[2]) > 0.5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"recipe": "iwgan-ac"}, "cannot classify the text"),
        ({"recipe": "iwgan-lc", "conditions": []}, "needs labels"),
        ({"recipe": "dcgan", "conditions": ["style"]}, "takes no conditions"),
        ({"recipe": "iwgan", "kimg": 40_000}, "learning rate is zero"),
    ],
)
def test_a_recipe_that_does_not_fit_is_refused(settings, message, gallery):
    with pytest.raises(ImpastoError, match=message):
        trained(gallery, "m", **settings)
