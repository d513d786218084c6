"""AutoML for tables that delivers in seconds, and on time."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

__all__ = ["MetaAutoClassifier", "MetaAutoRegressor", "load"]

if TYPE_CHECKING:
    from metaml.estimators import MetaAutoClassifier, MetaAutoRegressor, load
else:
    # Imports are deferred to first use, so that `metaml --help` loads no numerical library.
    def __getattr__(name: str) -> object:
        if name in __all__:
            globals()[name] = getattr(import_module("metaml.estimators"), name)
            return globals()[name]
        if name.isidentifier() and not name.startswith("_") and find_spec(f"metaml.{name}"):
            return import_module(f"metaml.{name}")
        raise AttributeError(f"module 'metaml' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
