"""The last stage: build the ensemble, and record what the search found."""

from dataclasses import replace
from functools import partial

import numpy as np

from metaml.automl._interval_stage import fit_intervals
from metaml.automl._prepared_fit import PreparedFit
from metaml.engine import SchedulingPolicy, TrialHistory
from metaml.ensemble import Ensemble, EnsembleBuilder
from metaml.knowledge import PastTable, downsample_curve, summarize_predictions
from metaml.objectives.regression import RegressionObjective
from metaml.report import format_failure_causes
from metaml.results import FitResult, ObjectiveType, OutOfFoldPredictions

MIN_RELATIVE_GAIN = 1e-3  # on the baseline's loss, below which a model counts as constant


def build_result(
    fit: PreparedFit, objective: ObjectiveType, history: TrialHistory, policy: SchedulingPolicy
) -> tuple[FitResult[ObjectiveType], OutOfFoldPredictions]:
    is_overdue = partial(policy.should_skip_ensemble_tuning, policy.budget.elapsed_seconds)
    builder = EnsembleBuilder(history.pool, is_overdue, fit.max_latency_seconds)
    ensemble, score, diagnostics, predictions = builder.build()
    intervals = None
    if isinstance(objective, RegressionObjective):
        intervals = fit_intervals(
            fit.data, history.pool.rows, predictions, objective, policy.budget, fit.problem.seed
        )
    cv = fit.data.cv
    result = FitResult(
        fit.data.columns,
        objective,
        ensemble,
        fit.scorer.name,
        score,
        diagnostics,
        history.trials,
        fit.problem.prior.get_dataset_weights(),
        _create_dataset_record(fit, history),
        policy.budget.elapsed_seconds,
        cv.scheme,
        cv.reason,
        cv.time_column,
        fit.warm_start.training_row_hashes,
        fit.warm_start.cell_widths,
        intervals,
    )
    return result, OutOfFoldPredictions(history.pool.rows, predictions)


def describe_failures(fit: PreparedFit, history: TrialHistory, ensemble: Ensemble) -> list[str]:
    """Describe the failures that left the model worse than the user would assume."""
    messages, trial_count = [], len(history.trials)
    failed = [trial for trial in history.trials if trial.status == "failed"]
    if len(failed) > trial_count / 2:
        messages.append(
            f"{len(failed)} of {trial_count} trials failed:\n{format_failure_causes(failed)}"
        )
    for number, error in history.refit_errors.items():
        messages.append(f"The refit of trial {number} on all rows failed: {error}")
    is_refitted = any(history.pooled[member.trial].refits for member in ensemble.members)
    if fit.data.cv.is_time_ordered and not is_refitted:
        messages.append(
            "No member was refitted on all rows, so the model lacks the newest rows. "
            "Raise time_budget."
        )
    if _is_undertrained(fit, history):
        messages.append(
            "time_budget ended training before any model was better than a constant prediction "
            "on the validation rows. Raise time_budget."
        )
    return messages


def _is_undertrained(fit: PreparedFit, history: TrialHistory) -> bool:
    """Whether the best trial is about as poor as the baseline, and lacked steps or rows."""
    best = min((finished.trial for finished in history.pooled.values()), key=lambda t: t.loss)
    objective, rows = history.objective, history.pool.rows
    baseline = objective.predict_baseline(fit.data.dataset, len(rows))
    lacks_steps = best.curve.is_improving and best.curve.best_step > 1
    lacks_rows = best.train_row_count < fit.data.fold_shape.row_count
    return (
        history.is_timed
        and (lacks_steps or lacks_rows)
        and not history.has_stagnated
        and best.loss > (1 - MIN_RELATIVE_GAIN) * objective.compute_loss(baseline, rows)
    )


def _create_dataset_record(fit: PreparedFit, history: TrialHistory) -> PastTable:
    """Summarize the fit as a knowledge base stores it."""
    trials = [finished.trial for finished in history.pooled.values()]
    # An inherited model does not show what its candidate learns from this table alone.
    trials = [trial for trial in trials if not trial.candidate.is_inherited] or trials
    costs, pool = fit.problem.cost_model, history.pool
    predictions = [pool.entries[trial.number].predictions for trial in trials]
    return PastTable(
        "",
        "",
        dict(fit.problem.meta_features),
        [replace(trial.candidate, parent=None) for trial in trials],
        seconds=np.array([trial.fold_seconds for trial in trials]),
        cost_factors=np.array(
            [
                costs.compute_cost_factor(t.candidate, t.train_row_count, t.fold_seconds)
                for t in trials
            ]
        ),
        truncated=np.array([trial.train_row_count < costs.shape.row_count for trial in trials]),
        curves=np.array([downsample_curve(trial.curve) for trial in trials]),
        **summarize_predictions(predictions, pool.rows, history.objective),
    )
