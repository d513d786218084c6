"""Shards: one table's results in a small file, from which a base is built without the cache."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from metaml._core.serialization import FileFormat
from metaml._core.trials import Candidate
from metaml.knowledge import (
    PastTable,
    compute_loss_offset,
    compute_meta_features,
    compute_pairwise_distances,
    downsample_curve,
)
from metaml.knowledge_build._evaluation import Cell, TableEvaluator, format_cell_name
from metaml.storage import read_if_intact

# Squared distances between sketches of this length are accurate to about 9%.
SKETCH_LENGTH = 256


@dataclass(frozen=True)
class CellSummary:
    loss: float
    brier: float
    seconds: float
    train_row_count: int
    truncated: bool
    curve: np.ndarray
    sketch: np.ndarray  # of the residuals, in multiples of `sketch_scale`
    sketch_scale: float


FORMAT = FileFormat("metaml build shard", version=1)


def build_table_record(
    evaluator: TableEvaluator, candidates: Sequence[Candidate], shard_directory: Path
) -> PastTable:
    """Evaluate the candidates missing from the shard. The next build retries those that fail."""
    path = shard_directory / f"{evaluator.name}.zip"
    shard: dict[str, CellSummary] = read_if_intact(FORMAT, path, dict) or {}
    stored_count, error = len(shard), ""
    for candidate in [c for c in candidates if format_cell_name(c) not in shard]:
        if not (error := (cell := evaluator.evaluate_cell(candidate)).error):
            shard[format_cell_name(candidate)] = _summarize_cell(evaluator, cell)
    if len(shard) > stored_count:
        shard_directory.mkdir(parents=True, exist_ok=True)
        FORMAT.write(path, shard)

    successful = [
        (c, shard[format_cell_name(c)]) for c in candidates if format_cell_name(c) in shard
    ]
    if not successful:
        raise ValueError(f"every candidate failed, the last with {error}")
    summaries = [summary for _, summary in successful]
    baseline_residuals = evaluator.objective.compute_residuals(None, evaluator.test_rows)
    sketches = [
        *(summary.sketch * summary.sketch_scale for summary in summaries),
        _compute_sketch(baseline_residuals),
    ]
    return PastTable(
        evaluator.table.name,
        evaluator.table.family,
        compute_meta_features(evaluator.data.dataset),
        [candidate for candidate, _ in successful],
        seconds=np.array([summary.seconds for summary in summaries], "f2"),
        cost_factors=np.array(
            [
                evaluator.cost_model.compute_cost_factor(c, s.train_row_count, s.seconds)
                for c, s in successful
            ],
            "f2",
        ),
        truncated=np.array([summary.truncated for summary in summaries]),
        curves=np.array([summary.curve for summary in summaries]),
        losses=np.array([summary.loss for summary in summaries], "f4"),
        brier_scores=np.array(
            [*(summary.brier for summary in summaries), baseline_residuals @ baseline_residuals],
            "f4",
        ),
        distances=compute_pairwise_distances(np.array(sketches)),
        task=evaluator.objective.task,
        loss_offset=compute_loss_offset(evaluator.objective, evaluator.test_rows),
    )


def _summarize_cell(evaluator: TableEvaluator, cell: Cell) -> CellSummary:
    _, predictions = evaluator.calibrate_predictions(cell)
    residuals = evaluator.objective.compute_residuals(predictions, evaluator.test_rows)
    sketch = _compute_sketch(residuals)
    sketch_scale = float(np.abs(sketch).max()) / 127 + 1e-30
    return CellSummary(
        evaluator.objective.compute_loss(predictions, evaluator.test_rows),
        residuals @ residuals,
        cell.seconds,
        cell.train_row_count,
        cell.truncated,
        downsample_curve(cell.curve),
        np.rint(sketch / sketch_scale).astype(np.int8),
        sketch_scale,
    )


def _compute_sketch(vector: np.ndarray) -> np.ndarray:
    """Return a count sketch. The legacy generator gives the same signs in every NumPy version."""
    signs = np.random.RandomState(0).choice([-1, 1], len(vector))
    return np.bincount(np.arange(len(vector)) % SKETCH_LENGTH, signs * vector, SKETCH_LENGTH)
