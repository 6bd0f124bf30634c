"""Running a command in a process that is killed, or whose disk fills up, at a chosen change to the file system."""

import errno
import io
import multiprocessing
import os
import resource
import signal
import sys
import threading
import traceback
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

# Each command runs in a fork of a process that has imported these, which spares it seconds.
PRELOADED = [
    "dvc.repo",
    "dvclive",
    "impasto.cli.main",
    "impasto.boards",
    "impasto_crawler.sample.crawl",
    "impasto_dataset.build.stage",
    "impasto_evaluation.evaluate",
    "impasto_training.train",
    "pytest",
    "torch._dynamo",
    "transformers.models.dinov2.modeling_dinov2",
]
# Python's audit events for changes to the file system, apart from opening a file for writing.
CHANGING_EVENTS = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.link", "os.symlink"}
BLOCK_BYTES = 4096
KILLED = -signal.SIGKILL
TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class Fault:
    """What goes wrong, `kill` or `full disk`, just before a command's change number `at` to the project's files."""

    kind: str
    at: int


@dataclass(frozen=True)
class Result:
    """A command's exit status, all that it printed, and how many changes it made to the project's files."""

    status: int
    output: str
    changes: int


def run_command(arguments, fault=None):
    """Run `impasto` with these arguments in a process of its own, in the working directory."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_run_in_child, args=(arguments, fault, Path.cwd(), sender))
    process.start()
    sender.close()
    try:
        assert receiver.poll(TIMEOUT_SECONDS), f"{arguments} hangs"
        return receiver.recv()
    except EOFError:
        process.join()
        return Result(process.exitcode, "", 0)
    finally:
        process.kill()
        process.join()


def _run_in_child(arguments, fault, folder, sender):
    from impasto.cli.main import main

    os.chdir(folder)
    sys.argv = ["impasto", *map(str, arguments)]
    sys.dont_write_bytecode = True
    tqdm.set_lock(threading.RLock())  # Its default is a system semaphore, which a kill would leak.
    watcher = _Watcher(folder, fault)
    sys.addaudithook(watcher)
    output = io.StringIO()
    with redirect_stdout(output), redirect_stderr(output):
        try:
            main()
        except SystemExit as stop:
            status = stop.code
        except Exception:  # noqa: BLE001 - the test reports it.
            traceback.print_exc()
            status = 1
    sender.send(Result(status, output.getvalue(), watcher.changes))


class _Watcher:
    """An audit hook that counts the changes under `folder`, and brings about the fault."""

    def __init__(self, folder, fault):
        self.folder = folder
        self.fault = fault
        self.changes = 0

    def __call__(self, event, arguments):
        opens_to_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if not (opens_to_write or event in CHANGING_EVENTS) or isinstance(arguments[0], int):
            return
        path = Path(os.fsdecode(arguments[0])).absolute()
        if not path.is_relative_to(self.folder):
            return
        self.changes += 1
        if self.fault is None or self.changes < self.fault.at:
            return
        if self.fault.kind == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        # From here on no folder can be made, and a file gets no block or just one, in compiled code too.
        limit = BLOCK_BYTES * (self.fault.at % 2)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        if event == "os.mkdir" and not path.exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
