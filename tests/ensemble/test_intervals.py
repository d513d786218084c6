import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metaml.ensemble import fit_residual_distribution

LEVELS = np.array([0.05, 0.95])


def draw_residuals(rng, row_count):
    """Small scales have rare large residuals, and large scales have normal ones."""
    scales = rng.uniform(0.1, 2, row_count)
    return scales * rng.normal(size=row_count) * (rng.random(row_count) < scales / 2), scales


def test_wide_and_narrow_intervals_cover_alike():
    rng = np.random.default_rng(0)
    distribution = fit_residual_distribution(*draw_residuals(rng, 6000), np.ones(6000))
    residuals, scales = draw_residuals(rng, 60_000)
    lower, upper = distribution.predict_residuals(scales, LEVELS).T
    is_covered = (lower <= residuals) & (residuals <= upper)
    for rows in np.array_split(np.argsort(scales), 3):
        assert is_covered[rows].mean() == pytest.approx(0.9, abs=0.025)


def test_constant_scale_gives_the_order_statistics():
    distribution = fit_residual_distribution(np.arange(999.0), np.ones(999), np.ones(999))
    assert distribution.predict_residuals(np.ones(1), LEVELS)[0] == pytest.approx([49, 949])


def test_tails_beyond_a_bin_use_all_rows():
    rng = np.random.default_rng(0)
    scales, normalized = rng.uniform(1, 2, 1200), rng.normal(size=1200)
    distribution = fit_residual_distribution(scales * normalized, scales, np.ones(1200))
    highest = distribution.predict_residuals(scales, np.array([0.9999]))[:, 0]
    assert highest / scales == pytest.approx(normalized.max())


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.integers(1, 2000), st.integers(0, 3))
def test_quantiles_never_cross(seed, row_count, decimals):
    rng = np.random.default_rng(seed)
    residuals, scales = draw_residuals(rng, row_count)
    weights = rng.exponential(size=row_count)
    distribution = fit_residual_distribution(residuals, 0.1 + scales.round(decimals), weights)
    levels = np.sort(rng.random(50) ** 3)
    quantiles = distribution.predict_residuals(rng.uniform(0.01, 3, 40), levels)
    assert (np.diff(quantiles, axis=1) >= 0).all()
