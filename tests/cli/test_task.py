"""The choice of task, and the commands for a regressor."""

import io

import numpy as np
import pandas as pd
import pytest

from metaml import MetaAutoClassifier, MetaAutoRegressor, load
from metaml.cli import main

SEARCH_OPTIONS = "--time-budget none --max-trials 1 --learners lightgbm --knowledge-base none"
FIT = f"fit t.csv --target y --output m.metaml --n-jobs 1 --seed 0 {SEARCH_OPTIONS}"
INDICES = np.arange(600)
PRICES = 1000 + 37 * INDICES
CODES = 7 * (INDICES % 120)


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run_command(command, status=0):
        assert main(command.split()) == status
        return capsys.readouterr()

    return run_command


@pytest.fixture
def fit_calls(monkeypatch):
    """Replace training with a record of the estimator and its target."""
    calls = []
    for estimator_type in (MetaAutoClassifier, MetaAutoRegressor):
        monkeypatch.setattr(estimator_type, "fit", lambda model, X, y, *_: calls.append((model, y)))
    return calls


def write_table(y, separator=",", **columns):
    table = pd.DataFrame({"x": np.arange(len(y)), "y": y, **columns})
    table.to_csv("t.csv", index=False, sep=separator)
    return table


def format_values(template, values):
    return [template.format(value) for value in values]


@pytest.mark.parametrize(
    ("y", "options", "task"),
    [
        (["a", "b"] * 5, "", "classification"),
        (format_values("c{}", CODES), "", "classification"),
        (format_values("0{}", CODES), "", "classification"),
        (INDICES % 5, "", "classification"),
        (INDICES % 5 * 1.0, "", "classification"),
        (INDICES % 100, "", "classification"),
        (INDICES % 5, "--scoring neg_mean_absolute_error", "classification"),
        (format_values("{} kg", INDICES % 5), "", "classification"),
        (["1,5", "2,5", "3,5"] * 5, "", "classification"),
        (CODES, "--scoring accuracy", "classification"),
        (PRICES, "--task classification", "classification"),
        (INDICES % 3 / 2, "--scoring f1_macro", "classification"),
        (INDICES % 3 / 2, "--categorical y", "classification"),
        (INDICES % 3 / 2, "", "regression"),
        (["+1.5", ".5", "1.25E+1"] * 5, "", "regression"),
        (PRICES, "", "regression"),
        (PRICES[:30], "", "regression"),
        (np.repeat(np.arange(1001), 5), "", "regression"),
        (CODES, "--scoring r2", "regression"),
        (format_values("{} kg", INDICES % 5), "--scoring r2", "regression"),
        (INDICES % 5, "--task regression", "regression"),
        (INDICES % 5, "--column-kinds y=number", "regression"),
    ],
)
def test_fit_chooses_and_prints_the_task(run_cli, fit_calls, y, options, task):
    write_table(y)
    assert run_cli(f"{FIT} {options}").out.startswith(f"Task: {task} (")
    ((model, _),) = fit_calls
    expected_type = MetaAutoRegressor if task == "regression" else MetaAutoClassifier
    assert type(model) is expected_type
    assert model.scoring == (options.partition("--scoring ")[2] or expected_type().scoring)


@pytest.mark.parametrize(
    ("cells", "separator", "options", "expected"),
    [
        (format_values("${:,.2f}", PRICES / 4), ",", "", PRICES / 4),
        (format_values("{} kg", PRICES), ",", "", PRICES),
        (format_values("{}%", INDICES / 8), ",", "", INDICES / 8),
        (format_values("{:,}", PRICES), ",", "--decimal .", PRICES),
        ([f"{price:,}".replace(",", ".") for price in PRICES], ";", "--decimal ,", PRICES),
        ([f"{price / 4}".replace(".", ",") for price in PRICES], ";", "", PRICES / 4),
        (["3A", "4A"] * 3, ",", "--task regression", [3, 4] * 3),
    ],
)
def test_units_and_separators_are_parsed(run_cli, fit_calls, cells, separator, options, expected):
    write_table(cells, separator)
    run_cli(f"{FIT} {options}")
    np.testing.assert_array_equal(fit_calls[0][1], expected)


@pytest.mark.parametrize("options", ["", "--task regression"])
@pytest.mark.parametrize(("thousands", "other_cell"), [(",", "0.5"), (".", "0,5")])
def test_another_column_resolves_the_decimal_mark(
    run_cli, fit_calls, thousands, other_cell, options
):
    cells = [f"{price:,}".replace(",", thousands) for price in PRICES]
    write_table(cells, ";")
    assert "--decimal" in run_cli(f"{FIT} {options}", status=1).err
    write_table(cells, ";", other=other_cell)
    run_cli(f"{FIT} {options}")
    np.testing.assert_array_equal(fit_calls[0][1], PRICES)


@pytest.mark.parametrize(
    ("y", "options", "cause"),
    [
        (CODES, "", "Pass --task classification or --task regression"),
        (PRICES, "--task regression --scoring roc_auc", "classification (--scoring roc_auc)"),
        (PRICES, "--task regression --categorical y", "require both"),
        (["a", "b"] * 5, "--task regression", "line 2, column 'y': 'a' is not a number"),
        ([*PRICES / 4, "NA"], "", "no value in 1 of 601 rows, first on line 602"),
        ([*PRICES / 4, "12..5"], "", "line 602"),
        ([*format_values("{} kg", PRICES), "5 lb"], "", "line 602"),
        ([*PRICES / 4, -999], "--missing=-999", "line 602"),
        ([2.5] * 20, "", "constant"),
    ],
)
def test_an_unusable_target_is_one_error_line(run_cli, y, options, cause):
    write_table(y)
    (line,) = run_cli(f"{FIT} {options}", status=1).err.splitlines()
    assert cause in line


def test_up_to_100_integers_classify_with_a_warning_if_they_resemble_a_quantity(run_cli):
    write_table(np.repeat(20 + np.arange(50), 2))
    output = run_cli(f"{FIT} --learners naive_bayes")
    assert "pass --task regression" in output.out
    assert "looks like a quantity" in output.err
    assert load("m.metaml").classes_.tolist() == list(range(20, 70))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_fractional_classes_predict_and_report(run_cli, suffix):
    table = pd.DataFrame({"x": np.arange(90), "y": np.repeat([0.5, 1.0, 1.5], 30)})
    table.to_csv("t.csv", index=False, float_format="%.2f")
    table.to_parquet("t.parquet")
    run_cli(f"{FIT} --task classification --learners naive_bayes".replace("csv", suffix))
    predictions = pd.read_csv(io.StringIO(run_cli("predict m.metaml t.csv").out))["prediction"]
    assert (predictions == table["y"]).mean() > 0.9
    assert "Wrote" in run_cli("report m.metaml --output r.html --table t.csv --target y").out


def test_a_regressor_fits_predicts_and_reports(run_cli, tmp_path):
    y = (3 * INDICES[:200] - 100 + np.random.default_rng(0).normal(0, 10, 200)).round(2)
    X = write_table(format_values("{} kg", y))[["x"]]
    assert "(neg_root_mean_squared_error): -" in run_cli(FIT).out
    model = load("m.metaml")
    assert model.score(X, y) > 0.95

    assert run_cli("predict m.metaml t.csv").out.startswith("prediction\n-")
    output = pd.read_csv(io.StringIO(run_cli("predict m.metaml t.csv --interval 0.8").out))
    assert list(output) == ["prediction", "lower", "upper"]
    expected = np.column_stack([model.predict(X), model.predict_interval(X, 0.8)])
    np.testing.assert_allclose(output, expected)
    (tmp_path / "new.csv").write_text("x,id\n1,a\n,\n")
    assert run_cli("predict m.metaml new.csv --interval 0.8").out.endswith("\n,,\n")
    assert "is a regressor" in run_cli("predict m.metaml t.csv --probabilities", status=1).err

    run_cli("report m.metaml --output r.html --table t.csv --target y")
    model.report("expected.html", X, y)
    assert (tmp_path / "r.html").read_text() == (tmp_path / "expected.html").read_text()


@pytest.mark.parametrize("level", ["90", "0", "nan", "wide"])
def test_an_invalid_level_is_a_usage_error(capsys, level):
    with pytest.raises(SystemExit, match="2"):
        main(["predict", "m.metaml", "t.csv", "--interval", level])
    assert "between 0 and 1" in capsys.readouterr().err
