"""The options for costs, thresholds, constraints and reasons."""

import io

import numpy as np
import pandas as pd
import pytest
from support import make_logistic_table

from metaml import load
from metaml.cli import main

FIT = (
    "fit t.csv --target y --output m.metaml --time-budget none --max-trials 1 --n-jobs 1 "
    "--learners decision_tree --seed 0 --knowledge-base none"
)
VALUES, LABELS, _ = make_logistic_table(120, seed=0)
X = pd.DataFrame(VALUES.round(3), columns=["=debt", "Income", "c", "d"])


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X.assign(y=LABELS).to_csv("t.csv", index=False)

    def run_command(command, status=0):
        assert main(command.split()) == status
        return capsys.readouterr()

    return run_command


@pytest.mark.parametrize(
    "costs", ["0,1;3,0", "[[0,1],[3,0]]", '{"1":{"1":0,"0":3},"0":{"0":0,"1":1}}']
)
def test_cost_matrix_sets_the_threshold(run_cli, costs):
    assert "Threshold: 0.25 (minimizes" in run_cli(f"{FIT} --cost-matrix {costs}").out
    assert load("m.metaml").decision_threshold_ == 0.25


def test_threshold_and_constraints_are_stored_and_predict_overrides_the_threshold(run_cli):
    run_cli(f"{FIT} --decision-threshold 0.8 --monotonic-cst =debt=+1 Income=-1")
    assert load("m.metaml").monotonic_cst == {"=debt": 1, "Income": -1}
    for option, threshold in (("", 0.8), ("--decision-threshold 0.1", 0.1)):
        text = run_cli(f"predict m.metaml t.csv --probabilities {option}").out
        output = pd.read_csv(io.StringIO(text))
        np.testing.assert_array_equal(output["prediction"], output["probability_1"] >= threshold)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--cost-matrix 0,1;3,0 --task regression", "classification (--cost-matrix)"),
        ("--cost-matrix 0,1,3,0", "but it has the shape (1, 4)"),
        ("--monotonic-cst c=1 c=-1", "both 1 and -1"),
        ("--monotonic-cst wealth=1", "no column 'wealth'"),
    ],
)
def test_conflicting_options_fail(run_cli, options, message):
    assert message in run_cli(f"{FIT} {options}", status=1).err


@pytest.mark.parametrize(
    "options", ["--cost-matrix a,b", "--decision-threshold 20", "--monotonic-cst c=up"]
)
def test_malformed_options_are_usage_errors(options):
    with pytest.raises(SystemExit, match="2"):
        main(f"{FIT} {options}".split())


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_reasons_are_the_leading_shapley_values_as_text(run_cli, task):
    run_cli(f"{FIT} --task {task}")
    X[:20].reindex([*range(20), -1]).to_csv("new.csv", index=False)
    output = pd.read_csv(io.StringIO(run_cli("predict m.metaml new.csv --reasons 2").out))
    assert output.iloc[20].isna().all()
    output, values = output[:20], load("m.metaml").explain_predictions(X[:20]).values
    if task == "classification":
        values = values * np.where(output[["prediction"]] == 1, 1, -1)
    leading = (values if task == "classification" else np.abs(values)).argmax(axis=1)
    assert output["reason_1"].tolist() == np.array(["'=debt", "Income", "c", "d"])[leading].tolist()
    np.testing.assert_allclose(
        output["reason_1_contribution"], values[range(20), leading], atol=1e-6
    )
