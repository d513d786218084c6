"""Writing a build to its output file without losing the fits that were remembered there."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from metaml.knowledge import KnowledgeBase, PastTable
from metaml.knowledge._base import create_file_lock
from metaml.knowledge_build._tables import TableSource


def load_base_to_keep(
    path: Path, built_tables: Iterable[TableSource | PastTable]
) -> KnowledgeBase | None:
    """Return the base at `path` if it has remembered fits, which no build can recompute.

    Raises ValueError if writing `built_tables` would destroy such a fit, or a file
    that is not a knowledge base.
    """
    if not path.exists() or not path.stat().st_size:
        return None
    try:
        base = KnowledgeBase.load(path)
    except ValueError as error:
        raise ValueError(f"{error} Delete it, or pass a different --output.") from error
    built_keys = {(table.task, table.name) for table in built_tables}
    remembered_keys = {(table.task, table.name) for table in base.tables if _is_remembered(table)}
    if not remembered_keys:
        return None
    if conflicts := sorted(name for _, name in remembered_keys & built_keys):
        raise ValueError(
            f"--output {path} has remembered fits with the same names as the tables {conflicts}. "
            "Rename those tables, or pass a different --output."
        )
    table_count = len({(table.task, table.name) for table in base.tables} | built_keys)
    if base.max_tables and table_count > base.max_tables:
        raise ValueError(
            f"--output {path} has remembered fits and max_tables={base.max_tables}, and this build "
            f"would make {table_count} tables. Raise max_tables, or pass a different --output."
        )
    return base


def write_output(built: KnowledgeBase, path: Path) -> None:
    """Add `built` to a base that has remembered fits, and replace any other base."""
    with create_file_lock(path):
        kept = load_base_to_keep(path, built.tables)
        (built if kept is None else kept.merge(built)).overwrite(path)


def _is_remembered(table: PastTable) -> bool:
    # In every version of the format, only a build stores its timings in half precision.
    return table.seconds.dtype != np.float16
