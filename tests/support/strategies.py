"""Run search strategies on synthetic losses, without training."""

import math

import numpy as np

from metaml._core.trials import Curve, Trial
from metaml.knowledge import CostModel, KnowledgeBase, MetaLearningPrior, compute_meta_features
from metaml.learners import resolve_learners
from metaml.search import STRATEGIES, Problem, SearchSpace
from support import make_blobs, make_training_data
from support.learners import NearestCentroid

DATA = make_training_data(*make_blobs())
META_FEATURES = compute_meta_features(DATA.dataset)


class KnownOptimumLearner(NearestCentroid):
    name = "known_optimum"

    def space(self):
        return {"u": (0.0, 1.0), "v": (0.0, 1.0), "w": (0.0, 1.0), "kind": ["a", "b", "c"]}


def compute_known_optimum_loss(candidate):
    """The minimum is 0.3."""
    distance = math.dist([candidate.params[name] for name in "uvw"], [0.2, 0.8, 0.7])
    return 0.3 + distance + 0.2 * (candidate.params["kind"] != "c")


def make_strategy(name, learners=None, seed=0, base=None):
    learners = resolve_learners(STRATEGIES[name].resolve_learners_option(learners))
    space = SearchSpace(learners)
    prior = MetaLearningPrior(base or KnowledgeBase(), META_FEATURES, space.__contains__)
    cost_model = CostModel(
        learners, DATA.dataset.table, DATA.fold_shape, prior.predict_cost_factors()
    )
    return STRATEGIES[name](Problem(space, prior, cost_model, seed, META_FEATURES))


def make_trial(candidate, loss, number=0):
    status = "complete" if np.isfinite(loss) else "failed"
    return Trial(number, candidate, status, "", loss, -loss, 1.0, 1.0, 0.0, Curve(), None, 100)


def run_strategy(strategy, max_trials, compute_loss, in_flight=0):
    """Return the proposed candidates. Each result is told `in_flight` proposals late."""
    proposed = []
    while len(proposed) < max_trials and (candidate := strategy.ask(math.inf)):
        proposed.append(candidate)
        if (number := len(proposed) - 1 - in_flight) >= 0:
            strategy.tell(make_trial(proposed[number], compute_loss(proposed[number]), number))
    return proposed
