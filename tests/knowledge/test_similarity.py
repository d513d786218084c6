import numpy as np
from support.knowledge import (
    A,
    B,
    make_predictions,
    make_record,
)

from metaml.knowledge import (
    learn_relevance,
)


def test_relevance_finds_the_meta_feature_that_predicts_the_best_candidate():
    rng, accurate, noisy = (
        np.random.default_rng(0),
        make_predictions(0.1, 0),
        make_predictions(0.4, 1),
    )
    tables = [
        make_record(
            str(n),
            [accurate, noisy][:: 1 if rows > 7 else -1],
            [A, B],
            log_rows=rows,
            classes=classes,
        )
        for n, (rows, classes) in enumerate(rng.uniform(4, 10, (40, 2)))
    ]
    relevance = learn_relevance(tables)
    assert relevance["log_rows"] > 3 * relevance.get("classes", 0)
    assert learn_relevance(tables[:5]) == {}
