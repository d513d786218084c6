"""Measure the command line's startup time, CSV reading speed and prediction overhead.

python benchmarks/command_line.py [--megabytes 200]
"""

import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from metaml.data.io import read_table

# Runs `metaml predict` with a timer around the model, then prints that time and the peak memory.
PREDICT_SCRIPT = """
import sys, time
from pathlib import Path
from metaml import MetaAutoClassifier
from metaml.cli import main

predict_proba, durations = MetaAutoClassifier.predict_proba, []

def time_prediction(model, X):
    start = time.perf_counter()
    probabilities = predict_proba(model, X)
    durations.append(time.perf_counter() - start)
    return probabilities

MetaAutoClassifier.predict_proba = time_prediction
assert main(sys.argv[1:]) == 0
print(sum(durations), Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def write_table(path: Path, megabytes: float) -> None:
    """Floats, integers, categories, codes, dates and quoted text: one block, repeated."""
    rng, row_count = np.random.default_rng(0), 10_000
    table = pd.DataFrame(rng.normal(size=(row_count, 10)).round(4)).add_prefix("x")
    for index in range(5):
        table[f"count{index}"] = rng.integers(0, 1000, row_count)
    table["color"] = rng.choice(["red", "green", "blue", ""], row_count)
    table["city"] = rng.choice(["Boston, MA", "Austin, TX", "Paris"], row_count)
    table["zip"] = rng.choice(["02116", "10001", "60601"], row_count)
    table["day"] = np.datetime64("2020-01-01") + rng.integers(0, 1500, row_count)
    table["id"] = np.arange(row_count)
    signal = table.x0 * table.x1 + np.sin(2 * table.x2) + (table.zip == "02116")
    table["label"] = np.where(signal + rng.normal(size=row_count) > 0.3, "yes", "no")
    header, rows = table.to_csv(index=False).split("\n", 1)
    path.write_text(header + "\n" + rows * max(1, round(megabytes * 1e6 / len(rows))))


def measure_seconds(function: Callable[[], object], repeat_count: int = 3) -> float:
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return min(durations)


def run_python(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def report_startup() -> None:
    for command in ("", "fit", "predict", "report", "knowledge build"):
        arguments = [*command.split(), "--help"]
        seconds = measure_seconds(lambda a=arguments: run_python("-m", "metaml", *a))
        print(f"metaml {' '.join(arguments)}: {seconds:.2f} s (target: under 0.3)")


def report_reading(path: Path) -> None:
    baseline = measure_seconds(lambda: pd.read_csv(path))
    seconds = measure_seconds(lambda: read_table(path, {"label": "label"}))
    print(
        f"reading {path.stat().st_size / 1e6:.0f} MB: {seconds:.2f} s, pandas {baseline:.2f} s, "
        f"ratio {seconds / baseline:.2f} (target: at most 2)"
    )


def report_prediction(directory: Path, paths: list[Path]) -> None:
    training_path, model_path = directory / "train.csv", directory / "model.metaml"
    write_table(training_path, 0)
    options = ["--target", "label", "--ignore", "id", "--time-budget", 10, "--seed", 0]
    run_python("-m", "metaml", "fit", training_path, "--output", model_path, *options)
    for path in paths:
        options = ["--id", "id", "--probabilities", "--output", directory / "scores.csv"]
        start = time.perf_counter()
        output = run_python("-c", PREDICT_SCRIPT, "predict", model_path, path, *options)
        seconds = time.perf_counter() - start
        model_seconds, peak_kilobytes = map(float, output.split())
        print(
            f"predicting {path.stat().st_size / 1e6:.0f} MB: {seconds:.1f} s with startup, "
            f"{1 - model_seconds / seconds:.0%} outside the model (target: at most 33%), "
            f"peak memory {peak_kilobytes / 1024:.0f} MB"
        )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=200)
    megabytes = parser.parse_args().megabytes
    report_startup()
    with tempfile.TemporaryDirectory() as name:
        paths = [Path(name, f"{size}.csv") for size in ("small", "medium", "large")]
        for path, fraction in zip(paths, (0.1, 0.25, 1), strict=True):
            write_table(path, fraction * megabytes)
        report_reading(paths[2])
        report_prediction(Path(name), paths[:2])


if __name__ == "__main__":
    main()
