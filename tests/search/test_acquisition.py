from types import SimpleNamespace

import numpy as np

from metaml.search import Candidate
from metaml.search._acquisition import rank_by_gain_per_second

SLOW, FAST = Candidate("slow", {}), Candidate("fast", {})


def select_top_candidate(slow_row_count):
    cost_model = SimpleNamespace(
        shape=SimpleNamespace(row_count=1000),
        predict_fold_seconds=lambda _: 5.0,
        choose_row_count=lambda candidate, _: slow_row_count if candidate is SLOW else 1000,
    )
    search = SimpleNamespace(problem=SimpleNamespace(cost_model=cost_model), trials=[], asked={})
    order = rank_by_gain_per_second(search, np.array([2.0, 1.0]), [SLOW, FAST], 1.0)
    return [SLOW, FAST][next(order)]


def test_better_candidate_ranks_lower_if_it_would_be_heavily_subsampled():
    assert select_top_candidate(1000) is select_top_candidate(300) is SLOW
    assert select_top_candidate(200) is FAST
