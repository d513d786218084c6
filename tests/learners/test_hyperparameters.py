from types import SimpleNamespace

import numpy as np
import pytest
from ConfigSpace import ConfigurationSpace, EqualsCondition, ForbiddenEqualsClause
from scipy import stats
from sklearn.tree import DecisionTreeClassifier
from support import make_blobs, make_classifier

from metaml.learners import SklearnLearner
from metaml.search import SearchSpace


def create_search_space(space):
    return SearchSpace({"tree": SklearnLearner(DecisionTreeClassifier(), space, "tree")})


def sample_values(values):
    """Return the default, random samples and mutations, all of which must be in the space."""
    space, rng = create_search_space({"p": values}), np.random.RandomState(0)
    default = space.get_default_candidate("tree")
    vectors = [*space.sample("tree", 150, rng), *space.mutate(default, 10, rng)]
    candidates = [default, *(space.candidate("tree", vector, "random") for vector in vectors)]
    uncached_space = create_search_space({"p": values})
    assert all(candidate in uncached_space for candidate in candidates[::10])
    return [candidate.params["p"] for candidate in candidates]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["a", "b"], ["a", "b"]),
        ([1, 0.5], [1, 0.5]),
        ([1, 1.0, True, None, "sqrt"], [1, 1.0, True, None, "sqrt"]),
        ([2, 2, 3], [2, 3]),
        ([(10,), (10, 10)], [(10,), (10, 10)]),
        ([{0: 1, 1: 5}, "balanced"], [{0: 1, 1: 5}, "balanced"]),
        ([DecisionTreeClassifier(max_depth=1), None], [DecisionTreeClassifier(max_depth=1), None]),
        (("gini", "entropy"), ["gini", "entropy"]),
        ((True, False), [True, False]),
        ((None, 5), [None, 5]),
        ((1, 5, 10), [1, 5, 10]),
        ((2, 4), [2, 3, 4]),
        ((3, 3), [3]),
        (range(2, 5), [2, 3, 4]),
        (range(10, 40, 10), [10, 20, 30]),
        (np.array([0.5, 2.0]), [0.5, 2.0]),
        ({"a", "b"}, ["a", "b"]),
        (stats.randint(2, 5), [2, 3, 4]),
        (SimpleNamespace(rvs=lambda random_state: random_state.choice([4, 8])), [4, 8]),
        ("gini", ["gini"]),
        (None, [None]),
        ({0: 1}, [{0: 1}]),
    ],
)
def test_choices_keep_their_values_and_types(values, expected):
    assert set(map(repr, sample_values(values))) == set(map(repr, expected))


@pytest.mark.parametrize(
    ("values", "distribution"),
    [
        ((0, 1.0), stats.uniform(0, 1)),
        ((0.5, 2), stats.uniform(0.5, 1.5)),
        (stats.loguniform(1e-4, 1e2), stats.loguniform(1e-4, 1e2)),
        (stats.expon(scale=100), stats.expon(scale=100)),
        (stats.norm(3, 2), stats.norm(3, 2)),
    ],
)
def test_continuous_values_follow_their_distribution(values, distribution):
    samples = sample_values(values)
    assert {type(sample) for sample in samples} == {float}
    assert stats.kstest(samples[1:151], distribution.cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("space", "message"),
    [({"p": (10, 1)}, "Use a list"), ({"p": []}, "is empty"), ([{"p": [1]}], "list of grids")],
)
def test_invalid_space_names_the_cause(space, message):
    with pytest.raises(ValueError, match=message):
        create_search_space(space)


def test_configuration_space_of_the_user_is_not_mutated():
    space = ConfigurationSpace({"splitter": ["best", "random"], "max_depth": (1, 5)}, seed=0)
    space.add(condition := EqualsCondition(space["max_depth"], space["splitter"], "best"))
    space.add(clause := ForbiddenEqualsClause(space["max_depth"], 1))
    expected = (condition.parent_vector_id, condition.child_vector_id, clause.vector_id)
    create_search_space(space)
    assert (condition.parent_vector_id, condition.child_vector_id, clause.vector_id) == expected


def test_fit_searches_a_space_written_for_randomized_search():
    space = {
        "max_features": [1, 0.5, None],
        "max_depth": range(2, 6),
        "min_samples_leaf": stats.randint(1, 9),
        "ccp_alpha": stats.loguniform(1e-5, 1e-2),
        "class_weight": [None, {0: 1, 1: 2}],
    }
    model = make_classifier(
        learners=[SklearnLearner(DecisionTreeClassifier(), space)], max_trials=14
    )
    assert set(model.fit(*make_blobs()).leaderboard_["status"]) <= {"complete", "pruned"}
    assert model.score(*make_blobs()) > 0.8
