"""Time accounting for a search, and validation of its limits."""

import math
from numbers import Integral, Real
from time import perf_counter

from sklearn.utils import check_scalar

from metaml._core.clock import TimeBudget

_MIN_STAGE_SECONDS = 1e-9


def start_budget(seconds: float | None) -> TimeBudget:
    """With `seconds=None`, the budget reads no clock and its `elapsed_seconds` is NaN."""
    return TimeBudget(seconds, (lambda: math.nan) if seconds is None else perf_counter)


def allocate_seconds(
    budget: TimeBudget, fraction: float, *, reserved_seconds: float = 0.0
) -> float | None:
    """Return a stage's budget: `fraction` of the remaining seconds minus `reserved_seconds`."""
    if not budget.is_timed:
        return None
    return max(fraction * (budget.remaining_seconds - reserved_seconds), _MIN_STAGE_SECONDS)


def check_limits(time_budget: float | None, max_programs: int | None) -> None:
    """Raise unless `time_budget` and `max_programs` are valid and at least one is set."""
    if time_budget is None and max_programs is None:
        raise ValueError("The search would never end: set time_budget, max_programs or both.")
    if time_budget is not None and not (
        isinstance(time_budget, Real) and 0 < time_budget < math.inf
    ):
        raise ValueError(f"time_budget must be positive (seconds) or None, got {time_budget!r}.")
    if max_programs is not None:
        check_scalar(max_programs, "max_programs", Integral, min_val=0)
