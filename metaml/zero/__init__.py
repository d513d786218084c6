"""AutoML-Zero (Real et al., 2020): learning algorithms evolved from basic operations."""

from ._classifier import EvolvedClassifier
from ._discoveries import load_discoveries, save_discoveries
from ._predictor import EvolvedPredictor
from ._program import Instruction, Program
from ._search import Evolution, Record, evolve, warm_up
from ._settings import OPERATION_NAMES, Settings
from ._simplify import simplify
from ._tasks import Tasks, evaluate, linear_regression_tasks

__all__ = [
    "OPERATION_NAMES",
    "Evolution",
    "EvolvedClassifier",
    "EvolvedPredictor",
    "Instruction",
    "Program",
    "Record",
    "Settings",
    "Tasks",
    "evaluate",
    "evolve",
    "linear_regression_tasks",
    "load_discoveries",
    "save_discoveries",
    "simplify",
    "warm_up",
]
