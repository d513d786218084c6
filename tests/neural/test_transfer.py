import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from metaml.neural import CHOICES, Block, NeuralClassifier, Recipe, Trainer

rng = np.random.default_rng(0)
NUMBERS = rng.normal(size=(200, 4))
CATEGORIES = rng.integers(0, 3, (200, 1))
LABELS = (NUMBERS[:, 0] * NUMBERS[:, 1] > 0).astype(int)
RECIPE = Recipe(width=16, batch_size=200, dropout=0, averaging=0, schedule="constant")


def train_network(steps, recipe=RECIPE, n_classes=2, numbers=NUMBERS, **transfer):
    trainer = Trainer(recipe, numbers, CATEGORIES, [3], LABELS, n_classes, **transfer)
    trainer.train(steps)
    return trainer.snapshot(optimizer_state=True)


def group_by_layer(fitted, values=None):
    values = fitted.weights if values is None else values
    layers = {}
    for parameter, span in fitted.network.get_layout():
        layers.setdefault(parameter.key.layer_name, []).extend(values[span])
    return layers


def test_start_provides_scaling_and_weights():
    start = train_network(20)
    resumed = train_network(
        0, replace(RECIPE, augmentation="mixup"), numbers=NUMBERS + 5, start=start
    )
    np.testing.assert_array_equal(
        resumed.predict_proba(NUMBERS, CATEGORIES), start.predict_proba(NUMBERS, CATEGORIES)
    )


@pytest.mark.parametrize("optimizer", CHOICES["optimizer"])
def test_restored_state_continues_the_run(optimizer):
    recipe = replace(RECIPE, optimizer=optimizer)
    halfway = pickle.loads(pickle.dumps(train_network(5, recipe)))
    uninterrupted = train_network(10, recipe).weights
    np.testing.assert_allclose(
        train_network(5, recipe, start=halfway).weights, uninterrupted, atol=2e-5
    )
    without_state = train_network(5, recipe, start=replace(halfway, optimizer_state=None)).weights
    has_moments = optimizer != "sgd"
    assert (np.abs(without_state - uninterrupted).max() > 5e-4) == has_moments


def test_new_and_reshaped_layers_are_reinitialized():
    start = train_network(20)
    changed = train_network(1, replace(RECIPE, depth=3, weight_decay=0), n_classes=3, start=start)
    steps = group_by_layer(changed, changed.optimizer_state.steps)
    assert set(steps["first"]) == {21}
    assert set(steps["hidden"]) == {21, 1}
    assert set(steps["output"]) == {1}
    # Adam's first step is the learning rate, which the output layer doubles.
    assert np.median(np.abs(group_by_layer(changed)["output"])) == pytest.approx(0.03, rel=1e-3)


def test_state_of_another_optimizer_is_dropped():
    resumed = train_network(1, replace(RECIPE, optimizer="rmsprop"), start=train_network(20))
    assert set(resumed.optimizer_state.steps) == {1}


@pytest.mark.parametrize(("count", "names"), [(1, {"output"}), (2, {"hidden", "output"})])
def test_only_the_last_layers_adapt(count, names):
    recipe = replace(RECIPE, normalization="batch", averaging=0.5)
    start = train_network(20, recipe)
    before = group_by_layer(start)
    after = group_by_layer(train_network(40, recipe, start=start, adapted_layers=count))
    assert {name for name in before if before[name] != after[name]} == names


def test_start_for_other_columns_is_rejected():
    with pytest.raises(ValueError, match="must have shapes"):
        train_network(0, numbers=NUMBERS[:, :3], start=train_network(0))
    with pytest.raises(ValueError, match="adapted_layers must be"):
        train_network(0, adapted_layers=0)


def test_block_is_reused_if_its_operation_and_inputs_match():
    blocks = Block("dense"), Block("highway"), Block("dense", (1,)), Block("residual", (2,))
    start = train_network(20, replace(RECIPE, blocks=blocks))
    pruned = replace(
        RECIPE, blocks=(Block("highway"), Block("dense", (1,)), Block("residual", (1,)))
    )
    child = train_network(0, pruned, start=start)
    steps = {
        p.key: child.optimizer_state.steps[span].max() for p, span in child.network.get_layout()
    }
    blocks = {
        (key.identifier[0], count) for key, count in steps.items() if key.layer_name == "block"
    }
    assert blocks == {("highway", 20), ("dense", 0), ("residual", 20)}


def test_renewal_moves_weights_toward_their_initial_values():
    start = train_network(20)
    start = replace(start, weights=np.full_like(start.weights, 5.0))
    renewed = group_by_layer(train_network(0, start=start, renewal=0.25))
    assert set(renewed["scales"]) == {4.0}  # initialized to 1
    assert set(renewed["embeddings"]) == {3.75}  # initialized to 0


def make_related_task(seed, row_count):
    """A circle in the first two of eight columns, whose radius and center vary by task."""
    rng = np.random.default_rng(seed)
    center, radius = rng.normal(0, 0.2, 2), rng.uniform(1, 1.4)
    X = pd.DataFrame(rng.normal(size=(row_count, 8)), columns=list("abcdefgh"))
    inside = np.hypot(X.a - center[0], X.b - center[1]) < radius
    return X.assign(kind=rng.choice(["x", "y", "z"], row_count)), np.where(inside, "in", "out")


@pytest.fixture(scope="module")
def meta_start():
    tasks = [make_related_task(seed, 60) for seed in range(20)]
    return NeuralClassifier(width=16, random_state=0).meta_learn(tasks, rounds=150)


def test_a_meta_learned_start_beats_a_random_one_after_a_few_steps(meta_start):
    def compute_accuracy(start, seed):
        X, y = make_related_task(seed, 430)
        model = NeuralClassifier(width=16, epochs=5, n_members=1, start=start, random_state=0)
        return clone(model).fit(X[:30], y[:30]).score(X[30:], y[30:])

    gains = [
        compute_accuracy(meta_start, seed) - compute_accuracy(None, seed)
        for seed in range(100, 105)
    ]
    assert min(gains) > 0.1


def test_the_output_layer_is_kept_only_for_known_classes(meta_start):
    X, y = make_related_task(100, 40)
    model = NeuralClassifier(start=meta_start, epochs=1, n_members=1, adapted_layers=1)
    assert model.fit(X[y == "out"], y[y == "out"]).classes_.tolist() == ["in", "out"]
    assert model.predict_proba(X)[:, 0].max() > 0.7
    assert model.fit(X, y == "in").classes_.tolist() == [False, True]
    assert model.predict_proba(X).std(axis=0).max() < 0.1


def test_start_provides_the_recipe_and_optimizer_state():
    X, y = make_related_task(0, 100)
    first = NeuralClassifier(width=8, epochs=1, n_members=1, keep_optimizer_state=True).fit(X, y)
    second = NeuralClassifier(start=first.as_start(), keep_optimizer_state=True).fit(X, y)
    assert second.recipe_ == first.recipe_
    assert {network.optimizer_state.steps.max() for network in second.networks_} == {2}


def test_invalid_transfers_raise_descriptive_errors(meta_start):
    X, y = make_related_task(0, 20)
    with pytest.raises(ValueError, match=r"columns of start, but only one of them has \['a'\]"):
        NeuralClassifier(start=meta_start).fit(X.drop(columns="a"), y)
    with pytest.raises(ValueError, match="first task, but their order differs"):
        NeuralClassifier().meta_learn([(X, y), (X.iloc[:, ::-1], y)])
    with pytest.raises(ValueError, match="tasks must hold"):
        NeuralClassifier().meta_learn([])
    with pytest.raises(ValueError, match="requires start"):
        NeuralClassifier(adapted_layers=1).fit(X, y)
    with pytest.raises(ValueError, match="start must come from"):
        NeuralClassifier(start=NeuralClassifier()).fit(X, y)
