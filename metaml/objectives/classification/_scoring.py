"""The user's `scoring`, applied to stored class probabilities."""

import copy
import inspect
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer

from metaml.data import ValidationSet
from metaml.objectives._base import select_best_option
from metaml.objectives._scoring import SklearnScorer
from metaml.objectives.classification._positive_class import ASYMMETRIC_SCORERS
from metaml.objectives.classification._probabilities import log_loss, normalize_rows
from metaml.objectives.classification._roc import compute_roc_auc, count_by_rank
from metaml.objectives.classification._thresholds import list_decision_weights

if TYPE_CHECKING:
    from metaml.objectives.classification._objective import ClassificationObjective

ROW_AVERAGED_SCORERS = ("neg_log_loss", "neg_brier_score", "accuracy")
ROW_AVERAGED_SUFFIXES = ("_micro", "_weighted")
THRESHOLD_CALL_COUNT = 50  # while the ensemble is built


class _PrecomputedClassifier(ClassifierMixin, BaseEstimator):
    """Gives a scikit-learn scorer predictions that were made earlier."""

    def __init__(
        self, classes: np.ndarray, proba: np.ndarray, predict_indices: Callable[[], np.ndarray]
    ) -> None:
        self.classes = self.classes_ = classes
        self.proba, self.predict_indices = proba, predict_indices
        self.was_predict_called = False

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.proba

    def predict(self, X: Any) -> np.ndarray:
        self.was_predict_called = True
        return self.classes_[self.predict_indices()]


class ClassificationScorer(SklearnScorer):
    """Implements `Scorer`. It is tried on the `probe` rows, so that it fails before training."""

    def __init__(
        self,
        scoring: str | Callable[..., float],
        objective: "ClassificationObjective",
        get_feature_rows: Callable[[np.ndarray], Any],
        probe: ValidationSet,
    ) -> None:
        super().__init__(scoring, get_feature_rows, example="roc_auc")
        self._objective = objective
        classes, positive_index = objective.classes, objective.positive_index
        name, is_named = self.name, isinstance(scoring, str)
        self.averages_rows = name in ROW_AVERAGED_SCORERS or name.endswith(ROW_AVERAGED_SUFFIXES)
        self._is_log_loss = scoring == "neg_log_loss"
        self._is_binary_auc = scoring == "roc_auc" and len(classes) == 2
        self._swaps_classes = is_named and name in ASYMMETRIC_SCORERS and positive_index == 0
        self._scorer, self._classes = _resolve_scorer(scoring, classes, positive_index)
        self.uses_labels, self._probe_score = False, 0.0
        if not (self._is_log_loss or self._is_binary_auc):
            self._try_scorer(probe)
        # Weights chosen by AUC gave a lower test AUC than those chosen by log loss.
        follows_loss = self._is_log_loss or name.startswith("roc_auc")
        self.tunes_mixture = not (follows_loss or self.uses_labels)

    def __call__(
        self, predictions: np.ndarray, rows: ValidationSet, decision_weights: Any = 1.0
    ) -> float:
        if self._is_log_loss:
            return -log_loss(predictions, rows.labels, rows.weights)
        proba = normalize_rows(predictions.astype(np.float64))
        if self._is_binary_auc:
            return compute_roc_auc(*count_by_rank(proba[:, 1], rows.labels == 1, rows.weights)[1:])
        try:
            return self._call_scorer(self._create_classifier(proba, decision_weights), rows)
        except ValueError:
            # Scorers of probabilities reject a column for a class that these rows lack.
            present = np.unique(rows.labels)
            if len(present) == len(self._classes):
                raise
        if len(present) < 2:
            return np.nan
        proba = normalize_rows(proba[:, present] + 1e-12)
        classifier = _PrecomputedClassifier(self._classes[present], proba, lambda: proba.argmax(1))
        return self._call_scorer(classifier, rows)

    def replace_decision_rule(self, objective: "ClassificationObjective") -> "ClassificationScorer":
        """Return a copy that predicts labels by the costs or the threshold of `objective`."""
        scorer = copy.copy(self)
        scorer._objective = objective
        return scorer

    @property
    def _tunes_decision_weights(self) -> bool:
        return self.uses_labels and not self._objective.has_fixed_decision_rule

    def check_validation_rows(self, rows: ValidationSet) -> None:
        """Raise if no predictions for `rows` could have a meaningful score."""
        if not self.averages_rows and not np.ptp(rows.labels):
            raise ValueError(
                f"scoring={self.name!r} is undefined, because the scored rows have only one class. "
                "A class needs two distinct rows to be validated, and in forward validation a row "
                "among the newest. Add rows, or use scoring='neg_log_loss'."
            )
        if np.isnan(self._probe_score):
            self.check_score(self(self._draw_probabilities(len(rows)), rows))

    def _count_ensemble_calls(self) -> int:
        if self._is_log_loss or self._is_binary_auc:
            return 0
        return (
            THRESHOLD_CALL_COUNT
            if self._tunes_decision_weights
            else super()._count_ensemble_calls()
        )

    def tune_decision_weights(
        self, predictions: np.ndarray, rows: ValidationSet, is_expired: Callable[[], bool]
    ) -> np.ndarray:
        if not self._tunes_decision_weights:
            return np.ones(predictions.shape[1])
        options = list_decision_weights(predictions, rows.labels, rows.weights)
        return select_best_option(
            options, lambda option: self(predictions, rows, option), is_expired
        )

    def cross_fit_decision_weights(
        self, predictions: np.ndarray, rows: ValidationSet, is_expired: Callable[[], bool]
    ) -> np.ndarray:
        weights = np.ones(predictions.shape)
        if self._tunes_decision_weights:
            half = np.any(rows.split_for_cross_fitting()[::2], axis=0)
            for tuned in (~half, half):
                weights[~tuned] = self.tune_decision_weights(
                    predictions[tuned], rows.take(tuned), is_expired
                )
        return weights

    def _try_scorer(self, probe: ValidationSet) -> None:
        classifier = self._create_classifier(self._draw_probabilities(len(probe)), 1.0)
        try:
            self._probe_score = self._call_scorer(classifier, probe)
        except (ValueError, TypeError, AttributeError) as error:
            raise ValueError(
                f"scoring={self.name!r} cannot score these {len(self._classes)} classes: {error}"
            ) from error
        self.uses_labels = classifier.was_predict_called

    def _draw_probabilities(self, row_count: int) -> np.ndarray:
        return np.random.default_rng(0).dirichlet(np.ones(len(self._classes)), row_count)

    def _create_classifier(
        self, proba: np.ndarray, decision_weights: Any
    ) -> _PrecomputedClassifier:
        predict_indices = partial(self._objective.predict_class_indices, proba, decision_weights)
        if self._swaps_classes:  # the named scorers take the label 1 as positive
            return _PrecomputedClassifier(
                self._classes, proba[:, ::-1], lambda: 1 - predict_indices()
            )
        return _PrecomputedClassifier(self._classes, proba, predict_indices)

    def _call_scorer(self, classifier: _PrecomputedClassifier, rows: ValidationSet) -> float:
        labels = 1 - rows.labels if self._swaps_classes else rows.labels
        return self._score_estimator(classifier, rows, self._classes[labels])


def _resolve_scorer(
    scoring: Any, classes: np.ndarray, positive_index: int | None
) -> tuple[Callable[..., float], np.ndarray]:
    """Return the scikit-learn scorer, and the class labels to give it."""
    scorer = get_scorer(scoring)
    if (metric := getattr(scorer, "_score_func", None)) is None:
        return scorer, classes
    if isinstance(scoring, str):
        # Indices are faster, and only regression metrics depend on the values of labels.
        return scorer, classes if metric.__module__.endswith("regression") else np.arange(
            len(classes)
        )
    if positive_index is not None and "pos_label" in inspect.signature(metric).parameters:
        scorer = copy.copy(scorer)
        scorer._kwargs = scorer._kwargs | {"pos_label": classes.tolist()[positive_index]}
    return scorer, classes
