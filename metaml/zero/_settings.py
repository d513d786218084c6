"""`Settings`: the search space and the evolution's hyperparameters."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from sklearn.utils import check_scalar

from ._kernels.mutation import MUTATIONS
from ._kernels.operations import MAX_REGISTERS, OPCODES

OPERATION_NAMES = tuple(OPCODES)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The search space of programs, and the hyperparameters of regularized evolution.

    Attributes
    ----------
    operations : tuple of str
        Names from `OPERATION_NAMES`, sampled uniformly.
    registers : (int, int, int)
        Scalar, vector and matrix registers, at most 20 of each. Without a matrix register,
        matrix operations are excluded, which makes short searches much more effective.
    min_lengths, max_lengths : (int, int, int)
        Instructions in Setup, Predict and Learn. A shorter initial program is padded with no-ops.
    mutations : tuple of str
        A subset of "insert_or_remove", "rewrite_function", "alter_argument", "reorder" and
        "replace".
    protect_inputs : bool
        Forbid mutations that write to s0 (the label) or v0 (the features).
    max_work : int or None
        A program that needs more work for one example gets the lowest fitness without being run.
        The unit is one addition of two numbers. None means ``500 + 100 * n_features``.
    require_data : bool
        Assign the lowest fitness, without evaluation, to programs whose prediction has no data
        dependency on the features or on the labels.
    n_populations, population_size, tournament_size : int
    round_size : int
        Offspring per population per round.
    tasks_per_round : int
        Tasks per population per round. Resampling them prevents overfitting to a few tasks.
    hurdle : float or None
        Evaluation stops early unless the fitness on the first quarter of the round's tasks
        exceeds this quantile of the population.
    migration_interval : int
        Rounds between migrations, in which each population's best joins the next population.
    patience : int or None
        Rounds without improvement after which a population restarts, unless it is the best.
    novelty : float
        Novelty bonus: the n-th program with a given behavior hash gets ``novelty / sqrt(n)``
        added to its tournament score.
    thrift : float
        Complexity penalty: ``thrift * work / max_work`` is subtracted from the tournament score,
        so that expensive instructions without benefit do not slow the search.
    """

    operations: tuple[str, ...] = OPERATION_NAMES
    registers: tuple[int, int, int] = (4, 4, 0)
    min_lengths: tuple[int, int, int] = (2, 3, 5)
    max_lengths: tuple[int, int, int] = (10, 10, 16)
    mutations: tuple[str, ...] = MUTATIONS[:4]
    protect_inputs: bool = False
    max_work: int | None = None
    require_data: bool = True
    n_populations: int = 4
    population_size: int = 100
    tournament_size: int = 10
    round_size: int = 20_000
    tasks_per_round: int = 8
    hurdle: float | None = 0.75
    migration_interval: int = 20
    patience: int | None = 8
    novelty: float = 0.0
    thrift: float = 0.1

    def __post_init__(self) -> None:
        for name, valid_names in (("operations", OPERATION_NAMES), ("mutations", MUTATIONS)):
            selected_names = getattr(self, name)
            if not selected_names or not set(selected_names) <= set(valid_names):
                raise ValueError(
                    f"{name} must be one or more of {valid_names}, got {selected_names!r}."
                )
        for name, minimums, maximum in (
            ("registers", (2, 2, 0), MAX_REGISTERS),
            ("min_lengths", (0, 0, 0), None),
            ("max_lengths", self.min_lengths, None),
        ):
            counts = getattr(self, name)
            if len(counts) != 3:
                raise ValueError(f"{name} must contain three numbers, got {counts!r}.")
            for index, (count, minimum) in enumerate(zip(counts, minimums, strict=True)):
                check_scalar(count, f"{name}[{index}]", Integral, min_val=minimum, max_val=maximum)
        for name in (
            "n_populations",
            "population_size",
            "tournament_size",
            "round_size",
            "tasks_per_round",
            "migration_interval",
        ):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        for name in ("max_work", "patience"):
            if getattr(self, name) is not None:
                check_scalar(getattr(self, name), name, Integral, min_val=1)
        if self.hurdle is not None and not 0 <= self.hurdle <= 1:
            raise ValueError(f"hurdle must be a quantile from 0 to 1 or None, got {self.hurdle!r}.")
        for name, value in (("novelty", self.novelty), ("thrift", self.thrift)):
            if not (isinstance(value, Real) and 0 <= value < math.inf):
                raise ValueError(f"{name} must be finite and non-negative, got {value!r}.")
