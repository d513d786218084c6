"""Training with early stopping on the validation loss."""

import math

from ._core import Array
from ._fitted_network import FittedNetwork
from ._trainer import Trainer

_MAX_VALIDATION_CHECKS = 24


def train_with_early_stopping(
    trainer: Trainer,
    encoded: Array,
    labels: Array,
    weights: Array,
    patience: int | None = None,
    keep_optimizer_state: bool = False,
) -> tuple[FittedNetwork, dict[int, float]]:
    """Return the network with the lowest validation loss, and the losses by step.

    Validation runs at the end of an epoch, or within epochs if there are only a few. Training stops
    after `patience` consecutive checks without improvement.
    """
    interval = math.ceil(trainer.total_steps / _MAX_VALIDATION_CHECKS)
    if interval >= trainer.steps_per_epoch / 2:
        interval = math.ceil(interval / trainer.steps_per_epoch) * trainer.steps_per_epoch
    best_network, best_loss, checks_since_best = trainer.snapshot(), math.inf, 0
    losses = {}
    while trainer.steps_done < trainer.total_steps and checks_since_best != patience:
        trainer.train(min(interval, trainer.total_steps - trainer.steps_done))
        loss = trainer.loss.evaluate(trainer.predict_outputs(encoded), labels, weights)
        losses[trainer.steps_done] = loss
        checks_since_best += 1
        if loss < best_loss:
            best_network = trainer.snapshot(keep_optimizer_state)
            best_loss = loss
            checks_since_best = 0
    return best_network, losses
