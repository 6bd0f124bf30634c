"""What the loop needs of a recipe: networks, the phases that train them, and their optimisers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from impasto_training.engine.batches import Batch

# Scalars to log, by name. They stay on the device, because reading one would make the host wait.
Numbers = dict[str, Tensor]


@dataclass(frozen=True)
class Phase:
    """Every `interval` steps, `network` takes `repeats` optimiser steps on `loss`, which also returns numbers to log.

    Several networks can learn from one forward pass. `network` is then a tuple of their names, and `loss` returns a
    tuple with the loss of each.

    A GPU replays the loss as a CUDA graph, so the loss must neither read a value from the device nor keep state on
    the host. It takes all its randomness from `batch.rng`.
    """

    network: str | tuple[str, ...]
    loss: Callable[[Batch], tuple[Tensor | tuple[Tensor, ...], Numbers]]
    interval: int = 1
    repeats: int = 1

    @property
    def networks(self) -> tuple[str, ...]:
        """The names of the networks that this phase trains."""
        return (self.network,) if isinstance(self.network, str) else self.network


class Recipe(nn.Module):
    """Networks, and the phases that train them. A checkpoint keeps its parameters, its buffers and its optimisers.

    The networks compute in `dtype`. A step shows `real_batches` batches of real pictures, which the repeats of a
    phase take in turn.
    """

    real_batches = 1

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self.dtype = dtype

    def phases(self) -> list[Phase]:
        """List the phases of a step in the order in which they run."""
        raise NotImplementedError

    def make_optimizer(self, network: str) -> torch.optim.Optimizer:
        """Make the optimiser of the network that phases call `network`.

        A GPU replays `step` as a CUDA graph too. Any optimiser will do that keeps all its state as tensors in
        `optimizer.state[parameter]` and changes them in place. A rate that changes must be a tensor as well.
        """
        raise NotImplementedError

    def after_step(self, step: int, numbers: Numbers) -> Numbers:
        """Update running statistics from the phases' numbers, averaged over all processes, and return more to log."""
        return {}

    def check(self) -> None:
        """Raise `Diverged` if the run has gone wrong. This may wait for the device, and is not called every step."""

    @cached_property
    def optimizers(self) -> dict[str, torch.optim.Optimizer]:
        """The optimiser of each network that a phase trains."""
        networks = dict.fromkeys(network for phase in self.phases() for network in phase.networks)
        return {network: self.make_optimizer(network) for network in networks}

    def checkpoint_tensors(self) -> dict[str, Tensor]:
        """Return all state, under the names `state/TENSOR` and `optimizer/PARAMETER/KEY`."""
        tensors = {f"state/{name}": tensor for name, tensor in self.state_dict().items()}
        for network, optimizer in self.optimizers.items():
            for name, parameter in self.get_submodule(network).named_parameters(prefix=network):
                for key, value in optimizer.state.get(parameter, {}).items():
                    tensors[f"optimizer/{name}/{key}"] = value
        return tensors

    def load_checkpoint_tensors(self, tensors: dict[str, Tensor]) -> None:
        """Take over the state that `checkpoint_tensors` returned."""
        self.load_state_dict({name: tensors[f"state/{name}"] for name in self.state_dict()})
        for stored_name, stored in tensors.items():
            if not stored_name.startswith("optimizer/"):
                continue
            _, name, key = stored_name.split("/")
            parameter = self.get_parameter(name)
            if stored.shape == parameter.shape:
                # Fused Adam reads a moment in the memory order of its parameter.
                value = torch.empty_like(parameter, dtype=stored.dtype).copy_(stored)
            else:
                value = stored.to(parameter.device, copy=True)
            network, _, _ = name.partition(".")
            self.optimizers[network].state[parameter][key] = value
