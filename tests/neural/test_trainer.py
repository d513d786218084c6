import dataclasses
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from metaml.neural import CHOICES, DivergedError, Recipe, Trainer
from metaml.neural._early_stopping import train_with_early_stopping

LEVEL_COUNTS = [2, 5, 30, 20_000]
rng = np.random.default_rng(0)
NUMBERS = rng.normal(size=(500, 3)).astype(np.float32)
NUMBERS[::7, 2] = np.nan
CATEGORIES = rng.integers(-1, LEVEL_COUNTS, (500, 4)).astype(np.int32)
LABELS = (NUMBERS[:, 0] + 2 * (CATEGORIES[:, 1] == 2) > 0.3).astype(int)
NO_CATEGORIES = CATEGORIES[:, :0]
OPTIONS = [{name: option} for name, options in CHOICES.items() for option in options]


def make_trainer(labels=LABELS, weights=None, **fields):
    recipe = Recipe(**{"width": 16, "batch_size": 64, **fields})
    return Trainer(recipe, NUMBERS[:400], CATEGORIES[:400], LEVEL_COUNTS, labels[:400], 3, weights)


def train_to_completion(trainer):
    trainer.train(trainer.total_steps)
    return trainer.snapshot()


@pytest.mark.parametrize("option", OPTIONS, ids=str)
def test_every_option_learns_and_resumes_exactly(option):
    if option.get("optimizer") in ("sgd", "momentum"):
        option = {**option, "learning_rate": 0.3, "weight_decay": 0, "dropout": 0}
    uninterrupted, resumed = make_trainer(epochs=15, **option), make_trainer(epochs=15, **option)
    fitted = train_to_completion(uninterrupted)
    for steps in (1, 9, 50, uninterrupted.total_steps - 60):
        resumed.train(steps)
        validation_probabilities = resumed.predict_proba(
            resumed.encode(NUMBERS[400:], CATEGORIES[400:])
        )
        resumed = pickle.loads(pickle.dumps(resumed))
    np.testing.assert_array_equal(resumed.snapshot().weights, fitted.weights)
    probabilities = fitted.predict_proba(NUMBERS[400:], CATEGORIES[400:])
    np.testing.assert_allclose(validation_probabilities, probabilities, atol=1e-4)
    assert np.mean(probabilities.argmax(axis=1) == LABELS[400:]) > 0.85


@pytest.mark.parametrize(("batch_size", "steps"), [(1, 400), (64, 7), (10_000, 1)])
def test_an_epoch_visits_every_row(batch_size, steps):
    trainer = make_trainer(batch_size=batch_size)
    trainer.train(steps)
    assert trainer.steps_per_epoch == trainer.steps_done == steps
    assert set(trainer._batches.ravel()) == set(range(400))


def test_total_steps_drives_the_schedule():
    trainer = make_trainer(warmup=0, learning_rate=0.01)
    trainer.train(10)
    trainer.total_steps = 21
    assert trainer.learning_rate == pytest.approx(0.005)


def test_sample_weights_determine_the_predicted_class_frequencies():
    labels = np.arange(400) % 2
    constant = np.zeros((400, 1), np.float32), NO_CATEGORIES[:400]
    fitted = train_to_completion(Trainer(Recipe(width=8), *constant, [], labels, 2, 1 + 3 * labels))
    assert fitted.predict_proba(*constant)[0, 1] == pytest.approx(0.8, abs=0.02)


def test_rows_of_zero_weight_have_no_effect():
    weighted = Trainer(
        make_trainer().recipe, NUMBERS, CATEGORIES, LEVEL_COUNTS, LABELS, 3, np.arange(500) < 400
    )
    np.testing.assert_array_equal(
        train_to_completion(weighted).weights, train_to_completion(make_trainer()).weights
    )


def test_divergence_error_gives_the_cause():
    with pytest.raises(DivergedError, match=r"after \d+ steps: the logits.*learning_rate"):
        train_to_completion(make_trainer(optimizer="sgd", learning_rate=1e6, weight_decay=0))


def test_early_stopping_keeps_the_best_epoch():
    random_labels = np.random.default_rng(1).integers(0, 2, 500)
    trainer = make_trainer(random_labels, width=64, dropout=0, weight_decay=0, epochs=24)
    validation_inputs = NUMBERS[400:], CATEGORIES[400:]
    best_network, losses = train_with_early_stopping(
        trainer, trainer.encode(*validation_inputs), random_labels[400:], np.ones(100)
    )
    assert list(losses) == list(range(7, 169, 7))
    loss = -np.log(
        best_network.predict_proba(*validation_inputs)[np.arange(100), random_labels[400:]]
    ).mean()
    assert loss == pytest.approx(min(losses.values()), abs=1e-5)
    assert loss < losses[168] - 0.1


def test_a_row_does_not_depend_on_its_batch_or_thread():
    fitted = train_to_completion(make_trainer(normalization="batch"))
    with ThreadPoolExecutor(4) as pool:
        rows = pool.map(lambda i: fitted.predict_proba(NUMBERS[[i]], CATEGORIES[[i]]), range(500))
    batch_probabilities = fitted.predict_proba(NUMBERS, CATEGORIES)
    np.testing.assert_allclose(np.vstack(list(rows)), batch_probabilities, atol=1e-12)


def test_a_fitted_network_is_plain_data():
    def copy_record(value):
        if dataclasses.is_dataclass(value):
            return type(value)(
                *(copy_record(getattr(value, f.name)) for f in dataclasses.fields(value))
            )
        if isinstance(value, tuple):
            return tuple(map(copy_record, value))
        assert type(value) in (np.ndarray, int, float, str, type(None))
        return value

    fitted = train_to_completion(make_trainer())
    expected = fitted.predict_proba(NUMBERS, CATEGORIES)
    np.testing.assert_array_equal(copy_record(fitted).predict_proba(NUMBERS, CATEGORIES), expected)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.data(), st.integers(1, 12), st.integers(0, 3), st.integers(0, 2), st.sampled_from(OPTIONS)
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_input_gives_probabilities_that_sum_to_one(
    data, row_count, numeric_column_count, category_column_count, option
):
    numbers = data.draw(
        arrays(np.float32, (2 * row_count, numeric_column_count), elements=st.floats(width=32))
    )
    codes = data.draw(
        arrays(np.int32, (2 * row_count, category_column_count), elements=st.integers(-1, 3))
    )
    labels = data.draw(arrays(int, row_count, elements=st.integers(0, 2)))
    recipe = Recipe(width=4, **option)
    trainer = Trainer(
        recipe, numbers[:row_count], codes[:row_count], [4] * category_column_count, labels, 3
    )
    trainer.train(5)
    np.testing.assert_allclose(trainer.snapshot().predict_proba(numbers, codes).sum(axis=1), 1)


@pytest.mark.parametrize(
    "fields",
    [{"width": 0}, {"dropout": 1}, {"optimizer": "lion"}, {"learning_rate": float("nan")},
     {"epochs": 1.5}, {"stairs": ((3, 0.1),)}, {"decay": 2, "schedule": "exponential"}],
    ids=str,
)  # fmt: skip
def test_invalid_recipe_field_is_named_in_the_error(fields):
    with pytest.raises(ValueError, match=f"{next(iter(fields))} must be"):
        Recipe(**fields)


def test_invalid_inputs_raise_descriptive_errors():
    with pytest.raises(ValueError, match="labels must be integers from 0 to 2"):
        make_trainer(LABELS + 2)
    with pytest.raises(ValueError, match="cannot be negative"):
        make_trainer(weights=-np.ones(400))
    with pytest.raises(ValueError, match="must have shapes"):
        make_trainer().encode(NUMBERS[:, :2], CATEGORIES)
    with pytest.raises(ValueError, match="level count"):
        make_trainer().snapshot().predict_proba(NUMBERS, CATEGORIES + 1)
