"""Modulating all layers together gives what modulating each one does."""

import torch
from hypothesis import given
from hypothesis import strategies as st

from impasto_training.models.layers import Dense
from impasto_training.models.modulation import StyleLayer, modulate_each, modulate_together

W_DIM = 5


@given(widths=st.lists(st.sampled_from([3, 4, 8, 12, 32]), min_size=2, max_size=6), batch=st.integers(1, 4))
def test_values_and_two_orders_of_gradients_agree(widths, batch):
    torch.manual_seed(0)
    layers = [
        StyleLayer(Dense(W_DIM, width, bias=1).double(), w_row=index % 3, gain=1 / (index + 1))
        for index, width in enumerate(widths)
    ]
    # All but the last layer are convolutions.
    squares = [torch.rand(7, width, dtype=torch.float64, requires_grad=True) for width in widths[:-1]]
    w = torch.randn(batch, 3, W_DIM, dtype=torch.float64, requires_grad=True)
    parameters = [*squares, *(parameter for layer in layers for parameter in layer.affine.parameters())]

    def results_of(modulate):
        styles, demodulations = modulate(layers, squares, w)
        loss = sum(matrix.sin().sum() for matrix in (*styles, *demodulations))
        (dw,) = torch.autograd.grad(loss, w, create_graph=True)
        return styles, demodulations, dw, torch.autograd.grad(loss + dw.square().sum(), parameters)

    torch.testing.assert_close(results_of(modulate_together), results_of(modulate_each))
