import numpy as np
import pytest
from support import make_blobs, make_classifier
from support.strategies import make_strategy, run_strategy

from metaml.learners import GrownNetwork, decode_blocks
from metaml.neural import Block
from metaml.search import STRATEGIES, add_required_learners
from metaml.search._block_mutations import append_block, remove_blocks, replace_block

OPTIMUM = (Block("highway"), Block("residual", (1,)), Block("dense", (0, 2)))


def compute_block_loss(blocks):
    mismatch = sum(
        (block.operation != best.operation) + 0.5 * (block.inputs != best.inputs)
        for block, best in zip(blocks, OPTIMUM, strict=False)
    )
    return 0.3 + 0.1 * mismatch + 0.2 * abs(len(blocks) - len(OPTIMUM))


def run_search(search, compute_loss, max_trials=100):
    """Run with three trials in flight, as an untimed fit does. The loss depends on the blocks."""
    return run_strategy(
        search, max_trials, lambda c: compute_loss(decode_blocks(c.params)), in_flight=3
    )


def test_search_gets_closer_to_a_known_optimum_than_random_search():
    def compute_regret(name, seed):
        proposed = run_search(make_strategy(name, ["grown_network"], seed), compute_block_loss)
        return min(compute_block_loss(decode_blocks(c.params)) for c in proposed) - 0.3

    for seed in range(2):
        assert compute_regret("progressive", seed) < 0.5 * compute_regret("random", seed)


def test_networks_grow_a_block_at_a_time_and_name_their_parent():
    search = make_strategy("progressive", [GrownNetwork((2, 2))])
    proposed = run_search(search, compute_block_loss, 60)
    assert len({decode_blocks(candidate.params) for candidate in proposed[:8]}) == 8
    assert {c.origin for c in proposed[20:]} == {"grown", "retuned", "rewired", "pruned"}
    for candidate in proposed:
        assert candidate in search.problem.space
        assert (candidate.parent is None) == (
            candidate.origin in ("default", "simplest", "retuned")
        )
        if candidate.origin == "grown":
            assert decode_blocks(candidate.params)[:-1] == decode_blocks(
                proposed[candidate.parent].params
            )


def test_search_stops_at_a_plateau_and_prefers_smaller_networks():
    proposed = run_search(make_strategy("progressive"), lambda blocks: 0.5)
    assert 50 < len(proposed) < 70
    assert max(len(decode_blocks(candidate.params)) for candidate in proposed) == 2


def test_search_continues_when_all_trials_fail():
    assert len(run_search(make_strategy("progressive"), lambda blocks: np.nan, 30)) == 30


def test_pruning_removes_earlier_blocks_singly_and_in_groups():
    assert set(remove_blocks(OPTIMUM)) == {
        (Block("residual"), Block("dense", (0, 1))),
        (Block("highway"), Block("dense", (0, 1))),
        (Block("dense"),),
    }


def test_mutations_are_enumerated_exhaustively():
    operations = ["dense", "max_pooling"]
    blocks = Block("max_pooling"), Block("dense", (1,))
    assert (
        len(set(append_block(blocks, operations))) == 6 + 2
    )  # pooling cannot read the dense block
    assert len(set(replace_block(blocks, operations)) - {blocks}) == 1 + 4


def test_search_adds_its_family_to_learners():
    grid_network = GrownNetwork((2, 2))
    assert add_required_learners("progressive", None) == ["grown_network"]
    assert add_required_learners("progressive", ["svm", grid_network]) == ["svm", grid_network]
    with pytest.raises(ValueError, match="learners to include 'grown_network'"):
        STRATEGIES["progressive"](make_strategy("random", ["svm"]).problem)


def test_a_fit_tries_other_families_once_and_resumes(tmp_path):
    X, y = make_blobs(60)
    options = {"strategy": "progressive", "learners": ["naive_bayes"], "checkpoint": tmp_path}
    make_classifier(max_trials=21, cv=2, **options).fit(X, y)
    model = make_classifier(max_trials=24, cv=2, **options).fit(X, y)
    assert model.leaderboard_.learner.value_counts().tolist() == [23, 1]
    assert "grown" in set(model.leaderboard_.origin)
    assert model.score(X, y) > 0.85
