"""The steps of any recipe, on one process's share of each batch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from impasto_core.errors import ImpastoError
from impasto_training.engine.batches import LOSS_STREAM, Batch, Batches, StepData
from impasto_training.engine.cuda_graphs import Recorder, check_replay
from impasto_training.engine.learner import Learner
from impasto_training.engine.recipe import Numbers, Phase, Recipe
from impasto_training.threads import fit_threads


def micro_batch(batch: int, processes: int, limit: int | None) -> int:
    """Return the largest size, up to `limit`, that divides a process's share of the batch into equal parts."""
    if batch % processes:
        raise ImpastoError(f"A batch of {batch} cannot be shared equally by {processes} devices. Change either.")
    share = batch // processes
    largest = min(share, limit or share)
    return max(size for size in range(1, largest + 1) if share % size == 0)


@dataclass(frozen=True)
class _Turn:
    """One optimiser step within a training step. A phase has as many turns as it has repeats.

    `accumulate` takes a micro-batch's pixels, c and fake_c, and returns the names and values of the phase's numbers.
    """

    phase: Phase
    repeat: int
    accumulate: Callable[[Tensor, Tensor, Tensor], tuple[list[str], Tensor]]


class Loop:
    """Trains a recipe step by step.

    A batch is shared between the processes, and each share is cut into micro-batches whose gradients add up. The
    randomness of a micro-batch depends on its place in the whole batch, and not on which process computes it.
    """

    def __init__(self, recipe: Recipe, batches: Batches) -> None:
        self.recipe = recipe
        self.batches = batches
        self.world = batches.world
        settings = batches.settings
        self.micro_batch = micro_batch(settings.batch, self.world.size, settings.micro_batch)
        self._parts_per_batch = settings.batch // self.micro_batch
        self.rng = torch.Generator(batches.device)
        self._learners = {network: Learner(optimizer) for network, optimizer in recipe.optimizers.items()}

        recorder = Recorder(batches.device, recipe.dtype, self.rng)
        self._updates = {network: recorder.wrap(learner.update) for network, learner in self._learners.items()}
        self._turns: list[_Turn] = []
        for phase in recipe.phases():
            accumulate = recorder.wrap(partial(self._accumulate, phase))
            self._turns += [_Turn(phase, repeat, accumulate) for repeat in range(phase.repeats)]
        if recorder.is_active:
            self._record_and_check(recorder)
        batches.make_resident()

    def step(self, step: int) -> Numbers:
        """Run the phases that are due at `step`, and return the numbers that they report."""
        fit_threads()
        data = self.batches.at(step, self.recipe.real_batches, fake_batches=len(self._turns))
        numbers: Numbers = {}
        for turn_index, turn in enumerate(self._turns):
            if step % turn.phase.interval == 0:
                numbers |= self._take_turn(step, turn_index, data)
        return numbers | self.recipe.after_step(step, numbers)

    def _take_turn(self, step: int, turn_index: int, data: StepData) -> Numbers:
        """Accumulate the gradients of this process's micro-batches, sum them across processes, and update."""
        turn = self._turns[turn_index]
        real_index = turn.repeat % self.recipe.real_batches
        pixels = data.pixels[real_index].split(self.micro_batch)
        c = data.c[real_index].split(self.micro_batch)
        fake_c = data.fake_c[turn_index].split(self.micro_batch)

        first_part = self.world.rank * len(pixels)
        shares_of_mean = []
        for part in range(len(pixels)):
            self._seed_rng(step, turn_index, first_part + part)
            names, values = turn.accumulate(pixels[part], c[part], fake_c[part])
            # The division also copies the values, which the next replay would overwrite.
            shares_of_mean.append(values / self._parts_per_batch)
        means = sum(shares_of_mean[1:], start=shares_of_mean[0])

        for network in turn.phase.networks:
            self.world.sum(self._learners[network].flat)
            self._updates[network]()
        return dict(zip(names, self.world.sum(means), strict=True))

    def _seed_rng(self, step: int, turn_index: int, part: int) -> None:
        sequence = np.random.SeedSequence([self.batches.settings.seed, LOSS_STREAM, step, turn_index, part])
        self.rng.manual_seed(int(sequence.generate_state(1, np.uint64)[0]))

    def _accumulate(self, phase: Phase, pixels: Tensor, c: Tensor, fake_c: Tensor) -> tuple[list[str], Tensor]:
        for network, learner in self._learners.items():
            for parameter in learner.parameters:
                parameter.requires_grad = network in phase.networks
        losses, numbers = phase.loss(Batch(pixels=pixels, c=c, fake_c=fake_c, rng=self.rng))
        # A lazy phase counts for all the steps that it skips.
        weight = phase.interval / self._parts_per_batch
        if isinstance(losses, Tensor):
            losses = (losses,)
        for network, loss in zip(phase.networks, losses, strict=True):
            self._learners[network].accumulate(loss, weight, retain_graph=network != phase.networks[-1])
        return list(numbers), torch.stack([value.detach() for value in numbers.values()])

    def _record_and_check(self, recorder: Recorder) -> None:
        """Record every loss as a CUDA graph, and compare its replay with a direct run. No state changes."""
        data = self.batches.at(0)
        inputs = [tensor[0, : self.micro_batch] for tensor in (data.pixels, data.c, data.fake_c)]
        saved_buffers = [buffer.clone() for buffer in self.recipe.buffers()]

        def gradient_of(turn: _Turn, seed: int) -> Tensor:
            flats = [self._learners[network].flat.zero_() for network in turn.phase.networks]
            self.rng.manual_seed(seed)
            turn.accumulate(*inputs)
            return torch.cat(flats).nan_to_num(0, 0, 0).cpu()

        # All losses run directly before any is recorded, so that the memory of both ways is never needed together.
        turns = [turn for turn in self._turns if turn.repeat == 0]
        direct_gradients = [gradient_of(turn, seed=1) for turn in turns]
        with recorder.fall_back_on_failure():
            for turn, direct in zip(turns, direct_gradients, strict=True):
                # Recording under another seed exposes a graph that keeps the seed with which it was recorded.
                gradient_of(turn, seed=2)
                check_replay(gradient_of(turn, seed=1), direct)
            device = self.batches.device
            check_replay(_toy_updates(device, recorder), _toy_updates(device, recorder=None))

        for learner in self._learners.values():
            learner.flat.zero_()
        for buffer, saved in zip(self.recipe.buffers(), saved_buffers, strict=True):
            buffer.copy_(saved)


def _toy_updates(device: torch.device, recorder: Recorder | None) -> Tensor:
    """Return a toy weight after a few steps of fused Adam, whose gradient and rate change from step to step."""
    weight = torch.zeros(8, device=device)
    rate = torch.ones([], device=device)
    learner = Learner(torch.optim.Adam([weight], rate, fused=True))
    update = learner.update if recorder is None else recorder.wrap(learner.update)
    for step in range(1, 5):
        learner.flat += torch.arange(8, device=device).sub(2 * step)
        rate.fill_(1 / step)
        update()
    return weight
