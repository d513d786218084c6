"""Early-stopping rules. None reads a clock, so decisions are deterministic given a seed."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, pairwise

import numpy as np

from metaml.curves._ensemble import CurveEnsemble
from metaml.curves._records import FinishedRun, FloatSequence, Progress, Stop
from metaml.curves._regression import MIN_RUNS, SequentialRegressor

# CPU time of one CurveEnsemble forecast with the stoppers' sampler settings.
FORECAST_SECONDS = 0.02
MIN_POINTS = 4
NOISE_WINDOW_POINTS = 10


def _find_window_start(steps: FloatSequence, end_index: int, step: float, min_points: int) -> int:
    """Return the last index at or before `step` and at least `min_points` before `end_index`.

    The result is negative if there is no such index.
    """
    return min(bisect_right(steps, step) - 1, end_index - min_points)


def _estimate_noise(losses: FloatSequence) -> float:
    """Return the largest loss decrease after the first increase, or 0 if there is none."""
    decreases = (earlier - later for earlier, later in pairwise(losses))
    return max([0.0, *dropwhile(lambda decrease: decrease >= 0, decreases)])


@dataclass
class PatienceStopper:
    """Stops a run that diverges, overfits, or has a relative improvement below `min_gain`.

    Improvement is measured over the last `window` fraction of the steps, and over at least
    `min_steps` steps and `min_points` points. An annealed run stops only if its loss has stayed
    above its best by more than `annealed_noise_factor` times its recent noise.
    """

    window: float = 0.15
    min_steps: int = 12
    min_points: int = 3
    min_gain: float = 3e-4
    annealed_noise_factor: float = 2.0

    def __post_init__(self) -> None:
        self._best_losses: list[float] = []

    def check(self, progress: Progress) -> Stop | None:
        """Return the reason to stop the run, or None to continue."""
        steps, losses = progress.steps, progress.losses
        if len(steps) != len(losses):
            raise ValueError(f"Got {len(steps)} steps but {len(losses)} losses.")
        for loss in losses[len(self._best_losses) :]:
            if not math.isfinite(loss):
                return Stop("diverged")
            self._best_losses.append(min([loss, *self._best_losses[-1:]]))
        if len(steps) < MIN_POINTS or steps[-1] >= progress.horizon:
            return None
        return self._check_convergence(progress) or self._check_pruning(progress)

    def _check_convergence(self, progress: Progress) -> Stop | None:
        steps, losses, best_loss = progress.steps, progress.losses, self._best_losses[-1]
        window_steps = max(self.window * steps[-1], self.min_steps)
        start_index = _find_window_start(
            steps, len(steps) - 1, steps[-1] - window_steps, self.min_points
        )
        if start_index < 0:
            return None
        improvement = self._best_losses[start_index] - best_loss
        if improvement > self.min_gain * abs(best_loss):
            return None
        if progress.annealed:
            # Plateaus are normal at a high learning rate, so require a sustained increase.
            best_index = self._best_losses.index(best_loss)
            noise_start_index = max(min(best_index, len(losses) - NOISE_WINDOW_POINTS), 0)
            noise = _estimate_noise(losses[noise_start_index:])
            increase = min(losses[start_index + 1 :]) - best_loss
            return Stop("overfitting") if increase > self.annealed_noise_factor * noise else None
        return Stop("overfitting" if improvement == 0 else "patience")

    def _check_pruning(self, progress: Progress) -> Stop | None:
        """Compare the run with the loss threshold or with other runs. Subclasses override this."""
        return None

    def _get_unmet_threshold(self, progress: Progress) -> float | None:
        """Return `progress.bar` if it is set and the best loss is above it, otherwise None."""
        is_unmet = progress.bar is not None and self._best_losses[-1] > progress.bar
        return progress.bar if is_unmet else None


@dataclass
class _GeometricIntervalStopper(PatienceStopper):
    """A stopper that evaluates again only after the step count grows by `interval_factor`."""

    interval_factor: float = 1.5
    _next_evaluation_step: float = field(default=0.0, init=False)

    def _schedule_evaluation(self, progress: Progress) -> bool:
        """Return whether an evaluation is due and, if it is, schedule the next one."""
        if progress.steps[-1] < self._next_evaluation_step:
            return False
        self._next_evaluation_step = self.interval_factor * progress.steps[-1]
        return True


def _interpolate_best_loss(run: FinishedRun | Progress, steps: FloatSequence) -> np.ndarray:
    return np.interp(steps, run.steps, np.fmin.accumulate(run.losses))


@dataclass
class HalvingStopper(PatienceStopper):
    """Asynchronous successive halving: only the best `1 / eta` of runs pass each rung."""

    finished: Sequence[FinishedRun] = ()
    eta: float = 3.0
    rungs: int = 2
    _rungs_passed: int = field(default=0, init=False)

    def _check_pruning(self, progress: Progress) -> Stop | None:
        rung_step = progress.horizon / self.eta ** (self.rungs - self._rungs_passed)
        if progress.steps[-1] < rung_step:
            return None
        self._rungs_passed += 1
        other_losses = [
            _interpolate_best_loss(run, [progress.steps[-1]])[0] for run in self.finished
        ]
        better_count = sum(loss < self._best_losses[-1] for loss in other_losses)
        promoted_count = math.ceil((len(other_losses) + 1) / self.eta)
        return Stop("halving") if better_count >= promoted_count else None


@dataclass
class SequentialRegressionStopper(_GeometricIntervalStopper):
    """Stops a run that a regression on finished runs predicts will miss the loss threshold."""

    finished: Sequence[FinishedRun] = ()
    settings: FloatSequence = ()
    min_probability: float = 0.05

    def _check_pruning(self, progress: Progress) -> Stop | None:
        loss_threshold = self._get_unmet_threshold(progress)
        if (
            loss_threshold is None
            or len(self.finished) < MIN_RUNS
            or not self._schedule_evaluation(progress)
        ):
            return None
        prefix_steps = np.linspace(0, progress.steps[-1], 5)[1:]
        steps = [*prefix_steps, progress.horizon]
        curves = np.array([_interpolate_best_loss(run, steps) for run in self.finished])
        is_finite = np.isfinite(curves).all(axis=1)
        if is_finite.sum() < MIN_RUNS:
            return None
        settings = np.array([run.settings for run in self.finished])
        model = SequentialRegressor("least_squares", greater_is_better=False)
        model.fit(curves[is_finite], settings[is_finite])
        prefix = _interpolate_best_loss(progress, prefix_steps)
        probability = model.probability_of_beating(loss_threshold, prefix, self.settings)[0]
        if probability >= self.min_probability:
            return None
        return Stop("regression", min(float(model.predict(prefix, self.settings)[0]), prefix[-1]))


@dataclass
class CurveEnsembleStopper(_GeometricIntervalStopper):
    """Stops a run that `CurveEnsemble` predicts will miss the loss threshold."""

    seed: int | None = None
    min_probability: float = 0.05
    annealed_warmup_fraction: float = 0.1
    slope_window: float = 0.3
    # A squared error often falls fast and then has a long tail, which its early decay rate hides.
    # A network's is also noisier than a log loss while the learning rate is high.
    regression_max_decay_rate: float = 1.0
    regression_warmup_fraction: float = 0.25

    def _is_warming_up(self, progress: Progress) -> bool:
        is_regression = progress.task == "regression"
        fraction = (
            self.regression_warmup_fraction if is_regression else self.annealed_warmup_fraction
        )
        warmup_steps = fraction * progress.horizon if progress.annealed else 0
        return progress.steps[-1] <= max(warmup_steps, self.min_steps)

    def _check_pruning(self, progress: Progress) -> Stop | None:
        loss_threshold = self._get_unmet_threshold(progress)
        if loss_threshold is None or self._is_warming_up(progress):
            return None
        # Skip the forecast if half the extrapolated gain reaches the threshold. This also protects
        # slowly starting curves, which are rare in the prior's training data.
        conservative_loss = self._best_losses[-1] - self._extrapolate_gain(progress) / 2
        if conservative_loss <= loss_threshold or not self._schedule_evaluation(progress):
            return None
        best_losses = np.minimum(self._sample_best_losses(progress), self._best_losses[-1])
        if np.mean(best_losses <= loss_threshold) >= self.min_probability:
            return None
        return Stop("curve_ensemble", max(float(np.median(best_losses)), 0.0))

    def _extrapolate_gain(self, progress: Progress) -> float:
        """Extrapolate the loss decrease up to the horizon.

        The decrease per unit of log(step) is assumed to keep decaying at its recent rate.
        """
        steps, best_losses, fraction = progress.steps, self._best_losses, 1 - self.slope_window
        middle_index = _find_window_start(steps, len(steps) - 1, fraction * steps[-1], 1)
        first_index = _find_window_start(steps, middle_index, fraction * steps[middle_index], 1)
        if first_index < 0 or steps[first_index] <= 0:
            return math.inf
        previous_interval = math.log(steps[middle_index] / steps[first_index])
        latest_interval = math.log(steps[-1] / steps[middle_index])
        previous_slope = (best_losses[first_index] - best_losses[middle_index]) / previous_interval
        latest_slope = (best_losses[middle_index] - best_losses[-1]) / latest_interval
        if latest_slope == 0:
            return 0.0
        # A negative rate means acceleration in log(step); -1 is a constant gain per step.
        decay_rate = -1.0
        if previous_slope:
            log_ratio = math.log(previous_slope / latest_slope)
            decay_rate = max(2 * log_ratio / (previous_interval + latest_interval), -1)
        if progress.task == "regression":
            decay_rate = min(decay_rate, self.regression_max_decay_rate)
        remaining_interval = math.log(progress.horizon / steps[-1])
        if decay_rate == 0:
            return latest_slope * remaining_interval
        return latest_slope * (-math.expm1(-decay_rate * remaining_interval) / decay_rate)

    def _sample_best_losses(self, progress: Progress) -> np.ndarray:
        """Return posterior samples of the minimum loss between now and the horizon."""
        kind = "annealed" if progress.annealed else "boosting"
        kind = f"regression_{kind}" if progress.task == "regression" else kind
        model = CurveEnsemble(False, self.seed, kind=kind, n_walkers=32, n_steps=24)
        model.fit(progress.steps, progress.losses)
        return model.sample(np.geomspace(progress.steps[-1], progress.horizon, 5)[1:]).min(axis=0)


@dataclass
class AutoStopper(CurveEnsembleStopper):
    """Extrapolates in closed form, and runs MCMC only for uncertain, expensive runs.

    A run stops if it would miss the loss threshold even after improving by `gain_factor` times its
    extrapolated gain plus a `tolerance` fraction of its loss. An uncertain run gets a forecast if
    its remaining training time exceeds `min_cost_ratio` times `FORECAST_SECONDS`.
    """

    gain_factor: float = 1.1
    tolerance: float = 0.001
    annealed_tolerance: float = 0.1
    min_cost_ratio: float = 40.0

    def _check_pruning(self, progress: Progress) -> Stop | None:
        loss_threshold = self._get_unmet_threshold(progress)
        if loss_threshold is None or self._is_warming_up(progress):
            return None
        best_loss, gain = self._best_losses[-1], self._extrapolate_gain(progress)
        tolerance = self.tolerance
        if progress.annealed:
            tolerance += self.annealed_tolerance * (1 - progress.steps[-1] / progress.horizon)
        if best_loss - self.gain_factor * gain - tolerance * abs(best_loss) > loss_threshold:
            return Stop("extrapolation", max(best_loss - gain, 0.0))
        is_uncertain = best_loss - gain / 2 - tolerance * abs(best_loss) > loss_threshold
        if is_uncertain and progress.seconds_left > self.min_cost_ratio * FORECAST_SECONDS:
            return super()._check_pruning(progress)
        return None


STOPPING_RULES = ("auto", "curve_ensemble", "regression", "halving", "patience")
Stopper = PatienceStopper


def make_stopper(
    name: str,
    seed: int | None,
    finished: Sequence[FinishedRun] = (),
    *,
    settings: FloatSequence = (),
) -> Stopper:
    """Create the stopper for one run. Call its `check(progress)` after each validation.

    Parameters
    ----------
    name : {"auto", "curve_ensemble", "regression", "halving", "patience"}
        Every rule also stops a run that diverges, overfits or no longer improves.
    seed : int or None
        Seed of the forecasts.
    finished : sequence of FinishedRun
        Earlier runs of the same learner on the same rows, for "regression" and "halving".
    settings : sequence of float
        This run's hyperparameters, encoded like those of `finished`.
    """
    match name:
        case "auto":
            return AutoStopper(seed=seed)
        case "curve_ensemble":
            return CurveEnsembleStopper(seed=seed)
        case "regression":
            return SequentialRegressionStopper(finished=tuple(finished), settings=settings)
        case "halving":
            return HalvingStopper(finished=tuple(finished))
        case "patience":
            return PatienceStopper()
    raise ValueError(f"stopping must be one of {STOPPING_RULES}, got {name!r}.")
