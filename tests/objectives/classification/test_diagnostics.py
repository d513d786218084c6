import numpy as np
import pytest

from metaml.objectives.classification._diagnostics import compute_diagnostics


def test_confusion_matrix_and_calibration_bins_have_known_values():
    proba = np.array([[0.95, 0.05], [0.25, 0.75], [0.29, 0.71]])
    diagnostics = compute_diagnostics(
        proba, proba.argmax(axis=1), np.array([0, 0, 1]), np.ones(3), 1
    )
    assert diagnostics.confusion.tolist() == [[1, 1], [0, 1]]
    assert (diagnostics.bin_row_counts, diagnostics.bin_positive_counts) == ([3], [1])
    assert diagnostics.bin_probability_sums == pytest.approx([1.51])


def test_bins_have_equal_counts_and_keep_tied_rows_together():
    def count_bin_rows(probabilities):
        proba, labels = np.column_stack([1 - probabilities, probabilities]), np.zeros(200, int)
        return compute_diagnostics(proba, labels, labels, np.ones(200), 1).bin_row_counts

    probabilities = np.geomspace(1e-6, 0.01, 200)
    assert count_bin_rows(probabilities).tolist() == [20] * 10
    counts = count_bin_rows(np.maximum(probabilities, probabilities[119]))
    assert counts[counts > 0].tolist() == [120, 20, 20, 20, 20]


def test_weights_count_as_repeated_rows():
    proba, labels = np.full((2, 2), [0.25, 0.75]), np.array([0, 1])
    diagnostics = compute_diagnostics(proba, np.ones(2, int), labels, np.array([1.0, 3.0]), 1)
    assert diagnostics.bin_positive_counts[0] / diagnostics.bin_row_counts[0] == 0.75
