"""The kernels agree with their references and with independent answers, on usual and on odd inputs."""

import math
from functools import partial

import numpy as np
import pytest
import scipy.signal
import torch
import torch.utils.flop_counter
from hypothesis import assume, given
from hypothesis import strategies as st

from impasto_training import ops
from impasto_training.ops import parity, reference, registered
from impasto_training.ops.filters import BINOMIAL, FirAxis
from impasto_training.ops.layer_spec import BLUR_LAST, LayerOperands, LayerSpec
from impasto_training.ops.native import launch

pads = st.integers(-1, 5)
rates = st.integers(1, 3)
any_axes = st.builds(FirAxis, taps=st.integers(1, 5), up=rates, down=rates, pad_before=pads, pad_after=pads)
# The kernel unrolls its loops for these.
blur_axes = st.builds(FirAxis, taps=st.just(4), up=st.just(1), down=st.just(1), pad_before=pads, pad_after=pads)


@pytest.mark.parametrize("dtype", launch.DTYPES, ids=str)
def test_kernels_agree_with_their_references(device, dtype):
    errors = parity.check(device, dtype)
    assert max(errors.values()) < parity.TOLERANCES[dtype]


@pytest.mark.parametrize("threads", [2, 5])
def test_kernels_agree_with_their_references_on_several_threads(threads):
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        errors = parity.check(torch.device("cpu"), torch.float32)
    finally:
        torch.set_num_threads(before)
    assert max(errors.values()) < parity.TOLERANCES[torch.float32]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a GPU with 40 GB")
def test_a_tensor_past_32_bits_is_computed_to_its_end():
    one_sample = torch.randn(1, 512, 512, 64, device="cuda").bfloat16()
    x = one_sample.repeat(130, 1, 1, 1).permute(0, 3, 1, 2).requires_grad_()
    assert x.numel() > 2**31

    y, _ = ops.layer(LayerOperands(x), LayerSpec(BLUR_LAST, slope=0.2, pad=2))
    (dx,) = torch.autograd.grad(y, x, y.detach())

    for result in (y, dx):
        assert result[0].any()
        assert torch.equal(result[0], result[-1])


@given(
    axes=st.tuples(any_axes, any_axes) | st.tuples(blur_axes, blur_axes),
    channels=st.sampled_from([1, 3, 16]),
    width=st.integers(3, 140),
)
def test_any_filter_agrees_with_its_reference(axes, channels, width):
    vertical, horizontal = axes
    height = 5
    assume(vertical.output_size(height) > 0 and horizontal.output_size(width) > 0)
    # The transposition gives it a memory order that the kernel does not read directly.
    x = torch.randn(2, height, channels, width, generator=torch.Generator().manual_seed(0)).transpose(1, 2)
    taps = np.outer(np.sqrt(np.arange(1, vertical.taps + 1)), 1 / np.arange(1, horizontal.taps + 1))
    constants = {"taps": tuple(taps.ravel().tolist()), "vertical": vertical, "horizontal": horizontal}

    found = parity.derivatives(partial(registered.fir, **constants), {"x": x})
    expected = parity.derivatives(partial(reference.fir, **constants), {"x": x})

    assert max(map(parity.relative_error, found, expected)) < 1e-4


def test_resampling_and_its_gradient_agree_with_scipy(either_path):
    taps = [1.0, -2.0, 0.5, 3.0, 1.0]
    # Resampling the identity gives the matrix that resamples along one axis.
    vertical = scipy.signal.upfirdn(taps, np.eye(6), up=3, down=2, axis=0)
    horizontal = scipy.signal.upfirdn(taps, np.eye(7), up=3, down=2, axis=0)
    rng = np.random.default_rng(0)
    picture = rng.normal(size=(6, 7))
    dy = rng.normal(size=(len(vertical), len(horizontal)))

    x = torch.tensor(picture, dtype=torch.float32, requires_grad=True)
    y = ops.Resample.of(taps, (4, 2, 4, 2), up=3, down=2, gain=2)(x[None, None])[0, 0]
    y.backward(torch.tensor(dy, dtype=torch.float32))

    np.testing.assert_allclose(y.detach(), 2 * vertical @ picture @ horizontal.T, atol=1e-4)
    np.testing.assert_allclose(x.grad, 2 * vertical.T @ dy @ horizontal, atol=1e-4)


def test_bias_and_activation_match_a_worked_example(either_path):
    x = torch.tensor([[-30.0, -3.0, 0.5, 4.0], [-1.0, 3.0, 2.5, 9.0]]).view(1, 2, 1, 4).requires_grad_()
    bias = torch.tensor([1.0, -2.0], requires_grad=True)

    y = ops.bias_act(x, bias, slope=0.25, gain=2, clamp=5)
    y.sum().backward()

    assert y.view(2, 4).tolist() == [[-5, -1, 3, 5], [-1.5, 2, 1, 5]]
    assert x.grad.view(2, 4).tolist() == [[0, 0.5, 2, 0], [0.5, 2, 2, 0]]
    assert bias.grad.tolist() == [2.5, 4.5]


@pytest.mark.parametrize("name", ["bias_act", "bias_act_backward", "fir"])
def test_the_registered_operators_pass_opcheck(name, device):
    def random(*shape):
        return torch.randn(shape, device=device, requires_grad=True)

    x = random(2, 4, 5, 5)
    y = random(2, 4, 5, 5).detach()
    scale = random(2, 4)
    noise = random(2, 1, 5, 5)
    slope_gain_clamp = (0.2, 1.5, 2.0)
    upsampling = list(FirAxis(taps=4, up=2, pad_before=2, pad_after=1))
    arguments = {
        "bias_act": (x, scale, noise, random(), random(4), *slope_gain_clamp),
        "bias_act_backward": (random(2, 4, 5, 5), y, x, scale, noise, *slope_gain_clamp),
        "fir": (x, BINOMIAL, upsampling, upsampling, random(2, 4, 10, 10)),
    }

    outcomes = torch.library.opcheck(getattr(torch.ops.impasto, name), arguments[name])

    assert set(outcomes.values()) == {"SUCCESS"}


def test_a_traced_layer_goes_through_the_registered_operators():
    x = torch.randn(1, 4, 6, 6, requires_grad=True)

    def blurred_sum_gradient():
        y, _ = ops.layer(LayerOperands(x), LayerSpec(BLUR_LAST, slope=0.2, pad=2))
        return torch.autograd.grad(y.square().sum(), x)[0]

    direct = blurred_sum_gradient()
    with torch.utils.flop_counter.FlopCounterMode(display=False):
        traced = blurred_sum_gradient()

    torch.testing.assert_close(traced, direct)


def test_an_unaligned_tensor_is_computed():
    unaligned = torch.arange(65.0)[1:].view(1, 2, 2, 16).permute(0, 3, 1, 2)
    assert torch.equal(ops.bias_act(unaligned, gain=2), unaligned * 2)


def test_an_empty_batch_gives_an_empty_result():
    assert ops.bias_act(torch.empty(0, 16, 2, 2)).shape == (0, 16, 2, 2)


def test_a_clamp_does_not_hide_a_nan():
    x = torch.full((1, 16, 1, 1), math.nan, dtype=torch.bfloat16)
    assert ops.bias_act(x, slope=0.2, clamp=1).isnan().all()


def test_an_operand_of_the_wrong_shape_never_reaches_the_kernel():
    with pytest.raises(ValueError, match=r"Expected torch.float32 \(16,\)"):
        registered.bias_act(torch.zeros(1, 16, 2, 2), bias=torch.zeros(3))
