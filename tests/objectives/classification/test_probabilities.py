import numpy as np
import pytest
from sklearn.metrics import log_loss as sklearn_log_loss

from metaml.objectives.classification import log_loss, softmax


@pytest.mark.parametrize("offset", [0, 1000, -1000])
def test_softmax_has_known_values_at_any_offset(offset):
    logits = np.log([[1, 2, 5], [3, 3, 4]]) + np.array([[offset], [-offset]])
    np.testing.assert_allclose(softmax(logits), [[0.125, 0.25, 0.625], [0.3, 0.3, 0.4]])


def test_log_loss_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    proba, labels, weights = rng.dirichlet([1, 1, 1], 50), np.arange(50) % 3, rng.random(50)
    expected = sklearn_log_loss(labels, proba, sample_weight=weights)
    assert log_loss(proba, labels, weights) == pytest.approx(expected)


def test_log_loss_of_a_zero_probability_is_finite():
    loss = log_loss(np.array([[1.0, 0.0]]), np.array([1]), np.ones(1))
    assert loss == pytest.approx(16.118, abs=1e-3)
