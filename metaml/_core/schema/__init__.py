"""The storage schema: every record that a file may contain, and the migrations between versions.

Tags and stored field names are the file format and never follow a rename in Python. To change what
is stored, raise `SCHEMA_VERSION` and add migrations from the previous version.
"""

from metaml._core.schema import (
    builds,
    columns,
    explanations,
    models,
    networks,
    programs,
    results,
    text,
)
from metaml._core.schema.base import Migration, RecordType, StoredRecord
from metaml._core.schema.results import LEARNER_TAGS

__all__ = [
    "LEARNER_TAGS",
    "MIGRATIONS",
    "RECORD_TYPES",
    "SCHEMA_VERSION",
    "RecordType",
    "StoredRecord",
]

SCHEMA_VERSION = 3
_PARTS = (builds, columns, explanations, models, networks, programs, results, text)

RECORD_TYPES: dict[str, RecordType] = {
    tag: record_type for part in _PARTS for tag, record_type in part.RECORD_TYPES.items()
}
# For each version, the migrations to the next version, by tag.
MIGRATIONS: dict[int, dict[str, Migration]] = {
    version: {
        tag: migrate for part in _PARTS for tag, migrate in part.MIGRATIONS.get(version, {}).items()
    }
    for version in range(1, SCHEMA_VERSION)
}
