"""Runs the real scheduler and policies with a simulated clock, executor and strategy."""

import math
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from threading import Event

import numpy as np
from scipy.special import softmax
from support import make_training_data

from metaml._core.clock import TimeBudget
from metaml._core.trials import Candidate, Curve
from metaml.engine import (
    EngineConfig,
    FoldResult,
    Job,
    JobFactory,
    PolicyContext,
    Scheduler,
    SearchSettings,
    TrialHistory,
    create_policy,
)
from metaml.engine._config import TimeConfig
from metaml.engine.executors import Executor
from metaml.learners import FittedPipeline
from metaml.objectives.classification import ClassificationObjective

OBJECTIVE = ClassificationObjective(np.arange(2), 1)
# Training ends exactly one second before the budget does.
ONE_SECOND_RESERVE = EngineConfig(
    TimeConfig(base_reserve_seconds=1, reserve_fraction=0, max_scoring_reserve_seconds=0)
)


@cache
def make_data(row_count=2000, scheme="kfold", logit_offset=0.0):
    """Make a table whose two columns are the true logits, with five splits (or one holdout).

    The engine may run fewer splits of "kfold" and "forward", but not of their "fixed_" forms.
    """
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(row_count, 2)) + [logit_offset, 0]
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    rows, is_time_ordered = np.arange(row_count), scheme.endswith("forward")
    if is_time_ordered:
        splits = [(rows[: valid[0]], valid) for valid in np.array_split(rows, 10)[:4:-1]]
    else:
        splits = [(np.setdiff1d(rows, valid), valid) for valid in np.array_split(rows, 5)]
    data = make_training_data(logits, labels, cv=splits[:1] if scheme == "holdout" else splits)
    requires_all_folds = scheme not in ("kfold", "forward")
    cv = replace(data.cv, is_time_ordered=is_time_ordered, requires_all_folds=requires_all_folds)
    return replace(data, cv=cv)


def make_candidate(seconds=1.0, noise=0.5, **behavior):
    """Describe a model that needs `seconds` per fold, and adds `noise` to the true logits."""
    return Candidate("simulated", {"seconds": seconds, "noise": noise, **behavior})


def make_history(data, budget, objective=OBJECTIVE):
    rows = data.get_validation_set()
    scorer = objective.create_scorer("neg_log_loss", np.asarray, rows, rows)
    return TrialHistory(data, objective, scorer, budget)


class SimulatedClock:
    seconds = 0.0

    def __call__(self):
        return self.seconds


@dataclass
class Submission:
    job: Job
    start_seconds: float
    end_seconds: float

    @property
    def trial_number(self):
        return self.job.params["number"]


class SimulatedExecutor(Executor):
    """A job ends after its candidate's `seconds`, or with a usable model at its timeout.

    Other parameters of a candidate: `overrun` multiplies the timeout, `hanging_fold` never ends,
    `failing_fold` gives an error, and `result` overrides fields. The fold of a refit is None.
    """

    def __init__(self, clock, data, slot_count):
        self.slot_count, self.submissions, self.is_closed = slot_count, [], False
        self._clock, self._data, self._running = clock, data, {}

    def submit(self, job):
        assert len(self._running) < self.slot_count
        future, now = Future(), self._clock.seconds
        self._running[future] = Submission(job, now, now + self.compute_duration(job))
        self.submissions.append(self._running[future])
        return future

    def close(self):
        self.is_closed = True

    def wait_for_any(self, futures, timeout_seconds):
        assert set(futures) == set(self._running)
        first_end = min(submission.end_seconds for submission in self._running.values())
        # A real clock advances even if the timeout is below its resolution.
        self._clock.seconds = min(first_end, self._clock.seconds + max(timeout_seconds, 1e-9))
        for future, submission in list(self._running.items()):
            if submission.end_seconds <= self._clock.seconds:
                del self._running[future]
                seconds = submission.end_seconds - submission.start_seconds
                future.set_result(self.create_result(submission.job, seconds))

    def compute_duration(self, job):
        if job.params.get("hanging_fold", -1) == job.fold:
            return math.inf
        seconds = job.params["seconds"]
        if job.fold is None:
            seconds *= len(self._data.dataset) / self._data.fold_shape.row_count
        if job.timeout_seconds is None:
            return seconds
        return min(seconds, job.params.get("overrun", 1) * max(job.timeout_seconds, 0))

    def create_result(self, job, seconds):
        if job.params.get("failing_fold", -1) == job.fold:
            return FoldResult(seconds, error=job.params.get("error", "ValueError: simulated"))
        pipeline = FittedPipeline([], (job.fold, job.seed), None)
        if job.fold is None:
            return FoldResult(seconds, pipeline)
        logits = self._data.dataset.table.numbers[self._data.cv.splits[job.fold][1]]
        noise = job.params["noise"] * np.random.default_rng(job.seed).normal(size=logits.shape)
        result = FoldResult(seconds, pipeline, softmax(logits + noise, axis=1), Curve([1], [0.5]))
        return replace(result, **job.params.get("result", {}))


class ScriptedStrategy:
    """Proposes `candidates` in order, and records which trials were told before each."""

    def __init__(self, candidates, clock, ask_seconds):
        self.told, self.told_before_ask = [], []
        self._candidates, self._numbers = iter(candidates), count()
        self._clock, self._ask_seconds = clock, ask_seconds

    def ask(self, seconds):
        self._clock.seconds += self._ask_seconds
        if (candidate := next(self._candidates, None)) is None:
            return None
        self.told_before_ask.append([trial.number for trial in self.told])
        return replace(candidate, params=candidate.params | {"number": next(self._numbers)})

    def tell(self, trial):
        self.told.append(trial)


class SimulatedCostModel:
    """Predicts a candidate's `predicted_seconds`, which by default are exact."""

    def __init__(self, row_count):
        self._row_count = row_count

    def choose_row_count(self, candidate, seconds):
        return candidate.params.get("row_count", self._row_count)

    def predict_fold_seconds(self, candidate):
        return candidate.params.get("predicted_seconds", candidate.params["seconds"])

    def record_seconds(self, candidate, seconds, is_time_limited):
        pass


class Simulation:
    def __init__(
        self,
        candidates,
        budget_seconds,
        data=None,
        slot_count=1,
        config=ONE_SECOND_RESERVE,
        objective=OBJECTIVE,
        executor_type=SimulatedExecutor,
        ask_seconds=0.0,
        **settings,
    ):
        self.data = data = data or make_data()
        self.clock, self.interrupted = SimulatedClock(), Event()
        budget = TimeBudget(budget_seconds, self.clock)
        self.history = make_history(data, budget, objective)
        self.strategy = ScriptedStrategy(candidates, self.clock, ask_seconds)
        self.executor = executor_type(self.clock, data, slot_count)
        settings = SearchSettings({"simulated": None}, lambda _: [], **settings)
        self.context = PolicyContext(
            budget,
            data,
            self.history.scorer,
            allows_pruning=settings.stopping is not None,
            max_latency_seconds=settings.max_latency_seconds,
            config=config,
        )
        self.policy = create_policy(self.context)
        self._jobs = JobFactory(data, self.history, settings, config=config)

    def run(self):
        cost_model = SimulatedCostModel(self.data.fold_shape.row_count)
        scheduler = Scheduler(self.policy, self.strategy, cost_model, self._jobs, self.executor)
        scheduler.run(self.interrupted)
        return self

    @property
    def trials(self):
        return sorted(self.history.trials, key=lambda trial: trial.number)

    @property
    def statuses(self):
        return [trial.status for trial in self.trials]

    @property
    def schedule(self):
        """The (trial number, fold) of each job, in the order of submission."""
        return [(entry.trial_number, entry.job.fold) for entry in self.executor.submissions]

    @property
    def refits(self):
        return [entry for entry in self.executor.submissions if entry.job.fold is None]


def run_simulation(*args, **options):
    return Simulation(*args, **options).run()


def draw_candidates(rng, candidate_count, typical_seconds, fault_rate=0.0):
    """Draw costs that span two orders of magnitude, with inexact predictions of them."""
    candidates = []
    for _ in range(candidate_count):
        seconds = typical_seconds * 10 ** rng.uniform(-1, 1)
        behavior = {"predicted_seconds": seconds * 10 ** rng.uniform(-0.5, 0.5)}
        if rng.random() < fault_rate:
            behavior[rng.choice(["hanging_fold", "failing_fold"])] = rng.choice([0, 1, None])
        if rng.random() < fault_rate:
            behavior["overrun"] = rng.uniform(1, 3)
        candidates.append(make_candidate(seconds, rng.choice([0.5, 1, 4]), **behavior))
    return candidates
