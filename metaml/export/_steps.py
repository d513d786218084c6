"""Converters of preprocessing steps. Each maps a `GraphTable` as the step maps a `Table`."""

from dataclasses import replace

import numpy as np

from metaml.export._graph import Value, look_up, take_rows
from metaml.export._registry import convert_record, register_converter
from metaml.export._table import GraphTable, delete_columns
from metaml.preprocessing._categories import (
    MAX_DENSE_LEVELS,
    CategoryRemapper,
    CategorySelector,
    OneHotEncoder,
    OrdinalEncoder,
)
from metaml.preprocessing._constraints import ColumnDensifier
from metaml.preprocessing._features import (
    ArithmeticFeatures,
    FeatureSelector,
    PolynomialFeatures,
    Projection,
    ProjectionAppender,
)
from metaml.preprocessing._grid import GridColumnReorderer
from metaml.preprocessing._scaling import Imputer, QuantileScaler, Scaler
from metaml.preprocessing._sparse import SparseColumnFilter, SparseToDenseReducer
from metaml.preprocessing._target_encoding import TargetEncoder

MIN_KERNEL_EXPONENT = -30
MANTISSA_BITS, MIN_EXPONENT, INFINITY_BITS = 23, -126, 0x7F800000  # of float32


def compute_squared_distances(rows: Value, points: np.ndarray) -> Value:
    rows, points = rows.astype(np.float64), points.astype(np.float64)
    row_norms = np.square(rows).sum(axis=1, keepdims=True)
    return row_norms + np.vecdot(points, points) - 2 * (rows @ points.T)


def compute_gaussian_kernel(rows: Value, landmarks: np.ndarray, gamma: float) -> Value:
    return np.exp(
        (-gamma * compute_squared_distances(rows, landmarks)).clip(MIN_KERNEL_EXPONENT, 0)
    )


@register_converter("Impute")
def _convert_imputer(step: Imputer, table: GraphTable) -> GraphTable:
    is_missing = np.isnan(table.numbers)
    filled = np.where(is_missing, step.fill_values, table.numbers)
    return table.with_numbers(filled, is_missing[:, step.indicator_columns])


@register_converter("Scale", "Polynomial", "KeepCategories", "Ordinal")
def _trace_step(
    step: Scaler | PolynomialFeatures | CategorySelector | OrdinalEncoder, table: Value
) -> Value:
    """These steps use only operations that `GraphTable` and `Tensor` have."""
    return step.transform(table)


@register_converter("Select")
def _convert_selector(step: FeatureSelector, table: GraphTable) -> GraphTable:
    return table.with_numbers(table.numbers[:, step.column_indices])


@register_converter("QuantileScale")
def _convert_quantile_scaler(step: QuantileScaler, table: GraphTable) -> GraphTable:
    """Interpolate like `np.interp`, with a binary search in all columns at once."""
    column_count, knot_count = step.knots.shape
    if not column_count:
        return table
    knots = step.knots.astype(np.float64)
    widths, slopes = np.diff(knots), np.zeros(knots.shape)
    np.divide(np.diff(step.targets), widths, out=slopes[:, :-1], where=widths > 0)
    values = np.maximum(table.numbers.astype(np.float64), knots[:, 0])
    indices: Value = table.numbers.graph.to_tensor(np.arange(column_count) * knot_count)
    remaining_count = knot_count
    while half := remaining_count // 2:
        indices = np.where(
            take_rows(knots.ravel(), indices + half) <= values, indices + half, indices
        )
        remaining_count -= half
    slope, knot, target = (take_rows(a.ravel(), indices) for a in (slopes, knots, step.targets))
    return table.with_numbers(slope * (values - knot) + target)


@register_converter("Recode")
def _convert_remapper(step: CategoryRemapper, table: GraphTable) -> GraphTable:
    codes = take_rows(step.codes, _get_slots(table)).astype(np.int64)
    return replace(table, categories=codes, level_counts=step.level_counts)


@register_converter("OneHot")
def _convert_one_hot(step: OneHotEncoder, table: GraphTable) -> GraphTable:
    slots, remainder = _get_slots(table), table.with_categories([])
    if step.width > MAX_DENSE_LEVELS:
        return replace(remainder, one_hot_indices=take_rows(step.output_indices, slots))
    output_slots = np.argsort(step.output_indices)[len(step.output_indices) - step.width :]
    slot_columns = np.repeat(np.arange(len(table.level_counts)), np.add(table.level_counts, 1))
    indicators = slots[:, slot_columns[output_slots]] == output_slots
    return remainder.with_numbers(table.numbers, indicators)


def _get_slots(table: GraphTable) -> Value:
    return table.categories + np.cumsum([1, *np.add(table.level_counts[:-1], 1)], dtype=np.int64)


@register_converter("TargetEncoding")
def _convert_target_encoder(step: TargetEncoder, table: GraphTable) -> GraphTable:
    if not (pair_count := step.pairs.shape[1]):
        return table
    column_indices, pairs = np.unique(step.pairs.ravel(), return_inverse=True)
    bits = _compute_float_bits(table.to_dense()[:, column_indices])
    salts = np.uint64(step.salt) * np.arange(pair_count, dtype=np.uint64)
    # Signed arithmetic wraps around to the same 64 bits as the encoder's unsigned arithmetic.
    keys = bits[:, pairs[:pair_count]] * 2**32 + bits[:, pairs[pair_count:]] + salts.view(np.int64)
    key_indices = {key: index for index, key in enumerate(step.keys.view(np.int64).tolist())}
    features = take_rows(step.values, look_up(key_indices, keys, len(step.keys)))
    return table.with_numbers(table.numbers, features.reshape(-1, pair_count * features.shape[2]))


def _compute_float_bits(values: Value) -> Value:
    """Compute `get_canonical_bits` arithmetically, since this opset cannot reinterpret bits."""
    is_missing = np.isnan(values)
    magnitudes = np.where(is_missing, 0.0, abs(values)).astype(np.float64)
    # At a power of two, rounding may give an exponent that is 1 too low, but the same bits.
    exponents = np.floor(np.log(np.maximum(magnitudes, 2.0**MIN_EXPONENT)) / np.log(2.0))
    biased = np.maximum(exponents - MIN_EXPONENT, 0)
    factors = 2.0 ** (MANTISSA_BITS - MIN_EXPONENT - np.arange(256))
    bits = biased * 2**MANTISSA_BITS + magnitudes * take_rows(factors, biased.astype(np.int64))
    bits = np.where(values < 0, bits + 2**31, bits)
    return np.where(is_missing, INFINITY_BITS, bits).astype(np.int64)


@register_converter("Arithmetic")
def _convert_arithmetic(step: ArithmeticFeatures, table: GraphTable) -> GraphTable:
    numbers, operations = table.numbers, (np.subtract, np.divide, np.multiply, np.add)
    pairs = zip(operations, step.pairs, strict=True)
    features = np.hstack([apply(numbers[:, a], numbers[:, b]) for apply, (a, b) in pairs])
    return table.with_numbers(
        numbers, np.where(abs(features) > step.max_magnitude, np.nan, features)
    )


@register_converter("Projection")
def _convert_projection(step: Projection, table: GraphTable) -> GraphTable:
    values = table.numbers.astype(np.float64)
    if step.landmarks is not None:
        values = compute_gaussian_kernel(values, step.landmarks, step.gamma)
    return table.with_numbers(values @ step.matrix)


@register_converter("Appended")
def _convert_appender(step: ProjectionAppender, table: GraphTable) -> GraphTable:
    features = table
    for part in (step.imputer, step.scaler, step.projection):
        features = convert_record(part, features)
    return table.with_numbers(table.numbers, features.numbers)


@register_converter("TrimSparse")
def _convert_sparse_filter(step: SparseColumnFilter, table: GraphTable) -> GraphTable:
    block = table.sparse[:, step.column_indices]
    return replace(table, sparse=np.sign(block) * np.sqrt(abs(block)) * step.factors)


@register_converter("CondenseSparse")
def _convert_sparse_reducer(step: SparseToDenseReducer, table: GraphTable) -> GraphTable:
    block = _convert_sparse_filter(step.column_filter, table).sparse
    scores, selected = abs(block) @ step.log_ratios, block[:, step.column_indices]
    return replace(table.with_numbers(table.numbers, scores, selected), sparse=block[:, :0])


@register_converter("ColumnDensifier")
def _convert_densifier(step: ColumnDensifier, table: GraphTable) -> GraphTable:
    moved = table.with_numbers(table.numbers, table.sparse[:, step.sparse_indices])
    numbers = moved.with_categories(step.category_indices).to_dense()
    other_indices = np.delete(np.arange(len(table.level_counts)), step.category_indices)
    sparse = delete_columns(table.sparse, step.sparse_indices)
    return replace(table, numbers=numbers, sparse=sparse).with_categories(other_indices)


@register_converter("GridFirst")
def _convert_grid(step: GridColumnReorderer, table: GraphTable) -> GraphTable:
    dense_indices, sparse_indices = np.split(step.column_indices, [len(step.factors)])
    dense_cells = table.numbers[:, dense_indices] * step.factors + step.shifts
    cells: Value = np.hstack([dense_cells, table.sparse[:, sparse_indices]], dtype=np.float32)
    source_indices = np.full(step.size, cells.shape[1])  # the last column is NaN
    source_indices[step.cell_indices] = np.arange(cells.shape[1])
    grid = np.hstack([cells, cells[:, :1] * np.nan])[:, source_indices]
    table = replace(table, sparse=delete_columns(table.sparse, sparse_indices))
    return table.with_numbers(grid, delete_columns(table.numbers, dense_indices))
