"""Sample-size estimation: extrapolate a score against the number of training rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from metaml._core.plots import create_axes
from metaml.curves._ensemble import CurveEnsemble
from metaml.curves._observations import check_curve, check_level

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GRID_POINTS = 200


@dataclass(frozen=True)
class RowsNeeded:
    """An estimate of the training rows required to reach a target score.

    Attributes
    ----------
    target, level : float
        The requested score, and the coverage probability of the intervals.
    rows, low, high : float
        Median and interval of the rows needed; `inf` where `grid[-1]` rows do not suffice.
    probability : float
        The probability that `grid[-1]` rows suffice.
    sizes, scores : ndarray
        The measured points.
    grid, forecast, interval : ndarray
        Row counts, the median score at each, and its lower and upper bounds.
    """

    target: float
    level: float
    rows: float
    low: float
    high: float
    probability: float
    sizes: np.ndarray
    scores: np.ndarray
    grid: np.ndarray
    forecast: np.ndarray
    interval: np.ndarray

    def score_at(self, rows: float) -> tuple[float, float, float]:
        """Return the median score and its lower and upper bounds at `rows` training rows."""
        if not self.grid[0] <= rows <= self.grid[-1]:
            raise ValueError(f"rows must be {self.grid[0]:g} to {self.grid[-1]:g}, got {rows}.")
        median, low, high = (
            float(np.interp(rows, self.grid, scores))
            for scores in (self.forecast, *self.interval.T)
        )
        return median, low, high

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Plot the measured scores, the forecast and the target. Requires the `plot` extra."""
        if ax is None:
            ax = create_axes()
        ax.fill_between(self.grid, *self.interval.T, alpha=0.2, label=f"{self.level:.0%} interval")
        ax.plot(self.grid, self.forecast, label="forecast")
        ax.plot(self.sizes, self.scores, "ko", label="measured")
        ax.axhline(self.target, color="gray", linestyle="--", label="target")
        if np.isfinite(self.rows):
            ax.axvline(self.rows, color="gray", linestyle=":", label=f"{self.rows:,.0f} rows")
        ax.set(xscale="log", xlabel="training rows", ylabel="score")
        ax.legend()
        return ax


def rows_needed(
    sizes: ArrayLike,
    scores: ArrayLike,
    target: float,
    *,
    greater_is_better: bool = True,
    perfect: float | None = None,
    level: float = 0.9,
    max_growth: float = 100.0,
    random_state: int | None = None,
) -> RowsNeeded:
    """Estimate the rows required to reach `target`, from `scores` measured at `sizes` rows.

    Forecasts extend to `max_growth` times the largest size, and are clipped at `perfect`, the best
    possible score. At least three increasing sizes are required; five or more that double each time
    are recommended.
    """
    sizes, scores = check_curve(sizes, scores)
    if sizes[0] <= 0:
        raise ValueError(f"sizes must be positive, got {sizes[0]:g}.")
    if not np.isfinite(target):
        raise ValueError(f"target must be finite, got {target}.")
    if not 1 <= max_growth < np.inf:
        raise ValueError(f"max_growth must be finite and at least 1, got {max_growth}.")
    low, high = check_level(level)
    model = CurveEnsemble(greater_is_better, random_state, kind="rows").fit(sizes, scores)
    grid = np.geomspace(sizes[0], max_growth * sizes[-1], GRID_POINTS)
    samples = model.sample(grid)
    if perfect is not None:
        samples = (
            np.minimum(samples, perfect) if greater_is_better else np.maximum(samples, perfect)
        )
    reached = samples >= target if greater_is_better else samples <= target
    required_rows = np.where(reached.any(axis=0), np.ceil(grid[reached.argmax(axis=0)]), np.inf)
    rows, min_rows, max_rows = np.quantile(
        required_rows, [0.5, low, high], method="inverted_cdf"
    ).tolist()
    quantiles = np.quantile(samples, [0.5, low, high], axis=1)
    probability = float(np.isfinite(required_rows).mean())
    return RowsNeeded(
        target,
        level,
        rows,
        min_rows,
        max_rows,
        probability,
        sizes,
        scores,
        grid,
        quantiles[0],
        quantiles[1:].T,
    )
