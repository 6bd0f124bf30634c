"""Which aspect ratio suits some conditions, so that a portrait is upright unless the user asks otherwise.

Pictures cluster around a few formats, and the mean of 2:3 and 3:2 is a square that nobody painted. So this is a
classifier over formats, a multinomial logistic regression on the condition vector, from which a seed draws one.
A model stores it as the arrays `shapes.ratios` [formats], `shapes.weight` [formats, width] and `shapes.bias`.
"""

from collections.abc import Mapping

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from impasto_dataset.conditions import ConditionTable, NumberColumn
from impasto_dataset.fields import Floats

# Ratios are grouped in steps of 6%, which puts 5:4, 4:3, 3:2, 16:9 and 2:1 near the middle of a step each.
FORMATS_PER_DOUBLING = 12

EXAMPLES = 8192
# Each field is a wildcard in half of the examples, so that the classifier suits any subset of them.
WILDCARD_SHARE = 0.5
STEPS = 256
BATCH = 256
LEARNING_RATE = 0.2
WEIGHT_DECAY = 1e-4
# This sets the draw of a format apart from all else that a picture's seed decides.
SEED_STREAM = 1


def fit_shapes(table: ConditionTable) -> dict[str, Floats]:
    """Return the classifier's arrays for a dataset's conditions, or none if they hold no aspect ratio."""
    schema = table.schema
    if schema.aspect is None:
        return {}
    column = table.columns[schema.aspect.name]
    assert isinstance(column, NumberColumn)
    ratios = column.values[:, 0]
    _, formats = np.unique(np.round(FORMATS_PER_DOUBLING * np.log2(ratios)), return_inverse=True)
    typical_ratios = [np.median(ratios[formats == index]) for index in range(formats.max() + 1)]

    rng = np.random.default_rng(0)
    items = rng.integers(len(ratios), size=EXAMPLES)
    c = schema.mask(table.draw(items, rng), k=None, p=WILDCARD_SHARE, rng=rng)
    # The weights of the ratio's own slots then stay zero.
    schema.split(c)[schema.aspect.name][:] = 0
    weight, bias = _fit_classifier(c, formats[items], np.bincount(formats) / len(formats))
    return {"shapes.ratios": np.array(typical_ratios, np.float32), "shapes.weight": weight, "shapes.bias": bias}


@torch.enable_grad()
def _fit_classifier(c: Floats, formats: NDArray, frequencies: NDArray) -> tuple[Floats, Floats]:
    """Return the weight and bias that predict `formats` from c. Asking for nothing gives the `frequencies`."""
    batches = list(zip(torch.from_numpy(c).split(BATCH), torch.from_numpy(formats).split(BATCH), strict=True))
    bias = torch.tensor(np.log(frequencies), dtype=torch.float32)
    weight = torch.zeros(len(bias), c.shape[1], requires_grad=True)
    optimizer = torch.optim.Adam([weight], LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for step in range(STEPS):
        inputs, targets = batches[step % len(batches)]
        optimizer.zero_grad()
        F.cross_entropy(F.linear(inputs, weight, bias), targets).backward()
        optimizer.step()
        schedule.step()
    return weight.detach().numpy(), bias.numpy()


def draw_ratio(arrays: Mapping[str, Floats], c: Floats, seed: int) -> float:
    """Return the aspect ratio that a seed draws under the condition vector c, [width], whose own ratio is ignored."""
    logits = arrays["shapes.weight"].astype(np.float64) @ c + arrays["shapes.bias"]
    cumulative = np.exp(logits - logits.max()).cumsum()
    # NumPy guarantees that RandomState's stream never changes, so a seed keeps its shape in later releases.
    quantile = np.random.RandomState([seed, SEED_STREAM]).random_sample()
    return float(arrays["shapes.ratios"][np.searchsorted(cumulative, quantile * cumulative[-1])])
