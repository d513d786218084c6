from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest
from sklearn import metrics

from metaml.objectives.classification import ClassificationObjective
from metaml.objectives.evaluation import (
    build_histogram,
    estimate_decision_scores,
    evaluate_predictions,
)
from metaml.objectives.regression import RegressionObjective

COSTS = np.array([[0.0, 1.0], [4.0, 0.0]])
BINARY = ClassificationObjective(np.arange(2), 1, COSTS)
REGRESSION = RegressionObjective.create_unscaled("squared_error")


def draw_rows(rng, row_count, repeat_count=1, is_weighted=False):
    """Return a signal, its noise, row weights and cluster ids. A cluster repeats one row."""
    weights = rng.uniform(0.2, 3, row_count) if is_weighted else np.ones(row_count)
    columns = *rng.normal(size=(2, row_count)), weights, np.arange(row_count)
    return [np.repeat(column, repeat_count) for column in columns]


def evaluate_binary(signal, noise, weights, cluster_ids):
    labels, probabilities = (signal + noise > 0.7).astype(int), expit(1.7 * signal - 1.2).round(2)
    proba = np.column_stack([1 - probabilities, probabilities])
    rows = SimpleNamespace(labels=labels, weights=weights)
    evaluation = evaluate_predictions(BINARY, proba, rows, cluster_ids)
    confusion = evaluation.histograms[1].compute_confusion(0.305, 1)
    scores = evaluation.scores + estimate_decision_scores(
        confusion, evaluation.variance_factors, BINARY
    )
    return {score.name: score for score in scores}, labels, probabilities


def evaluate_regression(signal, noise, weights, cluster_ids):
    rows = SimpleNamespace(labels=signal + noise, weights=weights)
    scores = evaluate_predictions(REGRESSION, signal[:, None], rows, cluster_ids).scores
    return {score.name: score for score in scores}, rows.labels, signal


def test_weighted_binary_scores_and_baselines_match_scikit_learn():
    rows = draw_rows(np.random.default_rng(0), 500, is_weighted=True)
    (scores, y, probabilities), weights = evaluate_binary(*rows), rows[2]
    prior, predicted = np.full(500, np.average(y, weights=weights)), probabilities > 0.305
    for name, metric, predictions, baseline in [
        ("ROC AUC", metrics.roc_auc_score, probabilities, prior),
        ("Average precision", metrics.average_precision_score, probabilities, prior),
        ("Log loss", metrics.log_loss, probabilities, prior),
        ("Brier score", metrics.brier_score_loss, probabilities, prior),
        ("Accuracy", metrics.accuracy_score, predicted, np.zeros(500)),
        ("Balanced accuracy", metrics.balanced_accuracy_score, predicted, np.zeros(500)),
        ("Precision", metrics.precision_score, predicted, np.ones(500)),
        ("F1", metrics.f1_score, predicted, np.ones(500)),
    ]:
        expected = [metric(y, p, sample_weight=weights) for p in (predictions, baseline)]
        assert [scores[name].value, scores[name].baseline] == pytest.approx(expected), name
    costs = COSTS[y, predicted.astype(int)]
    assert scores["Mean cost"].value == pytest.approx(np.average(costs, weights=weights))
    assert scores["Mean cost"].baseline == pytest.approx(1 - prior[0])


@pytest.mark.parametrize("scale", [1.0, 1e-200, 1e200])
def test_regression_scores_match_scikit_learn_at_any_scale(scale):
    signal, noise, weights, cluster_ids = draw_rows(np.random.default_rng(0), 201)
    scores, y = (
        evaluate_regression(scale * signal, scale * noise, weights, cluster_ids)[0],
        signal + noise,
    )
    assert scores["RMSE"].value / scale == pytest.approx(metrics.root_mean_squared_error(y, signal))
    assert scores["RMSE"].baseline / scale == pytest.approx(y.std())
    assert scores["MAE"].value / scale == pytest.approx(metrics.mean_absolute_error(y, signal))
    assert scores["MAE"].baseline / scale == pytest.approx(np.abs(y - np.median(y)).mean())
    assert scores["R²"].value == pytest.approx(metrics.r2_score(y, signal))


@pytest.mark.parametrize("evaluate", [evaluate_binary, evaluate_regression])
@pytest.mark.parametrize(("repeat_count", "is_weighted"), [(1, False), (4, True)])
def test_intervals_cover_the_population_score(evaluate, repeat_count, is_weighted):
    rng = np.random.default_rng(0)
    population = evaluate(*draw_rows(rng, 200_000))[0]
    samples = [evaluate(*draw_rows(rng, 300, repeat_count, is_weighted))[0] for _ in range(300)]
    for name, truth in population.items():
        coverage = np.mean([s[name].low <= truth.value <= s[name].high for s in samples])
        assert 0.91 <= coverage <= 0.99, name


def test_accuracy_has_the_wilson_interval_even_without_errors():
    accuracy = estimate_decision_scores(np.diag([30.0, 10.0]), np.ones(2), BINARY)[0]
    expected = binomtest(40, 40).proportion_ci(method="wilson")
    assert (accuracy.low, accuracy.high) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("positive_index", [0, 1])
@pytest.mark.parametrize("threshold", [0.0, 3.5e-5, 0.07, 0.293, 0.9995, 1.0])
def test_histogram_counts_a_probability_on_the_threshold_as_positive(threshold, positive_index):
    probabilities = np.array([np.nextafter(threshold, 0), threshold, 0.0, 0.5, 1.0] * 2)
    labels = np.array([0, 1, 1, 0, 0, 0, 0, 1, 1, 0])
    histogram = build_histogram(probabilities, labels == positive_index, np.ones(10))
    predicted = np.where(probabilities >= threshold, positive_index, 1 - positive_index)
    assert histogram.is_exact_at(threshold)
    np.testing.assert_array_equal(
        histogram.compute_confusion(threshold, positive_index),
        metrics.confusion_matrix(labels, predicted),
    )
