"""metaml with one component disabled. Each function returns the estimator's options for that.

Where no option exists, the function patches a constant. Every run has its own process, so patches
are never undone.
"""

from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import patch

import numpy as np

from metaml.learners import _registry
from metaml.objectives import _mixture, _stacking
from metaml.search import Candidate, Search
from metaml.search._portfolio import propose_portfolio


class PortfolioOnly(Search):
    def proposals(self, seconds: float) -> Iterator[Candidate]:
        yield from propose_portfolio(self, seconds)
        prior = self.problem.prior
        yield from (prior.candidates[index] for index in np.argsort(prior.predict_regrets()))


def _disable_networks() -> dict[str, Any]:
    # An explicit `learners` list would also let instance-based learners store training rows.
    learners = [entry for entry in _registry.DEFAULT_LEARNERS if entry.name != "neural_network"]
    patch.object(_registry, "DEFAULT_LEARNERS", learners).start()
    return {}


def _disable_ensembling() -> dict[str, Any]:
    patch.object(_mixture, "MAX_MEMBERS", 1).start()
    patch.object(_stacking, "MAX_ADDITIONAL_MODELS", 0).start()
    return {}


ABLATIONS: dict[str, Callable[[], dict[str, Any]]] = {
    "warm-start": lambda: {"knowledge_base": None},
    "forecasts": lambda: {"stopping": "patience"},
    "networks": _disable_networks,
    "optimisation": lambda: {"strategy": PortfolioOnly},
    "ensemble": _disable_ensembling,
}
