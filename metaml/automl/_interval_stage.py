"""The last stage of a regression: conformalize intervals on the out-of-fold residuals."""

from contextlib import closing
from typing import NamedTuple

import numpy as np

from metaml._core.clock import TimeBudget
from metaml.data import Dataset, Table, TrainingData, ValidationSet, sample_row_indices
from metaml.engine import EarlyStopping, Job, LocalExecutor
from metaml.ensemble import (
    IntervalModel,
    ResidualDistribution,
    compute_coverage_by_width,
    fit_residual_distribution,
    mix_scales,
    select_scale_features,
)
from metaml.learners import FittedPipeline, resolve_learners
from metaml.objectives.regression import RegressionObjective
from metaml.search import SearchSpace

MIN_SCALE_ROWS, MAX_SCALE_ROWS, MAX_SCALE_COLUMNS = 60, 6000, 20
SCALE_LEARNER = "lightgbm"
SCALE_PARAMS = {"num_leaves": 8, "learning_rate": 0.15}
MAX_RELATIVE_RESIDUAL = 10.0
MIN_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS = 0.08, 0.5
CONSTANT_WEIGHTS = (1.0, 0.5, 0.2, 0.03)
# The constant's weight is tuned for this interval, which is also the one that the report shows.
TUNED_LEVELS = np.array([0.05, 0.95])


class _ScaleFit(NamedTuple):
    pipelines: list[FittedPipeline]
    out_of_fold: np.ndarray


def fit_intervals(
    data: TrainingData,
    rows: ValidationSet,
    predictions: np.ndarray,
    objective: RegressionObjective,
    budget: TimeBudget,
    seed: int,
) -> IntervalModel:
    """`predictions` are the ensemble's cross-fitted ones, for the validation `rows`."""
    indices = sample_row_indices(len(rows), MAX_SCALE_ROWS)
    rows, predictions = rows.take(indices), objective.clip_predictions(predictions[indices])
    residuals = rows.labels - predictions[:, 0]
    order = np.argsort(data.source_indices)
    table = data.dataset.table.take(
        order[np.searchsorted(data.source_indices, rows.source_indices, sorter=order)]
    )
    number_indices = _select_numbers(table, np.abs(residuals))
    features = select_scale_features(table, number_indices, predictions)
    fit = _fit_scale_models(features, np.abs(residuals), rows, budget, seed)

    def fit_distribution(constant_weight: float) -> tuple[ResidualDistribution, np.ndarray]:
        """Return the distribution, and its interval for each residual."""
        scales = mix_scales(fit.out_of_fold, constant_weight)
        distribution = fit_residual_distribution(residuals, scales, rows.weights)
        return distribution, distribution.predict_residuals(scales, TUNED_LEVELS)

    def compute_pinball_loss(constant_weight: float) -> float:
        errors = residuals[:, None] - options[constant_weight][1]
        return float(rows.weights @ (errors * (TUNED_LEVELS - (errors < 0))).sum(axis=1))

    weights = CONSTANT_WEIGHTS if fit.pipelines else (1.0,)
    options = {weight: fit_distribution(weight) for weight in weights}
    weight = min(options, key=compute_pinball_loss)
    distribution, bounds = options[weight]
    return IntervalModel(
        fit.pipelines if weight < 1 else [],
        number_indices,
        weight,
        distribution,
        compute_coverage_by_width(bounds[:, 0], bounds[:, 1], residuals, rows.weights),
    )


def _select_numbers(table: Table, sizes: np.ndarray) -> np.ndarray:
    """Select the columns whose values, or distances from the mean, correlate most with `sizes`."""
    if table.numbers.shape[1] <= MAX_SCALE_COLUMNS:
        return np.arange(table.numbers.shape[1])
    rows = sample_row_indices(len(table), 1000)
    values, centered = (
        np.nan_to_num(table.numbers[rows]).astype(float),
        sizes[rows] - sizes[rows].mean(),
    )
    values -= values.mean(axis=0)
    scores = [
        np.abs(centered @ part) / (part.std(axis=0) + 1e-30) for part in (values, np.abs(values))
    ]
    return np.sort(np.argsort(-np.maximum(*scores), kind="stable")[:MAX_SCALE_COLUMNS])


def _fit_scale_models(
    features: Table,
    sizes: np.ndarray,
    rows: ValidationSet,
    budget: TimeBudget,
    seed: int,
) -> _ScaleFit:
    """Predict the relative size of each residual from the other half of the rows."""
    constant = _ScaleFit([], np.ones(len(rows)))
    if len(rows) < MIN_SCALE_ROWS or not np.ptp(sizes):
        return constant
    labels = np.minimum(sizes / sizes.mean(), MAX_RELATIVE_RESIDUAL)
    objective = RegressionObjective.create_unscaled("poisson")
    strata = objective.get_strata(labels)
    dataset = Dataset(
        features, labels, rows.weights, 0, rows.inner_fold_ids, loss="poisson", label_bins=strata
    )
    half = np.any(rows.split_for_cross_fitting()[::2], axis=0)
    splits = [(np.flatnonzero(mask), np.flatnonzero(~mask)) for mask in (half, ~half)]
    learners = resolve_learners([SCALE_LEARNER], task="regression")
    params = SearchSpace(learners).get_default_candidate(SCALE_LEARNER, SCALE_PARAMS).params
    timeout = None
    if budget.is_timed:
        timeout = float(
            np.clip(budget.remaining_seconds / 2, MIN_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS)
        )
    with closing(LocalExecutor(dataset, splits, len(splits))) as executor:
        jobs = [
            Job(
                learners[SCALE_LEARNER],
                params,
                objective,
                fold,
                seed,
                len(rows),
                timeout,
                early_stopping=EarlyStopping("patience"),
            )
            for fold in range(len(splits))
        ]
        results = [future.result() for future in [executor.submit(job) for job in jobs]]
    pipelines, out_of_fold = [], np.empty(len(rows))
    for result, (_, valid) in zip(results, splits, strict=True):
        if result.pipeline is None or result.predictions is None:
            return constant
        pipelines.append(result.pipeline)
        out_of_fold[valid] = result.predictions[:, 0]
    return _ScaleFit(pipelines, out_of_fold)
