"""The fraction of rows on which ONNX Runtime agrees with Python, after a default search.

The rows are held-out ones, and copies of them with missing values, unseen levels and other rows'
values. Probabilities must agree to 1e-4 and labels exactly; a regressor's predictions to 1e-4 of
the target's standard deviation. A second call resumes from the results file.
"""

import time
import warnings
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd

from metaml import MetaAutoClassifier, MetaAutoRegressor
from metaml.data import infer_schema

TOLERANCE = 1e-4
MAX_TEST_ROWS, MIN_CHANGED_ROWS, CHANGED_FRACTION = 1000, 1000, 0.1
RUN_KEYS = ["task", "table", "budget"]


def select_tables(directory: Path, count: int) -> list[str]:
    """Sample tables of different families, half of them with categorical columns."""
    manifest = pd.read_csv(directory / "manifest.csv").query("role == 'knowledge'")
    manifest = manifest.sample(frac=1, random_state=0).drop_duplicates("family")
    ranks = manifest.groupby(manifest["categorical_features"] > 0).cumcount()
    return manifest.loc[ranks.sort_values(kind="stable").index[:count], "name"].tolist()


def perturb_rows(X: pd.DataFrame, kinds: pd.Series) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    rows = X.sample(max(len(X), MIN_CHANGED_ROWS), replace=True, random_state=0, ignore_index=True)
    columns = {}
    for name, column in rows.items():
        is_swapped, is_missing, is_unseen = rng.random((3, len(rows))) < CHANGED_FRACTION
        column = column.astype(object if kinds[name] == "category" else column.dtype)
        column = column.mask(is_swapped, column.sample(frac=1, random_state=1, ignore_index=True))
        if kinds[name] == "category":
            column = column.mask(is_unseen, "an unseen level")
        elif column.dtype.kind in "biuf":
            column = column.astype(float).mask(is_unseen, -3.7 * column.astype(float) + 0.1)
        columns[name] = column.mask(is_missing)
    return pd.DataFrame(columns)


def build_feeds(session: Any, model: Any, X: pd.DataFrame) -> dict[str, np.ndarray]:
    feeds = {}
    for index, (spec, (_, column)) in enumerate(zip(session.get_inputs(), X.items(), strict=True)):
        if spec.type == "tensor(string)":
            values = np.array(["<missing>" if pd.isna(c) else str(c) for c in column], object)
        elif column.dtype.kind in "biuf":
            values = column.to_numpy(float, na_value=np.nan)
        else:  # dates, and numbers as strings
            values = model._fitted.columns.schema.read_times(X, index)
        feeds[spec.name] = values.reshape(-1, 1)
    return feeds


def measure_table(path: Path, task: str, budget: float, n_jobs: int) -> dict[str, Any]:
    frame = pd.read_parquet(path).sample(frac=1, random_state=0)
    X, y = frame.drop(columns="target"), frame["target"]
    test_count = min(MAX_TEST_ROWS, len(X) // 3)
    text_columns = X.columns[infer_schema(X[test_count:]).kinds == "text"]
    model = (MetaAutoRegressor if task == "regression" else MetaAutoClassifier)(
        budget, column_kinds=dict.fromkeys(text_columns, "category"), n_jobs=n_jobs, random_state=0
    ).fit(X[test_count:], y[test_count:])
    with TemporaryDirectory() as directory:
        onnx_path, start_time = Path(directory) / "model.onnx", time.process_time()
        model.export_onnx(onnx_path)
        export_seconds = time.process_time() - start_time
        session, file_bytes = onnxruntime.InferenceSession(onnx_path), onnx_path.stat().st_size
    differences, absolute_differences = [], []
    for rows in (X[:test_count], perturb_rows(X[:test_count], model.column_kinds_)):
        outputs = session.run(None, build_feeds(session, model, rows))
        if task == "regression":
            absolute_differences.append(abs(outputs[0] - model.predict(rows)))
            differences.append(absolute_differences[-1] / y.std())
        else:
            absolute_differences.append(abs(outputs[1] - model.predict_proba(rows)).max(axis=1))
            is_same_label = outputs[0] == model.predict(rows)
            differences.append(np.where(is_same_label, absolute_differences[-1], 1.0))
    difference = np.concatenate(differences)
    return {
        "row_count": len(difference),
        "agreement": np.mean(difference <= TOLERANCE),
        "max_difference": difference.max(),
        "absolute_agreement": np.mean(np.concatenate(absolute_differences) <= TOLERANCE),
        "megabytes": file_bytes / 1e6,
        "export_seconds": export_seconds,
        "learners": " ".join(sorted({member.learner for member in model.ensemble_.members})),
    }


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="classification tables, with a manifest.csv")
    parser.add_argument("regression", type=Path, help="regression tables, with a manifest.csv")
    default_results = Path(__file__).parent / "results/onnx_agreement.csv"
    parser.add_argument("--results", type=Path, default=default_results)
    parser.add_argument("--table-count", type=int, default=20, help="for each task")
    parser.add_argument("--budget", type=float, default=10.0)
    parser.add_argument("--n-jobs", type=int, default=-1)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = pd.read_csv(arguments.results).to_dict("records") if arguments.results.exists() else []
    finished = {tuple(row[key] for key in RUN_KEYS) for row in rows}
    directories = {"classification": arguments.corpus, "regression": arguments.regression}
    for task, directory in directories.items():
        for table in select_tables(directory, arguments.table_count):
            if (run := (task, table, arguments.budget)) not in finished:
                path = directory / f"{table}.parquet"
                measurements = measure_table(path, task, arguments.budget, arguments.n_jobs)
                rows.append(dict(zip(RUN_KEYS, run, strict=True)) | measurements)
                pd.DataFrame(rows).to_csv(arguments.results, index=False, float_format="%.5g")
    results = pd.DataFrame(rows).query("budget == @arguments.budget")
    print(results.drop(columns=["budget", "learners"]).to_string(index=False))
    print("Lowest agreement:", results.groupby("task")["agreement"].min().to_dict())


if __name__ == "__main__":
    main()
