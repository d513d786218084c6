"""Learning-curve extrapolation, and the early-stopping rules that use it."""

from metaml.curves._ensemble import CurveEnsemble
from metaml.curves._forecast import Diagnostics
from metaml.curves._records import FinishedRun, Progress, Stop
from metaml.curves._regression import SequentialRegressor
from metaml.curves._sample_size import RowsNeeded, rows_needed
from metaml.curves._screening import ScreeningConfig, check_sample_losses
from metaml.curves._stopping import STOPPING_RULES, Stopper, make_stopper

__all__ = [
    "STOPPING_RULES",
    "CurveEnsemble",
    "Diagnostics",
    "FinishedRun",
    "Progress",
    "RowsNeeded",
    "ScreeningConfig",
    "SequentialRegressor",
    "Stop",
    "Stopper",
    "check_sample_losses",
    "make_stopper",
    "rows_needed",
]
