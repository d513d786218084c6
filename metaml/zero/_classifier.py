"""`EvolvedClassifier`: AutoML-Zero as a scikit-learn estimator."""

import warnings
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from metaml._core.validation import check_sample_weight
from metaml.objectives.classification import factorize_labels

from ._budget import allocate_seconds, check_limits, start_budget
from ._discoveries import Start
from ._program import Program
from ._search import evolve, warm_up
from ._settings import Settings
from ._simplify import simplify
from ._task_sampler import TaskSampler
from ._tasks import Seed
from ._training import SEARCH_ROW_COUNT, sample_search_tasks, select_program, train_predictor

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CANDIDATE_COUNT = 4
# Estimated time of program selection, in multiples of the time to sample all search tasks, and of
# training for one class, in multiples of the time to sample one task.
_SELECTION_COST, _TRAINING_COST = 4, 24


class EvolvedClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose learning algorithm is evolved on the training data.

    Parameters
    ----------
    start : "empty", "random", "discoveries", Program, list of Program, or path
        The initial population. "discoveries" selects the programs bundled with the package.
    time_budget : float or None
        Wall-clock seconds for all of `fit`. The first fit after installation includes JIT
        compilation, which cannot be interrupted; call `warm_up` to compile in advance. With None,
        no clock is read and a seeded fit gives the same result for any `n_jobs`.
    max_programs : int or None
        Maximum number of programs to generate. The search ends at the first limit reached.
    settings : Settings or None
        The search space and the evolution's hyperparameters.
    n_jobs : int or None
        Number of threads, at most one per population; -1 for all cores.
    random_state : int, Generator, RandomState or None
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    predictor_ : EvolvedPredictor
        The trained program and its calibration, as plain data.
    evolution_ : Evolution
        The search history.
    """

    def __init__(
        self,
        start: Start = "empty",
        *,
        time_budget: float | None = 60.0,
        max_programs: int | None = None,
        settings: Settings | None = None,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.start = start
        self.time_budget = time_budget
        self.max_programs = max_programs
        self.settings = settings
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Evolve and train a program on dense, finite X. Rows are sampled by `sample_weight`."""
        check_limits(self.time_budget, self.max_programs)
        budget, rng = start_budget(self.time_budget), np.random.default_rng(self.random_state)
        task_sampler = self._create_task_sampler(X, y, sample_weight)
        warm_up()

        sampling_timer = start_budget(self.time_budget)
        tasks = sample_search_tasks(task_sampler, rng)
        reserved_seconds = sampling_timer.elapsed_seconds * (
            _SELECTION_COST + _TRAINING_COST * len(task_sampler.targets) / len(tasks)
        )
        self.evolution_ = evolve(
            tasks,
            start=self.start,
            settings=self.settings,
            time_budget=allocate_seconds(
                budget, 0.97, reserved_seconds=min(reserved_seconds, budget.remaining_seconds / 2)
            ),
            max_programs=self.max_programs,
            n_jobs=self.n_jobs,
            random_state=rng,
            verbose=self.verbose,
        )

        candidates = [record.program for record in self.evolution_.records[::-1][:_CANDIDATE_COUNT]]
        candidates[0] = simplify(candidates[0], tasks, time_budget=allocate_seconds(budget, 0.25))
        program, n_train = select_program(
            candidates, task_sampler, rng, start_budget(allocate_seconds(budget, 0.4))
        )
        if budget.remaining_seconds <= 0:
            n_train = SEARCH_ROW_COUNT
        self.predictor_ = train_predictor(
            program, n_train, task_sampler, rng, start_budget(allocate_seconds(budget, 0.7))
        )
        if not self.predictor_.slope.any():
            warnings.warn(
                f"None of {self.evolution_.n_programs} programs learned anything, so predictions "
                "are the class frequencies. Increase time_budget or max_programs, or pass "
                "start='discoveries'.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return probabilities of shape (rows, classes), in the order of `classes_`."""
        check_is_fitted(self, "predictor_")
        return self.predictor_.predict_proba(validate_data(self, X, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable class."""
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    @property
    def program_(self) -> Program:
        """The evolved learning algorithm. `str(program_)` is NumPy source."""
        check_is_fitted(self, "predictor_")
        return self.predictor_.program

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Plot the best fitness against time, or against program count if `time_budget` is None."""
        check_is_fitted(self, "evolution_")
        return self.evolution_.plot(ax)

    def _create_task_sampler(self, X: Any, y: Any, sample_weight: Any) -> TaskSampler:
        """Validate the training data, set `classes_`, and drop rows with zero weight."""
        X, y = validate_data(self, X, y, dtype=np.float64)
        self.classes_, y = factorize_labels(y)
        weights = check_sample_weight(sample_weight, len(y))
        if not weights.all():
            X, y, weights = (values[weights > 0] for values in (X, y, weights))
        if np.ptp(y) == 0:
            raise ValueError(
                "y must have at least two classes with positive weight, got one class."
            )
        return TaskSampler(X, y, weights, len(self.classes_))
