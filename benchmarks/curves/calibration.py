"""Coverage and error of forecasts of a curve's final value from its first quarter."""

import numpy as np
import pandas as pd
from curve_data import Curve, create_parser, load_collections, sample_curves

from metaml.curves import CurveEnsemble


def evaluate_forecast(curve: Curve, seed: int, kind: str) -> dict:
    x, y = curve.get_prefix(0.25)
    model = CurveEnsemble(curve.greater_is_better, seed, kind=kind).fit(x, y)
    low, high = model.predict_interval(curve.x[-1])
    return {
        "task": curve.task,
        "covered": low <= curve.y[-1] <= high,
        "error": abs(model.predict(curve.x[-1]) - curve.y[-1]),
        "baseline_error": abs(y[-1] - curve.y[-1]),
        "converged": model.diagnostics_.converged,
    }


def summarize_results(results: pd.DataFrame) -> pd.Series:
    return pd.Series(
        {
            "curves": len(results),
            "coverage": results.covered.mean(),
            "error / baseline error": results.error.median() / results.baseline_error.median(),
            "converged": results.converged.mean(),
        }
    )


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--curves", type=int, default=360, help="drawn from each collection")
    parser.add_argument("--fitting-tasks", action="store_true", help="instead of the test tasks")
    parser.add_argument("--kind", help="one prior for all curves, instead of each curve's own")
    parser.add_argument("--only", nargs="+", help="names of collections")
    args = parser.parse_args()
    curves_by_collection = load_collections(
        args.published, args.recordings, is_test=not args.fitting_tasks
    )
    for name in args.only or curves_by_collection:
        curves, rng = curves_by_collection[name], np.random.default_rng(0)
        finite = [curve for curve in curves if np.isfinite(curve.y).all()]
        sampled_curves = sample_curves(finite, args.curves, rng)
        results = pd.DataFrame(
            [
                evaluate_forecast(curve, seed, args.kind or curve.kind)
                for seed, curve in enumerate(sampled_curves)
            ]
        )
        table = results.groupby("task").apply(summarize_results)
        table.loc["all"] = summarize_results(results)
        print(f"\n{name} ({len(curves) - len(finite)} of {len(curves)} diverged to NaN)")
        print(table.round(3).to_string(), flush=True)
