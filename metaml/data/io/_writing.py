"""Writing a table file in blocks."""

import re
import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from metaml._core.atomic_write import write_atomically
from metaml.data.io._formats import PARQUET_SUFFIXES, SEPARATOR_BY_SUFFIX
from metaml.data.io._parquet import write_parquet_blocks

# Text that a spreadsheet would evaluate as a formula. A lone sign and a plain number are harmless.
FORMULA = re.compile(r"\s*(?![+-]\d+(\.\d+)?\Z)[=+\-@].", re.DOTALL)


def write_blocks(path: Path | None, blocks: Iterable[pd.DataFrame], verbatim: bool = False) -> None:
    """Write the format that the suffix names, or CSV to standard output if `path` is None.

    Unless `verbatim`, text that would be a formula is prefixed with an apostrophe in CSV and TSV.
    """
    if path is None:
        _write_delimited(sys.stdout.buffer, blocks, ",", verbatim)
        return
    suffix = path.suffix.lower()
    if suffix not in (*PARQUET_SUFFIXES, *SEPARATOR_BY_SUFFIX):
        raise ValueError(f"The output {path} must end in .csv, .tsv or .parquet.")
    with write_atomically(path) as temporary_path:
        if suffix in PARQUET_SUFFIXES:
            write_parquet_blocks(temporary_path, blocks)
        else:
            with temporary_path.open("wb") as file:
                _write_delimited(file, blocks, SEPARATOR_BY_SUFFIX[suffix], verbatim)


def _write_delimited(
    file: BinaryIO, blocks: Iterable[pd.DataFrame], separator: str, verbatim: bool
) -> None:
    # `to_csv` leaves a carriage return unquoted beside LF line ends.
    for index, block in enumerate(blocks):
        columns = [_format_cells(block[name], separator, verbatim) for name in block]
        if len(columns) == 1:  # readers skip a blank line
            columns = [[cell or '""' for cell in columns[0]]]
        rows = zip(*columns, strict=True)
        header = [_format_cells(block.columns.to_series(), separator, verbatim)] * (index == 0)
        file.write("\n".join(map(separator.join, chain(header, rows, [""]))).encode())
    file.flush()


def _format_cells(column: pd.Series, separator: str, verbatim: bool) -> list[str]:
    if column.dtype.kind in "mM":
        column = column.astype("string")
    cells = list(map(str, column.astype(object).to_numpy(na_value="")))
    if column.dtype.kind in "biuf" or not re.search(f'[{separator}"\r\n=+@-]', "".join(cells)):
        return cells
    if not verbatim:
        cells = [f"'{cell}" if FORMULA.match(cell) else cell for cell in cells]
    needs_quotes = re.compile(f'[{separator}"\r\n]').search
    return ['"' + cell.replace('"', '""') + '"' if needs_quotes(cell) else cell for cell in cells]
