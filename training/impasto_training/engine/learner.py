"""Accumulating a network's gradients in one flat tensor, and applying its optimiser to them."""

import math

import torch
from torch import Tensor

# An infinite gradient is replaced by this, and NaN by zero, as in StyleGAN2-ADA.
GRADIENT_LIMIT = 1e5
# Each gradient starts at a multiple of four floats, which vectorised kernels need.
ALIGNMENT = 4


class Learner:
    """One network's optimiser and gradients.

    The gradients are views of the single tensor `flat`, so that one message sums them across processes.
    """

    def __init__(self, optimizer: torch.optim.Optimizer) -> None:
        self.optimizer = optimizer
        self.parameters: list[Tensor] = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        lengths = [math.ceil(parameter.numel() / ALIGNMENT) * ALIGNMENT for parameter in self.parameters]
        self.flat = self.parameters[0].new_zeros(sum(lengths))
        self._gradients = []
        offset = 0
        for parameter, length in zip(self.parameters, lengths, strict=True):
            parameter.grad = self.flat.as_strided(parameter.shape, parameter.stride(), offset)
            self._gradients.append(parameter.grad)
            offset += length

    def accumulate(self, loss: Tensor, weight: float, retain_graph: bool = False) -> None:
        """Add the gradient of `loss`, times `weight`, to the gradients so far."""
        totals = []
        addends = []
        gradients = torch.autograd.grad(loss, self.parameters, retain_graph=retain_graph, allow_unused=True)
        for total, gradient in zip(self._gradients, gradients, strict=True):
            if gradient is not None:
                totals.append(total)
                addends.append(_in_memory_order_of(total, gradient))
        torch._foreach_add_(totals, addends, alpha=weight)

    def update(self) -> None:
        """Take one optimiser step, and reset the gradients to zero."""
        self.flat.nan_to_num_(0, GRADIENT_LIMIT, -GRADIENT_LIMIT)
        # Fused Adam computes the same either way. It refuses to be recorded without the flag, and warns about the
        # flag when it is not being recorded.
        is_recording = self.flat.is_cuda and torch.cuda.is_current_stream_capturing()
        for group in self.optimizer.param_groups:
            group["capturable"] = is_recording
        self.optimizer.step()
        self.flat.zero_()


def _in_memory_order_of(model: Tensor, tensor: Tensor) -> Tensor:
    """Return `tensor` with the strides of `model`. One stray order would give every addition a launch of its own."""
    axes = [axis for axis, size in enumerate(model.shape) if size > 1]
    if all(model.stride(axis) == tensor.stride(axis) for axis in axes):
        return tensor
    return torch.empty_like(model).copy_(tensor)
