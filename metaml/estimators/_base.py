"""The parameters, methods and attributes that do not depend on the kind of target."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from metaml._core.atomic_write import write_atomically
from metaml._core.resources import get_cpu_count
from metaml._core.serialization import PathLike
from metaml._core.trials import Strategy
from metaml._core.validation import check_index_alignment, check_sample_weight, encode_groups
from metaml.automl import AutoMLConfig, PreparedFit, run_automl
from metaml.background import summarize_background
from metaml.curves import RowsNeeded
from metaml.data import ColumnOptions, FitInputs, ParseOptions, resolve_monotonic_cst, to_source
from metaml.engine import EngineConfig
from metaml.ensemble import Ensemble
from metaml.estimators._out_of_fold import build_prediction_frame, summarize_fit
from metaml.inspection import (
    Explanation,
    SampleSizeAnalysis,
    compute_permutation_importance,
    create_report,
    explain_predictions,
)
from metaml.knowledge import KnowledgeBase
from metaml.learners import Learner
from metaml.report import build_leaderboard, render_notebook_view
from metaml.results import FitResult, ObjectiveType, OutOfFoldPredictions
from metaml.search import Problem
from metaml.storage import check_options_are_set, write_model

# These hold data of the training rows, so they are never pickled.
ROW_DATA_ATTRIBUTES = ("_sample_size_analysis", "_out_of_fold")


@dataclass(eq=False, repr=False)
class BaseAutoEstimator(BaseEstimator, Generic[ObjectiveType]):
    """A subclass chooses the objective, adds its `predict` methods, and documents all options."""

    time_budget: float | None = 60.0
    _: KW_ONLY
    max_trials: int | None = None
    scoring: str | Callable[..., float] = ""
    cv: Any = "auto"
    learners: Sequence[str | Learner] | None = None
    strategy: str | Strategy | Callable[[Problem], Strategy] = "bayesian"
    stopping: str | None = "auto"
    knowledge_base: PathLike | KnowledgeBase | None = "default"
    max_latency_ms: float | None = None
    warm_start: bool = False
    checkpoint: PathLike | None = None
    cluster: Any = None
    time_column: Hashable | None = None
    column_kinds: Mapping[Any, str] | None = None
    text_encoder: PathLike | None = None
    monotonic_cst: Mapping[Any, int] | Sequence[int] | None = None
    store_rows: bool = False
    n_jobs: int | None = -1
    random_state: int | np.random.RandomState | None = None
    verbose: str | bool = "auto"

    _parse_options = ParseOptions()  # the command line overrides these
    _engine_config = EngineConfig()  # benchmarks override this
    _is_clone = False

    @abstractmethod
    def _create_objective(
        self, y: Any, weights: np.ndarray, is_constrained: bool
    ) -> tuple[ObjectiveType, np.ndarray]:
        """Validate the target, and return its objective and its encoded labels."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search for pipelines, and keep the best ensemble of them.

        After Ctrl-C the estimator holds the best ensemble so far, and the interrupt is raised.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_rows, n_columns)
            Numbers, categories, booleans, dates, durations or text; values may be missing.
        y : array of shape (n_rows,)
        sample_weight : array of shape (n_rows,), optional
            Used in training and in scoring.
        groups : array of shape (n_rows,), optional
            Rows of one group are never split between training and validation.
        """
        config = self._create_config()
        source = to_source(X)
        check_index_alignment(source, y=y, sample_weight=sample_weight, groups=groups)
        weights = check_sample_weight(sample_weight, source.shape[0])
        signs = resolve_monotonic_cst(source, self.monotonic_cst)
        objective, labels = self._create_objective(y, weights, bool(signs))
        strata, group_ids = np.zeros(len(labels), dtype=np.intp), encode_groups(groups, len(labels))
        strata[weights > 0] = objective.get_strata(labels[weights > 0])
        inputs = FitInputs(
            source,
            labels,
            strata,
            objective.output_count,
            weights,
            group_ids,
            y,
            groups,
            objective.training_loss,
        )
        run_automl(inputs, objective, config, partial(self._store_result, inputs, signs))
        return self

    def explain_predictions(self, X: Any, background: Any = None) -> Explanation:
        """Compute the Shapley value of each of the original columns, for each row of `X`.

        A row's values and its base value add up to its prediction: the positive class's
        probability, each class's probability if there are more than two, or the regressor's output.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_rows, n_columns)
        background : table like `X`, optional
            The rows to compare with. By default, the model's summary of its training rows.

        Returns
        -------
        Explanation
            Its `values` have the shape (n_rows, n_columns), or (n_rows, n_columns, n_classes).
        """
        return explain_predictions(self._fitted, X, background, self.n_jobs)

    def feature_importance(
        self,
        X: Any,
        y: Any,
        *,
        max_rows: int | None = None,
        n_repeats: int | None = None,
        return_std: bool = False,
    ) -> pd.Series | pd.DataFrame:
        """Compute the permutation importance of each column, in `scoring`, the largest first.

        Parameters
        ----------
        X, y : rows that the model was not fitted on
        max_rows : int, optional
            The size of the sample, in which rare classes are oversampled and reweighted.
        n_repeats : int, optional
            The permutations of each column. Both defaults depend on the number of columns.
        return_std : bool, default=False
            Return a data frame with the columns "importance" and "standard_error".
        """
        return compute_permutation_importance(
            self._fitted,
            self.scoring,
            X,
            y,
            get_cpu_count(self.n_jobs),
            max_rows=max_rows,
            n_repeats=n_repeats,
            return_std=return_std,
        )

    def rows_needed(self, target_score: float) -> RowsNeeded:
        """Forecast the number of training rows that `target_score`, in `scoring`, would take.

        The first call retrains the member of highest weight on samples of the rows. Those rows
        are not saved or pickled, so call it on the object that was fitted.

        Returns
        -------
        RowsNeeded
            `rows`, with `low` and `high` for a 90% interval; `score_at(rows)`; and `plot()`.
        """
        check_is_fitted(self)
        if not hasattr(self, "_sample_size_analysis"):
            raise ValueError(
                "rows_needed trains on the rows given to fit, which a loaded or unpickled model "
                "does not hold. Call it before saving."
            )
        return self._sample_size_analysis.forecast_rows_needed(target_score)

    def report(self, path: PathLike, X: Any = None, y: Any = None) -> None:
        """Write one HTML page on the model's scores, its columns and the search.

        Given rows that the model was not fitted on, the page evaluates the model on those, and
        includes permutation importance. Otherwise it uses summaries that the model stores.
        """
        if (X is None) != (y is None):
            raise ValueError("report needs both X and y, or neither.")
        page = create_report(self._fitted, self.scoring, X, y, get_cpu_count(self.n_jobs))
        with write_atomically(Path(path)) as temporary_path:
            temporary_path.write_text(page, encoding="utf-8")

    def save(self, path: PathLike) -> None:
        """Write the model to one file, which `metaml.load` reads. The file holds no code."""
        write_model(path, self._fitted, self.get_params(deep=False))

    def export_onnx(self, path: PathLike) -> None:
        """Write the whole model, from raw columns to the result, as one ONNX file.

        Each column is an input of shape (n_rows, 1): strings for a category, and otherwise
        doubles, with dates as seconds since 1970 in UTC. The outputs are `label` and
        `probabilities`, or `prediction`. This requires the `onnx` extra, and raises `ValueError`
        for a model with a text column or a custom learner.
        """
        from metaml.export import export_onnx

        export_onnx(self._fitted, path)

    @property
    def ensemble_(self) -> Ensemble:
        return self._fitted.ensemble

    @property
    def validation_score_(self) -> float:
        return self._fitted.validation_score

    @property
    def validation_scheme_(self) -> str | None:
        return self._fitted.validation_scheme

    @property
    def oof_predictions_(self) -> pd.DataFrame:
        objective = self._fitted.objective
        if not hasattr(self, "_out_of_fold"):
            raise AttributeError(
                "oof_predictions_ has an entry for each training row, so a loaded or unpickled "
                "model does not hold it. Read it before saving."
            )
        return build_prediction_frame(self._out_of_fold, objective)

    @property
    def leaderboard_(self) -> pd.DataFrame:
        return build_leaderboard(self._fitted.trials, self.ensemble_)

    @property
    def meta_features_(self) -> pd.Series:
        return pd.Series(self._fitted.dataset_record.meta_features)

    @property
    def nearest_tables_(self) -> pd.Series:
        return pd.Series(self._fitted.nearest_tables, name="weight", dtype=float)

    @property
    def column_kinds_(self) -> pd.Series:
        columns = self._fitted.columns
        return pd.Series(columns.schema.kinds, columns.names, name="kind")

    @property
    def n_features_in_(self) -> int:
        return len(self._fitted.columns.names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self._fitted.columns.has_string_names:
            raise AttributeError("feature_names_in_ is set only if all column names are strings.")
        return np.array(self._fitted.columns.names, dtype=object)

    @property
    def _fitted(self) -> FitResult[ObjectiveType]:
        if not self.__sklearn_is_fitted__():  # check_is_fitted is slow for one-row predictions
            check_is_fitted(self)
        return self._result

    def _create_config(self) -> AutoMLConfig:
        params = self.get_params(deep=False)
        check_options_are_set(params)
        return AutoMLConfig(
            **{
                field.name: params[field.name]
                for field in fields(AutoMLConfig)
                if field.name in params
            },
            columns=ColumnOptions(self.column_kinds or {}, self.text_encoder, self._parse_options),
            previous_result=getattr(self, "_result", None),
            # Cross-validation tests a clone on rows that remembered models may have seen.
            may_use_remembered_models=not self._is_clone,
            engine=self._engine_config,
        )

    def _store_result(
        self,
        inputs: FitInputs,
        monotonic_signs: dict[int, int],
        result: FitResult[ObjectiveType],
        fit: PreparedFit,
        out_of_fold: OutOfFoldPredictions,
    ) -> None:
        summary = summarize_fit(inputs, fit.data, result.objective, out_of_fold, monotonic_signs)
        background = summarize_background(fit.data.dataset)
        self._result = result = replace(result, summary=summary, background=background)
        self._out_of_fold = out_of_fold
        learner, slot_count = (
            fit.learners[result.ensemble.members[0].learner],
            get_cpu_count(self.n_jobs),
        )
        self._sample_size_analysis = SampleSizeAnalysis(
            result, fit.data, learner, fit.scorer, slot_count
        )

    def __sklearn_clone__(self) -> Self:
        # A live Dask client cannot be copied, so clones share it.
        template = copy.copy(self)
        template.cluster = None
        clone = BaseEstimator.__sklearn_clone__(template).set_params(cluster=self.cluster)
        clone._is_clone = True
        return clone

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        for name in ROW_DATA_ATTRIBUTES:
            state.pop(name, None)
        if hasattr(self.cluster, "scheduler"):  # a Dask client, which has none once it is closed
            state["cluster"] = getattr(self.cluster.scheduler, "address", None)
        return state

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**kwargs)
        if "text/html" in bundle and self.__sklearn_is_fitted__():
            result: FitResult[Any] = self._result
            bundle["text/html"] = render_notebook_view(result)
        return bundle

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_result")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.non_deterministic = self.time_budget is not None
        return tags
