"""The cost-aware acquisition function: expected gain per second of training."""

import heapq
from collections.abc import Iterator

import numpy as np

from metaml._core.trials import Candidate
from metaml.search._strategy import Search

# Only the final ensemble is scored, and a short budget has few trials. So each trial has a fixed
# cost of this many median trials, or of its timeout if that is less.
OPPORTUNITY_COST = 4
# A trial that gets a fraction of its training time has that fraction to this power of its gain.
TIME_FRACTION_EXPONENT = 0.15
# The same exponent for a fraction of the rows, which reduces the gain much more.
ROW_FRACTION_EXPONENT = 0.5
PENDING_DISCOUNT = 0.6


def rank_by_gain_per_second(
    search: Search, gains: np.ndarray, candidates: list[Candidate], seconds: float
) -> Iterator[int]:
    """Yield the indices of `candidates`, from the highest gain per second to the lowest."""
    cost_model = search.problem.cost_model
    fold_seconds = np.array([cost_model.predict_fold_seconds(c) for c in candidates])
    training_seconds = np.minimum(fold_seconds, seconds)
    fixed_seconds = min(seconds, OPPORTUNITY_COST * np.median(fold_seconds))
    # Discount families with running trials, whose results may show that the family is unsuitable.
    finished_keys = {trial.candidate.key for trial in search.trials}
    pending_families = [c.learner for key, c in search.asked.items() if key not in finished_keys]
    discounts = PENDING_DISCOUNT ** np.array(
        [min(pending_families.count(c.learner), 2) for c in candidates]
    )
    time_factors = (training_seconds / fold_seconds) ** TIME_FRACTION_EXPONENT
    rates = gains * discounts * time_factors / (training_seconds + fixed_seconds)
    # Choosing a row count is slow and only lowers a rate, so it is done when a candidate leads.
    heap = sorted((-rate, index, False) for index, rate in enumerate(rates.tolist()))
    while heap:
        negative_rate, index, is_final = heapq.heappop(heap)
        if is_final:
            yield index
            continue
        row_count = cost_model.choose_row_count(candidates[index], seconds)
        row_factor = (row_count / cost_model.shape.row_count) ** ROW_FRACTION_EXPONENT
        heapq.heappush(heap, (negative_rate * row_factor, index, True))
