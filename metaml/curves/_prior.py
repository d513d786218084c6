"""Curve priors and the discrepancy model, fitted by benchmarks/curves/fit_prior.py."""

import json
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import numpy as np

from metaml.curves._observations import MAX_POINTS, Observations
from metaml.curves._posterior import PARAMETERS, Parameters

PRIOR_DIRECTORY = Path(__file__).with_name("priors")
KINDS = ("any", "boosting", "annealed", "rows", "regression_boosting", "regression_annealed")


def compute_curve_features(
    curve: Observations, parameters: Parameters, u: np.ndarray, mean: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the discrepancy model's features: unitless, and broadcastable to (times, samples)."""
    gain_since_quarter, gain_since_half, gain_since_three_quarters = -np.interp(
        [0.25, 0.5, 0.75], curve.u, curve.values
    )
    recent_differences = np.diff(curve.values[curve.recent_index :])
    features = {
        "constant": 1.0,
        "log_horizon": np.log(np.clip(np.log(u), 0.1, 4))[:, None],
        "log_point_count": np.log(len(curve.u) / MAX_POINTS),
        "log_total_range": np.log(np.clip(curve.remaining_range[0], 1, 30)),
        "early_progress": min(2 * np.log(max(curve.remaining_range[0], 1)), 1),
        "gain_since_quarter": np.clip(gain_since_quarter, -1, 1),
        "gain_since_half": np.clip(gain_since_half, -1, 1),
        "gain_since_three_quarters": np.clip(gain_since_three_quarters, -1, 1),
        "squared_gain_since_half": np.clip(gain_since_half, 0, 1) ** 2,
        "log_total_variation": np.log(max(np.abs(recent_differences).sum(), 1)),
        "log_noise": np.log(parameters.noise),
        "saturated_noise": np.tanh(4 * parameters.noise),
        "log_drift": np.log(parameters.drift),
        "log_abs_change": np.log(np.minimum(np.abs(mean), 10) + 0.1),
        "direction": np.tanh(mean),
    }
    return {name: np.asarray(feature) for name, feature in features.items()}


def compute_extrapolation_weight(u: np.ndarray) -> np.ndarray:
    """Return the weight of the discrepancy: 0 in the observed range, approaching 1 as u grows."""
    return np.maximum(1 - 1 / u, 0)[:, None]


@dataclass(frozen=True)
class Prior:
    """Independent normal priors on `PARAMETERS`, and a discrepancy model.

    The discrepancy is the extrapolation error from events that the observed points do not indicate,
    such as a learning-rate drop or the end of a plateau. It is normal with a log-normal scale, and
    therefore heavy-tailed. Its log scale, skew and shift are linear in the features of
    `compute_curve_features`. `interval_inflation` is the relative widening that intervals require
    for nominal coverage on held-out tasks.
    """

    mean: np.ndarray
    std: np.ndarray
    discrepancy_log_scale: dict[str, float]
    discrepancy_skew: dict[str, float]
    discrepancy_shift: dict[str, float]
    discrepancy_tail: float
    interval_inflation: float = 0.0

    def decode(self, standardized: np.ndarray) -> np.ndarray:
        """Convert standard normal coordinates to unconstrained parameters."""
        return self.mean + self.std * standardized

    def predict_discrepancy(
        self, features: dict[str, np.ndarray], u: np.ndarray, scale_draws: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the discrepancy's mean and standard deviation; `scale_draws` are N(0, 1)."""
        log_scale, skew, shift = (
            sum(weight * features[name] for name, weight in weights.items())
            for weights in (
                self.discrepancy_log_scale,
                self.discrepancy_skew,
                self.discrepancy_shift,
            )
        )
        extrapolation_weight = compute_extrapolation_weight(u)
        std = extrapolation_weight * np.exp(log_scale + self.discrepancy_tail * scale_draws)
        return extrapolation_weight * shift + skew * std, std

    def save(self, path: Path) -> None:
        record = asdict(self)
        for key in ("mean", "std"):
            record[key] = dict(zip(PARAMETERS, record[key].round(3).tolist(), strict=True))
        path.write_text(json.dumps(record, indent=1) + "\n")


@cache
def load_prior(kind: str) -> Prior:
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {KINDS}, got {kind!r}.")
    record = json.loads((PRIOR_DIRECTORY / f"{kind}.json").read_text())
    for key in ("mean", "std"):
        record[key] = np.array([record[key][name] for name in PARAMETERS])
    return Prior(**record)
