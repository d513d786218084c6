"""Encoders of the columns that are not plain numbers. Each stores what fit found.

`read` takes a column of a data frame. `read_cells` gives the same result for built-in values, with
None for missing ones, or raises `ColumnRequiredError`.
"""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from metaml.data._options import ParseOptions
from metaml.data._parsing import (
    MISSING_MARKERS,
    ColumnRequiredError,
    Parser,
    create_type_error,
    factorize_cells,
    factorize_levels,
    format_level,
    holds_numbers,
    mask_missing_numbers,
)
from metaml.data._syntax import (
    BOOLEANS,
    DATES,
    DURATIONS,
    ISO_DATE,
    NUMBERS,
    TIME_ZONE,
    count_epoch_seconds,
    find_digit_patterns,
    normalize_symbols,
    to_epoch_seconds,
)

MAX_EXACT_INTEGER = 2**53
MIN_ROWS_TO_WARN = 20
MAX_EXCESS_UNSEEN_FRACTION = 0.25
SECONDS_PER_DAY = 86_400
DATETIME_CONTENT = ("datetime64", "datetime", "date", "period")
LIST_STATISTICS = ("size", "mean", "std", "min", "max", "sum", "first", "last")


@dataclass(frozen=True)
class CategoryEncoder:
    levels: list[str]
    # The expected fraction of new rows with an unseen level: the Good-Turing estimate.
    unseen_fraction: float = 0.0

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def _normalized_codes(self) -> dict[object, int]:
        """Codes by normalized name, for the names that only one level has."""
        keys = list(map(normalize_level, self.levels))
        counts = Counter(keys)
        return {key: code for code, key in enumerate(keys) if counts[key] == 1}

    def read(self, values: pd.Series, _: Parser) -> np.ndarray:
        is_rounded = values.dtype.kind == "f" and (values.abs() >= MAX_EXACT_INTEGER).any()
        if is_rounded and any(n.isdecimal() and float(n) != int(n) for n in self.levels):
            raise create_type_error(values.name, "category", "floats round its integer codes")
        indices, names = factorize_levels(values.array)
        level_codes = [self.find_code(name) for name in names]
        codes = np.array([*level_codes, -1], dtype=np.int32)[indices]
        unseen = [name for name, code in zip(names, level_codes, strict=True) if code < 0]
        if unseen and len(names) > 1 and (indices >= 0).sum() >= MIN_ROWS_TO_WARN:
            fraction = (codes[indices >= 0] < 0).mean()
            if fraction == 1 or fraction > self.unseen_fraction + MAX_EXCESS_UNSEEN_FRACTION:
                seen = "none" if fraction == 1 else f"in {fraction:.0%} of its rows none"
                warnings.warn(
                    f"Column {values.name!r} has {seen} of the levels that it had in fit. Unseen "
                    f"levels count as missing. It has {unseen[:3]}, and had {self.levels[:3]}.",
                    UserWarning,
                    stacklevel=2,
                )
        return codes

    def read_cells(self, cells: Sequence[Any], _: Parser) -> np.ndarray:
        for cell in cells:
            is_exact_float = isinstance(cell, float) and abs(cell) < MAX_EXACT_INTEGER
            if not (cell is None or is_exact_float or isinstance(cell, str | int)):
                raise ColumnRequiredError
        codes = [-1 if cell is None else self.find_code(format_level(cell)) for cell in cells]
        return np.array(codes, dtype=np.int32)

    def find_code(self, name: str) -> int:
        return self._codes[name] if name in self._codes else self.find_normalized_code(name)

    def find_normalized_code(self, name: str) -> int:
        return self._normalized_codes.get(normalize_level(name), -1)


def normalize_level(name: str) -> object:
    """Return a key that ignores letter case, spacing, and the form of a number or a boolean."""
    key = " ".join(normalize_symbols(name).casefold().split()).removesuffix(" 00:00:00")
    key = BOOLEANS.get(key, key)
    is_number = re.fullmatch(r"[-+]?\d+(\.\d*|,\d\d?)?", key)
    return Decimal(key.replace(",", ".")) if is_number else key


@dataclass(frozen=True)
class NumberEncoder:
    """Numbers that came as strings."""

    markers: list[str]  # missing markers besides the standard ones
    decimal: str | None = None
    unit: str = ""

    def read(self, values: pd.Series, parser: Parser) -> np.ndarray:
        if holds_numbers(values):
            numbers = values.to_numpy(np.float64, na_value=np.nan)
        elif values.dtype.kind in "mMc" and values.notna().any():
            raise create_type_error(values.name, "number", f"its type is {values.dtype}")
        else:
            numbers = parser.parse(values, NUMBERS, self.decimal, self.markers, self.unit)
        return mask_missing_numbers(numbers, parser.options)

    @cached_property
    def is_percentage(self) -> bool:
        return has_percent_sign(self.unit)

    def read_cell(self, cell: Any, parser: Parser) -> float:
        """Return the number before `mask_missing_numbers`, which its block applies."""
        if self.is_percentage and cell is not None and not has_percent_sign(str(cell)):
            raise ColumnRequiredError
        if isinstance(cell, float | int):
            return cell
        return parser.parse_cell(cell, NUMBERS, self.decimal, self.markers, self.unit)

    def read_cells(self, cells: Sequence[Any], parser: Parser) -> np.ndarray:
        numbers = np.array([self.read_cell(cell, parser) for cell in cells], dtype=float)
        return mask_missing_numbers(numbers, parser.options)


def has_percent_sign(string: str) -> bool:
    return "%" in string or "‰" in string


def parse_numbers(
    values: pd.Series, options: ParseOptions, table: pd.DataFrame | None = None
) -> np.ndarray:
    """Return a column of numbers or numeric strings as float64, with NaN for missing values.

    The columns of `table` resolve an ambiguous decimal mark.
    """
    parser = Parser(values.to_frame() if table is None else table, options)
    return NumberEncoder([]).read(values, parser)


@dataclass(frozen=True)
class DateEncoder:
    """Days since `origin`, and the calendar cycles. Dates with a time zone are read in UTC."""

    origin: float
    markers: list[str]
    order: str | None = None
    has_time_zone: bool | None = None  # None accepts dates with and without one
    zone_replacements: dict[str, str] = field(default_factory=dict)

    def read_seconds(self, values: pd.Series, parser: Parser) -> np.ndarray:
        if values.name in parser.parsed_columns:
            return parser.parsed_columns[values.name]
        values, expected = replace_zones(values, self.zone_replacements), self.has_time_zone
        if expected is not None and (not expected) in find_time_zones(values, self.markers):
            then, now = ("a", "without") if self.has_time_zone else ("no", "with")
            raise ValueError(
                f"The column {values.name!r} had {then} time zone in fit, and now has dates {now} "
                "one. Add or remove the zone, as with Series.dt.tz_localize, to match fit."
            )
        if holds_datetimes(values):
            if pd.api.types.infer_dtype(values) == "period":
                values = pd.Series(pd.PeriodIndex(values).to_timestamp())
            return to_epoch_seconds(pd.to_datetime(values, utc=True))
        if holds_numbers(values) and not values.dropna().between(10**5, 10**14).all():  # 20240131
            raise create_type_error(values.name, "date", "it holds numbers")
        present = values.mask(values.isin(self.markers)) if self.markers else values
        first = str(present.iloc[present.notna().argmax()])
        if ISO_DATE.fullmatch(first) and not isinstance(values.dtype, pd.CategoricalDtype):
            with suppress(ValueError):  # the common case, in one call
                return to_epoch_seconds(pd.to_datetime(present, utc=True, format="ISO8601"))
        return parser.parse(values, DATES, self.order, self.markers)

    def read(self, values: pd.Series, parser: Parser) -> np.ndarray:
        return self._compute_features(self.read_seconds(values, parser))

    def read_cells(self, cells: Sequence[Any], parser: Parser) -> np.ndarray:
        return self._compute_features(np.array([self._read_cell(cell, parser) for cell in cells]))

    def _read_cell(self, cell: Any, parser: Parser) -> float:
        if isinstance(cell, str) and ISO_DATE.fullmatch(cell) and cell not in self.markers:
            with suppress(ValueError):
                cell = datetime.fromisoformat(cell)
        if isinstance(cell, date):
            time = pd.Timestamp(cell)
            seconds, zones = float(count_epoch_seconds(time.asm8)), {time.tz is not None}
        elif cell is not None and self.zone_replacements:
            raise ColumnRequiredError
        else:
            seconds = parser.parse_cell(cell, DATES, self.order, self.markers)
            zones = _find_string_time_zones([cell or ""], self.markers)
        if self.has_time_zone is not None and (not self.has_time_zone) in zones:
            raise ColumnRequiredError
        return seconds

    def _compute_features(self, seconds: np.ndarray) -> np.ndarray:
        days, is_missing = np.floor(seconds / SECONDS_PER_DAY), np.isnan(seconds)
        dates = np.where(is_missing, 0, days).astype("datetime64[D]")
        day_of_month = dates - dates.astype("datetime64[M]")
        day_of_year = dates - dates.astype("datetime64[Y]")
        features = np.column_stack(
            [
                (seconds - self.origin) / SECONDS_PER_DAY,
                seconds % SECONDS_PER_DAY / 3600,
                (days + 3) % 7,
                day_of_month.astype(float),
                day_of_year.astype(float),
            ]
        )
        features[is_missing] = np.nan
        return features


def replace_zones(values: pd.Series, replacements: dict[str, str]) -> pd.Series:
    if not replacements or values.dtype.kind not in "OU":
        return values
    patterns = {rf"{name}\b": replacement for name, replacement in replacements.items()}
    return values.astype(object).replace(patterns, regex=True)


def holds_datetimes(values: pd.Series) -> bool:
    return values.dtype.kind == "M" or pd.api.types.infer_dtype(values) in DATETIME_CONTENT


def find_time_zones(values: pd.Series, markers: list[str]) -> set[bool]:
    """Return a set with True if a date has a time zone, and with False if a date has none."""
    if values.dtype.kind == "M":
        return {values.dt.tz is not None} if values.count() else set()
    cells = map(str, np.asarray(factorize_cells(values.array)[1], dtype=object))
    return _find_string_time_zones(cells, markers)


def _find_string_time_zones(cells: Iterable[str], markers: list[str]) -> set[bool]:
    patterns = find_digit_patterns(string for string in cells if string.strip() not in markers)
    patterns = {normalize_symbols(pattern).strip().lower() for pattern in patterns}
    return {bool(TIME_ZONE.search(p)) for p in patterns - MISSING_MARKERS if "0" in p}


@dataclass(frozen=True)
class DurationEncoder:
    markers: list[str]

    def read(self, values: pd.Series, parser: Parser) -> np.ndarray:
        if values.dtype.kind == "m":
            seconds = pd.to_timedelta(values) / pd.Timedelta(seconds=1)
            return seconds.to_numpy(float, na_value=np.nan)
        if holds_numbers(values) and values.notna().any():
            raise create_type_error(values.name, "duration", "it holds numbers")
        return parser.parse(values, DURATIONS, markers=self.markers)

    def read_cells(self, cells: Sequence[Any], parser: Parser) -> np.ndarray:
        return np.array(
            [
                cell / timedelta(seconds=1)
                if isinstance(cell, timedelta)
                else parser.parse_cell(cell, DURATIONS, markers=self.markers)
                for cell in cells
            ]
        )


@dataclass(frozen=True)
class ListEncoder:
    """Lists or dicts of numbers: the items at `keys`, or statistics of lists of varying length."""

    keys: list[Any] | None

    @property
    def width(self) -> int:
        return len(LIST_STATISTICS if self.keys is None else self.keys)

    def read(self, values: pd.Series, _: Parser) -> np.ndarray:
        try:
            return self._compute_features(values.to_numpy(dtype=object))
        except (ValueError, TypeError) as error:
            raise create_type_error(values.name, "list", error) from error

    def read_cells(self, cells: Sequence[Any], _: Parser) -> np.ndarray:
        try:
            return self._compute_features(cells)
        except (ValueError, TypeError) as error:
            raise ColumnRequiredError from error

    def _compute_features(self, cells: Iterable[Any]) -> np.ndarray:
        lists = [parse_list(cell, self.keys) for cell in cells]
        lengths, items = np.array(list(map(len, lists))), np.concatenate(lists)
        features = np.full((len(lists), self.width), np.nan)
        if self.keys is None:
            groups = pd.Series(items).groupby(np.repeat(np.arange(len(lists)), lengths))
            items = groups.agg(LIST_STATISTICS).assign(std=groups.std(ddof=0)).to_numpy()
        elif other_lengths := set(lengths.tolist()) - {0, self.width}:
            raise ValueError(f"a list has {other_lengths.pop()} items, not {self.width}")
        features[lengths > 0] = items.reshape(-1, self.width)
        return features


def parse_list(cell: Any, keys: list[Any] | None = None) -> np.ndarray:
    """Return the numbers in a list, a dict or a string like '[1, 2]'; none if it is missing."""
    if isinstance(cell, dict):
        cell = [cell.get(key) for key in keys or cell]
    elif isinstance(cell, str) and cell.strip().lower() in MISSING_MARKERS:
        cell = []
    elif isinstance(cell, str) and cell.startswith("[") and cell.endswith("]"):
        cell = cell[1:-1].replace(",", " ").split()
    elif not isinstance(cell, list | tuple | np.ndarray):
        if not pd.isna(cell):
            raise TypeError(f"{cell!r} is not a list")
        cell = []
    return np.asarray(cell, dtype=float).ravel()
