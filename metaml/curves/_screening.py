"""Reject a candidate from its losses on small row samples, before it trains on all rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from metaml.curves._ensemble import CurveEnsemble
from metaml.curves._records import Stop


@dataclass(frozen=True)
class ScreeningConfig:
    row_fractions: tuple[float, ...] = (1 / 64, 1 / 32, 1 / 16, 1 / 8)
    walker_count: int = 32
    step_count: int = 36
    min_probability: float = 0.05  # of reaching the loss threshold on all rows

    def compute_sample_sizes(self, row_count: int) -> np.ndarray:
        return (np.array(self.row_fractions) * row_count).astype(int)


def check_sample_losses(
    losses: Sequence[float],
    row_count: int,
    loss_threshold: float,
    seed: int,
    config: ScreeningConfig,
) -> Stop | None:
    """Return a `Stop` if the loss on `row_count` rows is unlikely to reach `loss_threshold`.

    `losses` has an entry for each of `config.row_fractions`.
    """
    curve = CurveEnsemble(
        False, seed, kind="rows", n_walkers=config.walker_count, n_steps=config.step_count
    ).fit(config.compute_sample_sizes(row_count), losses)
    if curve.probability_of_beating(loss_threshold, row_count) >= config.min_probability:
        return None
    return Stop("sample_size", float(curve.predict([row_count])[0]))
