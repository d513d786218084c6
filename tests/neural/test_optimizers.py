import numpy as np
import pytest

from metaml.neural import Recipe
from metaml.neural._layers import Dense
from metaml.neural._network import Network
from metaml.neural._optimizers import OPTIMIZERS


def compute_reference_weights(name, gradients, rate, beta1, beta2):
    """Return θ by the published update rules, which store moments as means and not as sums."""
    theta, v, s = 1.0, 0.0, 0.0
    for t, g in enumerate(gradients, start=1):
        v = beta1 * v + (1 - beta1) * g
        s = beta2 * s + (1 - beta2) * g**2
        steps = {
            "sgd": g,
            "momentum": v,
            "rmsprop": g / (np.sqrt(s) + 1e-8),
            "adam": v / (1 - beta1**t) / (np.sqrt(s / (1 - beta2**t)) + 1e-8),
        }
        theta -= rate * steps[name]
    return theta


def run_optimizer(name, gradients, dtype=np.float64, layer_rate=1.0, **settings):
    """Return the optimizer of one weight and one bias that both start at 1."""
    network = Network(Dense(1, 1, rate_multiplier=layer_rate), dtype)
    network.weights[:] = 1
    optimizer = OPTIMIZERS[name](network, **settings)
    for gradient in gradients:
        network.gradients[:] = gradient
        optimizer.step(0.1)
    return optimizer


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("size", [1.0, 1e-8], ids=["ordinary", "near epsilon"])
def test_optimizers_match_the_published_update_rules(name, size):
    gradients = size * np.random.default_rng(0).normal(size=(70, 2))
    weights = run_optimizer(name, gradients, beta1=0.8, beta2=0.99).network.weights
    np.testing.assert_allclose(
        weights, compute_reference_weights(name, gradients, 0.1, 0.8, 0.99), rtol=1e-12
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [("sgd", 0.8), ("momentum", 0.98), ("rmsprop", 0.68377223), ("adam", 0.9)],
)
def test_first_step(name, expected):
    np.testing.assert_allclose(run_optimizer(name, [2.0]).network.weights, expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("sgd", 0.6), ("momentum", 0.775), ("rmsprop", 0.7209292), ("adam", 0.8072827)],
)
def test_second_step(name, expected):
    # The first moments are 0.5 and 1.75, and the second moments 0.5 and 4.75.
    weights = run_optimizer(name, [1.0, 3.0], beta1=0.5, beta2=0.5).network.weights
    np.testing.assert_allclose(weights, expected, rtol=1e-6)


def test_weight_decay_is_decoupled_and_excludes_biases():
    np.testing.assert_allclose(
        run_optimizer("adam", [2.0], weight_decay=0.5).network.weights, [0.85, 0.9]
    )


def test_rate_multiplier_scales_the_step():
    np.testing.assert_allclose(
        run_optimizer("sgd", [1.0], layer_rate=3).network.weights, [0.7, 0.9]
    )


def test_moments_of_zero_gradients_are_flushed_to_zero():
    optimizer = run_optimizer("adam", [1.0] + [0.0] * 900, np.float32, beta2=0.9)
    assert [moment.tolist() for moment in optimizer.moments.values()] == [[0, 0], [0, 0]]


STAIRS = {"stairs": ((0, 0.3), (5, 0.02))}


@pytest.mark.parametrize(
    ("schedule", "settings", "epoch", "progress", "expected"),
    [
        ("constant", {}, 9, 0.9, 2),
        ("inverse_time", {"decay": 0.5}, 6, 0, 0.5),
        ("exponential", {}, 2, 0, 1.805),
        ("inverse_sqrt", {"decay": 3.0}, 0, 0, 6),
        ("inverse_sqrt", {}, 15, 0, 0.5),
        ("staircase", STAIRS, 4, 0, 0.3),
        ("staircase", STAIRS, 5, 0, 0.02),
        ("staircase", STAIRS, 500, 0, 0.02),
        ("staircase", {}, 0, 0.7, 0.2),
        ("cosine", {"warmup": 0}, 0, 1 / 3, 1.5),
        ("cosine", {"warmup": 0.2}, 0, 0.05, 0.5),
        ("cosine", {"warmup": 0.2}, 0, 0.6, 1),
        ("cyclic", {}, 0, (2**0.5 - 1) / 15, 2),
        ("cyclic", {}, 0, 7 / 15, 0),
    ],
)
def test_schedule_values(schedule, settings, epoch, progress, expected):
    recipe = Recipe(schedule=schedule, learning_rate=2.0, **settings)
    assert recipe.compute_learning_rate(epoch, progress) == pytest.approx(expected)
