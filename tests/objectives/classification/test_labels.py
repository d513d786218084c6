import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metaml.data import sample_stratified_indices
from metaml.objectives.classification import get_class_indices


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.integers(1, 200), min_size=2, max_size=8), st.integers(1, 500))
def test_a_stratified_sample_keeps_every_class_in_proportion(class_counts, max_rows):
    class_count, labels = len(class_counts), np.repeat(range(len(class_counts)), class_counts)
    indices = sample_stratified_indices(labels, max_rows, seed=0)
    assert len(set(indices)) == min(max(max_rows, class_count), len(labels))
    sampled_counts = np.bincount(labels[indices], minlength=class_count)
    assert sampled_counts.min() >= 1
    expected_counts = np.array(class_counts) * len(indices) / len(labels)
    assert np.abs(sampled_counts - expected_counts).max() <= class_count


def test_get_class_indices_maps_known_labels_and_names_unknown_ones():
    classes = np.array(["a", "b", "c"])
    assert get_class_indices(classes, ["c", "a", "c"]).tolist() == [2, 0, 2]
    with pytest.raises(ValueError, match=r"\['z'\]"):
        get_class_indices(classes, ["a", "z"])
