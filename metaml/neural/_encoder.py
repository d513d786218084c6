"""Encodes numeric columns and category codes as the input matrix of a network."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from metaml.preprocessing import ROBUST_BOUND, clip_smoothly, compute_robust_spreads

from ._core import Array
from ._recipe import Recipe

_MAX_QUANTILE_ROWS = 4096
_CHUNK_CELLS = 1 << 16
_MAX_Z_SCORE = 1e6  # so that its square cannot overflow
_MAX_ONE_HOT_LEVELS = 12
# Every step updates the whole embedding table, and embeddings of rare levels overfit.
_MAX_EMBEDDED_LEVELS = 1000
_MIN_ROWS_PER_LEVEL = 3


@dataclass(frozen=True, eq=False)
class Encoder:
    """The fitted imputation, scaling and category encoding of a network's inputs.

    The output columns are, in order: numeric columns with more than two values, other numeric
    columns, missing-value indicators, binary categories as ±1, codes for one-hot encoding, codes
    for embedding, and grid cells. The grid cells are the first numeric columns of the input, and
    have one common scale.
    """

    numeric_column_count: int
    number_columns: Array
    centers: Array
    scales: Array
    # Of shape (numeric columns with more than two values, bins + 1), in scaled units.
    bin_edges: Array
    indicator_columns: Array
    level_counts: Array
    category_columns: Array
    lookup_offsets: Array
    # For each used categorical column: the value for an unknown level, then that of each level.
    lookup: Array
    one_hot_level_counts: tuple[int, ...]
    embedded_level_counts: tuple[int, ...]
    grid_cell_count: int = 0
    grid_scale: tuple[float, float] = (0.0, 1.0)  # center and scale
    soft_clip_bound: float = ROBUST_BOUND
    max_z_score: float = _MAX_Z_SCORE

    @classmethod
    def fit(
        cls, recipe: Recipe, numbers: Array, categories: Array, level_counts: Sequence[int]
    ) -> Encoder:
        counts = np.asarray(level_counts, np.intp)
        _check_inputs(numbers, categories, numbers.shape[-1], counts)
        grid_cell_count = recipe.grid_cell_count
        if grid_cell_count > numbers.shape[1]:
            raise ValueError(
                f"grid={recipe.grid} has {grid_cell_count} cells, but there are only "
                f"{numbers.shape[1]} numeric columns."
            )
        columns, centers, scales, bin_edges = _fit_numbers(numbers[:, grid_cell_count:], recipe)
        missing_counts = np.isnan(numbers[:, grid_cell_count:]).sum(axis=0)

        lookups = [
            _build_level_lookup(categories[:, index], count) for index, count in enumerate(counts)
        ]
        kept_level_counts = [int(lookup.max()) for lookup in lookups]
        binary_columns = [index for index, count in enumerate(kept_level_counts) if 0 < count <= 2]
        one_hot_columns = [
            index
            for index, count in enumerate(kept_level_counts)
            if 2 < count <= _MAX_ONE_HOT_LEVELS
        ]
        embedded_columns = [
            index for index, count in enumerate(kept_level_counts) if count > _MAX_ONE_HOT_LEVELS
        ]
        for index in binary_columns:
            lookups[index] = np.array([0, 1, -1])[lookups[index]]
        used_columns = np.array(binary_columns + one_hot_columns + embedded_columns, np.intp)
        return cls(
            numeric_column_count=numbers.shape[1],
            number_columns=grid_cell_count + columns,
            centers=centers,
            scales=scales,
            bin_edges=bin_edges,
            indicator_columns=grid_cell_count
            + np.flatnonzero((missing_counts > 0) & (missing_counts < len(numbers))),
            level_counts=counts,
            category_columns=used_columns,
            lookup_offsets=np.cumsum(counts[used_columns] + 1) - counts[used_columns],
            lookup=np.concatenate([[], *(lookups[index] for index in used_columns)]).astype(
                np.float32
            ),
            one_hot_level_counts=tuple(kept_level_counts[index] for index in one_hot_columns),
            embedded_level_counts=tuple(kept_level_counts[index] for index in embedded_columns),
            grid_cell_count=grid_cell_count,
            grid_scale=_fit_grid(numbers[:, :grid_cell_count]),
        )

    @property
    def width(self) -> int:
        return self.grid_start + self.grid_cell_count

    @property
    def grid_start(self) -> int:
        return len(self.number_columns) + len(self.indicator_columns) + len(self.category_columns)

    def check_inputs(self, numbers: Array, categories: Array) -> None:
        """Raise `ValueError` unless the inputs have the fitted shapes and valid codes."""
        _check_inputs(numbers, categories, self.numeric_column_count, self.level_counts)

    def transform(self, numbers: Array, categories: Array, dtype: type) -> Array:
        """Return an array of shape (rows, width)."""
        out: Array = np.empty((len(numbers), self.width), dtype)
        indicator_start = len(self.number_columns)
        code_start, grid_start = indicator_start + len(self.indicator_columns), self.grid_start
        scale = partial(_scale_numbers, bound=self.soft_clip_bound, max_z_score=self.max_z_score)
        chunk_size = max(_CHUNK_CELLS // max(self.width, 1), 1)
        for start in range(0, len(out), chunk_size):
            rows = slice(start, start + chunk_size)
            raw = numbers[rows].take(self.number_columns, axis=1)
            out[rows, :indicator_start] = scale(raw, self.centers, self.scales)
            out[rows, indicator_start:code_start] = np.isnan(
                numbers[rows].take(self.indicator_columns, axis=1)
            )
            codes = categories[rows].take(self.category_columns, axis=1)
            out[rows, code_start:grid_start] = self.lookup.take(codes + self.lookup_offsets)
            if self.grid_cell_count:
                out[rows, grid_start:] = scale(
                    numbers[rows, : self.grid_cell_count], *self.grid_scale
                )
        return out


def _check_inputs(
    numbers: Array, categories: Array, numeric_column_count: int, level_counts: Array
) -> None:
    row_count = len(numbers)
    if numbers.shape != (row_count, numeric_column_count) or categories.shape != (
        row_count,
        len(level_counts),
    ):
        raise ValueError(
            f"numbers and categories must have shapes {(row_count, numeric_column_count)} and "
            f"{(row_count, len(level_counts))}, but have {numbers.shape} and {categories.shape}."
        )
    if categories.dtype.kind not in "iu":
        raise ValueError(f"categories must hold integer codes, but holds {categories.dtype}.")
    if categories.size and (categories.min() < -1 or (categories >= level_counts).any()):
        raise ValueError("Category codes must be -1 (unknown) or below the column's level count.")


def _scale_numbers(
    numbers: Array,
    centers: Array | float,
    scales: Array | float,
    bound: float = ROBUST_BOUND,
    max_z_score: float = _MAX_Z_SCORE,
) -> Array:
    """Standardize, then clip smoothly to ±`bound`. A missing value becomes the center."""
    with np.errstate(over="ignore"):
        z_scores = (numbers - centers) / scales
    z_scores[np.isnan(z_scores)] = 0
    clip_smoothly(z_scores, bound, max_z_score)
    return z_scores


def _fit_numbers(numbers: Array, recipe: Recipe) -> tuple[Array, Array, Array, Array]:
    """Return the indices of the non-constant columns, and their centers, scales and bin edges."""
    if np.isinf(numbers).any():
        numbers = np.where(np.isinf(numbers), np.nan, numbers)
    low, high = np.fmin.reduce(numbers, axis=0), np.fmax.reduce(numbers, axis=0)
    # The sample includes the extremes, so that a nearly constant column still varies in it.
    subsample = numbers[:: -(-len(numbers) // _MAX_QUANTILE_ROWS)]
    columns = np.flatnonzero(low < high)
    sample = np.sort(np.vstack([low, subsample, high]).T[columns]).astype(np.float64)
    last_index = np.count_nonzero(~np.isnan(sample), axis=1, keepdims=True) - 1

    def compute_quantiles(levels: Array) -> Array:
        return np.take_along_axis(sample, np.rint(last_index * levels).astype(np.intp), axis=1)

    low, lower_quartile, centers, upper_quartile, high = compute_quantiles(np.linspace(0, 1, 5)).T
    half_range = high / 2 - low / 2
    if recipe.scaling == "robust":
        scales = compute_robust_spreads(lower_quartile, upper_quartile, half_range)
    else:
        normalized = sample / half_range[:, None]
        centers, scales = half_range * (
            np.nanmean(normalized, axis=1),
            np.nanstd(normalized, axis=1),
        )
    bin_edges = _scale_numbers(
        compute_quantiles(np.linspace(0, 1, recipe.embedding_basis + 1)).T, centers, scales
    ).T
    is_multivalued = ((sample > low[:, None]) & (sample < high[:, None])).any(axis=1)
    order = np.argsort(~is_multivalued, kind="stable")
    return columns[order], centers[order], scales[order], bin_edges[is_multivalued]


def _fit_grid(cells: Array) -> tuple[float, float]:
    """Return the common center and scale of the grid cells.

    The center is the median, so that an image's background equals the zero padding.
    """
    sample = cells[:: -(-len(cells) // _MAX_QUANTILE_ROWS)]
    values = sample[np.isfinite(sample)].astype(np.float64)
    return (float(np.median(values)), float(values.std()) or 1.0) if len(values) else (0.0, 1.0)


def _build_level_lookup(codes: Array, level_count: int) -> Array:
    """Return a table that maps 1 + code to a new code from 1, or to 0 for a rare level."""
    counts = np.bincount(codes[codes >= 0], minlength=level_count)
    is_one_hot = np.count_nonzero(counts) <= _MAX_ONE_HOT_LEVELS
    most_frequent = np.argsort(-counts, kind="stable")[:_MAX_EMBEDDED_LEVELS]
    kept = most_frequent[counts[most_frequent] >= (1 if is_one_hot else _MIN_ROWS_PER_LEVEL)]
    lookup = np.zeros(level_count + 1, np.intp)
    lookup[kept + 1] = np.arange(1, len(kept) + 1)
    return lookup
