"""File suffixes, block sizes and the options of the readers."""

from dataclasses import dataclass
from pathlib import Path

PARQUET_SUFFIXES = (".parquet", ".pq")
SEPARATOR_BY_SUFFIX = {".csv": ",", ".tsv": "\t"}
TABLE_SUFFIXES = (*PARQUET_SUFFIXES, *SEPARATOR_BY_SUFFIX, ".xlsx", ".jsonl", ".ndjson")
BLOCK_CELL_COUNT = 500_000
WIDE_COLUMN_COUNT = 100


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = "utf-8"
    separator: str | None = None
    sheet: str | None = None
    # These two only decide which columns the reader may convert to numbers.
    decimal: str | None = None
    missing: tuple[str, ...] = ()


def is_table_file(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES


def get_block_row_count(column_count: int) -> int:
    return max(100, BLOCK_CELL_COUNT // max(1, column_count))
