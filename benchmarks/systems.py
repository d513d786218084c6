"""The systems that the benchmark can run. Imports and construction are not timed."""

from __future__ import annotations

from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from protocol import REGRESSION_SCORING
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer


class RunConfig(NamedTuple):
    budget: float
    scoring: str
    family: str
    seed: int
    output_directory: Path  # for the system's own files

    @property
    def metric(self) -> str:
        return self.scoring.removeprefix("neg_")

    @property
    def is_regression(self) -> bool:
        return self.scoring == REGRESSION_SCORING


def create_metaml(config: RunConfig, **options: Any) -> Any:
    from metaml import MetaAutoClassifier, MetaAutoRegressor
    from metaml.knowledge import KnowledgeBase

    base = KnowledgeBase.default("regression" if config.is_regression else "classification")
    filtered_base = base.without(config.family)
    options.setdefault(
        "knowledge_base", "default" if len(filtered_base) == len(base) else filtered_base
    )
    estimator_type = MetaAutoRegressor if config.is_regression else MetaAutoClassifier
    return estimator_type(
        config.budget, scoring=config.scoring, random_state=config.seed, verbose=False, **options
    )


def _create_ablated_metaml(component: str, config: RunConfig) -> Any:
    return create_metaml(config, **import_module("ablations").ABLATIONS[component]())


def create_xgboost(config: RunConfig) -> Any:
    """Create the baseline without AutoML: XGBoost with default hyperparameters."""
    from xgboost import XGBClassifier, XGBRegressor

    estimator_type = XGBRegressor if config.is_regression else XGBClassifier
    model = estimator_type(enable_categorical=True, random_state=config.seed)
    return make_pipeline(FunctionTransformer(_select_numbers_and_categories), model)


def create_flaml(config: RunConfig) -> Any:
    from flaml import AutoML

    return AutoML(
        task="regression" if config.is_regression else "classification",
        time_budget=config.budget,
        metric="rmse" if config.is_regression else config.metric,
        seed=config.seed,
        verbose=0,
    )


def create_auto_sklearn(config: RunConfig) -> Any:
    from autosklearn import metrics
    from autosklearn.classification import AutoSklearnClassifier

    model = AutoSklearnClassifier(
        int(config.budget),
        per_run_time_limit=int(config.budget / 4),
        n_jobs=2,
        memory_limit=10_000,
        metric=getattr(metrics, config.metric),
        seed=config.seed + 1,
        tmp_folder=str(config.output_directory / "auto-sklearn"),
    )
    return make_pipeline(FunctionTransformer(_select_numbers_and_categories), model)


class AutoGluon:
    def __init__(self, config: RunConfig, **options: Any) -> None:
        from autogluon.tabular import TabularPredictor

        for library in ("lightgbm", "catboost", "xgboost", "fastai.tabular.all"):
            import_module(library)  # otherwise these imports count toward its budget
        self._options = options | {"time_limit": config.budget}
        self._predictor = TabularPredictor(
            "__label__",
            {"roc_auc": "binary", REGRESSION_SCORING: "regression"}.get(
                config.scoring, "multiclass"
            ),
            eval_metric=config.metric,
            path=str(config.output_directory / "autogluon"),
            verbosity=0,
        )

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> None:
        self._predictor.fit(X.assign(__label__=y), **self._options)

    def persist(self) -> None:
        self._predictor.persist()

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self._predictor.predict(X, as_pandas=False)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self._predictor.predict_proba(X, as_pandas=False)


def _select_numbers_and_categories(X: pd.DataFrame) -> pd.DataFrame:
    """Adapt `X` for systems that reject other dtypes, or special characters in column names."""
    dates = {name: X[name].astype("int64") for name in X.select_dtypes("datetime")}
    X = X.assign(**dates).select_dtypes(["number", "bool", "category"])
    return X.set_axis(range(X.shape[1]), axis=1)


SYSTEMS = {
    "metaml": create_metaml,
    **{
        f"metaml-without-{component}": partial(_create_ablated_metaml, component)
        for component in ("warm-start", "forecasts", "networks", "optimisation", "ensemble")
    },
    "xgboost": create_xgboost,
    "flaml": create_flaml,
    "auto-sklearn": create_auto_sklearn,
    "autogluon-medium": partial(AutoGluon, presets="medium_quality"),
    "autogluon-best": partial(
        AutoGluon, presets="best_quality", num_stack_levels=0, dynamic_stacking=False
    ),
}
