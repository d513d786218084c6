import re
from dataclasses import replace

import numpy as np
import pytest
from support import make_regression, make_regressor
from support.pages import (
    convert_to_data_coordinates,
    get_marker_points,
    get_rows,
    get_text,
    get_vertices,
    parse_html,
    render_section,
)

from metaml import load
from metaml.objectives.regression._diagnostics import compute_diagnostics
from metaml.report import render_notebook_view


def make_heteroscedastic_table(seed):
    X, y, means = make_regression(600, seed=seed)
    return X, means + (y - means) * np.exp(X[:, 2])


@pytest.fixture(scope="module")
def model():
    return make_regressor().fit(*make_heteroscedastic_table(0))


def replace_diagnostics(model, predictions, actuals):
    diagnostics = compute_diagnostics(predictions, actuals, np.ones(len(actuals)))
    return replace(model._result, diagnostics=diagnostics)


def test_a_loaded_regressor_has_the_regression_sections(model, tmp_path):
    model.save(tmp_path / "m.metaml")
    load(tmp_path / "m.metaml").report(tmp_path / "r.html")
    page = parse_html((tmp_path / "r.html").read_text())
    headings = [get_text(heading) for heading in page.iter("h2")]
    assert headings[:4] == ["Scores", "Predicted against actual", "Residuals", "Interval coverage"]
    assert not re.search("[Cc]lass|[Ll]og loss|probabilit", get_text(page.find("body")))


def test_held_out_coverage_is_that_of_predict_interval(model, tmp_path):
    X, y = make_heteroscedastic_table(1)
    y = y + 0.5 * (X[:, 2] < 0)  # a shift that only narrow intervals miss
    model.report(tmp_path / "r.html", X, y)
    page = parse_html((tmp_path / "r.html").read_text())
    lower, upper = model.predict_interval(X).T
    is_covered = ((lower <= y) & (y <= upper))[np.argsort(upper - lower, kind="stable")]
    expected = [is_covered.mean(), *is_covered.reshape(3, -1).mean(axis=1)]
    rows = get_rows(page.find(".//section[@id='interval-coverage']"))
    assert [row[1] for row in rows] == [f"{coverage:.1%}" for coverage in expected]
    assert f"90% interval{expected[0]:.1%}" in get_text(page.find(".//dl"))


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-12, 0), (1e15, 0), (1, 1.7e9)])
def test_markers_show_the_mean_of_each_bin_at_any_scale(model, scale, offset):
    predictions = np.repeat([1.0, 2.0, 4.0], 10)
    actuals = 2 * predictions + np.tile([-1, 1], 15)
    result = replace_diagnostics(model, predictions * scale + offset, actuals * scale + offset)
    points = get_marker_points(render_section(result, "predicted-against-actual"), "member")
    np.testing.assert_allclose((points - offset) / scale, [[1, 2], [2, 4], [4, 8]], atol=0.01)


def test_the_histogram_shows_the_percentage_of_each_residual(model):
    residuals = np.repeat([-1.0, 5.0], [75, 25])
    section = render_section(replace_diagnostics(model, np.zeros(100), residuals), "residuals")
    vertices = convert_to_data_coordinates(section, get_vertices(section, "histogram"))
    expected = [[-1, 75], [-0.8, 75], [4.8, 25], [5, 25]]
    np.testing.assert_allclose(vertices[vertices[:, 1] > 1], expected, atol=0.02)


def test_one_held_out_row_renders(model, tmp_path):
    X, y = make_heteroscedastic_table(1)
    model.report(tmp_path / "r.html", X[:1], y[:1])
    assert "1 held-out row, in 1 bin " in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("loss", "name"),
    [("squared_error", "squared"), ("poisson", "squared"), ("absolute_error", "absolute")],
)
def test_learning_curves_name_the_selection_loss(model, loss, name):
    result = replace(model._result, objective=replace(model._result.objective, loss=loss))
    assert f"validation {name} error" in get_text(render_section(result, "learning-curves"))


def test_the_notebook_view_shows_out_of_fold_coverage(model):
    text = get_text(parse_html(render_notebook_view(model._result)))
    assert "MetaAutoRegressor" in text
    assert f"Widest third{model._result.intervals.coverage_by_width[2]:.1%}" in text
