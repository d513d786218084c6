"""What a fit with `warm_start=True` inherits from an earlier one."""

import logging
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from metaml._core.trials import Candidate
from metaml.automl._training_row_hashes import RowHashes
from metaml.data import FitInputs, Source, TrainingData, sample_row_indices
from metaml.data.splits import CVSplits
from metaml.ensemble import Member
from metaml.knowledge import KnowledgeBase
from metaml.learners import FittedPipeline, Learner, holds_training_rows
from metaml.objectives import Objective
from metaml.preprocessing import create_category_remapper
from metaml.results import FitResult

logger = logging.getLogger("metaml")

WARM_START_ORIGIN = "earlier fit"
MAX_INHERITED_MEMBERS = 4
# Only rows that are new to the inherited models validate, so they must represent the table.
MIN_NEW_ROWS, MAX_STRATUM_SHIFT, MAX_REPEATED_FRACTION = 400, 0.25, 0.02
# A model whose loss on "new" rows is below this fraction of its validation loss has seen them.
MIN_LOSS_RATIO, MAX_TESTED_ROWS = 0.85, 1000


@dataclass(frozen=True)
class WarmStartState:
    initial_candidates: list[Candidate] = field(default_factory=list)
    # The inherited models, by the negative `parent` of their candidates.
    pipelines: dict[int, list[FittedPipeline]] = field(default_factory=dict)
    training_row_hashes: np.ndarray | None = None  # of the new model
    cell_widths: np.ndarray | None = None
    identity: np.ndarray | None = None  # of the earlier fit, if its models are inherited


class _CannotInheritError(Exception):
    """The earlier models cannot be validated without leakage. The message gives the reason."""


def find_remembered_fit(
    base: KnowledgeBase, source: Source, objective: Objective
) -> FitResult | None:
    """Find the newest fit with the same columns and outputs whose models are in `base`."""
    for table in reversed(base.tables):
        fit = table.model
        if fit and fit.columns.matches(source) and objective.is_compatible_with(fit.objective):
            return fit
    return None


def build_warm_start_state(
    previous: FitResult | None,
    data: TrainingData,
    inputs: FitInputs,
    objective: Objective,
    space: Container[Candidate],
    learners: Mapping[str, Learner],
) -> tuple[WarmStartState, TrainingData]:
    """Return the state, and `data` with splits that validate on no row that its models saw."""
    hashes = RowHashes.compute(data, inputs)
    members = [
        m for m in (previous.ensemble.members if previous else ()) if _create_candidate(m) in space
    ]
    candidates = [_create_candidate(member) for member in members]
    if previous and previous.training_row_hashes is not None and members:
        try:
            cv = _exclude_seen_rows(previous, data, objective, hashes)
            pipelines = _inherit_pipelines(previous, members, replace(data, cv=cv), learners)
        except _CannotInheritError as reason:
            logger.info("Taking the earlier fit's configurations but not its models, as %s", reason)
        else:
            for count, parent in enumerate(pipelines):
                candidates.insert(
                    count - 1 - parent, _create_candidate(members[-1 - parent], parent)
                )
            identity = np.union1d(hashes.exact, previous.training_row_hashes)
            stored, widths = hashes.list_stored_hashes(previous.cell_widths)
            state = WarmStartState(
                candidates, pipelines, np.union1d(stored, identity), widths, identity
            )
            return state, replace(data, cv=cv)
    return WarmStartState(candidates, {}, *hashes.list_stored_hashes(None)), data


def _create_candidate(member: Member, parent: int | None = None) -> Candidate:
    return Candidate(member.learner, member.params, WARM_START_ORIGIN, parent)


def _exclude_seen_rows(
    previous: FitResult, data: TrainingData, objective: Objective, hashes: RowHashes
) -> CVSplits:
    if not data.is_aligned or not objective.is_compatible_with(previous.objective):
        raise _CannotInheritError("the labels or the columns differ")
    assert previous.training_row_hashes is not None
    is_seen = hashes.find_seen_rows(previous.training_row_hashes, previous.cell_widths)
    if is_seen is None:
        raise _CannotInheritError("rows are rounded too coarsely to tell new ones from old")
    if np.count_nonzero(~is_seen) < min(MIN_NEW_ROWS, len(is_seen) / 2):
        raise _CannotInheritError("too few rows are new")
    if np.mean(is_seen & hashes.find_repeated_rows()) > MAX_REPEATED_FRACTION:
        raise _CannotInheritError("rows repeat, so new ones cannot be told from old")
    expected = np.bincount(data.strata) * np.mean(~is_seen)
    actual = np.bincount(data.strata[~is_seen], minlength=len(expected))
    is_shifted = abs(actual - expected) > MAX_STRATUM_SHIFT * expected + 2 * np.sqrt(expected)
    if (is_shifted | ((actual == 0) & (expected >= 2))).any():
        raise _CannotInheritError("the labels of the new rows are distributed differently")
    if (cv := data.cv.exclude_from_validation(is_seen)) is None:
        raise _CannotInheritError("cv validates on rows that they were trained on")
    return cv


def _inherit_pipelines(
    previous: FitResult, members: list[Member], data: TrainingData, learners: Mapping[str, Learner]
) -> dict[int, list[FittedPipeline]]:
    if members[0].pipelines[0].constraint_key != data.dataset.constraint_key:
        raise _CannotInheritError("monotonic_cst differs")
    inherited = {}
    for index, member in enumerate(members[:MAX_INHERITED_MEMBERS]):
        may_store_rows = learners[member.learner].input_requirements.store_rows
        if may_store_rows or not any(map(holds_training_rows, member.pipelines)):
            inherited[-1 - index] = pipelines = _remap_categories(member, previous, data)
            if _has_memorized(member, pipelines[0], previous, data):
                raise _CannotInheritError("they predict the new rows too well for those to be new")
    return inherited


def _remap_categories(
    member: Member, previous: FitResult, data: TrainingData
) -> list[FittedPipeline]:
    """Return the member's pipelines, refits first, adapted to this table's category codes."""
    pipelines = member.limit_pipelines(len(member.pipelines)).pipelines
    old, new = (
        [c.levels for c in columns.schema.categories]
        for columns in (previous.columns, data.columns)
    )
    if old == new:
        return pipelines
    remapper = create_category_remapper(new, old)
    return [replace(pipeline, steps=[remapper, *pipeline.steps]) for pipeline in pipelines]


def _has_memorized(
    member: Member, pipeline: FittedPipeline, previous: FitResult, data: TrainingData
) -> bool:
    """Whether the validation rows seem to be training rows of `pipeline`, with changed values."""
    objective, rows = previous.objective, np.concatenate([valid for _, valid in data.cv.splits])
    sample = data.dataset.take(rows[sample_row_indices(len(rows), MAX_TESTED_ROWS)])
    predictions = member.calibration.apply(pipeline.predict(sample.table))
    losses = objective.compute_row_losses(objective.project(predictions, sample.labels))
    losses = losses * sample.weights / sample.weights.mean()
    upper_bound = losses.mean() + 3 * losses.std() / np.sqrt(len(losses))
    baseline_loss = objective.compute_loss(objective.predict_baseline(sample, len(sample)), sample)
    validation_loss = next(trial.loss for trial in previous.trials if trial.number == member.trial)
    tolerance = objective.get_negligible_loss(baseline_loss) / 2
    return bool(upper_bound < MIN_LOSS_RATIO * validation_loss - tolerance)
