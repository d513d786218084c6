"""Mini-batch training that can stop and resume at any step."""

import math
from collections.abc import Sequence
from operator import attrgetter

import numpy as np
from numpy.typing import ArrayLike

from metaml._core.validation import check_sample_weight

from ._architecture import OUTPUT_LAYER_NAME, Architecture
from ._constants import DEFAULT_CONSTANTS
from ._containers import Sequential
from ._core import Array, Workspace
from ._encoder import Encoder
from ._fitted_network import FittedNetwork, check_classification, predict_in_chunks
from ._loss import create_loss
from ._monotonic import WeightBounds
from ._network import Network
from ._optimizers import OPTIMIZERS
from ._output import RegressionOutput
from ._recipe import Recipe, check_count, check_fraction

_AVERAGING_INTERVAL = 4
_MAX_OUTPUT = 1e8
_get_optimizer_settings = attrgetter("optimizer", "beta1", "beta2")


class DivergedError(ArithmeticError):
    """Training diverged. The message gives the cause, the step and the learning rate."""


class Trainer:
    """Trains one network, any number of steps at a time.

    The result does not depend on how the steps are divided among calls of `train`, or on
    pickling the trainer between calls.

    Parameters
    ----------
    recipe : Recipe
    numbers : float array of shape (rows, numeric columns)
        Unscaled, with NaN for a missing value.
    categories : integer array of shape (rows, categorical columns)
        Codes from 0, with -1 for a missing or unseen level.
    level_counts : sequence of int
        The number of levels of each categorical column.
    labels : array of shape (rows,)
        Integers from 0 to `n_classes` - 1, of which some may be absent. For regression, numbers
        with a standard deviation of about 1.
    n_classes : int, default=0
        0 for regression.
    sample_weight : array of shape (rows,), optional
    seed : int
    loss : str, default="log_loss"
        For regression "squared_error" or "absolute_error", or for non-negative labels "poisson" or
        "tweedie". Predictions are then clipped to the range of the labels, widened by a tenth.
    start : FittedNetwork, optional
        A pretrained network for the same columns. Its input scaling is reused. So are the weights
        of each layer that has the same position and shape under `recipe`, with their optimizer
        state if `start` has one. New and reshaped layers are initialized randomly.
    same_classes : bool, default=True
        False if the labels have another meaning in `start`, whose output layer is then not reused.
    renewal : float, default=0
        The fraction of each reused weight to replace with a newly initialized one, so that a
        converged network can adapt (shrink and perturb; Ash and Adams 2020).
    adapted_layers : int, optional
        Train only this many layers, counted from the output. The others are frozen.
    directions : sequence of int, optional
        Monotonic constraints on the first numeric columns: 1 if the prediction (for two classes,
        the second's probability) must never decrease with a column, -1 if it must never increase.
        `recipe` must then have no normalization, SiLU, highway block or grid.

    Attributes
    ----------
    loss : TrainingLoss
    steps_per_epoch, steps_done : int
    total_steps : int
        The number of steps that the learning rate schedule spans. It may be set at any time.
    """

    def __init__(
        self,
        recipe: Recipe,
        numbers: Array,
        categories: Array,
        level_counts: Sequence[int],
        labels: Array,
        n_classes: int = 0,
        sample_weight: ArrayLike | None = None,
        seed: int = 0,
        *,
        loss: str = "log_loss",
        start: FittedNetwork | None = None,
        same_classes: bool = True,
        renewal: float = 0.0,
        adapted_layers: int | None = None,
        directions: ArrayLike = (),
    ) -> None:
        check_count("adapted_layers", adapted_layers, optional=True)
        check_fraction("renewal", renewal)
        _check_label_count(labels, len(numbers))
        weights = check_sample_weight(sample_weight, len(labels))
        if not weights.all():
            numbers, categories, labels, weights = (
                array[weights > 0] for array in (numbers, categories, labels, weights)
            )
        self.recipe = recipe
        self.n_classes = n_classes
        self.steps_per_epoch = math.ceil(len(labels) / recipe.batch_size)
        self.total_steps = recipe.compute_step_count(len(labels))

        self._rng = np.random.default_rng(seed)
        self._encoder = (
            start.encoder if start else Encoder.fit(recipe, numbers, categories, level_counts)
        )
        if start and start.recipe.grid != recipe.grid:
            raise ValueError(
                f"grid must be {start.recipe.grid}, as in start, but is {recipe.grid}."
            )
        constants = start.constants if start else DEFAULT_CONSTANTS
        self._architecture = Architecture(recipe, self._encoder, constants)
        self._inputs = self.encode(numbers, categories)
        self.loss = create_loss(
            loss, labels, n_classes, weights / weights.mean(), recipe.label_smoothing
        )
        self._regression_output = self.loss.fit_regression_output()
        layers = self._build_layers()
        self._network = Network(layers).initialize(self._rng)
        self._optimizer = OPTIMIZERS[recipe.optimizer](
            self._network, recipe.beta1, recipe.beta2, recipe.weight_decay
        )
        self._bounds = None
        if np.size(directions):
            self._bounds = WeightBounds(
                self._network, self._encoder, np.asarray(directions), self.loss.output_size
            )
            self._bounds.shrink_initial_weights(self._network)
        if start:
            self._load_pretrained_weights(start, same_classes, renewal)
        self._project_weights()
        self._frozen, self._trainable = layers.split_frozen(adapted_layers)
        self._optimizer.freeze(list(self._frozen.iterate_parameters()))
        self._averaged_network = (
            Network(self._build_layers()) if recipe.averaging else self._network
        )
        self._averaged_network.weights[:] = self._network.weights
        self._workspace = Workspace(np.float32, self._rng)
        self._frozen_workspace = Workspace(np.float32)
        self._batches = np.empty((0, 0), np.intp)

    @property
    def steps_done(self) -> int:
        return self._optimizer.steps

    @property
    def learning_rate(self) -> float:
        """The rate of the next step. After `total_steps` it keeps the last step's progress."""
        total = max(self.total_steps, 1)
        progress = (min(self.steps_done, total - 1) + 0.5) / total
        epoch = self.steps_done // self.steps_per_epoch
        return self.recipe.compute_learning_rate(epoch, progress)

    def train(self, n_steps: int) -> None:
        """Run `n_steps` more mini-batch steps, or raise `DivergedError`."""
        with np.errstate(all="ignore"):
            for _ in range(n_steps):
                self._run_step()
        if not np.isfinite(self._network.weights).all():
            raise self._create_diverged_error("the weights are no longer finite")

    def encode(self, numbers: Array, categories: Array) -> Array:
        """Encode rows once, for repeated calls of `predict_proba` or `predict_outputs`."""
        self._encoder.check_inputs(numbers, categories)
        return self._encoder.transform(numbers, categories, np.float32)

    def predict_proba(self, encoded: Array) -> Array:
        """Return float32 probabilities of shape (rows, classes), as `snapshot` would give."""
        check_classification(self.n_classes)
        return self.predict_outputs(encoded)

    def predict_outputs(self, encoded: Array) -> Array:
        """Return the probabilities, or for regression the predictions of shape (rows, 1)."""
        with np.errstate(all="ignore"):
            predictions = predict_in_chunks(
                self._averaged_network,
                encoded.__getitem__,
                len(encoded),
                self.n_classes,
                self._architecture,
                self._regression_output,
            )
        if np.isnan(predictions).any():
            raise self._create_diverged_error("the predictions are no longer finite")
        return predictions

    def snapshot(self, optimizer_state: bool = False) -> FittedNetwork:
        """Return a copy of the current network, which further training does not change."""
        weights = self._averaged_network.weights.copy()
        state = self._optimizer.get_state() if optimizer_state else None
        constants = self._architecture.constants
        return FittedNetwork(
            self.recipe,
            self._encoder,
            self.n_classes,
            weights,
            state,
            constants,
            self._regression_output,
        )

    def _build_layers(self) -> Sequential:
        return self._architecture.build_layers(
            self.loss.output_size, self.loss.compute_output_bias()
        )

    def _load_pretrained_weights(
        self, start: FittedNetwork, same_classes: bool, renewal: float
    ) -> None:
        output, start_output = self._regression_output, start.regression_output
        reuses_output = same_classes and _get_link(output) == _get_link(start_output)
        if reuses_output and output and start_output:
            self._regression_output = output.extend_bounds(start_output)
        slice_pairs = self._network.match_parameters(
            start.network, excluded_layer=None if reuses_output else OUTPUT_LAYER_NAME
        )
        for destination, source in slice_pairs:
            self._network.weights[destination] *= renewal
            self._network.weights[destination] += (1 - renewal) * start.weights[source]
        # Moments are valid only for the same optimizer and decay rates.
        if start.optimizer_state and _get_optimizer_settings(
            start.recipe
        ) == _get_optimizer_settings(self.recipe):
            self._optimizer.restore(start.optimizer_state, slice_pairs)

    def _run_step(self) -> None:
        workspace, root = self._workspace, self._trainable
        rows = self._get_next_batch_rows()
        batch = workspace.get_buffer(None, "batch", (len(rows), self._inputs.shape[1]))
        self._inputs.take(rows, axis=0, out=batch, mode="clip")  # mode="raise" copies twice
        workspace.targets = self.loss.build_targets(rows, workspace)
        outputs = root.forward(self._frozen.forward(batch.T, self._frozen_workspace), workspace)
        magnitude = outputs.max() if self.n_classes else np.abs(outputs).max()
        if not magnitude < _MAX_OUTPUT:
            name = "logits" if self.n_classes else "outputs"
            raise self._create_diverged_error(f"the {name} reached {magnitude:.3g}")
        root.backward_to_parameters(
            self.loss.compute_gradient(outputs, workspace.targets), workspace
        )
        self._optimizer.step(self.learning_rate)
        self._project_weights()
        if self.recipe.averaging:
            self._update_average()

    def _project_weights(self) -> None:
        if self._bounds:
            self._bounds.project(self._network.weights)

    def _get_next_batch_rows(self) -> Array:
        batch_index = self.steps_done % self.steps_per_epoch
        if batch_index == 0:
            # Batches of equal size reuse their buffers, so a few rows repeat to fill the last one.
            order = self._rng.permutation(len(self._inputs))
            size = math.ceil(len(order) / self.steps_per_epoch)
            self._batches = np.resize(order, (self.steps_per_epoch, size))
        return self._batches[batch_index]

    def _update_average(self) -> None:
        """Update the moving average of the weights, over `recipe.averaging` of the steps so far."""
        window = self.recipe.averaging * self.steps_done
        average, weights = self._averaged_network.weights, self._network.weights
        if window <= _AVERAGING_INTERVAL:
            np.copyto(average, weights)
        elif self.steps_done % _AVERAGING_INTERVAL == 0:
            average -= weights
            average *= 1 - _AVERAGING_INTERVAL / window
            average += weights

    def _create_diverged_error(self, cause: str) -> DivergedError:
        return DivergedError(
            f"Training diverged after {self.steps_done} steps: {cause}. Lower learning_rate "
            f"(now {self.recipe.learning_rate:g}, with optimizer {self.recipe.optimizer!r})."
        )


def _get_link(output: RegressionOutput | None) -> str:
    return "softmax" if output is None else "log" if output.uses_log_link else "identity"


def _check_label_count(labels: Array, row_count: int) -> None:
    if row_count == 0 or labels.shape != (row_count,):
        raise ValueError(
            f"Training requires one or more rows with a label each, but has {row_count} rows "
            f"and labels of shape {labels.shape}."
        )
