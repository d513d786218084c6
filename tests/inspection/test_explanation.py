import pickle
import sys

import numpy as np
import pandas as pd
import pytest

from metaml.inspection import Explanation

VALUES = np.random.default_rng(0).normal(size=(4, 4, 3))
FRAME = pd.DataFrame(
    {
        "age": [41, 23, np.nan, 60],
        "plan": ["pro", None, "free", "pro"],
        "day": pd.to_datetime(["2024-01-01", None, "2024-03-01", "2024-04-01"]),
        "calls": pd.array([1, None, 3, 4], dtype="Int64"),
    }
)
EXPLANATION = Explanation(
    VALUES, np.tile([0.1, 0.2, 0.7], (4, 1)), FRAME.to_numpy(), list(FRAME), ["x", "y", "z"]
)


def test_indexing_selects_from_every_attribute():
    row = EXPLANATION[2, :, "y"]
    np.testing.assert_array_equal(row.values, VALUES[2, :, 1])
    assert (row.base_values, row.data[1], row.output_names) == (0.2, "free", "y")
    assert row.feature_names == list(FRAME)
    column = EXPLANATION[..., 0][[0, 3], "plan"]
    np.testing.assert_array_equal(column.values, VALUES[[0, 3], 1, 0])
    assert (column.feature_names, column.data.tolist()) == ("plan", ["pro", "pro"])
    assert EXPLANATION[FRAME["age"] > 30].shape == (2, 4, 3)
    assert len(list(EXPLANATION)) == 4
    with pytest.raises(KeyError, match="no column named 'income'"):
        EXPLANATION[:, "income"]


def test_explanation_works_without_shap(monkeypatch):
    monkeypatch.setitem(sys.modules, "shap", None)
    assert EXPLANATION.__class__ is Explanation
    assert not hasattr(EXPLANATION, "abs")


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_shap_plots_draw_the_values():
    pytest.importorskip("matplotlib").use("Agg")
    shap = pytest.importorskip("shap")
    from matplotlib.pyplot import close

    explanation = EXPLANATION[:, :, "z"]
    for plot, argument, label in [
        (shap.plots.waterfall, explanation[0], "pro = plan"),
        (shap.plots.waterfall, explanation[1], "23 = age"),
        (shap.plots.bar, explanation, "plan"),
        (shap.plots.beeswarm, explanation, "day"),
    ]:
        figure = plot(argument, show=False).figure
        assert label in [text.get_text() for text in figure.axes[0].get_yticklabels()]
        close(figure)
    np.testing.assert_allclose(explanation.abs.mean(0).values, abs(VALUES[:, :, 2]).mean(axis=0))
    copy = pickle.loads(pickle.dumps(explanation))
    assert type(copy) is Explanation
    np.testing.assert_array_equal(copy[0].values, VALUES[0, :, 2])
