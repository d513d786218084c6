import numpy as np
import pytest
from support.strategies import (
    KnownOptimumLearner,
    compute_known_optimum_loss,
    make_strategy,
    run_strategy,
)

from metaml.knowledge import KnowledgeBase
from metaml.neural import OPTIMIZERS, Network, Workspace
from metaml.search._policy import SKIPPED, Policy, compute_reinforce_gradient

ACTION_COUNTS = np.array([[2, 3, 4, 0], [0, 2, 5, 3]])


def make_random_policy(std):
    policy, rng = Policy(ACTION_COUNTS, context_size=3), np.random.default_rng(0)
    network = Network(policy, np.float64).initialize(rng)
    network.weights += rng.normal(0, std, len(network.weights))
    return policy, network


def evaluate_policy(policy, contexts, actions):
    workspace = Workspace(np.float64)
    workspace.targets = actions
    log_policy = policy.forward(contexts, workspace)
    return log_policy, np.take_along_axis(log_policy, actions[..., None], axis=2)[..., 0], workspace


def test_the_gradient_agrees_with_finite_differences():
    (policy, network), rng = make_random_policy(0.2), np.random.default_rng(1)
    actions = np.array([[0, 2, 3, SKIPPED], [1, 1, SKIPPED, 2], [1, 0, 4, 0], [0, 2, 0, SKIPPED]]).T
    contexts, advantages, bonuses = rng.normal(size=(4, 3)), rng.normal(size=4), rng.random(4)

    def compute_loss():
        log_policy, selected_log_policy, _ = evaluate_policy(policy, contexts, actions)
        entropy = -(np.exp(log_policy) * log_policy).sum(axis=2)
        return -(advantages * selected_log_policy + bonuses * entropy)[actions != SKIPPED].sum()

    log_policy, _, workspace = evaluate_policy(policy, contexts, actions)
    input_gradient = policy.backward(
        compute_reinforce_gradient(log_policy, actions, advantages, bonuses), workspace
    )
    for value, gradient in [
        *((p.value, p.gradient) for p in network.parameters),
        (contexts, input_gradient),
    ]:
        for step in rng.normal(0, 1e-6, (3, *value.shape)):
            value += step
            upper_loss = compute_loss()
            value -= 2 * step
            lower_loss = compute_loss()
            value += step
            assert (upper_loss - lower_loss) / 2 == pytest.approx((gradient * step).sum(), rel=1e-5)


def test_sampled_actions_follow_the_distribution_of_forward():
    (policy, _), context = make_random_policy(0.2), np.array([0.5, -1.0, 2.0])
    sampled = policy.sample(context, 20_000, np.random.RandomState(0))
    actions, counts = np.unique(sampled, axis=1, return_counts=True)
    _, selected_log_policy, _ = evaluate_policy(policy, np.tile(context, (len(counts), 1)), actions)
    np.testing.assert_allclose(counts / 20_000, np.exp(selected_log_policy.sum(axis=0)), atol=0.01)


def test_policy_learns_actions_that_depend_on_context_and_earlier_actions():
    (policy, network), rng = make_random_policy(0.0), np.random.RandomState(0)
    optimizer, contexts = OPTIMIZERS["adam"](network), np.eye(3)[:2]
    expected_branches = np.repeat([0, 1], 16)
    for _ in range(150):
        actions = np.hstack([policy.sample(context, 16, rng) for context in contexts])
        rewards = ((actions[0] == expected_branches) & (actions[2] == actions[1] + 1)).astype(float)
        log_policy, _, workspace = evaluate_policy(policy, contexts[expected_branches], actions)
        advantages, bonuses = rewards - rewards.mean(), np.full(32, 0.01)
        policy.backward(
            compute_reinforce_gradient(log_policy, actions, advantages, bonuses), workspace
        )
        optimizer.step(0.01)
    assert rewards.mean() > 0.9


def test_reinforce_alone_moves_toward_a_known_optimum(monkeypatch):
    monkeypatch.setattr("metaml.search._controller.SURROGATE_START_TRIAL", np.inf)
    runs = (
        run_strategy(
            make_strategy("controller", [KnownOptimumLearner()], seed),
            80,
            compute_known_optimum_loss,
        )
        for seed in range(3)
    )
    losses = np.array(
        [
            [compute_known_optimum_loss(candidate) - 0.3 for candidate in proposed]
            for proposed in runs
        ]
    )
    assert losses[:, -20:].mean() < 0.6 * losses[:, :10].mean()


def test_pretrained_policy_samples_pipelines_like_those_of_the_knowledge_base():
    base = KnowledgeBase.default()
    problem = make_strategy("controller", ["lightgbm"], base=base).problem
    vectors = np.array([problem.space.encode_candidate(c) for c in problem.prior.candidates])

    def compute_mean_distance(strategy):
        proposed = run_strategy(strategy, 12, lambda _: 0.5, in_flight=12)[1:]
        distances = [
            np.nansum(abs(vectors - problem.space.encode_candidate(c)).clip(0, 1), axis=1)
            for c in proposed
        ]
        return np.min(distances, axis=1).mean()

    pretrained_distance = compute_mean_distance(
        make_strategy("controller", ["lightgbm"], base=base)
    )
    assert pretrained_distance < 0.5 * compute_mean_distance(make_strategy("random", ["lightgbm"]))
