import numpy as np
import pytest
from scipy.signal import correlate2d
from scipy.special import softmax

from metaml.neural._containers import FeatureSlice, Highway, Parallel, Residual, Sequential
from metaml.neural._convolution import Convolution, FeatureMapShape, Pooling, WindowExtractor
from metaml.neural._core import Workspace
from metaml.neural._embeddings import (
    CategoryEmbedding,
    OneHot,
    PeriodicEmbedding,
    PiecewiseLinearEmbedding,
)
from metaml.neural._graph import Graph
from metaml.neural._layers import ELU, Dense, FeatureScale, ReLU, Sigmoid, SiLU
from metaml.neural._loss import CrossEntropy
from metaml.neural._network import Network
from metaml.neural._normalization import BatchNorm, LayerNorm
from metaml.neural._regularization import Dropout, GaussianNoise, Mixup

EDGES = np.array([[-2.0, -0.5, 0.5, 2.0], [-1.0, 0.0, 0.0, 1.0], [-3.0, -2.0, 1.0, 3.0]])
MAP_SHAPE = FeatureMapShape(2, 3, 4)
LAYERS = {
    "dense": lambda: Dense(3, 4),
    "scale": lambda: FeatureScale(3),
    "relu": ReLU,
    "elu": ELU,
    "silu": SiLU,
    "sigmoid": Sigmoid,
    "dropout": lambda: Dropout(0.4),
    "noise": lambda: GaussianNoise(0.3),
    "mixup": lambda: Mixup(2.0),
    "batch norm": lambda: BatchNorm(3),
    "layer norm": lambda: LayerNorm(3),
    "periodic": lambda: PeriodicEmbedding(3, 4, 2),
    "piecewise": lambda: PiecewiseLinearEmbedding(EDGES, 2),
    "category embedding": lambda: CategoryEmbedding([2, 3, 2], 2),
    "one-hot": lambda: Sequential(OneHot([2, 3, 2]), Dense(7, 2)),
    "residual": lambda: Residual(Sequential(Dense(3, 3), ELU())),
    "residual in place": lambda: Residual(ReLU()),
    "highway": lambda: Highway(Sequential(Dense(3, 3), SiLU()), 3),
    "parallel": lambda: Parallel(Sequential(), Dense(3, 2), Sequential(FeatureSlice(1, 3), ELU())),
    "graph": lambda: Graph(
        [Dense(3, 2), Residual(Dense(2, 2)), Sequential(Dense(5, 4), ELU()), Dense(6, 1)],
        [(0,), (1,), (0, 2), (1, 3)],
    ),
    "convolution": lambda: Convolution(WindowExtractor(MAP_SHAPE, 3, (1, 1)), 2),
    "strided convolution": lambda: Convolution(WindowExtractor(MAP_SHAPE, 5, (2, 2)), 2),
    "signal convolution": lambda: Convolution(
        WindowExtractor(FeatureMapShape(2, 1, 12), 3, (1, 2)), 3
    ),
    "max pooling": lambda: Pooling(MAP_SHAPE, use_max=True),
    "average pooling": lambda: Pooling(MAP_SHAPE, use_max=False),
    "nested": lambda: Sequential(
        ELU(), Parallel(Residual(Dense(3, 3)), ReLU()), Highway(LayerNorm(6), 6), Dense(6, 2)
    ),
}


def run_training_pass(layer, x):
    workspace = Workspace(np.float64, np.random.default_rng(1))
    workspace.targets = np.ones((2, x.shape[1]))
    return layer.forward(x, workspace), workspace


def compute_numerical_gradient(function, array, step=1e-6):
    gradient = np.empty_like(array)
    for index in np.ndindex(array.shape):
        value = array[index]
        array[index] = value + step
        upper_value = function()
        array[index] = value - step
        gradient[index] = (upper_value - function()) / (2 * step)
        array[index] = value
    return gradient


@pytest.mark.parametrize("name", LAYERS)
def test_gradients_agree_with_finite_differences(name):
    rng = np.random.default_rng(0)
    layer = LAYERS[name]()
    network = Network(layer, np.float64)
    network.weights[:] = rng.normal(size=network.weights.shape)
    is_categorical = name in ("category embedding", "one-hot")
    width = MAP_SHAPE.size if name.endswith(("convolution", "pooling")) else 3
    x = rng.integers(0, 3, (3, 5)) + 0.5 if is_categorical else rng.normal(size=(width, 5))
    original = x.copy()
    direction = rng.normal(size=run_training_pass(layer, x)[0].shape)

    def compute_loss():
        return np.sum(run_training_pass(layer, x)[0] * direction)

    expected = compute_numerical_gradient(compute_loss, network.weights)
    input_gradient = layer.backward(direction.copy(), run_training_pass(layer, x)[1])
    np.testing.assert_allclose(
        input_gradient, compute_numerical_gradient(compute_loss, x), atol=1e-6
    )
    np.testing.assert_allclose(network.gradients, expected, atol=1e-6)
    network.gradients.fill(0)
    layer.backward_to_parameters(direction.copy(), run_training_pass(layer, x)[1])
    np.testing.assert_allclose(network.gradients, expected, atol=1e-6)
    np.testing.assert_array_equal(x, original)


def test_loss_gradient_agrees_with_finite_differences():
    loss = CrossEntropy(np.array([0, 2]), 3, np.array([0.5, 1.5]), smoothing=0.3)
    targets = loss.build_targets(np.arange(2), Workspace(np.float64))
    np.testing.assert_allclose(targets.T, [[0.2, 0.025, 0.025], [0.075, 0.075, 0.6]], rtol=1e-6)
    logits = np.random.default_rng(0).normal(size=(3, 2))
    expected = compute_numerical_gradient(
        lambda: -np.sum(targets * np.log(softmax(logits, axis=0))), logits
    )
    np.testing.assert_allclose(loss.compute_gradient(logits, targets), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("layer", "expected"),
    [(ReLU(), [0, 2]), (ELU(), [-0.63212056, 2]), (SiLU(), [-0.26894142, 1.76159416])],
)
def test_activation_values(layer, expected):
    np.testing.assert_allclose(run_training_pass(layer, np.array([[-1.0, 2.0]]))[0], [expected])


@pytest.mark.parametrize(("kernel_size", "stride"), [(3, 1), (5, 2)])
def test_convolution_agrees_with_scipy(kernel_size, stride):
    rng = np.random.default_rng(0)
    layer = Convolution(WindowExtractor(FeatureMapShape(2, 7, 6), kernel_size, (stride, stride)), 1)
    Network(layer, np.float64).initialize(rng)
    image = rng.normal(size=(2, 7, 6))
    kernels = layer.dense.weight.value.reshape(2, kernel_size, kernel_size)
    expected = sum(correlate2d(*pair, mode="same") for pair in zip(image, kernels, strict=True))
    out, _ = run_training_pass(layer, image.reshape(-1, 1))
    np.testing.assert_allclose(out.ravel(), expected[::stride, ::stride].ravel())


@pytest.mark.parametrize(("use_max", "expected"), [(True, [5, 6]), (False, [3, 2.25])])
def test_pooling_values(use_max, expected):
    out, _ = run_training_pass(
        Pooling(FeatureMapShape(1, 2, 3), use_max=use_max), np.arange(1.0, 7)[:, None]
    )
    np.testing.assert_allclose(out.ravel(), expected)


def test_one_hot_encodes_an_unknown_level_as_zeros():
    out, _ = run_training_pass(OneHot([2, 3]), np.array([[2.0, 0.0], [1.0, 3.0]]))
    np.testing.assert_array_equal(out.T, [[0, 1, 1, 0, 0], [0, 0, 0, 0, 1]])


def test_dropout_preserves_the_mean_and_is_disabled_at_inference():
    x = np.ones((100, 200))
    out, _ = run_training_pass(Dropout(0.25), x)
    assert np.mean(out == 0) == pytest.approx(0.25, abs=0.01)
    assert out.mean() == pytest.approx(1, abs=0.02)
    np.testing.assert_array_equal(Dropout(0.25).forward(x, Workspace(np.float64)), x)


def test_mixup_interpolates_targets_and_rows_equally():
    workspace = Workspace(np.float64, np.random.default_rng(0))
    workspace.targets = np.eye(4)
    out = Mixup(5.0).forward(np.eye(4), workspace)
    np.testing.assert_array_equal(out, workspace.targets)
    assert 0 < out[0, 0] < 1


def test_batch_norm_predicts_with_running_statistics():
    layer = BatchNorm(1)
    Network(layer, np.float64).initialize(np.random.default_rng(0))
    for _ in range(200):
        run_training_pass(layer, np.array([[3.0, 7.0]]))
    assert layer.forward(np.array([[9.0]]), Workspace(np.float64)) == pytest.approx(2, abs=1e-4)
