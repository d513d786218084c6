"""Run the stages of a fit in order."""

import warnings
from collections.abc import Callable

from metaml._core.threads import limit_blas_to_one_thread, suppress_warnings
from metaml.automl._checkpoint import open_checkpoint
from metaml.automl._config import AutoMLConfig
from metaml.automl._ensemble_stage import build_result, describe_failures
from metaml.automl._interrupts import defer_interrupt
from metaml.automl._preparation_stage import prepare_fit
from metaml.automl._prepared_fit import PreparedFit
from metaml.automl._search_stage import run_search
from metaml.data import FitInputs
from metaml.engine import TrialHistory, open_backend
from metaml.results import FitResult, ObjectiveType, OutOfFoldPredictions

ResultCallback = Callable[[FitResult[ObjectiveType], PreparedFit, OutOfFoldPredictions], None]


def run_automl(
    inputs: FitInputs,
    objective: ObjectiveType,
    config: AutoMLConfig,
    on_result: ResultCallback[ObjectiveType] = lambda *_: None,
) -> FitResult[ObjectiveType]:
    """Search for an ensemble. After Ctrl-C, `on_result` still receives the best one so far."""
    with (
        open_checkpoint(config, inputs) as checkpoint,
        open_backend(config.cluster, config.n_jobs) as backend,
        limit_blas_to_one_thread(),
    ):
        fit = prepare_fit(inputs, objective, config, backend.cpu_count, checkpoint)
        history = TrialHistory(fit.data, objective, fit.scorer, config.budget, config.engine)
        if checkpoint:
            checkpoint.resume(fit, history)
        with defer_interrupt() as interrupted, suppress_warnings():
            policy = run_search(fit, history, config, backend, interrupted)
            result, out_of_fold = build_result(fit, objective, history, policy)
            on_result(result, fit, out_of_fold)
    for message in describe_failures(fit, history, result.ensemble):
        warnings.warn(message, UserWarning, stacklevel=3)
    return result
