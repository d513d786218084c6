from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from metaml.zero import Program, evaluate, linear_regression_tasks
from metaml.zero._task_sampler import TaskSampler


def test_gradient_descent_solves_linear_regression(gradient_descent):
    assert (
        evaluate(gradient_descent, linear_regression_tasks(n_train=500, random_state=0)) > 0.99999
    )


@pytest.mark.parametrize(
    ("y_valid", "expected"),
    [
        ([[0, 0, 0, 0]], 1),
        ([[2, 0, 0, 0]], 1 / 2),  # RMSE 1 = tan(45 degrees)
        ([[2, -2, 2, 0]], 1 / 3),  # RMSE sqrt(3) = tan(60 degrees)
        ([[0, 0, 0, 0], [2, 0, 0, 0]], 3 / 4),  # The mean over tasks, not over pooled rows.
    ],
)
def test_regression_fitness_of_a_constant_zero_prediction(y_valid, expected):
    tasks = linear_regression_tasks(len(y_valid), n_valid=4, random_state=0)
    assert evaluate(Program(), replace(tasks, y_valid=y_valid)) == pytest.approx(expected)


def test_binary_fitness_is_the_auc_with_ties(binary_tasks):
    program = Program.parse("def predict():\nv1 = 1.0 * (v0 > 0)\ns1 = np.mean(v1)")
    scores = (binary_tasks.X_valid > 0).sum(axis=2)
    expected = np.mean(list(map(roc_auc_score, binary_tasks.y_valid, scores)))
    assert evaluate(program, binary_tasks) == pytest.approx(expected)


@pytest.mark.parametrize(
    "source",
    [
        "def predict():\ns1 = np.abs(s0)",
        "def predict():\ns1 = np.abs(s2)\ndef learn():\ns2 = np.abs(s0)",
        "def predict():\ns1 = s1 + s2\ndef setup():\ns2 = -1",
    ],
    ids=["reads the label", "reads the last label", "counts rows"],
)
def test_sorted_validation_labels_do_not_leak(source, binary_tasks):
    tasks = replace(binary_tasks, y_valid=np.sort(binary_tasks.y_valid))
    assert evaluate(Program.parse(source), tasks) == 0.5


@pytest.mark.parametrize("line", ["s1 = np.log(s2)", "s1 = np.divide(s2, s2)", "s1 = np.exp(s1)"])
def test_overflow_gets_the_lowest_fitness(line):
    tasks = linear_regression_tasks(random_state=0)
    assert evaluate(Program.parse(f"def predict():\n{line}"), tasks) == 0


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"kind": "ranking"}, "kind must be"),
        ({"X_valid": np.zeros((16, 32, 4))}, "tasks, rows, features"),
        ({"y_train": np.zeros((16, 63))}, "tasks, rows, features"),
        ({"X_train": np.full((16, 64, 3), np.nan)}, "finite"),
        ({"y_train": np.full((16, 64), 2)}, "0 or 1"),
        ({"y_valid": np.ones((16, 32))}, "both labels"),
    ],
)
def test_invalid_tasks_raise(overrides, message, binary_tasks):
    with pytest.raises(ValueError, match=message):
        replace(binary_tasks, **overrides)


@pytest.mark.parametrize("row_count", [40, 20_000])
def test_sampled_tasks_are_balanced_with_disjoint_splits(row_count):
    rows = np.arange(row_count)
    task_sampler = TaskSampler(
        rows[:, None].astype(float), (rows % 5 == 0).astype(int), np.ones(row_count), 2
    )
    tasks = task_sampler.sample_tasks(
        np.ones(4, dtype=int), 200, np.random.default_rng(0), randomize=False
    )
    assert tasks.y_train.mean() == tasks.y_valid.mean() == 0.5
    assert not any(map(np.size, map(np.intersect1d, tasks.X_train, tasks.X_valid)))


def test_hard_coded_solution_scores_at_chance_on_randomized_tasks():
    X = np.random.default_rng(0).standard_normal((200, 3))
    task_sampler = TaskSampler(X, (X.sum(axis=1) > 0).astype(int), np.ones(200), 2)
    hard_coded = Program.parse("def predict():\ns1 = np.mean(v0)")
    plain, randomized = (
        task_sampler.sample_tasks(
            np.ones(100, dtype=int), 2, np.random.default_rng(0), randomize=randomize
        )
        for randomize in (False, True)
    )
    assert evaluate(hard_coded, plain) > 0.99
    assert evaluate(hard_coded, randomized) == pytest.approx(0.5, abs=0.1)
