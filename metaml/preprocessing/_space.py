"""The preprocessing search space for a learner's input requirements, and its cost model."""

from dataclasses import dataclass

from ConfigSpace import Categorical, ConfigurationSpace, Float, InCondition

from metaml._core.trials import Params, Shape, Task
from metaml.data import Table
from metaml.preprocessing._categories import MAX_DENSE_LEVELS
from metaml.preprocessing._centroids import MIN_CLUSTER_SIZE, estimate_clustering_seconds
from metaml.preprocessing._features import LANDMARK_COUNT, MAX_ARITHMETIC_FEATURES
from metaml.preprocessing._grid import GridColumnReorderer
from metaml.preprocessing._sparse import compute_reduced_column_count
from metaml.preprocessing._text import estimate_text_columns

_COMMON_OPTIONS = ("encoding", "imputation", "scaling", "features", "share")
PREPROCESSING_OPTIONS: dict[Task, tuple[str, ...]] = {
    "classification": (*_COMMON_OPTIONS, "balancing"),
    "regression": (*_COMMON_OPTIONS, "target"),
}
MIN_SELECTED_COLUMNS = 12


@dataclass(frozen=True)
class InputRequirements:
    """The input that a learner supports. Preprocessing converts all other input."""

    supports_categories: bool = False
    supports_missing: bool = False
    supports_sparse: bool = False
    requires_scaling: bool = True
    max_columns: int = 1000
    # Its cells are the first columns, and do not count toward `max_columns`.
    grid: GridColumnReorderer | None = None
    store_rows: bool = False  # whether the fitted pipeline may contain training rows
    supports_log_link: bool = False  # whether it can minimize the "poisson" and "tweedie" losses
    uses_source: bool = False  # whether it reads `Table.source`, and so has no preprocessing


def build_preprocessing_space(
    requirements: InputRequirements, task: Task = "classification"
) -> ConfigurationSpace:
    """The first choice of each option is its default."""
    if requirements.uses_source:
        last_option = PREPROCESSING_OPTIONS[task][-1]
        return ConfigurationSpace(
            {"encoding": ["native"], "features": ["none"], last_option: ["none"]}
        )
    encodings = ["target", "one_hot", "crosses"]
    features = ["none", "select", "pca", "agglomeration", "arithmetic"]
    space = ConfigurationSpace()
    if requirements.requires_scaling:
        encodings = ["one_hot", "target", "crosses"]
        features += ["polynomial", "kernel"]
        space.add(Categorical("scaling", ["standard", "robust", "quantile"]))
    else:
        encodings.append("ordinal")
    if requirements.supports_categories:
        encodings = ["native", *encodings]
    if not requirements.supports_missing:
        space.add(Categorical("imputation", ["median", "mean"]))
    # "none" is sampled as often as all other choices together.
    weights = [len(features) - 1] + [1] * (len(features) - 1)
    feature_step = Categorical("features", features, default="none", weights=weights)
    retained_fraction = Float("share", (0.05, 1.0), default=0.5, log=True)
    space.add(
        Categorical("encoding", encodings),
        feature_step,
        retained_fraction,
        InCondition(retained_fraction, feature_step, ["select", "pca", "agglomeration"]),
    )
    if task == "classification":
        space.add(Categorical("balancing", ["none", "weights"], default="none", weights=[6, 1]))
    else:
        targets = {"none": 5, "log": 2}
        if requirements.supports_log_link:
            targets |= {"poisson": 1, "tweedie": 1}
        space.add(
            Categorical("target", list(targets), default="none", weights=list(targets.values()))
        )
    return space


def count_selected_columns(columns: float, retained_fraction: float) -> int:
    return max(MIN_SELECTED_COLUMNS, round(columns * retained_fraction))


def estimate_preprocessed_shape(
    table: Table, shape: Shape, requirements: InputRequirements, params: Params
) -> Shape:
    """Estimate the shape of the learner's input."""
    numbers, levels = table.numbers.shape[1], table.level_counts
    columns: float = min(numbers, requirements.max_columns)
    if table.text is not None:
        columns += estimate_text_columns(
            table, shape, requirements.supports_sparse, requirements.max_columns
        )
    elif table.sparse is not None:
        entries = table.width - numbers - len(levels)
        reduced_column_count = min(
            table.sparse.shape[1],
            compute_reduced_column_count(shape.row_count, requirements.max_columns),
        )
        columns += 8 * entries if requirements.supports_sparse else reduced_column_count
    one_hot = params["encoding"] == "one_hot" or requirements.requires_scaling
    columns += min(sum(levels), MAX_DENSE_LEVELS) if one_hot else len(levels)
    columns += {"target": min(2 * len(levels), 100), "crosses": 80}.get(params["encoding"], 0)
    if params["features"] == "select":
        columns = min(columns, count_selected_columns(columns, params["share"]))
    columns += {
        "arithmetic": min(MAX_ARITHMETIC_FEATURES, 3 * numbers),
        "polynomial": min(200, numbers**2 / 2),
        "kernel": LANDMARK_COUNT,
        "pca": 0 if requirements.requires_scaling else min(numbers, 64),
    }.get(params["features"], 0)
    return shape._replace(column_count=max(1, round(columns)))


def estimate_preprocessing_seconds(
    input_shape: Shape, output_shape: Shape, params: Params
) -> float:
    seconds = (
        5e-4 + input_shape.row_count * (input_shape.column_count + output_shape.column_count) * 1e-8
    )
    if params["encoding"] == "crosses":
        seconds += 0.01 + input_shape.row_count * 5e-6
    if params.get("scaling") == "quantile":
        seconds += input_shape.row_count * output_shape.column_count * 3e-8
    if params["features"] == "kernel":
        seconds += estimate_clustering_seconds(
            min(input_shape.row_count, MIN_CLUSTER_SIZE * LANDMARK_COUNT), input_shape.column_count
        )
    if params["features"] not in ("none", "select"):
        seconds += 0.01 + min(input_shape.row_count, 2000) * output_shape.column_count * 1e-7
    return seconds
