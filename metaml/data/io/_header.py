"""Finding the header row and its columns, and rejecting rows that are not data."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

MAX_LISTED_NAMES = 8
MAX_HEADER_ROW = 50
UNNAMED_PREFIX = "Unnamed: "  # pandas' own, since a model may have been fitted through pandas
TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


def normalize_name(name: str) -> str:
    """One spelling for names that differ in case, character width, spacing or a final period."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold()).rstrip(".")


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> tuple[int, int]:
    """The index of the row with the most `expected` names, and their count. Titles are skipped."""
    rows = [list(filter(str.strip, row)) for row in rows]
    max_width = max(map(len, rows), default=0)
    names, best = set(map(normalize_name, expected)), (0, -1)
    for index, row in enumerate(rows):
        if row and len(row) >= max(min(2, max_width), max_width / 2) and best[1] < len(names):
            match_count = len(names.intersection(map(normalize_name, row)))
            best = (index, match_count) if match_count > best[1] else best
    return best


def name_columns(cells: Iterable[str]) -> list[str]:
    return [cell.strip() or f"{UNNAMED_PREFIX}{index}" for index, cell in enumerate(cells)]


def locate_columns(requested: Iterable[str], header: Sequence[str]) -> dict[str, int]:
    """The index of each requested name. An exact match takes precedence over a normalized one."""
    requested = dict.fromkeys(requested)
    exact, normalized = defaultdict(list), defaultdict(list)
    for index, name in enumerate(header):
        exact[name].append(index)
        if name not in requested:
            normalized[normalize_name(name)].append(index)
    matches = {name: exact.get(name) or normalized[normalize_name(name)] for name in requested}
    if absent := [name for name, indices in matches.items() if not indices]:
        raise ValueError(
            f"it has no column {_format_names(absent)}. Its columns are {_format_names(header)}."
        )
    if repeated := [name for name, indices in matches.items() if len(indices) > 1]:
        raise ValueError(
            f"it has more than one column {_format_names(repeated)}. Rename or drop one."
        )
    return {name: indices[0] for name, indices in matches.items()}


def check_not_totals(last_row: Sequence[str], header: Sequence[str], location: str) -> None:
    cells = [cell.strip() for cell in last_row if cell.strip()]
    named_count = sum(not name.startswith(UNNAMED_PREFIX) for name in header)
    if 0 < len(cells) < named_count and TOTAL.fullmatch(cells[0]):
        raise ValueError(f"{location} is a row of totals ({cells[0]!r}). Delete it.")


def _format_names(names: Sequence[str]) -> str:
    suffix = f" and {len(names) - MAX_LISTED_NAMES} more" if len(names) > MAX_LISTED_NAMES else ""
    return ", ".join(repr(name[:60]) for name in names[:MAX_LISTED_NAMES]) + suffix
