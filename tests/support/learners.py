"""Custom learners: a correct one, and one that fails in a chosen way."""

import os
import signal
import time
from pathlib import Path

import numpy as np

from metaml.learners import Checkpoint, Learner
from metaml.objectives.classification import softmax


class CentroidPredictor:
    def __init__(self, centroids, inverse_temperature):
        self.centroids, self.inverse_temperature = centroids, inverse_temperature

    def predict_proba(self, table):
        distances = ((table.numbers[:, None] - self.centroids) ** 2).sum(axis=2)
        return softmax(-self.inverse_temperature * distances.astype(float))


class NearestCentroid(Learner):
    name = "nearest_centroid"

    def space(self):
        return {"inverse_temperature": (0.1, 3.0)}

    def train(self, params, task):
        numbers, labels = task.train.table.numbers, task.train.labels
        centroids = np.array(
            [numbers[labels == label].mean(axis=0) for label in range(task.train.n_classes)]
        )
        yield Checkpoint(lambda: CentroidPredictor(centroids, params["inverse_temperature"]))


class FailingLearner(NearestCentroid):
    """`failure` is "exception", "hang", "exit", "sigkill", "out_of_memory" or "nan_predictions"."""

    def __init__(self, failure, pid_path=None):
        self.name = self.failure = failure
        self.pid_path = pid_path

    def train(self, params, task):
        print("output on stdout must not corrupt the worker protocol")
        if self.pid_path:
            Path(self.pid_path).write_text(str(os.getpid()))
        if self.failure == "exception":
            raise ValueError("simulated")
        if self.failure == "hang":
            time.sleep(600)
        if self.failure == "exit":
            os._exit(3)
        if self.failure == "sigkill":
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        if self.failure == "out_of_memory":
            np.ones(2**55)
        yield Checkpoint(lambda: CentroidPredictor(np.full((task.train.n_classes, 1), np.nan), 1.0))
