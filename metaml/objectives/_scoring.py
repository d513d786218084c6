"""What the scorers of all objectives share: applying scikit-learn's to stored predictions."""

import difflib
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from metaml.data import ValidationSet

UNBOUNDED_SCORERS = ("mutual_info_score", "positive_likelihood_ratio")
SECONDS_PER_CALL, SECONDS_PER_ROW = 2e-3, 2e-7
# Calls while the ensemble is built: with shifted weights, and without.
MIXTURE_CALL_COUNT, PLAIN_CALL_COUNT = 20, 4


class SklearnScorer:
    """A base for implementations of `Scorer`."""

    def __init__(
        self,
        scoring: str | Callable[..., float],
        get_feature_rows: Callable[[np.ndarray], Any],
        example: str,
    ) -> None:
        _check_scoring(scoring, example)
        is_named = isinstance(scoring, str)
        name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", repr(scoring))
        self.name = name = name.partition(" at 0x")[0]
        self.max_score: float | None = None
        if is_named and name not in UNBOUNDED_SCORERS:
            self.max_score = 0.0 if name.startswith("neg_") else 1.0
        self.tunes_mixture = False
        self._scorer = get_scorer(scoring)
        self._get_feature_rows = np.asarray if is_named else get_feature_rows

    def check_score(self, score: float) -> None:
        if np.isnan(score):
            raise ValueError(
                f"scoring={self.name!r} returns NaN on the validation rows, so it cannot rank "
                "models. Make it return a number, or pass another scorer."
            )

    def estimate_ensemble_seconds(self, row_count: int) -> float:
        return self._count_ensemble_calls() * (SECONDS_PER_CALL + SECONDS_PER_ROW * row_count)

    def _count_ensemble_calls(self) -> int:
        return MIXTURE_CALL_COUNT if self.tunes_mixture else PLAIN_CALL_COUNT

    def _score_estimator(self, estimator: Any, rows: ValidationSet, y: np.ndarray) -> float:
        weighting = {"sample_weight": rows.weights} if np.ptp(rows.weights) else {}
        return float(
            self._scorer(estimator, self._get_feature_rows(rows.source_indices), y, **weighting)
        )


def _check_scoring(scoring: Any, example: str) -> None:
    if inspect.isfunction(scoring) and scoring.__module__.startswith("sklearn.metrics"):
        raise ValueError(
            f"scoring={scoring.__name__} is a metric, which takes (y_true, y_pred), but scoring "
            f"needs a scorer. Pass make_scorer({scoring.__name__}), or a name."
        )
    if not callable(scoring) and scoring not in (names := get_scorer_names()):
        similar = difflib.get_close_matches(str(scoring).lower(), names, n=1, cutoff=0.55)
        raise ValueError(
            f"scoring={scoring!r} is unknown. Pass a callable, or a name from "
            f"sklearn.metrics.get_scorer_names(), such as {(similar or [example])[0]!r}."
        )
