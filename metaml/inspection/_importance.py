"""Permutation importance of the user's columns."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, hstack

from metaml.background import select_by_weight
from metaml.data import Source
from metaml.inspection._labeled_rows import prepare_labeled_rows
from metaml.inspection._row_mixer import RowMixer, list_used_columns
from metaml.results import FitResult

MIN_ROWS, MAX_ROWS = 300, 2000
TARGET_PREDICTED_ROWS = 20_000  # over all columns and repeats, which limits the time
MAX_REPEATS = 3
MAX_COLUMNS = 2000
JACKKNIFE_GROUP_COUNT = 20


def compute_permutation_importance(
    result: FitResult,
    scoring: Any,
    X: Any,
    y: Any,
    thread_count: int,
    *,
    max_rows: int | None = None,
    n_repeats: int | None = None,
    return_std: bool = False,
) -> pd.Series | pd.DataFrame:
    """With `return_std`, return a frame with the columns "importance" and "standard_error"."""
    _check_count("max_rows", max_rows, minimum=2)
    _check_count("n_repeats", n_repeats, minimum=1)
    ensemble, used, mixer = result.ensemble, list_used_columns(result), RowMixer(result)
    if len(used) > MAX_COLUMNS:
        raise ValueError(
            f"The model uses {len(used):,} columns, and importance is limited to {MAX_COLUMNS:,}, "
            "since each needs a pass over the rows."
        )
    rows_per_column = TARGET_PREDICTED_ROWS // len(used)
    max_rows = max_rows or int(np.clip(rows_per_column, MIN_ROWS, MAX_ROWS))
    source, rows, scorer = prepare_labeled_rows(result, scoring, X, y, max_rows)
    n_repeats = n_repeats or int(np.clip(rows_per_column // len(rows), 1, MAX_REPEATS))
    rng = np.random.default_rng(0)
    # The replacement values follow the weights, so that oversampling does not shift them.
    donors = select_by_weight(rows.weights, (np.arange(len(rows)) + 0.5) / len(rows))
    permutations = [rng.permutation(donors) for _ in range(n_repeats)]
    subsets = [np.arange(len(rows))]
    if return_std:
        subsets += _list_jackknife_subsets(result.objective.get_strata(rows.labels), rng)

    def score_subsets(table: Source) -> np.ndarray:
        predictions = ensemble.predict(mixer.read(table), thread_count)
        return np.array(
            [scorer(predictions[s], rows.take(s), ensemble.decision_weights) for s in subsets]
        )

    original_scores = score_subsets(source)
    decreases = np.zeros((mixer.column_count, len(subsets)))
    for index in used:
        scores = [score_subsets(_permute_column(source, index, order)) for order in permutations]
        decreases[index] = np.mean(original_scores - scores, axis=0)
    importance = pd.Series(decreases[:, 0], result.columns.names, name="importance")
    if not return_std:
        return importance.sort_values(ascending=False, kind="stable")
    # A subset has no score if it lacks the only row of a class.
    estimates = pd.DataFrame(decreases[:, 1:])
    errors = np.sqrt(estimates.var(axis=1, ddof=0) * (estimates.count(axis=1) - 1))
    frame = importance.to_frame().assign(standard_error=errors.to_numpy())
    return frame.sort_values("importance", ascending=False, kind="stable")


def _check_count(name: str, value: Any, minimum: int) -> None:
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    if value is not None and not (is_integer and value >= minimum):
        raise ValueError(f"{name} must be an integer of at least {minimum} or None, got {value!r}.")


def _list_jackknife_subsets(strata: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Return the row indices that remain when each stratified group is left out in turn."""
    order = np.lexsort((rng.random(len(strata)), strata))
    groups = np.arange(len(strata)) % JACKKNIFE_GROUP_COUNT
    return [order[groups != group] for group in np.unique(groups)]


def _permute_column(source: Source, index: int, permutation: np.ndarray) -> Source:
    if isinstance(source, csr_matrix):
        blocks = [source[:, :index], source[:, [index]][permutation], source[:, index + 1 :]]
        return hstack(blocks, format="csr")
    permuted = source.copy()
    if isinstance(permuted, pd.DataFrame):
        permuted.isetitem(index, permuted.iloc[:, index].array.take(permutation))
    else:
        permuted[:, index] = permuted[permutation, index]
    return permuted
