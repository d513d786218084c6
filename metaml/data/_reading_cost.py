"""Estimates the time and memory that inferring and encoding a row takes."""

from collections import Counter

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from metaml.data._parsing import holds_numbers
from metaml.data._source import Source
from metaml.data._syntax import DURATIONS, ISO_DATE, NUMBERS, find_unit, guess_date_format
from metaml.data._table import sample_row_indices
from metaml.data._text import estimate_text_cost

MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS, PROBE_SIZE = 30, 2000, 10
MIN_TEXT_UNIQUE_FRACTION = 0.1


def estimate_reading_cost(source: Source, has_embedding: bool = False) -> tuple[float, float]:
    """Return the seconds that reading a row takes, and the bytes that it then occupies."""
    cells: float = source.shape[1]
    if isinstance(source, csr_matrix):  # it is made dense if it is narrow or has many entries
        cells = min(cells, max(64, 4 * source.nnz / source.shape[0]))
    seconds = 6e-7 + cells * 3e-8  # including the search for copies of rows
    frame = source if isinstance(source, pd.DataFrame) else pd.DataFrame()
    for index, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OU" and not isinstance(dtype, pd.CategoricalDtype):
            column_seconds, column_cells = _estimate_column(frame.iloc[:, index], has_embedding)
            seconds, cells = seconds + 1.5e-7 + column_seconds, cells + column_cells
    return seconds, 40 + 4 * cells


def _estimate_column(values: pd.Series, has_embedding: bool) -> tuple[float, float]:
    size = min(max(MIN_SAMPLE_ROWS, len(values) // 100), MAX_SAMPLE_ROWS)
    sample = np.asarray(values.array.take(sample_row_indices(len(values), size)), object).tolist()
    if values.dtype == object and holds_numbers(pd.Series(sample, dtype=object)):
        return 0, 0
    lengths = [len(cell) for cell in sample if isinstance(cell, list | tuple | dict | np.ndarray)]
    if lengths:
        return 4e-6 + 5e-7 * float(np.mean(lengths)), float(np.mean(lengths))
    # Each distinct value is parsed once. Those that occur once in the sample bound their fraction.
    unique = [string for string, count in Counter(map(str, sample)).items() if count == 1]
    fraction, probe = len(unique) / len(sample), unique[:: 1 + len(unique) // PROBE_SIZE]
    costs = [seconds for seconds in map(_estimate_parse_seconds, probe) if seconds]
    if len(costs) > len(probe) / 2:
        return fraction * max(costs), 0
    if fraction > MIN_TEXT_UNIQUE_FRACTION and not all(map(_is_identifier, probe)):
        return estimate_text_cost(unique, has_embedding)
    return fraction * 1e-6, 0


def _estimate_parse_seconds(string: str) -> float:
    """Return 0 if `string` is not a date, a number or a duration."""
    if ISO_DATE.fullmatch(string):
        return 1.5e-6
    if date_format := guess_date_format(string):
        return 1e-5 if "%b" in date_format.lower() else 6e-6
    return 3e-6 * bool(NUMBERS.matches(string) or find_unit(string) or DURATIONS.matches(string))


def _is_identifier(string: str) -> bool:
    return string.isascii() and string.replace("-", "").replace("_", "").isalnum()
