import numpy as np
import pytest

from metaml.objectives.classification import log_loss, softmax
from metaml.objectives.classification._stacking import fit_contrasts

RNG = np.random.default_rng(0)
LOGITS, SHARED_ERROR = RNG.normal(size=(2, 20_000, 3))
LABELS, ROW_WEIGHTS = (LOGITS + RNG.gumbel(size=LOGITS.shape)).argmax(axis=1), np.ones(20_000)


def test_an_error_shared_with_a_weak_model_is_subtracted():
    predictions = [softmax(LOGITS + 0.5 * SHARED_ERROR), softmax(LOGITS + SHARED_ERROR)]
    weights = np.array([1.0, 0.0])
    calibration, contrasts = fit_contrasts(predictions, weights, LABELS, ROW_WEIGHTS, np.ones(2))
    stacked = calibration.combine(zip(predictions, weights, contrasts, strict=True))
    assert contrasts[1] == pytest.approx(-1, abs=0.2)
    optimal_loss, stacked_loss, member_loss = (
        log_loss(proba, LABELS, ROW_WEIGHTS) for proba in (softmax(LOGITS), stacked, predictions[0])
    )
    assert stacked_loss < optimal_loss + 0.004 < member_loss


def test_random_models_get_no_contrast_beside_the_true_model():
    random_models = [softmax(RNG.normal(size=LOGITS.shape)) for _ in range(6)]
    calibration, contrasts = fit_contrasts(
        [softmax(LOGITS), *random_models], np.eye(7)[0], LABELS, ROW_WEIGHTS, np.ones(7)
    )
    assert not contrasts[1:].any()
    assert calibration.inverse_temperature == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("relative_cost", "is_selected"), [(1, True), (100, False)])
def test_an_additional_model_must_outweigh_its_cost_penalty(relative_cost, is_selected):
    predictions = [softmax(LOGITS + 0.3 * SHARED_ERROR), softmax(LOGITS + SHARED_ERROR)]
    weights, relative_costs = np.array([1.0, 0.0]), np.array([1, relative_cost])
    _, contrasts = fit_contrasts(predictions, weights, LABELS, ROW_WEIGHTS, relative_costs)
    assert (contrasts[1] != 0) == is_selected
