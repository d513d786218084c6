"""How every column of a table is encoded: inferred once in fit, and applied to all later rows."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from metaml.data._columns import (
    MAX_EXACT_INTEGER,
    CategoryEncoder,
    DateEncoder,
    DurationEncoder,
    ListEncoder,
    NumberEncoder,
    has_percent_sign,
)
from metaml.data._inference import MAX_LEVELS, Encoder, infer_encoder
from metaml.data._numbers import NumberBlock, infer_numbers
from metaml.data._options import ColumnOptions, ParseOptions
from metaml.data._parsing import ParseError, Parser, factorize_strings, holds_numbers
from metaml.data._source import Source
from metaml.data._table import MAX_ABSOLUTE_VALUE, Table, sample_row_indices
from metaml.data._text import TextEncoder

ENCODER_KINDS = {
    NumberEncoder: "number",
    CategoryEncoder: "category",
    TextEncoder: "text",
    DateEncoder: "date",
    DurationEncoder: "duration",
    ListEncoder: "list",
}
DROPPED_KINDS = ("constant", "empty", "identifier")
DATE_FEATURE_COUNT = 5
# Numbers whose median magnitude is below this may be percentages stored as fractions.
MAX_FRACTION_MEDIAN = 2


@dataclass(frozen=True)
class Schema:
    kinds: np.ndarray
    block: NumberBlock
    encoders: list[tuple[int, Encoder]]
    # If `block` is sparse, the numeric columns that stay dense.
    extra_block: NumberBlock | None = None
    # The columns of the blocks that came as strings.
    number_encoders: list[tuple[int, NumberEncoder]] = field(default_factory=list)
    # The number columns whose values in fit may be fractions. None skips the percent check.
    fraction_indices: np.ndarray | None = None
    # The dropped columns that held strings. An exported model declares a type for every column.
    dropped_string_indices: list[int] = field(default_factory=list)

    @property
    def dense_block(self) -> NumberBlock | None:
        """The block whose columns come first in `Table.numbers`."""
        return self.extra_block if self.block.is_sparse else self.block

    @property
    def dropped_indices(self) -> np.ndarray:
        return np.flatnonzero(np.isin(self.kinds, DROPPED_KINDS))

    @property
    def categories(self) -> list[CategoryEncoder]:
        return [encoder for _, encoder in self.encoders if isinstance(encoder, CategoryEncoder)]

    @property
    def parse_options(self) -> ParseOptions:
        return self.block.parse_options

    @property
    def decimal_comma_columns(self) -> list[int]:
        return [index for index, encoder in self.number_encoders if encoder.decimal == ","]

    def with_parse_options(self, options: ParseOptions) -> "Schema":
        """Add the missing markers of `options`, and apply its other settings if they are set."""
        stored = self.parse_options
        options = ParseOptions(
            tuple(dict.fromkeys([*stored.missing, *options.missing])),
            options.decimal or stored.decimal,
            options.date_order or stored.date_order,
            options.strip_units or stored.strip_units,
        )
        return self._replace_blocks(self, options)

    def _replace_blocks(self, other: "Schema", options: ParseOptions) -> "Schema":
        extra = other.extra_block and replace(other.extra_block, parse_options=options)
        return replace(self, block=replace(other.block, parse_options=options), extra_block=extra)

    def align_with(self, earlier: "Schema") -> "Schema | None":
        """Return a schema with the units and levels of `earlier`, or None if the columns differ."""
        # Rows with a level that `earlier` had no room for would not be recognized.
        is_full = any(len(category.levels) >= MAX_LEVELS for category in earlier.categories)
        if is_full or not np.array_equal(self.kinds, earlier.kinds):
            return None
        for old, new in ((earlier.block, self.block), (earlier.extra_block, self.extra_block)):
            if (old or new) and not (old and new and old.is_compatible_with(new)):
                return None
        encoders = []
        for (index, encoder), (_, previous) in zip(self.encoders, earlier.encoders, strict=True):
            if isinstance(encoder, ListEncoder) and encoder != previous:
                return None
            encoders.append((index, _align_encoder(encoder, previous)))
        return replace(self, encoders=encoders)._replace_blocks(earlier, self.parse_options)

    def get_dense_origins(self) -> list[int]:
        """Return the index of the input column of each column of `Table.to_dense()`."""
        numbers = self.dense_block.column_indices.tolist() if self.dense_block else []
        categories = []
        for index, encoder in self.encoders:
            if isinstance(encoder, CategoryEncoder):
                categories.append(index)
            elif isinstance(encoder, DateEncoder):
                numbers += [index] * DATE_FEATURE_COUNT
            elif not isinstance(encoder, TextEncoder):
                numbers += [index] * (encoder.width if isinstance(encoder, ListEncoder) else 1)
        return numbers + categories

    def read(self, source: Source, parser: Parser | None = None) -> Table:
        """Encode `source`. The `parser` that inferred this schema from it saves a second parse."""
        parser = parser or Parser(source, self.parse_options)
        source = convert_numeric_strings(parser, self.number_encoders)
        self._check_percentages(parser, source)
        encoded = (
            encoder.read(parser.get_column(index))
            if isinstance(encoder, TextEncoder)
            else encoder.read(parser.get_column(index), parser)
            for index, encoder in self.encoders
        )
        return replace(self.build_table(source, encoded), source=parser.source)

    def build_table(self, source: Source, encoded: Iterable[Any]) -> Table:
        """Combine the number columns of `source` with the output of each of `encoders`."""
        row_count = source.shape[0]
        numbers = [np.empty((row_count, 0), dtype=np.float32)]
        if self.dense_block:
            numbers = [self.dense_block.read_dense(source)]
        codes, texts = [], []
        for (_, encoder), values in zip(self.encoders, encoded, strict=True):
            if isinstance(encoder, TextEncoder):
                texts.append(values)
            elif isinstance(encoder, CategoryEncoder):
                codes.append(values)
            else:
                values = values.reshape(row_count, -1).clip(-MAX_ABSOLUTE_VALUE, MAX_ABSOLUTE_VALUE)
                numbers.append(values.astype(np.float32))
        return Table(
            numbers[0] if len(numbers) == 1 else np.hstack(numbers),
            np.column_stack(codes) if codes else np.empty((row_count, 0), dtype=np.int32),
            tuple(len(category.levels) for category in self.categories),
            self.block.read_sparse(source) if self.block.is_sparse else None,
        ).with_text(texts)

    def _check_percentages(self, parser: Parser, converted: Source) -> None:
        """Raise if a column gained or lost its percent sign: 45% may equal 45 or 0.45."""
        if self.fraction_indices is None:
            return
        strip_units = self.parse_options.strip_units
        percent_indices = {i for i, e in self.number_encoders if e.is_percentage}
        stripped = find_non_numeric_columns(parser.source) if strip_units else []
        stripped = [index for index in stripped if index in self.fraction_indices]
        for index in sorted({*percent_indices, *stripped}):
            column = parser.get_column(index)
            indices, strings = factorize_strings(column.array)
            has_sign = np.array([*map(has_percent_sign, strings), False])[indices]
            if index in percent_indices:
                numbers = Parser(converted, ParseOptions()).get_column(index).to_numpy(float)
                numbers = numbers[~has_sign & (abs(numbers) > 0)]
                is_trusted = strip_units or has_sign.any()
                if not len(numbers) or (is_trusted and not _are_fractions(numbers[:, None])[0]):
                    continue
                change = f"had percentages in fit, but {numbers[0]:g} has no percent sign"
                advice = "Write each value with its percent sign, as text"
            elif has_sign.any():
                change = "had no percent sign in fit, and now has one"
                advice = "Write the values as plain numbers, on the scale of fit"
            else:
                continue
            raise ParseError(
                f"Column {column.name!r} {change}. A spreadsheet stores 45% as 0.45, so the scale "
                f"is ambiguous. {advice}, or fit again on a table of this form. To read the column "
                f"as levels, fit with column_kinds={{{column.name!r}: 'category'}}."
            )

    def read_times(self, source: Source, column_index: int) -> np.ndarray:
        """Return the epoch seconds of a date column or the values of a number column."""
        parser, kind = Parser(source, self.parse_options), str(self.kinds[column_index])
        column = parser.get_column(column_index)
        encoder = dict([*self.encoders, *self.number_encoders]).get(column_index, NumberEncoder([]))
        if isinstance(encoder, DateEncoder):
            return encoder.read_seconds(column, parser)
        if kind not in DROPPED_KINDS and isinstance(encoder, NumberEncoder | DurationEncoder):
            return encoder.read(column, parser)
        raise ValueError(
            f"Column {column.name!r} cannot order the rows in time: its kind is {kind!r}. "
            "Use a column of dates or numbers that vary."
        )


def infer_schema(
    source: Source, options: ColumnOptions | None = None, parser: Parser | None = None
) -> Schema:
    options = options or ColumnOptions()
    parser = parser or Parser(source, options.parsing)
    requested = _find_integer_codes(source) | resolve_kinds(source, options.kinds)
    encoders: dict[int, Encoder | str] = {}
    for index in sorted({*find_non_numeric_columns(source), *requested}):
        column, kind = parser.get_column(index), requested.get(index)
        if kind in DROPPED_KINDS:
            encoders[index] = kind
        elif kind not in (None, "number") or not holds_numbers(column):
            encoders[index] = infer_encoder(column, parser, options, kind)
    numbers = [
        (i, encoder) for i, encoder in encoders.items() if isinstance(encoder, NumberEncoder)
    ]
    for index, _ in numbers:
        del encoders[index]
    converted = convert_numeric_strings(parser, numbers)
    schema = build_schema(converted, encoders, options.parsing)
    fraction_indices = schema.block.column_indices if schema.block.is_sparse else np.zeros(0, int)
    if block := schema.dense_block:
        sample = block.extract_dense(converted, sample_row_indices(source.shape[0], 50))
        fraction_indices = np.append(fraction_indices, block.column_indices[_are_fractions(sample)])
    numbers = [number for number in numbers if schema.kinds[number[0]] == "number"]
    return replace(schema, number_encoders=numbers, fraction_indices=fraction_indices)


def _are_fractions(numbers: np.ndarray) -> np.ndarray:
    """Return for each column whether its median nonzero magnitude is below the limit."""
    magnitudes = abs(numbers)
    return 2 * (magnitudes >= MAX_FRACTION_MEDIAN).sum(axis=0) <= (magnitudes > 0).sum(axis=0)


def build_schema(
    source: Source,
    encoders: Mapping[int, Encoder | str],
    options: ParseOptions,
    fit_blocks: Callable[..., Any] = infer_numbers,
) -> Schema:
    """A string in `encoders` is the reason to drop a column. The other columns are numbers."""
    kinds = np.full(source.shape[1], "number", dtype="U10")
    for index, encoder in encoders.items():
        kinds[index] = encoder if isinstance(encoder, str) else ENCODER_KINDS[type(encoder)]
    indices = np.delete(np.arange(len(kinds)), list(encoders))
    block, extra_block, kinds[indices] = fit_blocks(source, indices, options)
    kept = [(i, encoder) for i, encoder in encoders.items() if not isinstance(encoder, str)]
    is_dropped = np.isin(kinds, DROPPED_KINDS)
    strings = [index for index in find_non_numeric_columns(source, "biufmM") if is_dropped[index]]
    schema = Schema(kinds, block, kept, extra_block, dropped_string_indices=strings)
    if is_dropped.all():
        raise ValueError(
            f"Every column of X is {' or '.join(np.unique(kinds))}, so there is nothing to learn "
            "from. Add a column whose values vary and recur."
        )
    return schema


def find_non_numeric_columns(source: Source, numeric_kinds: str = "biuf") -> list[int]:
    dtypes = source.dtypes.tolist() if isinstance(source, pd.DataFrame) else []
    return [index for index, dtype in enumerate(dtypes) if dtype.kind not in numeric_kinds]


def convert_numeric_strings(parser: Parser, encoders: list[tuple[int, NumberEncoder]]) -> Source:
    """Return the parser's table with floats in the columns of `encoders`."""
    if not encoders or not isinstance(parser.source, pd.DataFrame):
        return parser.source
    frame = parser.source.copy(deep=False)
    columns = [encoder.read(parser.get_column(index), parser) for index, encoder in encoders]
    frame.isetitem([index for index, _ in encoders], np.column_stack(columns))
    return frame


def get_column_names(source: Source) -> Sequence[Any]:
    return source.columns.tolist() if isinstance(source, pd.DataFrame) else range(source.shape[1])


def check_column_name(option_name: str, name: Any, names: Collection[Any]) -> None:
    if name not in names:
        similar = get_close_matches(str(name), list(map(str, names)), n=1)
        hint = f" Did you mean {similar[0]!r}?" if similar else ""
        raise ValueError(f"{option_name} names {name!r}, which is not a column of X.{hint}")


def resolve_kinds(source: Source, kinds: Mapping[Any, str]) -> dict[int, str]:
    """Validate `column_kinds`, and return it by column index."""
    if not isinstance(kinds, Mapping):
        raise ValueError(f"column_kinds must be a dict like {{'zip': 'category'}}, not {kinds!r}.")
    if not kinds:
        return {}
    indices = {name: index for index, name in enumerate(get_column_names(source))}
    valid_kinds = [*ENCODER_KINDS.values(), *DROPPED_KINDS]
    for name, kind in kinds.items():
        check_column_name("column_kinds", name, indices)
        if kind not in valid_kinds:
            raise ValueError(f"column_kinds[{name!r}] is {kind!r}. Use one of {valid_kinds}.")
    return {indices[name]: kind for name, kind in kinds.items()}


def _find_integer_codes(source: Source) -> dict[int, str]:
    """Find columns of recurring integers that a float would round, other than timestamps."""
    if isinstance(source, np.ndarray) and source.dtype.kind in "iu":
        source = pd.DataFrame(source, copy=False)
    if not isinstance(source, pd.DataFrame):
        return {}
    indices = np.flatnonzero([dtype.kind in "iu" for dtype in source.dtypes])
    if not len(indices):
        return {}
    sample = source.iloc[sample_row_indices(len(source), 200)].take(indices, axis=1)
    is_large = (abs(sample.to_numpy(np.float64, na_value=0)) >= MAX_EXACT_INTEGER).any(axis=0)
    columns = {int(index): source.iloc[:, index].dropna() for index in indices[is_large]}
    return {
        index: "category"
        for index, column in columns.items()
        if column.nunique() <= len(column) / 2 and (column.to_numpy() % 1000).any()
    }


def _align_encoder(encoder: Encoder, previous: Encoder) -> Encoder:
    if isinstance(encoder, DateEncoder) and isinstance(previous, DateEncoder):
        return replace(encoder, origin=previous.origin)
    if isinstance(encoder, CategoryEncoder) and isinstance(previous, CategoryEncoder):
        return replace(encoder, levels=list(dict.fromkeys([*encoder.levels, *previous.levels])))
    return previous if isinstance(previous, TextEncoder) else encoder
