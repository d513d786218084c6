"""Learning rate schedules. `epoch` counts from 0, and `progress` runs from 0 to 1."""

import math
from collections.abc import Callable
from typing import NamedTuple


class ScheduleConfig(NamedTuple):
    """The fields of a recipe that the schedules read."""

    learning_rate: float
    warmup: float
    decay: float | None
    stairs: tuple[tuple[int, float], ...]


def _compute_constant_rate(config: ScheduleConfig, epoch: int, progress: float) -> float:
    return config.learning_rate


def _compute_inverse_time_rate(config: ScheduleConfig, epoch: int, progress: float) -> float:
    return config.learning_rate / (1 + (config.decay or 0.1) * epoch)


def _compute_exponential_rate(config: ScheduleConfig, epoch: int, progress: float) -> float:
    return config.learning_rate * (config.decay or 0.95) ** epoch


def _compute_inverse_sqrt_rate(config: ScheduleConfig, epoch: int, progress: float) -> float:
    return config.learning_rate * (config.decay or 1.0) / math.sqrt(epoch + 1)


def _compute_staircase_rate(config: ScheduleConfig, epoch: int, progress: float) -> float:
    if not config.stairs:
        return config.learning_rate * 0.1 ** ((progress >= 0.6) + (progress >= 0.85))
    return next(rate for first_epoch, rate in reversed(config.stairs) if first_epoch <= epoch)


def _compute_cosine_rate(config: ScheduleConfig, epoch: int, progress: float) -> float:
    if progress < config.warmup:
        return config.learning_rate * progress / config.warmup
    angle = math.pi * (progress - config.warmup) / (1 - config.warmup)
    return config.learning_rate * (1 + math.cos(angle)) / 2


def _compute_cyclic_rate(config: ScheduleConfig, epoch: int, progress: float) -> float:
    return config.learning_rate * (1 - math.cos(2 * math.pi * math.log2(1 + 15 * progress))) / 2


SCHEDULES: dict[str, Callable[[ScheduleConfig, int, float], float]] = {
    "constant": _compute_constant_rate,
    "inverse_time": _compute_inverse_time_rate,
    "exponential": _compute_exponential_rate,
    "inverse_sqrt": _compute_inverse_sqrt_rate,
    "staircase": _compute_staircase_rate,
    "cosine": _compute_cosine_rate,
    "cyclic": _compute_cyclic_rate,
}
