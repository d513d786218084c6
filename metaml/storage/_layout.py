"""A fit's schema, row sample and splits, as a checkpoint stores them."""

from typing import Any

import numpy as np

from metaml.data import DataLayout, TrainingData
from metaml.data.splits import CVSplits


def encode_layout(data: TrainingData) -> dict[str, Any]:
    cv, row_count = data.cv, len(data.dataset)
    return {
        "schema": data.columns.schema,
        "rows": data.source_indices.astype(np.int32),
        "splits": [
            (np.packbits(np.bincount(train, minlength=row_count)), valid.astype(np.int32))
            for train, valid in cv.splits
        ],
        "inner_fold_ids": cv.inner_fold_ids,
        "scheme": cv.scheme,
        "reason": cv.reason,
        "is_time_ordered": cv.is_time_ordered,
        "requires_all_folds": cv.requires_all_folds,
        "time_column": cv.time_column,
    }


def decode_layout(stored: dict[str, Any]) -> DataLayout:
    splits = [
        (np.flatnonzero(np.unpackbits(train, count=len(stored["rows"]))), valid.astype(np.intp))
        for train, valid in stored["splits"]
    ]
    cv = CVSplits(
        splits,
        stored["inner_fold_ids"],
        stored["scheme"],
        stored["reason"],
        stored["is_time_ordered"],
        stored["requires_all_folds"],
        stored["time_column"],
    )
    return DataLayout(stored["schema"], stored["rows"].astype(np.intp), cv)
