import numpy as np
import pytest

from metaml.data import Dataset, Table
from metaml.engine import Job, run_job
from metaml.engine._job import EarlyStopping, Initialization
from metaml.learners import resolve_learners
from metaml.objectives.regression import RegressionObjective
from metaml.search import SearchSpace

LEARNERS = resolve_learners(["neural_network", "grown_network"], task="regression")
SPACE = SearchSpace(LEARNERS)
NUMBERS = np.random.default_rng(0).uniform(-1, 1, (400, 2)).astype(np.float32)
TABLE = Table(NUMBERS, np.empty((400, 0), np.int32), ())
TARGETS = np.exp(1.5 * NUMBERS[:, 0] * NUMBERS[:, 1]).astype(np.float64)
SPLITS = [(np.arange(300), np.arange(300, 400))]


def train_network(name, changes, loss="squared_error", fold=0, **options):
    labels = TARGETS if loss == "poisson" else (TARGETS - TARGETS.mean()) / TARGETS.std()
    dataset = Dataset(
        TABLE, labels, np.ones(400), 0, np.arange(400) % 5, loss=loss, label_bins=np.zeros(400, int)
    )
    job = Job(
        LEARNERS[name],
        SPACE.get_default_candidate(name).params | changes,
        RegressionObjective.create_unscaled(loss),
        fold,
        seed=0,
        max_rows=400,
        early_stopping=EarlyStopping(rule=None),
        **options,
    )
    result = run_job(dataset, SPLITS, job, None)
    assert not result.error, result.error
    return result, labels


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize(
    ("loss", "target", "uses_log_link"),
    [
        ("squared_error", "none", False),
        ("absolute_error", "none", False),
        ("poisson", "none", True),
        ("squared_error", "tweedie", True),
    ],
)
def test_network_trains_by_the_loss_of_the_dataset(name, loss, target, uses_log_link):
    result, labels = train_network(name, {"target": target}, loss)
    assert result.pipeline.predictor.network.regression_output.uses_log_link == uses_log_link
    predictions = result.pipeline.predict(TABLE)
    assert predictions.shape == (400, 1)
    assert np.mean((predictions[300:, 0] - labels[300:]) ** 2) < 0.03 * labels.var()


@pytest.mark.parametrize("target", ["none", "log", "poisson"])
def test_fine_tuning_starts_from_the_loss_of_the_inherited_network(target):
    cold, _ = train_network("neural_network", {"target": target})
    initialization = Initialization(cold.pipeline, is_inherited=True)
    warm, _ = train_network("neural_network", {"target": target}, initialization=initialization)
    assert warm.curve.losses[0] == pytest.approx(min(cold.curve.losses), rel=1e-3)
    assert warm.curve.steps[-1] < cold.curve.steps[-1] / 3


def test_refit_trains_for_the_given_steps():
    untrained, labels = train_network(
        "neural_network", {}, fold=None, refit_params={"step": 1, "horizon": 200}
    )
    trained, _ = train_network(
        "neural_network", {}, fold=None, refit_params={"step": 200, "horizon": 200}
    )
    assert np.mean((untrained.pipeline.predict(TABLE)[:, 0] - labels) ** 2) > 0.9
    assert np.mean((trained.pipeline.predict(TABLE)[:, 0] - labels) ** 2) < 0.02
