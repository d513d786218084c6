"""Saving and loading programs as JSON, and resolving the `start` parameter."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from metaml._core.atomic_write import write_atomically

from ._program import Program

Start = str | os.PathLike[str] | Program | Sequence[Program]

_FORMAT, _VERSION = "metaml.zero discoveries", 1
_BUNDLED_PATH = Path(__file__).with_name("discoveries.json")


def save_discoveries(programs: Iterable[Program], path: str | os.PathLike[str]) -> None:
    """Write programs to a JSON file, each as its lines of source."""
    sources = [str(program).splitlines() for program in programs]
    record = {"format": _FORMAT, "version": _VERSION, "programs": sources}
    with write_atomically(Path(path)) as temporary_path:
        temporary_path.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")


def load_discoveries(path: str | os.PathLike[str] | None = None) -> list[Program]:
    """Read the programs in `path`, or the bundled programs if `path` is None."""
    path = _BUNDLED_PATH if path is None else Path(path)
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        if (record["format"], record["version"]) != (_FORMAT, _VERSION):
            raise ValueError(f"it is version {record['version']!r} of {record['format']!r}")
        return [Program.parse("\n".join(lines)) for lines in record["programs"]]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"Cannot read {path} as version {_VERSION} of {_FORMAT!r}: {error}"
        ) from error


def resolve_initial_programs(start: Start) -> list[Program]:
    """Return the programs that `start` specifies, or an empty list for "random"."""
    if start == "random":
        return []
    if start == "empty":
        return [Program()]
    if start == "discoveries":
        return load_discoveries()
    if isinstance(start, Program):
        return [start]
    is_file = isinstance(start, str | os.PathLike) and os.path.isfile(start)
    programs = load_discoveries(start) if is_file else start  # type: ignore[arg-type]
    if isinstance(programs, Sequence) and programs:
        valid_programs = [program for program in programs if isinstance(program, Program)]
        if len(valid_programs) == len(programs):
            return valid_programs
    raise ValueError(
        "start must be 'empty', 'random', 'discoveries', a Program, a list of Programs, or a file "
        f"of one or more discoveries, got {start!r}."
    )
