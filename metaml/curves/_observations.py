"""Validation, binning and normalization of an observed learning curve."""

import numpy as np
from numpy.typing import ArrayLike

from metaml.curves._families import RECENT_TIME

MIN_POINTS = 3
MAX_POINTS = 16


def check_curve(x: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return x and y as float arrays. Raise ValueError unless they form a valid curve."""
    x, y = np.array(x, dtype=float), np.array(y, dtype=float)
    if x.ndim != 1 or x.shape != y.shape:
        raise ValueError(
            f"x and y must be 1-D and of equal length, got shapes {x.shape}, {y.shape}."
        )
    if len(x) < MIN_POINTS:
        raise ValueError(f"A forecast requires at least {MIN_POINTS} points, got {len(x)}.")
    if not (np.isfinite(x).all() and x[0] >= 0 and (np.diff(x) > 0).all()):
        raise ValueError("x must be finite, non-negative and strictly increasing.")
    if not np.isfinite(y).all():
        index = np.argmin(np.isfinite(y))
        raise ValueError(
            f"y must be finite, but is {y[index]} at x={x[index]:g}: the run has diverged, "
            "or a value is missing."
        )
    return x, y


def check_level(level: float) -> np.ndarray:
    """Validate `level`, and return the two quantiles that bound its central interval."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie strictly between 0 and 1, got {level}.")
    return np.array([1 - level, 1 + level]) / 2


class Observations:
    """A curve averaged into at most `MAX_POINTS` bins, so that inference has a bounded cost.

    The normalized curve increases as the score improves, has a range of 1 after `RECENT_TIME`, and
    ends at time `u = 1` and value 0. `remaining_range[i]` is its range from point i on.
    """

    def __init__(self, x: np.ndarray, y: np.ndarray, greater_is_better: bool) -> None:
        # The families are undefined at time 0, so zero-based x is shifted by one interval.
        self._x_offset = x[1] if x[0] == 0 else 0.0
        x = x + self._x_offset
        bins = np.arange(len(x))
        if len(x) > MAX_POINTS:
            edges = np.linspace(np.sqrt(x[0]), np.sqrt(x[-1]), MAX_POINTS + 1)[:-1]
            bins = np.unique(np.digitize(np.sqrt(x), edges), return_inverse=True)[1]
        self.counts = np.bincount(bins)
        times = np.bincount(bins, x) / self.counts
        values = y[-1] + np.bincount(bins, y - y[-1]) / self.counts

        self._last_time, self._last_value = times[-1], values[-1]
        self.u = times / times[-1]
        reversed_values = values[::-1]
        ranges = (np.maximum.accumulate(reversed_values) - np.minimum.accumulate(reversed_values))[
            ::-1
        ]
        self.recent_index = min(
            int(np.searchsorted(self.u, RECENT_TIME)), max(len(values) - MIN_POINTS, 0)
        )
        # A constant curve has a range of 0, so its magnitude is used as the scale.
        scale = max(ranges[self.recent_index], 1e-3 * ranges[0]) or abs(values[-1]) / 10 or 0.1
        self.scale = scale if greater_is_better else -scale
        self.values = (values - values[-1]) / self.scale
        self.remaining_range = ranges / scale

    def normalize_time(self, x: np.ndarray) -> np.ndarray:
        """Convert x to normalized time, clipped to the range where every family is finite."""
        return np.clip((x + self._x_offset) / self._last_time, self.u[0] / 100, 1e12)

    def denormalize_values(self, values: np.ndarray) -> np.ndarray:
        """Convert normalized values to the units of y."""
        return self._last_value + self.scale * values
