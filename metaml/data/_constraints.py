"""The `monotonic_cst` option: its validation, and the encoded columns that it applies to."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from metaml.data._columns import CategoryEncoder, NumberEncoder
from metaml.data._inference import infer_encoder
from metaml.data._options import ColumnOptions
from metaml.data._parsing import ParseError, Parser, format_level
from metaml.data._schema import (
    DROPPED_KINDS,
    Schema,
    check_column_name,
    get_column_names,
    resolve_kinds,
)
from metaml.data._source import Source, take_rows
from metaml.data._table import Constraints, Table, sample_row_indices

ORDERED_KINDS = ("number", "date", "duration")
MAX_PROBED_ROWS = 2000


def resolve_monotonic_cst(source: Source, option: Any) -> dict[int, int]:
    """Validate `monotonic_cst`, and return its nonzero signs by ascending column index."""
    if option is None:
        return {}
    names = get_column_names(source)
    if isinstance(option, pd.Series) and not isinstance(option.index, pd.RangeIndex):
        option = option.to_dict()
    if not isinstance(option, Mapping):
        if np.ndim(np.asarray(option, dtype=object)) != 1:
            raise ValueError(
                "monotonic_cst must be a dict like {'income': -1}, or an array with an entry for "
                f"each column of X, but is {option!r}."
            )
        if len(option) != len(names):
            raise ValueError(
                f"monotonic_cst has {len(option)} entries, but X has {len(names)} columns. Pass "
                "an entry for each column, or a dict by column name."
            )
        option = dict(zip(names, option, strict=True))
    indices = {name: index for index, name in enumerate(names)}
    for name, sign in option.items():
        check_column_name("monotonic_cst", name, indices)
        if not isinstance(sign, Real) or isinstance(sign, bool) or sign not in (-1, 0, 1):
            raise ValueError(
                f"monotonic_cst has {sign!r} for column {name!r}. Use 1 (increasing), "
                "-1 (decreasing) or 0 (no constraint)."
            )
    return dict(sorted((indices[name], int(sign)) for name, sign in option.items() if sign))


def request_number_kinds(
    source: Source, directions: Mapping[int, int], options: ColumnOptions
) -> ColumnOptions:
    """Request the kind "number" for constrained numbers that inference could take for codes."""
    if not directions:
        return options
    names, requested = get_column_names(source), resolve_kinds(source, options.kinds)
    sample = take_rows(source, sample_row_indices(source.shape[0], MAX_PROBED_ROWS))
    kinds = {
        names[index]: "number"
        for index in directions
        if index not in requested and _holds_numeric_codes(sample, index, options)
    }
    return replace(options, kinds={**options.kinds, **kinds})


def _holds_numeric_codes(sample: Source, index: int, options: ColumnOptions) -> bool:
    if not isinstance(sample, pd.DataFrame) or sample.dtypes.iloc[index].kind in "biuf":
        return True
    column = sample.iloc[:, index]
    if column.dtype.kind in "OU" and not isinstance(column.dtype, pd.CategoricalDtype):
        with suppress(ParseError):
            number = infer_encoder(column, Parser(sample, options.parsing), options, "number")
            # A level such as "3+" has an order, which it would lose as a missing marker.
            if isinstance(number, NumberEncoder) and not number.markers:
                inferred = infer_encoder(column, Parser(sample, options.parsing), options)
                return isinstance(inferred, CategoryEncoder | str)
    return False


def add_ordered_levels(
    schema: Schema, table: Table, source: Source, directions: Mapping[int, int]
) -> tuple[Schema, Table]:
    """Give each constrained category all the levels of its dtype, in their order.

    A level without training rows would otherwise count as missing, which has no order.
    """
    encoders, category_index = list(schema.encoders), -1
    for encoder_index, (index, encoder) in enumerate(schema.encoders):
        if not isinstance(encoder, CategoryEncoder):
            continue
        category_index += 1
        if index in directions and (levels := _get_ordered_levels(source, index)):
            encoders[encoder_index] = index, replace(encoder, levels=levels)
            codes, level_counts = table.categories.copy(), list(table.level_counts)
            new_codes = np.r_[pd.Index(levels).get_indexer(encoder.levels), -1]
            codes[:, category_index] = new_codes[codes[:, category_index]]
            level_counts[category_index] = len(levels)
            table = replace(table, categories=codes, level_counts=tuple(level_counts))
    return replace(schema, encoders=encoders), table


def locate_constraints(
    schema: Schema, source: Source, directions: Mapping[int, int]
) -> Constraints | None:
    """Find the constrained columns in the encoded table. A dropped column needs no constraint."""
    directions = {i: sign for i, sign in directions.items() if schema.kinds[i] not in DROPPED_KINDS}
    if not directions:
        return None
    for index in directions:
        kind = str(schema.kinds[index])
        if kind not in ORDERED_KINDS and not (
            kind == "category" and _get_ordered_levels(source, index)
        ):
            raise ValueError(
                f"monotonic_cst constrains column {get_column_names(source)[index]!r}, whose "
                f"kind is {kind!r} and has no order. Convert it to numbers or to an ordered "
                "pandas Categorical, or remove it from monotonic_cst."
            )
    origins = np.array(schema.get_dense_origins(), dtype=np.intp)
    number_origins, category_origins = np.split(origins, [len(origins) - len(schema.categories)])
    sparse_origins = schema.block.column_indices if schema.block.is_sparse else origins[:0]
    number_indices, sparse_indices, category_indices = (
        np.flatnonzero(np.isin(block, list(directions)))
        for block in (number_origins, sparse_origins, category_origins)
    )
    # A date's first feature is its timestamp. The others are calendar cycles.
    is_first = np.diff(number_origins[number_indices], prepend=-1) != 0
    columns = np.r_[
        number_origins[number_indices[is_first]],
        sparse_origins[sparse_indices],
        category_origins[category_indices],
    ].tolist()
    return Constraints(
        np.array([directions[index] for index in columns]),
        number_indices[is_first],
        sparse_indices,
        category_indices,
        number_indices[~is_first],
        repr([(i, sign, _get_ordered_levels(source, i)) for i, sign in directions.items()]),
    )


def _get_ordered_levels(source: Source, index: int) -> list[str]:
    dtype = source.dtypes.iloc[index] if isinstance(source, pd.DataFrame) else None
    if not isinstance(dtype, pd.CategoricalDtype) or not dtype.ordered:
        return []
    return list(dict.fromkeys(map(format_level, np.asarray(dtype.categories, dtype=object))))
