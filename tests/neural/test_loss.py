import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.metrics import mean_absolute_error, mean_squared_error, mean_tweedie_deviance

from metaml.neural import REGRESSION_RECIPE, DivergedError, Recipe, Trainer, Workspace
from metaml.neural._loss import REGRESSION_LOSSES, create_loss

rng = np.random.default_rng(0)
NUMBERS, CATEGORIES = rng.uniform(-1, 1, (200, 2)), np.empty((200, 0), int)
LABELS = 1 + NUMBERS[:, 0]


def compute_metric(loss, labels, outputs, weights):
    if loss in ("poisson", "tweedie"):
        power = 1 if loss == "poisson" else 1.5
        return mean_tweedie_deviance(labels, np.exp(outputs), sample_weight=weights, power=power)
    metric = mean_squared_error if loss == "squared_error" else mean_absolute_error
    return metric(labels, outputs, sample_weight=weights)


def make_trainer(recipe=REGRESSION_RECIPE, labels=LABELS, loss="squared_error", **options):
    return Trainer(recipe, NUMBERS, CATEGORIES, [], labels, loss=loss, **options)


def predict_after(trainer, step_count):
    trainer.train(step_count)
    return trainer.snapshot().predict_outputs(NUMBERS, CATEGORIES)[:, 0]


@pytest.mark.parametrize("name", REGRESSION_LOSSES)
def test_value_and_gradient_agree_with_the_scikit_learn_metric(name):
    rng = np.random.default_rng(1)
    labels, outputs, weights = rng.poisson(1.0, 9), rng.normal(size=9), rng.uniform(0.2, 2, 9)
    loss = create_loss(name, labels, 0, weights / weights.mean(), 0.0)
    targets = loss.build_targets(np.arange(9), Workspace(np.float64))
    expected = approx_fprime(outputs, lambda values: compute_metric(name, labels, values, weights))
    factor = 1 if name == "absolute_error" else 2
    gradient = loss.compute_gradient(outputs[None].copy(), targets)[0]
    np.testing.assert_allclose(factor * gradient, expected, atol=1e-5)

    predictions = np.exp(outputs) if name in ("poisson", "tweedie") else outputs
    assert loss.evaluate(predictions[:, None], labels, weights) == pytest.approx(
        compute_metric(name, labels, outputs, weights)
    )


@pytest.mark.parametrize("loss", REGRESSION_LOSSES)
def test_constant_inputs_give_the_weighted_mean_or_median(loss):
    labels, weights = np.tile([0.0, 1.0, 5.0], 20), np.tile([1, 2, 1], 20)
    inputs = np.zeros((60, 1)), CATEGORIES[:60]
    trainer = Trainer(Recipe(width=8, dropout=0), *inputs, [], labels, 0, weights, loss=loss)
    expected = 1.0 if loss == "absolute_error" else 1.75
    for step_count in (0, trainer.total_steps):
        trainer.train(step_count)
        assert trainer.snapshot().predict_outputs(*inputs) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("loss", REGRESSION_LOSSES)
def test_weighted_mixup_learns_a_linear_target(loss):
    recipe = Recipe(width=16, dropout=0, augmentation="mixup", augmentation_strength=0.5)
    trainer = make_trainer(recipe, loss=loss, sample_weight=np.tile([1, 3], 100))
    assert np.abs(predict_after(trainer, trainer.total_steps) - LABELS).mean() < 0.08


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
@pytest.mark.parametrize(("weight", "expected"), [(5.0, 4.2), (-5.0, 1.8)])
def test_predictions_are_clipped_to_the_widened_label_range(loss, weight, expected):
    network = make_trainer(labels=np.linspace(2, 4, 200), loss=loss).snapshot()
    network.weights[:] = weight
    predictions = network.predict_outputs(np.ones((1, 2)), CATEGORIES[:1])
    assert predictions == pytest.approx(expected)


def test_label_smoothing_does_not_affect_regression():
    plain, smoothed = (make_trainer(Recipe(label_smoothing=value)) for value in (0, 0.5))
    np.testing.assert_array_equal(predict_after(plain, 10), predict_after(smoothed, 10))


def test_start_keeps_its_output_layer_and_bounds_only_for_the_same_link():
    trainer = make_trainer()
    expected, labels = predict_after(trainer, 50), np.full(200, 0.5)
    resumed = make_trainer(labels=labels, start=trainer.snapshot())
    np.testing.assert_allclose(predict_after(resumed, 0), expected)
    relinked = make_trainer(loss="poisson", start=trainer.snapshot())
    np.testing.assert_allclose(predict_after(relinked, 0), LABELS.mean(), rtol=1e-5)


def test_labels_that_are_all_zero_train_under_a_log_link():
    trainer = make_trainer(labels=np.zeros(200), loss="tweedie")
    np.testing.assert_allclose(predict_after(trainer, 20), 0, atol=1e-5)


def test_divergence_is_not_hidden_by_clipping():
    with pytest.raises(DivergedError, match="Lower learning_rate"):
        make_trainer(Recipe(optimizer="sgd", learning_rate=50, weight_decay=0)).train(100)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "huber"}, "loss must be one of"),
        ({"loss": "log_loss"}, "Pass n_classes"),
        ({"n_classes": 2}, "n_classes must be 0"),
        ({"labels": LABELS * np.nan}, "finite numbers"),
        ({"labels": -LABELS, "loss": "poisson"}, "non-negative"),
    ],
)
def test_invalid_options_raise_descriptive_errors(options, message):
    with pytest.raises(ValueError, match=message):
        make_trainer(**options)


def test_regression_network_has_no_probabilities():
    with pytest.raises(ValueError, match="no probabilities"):
        make_trainer().snapshot().predict_proba(NUMBERS, CATEGORIES)
