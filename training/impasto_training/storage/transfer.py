"""Starting a network from a trained one whose fields or vocabularies may differ."""

import torch
from torch import nn

from impasto_dataset.schema import Schema
from impasto_training.models.layers import Mapping, unit_variance


@torch.no_grad()
def transfer(old: nn.Module, old_schema: Schema, new: nn.Module, new_schema: Schema) -> None:
    """Copy all that fits. For the values that both schemas have, `new` then computes what `old` did."""
    ours = new.state_dict()
    for name, tensor in old.state_dict().items():
        if name in ours and tensor.shape == ours[name].shape and name != "mapping.embed.weight":
            ours[name].copy_(tensor)
    before, after = getattr(old, "mapping", None), getattr(new, "mapping", None)
    if not isinstance(before, Mapping) or not isinstance(after, Mapping):
        return
    if before.embed and after.embed:
        source, target = new_schema.shared_slots(old_schema)
        after.embed.weight[:, target] = (
            before.embed.weight[:, source] * before.embed.weight_gain / after.embed.weight_gain
        )
    elif before.embed or after.embed:
        _change_conditionality(before, after)


def _change_conditionality(before: Mapping, after: Mapping) -> None:
    """The first layer reads z and then the embedding. A new embedding starts mute; a dropped one as a wildcard."""
    first, successor = before.dense_layers()[0], after.dense_layers()[0]
    z_dim = min(first.weight.shape[1], successor.weight.shape[1])
    successor.weight.zero_()
    successor.weight[:, :z_dim] = first.weight[:, :z_dim] * first.weight_gain / successor.weight_gain
    if before.embed:
        wildcard = unit_variance(before.embed.bias[None])[0]
        successor.bias.add_(first.weight[:, z_dim:] @ wildcard, alpha=first.weight_gain / successor.bias_gain)
