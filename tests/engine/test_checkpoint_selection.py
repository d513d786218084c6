import numpy as np
import pytest
from scipy.special import digamma
from support import make_blobs, make_training_data

from metaml.engine._checkpoint_selection import CheckpointSelector
from metaml.engine._config import JobConfig
from metaml.learners import Checkpoint
from metaml.objectives.classification import ClassificationObjective


def test_cross_fitted_predictions_have_no_selection_bias():
    valid, rng = make_training_data(*make_blobs(40)).dataset, np.random.default_rng(0)
    objective, best_losses, cross_fitted_losses = ClassificationObjective(np.arange(2), 1), [], []
    for _ in range(50):
        selector = CheckpointSelector(valid, objective, JobConfig())
        for predictions in rng.dirichlet([20, 20], (30, 40)):
            selector.add_checkpoint(Checkpoint(lambda: None), predictions)
        best_losses.append(objective.compute_loss(selector.best_predictions, valid))
        cross_fitted_losses.append(objective.compute_loss(selector.cross_fitted_predictions, valid))
    expected = digamma(40) - digamma(20)  # the mean of -log p for p from Beta(20, 20)
    assert np.mean(cross_fitted_losses) == pytest.approx(expected, abs=0.01)
    assert np.mean(best_losses) < expected - 0.04
