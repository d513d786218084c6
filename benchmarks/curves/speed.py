"""Compare a forecast's CPU time and quality with the reference sampler and a long chain."""

import time

import domhan_sampler
import numpy as np
import pandas as pd
from curve_data import Curve, create_parser, load_collections, sample_curves
from scipy.special import logsumexp
from scipy.stats import norm

from metaml.curves import CurveEnsemble

LONG_CHAIN = {"n_walkers": 256, "n_steps": 2400}


def convert_to_score(curve: Curve) -> Curve:
    """Convert to the reference model's domain: an increasing score in [0, 1], with x from 1."""
    y = curve.y if curve.greater_is_better else np.exp(-curve.y)
    return Curve(curve.task, curve.x / curve.x[0], y, True)


def compute_log_likelihood(future_y: np.ndarray, mean: np.ndarray, std: np.ndarray) -> float:
    densities = np.nan_to_num(norm.logpdf(future_y[:, None], mean, std), nan=-np.inf)
    return float(np.mean(logsumexp(densities, axis=1) - np.log(mean.shape[1])))


def compare_samplers(curve: Curve, seed: int) -> dict:
    x, y = curve.get_prefix(0.25)
    future_x, future_y = curve.x[len(x) :], curve.y[len(x) :]
    with np.errstate(all="ignore"):
        *reference_moments, reference_seconds = domhan_sampler.sample_forecast(x, y, future_x, seed)
    start_time = time.process_time()
    model = CurveEnsemble(random_state=seed).fit(x, y)
    interval = model.predict_interval(future_x[-1])
    first_seconds = time.process_time() - start_time

    continued = CurveEnsemble(random_state=seed).fit(x[:-1], y[:-1])
    start_time = time.process_time()
    updated = continued.partial_fit(x[-1], y[-1]).predict_interval(future_x[-1])
    update_seconds = time.process_time() - start_time

    long_model = CurveEnsemble(random_state=seed + 1, **LONG_CHAIN).fit(x, y)
    long_samples = long_model.sample(future_x[-1])
    return {
        "first, s": first_seconds,
        "update, s": update_seconds,
        "reference, s": reference_seconds,
        "speed-up": reference_seconds / first_seconds,
        "log-likelihood": compute_log_likelihood(
            future_y, *model._fitted_forecast.compute_moments(future_x)
        ),
        "reference log-likelihood": compute_log_likelihood(future_y, *reference_moments),
        "long chain within first": np.mean(
            (interval[0] <= long_samples) & (long_samples <= interval[1])
        ),
        "within update": np.mean((updated[0] <= long_samples) & (long_samples <= updated[1])),
        "width / long": np.ptp(interval) / np.ptp(long_model.predict_interval(future_x[-1])),
        "long R-hat": long_model.diagnostics_.r_hat,
    }


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--curves", type=int, default=5, help="drawn from each collection")
    args = parser.parse_args()
    curves_by_collection = load_collections(args.published, args.recordings, is_test=True)
    curves_by_collection["baker2018"] = [
        curve for curve in curves_by_collection["baker2018"] if curve.greater_is_better
    ]
    rng = np.random.default_rng(0)
    names = ("our learners", "baker2018", "klein2017_cnn")
    curves = [
        convert_to_score(c)
        for name in names
        for c in sample_curves(curves_by_collection[name], args.curves, rng)
    ]
    CurveEnsemble().fit(*curves[0].get_prefix(0.25))  # Imports emcee before any timing.
    results = pd.DataFrame([compare_samplers(curve, seed) for seed, curve in enumerate(curves)])
    results.index = [curve.task for curve in curves]
    summary = results.agg(["min", "median", "mean", "max"])
    print(pd.concat([results, summary]).round(3).to_string())
