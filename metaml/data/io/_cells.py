"""Workbooks and JSON Lines, in which each cell has its own type."""

import io
import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, Any

import pandas as pd
from python_calamine import CalamineError

from metaml.data.io._formats import ReadOptions, get_block_row_count
from metaml.data.io._header import (
    MAX_HEADER_ROW,
    check_not_totals,
    find_header,
    name_columns,
    normalize_name,
)


class WorkbookReader:
    """Reads the sheet that has the `expected` names."""

    def __init__(self, file: IO[bytes], options: ReadOptions, expected: Collection[str]) -> None:
        try:
            with pd.ExcelFile(file, engine="calamine") as workbook:
                names = workbook.sheet_names if options.sheet is None else [options.sheet]
                sheets = pd.read_excel(workbook, names, header=None, dtype=object, na_filter=False)
        except CalamineError as error:
            raise ValueError(f"it is not a readable workbook ({error}).") from error
        headers = {
            name: find_header(sheet[:MAX_HEADER_ROW].map(str).to_numpy().tolist(), expected)
            for name, sheet in sheets.items()
        }
        name = max(headers, key=lambda name: headers[name][1])
        (index, match_count), sheet = headers[name], sheets[name]
        if match_count < 0:
            raise ValueError("it is empty.")
        matching = [name for name, (_, count) in headers.items() if count == match_count > 0]
        if len(matching) > 1:
            raise ValueError(f"the sheets {matching} all have the columns. Pass --sheet.")
        self.header = name_columns(map(str, sheet.iloc[index]))
        rows = sheet[index + 1 :].set_axis(pd.RangeIndex(index + 2, len(sheet) + 1, name="row"))
        check_not_totals(list(map(str, sheet.iloc[-1])), self.header, f"row {len(sheet)}")
        if len(self.header) > 1 and (repeats := rows.eq(sheet.iloc[index]).all(axis=1)).any():
            raise ValueError(f"row {repeats.idxmax()} repeats the header. Delete it.")
        self._rows = rows.mask(rows.eq(""))
        self.empty_rows = set(rows.index[self._rows.isna().all(axis=1)])

    def iter_frames(self, columns: list[int], text_columns: set[int]) -> Iterator[pd.DataFrame]:
        if len(self._rows):
            yield _infer_dtypes(self._rows[columns])


class JsonLinesReader:
    """An absent key is a missing value. Without `all_keys`, the header may end at `expected`."""

    def __init__(
        self, file: IO[bytes], options: ReadOptions, expected: Collection[str], all_keys: bool
    ) -> None:
        encoding = "utf-8-sig" if options.encoding == "utf-8" else options.encoding
        self._file = io.TextIOWrapper(file, encoding)
        keys: dict[str, Any] = {}
        absent = set(map(normalize_name, expected))
        for _, record in self._iter_records():
            absent -= set(map(normalize_name, record.keys() - keys))
            keys.update(record)
            if not (absent or all_keys):
                break
        self.header = list(keys)
        self.empty_rows: set[int] = set()

    def iter_frames(self, columns: list[int], text_columns: set[int]) -> Iterator[pd.DataFrame]:
        records, keys = self._iter_records(), [self.header[index] for index in columns]
        while block := dict(islice(records, get_block_row_count(len(self.header)))):
            self.empty_rows.update(
                number for number, row in block.items() if all(v is None for v in row.values())
            )
            rows = [list(map(record.get, keys)) for record in block.values()]
            yield _infer_dtypes(pd.DataFrame(rows, pd.Index(block, name="line"), columns, object))

    def _iter_records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        self._file.seek(0)
        for number, line in enumerate(self._file, 1):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
            except json.JSONDecodeError:
                record = None
            if not isinstance(record, dict) or _is_whole_table(number, record):
                raise ValueError(
                    f"line {number} is not one row as a JSON object. Convert JSON to JSON Lines, "
                    "as pandas' to_json(orient='records', lines=True) writes it."
                )
            yield number, record


def _is_whole_table(line_number: int, record: dict[str, Any]) -> bool:
    return line_number == 1 and all(isinstance(value, dict | list) for value in record.values())


def _infer_dtypes(frame: pd.DataFrame) -> pd.DataFrame:
    """As `infer_objects`, but integers beside a missing value are not rounded to floats."""
    columns = {}
    for index, column in frame.items():
        columns[index] = column.infer_objects()
        if column.hasnans and pd.api.types.infer_dtype(column.dropna()) == "integer":
            columns[index] = column
            with suppress(OverflowError, TypeError):
                columns[index] = column.astype("Int64")
    return pd.DataFrame(columns)
