"""Selection, training and calibration of the final program."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from metaml._core.clock import TimeBudget

from ._encoding import load_program
from ._kernels.interpreter import predict_rows, train_program
from ._predictor import EvolvedPredictor, normalize_scores
from ._program import Program
from ._task_sampler import VALIDATION_ROW_COUNT, TaskSampler, get_target_classes
from ._tasks import Tasks, evaluate

SEARCH_ROW_COUNT = 128
_TRAINING_ROW_COUNTS = (SEARCH_ROW_COUNT, 512, 2048)
# Maximum array elements in a set of tasks. It bounds time and memory for wide tables.
_MAX_ELEMENTS = 1_500_000
_COMPRESSION_SCALE = 3.0


def _compute_max_task_count(task_sampler: TaskSampler, n_train: int) -> int:
    """Return how many tasks with `n_train` training rows fit in `_MAX_ELEMENTS`."""
    return _MAX_ELEMENTS // ((n_train + VALIDATION_ROW_COUNT) * task_sampler.n_features)


def sample_search_tasks(task_sampler: TaskSampler, rng: np.random.Generator) -> Tasks:
    n_tasks = np.clip(_compute_max_task_count(task_sampler, SEARCH_ROW_COUNT), 4, 96)
    targets = np.resize(rng.permutation(task_sampler.targets), n_tasks)
    return task_sampler.sample_tasks(targets, SEARCH_ROW_COUNT, rng, randomize=True)


def select_program(
    candidates: Sequence[Program],
    task_sampler: TaskSampler,
    rng: np.random.Generator,
    budget: TimeBudget,
) -> tuple[Program, int]:
    """Return the program and training row count with the best fitness on newly sampled tasks.

    Some programs improve with more than `SEARCH_ROW_COUNT` rows, and others diverge.
    """
    row_counts = [n for n in _TRAINING_ROW_COUNTS if _compute_max_task_count(task_sampler, n) >= 8]
    best, best_fitness = (candidates[0], SEARCH_ROW_COUNT), -np.inf
    if not row_counts:
        return best
    n_tasks = min(_compute_max_task_count(task_sampler, row_counts[-1]), 24)
    targets = np.resize(rng.permutation(task_sampler.targets), n_tasks)
    largest_tasks = task_sampler.sample_tasks(targets, row_counts[-1], rng, randomize=False)
    for n_train in row_counts:
        X, y = largest_tasks.X_train[:, :n_train], largest_tasks.y_train[:, :n_train]
        tasks = Tasks(X, y, largest_tasks.X_valid, largest_tasks.y_valid, "binary")
        for program in candidates:
            if budget.remaining_seconds <= 0:
                return best
            if (fitness := evaluate(program, tasks)) > best_fitness:
                best, best_fitness = (program, n_train), fitness
    return best


def train_predictor(
    program: Program,
    n_train: int,
    task_sampler: TaskSampler,
    rng: np.random.Generator,
    budget: TimeBudget,
) -> EvolvedPredictor:
    """Train as many copies of `program` as `budget` allows, and calibrate on held-out rows."""
    machine = load_program(program, task_sampler.n_features)
    classes = get_target_classes(len(task_sampler.priors))
    max_copies = np.clip(_compute_max_task_count(task_sampler, n_train) * 2 // len(classes), 3, 16)
    registers = np.zeros((len(classes), max_copies, len(machine.memory)))
    score_center, score_scale = np.zeros((2, len(classes), max_copies))
    scores, labels = np.zeros((2, len(classes), max_copies, VALIDATION_ROW_COUNT))
    predictions = np.empty(n_train)

    copy_count = 0
    while copy_count == 0 or (copy_count < max_copies and budget.remaining_seconds > 0):
        for model_index in np.flatnonzero(np.isin(classes, task_sampler.targets)):
            index = model_index, copy_count
            task = task_sampler.sample_tasks(classes[[model_index]], n_train, rng, randomize=False)
            labels[index], valid_predictions = task.y_valid[0], predictions[:VALIDATION_ROW_COUNT]
            is_trained = train_program(machine, task.X_train[0], task.y_train[0], True, predictions)
            if is_trained and predict_rows(machine, task.X_valid[0], valid_predictions):
                registers[index] = machine.memory
                score_center[index], score_scale[index] = _fit_score_scaling(valid_predictions)
                scores[index] = normalize_scores(
                    valid_predictions, score_center[index], score_scale[index], _COMPRESSION_SCALE
                )
        copy_count += 1

    trained_copies = np.s_[:, :copy_count]
    slope, intercept = np.transpose(
        list(map(_fit_platt_scaling, scores[trained_copies], labels[trained_copies]))
    )
    return EvolvedPredictor(
        program=program,
        feature_center=task_sampler.feature_center,
        feature_scale=task_sampler.feature_scale,
        registers=registers[trained_copies].copy(),
        score_center=score_center[trained_copies].copy(),
        score_scale=score_scale[trained_copies].copy(),
        slope=slope,
        intercept=intercept,
        priors=task_sampler.priors,
        compression_scale=_COMPRESSION_SCALE,
    )


def _fit_score_scaling(scores: np.ndarray) -> tuple[float, float]:
    # Use the midhinge: for bimodal scores, the median would lie inside one mode.
    low, high = np.quantile(scores, [0.25, 0.75])
    center = (low + high) / 2
    dispersion = (high - low) / 2 or np.abs(scores - center).mean()
    return center, 1 / dispersion if dispersion > 1e-200 else 0.0


def _fit_platt_scaling(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Return the slope and intercept of Platt scaling."""
    if not scores.any():
        return 0.0, 0.0
    model = LogisticRegression()
    model.fit(scores.reshape(-1, 1), labels.ravel())
    return model.coef_[0, 0], model.intercept_[0]
