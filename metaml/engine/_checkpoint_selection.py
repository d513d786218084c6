"""Select the checkpoint of one run with the lowest validation loss."""

from typing import NamedTuple

import numpy as np

from metaml._core.trials import Curve
from metaml.data import Dataset
from metaml.engine._config import JobConfig
from metaml.learners import Checkpoint
from metaml.objectives import Objective


class _Half(NamedTuple):
    mask: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


class CheckpointSelector:
    """Records the learning curve, and keeps the best checkpoint with its predictions.

    On few rows the best of many losses is optimistic. So each half of the rows also keeps its
    predictions from the checkpoint that was best on the other half.
    """

    def __init__(self, valid: Dataset, objective: Objective, config: JobConfig) -> None:
        self.curve = Curve()
        self.best_checkpoint: Checkpoint | None = None
        self.best_predictions: np.ndarray | None = None
        self._valid, self._objective, self._best_loss = valid, objective, np.inf
        self._cross_fitted: np.ndarray | None = None
        self._half_losses = [np.inf, np.inf]
        self._halves: list[_Half] = []
        strata = valid.strata
        minority_count = len(valid) - np.bincount(strata).max()
        is_small = len(valid) <= config.max_cross_fitted_rows
        if len(valid) >= 2 and (
            is_small or minority_count <= config.max_cross_fitted_minority_rows
        ):
            half = np.zeros(len(valid), dtype=bool)
            half[np.argsort(strata, kind="stable")[::2]] = True
            self._halves = [_Half(m, valid.labels[m], valid.weights[m]) for m in (half, ~half)]

    @property
    def cross_fitted_predictions(self) -> np.ndarray | None:
        """None if the fold is large, or if there was only one checkpoint."""
        return self._cross_fitted if len(self.curve.steps) > 1 else None

    def add_checkpoint(self, checkpoint: Checkpoint, predictions: np.ndarray) -> None:
        expected_shape = (len(self._valid), self._objective.output_count)
        if predictions.shape != expected_shape:
            raise ValueError(f"predictions have shape {predictions.shape}, not {expected_shape}")
        loss = self._objective.compute_loss(predictions, self._valid)
        self.curve.steps.append(checkpoint.step)
        self.curve.losses.append(loss)
        if not np.isfinite(predictions.sum()):
            return
        if loss < self._best_loss:
            self._best_loss, self.best_checkpoint = loss, checkpoint
            self.best_predictions = predictions.astype(np.float32)
        for index, half in enumerate(self._halves):
            half_loss = self._objective.compute_loss(predictions[half.mask], half)
            if half_loss < self._half_losses[index]:
                if self._cross_fitted is None:
                    self._cross_fitted = predictions.astype(np.float32)
                self._half_losses[index] = half_loss
                self._cross_fitted[~half.mask] = predictions[~half.mask]
