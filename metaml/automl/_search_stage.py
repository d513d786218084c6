"""The search stage: evaluate candidates, and refit the leading ones on all rows.

A stage starts its own executor, so a later stage can run jobs on a dataset with other columns.
"""

from contextlib import closing
from threading import Event

from metaml.automl._config import AutoMLConfig
from metaml.automl._prepared_fit import PreparedFit
from metaml.engine import (
    ExecutionBackend,
    JobFactory,
    PolicyContext,
    Scheduler,
    SchedulingPolicy,
    SearchSettings,
    TrialHistory,
    create_policy,
)
from metaml.report import open_progress_bar, summarize_failures
from metaml.search import create_strategy


def run_search(
    fit: PreparedFit,
    history: TrialHistory,
    config: AutoMLConfig,
    backend: ExecutionBackend,
    interrupted: Event,
) -> SchedulingPolicy:
    """Add trials to `history`, and return the policy that scheduled them."""
    data, problem, engine = fit.data, fit.problem, config.engine
    strategy = create_strategy(config.strategy, problem)
    settings = SearchSettings(
        fit.learners,
        problem.space.encode_as_list,
        problem.seed,
        config.max_trials,
        config.stopping,
        fit.max_latency_seconds,
        config.warm_start,
        fit.warm_start.pipelines,
        problem.prior.get_scaled_curves,
    )
    with (
        open_progress_bar(config.verbose, config.time_budget, config.max_trials) as show_trial,
        closing(backend.start_executor(data, config.budget, engine.parallelism)) as executor,
    ):
        history.listeners.append(lambda finished, _: show_trial(finished.trial))
        threads, allows_pruning = executor.threads_per_job, config.stopping is not None
        policy = create_policy(
            PolicyContext(
                config.budget,
                data,
                fit.scorer,
                threads,
                allows_pruning,
                fit.max_latency_seconds,
                engine,
            )
        )
        jobs = JobFactory(data, history, settings, threads, engine)
        Scheduler(policy, strategy, problem.cost_model, jobs, executor).run(interrupted)
    if not history.pool.eligible_entries:
        raise RuntimeError(summarize_failures(history.trials))
    return policy
