"""The threads on which requests run, arranged so that a slider never waits behind slow work."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from impasto.studio.guard import in_words
from impasto.studio.workspace import Json

Result = TypeVar("Result")

# A search gives way to quick requests for at most this long at a time, so that it cannot starve.
MAX_PAUSE_SECONDS = 5


class Cancelled(Exception):
    """Nobody is watching a search any more."""


class Progress:
    """A search's connection to the page that watches it."""

    def __init__(self, send: Callable[[Json], None], is_idle: threading.Event) -> None:
        self.send = send
        self.is_cancelled = False
        self._is_idle = is_idle

    def give_way(self) -> None:
        """Wait while there are quick requests, and raise Cancelled if the page has gone. Call it between steps."""
        self._is_idle.wait(MAX_PAUSE_SECONDS)
        if self.is_cancelled:
            raise Cancelled


class Workers:
    """Three threads: one for quick requests, one for slow ones, and one for searches such as an inversion.

    Requests of one sort take turns. One whose page has stopped waiting leaves its queue.
    """

    def __init__(self) -> None:
        self._quick_thread = ThreadPoolExecutor(1)
        self._slow_thread = ThreadPoolExecutor(1)
        self._search_thread = ThreadPoolExecutor(1)
        self._quick_requests = 0
        self._is_idle = threading.Event()
        self._is_idle.set()

    async def quick(self, work: Callable[[], Result]) -> Result:
        """Run work that takes milliseconds. Searches pause meanwhile."""
        self._quick_requests += 1
        self._is_idle.clear()
        try:
            return await asyncio.wrap_future(self._quick_thread.submit(work))
        finally:
            self._quick_requests -= 1
            if self._quick_requests == 0:
                self._is_idle.set()

    async def slow(self, work: Callable[[], Result]) -> Result:
        """Run work that takes seconds."""
        return await asyncio.wrap_future(self._slow_thread.submit(work))

    async def search(self, work: Callable[[Progress], None]) -> AsyncGenerator[Json, None]:
        """Run work that takes minutes, and yield its reports. A failure is the last, and closing this cancels it."""
        loop = asyncio.get_running_loop()
        reports: asyncio.Queue[Json | None] = asyncio.Queue()

        def send(report: Json | None) -> None:
            # The loop is closed if the server has stopped.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(reports.put_nowait, report)

        def run() -> None:
            try:
                progress.give_way()
                work(progress)
            except Cancelled:
                pass
            except Exception as error:  # noqa: BLE001 - the page shows every failure.
                send({"error": in_words(error)})
            send(None)

        progress = Progress(send, self._is_idle)
        self._search_thread.submit(run)
        try:
            while report := await reports.get():
                yield report
        finally:
            progress.is_cancelled = True
