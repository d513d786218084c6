"""Infers the kind of a column that is not plain numbers, and fits its encoder."""

import logging
import math
import re
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from metaml.data._columns import (
    CategoryEncoder,
    DateEncoder,
    DurationEncoder,
    ListEncoder,
    NumberEncoder,
    find_time_zones,
    holds_datetimes,
    parse_list,
    replace_zones,
)
from metaml.data._options import ColumnOptions, ParseOptions
from metaml.data._parsing import (
    MISSING_MARKERS,
    PROBE_SIZE,
    SMALL_LEVEL_COUNT,
    AmbiguousValueError,
    ParseError,
    Parser,
    create_parse_error,
    factorize_cells,
    factorize_levels,
    factorize_strings,
    format_level,
    sample_cells,
)
from metaml.data._syntax import (
    ANY_FACTOR,
    BOOLEANS,
    CURRENCY,
    DATES,
    DURATIONS,
    EXPONENTS,
    ISO_DATE,
    NUMBERS,
    Syntax,
    find_unit,
    find_zone_replacements,
    normalize_symbols,
    remove_unit,
)
from metaml.data._text import TextEncoder, fit_text_encoder

logger = logging.getLogger("metaml")

Encoder = (
    CategoryEncoder | DateEncoder | DurationEncoder | ListEncoder | NumberEncoder | TextEncoder
)
SYNTAXES = {syntax.kind: syntax for syntax in (NUMBERS, DATES, DURATIONS)}

MAX_LEVELS = 20_000
# How many distinct words, such as "unknown", may be missing markers besides the standard ones.
MAX_CUSTOM_MARKERS = 2
# If this fraction of the values parse, the others are errors and not another kind of value.
MIN_PARSED_FRACTION = 0.9
# A float would lose a leading zero, or the last of so many digits.
CODE = re.compile(r"0\d+([-. ]\d+)*|\d{17,}")
PADDED_DECIMAL = re.compile(r"0\d+\.\d+")
LETTERED_CODE = re.compile(r"[A-Z]{1,2}\d+(\.\d+)?")  # V20.6 shows that 250.1 is a code too
VERSION = re.compile(r"(0|[1-9]\d?)(\.(0|[1-9]\d?)){2}")  # dates would have a leading zero
# A year and a number that may be a day or a month, in a short string.
DATE_LIKE = re.compile(r"(?=.*(?<!\d)(19|20)\d\d(?!\d))(?=.*(?<!\d)\d\d?(?!\d)).{8,40}")
YEAR_RANGE = re.compile(r"\d{4}[-/]\d\d")  # 2012-13 shows that 2010-11 is not a month
PLAIN_NUMBER = re.compile(r"[-+]?\d*\.?\d*(e[-+]?\d+)?|true|false", re.I)
TOKEN_SEPARATOR = re.compile(r"[\s;,|/@、]+")
# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Chinese characters have no spaces between words.
UNSPACED_SCRIPT = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


def infer_encoder(
    values: pd.Series, parser: Parser, options: ColumnOptions, kind: str | None = None
) -> Encoder | str:
    """Return the encoder of a column, or the reason to drop it. `kind` overrides the inference."""
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if values.isna().all():
        return "empty"
    if kind == "text":
        return fit_text_encoder(values, options)
    if kind == "category" or (kind is None and isinstance(values.dtype, pd.CategoricalDtype)):
        return fit_category_encoder(values, allow_identifier=kind is None)
    if kind in (None, "date") and holds_datetimes(values):
        return _fit_date_encoder(values, parser, [], None)
    is_duration = pd.api.types.infer_dtype(values) in ("timedelta64", "timedelta", "time")
    if kind in (None, "duration") and (values.dtype.kind == "m" or is_duration):
        return DurationEncoder([])
    if kind in (None, "list") and (list_encoder := _fit_list_encoder(values)):
        return list_encoder
    if kind == "list":
        raise ValueError(f"column_kinds makes {values.name!r} a 'list', but it has other values.")
    indices, names = factorize_levels(sample_cells(values))
    strings = [normalize_symbols(name) for name in names if name.lower() not in MISSING_MARKERS]
    if kind is None and all(map(ISO_DATE.fullmatch, names)):
        with suppress(ParseError):  # the common case needs no search for a style or for markers
            return _fit_date_encoder(values, parser, [], None)
    zones = find_zone_replacements(strings) if kind in (None, "date") else {}
    if kind == "date" and strings:
        _check_dates(values, strings, zones, parser)
    for syntax, unit in _find_syntaxes(strings, len(indices), kind, parser.options):
        has_markers = len(strings) < len(names) - ("" in names)
        is_plain = syntax is NUMBERS and not (kind or unit or parser.is_text_file)
        if is_plain and _holds_numeric_levels(strings, len(indices), has_markers):
            break
        try:
            cells = replace_zones(values, zones) if syntax is DATES else values
            encoder = _fit_parsed_encoder(cells, parser, syntax, unit, kind is not None)
            if isinstance(encoder, DateEncoder):
                return replace(encoder, zone_replacements=zones)
            if encoder:
                return encoder
        except AmbiguousValueError:
            if kind or parser.is_text_file or len(strings) > SMALL_LEVEL_COUNT:
                raise
    _warn_about_dates(values, strings)
    if _holds_text(values, [name for name in names if name], len(indices)):
        return fit_text_encoder(values, options)
    return fit_category_encoder(values)


def _sample_strings(strings: list[str]) -> list[str]:
    return strings[:: max(1, len(strings) // PROBE_SIZE)]


def _check_dates(
    values: pd.Series, strings: list[str], zones: dict[str, str], parser: Parser
) -> None:
    """Raise from a sample, before the whole column is parsed, if most values are not dates."""
    probe = replace_zones(pd.Series(_sample_strings(strings)), zones).tolist()
    is_invalid = np.isnan(next(iter(parser.parse_styles(probe, DATES).values())))
    if is_invalid.mean() > 0.5:
        raise create_parse_error(values, _sample_strings(strings)[is_invalid.argmax()], "date")


def _warn_about_dates(values: pd.Series, strings: list[str]) -> None:
    if len(strings) <= SMALL_LEVEL_COUNT:
        return
    probe = _sample_strings(strings)
    dates = [s for s in probe if DATE_LIKE.fullmatch(s) and not YEAR_RANGE.fullmatch(s)]
    if len(dates) >= MIN_PARSED_FRACTION * len(probe):
        warnings.warn(
            f"Column {values.name!r} has values such as {dates[0]!r} that resemble dates, but "
            "cannot be parsed as dates. Convert it with pd.to_datetime(..., format=...), or set "
            "its kind in column_kinds.",
            UserWarning,
            stacklevel=2,
        )


def _find_syntaxes(
    strings: list[str], row_count: int, kind: str | None, options: ParseOptions
) -> list[tuple[Syntax, str]]:
    """Return the syntaxes, each with its unit, that most of the distinct `strings` resemble."""
    probe = _sample_strings(strings)
    if kind:
        has_unit = kind == "number" and probe
        return [(SYNTAXES[kind], _find_shared_unit(probe, options) if has_unit else "")]
    if not any(s.lower() in BOOLEANS or re.search(r"\d", s) for s in probe[:20]):
        return []
    candidates = [(DURATIONS, "")]
    if options.date_order or not all(map(VERSION.fullmatch, strings)):
        candidates.insert(0, (DATES, ""))
    if not _holds_digit_codes(strings, row_count):
        candidates.insert(0, (NUMBERS, ""))
    if unit := _find_shared_unit(probe, options):
        prefix = unit.partition("|")[0]
        numbers, is_few = remove_unit(strings, unit), len(strings) <= SMALL_LEVEL_COUNT
        if prefix and not CURRENCY.fullmatch(prefix):  # "Store 17" and "v1.2" are codes
            is_code = is_few or not any(re.search(r"\d[.,]\d", number) for number in numbers)
        else:  # as are a few values such as "3A" and "4A"
            is_code = is_few and all(string.replace(".", "").isalnum() for string in probe)
            is_code = is_code and not options.strip_units
        if not is_code and not _holds_digit_codes(numbers, row_count):
            candidates.append((NUMBERS, unit))
    return [
        (syntax, unit)
        for syntax, unit in candidates
        if sum(map(bool, map(syntax.matches, remove_unit(probe, unit)))) > len(probe) / 2
    ]


def _find_shared_unit(strings: list[str], options: ParseOptions) -> str:
    units = Counter(map(find_unit, strings))
    prefixes, _, suffixes = map(set, zip(*(unit.partition("|") for unit in units), strict=True))
    factors = {suffix.lower() for suffix in suffixes} - {""}
    if len(prefixes) == 1 and factors and factors <= EXPONENTS.keys():
        is_money = CURRENCY.fullmatch(prefix := prefixes.pop())
        # Without a currency, 5M may be molar and 300K kelvin, unless 950 or 1.2M is beside it.
        if (is_money or "k" in factors) if len(units) > 1 else is_money and not options.strip_units:
            return f"{prefix}|{ANY_FACTOR}"
    del units[""]
    return units.most_common(1)[0][0] if units.total() > len(strings) / 2 else ""


def _holds_digit_codes(strings: list[str], row_count: int) -> bool:
    """Amounts of a fixed width, such as 005736.29, are long or seldom recur, unlike 008.45."""
    codes = list(filter(CODE.fullmatch, strings))
    if codes and all(map(PADDED_DECIMAL.fullmatch, codes)):
        widths = {len(string) for string in strings if string[0].isdigit()}
        return len(widths) > 1 or (widths.pop() < 8 and len(strings) <= row_count / 2)
    return bool(codes)


def _holds_numeric_levels(strings: list[str], row_count: int, has_markers: bool) -> bool:
    """Return whether numbers that the caller chose to keep as strings are codes."""
    numbers = [string for string in strings if NUMBERS.matches(string)]
    if not all(map(PLAIN_NUMBER.fullmatch, numbers)):
        return False
    if has_markers and len(numbers) == len(strings):  # a marker made the CSV reader keep strings
        return False
    is_quantity = len(strings) > row_count / 2 or any("." in string for string in numbers)
    return len(numbers) <= SMALL_LEVEL_COUNT or not is_quantity


def _fit_parsed_encoder(
    values: pd.Series, parser: Parser, syntax: Syntax, unit: str, is_required: bool
) -> Encoder | str | None:
    """Return None if too many values do not have the syntax."""
    indices, strings = factorize_strings(values.array)
    if not strings:
        return "empty"
    results = parser.parse_styles(remove_unit(strings, unit), syntax)
    numbers = next(iter(results.values()))
    failed = [strings[index] for index in np.flatnonzero(np.isnan(numbers))]
    parsed_count = len(strings) - len(failed)
    if not is_required and any(map(YEAR_RANGE.fullmatch, failed)):
        return None
    if failed:
        if not is_required and syntax is NUMBERS and all(map(LETTERED_CODE.fullmatch, failed)):
            is_code = "." in "".join(failed)  # whole numbers may be identifiers
            return fit_category_encoder(values, allow_identifier=False) if is_code else None
        is_convincing = parsed_count >= MIN_PARSED_FRACTION * len(strings)
        min_count = len(failed) if syntax is DATES or is_required else SMALL_LEVEL_COUNT
        has_other_unit = bool(unit) and any(map(find_unit, failed))
        are_markers = len(failed) <= MAX_CUSTOM_MARKERS and parsed_count > min_count
        if is_required and syntax is DATES:  # 202013 is an invalid date, and not a marker
            are_markers = are_markers and not re.search("[1-9]", "".join(failed))
        if is_convincing and parser.is_text_file:
            raise create_parse_error(values, failed[0], syntax.kind)
        if has_other_unit or not are_markers:
            # Quantities that seldom repeat would be lost as a category; plain integers may be ids.
            is_quantity = syntax is not NUMBERS or unit or (np.nan_to_num(numbers) % 1).any()
            if is_required or (is_convincing and is_quantity and len(strings) > len(indices) / 2):
                raise create_parse_error(values, failed[0], syntax.kind)
            return None
    style, numbers = parser.select_style(values, strings, results, syntax)
    parser.parsed_columns[values.name] = np.append(numbers, np.nan)[indices]
    names = factorize_levels(values.array)[1] if failed else []
    markers = sorted({name for name in names if normalize_symbols(name) in failed})
    if markers:
        logger.info("In column %r, %s count as missing values", values.name, markers)
    if syntax is DATES:
        return _fit_date_encoder(values, parser, markers, style)
    if len(strings) == 1 and indices.min() == 0:
        return "constant"
    return NumberEncoder(markers, style, unit) if syntax is NUMBERS else DurationEncoder(markers)


def _fit_date_encoder(
    values: pd.Series, parser: Parser, markers: list[str], order: str | None
) -> DateEncoder | str:
    encoder = DateEncoder(0.0, markers, order)
    seconds = parser.parsed_columns[values.name] = encoder.read_seconds(values, parser)
    if np.ptp(seconds) == 0:
        return "constant"
    zones = find_time_zones(values, markers)
    has_time_zone = zones.pop() if len(zones) == 1 else None
    return replace(encoder, origin=float(np.nanmedian(seconds)), has_time_zone=has_time_zone)


def _fit_list_encoder(values: pd.Series) -> ListEncoder | None:
    first = values.array[int(np.argmin(values.array.isna()))]
    if not isinstance(first, list | tuple | np.ndarray | dict) and str(first)[:1] != "[":
        return None
    cells = values.dropna().tolist()
    with suppress(ValueError, TypeError):
        lengths = {len(parse_list(cell)) for cell in cells} - {0}
        if lengths and all(isinstance(cell, dict) for cell in cells):
            return ListEncoder(list(dict.fromkeys(key for cell in cells for key in cell)))
        if lengths:
            return ListEncoder(list(range(lengths.pop())) if len(lengths) == 1 else None)
    return None


def _holds_text(values: pd.Series, strings: list[str], row_count: int) -> bool:
    """Return whether `strings`, the distinct values of `row_count` rows, are text or tags."""
    if len(strings) <= 30:
        return False
    label = re.sub(r"\d+", "", strings[0], count=1)  # "Order no. 17" differs only in its number
    if all(re.sub(r"\d+", "", string, count=1) == label for string in strings):
        return False
    joined = " ".join(strings)
    is_diverse = len(strings) > row_count / 4
    has_sentences = len(joined.split()) >= 3 * len(strings)
    if is_diverse and (has_sentences or len(UNSPACED_SCRIPT.findall(joined)) >= 6 * len(strings)):
        return True
    # Titles and tags: distinct values share words, other than a prefix that all of them have.
    documents = [
        {*TOKEN_SEPARATOR.split(UNSPACED_SCRIPT.sub(r" \g<0> ", string))} for string in strings
    ]
    counts = Counter(token for document in documents for token in document)
    shared = {token for token, count in counts.items() if 1 < count < 0.95 * len(strings)}
    has_tags = sum(";" in string or "|" in string for string in strings) > len(strings) / 2
    has_commas = sum("," in string for string in strings) > len(strings) / 2
    shared = {token for token in shared if has_tags or has_commas or any(map(str.isalpha, token))}
    if sum(not shared.isdisjoint(document) for document in documents) < len(strings) / 2:
        return False
    return has_tags or len(factorize_cells(values.array)[1]) > min(MAX_LEVELS, values.count() / 4)


def parse_float(name: str) -> float:
    try:
        return math.nan if "_" in name else float(name)  # float() accepts 2020_01
    except ValueError:
        return math.nan


def _get_sort_key(name: str) -> tuple[float, str]:
    return math.inf if math.isnan(number := parse_float(name)) else number, name


def fit_category_encoder(
    values: pd.Series, allow_identifier: bool = True, get_name: Callable[[Any], str] = format_level
) -> CategoryEncoder | str:
    indices, uniques = factorize_cells(values.array)
    counts = np.bincount(indices[indices >= 0])
    if counts[0] == len(values):
        return "constant"
    if allow_identifier and len(counts) > 20 and (counts == 1).sum() > 0.95 * counts.sum():
        return "identifier"
    frequent = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    unseen_fraction = float(1 - counts[frequent][counts[frequent] > 1].sum() / counts.sum())
    names = set(map(get_name, np.asarray(uniques, dtype=object)[frequent]))
    if isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.ordered:
        levels = [name for name in map(get_name, values.dtype.categories) if name in names]
        return CategoryEncoder(levels, unseen_fraction)
    return CategoryEncoder(sorted(names, key=_get_sort_key), unseen_fraction)
