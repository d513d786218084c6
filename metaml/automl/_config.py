"""The settings of one fit."""

import math
import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from metaml._core.clock import TimeBudget
from metaml._core.serialization import PathLike
from metaml.curves import STOPPING_RULES
from metaml.data import ColumnOptions
from metaml.engine import EngineConfig
from metaml.learners import Learner
from metaml.results import FitResult
from metaml.search import STRATEGIES, is_strategy


@dataclass(frozen=True, kw_only=True)
class AutoMLConfig:
    """The estimator's docstring describes the fields that are also its parameters."""

    time_budget: float | None
    max_trials: int | None
    scoring: str | Callable[..., float]
    cv: Any
    learners: Sequence[str | Learner] | None
    strategy: Any
    stopping: str | None
    knowledge_base: Any
    max_latency_ms: float | None
    warm_start: bool
    checkpoint: PathLike | None
    cluster: Any
    time_column: Hashable | None
    monotonic_cst: Any
    store_rows: bool
    n_jobs: int | None
    random_state: Any
    verbose: str | bool

    columns: ColumnOptions = field(default_factory=ColumnOptions)
    previous_result: FitResult | None = None  # the estimator's last fit
    may_use_remembered_models: bool = True  # those in the knowledge base
    engine: EngineConfig = EngineConfig()
    budget: TimeBudget = field(init=False)  # starts when the config is created

    def __post_init__(self) -> None:
        for name, (requirement, is_valid) in _REQUIREMENTS.items():
            if not is_valid(value := getattr(self, name)):
                raise ValueError(f"{name} must be {requirement}, got {value!r}.")
        if self.time_budget is None and self.max_trials is None:
            raise ValueError(
                "time_budget and max_trials are both None, so fit would never end. Set one."
            )
        object.__setattr__(self, "budget", TimeBudget(self.time_budget))


def _is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _is_positive_or_none(value: Any) -> bool:
    return value is None or (isinstance(value, Real) and 0 < float(value) < math.inf)


_BOOLEAN = ("True or False", lambda value: value in (True, False))
_REQUIREMENTS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "time_budget": ("a positive number of seconds, or None", _is_positive_or_none),
    "max_trials": (
        "a positive integer, or None",
        lambda value: value is None or (_is_integer(value) and value > 0),
    ),
    "strategy": (f"one of {list(STRATEGIES)}, or an object with ask and tell", is_strategy),
    "stopping": (
        f"None or one of {list(STOPPING_RULES)}",
        lambda value: value in (None, *STOPPING_RULES),
    ),
    "max_latency_ms": ("a positive number, or None", _is_positive_or_none),
    "warm_start": _BOOLEAN,
    "store_rows": _BOOLEAN,
    "time_column": ("a column name, or None", lambda value: isinstance(value, Hashable)),
    "n_jobs": (
        "a non-zero integer, or None",
        lambda value: value is None or (_is_integer(value) and value != 0),
    ),
    "checkpoint": (
        "a directory, or None",
        lambda value: value is None or isinstance(value, str | os.PathLike),
    ),
    "verbose": ("'auto', True or False", lambda value: value in ("auto", True, False)),
}
