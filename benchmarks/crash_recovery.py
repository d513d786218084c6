"""Kill a checkpointed fit at random times, and check that no finished trial is lost."""

import logging
import multiprocessing
import tempfile
import time
from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from sklearn.datasets import make_classification

from metaml import MetaAutoClassifier
from metaml.storage import CheckpointStore


def fit_model(directory: Path, max_trials: int) -> MetaAutoClassifier:
    # The log is an independent record: a trial is logged only after it is checkpointed.
    logging.basicConfig(filename=directory / "log", level=logging.INFO, format="%(message)s")
    # A long budget, so that worker processes start and can be orphaned.
    model = MetaAutoClassifier(
        3600, max_trials=max_trials, checkpoint=directory, n_jobs=2, verbose=False
    )
    return model.fit(*make_classification(400, 10, random_state=0))


def read_logged_trials(directory: Path) -> list[int]:
    lines = (directory / "log").read_text().splitlines() if (directory / "log").exists() else []
    return [int(line.split()[1].rstrip(",")) for line in lines if line.startswith("Trial")]


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    kill_count, rng = parser.parse_args().kills, np.random.default_rng(0)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["metaml", "sklearn.datasets"])
    lost_count, children = 0, []
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for _ in range(kill_count):
            process = context.Process(target=fit_model, args=(directory, 10**6))
            process.start()
            time.sleep(rng.uniform(0.05, 2.0))
            children += psutil.Process(process.pid).children(recursive=True)
            process.kill()
            process.join()
            with CheckpointStore(directory) as store:
                stored = {entry.trial.number for entry in store.read_trials()}
            lost_count += len(set(read_logged_trials(directory)) - stored)
        finished = read_logged_trials(directory)
        resumed = fit_model(directory, len(finished) + 5).leaderboard_
        time.sleep(3)
        print(f"{kill_count} kills, {len(finished)} trials finished, {lost_count} lost")
        print(f"{len(finished) - len(set(finished))} run twice")
        print(f"{len(set(finished) - set(resumed.index))} missing from the final leaderboard")
        print(f"{sum(map(is_alive, children))} of {len(children)} worker processes orphaned")


if __name__ == "__main__":
    main()
