"""The overview, the scores, the curves and the column effects."""

import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support import make_blobs, make_classifier, make_logistic_table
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
from metaml.report import ColumnAnalysis, render_report

FIXTURES = Path(__file__).parents[1] / "storage/fixtures"
VALUES, INDICES, _ = make_logistic_table(400, seed=0)
X = pd.DataFrame(VALUES, columns=["debt", "income", "age", "noise"])
Y = pd.Series(np.array(["good", "bad"])[INDICES], name="outcome")
LINEAR = {"max_trials": 1, "learners": ["logistic_regression"]}


@pytest.fixture(scope="module")
def model():
    options = {"cost_matrix": [[0, 4], [1, 0]], "monotonic_cst": {"debt": 1, "income": -1}}
    return make_classifier(pos_label="bad", **LINEAR, **options).fit(X, Y)


def write_page(model, directory, *rows):
    model.report(directory / "report.html", *rows)
    return parse_html((directory / "report.html").read_text())


def get_section(page, anchor):
    return page.find(f".//section[@id='{anchor}']")


def get_overview(page):
    return {name.text: get_text(value) for name, value in page.find("body/table/tbody")}


def test_page_opens_with_the_overview_and_ends_with_the_search(model, tmp_path):
    page = write_page(model, tmp_path)
    overview, fraction = get_overview(page), np.mean(Y == "bad")
    assert overview["Target"].startswith(f"“outcome”, with 2 classes: “bad” {fraction:.1%}")
    assert overview["Rows"] == "400 given to fit, 400 validated out of fold"
    assert overview["Validation"].startswith("stratified")
    assert overview["Positive class"] == "“bad”"
    assert overview["Threshold"] == "0.2 (minimizes the expected cost)"
    assert overview["Costs"].endswith("true “bad”04true “good”10")
    assert overview["Constraints"] == (
        "The positive class's probability never decreases with “debt”. "
        "The positive class's probability never increases with “income”."
    )
    assert [get_text(heading) for heading in page.iter("h2")][:8] == [
        "Scores",
        "ROC and precision-recall curves",
        "Confusion matrix",
        "Calibration",
        "Shapley importance",
        "Column effects",
        "Columns",
        "Leaderboard",
    ]
    leading = [row[0] for row in get_rows(get_section(page, "shapley-importance"))[:2]]
    panels = get_section(page, "column-effects").findall(".//figure")[:2]
    assert leading == [panel.find("b").text for panel in panels] == ["debt", "income"]
    rising, falling = (np.diff(get_marker_points(panel, "solid")[:, 1]) for panel in panels)
    assert rising.min() > 0 > falling.max()


def test_scores_and_curves_describe_the_out_of_fold_predictions(model):
    probabilities, is_bad = model.oof_predictions_["bad"], Y == "bad"
    auc = metrics.roc_auc_score(is_bad, probabilities)
    scores = {name: cells for name, *cells in get_rows(render_section(model._result, "scores"))}
    value, interval, baseline = scores["ROC AUC"]
    low, high = map(float, interval.split(" to "))
    assert (value, baseline) == (f"{auc:.4f}", "0.5000")
    assert auc - 0.06 < low < auc < high < auc + 0.06

    section = render_section(model._result, "roc-and-precision-recall-curves")
    plots = section.findall(".//div[@class='plot']")
    expected_areas = auc, metrics.average_precision_score(is_bad, probabilities)
    for plot, expected in zip(plots, expected_areas, strict=True):
        points = convert_to_data_coordinates(plot, get_vertices(plot, "solid"))
        assert metrics.auc(*points.T) == pytest.approx(expected, abs=2e-3)
    expected = [
        f(is_bad, probabilities >= 0.2) for f in (metrics.recall_score, metrics.precision_score)
    ]
    np.testing.assert_allclose(get_marker_points(plots[1], "stop"), [expected], atol=1e-3)


def test_confusion_matrix_follows_a_threshold_set_on_a_copy_without_rows(model):
    restored = copy.deepcopy(model).set_decision_threshold(0.65)
    predicted = np.where(model.oof_predictions_["bad"] >= 0.65, "bad", "good")
    section = render_section(restored._result, "confusion-matrix")
    counts = [list(map(int, row[1:3])) for row in get_rows(section)]
    assert counts == metrics.confusion_matrix(Y, predicted).tolist()
    assert "interpolated" not in get_text(section)
    restored.set_decision_threshold(model.oof_predictions_["bad"][0])
    assert "interpolated" in get_text(render_section(restored._result, "confusion-matrix"))


def test_held_out_rows_of_one_class_render(model, tmp_path):
    page = write_page(model, tmp_path, X[Y == "good"][:3], Y[Y == "good"][:3])
    assert "two or more classes" in get_text(get_section(page, "roc-and-precision-recall-curves"))
    assert "3 held-out rows" in get_text(get_section(page, "scores"))


def test_many_classes_get_curves_and_effects_for_six(tmp_path):
    page = write_page(make_classifier(**LINEAR).fit(*make_blobs(160, 8)), tmp_path)
    assert get_overview(page)["Prediction"] == "the most probable class"
    for anchor in ("roc-and-precision-recall-curves", "column-effects"):
        plot = get_section(page, anchor).find(".//div[@class='plot']")
        assert sum("solid" in line.get("class") for line in plot.iter("polyline")) == 6


@pytest.mark.parametrize(
    ("grid", "expected"),
    [
        (pd.to_datetime(["2024-01-01", "2024-03-01"], utc=True), "2024-01-01"),
        (pd.to_datetime(["2024-01-01 06:00", "2024-01-01 18:00"]), "01-01 10:00:00"),
        (pd.to_timedelta([0, 10], "h"), "hours"),
        (pd.CategoricalIndex(["own", "rent"]), "rent40.0%"),
    ],
)
def test_effects_are_labeled_in_the_units_of_the_column(model, grid, expected):
    analysis = ColumnAnalysis(effects=[pd.DataFrame({"bad": [0.1, 0.4]}, grid)])
    section = get_section(
        parse_html(render_report(model._result, None, analysis)), "column-effects"
    )
    assert expected in get_text(section)


@pytest.mark.parametrize(
    "path", ["version-1/model.metaml", "version-2/classifier.metaml", "version-2/regressor.metaml"]
)
def test_files_of_earlier_formats_render(path, tmp_path):
    page = write_page(load(FIXTURES / path), tmp_path)
    assert get_overview(page)["Rows"].endswith("validated out of fold")
    assert "earlier format" in get_text(get_section(page, "scores"))


def test_an_earlier_format_shows_no_stale_confusion_matrix(tmp_path):
    model = load(FIXTURES / "version-2/classifier.metaml").set_decision_threshold(0.1)
    page = write_page(model, tmp_path)
    assert get_overview(page)["Threshold"] == "0.1 (set by the user)"
    assert not get_rows(get_section(page, "confusion-matrix"))
