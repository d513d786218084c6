"""Printing text from files, with control characters escaped."""

import sys
from typing import TextIO


def print_line(line: str = "") -> None:
    """Print one line to standard output."""
    _print_escaped(line, sys.stdout)


def print_error(message: str) -> None:
    """Print an error or a warning as one line of standard error."""
    _print_escaped("metaml: " + " ".join(part.strip() for part in message.splitlines()), sys.stderr)


def _print_escaped(line: str, stream: TextIO) -> None:
    line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
