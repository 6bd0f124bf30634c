"""The logo paper's networks, against their literal form and their published sizes."""

import numpy as np
import pytest
import scipy.ndimage
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from impasto_dataset.fields import Category
from impasto_dataset.schema import Schema
from impasto_training.models.dcgan import Blur
from impasto_training.models.labelled import LabelledConv
from impasto_training.recipes import parse_settings

CONVOLUTIONS = [
    {"size": 3, "stride": 1, "transposed": False},
    {"size": 5, "stride": 2, "transposed": False},
    {"size": 5, "stride": 2, "transposed": True},
]


@given(kind=st.sampled_from(CONVOLUTIONS), side=st.sampled_from([2, 4, 8]), labels=st.integers(1, 5))
def test_labels_act_as_constant_planes_borders_included(kind, side, labels):
    torch.manual_seed(0)
    conv = LabelledConv(inputs=4, labels=labels, outputs=6, **kind).double()
    conv.bias.data.normal_()
    x = torch.randn(3, 4, side, side).double()
    c = torch.rand(3, labels).double()

    with_planes = torch.cat([x, c[:, :, None, None].expand(-1, -1, side, side)], dim=1)
    plane_weight = conv.label_weight.view(labels, conv.size, conv.size, 6).permute(0, 3, 1, 2)
    geometry = {"stride": conv.stride, "padding": conv.size // 2}
    if conv.transposed:
        weight = torch.cat([conv.weight, plane_weight])
        expected = F.conv_transpose2d(with_planes, weight, conv.bias, output_padding=1, **geometry)
    else:
        weight = torch.cat([conv.weight, plane_weight.transpose(0, 1)], dim=1)
        expected = F.conv2d(with_planes, weight, conv.bias, **geometry)
    torch.testing.assert_close(conv(x, c), expected)
    torch.testing.assert_close(conv.literally(x, c), expected)


def millions_of_weights(network):
    return sum(parameter.numel() for parameter in network.parameters()) / 1e6


@pytest.mark.parametrize(("resolution", "generator", "critic"), [(32, 1.20, 1.05), (64, 8.52, 7.47)])
def test_iwgan_has_the_published_number_of_weights(resolution, generator, critic):
    """The numbers are counted from the layer list of Gulrajani et al., appendix C, and the supplement's section 6."""
    settings = parse_settings({"recipe": "iwgan"})
    assert millions_of_weights(settings.make_generator(Schema(), resolution)) == pytest.approx(generator, rel=0.01)
    assert millions_of_weights(settings.make_discriminator(Schema(), resolution)) == pytest.approx(critic, rel=0.01)


def test_dcgans_hidden_layers_are_wider_by_the_labels():
    schema = Schema(fields=[Category(name="cluster", values=list("abc"))])
    settings = parse_settings({"recipe": "dcgan-lc", "logo": {"width": 16}})
    assert [norm.num_features for norm in settings.make_generator(schema, 32).norms] == [260, 132, 68, 36]
    assert [len(conv.bias) for conv in settings.make_discriminator(schema, 32).convs] == [20, 36, 68, 132]


def test_the_blur_is_scipys():
    x = torch.randn(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    expected = scipy.ndimage.gaussian_filter(x.numpy(), 0.8, mode="mirror", radius=2, axes=(2, 3))
    np.testing.assert_allclose(Blur(32, sigma=0.8)(x), expected, atol=1e-5)
    torch.testing.assert_close(Blur(32, sigma=0)(x), x)
