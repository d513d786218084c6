"""Out-of-fold text scores: their values, their isolation from labels, and whole fits."""

import pickle
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from sklearn.linear_model import Ridge
from support import make_classifier

from metaml.data import ColumnOptions, Dataset, Table
from metaml.data._text import fit_text_encoder
from metaml.preprocessing import _text_ridge
from metaml.preprocessing._sparse import fit_sparse_reducer
from metaml.preprocessing._text import MAX_RIDGE_CLASSES, fit_text_scorer

FILLER_WORDS = [f"filler{index}" for index in range(40)]


def make_dataset(class_count=2, row_count=150, is_time_ordered=False, numeric_sparse=None):
    """The last word of each text names its class. Embeddings are random."""
    rng = np.random.default_rng(0)
    labels = np.arange(row_count) % class_count
    texts = pd.Series([" ".join([*rng.choice(FILLER_WORDS, 4), f"c{k}"]) for k in labels])
    encoded = fit_text_encoder(texts, ColumnOptions()).read(texts)
    encoded = encoded._replace(embeddings=rng.normal(size=(row_count, 4)).astype(np.float32))
    empty = np.empty((row_count, 0), dtype=np.float32)
    table = Table(empty, empty.astype(np.int32), (), numeric_sparse).with_text([encoded])
    inner_fold_ids = np.arange(row_count) * 5 // row_count
    return Dataset(
        table,
        labels,
        rng.uniform(0.5, 1.5, row_count),
        class_count,
        inner_fold_ids,
        is_time_ordered,
    )


def compute_scores(dataset):
    return fit_text_scorer(dataset, keeps_ngrams=False, selects_ngrams=False)[1].numbers


def predict_with_ridge(features, dataset, train_rows, penalty):
    targets, weights = np.eye(dataset.n_classes)[dataset.labels], dataset.weights[train_rows]
    ridge = Ridge(alpha=penalty).fit(features[train_rows], targets[train_rows], weights)
    return ridge.predict(features) - np.average(targets[train_rows], axis=0, weights=weights)


def test_scores_equal_scikit_learns_ridge(monkeypatch):
    monkeypatch.setattr(_text_ridge, "_compute_feature_scales", lambda *_: np.float32(1))
    dataset = make_dataset(class_count=7)
    step, table = fit_text_scorer(dataset, keeps_ngrams=False, selects_ngrams=False)
    ngrams = dataset.table.sparse
    inputs = [
        (ngrams[:, ngrams.getnnz(axis=0) > 1].toarray(), _text_ridge.NGRAM_PENALTY),
        (dataset.table.text.embeddings, _text_ridge.EMBEDDING_PENALTY),
    ]
    held_out = dataset.inner_fold_ids == 2
    expected = np.hstack([predict_with_ridge(x, dataset, ~held_out, p) for x, p in inputs])
    np.testing.assert_allclose(table.numbers[held_out], expected[held_out], atol=1e-3)
    expected = np.hstack([predict_with_ridge(x, dataset, slice(None), p) for x, p in inputs])
    np.testing.assert_allclose(step.transform(dataset.table).numbers, expected, atol=1e-3)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(("is_time_ordered", "unaffected_folds"), [(False, [2]), (True, [0, 1, 2])])
def test_labels_affect_only_the_folds_that_train_on_them(
    class_count, is_time_ordered, unaffected_folds
):
    dataset = make_dataset(class_count, is_time_ordered=is_time_ordered)
    relabeled = replace(dataset, labels=np.where(dataset.inner_fold_ids == 2, 0, dataset.labels))
    is_unchanged = (compute_scores(dataset) == compute_scores(relabeled)).all(axis=1)
    np.testing.assert_array_equal(is_unchanged, np.isin(dataset.inner_fold_ids, unaffected_folds))


def test_dataset_without_recurring_ngrams_gets_zero_scores():
    dataset = make_dataset()
    dataset.table.sparse.data[:] = 0
    dataset.table.sparse.eliminate_zeros()
    np.testing.assert_array_equal(compute_scores(dataset), np.zeros((150, 2)))


def test_scores_are_fitted_once_for_each_set_of_rows():
    dataset = make_dataset()
    steps = [
        fit_text_scorer(dataset.take(np.arange(start, start + 100)), False, False)[0]
        for start in (0, 0, 2)
    ]
    first, repeated, shifted = (step.ngram_coefficients[0] for step in steps)
    assert repeated is first
    assert not np.array_equal(shifted, first)
    np.testing.assert_array_equal(
        compute_scores(pickle.loads(pickle.dumps(dataset))), compute_scores(dataset)
    )


def test_numeric_sparse_columns_pass_through():
    numeric = csr_matrix(np.eye(150, 7, dtype=np.float32))
    dataset = make_dataset(numeric_sparse=numeric)
    step, table = fit_text_scorer(dataset, keeps_ngrams=False, selects_ngrams=False)
    assert (table.sparse != numeric).nnz == 0
    assert step.transform(dataset.table).text is None
    np.testing.assert_array_equal(table.numbers, compute_scores(make_dataset()))


def test_class_of_one_row_has_zero_coefficients():
    dataset = make_dataset()
    dataset = replace(dataset, labels=np.r_[2, dataset.labels[1:]], n_classes=3)
    step, _ = fit_text_scorer(dataset, keeps_ngrams=False, selects_ngrams=False)
    assert not step.ngram_coefficients[0][:, 2].any()
    assert not step.embedding_coefficients[0][:, 2].any()
    other_row = replace(dataset, labels=np.r_[0, 1, 2, dataset.labels[3:]], weights=np.ones(150))
    ratios = [
        fit_sparse_reducer(each, 100)[0].log_ratios[:, 2]
        for each in (replace(dataset, weights=np.ones(150)), other_row)
    ]
    assert np.corrcoef(ratios)[0, 1] > 0.99


TEXT_FORMATS = {
    "chinese": lambda rng, label: (
        "".join(rng.choice(list("的一是在不了有和人这中大"), 12)) + ("很糟糕", "非常好")[label]
    ),
    "titles": lambda rng, label: f"{rng.choice(FILLER_WORDS)} {('assistant', 'manager')[label]}",
    "tags": lambda rng, label: ";".join([*rng.choice(FILLER_WORDS, 4), ("basic", "vip")[label]]),
    "word_order": lambda rng, label: (
        " ".join(rng.choice(FILLER_WORDS, 3)) + (" dog bites man", " man bites dog")[label]
    ),
    "word_stems": lambda rng, label: f"{('decline', 'approve')[label]}{rng.integers(10**6)}",
}


@pytest.mark.parametrize("learner", ["lightgbm", "logistic_regression"])
@pytest.mark.parametrize("text_format", TEXT_FORMATS)
def test_model_learns_from_text(text_format, learner):
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    X = pd.DataFrame({"text": [TEXT_FORMATS[text_format](rng, label) for label in y]})
    model = make_classifier(learners=[learner], max_trials=1, column_kinds={"text": "text"})
    model.fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.97
    np.testing.assert_allclose(model.predict_proba(X[-1:]), model.predict_proba(X)[-1:], atol=1e-6)


def test_model_learns_more_classes_than_ridge_takes():
    rng, y = np.random.default_rng(0), np.arange(500) % (MAX_RIDGE_CLASSES + 1)
    X = pd.DataFrame({"text": [" ".join([*rng.choice(FILLER_WORDS, 3), f"c{k}"]) for k in y]})
    model = make_classifier(learners=["random_forest"], max_trials=1).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.95


def test_model_file_holds_no_training_words(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(120) % 2
    X = pd.DataFrame({"text": [" ".join(rng.choice(FILLER_WORDS, 6)) for _ in y]})
    make_classifier().fit(X, y).save(tmp_path / "model.metaml")
    with zipfile.ZipFile(tmp_path / "model.metaml") as archive:
        content = b"".join(archive.read(name) for name in archive.namelist())
    assert b"NgramVectorizer" in content
    assert not any("filler".encode(codec) in content for codec in ("utf-8", "utf-32-le"))


def test_warm_start_keeps_the_vocabulary_and_learns_new_words():
    rng, y = np.random.default_rng(0), np.arange(300) % 2

    def make_table(class_words):
        return pd.DataFrame(
            {"text": [" ".join([*rng.choice(FILLER_WORDS, 3), class_words[k]]) for k in y]}
        )

    def get_vocabulary():
        return model._result.columns.schema.encoders[0][1].vectorizers[0].vocabulary

    model = make_classifier(warm_start=True).fit(make_table(["no", "yes"]), y)
    vocabulary = get_vocabulary()
    model.fit(make_table(["falsch", "richtig"]), y)
    np.testing.assert_array_equal(get_vocabulary(), vocabulary)
    assert model.score(make_table(["falsch", "richtig"]), y) > 0.95
