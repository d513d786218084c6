"""Short hashes that identify a model's training rows and groups in a later fit."""

import re
import zlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from metaml.data._parsing import Parser, factorize_levels
from metaml.data._schema import Schema, convert_numeric_strings
from metaml.data._source import Source, take_rows
from metaml.data._table import Table, get_canonical_bits, sample_row_indices, split_row_chunks

# A datetime is formatted with it, and the same date as a string is not.
ZERO_TIME_SUFFIX = re.compile(r"[T ]00:00:00(\.0+)?$")
# Approximate hashes use this many non-integer columns, in cells of this fraction of their spread.
MAX_QUANTIZED_COLUMNS, CELL_FRACTION = 8, 1 / 32


def hash_rows(schema: Schema, source: Source, table: Table) -> np.ndarray:
    """Return hashes that are equal for rows equal in float32, under aligned schemas.

    `table` is `schema.read(source)`.
    """
    block = schema.dense_block

    def read_numbers(rows: slice) -> np.ndarray:
        numbers = table.numbers[rows].copy()
        # An offset would expose low-order digits that a change of type or a CSV file alters.
        if block and (block.offsets.any() or (block.scales != 1).any()):
            parser = Parser(take_rows(source, rows), schema.parse_options)
            values = convert_numeric_strings(parser, schema.number_encoders)
            unscaled = replace(block, offsets=np.zeros(1), scales=np.ones(1))
            numbers[:, : len(block.column_indices)] = unscaled.read_dense(values)
        return numbers

    return _hash_rows(schema, table, read_numbers)


def choose_cell_widths(table: Table) -> np.ndarray:
    """Return a width for each number column: 0 to hash it exactly, or inf to ignore it."""
    values = np.nan_to_num(table.numbers[sample_row_indices(len(table), 1000)])
    distinct_counts = (np.diff(np.sort(values, axis=0), axis=0) != 0).sum(axis=0)
    is_integer = (values % 1 == 0).all(axis=0)
    widths = np.where(is_integer, 0, np.inf)
    columns = np.lexsort((-distinct_counts, is_integer))[:MAX_QUANTIZED_COLUMNS]
    columns = columns[~is_integer[columns]]
    widths[columns] = CELL_FRACTION * np.ptp(np.quantile(values[:, columns], [0.1, 0.9], axis=0), 0)
    return widths


def hash_cells(schema: Schema, table: Table, widths: np.ndarray, offset: float) -> np.ndarray:
    """Hash the cell of each row in a grid shifted by `offset` cells. Rounding seldom changes it."""

    def quantize_numbers(rows: slice) -> np.ndarray:
        numbers = table.numbers[rows]
        cells = np.floor(numbers / np.where(widths > 0, widths, 1) + offset)
        return np.where(widths > 0, cells, numbers).astype(np.float32)

    return _hash_rows(schema, replace(table, sparse=None, text=None), quantize_numbers)


def _hash_rows(
    schema: Schema, table: Table, read_numbers: Callable[[slice], np.ndarray]
) -> np.ndarray:
    # The legacy generator gives the same numbers in every version of NumPy.
    rng = np.random.RandomState(0)

    def draw_coefficients(count: int) -> np.ndarray:
        return rng.randint(2**64, size=count, dtype=np.uint64)

    coefficients = draw_coefficients(table.numbers.shape[1])
    chunks = split_row_chunks(*table.numbers.shape)
    sums = np.concatenate(
        [get_canonical_bits(read_numbers(rows)) @ coefficients for rows in chunks]
    )
    for category, codes in zip(schema.categories, table.categories.T, strict=True):
        sums += (_hash_strings([*category.levels, ""]) * draw_coefficients(1))[codes]
    if (sparse := table.sparse) is not None:
        terms = get_canonical_bits(sparse.data) * draw_coefficients(sparse.shape[1])[sparse.indices]
        sums += np.diff(np.concatenate([np.zeros(1, np.uint64), terms.cumsum()])[sparse.indptr])
    return (sums >> np.uint64(32)).astype(np.uint32)


def hash_groups(groups: Any) -> np.ndarray:
    indices, names = factorize_levels(pd.Series(np.asarray(groups)).array)
    return _hash_strings(ZERO_TIME_SUFFIX.sub("", name) for name in names)[indices]


def _hash_strings(names: Iterable[str]) -> np.ndarray:
    return np.array([zlib.crc32(name.encode(errors="replace")) for name in names], np.uint32)
