"""Recording work on a GPU once and replaying it, which spares the host from launching each kernel."""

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

Result = TypeVar("Result")
# A library may round differently from run to run, which in bfloat16 can move a gradient by a tenth. A stale input
# or seed moves it by more than half.
TOLERANCE = 0.25


class Recorder:
    """Its recordings share their working memory, so a result lasts only until any of them runs again."""

    def __init__(self, device: torch.device, dtype: torch.dtype, rng: torch.Generator | None = None) -> None:
        self.device, self.rng = device, rng
        # The twins read sizes back from the device, which a recording cannot.
        self.is_active = can_record(device) and has_kernels(device, dtype) and has_kernels(device, torch.float32)
        self._pool: tuple[int, int] | None = None

    def __call__(self, function: Callable[..., Result]) -> Callable[..., Result]:
        """`function` of tensors whose shapes never change."""
        return _Recording(function, self)

    @contextmanager
    def on_trial(self) -> Iterator[Callable[[Tensor, Tensor], None]]:
        """Yields a comparison of a replayed result with a direct one. After any failure, functions run directly."""

        def compare(replayed: Tensor, direct: Tensor) -> None:
            if not (replayed.float() - direct.float()).norm() <= TOLERANCE * direct.float().norm():
                raise RuntimeError("a replay differs from the direct computation")

        try:
            yield compare
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            if os.environ.get("IMPASTO_KERNELS") == "require":
                raise ImpastoError(f"IMPASTO_KERNELS is require, but CUDA graphs fail: {error}") from error
            logging.getLogger("impasto").warning(f"Working without CUDA graphs, which is slower: {error}")
            self.is_active = False

    def rehearse(self, work: Callable[[], Result]) -> Result:
        """On the stream that will record, for which libraries keep state of their own."""
        with torch.cuda.device(self.device):
            torch.cuda.synchronize()
            with torch.cuda.stream(_side_stream(self.device)):
                result = work()
            torch.cuda.synchronize()
        return result

    def record(self, work: Callable[[], Result]) -> Callable[[], Result]:
        with torch.cuda.device(self.device):
            graph = torch.cuda.CUDAGraph()
            if self.rng is not None:
                graph.register_generator_state(self.rng)
            with torch.cuda.graph(graph, self._pool, _side_stream(self.device), capture_error_mode="thread_local"):  # type: ignore[arg-type]
                result = work()
            self._pool = graph.pool()

        def replay() -> Result:
            with torch.cuda.device(self.device):
                graph.replay()
            return result

        return replay


def can_record(device: torch.device) -> bool:
    return device.type == "cuda"


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


class _Recording(Generic[Result]):
    """The first call just runs, so that libraries can choose algorithms and set up state. The second is recorded."""

    def __init__(self, function: Callable[..., Result], recorder: Recorder) -> None:
        self._function, self._recorder = function, recorder
        self._inputs: list[Tensor] | None = None
        self._replay: Callable[[], Result] | None = None

    def __call__(self, *inputs: Tensor) -> Result:
        if not self._recorder.is_active:
            self._replay = None
            return self._function(*inputs)
        if self._inputs is None:
            self._inputs = [each.clone() for each in inputs]
            return self._recorder.rehearse(self._work)
        for own, given in zip(self._inputs, inputs, strict=True):
            own.copy_(given)
        self._replay = self._replay or self._recorder.record(self._work)
        return self._replay()

    def _work(self) -> Result:
        return self._function(*self._inputs or ())
