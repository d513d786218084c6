"""Predicts the gains of candidates from recorded datasets, weighted by their similarity."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from metaml._core.trials import Candidate, Curve, Task
from metaml.knowledge._base import KnowledgeBase
from metaml.knowledge._dataset_record import LOSS_OFFSET
from metaml.knowledge._residual_products import ResidualProducts
from metaml.knowledge._similarity import compute_dataset_distances
from metaml.objectives.classification import softmax

KNOWLEDGE_BASE_ORIGIN = "knowledge base"
EVIDENCE_WEIGHT_PER_TRIAL = 0.6
MAX_GREEDY_STEPS = 6
# A fit uses only the nearest datasets and their best-ranked candidates, however large the base.
MAX_RECORDS, MAX_CANDIDATES = 160, 140
CURVE_RECORD_COUNT = 2


class MetaLearningPrior:
    """A distribution over recorded datasets: a prior from meta-features, updated by each trial.

    It uses only the datasets of `task`. `loss_offset` is that of the current dataset.
    """

    def __init__(
        self,
        base: KnowledgeBase,
        features: Mapping[str, float],
        is_usable: Callable[[Candidate], bool],
        task: Task = "classification",
        loss_offset: float = LOSS_OFFSET,
    ) -> None:
        self.loss_offset, tables = loss_offset, base.get_tables(task)
        record_distances = (
            compute_dataset_distances(tables, features, base.get_relevance(task))
            if tables
            else np.zeros(0)
        )
        nearest = np.sort(np.argsort(record_distances, kind="stable")[:MAX_RECORDS])
        self._records = [tables[index] for index in nearest]
        self._record_offsets = np.array([r.loss_offset for r in self._records], "f4")[:, None]
        self._log_prior = -record_distances[nearest]
        self._observed_log_losses: dict[int, float] = {}
        self.candidates = [
            replace(c, origin=KNOWLEDGE_BASE_ORIGIN) for c in self._select_candidates(is_usable)
        ]
        self._index_by_key = {
            candidate.key: index for index, candidate in enumerate(self.candidates)
        }
        self._align_records()

    def _select_candidates(self, is_usable: Callable[[Candidate], bool]) -> list[Candidate]:
        """Return the usable candidates; if there are too many, those that rank best."""
        candidate_by_key = {c.key: c for record in self._records for c in record.candidates}
        if len(candidate_by_key) > MAX_CANDIDATES:
            rank_scores: Counter[str] = Counter()
            for record, weight in zip(self._records, self.weights, strict=True):
                for rank, index in enumerate(np.argsort(record.losses), start=1):
                    rank_scores[record.candidates[index].key] += weight / rank
            candidate_by_key = {key: candidate_by_key[key] for key, _ in rank_scores.most_common()}
        return list(islice(filter(is_usable, candidate_by_key.values()), MAX_CANDIDATES))

    def _align_records(self) -> None:
        """Align the records' losses and cost factors with `candidates`."""
        shape = len(self._records), len(self.candidates)
        self._log_losses, self._log_cost_factors = np.full((2, *shape), np.nan)
        # Each record's index of each candidate, and of the baseline last. The baseline also
        # substitutes for a candidate that a record lacks.
        record_indices = np.empty((shape[0], shape[1] + 1), np.intp)
        for index, record in enumerate(self._records):
            record_indices[index] = len(record.candidates)
            destinations = np.array([self._index_by_key.get(c.key, -1) for c in record.candidates])
            sources = np.flatnonzero(destinations >= 0)
            destinations = destinations[sources].astype(np.intp)
            record_indices[index, destinations] = sources
            self._log_losses[index, destinations] = np.log(
                record.losses[sources] + record.loss_offset
            )
            self._log_cost_factors[index, destinations] = np.log(record.cost_factors[sources])
        self._products = ResidualProducts(self._records, record_indices)

    def record_loss(self, candidate: Candidate, loss: float) -> None:
        """Record the `loss` of `candidate` on the current dataset."""
        if (index := self._index_by_key.get(candidate.key)) is not None and np.isfinite(loss):
            self._observed_log_losses[index] = np.log(loss + self.loss_offset)

    @property
    def weights(self) -> np.ndarray:
        """The posterior weight of each recorded dataset, given the meta-features and the trials."""
        if not self._records:
            return np.zeros(0)
        log_weights = self._log_prior
        if len(self._observed_log_losses) > 1:
            # Datasets differ in difficulty, so compare only differences between candidates.
            observed = np.array(list(self._observed_log_losses.values()))
            recorded_losses = np.ma.masked_invalid(
                self._log_losses[:, list(self._observed_log_losses)]
            )
            differences = observed - recorded_losses
            mean_errors = abs(differences - differences.mean(axis=1, keepdims=True)).mean(axis=1)
            mean_errors = mean_errors.filled(observed.std()) + 0.2 * observed.std() + 0.005
            evidence_weight = EVIDENCE_WEIGHT_PER_TRIAL * min(len(observed) - 1, 6)
            log_weights = log_weights - evidence_weight * np.log(mean_errors)
        return softmax(log_weights[None])[0]

    def get_dataset_weights(self) -> dict[str, float]:
        """Return the weight of each recorded dataset by name, highest first."""
        weights = self.weights
        return {
            self._records[index].name: float(weights[index])
            for index in np.argsort(-weights, kind="stable")
        }

    def predict_cost_factors(self) -> dict[str, float]:
        """Return the expected cost factor of each candidate, by key."""
        factors = np.exp(self._average_over_records(self._log_cost_factors))
        return dict(zip(self._index_by_key, factors, strict=True))

    def predict_regrets(self) -> np.ndarray:
        """Return the expected logarithm of each candidate's loss over the best candidate's."""
        best = np.fmin.reduce(self._log_losses, axis=1, keepdims=True, initial=np.inf)
        return self._average_over_records(self._log_losses - best)

    def get_scaled_curves(self, learner: str, best_loss: float) -> list[tuple[Candidate, Curve]]:
        """Return a family's learning curves on the nearest datasets, scaled to `best_loss`."""
        scaled_curves = []
        for record in (
            self._records[index] for index in np.argsort(-self.weights)[:CURVE_RECORD_COUNT]
        ):
            pairs = [
                (candidate, record.get_curve(index))
                for index, candidate in enumerate(record.candidates)
                if candidate.learner == learner and candidate.key in self._index_by_key
            ]
            pairs = [(candidate, curve) for candidate, curve in pairs if curve.steps]
            scale = best_loss / (min((c.losses[-1] for _, c in pairs), default=1.0) + 1e-9)
            scaled_curves += [
                (candidate, Curve(curve.steps, [scale * loss for loss in curve.losses]))
                for candidate, curve in pairs
            ]
        return scaled_curves

    def predict_gains(self, ensemble: list[Candidate]) -> np.ndarray:
        """Return each candidate's expected relative decrease of the loss of `ensemble`."""
        members = [self._index_by_key[c.key] for c in ensemble if c.key in self._index_by_key]
        candidate_losses = self._products.squared_norms
        record_indices = np.arange(len(candidate_losses))
        member_products = np.array([self._products.get_products(index) for index in members])
        # For each dataset, the inner product of the ensemble's residuals with each candidate's, and
        # with its own.
        cross_products, loss = self._products.get_products(-1), candidate_losses[:, -1]
        for _ in range(min(len(members), MAX_GREEDY_STEPS) + (len(members) > 1)):
            losses, steps = _run_line_search(
                loss, cross_products[:, members], candidate_losses[:, members]
            )
            best = losses.argmin(axis=1)
            step = steps[record_indices, best][:, None]
            cross_products = (1 - step) * cross_products + step * member_products[
                best, record_indices
            ]
            loss = losses[record_indices, best]
        losses, _ = _run_line_search(loss, cross_products[:, :-1], candidate_losses[:, :-1])
        offsets = self._record_offsets
        return self.weights @ np.log((loss[:, None] + offsets) / (losses + offsets))

    def _average_over_records(self, values: np.ndarray) -> np.ndarray:
        weights = (self.weights[:, None] + 1e-12) * ~np.isnan(values)
        return np.nansum(weights * values, axis=0) / weights.sum(axis=0)


def _run_line_search(
    loss: np.ndarray, cross_products: np.ndarray, candidate_losses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest squared error between an ensemble and each candidate, and its step."""
    slope = loss[:, None] - cross_products
    curvature = loss[:, None] - 2 * cross_products + candidate_losses
    steps = np.clip(slope / np.maximum(curvature, 1e-9), 0, 1)
    return np.maximum(loss[:, None] - 2 * steps * slope + steps**2 * curvature, 0), steps
