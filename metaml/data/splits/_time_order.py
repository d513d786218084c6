"""Find the time axis of a table, and test whether its labels are serially dependent."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from metaml.data._names import Columns
from metaml.data._options import ColumnOptions
from metaml.data._schema import infer_schema
from metaml.data._source import Source
from metaml.data._table import Table, sample_row_indices

# Rows count as sorted if at most this fraction of the steps between them goes the other way, as
# in a panel with four rows for each entity. With few steps, none may.
MAX_REVERSED_STEP_FRACTION, MIN_STEPS_WITH_REVERSALS = 0.26, 60
MIN_DATED_FRACTION = 0.5
PROBE_ROWS, MAX_PARSED_COLUMNS = 50, 10
# 1995 to 2065, in seconds, milliseconds, microseconds or nanoseconds since the epoch.
EPOCH_RANGES = [(8e8 * 1000**power, 3e9 * 1000**power) for power in range(4)]
# Values that may be dates although their column's kind is another: 202001, "Jan-20", "2020Q1".
MIN_DATE_NUMBER, POSSIBLE_DATE = 190_001, re.compile(r"^(?=.{6,40}$).*\d\d")
DATE_PART_NAMES = ("year", "quarter", "month", "week", "day")
MAX_TESTED_ROWS, MAX_TESTED_STRATA = 50_000, 5
MAX_LAG, SHORT_LAG_COUNT = 2000, 10
MIN_Z_SCORE, MIN_EXCESS_PAIRS, MIN_AUTOCORRELATION = 4.5, 6, 0.02


@dataclass(frozen=True)
class TimeAxis:
    name: Any  # None for the index of a data frame; the first, for several columns
    times: np.ndarray

    @property
    def description(self) -> str:
        return "the index" if self.name is None else f"column {self.name!r}"

    @property
    def direction(self) -> int:
        """1 if the rows are sorted oldest first, -1 if newest first, and 0 otherwise."""
        times = self.times[~np.isnan(self.times)]
        steps = np.sign(np.diff(times))
        up, down = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        max_reversals = (
            MAX_REVERSED_STEP_FRACTION * (up + down) * (up + down >= MIN_STEPS_WITH_REVERSALS)
        )
        is_sorted = min(up, down) <= max_reversals and len(times) >= MIN_DATED_FRACTION * len(
            self.times
        )
        return int(np.sign(up - down)) if is_sorted else 0

    def sort_rows(self) -> np.ndarray:
        """Return row indices, oldest first. Rows with no time come first, so they only train."""
        return np.argsort(np.nan_to_num(self.times, nan=-np.inf), kind="stable")


def read_time_column(source: Source, columns: Columns, table: Table, time_column: Any) -> TimeAxis:
    names = list(columns.names)
    if time_column not in names:
        raise ValueError(
            f"time_column={time_column!r} is not a column of X, whose first columns are "
            f"{names[:10]}. Pass the name of a column of dates or numbers."
        )
    index = names.index(time_column)
    if columns.schema.kinds[index] == "date":
        return _get_date_axis(columns, table, index)
    try:
        return TimeAxis(time_column, columns.schema.read_times(source, index))
    except ValueError as error:
        if (
            isinstance(source, pd.DataFrame)
            and (times := _parse_dates(source.iloc[:, index])) is not None
        ):
            return TimeAxis(time_column, times)
        raise ValueError(f"time_column must hold dates or numbers. {error}") from error


def _get_date_axis(columns: Columns, table: Table, index: int) -> TimeAxis:
    """A date's first feature increases with time, so the column need not be parsed again."""
    feature_index = columns.schema.get_dense_origins().index(index)
    return TimeAxis(columns.names[index], table.numbers[:, feature_index].astype(float))


def find_time_axes(source: Source, columns: Columns, table: Table) -> Iterator[TimeAxis]:
    """Yield the date columns, and then the index and any other columns that hold sorted times."""
    kinds = columns.schema.kinds
    for index in np.flatnonzero(kinds == "date").tolist():
        yield _get_date_axis(columns, table, index)
    if isinstance(source, csr_matrix):
        return
    frame = pd.DataFrame(source, copy=False)
    for level in map(frame.index.get_level_values, range(frame.index.nlevels)):
        if level.dtype.kind in "MO" and (times := _parse_dates(level.to_series())) is not None:
            yield TimeAxis(None, times)
    # An unsorted column is more likely an amount or a code than the time axis.
    yield from (axis for axis in _find_encoded_times(frame, kinds) if axis.direction)


def _find_encoded_times(frame: pd.DataFrame, kinds: np.ndarray) -> Iterator[TimeAxis]:
    """Yield columns of timestamps, of dates that were read as codes, and of a date's parts."""
    first_rows = frame.iloc[:PROBE_ROWS]
    numbers = first_rows.select_dtypes("number")
    values = numbers.to_numpy(float, na_value=np.nan)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    is_epoch = np.any([(low >= start) & (high <= end) for start, end in EPOCH_RANGES], axis=0)
    for name in numbers.columns[is_epoch][:MAX_PARSED_COLUMNS]:
        yield TimeAxis(name, frame[name].to_numpy(float, na_value=np.nan))

    is_code = (low >= MIN_DATE_NUMBER) & (np.nan_to_num(values, posinf=0, neginf=0) % 1 == 0).all(
        axis=0
    )
    others = frame.columns[np.isin(kinds, ("category", "number", "identifier"))].difference(
        numbers.columns, sort=False
    )
    strings = [name for name in others if POSSIBLE_DATE.search(str(first_rows[name].iloc[0]))]
    for name in [*numbers.columns[is_code & ~is_epoch], *strings][:MAX_PARSED_COLUMNS]:
        if (times := _parse_dates(frame[name])) is not None:
            yield TimeAxis(name, times)

    names = {str(name).lower(): name for name in numbers.columns}
    if parts := [names[part] for part in DATE_PART_NAMES if part in names]:
        ranks = frame.groupby(parts, dropna=True).ngroup()
        yield TimeAxis(parts[0], ranks.to_numpy(float, na_value=np.nan))


def _parse_dates(values: pd.Series) -> np.ndarray | None:
    """Return epoch seconds, or None if `values` are not dates. A few rows are tried first."""
    for rows in (values.iloc[sample_row_indices(len(values), PROBE_ROWS)], values):
        frame = pd.DataFrame({"time": rows.array})
        try:
            times = infer_schema(frame, ColumnOptions({"time": "date"})).read_times(frame, 0)
        except ValueError:
            return None
    return times


def has_serial_dependence(strata: np.ndarray) -> bool:
    """Whether rows at some lag share a label more often than in a shuffled table.

    Long lags matter in panel data, where the previous row of one entity is many rows back.
    """
    strata = strata[-MAX_TESTED_ROWS:]
    row_count = len(strata)
    fractions = np.bincount(strata) / row_count
    tested = np.argsort(-fractions, kind="stable")[1 : 1 + MAX_TESTED_STRATA]
    max_lag = min(MAX_LAG, row_count // 5)
    variances = fractions[tested] * (1 - fractions[tested])
    if not max_lag or not variances.any():
        return False
    centered = (strata == tested[:, None]) - fractions[tested, None]
    spectra = np.fft.rfft(centered, 1 << (row_count + max_lag).bit_length())
    excess_pairs = np.fft.irfft(np.square(np.abs(spectra)).sum(axis=0))[1 : 1 + max_lag]
    deviation = np.sqrt(row_count * np.square(variances).sum())
    min_excess = max(MIN_EXCESS_PAIRS, MIN_AUTOCORRELATION * row_count * variances.sum())
    short = excess_pairs[:SHORT_LAG_COUNT]
    # Many lags are tested, so a single one needs a higher z-score than the sum of the short ones.
    return bool(
        excess_pairs.max() > max(min_excess, (MIN_Z_SCORE + 1) * deviation)
        or short.sum() > max(min_excess * len(short), MIN_Z_SCORE * deviation * np.sqrt(len(short)))
    )
