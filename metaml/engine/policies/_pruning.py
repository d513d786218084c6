"""Prune trials by their results on the first fold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from metaml._core.trials import Status
from metaml.curves import Stop
from metaml.engine._config import PruningConfig
from metaml.engine._history import TrialHistory
from metaml.engine._job import FoldResult
from metaml.engine._running_trial import RunningTrial
from metaml.ensemble import Incumbent

# These rules end a run that has converged. The others end a run that cannot reach the threshold.
CONVERGENCE_RULES = ("overfitting", "patience", "diverged")


class PruningDecision(NamedTuple):
    status: Status = "complete"  # "complete" lets the trial continue
    cause: str = ""
    estimated_loss: float = np.nan  # on all folds


def compute_loss_threshold(
    best_loss: float, baseline_loss: float, config: PruningConfig, margin_scale: float = 1.0
) -> float:
    """Return the highest loss at which a model tends to improve an ensemble led by `best_loss`."""
    gain = max(baseline_loss - best_loss, config.min_relative_gain * best_loss)
    margin = min(config.margin_of_loss * best_loss, config.margin_of_gain * gain)
    return best_loss + margin_scale * margin


def compare_with_incumbent(
    result: FoldResult,
    incumbent: Incumbent | None,
    history: TrialHistory,
    time_fraction: float | None,
    config: PruningConfig,
) -> PruningDecision:
    """End a trial whose loss is high, unless it would improve the ensemble.

    `time_fraction` is the fraction of the remaining time that its other folds take. The required
    improvement grows with it, and None disables pruning.
    """
    if incumbent is None:
        return PruningDecision()
    objective, rows, stop = history.objective, history.first_fold, result.stop
    best_loss = incumbent.compute_best_loss(rows)
    all_folds_ratio = incumbent.best_loss / max(best_loss, 1e-9)
    forecast = stop.forecast if stop else None
    if result.predictions is None:
        assert stop is not None
        return PruningDecision(
            "stopped", _describe_stop(stop), (forecast or np.nan) * all_folds_ratio
        )

    predictions = _calibrate_predictions(result.predictions, history)
    loss = objective.compute_loss(predictions, rows)
    estimated_loss = min(loss, forecast or loss) * all_folds_ratio
    gains = objective.compute_mixture_gains(
        objective.project(predictions, rows.labels),
        incumbent.ensemble_projections[: len(rows)],
        config.max_required_weight
        * min((time_fraction or 0.0) / config.max_weight_time_fraction, 1.0),
    )
    if np.average(gains, weights=rows.weights) > 0:
        return PruningDecision(estimated_loss=estimated_loss)
    if stop and stop.rule not in CONVERGENCE_RULES:
        return PruningDecision("stopped", _describe_stop(stop), estimated_loss)
    scale = config.first_fold_margin_scale
    threshold = compute_loss_threshold(best_loss, history.baseline_loss, config, scale)
    if time_fraction is not None and loss > threshold:
        cause = f"loss {loss:.4g} on the first fold, against {best_loss:.4g}"
        return PruningDecision("pruned", cause, estimated_loss)
    return PruningDecision(estimated_loss=estimated_loss)


def rank_by_ensemble_weight(
    trials: Sequence[RunningTrial], history: TrialHistory, min_weight: float
) -> list[RunningTrial]:
    """Return the trials that an ensemble on the first fold would use, by descending weight."""
    objective, rows, projections = history.objective, history.first_fold, []
    for trial in trials:
        predictions = trial.results[0].predictions
        assert predictions is not None
        projections.append(
            objective.project(_calibrate_predictions(predictions, history), rows.labels)
        )
    families = np.array([trial.candidate.learner for trial in trials])
    weights = objective.fit_regularized_weights(
        np.array(projections, np.float32), rows.weights, families, np.ones(len(trials))
    )
    return [trials[index] for index in np.argsort(-weights) if weights[index] >= min_weight]


def _calibrate_predictions(predictions: np.ndarray, history: TrialHistory) -> np.ndarray:
    return history.objective.fit_calibrator(predictions, history.first_fold).apply(predictions)


def _describe_stop(stop: Stop) -> str:
    forecast = "" if stop.forecast is None else f", forecasting a loss of {stop.forecast:.4g}"
    return f"stopped by {stop.rule}{forecast}"
