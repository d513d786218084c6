"""Text columns as a few dense features: out-of-fold linear scores, and selected n-grams."""

import hashlib
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_matrix

from metaml._core.trials import Shape
from metaml.data import Dataset, Table
from metaml.preprocessing._centroids import MIN_CLUSTER_SIZE
from metaml.preprocessing._feature_scores import compute_chi_squared_scores, select_top_indices
from metaml.preprocessing._sparse import compute_reduced_column_count, find_small_classes
from metaml.preprocessing._text_ridge import fit_embedding_ridge, fit_ngram_ridge

# With more classes ridge is too slow, and the n-grams get a sparse block's naive Bayes scores.
MAX_RIDGE_CLASSES = 20
# A column's most frequent n-grams, and as many by chi-squared score, let trees find interactions.
SELECTED_NGRAM_COUNT = 16
# An entry of a sparse row costs a linear learner as much as this many dense columns.
SPARSE_ENTRY_COST = 8
# Only a fold's first job in each process fits the scores, so each job counts a fraction.
CHARGED_COST_FRACTION = 0.4


@dataclass(frozen=True)
class TextScorer:
    """Appends the linear scores of each text column to the numbers."""

    # One matrix for each text column, or none at all. The last row is the intercept.
    ngram_coefficients: list[np.ndarray]
    embedding_coefficients: list[np.ndarray]
    selected_columns: np.ndarray  # columns of `Table.sparse` that are appended too
    keeps_ngrams: bool  # whether the n-grams stay in `Table.sparse`

    def transform(self, table: Table) -> Table:
        blocks = _split_ngrams(table) if self.ngram_coefficients else []
        # In float64, so that the rounding in BLAS does not make a score depend on the batch size.
        blocks += [embeddings.astype(float) for embeddings in _split_embeddings(table)]
        coefficients = self.ngram_coefficients + self.embedding_coefficients
        pairs = zip(blocks, coefficients, strict=True)
        return self.append_scores(table, [block @ each[:-1] + each[-1] for block, each in pairs])

    def append_scores(self, table: Table, scores: list[np.ndarray]) -> Table:
        assert table.sparse is not None
        if len(self.selected_columns):
            scores = [*scores, table.sparse[:, self.selected_columns].toarray()]
        sparse: csr_matrix | None = table.sparse
        if not self.keeps_ngrams:
            ngram_start = _get_ngram_offsets(table)[0]
            sparse = table.sparse[:, :ngram_start] if ngram_start else None
        return replace(table.with_numbers(table.numbers, *scores), sparse=sparse, text=None)


def fit_text_scorer(
    dataset: Dataset, keeps_ngrams: bool, selects_ngrams: bool
) -> tuple[TextScorer, Table]:
    """Return the step for new rows, and the training table with out-of-fold scores."""
    text = dataset.table.text
    assert text is not None
    # Every candidate on a fold needs the same scores, and they cost more than most learners.
    step, scores = text.cache.get_or_compute(_hash_rows(dataset), lambda: _fit_scores(dataset))
    if not selects_ngrams:
        step = replace(step, selected_columns=step.selected_columns[:0])
    step = replace(step, keeps_ngrams=step.keeps_ngrams or keeps_ngrams)
    return step, step.append_scores(dataset.table, scores)


def estimate_text_columns(
    table: Table, shape: Shape, supports_sparse: bool, max_columns: int
) -> int:
    """Estimate the dense columns that cost a learner as much as a sparse block with text."""
    assert table.text is not None
    assert table.sparse is not None
    score_count = len(table.text.ngram_counts) + len(_split_embeddings(table))
    columns = score_count * _count_targets(shape.output_count)
    if supports_sparse:
        return columns + SPARSE_ENTRY_COST * table.sparse.nnz // len(table)
    uses_ridge = shape.output_count <= MAX_RIDGE_CLASSES
    remaining_columns = _get_ngram_offsets(table)[0 if uses_ridge else -1]
    return columns + min(
        remaining_columns, compute_reduced_column_count(shape.row_count, max_columns)
    )


def estimate_text_seconds(table: Table, shape: Shape) -> float:
    """Estimate one job's fraction of the time to score the text of `shape.row_count` rows."""
    if table.text is None:
        return 0.0
    entry_count = shape.row_count * table.text.ngrams_per_row
    target_count = min(_count_targets(shape.output_count), MAX_RIDGE_CLASSES)
    seconds = entry_count * (5e-8 + 3.3e-8 * target_count)
    seconds += min(sum(table.text.ngram_counts), entry_count / 10) * target_count * 4e-7
    seconds += table.text.embeddings.shape[1] * (5e-5 + shape.row_count * 2e-8)
    return CHARGED_COST_FRACTION * seconds


def _fit_scores(dataset: Dataset) -> tuple[TextScorer, list[np.ndarray]]:
    ngram_fits, selected_columns = [], [np.empty(0, dtype=np.intp)]
    targets = _encode_targets(dataset)
    uses_ridge = dataset.n_classes <= MAX_RIDGE_CLASSES
    if uses_ridge:
        offsets = _get_ngram_offsets(dataset.table)[:-1]
        for offset, ngrams in zip(offsets, _split_ngrams(dataset.table), strict=True):
            ngram_fits.append(fit_ngram_ridge(ngrams, targets, dataset))
            relevance = compute_chi_squared_scores(dataset, ngrams)
            relevance[:SELECTED_NGRAM_COUNT] = np.inf  # the vocabulary is sorted by frequency
            selected_columns.append(
                offset + select_top_indices(relevance, 2 * SELECTED_NGRAM_COUNT)
            )
    embedding_fits = [
        fit_embedding_ridge(each, targets, dataset) for each in _split_embeddings(dataset.table)
    ]
    step = TextScorer(
        [coefficients for coefficients, _ in ngram_fits],
        [coefficients for coefficients, _ in embedding_fits],
        np.concatenate(selected_columns),
        keeps_ngrams=not uses_ridge,
    )
    return step, [scores for _, scores in ngram_fits + embedding_fits]


def _count_targets(class_count: int) -> int:
    """Two classes need only one indicator."""
    return 1 if class_count == 2 else class_count


def _encode_targets(dataset: Dataset) -> np.ndarray:
    """Return class indicators, which are all zero for a class whose rows they would disclose."""
    if dataset.is_regression:
        return _scale_to_unit_interval(dataset.labels)
    assert dataset.table.sparse is not None
    is_small = find_small_classes(dataset, dataset.table.sparse)
    indicators = np.eye(dataset.n_classes, dtype=np.float32) * ~is_small
    if dataset.n_classes == 2:
        indicators = indicators[:, 1:] * ~is_small[0]
    return indicators[dataset.labels]


def _scale_to_unit_interval(labels: np.ndarray) -> np.ndarray:
    """Return soft indicators. Extreme labels are clipped, since they would disclose their rows."""
    rank = min(MIN_CLUSTER_SIZE - 1, (len(labels) - 1) // 2)
    low, high = np.sort(labels)[[rank, -1 - rank]]
    return ((labels.clip(low, high) - low) / (high - low or 1.0)).astype(np.float32)[:, None]


def _hash_rows(dataset: Dataset) -> bytes:
    """Hash everything that the scores depend on."""
    assert dataset.table.text is not None
    digest = hashlib.sha256(repr((dataset.n_classes, dataset.is_time_ordered)).encode())
    digest.update(repr(_get_ngram_offsets(dataset.table)).encode())
    for values in (
        dataset.table.text.row_ids,
        dataset.labels,
        dataset.weights,
        dataset.inner_fold_ids,
    ):
        digest.update(values.tobytes())
    return digest.digest()


def _get_ngram_offsets(table: Table) -> list[int]:
    """Return the index in `table.sparse` at which each text column starts, then the end."""
    assert table.text is not None
    assert table.sparse is not None
    offsets = np.cumsum([0, *table.text.ngram_counts])
    return (offsets + table.sparse.shape[1] - offsets[-1]).tolist()


def _split_ngrams(table: Table) -> list[csr_matrix]:
    assert table.sparse is not None
    return [table.sparse[:, start:stop] for start, stop in pairwise(_get_ngram_offsets(table))]


def _split_embeddings(table: Table) -> list[np.ndarray]:
    assert table.text is not None
    embeddings = table.text.embeddings
    return np.hsplit(embeddings, len(table.text.ngram_counts)) if embeddings.shape[1] else []
