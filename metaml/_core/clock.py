"""Time limits, measured by a clock that tests and benchmarks can replace."""

import math
import time
import timeit
from collections.abc import Callable
from threading import Event

Clock = Callable[[], float]

TIMING_REPEAT_COUNT = 7


class TimeBudget:
    """A time limit that starts at construction.

    With `seconds=None` the limit is infinite, and only `elapsed_seconds` depends on the clock.
    """

    def __init__(self, seconds: float | None, clock: Clock = time.monotonic) -> None:
        self.is_timed = seconds is not None
        self.seconds = math.inf if seconds is None else float(seconds)
        self._clock, self._start_time = clock, clock()

    @property
    def elapsed_seconds(self) -> float:
        return self._clock() - self._start_time

    @property
    def remaining_seconds(self) -> float:
        return self.seconds - self.elapsed_seconds if self.is_timed else math.inf

    def add_elapsed_seconds(self, seconds: float) -> None:
        """Count `seconds` as used, such as those of an earlier run of the same fit."""
        self._start_time -= seconds


class Deadline(TimeBudget):
    """The time limit of one training run, which also ends when `cancelled` is set."""

    def __init__(
        self, seconds: float | None, cancelled: Event | None = None, clock: Clock = time.monotonic
    ) -> None:
        super().__init__(seconds, clock)
        self._cancelled = cancelled or Event()
        self._last_measurement: tuple[int, float] | None = None
        self._step_seconds = 0.0

    @property
    def is_expired(self) -> bool:
        return self._cancelled.is_set() or self.remaining_seconds <= 0

    def reserve_seconds(self, seconds: float) -> None:
        """Expire `seconds` earlier, to leave time for work after the last step."""
        self.seconds -= seconds

    def estimate_remaining_steps(self, completed_steps: int) -> float:
        """Estimate how many more steps fit, at the speed measured between calls."""
        if not self.is_timed:
            return math.inf
        remaining, previous = self.remaining_seconds, self._last_measurement
        self._last_measurement = (completed_steps, remaining)
        if previous is None:
            return math.inf
        recent = (previous[1] - remaining) / max(1, completed_steps - previous[0])
        self._step_seconds = (recent + (self._step_seconds or recent)) / 2
        return max(remaining, 0.0) / max(self._step_seconds, 1e-9)


def measure_min_seconds(call: Callable[[], object]) -> float:
    """Return the minimum of several timings of `call`, since contention only increases them."""
    return min(timeit.repeat(call, number=1, repeat=TIMING_REPEAT_COUNT))
