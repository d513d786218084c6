"""Progressive architecture search (Liu et al. 2018), which adds one block at a time."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from metaml._core.trials import Candidate, Params, Trial
from metaml.learners import GrownNetwork, decode_blocks, encode_blocks
from metaml.neural import CHOICES, GRID_OPERATIONS, Block
from metaml.search._block_mutations import (
    append_block,
    compute_block_features,
    remove_blocks,
    replace_block,
)
from metaml.search._strategy import Problem, Search
from metaml.search._surrogate import Surrogate

FAMILY = GrownNetwork.name
# The search starts with one-block networks, on which shared hyperparameters are fastest to tune.
INITIAL_TRIAL_COUNT = 20
# The mutations cycle in this order. One that yields no untried candidate is skipped.
MUTATION_CYCLE = ("grown", "retuned", "grown", "retuned", "rewired", "pruned", "rewired")
BEAM_WIDTH = 2
PARAMS_SAMPLE_COUNT = 12
# The relative loss decrease required of an extra block, and of a trial to count as an improvement.
MIN_RELATIVE_GAIN = 0.002
MAX_STAGNANT_TRIALS = 35


class ProgressiveSearch(Search):
    """Beam search over the blocks and shared hyperparameters of `GrownNetwork`."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        if FAMILY not in problem.space.families:
            raise ValueError(f"strategy='progressive' requires learners to include {FAMILY!r}.")
        self._default_params = problem.space.get_default_candidate(FAMILY).params
        self._operations = [
            operation
            for operation in (*CHOICES["block"], *GRID_OPERATIONS)
            if _create_one_block_candidate(self._default_params, operation) in problem.space
        ]

    @staticmethod
    def resolve_learners_option(option: Any) -> Any:
        """Return the estimator's `learners`, with the block network family added if absent."""
        if option is None:
            return [FAMILY]
        if isinstance(option, str) or not isinstance(option, Iterable):
            return option  # for `resolve_learners` to reject
        entries = list(option)
        has_family = any(getattr(entry, "name", entry) == FAMILY for entry in entries)
        return entries if has_family else [FAMILY, *entries]

    def proposals(self, seconds: float) -> Iterator[Candidate]:
        space, scored_trials = self.problem.space, self._get_network_trials()
        yield from map(space.get_default_candidate, space.families)
        yield from (
            _create_one_block_candidate(self._default_params, operation)
            for operation in self._operations
        )
        trial_index = sum(candidate.learner == FAMILY for candidate in self.asked.values())
        if trial_index < INITIAL_TRIAL_COUNT or not scored_trials:
            convolutions = [name for name in self._operations if "convolution" in name]
            initial_operations = convolutions or self._operations
            operation = initial_operations[trial_index % len(initial_operations)]
            for vector in space.sample(FAMILY, PARAMS_SAMPLE_COUNT, self.rng):
                yield _create_one_block_candidate(
                    space.candidate(FAMILY, vector, "").params, operation
                )
        offset = self.problem.prior.loss_offset
        if not scored_trials or _has_stagnated(scored_trials, offset):
            return
        beam = sorted(scored_trials, key=lambda t: _compute_penalized_loss(t, offset))[:BEAM_WIDTH]
        for mutation in np.roll(MUTATION_CYCLE, INITIAL_TRIAL_COUNT - trial_index).tolist():
            if children := [
                c for c in self._generate_children(mutation, beam) if c.key not in self.asked
            ]:
                order = np.argsort(-self.compute_expected_improvement(children), kind="stable")
                yield from (children[index] for index in order)

    def compute_expected_improvement(self, candidates: Sequence[Candidate]) -> np.ndarray:
        """Return the surrogate's expected improvement of each candidate over the best network."""
        scored_trials = self._get_network_trials()
        regrets = np.log([trial.loss + self.problem.prior.loss_offset for trial in scored_trials])
        regrets -= regrets.min()
        regret_by_trial = dict(zip((trial.number for trial in scored_trials), regrets, strict=True))
        # The target is a child's regret minus its parent's, which generalizes to larger networks.
        trial_features, parent_regrets = self._build_features(
            [trial.candidate for trial in scored_trials], regret_by_trial
        )
        surrogate = Surrogate(
            trial_features, regrets - parent_regrets, np.ones(len(scored_trials)), self.rng
        )
        features, parent_regrets = self._build_features(candidates, regret_by_trial)
        return surrogate.predict_expected_improvement(features, best=-parent_regrets)

    def _get_network_trials(self) -> list[Trial]:
        return [trial for trial in self.judged if trial.candidate.learner == FAMILY]

    def _generate_children(self, mutation: str, beam: list[Trial]) -> Iterator[Candidate]:
        space = self.problem.space
        for parent in beam:
            params, blocks = parent.candidate.params, decode_blocks(parent.candidate.params)
            # No parent: comparing hyperparameters requires training from a random initialization.
            if mutation == "retuned":
                for vector in space.mutate(parent.candidate, PARAMS_SAMPLE_COUNT, self.rng):
                    shared_params = space.candidate(FAMILY, vector, "").params
                    yield Candidate(FAMILY, encode_blocks(shared_params, blocks), mutation)
                continue
            if mutation == "pruned":
                variants = remove_blocks(blocks)
            elif mutation == "grown":
                variants = append_block(blocks, self._operations)
            else:
                variants = replace_block(blocks, self._operations)
            for variant in variants:
                yield Candidate(FAMILY, encode_blocks(params, variant), mutation, parent.number)

    def _build_features(
        self, candidates: Sequence[Candidate], regrets: dict[Any, float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the surrogate's features, and each candidate's parent's regret (0 if none)."""
        rows = [
            [
                *self.problem.space.encode_as_list(candidate),
                *compute_block_features(decode_blocks(candidate.params), self._operations),
                regrets.get(candidate.parent, -1.0),
            ]
            for candidate in candidates
        ]
        features = np.array(rows, np.float32)
        return features, features[:, -1].clip(min=0)


def _create_one_block_candidate(shared_params: Params, operation: str) -> Candidate:
    return Candidate(FAMILY, encode_blocks(shared_params, [Block(operation)]), "simplest")


def _compute_penalized_loss(trial: Trial, loss_offset: float) -> float:
    """Return the loss with a penalty per block, so that ties go to the smaller network."""
    block_count = len(decode_blocks(trial.candidate.params))
    return (trial.loss + loss_offset) * (1 + MIN_RELATIVE_GAIN) ** block_count


def _has_stagnated(scored_trials: list[Trial], loss_offset: float) -> bool:
    """Return whether the last improvement is over `MAX_STAGNANT_TRIALS` trials old."""
    penalized_losses = np.array([_compute_penalized_loss(t, loss_offset) for t in scored_trials])
    is_near_best = penalized_losses <= penalized_losses.min() * (1 + MIN_RELATIVE_GAIN)
    trials_to_best = 1 + int(np.argmax(is_near_best))
    return len(scored_trials) - max(trials_to_best, INITIAL_TRIAL_COUNT) > MAX_STAGNANT_TRIALS
