"""Stored records of text and sparse features."""

import math

from metaml._core.schema.base import Migration, RecordType, StoredRecord

RECORD_TYPES = {
    "TextEncoder": RecordType("data._text:TextEncoder", "vectorizers embedding"),
    "NgramVectorizer": RecordType(
        "data._text_ngrams:NgramVectorizer", "analyzer ngram_sizes vocabulary idf"
    ),
    "HashedWordVectorizer": RecordType("data._text_ngrams:HashedWordVectorizer", "feature_count"),
    "StaticEmbedding": RecordType(
        "data._text_embedding:StaticEmbedding",
        "tokenizer_json vectors token_weights token_mapping",
    ),
    "TextScorer": RecordType(
        "preprocessing._text:TextScorer",
        "ngram_coefficients embedding_coefficients selected_columns keeps_ngrams",
    ),
    "NaiveBayesPredictor": RecordType(
        "learners._naive_bayes:NaiveBayesPredictor", "linear square_weights inverse_temperature"
    ),
    "CondenseSparse": RecordType(
        "preprocessing._sparse:SparseToDenseReducer",
        "trim=column_filter log_ratios positions=column_indices",
    ),
    "TrimSparse": RecordType(
        "preprocessing._sparse:SparseColumnFilter", "positions=column_indices factors"
    ),
}


def _migrate_naive_bayes(record: StoredRecord) -> StoredRecord:
    """Version 1 computed the inverse temperature from the column count when it predicted."""
    value = min(1.0, 3 / math.sqrt(1 + len(record.fields["square_weights"])))
    return StoredRecord(record.tag, record.fields | {"inverse_temperature": value})


def _migrate_text(_: StoredRecord) -> StoredRecord:
    """Version 1 hashed the words of every text column into 2**15 binary features."""
    vectorizer = StoredRecord("HashedWordVectorizer", {"feature_count": 2**15})
    return StoredRecord("TextEncoder", {"vectorizers": [vectorizer], "embedding": None})


MIGRATIONS: dict[int, dict[str, Migration]] = {
    1: {
        "NaiveBayesPredictor": _migrate_naive_bayes,
        "Text": _migrate_text,
    }
}
