"""A table gives one model, whichever file format or entry point it goes through."""

import numpy as np
import pandas as pd
import pytest

from metaml import MetaAutoClassifier, load
from metaml.cli import main

SEARCH_OPTIONS = "--time-budget none --max-trials 1 --learners logistic_regression --n-jobs 1"
FORMATS = {
    "csv": (lambda table, path: table.to_csv(path, index=False), pd.read_csv),
    "parquet": (lambda table, path: table.to_parquet(path), pd.read_parquet),
    "xlsx": (lambda table, path: table.to_excel(path, index=False), pd.read_excel),
    "jsonl": (
        lambda table, path: table.to_json(path, orient="records", lines=True, date_format="iso"),
        lambda path: pd.read_json(path, lines=True),
    ),
}
VARIANTS = {
    "semicolons": {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y"},
    "tabs": {"sep": "\t", "date_format": "%m/%d/%Y", "na_rep": "NA"},
    "bars": {"sep": "|", "date_format": "%d %b %Y", "lineterminator": "\r\n"},
    "quoted": {"quoting": 1, "decimal": ",", "date_format": "%Y/%m/%d"},
}


def make_table(seed, row_count=120):
    rng = np.random.default_rng(seed)
    real = rng.normal(size=row_count).round(2)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, row_count), "D")
    table = pd.DataFrame(
        {
            "real": real,
            "count": rng.integers(0, rng.choice([3, 30, 3000]), row_count),
            "flag": rng.random(row_count) < 0.5,
            "color": rng.choice(["red", "green", "blue, dark"], row_count),
            "day": days,
            "written_day": days.strftime(str(rng.choice(["%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"]))),
            "amount": [f"${amount:,.2f}" for amount in rng.uniform(1, 9000, row_count)],
            "note": [" ".join(f"w{n}" for n in rng.integers(0, 40, 5)) for _ in range(row_count)],
            "key": [f"k{index}x" for index in range(row_count)],
        }
    )
    for name in rng.choice(table.columns, 4, replace=False):
        table[name] = table[name].mask(rng.random(row_count) < 0.1)
    return table.assign(label=np.where(real + rng.normal(size=row_count) > 0, "yes", "no"))


def fit_file(path):
    model_path = path.with_suffix(".metaml")
    options = f"--target label --seed 0 --knowledge-base none --quiet {SEARCH_OPTIONS}".split()
    assert main(["fit", str(path), "--output", str(model_path), *options]) == 0
    return model_path


def predict_file(model_path, path):
    output_path = path.with_name("scores.csv")
    options = ["--probabilities", "--output", str(output_path)]
    assert main(["predict", str(model_path), str(path), *options]) == 0
    return pd.read_csv(output_path)["probability_yes"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("suffix", FORMATS)
def test_the_command_line_agrees_with_pandas_and_fit(tmp_path, suffix, seed):
    (write, read), path = FORMATS[suffix], tmp_path / f"table.{suffix}"
    write(make_table(seed), path)
    X = read(path)
    y = X.pop("label")
    expected = MetaAutoClassifier(
        None,
        max_trials=1,
        learners=["logistic_regression"],
        knowledge_base=None,
        n_jobs=1,
        random_state=0,
    ).fit(X, y)
    model_path = fit_file(path)
    assert load(model_path).column_kinds_.to_dict() == expected.column_kinds_.to_dict()
    actual = predict_file(model_path, path)
    np.testing.assert_allclose(actual, expected.predict_proba(X)[:, 1], atol=1e-6)


@pytest.mark.parametrize(("seed", "variant"), list(enumerate(VARIANTS)))
def test_a_variant_gives_the_result_of_the_clean_file(tmp_path, seed, variant):
    table, clean_path, path = make_table(seed), tmp_path / "clean.csv", tmp_path / "variant.csv"
    table = table.drop(columns=["amount", "key"]).fillna({"color": "red", "note": "w1 w2 w3"})
    table.to_csv(clean_path, index=False)
    text = table.rename(columns=str.upper).to_csv(index=False, **VARIANTS[variant])
    path.write_bytes(f"Quarterly export\n\n{text}".encode())
    clean_model, variant_model = fit_file(clean_path), fit_file(path)
    expected = predict_file(clean_model, clean_path)
    for pair in ((clean_model, path), (variant_model, path), (variant_model, clean_path)):
        np.testing.assert_array_equal(predict_file(*pair), expected)


@pytest.mark.parametrize("labels", [("no", "yes"), (0, 2**40), (False, True)])
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl"])
def test_a_row_with_no_value_gets_an_empty_output_row(tmp_path, suffix, labels):
    table = make_table(0)[["real", "color", "label"]]
    table["label"] = table["label"].map(dict(zip(("no", "yes"), labels, strict=True)))
    table.to_parquet(tmp_path / "train.parquet")
    model_path, path = fit_file(tmp_path / "train.parquet"), tmp_path / f"new.{suffix}"
    columns = {"real": [-3, None, None, 3], "color": ["red", None, None, "red"]}
    FORMATS[suffix][0](pd.DataFrame(columns | {"extra": ["a", None, "b", "c"]}), path)
    for output_format in ("csv", "parquet"):
        output_path = tmp_path / f"output.{output_format}"
        assert main(["predict", str(model_path), str(path), "--output", str(output_path)]) == 0
        predictions = FORMATS[output_format][1](output_path)["prediction"]
        assert predictions.isna().tolist() == [False, True, False, False]
        assert (predictions[0], predictions[3]) == labels
    if "yes" in labels:
        assert predict_file(model_path, path).isna().tolist() == [False, True, False, False]
