from dataclasses import replace

import numpy as np
import pytest
from support.knowledge import (
    FEATURES,
    LABELS,
    A,
    B,
    C,
    make_minimal_record,
    make_predictions,
    make_record,
)

from metaml._core.trials import Candidate, Curve
from metaml.knowledge import (
    LOSS_OFFSET,
    KnowledgeBase,
    MetaLearningPrior,
    downsample_curve,
)


def make_prior(*tables):
    return MetaLearningPrior(
        KnowledgeBase(tables, relevance={"log_rows": 1}), FEATURES, lambda _: True
    )


def test_gains_match_those_of_real_ensembles():
    predictions = [
        make_predictions(0.3, 0),
        make_predictions(0.3, 0),
        make_predictions(0.35, 1),
    ]  # B equals A
    gains = make_prior(make_record("t", predictions)).predict_gains([A])

    def compute_brier_score(fraction):
        mixture = (1 - fraction) * predictions[0] + fraction * predictions[2]
        return 2 * np.mean((mixture[:, 1] - LABELS) ** 2) + LOSS_OFFSET

    assert gains[1] < 0.1 * gains[2]
    assert gains[2] == pytest.approx(
        np.log(compute_brier_score(0) / min(map(compute_brier_score, np.linspace(0, 1, 21)))),
        rel=0.3,
    )


def test_meta_features_give_the_prior_and_results_the_posterior():
    favors_a = make_record(
        "favors a", [make_predictions(0.1, 0), make_predictions(0.4, 1), make_predictions(0.25, 2)]
    )
    favors_b = make_record(
        "favors b",
        [make_predictions(0.4, 0), make_predictions(0.1, 1), make_predictions(0.25, 2)],
        log_rows=5.8,
    )
    prior = make_prior(favors_a, favors_b)
    assert next(iter(prior.get_dataset_weights())) == "favors a"
    assert prior.predict_gains([]).argmax() == 0
    prior.record_loss(A, favors_b.losses[0])
    prior.record_loss(C, favors_b.losses[2])
    assert next(iter(prior.get_dataset_weights())) == "favors b"
    assert prior.predict_gains([A, C]).argmax() == 1


def test_records_may_have_different_candidates():
    prior = make_prior(
        make_record("one", [make_predictions(0.1, 0)], [A]),
        make_record("two", [make_predictions(0.2, 0), make_predictions(0.3, 1)], [C, B]),
    )
    assert [candidate.learner for candidate in prior.candidates] == ["a", "c", "b"]
    assert prior.predict_gains([]).argsort().tolist() == [2, 1, 0]


def test_a_large_base_provides_the_candidates_of_the_nearest_tables():
    tables = [
        make_record(
            str(n),
            [make_predictions(0.1, 0)],
            [Candidate(str(n), {})],
            log_rows=FEATURES["log_rows"] + n / 9,
        )
        for n in range(300)
    ]
    prior = make_prior(*tables[::-1])
    assert [candidate.learner for candidate in prior.candidates] == [*map(str, range(140))]


def test_stored_curves_are_scaled_to_the_current_loss():
    curve = downsample_curve(Curve([0, 16], [1.8, 0.2]))
    [(candidate, scaled)] = make_prior(
        replace(make_minimal_record("t"), curves=curve[None])
    ).get_scaled_curves("a", 0.1)
    assert (candidate, scaled.steps) == (A, [1, 2, 4, 8, 12, 16])
    assert scaled.losses == pytest.approx([0.85, 0.8, 0.7, 0.5, 0.3, 0.1], abs=0.002)
