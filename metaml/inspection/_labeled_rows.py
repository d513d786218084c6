"""Prepare new labeled rows for scoring a fitted model."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from metaml._core.validation import check_index_alignment, check_row_count
from metaml.data import Source, ValidationSet, sample_stratified_indices, take_rows
from metaml.objectives import Scorer
from metaml.results import FitResult
from metaml.storage import check_options_are_set


def prepare_labeled_rows(
    result: FitResult, scoring: Any, X: Any, y: Any, max_rows: int | None = None
) -> tuple[Source, ValidationSet, Scorer]:
    """Return a sample of at most `max_rows` rows, whose weights undo any oversampling."""
    check_options_are_set({"scoring": scoring})
    check_index_alignment(X, y=y)
    objective, source = result.objective, result.columns.to_checked_source(X)
    labels = objective.encode_labels(y)
    check_row_count("y", labels, source.shape[0])

    def prepare_sample(
        indices: np.ndarray, weights: np.ndarray
    ) -> tuple[Source, ValidationSet, Scorer]:
        sample, count = take_rows(source, indices), len(indices)
        rows = ValidationSet(np.arange(count), labels[indices], weights, np.zeros(count))
        scorer = objective.create_scorer(scoring, partial(take_rows, sample), rows, rows)
        return sample, rows, scorer

    strata, max_rows = objective.get_strata(labels), max_rows or len(labels)
    if oversampled := _oversample_rare_strata(strata, max_rows):
        with suppress(ValueError):  # the scorer may take no sample_weight
            return prepare_sample(*oversampled)
    indices = sample_stratified_indices(strata, max_rows, seed=0)
    return prepare_sample(indices, np.ones(len(indices)))


def _oversample_rare_strata(
    strata: np.ndarray, max_rows: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return row indices and their weights, or None if a proportional sample is adequate.

    Half of `max_rows` is reserved for the strata in equal parts.
    """
    _, strata, counts = np.unique(strata, return_inverse=True, return_counts=True)
    reserved = counts.clip(max=max(1, max_rows // (2 * len(counts))))
    if (counts * max_rows / len(strata) >= reserved).all():
        return None
    fraction = max(0, max_rows - reserved.sum()) / max(1, (counts - reserved).sum())
    sample_counts = reserved + (fraction * (counts - reserved)).astype(np.intp)
    rng = np.random.default_rng(0)
    samples = [
        rng.choice(np.flatnonzero(strata == stratum), count, replace=False)
        for stratum, count in enumerate(sample_counts)
    ]
    indices = np.sort(np.concatenate(samples))
    weights = (counts / sample_counts)[strata[indices]]
    return indices, weights / weights.mean()
