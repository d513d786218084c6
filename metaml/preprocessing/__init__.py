"""Preprocessing steps. Each is fitted inside a fold, and its fitted state is plain data."""

from metaml.preprocessing._categories import create_category_remapper
from metaml.preprocessing._centroids import (
    MIN_CLUSTER_SIZE,
    cluster_rows,
    compute_class_mean_weights,
    estimate_clustering_seconds,
    find_distinct_rows,
    sample_mixing_weights,
    select_landmarks,
)
from metaml.preprocessing._distances import GaussianKernel, SquaredDistances, compute_default_gamma
from metaml.preprocessing._fitting import (
    PreprocessingResult,
    Step,
    apply_steps,
    are_steps_reusable,
    fit_preprocessing,
)
from metaml.preprocessing._grid import create_grid_reorderer
from metaml.preprocessing._scaling import ROBUST_BOUND, clip_smoothly, compute_robust_spreads
from metaml.preprocessing._space import (
    PREPROCESSING_OPTIONS,
    InputRequirements,
    build_preprocessing_space,
    estimate_preprocessed_shape,
    estimate_preprocessing_seconds,
)
from metaml.preprocessing._sparse import pool_small_classes
from metaml.preprocessing._target_transform import TWEEDIE_POWER, TargetTransform
from metaml.preprocessing._text import estimate_text_seconds

__all__ = [
    "MIN_CLUSTER_SIZE",
    "PREPROCESSING_OPTIONS",
    "ROBUST_BOUND",
    "TWEEDIE_POWER",
    "GaussianKernel",
    "InputRequirements",
    "PreprocessingResult",
    "SquaredDistances",
    "Step",
    "TargetTransform",
    "apply_steps",
    "are_steps_reusable",
    "build_preprocessing_space",
    "clip_smoothly",
    "cluster_rows",
    "compute_class_mean_weights",
    "compute_default_gamma",
    "compute_robust_spreads",
    "create_category_remapper",
    "create_grid_reorderer",
    "estimate_clustering_seconds",
    "estimate_preprocessed_shape",
    "estimate_preprocessing_seconds",
    "estimate_text_seconds",
    "find_distinct_rows",
    "fit_preprocessing",
    "pool_small_classes",
    "sample_mixing_weights",
    "select_landmarks",
]
