"""The event loop: ask the policy for an action, apply it, and record the results of jobs."""

import math
from concurrent.futures import CancelledError
from contextlib import closing
from itertools import count
from threading import Event

from metaml._core.trials import Strategy
from metaml.engine._job import FoldResult, Job
from metaml.engine._job_factory import JobFactory
from metaml.engine._running_trial import RunningTrial
from metaml.engine._search_state import RunningJob, SearchState
from metaml.engine.executors import Executor
from metaml.engine.policies import (
    Action,
    CloseTrial,
    RestoreTrial,
    RunFold,
    RunRefit,
    SchedulingPolicy,
    SetFoldCount,
    StartTrial,
    Wait,
)
from metaml.knowledge import CostModel


class Scheduler:
    """Runs one search. Its outcome is in `jobs.history`."""

    def __init__(
        self,
        policy: SchedulingPolicy,
        strategy: Strategy,
        cost_model: CostModel,
        jobs: JobFactory,
        executor: Executor,
    ) -> None:
        self._policy, self._strategy, self._cost_model = policy, strategy, cost_model
        self._jobs, self._executor = jobs, executor
        self._history = history = jobs.history
        self._state = SearchState(history, jobs.settings.max_trials)
        if history.restored:
            self._state.max_trials = max(self._state.max_trials or 0, max(history.restored) + 1)
        used_numbers = {trial.number for trial in history.trials}
        self._numbers = (number for number in count() if number not in used_numbers)

    def run(self, interrupted: Event) -> None:
        """Search until the policy ends it or `interrupted` is set, then close the executor."""
        self._history.set_fold_count(self._policy.choose_initial_fold_count())
        for trial in self._history.trials:
            self._strategy.tell(trial)
        with closing(self._executor):  # abandoned jobs must not compete with the finalization
            while not interrupted.is_set():
                self._state.slot_count = self._executor.slot_count
                if (action := self._policy.choose_action(self._state)) is None:
                    break
                self._apply_action(action)
        self._finalize_trials()

    def _apply_action(self, action: Action) -> None:
        match action:
            case StartTrial():
                self._start_trial(action.fold_timeout_seconds)
            case RestoreTrial():
                self._restore_trial()
            case RunFold():
                self._run_fold(action)
            case RunRefit():
                self._run_refit(action)
            case CloseTrial():
                self._close_trial(action.trial_number)
            case SetFoldCount():
                self._set_fold_count(action)
            case Wait():
                self._wait_for_jobs(action.timeout_seconds)
        # Asking again would make an untimed search depend on the order in which jobs finish.
        if isinstance(action, SetFoldCount | Wait) and self._policy.budget.is_timed:
            self._state.is_strategy_exhausted = False

    def _start_trial(self, fold_timeout_seconds: float) -> None:
        if (candidate := self._strategy.ask(fold_timeout_seconds)) is None:
            self._state.is_strategy_exhausted = True
            return
        core_seconds = fold_timeout_seconds * self._jobs.threads_per_job
        trial = RunningTrial(
            next(self._numbers),
            candidate,
            self._cost_model.choose_row_count(candidate, core_seconds),
            fold_timeout_seconds,
            self._cost_model.predict_fold_seconds(candidate),
            self._history.pool.incumbent,
            self._jobs.get_parent_pipelines(candidate),
        )
        self._state.open_trials[trial.number] = trial
        self._run_fold(self._policy.plan_fold(self._state, trial))

    def _restore_trial(self) -> None:
        self._strategy.ask(math.inf)  # advances the strategy exactly as in the interrupted fit
        finished = self._history.restored[number := next(self._numbers)]
        self._state.open_trials[number] = RunningTrial(
            number, finished.trial.candidate, restored=finished
        )

    def _run_fold(self, action: RunFold) -> None:
        trial = self._state.open_trials[action.trial_number]
        job = self._jobs.create_fold_job(trial, trial.started_fold_count, action)
        if not self._state.first_job_deadline_seconds:
            deadline = self._policy.budget.elapsed_seconds + action.timeout_seconds
            self._state.first_job_deadline_seconds = deadline
        trial.started_fold_count += 1
        self._submit_job(job, trial.number, min(action.expected_seconds, action.timeout_seconds))

    def _run_refit(self, action: RunRefit) -> None:
        number = action.trial_number
        repeat = self._state.started_refits[number] = self._state.count_refits(number) + 1
        self._submit_job(
            self._jobs.create_refit_job(action, repeat), number, action.expected_seconds
        )

    def _submit_job(self, job: Job, trial_number: int, expected_seconds: float) -> None:
        expected_end = self._policy.budget.elapsed_seconds + expected_seconds
        future = self._executor.submit(job)
        self._state.running_jobs[future] = RunningJob(trial_number, job.fold, expected_end)

    def _close_trial(self, number: int) -> None:
        self._strategy.tell(self._history.close_trial(self._state.open_trials.pop(number)))

    def _set_fold_count(self, action: SetFoldCount) -> None:
        trials = self._state.open_trials
        self._history.set_fold_count(action.fold_count)
        self._state.open_trials = {number: trials[number] for number in action.promoted} | trials
        for number in action.pruned:
            trials[number].terminate(
                "pruned", "other trials improved the ensemble more on the first fold"
            )

    def _wait_for_jobs(self, timeout_seconds: float) -> None:
        running = self._state.running_jobs
        self._executor.wait_for_any(running, timeout_seconds)
        for future in [future for future in running if future.done()]:
            failure = CancelledError() if future.cancelled() else future.exception()
            result = FoldResult(0.0, error=repr(failure)) if failure else future.result()
            self._record_result(running.pop(future), result)

    def _record_result(self, job: RunningJob, result: FoldResult) -> None:
        if job.fold is not None:
            trial = self._state.open_trials[job.trial_number]
            trial.record_result(job.fold, result)
            if job.fold == 0 and not result.error:
                self._decide_first_fold_pruning(trial, result)
        elif result.pipeline:
            self._history.add_refit(job.trial_number, result.pipeline)
        elif not result.error.startswith(TimeoutError.__name__):
            self._history.refit_errors[job.trial_number] = result.error

    def _decide_first_fold_pruning(self, trial: RunningTrial, result: FoldResult) -> None:
        if self._policy.budget.is_timed and not trial.parent_pipelines:
            self._cost_model.record_seconds(trial.candidate, result.seconds, result.is_time_limited)
        decision = self._policy.decide_first_fold_pruning(self._state, trial)
        trial.estimated_loss = decision.estimated_loss
        trial.terminate(decision.status, decision.cause)

    def _finalize_trials(self) -> None:
        state, history = self._state, self._history
        trials = list(state.open_trials.values())
        has_finished = any(t.is_active and t.is_finished(state.fold_count) for t in trials)
        has_model = history.pooled or (has_finished and history.fold_count)
        if not (has_model or self._jobs.data.cv.requires_all_folds):
            # Fall back to one fold. Listeners are removed so that no checkpoint stores it.
            history.listeners.clear()
            history.set_fold_count(1)
            for trial in trials:
                trial.discard_later_folds()
        for trial in trials:
            if not trial.is_finished(state.fold_count):
                cause = f"the search ended after {len(trial.results)} of {state.fold_count} folds"
                trial.terminate("timeout", cause)
            self._close_trial(trial.number)
