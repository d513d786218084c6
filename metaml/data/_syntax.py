"""Converts strings to numbers, epoch seconds or durations. A string that fails becomes NaN."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

BOOLEANS = {"true": "1", "false": "0"}
NUMBER = re.compile(r"[-+(]? ?([.,]?\d[\d.,' ]*(e[-+]?\d+)?|inf|infinity)[-)]?|true|false", re.I)
# Matches each line that is not a number with this decimal mark.
INVALID_NUMBERS = {
    decimal: re.compile(
        rf"\n(?![-+]? *(?:(?:(?:\d+|[1-9]\d{{0,2}}(?:{group}\d\d)*(?:{group}\d{{3}})+)"
        rf"(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?|inf|infinity) *(?:\n|\Z)).*"
    )
    for decimal, group in ((".", "[,' ]"), (",", "[.' ]"))
}
TO_PLAIN = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
SYMBOLS = "$¢-¥฿\u20a0-\u20bf"
# A prefix that makes whole numbers amounts. After any other word, they are codes.
CURRENCY = re.compile(
    rf"[A-Z]{{0,3}} ?[{SYMBOLS}]|(R[Mps]|[kK]r|Fr|Ksh)\.?|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD"
    "|NZD|HKD|SGD|SEK|NOK|DKK|PLN|CZK|HUF|RON|RUB|UAH|TRY|ILS|AED|SAR|EGP|ZAR|NGN|KES|BRL|MXN"
    "|ARS|CLP|COP|KRW|TWD|THB|MYR|IDR|PHP|VND|PKR|BDT"
)
LETTER = rf"(?:[^\W\d_]|[{SYMBOLS}%‰°])"
WORDS = rf"{LETTER}+(?:[./ ]+{LETTER}+){{0,2}}"
AMOUNT = re.compile(
    rf"[-+(]?({WORDS}(?:(?<=\w)[.:])?)? ?[-+(]?[.,]?\d(?:[\d.,' ]*\d)?[-)]? ?"
    rf"(/?{WORDS}[23.]?(?:/{LETTER}+[23]?)?)?\)?"
)
ANY_FACTOR = "<factor>"
FACTOR = re.compile(r"(?<=\d) ?(k|m|bn?)\b", re.I)
EXPONENTS = {"k": "e3", "m": "e6", "b": "e9", "bn": "e9"}
MAX_AMOUNT_LENGTH = 40

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[-+:.\dZ ]*)?")
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# This only locates the fields, to build a format string. pandas parses and validates the values.
DATE = re.compile(
    r"(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)?,? ?"
    rf"(?P<a>\d{{1,4}}|{MONTH})(?:[-/., 年년]+(?P<b>\d\d?|{MONTH}))?[-/., 月월]+"
    r"(?P<c>\d{4}|\d\d?)(?:[.日일月월]| ?г\.)?"
    r"(?:(?:T|,? +|[:_]| at | - )(?P<hour>\d\d?)(?=[:.h]\d| ?[ap]m)"
    r"(?:[:.h](?P<M>\d\d)(?:[:.](?P<S>\d\d)(?:[.,](?P<f>\d+))?)?)? ?(?P<p>[ap]m)? ?"
    r"(?:(?:UTC|GMT)?(?P<z>Z|[-+]\d\d(?::?\d\d)?)|(?P<Z>[a-z]{3,4}))?)?",
    re.I,
)
# Forms that are dates only in a column of the kind "date", since they may be numbers or days.
REQUESTED_DATE_FORMATS = {
    r"(19|20)\d{4}": "%Y%m",
    r"\d{8}": "%Y%m%d",
    r"(19|20)\d{8}": "%Y%m%d%H",
    r"(19|20)\d{10}": "%Y%m%d%H%M",
    r"(19|20)\d{12}": "%Y%m%d%H%M%S",
    r"[A-Za-z]{3}-\d\d": "%b-%y",
}
ZONE_NAME = re.compile(r":\d\d(?:\.\d+)?(?: ?[AP]M)? (?![AP]M)([A-Z]{3,5})\b")
# CST, IST and BST are missing because each names several zones.
ZONE_OFFSETS = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
ZONE_OFFSETS |= {"CET": 1, "CEST": 2, "JST": 9}
# Substitutions that turn a date into one that a format string can describe.
_REWRITES: list[tuple[str, Any]] = [
    (r"(?<=\d)(st|nd|rd|th)\b|(?<=\bsep)t\b", ""),
    (rf"^(\d\d?)({MONTH})(?=\d)", r"\1 \2 "),
    (r"^(.+) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})$", r"\1 \3 \2"),
    (r"^(\d\d?:[\d:]+(?: ?[ap]m)?),? (.+\d[-/., ]+\d+|\d+\W.+\d)$", r"\2 \1"),
    (r"^(\d{4})(\d\d)(\d\d)[T _](\d\d):?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5:\6"),
    (r"^(\d{4})(\d\d)(\d\d)T(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5"),
    (r"^(Q[1-4])[-/ ]?(\d{4})$", r"\2\1"),
    (r"^(\d{4})[-/ ]?Q([1-4])$", lambda match: f"{match[1]}-{3 * int(match[2]) - 2:02}-01"),
    (r"(:\d\d ?[-+]\d\d)$", r"\g<1>00"),
    (rf" ({'|'.join(ZONE_OFFSETS)})$", lambda match: f" {ZONE_OFFSETS[match[1].upper()]:+03}00"),
]
DATE_REWRITES = [(re.compile(pattern, re.I), replacement) for pattern, replacement in _REWRITES]
VERSION_NUMBER = re.compile(r"\d\d?\.\d\.\d\d?|\d\.\d\d?\.\d\d?")
TIME_ZONE = re.compile(
    r"(:\d\d([.,]\d+)?|[ap]m) ?(z|[-+]\d[\d:]*|[a-z]{3,4}([-+][\d:]+)?)( \d{4})?$", re.I
)
MAX_FORMAT_FAILURES, MAX_DATE_LENGTH = 200, 60

CLOCK_TIME = re.compile(r"(\d\d?)(:[0-5]\d)(:[0-5]\d)? ?([ap]m)?", re.I)
DURATION = re.compile(
    r"(-?\d+ days?,? ?)?([-+]?\d+:[0-5]\d:[0-5]\d(\.\d+)?)?|P(\d+D)?T(\d+[HMS])+"
    rf"|(\d+ ?(d|h|m|min|s) ?){{2,}}|(?i:{CLOCK_TIME.pattern})"
)


def normalize_symbols(string: str) -> str:
    """Replace typographic spaces, signs and digits by their ASCII forms."""
    if string.isascii():
        return string
    return unicodedata.normalize("NFKC", string).replace("\u2212", "-").replace("\u2019", "'")


def parse_number_strings(strings: list[str], decimal: str) -> np.ndarray:
    """Validate and rewrite all strings as the lines of one text, since a call for each is slow."""
    lines = [
        f"-{string[1:-1]}" if string[:1] == "(" and string[-1] == ")"
        else f"-{string[:-1]}" if string[-1:] == "-"
        else BOOLEANS.get(string, string)
        for string in [string.lower().replace("\n", "?") for string in strings]
    ]  # fmt: skip
    text = INVALID_NUMBERS[decimal].sub("\nnan", "\n".join(["", *lines]))
    return np.array(text.translate(TO_PLAIN[decimal]).split("\n")[1:], dtype=float)


def find_unit(string: str) -> str:
    """Return "prefix|suffix", as '$|' for '$5' and '|month' for '5 months', or '' for neither."""
    match = AMOUNT.fullmatch(string) if len(string) <= MAX_AMOUNT_LENGTH else None
    prefix, suffix = match.groups("") if match else ("", "")
    suffix = suffix.removesuffix("s") if len(suffix) > 2 else suffix
    return f"{prefix}|{suffix}" if prefix or suffix else ""


def remove_unit(strings: list[str], unit: str) -> list[str]:
    """With the suffix `ANY_FACTOR`, K, M and B are factors: '$1.5K' becomes '1.5e3'."""
    prefix, _, suffix = unit.partition("|")
    if suffix == ANY_FACTOR:
        strings = [FACTOR.sub(lambda match: EXPONENTS[match[1].lower()], s) for s in strings]
    elif prefix and suffix.lower() in EXPONENTS:  # $950 is not on the scale of $12.5K
        strings = [string if suffix in string else "?" for string in strings]
    for affix in filter(None, (suffix, prefix)):
        plural = affix + "s" * (len(affix) > 1)
        strings = [s.replace(plural, affix).replace(affix, "", 1).strip() for s in strings]
    return strings


def find_zone_replacements(strings: list[str]) -> dict[str, str]:
    """Return replacements for the zone names in `strings` that have no offset of their own."""
    names = set(ZONE_NAME.findall("\n".join(strings)))
    if names == {"CST", "CDT"}:
        return {" CST": " -0600"}
    if names == {"BST", "GMT"}:
        return {" BST": " +0100"}
    if len(names) == 1 and (name := names.pop()) not in ZONE_OFFSETS:
        is_unknown = pd.isna(pd.to_datetime(f"2000 {name}", format="%Y %Z", errors="coerce"))
        return {f" {name}": ""} if is_unknown else {}  # one zone for all rows: keep local time
    return {}


def find_digit_patterns(strings: Iterable[str]) -> set[str]:
    """Return the distinct strings with each digit replaced by 0: a few for a whole column."""
    return set("\n".join(strings).translate(str.maketrans("123456789", "0" * 9)).split("\n"))


def _rewrite_dates(strings: list[str]) -> list[str]:
    """Apply the rewrites that the first string needs."""
    for pattern, replacement in DATE_REWRITES:
        if pattern.search(strings[0]):
            strings = list(map(partial(pattern.sub, replacement), strings))
    return strings


def guess_date_format(string: str, order: str = "dmy") -> str | None:
    """Return a format for `pd.to_datetime`, whose own guess fails on two-digit years."""
    if ISO_DATE.fullmatch(string):
        return "ISO8601"
    if len(string) > MAX_DATE_LENGTH:
        return None
    match = DATE.fullmatch(string := _rewrite_dates([string])[0])
    if not match or VERSION_NUMBER.fullmatch(string):
        return None
    first, middle, last = match["a"], match["b"], match["c"]
    starts_with_year = first.isdigit() and len(first) == 4
    if middle is None:
        year = first if starts_with_year else last
        if not re.fullmatch(r"(19|20)\d\d", year) or re.search(r"\d[., ]\d|\d{4}\D+\d{4}", string):
            return None
        order = "y-m" if starts_with_year else "m-y"
    elif starts_with_year or first.isalpha():
        order = "ymd" if starts_with_year else "mdy"
    elif middle.isalpha() and (len(last) == 4 or order == "mdy"):
        order = "dmy"
    roles = dict(zip("abc", order, strict=True)) | {"hour": "I" if match["p"] else "H"}
    parts, end = [], 0
    for group, value in match.groupdict().items():
        if value is None:
            continue
        directive = roles.get(group, group)
        if directive == "y" and len(value) == 4:
            directive = "Y"
        elif directive == "m" and value.isalpha():
            directive = "b" if len(value) == 3 else "B"
        elif directive == "weekday":
            directive = "a" if len(value) == 3 else "A"
        parts.append(f"{string[end : match.start(group)]}%{directive}")
        end = match.end(group)
    return "".join(parts) + string[end:]


def to_epoch_seconds(times: pd.DatetimeIndex | pd.Series) -> np.ndarray:
    return count_epoch_seconds(pd.DatetimeIndex(times).tz_localize(None).to_numpy())


def count_epoch_seconds(times: Any) -> np.ndarray:
    """Convert `datetime64` values, rounded down to milliseconds."""
    milliseconds = times.astype("datetime64[ms]")
    return (milliseconds - np.datetime64(0, "ms")) / np.timedelta64(1, "s")


def parse_date_strings(strings: list[str], order: str) -> np.ndarray:
    """Parse with one vectorized call for each format that occurs. Zones are converted to UTC."""
    seconds, failure_count = np.full(len(strings), np.nan), 0
    attempts: set[tuple[Any, ...]] = set()
    cells, pending = np.array(strings, dtype=object), np.arange(len(strings))
    while len(pending) and failure_count < MAX_FORMAT_FAILURES:
        string = strings[pending[0]]
        form = next((form for form in REQUESTED_DATE_FORMATS if re.fullmatch(form, string)), "")
        date_format = REQUESTED_DATE_FORMATS.get(form) or guess_date_format(string, order)
        attempt = (date_format, *(bool(rule[0].search(string)) for rule in DATE_REWRITES))
        if date_format is None or attempt in attempts:
            pending, failure_count = pending[1:], failure_count + 1
            continue
        attempts.add(attempt)
        batch = cells[pending].tolist()
        if date_format == "ISO8601":  # pandas would also accept a bare year
            batch = [value if len(value) > 6 else "" for value in batch]
        elif form:  # pandas would also accept fewer digits
            batch = [value if len(value) == len(string) else "" for value in batch]
        else:
            batch = _rewrite_dates(batch)
        times = pd.to_datetime(batch, format=date_format, utc=True, errors="coerce")
        seconds[pending] = to_epoch_seconds(times)
        pending = pending[np.isnan(seconds[pending])]
    return seconds


def parse_duration_strings(strings: list[str], _: str) -> np.ndarray:
    durations = pd.to_timedelta(list(map(_normalize_duration, strings)), errors="coerce")
    return np.asarray(durations / pd.Timedelta(seconds=1), dtype=float)


def _normalize_duration(string: str) -> str:
    if match := CLOCK_TIME.fullmatch(string):
        hour = int(match[1]) % 12 + 12 * (match[4].lower() == "pm") if match[4] else match[1]
        return f"{hour}{match[2]}{match[3] or ':00'}"
    return "" if NUMBER.fullmatch(string) else string  # pandas would read it as nanoseconds


@dataclass(frozen=True)
class Syntax:
    """The string forms of one column kind. A style is a decimal mark or a date order."""

    kind: str
    matches: Callable[[str], object]
    parse: Callable[[list[str], str], np.ndarray]
    styles: tuple[str, ...] = ("",)
    option: str = ""  # the field of `ParseOptions` that fixes the style


NUMBERS = Syntax("number", NUMBER.fullmatch, parse_number_strings, (".", ","), "decimal")
DATES = Syntax("date", guess_date_format, parse_date_strings, ("dmy", "mdy", "ymd"), "date_order")
DURATIONS = Syntax("duration", DURATION.fullmatch, parse_duration_strings)
