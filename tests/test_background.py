from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from support import WORDS, make_training_data

from metaml.background import summarize_background


def make_dataset(X, sample_weight=None):
    return make_training_data(X, np.arange(len(X)) % 2, sample_weight, cv=2).dataset


def test_synthetic_rows_have_the_marginals_and_the_correlations_of_the_table():
    rng = np.random.default_rng(0)
    base = rng.normal(size=3000)
    X = pd.DataFrame(
        {
            "base": base,
            "correlated": base + rng.normal(size=3000),
            "count": rng.poisson(2, 3000),
            "partial": np.where(rng.random(3000) < 0.3, np.nan, rng.random(3000)),
            "level": np.where(base > 1, "high", "low"),
        }
    )
    table = make_dataset(X).table
    actual = pd.DataFrame(table.to_dense())
    synthetic = pd.DataFrame(summarize_background(make_dataset(X)).sample_rows(256).to_dense())
    np.testing.assert_allclose(synthetic.mean(), actual.mean(), atol=0.08)
    np.testing.assert_allclose(synthetic.std(), actual.std(), rtol=0.08)
    np.testing.assert_allclose(synthetic.isna().mean(), actual.isna().mean(), atol=0.03)
    np.testing.assert_allclose(synthetic.corr(), actual.corr(), atol=0.17)
    assert (synthetic[2] % 1 == 0).all()


def test_rows_count_by_their_weight():
    X = np.random.default_rng(0).random((400, 2))
    summary = summarize_background(make_dataset(X, np.where(X[:, 0] > 0.5, 9, 1)))
    assert (summary.sample_rows(256).numbers[:, 0] > 0.5).mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize(("row_count", "copy_count"), [(4, 1), (8, 1), (8, 30), (60, 1), (60, 5)])
@pytest.mark.parametrize("noise", [0, 1])
def test_no_training_row_is_stored_or_drawn(row_count, copy_count, noise):
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(row_count, 1)) * [1, 2, 3] + noise * rng.normal(size=(row_count, 3))
    dataset = make_dataset(np.tile(X, (copy_count, 1)))
    summary = summarize_background(dataset)
    assert len(summary.rank_means) <= max(1, row_count // 5)
    for points in (summary.quantiles.T, summary.sample_rows(256).numbers):
        assert cdist(points, dataset.table.numbers).min() > 1e-5


def test_ngrams_of_few_rows_are_not_stored():
    rng = np.random.default_rng(0)
    notes = [" ".join(rng.choice(WORDS, 5)) for _ in range(200)]
    notes[:3] = ["confidential diagnosis of a patient"] * 3
    dataset = make_dataset(pd.DataFrame({"note": notes}))
    row_counts = dataset.table.sparse.getnnz(axis=0)
    summary = summarize_background(dataset)
    assert row_counts[summary.sparse.frequencies.indices].min() >= 5
    assert row_counts[summary.sparse.mean_values.indices].min() >= 5
    assert summary.sample_rows(64).sparse.nnz > 0


def test_text_embeddings_are_summarized_like_numbers():
    rng = np.random.default_rng(0)
    dataset = make_dataset(pd.DataFrame({"note": [" ".join(rng.choice(WORDS, 5)) for _ in WORDS]}))
    embeddings = (rng.normal(size=(len(dataset), 3)) + np.arange(3)).astype(np.float32)
    table = replace(dataset.table, text=replace(dataset.table.text, embeddings=embeddings))
    rows = summarize_background(dataset.with_table(table)).sample_rows(256)
    np.testing.assert_allclose(rows.text.embeddings.mean(axis=0), embeddings.mean(0), atol=0.05)
