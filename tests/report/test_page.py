import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix, log_loss
from support import make_classifier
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
from metaml._core.trials import Candidate, Curve
from metaml.objectives.classification import ClassificationObjective
from metaml.report import (
    ColumnAnalysis,
    HeldOutEvaluation,
    build_leaderboard,
    render_notebook_view,
    render_report,
)

NAN = float("nan")


def make_customers(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "noise": rng.normal(size=150),
            "income": rng.normal(size=150),
            "purchases": [rng.normal(size=size).tolist() for size in rng.integers(1, 5, 150)],
            "town": rng.choice(["Ayr", "Ely"], 150),
            "country": "UK",
        }
    )
    return X, np.where(X.income + rng.normal(0, 0.5, 150) > 0, "stays", "leaves")


@pytest.fixture(scope="module")
def model():
    return make_classifier().fit(*make_customers(0))


@pytest.fixture
def result(model):
    return model._result


def replace_trials(result, *changes, weights=None):
    """Create one trial for each dict in `changes`, and members with `weights` by trial number."""
    template = replace(
        result.trials[0],
        candidate=Candidate("svm", {"C": 0.123456}, "random"),
        status="complete",
        cause="",
        score=-0.5,
        seconds=1.5,
        curve=Curve(),
        forecast=None,
    )
    trials = [replace(template, number=index, **change) for index, change in enumerate(changes)]
    members = [
        replace(result.ensemble.members[0], trial=number, weight=weight)
        for number, weight in (weights or {0: 1.0}).items()
    ]
    return replace(result, trials=trials, ensemble=replace(result.ensemble, members=members))


def replace_columns(result, names):
    schema = replace(result.columns.schema, kinds=np.full(len(names), "number"))
    return replace(result, columns=replace(result.columns, given_names=names, schema=schema))


def replace_confusion(result, confusion):
    diagnostics = replace(result.diagnostics, confusion=confusion)
    objective = ClassificationObjective(np.arange(len(confusion)))
    return replace(result, objective=objective, diagnostics=diagnostics, summary=None)


@pytest.mark.parametrize("positive_class", ["leaves", "stays"])
def test_held_out_metrics_match_scikit_learn(positive_class, tmp_path):
    model = make_classifier(pos_label=positive_class).fit(*make_customers(0))
    X, y = make_customers(1)
    model.report(tmp_path / "report.html", X, y)
    page = parse_html((tmp_path / "report.html").read_text())

    proba = model.predict_proba(X)
    metrics = {name.text: value.text for name, value in page.findall(".//dl/div")}
    assert float(metrics["Held-out neg_log_loss"]) == pytest.approx(-log_loss(y, proba), abs=1e-4)
    matrix = page.find(".//section[@id='confusion-matrix']")
    assert "150 held-out rows" in get_text(matrix)
    counts = [list(map(int, row[1:3])) for row in get_rows(matrix)]
    assert counts == confusion_matrix(y, model.predict(X)).tolist()
    observed, predicted = calibration_curve(
        y == positive_class,
        proba[:, list(model.classes_).index(positive_class)],
        n_bins=10,
        strategy="quantile",
    )
    points = get_marker_points(page.find(".//section[@id='calibration']"), "member")
    np.testing.assert_allclose(points, np.column_stack([predicted, observed]), atol=1e-3)
    assert get_rows(page.find(".//section[@id='permutation-importance']"))[0][0] == "income"


def test_loaded_model_renders_the_same_page(model, tmp_path):
    model.save(tmp_path / "model.metaml")
    model.report(tmp_path / "expected.html")
    load(tmp_path / "model.metaml").report(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text() == (tmp_path / "expected.html").read_text()


def test_notebook_view_states_the_validation_scheme_and_the_positive_class():
    X, y = make_customers(0)
    model = make_classifier(max_trials=1, pos_label="leaves")
    model.fit(X, y, groups=np.arange(len(y)) // 5)
    assert get_text(parse_html(render_notebook_view(model._result)).find("p")) == (
        "Validation: grouped (each value of groups stays in one fold). Positive class: “leaves”. "
        "Threshold: 0.5 (the more probable class)."
    )


def test_empty_sections_state_the_cause(result):
    assert "out-of-fold rows" in get_text(render_section(result, "confusion-matrix"))
    assert "X_test, y_test" in get_text(render_section(result, "permutation-importance"))
    assert "cold start" in get_text(render_section(result, "nearest-past-tables"))
    without_importance = HeldOutEvaluation(0.0, result.diagnostics, None)
    assert "too many columns" in get_text(
        render_section(result, "permutation-importance", without_importance)
    )
    unscored = replace_trials(result, {"score": NAN})
    assert "No trial has a finite score" in get_text(render_section(unscored, "score-over-time"))
    assert "no learning curve" in get_text(render_section(unscored, "learning-curves"))


def test_page_has_no_scripts_or_external_links(result):
    html = render_report(result)
    page = parse_html(html)
    assert not re.search(r"<script|<link|<img|src=|url\(|@import|://| on\w+=", html)
    targets = [f"#{element.get('id')}" for element in page.iter("section")]
    assert [link.get("href") for link in page.findall(".//*[@href]")] == targets


def test_leaderboard_ranks_by_score_with_unscored_trials_last(result):
    failed = {"score": NAN, "status": "failed", "cause": "out of memory"}
    changes = failed, {"score": -0.7}, {"score": -np.inf}, {"score": -0.25}, {"score": -0.7}
    result = replace_trials(result, *changes, weights={1: 0.25, 3: 0.75})
    assert build_leaderboard(result.trials, result.ensemble).index.tolist() == [3, 1, 4, 2, 0]
    displayed = get_rows(render_section(result, "leaderboard"))
    assert [row[1] for row in displayed] == ["-0.2500", "-0.7000", "-0.7000", "-inf", "–"]
    assert displayed[0] == ["#3 svmC = 0.1235", "-0.2500", "75.0%", "1.50", "random", "complete"]
    assert "out of memory" in displayed[-1][-1]
    weights = get_rows(render_section(result, "ensemble-weights"))
    assert [row[:2] for row in weights] == [["#3 svm", "75.0%"], ["#1 svm", "25.0%"]]


def test_best_score_is_a_running_maximum_over_completion_time(result):
    finished = [(4.0, 0.9), (1.0, 0.6), (3.0, 0.5), (2.0, 0.7), (2.5, NAN)]
    result = replace_trials(
        result, *({"finished_at": time, "score": score} for time, score in finished)
    )
    plot = render_section(replace(result, seconds=5.0, validation_score=0.95), "score-over-time")
    expected = [(1, 0.6), (2, 0.6), (2, 0.7), (4, 0.7), (4, 0.9), (5, 0.9)]
    np.testing.assert_allclose(
        convert_to_data_coordinates(plot, get_vertices(plot, "solid")), expected, atol=2e-3
    )
    np.testing.assert_allclose(
        convert_to_data_coordinates(plot, get_vertices(plot, "dashed"))[:, 1], 0.95, atol=2e-3
    )
    np.testing.assert_allclose(get_marker_points(plot, "member"), [(4, 0.9)], atol=2e-3)


def test_outlier_score_does_not_extend_the_axis(result):
    result = replace_trials(result, *({"score": score} for score in (-0.3, -0.31, -0.32, -30.0)))
    plot = render_section(replace(result, validation_score=-0.3), "score-over-time")
    assert get_marker_points(plot, "other")[:, 1].min() > -0.33
    assert "Clipped to the lower edge: 1 outlier." in get_text(plot)


def test_stopped_trial_is_visible_with_its_forecast_at_any_rank(result):
    complete = {"curve": Curve([1, 50, 100], [0.7, 0.3, 0.2])}
    stopped = {
        "curve": Curve([1, 5, 10], [0.9, 0.8, 0.75]),
        "forecast": 0.6,
        "score": NAN,
        "status": "stopped",
        "cause": "stopped by halving",
    }
    curves = render_section(replace_trials(result, *[complete] * 100, stopped), "learning-curves")
    visible_panels = curves.findall("div/figure")
    [panel] = [panel for panel in visible_panels if panel.find(".//circle") is not None]
    assert all(
        text in get_text(panel) for text in ("#100", "forecast 0.6000", "stopped by halving")
    )
    points = convert_to_data_coordinates(panel, get_vertices(panel, "solid"))
    np.testing.assert_allclose(points, [(1, 0.9), (5, 0.8), (10, 0.75)], atol=3e-3)
    np.testing.assert_allclose(get_marker_points(panel, "stop"), [(10, 0.75)], atol=3e-3)
    for line, level in (("forecast", 0.6), ("dashed", 0.2)):
        np.testing.assert_allclose(
            convert_to_data_coordinates(panel, get_vertices(panel, line))[:, 1], level, atol=3e-3
        )


def test_nearest_tables_are_sorted_by_weight(result):
    result = replace(result, nearest_tables={f"table {index}": index / 100 for index in range(14)})
    displayed = get_rows(render_section(result, "nearest-past-tables"))
    assert [row[:2] for row in displayed] == [
        [f"table {index}", f"{index}.0%"] for index in range(13, 3, -1)
    ]


def test_columns_are_grouped_by_kind(result):
    columns = render_section(result, "columns")
    names_by_kind = {row[0].text: [*row[2].itertext()] for row in columns.findall(".//tbody/tr")}
    assert names_by_kind == {
        "number": ["noise", "income"],
        "category": ["town"],
        "list": ["purchases"],
        "dropped: constant": ["country"],
    }
    assert "uses 4 of 5 columns" in get_text(columns)


def test_positive_and_negative_importance_bars_start_at_zero(result):
    importance = pd.Series({"harmful": -0.1, "unknown": NAN, "useful": 0.3, "idle": -1e-9})
    chart = render_section(
        result, "permutation-importance", HeldOutEvaluation(0, result.diagnostics, importance)
    )
    assert [row[1] for row in get_rows(chart)] == ["0.300", "0.000", "-0.100", "–"]
    styles = [bar.get("style") for bar in chart.findall(".//td/div")]
    assert styles[0] == "margin-left:25.0%;width:75.0%"
    assert styles[2] == "margin-left:0.0%;width:25.0%"


def test_calibration_error_weights_bins_by_row_count(result):
    positive_proba = np.array([0.25] * 40 + [0.95] * 10)
    labels = np.repeat([0, 0, 1, 1, 1], 10)
    objective = replace(result.objective, positive_index=1)
    proba = np.column_stack([1 - positive_proba, positive_proba])
    rows = SimpleNamespace(labels=labels, weights=np.ones(50))
    diagnostics = objective.compute_diagnostics(proba, rows, np.ones(2))
    calibration = render_section(
        replace(result, objective=objective, diagnostics=diagnostics), "calibration"
    )
    assert get_rows(calibration) == [["25.0%", "50.0%", "40"], ["95.0%", "100.0%", "10"]]
    assert "is 21.0%" in get_text(calibration)
    assert "“stays”" in get_text(calibration)


def test_large_matrix_shows_the_most_confused_classes(result):
    confusion = 6 * np.eye(1000, dtype=int)
    confusion[900, 700], confusion[500, 900], confusion[0, 0] = 2, 9, 0
    matrix, misclassifications = render_section(
        replace_confusion(result, confusion), "confusion-matrix"
    ).iter("table")
    assert [row[:2] for row in get_rows(misclassifications)] == [
        ["500 → 900", "9"],
        ["900 → 700", "2"],
    ]
    displayed = {label: cells for label, *cells in get_rows(matrix)}
    assert len(displayed) == 30
    assert displayed["500"][-4:] == ["6", "0", "9", "40.0%"]
    assert displayed["900"][-4:] == ["0", "2", "6", "75.0%"]
    assert displayed["0"][-1] == "–"


def inject_user_text(result, name):
    """Return the arguments of `render_report`, with `name` in every user-supplied string."""
    trial = {
        "candidate": Candidate(name, {name: name}, name),
        "cause": name,
        "curve": Curve([1, 2], [0.5, 0.4]),
    }
    result = replace_columns(replace_trials(result, trial), [name])
    result = replace(
        result,
        objective=ClassificationObjective(np.array([name] * 2), 1, 1 - np.eye(2)),
        summary=replace(result.summary, target_name=name, monotonic_signs={0: 1}),
        validation_reason=name,
        scoring=name,
        nearest_tables={name: 1.0},
    )
    importance, evaluation = pd.Series([1.0], [name]), result.summary.evaluation
    held_out = HeldOutEvaluation(0.0, result.diagnostics, importance, evaluation=evaluation)
    grids = pd.CategoricalIndex([name], name=name), pd.Index([1.0], name=name)
    effects = [pd.DataFrame({name: 0.5}, grid) for grid in grids]
    return result, held_out, ColumnAnalysis(effects=effects)


@pytest.mark.parametrize(
    "name", ["<b>age</b>", 'a" hidden="', "</style><!--", "R&amp;D", "größe 年 🙂", "it's > 5"]
)
def test_user_text_is_escaped(result, name):
    def get_structure(node):
        return [(element.tag, sorted(element.keys())) for element in node.iter()]

    for render in (render_report, lambda result, *_: render_notebook_view(result)):
        actual, expected = (
            parse_html(render(*inject_user_text(result, user_text))) for user_text in (name, "WORD")
        )
        assert get_structure(actual) == get_structure(expected)
        assert get_text(actual) == get_text(expected).replace("WORD", name)


def test_lone_surrogate_in_a_name_is_serialized(result):
    assert render_report(replace_columns(result, ["caf\udce9"])).isascii()


def test_long_names_are_truncated_and_non_string_names_are_converted(result):
    result = replace_columns(result, ["start" + "x" * 10_000 + "end", ("a", 1), 7, None])
    long, *others = (name.text for name in render_section(result, "columns").iter("li"))
    assert re.fullmatch("startx{1,50}…x{1,50}end", long)
    assert others == ["('a', 1)", "7", "None"]


def test_page_size_is_bounded(result):
    curve = Curve(list(range(1, 301)), np.linspace(0.9, 0.3, 300).tolist())
    result = replace_trials(result, *[{"curve": curve, "cause": "x" * 5000}] * 1200)
    result = replace_columns(result, [f"column {index}" for index in range(100_000)])
    result = replace_confusion(result, np.ones((1000, 1000), dtype=int))
    importance = pd.Series(1.0, result.columns.names)
    page = render_report(result, HeldOutEvaluation(0.0, result.diagnostics, importance))
    assert len(page) < 1_500_000
    assert "has all 1,200 trials" in page
    assert "has all 100,000" in page
    assert len(render_notebook_view(result)) < 15_000


@pytest.mark.parametrize("seed", range(20))
def test_coordinates_stay_within_the_plot_for_extreme_values(result, seed):
    rng = np.random.default_rng(seed)
    scale = 10.0 ** rng.integers(-12, 12)

    def sample_number():
        return float(rng.choice([NAN, np.inf, -np.inf, 0.0, scale, *rng.normal(0, scale, 3)]))

    changes = [
        {
            "score": sample_number(),
            "forecast": sample_number(),
            "finished_at": float(rng.choice([0, 1e-3, 1e5])),
            "curve": Curve(list(range(length)), [sample_number() for _ in range(length)]),
        }
        for length in rng.integers(8, size=rng.integers(1, 8))
    ]
    result = replace(
        replace_trials(result, *changes), validation_score=sample_number(), seconds=0.0
    )
    importance = pd.Series([sample_number(), sample_number()])
    page = parse_html(
        render_report(result, HeldOutEvaluation(sample_number(), result.diagnostics, importance))
    )
    coordinates = [
        float(marker.get(key)[:-1]) for marker in page.iter("circle") for key in ("cx", "cy")
    ]
    for panel in page.iter("figure"):
        coordinates += get_vertices(panel, "solid").ravel().tolist()
    assert all(0 <= coordinate <= 100 for coordinate in coordinates)
    for element in page.iter():
        assert not re.search("nan|inf", element.get("points", "") + element.get("style", ""))


def test_notebook_view_styles_are_scoped(result):
    view = parse_html(render_notebook_view(result))
    scope = "." + view.get("class").split()[0]
    rules = re.findall(r"([^{}]+)\{", view.find("style").text)
    selectors = [
        selector.split() for rule in rules if "@media" not in rule for selector in rule.split(",")
    ]
    assert {selector[0] for selector in selectors} == {scope}
    assert not view.findall(".//*[@id]")
    assert f"{result.validation_score:.4f}" in get_text(view)
