import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from support import make_blobs, make_classifier, make_mixed_frame, make_regression, make_regressor
from support.export import open_session, run_model
from support.learners import CentroidPredictor

from metaml import load
from metaml.export import export_onnx
from metaml.export._graph import Graph
from metaml.export._model import build_onnx_model, create_model
from metaml.export._registry import convert_record
from metaml.export._table import GraphTable

FIXTURES = Path(__file__).parents[1] / "storage/fixtures"


def check_classifier(model, X):
    labels, proba = run_model(build_onnx_model(model._fitted), X)
    np.testing.assert_allclose(proba, model.predict_proba(X), atol=1e-5)
    assert labels.tolist() == model.predict(X).tolist()
    return labels


@pytest.fixture(scope="module")
def table():
    X, y = make_mixed_frame(150)
    return X.drop(columns="note").rename(columns={"a": "label", "b": "t0"}), y


@pytest.fixture(scope="module")
def classifier(table):
    return make_classifier(scoring="f1").fit(*table)


def test_file_has_the_documented_interface(classifier, table, tmp_path):
    export_onnx(classifier._fitted, tmp_path / "model.onnx")
    model = onnx.load(tmp_path / "model.onnx")
    assert [spec.name for spec in model.graph.input] == ["label_", *table[0].columns[1:]]
    assert [spec.name for spec in model.graph.output] == ["label", "probabilities"]
    metadata = {entry.key: json.loads(entry.value) for entry in model.metadata_props}
    assert metadata["classes"] == [0, 1]
    assert metadata["column_kinds"]["day"] == "date"
    assert [output.shape for output in run_model(model, table[0][:0])] == [(0,), (0, 2)]
    check_classifier(classifier, table[0])


@pytest.mark.parametrize(
    ("classes", "dtype"),
    [
        (np.array(["no", "sí"]), object),
        (np.array([False, True]), bool),
        (np.array([-1, 5], np.int8), np.int64),
        (np.array([3, 4], object), np.int64),
        (np.array([0.0, 2.0]), np.float64),
    ],
)
def test_label_keeps_its_type(classifier, table, classes, dtype, monkeypatch):
    objective = replace(classifier._fitted.objective, classes=classes)
    monkeypatch.setattr(classifier, "_result", replace(classifier._fitted, objective=objective))
    assert check_classifier(classifier, table[0]).dtype == dtype


def test_label_follows_a_threshold(classifier, table, monkeypatch):
    default_labels = classifier.predict(table[0])
    monkeypatch.setattr(classifier, "_result", classifier._fitted)
    classifier.set_decision_threshold(0.97)
    assert check_classifier(classifier, table[0]).sum() < default_labels.sum()


def test_label_minimizes_the_expected_cost():
    X, y = make_blobs(n_classes=3)
    costs = [[0, 1, 1], [90, 0, 90], [1, 1, 0]]
    model = make_classifier(cost_matrix=costs, learners=["logistic_regression"]).fit(X, y)
    assert (check_classifier(model, X) != model.predict_proba(X).argmax(axis=1)).any()


@pytest.mark.parametrize(
    "options", [{"scoring": "neg_mean_squared_log_error"}, {"monotonic_cst": {0: 1}}]
)
def test_regressor(options):
    X, y, _ = make_regression(100)
    model = make_regressor(**options).fit(X, 1000 * np.maximum(y, 0))
    (predictions,) = run_model(build_onnx_model(model._fitted), 2 * X)
    np.testing.assert_allclose(predictions, model.predict(2 * X), rtol=1e-5, atol=1e-3)


def test_refusal_names_text_columns_and_custom_learners(tmp_path):
    result = load(FIXTURES / "version-2/classifier.metaml")._fitted
    member = result.ensemble.members[0]
    pipeline = replace(member.pipelines[0], predictor=CentroidPredictor(np.eye(2), 1.0))
    result.ensemble.members.append(replace(member, learner="mine", pipelines=[pipeline]))
    with pytest.raises(
        ValueError, match=r"(?s)column_kinds=\{'note': 'category'\}.*learner 'mine'"
    ):
        export_onnx(result, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_members_of_format_version_1_convert():
    """The fixture has a text column, so the graph's inputs are the encoded table."""
    result = load(FIXTURES / "version-1/model.metaml")._fitted
    rows = pd.read_csv(FIXTURES / "version-1/rows.csv", dtype={"written": str}, nrows=10)
    rows = rows.assign(wait=pd.to_timedelta(rows["wait"], "s")).drop(columns="label")
    table = result.columns.schema.read(rows)
    feeds = {
        "n": table.numbers,
        "c": table.categories.astype(np.int64),
        "s": table.sparse.toarray(),
    }
    graph = Graph(feeds)
    numbers, codes, sparse = (graph.add_input(n, x.dtype, x.shape[1]) for n, x in feeds.items())
    proba = convert_record(result.ensemble, GraphTable(numbers, codes, table.level_counts, sparse))
    (actual,) = open_session(create_model(graph, {"proba": proba})).run(None, feeds)
    np.testing.assert_allclose(actual, np.loadtxt(FIXTURES / "version-1/proba.txt")[:10], atol=1e-5)
