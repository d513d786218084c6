"""`EvolvedPredictor`: a trained program as serializable data."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, logit, softmax

from ._encoding import load_program, to_kernel_array
from ._kernels.interpreter import OVERFLOW_THRESHOLD, predict_rows
from ._kernels.machine import compute_memory_size
from ._program import Program
from ._task_sampler import get_target_classes

_VERSION = 1


@dataclass(frozen=True, eq=False)
class EvolvedPredictor:
    """Copies of one program, each trained on its own row sample, and their calibration.

    Binary problems have one model. Multiclass problems have one per class (one-vs-rest).

    Attributes
    ----------
    program : Program
    feature_center, feature_scale : ndarray of shape (n_features,)
        The program reads ``(x - feature_center) * feature_scale``.
    registers : ndarray of shape (model_count, copy_count, memory_size)
        Each copy's scalars, vectors and matrices after training, flattened.
    score_center, score_scale : ndarray of shape (model_count, copy_count)
        Standardize each copy's scores. A copy that overflowed has scale 0.
    slope, intercept : ndarray of shape (model_count,)
        Platt scaling from the copies' mean score to the log-odds under balanced classes.
    priors : ndarray of shape (n_classes,)
    compression_scale : float
        Standardized scores pass through an arcsinh that is nearly linear up to this magnitude.
    version : int
    """

    program: Program
    feature_center: np.ndarray
    feature_scale: np.ndarray
    registers: np.ndarray
    score_center: np.ndarray
    score_scale: np.ndarray
    slope: np.ndarray
    intercept: np.ndarray
    priors: np.ndarray
    compression_scale: float
    version: int = _VERSION

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return float64 probabilities of shape (rows, classes)."""
        self._validate_fields()
        X = np.asarray(X, dtype=np.float64)
        if X.ndim != 2 or X.shape[1] != len(self.feature_center):
            raise ValueError(
                f"X must have shape (row_count, {len(self.feature_center)}), got {X.shape}."
            )
        with np.errstate(over="ignore", invalid="ignore"):
            X = to_kernel_array((X - self.feature_center) * self.feature_scale)

        machine, scores = load_program(self.program, X.shape[1]), np.empty(len(X))
        model_count, copy_count = self.score_scale.shape
        total = np.zeros((model_count, len(X)))
        for model_index, copy_index in np.ndindex(model_count, copy_count):
            machine.memory[:] = self.registers[model_index, copy_index]
            predict_rows(machine, X, scores)
            center = self.score_center[model_index, copy_index]
            scale = self.score_scale[model_index, copy_index]
            total[model_index] += normalize_scores(scores, center, scale, self.compression_scale)

        prior_log_odds = logit(self.priors[get_target_classes(len(self.priors))])
        log_odds = np.ascontiguousarray(total.T) / copy_count * self.slope + self.intercept
        log_odds += prior_log_odds
        if len(self.priors) == 2:
            log_odds = np.hstack([-log_odds, log_odds])
        return softmax(log_expit(log_odds), axis=1)

    def _validate_fields(self) -> None:
        """Validate all shapes: fields may come from a file, and kernels do no bounds checking."""
        if self.version != _VERSION:
            raise ValueError(
                f"This release reads predictor version {_VERSION}, not {self.version}."
            )
        n_features, n_classes = np.size(self.feature_center), np.size(self.priors)
        model_count = len(get_target_classes(n_classes))
        copy_count = np.size(self.score_scale) // max(model_count, 1)
        shapes = {
            "feature_center": (n_features,),
            "feature_scale": (n_features,),
            "priors": (n_classes,),
            "score_center": (model_count, copy_count),
            "score_scale": (model_count, copy_count),
            "slope": (model_count,),
            "intercept": (model_count,),
            "registers": (
                model_count,
                copy_count,
                compute_memory_size(self.program.registers, n_features),
            ),
        }
        for name, expected_shape in shapes.items():
            actual_shape = np.shape(getattr(self, name))
            if actual_shape != expected_shape or 0 in actual_shape:
                raise ValueError(
                    f"Corrupt predictor: {name} has shape {actual_shape}, not {expected_shape}."
                )


def normalize_scores(
    scores: np.ndarray, center: ArrayLike, scale: ArrayLike, compression_scale: float
) -> np.ndarray:
    """Standardize one copy's scores and compress outliers. NaN becomes 0, the neutral score."""
    centered = np.nan_to_num(np.clip(scores, -OVERFLOW_THRESHOLD, OVERFLOW_THRESHOLD) - center)
    return compression_scale * np.arcsinh(centered * scale / compression_scale)
