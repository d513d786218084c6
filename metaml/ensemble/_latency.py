"""Keep an ensemble within a latency limit. `latencies` are one model's seconds for one row."""

from collections.abc import Sequence

import numpy as np

from metaml.ensemble._fitted import Member


def select_within_latency(
    weights: np.ndarray,
    losses: np.ndarray,
    latencies: np.ndarray,
    max_seconds: float,
    spare_fraction: float,
) -> np.ndarray:
    """Select models by descending weight, then ascending loss, while they fit in `max_seconds`."""
    selected: list[int] = []
    for index in np.lexsort((losses, -weights)):
        # A model with no weight must not take the time that a member's other folds could use.
        limit = max_seconds if weights[index] or not selected else spare_fraction * max_seconds
        if latencies[[*selected, index]].sum() <= limit:
            selected.append(index)
    return np.sort(selected or [int(latencies.argmin())])


def prune_to_latency(
    members: Sequence[Member], latencies: np.ndarray, max_seconds: float
) -> list[Member]:
    """Keep one model of each member, and add those that reduce variance most per second."""
    counts = np.ones(len(members), dtype=int)
    sizes = np.array([len(member.pipelines) for member in members])
    variances = np.array([member.influence for member in members]) ** 2
    while (can_grow := (counts < sizes) & (counts @ latencies + latencies <= max_seconds)).any():
        gains = variances / (counts * (counts + 1) * latencies)
        counts[np.argmax(np.where(can_grow, gains, -1))] += 1
    return [member.limit_pipelines(count) for member, count in zip(members, counts, strict=True)]
