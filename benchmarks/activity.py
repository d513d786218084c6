"""Instrument the current process to measure how much each component contributes to a fit."""

import time
from collections import Counter
from concurrent.futures import Future
from multiprocessing.sharedctypes import RawValue
from typing import Any
from unittest.mock import patch

import numpy as np
from protocol import INTERVAL_LEVEL

from metaml import MetaAutoClassifier, MetaAutoRegressor
from metaml._core.resources import get_cpu_count
from metaml.automl import _ensemble_stage
from metaml.curves import CurveEnsemble
from metaml.engine import FoldResult, Job, LocalExecutor
from metaml.ensemble import compute_coverage_by_width
from metaml.knowledge import KNOWLEDGE_BASE_ORIGIN


class ActivityRecorder:
    """Create it immediately before `fit`. Its patches last until the process exits."""

    def __init__(self) -> None:
        self._start_time = time.monotonic()
        self._jobs: list[tuple[float, float]] = []  # the completion time and core-seconds of each
        self._forecast_count = RawValue("i")  # shared with forked workers
        submit_job, fit_forecast = LocalExecutor.submit, CurveEnsemble.fit
        fit_intervals = _ensemble_stage.fit_intervals

        def submit_and_record(executor: LocalExecutor, job: Job) -> Future[FoldResult]:
            future = submit_job(executor, job)
            future.add_done_callback(lambda future: self._record_job(job, future))
            return future

        def fit_and_count(*arguments: Any, **options: Any) -> Any:
            self._forecast_count.value += 1
            return fit_forecast(*arguments, **options)

        def fit_intervals_and_record(
            data: Any, rows: Any, predictions: np.ndarray, objective: Any, *arguments: Any
        ) -> Any:
            predicted = objective.scaler.decode_predictions(predictions[:, 0])
            self._residuals = objective.scaler.decode(rows.labels) - predicted
            return fit_intervals(data, rows, predictions, objective, *arguments)

        patch.object(_ensemble_stage, "fit_intervals", fit_intervals_and_record).start()
        patch.object(LocalExecutor, "submit", submit_and_record).start()
        patch.object(CurveEnsemble, "fit", fit_and_count).start()

    def _record_job(self, job: Job, future: Future[FoldResult]) -> None:
        if not (future.cancelled() or future.exception()):
            self._jobs.append((time.monotonic(), future.result().seconds * job.thread_count))

    def summarize_intervals(
        self, model: MetaAutoRegressor, X_test: Any, y_test: np.ndarray
    ) -> dict[str, float]:
        """The baseline is a constant-width conformal interval on the same out-of-fold residuals."""
        lower, upper = model.predict_interval(X_test, INTERVAL_LEVEL).T
        constant_width = 2 * np.quantile(np.abs(self._residuals), INTERVAL_LEVEL)
        return {
            "coverage": np.mean((lower <= y_test) & (y_test <= upper)),
            "lowest_third_coverage": compute_coverage_by_width(
                lower, upper, y_test, np.ones(len(y_test))
            ).min(),
            "width_ratio": np.mean(upper - lower) / constant_width,
        }

    def summarize_fit(
        self, model: MetaAutoClassifier | MetaAutoRegressor, fit_seconds: float
    ) -> dict[str, float]:
        """Call it immediately after `fit`, before any job that the search abandoned can finish."""
        completion_times, core_seconds = np.array(self._jobs).T
        trials = model.leaderboard_
        trial_counts = Counter([*trials["origin"], *trials["learner"]])
        origin_weights = trials.groupby("origin")["weight"].sum()
        stop_causes = trials.loc[trials["status"] == "stopped", "cause"]
        return {
            "trials": len(trials),
            "first_model_seconds": completion_times[0] - self._start_time,
            # CPU utilization. A job that was still running when the search ended counts as idle.
            "busy": core_seconds.sum() / (get_cpu_count(model.n_jobs) * fit_seconds),
            "warm_start_trials": trial_counts[KNOWLEDGE_BASE_ORIGIN],
            "warm_start_weight": origin_weights.get(KNOWLEDGE_BASE_ORIGIN, 0.0),
            "optimisation_trials": trial_counts["bayesian"],
            "optimisation_weight": origin_weights.get("bayesian", 0.0),
            "network_trials": trial_counts["neural_network"],
            "network_weight": trials.loc[trials["learner"] == "neural_network", "weight"].sum(),
            "forecasts": self._forecast_count.value,
            "stopped": len(stop_causes),
            "stopped_by_forecast": int(
                stop_causes.str.contains("curve_ensemble|sample_size").sum()
            ),
        }
