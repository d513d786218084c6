"""The candidates that a build runs on every table: each family's default, and variations on it.

They vary model capacity, regularization and training time. `MetaLearningPrior` predicts from their
results which of them will perform well on a new table.
"""

from typing import Any

from metaml._core.trials import Candidate, Task
from metaml.learners import resolve_learners
from metaml.search import SearchSpace

CLASSIFICATION_VARIATIONS: dict[str, list[dict[str, Any]]] = {
    "lightgbm": [
        {"encoding": "target", "feature_fraction": 0.5},
        {"encoding": "target", "num_leaves": 8, "learning_rate": 0.12, "feature_fraction": 0.4, "bagging_fraction": 0.8, "lambda_l2": 5.0, "bin_scale": 0.5},
        {"num_leaves": 4, "learning_rate": 0.15, "min_data_in_leaf": 10, "feature_fraction": 0.5},
        {"num_leaves": 127, "learning_rate": 0.1, "min_data_in_leaf": 5, "feature_fraction": 0.8, "bin_scale": 2.0},
        {"extra_trees": True, "encoding": "target", "num_leaves": 16, "learning_rate": 0.12, "min_data_in_leaf": 4, "bin_scale": 0.4},
        {"extra_trees": True, "encoding": "crosses", "features": "arithmetic", "learning_rate": 0.1, "min_data_in_leaf": 8, "feature_fraction": 0.5, "bin_scale": 0.5},
        {"encoding": "crosses", "num_leaves": 24, "feature_fraction": 0.3, "lambda_l2": 10.0, "bin_scale": 0.5},
        {"features": "arithmetic", "encoding": "target", "num_leaves": 20, "learning_rate": 0.1, "feature_fraction": 0.35, "bin_scale": 0.6},
        {"num_leaves": 12, "learning_rate": 0.2, "min_data_in_leaf": 10, "feature_fraction": 0.2, "bin_scale": 0.25, "min_gain_to_split": 0.02, "encoding": "ordinal"},
        {"features": "pca", "share": 0.7, "encoding": "target", "learning_rate": 0.1, "feature_fraction": 0.4, "bin_scale": 0.5},
        {"encoding": "ordinal", "num_leaves": 48, "learning_rate": 0.04, "feature_fraction": 0.45, "bagging_fraction": 0.8, "min_data_in_leaf": 10, "lambda_l2": 0.1},
        {"encoding": "target", "num_leaves": 63, "learning_rate": 0.15, "feature_fraction": 0.55, "lambda_l2": 5.0, "bin_scale": 0.8},
        {"encoding": "ordinal", "num_leaves": 24, "learning_rate": 0.25, "feature_fraction": 0.6, "lambda_l2": 3.0, "bin_scale": 0.4, "min_gain_to_split": 0.05},
        {"encoding": "target", "num_leaves": 255, "learning_rate": 0.06, "min_data_in_leaf": 10, "feature_fraction": 0.5, "bin_scale": 1.5, "lambda_l2": 0.3},
        {"encoding": "crosses", "num_leaves": 100, "learning_rate": 0.1, "feature_fraction": 0.4, "min_data_in_leaf": 40, "lambda_l2": 20.0},
        {"encoding": "ordinal", "num_leaves": 200, "learning_rate": 0.18, "min_data_in_leaf": 3, "feature_fraction": 1.0, "bin_scale": 4.0, "lambda_l2": 0.5},
        {"features": "arithmetic", "encoding": "ordinal", "num_leaves": 90, "learning_rate": 0.12, "min_data_in_leaf": 10, "feature_fraction": 0.5},
        {"features": "arithmetic", "encoding": "target", "num_leaves": 6, "learning_rate": 0.08, "min_data_in_leaf": 5, "feature_fraction": 0.2, "bagging_fraction": 0.7, "bin_scale": 0.5},
        {"extra_trees": True, "encoding": "ordinal", "num_leaves": 127, "learning_rate": 0.12, "min_data_in_leaf": 2, "feature_fraction": 0.9, "lambda_l2": 0.1},
        {"extra_trees": True, "encoding": "one_hot", "num_leaves": 5, "learning_rate": 0.15, "min_data_in_leaf": 6, "feature_fraction": 0.6, "bagging_fraction": 0.8},
        {"extra_trees": True, "features": "arithmetic", "encoding": "target", "num_leaves": 48, "learning_rate": 0.1, "min_data_in_leaf": 3, "feature_fraction": 0.6, "lambda_l2": 0.2},
        {"extra_trees": True, "features": "pca", "share": 0.5, "encoding": "target", "num_leaves": 24, "learning_rate": 0.12, "min_data_in_leaf": 3, "feature_fraction": 0.4, "bin_scale": 0.4},
        {"num_leaves": 40, "learning_rate": 0.03, "min_data_in_leaf": 60, "feature_fraction": 0.3, "bagging_fraction": 0.8, "lambda_l2": 30.0, "cat_smooth": 60.0},
        {"num_leaves": 80, "learning_rate": 0.2, "min_data_in_leaf": 30, "feature_fraction": 0.8, "lambda_l2": 8.0, "cat_smooth": 10.0},
        {"encoding": "crosses", "num_leaves": 6, "learning_rate": 0.1, "min_data_in_leaf": 50, "feature_fraction": 0.3, "lambda_l2": 40.0, "bagging_fraction": 0.7},
        {"encoding": "target", "num_leaves": 3, "learning_rate": 0.25, "min_data_in_leaf": 8, "feature_fraction": 0.3, "bin_scale": 2.0},
        {"encoding": "ordinal", "num_leaves": 16, "learning_rate": 0.1, "min_data_in_leaf": 20, "feature_fraction": 0.1, "bin_scale": 0.3, "lambda_l2": 0.02, "min_gain_to_split": 0.0001},
        {"encoding": "target", "num_leaves": 20, "learning_rate": 0.06, "feature_fraction": 0.4, "balancing": "weights", "bagging_fraction": 0.7, "lambda_l2": 10.0},
    ],
    "neural_network": [
        {"encoding": "crosses", "numeric_embedding": "none", "dropout": 0.2, "learning_rate": 0.006, "duration": 0.4},
        {"width": 64, "learning_rate": 0.01, "dropout": 0.25, "weight_decay": 0.6, "duration": 0.5},
        {"block": "highway"},
        {"numeric_embedding": "periodic", "dropout": 0.25, "learning_rate": 0.01, "duration": 0.7, "encoding": "target"},
        {"numeric_embedding": "none", "learning_rate": 0.01, "input_scaling": "standard", "dropout": 0.15},
        {"numeric_embedding": "none", "width": 256, "activation": "silu", "learning_rate": 0.01, "weight_decay": 0.1, "dropout": 0.0, "duration": 1.5},
        {"learning_rate": 0.012, "weight_decay": 0.08, "dropout": 0.0, "duration": 2.0},
        {"depth": 3, "activation": "silu", "numeric_embedding": "periodic", "embedding_rate": 3.0, "weight_decay": 0.1, "dropout": 0.0, "duration": 1.3},
        {"width": 256, "depth": 3, "activation": "silu", "numeric_embedding": "periodic", "embedding_rate": 3.0, "learning_rate": 0.008, "weight_decay": 0.15, "dropout": 0.05, "duration": 3.0},
        {"width": 192, "depth": 3, "block": "residual", "activation": "silu", "numeric_embedding": "none", "learning_rate": 0.008, "weight_decay": 0.1, "dropout": 0.03, "duration": 4.0},
        {"width": 96, "depth": 3, "activation": "silu", "learning_rate": 0.015, "weight_decay": 0.05, "dropout": 0.0, "duration": 6.0},
        {"width": 256, "learning_rate": 0.008, "weight_decay": 0.5, "dropout": 0.35, "duration": 2.0},
        {"numeric_embedding": "periodic", "frequency": 3.0, "embedding_rate": 2.0, "learning_rate": 0.01, "weight_decay": 0.2, "dropout": 0.05, "duration": 1.5},
        {"width": 48, "activation": "silu", "numeric_embedding": "none", "learning_rate": 0.02, "weight_decay": 0.3, "dropout": 0.0, "duration": 0.6},
        {"width": 64, "depth": 1, "activation": "elu", "learning_rate": 0.01, "weight_decay": 1.5, "dropout": 0.3, "duration": 0.5, "encoding": "target"},
        {"width": 64, "depth": 3, "activation": "silu", "learning_rate": 0.025, "weight_decay": 0.05, "dropout": 0.0},
        {"numeric_embedding": "none", "activation": "silu", "augmentation": "noise", "augmentation_strength": 0.25, "input_scaling": "standard", "learning_rate": 0.01, "dropout": 0.1, "duration": 1.5},
        {"numeric_embedding": "none", "augmentation": "mixup", "augmentation_strength": 0.4, "learning_rate": 0.01, "dropout": 0.1, "duration": 1.5},
        {"features": "arithmetic", "numeric_embedding": "none", "activation": "silu", "encoding": "target", "learning_rate": 0.01, "dropout": 0.1},
        {"features": "pca", "share": 0.5, "numeric_embedding": "none", "activation": "silu", "learning_rate": 0.01, "weight_decay": 0.2, "dropout": 0.1},
        {"encoding": "crosses", "activation": "silu", "learning_rate": 0.005, "weight_decay": 1.0, "dropout": 0.3, "duration": 0.7, "width": 96},
        {"normalization": "batch", "numeric_embedding": "none", "activation": "silu", "depth": 3, "learning_rate": 0.02, "weight_decay": 0.3, "dropout": 0.05},
    ],
    "xgboost": [
        {"encoding": "target", "max_depth": 3, "learning_rate": 0.1, "colsample_bylevel": 0.4, "subsample": 0.65, "bin_scale": 0.6},
        {"encoding": "ordinal", "max_depth": 9, "learning_rate": 0.1, "min_child_weight": 0.05, "colsample_bylevel": 0.5, "reg_lambda": 0.3},
        {"encoding": "one_hot", "max_depth": 5, "learning_rate": 0.12, "min_child_weight": 0.02, "colsample_bylevel": 0.3, "subsample": 0.7, "bin_scale": 0.5},
        {"max_depth": 1, "learning_rate": 0.3, "subsample": 0.7, "max_cat_to_onehot": 4},
        {"encoding": "crosses", "max_depth": 5, "learning_rate": 0.06, "min_child_weight": 3.0, "reg_lambda": 10.0, "colsample_bylevel": 0.3, "bin_scale": 0.5},
        {"features": "select", "share": 0.15, "max_depth": 4, "learning_rate": 0.15, "encoding": "target", "colsample_bylevel": 0.4, "bin_scale": 0.5},
        {"encoding": "target", "max_depth": 8, "learning_rate": 0.05, "min_child_weight": 2.0, "colsample_bylevel": 0.4, "subsample": 0.9, "reg_lambda": 3.0},
        {"encoding": "ordinal", "max_depth": 12, "learning_rate": 0.2, "min_child_weight": 0.2, "colsample_bylevel": 0.8, "subsample": 1.0, "bin_scale": 3.0},
        {"encoding": "ordinal", "features": "arithmetic", "max_depth": 6, "learning_rate": 0.12, "min_child_weight": 0.1, "colsample_bylevel": 0.3, "bin_scale": 0.7},
        {"max_depth": 2, "learning_rate": 0.15, "min_child_weight": 1.0, "colsample_bylevel": 0.3, "subsample": 0.6, "max_cat_to_onehot": 100},
        {"max_depth": 7, "learning_rate": 0.22, "subsample": 1.0, "min_child_weight": 2.0, "reg_lambda": 10.0, "max_cat_to_onehot": 8},
        {"encoding": "crosses", "max_depth": 9, "learning_rate": 0.1, "min_child_weight": 8.0, "reg_lambda": 5.0, "colsample_bylevel": 0.25, "subsample": 1.0},
    ],
    "random_forest": [
        {"min_samples_leaf": 1, "feature_power": 0.5, "criterion": "entropy"},
        {"min_samples_leaf": 10, "feature_power": 0.55},
        {"min_samples_leaf": 3, "feature_power": 0.6, "features": "arithmetic", "criterion": "entropy"},
        {"min_samples_leaf": 30, "feature_power": 0.7, "encoding": "ordinal", "criterion": "entropy"},
    ],
    "extra_trees": [
        {"min_samples_leaf": 1, "feature_power": 0.8, "criterion": "entropy", "encoding": "one_hot"},
        {"min_samples_leaf": 1, "feature_power": 0.65, "features": "arithmetic", "encoding": "ordinal"},
        {"min_samples_leaf": 6, "feature_power": 0.8, "encoding": "crosses"},
        {"min_samples_leaf": 1, "feature_power": 1.0, "encoding": "ordinal", "criterion": "entropy"},
        {"min_samples_leaf": 1, "feature_power": 0.55, "features": "pca", "share": 0.4},
        {"min_samples_leaf": 3, "feature_power": 0.45, "encoding": "one_hot"},
    ],
    "logistic_regression": [
        {"C": 0.02},
        {"C": 10.0},
        {"C": 0.2, "scaling": "quantile", "encoding": "target"},
        {"C": 1.0, "scaling": "robust", "features": "polynomial"},
        {"C": 0.05, "scaling": "robust", "encoding": "crosses"},
        {"C": 3.0, "scaling": "robust", "features": "kernel"},
        {"C": 0.003, "scaling": "quantile"},
        {"C": 300.0, "scaling": "robust"},
        {"C": 0.3, "scaling": "quantile", "features": "arithmetic"},
        {"C": 0.3, "scaling": "quantile", "features": "select", "share": 0.15},
        {"C": 0.03, "scaling": "quantile", "features": "polynomial", "encoding": "target"},
    ],
    "svm": [
        {"C": 30.0, "relative_gamma": 0.2},
        {"C": 30.0, "relative_gamma": 2.5},
        {"C": 0.4, "relative_gamma": 0.3, "scaling": "quantile", "encoding": "target"},
        {"C": 3.0, "relative_gamma": 0.5, "scaling": "robust", "features": "select", "share": 0.3},
        {"C": 3.0, "relative_gamma": 8.0, "scaling": "quantile"},
        {"C": 300.0, "relative_gamma": 0.7, "scaling": "robust"},
        {"C": 1.0, "relative_gamma": 0.06},
        {"C": 5.0, "relative_gamma": 1.0, "features": "pca", "share": 0.35},
    ],
    "nearest_neighbours": [
        {"n_neighbors": 8, "distance_power": 8},
        {"n_neighbors": 40, "scaling": "quantile", "encoding": "target"},
        {"n_neighbors": 3, "distance_power": 4, "scaling": "quantile"},
        {"n_neighbors": 20, "distance_power": 4, "scaling": "robust", "features": "select", "share": 0.3},
    ],
    "discriminant_analysis": [
        {"shrinkage": 0.5, "scaling": "quantile"},
        {"boundary": "quadratic", "shrinkage": 0.01},
        {"boundary": "quadratic", "shrinkage": 0.3, "scaling": "quantile"},
    ],
    "naive_bayes": [{"scaling": "quantile"}],
}  # fmt: skip

REGRESSION_VARIATIONS: dict[str, list[dict[str, Any]]] = {
    "lightgbm": [
        {"encoding": "target", "num_leaves": 8, "learning_rate": 0.12, "feature_fraction": 0.5, "bagging_fraction": 0.8, "lambda_l2": 5.0, "min_data_in_leaf": 20},
        {"num_leaves": 4, "learning_rate": 0.18, "min_data_in_leaf": 5, "feature_fraction": 0.5},
        {"encoding": "target", "num_leaves": 80, "learning_rate": 0.07, "min_data_in_leaf": 5, "feature_fraction": 0.55, "bin_scale": 2.0, "min_gain_to_split": 0.0001},
        {"encoding": "ordinal", "num_leaves": 16, "learning_rate": 0.22, "feature_fraction": 0.6, "lambda_l2": 3.0, "bin_scale": 0.5},
        {"encoding": "crosses", "num_leaves": 14, "learning_rate": 0.07, "min_data_in_leaf": 50, "feature_fraction": 0.3, "lambda_l2": 30.0, "bagging_fraction": 0.8},
        {"features": "arithmetic", "encoding": "target", "num_leaves": 20, "learning_rate": 0.08, "feature_fraction": 0.3, "bin_scale": 0.6},
        {"extra_trees": True, "encoding": "target", "num_leaves": 16, "learning_rate": 0.14, "min_data_in_leaf": 4, "bin_scale": 0.5},
        {"extra_trees": True, "encoding": "crosses", "features": "arithmetic", "learning_rate": 0.1, "min_data_in_leaf": 5, "feature_fraction": 0.5, "bin_scale": 0.5},
        {"extra_trees": True, "encoding": "ordinal", "num_leaves": 90, "learning_rate": 0.12, "min_data_in_leaf": 2, "feature_fraction": 0.9, "lambda_l2": 0.1, "min_gain_to_split": 0.0001},
        {"extra_trees": True, "encoding": "one_hot", "num_leaves": 6, "learning_rate": 0.16, "min_data_in_leaf": 10, "feature_fraction": 0.6, "bagging_fraction": 0.8},
        {"target": "tweedie", "encoding": "target", "num_leaves": 12, "learning_rate": 0.1, "min_data_in_leaf": 20, "feature_fraction": 0.5, "lambda_l2": 5.0},
        {"target": "poisson", "num_leaves": 31, "learning_rate": 0.15, "min_data_in_leaf": 5, "feature_fraction": 0.6},
        {"target": "log", "extra_trees": True, "encoding": "target", "num_leaves": 24, "learning_rate": 0.12, "min_data_in_leaf": 4},
    ],
    "neural_network": [
        {"width": 48, "activation": "silu", "numeric_embedding": "none", "learning_rate": 0.025, "duration": 0.5},
        {"width": 64, "learning_rate": 0.01, "dropout": 0.15, "weight_decay": 0.8, "duration": 0.5, "encoding": "target"},
        {"width": 64, "depth": 3, "activation": "silu", "numeric_embedding": "none", "learning_rate": 0.02, "weight_decay": 0.05, "duration": 2.5},
        {"width": 96, "depth": 3, "activation": "silu", "numeric_embedding": "periodic", "embedding_rate": 3.0, "weight_decay": 0.1, "duration": 1.5},
        {"width": 64, "activation": "silu", "learning_rate": 0.02, "weight_decay": 0.05, "duration": 3.0},
        {"encoding": "crosses", "width": 64, "activation": "silu", "numeric_embedding": "none", "dropout": 0.15, "learning_rate": 0.008, "weight_decay": 0.6, "duration": 0.5},
        {"target": "log", "width": 64, "activation": "silu", "numeric_embedding": "periodic", "weight_decay": 0.3, "duration": 0.8},
    ],
    "xgboost": [
        {"encoding": "target", "max_depth": 3, "learning_rate": 0.12, "colsample_bylevel": 0.4, "subsample": 0.65, "bin_scale": 0.6},
        {"encoding": "ordinal", "max_depth": 9, "learning_rate": 0.1, "min_child_weight": 2.0, "colsample_bylevel": 0.4, "reg_lambda": 3.0},
        {"encoding": "crosses", "max_depth": 5, "learning_rate": 0.08, "min_child_weight": 20.0, "reg_lambda": 10.0, "colsample_bylevel": 0.3, "bin_scale": 0.5},
        {"target": "tweedie", "encoding": "target", "max_depth": 5, "learning_rate": 0.1, "colsample_bylevel": 0.5, "reg_lambda": 5.0},
    ],
    "random_forest": [{"min_samples_leaf": 8, "feature_power": 0.55}],
    "extra_trees": [
        {"feature_power": 0.75, "features": "arithmetic"},
        {"min_samples_leaf": 8, "feature_power": 0.8, "encoding": "crosses"},
    ],
    "ridge": [
        {"alpha": 0.03},
        {"alpha": 150.0, "scaling": "robust"},
        {"alpha": 3.0, "scaling": "robust", "target": "log"},
        {"alpha": 10.0, "scaling": "quantile", "encoding": "crosses"},
        {"alpha": 1.0, "scaling": "robust", "features": "polynomial"},
        {"alpha": 60.0, "scaling": "quantile", "features": "polynomial", "encoding": "target"},
        {"alpha": 3.0, "scaling": "robust", "features": "arithmetic"},
        {"alpha": 0.3, "scaling": "robust", "features": "kernel"},
    ],
    "svm": [
        {"C": 100.0, "relative_gamma": 0.15, "scaling": "robust"},
        {"C": 30.0, "relative_gamma": 1.2},
        {"C": 0.5, "relative_gamma": 0.25, "scaling": "quantile", "encoding": "target"},
        {"C": 2.0, "relative_gamma": 2.5, "scaling": "robust", "encoding": "target"},
        {"C": 10.0, "relative_gamma": 0.1, "scaling": "robust", "target": "log"},
    ],
    "nearest_neighbours": [{"n_neighbors": 6, "distance_power": 4, "scaling": "quantile", "encoding": "target"}],
}  # fmt: skip


def list_build_candidates(task: Task = "classification") -> list[Candidate]:
    space = SearchSpace(resolve_learners(None, task=task))
    variations = REGRESSION_VARIATIONS if task == "regression" else CLASSIFICATION_VARIATIONS
    return [
        space.get_default_candidate(family, overrides)
        for family in space.families
        for overrides in (None, *variations.get(family, ()))
    ]
