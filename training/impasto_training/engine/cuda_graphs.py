"""Recording work as CUDA graphs and replaying it, which spares the host from launching each kernel."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Generic, TypeVar

import torch
from torch import Tensor

from impasto_core.errors import ImpastoError
from impasto_training.ops import has_kernels

log = logging.getLogger("impasto")

Result = TypeVar("Result")
# A library may round differently from run to run, which in bfloat16 can move a gradient by a tenth. A stale input
# or seed moves it by more than half.
TOLERANCE = 0.25


def can_record(device: torch.device) -> bool:
    """Say whether the device has CUDA graphs."""
    return device.type == "cuda"


def check_replay(replayed: Tensor, direct: Tensor) -> None:
    """Raise a RuntimeError unless the result of a replay is close to that of the direct computation."""
    error = (replayed.float() - direct.float()).norm()
    is_close = error <= TOLERANCE * direct.float().norm()
    if not is_close:
        raise RuntimeError("a replay differs from the direct computation")


class Recorder:
    """Records functions as CUDA graphs and replays them.

    The graphs share one memory pool, so a result is valid only until the next replay. A graph follows the current seed
    of `rng`. While `is_active` is false, the functions simply run.
    """

    def __init__(self, device: torch.device, dtype: torch.dtype, rng: torch.Generator | None = None) -> None:
        self.device = device
        self.rng = rng
        # The reference operators read sizes back from the device, which a graph cannot do.
        self.is_active = can_record(device) and has_kernels(device, dtype) and has_kernels(device, torch.float32)
        self._pool: tuple[int, int] | None = None

    def wrap(self, function: Callable[..., Result]) -> Callable[..., Result]:
        """Return a version of `function` that is replayed. Its arguments must be tensors whose shapes never change."""
        return _GraphedFunction(function, self)

    @contextmanager
    def fall_back_on_failure(self) -> Iterator[None]:
        """If recording or `check_replay` fails within the block, warn, and run all functions directly from then on."""
        try:
            yield
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            if os.environ.get("IMPASTO_KERNELS") == "require":
                raise ImpastoError(f"IMPASTO_KERNELS is require, but CUDA graphs fail: {error}") from error
            log.warning(f"Working without CUDA graphs, which is slower: {error}")
            self.is_active = False

    def warm_up(self, work: Callable[[], Result]) -> Result:
        """Run `work` on the stream that will record it, because libraries keep separate state for each stream."""
        with torch.cuda.device(self.device):
            torch.cuda.synchronize()
            with torch.cuda.stream(_recording_stream(self.device)):
                result = work()
            torch.cuda.synchronize()
        return result

    def record(self, work: Callable[[], Result]) -> Callable[[], Result]:
        """Record `work` without running it, and return the function that replays it."""
        with torch.cuda.device(self.device):
            graph = torch.cuda.CUDAGraph()
            if self.rng is not None:
                graph.register_generator_state(self.rng)
            stream = _recording_stream(self.device)
            with torch.cuda.graph(graph, self._pool, stream, capture_error_mode="thread_local"):  # type: ignore[arg-type]
                result = work()
            self._pool = graph.pool()

        def replay() -> Result:
            with torch.cuda.device(self.device):
                graph.replay()
            return result

        return replay


@cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


class _GraphedFunction(Generic[Result]):
    """A function whose first call warms up, whose second call is recorded, and whose later calls are replayed.

    The warm-up lets libraries choose algorithms and optimisers create their state. A graph reads fixed addresses, so
    the arguments of each call are copied into the same tensors.
    """

    def __init__(self, function: Callable[..., Result], recorder: Recorder) -> None:
        self._function = function
        self._recorder = recorder
        self._static_inputs: list[Tensor] | None = None
        self._replay: Callable[[], Result] | None = None

    def __call__(self, *inputs: Tensor) -> Result:
        if not self._recorder.is_active:
            self._replay = None  # This frees a graph that was recorded before the recorder gave up.
            return self._function(*inputs)
        if self._static_inputs is None:
            self._static_inputs = [tensor.clone() for tensor in inputs]
            return self._recorder.warm_up(self._run)
        for static_input, tensor in zip(self._static_inputs, inputs, strict=True):
            static_input.copy_(tensor)
        if self._replay is None:
            self._replay = self._recorder.record(self._run)
        return self._replay()

    def _run(self) -> Result:
        assert self._static_inputs is not None
        return self._function(*self._static_inputs)
