"""A base for fitted state that caches something derived from its fields."""

from dataclasses import fields
from typing import Any


class PicklableRecord:
    """Pickles as its dataclass fields alone, so that caches of live objects stay behind."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]
