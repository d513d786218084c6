"""The built-in strategies by name, and the `strategy` option."""

from copy import deepcopy
from typing import Any

from metaml._core.trials import Strategy
from metaml.search._adapter import CustomStrategyAdapter
from metaml.search._bayesian import BayesianSearch
from metaml.search._controller import ControllerSearch
from metaml.search._evolution import EvolutionarySearch
from metaml.search._progressive import ProgressiveSearch
from metaml.search._random import RandomSearch
from metaml.search._strategy import Problem, Search

STRATEGIES: dict[str, type[Search]] = {
    "bayesian": BayesianSearch,
    "progressive": ProgressiveSearch,
    "random": RandomSearch,
    "evolution": EvolutionarySearch,
    "controller": ControllerSearch,
}


def is_strategy(option: Any) -> bool:
    """Return whether `option` is a valid value of the estimator's `strategy`."""
    if isinstance(option, str):
        return option in STRATEGIES
    return callable(option) or (hasattr(option, "ask") and hasattr(option, "tell"))


def add_required_learners(strategy: Any, learners: Any) -> Any:
    """Return the estimator's `learners` option, with any family that `strategy` requires."""
    return (
        STRATEGIES[strategy].resolve_learners_option(learners)
        if isinstance(strategy, str)
        else learners
    )


def create_strategy(option: Any, problem: Problem) -> Strategy:
    """Create a strategy from a name, a callable that takes `problem`, or an object to copy."""
    if isinstance(option, str):
        return STRATEGIES[option](problem)
    return CustomStrategyAdapter(option(problem) if callable(option) else deepcopy(option), problem)
