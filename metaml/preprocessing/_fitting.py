"""Fits the preprocessing steps that a candidate's parameters specify, in order.

Columns with a monotonic constraint come first. Every step keeps them there and preserves the order
of their values, and no feature is generated from them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from metaml._core.trials import Params
from metaml.data import Dataset, Table
from metaml.preprocessing._categories import (
    CategorySelector,
    OrdinalEncoder,
    fit_category_remapper,
    fit_one_hot_encoder,
    impute_complete_categories,
)
from metaml.preprocessing._constraints import create_constraint_steps
from metaml.preprocessing._features import (
    fit_arithmetic_features,
    fit_feature_selector,
    fit_kernel_features,
    fit_polynomial_features,
    fit_projection,
    fit_projection_appender,
)
from metaml.preprocessing._scaling import fit_complete_column_imputer, fit_imputer, fit_scaler
from metaml.preprocessing._space import InputRequirements, count_selected_columns
from metaml.preprocessing._sparse import SparseToDenseReducer, fit_sparse_filter, fit_sparse_reducer
from metaml.preprocessing._target_encoding import TargetEncoder, fit_target_encoding
from metaml.preprocessing._target_transform import (
    TargetTransform,
    fit_target_transform,
    select_smearing_indices,
)
from metaml.preprocessing._text import TextScorer, fit_text_scorer

# After target encoding, categorical columns with more levels are dropped to limit overfitting.
MAX_KEPT_LEVELS = 32
PROJECTIONS = ("pca", "agglomeration", "kernel")


class Step(Protocol):
    def transform(self, table: Table) -> Table: ...


def apply_steps(steps: Sequence[Step], table: Table) -> Table:
    for step in steps:
        table = step.transform(table)
    return table


@dataclass
class PreprocessingResult:
    """The preprocessed training rows, and the fitted steps that transform new rows."""

    dataset: Dataset
    steps: list[Step] = field(default_factory=list)
    # Multiplying probabilities by these undoes class balancing.
    prior_correction: np.ndarray | None = None
    target_transform: TargetTransform | None = None
    # Preprocessed training rows with untransformed labels, for `target_transform.fit_smearing`.
    smearing_rows: Dataset | None = None

    @property
    def table(self) -> Table:
        return self.dataset.table

    @property
    def numeric_column_count(self) -> int:
        return self.table.numbers.shape[1]

    @property
    def constrained_count(self) -> int:
        return len(self.dataset.directions)

    @property
    def has_column_pairs(self) -> bool:
        """Whether there are enough unconstrained numeric columns to generate features from."""
        return self.numeric_column_count - self.constrained_count > 1

    def add_step(self, step: Step, out_of_fold: Table | None = None) -> None:
        self.steps.append(step)
        table = step.transform(self.table) if out_of_fold is None else out_of_fold
        self.dataset = self.dataset.with_table(table)


def fit_preprocessing(
    dataset: Dataset, requirements: InputRequirements, params: Params, seed: int
) -> PreprocessingResult:
    result = PreprocessingResult(dataset)
    if dataset.is_regression:
        result.target_transform, result.dataset = fit_target_transform(dataset, params["target"])
    if requirements.uses_source:
        return result
    for step in create_constraint_steps(dataset):
        result.add_step(step)
    _reduce_columns(result, requirements, params)
    if requirements.supports_missing and result.numeric_column_count:
        # The step changes no training row.
        result.steps.append(fit_complete_column_imputer(result.table))
    if params["features"] == "arithmetic" and result.has_column_pairs:
        result.add_step(fit_arithmetic_features(result.dataset))
    _encode_categories(result, requirements, params["encoding"])
    if not requirements.supports_missing:
        result.add_step(fit_imputer(result.table, params["imputation"]))
    if requirements.requires_scaling:
        # In float32, a smooth clip reverses the order of some large values.
        clips_smoothly = not result.constrained_count
        result.add_step(fit_scaler(result.table, params["scaling"], clips_smoothly))
    if result.table.level_counts and (
        params["encoding"] == "one_hot" or requirements.requires_scaling
    ):
        result.add_step(fit_one_hot_encoder(result.table, requirements.supports_sparse))
    if result.has_column_pairs:
        _construct_features(result, requirements, params, seed)
    if result.target_transform is not None:
        indices = select_smearing_indices(dataset, result.target_transform)
        if indices is not None:
            result.smearing_rows = dataset.with_table(result.table).take(indices)
    elif params["balancing"] == "weights":
        _balance_classes(result)
    return result


def are_steps_reusable(steps: Sequence[Step]) -> bool:
    """Return False if applying `steps` to their training rows would leak those rows' labels."""
    return not any(
        isinstance(step, TargetEncoder | SparseToDenseReducer | TextScorer) for step in steps
    )


def _reduce_columns(
    result: PreprocessingResult, requirements: InputRequirements, params: Params
) -> None:
    if requirements.grid:
        result.add_step(requirements.grid)
    keeps_sparse = requirements.supports_sparse and params["features"] not in PROJECTIONS
    if result.table.text is not None:
        selects_ngrams = not requirements.requires_scaling and params["encoding"] in (
            "one_hot",
            "crosses",
        )
        result.add_step(*fit_text_scorer(result.dataset, keeps_sparse, selects_ngrams))
    if result.table.sparse is not None:
        if keeps_sparse:
            result.add_step(fit_sparse_filter(result.dataset))
        else:
            result.add_step(*fit_sparse_reducer(result.dataset, requirements.max_columns))
    leading_count = requirements.grid.size if requirements.grid else result.constrained_count
    count = min(result.numeric_column_count - leading_count, requirements.max_columns)
    if params["features"] == "select":
        count = count_selected_columns(count, params["share"])
    elif params["features"] == "agglomeration":
        count = min(count, 1000)  # it compares every pair of columns
    if leading_count + count < result.numeric_column_count:
        result.add_step(fit_feature_selector(result.dataset, count, leading_count))


def _encode_categories(
    result: PreprocessingResult, requirements: InputRequirements, encoding: str
) -> None:
    if encoding in ("target", "crosses"):
        step, table = fit_target_encoding(result.dataset, crosses=encoding == "crosses")
        if not step.pairs.size and not table.level_counts:
            return
        result.add_step(step, table)
        low_cardinality_columns = np.flatnonzero(np.array(table.level_counts) <= MAX_KEPT_LEVELS)
        result.add_step(CategorySelector(low_cardinality_columns))
    if result.table.level_counts:
        remapper = fit_category_remapper(result.table)
        # A tree has no branch for a missing value that it was not trained on. In a one-hot
        # encoding that is scaled, all zeros are neutral.
        if not requirements.requires_scaling:
            result.add_step(impute_complete_categories(remapper, result.dataset))
        elif remapper.level_counts != result.table.level_counts:
            result.add_step(remapper)
    keeps_categories = (
        encoding == "one_hot" or requirements.requires_scaling or requirements.supports_categories
    )
    if result.table.level_counts and (encoding == "ordinal" or not keeps_categories):
        result.add_step(OrdinalEncoder())


def _construct_features(
    result: PreprocessingResult, requirements: InputRequirements, params: Params, seed: int
) -> None:
    kind = params["features"]
    if kind == "polynomial":
        result.add_step(fit_polynomial_features(result.dataset))
    elif kind == "kernel":
        if not result.constrained_count:  # the kernel would replace the constrained columns
            result.add_step(fit_kernel_features(result.dataset, requirements.store_rows, seed))
    elif kind in PROJECTIONS:
        fit = fit_projection if requirements.requires_scaling else fit_projection_appender
        retained_fraction = params.get("share", 1.0)
        result.add_step(fit(result.table, kind, retained_fraction, seed, result.constrained_count))


def _balance_classes(result: PreprocessingResult) -> None:
    dataset = result.dataset
    # The square root keeps a very rare class from dominating the loss.
    result.prior_correction = np.sqrt(np.maximum(dataset.class_weights, 1.0))
    weights = dataset.weights / result.prior_correction[dataset.labels]
    result.dataset = replace(dataset, weights=weights / weights.mean())
