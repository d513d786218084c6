"""Parquet files, through the optional pyarrow."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from metaml.data.io._formats import get_block_row_count


class ParquetReader:
    """A named pandas index is a column like any other. An unnamed one only numbers the rows."""

    def __init__(self, file: IO[bytes]) -> None:
        self._arrow = _import_pyarrow()
        self._file = self._arrow.parquet.ParquetFile(file)
        schema, row_count = self._file.schema_arrow, self._file.metadata.num_rows
        # pandas stores an evenly spaced integer index in the metadata alone.
        self._ranges = {
            str(index["name"]): index
            for index in (schema.pandas_metadata or {}).get("index_columns", [])
            if isinstance(index, dict)
            and index["name"] not in (None, *schema.names)
            and len(range(index["start"], index["stop"], index["step"])) == row_count
        }
        self.header = [name for name in schema.names if not name.startswith("__index_level_")]
        self.header += self._ranges

    def read_frames(self, columns: list[int], text_columns: set[int]) -> list[pd.DataFrame]:
        table = self._file.read(self._get_stored_names(columns))
        return [self._build_frame(table, 0, columns, self._to_pandas)]

    def iter_frame_pairs(
        self, columns: list[int], copied: list[int]
    ) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """The `copied` columns keep their Arrow types, which are the same in every block."""
        names, start = self._get_stored_names([*columns, *copied]), 0
        for batch in self._file.iter_batches(get_block_row_count(len(names)), columns=names):
            features = self._build_frame(batch, start, columns, self._to_pandas)
            yield features, self._build_frame(batch, start, copied, self._copy_values)
            start += batch.num_rows

    def _get_stored_names(self, columns: list[int]) -> list[str]:
        return sorted({self.header[index] for index in columns} - self._ranges.keys())

    def _build_frame(
        self, table: Any, start: int, columns: list[int], convert: Callable[[Any], Any]
    ) -> pd.DataFrame:
        offsets = start + np.arange(table.num_rows)
        arrays = dict(zip(table.schema.names, table.columns, strict=True))
        for name, index in self._ranges.items():
            arrays[name] = self._arrow.array(index["start"] + index["step"] * offsets)
        values = {index: convert(arrays[self.header[index]]) for index in columns}
        return pd.DataFrame(values, pd.Index(offsets + 1, name="row"), copy=False)

    def _to_pandas(self, array: Any) -> Any:
        if self._arrow.types.is_integer(array.type) and array.null_count:
            mask = np.array(array.is_null())
            return pd.arrays.IntegerArray(np.array(array.fill_null(0)), mask)
        return array.to_pandas().array

    def _copy_values(self, array: Any) -> Any:
        is_dictionary = self._arrow.types.is_dictionary(array.type)
        return pd.arrays.ArrowExtensionArray(array.dictionary_decode() if is_dictionary else array)


def write_parquet_blocks(path: Path, blocks: Iterable[pd.DataFrame]) -> None:
    pyarrow, writer = _import_pyarrow(), None
    with ExitStack() as stack:
        for block in blocks:
            table = pyarrow.Table.from_pandas(block, preserve_index=False)
            if writer is None:
                # pandas needs its metadata to read nullable integers exactly, but cannot parse
                # the metadata of parameterized Arrow types.
                integers = block.loc[:, [dtype.kind in "iu" for dtype in block.dtypes]]
                metadata = pyarrow.Schema.from_pandas(integers, preserve_index=False).metadata
                schema = table.schema.with_metadata(metadata)
                writer = stack.enter_context(pyarrow.parquet.ParquetWriter(path, schema))
            writer.write_table(table)


def _import_pyarrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise ImportError(
            'Parquet files need pyarrow. In metaml\'s directory, run: pip install ".[parquet]"'
        ) from error
    import_module("pandas.core.arrays.arrow.extension_types")  # registers periods and intervals
    return pyarrow
