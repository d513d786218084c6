import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm

from metaml.search._surrogate import compute_expected_improvement


def test_expected_improvement_matches_numerical_integration():
    integral, _ = quad(lambda loss: (0.4 - loss) * norm.pdf(loss, 0.5, 0.2), -5, 0.4)
    assert compute_expected_improvement(np.array(0.5), np.array(0.2), best=0.4) == pytest.approx(
        integral
    )
