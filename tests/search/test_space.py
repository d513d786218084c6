import numpy as np
import pytest

from metaml.learners import BUILT_IN
from metaml.search import Candidate, SearchSpace


def test_conditional_hyperparameter_is_present_only_when_active():
    space, rng = SearchSpace(BUILT_IN), np.random.RandomState(0)
    parent = space.get_default_candidate("discriminant_analysis")
    vectors = [*space.sample(parent.learner, 40, rng), *space.mutate(parent, 40, rng)]
    for params in (space.candidate(parent.learner, vector, "").params for vector in vectors):
        assert ("pooling" in params) == (params["boundary"] == "quadratic")


@pytest.mark.parametrize("change", [{"C": 1e9}, {"unknown": 1}, {"scaling": "magic"}])
def test_candidate_outside_the_space_is_detected(change):
    space = SearchSpace(BUILT_IN)
    params = space.get_default_candidate("svm").params
    assert Candidate("svm", params) in space
    assert Candidate("svm", params | change) not in space
    assert Candidate("svm", {"C": 1.0}) not in space
    assert Candidate("retired", params) not in space
