"""The encoder of a text column: TF-IDF n-grams and, optionally, static embeddings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import hstack, vstack

from metaml.data._options import ColumnOptions
from metaml.data._parsing import ColumnRequiredError, Parser
from metaml.data._table import EncodedText, sample_row_indices
from metaml.data._text_embedding import StaticEmbedding
from metaml.data._text_ngrams import (
    HashedWordVectorizer,
    NgramVectorizer,
    fit_ngram_vectorizer,
    split_batches,
)

VERSION_1_FEATURE_COUNT = 2**15
MAX_WORD_FEATURES = 20_000
MAX_CHARACTER_FEATURES = 10_000
# The vocabulary and its IDF are estimated on a sample of about this size.
VOCABULARY_SAMPLE_CHARACTERS = 1_500_000
MIN_VOCABULARY_SAMPLE_ROWS = 200
MIN_RECURRING_ROWS = 10
# Above this mean length, one size of character n-gram is enough, and costs a third as much.
MAX_SHORT_TEXT_LENGTH = 80


@dataclass(frozen=True)
class TextEncoder:
    vectorizers: list[NgramVectorizer | HashedWordVectorizer]
    embedding: StaticEmbedding | None

    def read(self, values: pd.Series) -> EncodedText:
        """Encode each value independently of the others. A missing value is an empty text."""
        return self._encode(_convert_to_strings(values))

    def read_cells(self, cells: Sequence[Any], _: Parser) -> EncodedText:
        if not all(cell is None or isinstance(cell, str) for cell in cells):
            raise ColumnRequiredError
        return self._encode([cell or "" for cell in cells])

    def _encode(self, texts: list[str]) -> EncodedText:
        blocks = [
            hstack([vectorizer.transform(batch) for vectorizer in self.vectorizers], format="csr")
            for batch in split_batches(texts)
        ]
        embeddings = np.empty((len(texts), 0), dtype=np.float32)
        if self.embedding is not None:
            embeddings = self.embedding.transform(texts)
        is_tfidf = isinstance(self.vectorizers[0], NgramVectorizer)
        return EncodedText(
            blocks[0] if len(blocks) == 1 else vstack(blocks, format="csr"), embeddings, is_tfidf
        )


def fit_text_encoder(values: pd.Series, options: ColumnOptions) -> TextEncoder:
    """Fit the vocabulary, which uses no labels, and attach the embedding of `options`, if any."""
    probe = _convert_to_strings(values.iloc[sample_row_indices(len(values), 1000)])
    mean_length = np.mean([len(text) for text in probe])
    row_count = max(MIN_VOCABULARY_SAMPLE_ROWS, VOCABULARY_SAMPLE_CHARACTERS / (mean_length + 2))
    texts = _convert_to_strings(values.iloc[sample_row_indices(len(values), int(row_count))])
    # An n-gram of one text stays out of the vocabulary, unless that text recurs like a category.
    counts = Counter(texts)
    texts = [*counts, *(text for text, count in counts.items() if count >= MIN_RECURRING_ROWS)]
    batches = list(split_batches(texts))
    character_sizes = [3, 4, 5] if mean_length <= MAX_SHORT_TEXT_LENGTH else [4]
    return TextEncoder(
        [
            fit_ngram_vectorizer(batches, "word", [1, 2], MAX_WORD_FEATURES),
            fit_ngram_vectorizer(batches, "character", character_sizes, MAX_CHARACTER_FEATURES),
        ],
        options.embedding,
    )


def create_version_1_text_encoder() -> TextEncoder:
    """Return the encoder that every text column has in a file of format version 1."""
    return TextEncoder([HashedWordVectorizer(VERSION_1_FEATURE_COUNT)], None)


def estimate_text_cost(texts: Sequence[str], has_embedding: bool = False) -> tuple[float, float]:
    """Return the seconds to encode a row like `texts`, and the 4-byte cells that it then fills."""
    mean_length = sum(map(len, texts)) / max(1, len(texts))
    ngrams_per_character = 2.0 if mean_length <= MAX_SHORT_TEXT_LENGTH else 0.8
    ngram_count = ngrams_per_character * mean_length
    seconds, cells = 1e-6 + 2.5e-7 * ngram_count, 2 * ngram_count
    return (seconds + 5e-6 + 4e-8 * mean_length, cells + 256) if has_embedding else (seconds, cells)


def _convert_to_strings(values: pd.Series) -> list[str]:
    cells = values.to_numpy(dtype=object)
    return [cell if isinstance(cell, str) else _format_cell(cell) for cell in cells]


def _format_cell(cell: Any) -> str:
    if isinstance(cell, list | tuple | np.ndarray):
        return "; ".join(map(_format_cell, cell))
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return "" if pd.isna(cell) is True else str(cell)
