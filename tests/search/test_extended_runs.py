import pytest

from metaml._core.trials import Curve
from metaml.learners import BUILT_IN
from metaml.search import SearchSpace, Trial

SPACE = SearchSpace(BUILT_IN)


@pytest.mark.parametrize(
    ("family", "losses", "changes"),
    [
        ("neural_network", [0.9, 0.5, 0.3], {"duration": 3.0}),
        ("neural_network", [0.9, 0.5, 0.6], {}),
        ("lightgbm", [0.9, 0.5, 0.6], {"learning_rate": 0.08 / 3}),
        ("svm", [0.9, 0.5, 0.3], {}),
    ],
)
def test_extend_training_changes_params_only_where_it_can_help(family, losses, changes):
    candidate, curve = SPACE.get_default_candidate(family), Curve([10, 20, 30], losses)
    trial = Trial(0, candidate, "complete", "", 0.3, -0.3, 1.0, 1.0, 0.0, curve, None, 100)
    extended = SPACE.extend_training(trial, 3.0, "prolonged")
    assert extended.params == candidate.params | changes
    assert extended in SPACE
