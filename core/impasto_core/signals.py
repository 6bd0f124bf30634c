"""Letting a long job stop at a moment of its own choosing."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def stop_request() -> Iterator[threading.Event]:
    """Yield an event that Ctrl-C and SIGTERM set, in place of ending the process, until the block ends.

    Only the main thread can handle signals. In any other, the event is never set.
    """
    stop = threading.Event()
    earlier_handlers = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            earlier_handlers[number] = signal.signal(number, lambda *_: stop.set())
    try:
        yield stop
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)
