"""The records exchanged between a training run and its stopping rule."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from metaml._core.trials import Task

FloatSequence = Sequence[float] | np.ndarray


@dataclass
class Progress:
    """The state of a training run at its latest validation.

    Attributes
    ----------
    steps : sequence of float
        Boosting rounds or network steps at each validation; increasing, at any spacing.
    losses : sequence of float
        Validation loss at each of `steps`.
    horizon : float
        The last step that the run may reach.
    bar : float or None
        The loss threshold: a run that cannot reach it may be pruned. None disables the test.
    seconds_left : float
        Estimated training time from the latest step to `horizon`.
    annealed : bool
        True if the learning rate decays until the horizon, so that the run improves late.
    task : {"classification", "regression"}
        Selects the curve prior and the extrapolation settings: for log loss or for squared error.
    """

    steps: FloatSequence
    losses: FloatSequence
    horizon: float
    bar: float | None = None
    seconds_left: float = 0.0
    annealed: bool = False
    task: Task = "classification"


@dataclass(frozen=True)
class Stop:
    """The name of the rule that stopped a run, and its forecast of the best loss, if any."""

    rule: str
    forecast: float | None = None


@dataclass(frozen=True)
class FinishedRun:
    """The validation curve of a finished run, and its numerically encoded hyperparameters."""

    steps: FloatSequence
    losses: FloatSequence
    settings: FloatSequence = ()
