"""Defer the first Ctrl-C, so that it cannot leave the search in an inconsistent state."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def defer_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C sets the event, and is raised when the block ends. A second is immediate."""
    interrupted, previous_handler = threading.Event(), signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous_handler):
        yield interrupted
        return

    def handle_signal(number: int, frame: FrameType | None) -> None:
        try:
            previous_handler(number, frame)
        except KeyboardInterrupt:
            if interrupted.is_set():
                raise
            interrupted.set()

    signal.signal(signal.SIGINT, handle_signal)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, previous_handler)
        if interrupted.is_set():
            raise KeyboardInterrupt from None
