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

# A process that dies is noticed at once; this bounds the wait for one that hangs or is cut off.
PATIENCE = timedelta(minutes=10)


class LostProcess(ImpastoError):
    """Another process of the run has ended."""


@dataclass(frozen=True)
class ProcessGroup:
    """Every process calls the same methods in the same order. Only the first reads state and writes files."""

    rank: int = 0
    size: int = 1

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def share(self, count: int) -> slice:
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def sum(self, tensor: Tensor) -> Tensor:
        """In place."""
        if self.size > 1:
            with _messages():
                dist.all_reduce(tensor)
        return tensor

    def any(self, flag: bool) -> bool:
        return flag if self.size == 1 else bool(self.sum(torch.tensor(int(flag))))

    def concatenate(self, parts: list[Tensor]) -> Tensor:
        """Every process's float32 rows, in the order of the ranks. A process may have none."""
        if self.size == 1:
            return torch.cat(parts)
        shapes = torch.zeros(self.size, 2, dtype=torch.int64)
        shapes[self.rank] = torch.tensor([sum(map(len, parts)), parts[0].shape[1] if parts else 0])
        counts, widths = self.sum(shapes).t().tolist()
        rows = torch.zeros(sum(counts), max(widths))
        if parts:
            torch.cat(parts, out=rows.split(counts)[self.rank])
        return self.sum(rows)

    def from_first(self, data: bytes) -> bytes:
        """The first process's bytes."""
        if self.size == 1:
            return data
        length = int(self.sum(torch.tensor(len(data) * self.is_first)))
        shared = bytearray(data if self.is_first else length)
        if length:
            with _messages():
                dist.broadcast(torch.frombuffer(shared, dtype=torch.uint8), 0)
        return bytes(shared)

    def agree(self, fingerprint: str) -> None:
        if self.any(self.from_first(fingerprint.encode()) != fingerprint.encode()):
            raise ImpastoError("The processes differ in data or settings. Give every machine the same project.")


SINGLE_PROCESS = ProcessGroup()
Job = Callable[[torch.device, ProcessGroup], None]


@contextmanager
def _messages() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = str(error).splitlines()[0].rpartition("] ")[2][:160]
        raise LostProcess(f"Another process of this run is gone ({cause}). The same command resumes.") from None


def run_on_devices(job: Job, device: torch.device, count: int) -> ProcessGroup:
    """Run `job` as this process's part of what `torchrun` started, or else on `count` devices of this machine."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        world = ProcessGroup(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
        _join(job, device, int(os.environ.get("LOCAL_RANK", 0)), world, "env://")
        return world
    if count == 1:
        job(device, SINGLE_PROCESS)
    else:
        _own_device(device, count - 1)
        _start(job, device, count)
    return SINGLE_PROCESS


def _own_device(device: torch.device, number: int) -> torch.device:
    if device.type == "cpu":
        return device
    available = torch.cuda.device_count() if device.type == "cuda" else 1
    if (device.index or 0) + number >= available:
        raise ImpastoError(f"{number + 1} devices were asked for from {device} on, but there are {available} in all.")
    return torch.device(device.type, (device.index or 0) + number)


def _join(job: Job, device: torch.device, number: int, world: ProcessGroup, address: str) -> None:
    device = _own_device(device, number)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    log = logging.getLogger("impasto")
    log.handlers, log.propagate = log.handlers or [logging.StreamHandler()], False
    log.setLevel(logging.INFO if world.is_first else logging.ERROR)
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    with _messages():
        dist.init_process_group(backend, address, PATIENCE, world.size, world.rank)
    try:
        job(device, world)
    finally:
        dist.destroy_process_group()


def _start(job: Job, device: torch.device, count: int) -> None:
    """The processes meet in a private folder, and leave their errors there."""
    threads = max(1, torch.get_num_threads() // count)
    with tempfile.TemporaryDirectory() as folder, stop_request() as stop:
        group = torch.multiprocessing.spawn(_worker, (job, device, count, threads, Path(folder)), count, join=False)
        try:
            while not group.join(timeout=0.2, grace_period=5):
                for process in group.processes if stop.is_set() else ():
                    process.terminate()  # Training takes this as a request to save and stop.
        except torch.multiprocessing.ProcessExitedException as error:
            if stop.is_set():
                raise KeyboardInterrupt from None
            messages = [path.read_text("utf-8") for path in sorted(Path(folder).glob("error-*"))]
            cause = f"Process {error.error_index} of this run ended with {error.signal_name or error.exit_code}."
            raise ImpastoError(messages[0] if messages else f"{cause} The same command resumes.") from None


def _worker(rank: int, job: Job, device: torch.device, count: int, threads: int, folder: Path) -> None:
    torch.set_num_threads(threads)
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    try:
        _join(job, device, rank, ProcessGroup(rank, count), (folder / "meeting").as_uri())
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except (ImpastoError, OSError) as error:
        if not isinstance(error, LostProcess):
            (folder / f"error-{rank:02d}").write_text(str(error), "utf-8")
        sys.exit(2)
