"""CSV and TSV through pandas' C parser. A column that it cannot convert losslessly stays text."""

import io
import os
import re
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO

import numpy as np
import pandas as pd

from metaml.data._columns import MAX_EXACT_INTEGER
from metaml.data.io._formats import WIDE_COLUMN_COUNT, ReadOptions
from metaml.data.io._records import Block, RecordReader

# pandas' common markers. They apply only among numbers: in a text column, "NA" may be Namibia.
NA_VALUES = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "<NA>")
MAX_THREAD_COUNT = 6
LEADING_ZERO = r"\s*0\d+\s*$"
LONG_INTEGER = r"\s*-?\d{16,}\s*$"
UNAMBIGUOUS_POINT = r"(?!\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*$).*\."  # 1.234 may mean 1234
QUOTED_DECIMAL_COMMA = re.compile(rb'"-?[\d.]+,\d\d?"')


class DelimitedReader:
    def __init__(self, file: IO[bytes], options: ReadOptions, expected: Collection[str]) -> None:
        self._records, self._options = RecordReader(file, options, expected), options
        self.header, self.separator = self._records.header, self._records.separator
        self.empty_rows: set[int] = set()
        self._text_columns: set[int] = set()
        self._long_integer_columns: set[int] = set()
        # Text that pandas would convert. Other text needs no dtype, and is read faster without.
        self._code_columns: set[int] = set()
        self._has_decimal_point = options.decimal == "." or (
            options.decimal is None
            and self.separator == ","
            and not QUOTED_DECIMAL_COMMA.search(self._records.buffer, 0, 2**18)
        )

    def iter_frames(self, columns: list[int], text_columns: set[int]) -> Iterator[pd.DataFrame]:
        self._text_columns |= text_columns
        for block in self._records.iter_blocks():
            frame = self._parse_block(block, columns)
            if frame.isna().all(axis=1).any():  # the other columns, or "NA", may be a value
                every = set(range(len(self.header)))
                cells = self._call_parser(block, sorted(every), every, every)
                self.empty_rows.update(cells.index[cells.isna().all(axis=1)])
            yield frame

    def read_frames(self, columns: list[int], text_columns: set[int]) -> list[pd.DataFrame]:
        """All blocks, parsed in parallel. A column that is text in one block is text in all."""
        self._text_columns |= text_columns
        with ThreadPoolExecutor(min(MAX_THREAD_COUNT, os.cpu_count() or 1)) as pool:
            tasks = []
            for block in self._records.iter_blocks():
                tasks.append((block, pool.submit(self._parse_block, block, columns)))
                tasks[0][1].result()  # the first block finds most text columns for the others
        frames = [task.result() for _, task in tasks]
        for (block, _), frame in zip(tasks, frames, strict=True):
            if stale := self._text_columns - _find_text_columns(frame, self._text_columns):
                frame[sorted(stale)] = self._call_parser(block, sorted(stale), stale, stale)
        for index in self._long_integer_columns - text_columns:
            with suppress(ValueError, TypeError, OverflowError):
                if not any(frame[index].str.match(LEADING_ZERO).any() for frame in frames):
                    integers = [frame[index].astype("Int64") for frame in frames]
                    for frame, values in zip(frames, integers, strict=True):
                        frame[index] = values
        return frames

    def _parse_block(self, block: Block, columns: list[int]) -> pd.DataFrame:
        known = self._text_columns.copy()
        # Markers for each column are slow on a wide table, so its text columns are read twice.
        is_wide = len(columns) - len(known) > WIDE_COLUMN_COUNT
        marked = set() if is_wide else known
        frame = self._call_parser(block, columns, marked, self._code_columns & marked)
        if is_wide:
            frame = frame.copy()  # one array for each dtype, not for each column
        strings = _find_text_columns(frame, columns)
        # These were converted in this block, or had "NA" read as missing.
        text = (known - strings) | (strings - marked)
        objects = frame.columns[frame.dtypes == np.dtype(object)]
        text |= {i for i in objects if pd.api.types.infer_dtype(frame[i]) == "integer"}  # > 64 bits
        numbers = frame.select_dtypes("number")
        values = numbers.to_numpy(float, copy=True)
        is_long = np.fmax.reduce(np.abs(values, out=values)) >= MAX_EXACT_INTEGER
        leading_zeros = block.leading_zero_columns.intersection(numbers)
        suspect = {*numbers.columns[is_long], *leading_zeros} - known
        floats = set() if self._has_decimal_point else set(numbers.select_dtypes(float)) - known
        if not (reread := text | suspect | floats):
            return frame
        cells = self._call_parser(block, sorted(reread), reread, reread)
        long_integers = {index for index in suspect if _has_match(cells[index], LONG_INTEGER)}
        text |= long_integers | {i for i in suspect if _has_match(cells[i], LEADING_ZERO)}
        if self._options.decimal is None and any(
            _has_match(cells[index], UNAMBIGUOUS_POINT) for index in floats
        ):
            self._has_decimal_point = True
        else:
            text |= {index for index in floats if _has_match(cells[index], r".*\.")}
        self._long_integer_columns |= long_integers
        self._code_columns |= text - strings
        self._text_columns |= text
        frame[sorted(text)] = cells[sorted(text)]
        return frame

    def _call_parser(
        self, block: Block, columns: list[int], text: set[int], unconverted: set[int]
    ) -> pd.DataFrame:
        markers = [*NA_VALUES, *self._options.missing]
        frame = pd.read_csv(
            io.BytesIO(block.data),
            sep=self._records.block_separator,
            names=range(len(self.header)),
            usecols=columns if len(columns) < len(self.header) else None,
            dtype=dict.fromkeys(unconverted, "str") or None,
            na_values={i: [""] if i in text else markers for i in columns} if text else markers,
            keep_default_na=False,
            skipinitialspace=self._records.has_padded_header,
            skip_blank_lines=False,
            low_memory=False,
        )
        frame.index = pd.Index(block.line_numbers, name="line")
        return frame


def _has_match(cells: pd.Series, pattern: str) -> bool:
    return any(map(re.compile(pattern).match, cells.dropna().unique().tolist()))


def _find_text_columns(frame: pd.DataFrame, columns: Iterable[int]) -> set[int]:
    """Those that hold strings. An object column may hold Booleans or long integers instead."""
    dtypes = frame.dtypes.to_dict()
    return {
        index
        for index in columns
        if isinstance(dtypes[index], pd.StringDtype)
        or (dtypes[index].kind == "O" and pd.api.types.infer_dtype(frame[index]) == "string")
    }
