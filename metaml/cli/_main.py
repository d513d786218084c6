"""Running a command, and turning any failure into one line and an exit status."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from metaml.cli._arguments import build_parser
from metaml.cli._terminal import print_error

EXIT_FAILURE, EXIT_INTERRUPTED, EXIT_BROKEN_PIPE = 1, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    arguments = build_parser().parse_args(argv)
    try:
        run = import_module(arguments.module).run
        with warnings.catch_warnings(), _exit_on_termination():
            warnings.showwarning = lambda message, *_, **__: print_error(f"warning: {message}")
            run(arguments)
    except KeyboardInterrupt:
        print_error("interrupted")
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        # The reader closed the pipe, as `head` does. Python's final flush must not fail as well.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_BROKEN_PIPE
    except Exception as error:
        if arguments.traceback:
            raise
        print_error(f"error: {_format_error(error)}")
        return EXIT_FAILURE
    return 0


@contextmanager
def _exit_on_termination() -> Iterator[None]:
    """Raise SystemExit on SIGTERM and SIGHUP, so that temporary files are removed."""
    process_id = os.getpid()

    def handle_signal(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        if os.getpid() != process_id:  # a forked worker must not run its parent's cleanup
            signal.raise_signal(number)
        raise SystemExit(128 + number)

    numbers = [
        number
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP")
        and signal.getsignal(number) == signal.SIG_DFL
        and threading.current_thread() is threading.main_thread()
    ]
    for number in numbers:
        signal.signal(number, handle_signal)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _format_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows or columns."
    if isinstance(error, ValueError | OSError | RuntimeError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error}. Pass --traceback to see where."
