"""The tables in a directory."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, cast, get_args

import pandas as pd

from metaml._core.trials import Task
from metaml.data.io import is_table_file, read_table

logger = logging.getLogger("metaml")

MANIFEST = "manifest.csv"


class TableSource(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def family(self) -> str: ...
    @property
    def task(self) -> Task: ...
    @property
    def cell_seconds(self) -> float | None: ...
    @property
    def content(self) -> bytes:
        """The input of the cache key: it changes whenever the rows or the labels do."""

    def read(self) -> tuple[Any, Any]: ...


@dataclass(frozen=True)
class TableFile:
    path: Path
    target: str
    family: str
    cell_seconds: float | None = None
    task: Task = "classification"

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def content(self) -> bytes:
        return self.path.read_bytes() + self.target.encode()

    def read(self) -> tuple[pd.DataFrame, pd.Series]:
        frame = read_table(
            self.path, {self.target: "label" if self.task == "classification" else "auto"}
        )
        return frame.drop(columns=self.target), frame[self.target]


def find_tables(
    directory: Path,
    target: str = "target",
    role: str | None = None,
    manifest: Path | None = None,
    task: Task = "classification",
) -> list[TableFile]:
    """List the table files. A manifest may set `role`, `family`, `task` and `cell_seconds`."""
    manifest_rows = {}
    if manifest or (directory / MANIFEST).exists():
        rows = read_table(manifest or directory / MANIFEST, {"name": "text"}, others="text")
        manifest_rows = {row["name"]: row.dropna() for _, row in rows.iterrows()}
    tables = {}
    for path in sorted(directory.iterdir()):
        entry = manifest_rows.get(path.stem, {})
        has_role = role is None or entry.get("role", role).lower() == role
        if is_table_file(path) and path.name != MANIFEST and has_role:
            if path.stem in tables:
                raise ValueError(f"{directory} holds two tables named {path.stem}. Rename one.")
            seconds = (
                _parse_cell_seconds(entry["cell_seconds"], path.stem)
                if "cell_seconds" in entry
                else None
            )
            tables[path.stem] = TableFile(
                path,
                target,
                entry.get("family", path.stem),
                seconds,
                _parse_task(entry.get("task", task), path.stem),
            )
    if missing_names := sorted(manifest_rows.keys() - {path.stem for path in directory.iterdir()}):
        logger.warning(
            "The manifest lists %d tables with no file: %s", len(missing_names), missing_names[:5]
        )
    return list(tables.values())


def _parse_task(text: str, name: str) -> Task:
    if text.lower() not in get_args(Task):
        raise ValueError(f"The manifest gives {name} task={text!r}. Use one of {get_args(Task)}.")
    return cast(Task, text.lower())


def _parse_cell_seconds(text: str, name: str) -> float:
    if not 0 < (seconds := float(pd.to_numeric(text, errors="coerce"))) < math.inf:
        raise ValueError(f"The manifest gives {name} cell_seconds={text!r}. Use a positive number.")
    return seconds
