"""Validating an output path before any work starts."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Raise ValueError if `path` is not writable or is one of `inputs`."""
    if path.exists():
        if not path.is_file():
            raise ValueError(f"The output {path} is a directory or a device. Name a file.")
        if any(source.exists() and path.samefile(source) for source in inputs):
            raise ValueError(f"The output {path} is also an input. Name another file.")
        if not os.access(path, os.W_OK):
            raise ValueError(f"The output {path} is read-only. Name another file.")
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise ValueError(f"Cannot write {path} in {path.parent}: {error.strerror}.") from error
