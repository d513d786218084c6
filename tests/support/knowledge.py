"""Synthetic knowledge base records."""

import numpy as np

from metaml._core.trials import Candidate
from metaml.data import ValidationSet
from metaml.knowledge import (
    PastTable,
    meta_features,
    summarize_predictions,
)
from metaml.objectives.classification import ClassificationObjective
from support import make_blobs

FEATURES = meta_features(*make_blobs()).to_dict()
A, B, C = CANDIDATES = [Candidate(name, {}) for name in "abc"]
LABELS = np.arange(4000) % 2
ROWS = ValidationSet(np.arange(4000), LABELS, np.ones(4000), np.zeros(4000, int))


def make_predictions(noise, seed):
    probabilities = np.clip(
        0.2 + 0.6 * LABELS + noise * np.random.default_rng(seed).normal(size=4000), 0.01, 0.99
    )
    return np.column_stack([1 - probabilities, probabilities])


def make_record(name, predictions, candidates=CANDIDATES, **features):
    ones = np.ones(len(candidates))
    results = summarize_predictions(predictions, ROWS, ClassificationObjective(np.arange(2)))
    return PastTable(
        name,
        name,
        FEATURES | features,
        candidates,
        seconds=ones,
        cost_factors=ones,
        truncated=ones < 0,
        curves=np.zeros((len(ones), 7)),
        **results,
    )


def make_minimal_record(name, **features):
    return make_record(name, [make_predictions(0.1, 0)], [A], **features)
