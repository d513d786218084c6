"""From the arguments of `fit` to an encoded dataset and its validation splits."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from metaml._core.resources import get_memory_limit
from metaml._core.trials import Loss, Shape
from metaml.data._constraints import add_ordered_levels, locate_constraints, request_number_kinds
from metaml.data._names import Columns
from metaml.data._options import ColumnOptions
from metaml.data._parsing import Parser
from metaml.data._reading_cost import estimate_reading_cost
from metaml.data._sampling import sample_stratified_indices
from metaml.data._schema import Schema, infer_schema
from metaml.data._source import Source, take_rows
from metaml.data._table import Dataset
from metaml.data._validation_set import ValidationSet
from metaml.data._version_1 import Version1Reader, has_version_1_options
from metaml.data.splits import (
    CVSplits,
    RowSample,
    ValidationOptions,
    choose_fold_count,
    choose_splits,
)

logger = logging.getLogger("metaml")

MAX_READING_TIME_FRACTION, MIN_READ_ROWS = 0.2, 500
# The encoded table, and each running job's copies of it, must fit in half of the memory.
COPIES_PER_JOB, MAX_BUDGETED_JOBS = 3, 4


@dataclass(frozen=True)
class FitInputs:
    """The validated arguments of `fit`. Each array has an entry for every row of `source`."""

    source: Source
    labels: np.ndarray  # as the objective encodes them
    strata: np.ndarray
    output_count: int
    weights: np.ndarray
    group_ids: np.ndarray | None = None
    raw_y: Any = None  # these two are as the user passed them, for the user's splitter
    raw_groups: Any = None
    loss: Loss = "log_loss"

    @property
    def is_regression(self) -> bool:
        return self.loss != "log_loss"


class Resources(NamedTuple):
    """The time and the cores that the row sample and the fold count are planned for."""

    seconds: float = math.inf
    cpu_count: int = 1


@dataclass(frozen=True)
class DataLayout:
    """What `build_training_data` decides. A checkpoint stores it for the resumed fit."""

    schema: Schema
    source_indices: np.ndarray
    cv: CVSplits


@dataclass(frozen=True)
class DataOptions:
    cv: Any = "auto"
    time_column: Any = None
    columns: ColumnOptions | None = None
    resources: Resources = Resources()
    seed: int = 0
    previous_columns: Columns | None = None  # of the fit to warm-start from
    layout: DataLayout | None = None
    # A version-1 checkpoint has no layout, so the rules of that version must reproduce it.
    uses_version_1_rules: bool = False
    directions: Mapping[int, int] = field(default_factory=dict)  # monotonic, by column index
    keeps_source: bool = False  # whether a learner reads `Table.source`


@dataclass(frozen=True)
class TrainingData:
    columns: Columns
    dataset: Dataset
    strata: np.ndarray
    cv: CVSplits
    source_indices: np.ndarray  # of each row of `dataset` in X
    is_aligned: bool  # whether numbers are encoded exactly as in the fit to warm-start from

    @property
    def fold_shape(self) -> Shape:
        train, valid = max(self.cv.splits, key=lambda split: len(split[0]))
        return self.dataset.shape._replace(row_count=len(train), validation_row_count=len(valid))

    def get_validation_set(self, fold_count: int | None = None) -> ValidationSet:
        """Return the validation rows of the first `fold_count` folds; by default, of all."""
        return self.take_rows(np.concatenate([valid for _, valid in self.cv.splits[:fold_count]]))

    def take_rows(self, rows: np.ndarray) -> ValidationSet:
        dataset = self.dataset
        columns = (self.source_indices, dataset.labels, dataset.weights, dataset.inner_fold_ids)
        return ValidationSet(*(values[rows] for values in columns))


def build_training_data(inputs: FitInputs, options: DataOptions) -> TrainingData:
    source = inputs.source
    if layout := options.layout:
        schema, rows, cv = layout.schema, layout.source_indices, layout.cv
        table = schema.read(take_rows(source, rows))
    else:
        sample = _read_sample(inputs, options)
        schema, rows, table = sample.columns.schema, sample.rows, sample.table
        cv, order = _split_sample(sample, inputs, options)
        if order is not None:
            rows, table = rows[order], table.take(order)
    logger.info("Validation is %s: %s", cv.scheme, cv.reason)
    schema, table = add_ordered_levels(schema, table, source, options.directions)
    weights = inputs.weights[rows] / inputs.weights[rows].mean()
    dataset = Dataset(
        replace(table, source=take_rows(source, rows) if options.keeps_source else None),
        inputs.labels[rows],
        weights,
        0 if inputs.is_regression else inputs.output_count,
        cv.inner_fold_ids,
        cv.is_time_ordered,
        inputs.loss,
        inputs.strata[rows] if inputs.is_regression else None,
        locate_constraints(schema, source, options.directions),
    )
    is_aligned = _align_schema(schema, source, options.previous_columns) is not None
    return TrainingData(
        Columns.from_source(source, schema), dataset, inputs.strata[rows], cv, rows, is_aligned
    )


def _read_sample(inputs: FitInputs, options: DataOptions) -> RowSample:
    """Encode the rows of nonzero weight, or as many of them as time and memory allow."""
    source, column_options = inputs.source, options.columns or ColumnOptions()
    column_options = request_number_kinds(source, options.directions, column_options)
    if options.uses_version_1_rules and has_version_1_options(column_options):
        reader = Version1Reader(source, column_options)
        rows = _sample_rows(inputs, options, *reader.estimate_cost())
        sampled = take_rows(reader.source, rows)
        schema = reader.infer_schema(sampled)
        schema = _align_schema(schema, sampled, options.previous_columns) or schema
        table = reader.read(schema, sampled)
    else:
        has_embedding = column_options.text_encoder is not None
        rows = _sample_rows(inputs, options, *estimate_reading_cost(source, has_embedding))
        sampled = source if len(rows) == source.shape[0] else take_rows(source, rows)
        parser = Parser(sampled, column_options.parsing)
        schema = infer_schema(sampled, column_options, parser)
        schema = _align_schema(schema, sampled, options.previous_columns) or schema
        table = schema.read(sampled, parser)
    group_ids = None if inputs.group_ids is None else inputs.group_ids[rows]
    columns = Columns.from_source(source, schema)
    table = replace(table, source=None)  # choosing the splits would copy its rows
    return RowSample(source, columns, rows, table, inputs.strata[rows], group_ids)


def _split_sample(
    sample: RowSample, inputs: FitInputs, options: DataOptions
) -> tuple[CVSplits, np.ndarray | None]:
    is_current, (seconds, cpu_count) = not options.uses_version_1_rules, options.resources
    shape = Shape(len(sample.rows), sample.table.width, inputs.output_count)
    minority_count = shape.row_count - (np.bincount(sample.strata).max() if is_current else 0)
    validation = ValidationOptions(
        options.cv,
        options.time_column,
        inputs.raw_y,
        inputs.raw_groups,
        is_current,
        inputs.is_regression,
    )
    fold_count = choose_fold_count(shape, seconds * cpu_count, minority_count)
    return choose_splits(sample, validation, fold_count, options.seed)


def _align_schema(schema: Schema, source: Source, previous: Columns | None) -> Schema | None:
    return schema.align_with(previous.schema) if previous and previous.matches(source) else None


def _sample_rows(
    inputs: FitInputs, options: DataOptions, row_seconds: float, row_bytes: float
) -> np.ndarray:
    resources, rows = options.resources, np.flatnonzero(inputs.weights)
    # Without a time limit, the model must not depend on the number of cores.
    is_timed = math.isfinite(resources.seconds)
    job_count = min(resources.cpu_count, MAX_BUDGETED_JOBS) if is_timed else MAX_BUDGETED_JOBS
    by_memory = get_memory_limit() / 2 / ((1 + COPIES_PER_JOB * job_count) * row_bytes)
    by_time = MAX_READING_TIME_FRACTION * resources.seconds / row_seconds
    max_rows = max(MIN_READ_ROWS, int(min(by_memory, by_time)))
    rows = rows[sample_stratified_indices(inputs.strata[rows], max_rows, options.seed)]
    logger.info("Reading %d of %d rows", len(rows), inputs.source.shape[0])
    return rows
