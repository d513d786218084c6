"""`MetaAutoClassifier`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from sklearn.base import ClassifierMixin

from metaml._core.validation import check_index_alignment, check_row_count
from metaml.estimators._base import BaseAutoEstimator
from metaml.estimators._cost_matrix import check_cost_matrix
from metaml.estimators._threshold import (
    apply_threshold_to_rows,
    apply_threshold_to_summary,
    check_threshold,
    check_two_classes,
    remove_threshold,
)
from metaml.objectives.classification import (
    ClassificationObjective,
    choose_positive_class,
    encode_labels,
)
from metaml.objectives.classification._scoring import ClassificationScorer


@dataclass(eq=False, repr=False, kw_only=True)
class MetaAutoClassifier(ClassifierMixin, BaseAutoEstimator[ClassificationObjective]):
    """Searches for good pipelines within a time budget, and predicts with an ensemble of them.

    Parameters
    ----------
    time_budget : float or None, default=60.0
        Wall-clock seconds for all of `fit`. With None no decision reads a clock, and `random_state`
        fixes the model whatever `n_jobs` is, unless `max_latency_ms` is set.
    max_trials : int or None, default=None
        The maximum number of candidates. Whichever limit comes first ends the search.
    scoring : str or callable, default="neg_log_loss"
        A scikit-learn scorer, or its name.
    cv : "auto", int, splitter or list of splits, default="auto"
        "auto" chooses the validation scheme, and as many folds as there is time for.
    learners : list of str or Learner, or None, default=None
        The families to search; None for the default set.
    strategy : str, Search subclass or object, default="bayesian"
        The search strategy: "bayesian", "evolution", "controller", "progressive" or "random"; or
        your own, as a subclass of `metaml.search.Search` or an object with `ask` and `tell`.
    stopping : {"auto", "curve_ensemble", "regression", "halving", "patience"} or None
        The rule for early stopping and pruning.
    knowledge_base : "default", path, KnowledgeBase or None, default="default"
        The past results to start from; None for a cold start.
    max_latency_ms : float or None, default=None
        The maximum latency of predicting one row, on this machine.
    warm_start : bool, default=False
        Start from this model's last fit: from its configurations and, if that fit had
        `warm_start` too, from its trained models. Their rows are excluded from validation.
    checkpoint : path or None, default=None
        A directory in which finished trials are stored, and from which `fit` resumes.
    cluster : str, distributed.Client or None, default=None
        A Dask scheduler, whose workers then do the training.
    time_column : column name or None, default=None
        A column of dates or numbers. Enables forward validation on it, in any row order.
    column_kinds : dict or None, default=None
        Overrides the inferred kind of some columns, as in ``{"zip": "category"}``.
    text_encoder : str, path or None, default=None
        A static embedding model for text columns: a hub name or a directory.
    monotonic_cst : dict, array of shape (n_columns,) or None, default=None
        Monotonic constraints, as in ``{"income": -1}``: with 1 the prediction never decreases as
        the column increases, and with -1 it never increases. For a classifier, which must have two
        classes, the prediction is the probability of the positive class.
    store_rows : bool, default=False
        True lets neighbor and kernel models keep exact training rows instead of centroids. So does
        naming such a family in `learners`.
    pos_label : label or None, default=None
        The positive class in binary classification, for scorers such as "f1". By default it is the
        label 1, or else ``classes_[1]``; with `monotonic_cst`, always ``classes_[1]``.
    cost_matrix : array or DataFrame of shape (n_classes, n_classes), or None, default=None
        ``cost_matrix[true][predicted]``, in the order of `classes_`; a labeled data frame or a
        dict of dicts is matched by label. `predict` then minimizes the expected cost.
    n_jobs : int or None, default=-1
        Cores to use; -1 for all.
    random_state : int, RandomState or None, default=None
    verbose : "auto" or bool, default="auto"
        A progress bar; "auto" shows it in a terminal or a notebook.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    validation_score_ : float
        The ensemble's out-of-fold score, in `scoring`, on rows not used to fit its weights.
    validation_scheme_ : {"stratified", "grouped", "forward", "custom"}
        How rows were split for validation. None in a model saved in format version 1.
    oof_predictions_ : DataFrame
        The cross-fitted probabilities behind `validation_score_`, with a column for each class,
        indexed by the positions in X of the validated rows. It is never saved or pickled.
    decision_threshold_ : float
        Only for two classes: the probability of the positive class from which it is predicted.
    leaderboard_ : DataFrame
        A row for each trial: learner, params, origin, status, cause, score, seconds and weight.
    ensemble_ : Ensemble
        Its `members` and their `weights`.
    column_kinds_ : Series
        How each column was read, or why it was dropped.
    meta_features_ : Series
    nearest_tables_ : Series
        The weight that each table of the knowledge base had at the end of the search.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if all the column names are strings.
    """

    scoring: str | Callable[..., float] = "neg_log_loss"
    pos_label: Any = None
    cost_matrix: Any = None

    _user_threshold = cast(float | None, None)  # an annotation would make it a parameter

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities of shape (n_rows, n_classes), with columns in the order of `classes_`.

        `X` is a table, a dict, a list of dicts or a dict of columns, matched by name.
        """
        return self._fitted.predict(X, self.n_jobs)

    def predict(self, X: Any) -> np.ndarray:
        """Predict a class for each row, by the first of these rules that applies.

        1. The threshold of `set_decision_threshold`.
        2. The lowest expected cost, with `cost_matrix`.
        3. A rule tuned for `scoring`, if that uses labels.
        4. The most probable class.
        """
        class_indices = self._predict_class_indices(self._fitted.predict(X, self.n_jobs))
        return self.classes_[class_indices]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`, as for every scikit-learn classifier."""
        check_index_alignment(X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    def set_decision_threshold(self, threshold: float | None) -> Self:
        """Make `predict` give the positive class where its probability is `threshold` or more.

        It needs two classes, overrides `cost_matrix` and a tuned threshold, and leaves the
        probabilities unchanged. `validation_score_` and the report follow it. It is kept by `fit`,
        `save`, pickling and `clone`.

        Parameters
        ----------
        threshold : float or None
            From 0 to 1. None restores the rule that `fit` chose.
        """
        threshold = check_threshold(threshold)
        if self.__sklearn_is_fitted__():
            check_two_classes(threshold, self.classes_)
            self._apply_threshold(threshold)
        self._user_threshold = threshold
        return self

    @property
    def decision_threshold_(self) -> float:
        threshold = self._fitted.objective.get_threshold(self.ensemble_.decision_weights)
        if threshold is None:
            raise AttributeError(
                f"decision_threshold_ needs two classes, but the model has {len(self.classes_)}."
            )
        return threshold

    @property
    def classes_(self) -> np.ndarray:
        return self._fitted.objective.classes

    def _predict_class_indices(self, proba: np.ndarray) -> np.ndarray:
        return self._fitted.objective.predict_class_indices(proba, self.ensemble_.decision_weights)

    def _create_objective(
        self, y: Any, weights: np.ndarray, is_constrained: bool
    ) -> tuple[ClassificationObjective, np.ndarray]:
        classes, labels = encode_labels(y)
        check_row_count("y", labels, len(weights))
        counts = np.bincount(labels[weights > 0], minlength=len(classes))
        if np.count_nonzero(counts) < 2:
            raise ValueError(
                f"y has only one class ({classes[counts.argmax()]}) among the rows of nonzero "
                "weight, and a classifier needs two or more."
            )
        positive_index = choose_positive_class(
            self.scoring, self.pos_label, classes, counts, is_constrained
        )
        check_two_classes(self._user_threshold, classes)
        costs = check_cost_matrix(self.cost_matrix, classes)
        return ClassificationObjective(classes, positive_index, costs), labels

    def _store_result(self, *arguments: Any) -> None:
        super()._store_result(*arguments)
        self._apply_threshold(self._user_threshold)

    def _apply_threshold(self, threshold: float | None) -> None:
        result = remove_threshold(self._result)
        if hasattr(self, "_out_of_fold"):
            analysis = self._sample_size_analysis
            scorer = cast(ClassificationScorer, analysis.scorer)
            if threshold is not None:
                result = apply_threshold_to_rows(result, threshold, self._out_of_fold, scorer)
            scorer = scorer.replace_decision_rule(result.objective)
            self._sample_size_analysis = replace(analysis, result=result, scorer=scorer)
        elif threshold is not None:
            result = apply_threshold_to_summary(result, threshold, self.scoring)
        self._result = result

    def __sklearn_clone__(self) -> Self:
        return super().__sklearn_clone__().set_decision_threshold(self._user_threshold)
