"""The counterpart of `Table` in a graph."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from metaml.export._graph import Value


@dataclass(frozen=True)
class GraphTable:
    numbers: Value  # float32
    categories: Value  # int64; -1 is missing or unseen
    level_counts: tuple[int, ...]
    sparse: Value  # float32, and dense in ONNX; it may have no columns
    # A wide one-hot block after `sparse`, as each category's column in that block, or -1.
    one_hot_indices: Value | None = None

    def with_numbers(self, *blocks: Value) -> Self:
        return replace(self, numbers=np.hstack(blocks, dtype=np.float32))

    def with_categories(self, indices: np.ndarray | list[int]) -> Self:
        counts = tuple(self.level_counts[index] for index in indices)
        return replace(self, categories=self.categories[:, indices], level_counts=counts)

    def to_dense(self) -> Value:
        codes = np.where(self.categories < 0, np.nan, self.categories.astype(np.float32))
        return np.hstack([self.numbers, codes])


def delete_columns(block: Value, indices: np.ndarray) -> Value:
    return block[:, np.delete(np.arange(block.shape[1]), indices)]
