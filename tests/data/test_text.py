"""The text encoder: n-grams, TF-IDF weights, embeddings and storage."""

import pickle
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from support import make_classifier

import metaml
from metaml.data import ColumnOptions
from metaml.data._text import create_version_1_text_encoder, fit_text_encoder
from metaml.data._text_ngrams import TextBatch, fit_ngram_vectorizer, hash_ngrams

POSITIVE_WORDS = [f"good{index}" for index in range(60)]
NEGATIVE_WORDS = [f"bad{index}" for index in range(60)]
FILLER_WORDS = [f"filler{index}" for index in range(30)]


def fit_encoder(texts, text_encoder=None):
    return fit_text_encoder(pd.Series(texts), ColumnOptions(text_encoder=text_encoder))


def hash_words(text):
    return hash_ngrams(TextBatch([text]), "word", [1])[1].tolist()


@pytest.fixture
def model_directory(tmp_path):
    """A model2vec model whose axes are positive words, negative words and filler words."""
    model2vec = pytest.importorskip("model2vec")
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = ["[UNK]", *POSITIVE_WORDS, *NEGATIVE_WORDS, *FILLER_WORDS]
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    vectors = np.repeat(np.eye(4, 3, k=-1, dtype=np.float32), [1, 60, 60, 30], axis=0)
    model2vec.StaticModel(vectors, tokenizer).save_pretrained(tmp_path / "encoder")
    return tmp_path / "encoder"


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("red;GREEN,  blue", ["red", "green", "blue"]),
        ("非常好ok", ["非", "常", "好", "ok"]),
        ("ดีมาก", list("ดีมาก")),
        ("बहुत अच्छा", ["बहुत", "अच्छा"]),
        ("Ｓtraße cafe\u0301", ["strasse", "café"]),
        ("wow!😀 c++", ["wow", "!", "😀", "c", "+", "+"]),
        (" ... ", []),
    ],
)
def test_tokenization(text, tokens):
    assert [[value] for value in hash_words(text)] == [hash_words(token) for token in tokens]


def test_hashes_are_frozen_because_model_files_store_them():
    assert hash_ngrams(TextBatch(["Ab 好"]), "word", [1, 2])[1].tolist() == [
        1515662,
        937765,
        1193383,
    ]
    assert hash_ngrams(TextBatch(["Ab"]), "character", [3, 4])[1].tolist() == [
        1115746,
        1147609,
        788134,
    ]


@pytest.mark.parametrize(
    ("analyzer", "sizes", "reference_analyzer"),
    [("word", [1, 2], "word"), ("character", [3, 4], "char_wb")],
)
def test_weights_equal_scikit_learns(analyzer, sizes, reference_analyzer):
    rng = np.random.default_rng(0)
    words = ["apple", "pear", "plum", "grape", "grapefruit", "melon"]
    texts = 2 * [" ".join(rng.choice(words, rng.integers(1, 9))) for _ in range(20)]
    reference = TfidfVectorizer(
        analyzer=reference_analyzer, ngram_range=tuple(sizes), sublinear_tf=True
    ).fit_transform(texts)
    actual = fit_ngram_vectorizer([TextBatch(texts)], analyzer, sizes, 1000).transform(
        TextBatch(texts)
    )
    # Inner products do not depend on the order of the columns.
    np.testing.assert_allclose(
        (actual @ actual.T).toarray(), (reference @ reference.T).toarray(), atol=1e-6
    )


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.none() | st.text(max_size=12) | st.text("ab 好;", max_size=12), min_size=1))
def test_row_does_not_depend_on_its_batch(texts):
    values = pd.Series(texts, dtype=object)
    encoder = fit_encoder(values)
    batch = encoder.read(values).ngrams
    for row in range(len(texts)):
        assert (encoder.read(values[row : row + 1]).ngrams != batch[row]).nnz == 0


def test_long_text_is_read_to_its_end():
    padding = "lorem ipsum " * 10_000
    values = pd.Series([padding + "yes", padding + "no", padding + "yes"])
    ngrams = fit_encoder(values).read(values).ngrams
    assert (ngrams[0] != ngrams[2]).nnz == 0
    assert (ngrams[0] != ngrams[1]).nnz > 0


def test_cells_that_are_not_strings_are_read_as_their_text():
    cells = pd.Series([["a", "b"], np.array(["a", "b"]), 12.0, None, np.nan, pd.NA, "\ud800 x"])
    strings = pd.Series(["a;b", "a;b", "12", "", "", "", "? x"])
    encoder = fit_encoder(strings)
    assert (encoder.read(cells).ngrams != encoder.read(strings).ngrams).nnz == 0


def test_vocabulary_omits_words_of_one_text_unless_it_recurs_often():
    encoder = fit_encoder(["shared secret"] * 3 + ["shared other"] + ["nurse"] * 10)
    assert sorted(encoder.vectorizers[0].vocabulary) == sorted(hash_words("shared nurse"))


def test_version_1_encoder_hashes_binary_words():
    texts = ["One two two", "caf\u00e9 x", ""]
    expected = HashingVectorizer(
        n_features=2**15, alternate_sign=False, binary=True, dtype=np.float32
    ).transform(texts)
    values = pd.Series(["One two two", "cafe\u0301 x", None])
    assert (create_version_1_text_encoder().read(values).ngrams != expected).nnz == 0


def test_embedding_is_the_normalized_mean_of_token_vectors(model_directory):
    values = pd.Series(["good1 good2 good3 bad1 bad2 bad3 bad4", "filler1 unknown", None])
    embeddings = fit_encoder(values, str(model_directory)).read(values).embeddings
    np.testing.assert_allclose(embeddings, [[0.6, 0.8, 0], [0, 0, 1], [0, 0, 0]], atol=1e-6)


def test_directory_without_a_model_is_rejected(tmp_path):
    pytest.importorskip("model2vec")
    with pytest.raises(ValueError, match=r"text_encoder=.* could not be loaded.*model2vec format"):
        fit_encoder(["a b"], str(tmp_path))


def test_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "model2vec", None)
    with pytest.raises(ImportError, match=r"\.\[text\]"):
        fit_encoder(["a b"], str(tmp_path))


def make_reviews(word_indices, seed):
    rng = np.random.default_rng(seed)
    y = np.arange(120) % 2
    words = [(NEGATIVE_WORDS, POSITIVE_WORDS)[label][rng.choice(word_indices)] for label in y]
    return pd.DataFrame({"review": [" ".join([w, *rng.choice(FILLER_WORDS, 3)]) for w in words]}), y


def test_saved_model_predicts_without_the_encoder_directory(model_directory, tmp_path):
    X, y = make_reviews(range(60), seed=0)
    model = make_classifier(text_encoder=str(model_directory)).fit(X, y)
    expected = model.predict_proba(X)
    model.save(tmp_path / "model.metaml")
    shutil.rmtree(model_directory)
    for restored in (metaml.load(tmp_path / "model.metaml"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(restored.predict_proba(X), expected)
    assert model.score(*make_reviews(range(60), seed=1)) == 1
