"""Estimate interventional Shapley values by sampling antithetic permutations.

A walk starts at a background row, switches its columns to the explained row's values in a random
order, and switches them back in the same order. A column's contribution is the mean of the two
changes in the prediction. This is exact for interactions of two columns, and zero for a column that
the model ignores. Every explained row takes the same walks, so it does not depend on its batch.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from metaml._core.threads import limit_blas_to_one_thread
from metaml.background import select_by_weight
from metaml.data import Table, sample_row_indices, split_row_chunks
from metaml.ensemble import Ensemble
from metaml.inspection._background import Background, is_narrow
from metaml.inspection._outputs import predict_outputs, split_prediction_chunks
from metaml.inspection._row_mixer import list_used_columns
from metaml.results import FitResult

# In a narrow table, a row takes rounds of walks until its standard error is small.
MAX_RELATIVE_STANDARD_ERROR = 0.035
MIN_ROUNDS, MAX_ROUNDS, WALKS_PER_ROUND = 2, 32, 64
# A round takes every row of a background up to this size.
MAX_ENUMERATED_ROWS = 128

# Wider tables get one round. Its size follows from estimated costs, so that no clock affects it.
BUDGET_NANOSECONDS, BUDGET_COLUMNS, BUDGET_GROWTH_EXPONENT = 28e6, 20, 0.5
PREDICTION_OVERHEAD_NANOSECONDS = 5000
MIN_WALKS, MAX_WALKS = 16, 256
PROBED_ROWS, MIN_STEP_FRACTION = 16, 0.7
MAX_BUDGET_EXCESS = 0.2  # of the background's size, if every row of it then gets a walk

MAX_ROWS_PER_TASK = 64
# Smaller fractions of a row's total attribution are rounding errors of float32 models.
ROUNDING_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Walks:
    """Walks that one model evaluates."""

    ensemble: Ensemble
    background_rows: Table
    ranks: np.ndarray  # (walks, columns): the step at which each column is switched


class ShapleyEstimator:
    def __init__(self, result: FitResult, background: Background, refine: bool = True) -> None:
        self._result, self._background, self._mixer = result, background, background.mixer
        self.base_values = background.outputs.mean(axis=0)
        self.step_count = _estimate_step_count(background, len(list_used_columns(result)))
        # The legacy generator gives the same numbers in every version of NumPy.
        self._rng = np.random.RandomState(0)
        if refine and is_narrow(result):
            self._rounds = [self._plan_refined_round() for _ in range(MAX_ROUNDS)]
        else:
            self._rounds = [self._plan_budgeted_round()]
        self._fallback_ranks = self._draw_ranks(1)

    def estimate_values(self, table: Table, thread_count: int) -> np.ndarray:
        """Return values of shape (rows, columns, outputs)."""
        walk_count = max(len(walks.ranks) for walks in self._rounds[0])
        cell_count = self._mixer.column_count + 10 * self.step_count * len(self.base_values)
        size = min(
            split_row_chunks(1, walk_count * cell_count)[0].stop,
            -(-len(table) // thread_count),
            MAX_ROWS_PER_TASK,
        )
        starts = range(0, len(table), size)
        values = np.empty((len(table), self._mixer.column_count, len(self.base_values)))

        def estimate_chunk(start: int) -> None:
            chunk = table.take(slice(start, start + size))
            values[start : start + size] = self._enforce_sums(chunk, self._average_rounds(chunk))

        with limit_blas_to_one_thread(), ThreadPoolExecutor(thread_count) as executor:
            list(executor.map(estimate_chunk, starts))
        return values

    def _draw_ranks(self, walk_count: int) -> np.ndarray:
        column_count = self._mixer.column_count
        return np.array([self._rng.permutation(column_count) for _ in range(walk_count)], np.int32)

    def _plan_refined_round(self) -> list[Walks]:
        count, row_count = WALKS_PER_ROUND, len(self._background)
        if row_count <= MAX_ENUMERATED_ROWS:
            count = row_count * max(1, count // row_count)
        rows = self._background.sample_rows(count, self._rng, self._rng.random_sample(count))
        return [Walks(self._result.ensemble, rows, self._draw_ranks(count))]

    def _plan_budgeted_round(self) -> list[Walks]:
        """Give each walk one pipeline, if the whole ensemble would leave too few walks.

        The background rows differ far more than the pipelines do, so that lowers the error.
        """
        ensemble = self._result.ensemble
        models, weights, costs = _split_pipelines(ensemble)
        growth = max(1, self.step_count / BUDGET_COLUMNS) ** BUDGET_GROWTH_EXPONENT
        budget = BUDGET_NANOSECONDS * growth / (2 * self.step_count)
        if budget / costs.sum() >= WALKS_PER_ROUND:
            models, weights, costs = [ensemble], np.ones(1), costs.sum(keepdims=True)
        count = int(np.clip(budget / np.average(costs, weights=weights), MIN_WALKS, MAX_WALKS))
        row_count = len(self._background)
        count = row_count * int(count / row_count + MAX_BUDGET_EXCESS) or count
        rows, ranks = self._background.sample_rows(count, self._rng), self._draw_ranks(count)
        model_indices = select_by_weight(weights, (np.arange(count) + 0.5) / count)
        groups = {index: np.flatnonzero(model_indices == index) for index in set(model_indices)}
        return [Walks(models[i], rows.take(groups[i]), ranks[groups[i]]) for i in sorted(groups)]

    def _average_rounds(self, table: Table) -> np.ndarray:
        shape = (len(table), self._mixer.column_count, len(self.base_values))
        means, squared_deviations = np.zeros(shape), np.zeros(shape)
        active = np.arange(len(table))
        for count, walk_groups in enumerate(self._rounds, start=1):
            rows = table.take(active)
            total = sum(self._sum_contributions(rows, walks) for walks in walk_groups)
            deviations = total / sum(len(walks.ranks) for walks in walk_groups) - means[active]
            means[active] += deviations / count
            if count >= MIN_ROUNDS:
                squared_deviations[active] += deviations**2 * (count - 1) / count
                errors = np.sqrt(squared_deviations / (count * (count - 1))).sum(axis=(1, 2))
                is_imprecise = errors > MAX_RELATIVE_STANDARD_ERROR * abs(means).sum(axis=(1, 2))
                active = active[is_imprecise[active]]
                if not len(active):
                    break
        return means

    def _sum_contributions(self, table: Table, walks: Walks) -> np.ndarray:
        """Return each row's contributions, summed over `walks`."""
        pair_rows, pair_walks = np.divmod(
            np.arange(len(table) * len(walks.ranks)), len(walks.ranks)
        )
        pairs, columns = self._mixer.find_differences(
            table.take(pair_rows), walks.background_rows.take(pair_walks)
        ).nonzero()
        totals = np.zeros((len(table), self._mixer.column_count, len(self.base_values)))
        if not len(pairs):
            return totals
        order = np.lexsort((walks.ranks[pair_walks[pairs], columns], pairs))
        pairs, columns = pairs[order], columns[order]
        steps = np.array([pair_rows[pairs], pair_walks[pairs], columns])
        # Before each step, the prediction on the way out minus that on the way back.
        differences = np.vstack(
            [
                self._predict_steps(table, walks, steps[:, chunk], is_outward=True)
                - self._predict_steps(table, walks, steps[:, chunk], is_outward=False)
                for chunk in split_prediction_chunks(len(pairs), table)
            ]
        )
        # Each direction ends where the other one starts.
        next_differences = np.roll(differences, -1, axis=0)
        is_first = np.diff(pairs, prepend=-1) != 0
        next_differences[np.roll(is_first, -1)] = -differences[is_first]
        np.add.at(totals, (steps[0], columns), (next_differences - differences) / 2)
        return totals

    def _predict_steps(
        self, table: Table, walks: Walks, steps: np.ndarray, is_outward: bool
    ) -> np.ndarray:
        row_indices, walk_indices, columns = steps
        step_ranks = walks.ranks[walk_indices, columns]

        def is_switched(rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
            return walks.ranks[walk_indices[rows], origins] < step_ranks[rows]

        start, end = walks.background_rows.take(walk_indices), table.take(row_indices)
        mix = partial(self._mixer.mix, is_from_first=is_switched)
        mixed = mix(end, start) if is_outward else mix(start, end)
        return predict_outputs(self._result, mixed, walks.ensemble)

    def _enforce_sums(self, table: Table, values: np.ndarray) -> np.ndarray:
        """Distribute what a row's values lack of its prediction, in proportion to their sizes."""
        differences = predict_outputs(self._result, table) - self.base_values
        residuals = differences - values.sum(axis=1)
        for index in np.flatnonzero(abs(residuals).sum(axis=1) > abs(values).sum(axis=(1, 2))):
            row = table.take(slice(index, index + 1))
            values[index] += self._attribute_residual(row, differences[index], residuals[index])
        sizes = abs(values).sum(axis=2, keepdims=True)
        is_significant = sizes > ROUNDING_TOLERANCE * sizes.sum(axis=1, keepdims=True)
        values, sizes = np.where(is_significant, values, 0), sizes * is_significant
        fractions = sizes / sizes.sum(axis=1, keepdims=True).clip(np.finfo(float).tiny)
        return values + fractions * (differences - values.sum(axis=1))[:, None]

    def _attribute_residual(
        self, row: Table, difference: np.ndarray, residual: np.ndarray
    ) -> np.ndarray:
        """Walk to the background row that best explains a residual that the sample missed."""
        changes = difference + self.base_values - self._background.outputs
        index = int((changes @ residual).argmax())
        background_row = self._background.table.take(slice(index, index + 1))
        walks = Walks(self._result.ensemble, background_row, self._fallback_ranks)
        scale = np.linalg.lstsq(changes[index, :, None], residual)[0]
        return scale * self._sum_contributions(row, walks)[0]


def _estimate_step_count(background: Background, used_count: int) -> int:
    """Estimate the number of columns in which two rows differ. A walk skips the others."""
    table = background.table
    rows = sample_row_indices(len(table), PROBED_ROWS)
    is_different = background.mixer.find_differences(table.take(rows), table.take(np.roll(rows, 1)))
    # The explained rows may be unlike a small or uniform background.
    min_count = MIN_STEP_FRACTION * min(used_count, 2 * table.width)
    return math.ceil(max(is_different.sum(axis=1).mean(), min_count))


def _split_pipelines(ensemble: Ensemble) -> tuple[list[Ensemble], np.ndarray, np.ndarray]:
    """Return each pipeline as a calibrated ensemble, its weight, and its nanoseconds per row."""
    models, weights, costs = [], [], []
    for member in ensemble.members:
        for pipeline, weight in zip(member.pipelines, member.pipeline_weights, strict=True):
            single = replace(
                member, weight=1.0, contrast=0.0, pipelines=[pipeline], pipeline_weights=[1.0]
            )
            models.append(replace(ensemble, members=[single]))
            weights.append(member.weight * weight)
            costs.append(PREDICTION_OVERHEAD_NANOSECONDS + pipeline.prediction_cost)
    return models, np.array(weights), np.array(costs)
