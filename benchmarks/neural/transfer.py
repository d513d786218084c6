"""Few-shot accuracy on unseen related tasks, by initialization and by number of adapted layers.

    python benchmarks/neural/transfer.py CORPUS

In a table with groups, such as weather stations, a task is one group, learned from 30 rows. In one
with many classes, a task has five classes with five rows each. The starts are trained on
half of the groups or classes, and are tested on tasks from the other half.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import read_table

from metaml.neural import NeuralClassifier, Recipe, Trainer
from metaml.neural._columns import split_columns
from metaml.neural._start import Start

GROUP_COLUMNS = {
    "rain_australia": "Location",
    "cces_vote_2016": "state",
    "gss_marital": "occ10",
    "portal_species": "plot_id",
}
MANY_CLASS_TABLES = ["plants_texture", "leaf", "libras_movement", "isolet"]
GROUP_ROWS, TRAIN_ROWS = 200, 30
WAYS, SHOTS = 5, 5
TRAINING_TASK_COUNT, TEST_TASK_COUNT = 100, 30
STEPS = (3, 10, 50)
RECIPE = Recipe(width=64, schedule="constant", averaging=0.0, batch_size=64)

Task = tuple[np.ndarray, np.ndarray]  # training and test row indices
Tasks = tuple[list[Task], list[Task]]  # for meta-training and for evaluation


def create_group_tasks(groups: pd.Series, rng: np.random.Generator) -> Tasks:
    members = groups.groupby(groups, observed=True).indices.values()
    group_rows = [rng.permutation(rows)[:GROUP_ROWS] for rows in members if len(rows) >= GROUP_ROWS]
    tasks = [
        (group_rows[index][:TRAIN_ROWS], group_rows[index][TRAIN_ROWS:])
        for index in rng.permutation(len(group_rows))
    ]
    return tasks[::2], tasks[1::2]


def create_class_tasks(y: np.ndarray, rng: np.random.Generator) -> Tasks:
    def sample_task(classes: np.ndarray) -> Task:
        chosen = rng.choice(classes, WAYS, replace=False)
        members = [rng.permutation(np.flatnonzero(y == label)) for label in chosen]
        train_rows = np.concatenate([rows[:SHOTS] for rows in members])
        return train_rows, np.setdiff1d(np.concatenate(members), train_rows)

    training_split, test_split = np.array_split(rng.permutation(np.unique(y)), 2)
    return [sample_task(training_split) for _ in range(TRAINING_TASK_COUNT)], [
        sample_task(test_split) for _ in range(TEST_TASK_COUNT)
    ]


def measure_accuracies(
    X: pd.DataFrame, y: np.ndarray, task: Task, start: Start, transfer: dict[str, object]
) -> Iterator[float]:
    train_rows, test_rows = task
    same_classes = set(y[train_rows]) <= set(start.classes)
    classes = start.classes if same_classes else np.unique(y[train_rows])
    trainer = Trainer(
        RECIPE,
        *split_columns(X.iloc[train_rows], start.levels),
        [len(levels) for levels in start.levels.values()],
        classes.searchsorted(y[train_rows]),
        len(classes),
        same_classes=same_classes,
        **{"start": start.networks[0]} | transfer,
    )
    encoded = trainer.encode(*split_columns(X.iloc[test_rows], start.levels))
    for steps in STEPS:
        trainer.train(steps - trainer.steps_done)
        yield np.mean(classes[trainer.predict_proba(encoded).argmax(axis=1)] == y[test_rows])


def evaluate_starts(corpus: Path, name: str) -> pd.DataFrame:
    (X, y), rng = read_table(corpus, name), np.random.default_rng(0)
    training_split, test_split = (
        create_group_tasks(X.pop(GROUP_COLUMNS[name]), rng)
        if name in GROUP_COLUMNS
        else create_class_tasks(y, rng)
    )
    tasks = [np.concatenate(task) for task in training_split]
    model = NeuralClassifier(RECIPE, n_members=1, random_state=0)
    meta = model.meta_learn([(X.iloc[rows], y[rows]) for rows in tasks])
    rows = np.unique(np.concatenate(tasks))
    pooled = model.set_params(schedule="cosine").fit(X.iloc[rows], y[rows]).as_start()
    starts = {
        "random": (meta, {"start": None}),
        "fitted on all known tasks": (pooled, {}),
        "meta-learned": (meta, {}),
        "meta-learned, last 2 layers": (meta, {"adapted_layers": 2}),
        "meta-learned, last layer": (meta, {"adapted_layers": 1}),
    }
    means = {
        label: np.mean(
            [list(measure_accuracies(X, y, task, start, options)) for task in test_split], axis=0
        )
        for label, (start, options) in starts.items()
    }
    return pd.DataFrame(means, STEPS).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    corpus = parser.parse_args().corpus
    for names in (GROUP_COLUMNS, MANY_CLASS_TABLES):
        results = {name: evaluate_starts(corpus, name) for name in names}
        results["mean"] = sum(results.values()) / len(results)
        print(pd.concat(results, axis=1).round(3).to_string())
