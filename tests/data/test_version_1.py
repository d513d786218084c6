"""Checkpoints of format version 1 resume, on tables that the current inference reads differently.

Release 0.1.0 wrote `fixtures/version-1` with `fit_table` and `fit_file`. Never regenerate them.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from metaml import MetaAutoClassifier, load
from metaml.cli import main
from metaml.storage import CheckpointStore

ROW_COUNT = 240
FIXTURES = Path(__file__).parent / "fixtures" / "version-1"


def make_tables():
    """Values come from arithmetic, since NumPy's random streams may change between versions."""
    rows = np.arange(ROW_COUNT)
    amounts = (rows * 7919 % 10_007) / 4
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(rows * 7919 % 100_003 * 17, "min")
    strings = {
        "amount": amounts,
        "day_first": times.strftime("%d/%m/%Y %H:%M"),
        "month": times.strftime("%b %Y"),
        "iso": np.where(rows % 9, times.strftime("%Y-%m-%d"), "?"),
        "title": [f"w{row % 23} v{row % 5}" for row in rows],
        "sentence": [f"the w{row % 23} of v{row % 17} is u{row % 7}" for row in rows],
        "grouped": [f"{amount:,.2f}" for amount in amounts],
        "written": np.where(rows % 11, amounts.astype(str), "?"),
        "term": [f"{36 + 24 * (row % 2)} months" for row in rows],
        "city": np.array(["New York", "New\xa0York", "new york", "Lima"])[rows % 4],
        "clock": times.strftime("%H:%M:%S"),
        "flag": np.array(["true", "false", "?"])[rows % 3],
        "code": [f"{row % 12:03}" for row in rows],
    }
    typed = {
        "amount": amounts,
        "time": times.tz_localize("Asia/Tokyo"),
        "wait": times - times[0],
        "long_code": 2**60 + 1 + rows % 3 * 4096,
        "pair": [[row % 3, 1] for row in rows],
        "grade": pd.Categorical(np.array(["b", "a"])[rows % 2], ["b", "a"], ordered=True),
    }
    sparse = np.column_stack([np.eye(80)[rows % 80], amounts])
    return {"strings": pd.DataFrame(strings), "typed": pd.DataFrame(typed), "sparse": sparse}


def make_labels():
    rows = np.arange(ROW_COUNT)
    return (rows * 7919 % 10_007 > 5000) ^ (rows % 7 == 0)


def fit_table(X, checkpoint, **options):
    model = MetaAutoClassifier(
        None,
        max_trials=1,
        learners=["logistic_regression"],
        knowledge_base=None,
        checkpoint=checkpoint,
        n_jobs=1,
        random_state=0,
        **options,
    )
    return model.fit(X, make_labels())


def fit_file(directory, separator):
    table = make_tables()["strings"].assign(label=make_labels().astype(int))
    if separator == ";":
        table = table.drop(columns=["grouped", "written"])
    table.to_csv(
        directory / "t.csv", index=False, sep=separator, decimal="," if separator == ";" else "."
    )
    options = "--target label --seed 0 --knowledge-base none --quiet --time-budget none"
    options += " --max-trials 1 --learners logistic_regression --n-jobs 1 --categorical clock"
    paths = ["--checkpoint", directory, "--output", directory / "model.metaml"]
    return main(["fit", str(directory / "t.csv"), *options.split(), *map(str, paths)])


def get_stored_durations(directory):
    """A trial that ran again would have another duration."""
    with CheckpointStore(directory) as store:
        return [finished.trial.seconds for finished in store.read_trials()]


@pytest.mark.parametrize(
    ("name", "column", "kind"),
    [
        ("strings", "day_first", "identifier"),
        ("typed", "pair", "category"),
        ("sparse", 80, "number"),
    ],
)
def test_a_checkpoint_resumes_with_its_trials(tmp_path, name, column, kind):
    shutil.copytree(FIXTURES / name, tmp_path, dirs_exist_ok=True)
    durations = get_stored_durations(tmp_path)
    model = fit_table(make_tables()[name], tmp_path)
    assert model.column_kinds_[column] == kind
    assert model.leaderboard_["seconds"].tolist() == durations
    assert model.score(make_tables()[name], make_labels()) > 0.7


@pytest.mark.parametrize(("name", "separator"), [("comma", ","), ("semicolon", ";")])
def test_a_checkpoint_of_the_command_line_resumes(tmp_path, name, separator):
    shutil.copytree(FIXTURES / name, tmp_path, dirs_exist_ok=True)
    durations = get_stored_durations(tmp_path)
    assert fit_file(tmp_path, separator) == 0
    model = load(tmp_path / "model.metaml")
    assert model.column_kinds_[["day_first", "term"]].tolist() == ["date", "category"]
    assert model.leaderboard_["seconds"].tolist() == durations
    assert main(["predict", str(tmp_path / "model.metaml"), str(tmp_path / "t.csv")]) == 0


def test_another_table_or_column_kind_is_refused(tmp_path):
    shutil.copytree(FIXTURES / "strings", tmp_path, dirs_exist_ok=True)
    X = make_tables()["strings"]
    with pytest.raises(ValueError, match="different X"):
        fit_table(X.assign(amount=-X["amount"]), tmp_path)
    with pytest.raises(ValueError, match="different X"):
        fit_table(X, tmp_path, column_kinds={"day_first": "date"})
