"""Meta-learning of initial weights across related tasks with Reptile (Nichol et al. 2018)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ._core import Array
from ._fitted_network import FittedNetwork
from ._recipe import Recipe, check_count
from ._trainer import Trainer

# The interpolation factor toward a task's weights in the first round. It decays linearly to zero.
_INITIAL_META_STEP_SIZE = 0.03


class TaskData(NamedTuple):
    numbers: Array
    categories: Array
    labels: Array


def run_reptile(
    recipe: Recipe,
    tasks: Sequence[TaskData],
    level_counts: Sequence[int],
    n_classes: int,
    *,
    loss: str,
    rounds: int,
    steps: int,
    seed: int,
) -> FittedNetwork:
    """Return the meta-learned network.

    Each round trains a copy on one task for `steps` steps, and moves the weights toward the copy's.
    """
    check_count("rounds", rounds)
    check_count("steps", steps)
    rng = np.random.default_rng(seed)
    numbers, categories, labels = map(np.concatenate, zip(*tasks, strict=True))
    start = Trainer(
        recipe, numbers, categories, level_counts, labels, n_classes, seed=seed, loss=loss
    ).snapshot()
    inner_recipe = replace(recipe, schedule="constant", averaging=0.0, beta1=0.0)
    for round_index in range(rounds):
        task = tasks[int(rng.integers(len(tasks)))]
        rows = rng.permutation(len(task.labels))[: steps * recipe.batch_size]
        trainer = Trainer(
            inner_recipe,
            task.numbers[rows],
            task.categories[rows],
            level_counts,
            task.labels[rows],
            n_classes,
            seed=int(rng.integers(2**63)),
            loss=loss,
            start=start,
        )
        trainer.train(steps)
        # The optimizer moments are kept between rounds. After a reset, Adam would move every weight
        # by the same amount, whatever its gradient.
        adapted = trainer.snapshot(optimizer_state=True)
        update = (
            _INITIAL_META_STEP_SIZE * (1 - round_index / rounds) * (adapted.weights - start.weights)
        )
        start = replace(adapted, weights=start.weights + update)
    return replace(start, recipe=recipe, optimizer_state=None)
