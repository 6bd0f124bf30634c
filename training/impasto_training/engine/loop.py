"""The steps of any recipe, on one process's share of each batch."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from impasto_core.errors import ImpastoError
from impasto_training.engine.batches import Batch, Batches
from impasto_training.engine.cuda_graphs import Recorder
from impasto_training.recipes.base import Numbers, Phase, Recipe

GRADIENT_LIMIT = 1e5


class Learner:
    """One network's optimiser. The gradients are views of one tensor, which a single message can average."""

    def __init__(self, optimizer: torch.optim.Optimizer) -> None:
        self.optimizer = optimizer
        self.parameters: list[Tensor] = [each for group in optimizer.param_groups for each in group["params"]]
        # Each view starts at a multiple of 16 bytes, which vectorised kernels need.
        starts = np.cumsum([0, *(-(-each.numel() // 4) * 4 for each in self.parameters)]).tolist()
        self.flat = self.parameters[0].new_zeros(starts[-1])
        self.gradients = [
            self.flat.as_strided(p.shape, p.stride(), at) for p, at in zip(self.parameters, starts, strict=False)
        ]
        for parameter, gradient in zip(self.parameters, self.gradients, strict=True):
            parameter.grad = gradient

    def add_gradient_of(self, loss: Tensor, weight: float) -> None:
        found = torch.autograd.grad(loss, self.parameters, allow_unused=True)
        pairs = [(total, each) for total, each in zip(self.gradients, found, strict=True) if each is not None]
        # One tensor of another memory order would make them all take a launch of their own.
        ordered = [each if _same_order(each, total) else torch.empty_like(total).copy_(each) for total, each in pairs]
        torch._foreach_add_([total for total, _ in pairs], ordered, alpha=weight)

    def update(self) -> None:
        self.flat.nan_to_num_(0, GRADIENT_LIMIT, -GRADIENT_LIMIT)
        # The flag only lets a recording pass; a fused optimiser computes the same, but warns if it is set otherwise.
        for group in self.optimizer.param_groups:
            group["capturable"] = self.flat.is_cuda and torch.cuda.is_current_stream_capturing()
        self.optimizer.step()
        self.flat.zero_()


def _same_order(a: Tensor, b: Tensor) -> bool:
    return all(i == j for size, i, j in zip(a.shape, a.stride(), b.stride(), strict=True) if size > 1)


def _toy_updates(wrap: Callable[[Callable[[], None]], Callable[[], None]], device: torch.device) -> Tensor:
    """A few steps of fused Adam, whose gradient and rate change."""
    weight, rate = torch.zeros(8, device=device), torch.ones([], device=device)
    learner = Learner(torch.optim.Adam([weight], rate, fused=True))
    update = wrap(learner.update)
    for step in range(1, 5):
        learner.flat += torch.arange(8, device=device).sub(2 * step)
        rate.fill_(1 / step)
        update()
    return weight


def micro_batch(batch: int, processes: int, most: int | None) -> int:
    """The largest equal parts of a process's share that hold at most `most` pictures."""
    if batch % processes:
        raise ImpastoError(f"A batch of {batch} cannot be shared equally by {processes} devices. Change either.")
    share = batch // processes
    return next(size for size in range(min(share, most or share), 0, -1) if share % size == 0)


class Loop:
    """Randomness depends on a part's place in the whole batch, not on which process computes it."""

    def __init__(self, recipe: Recipe, batches: Batches) -> None:
        self.recipe, self.batches, self.world = recipe, batches, batches.world
        self.part = micro_batch(batches.settings.batch, self.world.size, batches.settings.micro_batch)
        self.parts = batches.settings.batch // self.world.size // self.part
        self.rng = torch.Generator(batches.device)
        self.learners = {name: Learner(optimizer) for name, optimizer in recipe.optimizers.items()}
        record = Recorder(batches.device, recipe.dtype, self.rng)
        self._gradients = [record(partial(self._gradient, phase)) for phase in recipe.phases]
        self._updates = {name: record(learner.update) for name, learner in self.learners.items()}
        self._turns = np.cumsum([0, *(phase.repeats for phase in recipe.phases)]).tolist()
        if record.is_active:
            self._try_out(record)
        batches.make_resident()

    def _try_out(self, record: Recorder) -> None:
        """Record every loss, and compare its replay with a direct run. The state ends as it began.

        All run directly first, so that the memory of both ways is never needed together.
        """
        drawn, buffers = self.batches.at(0), [(each, each.clone()) for each in self.recipe.state.buffers()]

        def gradient_of(number: int, seed: int) -> Tensor:
            flat = self.learners[self.recipe.phases[number].network].flat.zero_()
            self.rng.manual_seed(seed)
            self._gradients[number](*(each[0, : self.part] for each in (drawn.pixels, drawn.c, drawn.fake_c)))
            return flat.nan_to_num(0, 0, 0).cpu()

        direct = [gradient_of(number, seed=1) for number in range(len(self._gradients))]
        with record.on_trial() as compare:
            for number, expected in enumerate(direct):
                gradient_of(number, seed=2)
                compare(gradient_of(number, seed=1), expected)
            compare(_toy_updates(record, self.batches.device), _toy_updates(lambda update: update, self.batches.device))
        for learner in self.learners.values():
            learner.flat.zero_()
        for buffer, before in buffers:
            buffer.copy_(before)

    def _gradient(self, phase: Phase, *tensors: Tensor) -> tuple[list[str], Tensor]:
        for name, learner in self.learners.items():
            for parameter in learner.parameters:
                parameter.requires_grad = name == phase.network
        pixels, c, fake_c = tensors
        loss, numbers = phase.loss(Batch(pixels, c, fake_c, self.rng))
        self.learners[phase.network].add_gradient_of(loss, phase.interval / (self.parts * self.world.size))
        return list(numbers), torch.stack([value.detach() for value in numbers.values()])

    def step(self, step: int) -> Numbers:
        """Run the phases that are due at `step`, and return the numbers that they report."""
        recipe, numbers = self.recipe, dict[str, Tensor]()
        drawn = self.batches.at(step, recipe.real_batches, self._turns[-1])
        for phase, gradient, (first, end) in zip(recipe.phases, self._gradients, pairwise(self._turns), strict=True):
            for turn in () if step % phase.interval else range(first, end):
                real = (turn - first) % recipe.real_batches
                tensors = (each.split(self.part) for each in (drawn.pixels[real], drawn.c[real], drawn.fake_c[turn]))
                values = None
                for number, part in enumerate(zip(*tensors, strict=True), self.world.rank * self.parts):
                    seeds = np.random.SeedSequence([self.batches.settings.seed, 2, step, turn, number])
                    self.rng.manual_seed(int(seeds.generate_state(1, np.uint64)[0]))
                    names, found = gradient(*part)
                    values = torch.add(0 if values is None else values, found, alpha=1 / (self.parts * self.world.size))
                assert values is not None
                self.world.sum(self.learners[phase.network].flat)
                self._updates[phase.network]()
                numbers |= zip(names, self.world.sum(values), strict=True)
        return numbers | recipe.after_step(step, numbers)
