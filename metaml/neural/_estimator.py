"""The base class of `NeuralClassifier` and `NeuralRegressor`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from metaml._core.validation import check_sample_weight
from metaml.objectives.regression import TargetScaler

from ._columns import find_levels, split_columns
from ._core import Array
from ._early_stopping import train_with_early_stopping
from ._recipe import Recipe, check_count
from ._reptile import TaskData, run_reptile
from ._start import Start, check_columns, get_column_names
from ._trainer import Trainer

_RECIPE_PARAMETERS = ("width", "depth", "dropout", "optimizer", "learning_rate", "weight_decay",
              "schedule", "batch_size", "epochs")  # fmt: skip
_VALIDATION_FOLD_COUNT = 5
_MAX_VALIDATION_ROWS = 10_000


class EncodedTarget(NamedTuple):
    """`y` as the labels that `Trainer` takes, with what decodes them."""

    labels: Array
    loss: str
    classes: Array  # empty for regression
    scaler: TargetScaler | None = None  # only for regression
    matches_start: bool = False  # whether the output layer of `start` predicts these labels


@dataclass(eq=False, repr=False)
class NeuralEstimator(BaseEstimator, ABC):
    """Trains and averages networks. `NeuralClassifier` documents the parameters."""

    _default_recipe = Recipe()

    recipe: Recipe | None = None
    _: KW_ONLY
    width: int | None = None
    depth: int | None = None
    dropout: float | None = None
    optimizer: str | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    schedule: str | None = None
    batch_size: int | None = None
    epochs: int | None = None
    n_members: int = 5
    patience: int | None = 5
    start: Start | None = None
    adapted_layers: int | None = None
    keep_optimizer_state: bool = False
    random_state: int | np.random.RandomState | None = None

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train the members. Raises `DivergedError` if the training of one diverges."""
        recipe = self._resolve_recipe()
        start = self.start
        if start:
            check_columns(X, start.columns, "start")
        levels = start.levels if start else find_levels(X)
        numbers, categories = split_columns(X, levels)
        validate_data(self, X, y, skip_check_array=True)
        target = self._encode_target(y, sample_weight, start)
        labels = target.labels
        check_consistent_length(numbers, labels)
        weights = check_sample_weight(sample_weight, len(labels))
        rng = np.random.default_rng(self._draw_seed())

        results = []
        for member_index, (train_rows, validation_rows) in enumerate(
            _create_splits(target, weights, self.n_members, rng)
        ):
            trainer = Trainer(
                recipe,
                numbers[train_rows],
                categories[train_rows],
                [len(column_levels) for column_levels in levels.values()],
                labels[train_rows],
                len(target.classes),
                weights[train_rows],
                seed=int(rng.integers(2**63)),
                loss=target.loss,
                start=start.networks[member_index % len(start.networks)] if start else None,
                same_classes=target.matches_start,
                adapted_layers=self.adapted_layers,
            )
            encoded = trainer.encode(numbers[validation_rows], categories[validation_rows])
            results.append(
                train_with_early_stopping(
                    trainer,
                    encoded,
                    labels[validation_rows],
                    weights[validation_rows],
                    self.patience,
                    self.keep_optimizer_state,
                )
            )
        self._store_target(target)
        self.recipe_, self._levels = recipe, levels
        self._columns = get_column_names(X)
        self.networks_ = [network for network, _ in results]
        self.validation_losses_ = [losses for _, losses in results]
        return self

    def as_start(self) -> Start:
        """Return the fitted networks, as the `start` of another estimator."""
        check_is_fitted(self, "networks_")
        return Start(
            self.networks_,
            self._columns,
            self._levels,
            getattr(self, "classes_", np.empty(0)),
            getattr(self, "target_scaler_", None),
        )

    def meta_learn(
        self, tasks: Iterable[tuple[Any, ArrayLike]], *, rounds: int = 300, steps: int = 8
    ) -> Start:
        """Return a `start` for few-shot learning of similar tasks, trained with Reptile.

        Parameters
        ----------
        tasks : iterable of (X, y)
            Tables with the same columns. A label must have the same meaning in every table.
        rounds, steps : int
            Each round trains on one task for `steps` steps, and moves the start toward the result.
        """
        recipe, tasks = self._resolve_recipe(), list(tasks)
        if not tasks:
            raise ValueError("tasks must hold one or more pairs (X, y), but is empty.")
        columns = get_column_names(tasks[0][0])
        for X, y in tasks:
            check_columns(X, columns, "the first task")
            check_consistent_length(X, y)
        levels = find_levels(pd.concat([pd.DataFrame(X) for X, _ in tasks]))
        target = self._encode_target(np.concatenate([np.asarray(y) for _, y in tasks]), None, None)
        labels = np.split(target.labels, np.cumsum([len(X) for X, _ in tasks])[:-1])
        network = run_reptile(
            recipe,
            [
                TaskData(*split_columns(X, levels), y)
                for (X, _), y in zip(tasks, labels, strict=True)
            ],
            [len(column_levels) for column_levels in levels.values()],
            len(target.classes),
            loss=target.loss,
            rounds=rounds,
            steps=steps,
            seed=self._draw_seed(),
        )
        return Start([network], columns, levels, target.classes, target.scaler)

    @abstractmethod
    def _encode_target(
        self, y: ArrayLike, sample_weight: ArrayLike | None, start: Start | None
    ) -> EncodedTarget:
        """Validate and encode `y`, with the encoding of `start` if that suits it."""

    @abstractmethod
    def _store_target(self, target: EncodedTarget) -> None:
        """Set the fitted attribute that decodes predictions."""

    def _predict_outputs(self, X: Any) -> Array:
        """Return the mean prediction of the members, of shape (rows, outputs)."""
        check_is_fitted(self, "networks_")
        if not isinstance(X, pd.DataFrame):
            X = check_array(X, dtype=object if self._levels else None, ensure_all_finite=False)
        validate_data(self, X, reset=False, skip_check_array=True)
        columns = split_columns(X, self._levels)
        return np.mean([network.predict_outputs(*columns) for network in self.networks_], axis=0)

    def _draw_seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _resolve_recipe(self) -> Recipe:
        """Validate the parameters, and return the recipe with the overrides applied."""
        check_count("n_members", self.n_members)
        check_count("patience", self.patience, optional=True)
        if not isinstance(self.start, Start | None):
            raise ValueError(
                f"start must come from as_start() or meta_learn(), but is {self.start!r}."
            )
        if self.adapted_layers is not None and self.start is None:
            raise ValueError("adapted_layers requires start, or the frozen layers stay random.")
        if not isinstance(self.recipe, Recipe | None):
            raise ValueError(f"recipe must be a Recipe or None, but is {self.recipe!r}.")
        overrides = {
            name: value for name in _RECIPE_PARAMETERS if (value := getattr(self, name)) is not None
        }
        default_recipe = self.start.networks[0].recipe if self.start else self._default_recipe
        return replace(self.recipe or default_recipe, **overrides)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _create_splits(
    target: EncodedTarget, weights: Array, split_count: int, rng: np.random.Generator
) -> list[tuple[Array, Array]]:
    """Return `split_count` stratified pairs of training and validation row indices.

    Rows of zero weight are excluded. The only row of a class is always a training row.
    """
    labels = target.labels
    splits: list[tuple[Array, Array]] = []
    while len(splits) < split_count:
        rows = rng.permutation(np.flatnonzero(weights))
        strata = labels[rows] if len(target.classes) else np.zeros(len(rows), np.intp)
        eligible_rows = rows[np.bincount(strata)[strata] > 1]
        eligible_rows = eligible_rows[np.argsort(labels[eligible_rows], kind="stable")]
        stride = max(_VALIDATION_FOLD_COUNT, len(eligible_rows) // _MAX_VALIDATION_ROWS)
        for fold in range(min(_VALIDATION_FOLD_COUNT, split_count - len(splits))):
            validation_rows = eligible_rows[fold::stride]
            splits.append(
                (
                    np.setdiff1d(rows, validation_rows),
                    validation_rows if len(validation_rows) else rows,
                )
            )
    return splits
