"""The built-in families by name, and the `learners` option."""

import logging
from collections.abc import Iterable, Mapping
from importlib import import_module

from metaml._core.trials import Task
from metaml.learners._base import ALL_TASKS, Learner
from metaml.learners._discriminant import DiscriminantAnalysis
from metaml.learners._evolved import EvolvedProgramLearner
from metaml.learners._forests import DecisionTree, ExtraTrees, RandomForest
from metaml.learners._grown import GrownNetwork
from metaml.learners._lightgbm import LightGBM
from metaml.learners._linear import LogisticRegression
from metaml.learners._naive_bayes import NaiveBayes
from metaml.learners._neighbors import NearestNeighbors
from metaml.learners._neural import NeuralNetwork
from metaml.learners._ridge import Ridge
from metaml.learners._svm import SVM
from metaml.learners._xgboost import XGBoost

logger = logging.getLogger("metaml")

# In the order in which a search with no knowledge base tries them.
DEFAULT_LEARNERS: tuple[Learner, ...] = (
    LightGBM(),
    NeuralNetwork(),
    LogisticRegression(),
    Ridge(),
    XGBoost(),
    ExtraTrees(),
    SVM(),
    RandomForest(),
    NearestNeighbors(),
    DiscriminantAnalysis(),
    NaiveBayes(),
    DecisionTree(),
)
BUILT_IN = {
    learner.name: learner
    for learner in (*DEFAULT_LEARNERS, EvolvedProgramLearner(), GrownNetwork())
}
BUILT_IN_BY_TASK = {
    task: {
        name: learner.bind_task(task)
        for name, learner in BUILT_IN.items()
        if task in learner.capabilities.tasks
    }
    for task in ALL_TASKS
}


def resolve_learners(
    option: Iterable[str | Learner] | None, store_rows: bool = False, task: Task = "classification"
) -> dict[str, Learner]:
    """Return the learners by name, bound to `task`, with `store_rows` set where permitted."""
    is_explicit, built_in = option is not None, BUILT_IN_BY_TASK[task]
    if option is None:
        option = [learner.name for learner in DEFAULT_LEARNERS if learner.name in built_in]
    if isinstance(option, str) or not isinstance(option, Iterable):
        raise ValueError(f"learners must be a list of names or Learner objects, got {option!r}.")
    learners: dict[str, Learner] = {}
    for entry in option:
        learner = (BUILT_IN | built_in).get(entry) if isinstance(entry, str) else entry
        if not isinstance(learner, Learner):
            raise ValueError(
                f"learners holds {entry!r}. Use one of {sorted(built_in)}, a Learner, or "
                "SklearnLearner(estimator) for a scikit-learn estimator."
            )
        if learners.setdefault(learner.name, learner) is not learner:
            raise ValueError(f"learners holds two families named {learner.name!r}. Rename one.")
    learners = {name: learner.bind_task(task) for name, learner in learners.items()}
    if "evolved" in learners:
        # Compilation cannot be interrupted, so it runs first. It raises if the extra is missing.
        import_module("metaml.zero").warm_up()
    if not learners:
        raise ValueError("learners is empty. Name a family, or pass None for the default set.")
    for name, learner in learners.items():
        capabilities = learner.capabilities
        is_permitted = store_rows or (is_explicit and capabilities.is_instance_based)
        # Only instance-based models and kernel features hold rows, and both require scaling.
        if is_permitted and capabilities.inputs.requires_scaling:
            learners[name] = learner.replace_input_requirements(store_rows=True)
    return learners


def select_monotonic_learners(learners: Mapping[str, Learner], task: Task) -> dict[str, Learner]:
    """Return the learners that support monotonic constraints, or raise if there is none."""
    selected = _filter_monotonic(learners)
    if not selected:
        raise ValueError(
            f"learners holds only {list(learners)}, and none of them supports monotonic_cst. "
            f"Add one of {list(_filter_monotonic(BUILT_IN_BY_TASK[task]))}."
        )
    if excluded := [name for name in learners if name not in selected]:
        logger.info("Excluding %s, which do not support monotonic_cst", excluded)
    return selected


def _filter_monotonic(learners: Mapping[str, Learner]) -> dict[str, Learner]:
    return {
        name: learner
        for name, learner in learners.items()
        if learner.capabilities.supports_monotonic_cst
    }


def can_run_in_process(learner: Learner) -> bool:
    """Return whether `learner` may train in the caller's process, where it cannot be terminated."""
    return is_built_in(learner) and learner.capabilities.checks_deadline


def is_built_in(learner: Learner) -> bool:
    return type(BUILT_IN.get(learner.name)) is type(learner)
