"""Run a system on a directory of tables, with a new process for each run. It is resumable."""

import json
import subprocess
import sys
import time
from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import psutil
from protocol import list_split_seeds
from systems import SYSTEMS

from metaml._core.atomic_write import write_atomically
from metaml.knowledge_build import TableFile, find_tables

COLUMNS = [
    "table", "system", "split", "error", "validation_error", "fit_seconds", "budget", "peak_mb",
    "rows_per_second", "row_ms", "trials", "calibration_seconds", "failure",
]  # fmt: skip


def measure_peak_megabytes(process: psutil.Popen) -> int:
    """Wait for `process` to exit, and return the peak resident memory of its process tree."""
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            tree = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in tree))
        time.sleep(0.25)
    return peak // 2**20


def run_in_subprocess(
    python: str, table: TableFile, system: str, budget: float, seed: int, task: str
) -> dict[str, Any]:
    with TemporaryDirectory() as name, open(Path(name, "log"), "w+") as log:
        X, y = table.read()
        X.to_parquet(Path(name, "features.parquet"))
        y.to_frame().to_parquet(Path(name, "labels.parquet"))
        script = Path(__file__).with_name("measure.py")
        command = [python, script, name, json.dumps([system, budget, table.family, seed, task])]
        peak = measure_peak_megabytes(psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT))
        if not (row_path := Path(name, "row.json")).exists():
            log.seek(0)
            return {"failure": log.read().strip().rpartition("\n")[2][:200]}
        return json.loads(row_path.read_text()) | {"peak_mb": peak}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="Parquet or CSV tables")
    parser.add_argument("results", type=Path, help="the CSV file to add rows to")
    parser.add_argument("--system", choices=SYSTEMS, default="metaml")
    parser.add_argument(
        "--task", choices=["classification", "regression"], default="classification"
    )
    parser.add_argument("--python", default=sys.executable, help="the system's interpreter")
    parser.add_argument("--budget", type=float, default=10)
    parser.add_argument("--target", default="target")
    parser.add_argument("--role", help="only the tables with this role in manifest.csv")
    parser.add_argument("--tables", nargs="+", help="only these tables")
    parser.add_argument("--splits", type=int, default=3, help="maximum for a small table")
    arguments = parser.parse_args()
    if (arguments.system, arguments.task) == ("auto-sklearn", "regression"):
        parser.error("--system auto-sklearn supports only --task classification")

    system, budget, results = arguments.system, arguments.budget, arguments.results
    label = system if system == "xgboost" else f"{system} {budget:g} s"
    if not results.exists():
        pd.DataFrame(columns=COLUMNS).to_csv(results, index=False)
    finished_runs = set(pd.read_csv(results)[COLUMNS[:3]].itertuples(index=False, name=None))
    for table in find_tables(
        arguments.directory, arguments.target, arguments.role, task=arguments.task
    ):
        if arguments.tables and table.name not in arguments.tables:
            continue
        for seed in list_split_seeds(len(table.read()[1]))[: arguments.splits]:
            if (table.name, label, seed) not in finished_runs:
                row = {"table": table.name, "system": label, "split": seed, "budget": budget}
                row |= run_in_subprocess(
                    arguments.python, table, system, budget, seed, arguments.task
                )
                frame = pd.DataFrame([row]).reindex(columns=[*dict.fromkeys([*COLUMNS, *row])])
                with write_atomically(results) as temporary_path:
                    rows = pd.concat([pd.read_csv(results), frame])
                    rows.to_csv(temporary_path, index=False, float_format="%.5g")
                print(*frame.iloc[0, :6], row.get("failure", ""))


if __name__ == "__main__":
    main()
