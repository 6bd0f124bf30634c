"""Starting networks from trained weights whose fields or vocabularies may differ from theirs."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from impasto_dataset.schema import Schema
from impasto_training.models import layers

# Every dense layer that reads the condition vector is called `embed`: those of both mapping networks, and the
# feature critic's.
CONDITION_WEIGHT = "embed.weight"


@torch.no_grad()
def transfer(old: Mapping[str, Tensor], old_schema: Schema, network: nn.Module, new_schema: Schema) -> None:
    """Copy all that fits from the state dict `old` into `network`, which may also be a module of several networks.

    Condition weights are matched by the names of fields and values, so for the values that both schemas have, the
    network then computes what the old one did. A new value keeps its random initial weights.
    """
    old_slots, new_slots = new_schema.shared_slots(old_schema)
    for name, tensor in network.state_dict().items():
        if name not in old:
            continue
        source = old[name].to(tensor.device)
        if name.endswith(CONDITION_WEIGHT) and len(source) == len(tensor):
            tensor[:, new_slots] = source[:, old_slots] * _rescaling(source, tensor)
        elif source.shape == tensor.shape:
            tensor.copy_(source)

    if bool(old_schema.fields) != bool(new_schema.fields):
        for name, module in network.named_modules():
            if isinstance(module, layers.Mapping):
                _change_conditionality(old, name, module)


def _rescaling(old_weight: Tensor, new_weight: Tensor) -> float:
    """Return the factor that keeps a weight's effect, since a dense layer divides by the root of its input count."""
    return math.sqrt(new_weight.shape[1] / old_weight.shape[1])


def _change_conditionality(old: Mapping[str, Tensor], name: str, mapping: layers.Mapping) -> None:
    """Fill the first layer of a mapping network that has gained or lost its conditions.

    That layer reads z and then the embedded condition. A gained embedding starts with no effect. A lost one is fixed
    at the wildcard, whose effect moves into the bias.
    """
    if f"{name}.layers.0.weight" not in old:
        return
    first: layers.Dense = mapping.get_submodule("layers.0")  # type: ignore[assignment]
    old_weight = old[f"{name}.layers.0.weight"].to(first.weight.device)
    z_dim = min(old_weight.shape[1], first.weight.shape[1])
    first.weight.zero_()
    first.weight[:, :z_dim] = old_weight[:, :z_dim] * _rescaling(old_weight, first.weight)

    if f"{name}.embed.bias" in old:
        # A wildcard is all zeros, so its embedding is the bias alone.
        wildcard = layers.unit_variance(old[f"{name}.embed.bias"].to(old_weight.device)[None])[0]
        first.bias.add_(old_weight[:, z_dim:] @ wildcard / math.sqrt(old_weight.shape[1]))
