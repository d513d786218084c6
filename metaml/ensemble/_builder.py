"""Build the final ensemble from the pool, and estimate its score by cross-fitting."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from metaml.data import ValidationSet, subsample_rows
from metaml.ensemble._fitted import Ensemble, Member
from metaml.ensemble._latency import prune_to_latency, select_within_latency
from metaml.ensemble._pool import Pool
from metaml.objectives import Calibrator, compute_relative_costs, select_best_option


@dataclass(frozen=True)
class _CombinerParameters:
    weights: np.ndarray
    contrasts: np.ndarray
    calibrator: Calibrator

    @property
    def member_indices(self) -> np.ndarray:
        """The models that have a weight or a contrast, by descending weight."""
        order = np.argsort(-self.weights, kind="stable")
        return order[(self.weights[order] > 0) | (self.contrasts[order] != 0)]

    def combine(self, predictions: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
        return self.calibrator.combine(
            (predictions[index][rows], float(self.weights[index]), float(self.contrasts[index]))
            for index in self.member_indices
        )


class BuiltEnsemble(NamedTuple):
    """All but `ensemble` are cross-fitted: no validation row takes part in its own prediction."""

    ensemble: Ensemble
    score: float
    diagnostics: Any
    predictions: np.ndarray


class EnsembleBuilder:
    """`max_latency_seconds` limits the time that all members together take for one row."""

    def __init__(
        self, pool: Pool, is_expired: Callable[[], bool], max_latency_seconds: float | None = None
    ) -> None:
        self._pool, self._is_expired, self._max_latency = pool, is_expired, max_latency_seconds
        self._rows, self._objective, self._scorer = pool.rows, pool.objective, pool.scorer
        self._config, self._entries = pool.config, pool.eligible_entries
        self._predictions = [entry.predictions for entry in self._entries]
        self._projections = np.array([entry.projections for entry in self._entries])
        self._families = np.array([entry.member.learner for entry in self._entries])
        self._latencies = np.array([entry.latency_seconds for entry in self._entries])
        self._costs = np.array([entry.prediction_cost for entry in self._entries])

    def build(self) -> BuiltEnsemble:
        rows, scorer, all_rows = self._rows, self._scorer, np.arange(len(self._rows))
        parameters = loss_parameters = self._fit_parameters(all_rows, self._config.max_final_rows)
        if scorer.tunes_mixture and len(rows) >= self._config.small_validation_rows:
            parameters = self._adjust_weights_for_scorer(parameters, all_rows)
        in_sample = parameters.combine(self._predictions, all_rows)
        decision_weights = scorer.tune_decision_weights(in_sample, rows, self._is_expired)

        predictions = self._cross_fit(adjusts_weights=parameters is not loss_parameters)
        row_decision_weights = scorer.cross_fit_decision_weights(
            predictions, rows, self._is_expired
        )
        if self._is_expired():  # their tuning was cut short
            row_decision_weights = decision_weights
        score = scorer(predictions, rows, row_decision_weights)
        scorer.check_score(score)
        diagnostics = self._objective.compute_diagnostics(predictions, rows, row_decision_weights)
        ensemble = Ensemble(
            self._create_members(parameters), parameters.calibrator, decision_weights
        )
        return BuiltEnsemble(ensemble, score, diagnostics, predictions)

    def _cross_fit(self, adjusts_weights: bool) -> np.ndarray:
        """Predict each validation row with an ensemble that was selected on the other rows."""
        unbiased = [self._pool.get_cross_fitted_predictions(entry) for entry in self._entries]
        predictions = np.empty_like(self._predictions[0])
        for held_out in self._rows.split_for_cross_fitting():
            fitted_rows = np.flatnonzero(~held_out)
            parameters = self._fit_parameters(fitted_rows, self._config.max_cross_fitting_rows)
            if adjusts_weights:
                parameters = self._adjust_weights_for_scorer(parameters, fitted_rows)
            predictions[held_out] = parameters.combine(unbiased, held_out)
        return predictions

    def _create_members(self, parameters: _CombinerParameters) -> list[Member]:
        indices, members = parameters.member_indices, []
        relative_costs = compute_relative_costs(self._costs, parameters.weights)
        for index in indices:
            weight, contrast = float(parameters.weights[index]), float(parameters.contrasts[index])
            member = replace(self._entries[index].member, weight=weight, contrast=contrast)
            rate = self._config.models_per_influence / np.sqrt(relative_costs[index])
            members.append(member.limit_pipelines(max(1, round(rate * member.influence))))
        if self._max_latency is None:
            return members
        return prune_to_latency(members, self._latencies[indices], self._max_latency)

    def _subsample(self, rows: np.ndarray, max_rows: int) -> tuple[np.ndarray, ValidationSet]:
        strata = self._objective.get_strata(self._rows.labels[rows])
        indices, weights = subsample_rows(strata, self._rows.weights[rows], max_rows)
        return rows[indices], replace(self._rows.take(rows[indices]), weights=weights)

    def _fit_parameters(self, rows: np.ndarray, max_rows: int) -> _CombinerParameters:
        objective, config = self._objective, self._config
        indices, sample = self._subsample(rows, max_rows)
        projections = self._projections.take(indices, 1)
        models = self._select_models(projections, sample.weights)
        weights, contrasts = np.zeros((2, len(projections)))
        weights[models] = objective.fit_regularized_weights(
            projections[models], sample.weights, self._families[models], self._costs[models]
        )

        output_count = max(objective.output_count, config.combiner_output_count)
        max_rows = max_rows * config.combiner_output_count // output_count
        indices, sample = self._subsample(rows, max(config.min_combiner_rows, max_rows))
        predictions = [self._predictions[model].take(indices, 0) for model in models]
        if self._pool.is_constrained:  # a contrast can reverse a member's monotonic direction
            mixture = np.tensordot(weights[models], predictions, 1)
            calibrator = objective.fit_calibrator(mixture, sample)
        else:
            relative_costs = compute_relative_costs(self._costs, weights)[models]
            calibrator, contrasts[models] = objective.fit_combiner(
                predictions, weights[models], sample, relative_costs
            )
        return _CombinerParameters(weights, contrasts, calibrator)

    def _select_models(self, projections: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
        if self._max_latency is None:
            return np.arange(len(projections))
        return select_within_latency(
            self._objective.fit_greedy_weights(projections, row_weights),
            self._objective.compute_row_losses(projections) @ row_weights,
            self._latencies,
            self._max_latency,
            self._config.spare_latency_fraction,
        )

    def _adjust_weights_for_scorer(
        self, parameters: _CombinerParameters, rows: np.ndarray
    ) -> _CombinerParameters:
        """Shift weight toward the best-scoring trial, if that raises the score on `rows`."""
        scores = np.nan_to_num([entry.score for entry in self._entries], nan=-np.inf)
        if self._max_latency is not None:
            scores[parameters.weights == 0] = -np.inf
        direction = np.eye(len(scores))[scores.argmax()] - parameters.weights
        shifted = [
            replace(parameters, weights=parameters.weights + fraction * direction)
            for fraction in self._config.weight_shifts
        ]
        scored_rows = self._rows.take(rows)
        return select_best_option(
            [parameters, *shifted],
            lambda option: self._scorer(option.combine(self._predictions, rows), scored_rows),
            self._is_expired,
        )
