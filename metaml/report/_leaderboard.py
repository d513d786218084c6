"""The leaderboard, and summaries of failed trials."""

import math
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from metaml._core.trials import Trial
from metaml.ensemble import Ensemble


def rank_trials(trials: Sequence[Trial]) -> list[Trial]:
    """Sort by descending score, with unscored trials last."""

    def get_sort_key(trial: Trial) -> tuple[bool, float, int]:
        is_unscored = math.isnan(trial.score)
        return is_unscored, 0.0 if is_unscored else -trial.score, trial.number

    return sorted(trials, key=get_sort_key)


def get_trial_weights(ensemble: Ensemble) -> dict[int, float]:
    return {member.trial: member.weight for member in ensemble.members}


def build_leaderboard(trials: Sequence[Trial], ensemble: Ensemble) -> pd.DataFrame:
    """Return one row for each trial, by descending score."""
    weights = get_trial_weights(ensemble)
    rows = [
        {
            "trial": trial.number,
            "learner": trial.candidate.learner,
            "params": dict(trial.candidate.params),
            "origin": trial.candidate.origin,
            "status": trial.status,
            "cause": trial.cause,
            "score": trial.score,
            "seconds": trial.seconds,
            "weight": weights.get(trial.number, 0.0),
        }
        for trial in rank_trials(trials)
    ]
    return pd.DataFrame(rows).set_index("trial")


def summarize_failures(trials: Sequence[Trial]) -> str:
    if not trials:
        return "There was no time to start a candidate. Raise time_budget."
    has_timeout = any(trial.status == "timeout" for trial in trials)
    advice = "Raise time_budget, or use fewer folds." if has_timeout else ""
    return "\n".join(
        ["No candidate finished training:", format_failure_causes(trials), advice]
    ).strip()


def format_failure_causes(trials: Sequence[Trial]) -> str:
    """List the most frequent causes of unfinished trials, one per line."""
    causes = Counter(f"{trial.candidate.learner}: {trial.cause}" for trial in trials)
    return "\n".join(f"  {count} × {cause}" for cause, count in causes.most_common(8))
