"""A cache through which the jobs of one process share what they fit on the same text rows."""

import os
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

MAX_ENTRIES = 24

Result = TypeVar("Result")


class ResultCache:
    """A thread-safe LRU cache that computes each key once. A pickled copy is empty."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, Lock] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return ResultCache, ()

    def get_or_compute(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        # Locks are per process, because a fork copies a held lock but not the thread that holds it.
        with self._locks.setdefault((os.getpid(), key), Lock()):
            result = self._results.pop(key, None)
            self._results[key] = result = compute() if result is None else result
        for stale_key in list(self._results)[:-MAX_ENTRIES]:
            self._results.pop(stale_key, None)
        return result
