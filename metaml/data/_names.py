"""The columns seen in fit, and the check that later tables have the same ones."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from metaml._core.pickling import PicklableRecord
from metaml.data._dict_rows import DictReader, holds_dicts
from metaml.data._schema import Schema
from metaml.data._source import Source, take_rows, to_source
from metaml.data._table import Table

logger = logging.getLogger("metaml")

MAX_SHOWN_NAMES = 5


@dataclass(frozen=True)
class Columns(PicklableRecord):
    """scikit-learn checks only names that are all strings; these are checked for any type."""

    given_names: list[Any] | None
    schema: Schema

    @classmethod
    def from_source(cls, source: Source, schema: Schema) -> "Columns":
        return cls(_get_names(source), schema)

    @property
    def names(self) -> Sequence[Any]:
        return self.given_names or range(len(self.schema.kinds))

    @property
    def has_string_names(self) -> bool:
        return all(isinstance(name, str) for name in self.names)

    def log_dropped_columns(self) -> None:
        if len(indices := self.schema.dropped_indices):
            shown = {self.names[index]: str(self.schema.kinds[index]) for index in indices[:20]}
            logger.info("Dropped %d columns: %s", len(indices), shown)

    def matches(self, source: Source) -> bool:
        return _get_names(source) == self.given_names and source.shape[1] == len(self.names)

    @cached_property
    def _dict_reader(self) -> DictReader:
        return DictReader(self.names, self.schema)

    def to_checked_source(self, X: Any) -> Source:
        """Convert a table, a dict or a list of dicts to a source with the columns of fit."""
        if holds_dicts(X):
            return self._dict_reader.build_frame(self._dict_reader.select_cells(X))
        self.check(source := to_source(X))
        return source

    def read_chunks(self, X: Any, chunk_size: int, needs_source: bool = False) -> Iterator[Table]:
        """Encode a table, a dict or a list of dicts, in chunks of at most `chunk_size` rows.

        A few dict rows get a data frame, as `Table.source`, only if `needs_source`.
        """
        if holds_dicts(X):
            rows = self._dict_reader.select_cells(X)
            may_skip_frame = len(rows) <= chunk_size and not needs_source
            if may_skip_frame and (table := self._dict_reader.read_cells(rows)):
                yield table
                return
            source: Source = self._dict_reader.build_frame(rows)
        else:
            self.check(source := to_source(X))
        row_count = source.shape[0]
        for start in range(0, row_count, chunk_size):
            chunk = slice(start, start + chunk_size)
            yield self.schema.read(source if row_count <= chunk_size else take_rows(source, chunk))

    def check(self, source: Source) -> None:
        names, fitted = _get_names(source), self.given_names
        if names is not None and fitted is not None and names != fitted:
            raise ValueError(_format_mismatch(names, fitted))
        if source.shape[1] != len(self.names):
            raise ValueError(
                f"X has {source.shape[1]} features, but MetaAutoClassifier is expecting "
                f"{len(self.names)} features as input."
            )
        if isinstance(source, pd.DataFrame) and fitted is None and names is not None:
            if set(names) == set(self.names):
                raise ValueError(_format_mismatch(names, list(self.names)))
            _emit_warning(
                "X has feature names, but MetaAutoClassifier was fitted without feature names"
            )
        elif names is None and self.has_string_names:
            _emit_warning(
                "X does not have valid feature names, but MetaAutoClassifier was fitted with "
                "feature names"
            )
        elif names is None and fitted is not None and set(fitted) == set(range(len(fitted))):
            raise ValueError(_format_mismatch(list(range(len(fitted))), fitted))


def _get_names(source: Source) -> list[Any] | None:
    """Return None for an array, or for a frame with the default integer names."""
    if not isinstance(source, pd.DataFrame):
        return None
    names = source.columns.tolist()
    if not pd.api.types.is_string_dtype(source.columns):
        names = list(map(_to_storable_name, names))
    return None if names == list(range(len(names))) else names


def _to_storable_name(name: Any) -> Any:
    """Convert a name that a model file cannot store, such as a date or a period, to a string."""
    if isinstance(name, tuple):
        return tuple(map(_to_storable_name, name))
    is_storable = name is None or isinstance(name, str | int | float | bytes | datetime | np.number)
    return name if is_storable else str(name)


def _emit_warning(message: str) -> None:
    warnings.warn(message, UserWarning, stacklevel=6)


def _format_mismatch(names: list[Any], fitted: list[Any]) -> str:
    """Use scikit-learn's message, which its estimator checks match."""
    lines = ["The feature names should match those that were passed during fit."]
    for heading, differing in (
        ("Feature names unseen at fit time:", set(names) - set(fitted)),
        ("Feature names seen at fit time, yet now missing:", set(fitted) - set(names)),
    ):
        if differing:
            shown = sorted(map(str, differing))[:MAX_SHOWN_NAMES] + ["..."] * (
                len(differing) > MAX_SHOWN_NAMES
            )
            lines += [heading, *(f"- {name}" for name in shown)]
    if len(lines) == 1:
        lines.append("Feature names must be in the same order as they were in fit.")
    return "\n".join(lines) + "\n"
