"""Finding a micro-batch that fits in a device's memory."""

import gc
import logging
from collections.abc import Callable
from typing import TypeVar

import torch

from impasto_core.errors import ImpastoError
from impasto_training.engine.batches import Batches
from impasto_training.engine.distributed import ProcessGroup
from impasto_training.engine.loop import Loop, micro_batch
from impasto_training.engine.recipe import Recipe
from impasto_training.settings import TrainSettings

log = logging.getLogger("impasto")

AnyTrainSettings = TypeVar("AnyTrainSettings", bound=TrainSettings)


class _SomeProcessLacksMemory(torch.OutOfMemoryError):
    """Every process of the run raises this together, so that all can try again."""


def is_out_of_memory(error: RuntimeError) -> bool:
    """Say whether a device ran out of memory. Apple's GPUs and CUDA's own allocations raise a plain RuntimeError."""
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)


def make_loop(recipe: Recipe, batches: Batches) -> Loop:
    """Build the loop, which on a GPU already runs every loss. If one process lacks the memory, all raise an error."""
    loop = None
    try:
        loop = Loop(recipe, batches)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
    if batches.world.any(loop is None):
        raise _SomeProcessLacksMemory
    assert loop is not None
    return loop


def fit_in_memory(attempt: Callable[[AnyTrainSettings], None], settings: AnyTrainSettings, world: ProcessGroup) -> None:
    """Call `attempt` with the settings, and again with half their micro-batch whenever memory runs out.

    A step that fails leaves the recipe half updated, so each attempt must build a new one and resume.
    """
    while True:
        size = micro_batch(settings.batch, world.size, settings.micro_batch)
        try:
            attempt(settings)
            return
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            if size == 1:
                raise ImpastoError(
                    "The device has too little memory for even one picture at a time. Close other programs that use "
                    "it, or choose a smaller network or resolution."
                ) from None
            limit = micro_batch(settings.batch, world.size, size // 2)
            if world.size > 1 and not isinstance(error, _SomeProcessLacksMemory):
                # The other processes are waiting in the middle of a step, and cannot be told to begin again.
                raise ImpastoError(
                    f"A device has too little memory for {size} pictures at a time. Set `micro_batch: {limit}` under "
                    "`train`: the batch stays the same, and the run resumes."
                ) from None
        log.warning(f"Memory is short for {size} pictures at a time. Going on with {limit}; the batch stays the same.")
        settings = settings.model_copy(update={"micro_batch": limit})
        # The failed attempt's tensors can be freed only here, once its traceback is gone.
        gc.collect()
        torch.cuda.empty_cache()
