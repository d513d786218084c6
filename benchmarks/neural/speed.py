"""Training steps per CPU second for one plain network in three libraries.

    OMP_NUM_THREADS=1 python benchmarks/neural/speed.py   # needs torch

Each trains ReLU layers with Adam in float32, shuffling and fetching its own batches. The
libraries alternate, and each figure is the median over the rounds.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from sklearn.neural_network import MLPClassifier

from metaml.neural import Recipe, Trainer

BATCH_COUNT, EPOCH_COUNT, ROUND_COUNT, PEAK_MATRIX_SIZE = 20, 5, 9, 1024
Job = Callable[[], object]


def create_metaml_job(X: np.ndarray, y: np.ndarray, width: int, batch_size: int) -> Job:
    recipe = Recipe(
        width=width, depth=2, activation="relu", dropout=0, numeric_embedding="none",
        scale_rate=0, augmentation="none", weight_decay=0, averaging=0, schedule="constant",
        learning_rate=1e-3, beta2=0.999, batch_size=batch_size,
    )  # fmt: skip
    trainer = Trainer(recipe, X, np.empty((len(X), 0), np.int32), [], y, 2)
    return lambda: trainer.train(BATCH_COUNT * EPOCH_COUNT)


def create_sklearn_job(X: np.ndarray, y: np.ndarray, width: int, batch_size: int) -> Job:
    model = MLPClassifier((width, width), alpha=0, batch_size=batch_size, max_iter=EPOCH_COUNT)
    return lambda: model.fit(X, y)


def create_pytorch_job(X: np.ndarray, y: np.ndarray, width: int, batch_size: int) -> Job:
    nn = torch.nn
    model = nn.Sequential(
        nn.Linear(X.shape[1], width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(),
        nn.Linear(width, 2),
    )  # fmt: skip
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    inputs, labels = torch.from_numpy(X), torch.from_numpy(y)

    def train() -> None:
        for _ in range(EPOCH_COUNT):
            for rows in torch.randperm(len(X)).split(batch_size):
                optimizer.zero_grad()
                nn.functional.cross_entropy(model(inputs[rows]), labels[rows]).backward()
                optimizer.step()

    return train


def count_step_flops(column_count: int, width: int, batch_size: int) -> int:
    """Count the forward product and both gradients; the first layer has no input gradient."""
    first, *others = (a * b for a, b in pairwise([column_count, width, width, 2]))
    return 2 * batch_size * (2 * first + 3 * sum(others))


def measure_cpu_seconds(job: Job) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def compare_libraries(column_count: int, width: int, batch_size: int) -> None:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((BATCH_COUNT * batch_size, column_count), np.float32)
    y = (X[:, 0] * X[:, 1] + rng.standard_normal(len(X)) > 0).astype(np.int64)
    a, b, out = rng.standard_normal((3, PEAK_MATRIX_SIZE, PEAK_MATRIX_SIZE), np.float32)
    libraries = {
        "metaml": create_metaml_job,
        "scikit-learn": create_sklearn_job,
        "pytorch": create_pytorch_job,
    }
    jobs = [create_job(X, y, width, batch_size) for create_job in libraries.values()]
    jobs.append(lambda: np.matmul(a, b, out=out))
    seconds = np.array([[measure_cpu_seconds(job) for job in jobs] for _ in range(ROUND_COUNT)])
    rates = BATCH_COUNT * EPOCH_COUNT / seconds[:, :-1]
    peaks = 2 * PEAK_MATRIX_SIZE**3 / seconds[:, -1]
    print(
        f"{column_count} columns, 2 x {width}, batch {batch_size}; "
        f"peak {np.median(peaks) / 1e9:.0f} GFLOPS"
    )
    for library, rate in zip(libraries, rates.T, strict=True):
        peak_fraction = np.median(rate * count_step_flops(column_count, width, batch_size) / peaks)
        print(
            f"  {library:13}{np.median(rate):6.0f} steps/s, {peak_fraction:.0%} of peak; "
            f"metaml is {np.median(rates[:, 0] / rate):.2f}x"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--batch", type=int, default=256)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    for column_count in (20, 500):
        compare_libraries(column_count, arguments.width, arguments.batch)
