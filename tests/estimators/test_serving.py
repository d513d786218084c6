"""Dict rows and ONNX export, through the estimators and the command line."""

import numpy as np
import onnx
import pytest
from support import make_classifier, make_mixed_frame, make_regressor
from support.export import run_model

from metaml.cli import main

X, y = make_mixed_frame(90)
X = X.drop(columns="note")
ROWS = X.assign(extra=1).to_dict("records")


@pytest.fixture(scope="module")
def classifier():
    return make_classifier(max_trials=1).fit(X, y)


def test_classifier_predicts_dicts(classifier):
    np.testing.assert_equal(classifier.predict_proba(ROWS), classifier.predict_proba(X))
    np.testing.assert_equal(classifier.predict(ROWS[0]), classifier.predict(X[:1]))
    with pytest.raises(ValueError, match="missing the key 'color'"):
        classifier.predict(X.drop(columns="color").to_dict("records"))


def test_regressor_predicts_dicts():
    model = make_regressor(max_trials=1).fit(X, X["a"] + y)
    np.testing.assert_equal(model.predict(ROWS[0]), model.predict(X[:1]))
    np.testing.assert_equal(model.predict_interval(ROWS[:3]), model.predict_interval(X[:3]))


def test_export_command_applies_the_threshold(classifier, tmp_path):
    model_path, onnx_path = tmp_path / "model.metaml", tmp_path / "model.onnx"
    classifier.save(model_path)
    options = ["--output", str(onnx_path), "--decision-threshold", "0.9"]
    assert main(["export", str(model_path), *options]) == 0
    labels, proba = run_model(onnx.load(onnx_path), X)
    np.testing.assert_allclose(proba, classifier.predict_proba(X), atol=1e-6)
    np.testing.assert_equal(labels, proba[:, 1] >= 0.9)
