"""Rows given as dicts: matched by column name, and encoded without a data frame if they are few."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from metaml.data._columns import MIN_ROWS_TO_WARN, NumberEncoder
from metaml.data._parsing import ColumnRequiredError, Parser, format_level
from metaml.data._schema import DROPPED_KINDS, Schema
from metaml.data._table import Table

MAX_SHOWN_KEYS = 20
COLUMN_TYPES = (list, tuple, np.ndarray, pd.Series)
# In a column of one of these kinds, a list may be the value of one row.
NESTED_KINDS = ("list", "text", *DROPPED_KINDS)

Rows = list[list[Any]]


def holds_dicts(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return bool(X) and isinstance(X[0], Mapping)
    return isinstance(X, Mapping) and not hasattr(X, "shape")  # SciPy's DOK matrix is a dict


class DictReader:
    """Reads a dict, a list of dicts, or a dict of columns, for the columns seen in fit."""

    def __init__(self, names: Sequence[Any], schema: Schema) -> None:
        self._names, self._schema = names, schema
        self._parser = Parser(np.empty((0, 0)), schema.parse_options)
        self._markers = set(map(format_level, schema.parse_options.missing))
        self._has_scalar_column = not np.isin(schema.kinds, NESTED_KINDS).all()
        self._used_indices = np.flatnonzero(~np.isin(schema.kinds, DROPPED_KINDS)).tolist()
        string_encoders, plain_encoder = dict(schema.number_encoders), NumberEncoder([])
        self._number_indices = np.flatnonzero(schema.kinds == "number")
        self._number_encoders = [
            (index, string_encoders.get(index, plain_encoder))
            for index in self._number_indices.tolist()
        ]

    def select_cells(self, X: Any) -> Rows:
        """Return the cells of each row, in the column order of fit."""
        if not isinstance(X, Mapping):
            return [self._select_row(row, f"X[{index}]") for index, row in enumerate(X)]
        cells = self._select_row(X, "X")
        is_columns = all(isinstance(cells[index], COLUMN_TYPES) for index in self._used_indices)
        return self._transpose(cells) if is_columns and self._has_scalar_column else [cells]

    def build_frame(self, rows: Rows) -> pd.DataFrame:
        columns = {}
        for index, cells in enumerate(zip(*rows, strict=True)):
            column = pd.Series(list(cells))
            is_float_code = column.dtype.kind == "f" and self._schema.kinds[index] == "category"
            if is_float_code and any(isinstance(cell, Integral) for cell in cells):
                # Beside a missing value, pandas would round large integer codes.
                column = pd.Series(list(map(_to_builtin, cells)), dtype=object)
            columns[index] = column
        frame = pd.DataFrame(columns, copy=False)
        return frame.set_axis(pd.Index(self._names, tupleize_cols=False), axis=1)

    def read_cells(self, rows: Rows) -> Table | None:
        """Encode a few rows cell by cell, or return None if `Schema.read` must see their columns.

        Only that method resolves ambiguous values, warns about unseen levels, and raises errors.
        """
        if len(rows) >= MIN_ROWS_TO_WARN:
            return None
        parser, rows = self._parser, list(map(self._normalize_row, rows))
        numbers = np.zeros((len(rows), len(self._names)))
        try:
            numbers[:, self._number_indices] = [
                [encoder.read_cell(row[index], parser) for index, encoder in self._number_encoders]
                for row in rows
            ]
            encoded = [
                encoder.read_cells([row[index] for row in rows], parser)
                for index, encoder in self._schema.encoders
            ]
        except ColumnRequiredError:
            return None
        return self._schema.build_table(numbers, encoded)

    def _select_row(self, row: Any, label: str) -> list[Any]:
        if not isinstance(row, Mapping):
            raise ValueError(f"{label} is a {type(row).__name__}, but X[0] is a dict. Pass dicts.")
        if all(map(row.__contains__, self._names)):
            return [row[name] for name in self._names]
        # JSON has only string keys, so "0" matches the column named 0.
        by_string = {str(key): value for key, value in row.items()}
        missing = [name for name in self._names if name not in row and str(name) not in by_string]
        if missing:
            shown = ", ".join(map(repr, missing[:MAX_SHOWN_KEYS]))
            if len(missing) > MAX_SHOWN_KEYS:
                shown += f" and {len(missing) - MAX_SHOWN_KEYS} more"
            raise ValueError(
                f"{label} is missing the key{'s' * (len(missing) > 1)} {shown}. Give a key for "
                "every column seen in fit, with None for a missing value."
            )
        return [row[name] if name in row else by_string[str(name)] for name in self._names]

    def _transpose(self, columns: list[Any]) -> Rows:
        row_count = len(columns[self._used_indices[0]])
        for name, column in zip(self._names, columns, strict=True):
            if not isinstance(column, COLUMN_TYPES) or not 0 < len(column) == row_count:
                raise ValueError(
                    f"X is a dict of columns, but X[{name!r}] is empty or differs in length from "
                    f"X[{self._names[self._used_indices[0]]!r}]. Give each a value for every row."
                )
        series = [column for column in columns if isinstance(column, pd.Series)]
        if not all(column.index.equals(series[0].index) for column in series):
            raise ValueError("X is a dict of series with different indexes. Pass a data frame.")
        return list(map(list, zip(*columns, strict=True)))

    def _normalize_row(self, cells: list[Any]) -> list[Any]:
        """Replace NumPy scalars by built-in values, and missing values by None."""
        cells = list(map(_to_builtin, cells))
        if self._markers:
            cells = [None if format_level(cell) in self._markers else cell for cell in cells]
        return cells


def _to_builtin(cell: Any) -> Any:
    if type(cell) in (str, int):
        return cell
    if type(cell) is float:
        return None if math.isnan(cell) else cell
    if isinstance(cell, np.generic) and cell.dtype.kind in "biufU":
        cell = cell.item()
    return None if pd.isna(cell) is True else cell
