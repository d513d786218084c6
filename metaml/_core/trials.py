"""The plain records that the search, the engine and the ensemble exchange."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

Params = dict[str, Any]
Task = Literal["classification", "regression"]
# "poisson" and "tweedie" use a log link, and need non-negative labels.
Loss = Literal["log_loss", "squared_error", "absolute_error", "poisson", "tweedie"]
Status = Literal["complete", "stopped", "pruned", "timeout", "failed"]

# A run is still improving if its best step is past this fraction of its last step.
IMPROVING_STEP_FRACTION = 0.85


class Shape(NamedTuple):
    """The size of a training job. A sparse block counts as its mean nonzero entries per row."""

    row_count: int
    column_count: int
    output_count: int
    validation_row_count: int = 0


@dataclass(frozen=True)
class Candidate:
    """A pipeline to evaluate: a learner family with its preprocessing and hyperparameters.

    Attributes
    ----------
    learner : str
        The name of the family.
    params : dict
        Preprocessing options and hyperparameters.
    origin : str
        What proposed it, as shown in ``leaderboard_["origin"]``.
    parent : int or None
        The number of the trial whose models initialize it; negative for a member of an earlier fit.
    """

    learner: str
    params: Params
    origin: str = ""
    parent: int | None = None

    @cached_property
    def key(self) -> str:
        """Equal for candidates that would train the same pipeline."""
        inherited = [self.parent] if self.is_inherited else []
        return json.dumps([self.learner, self.params, *inherited], sort_keys=True, default=repr)

    @property
    def is_inherited(self) -> bool:
        return self.parent is not None and self.parent < 0


@dataclass(frozen=True)
class Curve:
    """A learning curve: validation loss against training steps."""

    steps: list[int] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)

    @property
    def best_step(self) -> int:
        return self.steps[int(np.nanargmin(self.losses))]

    @property
    def is_improving(self) -> bool:
        """Whether the best loss is near the end, so that a longer run may lower it."""
        return bool(self.steps) and self.best_step >= IMPROVING_STEP_FRACTION * self.steps[-1]


@dataclass(frozen=True)
class Trial:
    """The outcome of evaluating a candidate.

    Attributes
    ----------
    number : int
        The index of its row in `leaderboard_`.
    candidate : Candidate
    status : {"complete", "stopped", "pruned", "timeout", "failed"}
    cause : str
        Why it did not complete.
    loss : float
        The calibrated validation loss, which the search minimizes. It is an estimate if the trial
        was stopped or pruned, and NaN if there is none.
    score : float
        Its value of `scoring`; NaN unless it completed.
    seconds : float
        Training time, summed over its folds.
    fold_seconds : float
        Training time of one fold. With ``time_budget=None`` it is predicted, not measured.
    finished_at : float
        Seconds from the start of the fit.
    curve : Curve
        The `steps` and `losses` of its first fold.
    forecast : float or None
        The final loss that the stopping rule predicted.
    train_row_count : int
        The maximum number of rows that a fold trained on.
    """

    number: int
    candidate: Candidate
    status: Status
    cause: str
    loss: float
    score: float
    seconds: float
    fold_seconds: float
    finished_at: float
    curve: Curve
    forecast: float | None
    train_row_count: int


@dataclass(frozen=True)
class FinishedTrial:
    """A trial with its models and predictions, if it completed."""

    trial: Trial
    fold_count: int
    elapsed_seconds: float  # of the budget, when this record was last changed
    pipelines: list[Any] = field(default_factory=list)
    predictions: np.ndarray | None = None  # out of fold
    cross_fitted_predictions: np.ndarray | None = None  # from checkpoints that other rows selected
    refit_params: Params = field(default_factory=dict)
    refits: list[Any] = field(default_factory=list)  # pipelines trained on all rows
    latency_seconds: float = 0.0  # of one model on one row; measured only with max_latency_ms
    prediction_cost: float | None = None  # of one model; None to compute it from `pipelines`
    resume_on_refit: bool = False  # whether refits continue training the last fold's model


class Strategy(Protocol):
    """An ask-and-tell optimizer. Several candidates may be asked for before the first is told."""

    def ask(self, seconds: float) -> Candidate | None:
        """Propose a candidate whose fold fits in `seconds`; None if there is none at present."""

    def tell(self, trial: Trial) -> None: ...
