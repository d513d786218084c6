"""The types that describe a stored record and migrate it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class RecordType:
    """Maps the stored fields of one tag to a dataclass.

    `path` is "module:Class", relative to `metaml`. `fields` lists the stored field names, with
    `stored=attribute` where the attribute has another name.
    """

    path: str
    fields: str

    @cached_property
    def attribute_names(self) -> dict[str, str]:
        """Attribute names by stored field name."""
        pairs = (field.partition("=") for field in self.fields.split())
        return {stored: attribute or stored for stored, _, attribute in pairs}

    @property
    def class_name(self) -> str:
        return self.path.partition(":")[2]

    def import_class(self) -> type:
        """Import on demand, so that only a file with an evolved member needs the `zero` extra."""
        return resolve_name(f"metaml.{self.path}")


@dataclass
class StoredRecord:
    """A record as read from a file. Its values are plain data, or already migrated records."""

    tag: str
    fields: dict[str, Any]


Migration = Callable[[StoredRecord], StoredRecord]


def add_fields(**values: Any) -> Migration:
    """Create a migration that adds stored fields with fixed values."""
    return lambda record: StoredRecord(record.tag, record.fields | values)
