import numpy as np
import pytest

from metaml.objectives.classification import fit_calibration, softmax


@pytest.mark.parametrize("temperature", [0.4, 1.0, 3.0])
def test_calibration_recovers_a_known_temperature(temperature):
    rng = np.random.default_rng(0)
    logits = 0.8 * rng.normal(size=(8000, 3)) + [0.5, 0, 0]
    expected, distorted = softmax(logits), softmax(logits / temperature)
    labels = (rng.random((8000, 1)) > expected.cumsum(axis=1)).sum(axis=1)
    calibration = fit_calibration(distorted, labels, np.ones(8000))
    assert calibration.inverse_temperature == pytest.approx(temperature, rel=0.12)
    assert np.abs(calibration.apply(distorted) - expected).mean() < 0.02


def test_calibration_on_few_rows_stays_near_the_identity():
    proba = np.array([[0.8, 0.2], [0.2, 0.8]] * 2)
    assert 1 < fit_calibration(proba, np.array([0, 1] * 2), np.ones(4)).inverse_temperature < 1.4
