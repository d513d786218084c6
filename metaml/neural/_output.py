"""Turns the values of the output layer into predictions."""

from dataclasses import dataclass

import numpy as np

from ._core import Array


def apply_softmax(logits: Array, min_logit: float) -> Array:
    """Turn logits of shape (classes, rows) into probabilities, in place."""
    logits -= logits.max(axis=0)
    np.exp(np.maximum(logits, min_logit, out=logits), out=logits)
    logits /= logits.sum(axis=0)
    return logits


@dataclass(frozen=True)
class RegressionOutput:
    """Clips the output layer's value, and exponentiates the result if `uses_log_link`."""

    lower_bound: float
    upper_bound: float
    uses_log_link: bool

    def apply(self, outputs: Array) -> Array:
        outputs = outputs.clip(self.lower_bound, self.upper_bound)
        return np.exp(outputs) if self.uses_log_link else outputs

    def extend_bounds(self, other: "RegressionOutput") -> "RegressionOutput":
        """Return a copy whose bounds also cover those of `other`, which has the same link."""
        return RegressionOutput(
            min(self.lower_bound, other.lower_bound),
            max(self.upper_bound, other.upper_bound),
            self.uses_log_link,
        )
