"""The prior of z."""

import pytest
import scipy.stats
import torch

from impasto_training.generator import Prior


@pytest.mark.parametrize("weights", [[1, 0], [0.7, 0.3], [0.4, 0.3, 0.2, 0.1], [0.5, 0.499, 0.001], [1 / 6] * 6])
def test_a_blend_of_uniform_latents_is_uniform(weights):
    weights = torch.tensor(weights, dtype=torch.float32)
    prior = Prior(20_000, uniform=True)
    z = prior.sample(len(weights), torch.Generator().manual_seed(0))
    (blend,) = prior.blend(weights[None], z)
    assert scipy.stats.kstest(blend, scipy.stats.uniform(-1, 2).cdf).statistic < 0.015
    assert scipy.stats.spearmanr(blend, weights @ z).statistic > 0.9999
