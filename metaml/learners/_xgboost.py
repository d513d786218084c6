"""XGBoost."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xgboost
from ConfigSpace import ConfigurationSpace, Float, Integer

from metaml._core.pickling import PicklableRecord
from metaml._core.threads import limit_openmp_in_this_thread
from metaml._core.trials import Params, Shape
from metaml.data import Table
from metaml.learners._base import TrainingContext
from metaml.learners._boosting import (
    Boosting,
    build_library_options,
    compute_bin_count,
    compute_reweighted_derivatives,
    create_common_space,
    estimate_split_count,
    needs_reweighted_loss,
)
from metaml.objectives.classification import expand_binary_probabilities, normalize_rows
from metaml.preprocessing import TWEEDIE_POWER

BYTES_PER_LEAF = 90
REGRESSION_OBJECTIVES: dict[str, Params] = {
    "squared_error": {"objective": "reg:squarederror"},
    "absolute_error": {"objective": "reg:absoluteerror"},
    "poisson": {"objective": "count:poisson"},
    "tweedie": {"objective": "reg:tweedie", "tweedie_variance_power": TWEEDIE_POWER},
}


@dataclass(frozen=True)
class XGBoostPredictor(PicklableRecord):
    model: bytes

    @cached_property
    def _booster(self) -> xgboost.Booster:
        booster = xgboost.Booster({"nthread": 1})
        # Loading ignores nthread, and OpenMP threads would deadlock a process that is forked later.
        with limit_openmp_in_this_thread(1):
            booster.load_model(bytearray(self.model))
        booster.set_param({"nthread": 1})  # loading resets it
        return booster

    @property
    def cost(self) -> float:
        return 2 * estimate_split_count(
            self.model.count(b"tree_param"), len(self.model) / BYTES_PER_LEAF
        )

    def _compute_outputs(self, table: Table) -> np.ndarray:
        outputs = self._booster.inplace_predict(table.to_dense(), validate_features=False)
        return outputs.astype(np.float64)

    def predict(self, table: Table) -> np.ndarray:
        return self._compute_outputs(table)[:, None]

    def predict_proba(self, table: Table) -> np.ndarray:
        return normalize_rows(expand_binary_probabilities(self._compute_outputs(table)))


class XGBoost(Boosting):
    name = "xgboost"

    def space(self) -> ConfigurationSpace:
        space = create_common_space()
        # A row's Hessian is 1 for squared error, and at most 1/4 for the logistic loss.
        bounds, default = ((0.5, 100.0), 3.0) if self.is_regression else ((0.001, 30.0), 0.5)
        space.add(
            Integer("max_depth", (1, 12), default=6),
            Float("min_child_weight", bounds, default=default, log=True),
            Float("subsample", (0.5, 1.0), default=0.8),
            Float("colsample_bylevel", (0.1, 1.0), default=0.6),
            Float("reg_lambda", (0.01, 100.0), default=1.0, log=True),
            Integer("max_cat_to_onehot", (4, 100), default=16, log=True),
        )
        return space

    @staticmethod
    def estimate_leaf_count(params: Params, row_count: int) -> float:
        return min(1.7 ** params["max_depth"], row_count / 15)

    def estimate_tree_seconds(self, params: Params, shape: Shape) -> float:
        depth, leaf_count = params["max_depth"], self.estimate_leaf_count(params, shape.row_count)
        scan_seconds = shape.row_count * (3e-8 + depth * (3e-9 + shape.column_count * 4e-10))
        return (
            1e-4
            + scan_seconds
            + leaf_count
            * (3e-6 + shape.column_count * compute_bin_count(params, shape.row_count) * 6e-9)
        )

    def create_booster(self, params: Params, task: TrainingContext) -> "_Booster":
        return _Booster(params, task)


class _Booster:
    serialization_seconds = 0.0

    def __init__(self, params: Params, task: TrainingContext) -> None:
        train, table = task.train, task.train.table
        options = build_library_options(params, len(train))
        common_options = {"max_bin": options["max_bin"], "nthread": task.thread_count}
        feature_options = {
            "feature_types": ["q"] * table.numbers.shape[1] + ["c"] * len(table.level_counts),
            "enable_categorical": True,
        }
        weights = train.weights if np.ptp(train.weights) else None
        self._train = xgboost.QuantileDMatrix(
            table.to_dense(), train.labels, weight=weights, **common_options, **feature_options
        )
        cached_matrices: list[xgboost.DMatrix] = [self._train]
        if task.valid is not None:
            self._valid = xgboost.DMatrix(
                task.valid.to_dense(), nthread=task.thread_count, **feature_options
            )
            cached_matrices.append(self._valid)
        objective: Params = {"objective": "binary:logistic"}
        self._objective = None
        if needs_reweighted_loss(train):
            objective = REGRESSION_OBJECTIVES["squared_error"] | {"base_score": 0.0}
            self._objective = lambda scores, _: compute_reweighted_derivatives(scores, train)
        elif train.is_regression:
            objective = REGRESSION_OBJECTIVES[train.loss]
        elif train.n_classes > 2:
            objective = {"objective": "multi:softprob", "num_class": train.n_classes}
        options |= common_options | objective | {"seed": task.seed, "seed_per_iteration": True}
        max_child_weight = len(train) / (15 if train.is_regression else 200)
        options["min_child_weight"] = min(params["min_child_weight"], max_child_weight)
        if train.constraints:
            directions = train.pad_directions(self._train.num_col())
            options["monotone_constraints"] = tuple(directions.tolist())
        self._booster = xgboost.Booster(options, cached_matrices)
        self._rounds = 0

    def set_learning_rate(self, rate: float) -> None:
        self._booster.set_param({"learning_rate": rate})

    def add_round(self) -> None:
        self._booster.update(self._train, self._rounds, self._objective)
        self._rounds += 1

    def predict_validation(self) -> np.ndarray:
        return self._booster.predict(self._valid, validate_features=False)

    def get_predictor_factory(self) -> Callable[[], XGBoostPredictor]:
        rounds = self._rounds
        return lambda: XGBoostPredictor(bytes(self._booster[:rounds].save_raw("ubj")))
