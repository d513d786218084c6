import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import make_blobs, make_classifier

from metaml.ensemble import Member
from metaml.ensemble._latency import prune_to_latency, select_within_latency


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.floats(0.01, 1), min_size=1, max_size=8), st.floats(1, 12))
def test_selected_models_stay_within_the_latency_limit(latencies, max_seconds):
    latencies, rng = np.array(latencies), np.random.default_rng(0)
    weights, losses = rng.integers(0, 3, len(latencies)), rng.random(len(latencies))
    indices = select_within_latency(weights, losses, latencies, max_seconds, 0.25)
    members = [Member(i, "", 0.5, {}, [*"abcd"], [0.1, 0.1, 0.7, 0.1], None) for i in indices]
    kept = prune_to_latency(members, latencies[indices], max_seconds)
    assert latencies[indices] @ [len(member.pipelines) for member in kept] <= max_seconds + 1e-9
    assert all(m.pipelines[0] == "c" and sum(m.pipeline_weights) == pytest.approx(1) for m in kept)


def test_the_best_model_within_the_limit_is_selected():
    weights, losses, latencies = np.array([[1, 0, 0], [0.1, 0.2, 0.5], [5.0, 0.9, 0.2]])
    assert select_within_latency(weights, losses, latencies, 1.0, 0.25).tolist() == [1]


def test_fit_keeps_the_models_that_max_latency_ms_allows(monkeypatch):
    monkeypatch.setattr("timeit.repeat", lambda *_, **__: [1e-3])
    models = [make_classifier(max_latency_ms=ms).fit(*make_blobs()) for ms in (1000, 6)]
    counts = [sum(len(m.pipelines) for m in model.ensemble_.members) for model in models]
    assert counts[0] > counts[1] == 2
    assert models[1].score(*make_blobs(seed=1)) > 0.85
    with pytest.raises(RuntimeError, match="available under max_latency_ms"):
        make_classifier(max_latency_ms=3).fit(*make_blobs())
    with pytest.raises(ValueError, match="reading one row"):
        make_classifier(max_latency_ms=1).fit(*make_blobs())
