"""A fitted network predicts with the constants in its record, whatever the code's defaults are."""

from dataclasses import replace

import numpy as np
import pytest

from metaml._core.serialization import FileFormat
from metaml.neural import Block, Recipe, Trainer

NUMBERS = np.random.default_rng(0).normal(size=(60, 24))
CATEGORIES = np.empty((60, 0), int)
LABELS = (NUMBERS[:, -1] > 0).astype(int)
RECIPE = Recipe(
    width=80,
    activation="elu",
    normalization="layer",
    grid=(20,),
    blocks=(Block("convolution_3"), Block("dense", (0, 1))),
)


def train_network(step_count, start=None):
    trainer = Trainer(RECIPE, NUMBERS, CATEGORIES, [], LABELS, 2, start=start)
    trainer.train(step_count)
    return trainer.snapshot()


@pytest.fixture(scope="module")
def fitted():
    return train_network(10)


def replace_fields(fitted, attribute, **changes):
    return replace(fitted, **{attribute: replace(getattr(fitted, attribute), **changes)})


@pytest.mark.parametrize(
    ("attribute", "name", "value"),
    [
        ("constants", "min_bin_width", 10.0),
        ("constants", "max_full_rate_inputs", 1),
        ("constants", "output_rate_multiplier", 0.01),
        ("constants", "normalization_epsilon", 1.0),
        ("constants", "min_elu_exponent", -0.1),
        ("constants", "min_logit", -0.1),
        ("encoder", "soft_clip_bound", 1.0),
        ("encoder", "max_z_score", 0.5),
    ],
)
def test_prediction_reads_the_stored_constant(fitted, tmp_path, attribute, name, value):
    file_format = FileFormat("network")
    file_format.write(tmp_path / "network", replace_fields(fitted, attribute, **{name: value}))
    loaded = file_format.read(tmp_path / "network")
    expected = fitted.predict_proba(NUMBERS, CATEGORIES)
    assert np.abs(loaded.predict_proba(NUMBERS, CATEGORIES) - expected).max() > 1e-6


@pytest.mark.parametrize(
    ("changes", "expected_shapes"),
    [
        ({}, [(4, 2, 16), (10, 3), (80, 132), (2, 180)]),
        ({"max_embedded_columns": 3}, [(10, 3), (80, 124), (2, 180)]),
        ({"max_unstrided_length": 20}, [(4, 2, 16), (10, 3), (80, 232), (2, 280)]),
        ({"units_per_channel": 4}, [(4, 2, 16), (20, 3), (80, 232), (2, 280)]),
        ({"min_channel_count": 11}, [(4, 2, 16), (11, 3), (80, 142), (2, 190)]),
    ],
)
def test_weight_shapes_follow_the_stored_constants(fitted, changes, expected_shapes):
    layers = replace_fields(fitted, "constants", **changes).architecture.build_layers(2)
    weights = [parameter for parameter in layers.iterate_parameters() if parameter.has_weight_decay]
    assert [weight.shape for weight in weights] == expected_shapes


def test_training_from_a_start_keeps_its_constants(fitted):
    start = replace_fields(fitted, "constants", normalization_epsilon=1.0)
    np.testing.assert_array_equal(
        train_network(0, start).predict_proba(NUMBERS, CATEGORIES),
        start.predict_proba(NUMBERS, CATEGORIES),
    )
