"""Partial dependence of the prediction on single columns, in the user's units and levels."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from metaml._core.resources import get_cpu_count
from metaml.background import select_by_weight
from metaml.data import Schema, Table, sample_row_indices, take_rows
from metaml.inspection._background import Background, load_background
from metaml.inspection._outputs import list_output_names, predict_outputs
from metaml.inspection._row_mixer import RowMixer
from metaml.results import FitResult

MAX_READ_ROWS, AVERAGED_ROWS = 1000, 64
MAX_GRID_SIZE, MAX_LEVELS = 20, 12
SUPPORTED_KINDS = ("number", "category", "date", "duration")


def compute_column_effects(
    result: FitResult, column_indices: Iterable[int], X: Any = None, n_jobs: int | None = None
) -> list[pd.DataFrame]:
    """Return, for each column, the mean outputs when all rows are given each value of a grid.

    The rows are those of `X`, or else synthetic. A frame's index is the grid, named after the
    column. Columns of text or lists, dropped columns and columns without values are skipped.
    """
    if X is not None:
        source = result.columns.to_checked_source(X)
        X = take_rows(source, sample_row_indices(source.shape[0], MAX_READ_ROWS))
    schema, thread_count = result.columns.schema, get_cpu_count(n_jobs)
    background = load_background(result, X, thread_count)
    sample = background.sample_rows(min(AVERAGED_ROWS, len(background)), np.random.RandomState(0))
    effects = []
    for index in column_indices:
        if schema.kinds[index] not in SUPPORTED_KINDS:
            continue
        values = _get_encoded_values(background, index)
        grid_rows = _select_grid_rows(values, schema.kinds[index] == "category")
        if not len(grid_rows):
            continue
        table = _build_grid_table(background.mixer, sample, background.table.take(grid_rows), index)
        if schema.kinds[index] == "date":
            # A grid this coarse would alias the calendar cycles, so they are averaged over.
            cycles = np.flatnonzero(background.mixer.number_origins == index)[1:]
            features = np.tile(sample.numbers[:, cycles], (len(grid_rows), 1))
            table.numbers[:, cycles] = np.where(
                np.isnan(features), table.numbers[:, cycles], features
            )
        outputs = predict_outputs(result, table, thread_count=thread_count)
        grid = _decode_grid(schema, index, values[grid_rows])
        grid.name = result.columns.names[index]
        means = outputs.reshape(len(grid), len(sample), -1).mean(axis=1)
        effects.append(pd.DataFrame(means, grid, list_output_names(result)))
    return effects


def _get_encoded_values(background: Background, index: int) -> np.ndarray:
    """Return the column's first encoded feature, with NaN for missing values."""
    mixer, table = background.mixer, background.table
    if index in mixer.dense_origins:
        return table.to_dense()[:, (mixer.dense_origins == index).argmax()]
    assert table.sparse is not None
    return table.sparse[:, (mixer.sparse_origins == index).argmax()].toarray().ravel()


def _select_grid_rows(values: np.ndarray, is_category: bool) -> np.ndarray:
    """Return a row index for each of the most frequent levels, or for each quantile."""
    present_rows = np.flatnonzero(~np.isnan(values))
    _, indices, counts = np.unique(values[present_rows], return_index=True, return_counts=True)
    if is_category:
        indices = indices[np.argsort(-counts, kind="stable")[:MAX_LEVELS]]
    elif len(indices) > MAX_GRID_SIZE:
        levels = (np.arange(MAX_GRID_SIZE) + 0.5) / MAX_GRID_SIZE
        indices = indices[np.unique(select_by_weight(counts, levels))]
    return present_rows[indices]


def _build_grid_table(mixer: RowMixer, sample: Table, grid: Table, index: int) -> Table:
    """Return a copy of `sample` for each row of `grid`, with that row's value in the column."""
    grid_indices, sample_indices = np.divmod(np.arange(len(grid) * len(sample)), len(sample))
    return mixer.mix(
        grid.take(grid_indices),
        sample.take(sample_indices),
        lambda rows, origins: (rows >= 0) & (origins == index),
    )


def _decode_grid(schema: Schema, index: int, values: np.ndarray) -> pd.Index:
    kind = schema.kinds[index]
    encoder: Any = dict(schema.encoders).get(index)
    if kind == "category":
        levels = [encoder.levels[int(code)] for code in values]
        return pd.CategoricalIndex(levels, categories=levels)
    numbers = values.astype(str).astype(np.float64)  # 0.1 in float32 becomes 0.1
    if kind == "date":
        seconds = np.rint(encoder.origin + numbers * pd.Timedelta(days=1).total_seconds())
        return pd.DatetimeIndex(seconds.astype("datetime64[s]"))
    if kind == "duration":
        return pd.to_timedelta(numbers, unit="s")
    block = schema.dense_block
    if block and index in block.column_indices:
        block_index = (block.column_indices == index).argmax()
        numbers = numbers / block.scales[block_index] + block.offsets[block_index]
    return pd.Index(numbers)
