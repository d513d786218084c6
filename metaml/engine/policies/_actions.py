"""What a policy can ask the scheduler to do. An infinite timeout means no time limit."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StartTrial:
    """Ask the strategy for a candidate, and run its first fold."""

    fold_timeout_seconds: float


@dataclass(frozen=True)
class RestoreTrial:
    """Take the next trial from the checkpoint instead of training it."""


@dataclass(frozen=True)
class RunFold:
    """Run the next fold of an open trial."""

    trial_number: int
    timeout_seconds: float
    expected_seconds: float


@dataclass(frozen=True)
class RunRefit:
    """Train a pooled trial's candidate on all rows."""

    trial_number: int
    timeout_seconds: float
    expected_seconds: float


@dataclass(frozen=True)
class CloseTrial:
    """Move a finished trial to the history, and tell the strategy."""

    trial_number: int


@dataclass(frozen=True)
class SetFoldCount:
    """End the first-fold phase. The `promoted` trials run their other folds first."""

    fold_count: int
    promoted: tuple[int, ...]
    pruned: tuple[int, ...]


@dataclass(frozen=True)
class Wait:
    """Block until a job finishes, or for at most `timeout_seconds`."""

    timeout_seconds: float


Action = StartTrial | RestoreTrial | RunFold | RunRefit | CloseTrial | SetFoldCount | Wait
