"""`CurveEnsemble`: Bayesian learning-curve extrapolation."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from metaml.curves._families import FAMILIES
from metaml.curves._forecast import Diagnostics, Forecast
from metaml.curves._observations import Observations, check_curve, check_level
from metaml.curves._prior import load_prior

MIN_WALKERS = 16
MIN_STEPS = 4


class CurveEnsemble:
    """Extrapolate a partial learning curve, with prediction intervals.

    The model is a non-negative weighted sum of the eleven curve families of Domhan et al. (2015),
    minus an overfitting term. emcee samples its posterior under priors fitted to real curves.

    Parameters
    ----------
    greater_is_better : bool, default=True
        True for a score that rises, False for a loss that falls. The scale of y is arbitrary.
    random_state : int, numpy.random.Generator or None, default=None
        Seed of the sampler.
    kind : {"any", "boosting", "annealed", "rows", "regression_boosting", \
"regression_annealed"}, default="any"
        The prior: generic, or specific to the validation loss of boosting, the validation loss
        of a network with learning-rate decay, or a score against training-set size. The
        last two kinds are for a squared error, and "boosting" and "annealed" for a log loss.
    n_walkers : int, default=128
        Number of parallel MCMC chains.
    n_steps : int, default=108
        MCMC steps per chain after tempering. `partial_fit` runs a third as many.

    Attributes
    ----------
    weights_ : dict of str to float
        Posterior mean fraction of the curve's recent improvement by family. The values sum to 1.
    noise_ : float
        Posterior median of the observation noise's standard deviation, in the units of y.
    diagnostics_ : Diagnostics
        Acceptance rate, effective sample size and R-hat. If not `converged`, increase `n_steps`.

    Examples
    --------
    >>> epochs = np.arange(1, 26)
    >>> model = CurveEnsemble(random_state=0).fit(epochs, 0.9 - 0.4 / np.sqrt(epochs))
    >>> ((low, high),) = model.predict_interval([100])
    >>> bool(low < 0.86 < high)
    True
    """

    def __init__(
        self,
        greater_is_better: bool = True,
        random_state: int | np.random.Generator | None = None,
        *,
        kind: str = "any",
        n_walkers: int = 128,
        n_steps: int = 108,
    ) -> None:
        self.greater_is_better = greater_is_better
        self.random_state = random_state
        self.kind = kind
        self.n_walkers = n_walkers
        self.n_steps = n_steps
        self._forecast: Forecast | None = None

    def fit(self, x: ArrayLike, y: ArrayLike) -> Self:
        """Sample the posterior given scores `y` at increasing `x` (steps, epochs or rows)."""
        if self.n_walkers < MIN_WALKERS or self.n_steps < MIN_STEPS:
            raise ValueError(
                f"The sampler requires n_walkers >= {MIN_WALKERS} and n_steps >= {MIN_STEPS}, "
                f"got {self.n_walkers} and {self.n_steps}."
            )
        self._rng = np.random.default_rng(self.random_state)
        return self._sample_posterior(x, y, previous=None)

    def partial_fit(self, x: ArrayLike, y: ArrayLike) -> Self:
        """Append observations and continue the chains, which is faster than `fit`."""
        if self._forecast is None:
            return self.fit(x, y)
        return self._sample_posterior(np.append(self._x, x), np.append(self._y, y), self._forecast)

    def _sample_posterior(self, x: ArrayLike, y: ArrayLike, previous: Forecast | None) -> Self:
        self._x, self._y = check_curve(x, y)
        curve = Observations(self._x, self._y, self.greater_is_better)
        self._forecast = Forecast(
            curve, load_prior(self.kind), self.n_walkers, self.n_steps, self._rng, previous
        )
        return self

    @property
    def _fitted_forecast(self) -> Forecast:
        if self._forecast is None:
            raise AttributeError("This CurveEnsemble is not fitted yet: call fit(x, y) first.")
        return self._forecast

    @property
    def weights_(self) -> dict[str, float]:
        weights = self._fitted_forecast.parameters.weights
        return dict(zip(FAMILIES, (weights / weights.sum(0)).mean(1).tolist(), strict=True))

    @property
    def noise_(self) -> float:
        curve, noise = self._fitted_forecast.curve, self._fitted_forecast.parameters.noise
        return float(np.median(noise) * abs(curve.scale) * np.sqrt(curve.counts.mean()))

    @property
    def diagnostics_(self) -> Diagnostics:
        return self._fitted_forecast.compute_diagnostics()

    def sample(self, x: ArrayLike) -> np.ndarray:
        """Return posterior predictive scores of shape `(*x.shape, n_samples)`.

        Each sample is one curve.
        """
        x = np.asarray(x, dtype=float)
        if not (np.isfinite(x) & (x >= 0)).all():
            raise ValueError(f"x must be finite and non-negative, got {x}.")
        samples = self._fitted_forecast.sample_paths(x.ravel())
        return samples.reshape(*x.shape, samples.shape[1])

    def predict(self, x: ArrayLike) -> np.ndarray:
        """Return the median forecast at each x."""
        return np.median(self.sample(x), axis=-1)

    def predict_interval(self, x: ArrayLike, level: float = 0.9) -> np.ndarray:
        """Return the lower and upper bound of the central `level` interval at each x."""
        return np.moveaxis(np.quantile(self.sample(x), check_level(level), axis=-1), 0, -1)

    def probability_of_beating(self, value: float, x: ArrayLike) -> np.ndarray:
        """Return the probability that the score is better than `value` at each x."""
        if np.isnan(value):
            raise ValueError("value must not be NaN.")
        samples = self.sample(x)
        return (samples > value if self.greater_is_better else samples < value).mean(axis=-1)
