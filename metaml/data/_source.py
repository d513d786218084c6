"""Converts X to a data frame, a numeric array or a CSR matrix."""

from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, issparse
from sklearn.utils import check_array

Source: TypeAlias = pd.DataFrame | np.ndarray | csr_matrix

MAX_ROWS, MAX_COLUMNS = 100_000_000, 2_000_000
# pandas spends microseconds on each internal block in every operation, and a CSV reader makes a
# block for each column. Copying merges them, which is faster for wide frames of moderate size.
MIN_COLUMNS_TO_MERGE, MAX_CELLS_TO_MERGE = 256, 20_000_000


def to_source(X: Any) -> Source:
    """Validate and convert X. The result may share its memory."""
    limits = {"rows": MAX_ROWS, "columns": MAX_COLUMNS}
    for size, (unit, limit) in zip(getattr(X, "shape", None) or (), limits.items(), strict=False):
        if size > limit:
            raise ValueError(f"X has {size:,} {unit}, and the limit is {limit:,}. Pass a sample.")
    if isinstance(X, pd.DataFrame):
        source = _normalize_frame(X)
    elif nw.dependencies.is_into_dataframe(X):
        source = _normalize_frame(_to_pandas(nw.from_native(X, eager_only=True)))
    else:
        if isinstance(X, np.ma.MaskedArray):
            X = np.where(np.ma.getmaskarray(X), np.nan, _to_nullable(np.asarray(X)))
        if isinstance(X, list | tuple) and np.asarray(X[:1]).dtype.kind not in "biuf":
            X = np.asarray(X, dtype=object)  # else NumPy turns the numbers beside text into text
        array = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
        if issparse(array):
            source = csr_matrix(array)
        else:
            source = array if array.dtype.kind in "biuf" else pd.DataFrame(array)
    return source


def _to_nullable(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "mM":
        return pd.DataFrame(array).to_numpy(dtype=object)
    return array if array.dtype.kind in "biuf" else array.astype(object)


def take_rows(source: Source, rows: np.ndarray | slice) -> Source:
    return source.iloc[rows] if isinstance(source, pd.DataFrame) else source[rows]


def _normalize_frame(frame: pd.DataFrame) -> pd.DataFrame:
    if 0 in frame.shape:
        raise ValueError(
            f"X has {frame.shape[0]} rows and {frame.shape[1]} columns; it needs one of each."
        )
    if not frame.columns.is_unique:
        repeated = frame.columns[frame.columns.duplicated()].unique().tolist()
        raise ValueError(f"X has more than one column named {repeated}. Rename or drop them.")
    if frame.shape[1] >= MIN_COLUMNS_TO_MERGE and frame.size <= MAX_CELLS_TO_MERGE:
        frame = frame.copy()
    for index, dtype in enumerate(frame.dtypes.tolist()):
        if isinstance(dtype, pd.ArrowDtype) and dtype.kind not in "biufU":
            column = frame.iloc[:, index].array.__arrow_array__().to_pandas()
            frame = frame.copy(deep=False)
            frame.isetitem(index, column.array)
    return frame


def _to_pandas(frame: nw.DataFrame) -> pd.DataFrame:
    # Column by column, because Polars' own conversion needs pyarrow.
    columns = {}
    for series in frame.iter_columns():
        is_nested = isinstance(series.dtype, nw.List | nw.Array | nw.Struct)
        values: Any = pd.Series(series.to_list(), dtype=object) if is_nested else series.to_numpy()
        if isinstance(series.dtype, nw.Datetime) and series.dtype.time_zone:
            utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
            values = pd.to_datetime(utc.to_numpy(), utc=True)
        elif series.dtype.is_integer() and series.null_count():  # floats would round large codes
            values = pd.arrays.IntegerArray(
                series.fill_null(0).to_numpy(), series.is_null().to_numpy()
            )
        elif isinstance(series.dtype, nw.Enum):
            values = pd.Categorical(values, series.dtype.categories, ordered=True)
        elif series.dtype == nw.Categorical:
            values = pd.Categorical(series.to_list())
        columns[series.name] = values
    return pd.DataFrame(columns, copy=False)
