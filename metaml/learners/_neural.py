"""The `neural_network` family, and the training loop that it shares with `grown_network`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from ConfigSpace import (
    Beta,
    Categorical,
    ConfigurationSpace,
    EqualsCondition,
    Float,
    InCondition,
    Integer,
)
from ConfigSpace.hyperparameters import Hyperparameter

from metaml._core.trials import Curve, Params, Shape
from metaml.data import Table
from metaml.learners._base import ALL_TASKS, Capabilities, Checkpoint, Learner, TrainingContext
from metaml.neural import (
    CHOICES,
    REGRESSION_RECIPE,
    FittedNetwork,
    Recipe,
    Trainer,
    make_recipe_monotonic,
)
from metaml.preprocessing import InputRequirements

DEFAULT_RECIPE = Recipe()
CHECKPOINT_COUNT = 14
MIN_STEPS, MAX_STEP_MULTIPLIER = 60, 100.0
SGD_RATE_FACTOR = 20
# Regression needs a precise fit, which the other optimizers do not reach in a few hundred steps.
REGRESSION_OPTIMIZERS = ("adam", "rmsprop")
MAX_REGRESSION_DROPOUT = 0.3
# The number of training steps between checks of the deadline.
DEADLINE_CHECK_INTERVAL = 8
# Fractions of the learning rate and of the step count, for fine-tuning a trained network.
FINE_TUNING_LEARNING_RATE_FACTOR, FINE_TUNING_STEP_FRACTION = 0.5, 0.25
# `Trainer.renewal` for a network that starts from one with different blocks.
REINITIALIZATION_FRACTION = 0.3


@dataclass(frozen=True)
class NetworkPredictor:
    """A fitted network as the predictor of a pipeline."""

    network: FittedNetwork

    @property
    def cost(self) -> float:
        return 600 + 0.047 * self.network.weights.size

    def predict_proba(self, table: Table) -> np.ndarray:
        return self.network.predict_proba(table.numbers, table.categories)

    def predict(self, table: Table) -> np.ndarray:
        return self.network.predict_outputs(table.numbers, table.categories)


def _create_categorical(
    name: str, default_weight: int = 1, options: tuple[str, ...] | None = None
) -> Hyperparameter:
    """Return a hyperparameter for the string field `name` of `Recipe`.

    Its default is sampled `default_weight` times as often as each other option.
    """
    default, options = getattr(Recipe, name), options or CHOICES[name]
    weights = [default_weight if option == default else 1 for option in options]
    return Categorical(name, options, default=default, weights=weights)


def create_dropout(is_regression: bool, classification_maximum: float) -> Hyperparameter:
    if is_regression:
        return Float("dropout", (0.0, MAX_REGRESSION_DROPOUT), default=REGRESSION_RECIPE.dropout)
    return Float("dropout", (0.0, classification_maximum), default=Recipe.dropout)


def create_weight_decay(is_regression: bool, minimum: float) -> Hyperparameter:
    default = (REGRESSION_RECIPE if is_regression else Recipe).weight_decay
    return Float("weight_decay", (minimum, 3.0), default=default, log=True)


def choose_batch_size(row_count: int) -> int:
    return 64 if row_count < 500 else 128 if row_count < 5000 else 256


def _build_recipe(params: Params, row_count: int) -> Recipe:
    options = {name: value for name, value in params.items() if name != "duration"}
    options["scaling"] = options.pop("input_scaling")
    if params["numeric_embedding"] == "periodic":
        options |= {"embedding_basis": 8, "embedding_width": 3}
    if params["optimizer"] in ("sgd", "momentum"):
        # These optimizers do not normalize the gradient, so they need a much higher rate.
        options["learning_rate"] *= SGD_RATE_FACTOR
        options["weight_decay"] /= SGD_RATE_FACTOR
    return Recipe(**options, batch_size=choose_batch_size(row_count))


class NeuralNetwork(Learner):
    """Feedforward networks of up to four hidden blocks of one type."""

    name = "neural_network"
    capabilities = Capabilities(
        InputRequirements(
            supports_categories=True,
            supports_missing=True,
            requires_scaling=False,
            supports_log_link=True,
        ),
        is_annealed=True,
        supports_resuming=True,
        tasks=ALL_TASKS,
        supports_monotonic_cst=True,
    )

    def space(self) -> ConfigurationSpace:
        embedding = _create_categorical("numeric_embedding")
        augmentation = _create_categorical("augmentation", 2)
        frequency = Float("frequency", (0.02, 20.0), default=Recipe.frequency, log=True)
        strength = Float("augmentation_strength", (0.02, 1.0), default=0.1, log=True)
        space = ConfigurationSpace()
        space.add(
            Integer("width", (16, 512), default=Recipe.width, log=True),
            Integer("depth", (1, 4), default=Recipe.depth),
            create_dropout(self.is_regression, 0.6),
            Float("learning_rate", (1e-3, 0.1), default=Recipe.learning_rate, log=True),
            create_weight_decay(self.is_regression, 1e-3),
            # The number of steps, as a multiple of the default for the number of rows.
            Float(
                "duration",
                (0.1, MAX_STEP_MULTIPLIER),
                distribution=Beta(2, 5),
                default=1.0,
                log=True,
            ),
            Float("embedding_rate", (0.3, 5.0), default=Recipe.embedding_rate, log=True),
            *(_create_categorical(name, 3) for name in ("block", "activation", "normalization")),
            _create_categorical(
                "optimizer", 12, REGRESSION_OPTIMIZERS if self.is_regression else None
            ),
            _create_categorical("schedule", 12),
            Categorical("input_scaling", CHOICES["scaling"], default=Recipe.scaling),
            embedding,
            frequency,
            augmentation,
            strength,
            EqualsCondition(frequency, embedding, "periodic"),
            InCondition(strength, augmentation, ["noise", "mixup"]),
        )
        return space

    def extend_training_params(self, params: Params, curve: Curve, factor: float) -> Params:
        if not curve.is_improving:
            return {}  # the validation loss had stopped improving
        return {"duration": min(params["duration"] * factor, MAX_STEP_MULTIPLIER)}

    def estimate_min_seconds(self, params: Params, shape: Shape) -> float:
        return self._estimate_training_seconds(params, shape, MIN_STEPS)

    def estimate_seconds(self, params: Params, shape: Shape) -> float:
        return self._estimate_training_seconds(
            params, shape, params["duration"] * DEFAULT_RECIPE.compute_step_count(shape.row_count)
        )

    def _estimate_training_seconds(self, params: Params, shape: Shape, step_count: float) -> float:
        width, has_embedding = params["width"], params["numeric_embedding"] != "none"
        input_size = shape.column_count * (3 if has_embedding else 1)
        layer_count = (params["depth"] - 1) * (1 if params["block"] == "dense" else 2)
        weight_count = width * (input_size + width * layer_count + shape.output_count)
        activation_count = (
            width * params["depth"] + shape.output_count + (6 * input_size if has_embedding else 0)
        )
        step_seconds = (
            2e-4
            + weight_count * 3e-9
            + choose_batch_size(shape.row_count) * (weight_count * 6e-11 + activation_count * 2e-9)
        )
        return 0.002 + shape.row_count * shape.column_count * 1.5e-8 + step_count * step_seconds

    def train(self, params: Params, task: TrainingContext) -> Iterator[Checkpoint]:
        return train_network(_build_recipe(params, len(task.train)), params["duration"], task)


def train_network(recipe: Recipe, duration: float, task: TrainingContext) -> Iterator[Checkpoint]:
    """Train for `duration` times the default number of steps, and yield checkpoints.

    If `task.initial_predictor` has the same blocks, it is the first checkpoint and is fine-tuned.
    """
    train, table = task.train, task.train.table
    if train.constraints:
        recipe = make_recipe_monotonic(recipe)
    start = (
        task.initial_predictor.network
        if isinstance(task.initial_predictor, NetworkPredictor)
        else None
    )
    is_fine_tuning = start is not None and start.recipe.blocks == recipe.blocks
    if is_fine_tuning:
        recipe = replace(
            recipe, learning_rate=FINE_TUNING_LEARNING_RATE_FACTOR * recipe.learning_rate
        )
        duration *= FINE_TUNING_STEP_FRACTION
    trainer = Trainer(
        recipe,
        table.numbers,
        table.categories,
        table.level_counts,
        train.labels,
        train.n_classes,
        train.weights,
        task.seed,
        loss=train.loss,
        start=start,
        renewal=0.0 if is_fine_tuning else REINITIALIZATION_FRACTION,
        directions=train.directions,
    )
    max_steps: int = task.refit_params.get(
        "horizon", max(CHECKPOINT_COUNT, round(trainer.total_steps * duration))
    )
    last_step: int = task.refit_params.get("step", max_steps)
    trainer.total_steps = max_steps
    validation_inputs = None
    if task.valid is not None:
        validation_inputs = trainer.encode(task.valid.numbers, task.valid.categories)

    def create_checkpoint() -> Checkpoint:
        return Checkpoint(
            partial(NetworkPredictor, trainer.snapshot(task.stores_optimizer_state)),
            None if validation_inputs is None else trainer.predict_outputs(validation_inputs),
            step=max(trainer.steps_done, 1),  # learning curves begin at 1
            horizon=trainer.total_steps,
            settled={"step": trainer.steps_done, "horizon": trainer.total_steps},
        )

    if is_fine_tuning:
        yield create_checkpoint()
    # Validation on many rows must not take longer than the training between two checkpoints.
    min_interval = 0 if validation_inputs is None else len(validation_inputs) // 256
    while (steps_done := trainer.steps_done) < min(last_step, trainer.total_steps):
        # Shorten the schedule to the remaining time, so that the learning rate still anneals.
        remaining_steps = 0.92 * task.deadline.estimate_remaining_steps(steps_done)
        if steps_done < 0.8 * trainer.total_steps:
            trainer.total_steps = int(min(max_steps, steps_done + 1 + remaining_steps))
        # On noisy data the best loss comes early, so early checkpoints are closer together.
        interval = min(trainer.total_steps // CHECKPOINT_COUNT, steps_done // 2)
        interval = max(interval, min_interval, 1) if steps_done else DEADLINE_CHECK_INTERVAL
        next_checkpoint_step = min(steps_done + interval, last_step, trainer.total_steps)
        while trainer.steps_done < next_checkpoint_step:
            trainer.train(min(DEADLINE_CHECK_INTERVAL, next_checkpoint_step - trainer.steps_done))
            if task.deadline.is_expired:
                break
        if (
            not steps_done
            and next_checkpoint_step < min(last_step, trainer.total_steps)
            and not task.deadline.is_expired
        ):
            continue  # the first steps only measure the time per step
        yield create_checkpoint()
