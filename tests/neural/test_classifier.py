import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from sklearn.utils.estimator_checks import parametrize_with_checks

from metaml.neural import NeuralClassifier, Recipe


@parametrize_with_checks(
    [NeuralClassifier(width=16, epochs=30, learning_rate=0.03, n_members=2, random_state=0)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "Repeated rows fall in other batches."
    },
    xfail_strict=True,
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_defaults_learn_a_curved_boundary():
    X, y = make_moons(900, noise=0.15, random_state=0)
    assert NeuralClassifier(random_state=0).fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.97


def test_frames_with_strings_missing_values_and_unseen_levels():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "color": rng.choice(np.array(["red", "green", "blue", None]), 300),
            "size": pd.array(rng.choice(np.array([1, 2, 3, None]), 300), dtype="Int64"),
            "shop": pd.Categorical(rng.integers(0, 40, 300)),
        }
    )
    y = np.where((X["color"] == "red") | X["size"].isna(), "yes", "no")
    model = NeuralClassifier(random_state=0).fit(X, y)
    new_rows = pd.DataFrame(
        {"color": ["red", "pink", "blue"], "size": [1, None, 2], "shop": [99, 1, 2]}
    )
    assert model.predict(new_rows).tolist() == ["yes", "yes", "no"]


def test_large_offsets_keep_their_precision():
    X = 1e12 + np.random.default_rng(0).normal(size=(300, 1))
    y = X[:, 0] > 1e12
    assert NeuralClassifier(random_state=0).fit(X, y).score(X, y) > 0.95


def test_constructor_arguments_override_the_recipe():
    model = NeuralClassifier(Recipe(width=4, depth=3), depth=1, schedule="cyclic", n_members=7)
    model.fit(*make_moons(30, random_state=0))
    assert model.recipe_ == Recipe(width=4, depth=1, schedule="cyclic")
    assert len(model.networks_) == 7


def test_invalid_inputs_raise_descriptive_errors():
    X, y = make_moons(30, random_state=0)
    with pytest.raises(ValueError, match="n_members must be"):
        NeuralClassifier(n_members=0).fit(X, y)
    with pytest.raises(ValueError, match="'day' holds dates"):
        NeuralClassifier().fit(pd.DataFrame({"day": pd.date_range("2020", periods=30)}), y)


@pytest.mark.parametrize(
    "classes", [np.array(["", "NA", "na"]), np.arange(60) ** 2, np.array([3, 7], ">i4")]
)
def test_any_discrete_labels_are_classes(classes):
    X, y = np.random.default_rng(0).normal(size=(60, 2)), classes[np.arange(60) % len(classes)]
    model = NeuralClassifier(width=4, epochs=1, n_members=1, random_state=0).fit(X, y)
    np.testing.assert_array_equal(model.classes_, classes)
