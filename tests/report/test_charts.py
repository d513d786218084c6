import numpy as np
import pytest

from metaml.report._charts import Axis


@pytest.mark.parametrize(
    ("axis", "labels"),
    [
        (Axis("", 0.0, 1.0), ["0.0", "0.2", "0.4", "0.6", "0.8", "1.0"]),
        (Axis("", -0.513, -0.468), ["-0.51", "-0.50", "-0.49", "-0.48", "-0.47"]),
        (Axis("", 0.0, 3816.0), ["0", "1,000", "2,000", "3,000"]),
        (Axis("", 0.0, 2.1, has_integer_ticks=True), ["0", "1", "2"]),
    ],
)
def test_ticks_are_round_and_equally_precise(axis, labels):
    assert list(axis.compute_ticks(7).values()) == labels


def test_axis_contains_all_values_and_has_distinct_labels():
    rng = np.random.default_rng(0)
    for _ in range(2000):
        center, spread = rng.choice([-1, 0, 1], 2) * 10 ** rng.uniform(-15, 15, 2)
        values = center + spread * rng.normal(size=rng.integers(1, 4))
        axis, max_count = Axis.from_values("", values), int(rng.integers(6, 8))
        ticks = axis.compute_ticks(max_count)
        assert all(0 < axis.normalize_value(value) < 1 for value in values)
        assert all(-1e-6 < axis.normalize_value(tick) < 1 + 1e-6 for tick in ticks)
        assert 2 <= len(set(ticks.values())) == len(ticks) <= max_count
