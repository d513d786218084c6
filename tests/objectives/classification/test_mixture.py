import numpy as np

from metaml.objectives.classification import softmax
from metaml.objectives.classification._mixture import fit_greedy_weights


def test_greedy_selection_recovers_a_known_mixture():
    rng = np.random.default_rng(0)
    models = softmax(2 * rng.normal(size=(3 * 20_000, 4))).reshape(3, 20_000, 4)
    mixture = 0.75 * models[0] + 0.25 * models[1]
    labels = (rng.random((20_000, 1)) > mixture.cumsum(axis=1)).sum(axis=1)
    likelihoods = models[:, np.arange(20_000), labels].astype(np.float32)
    weights = fit_greedy_weights(likelihoods, np.ones(20_000))
    np.testing.assert_allclose(weights, [0.75, 0.25, 0], atol=0.05)
