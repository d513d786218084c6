"""The first stage: encode the table, choose its splits, and define the search problem."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from metaml._core.trials import Candidate, Task
from metaml.automl._checkpoint import FitCheckpoint
from metaml.automl._config import AutoMLConfig
from metaml.automl._latency import compute_model_latency_limit
from metaml.automl._prepared_fit import PreparedFit
from metaml.automl._warm_start import WarmStartState, build_warm_start_state, find_remembered_fit
from metaml.data import (
    DataOptions,
    FitInputs,
    Resources,
    TrainingData,
    build_training_data,
    detect_target_leakage,
    resolve_monotonic_cst,
    sample_stratified_indices,
    take_rows,
)
from metaml.knowledge import (
    CostModel,
    MetaLearningPrior,
    compute_loss_offset,
    compute_meta_features,
    get_default_candidate_keys,
    resolve_knowledge_base,
)
from metaml.learners import resolve_learners, select_monotonic_learners
from metaml.objectives import Objective, Scorer
from metaml.search import Problem, SearchSpace, add_required_learners

SCORER_PROBE_ROWS = 200


def prepare_fit(
    inputs: FitInputs,
    objective: Objective,
    config: AutoMLConfig,
    cpu_count: int,
    checkpoint: FitCheckpoint | None,
) -> PreparedFit:
    learners = resolve_learners(
        add_required_learners(config.strategy, config.learners), config.store_rows, objective.task
    )
    signs = resolve_monotonic_cst(inputs.source, config.monotonic_cst)
    directions = objective.orient_constraints(signs)
    if directions:
        learners = select_monotonic_learners(learners, objective.task)
    base = resolve_knowledge_base(config.knowledge_base, objective.task)
    space = SearchSpace(learners)
    previous = config.previous_result if config.warm_start else None
    if config.warm_start and config.may_use_remembered_models:
        previous = previous or find_remembered_fit(base, inputs.source, objective)
    options = DataOptions(
        config.cv,
        config.time_column,
        config.columns,
        Resources(config.budget.seconds, cpu_count),
        _draw_seed(config.random_state),
        previous.columns if previous else None,
        directions=directions,
        keeps_source=any(learner.input_requirements.uses_source for learner in learners.values()),
    )
    options = checkpoint.restore_options(options) if checkpoint else options
    data = build_training_data(inputs, options)
    if checkpoint:
        checkpoint.record_layout(options, data)
    warm_start = WarmStartState()
    if config.warm_start:
        warm_start, data = build_warm_start_state(
            previous, data, inputs, objective, space, learners
        )
    scorer = _create_scorer(objective, config.scoring, inputs, data)

    data.columns.log_dropped_columns()
    if message := detect_target_leakage(data.dataset, data.columns):
        warnings.warn(message, UserWarning, stacklevel=4)
    max_latency_seconds = compute_model_latency_limit(
        config.max_latency_ms, inputs.source, data.columns
    )
    meta_features = compute_meta_features(data.dataset)
    loss_offset = compute_loss_offset(objective, data.dataset)
    is_usable = partial(_is_candidate_usable, space, objective.task)
    prior = MetaLearningPrior(base, meta_features, is_usable, objective.task, loss_offset)
    bound = {name: learner.bind_columns(data.columns) for name, learner in learners.items()}
    cost_model = CostModel(bound, data.dataset.table, data.fold_shape, prior.predict_cost_factors())
    problem = Problem(
        space, prior, cost_model, options.seed, meta_features, warm_start.initial_candidates
    )
    return PreparedFit(data, scorer, bound, problem, warm_start, max_latency_seconds)


def _is_candidate_usable(space: SearchSpace, task: Task, candidate: Candidate) -> bool:
    # Validating all shipped candidates would take a tenth of a one-second fit.
    is_shipped = candidate.key in get_default_candidate_keys(task)
    return (is_shipped and space.has_unchanged_family(candidate.learner)) or candidate in space


def _draw_seed(random_state: Any) -> int:
    # None must not draw from NumPy's global state, as it would in scikit-learn.
    rng = np.random.RandomState() if random_state is None else check_random_state(random_state)
    return int(rng.randint(2**31 - 1))


def _create_scorer(
    objective: Objective, scoring: Any, inputs: FitInputs, data: TrainingData
) -> Scorer:
    probe = data.take_rows(sample_stratified_indices(data.strata, SCORER_PROBE_ROWS, seed=0))
    get_feature_rows = partial(take_rows, inputs.source)
    return objective.create_scorer(scoring, get_feature_rows, probe, data.get_validation_set())
