"""User settings that override column inference."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from metaml.data._text_embedding import StaticEmbedding, load_static_embedding


@dataclass(frozen=True)
class ParseOptions:
    """How strings are parsed. A setting that is None is inferred from the values."""

    missing: tuple[str, ...] = ()
    decimal: str | None = None
    date_order: str | None = None
    # Also remove a unit from a column that had none in fit, or whose few values resemble codes.
    strip_units: bool = False


@dataclass(frozen=True)
class ColumnOptions:
    kinds: Mapping[Any, str] = field(default_factory=dict)
    text_encoder: str | os.PathLike[str] | None = None
    parsing: ParseOptions = ParseOptions()

    @cached_property
    def embedding(self) -> StaticEmbedding | None:
        return None if self.text_encoder is None else load_static_embedding(self.text_encoder)
