"""From out-of-fold predictions to a weighted, calibrated ensemble."""

from metaml.ensemble._builder import EnsembleBuilder
from metaml.ensemble._config import EnsembleConfig
from metaml.ensemble._fitted import Ensemble, Member
from metaml.ensemble._intervals import (
    IntervalModel,
    ResidualDistribution,
    compute_coverage_by_width,
    fit_residual_distribution,
    mix_scales,
    select_scale_features,
)
from metaml.ensemble._pool import Incumbent, Pool

__all__ = [
    "Ensemble",
    "EnsembleBuilder",
    "EnsembleConfig",
    "Incumbent",
    "IntervalModel",
    "Member",
    "Pool",
    "ResidualDistribution",
    "compute_coverage_by_width",
    "fit_residual_distribution",
    "mix_scales",
    "select_scale_features",
]
