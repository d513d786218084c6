"""The engine, the search and the ensemble see the target only through an `Objective`."""

import io
import re
import tokenize
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from engine.simulation import SimulatedExecutor, make_candidate, make_data, run_simulation
from scipy.optimize import nnls

import metaml
from metaml._core.trials import Curve
from metaml.engine import FoldResult
from metaml.ensemble import EnsembleBuilder
from metaml.objectives import Objective

CLASSIFICATION_TERM = re.compile(
    r"proba(?!bly)|(?<![a-z])class(?!method)|multiclass|log.?loss|brier", re.I
)


def find_classification_terms(source):
    """Search names, strings and comments, except for the keyword `class`."""
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    return [
        t.string for t in tokens if t.string != "class" and CLASSIFICATION_TERM.search(t.string)
    ]


def test_term_search_ignores_only_python_classes():
    source = "@dataclass\nclass A:\n    n_classes = a.predict_proba()  # per class\n"
    assert find_classification_terms(source) == ["n_classes", "predict_proba", "# per class"]


@pytest.mark.parametrize("package", ["engine", "search", "automl"])
def test_source_never_mentions_probabilities_or_classes(package):
    paths = list((Path(metaml.__file__).parent / package).rglob("*.py"))
    terms = {str(path): find_classification_terms(path.read_text("utf-8")) for path in paths}
    assert len(paths) > 5
    assert {path: found for path, found in terms.items() if found} == {}


class IdentityCalibrator:
    def apply(self, predictions):
        return predictions

    def combine(self, members):
        return sum(weight * predictions for predictions, weight, _ in members)


class SquaredErrorScorer:
    averages_rows, tunes_mixture = True, False

    def __call__(self, predictions, rows, decision_weights=1.0):
        return -SquaredErrorObjective().compute_loss(predictions, rows)

    def check_score(self, score):
        assert np.isfinite(score)

    def estimate_ensemble_seconds(self, row_count):
        return 0.0

    def tune_decision_weights(self, predictions, rows, is_expired):
        return np.ones(1)

    cross_fit_decision_weights = tune_decision_weights


class SquaredErrorObjective(Objective):
    """A row's projection is its residual."""

    output_count, training_loss = 1, "squared_error"
    # The search and the ensemble do not call these.
    get_fingerprint_fields = is_compatible_with = encode_labels = compute_residuals = None

    def get_strata(self, labels):
        return np.zeros(len(labels), dtype=int)

    def predict_baseline(self, train, row_count):
        return np.full((row_count, 1), np.average(train.labels, weights=train.weights))

    def get_negligible_loss(self, baseline_loss):
        return 0.01 * baseline_loss

    def compute_loss(self, predictions, rows):
        return np.average(self.project(predictions, rows.labels) ** 2, weights=rows.weights)

    def project(self, predictions, labels):
        return predictions[:, 0] - labels

    def compute_row_losses(self, projections):
        return projections**2

    def compute_mixture_gains(self, projections, mixture, weight):
        direction = projections - mixture
        return -2 * (mixture + weight * direction) * direction

    def fit_calibrator(self, predictions, rows):
        return IdentityCalibrator()

    def fit_greedy_weights(self, projections, row_weights):
        """Minimize the squared residual; a last equation excludes the zero solution."""
        system = np.vstack([(projections * np.sqrt(row_weights)).T, np.ones(len(projections))])
        weights = nnls(system, np.r_[np.zeros(len(row_weights)), 1])[0]
        return weights / weights.sum()

    def fit_regularized_weights(self, projections, row_weights, families, costs):
        return self.fit_greedy_weights(projections, row_weights)

    def fit_combiner(self, predictions, weights, rows, relative_costs):
        return IdentityCalibrator(), np.zeros(len(weights))

    def compute_diagnostics(self, predictions, rows, decision_weights):
        return None

    def create_scorer(self, scoring, get_feature_rows, probe, rows):
        return SquaredErrorScorer()


@dataclass
class LinearPipeline:
    coefficients: list[float]
    prediction_cost: float = 1.0

    def predict(self, table):
        return (table.numbers @ self.coefficients)[:, None]


class LinearExecutor(SimulatedExecutor):
    def create_result(self, job, seconds):
        pipeline = LinearPipeline(job.params["coefficients"])
        if job.fold is None:
            return FoldResult(seconds, pipeline)
        valid_table = self._data.dataset.table.take(self._data.cv.splits[job.fold][1])
        return FoldResult(seconds, pipeline, pipeline.predict(valid_table), Curve([1], [1.0]))


@pytest.mark.parametrize("budget", [100, None])
def test_squared_error_objective_drives_the_search_and_the_ensemble(budget):
    data = make_data(scheme="fixed_kfold")
    table = data.dataset.table
    expected = table.numbers @ [3.0, 1.0]
    labels = expected + 0.5 * np.random.default_rng(1).normal(size=2000)
    strata = np.zeros(2000, int)
    data = replace(
        data, dataset=replace(data.dataset, labels=labels, label_bins=strata), strata=strata
    )
    coefficients = [[4, 0], [0, 4], *[[4, 0]] * 3, [40, -36]]
    simulation = run_simulation(
        [make_candidate(coefficients=values) for values in coefficients],
        budget,
        data,
        objective=SquaredErrorObjective(),
        executor_type=LinearExecutor,
        max_trials=6,
    )
    assert simulation.statuses[:2] == ["complete", "complete"]
    assert simulation.statuses[-1] == "pruned"
    ensemble, score, *_ = EnsembleBuilder(simulation.history.pool, lambda: False).build()
    assert ensemble.weights == pytest.approx([0.75, 0.25], abs=0.01)
    assert score == pytest.approx(-0.25, abs=0.02)  # the variance of the noise
    np.testing.assert_allclose(ensemble.predict(table)[:, 0], expected, atol=0.15)
