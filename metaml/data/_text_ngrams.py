"""Word and character n-grams of text in any script, as TF-IDF vectors.

Tokenization and hashing run in NumPy over the code points of many texts at once, because
scikit-learn's vectorizers loop in Python over every n-gram. Model files store hashes from
`hash_ngrams`, so its rules and constants are part of the file format.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import HashingVectorizer

from metaml._core.pickling import PicklableRecord

HASH_BITS = 21
HASH_MULTIPLIER = np.uint32(0x9E3779B1)
# The factor for the character at each offset in a word.
OFFSET_FACTORS = np.cumprod(np.full(64, HASH_MULTIPLIER), dtype=np.uint32)
BATCH_CHARACTERS = 100_000
MIN_DOCUMENT_FREQUENCY = 2
OUT_OF_VOCABULARY_BUCKETS = 1024

SEPARATOR, WORD_CHARACTER, SINGLE_CHARACTER_TOKEN = range(3)
SPACE = ord(" ")
PUNCTUATION_TOKENS = "!?#%@+"
# Unicode name prefixes of the scripts that put no spaces between words.
UNSEGMENTED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


@dataclass(frozen=True)
class TextBatch:
    """Texts whose decoded characters are shared by several vectorizers."""

    texts: Sequence[str]

    @cached_property
    def characters(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The code point, class and row of each character, with separators as spaces."""
        padded = [f" {unicodedata.normalize('NFKC', text).casefold()} " for text in self.texts]
        code_points = np.frombuffer("".join(padded).encode("utf-32-le", "replace"), dtype="<u4")
        indices = code_points.astype(np.intp)
        counts = np.bincount(indices)
        distinct = np.flatnonzero(counts)
        class_of_code_point = np.zeros(len(counts), dtype=np.uint8)
        class_of_code_point[distinct] = [_classify_character(code) for code in distinct.tolist()]
        classes = class_of_code_point[indices]
        rows = np.repeat(np.arange(len(padded), dtype=np.int32), list(map(len, padded)))
        return np.where(classes == SEPARATOR, np.uint32(SPACE), code_points), classes, rows


def split_batches(texts: Sequence[str]) -> Iterator[TextBatch]:
    """Yield runs of about BATCH_CHARACTERS characters, so that temporary arrays stay in cache."""
    batch_ids = np.cumsum([len(text) + 2 for text in texts]) // BATCH_CHARACTERS
    boundaries = [0, *(np.flatnonzero(np.diff(batch_ids)) + 1), len(texts)]
    return (TextBatch(texts[start:stop]) for start, stop in pairwise(boundaries))


@dataclass(frozen=True)
class NgramVectorizer(PicklableRecord):
    """Sublinear TF-IDF with unit L2 norm. The vocabulary holds hashes, never text."""

    analyzer: str  # "word" or "character"
    ngram_sizes: list[int]
    vocabulary: np.ndarray  # the hash of each leading column
    idf: (
        np.ndarray
    )  # one value for each column; columns after the vocabulary are shared hash buckets

    @cached_property
    def _column_indices_by_hash(self) -> np.ndarray:
        buckets = np.arange(len(self.vocabulary), len(self.idf), dtype=np.uint16)
        columns = np.resize(buckets, 1 << HASH_BITS)
        columns[self.vocabulary] = np.arange(len(self.vocabulary))
        return columns

    def transform(self, batch: TextBatch) -> csr_matrix:
        rows, hashes = hash_ngrams(batch, self.analyzer, self.ngram_sizes)
        rows, columns, counts = _count_pairs(rows, self._column_indices_by_hash[hashes])
        values = (1 + np.log(counts)) * self.idf[columns]
        values /= np.sqrt(np.bincount(rows, values * values))[rows]
        row_starts = rows.searchsorted(np.arange(len(batch.texts) + 1))
        shape = (len(batch.texts), len(self.idf))
        return csr_matrix((values.astype(np.float32), columns, row_starts), shape)


@dataclass(frozen=True)
class HashedWordVectorizer:
    """Binary occurrences of hashed words, which models of file format version 1 were fitted on."""

    feature_count: int

    def transform(self, batch: TextBatch) -> csr_matrix:
        vectorizer = HashingVectorizer(
            n_features=self.feature_count, alternate_sign=False, binary=True, dtype=np.float32
        )
        return vectorizer.transform([unicodedata.normalize("NFC", text) for text in batch.texts])


def fit_ngram_vectorizer(
    batches: Sequence[TextBatch], analyzer: str, ngram_sizes: list[int], max_features: int
) -> NgramVectorizer:
    """Select the `max_features` n-grams with the highest document frequency."""
    occurrences = [_count_pairs(*hash_ngrams(batch, analyzer, ngram_sizes))[1] for batch in batches]
    hashes, frequencies = np.unique(np.concatenate(occurrences), return_counts=True)
    recurring = np.flatnonzero(frequencies >= MIN_DOCUMENT_FREQUENCY)
    selected = recurring[np.argsort(-frequencies[recurring], kind="stable")[:max_features]]
    text_count = sum(len(batch.texts) for batch in batches)
    idf = 1 + np.log((1 + text_count) / (1 + frequencies[selected]))
    idf = np.concatenate([idf, np.ones(OUT_OF_VOCABULARY_BUCKETS)], dtype=np.float32)
    return NgramVectorizer(analyzer, ngram_sizes, hashes[selected], idf)


def hash_ngrams(
    batch: TextBatch, analyzer: str, ngram_sizes: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the index in `batch.texts` and the hash of every n-gram occurrence."""
    code_points, classes, rows = batch.characters
    if analyzer == "word":
        units, rows = _hash_words(code_points, classes, rows)
    else:
        units = code_points
    ngram_rows, ngram_hashes = [], []
    hashes, is_within_word = units, np.ones(len(units), dtype=bool)
    for size in range(1, max(ngram_sizes) + 1):
        if size > 1:
            hashes = _mix_bits(hashes[:-1]) + units[size - 1 :]
            is_within_word = is_within_word[:-1]
        if size > 2 and analyzer == "character":
            is_within_word = is_within_word & (units[size - 2 : -1] != SPACE)
        if size in ngram_sizes:
            first_rows = rows[: len(hashes)]
            starts = np.flatnonzero(is_within_word & (first_rows == rows[size - 1 :]))
            ngram_rows.append(first_rows[starts])
            ngram_hashes.append(hashes[starts])
    return np.concatenate(ngram_rows), _mix_bits(np.concatenate(ngram_hashes)) >> (32 - HASH_BITS)


@cache
def _classify_character(code_point: int) -> int:
    character = chr(code_point)
    category = unicodedata.category(character)
    if category[0] in "LMN":
        is_unsegmented = unicodedata.name(character, "").startswith(UNSEGMENTED_SCRIPTS)
        return SINGLE_CHARACTER_TOKEN if is_unsegmented else WORD_CHARACTER
    # Unassigned code points (Cn) are usually emoji that are newer than Python's Unicode tables.
    is_token = category in ("So", "Sc", "Cn") or character in PUNCTUATION_TOKENS
    return SINGLE_CHARACTER_TOKEN if is_token else SEPARATOR


def _hash_words(
    code_points: np.ndarray, classes: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the hash and the row of each token."""
    indices = np.flatnonzero(classes != SEPARATOR)
    is_continuation = (classes[indices] == WORD_CHARACTER) & (
        classes[indices - 1] == WORD_CHARACTER
    )
    starts = np.flatnonzero(~is_continuation)
    offsets = np.arange(len(indices)) - np.repeat(starts, np.diff(starts, append=len(indices)))
    terms = _mix_bits(code_points[indices]) * OFFSET_FACTORS.take(offsets, mode="wrap")
    return np.add.reduceat(terms, starts, dtype=np.uint32), rows[indices[starts]]


def _mix_bits(values: np.ndarray) -> np.ndarray:
    values = values * HASH_MULTIPLIER
    values ^= values >> 15
    values *= HASH_MULTIPLIER
    return values


def _count_pairs(rows: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the distinct (row, key) pairs in sorted order, and the count of each."""
    pairs, counts = np.unique((rows.astype(np.int64) << HASH_BITS) | keys, return_counts=True)
    return pairs >> HASH_BITS, (pairs & ((1 << HASH_BITS) - 1)).astype(np.int32), counts
