"""The hyperparameters of a network and of its training."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, NamedTuple

from ._layers import ACTIVATIONS
from ._optimizers import OPTIMIZERS
from ._schedules import SCHEDULES, ScheduleConfig

CHOICES: dict[str, tuple[str, ...]] = {
    "block": ("dense", "residual", "highway", "parallel"),
    "activation": tuple(ACTIVATIONS),
    "normalization": ("none", "batch", "layer"),
    "scaling": ("robust", "standard"),
    "numeric_embedding": ("none", "periodic", "piecewise"),
    "augmentation": ("none", "noise", "mixup"),
    "optimizer": tuple(OPTIMIZERS),
    "schedule": tuple(SCHEDULES),
}
GRID_OPERATIONS = ("convolution_3", "convolution_5", "max_pooling", "average_pooling")


@dataclass(frozen=True)
class Block:
    """An `operation` on `inputs`, where 0 is the input table and n the output of the nth block."""

    operation: str
    inputs: tuple[int, ...] = (0,)


@dataclass(frozen=True)
class Recipe:
    """The hyperparameters of a network and its training. docs/neural.md describes each field."""

    width: int = 128
    depth: int = 2
    block: str = "dense"
    activation: str = "relu"
    normalization: str = "none"
    dropout: float = 0.1
    blocks: tuple[Block, ...] = ()
    grid: tuple[int, ...] = ()

    scaling: str = "robust"
    numeric_embedding: str = "piecewise"
    embedding_basis: int = 16
    embedding_width: int = 2
    frequency: float = 0.2
    category_width: int = 8
    embedding_rate: float = 1.0
    scale_rate: float = 6.0

    augmentation: str = "none"
    augmentation_strength: float = 0.1
    label_smoothing: float = 0.0

    optimizer: str = "adam"
    learning_rate: float = 0.015
    beta1: float = 0.9
    beta2: float = 0.95
    weight_decay: float = 0.3
    averaging: float = 0.1
    batch_size: int = 128
    epochs: int | None = None

    schedule: str = "cosine"
    warmup: float = 0.05
    decay: float | None = None
    stairs: tuple[tuple[int, float], ...] = ()

    def __post_init__(self) -> None:
        for name, rule in _RULES.items():
            _check_value(name, getattr(self, name), rule)
        if self.schedule == "exponential" and (self.decay or 0) > 1:
            raise ValueError(f"decay must be at most 1 for this schedule, but is {self.decay!r}.")
        for index, block in enumerate(self.blocks, 1):
            self._check_block(index, block)

    def _check_block(self, index: int, block: Block) -> None:
        operations = CHOICES["block"] + (GRID_OPERATIONS if self.grid else ())
        if block.operation not in operations:
            raise ValueError(
                f"The operation of block {index} must be one of {operations}, but is "
                f"{block.operation!r}. Convolution and pooling need a grid."
            )
        max_input_count = 1 if block.operation in GRID_OPERATIONS else index
        if not (
            0 < len(block.inputs) <= max_input_count and set(block.inputs) <= set(range(index))
        ):
            raise ValueError(
                f"The inputs of block {index} must be 1 to {max_input_count} indices "
                f"below {index}, but are {block.inputs!r}."
            )

    @property
    def grid_cell_count(self) -> int:
        return math.prod(self.grid) if self.grid else 0

    def compute_learning_rate(self, epoch: int, progress: float) -> float:
        """Return the scheduled rate. `epoch` counts from 0, and `progress` runs from 0 to 1."""
        config = ScheduleConfig(self.learning_rate, self.warmup, self.decay, self.stairs)
        return float(SCHEDULES[self.schedule](config, epoch, progress))

    def compute_step_count(self, row_count: int) -> int:
        """Return the number of training steps: from `epochs` if set, else 12·√`row_count`."""
        if self.epochs is not None:
            return self.epochs * math.ceil(row_count / self.batch_size)
        return round(12 * math.sqrt(row_count))


def _is_staircase(stairs: Any) -> bool:
    try:
        epochs = [epoch for epoch, rate in stairs if 0 < rate < math.inf]
        is_increasing = all(a < b for a, b in pairwise(epochs))
    except (TypeError, ValueError):
        return False
    return len(epochs) == len(stairs) and is_increasing and epochs[:1] in ([], [0])


class _Rule(NamedTuple):
    description: str
    is_valid: Callable[[Any], bool]


_COUNT = _Rule(
    "an integer of 1 or more", lambda value: isinstance(value, Integral) and int(value) >= 1
)
_POSITIVE = _Rule(
    "a positive number", lambda value: isinstance(value, Real) and 0 < float(value) < math.inf
)
_NON_NEGATIVE = _Rule(
    "zero or a positive number", lambda value: value == 0 or _POSITIVE.is_valid(value)
)
_FRACTION = _Rule(
    "at least 0 and below 1", lambda value: _NON_NEGATIVE.is_valid(value) and value < 1
)


def _allow_none(rule: _Rule) -> _Rule:
    return _Rule(f"None or {rule.description}", lambda value: value is None or rule.is_valid(value))


def _check_value(name: str, value: Any, rule: _Rule) -> None:
    if not rule.is_valid(value):
        raise ValueError(f"{name} must be {rule.description}, but is {value!r}.")


def check_count(name: str, value: Any, optional: bool = False) -> None:
    _check_value(name, value, _allow_none(_COUNT) if optional else _COUNT)


def check_fraction(name: str, value: Any) -> None:
    _check_value(name, value, _FRACTION)


_RULES: dict[str, _Rule] = {
    **{name: _Rule(f"one of {options}", options.__contains__) for name, options in CHOICES.items()},
    **dict.fromkeys(("width", "depth", "batch_size"), _COUNT),
    **dict.fromkeys(("embedding_basis", "embedding_width", "category_width"), _COUNT),
    **dict.fromkeys(("learning_rate", "frequency", "embedding_rate"), _POSITIVE),
    **dict.fromkeys(("weight_decay", "scale_rate", "augmentation_strength"), _NON_NEGATIVE),
    **dict.fromkeys(("dropout", "label_smoothing", "beta1", "beta2"), _FRACTION),
    **dict.fromkeys(("averaging", "warmup"), _FRACTION),
    "blocks": _Rule(
        "a tuple of Block",
        lambda value: isinstance(value, tuple) and all(isinstance(block, Block) for block in value),
    ),
    "grid": _Rule(
        "(length,) or (height, width) in positive integers",
        lambda value: (
            isinstance(value, tuple) and len(value) <= 2 and all(map(_COUNT.is_valid, value))
        ),
    ),
    "epochs": _allow_none(_COUNT),
    "decay": _allow_none(_POSITIVE),
    "stairs": _Rule(
        "pairs (first epoch, positive rate) with epochs increasing from 0", _is_staircase
    ),
}

# Dropout adds variance to a numeric output, which costs accuracy on targets with little noise.
REGRESSION_RECIPE = Recipe(dropout=0.0, weight_decay=0.15)
