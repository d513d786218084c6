"""The column inference of file format version 1, for resuming its checkpoints.

Such a checkpoint stores a digest of the encoded table and no schema, so these rules must reproduce
that table bit for bit. Their constants never change.
"""

import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from metaml.data._columns import DateEncoder, DurationEncoder, NumberEncoder, holds_datetimes
from metaml.data._inference import Encoder, fit_category_encoder, infer_encoder, parse_float
from metaml.data._numbers import NumberBlock, fit_dense_block, is_mostly_zero
from metaml.data._options import ColumnOptions, ParseOptions
from metaml.data._parsing import (
    ParseError,
    Parser,
    factorize_cells,
    factorize_strings,
    format_level,
    holds_numbers,
    sample_cells,
)
from metaml.data._schema import Schema, build_schema, find_non_numeric_columns, resolve_kinds
from metaml.data._source import Source
from metaml.data._syntax import ISO_DATE
from metaml.data._table import Table
from metaml.data._text import create_version_1_text_encoder

MAX_MARKERS = 2
# The dates and durations that the command line converted.
# The units that --strip-units removed, as "prefix|suffix".
FILE_UNIT = re.compile(r"[$€£¥]?\|([%$€£¥]|[°μA-Za-z/]{0,6})")
FILE_TIME = re.compile(
    r"(\d{1,4}|[A-Za-z]{3,9})[-/. ]+(\d{1,4}|[A-Za-z]{3,9})[-/., ]+\d{1,4}"
    r"((T|,? +)\d\d?:\d\d(:\d\d(\.\d+)?)? ?([AaPp][Mm])? ?(Z|UTC|[+-]\d\d(:?\d\d)?)?)?"
    r"|(-?\d+ days?,? ?)?([+-]?\d+:[0-5]\d:[0-5]\d(\.\d+)?)?"
)


def has_version_1_options(options: ColumnOptions) -> bool:
    """Of the overrides of a column's encoding, version 1 had only `--categorical`."""
    kinds = dict(options.kinds).values()
    return options.text_encoder is None and all(kind == "category" for kind in kinds)


class Version1Reader:
    """`source` is the table with the types that version 1 passed to `fit`."""

    def __init__(self, source: Source, options: ColumnOptions) -> None:
        self.source, self._options = source, options
        self._file_encoders: dict[int, Encoder] = {}
        parser, categorical = Parser(source, options.parsing), resolve_kinds(source, options.kinds)
        indices = {*categorical, *(find_non_numeric_columns(source) if parser.is_text_file else ())}
        if indices:
            self.source = frame = pd.DataFrame(source).copy(deep=False)
            for index in sorted(indices):
                column = parser.get_column(index)
                is_category = index in categorical
                frame.isetitem(
                    index,
                    column.astype("category")
                    if is_category
                    else self._convert_file_column(index, parser),
                )

    def _convert_file_column(self, index: int, parser: Parser) -> Any:
        """Return a column of a text file as the command line's reader converted it."""
        column = parser.get_column(index)
        if holds_numbers(column):
            return column
        strings, encoder = factorize_strings(column.array)[1], None
        with suppress(ParseError):
            encoder = infer_encoder(column, parser, self._options)
        if isinstance(encoder, NumberEncoder | DateEncoder | DurationEncoder):
            if isinstance(encoder, NumberEncoder):
                is_stripped = parser.options.strip_units and FILE_UNIT.fullmatch(encoder.unit)
                is_converted = not encoder.unit or bool(is_stripped)
            else:
                is_converted = all(map(FILE_TIME.fullmatch, strings))
            if is_converted and not encoder.markers:
                self._file_encoders[index] = encoder
                if isinstance(encoder, NumberEncoder):
                    return encoder.read(column, parser)
                milliseconds = pd.Series(parser.parsed_columns[column.name] * 1000).round()
                convert = pd.to_datetime if isinstance(encoder, DateEncoder) else pd.to_timedelta
                return convert(milliseconds.astype("Int64"), unit="ms").array
        is_text = sum(" " in string for string in strings) > len(strings) / 2
        return column.str.strip() if is_text else column.astype("category")

    def estimate_cost(self) -> tuple[float, float]:
        """Return the seconds and the bytes for each row, which determine the row sample."""
        source = self.source
        cells: float = source.shape[1]
        if isinstance(source, csr_matrix):
            cells = min(cells, max(64, 4 * source.nnz / source.shape[0]))
        seconds = 4e-7 + cells * 1.2e-8
        if isinstance(source, pd.DataFrame):
            for _, probe in source.iloc[:: max(1, len(source) // 30)].items():
                if probe.dtype.kind == "O" and not isinstance(probe.dtype, pd.CategoricalDtype):
                    strings = {value for value in probe if isinstance(value, str)}
                    word_count = sum(string.count(" ") for string in strings) / len(probe)
                    seconds += 1.5e-7 + word_count * 1e-6 + 1e-6 * (len(strings) == len(probe))
                    cells += 2 * word_count
        return seconds, 40 + 4 * cells

    def infer_schema(self, sampled: Source) -> Schema:
        parser, encoders = Parser(sampled, ParseOptions()), {}
        for index in find_non_numeric_columns(sampled):
            if not holds_numbers(column := parser.get_column(index)):
                encoders[index] = encoder = _infer_encoder(column, parser)
                found = self._file_encoders.get(index)
                if isinstance(encoder, DateEncoder) and isinstance(found, DateEncoder):
                    encoders[index] = replace(encoder, order=found.order)
        schema = build_schema(sampled, encoders, self._options.parsing, _fit_blocks)
        numbers = [
            (index, encoder)
            for index, encoder in self._file_encoders.items()
            if isinstance(encoder, NumberEncoder) and schema.kinds[index] == "number"
        ]
        return replace(schema, number_encoders=numbers)

    def read(self, schema: Schema, sampled: Source) -> Table:
        """As `Schema.read`, but a value matches only the level with exactly its name."""
        table, parser = schema.read(sampled), Parser(sampled, ParseOptions())
        for position, index in enumerate(np.flatnonzero(schema.kinds == "category").tolist()):
            indices, names = _factorize_levels(parser.get_column(index).array)
            codes = pd.Index(schema.categories[position].levels).get_indexer(pd.Index(names))
            table.categories[:, position] = np.append(codes, -1)[indices]
        return table


def _infer_encoder(values: pd.Series, parser: Parser) -> Encoder | str:
    if values.isna().all():
        return "empty"
    if holds_datetimes(values):
        return _fit_date_encoder(values, parser, [])
    content = pd.api.types.infer_dtype(values)
    if values.dtype.kind == "m" or content in ("timedelta64", "timedelta", "time"):
        return DurationEncoder([])
    is_categorical = isinstance(values.dtype, pd.CategoricalDtype)
    encoder = None if is_categorical else _infer_string_encoder(values, parser)
    return encoder or fit_category_encoder(values, get_name=_format_level)


def _infer_string_encoder(values: pd.Series, parser: Parser) -> Encoder | str | None:
    indices, names = _factorize_levels(sample_cells(values))
    strings = list(filter(None, names))
    date_count = sum(bool(ISO_DATE.fullmatch(string)) for string in strings)
    if date_count > len(strings) - date_count <= MAX_MARKERS:
        is_invalid = pd.to_datetime(values, utc=True, format="ISO8601", errors="coerce").isna()
        markers = sorted(map(str, values[is_invalid].dropna().unique()))
        if len(markers) <= MAX_MARKERS and not is_invalid.all():
            return _fit_date_encoder(values, parser, markers)
    word_count = sum(len(string.split()) for string in strings)
    if word_count >= 3 * len(strings) and len(strings) > max(30, len(indices) / 4):
        return create_version_1_text_encoder()
    numbers = [number for number in map(parse_float, strings) if not math.isnan(number)]
    is_quantity = any(number % 1 for number in numbers) or len(strings) > len(indices) / 2
    if len(numbers) > 10 and is_quantity and not any(re.match(r"0\d", s) for s in strings):
        names = _factorize_levels(values.array)[1]
        markers = sorted({format_level(n) for n in names if n and math.isnan(parse_float(n))})
        if len(markers) <= MAX_MARKERS:
            return NumberEncoder(markers, ".")
    return None


def _fit_date_encoder(values: pd.Series, parser: Parser, markers: list[str]) -> DateEncoder | str:
    seconds = DateEncoder(0.0, markers).read_seconds(values, parser)
    return DateEncoder(float(np.nanmedian(seconds)), markers) if np.ptp(seconds) else "constant"


def _factorize_levels(cells: Any) -> tuple[np.ndarray, list[str]]:
    indices, uniques = factorize_cells(cells)
    return indices, list(map(_format_level, np.asarray(uniques, dtype=object)))


def _format_level(value: Any) -> str:
    """A no-break space inside a name was distinct from a space."""
    name = str(value).strip()
    return unicodedata.normalize("NFC", name) if "\xa0" in name else format_level(value)


def _fit_blocks(
    source: Source, indices: np.ndarray, options: ParseOptions
) -> tuple[NumberBlock, None, np.ndarray]:
    """All numeric columns were in one block, which was either sparse or dense."""
    block = NumberBlock(indices, np.zeros(0), np.ones(0), True, options)
    if len(indices) >= 64 and is_mostly_zero(source, block):
        values = block.extract_sparse(source)
        if source.shape[0] * len(indices) > 10_000_000 or not np.isnan(values.data).any():
            values.data = np.nan_to_num(values.data)
            varies = (values.max(axis=0).toarray() != values.min(axis=0).toarray()).ravel()
            kinds = np.where(varies, "number", "constant")
            return replace(block, column_indices=indices[varies]), None, kinds
    block, kinds = fit_dense_block(source, block)
    return block, None, kinds
