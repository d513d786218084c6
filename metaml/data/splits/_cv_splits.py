"""The training and validation rows of every fold."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

Split = tuple[np.ndarray, np.ndarray]
Scheme = Literal["stratified", "shuffled", "grouped", "forward", "custom"]


@dataclass(frozen=True)
class CVSplits:
    splits: list[Split]
    inner_fold_ids: np.ndarray  # for each row; see `Dataset.inner_fold_ids`
    scheme: Scheme
    reason: str = ""
    is_time_ordered: bool = False  # True if every split trains on rows before its validation rows
    requires_all_folds: bool = True  # False lets the engine run only the first few splits
    time_column: Any = None

    def exclude_from_validation(self, excluded: np.ndarray) -> "CVSplits | None":
        """Make the rows in the mask `excluded` train only; None if the splits cannot allow that."""
        if not any(excluded[valid].any() for _, valid in self.splits):
            return self
        if self.scheme == "custom":
            return None
        splits = [(train, valid[~excluded[valid]]) for train, valid in self.splits]
        if self.is_time_ordered:
            splits = [split for split in splits if len(split[1])]
        else:
            splits = [
                (np.union1d(train, np.flatnonzero(excluded)), valid) for train, valid in splits
            ]
        is_usable = splits and all(len(valid) for _, valid in splits)
        return replace(self, splits=splits) if is_usable else None
