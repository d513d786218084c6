"""LightGBM."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import lightgbm
import numpy as np
from ConfigSpace import Categorical, ConfigurationSpace, Float, Integer
from scipy.special import expit

from metaml._core.pickling import PicklableRecord
from metaml._core.trials import Params, Shape
from metaml.data import Dataset, Table
from metaml.learners._base import TrainingContext
from metaml.learners._boosting import (
    Boosting,
    build_library_options,
    compute_bin_count,
    compute_reweighted_derivatives,
    count_trees_per_round,
    create_common_space,
    estimate_split_count,
    needs_reweighted_loss,
)
from metaml.objectives.classification import expand_binary_probabilities, softmax
from metaml.preprocessing import TWEEDIE_POWER

CHUNK_BYTES, MIN_CHUNKED_ROWS = 100_000, 100
BYTES_PER_LEAF = 120
REGRESSION_OBJECTIVES: dict[str, Params] = {
    "squared_error": {"objective": "regression"},
    "absolute_error": {"objective": "regression_l1"},
    "poisson": {"objective": "poisson"},
    "tweedie": {"objective": "tweedie", "tweedie_variance_power": TWEEDIE_POWER},
}


@dataclass(frozen=True)
class LightGBMPredictor(PicklableRecord):
    """A LightGBM model in its text format.

    Every call uses all the trees of a booster. LightGBM stores the requested range of trees in the
    booster, so concurrent calls with different ranges would corrupt each other's results.
    """

    model: bytes

    @cached_property
    def _whole_model(self) -> list[lightgbm.Booster]:
        return _load_boosters(self.model.decode(), len(self.model))

    @cached_property
    def _model_chunks(self) -> list[lightgbm.Booster]:
        return _load_boosters(self.model.decode(), CHUNK_BYTES)

    @property
    def cost(self) -> float:
        return 6 * estimate_split_count(
            self.model.count(b"\nTree="), len(self.model) / BYTES_PER_LEAF
        )

    @cached_property
    def _uses_log_link(self) -> bool:
        return self.model.partition(b"\nobjective=")[2].startswith((b"poisson", b"tweedie"))

    def compute_scores(self, table: Table) -> np.ndarray:
        rows = table.to_dense()
        # LightGBM takes each row through all the trees. A chunk of trees stays in the CPU cache.
        use_chunks = len(rows) >= MIN_CHUNKED_ROWS and len(self.model) > CHUNK_BYTES
        boosters = self._model_chunks if use_chunks else self._whole_model
        scores = np.zeros((len(rows), boosters[0].num_model_per_iteration()))
        for booster in boosters:
            scores += np.reshape(booster.predict(rows, raw_score=True, num_threads=1), scores.shape)
        return scores

    def predict(self, table: Table) -> np.ndarray:
        scores = self.compute_scores(table)
        return np.exp(scores) if self._uses_log_link else scores

    def predict_proba(self, table: Table) -> np.ndarray:
        scores = self.compute_scores(table)
        return (
            softmax(scores)
            if scores.shape[1] > 1
            else expand_binary_probabilities(expit(scores[:, 0]))
        )


def _load_boosters(model: str, chunk_bytes: int) -> list[lightgbm.Booster]:
    """Split a model's text into boosters of consecutive rounds, of about `chunk_bytes` each."""
    header, *trees = model.partition("\nend of trees")[0].split("\nTree=")
    # Without tree_sizes, LightGBM parses serially. Its parallel parser would start OpenMP threads,
    # which deadlocks a process that is forked later, or that was forked from one that used them.
    header = re.sub(r"\ntree_sizes=.*", "", header)
    round_size = int(header.partition("\nnum_tree_per_iteration=")[2].partition("\n")[0])
    # Each chunk repeats the header, which is large for a wide table.
    chunk_count = 1 + sum(map(len, trees)) // max(chunk_bytes, len(header))
    chunk_size = round_size * max(1, ceil(len(trees) / round_size / chunk_count))
    return [
        lightgbm.Booster(
            model_str="\nTree=".join([header, *trees[start : start + chunk_size]])
            + "\nend of trees\n"
        )
        for start in range(0, max(len(trees), 1), chunk_size)
    ]


class LightGBM(Boosting):
    name = "lightgbm"

    def space(self) -> ConfigurationSpace:
        space = create_common_space()
        space.add(
            Integer("num_leaves", (2, 255), default=31, log=True),
            Integer(
                "min_data_in_leaf", (1, 200), default=10 if self.is_regression else 20, log=True
            ),
            Float("feature_fraction", (0.05, 1.0), default=0.7),
            Float("bagging_fraction", (0.5, 1.0), default=1.0),
            Float("lambda_l2", (0.01, 100.0), default=1.0, log=True),
            Float("cat_smooth", (1.0, 200.0), default=20.0, log=True),
            Float("min_gain_to_split", (1e-4, 1.0), default=2e-3, log=True),
            Categorical("extra_trees", [False, True]),
        )
        return space

    @staticmethod
    def estimate_leaf_count(params: Params, row_count: int) -> float:
        return min(
            params["num_leaves"], 1 + row_count / (2 * params["min_data_in_leaf"]), row_count**0.5
        )

    def estimate_tree_seconds(self, params: Params, shape: Shape) -> float:
        leaf_count = self.estimate_leaf_count(params, shape.row_count)
        columns = shape.column_count * (0.3 + 0.7 * params["feature_fraction"])
        scan_seconds = shape.row_count * (2.5e-8 + columns * np.log2(1 + leaf_count) * 2.5e-10)
        return (
            2e-5
            + scan_seconds
            + leaf_count * (2e-6 + columns * compute_bin_count(params, shape.row_count) * 5e-9)
        )

    def create_booster(self, params: Params, task: TrainingContext) -> "_Booster":
        return _Booster(params, task)


def _prefers_row_wise(params: Params, table: Table) -> bool:
    """Row-wise histograms are faster, unless each tree reads few of many columns."""
    return len(table) >= 5000 and table.width <= 100 and params["feature_fraction"] >= 0.5


def _get_objective_options(train: Dataset) -> Params:
    if needs_reweighted_loss(train):
        return {"objective": "none"}
    if train.is_regression:
        return REGRESSION_OBJECTIVES[train.loss]
    return {"objective": "binary" if train.n_classes == 2 else "multiclass"}


class _Booster:
    def __init__(self, params: Params, task: TrainingContext) -> None:
        train, table = task.train, task.train.table
        options = build_library_options(params, len(train)) | {
            **_get_objective_options(train),
            "num_class": count_trees_per_round(train.n_classes),
            "min_data_in_leaf": min(params["min_data_in_leaf"], max(1, len(train) // 15)),
            "min_data_per_group": min(100, max(2, len(train) // 50)),
            "min_data_in_bin": 1 if len(train) < 300 else 3,
            "bagging_freq": 1 if len(train) >= 30 else 0,
            "bin_construct_sample_cnt": 30_000,
            "feature_pre_filter": False,
            # By default LightGBM times both layouts, which makes results nondeterministic.
            "force_row_wise" if _prefers_row_wise(params, table) else "force_col_wise": True,
            "deterministic": True,
            "metric": "None",
            "num_threads": task.thread_count,
            "seed": task.seed,
            "verbosity": -1,
        }
        leaf_count = count_trees_per_round(train.n_classes) * LightGBM.estimate_leaf_count(
            params, len(train)
        )
        self.serialization_seconds = 1.8e-6 * leaf_count
        first_category_index = table.numbers.shape[1]
        if train.constraints:
            # Only the default method, "basic", bounds whole subtrees, whatever their splits are.
            column_count = first_category_index + len(table.level_counts)
            options["monotone_constraints"] = train.pad_directions(column_count).tolist()
        self._objective = None
        if needs_reweighted_loss(train):
            self._objective = lambda scores, _: compute_reweighted_derivatives(scores, train)
        dataset = lightgbm.Dataset(
            table.to_dense(),
            train.labels,
            weight=train.weights if np.ptp(train.weights) else None,
            categorical_feature=list(
                range(first_category_index, first_category_index + len(table.level_counts))
            ),
            params=options,
        )
        self._booster = lightgbm.Booster(options, dataset)
        if task.valid is not None:
            dummy_labels = np.zeros(len(task.valid))
            # Without the options, this would reset the thread count of every booster to all cores.
            valid = dataset.create_valid(task.valid.to_dense(), dummy_labels, params=options)
            self._booster.add_valid(valid, "valid")

    def set_learning_rate(self, rate: float) -> None:
        self._booster.reset_parameter({"learning_rate": rate})

    def add_round(self) -> None:
        self._booster.update(fobj=self._objective)

    def predict_validation(self) -> np.ndarray:
        # A custom metric is the only public access to LightGBM's cached validation predictions.
        captured = []

        def capture_outputs(outputs: np.ndarray, _: lightgbm.Dataset) -> tuple[str, float, bool]:
            captured.append(outputs.astype(np.float32))
            return "", 0.0, False

        self._booster.eval_valid(capture_outputs)
        return captured[0]

    def get_predictor_factory(self) -> Callable[[], LightGBMPredictor]:
        # Not the number of updates: LightGBM drops a round in which it finds no split.
        rounds = self._booster.current_iteration()
        return lambda: LightGBMPredictor(self._booster.model_to_string(rounds).encode())
