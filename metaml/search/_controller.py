"""Search with a recurrent policy network that generates pipelines and learns by REINFORCE."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from metaml._core.trials import Candidate
from metaml.neural import OPTIMIZERS, Network, Workspace
from metaml.search._acquisition import rank_by_gain_per_second
from metaml.search._action_space import ActionSpace
from metaml.search._policy import Policy, compute_reinforce_gradient
from metaml.search._portfolio import propose_unknown_families
from metaml.search._screening import select_by_expected_improvement
from metaml.search._strategy import Problem, Search


class TrainingConfig(NamedTuple):
    steps: int
    learning_rate: float


PRETRAINING, ONLINE_TRAINING = TrainingConfig(60, 0.03), TrainingConfig(3, 0.007)
PRETRAINING_PORTFOLIO_SIZE, PRETRAINING_TOP_COUNT = 12, 20
# Pretraining advantages: of a portfolio entry, of a candidate with low expected regret, and of the
# default of a family that has neither.
PORTFOLIO_ADVANTAGE, TOP_CANDIDATE_ADVANTAGE, DEFAULT_ADVANTAGE = 1.0, 0.5, 0.2
# Entropy bonuses per unit of advantage. That of a family's default is high because nothing is known
# about it. With a lower one for trials, the policy collapses onto its first good pipeline.
PRIOR_ENTROPY_BONUS, DEFAULT_ENTROPY_BONUS, TRIAL_ENTROPY_BONUS = 0.15, 0.6, 0.3
# The reward halves with every REWARD_HALF_LIFE_RANKS ranks.
REWARD_HALF_LIFE_RANKS = 1.5
BASELINE_WINDOW, REPLAY_COUNT = 20, 4
# Each sample's gain is SAMPLE_DISCOUNT times the previous one's, so only a large difference in cost
# changes their order.
SAMPLE_COUNT, SAMPLE_DISCOUNT = 4, 0.7
# From SURROGATE_START_TRIAL, the surrogate chooses among SURROGATE_SAMPLE_COUNT samples.
SURROGATE_START_TRIAL, SURROGATE_SAMPLE_COUNT = 16, 48


class TrainingExample(NamedTuple):
    context: np.ndarray
    candidate: Candidate
    advantage: float
    entropy_bonus: float


class ControllerSearch(Search):
    """Samples candidates from a `Policy` that is pretrained on the knowledge base."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._action_space = ActionSpace(problem.space)
        self._policy = Policy(
            self._action_space.action_counts, context_size=len(self._build_context([]))
        )
        self._network = Network(self._policy).initialize(np.random.default_rng(problem.seed))
        self._optimizer = OPTIMIZERS["adam"](self._network)
        # By candidate key, the context in which the candidate was sampled.
        self._contexts: dict[str, np.ndarray] = {}
        self._trained_trial_count = 0

    def proposals(self, seconds: float) -> Iterator[Candidate]:
        # Pretrain before any trial starts, so that the two do not compete for the CPU.
        if not self._optimizer.steps:
            self._train_policy(self._build_pretraining_examples(seconds), PRETRAINING)
        yield from propose_unknown_families(self)
        context = self._build_context(list(self.asked.values()))
        # Update here and not in `tell`, so that resuming from a checkpoint takes only one update.
        if len(self.trials) > self._trained_trial_count:
            self._train_policy(self._build_trial_examples(context), ONLINE_TRAINING)
            self._trained_trial_count = len(self.trials)
        for candidate in self._sample_candidates(context, seconds):
            self._contexts.setdefault(candidate.key, context)
            yield candidate
        yield from self.random_candidates()

    def _sample_candidates(self, context: np.ndarray, seconds: float) -> Iterator[Candidate]:
        """Yield samples of the policy, in order of gain per second."""
        uses_surrogate = len(self.asked) >= SURROGATE_START_TRIAL and len(self.judged) >= 2
        actions = self._policy.sample(
            context, SURROGATE_SAMPLE_COUNT if uses_surrogate else SAMPLE_COUNT, self.rng
        )
        groups = self._action_space.decode_actions(actions, self.rng)
        if not groups:
            return
        if uses_surrogate:
            yield from select_by_expected_improvement(self, groups, "controller", seconds)
            return
        sampled = [
            self.problem.space.candidate(family, vector, "controller")
            for family, vectors in groups
            for vector in vectors
        ]
        gains = SAMPLE_DISCOUNT ** self.rng.permutation(len(sampled))
        for index in rank_by_gain_per_second(self, gains, sampled, seconds):
            yield sampled[index]

    def _build_context(self, proposed: Sequence[Candidate]) -> np.ndarray:
        """Return the policy's input: meta-features, and trial count and best reward by family."""
        families, scored_trials = self.problem.space.families, self.judged
        meta_features = np.arcsinh(np.nan_to_num(list(self.problem.meta_features.values())))
        trial_counts = np.array([sum(c.learner == family for c in proposed) for family in families])
        best_rewards = np.zeros(len(families))
        family_indices = np.array(
            [families.index(t.candidate.learner) for t in scored_trials], dtype=int
        )
        np.maximum.at(
            best_rewards, family_indices, _compute_rewards([trial.loss for trial in scored_trials])
        )
        return np.concatenate(
            [meta_features / (1 + np.abs(meta_features).sum()), 1 - 0.5**trial_counts, best_rewards]
        )

    def _build_pretraining_examples(self, seconds: float) -> list[TrainingExample]:
        """Return the search that the prior expects: a portfolio, then its best candidates."""
        space, prior = self.problem.space, self.problem.prior
        prior_candidates, proposed, examples = prior.candidates, list(self.asked.values()), []
        for _ in range(min(PRETRAINING_PORTFOLIO_SIZE, len(prior_candidates))):
            order = rank_by_gain_per_second(
                self, prior.predict_gains(proposed), prior_candidates, seconds
            )
            choice = prior_candidates[next(order)]
            examples.append(
                TrainingExample(
                    self._build_context(proposed), choice, PORTFOLIO_ADVANTAGE, PRIOR_ENTROPY_BONUS
                )
            )
            proposed.append(choice)
        context = self._build_context(proposed)
        best_indices = np.argsort(prior.predict_regrets(), kind="stable")[:PRETRAINING_TOP_COUNT]
        examples += [
            TrainingExample(
                context, prior_candidates[index], TOP_CANDIDATE_ADVANTAGE, PRIOR_ENTROPY_BONUS
            )
            for index in best_indices
        ]
        covered_families = {example.candidate.learner for example in examples}
        defaults = [
            space.get_default_candidate(family)
            for family in space.families
            if family not in covered_families
        ]
        return examples + [
            TrainingExample(context, default, DEFAULT_ADVANTAGE, DEFAULT_ENTROPY_BONUS)
            for default in defaults
        ]

    def _build_trial_examples(self, context: np.ndarray) -> list[TrainingExample]:
        """Return the new trials, and replay the best ones, with advantages over the baseline."""
        trials = self.trials
        rewards = _compute_rewards([trial.loss for trial in trials])
        advantages = rewards - rewards[-BASELINE_WINDOW:].mean()
        best_indices = np.argsort(-rewards, kind="stable")[:REPLAY_COUNT]
        new_indices = range(len(trials))[self._trained_trial_count :][-BASELINE_WINDOW:]
        return [
            TrainingExample(
                self._contexts.get(candidate.key, context),
                candidate,
                advantages[index],
                TRIAL_ENTROPY_BONUS,
            )
            for index in sorted({*new_indices, *best_indices[advantages[best_indices] > 0]})
            if (candidate := trials[index].candidate) in self.problem.space
        ]

    def _train_policy(self, examples: Sequence[TrainingExample], config: TrainingConfig) -> None:
        if not examples:
            return
        contexts = np.array([example.context for example in examples])
        advantages = np.array([example.advantage for example in examples])
        advantages /= np.abs(advantages).sum() + 1e-9
        bonuses = np.abs(advantages) * [example.entropy_bonus for example in examples]
        workspace = Workspace(np.float32)
        actions = workspace.targets = self._action_space.encode_actions(
            [example.candidate for example in examples]
        )
        for _ in range(config.steps):
            log_policy = self._policy.forward(contexts, workspace)
            self._policy.backward(
                compute_reinforce_gradient(log_policy, actions, advantages, bonuses), workspace
            )
            self._optimizer.step(config.learning_rate)


def _compute_rewards(losses: Sequence[float]) -> np.ndarray:
    """Return rewards by rank, which are comparable across datasets. A failed trial gets 0."""
    ranks = rankdata(np.nan_to_num(losses, nan=np.inf))
    return np.where(np.isfinite(losses), 0.5 ** ((ranks - 1) / REWARD_HALF_LIFE_RANKS), 0.0)
