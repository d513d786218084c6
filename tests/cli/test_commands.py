import io
import re
import shutil
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from metaml import MetaAutoClassifier, load
from metaml.cli import _arguments, main
from metaml.knowledge import KnowledgeBase
from metaml.learners import BUILT_IN, resolve_learners
from metaml.search import STRATEGIES

SEARCH_OPTIONS = (
    "--time-budget none --max-trials 1 --learners logistic_regression --n-jobs 1 --seed 0"
)
FIT = f"fit t.csv --target label {SEARCH_OPTIONS}"


@pytest.fixture(scope="module")
def table():
    rng, row_count = np.random.default_rng(0), 150
    code, size = rng.choice(["007", "7", "x"], row_count), rng.normal(size=row_count).round(2)
    return pd.DataFrame(
        {
            "id": [f"{number:04}" for number in range(row_count)],
            "code": code,
            "size": size,
            "day": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(0, 300, row_count), "D"),
            "label": np.where(3 * (code == "007") + size > 1, "=yes", "no"),
        }
    )


@pytest.fixture(scope="module")
def fitted_directory(tmp_path_factory, table):
    directory = tmp_path_factory.mktemp("fitted")
    table.to_csv(directory / "t.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        assert main(f"{FIT} --output m.metaml".split()) == 0
    return directory


@pytest.fixture
def run_cli(fitted_directory, tmp_path, monkeypatch, capsys):
    shutil.copytree(fitted_directory, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run_command(command, status=0):
        assert main(command.split()) == status
        return capsys.readouterr()

    return run_command


def parse_output(output):
    return pd.read_csv(io.StringIO(output.out), dtype={"id": str, "code": str})


def test_fit_prints_column_kinds_and_validation(run_cli):
    printed = run_cli(f"{FIT} --output new.metaml").out
    for line in ("category: code", "date: day", "number: size", "dropped as identifier: id"):
        assert line in printed
    assert "Validation: stratified" in printed
    assert re.search(r"Positive class: \W?no", printed)
    assert f"(neg_log_loss): {load('new.metaml').validation_score_:.4f}" in printed


def test_predict_streams_what_the_library_predicts(run_cli, table, monkeypatch):
    for name in ("HEAD_BYTES", "BLOCK_BYTES", "BLOCK_BYTES_PER_COLUMN"):
        monkeypatch.setattr(f"metaml.data.io._records.{name}", 200)
    output = parse_output(run_cli("predict m.metaml t.csv --probabilities --id id --id code"))
    expected = load("m.metaml").predict_proba(table.drop(columns="label"))
    np.testing.assert_allclose(output[["probability_=yes", "probability_no"]], expected)
    assert output[["id", "code"]].equals(table[["id", "code"]])
    assert (output["prediction"] == table["label"].replace("=yes", "'=yes")).mean() > 0.9


def test_codes_stay_codes_in_a_file_of_only_the_needed_columns(run_cli, tmp_path):
    (tmp_path / "few.csv").write_text("Day;Size;Code\n31.01.2024;-0,5;007\n01.02.2024;-0,5;7\n")
    assert run_cli("predict m.metaml few.csv --verbatim").out == "prediction\n=yes\nno\n"


def test_parquet_in_and_out(run_cli, table, monkeypatch):
    pytest.importorskip("pyarrow")
    monkeypatch.setattr("metaml.data.io._formats.BLOCK_CELL_COUNT", 1)
    keys = pd.array([None, *range(2**60, 2**60 + len(table) - 1)], dtype="Int64")
    table.assign(key=keys).to_parquet("t.parquet")
    run_cli("predict m.metaml t.parquet --id key --output p.parquet")
    output = pd.read_parquet("p.parquet")
    assert output["key"][1:].tolist() == keys[1:].tolist()
    expected = parse_output(run_cli("predict m.metaml t.csv --verbatim"))["prediction"]
    assert output["prediction"].tolist() == expected.tolist()


def test_weight_group_and_ignored_columns_are_not_features(run_cli, table):
    table.assign(w=2, g=np.arange(len(table)) // 5).to_csv("t.csv", index=False)
    run_cli(f"{FIT} --output new.metaml --weight w --group g --ignore id day --categorical size")
    assert load("new.metaml").column_kinds_.to_dict() == {"code": "category", "size": "category"}


def test_a_model_fitted_in_python_predicts_and_reports(run_cli, table, tmp_path):
    X = pd.DataFrame({0: table["size"], 1: table["code"] == "007"})
    y = table["label"] == "no"
    model = MetaAutoClassifier(None, max_trials=1, learners=["logistic_regression"], n_jobs=1)
    model.fit(X, y).save("new.metaml")
    X.assign(y=y.astype(str).str.upper()).to_csv("x.csv", index=False)
    output = parse_output(run_cli("predict new.metaml x.csv"))
    assert output["prediction"].tolist() == model.predict(X).tolist()
    run_cli("report new.metaml --output r.html --table x.csv --target y")
    assert "logistic" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_ctrl_c_saves_the_best_model_so_far(run_cli, monkeypatch):
    fit = MetaAutoClassifier.fit

    def fit_and_interrupt(*arguments):
        fit(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(MetaAutoClassifier, "fit", fit_and_interrupt)
    run_cli(f"{FIT} --output new.metaml", status=130)
    assert load("new.metaml").classes_.tolist() == ["=yes", "no"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{FIT} --output t.csv", "also an input"),
        (f"{FIT} --output absent/m.metaml", "Cannot write"),
        (f"{FIT} --output .", "a directory"),
        (f"{FIT} --output new.metaml --ignore label", "only one of"),
        (f"{FIT} --output new.metaml --ignore colour", "no column 'colour'"),
        (f"{FIT} --output new.metaml --missing no", "'label' has no value"),
        (
            f"{FIT} --output new.metaml --target size --task regression --pos-label 1",
            "require both",
        ),
        ("predict m.metaml t.csv --interval 0.9", "--interval needs a regressor"),
        (f"{FIT} --output new.metaml --scoring best", "best"),
        (f"{FIT} --output new.metaml --pos-label maybe", "not among the classes ['=yes', 'no']"),
        (f"{FIT} --output new.metaml --column-kinds size=color", "color"),
        (f"{FIT} --output new.metaml --time-column label", "only one of"),
        ("predict m.metaml absent.csv", "absent.csv: No such file"),
        ("predict t.csv t.csv", "Cannot read 't.csv'"),
        ("predict m.metaml t.csv --output t.csv", "also an input"),
        ("predict m.metaml t.csv --output p.xlsx", "must end in"),
        ("report m.metaml --output m.metaml", "also an input"),
        ("report m.metaml --output r.html --table t.csv", "go together"),
        ("report m.metaml --output r.html --table t.csv --target id", "not among the classes"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(run_cli, tmp_path, command, cause):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    (line,) = run_cli(command, status=1).err.splitlines()
    assert cause in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_wrong_option_is_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["fit", "t.csv"])
    (line,) = capsys.readouterr().err.splitlines()
    assert "--target" in line


def test_knowledge_build(run_cli):
    run_cli(
        "knowledge build . --target label --output k --cache c --learners naive_bayes --n-jobs 1"
    )
    assert len(KnowledgeBase.load("k")) == 1


def test_options_reach_the_estimator(run_cli, table):
    table.assign(label=np.where(table["label"] == "no", 5, 2)).to_csv("t.csv", index=False)
    options = "--time-column DAY --pos-label 2 --store-rows --column-kinds size=category"
    printed = run_cli(f"{FIT} --output new.metaml --scoring f1 {options}").out
    model = load("new.metaml")
    assert (model.validation_scheme_, model.pos_label, model.store_rows) == ("forward", 2, True)
    assert model.column_kinds_["size"] == "category"
    assert re.search(r"Positive class: \W?2", printed)


def test_predict_uses_the_missing_markers_and_date_order_of_fit(run_cli, table):
    table = table.assign(size=table["size"].mask(table.index % 4 == 0))
    table.to_csv("t.csv", index=False, na_rep="-999", date_format="%d/%m/%Y")
    run_cli(f"{FIT} --output new.metaml --missing=-999")
    rows = table[(table["day"].dt.day <= 12) & table["size"].isna()]
    rows.to_csv("new.csv", index=False, na_rep="-999", date_format="%d/%m/%Y")
    output = parse_output(run_cli("predict new.metaml new.csv --probabilities"))
    expected = load("new.metaml").predict_proba(rows.drop(columns="label"))
    np.testing.assert_allclose(output["probability_no"], expected[:, 1])


def test_predict_options_override_those_of_fit(run_cli, table):
    rows = table[table["day"].dt.day <= 12].drop(columns="label").assign(size=np.nan)
    rows.to_csv("new.csv", index=False, na_rep="absent", date_format="%m/%d/%Y")
    output = run_cli("predict m.metaml new.csv --probabilities --missing absent --date-order mdy")
    expected = load("m.metaml").predict_proba(rows)
    np.testing.assert_allclose(parse_output(output)["probability_no"], expected[:, 1])


def test_a_unit_that_fit_did_not_see_needs_its_option(run_cli, table):
    table.assign(size=table["size"].map("{} kg".format)).to_csv("new.csv", index=False)
    assert "--strip-units" in run_cli("predict m.metaml new.csv", status=1).err
    expected = run_cli("predict m.metaml t.csv --probabilities").out
    assert run_cli("predict m.metaml new.csv --probabilities --strip-units").out == expected


def test_a_decimal_comma_from_fit_applies_to_an_ambiguous_row(run_cli, tmp_path):
    rows = [f"{n // 10}.{n % 10}00,5;{'high' if n > 50 else 'low'}" for n in range(10, 99)]
    (tmp_path / "t.csv").write_text("\n".join(["amount;label", *rows]))
    (tmp_path / "new.csv").write_text("amount\n9.000\n")
    run_cli(f"{FIT} --output new.metaml")
    assert run_cli("predict new.metaml new.csv").out == "prediction\nhigh\n"


@pytest.mark.parametrize(
    ("column", "cells", "message"),
    [
        ("size", ["1,234", "5,678", "9,012"], "--decimal"),
        ("day", ["01/02/2024", "03/04/2024", "05/06/2024"], "--date-order"),
        ("size", [*np.arange(149) / 4, "12..5"], "line 151"),
    ],
)
def test_an_unreadable_value_is_named(run_cli, table, column, cells, message):
    table.assign(**{column: np.resize(cells, len(table))}).to_csv("t.csv", index=False, sep=";")
    error = run_cli(f"{FIT} --output new.metaml", status=1).err
    assert repr(column) in error
    assert message in error


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_null_does_not_round_long_integer_codes(run_cli, table, suffix):
    codes = pd.array(1234567890123456789 + (table["label"] == "no").to_numpy(), "Int64")
    table = pd.DataFrame({"shop": codes, "label": table["label"]})
    getattr(table, f"to_{suffix}")(f"t.{suffix}", index=False)
    run_cli(f"fit t.{suffix} --target label {SEARCH_OPTIONS} --output new.metaml")
    table.loc[0, "shop"] = pd.NA
    getattr(table, f"to_{suffix}")(f"t.{suffix}", index=False)
    output = parse_output(run_cli(f"predict new.metaml t.{suffix} --verbatim"))
    assert output["prediction"][1:].tolist() == table["label"][1:].tolist()


def test_ids_of_any_type_are_copied_to_parquet(run_cli, table):
    ids = {"shop": pd.Categorical(table["code"]), "tags": [["a", "b"]] * len(table)}
    table.assign(**ids).set_index("id").to_parquet("t.parquet")
    run_cli("predict m.metaml t.parquet --id id --id shop --id tags --output p.parquet")
    output = pd.read_parquet("p.parquet")
    assert output["id"].tolist() == table["id"].tolist()
    assert output["shop"].tolist() == table["code"].tolist()
    assert output["tags"][0].tolist() == ["a", "b"]


@pytest.mark.skipif(sys.platform == "win32", reason="SIGTERM cannot be handled")
def test_sigterm_leaves_no_temporary_file(run_cli, tmp_path, monkeypatch):
    before, during = set(tmp_path.iterdir()), set()

    def terminate(*_):
        during.update(tmp_path.iterdir())
        assert callable(signal.getsignal(signal.SIGTERM))
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(MetaAutoClassifier, "predict_proba", terminate)
    with pytest.raises(SystemExit, match="143"):
        run_cli("predict m.metaml t.csv --output p.csv")
    assert during > before == set(tmp_path.iterdir())
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_the_parser_imports_no_numerical_library():
    script = "import sys, metaml.cli; metaml.cli._arguments.build_parser(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pandas", "sklearn"} & set(modules)


def test_the_parser_has_the_names_and_defaults_of_the_library():
    assert list(_arguments.LEARNERS) == list(BUILT_IN)
    default_learners = resolve_learners(None) | resolve_learners(None, task="regression")
    assert set(_arguments.DEFAULT_LEARNERS) == set(default_learners)
    assert list(_arguments.STRATEGIES) == list(STRATEGIES)
    parsed = vars(_arguments.build_parser().parse_args(["fit", "t", "--target=y", "--output=m"]))
    defaults = MetaAutoClassifier().get_params()
    names = parsed.keys() & defaults.keys() - {"column_kinds", "scoring"}
    assert {name: parsed[name] for name in names} == {name: defaults[name] for name in names}
