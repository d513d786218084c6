"""Mutations of a network's list of blocks, and its features for a surrogate."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from metaml.learners import MAX_BLOCKS
from metaml.neural import GRID_OPERATIONS, Block

Blocks = tuple[Block, ...]


def append_block(blocks: Blocks, operations: Sequence[str]) -> Iterator[Blocks]:
    """Yield each list that has one more block at the end."""
    if len(blocks) == MAX_BLOCKS:
        return
    nodes = range(len(blocks) + 1)
    dense_inputs = [*combinations(nodes, 1), *combinations(nodes, 2)]
    grid_inputs = [
        (index,) for index in nodes if not index or blocks[index - 1].operation in GRID_OPERATIONS
    ]
    for operation in operations:
        for inputs in grid_inputs if operation in GRID_OPERATIONS else dense_inputs:
            yield *blocks, Block(operation, inputs)


def replace_block(blocks: Blocks, operations: Sequence[str]) -> Iterator[Blocks]:
    """Yield each list in which one block has any operation and any inputs."""
    for index in range(len(blocks)):
        for prefix in append_block(blocks[:index], operations):
            yield *prefix, *blocks[index + 1 :]


def remove_blocks(blocks: Blocks) -> Iterator[Blocks]:
    """Yield each list without some of the blocks before the last.

    A block that read a removed block reads that block's first input instead.
    """
    for count in range(1, len(blocks)):
        for removed in combinations(range(1, len(blocks)), count):
            kept: list[Block] = []
            new_indices = [0]
            for index, block in enumerate(blocks, 1):
                if index in removed:
                    new_indices.append(new_indices[block.inputs[0]])
                else:
                    inputs = sorted({new_indices[source] for source in block.inputs})
                    kept.append(Block(block.operation, tuple(inputs)))
                    new_indices.append(len(kept))
            yield tuple(kept)


def compute_block_features(blocks: Blocks, operations: Sequence[str]) -> list[float]:
    """Return features that are counts, so that a surrogate can generalize to larger networks."""
    depths = [0]
    for block in blocks:
        depths.append(1 + max(depths[source] for source in block.inputs))
    used_operations = [block.operation for block in blocks]
    return [
        *map(used_operations.count, operations),
        *(used_operations[-1] == operation for operation in operations),
        len(blocks),
        max(depths),
        depths[-1],
        len(blocks[-1].inputs),
    ]
