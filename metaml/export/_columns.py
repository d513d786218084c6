"""The graph's inputs, and their encoding as a table."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from metaml.data import MAX_ABSOLUTE_VALUE, Columns, ParseOptions, Schema
from metaml.data._columns import (
    LIST_STATISTICS,
    SECONDS_PER_DAY,
    CategoryEncoder,
    DateEncoder,
    ListEncoder,
)
from metaml.data._numbers import NumberBlock
from metaml.data._parsing import parse_missing_codes
from metaml.export._graph import Graph, Value
from metaml.export._levels import convert_categories
from metaml.export._registry import convert_record, register_converter
from metaml.export._table import GraphTable

# The Gregorian calendar repeats every 400 years. One such era began on March 1 of year 0.
DAYS_PER_ERA, ERA_START_TO_EPOCH_DAYS = 146_097, 719_468
MARCH_TO_JANUARY_DAYS, JANUARY_TO_MARCH_DAYS = 306, 59


def create_input_names(column_names: Sequence[Any], output_names: Collection[str]) -> list[str]:
    """Append underscores to a name that is empty, or that an output or another column has."""
    names = list(map(str, column_names))
    original_names, used_names = set(names), {"", *output_names}
    for index, name in enumerate(names):
        while names[index] in used_names or (
            names[index] != name and names[index] in original_names
        ):
            names[index] += "_"
        used_names.add(names[index])
    return names


@register_converter("Columns", "Schema")
def convert_columns(columns: Columns, graph: Graph, input_names: list[str]) -> GraphTable:
    schema = columns.schema
    inputs = _add_inputs(schema, graph, input_names)
    numbers, strings = [], []
    if schema.dense_block and len(schema.dense_block.column_indices):
        numbers.append(_convert_block(schema.dense_block, inputs))
    for index, encoder in schema.encoders:
        if isinstance(encoder, CategoryEncoder):
            strings.append(inputs[index])
        else:
            features = convert_record(encoder, inputs[index], schema.parse_options)
            numbers.append(_round_to_float32(features))
    codes = (
        [convert_categories(schema.categories, strings, schema.parse_options)] if strings else []
    )
    sparse = [_convert_block(schema.block, inputs)] if schema.block.is_sparse else []
    no_columns = [*numbers, *codes, *sparse][0][:, :0]
    return GraphTable(
        np.hstack([no_columns, *numbers], dtype=np.float32),
        np.hstack([no_columns, *codes], dtype=np.int64),
        tuple(len(category.levels) for category in schema.categories),
        np.hstack([no_columns, *sparse], dtype=np.float32),
    )


def _add_inputs(schema: Schema, graph: Graph, names: list[str]) -> list[Value]:
    is_string = schema.kinds == "category"
    is_string[schema.dropped_string_indices] = True
    widths = {
        index: None if encoder.keys is None else encoder.width
        for index, encoder in schema.encoders
        if isinstance(encoder, ListEncoder)
    }
    return [
        graph.add_input(name, object if is_string[index] else np.float64, widths.get(index, 1))
        for index, name in enumerate(names)
    ]


@register_converter("NumberBlock")
def _convert_block(block: NumberBlock, inputs: list[Value]) -> Value:
    values = np.hstack([inputs[index] for index in block.column_indices])
    values = _mask_missing_codes(None, values, block.parse_options)
    if block.is_sparse:
        fill_values = np.isin(block.column_indices, block.mostly_nonzero_indices)
        return _round_to_float32(np.where(np.isnan(values), fill_values, values))
    return _round_to_float32((values - block.offsets) * block.scales)


def _round_to_float32(values: Value) -> Value:
    """Clip without the Clip operator, which may not keep NaN."""
    is_extreme = abs(values) > MAX_ABSOLUTE_VALUE
    return np.where(is_extreme, np.sign(values) * MAX_ABSOLUTE_VALUE, values).astype(np.float32)


@register_converter("WrittenNumber", "ParseOptions")
def _mask_missing_codes(_: object, values: Value, options: ParseOptions) -> Value:
    for code in parse_missing_codes(options):
        values = np.where(values == code, np.nan, values)
    return values


@register_converter("Duration")
def _convert_duration(_: object, seconds: Value, __: ParseOptions) -> Value:
    return seconds


@register_converter("Date")
def _convert_date(encoder: DateEncoder, seconds: Value, _: ParseOptions) -> Value:
    # Rounded down to milliseconds, from the microseconds that a double can hold.
    whole_seconds = np.floor(seconds)
    seconds = (whole_seconds * 1000 + np.rint((seconds - whole_seconds) * 1e6) // 1000) / 1000
    days = seconds // SECONDS_PER_DAY
    # In years that start in March, a leap day is the last day, and months have a linear formula.
    era_day = (days + ERA_START_TO_EPOCH_DAYS) % DAYS_PER_ERA
    year = (era_day - era_day // 1460 + era_day // 36_524 - era_day // (DAYS_PER_ERA - 1)) // 365
    march_day = era_day - (365 * year + year // 4 - year // 100)
    day_of_month = march_day - (153 * ((5 * march_day + 2) // 153) + 2) // 5
    is_leap_year = (year % 4 == 0) & ((year % 100 > 0) | (year == 0))
    day_of_year = np.where(
        march_day >= MARCH_TO_JANUARY_DAYS,
        march_day - MARCH_TO_JANUARY_DAYS,
        march_day + JANUARY_TO_MARCH_DAYS + is_leap_year,
    )
    age, hour = (seconds - encoder.origin) / SECONDS_PER_DAY, seconds % SECONDS_PER_DAY / 3600
    return np.hstack([age, hour, (days + 3) % 7, day_of_month, day_of_year])


@register_converter("ListEncoder")
def _convert_list(encoder: ListEncoder, items: Value, _: ParseOptions) -> Value:
    """Lists of varying length are padded with NaN, so a list ends at its last number."""
    if encoder.keys is not None:
        return items
    items = items.apply("Pad", [0, 0, 0, 1], np.nan)  # reductions need at least one column
    is_present = ~np.isnan(items)

    def sum_items(values: Value, mask: Value = is_present) -> Value:
        return np.where(mask, values, 0.0).sum(axis=1, keepdims=True)

    def find_maximum(values: Value) -> Value:
        return np.where(is_present, values, -np.inf).max(axis=1, keepdims=True)

    ranks = is_present.astype(np.float64).apply("CumSum", 1)
    positions = (0 * ranks + 1).apply("CumSum", 1)
    count, total = ranks.max(axis=1, keepdims=True), sum_items(items)
    statistics = {
        "size": find_maximum(positions),
        "mean": total / count,
        "std": np.sqrt(sum_items(np.square(items - total / count)) / count),
        "min": -find_maximum(-items),
        "max": find_maximum(items),
        "sum": total,
        "first": sum_items(items, is_present & (ranks == 1)),
        "last": sum_items(items, is_present & (ranks == count)),
    }
    return np.where(count > 0, np.hstack([statistics[name] for name in LIST_STATISTICS]), np.nan)
