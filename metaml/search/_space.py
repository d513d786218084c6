"""The conditional space of pipelines: a family, then its preprocessing and hyperparameters."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from ConfigSpace import Configuration, ConfigurationSpace
from ConfigSpace.hyperparameters import Hyperparameter, NumericalHyperparameter

from metaml._core.trials import Candidate, Params, Task, Trial
from metaml.learners import BUILT_IN_BY_TASK, Learner, build_pipeline_space

MUTATION_RATE = 0.3
INACTIVE = -1.0


@cache
def _get_built_in_space(name: str, task: Task) -> ConfigurationSpace:
    return build_pipeline_space(BUILT_IN_BY_TASK[task][name])


class SearchSpace:
    """The hyperparameter spaces of the families in a search.

    A point is a vector in ConfigSpace's encoding, with NaN for an inactive hyperparameter.

    Parameters
    ----------
    learners : mapping of str to Learner
        The families, by name.

    Attributes
    ----------
    families : list of str
        The names of the families.
    """

    def __init__(self, learners: Mapping[str, Learner]) -> None:
        self.families, self._learners = list(learners), learners
        # Building a space takes milliseconds. The user's are built now, to report their errors.
        self._custom_spaces = {
            name: build_pipeline_space(learner)
            for name, learner in learners.items()
            if BUILT_IN_BY_TASK[learner.task_type].get(name) is not learner
        }
        self._vectors: dict[str, np.ndarray] = {}
        self._features: dict[str, np.ndarray] = {}

    def __contains__(self, candidate: Any) -> bool:
        """Return False if the candidate's family or hyperparameters are not in this space."""
        try:
            self.encode_candidate(candidate)
        except (KeyError, ValueError, TypeError):
            return False
        return True

    def has_unchanged_family(self, family: str) -> bool:
        """Return whether `family` is in this space, with its built-in hyperparameters."""
        return family in self._learners and family not in self._custom_spaces

    def _get_space(self, family: str) -> ConfigurationSpace:
        if family in self._custom_spaces:
            return self._custom_spaces[family]
        return _get_built_in_space(family, self._learners[family].task_type)

    def encode_candidate(self, candidate: Candidate) -> np.ndarray:
        """Return the point of `candidate`."""
        if candidate.key not in self._vectors:
            point = Configuration(self._get_space(candidate.learner), candidate.params)
            self._vectors[candidate.key] = point.get_array()
        return self._vectors[candidate.key]

    def encode_as_list(self, candidate: Candidate) -> list[float]:
        """Return the point of `candidate`, with `INACTIVE` in place of NaN."""
        return np.nan_to_num(self.encode_candidate(candidate), nan=INACTIVE).tolist()

    def candidate(self, family: str, vector: np.ndarray, origin: str) -> Candidate:
        """Return the candidate at a point.

        Parameters
        ----------
        family : str
            One of `families`.
        vector : ndarray of shape (hyperparameters,)
            A row of the result of `mutate` or `sample`.
        origin : str
            The text for the ``origin`` column of the leaderboard.

        Returns
        -------
        Candidate
        """
        values = dict(Configuration(self._get_space(family), vector=vector))
        candidate = Candidate(
            family, {name: _convert_to_builtin(v) for name, v in values.items()}, origin
        )
        self._vectors[candidate.key] = vector
        return candidate

    def get_default_candidate(self, family: str, overrides: Params | None = None) -> Candidate:
        """Return the family's default candidate, with `overrides` applied."""
        space = self._get_space(family)
        values = {name: hp.default_value for name, hp in space.items()} | (overrides or {})
        vector = np.array([[hp.to_vector(values[name])] for name, hp in space.items()], dtype=float)
        active = ~np.isnan(_apply_constraints(space, vector)[0])
        params = {
            name: _convert_to_builtin(values[name])
            for name, is_active in zip(space, active, strict=True)
            if is_active
        }
        return Candidate(family, params | (overrides or {}), "default")

    def extend_training(self, trial: Trial, factor: float, origin: str) -> Candidate:
        """Return the trial's candidate, with `factor` times the training if that can help."""
        family, params = trial.candidate.learner, trial.candidate.params
        overrides = self._learners[family].extend_training_params(params, trial.curve, factor)
        return Candidate(family, params | overrides, origin)

    def get_hyperparameters(self, family: str) -> list[Hyperparameter]:
        """Return the family's hyperparameters, in the order of a vector's entries."""
        return list(self._get_space(family).values())

    def filter_valid(self, family: str, vectors: np.ndarray) -> np.ndarray:
        """Return the points that are not forbidden, with NaN for their inactive values."""
        return _apply_constraints(self._get_space(family), vectors.T.astype(float))

    def sample(self, family: str, count: int, rng: np.random.RandomState) -> np.ndarray:
        """Return random points of a family.

        Parameters
        ----------
        family : str
        count : int
            The number of points to draw. Forbidden ones are dropped.
        rng : numpy.random.RandomState

        Returns
        -------
        ndarray of shape (points, hyperparameters)
        """
        space = self._get_space(family)
        return _apply_constraints(space, _sample_vectors(space, count, rng))

    def mutate(self, parent: Candidate, count: int, rng: np.random.RandomState) -> np.ndarray:
        """Return points near `parent`, with some choices resampled and some numbers perturbed.

        Parameters
        ----------
        parent : Candidate
        count : int
            The number of points to draw. Forbidden ones are dropped.
        rng : numpy.random.RandomState

        Returns
        -------
        ndarray of shape (points, hyperparameters)
            Points of the parent's family. Some may equal the parent's.
        """
        space, parent_vector = self._get_space(parent.learner), self.encode_candidate(parent)
        vectors = _sample_vectors(space, count, rng)
        for row, hp, value in zip(vectors, space.values(), parent_vector, strict=True):
            if np.isnan(value):
                continue
            if isinstance(hp, NumericalHyperparameter):
                row[:] = hp.to_vector(hp.to_value(value + 0.4 * (row - value)))
            row[rng.random_sample(count) > MUTATION_RATE] = value
        return _apply_constraints(space, vectors)

    def build_features(self, family: str, vectors: np.ndarray) -> np.ndarray:
        """Return surrogate features of points, in columns that are common to all families."""
        sizes = [1 + len(self._get_space(name)) for name in self.families]
        start = sum(sizes[: self.families.index(family)])
        features = np.full((len(vectors), sum(sizes)), INACTIVE, dtype=np.float32)
        features[:, start] = 1
        features[:, start + 1 : start + 1 + vectors.shape[1]] = np.nan_to_num(vectors, nan=INACTIVE)
        return features

    def get_candidate_features(self, candidate: Candidate) -> np.ndarray:
        """Return the surrogate features of `candidate`."""
        if candidate.key not in self._features:
            vectors = self.encode_candidate(candidate)[None]
            self._features[candidate.key] = self.build_features(candidate.learner, vectors)[0]
        return self._features[candidate.key]


def _sample_vectors(
    space: ConfigurationSpace, count: int, rng: np.random.RandomState
) -> np.ndarray:
    """Return unconstrained samples of shape (hyperparameters, count)."""
    return np.array([hp.sample_vector(count, seed=rng) for hp in space.values()], dtype=float)


def _apply_constraints(space: ConfigurationSpace, vectors: np.ndarray) -> np.ndarray:
    """Apply conditions and forbidden clauses. Takes a point per column; returns one per row."""
    for index, name in enumerate(space):  # parents come before their children
        for condition in space.parent_conditions_of[name]:
            vectors[index, ~condition.satisfied_by_vector_array(vectors)] = np.nan
    for clause in space.forbidden_clauses:
        vectors = vectors[:, ~clause.is_forbidden_vector_array(vectors)]
    return vectors.T


def _convert_to_builtin(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else value
