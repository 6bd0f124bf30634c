"""The processes that share a run, one for each device, and the messages between them."""

import logging
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
from torch import Tensor

from impasto_core.errors import ImpastoError
from impasto_core.signals import stop_request

# A process that dies is noticed at once. This bounds the wait for one that hangs or is cut off.
TIMEOUT = timedelta(minutes=10)


class LostProcess(ImpastoError):
    """Another process of the run has ended."""


@dataclass(frozen=True)
class ProcessGroup:
    """This process's `rank` among the `size` processes of a run, and the collective operations between them.

    Every process must call the same methods in the same order. Only the first reads state and writes files.
    """

    rank: int = 0
    size: int = 1

    @property
    def is_first(self) -> bool:
        """Whether this is the process that reads state and writes files."""
        return self.rank == 0

    def share(self, count: int) -> slice:
        """Return this process's part of `count` items."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def sum(self, tensor: Tensor) -> Tensor:
        """Replace `tensor` in place by its sum over all processes, and return it."""
        if self.size > 1:
            with _explain_lost_process():
                dist.all_reduce(tensor)
        return tensor

    def any(self, flag: bool) -> bool:
        """Say whether `flag` is true in any process."""
        if self.size == 1:
            return flag
        return bool(self.sum(torch.tensor(int(flag))))

    def concatenate(self, parts: list[Tensor]) -> Tensor:
        """Gather the float32 rows [N, width] of all processes, in the order of their ranks. A process may have none."""
        if self.size == 1:
            return torch.cat(parts)
        own_rows = torch.cat(parts) if parts else torch.zeros(0, 0)
        shapes = torch.zeros(self.size, 2, dtype=torch.int64)
        shapes[self.rank] = torch.tensor(own_rows.shape)
        counts, widths = self.sum(shapes).t().tolist()
        # Each process fills in its own rows and leaves zeros elsewhere, so that the sum holds them all.
        rows = torch.zeros(sum(counts), max(widths))
        if parts:
            rows.split(counts)[self.rank].copy_(own_rows)
        return self.sum(rows)

    def from_first(self, data: bytes) -> bytes:
        """Broadcast the first process's `data`, and return it in every process."""
        if self.size == 1:
            return data
        length = int(self.sum(torch.tensor(len(data) if self.is_first else 0)))
        buffer = bytearray(data) if self.is_first else bytearray(length)
        if length:
            with _explain_lost_process():
                dist.broadcast(torch.frombuffer(buffer, dtype=torch.uint8), src=0)
        return bytes(buffer)

    def agree(self, fingerprint: str) -> None:
        """Raise an error in every process unless all have the same `fingerprint` of their data and settings."""
        own = fingerprint.encode()
        differs_from_first = self.from_first(own) != own
        if self.any(differs_from_first):
            raise ImpastoError("The processes differ in data or settings. Give every machine the same project.")


SINGLE_PROCESS = ProcessGroup()
Job = Callable[[torch.device, ProcessGroup], object]


@contextmanager
def _explain_lost_process() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # Gloo's messages begin with a source location in brackets.
        first_line = str(error).splitlines()[0]
        cause = first_line.rpartition("] ")[2][:160]
        raise LostProcess(f"Another process of this run is gone ({cause}). The same command resumes.") from None


def run_on_devices(job: Job, device: torch.device, count: int) -> ProcessGroup:
    """Run `job` on `count` devices of this machine, or as this process's part of a run that `torchrun` started.

    Returns this process's place in the run, so that the caller knows whether it is the one to print results.
    """
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        world = ProcessGroup(rank=int(os.environ["RANK"]), size=int(os.environ["WORLD_SIZE"]))
        local_rank = int(os.environ.get("LOCAL_RANK", 0))
        _run_in_group(job, _local_device(device, local_rank), world, address="env://")
        return world
    if count == 1:
        job(device, SINGLE_PROCESS)
    else:
        _spawn(job, [_local_device(device, rank) for rank in range(count)])
    return SINGLE_PROCESS


def _local_device(first: torch.device, local_rank: int) -> torch.device:
    """Return the device of one of this machine's processes. All processes share the CPU."""
    if first.type == "cpu":
        return first
    index = (first.index or 0) + local_rank
    available = torch.cuda.device_count() if first.type == "cuda" else 1
    if index >= available:
        raise ImpastoError(f"More devices were asked for from {first} on than there are: {available} in all.")
    return torch.device(first.type, index)


def _run_in_group(job: Job, device: torch.device, world: ProcessGroup, address: str) -> None:
    """Meet the other processes at `address`, and run `job`. Only the first process logs its progress."""
    if device.type == "cuda":
        torch.cuda.set_device(device)
    log = logging.getLogger("impasto")
    if not log.handlers:
        log.addHandler(logging.StreamHandler())
    log.propagate = False
    log.setLevel(logging.INFO if world.is_first else logging.ERROR)

    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    with _explain_lost_process():
        dist.init_process_group(backend, address, timeout=TIMEOUT, world_size=world.size, rank=world.rank)
    try:
        job(device, world)
    finally:
        dist.destroy_process_group()


def _spawn(job: Job, devices: list[torch.device]) -> None:
    """Start a process for each device and wait for all. They meet in a private folder, and leave errors there."""
    threads = max(1, torch.get_num_threads() // len(devices))
    with tempfile.TemporaryDirectory() as folder, stop_request() as stop:
        arguments = (job, devices, threads, Path(folder))
        workers = torch.multiprocessing.spawn(_worker, arguments, nprocs=len(devices), join=False)
        try:
            while not workers.join(timeout=0.2, grace_period=5):
                if stop.is_set():
                    for process in workers.processes:
                        process.terminate()  # Training takes this as a request to save and stop.
        except torch.multiprocessing.ProcessExitedException as error:
            if stop.is_set():
                raise KeyboardInterrupt from None
            error_files = sorted(Path(folder).glob("error-*"))
            if error_files:
                raise ImpastoError(error_files[0].read_text("utf-8")) from None
            cause = error.signal_name or error.exit_code
            raise ImpastoError(
                f"Process {error.error_index} of this run ended with {cause}. The same command resumes."
            ) from None


def _worker(rank: int, job: Job, devices: list[torch.device], threads: int, folder: Path) -> None:
    torch.set_num_threads(threads)
    # The processes of one machine need not listen on any other network interface.
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    world = ProcessGroup(rank=rank, size=len(devices))
    try:
        _run_in_group(job, devices[rank], world, address=(folder / "meeting").as_uri())
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except LostProcess:
        sys.exit(2)  # The process that ended first has the real cause.
    except (ImpastoError, OSError) as error:
        (folder / f"error-{rank:02d}").write_text(str(error), "utf-8")
        sys.exit(2)
