import pytest
from support import make_blobs, make_training_data
from support.training import train_fold

from metaml.engine._job import EarlyStopping, Initialization
from metaml.learners import BUILT_IN
from metaml.search import SearchSpace

DATA = make_training_data(*make_blobs(300))
PARAMS = SearchSpace(BUILT_IN).get_default_candidate("neural_network").params


def train_network(**job_options):
    return train_fold(BUILT_IN["neural_network"], PARAMS, DATA, **job_options)


def test_start_is_the_first_checkpoint_of_a_short_fine_tuning_run():
    cold = train_network(early_stopping=EarlyStopping(rule=None))
    warm = train_network(
        initialization=Initialization(cold.pipeline, is_inherited=True),
        early_stopping=EarlyStopping(rule=None),
    )
    assert warm.curve.losses[0] == pytest.approx(min(cold.curve.losses), rel=1e-5)
    assert (
        warm.curve.steps[0] < warm.curve.steps[1] < warm.curve.steps[-1] < cold.curve.steps[-1] / 3
    )


def test_optimizer_state_is_kept_only_on_request():
    assert train_network().pipeline.predictor.network.optimizer_state is None
    assert train_network(
        stores_optimizer_state=True
    ).pipeline.predictor.network.optimizer_state.steps.all()
