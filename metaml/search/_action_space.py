"""Encodes a pipeline as discrete actions: its family, then each of its hyperparameters."""

from collections.abc import Sequence

import numpy as np
from ConfigSpace import Constant
from ConfigSpace.hyperparameters import Hyperparameter, NumericalHyperparameter

from metaml._core.trials import Candidate
from metaml.search._policy import SKIPPED
from metaml.search._space import SearchSpace

# A numeric hyperparameter's range is divided into this many equal bins, on its own scale.
BIN_COUNT = 7
# The standard deviation, in bins, of a value around the center of its bin. Values that fall in an
# adjacent bin let the policy explore in that direction.
BIN_JITTER_STD = 0.5


class ActionSpace:
    """Converts between candidates of a `SearchSpace` and the actions of a `Policy`."""

    def __init__(self, space: SearchSpace) -> None:
        self._space = space
        self._hyperparameters = [space.get_hyperparameters(family) for family in space.families]
        # The number of valid actions, by family and step.
        self.action_counts = np.zeros(
            (len(self._hyperparameters), 1 + max(map(len, self._hyperparameters))), dtype=int
        )
        self.action_counts[0, 0] = len(self._hyperparameters)
        for row, hyperparameters in zip(self.action_counts, self._hyperparameters, strict=True):
            row[1 : 1 + len(hyperparameters)] = [
                BIN_COUNT if _is_numeric(hp) else hp.size for hp in hyperparameters
            ]

    def encode_actions(self, candidates: Sequence[Candidate]) -> np.ndarray:
        """Return actions of shape (steps, candidates)."""
        actions = np.full((self.action_counts.shape[1], len(candidates)), SKIPPED)
        for column, candidate in zip(actions.T, candidates, strict=True):
            family = column[0] = self._space.families.index(candidate.learner)
            steps = slice(1, 1 + len(self._hyperparameters[family]))
            scales = [BIN_COUNT if _is_numeric(hp) else 1 for hp in self._hyperparameters[family]]
            bins = (self._space.encode_candidate(candidate) * scales).clip(
                0, self.action_counts[family, steps] - 1
            )
            column[steps] = np.nan_to_num(bins, nan=SKIPPED)
        return actions

    def decode_actions(
        self, actions: np.ndarray, rng: np.random.RandomState
    ) -> list[tuple[str, np.ndarray]]:
        """Return each selected family with the valid vectors that its actions decode to."""
        groups = []
        for family_index in np.unique(actions[0]):
            family = self._space.families[family_index]
            family_actions = actions[1:, actions[0] == family_index]
            values = [
                _decode_values(*pair, rng)
                for pair in zip(self._hyperparameters[family_index], family_actions, strict=False)
            ]
            if len(vectors := self._space.filter_valid(family, np.column_stack(values))):
                groups.append((family, vectors))
        return groups


def _is_numeric(hp: Hyperparameter) -> bool:
    return isinstance(hp, NumericalHyperparameter)


def _decode_values(
    hp: Hyperparameter, actions: np.ndarray, rng: np.random.RandomState
) -> np.ndarray:
    """Return the vector entries of one hyperparameter for `actions`."""
    if _is_numeric(hp):
        unit_values = rng.normal(actions + 0.5, BIN_JITTER_STD) / BIN_COUNT
        unit_values = np.clip(1 - abs(1 - abs(unit_values)), 0, 1)  # reflected at both ends
        return hp.to_vector(hp.to_value(unit_values))  # the round trip rounds integers
    return np.full(len(actions), hp.to_vector(hp.value)) if isinstance(hp, Constant) else actions
