"""Search strategies. A strategy proposes candidates and receives trials; it trains no model."""

from metaml._core.trials import Candidate, Trial
from metaml.search._registry import STRATEGIES, add_required_learners, create_strategy, is_strategy
from metaml.search._space import SearchSpace
from metaml.search._strategy import Problem, Search

__all__ = [
    "STRATEGIES",
    "Candidate",
    "Problem",
    "Search",
    "SearchSpace",
    "Trial",
    "add_required_learners",
    "create_strategy",
    "is_strategy",
]
