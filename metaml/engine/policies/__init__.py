"""Scheduling policies: pure functions from the search state and a clock to the next action."""

from metaml.engine.policies._actions import (
    Action,
    CloseTrial,
    RestoreTrial,
    RunFold,
    RunRefit,
    SetFoldCount,
    StartTrial,
    Wait,
)
from metaml.engine.policies._base import SchedulingPolicy
from metaml.engine.policies._context import PolicyContext
from metaml.engine.policies._deterministic import DeterministicPolicy
from metaml.engine.policies._pruning import compute_loss_threshold
from metaml.engine.policies._timed import TimedPolicy

__all__ = [
    "Action",
    "CloseTrial",
    "PolicyContext",
    "RestoreTrial",
    "RunFold",
    "RunRefit",
    "SchedulingPolicy",
    "SetFoldCount",
    "StartTrial",
    "Wait",
    "compute_loss_threshold",
    "create_policy",
]


def create_policy(context: PolicyContext) -> SchedulingPolicy:
    return TimedPolicy(context) if context.budget.is_timed else DeterministicPolicy(context)
