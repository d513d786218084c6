"""The `grown_network` family: networks defined block by block, for progressive search."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ConfigSpace import Categorical, ConfigurationSpace, Float, InCondition, Integer

from metaml._core.trials import Params, Shape
from metaml.data import Columns
from metaml.learners._base import Checkpoint, Learner, TrainingContext
from metaml.learners._neural import (
    DEFAULT_RECIPE,
    MIN_STEPS,
    NeuralNetwork,
    choose_batch_size,
    create_dropout,
    create_weight_decay,
    train_network,
)
from metaml.learners._pipeline import select_learner_params
from metaml.neural import CHOICES, GRID_OPERATIONS, Block, Recipe, build_nodes
from metaml.preprocessing import create_grid_reorderer

MAX_BLOCKS = 5
ABSENT = "none"
GRID_BATCH_SIZE = 64
BLOCK_FIELDS = ("operation", "input", "second_input")


def decode_blocks(params: Params) -> tuple[Block, ...]:
    """Return the blocks that the hyperparameters describe."""
    blocks = []
    for index in range(1, MAX_BLOCKS + 1):
        if (operation := params.get(f"operation_{index}", ABSENT)) != ABSENT:
            first_input: int = params.get(f"input_{index}", 0)
            inputs = {first_input, params.get(f"second_input_{index}", first_input)}
            blocks.append(Block(operation, tuple(sorted(inputs))))
    return tuple(blocks)


def get_shared_params(params: Params) -> Params:
    """Return the hyperparameters that do not describe a block."""
    return {name: value for name, value in params.items() if not name.startswith(BLOCK_FIELDS)}


def encode_blocks(params: Params, blocks: Sequence[Block]) -> Params:
    """Return a copy of `params` that describes `blocks`."""
    params = get_shared_params(params)
    for index, block in enumerate(blocks, 1):
        params[f"operation_{index}"] = block.operation
        if index > 1:
            params[f"input_{index}"] = block.inputs[0]
        if index > 1 and block.operation not in GRID_OPERATIONS:
            params[f"second_input_{index}"] = block.inputs[-1]
    if len(blocks) < MAX_BLOCKS:
        params[f"operation_{len(blocks) + 1}"] = ABSENT
    return params


class GrownNetwork(Learner):
    """Networks of up to five blocks, each with its own operation and inputs.

    Parameters
    ----------
    grid : tuple of int, optional
        `(length,)` if columns form a signal, or `(height, width)` if they form an image in
        row-major order. This adds convolution and pooling to the operations.
    columns : list, optional
        The names of the grid's columns in order, or their indices if `X` has no names.
        By default, all columns.
    """

    name = "grown_network"
    capabilities = NeuralNetwork.capabilities

    def __init__(self, grid: tuple[int, ...] = (), columns: Sequence[Any] | None = None) -> None:
        self.grid = Recipe(grid=grid).grid  # `Recipe` validates it
        self.columns = None if columns is None else list(columns)
        if self.columns is not None and not self.grid:
            raise ValueError("columns names the cells of a grid, so it requires grid.")
        if self.grid:
            self.capabilities = replace(self.capabilities, supports_monotonic_cst=False)

    def __repr__(self) -> str:
        return f"GrownNetwork(grid={self.grid}, columns={self.columns})"

    def space(self) -> ConfigurationSpace:
        space = ConfigurationSpace()
        space.add(
            Integer("width", (16, 256), default=Recipe.width, log=True),
            create_dropout(self.is_regression, 0.5),
            Float("learning_rate", (2e-3, 0.05), default=Recipe.learning_rate, log=True),
            create_weight_decay(self.is_regression, 0.01),
            *(
                Categorical(name, CHOICES[name], default=getattr(Recipe, name))
                for name in ("activation", "numeric_embedding")
            ),
        )
        operations = [*CHOICES["block"], *(GRID_OPERATIONS if self.grid else ())]
        space.add(Categorical("operation_1", operations))
        for index in range(2, MAX_BLOCKS + 1):
            # These weights make every block count equally likely in random samples.
            weights = [len(operations)] + [MAX_BLOCKS + 1 - index] * len(operations)
            operation = Categorical(
                f"operation_{index}", [ABSENT, *operations], default=ABSENT, weights=weights
            )
            first_input, second_input = (
                Categorical(f"{field}_{index}", range(index)) for field in BLOCK_FIELDS[1:]
            )
            space.add(operation, first_input, second_input)
            space.add(
                InCondition(first_input, operation, operations),
                InCondition(second_input, operation, list(CHOICES["block"])),
            )
            if index > 2:
                space.add(InCondition(operation, space[f"operation_{index - 1}"], operations))
        return space

    def bind_columns(self, columns: Columns) -> Learner:
        if not self.grid:
            return self
        grid = create_grid_reorderer(columns.schema, self._find_cell_indices(columns))
        return self.replace_input_requirements(grid=grid)

    def _find_cell_indices(self, columns: Columns) -> list[int]:
        """Return the index of each grid cell among the input columns."""
        indices = {name: index for index, name in enumerate(columns.names)}
        names = list(indices) if self.columns is None else self.columns
        if unknown := [name for name in names if name not in indices]:
            raise ValueError(f"The grid's columns {unknown[:5]} are not among the columns of X.")
        if not len(names) == len(set(names)) == math.prod(self.grid):
            raise ValueError(
                f"grid={self.grid} has {math.prod(self.grid)} cells, but is given "
                f"{len(set(names))} different columns. Name one for each cell in `columns`."
            )
        schema = columns.schema
        numeric_indices = {
            *schema.block.column_indices,
            *(schema.extra_block.column_indices if schema.extra_block else ()),
            *schema.dropped_indices[schema.kinds[schema.dropped_indices] != "identifier"],
        }
        if non_numeric := [name for name in names if indices[name] not in numeric_indices]:
            raise ValueError(f"The grid's columns {non_numeric[:5]} are not numeric.")
        return [indices[name] for name in names]

    def estimate_min_seconds(self, params: Params, shape: Shape) -> float:
        return self._estimate_training_seconds(params, shape, MIN_STEPS)

    def estimate_seconds(self, params: Params, shape: Shape) -> float:
        return self._estimate_training_seconds(
            params, shape, DEFAULT_RECIPE.compute_step_count(shape.row_count)
        )

    def _estimate_training_seconds(self, params: Params, shape: Shape, step_count: float) -> float:
        recipe = self._build_recipe(params, shape.row_count)
        column_count = max(shape.column_count - recipe.grid_cell_count, 0)
        input_size = recipe.grid_cell_count + column_count * (
            1 if recipe.numeric_embedding == "none" else 3
        )
        nodes = build_nodes(recipe, input_size)
        multiplication_count = sum(
            node.multiplication_count + node.output_size * shape.output_count for node in nodes
        )
        activation_count = input_size + sum(node.output_size for node in nodes)
        step_seconds = 1e-4 * (1 + len(nodes)) + recipe.batch_size * (
            multiplication_count * 1e-10 + activation_count * 4e-9
        )
        return 0.002 + shape.row_count * shape.column_count * 1.5e-8 + step_count * step_seconds

    def train(self, params: Params, task: TrainingContext) -> Iterator[Checkpoint]:
        return train_network(self._build_recipe(params, len(task.train)), 1.0, task)

    def _build_recipe(self, params: Params, row_count: int) -> Recipe:
        return Recipe(
            **select_learner_params(get_shared_params(params), self.task_type),
            blocks=decode_blocks(params),
            grid=self.grid,
            batch_size=GRID_BATCH_SIZE if self.grid else choose_batch_size(row_count),
        )
