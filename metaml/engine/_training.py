"""Run one job: preprocess, train checkpoint by checkpoint, and keep the best."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

import numpy as np
from scipy.sparse import vstack

from metaml._core.clock import Deadline, TimeBudget, measure_min_seconds
from metaml._core.threads import limit_blas_to_one_thread
from metaml._core.trials import Curve
from metaml.curves import Progress, check_sample_losses, make_stopper
from metaml.data import Dataset, Table, sample_stratified_indices
from metaml.data.splits import Split
from metaml.engine._checkpoint_selection import CheckpointSelector
from metaml.engine._job import FoldResult, Job
from metaml.learners import (
    Checkpoint,
    FittedPipeline,
    Learner,
    Predictor,
    TrainingContext,
    invert_predictions,
    predict_checkpoint,
    select_learner_params,
)
from metaml.preprocessing import (
    PreprocessingResult,
    apply_steps,
    are_steps_reusable,
    fit_preprocessing,
)


def run_job(
    dataset: Dataset, splits: Sequence[Split], job: Job, cancelled: Event | None = None
) -> FoldResult:
    """Run `job`, and return any exception as the result's `error`."""
    budget = TimeBudget(job.timeout_seconds, job.clock)
    train_rows, valid_rows = (
        (np.arange(len(dataset)), None) if job.fold is None else splits[job.fold]
    )
    try:
        with np.errstate(all="ignore"), limit_blas_to_one_thread():
            run = _TrainingRun(dataset, train_rows, valid_rows, job, budget, cancelled or Event())
            rejection = run.screen_on_samples() if job.early_stopping.screens_samples else None
            return rejection or run.train()
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0]
        return FoldResult(budget.elapsed_seconds, error=f"{type(error).__name__}: {first_line}")


@dataclass(frozen=True)
class _TrainingRun:
    dataset: Dataset
    train_rows: np.ndarray
    valid_rows: np.ndarray | None
    job: Job
    budget: TimeBudget
    cancelled: Event

    def screen_on_samples(self) -> FoldResult | None:
        """Return a result with no model if the loss, extrapolated over row counts, is too high."""
        job, threshold = self.job, self.job.early_stopping.loss_threshold
        assert threshold is not None
        early_stopping, losses = replace(job.early_stopping, loss_threshold=None), []
        for row_count in job.config.screening.compute_sample_sizes(job.max_rows):
            sample_job = replace(job, max_rows=int(row_count), early_stopping=early_stopping)
            losses.append(np.nanmin(replace(self, job=sample_job).train().curve.losses))
            if losses[-1] <= threshold:
                return None
        stop = check_sample_losses(losses, job.max_rows, threshold, job.seed, job.config.screening)
        if stop is None:
            return None
        return FoldResult(self.budget.elapsed_seconds, stop=stop, is_time_limited=True)

    def train(self) -> FoldResult:
        job, budget = self.job, self.budget
        seconds = budget.remaining_seconds if budget.is_timed else None
        deadline = Deadline(seconds, self.cancelled, job.clock)
        strata = self.dataset.strata[self.train_rows]
        rows = self.train_rows[sample_stratified_indices(strata, job.max_rows, job.seed)]
        preprocessing, initial_predictor = _preprocess_rows(self.dataset.take(rows), job)
        valid = None if self.valid_rows is None else self.dataset.take(self.valid_rows)
        valid_table = None if valid is None else apply_steps(preprocessing.steps, valid.table)
        if valid_table is not None and preprocessing.smearing_rows is not None:
            # Each checkpoint then predicts these rows too, without building its predictor.
            valid_table = _concatenate_tables(valid_table, preprocessing.smearing_rows.table)
        context = TrainingContext(
            preprocessing.dataset,
            valid_table,
            job.seed,
            job.thread_count,
            deadline,
            job.refit_params,
            initial_predictor,
            job.stores_optimizer_state,
        )
        checkpoints = _generate_checkpoints(job, context)
        if valid is None:
            best, result = _finish_refit(checkpoints, deadline, job), FoldResult(0.0)
        else:
            best, result = self._select_checkpoint(checkpoints, context, valid, preprocessing)

        pipeline = _build_pipeline(preprocessing, best.freeze())
        latency_seconds = _measure_latency(pipeline, self.dataset.table, job)
        elapsed = budget.elapsed_seconds
        is_near_timeout = elapsed > job.config.time_limited_fraction * budget.seconds
        return replace(
            result,
            seconds=elapsed,
            pipeline=pipeline,
            refit_params=best.settled,
            is_time_limited=len(rows) < len(self.train_rows) or is_near_timeout,
            latency_seconds=latency_seconds,
            is_resumable=result.curve.is_improving and _can_resume(job.learner, pipeline),
        )

    def _select_checkpoint(
        self,
        checkpoints: Iterator[Checkpoint],
        context: TrainingContext,
        valid: Dataset,
        preprocessing: PreprocessingResult,
    ) -> tuple[Checkpoint, FoldResult]:
        """Score checkpoints until the learner, a stopping rule or the deadline ends the run."""
        job, options, stop = self.job, self.job.early_stopping, None
        assert context.valid is not None
        # From a parent's weights the loss first rises, which would trigger any stopping rule.
        is_child = (
            context.initial_predictor and job.initialization and not job.initialization.is_inherited
        )
        stopper = None
        if options.rule and not is_child:
            stopper = make_stopper(
                options.rule, job.seed, options.finished_runs, settings=options.encoded_params
            )
        selector = CheckpointSelector(valid, job.objective, job.config)
        for checkpoint in checkpoints:
            outputs = predict_checkpoint(
                checkpoint, context.valid, valid.is_regression, self.cancelled
            )
            selector.add_checkpoint(checkpoint, _invert_validation_outputs(outputs, preprocessing))
            if stopper and checkpoint.step < checkpoint.horizon:
                stop = stopper.check(self._get_progress(selector.curve, checkpoint))
            if stop or context.deadline.is_expired:
                break
        if selector.best_checkpoint is None:
            raise ArithmeticError("training gave no finite predictions")
        return selector.best_checkpoint, FoldResult(
            0.0,
            predictions=selector.best_predictions,
            curve=selector.curve,
            stop=stop,
            cross_fitted_predictions=selector.cross_fitted_predictions,
        )

    def _get_progress(self, curve: Curve, checkpoint: Checkpoint) -> Progress:
        options = self.job.early_stopping
        if self.budget.is_timed:
            # Most runs converge long before their last step, so `horizon` overestimates the time.
            elapsed = self.budget.elapsed_seconds
            expected_remaining = max(elapsed, options.expected_seconds - elapsed)
            remaining = min(self.budget.seconds - elapsed, expected_remaining)
        else:
            remaining = options.expected_seconds * (1 - checkpoint.step / checkpoint.horizon)
        return Progress(
            curve.steps,
            curve.losses,
            checkpoint.horizon,
            options.loss_threshold,
            remaining,
            self.job.learner.capabilities.is_annealed,
            self.job.objective.task,
        )


def _concatenate_tables(first: Table, second: Table) -> Table:
    return Table(
        np.vstack([first.numbers, second.numbers]),
        np.vstack([first.categories, second.categories]),
        first.level_counts,
        None if first.sparse is None else vstack([first.sparse, second.sparse], format="csr"),
    )


def _invert_validation_outputs(
    outputs: np.ndarray, preprocessing: PreprocessingResult
) -> np.ndarray:
    """`outputs` are for the validation rows, and then for the smearing rows, if any."""
    transform, rows = preprocessing.target_transform, preprocessing.smearing_rows
    if transform is not None and rows is not None:
        outputs, smearing_outputs = np.split(outputs, [-len(rows)])
        transform = transform.fit_smearing(smearing_outputs, rows)
    return invert_predictions(outputs, preprocessing.prior_correction, transform)


def _build_pipeline(preprocessing: PreprocessingResult, predictor: Any) -> FittedPipeline:
    transform, rows = preprocessing.target_transform, preprocessing.smearing_rows
    if transform is not None and rows is not None:
        transform = transform.fit_smearing(predictor.predict(rows.table), rows)
    return FittedPipeline(
        preprocessing.steps,
        predictor,
        preprocessing.prior_correction,
        transform,
        preprocessing.dataset.constraint_key,
    )


def _can_resume(learner: Learner, pipeline: FittedPipeline) -> bool:
    if pipeline.target_transform is not None and not pipeline.target_transform.is_identity:
        return False
    has_reusable_steps = pipeline.prior_correction is None and are_steps_reusable(pipeline.steps)
    return learner.capabilities.supports_resuming and has_reusable_steps


def _preprocess_rows(train: Dataset, job: Job) -> tuple[PreprocessingResult, Predictor | None]:
    """Return the learner's input, and the predictor that it continues training, if any."""
    if job.initialization:
        pipeline = job.initialization.pipeline
        corrections = pipeline.prior_correction, pipeline.target_transform
        if _can_resume(job.learner, pipeline):
            transformed = train.with_table(apply_steps(pipeline.steps, train.table))
            return PreprocessingResult(
                transformed, list(pipeline.steps), *corrections
            ), pipeline.predictor
        if job.initialization.is_inherited:
            return PreprocessingResult(train, pipeline.steps, *corrections), None
    return fit_preprocessing(train, job.learner.input_requirements, job.params, job.seed), None


def _generate_checkpoints(job: Job, context: TrainingContext) -> Iterator[Checkpoint]:
    initialization = job.initialization
    if initialization and initialization.is_inherited and not context.initial_predictor:
        return iter([Checkpoint(lambda: initialization.pipeline.predictor)])
    return job.learner.train(select_learner_params(job.params, job.objective.task), context)


def _finish_refit(checkpoints: Iterator[Checkpoint], deadline: Deadline, job: Job) -> Checkpoint:
    for checkpoint in checkpoints:
        if deadline.is_expired:
            if checkpoint.step < job.config.min_refit_progress * checkpoint.horizon:
                raise TimeoutError("the refit reached its deadline")
            break
    return checkpoint


def _measure_latency(pipeline: FittedPipeline, table: Table, job: Job) -> float:
    if not job.measures_latency:
        return 0.0
    row = table.take(slice(1))
    return job.config.mixing_latency_seconds + measure_min_seconds(lambda: pipeline.predict(row))
