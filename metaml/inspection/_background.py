"""The rows that an explanation compares against, and small samples that represent them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from metaml.data import Table
from metaml.inspection._outputs import predict_outputs
from metaml.inspection._row_mixer import RowMixer, list_used_columns
from metaml.results import FitResult

SYNTHETIC_ROW_COUNT = 256
# Refined values converge several times faster if every round can take the whole background.
MAX_NARROW_COLUMNS, NARROW_ROW_COUNT = 8, 64


@dataclass(frozen=True)
class Background:
    mixer: RowMixer
    table: Table
    outputs: np.ndarray  # the model's, for each row

    def __len__(self) -> int:
        return len(self.table)

    def sample_rows(self, count: int, rng: np.random.RandomState, offsets: Any = 0.5) -> Table:
        """Return `count` rows in random order, stratified by prediction and by each dense column.

        `offsets`, between 0 and 1, select the row within each stratum.
        """
        indices = ((np.arange(count) + offsets) * len(self) / count).astype(np.intp)
        rows = self._prediction_order[rng.permutation(indices)]
        sample = self.table.take(rows)
        if count % len(self) == 0 or self.mixer.reads_source:
            return sample
        # Latin hypercube sampling with dependence: a value moves to the quantile of its rank. That
        # removes most of the variance that the main effects of the columns would cause.
        ranks = self._sort_keys[rows].argsort(axis=0, kind="stable").argsort(axis=0)
        donors = np.take_along_axis(self._column_orders, indices[ranks], axis=0)
        number_donors, category_donors = np.hsplit(donors, [sample.numbers.shape[1]])
        return replace(
            sample,
            numbers=np.take_along_axis(self.table.numbers, number_donors, axis=0),
            categories=np.take_along_axis(self.table.categories, category_donors, axis=0),
        )

    @cached_property
    def _prediction_order(self) -> np.ndarray:
        return np.lexsort((self.outputs.max(axis=1), self.outputs.argmax(axis=1)))

    @cached_property
    def _sort_keys(self) -> np.ndarray:
        """The features of a date or a list all have the first one as key, to move together."""
        _, first_indices, inverse = np.unique(
            self.mixer.dense_origins, return_index=True, return_inverse=True
        )
        return self.table.to_dense()[:, first_indices[inverse]]

    @cached_property
    def _column_orders(self) -> np.ndarray:
        return self._sort_keys.argsort(axis=0, kind="stable")


def load_background(result: FitResult, X: Any, thread_count: int) -> Background:
    """Encode the rows of `X` or, if that is None, draw synthetic rows from the model's summary."""
    mixer = RowMixer(result)

    def create_background(table: Table) -> Background:
        return Background(mixer, table, predict_outputs(result, table, thread_count=thread_count))

    if X is not None:
        try:
            table = mixer.read(result.columns.to_checked_source(X))
        except ValueError as error:
            raise ValueError(f"background must be rows with the columns of fit. {error}") from error
        return create_background(table)
    if result.background is None:
        raise ValueError(
            "This model has no default background, because it was saved in format version 1 or 2, "
            "or fitted with SklearnLearner(preprocess=False). Pass rows to compare against, as in "
            "explain_predictions(X, background=X_train)."
        )
    background = create_background(result.background.sample_rows(SYNTHETIC_ROW_COUNT))
    if not is_narrow(result):
        return background
    return create_background(background.sample_rows(NARROW_ROW_COUNT, np.random.RandomState(0)))


def is_narrow(result: FitResult) -> bool:
    """Return whether the model has few enough columns to refine its Shapley values."""
    return len(list_used_columns(result)) <= MAX_NARROW_COLUMNS
