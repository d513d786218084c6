"""Parses a column of strings: missing markers, the choice of a style, and error messages."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from metaml.data._options import ParseOptions
from metaml.data._source import Source
from metaml.data._syntax import (
    CURRENCY,
    DATES,
    NUMBERS,
    Syntax,
    find_digit_patterns,
    find_unit,
    guess_date_format,
    normalize_symbols,
    remove_unit,
)
from metaml.data._table import sample_row_indices

# Lowercase. They are missing only among numbers, dates and durations: "NA" is also Namibia.
MISSING_MARKERS = frozenset(
    ["", "na", "n/a", "nan", "nat", "null", "none", "?", "-", "--", ".", "\\n", "<na>"]
) | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
NUMERIC_CONTENT = {"integer", "floating", "mixed-integer-float", "boolean", "decimal"}
SAMPLE_ROW_COUNT = 1000
PROBE_SIZE = 60
# A column with up to this many distinct values loses nothing as a category.
SMALL_LEVEL_COUNT = 10


class ParseError(ValueError):
    """A value cannot be parsed as its column's kind. The message names both."""


class AmbiguousValueError(ParseError):
    """Two styles give a value different meanings, and the table does not show which applies."""


class ColumnRequiredError(Exception):
    """A cell cannot be read alone. Reading its column gives its value, or the error to report."""


def holds_numbers(values: pd.Series) -> bool:
    if values.dtype == object:
        return pd.api.types.infer_dtype(values.dropna()) in NUMERIC_CONTENT
    return values.dtype.kind in "biuf"


def factorize_cells(cells: ExtensionArray) -> tuple[np.ndarray, Any]:
    try:
        return cells.factorize()
    except TypeError:  # lists and dicts are not hashable
        return pd.Series(cells).map(str, na_action="ignore").array.factorize()


def factorize_levels(cells: ExtensionArray) -> tuple[np.ndarray, list[str]]:
    """Return each row's index among the distinct values, or -1 if missing, and their names."""
    indices, uniques = factorize_cells(cells)
    return indices, [format_level(value) for value in np.asarray(uniques, dtype=object)]


def format_level(value: Any) -> str:
    """Return the same name for 3, 3.0, "3" and "3.0"."""
    if not isinstance(value, str) and isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if not (name := str(value).strip()).isascii():
        name = unicodedata.normalize("NFC", name.replace("\xa0", " "))
    return name[:-2] if name.endswith(".0") and name[:-2].lstrip("-").isdigit() else name


def is_missing_marker(name: str, markers: Collection[str]) -> bool:
    return name.lower() in MISSING_MARKERS or name in markers


def factorize_strings(
    cells: ExtensionArray, markers: Collection[str] = ()
) -> tuple[np.ndarray, list[str]]:
    """Like `factorize_levels`, with normalized symbols, and with missing markers as missing."""
    indices, names = factorize_levels(cells)
    is_present = [not is_missing_marker(name, markers) for name in names]
    new_indices = np.append(np.where(is_present, np.cumsum(is_present) - 1, -1), -1)
    present = [normalize_symbols(n) for n, keep in zip(names, is_present, strict=True) if keep]
    return new_indices.astype(np.intp)[indices], present


def sample_cells(values: pd.Series) -> ExtensionArray:
    # Arrays, because on a table of many short columns the overhead of a Series dominates.
    present = np.flatnonzero(~values.array.isna())
    return values.array.take(present[sample_row_indices(len(present), SAMPLE_ROW_COUNT)])


def mask_missing_numbers(numbers: np.ndarray, options: ParseOptions) -> np.ndarray:
    if not options.missing:
        return numbers
    return np.where(np.isin(numbers, parse_missing_codes(options)), np.nan, numbers)


def parse_missing_codes(options: ParseOptions) -> np.ndarray:
    """Return the missing markers that are numbers, such as -999."""
    codes = NUMBERS.parse(list(options.missing), options.decimal or ".")
    return codes[~np.isnan(codes)]


@dataclass
class Parser:
    """Parses the columns of one table, whose other columns resolve an ambiguous one."""

    source: Source
    options: ParseOptions
    # The values that inference parsed, by column name, so that fit parses each column once.
    parsed_columns: dict[Hashable, np.ndarray] = field(default_factory=dict)

    @property
    def is_text_file(self) -> bool:
        return isinstance(self.source, pd.DataFrame) and self.source.index.name == "line"

    def get_column(self, index: int) -> pd.Series:
        """Return a column, with `options.missing` applied."""
        if isinstance(self.source, pd.DataFrame):
            values = self.source.iloc[:, index]
        else:
            column = self.source[:, [index]]
            dense = column if isinstance(column, np.ndarray) else column.toarray()
            values = pd.Series(dense.ravel(), name=index)
        if self.options.missing:
            indices, names = factorize_levels(values.array)
            markers = set(map(format_level, self.options.missing))
            is_missing = np.array([*(name in markers for name in names), False])[indices]
            if is_missing.any():  # as objects, large integers stay exact beside NaN
                values = values.astype(object) if values.dtype.kind in "iub" else values
                values = values.mask(is_missing)
        return values

    def parse(
        self,
        values: pd.Series,
        syntax: Syntax,
        style: str | None = None,
        markers: Collection[str] = (),
        unit: str = "",
    ) -> np.ndarray:
        """Return a float64 for each row. `style` is the one that fit found, if any."""
        if values.name in self.parsed_columns:
            return self.parsed_columns[values.name]
        indices, strings = factorize_strings(values.array, {*markers, *self.options.missing})
        if self.options.strip_units and syntax is NUMBERS and not unit:
            unit = next(filter(None, map(find_unit, strings)), "")
        results = self.parse_styles(remove_unit(strings, unit), syntax, style)
        numbers = self.select_style(values, strings, results, syntax)[1]
        if np.isnan(numbers).any():
            raise create_parse_error(values, strings[np.isnan(numbers).argmax()], syntax.kind)
        return np.append(numbers, np.nan)[indices]

    def parse_cell(
        self,
        cell: Any,
        syntax: Syntax,
        style: str | None = None,
        markers: Collection[str] = (),
        unit: str = "",
    ) -> float:
        """Like `parse`, for None or for one string that has exactly one meaning."""
        if cell is not None and not isinstance(cell, str):
            raise ColumnRequiredError
        if cell is None or is_missing_marker(name := format_level(cell), markers):
            return np.nan
        results = self.parse_styles(remove_unit([normalize_symbols(name)], unit), syntax, style)
        first, *others = (float(numbers[0]) for numbers in results.values())
        if any(number != first for number in (first, *others)):  # NaN differs from itself
            raise ColumnRequiredError
        return first

    def parse_styles(
        self, strings: list[str], syntax: Syntax, style: str | None = None
    ) -> dict[str, np.ndarray]:
        """Return the values under each of the styles that parse the most strings."""
        requested = getattr(self.options, syntax.option, None)
        styles = (requested or style or "|".join(syntax.styles)).split("|")
        results = _parse_best_styles(strings, syntax, styles)
        if syntax is NUMBERS and style and not requested and np.isnan([*results.values()]).any():
            # The other style is accepted only if it changes no value that the style of fit reads.
            others = _parse_best_styles(strings, syntax, syntax.styles)
            if not _find_conflict(results | others):
                results = others
        if "ymd" in results and len(results) > 1:
            # 31/01/20 is not year first if the "years" cover the days of a month, unlike the days.
            dates = pd.to_datetime(results["ymd"], unit="s").dropna()
            if dates.year.nunique() >= max(28, 2 * dates.day.nunique()) and _find_conflict(results):
                del results["ymd"]
        return results

    def select_style(
        self, values: pd.Series, strings: list[str], results: dict[str, np.ndarray], syntax: Syntax
    ) -> tuple[str | None, np.ndarray]:
        """Return the possible styles, joined by "|" (None for all), and the values."""
        first = next(iter(results))
        if not (conflict := _find_conflict(results)):
            return "|".join(results) if len(results) < len(syntax.styles) else None, results[first]
        shown = [style for style in results if style in self._table_styles]
        index, other = conflict
        if not shown and syntax is NUMBERS and _has_thousands_separators(strings):
            shown = [max(results, key=lambda style: abs(results[style][index]))]
        if not shown and syntax is NUMBERS and "," not in "".join(strings):
            # A point is the decimal mark, except in a file that may use decimal commas.
            separator = getattr(self.source, "attrs", {}).get("separator")
            shown = ["."] if separator == "," or not self.is_text_file else []
        if len(shown) == 1:
            return shown[0], results[shown[0]]
        meanings = [results[style][index] for style in (first, other)]
        if syntax is DATES:
            meanings = [np.datetime64(int(seconds // 86_400), "D") for seconds in meanings]
        flag = syntax.option.replace("_", "-")
        advice = "convert it to floats"
        if syntax is DATES:
            advice = "convert it with pd.to_datetime(..., format=...)"
        raise AmbiguousValueError(
            f"{_format_location(values, strings[index])} may be {meanings[0]} or {meanings[1]}. "
            f"Pass {' or '.join(f'--{flag} {style!r}' for style in results)} on the command line; "
            f"in Python, {advice}. {_format_category_advice(values)}"
        )

    @cached_property
    def _table_styles(self) -> set[str]:
        """The styles that at least one column shows unambiguously."""
        styles: set[str] = set()
        has_floats = False
        for _, values in self.source.items() if isinstance(self.source, pd.DataFrame) else ():
            if values.dtype.kind == "f":
                has_floats = has_floats or bool((values % 1 > 0).any())
            elif values.dtype.kind in "OU":
                strings = factorize_strings(sample_cells(values), self.options.missing)[1]
                styles.update(self._find_styles(strings))
        # Columns that the reader converted to floats had a decimal point.
        return styles | {"."} if has_floats and "," not in styles else styles

    def _find_styles(self, strings: list[str]) -> Iterable[str]:
        unit = find_unit(strings[0]) if strings else ""
        prefix = unit.partition("|")[0]  # "v1.2" shows no decimal mark
        amounts = remove_unit(strings, unit) if not prefix or CURRENCY.fullmatch(prefix) else []
        for syntax, candidates in ((NUMBERS, amounts), (DATES, strings)):
            if candidates and all(map(syntax.matches, candidates)):
                results = self.parse_styles(candidates, syntax)
                if len(results) == 1 and not np.isnan(*results.values()).any():
                    yield from results


def _parse_best_styles(
    strings: list[str], syntax: Syntax, styles: Sequence[str]
) -> dict[str, np.ndarray]:
    if len(styles) > 1 and len(strings) > 2 * PROBE_SIZE:  # a probe rules out most styles cheaply
        styles = list(_parse_best_styles(strings[:: len(strings) // PROBE_SIZE], syntax, styles))
    if syntax is DATES and all(  # as when the year is first, or the month has a name
        len({guess_date_format(pattern, order) for order in styles}) == 1
        for pattern in find_digit_patterns(strings)
    ):
        return dict.fromkeys(styles, syntax.parse(strings, styles[0]))
    results = {style: syntax.parse(strings, style) for style in styles}
    counts = {style: np.isnan(numbers).sum() for style, numbers in results.items()}
    return {style: results[style] for style in styles if counts[style] == min(counts.values())}


def _has_thousands_separators(strings: list[str]) -> bool:
    """Decide for numbers whose only mark is always followed by three digits, as in 77,813."""
    unmarked_count = sum(bool(re.fullmatch(r"\D*[1-9]\d{0,2}\D*", s)) for s in strings)
    # A writer of three decimals would pad 500 to 500,000, or else shorten 1,500 to 1,5.
    has_many = len(strings) - unmarked_count > SMALL_LEVEL_COUNT
    if "," not in "".join(strings):  # "-1" and "999" among plain decimals are missing value codes
        return has_many and unmarked_count > 2 and bool(find_unit(strings[0]))
    # Locales that put these symbols first have a decimal point.
    return (has_many and unmarked_count > 0) or bool(re.match(r"[-+(]?[$£¥₹₩]", strings[0]))


def _find_conflict(results: dict[str, np.ndarray]) -> tuple[int, str] | None:
    """Return the index of a string and a style that parses it differently from the first style."""
    first = next(iter(results.values()))
    for style, numbers in results.items():
        if (differs := (numbers != first) & ~np.isnan(numbers) & ~np.isnan(first)).any():
            return int(differs.argmax()), style
    return None


def _format_location(values: pd.Series, string: str) -> str:
    location = f"column {values.name!r}: {string[:60]!r}"
    if values.index.name not in ("line", "row"):
        return f"In {location}"
    indices, strings = factorize_strings(values.array)
    label = values.index[np.argmax(indices == strings.index(string))]
    return f"{values.index.name} {label}, {location}"


def _format_category_advice(values: pd.Series) -> str:
    return (
        f"If the column holds codes, fit with column_kinds={{{values.name!r}: 'category'}}, or "
        "with its name as --categorical."
    )


def create_parse_error(values: pd.Series, string: str, kind: str) -> ParseError:
    location, advice = _format_location(values, string), "replace it with None"
    if values.index.name in ("line", "row"):
        advice = "pass it as --missing"
        if kind == "number" and NUMBERS.matches(string):
            advice = "pass its decimal mark as --decimal"
        elif kind == "number" and find_unit(string):
            location += " has a unit (--strip-units removes one that all values share), and"
    return ParseError(
        f"{location} is not a {kind} like the others. Correct it, or {advice}. "
        f"{_format_category_advice(values)}"
    )


def create_type_error(name: object, kind: str, cause: object) -> ParseError:
    return ParseError(
        f"Column {name!r} was a {kind} column in fit, but cannot be read as one: {cause}. "
        "Give it the type that it had, with NaN or None for missing values."
    )
