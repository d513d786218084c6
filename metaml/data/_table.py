"""The encoded table, alone and with its labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_matrix, hstack

from metaml._core.trials import Loss, Shape
from metaml.data._source import Source, take_rows
from metaml.data._text_cache import ResultCache

# Numbers are clipped here, so that their squares and products stay finite in float32.
MAX_ABSOLUTE_VALUE = 1e15
CHUNK_CELLS = 2_000_000
# Most learners get a text column as a few scores, so its n-grams would overstate their cost.
TEXT_COLUMN_WIDTH = 20


def split_row_chunks(row_count: int, cells_per_row: int) -> list[slice]:
    """Return slices of rows that keep temporary arrays small."""
    size = max(1, CHUNK_CELLS // max(1, cells_per_row))
    return [slice(start, start + size) for start in range(0, max(row_count, 1), size)]


def sample_row_indices(row_count: int, max_count: int) -> np.ndarray:
    """Return the indices of at most `max_count` rows, spread over the table, for statistics."""
    if row_count <= max_count:
        return np.arange(row_count)
    return np.unique((compute_sample_fractions(max_count) * row_count).astype(np.intp))


def compute_sample_fractions(count: int) -> np.ndarray:
    """Return `count` unsorted numbers that cover [0, 1) evenly."""
    # An irrational step size cannot alias with rows that repeat periodically.
    return np.arange(count) * 0.6180339887498949 % 1


def get_canonical_bits(values: np.ndarray) -> np.ndarray:
    """Return the bits of each float32, with one pattern for all NaNs and one for both zeros."""
    return (np.where(np.isnan(values), np.inf, values) + np.float32(0)).view(np.uint32)


class EncodedText(NamedTuple):
    """The rows of one text column."""

    ngrams: csr_matrix
    embeddings: np.ndarray  # float32; no columns without a `text_encoder`
    is_tfidf: bool  # False for the binary word counts of file format version 1


@dataclass(frozen=True)
class TextBlock:
    """The text columns of a table. Their TF-IDF n-grams are the last columns of `Table.sparse`."""

    ngram_counts: tuple[int, ...]  # sparse columns for each text column
    ngrams_per_row: int  # their mean number of nonzero entries
    embeddings: np.ndarray
    # Every subset of a table's rows shares its cache, and `row_ids` identifies the subset.
    row_ids: np.ndarray
    cache: ResultCache = field(default_factory=ResultCache)

    def take(self, rows: np.ndarray | slice) -> "TextBlock":
        return replace(self, embeddings=self.embeddings[rows], row_ids=self.row_ids[rows])


@dataclass(frozen=True)
class Table:
    """Rows as three blocks of columns."""

    numbers: np.ndarray  # float32; NaN is missing
    categories: np.ndarray  # int32; -1 is missing or unseen
    level_counts: tuple[int, ...]
    sparse: csr_matrix | None = None  # float32 and finite: words, or numbers that are mostly zero
    text: TextBlock | None = None  # preprocessing removes it, so learners never see it
    source: Source | None = None  # the same rows as the user passed them, if a learner reads those

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def width(self) -> int:
        """The mean number of values in a row."""
        entries = 0 if self.sparse is None else 1 + self.sparse.nnz // max(1, len(self))
        if self.text is not None:
            entries = max(0, entries - self.text.ngrams_per_row)
            entries += TEXT_COLUMN_WIDTH * len(self.text.ngram_counts)
        return self.numbers.shape[1] + self.categories.shape[1] + entries

    def take(self, rows: np.ndarray | slice) -> "Table":
        sparse = None if self.sparse is None else self.sparse[rows]
        text = None if self.text is None else self.text.take(rows)
        source = None if self.source is None else take_rows(self.source, rows)
        numbers, categories = self.numbers[rows], self.categories[rows]
        return Table(numbers, categories, self.level_counts, sparse, text, source)

    def with_text(self, columns: Sequence[EncodedText]) -> "Table":
        """Append all text columns of a table, in one call."""
        if not columns:
            return self
        blocks = [column.ngrams for column in columns]
        sparse = hstack(blocks if self.sparse is None else [self.sparse, *blocks], format="csr")
        if not all(column.is_tfidf for column in columns):
            return replace(self, sparse=sparse)
        text = TextBlock(
            tuple(block.shape[1] for block in blocks),
            sum(block.nnz for block in blocks) // max(1, len(self)),
            np.hstack([column.embeddings for column in columns]),
            np.arange(len(self)),
        )
        return replace(self, sparse=sparse, text=text)

    def with_numbers(self, *blocks: np.ndarray) -> "Table":
        numbers = blocks[0] if len(blocks) == 1 else np.hstack(blocks, dtype=np.float32)
        numbers = numbers.astype(np.float32, copy=False)
        return Table(numbers, self.categories, self.level_counts, self.sparse, self.text)

    def with_categories(self, indices: np.ndarray | list[int]) -> "Table":
        counts = tuple(self.level_counts[index] for index in indices)
        return Table(self.numbers, self.categories[:, indices], counts, self.sparse, self.text)

    def to_dense(self) -> np.ndarray:
        """Return the numbers, then the category codes as numbers."""
        if not self.level_counts:
            return self.numbers
        codes = self.categories.astype(np.float32)
        codes[self.categories < 0] = np.nan
        return np.hstack([self.numbers, codes])

    def to_matrix(self) -> np.ndarray | csr_matrix:
        """Return all blocks concatenated; the result is sparse if one of them is."""
        if self.sparse is None:
            return self.to_dense()
        return hstack([csr_matrix(self.to_dense()), self.sparse], format="csr")


@dataclass(frozen=True)
class Constraints:
    """Monotonic constraints on columns of a table, before preprocessing."""

    # 1 if the last output increases with a column, or -1: for the numbers, the sparse columns and
    # the categories below, in that order.
    directions: np.ndarray
    number_indices: np.ndarray
    sparse_indices: np.ndarray
    category_indices: np.ndarray
    cyclic_indices: np.ndarray  # the calendar features of constrained dates, which no model may use
    key: str  # equal for equal constraints on the user's columns


@dataclass(frozen=True)
class Dataset:
    """Labeled rows."""

    table: Table
    labels: np.ndarray  # class indices, or standardized numbers
    weights: np.ndarray
    n_classes: int  # 0 for numeric labels
    # Each row's inner fold. Inner folds respect the user's groups or folds.
    inner_fold_ids: np.ndarray
    # True if inner folds are in time order: a row may then learn only from earlier ones.
    is_time_ordered: bool = False
    loss: Loss = "log_loss"  # what learners minimize
    label_bins: np.ndarray | None = None  # the quantile bin of each numeric label
    constraints: Constraints | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def shape(self) -> Shape:
        return Shape(len(self), self.table.width, max(self.n_classes, 1))

    @property
    def is_regression(self) -> bool:
        return not self.n_classes

    @property
    def directions(self) -> np.ndarray:
        """The monotonic constraints, 1 or -1, of the first numeric columns after preprocessing."""
        return np.zeros(0, np.intp) if self.constraints is None else self.constraints.directions

    @property
    def constraint_key(self) -> str:
        return "" if self.constraints is None else self.constraints.key

    def pad_directions(self, column_count: int) -> np.ndarray:
        """Return `directions`, followed by zeros up to `column_count`."""
        return np.pad(self.directions, (0, column_count - len(self.directions)))

    @property
    def strata(self) -> np.ndarray:
        """Each row's class, or its label's quantile bin."""
        return self.labels if self.label_bins is None else self.label_bins

    @property
    def class_weights(self) -> np.ndarray:
        return np.bincount(self.labels, self.weights, self.n_classes)

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            table=self.table.take(rows),
            labels=self.labels[rows],
            weights=self.weights[rows],
            inner_fold_ids=self.inner_fold_ids[rows],
            label_bins=None if self.label_bins is None else self.label_bins[rows],
        )

    def with_table(self, table: Table) -> Self:
        return replace(self, table=table)

    def build_class_indicators(self) -> csr_matrix:
        """Return a class-by-row matrix of weights, whose product sums columns by class."""
        coordinates = (self.labels, np.arange(len(self)))
        return csr_matrix((self.weights, coordinates), (self.n_classes, len(self)), np.float32)

    def sum_training_folds(self, fold_totals: np.ndarray) -> np.ndarray:
        """Given totals for each inner fold, return the totals over each one's training folds."""
        visible = fold_totals.cumsum(axis=0) if self.is_time_ordered else fold_totals.sum(axis=0)
        return np.maximum(visible - fold_totals, 0)
