"""Island-model regularized evolution: parallel rounds, with migration and restarts."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
from joblib import effective_n_jobs
from tqdm.auto import tqdm

from metaml._core.plots import create_axes

from ._budget import check_limits, start_budget
from ._discoveries import Start, resolve_initial_programs
from ._island import Island
from ._program import Program
from ._settings import Settings
from ._tasks import Seed, Tasks, evaluate, linear_regression_tasks

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Record:
    """A new best program, and when it was found. `seconds` is NaN without a time budget."""

    program: Program
    fitness: float
    n_programs: int
    seconds: float


@dataclass(frozen=True)
class Evolution:
    """The result of `evolve`.

    Attributes
    ----------
    records : tuple of Record
        Each new best program, with its fitness on all the tasks.
    n_programs : int
        Number of programs generated.
    n_run, n_completed : int
        Number of evaluations (cache misses), and of those that passed the hurdle.
    seconds : float
        Elapsed wall-clock time; NaN without a time budget.
    """

    records: tuple[Record, ...]
    n_programs: int
    n_run: int
    n_completed: int
    seconds: float

    @property
    def program(self) -> Program:
        return self.records[-1].program

    @property
    def fitness(self) -> float:
        return self.records[-1].fitness

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Plot the best fitness against time, or against program count without a time budget."""
        ax = create_axes() if ax is None else ax
        x_attribute = "n_programs" if math.isnan(self.seconds) else "seconds"
        points = (*self.records, self)
        x, y = ([getattr(point, name) for point in points] for name in (x_attribute, "fitness"))
        ax.step(x, y, where="post")
        ax.set(xlabel=x_attribute.removeprefix("n_"), ylabel="best fitness")
        return ax


def evolve(
    tasks: Tasks,
    *,
    start: Start = "empty",
    settings: Settings | None = None,
    time_budget: float | None = None,
    max_programs: int | None = None,
    n_jobs: int | None = 1,
    random_state: Seed = None,
    verbose: bool = False,
) -> Evolution:
    """Search by regularized evolution for a program that learns `tasks`.

    Parameters
    ----------
    tasks : Tasks
    start : "empty", "random", "discoveries", Program, list of Program, or path
        "discoveries" selects the bundled programs; a path is a file from `save_discoveries`.
    settings : Settings, optional
    time_budget : float, optional
        Wall-clock seconds. With None, no clock is read and a seeded search gives the same result
        for any `n_jobs`.
    max_programs : int, optional
        Maximum number of programs to generate. At least one of the two limits is required, and
        the search ends at the first one reached.
    n_jobs : int
        Number of threads, at most one per population; -1 for all cores.
    random_state : int, Generator, RandomState or None
    verbose : bool
        Show a progress bar.
    """
    check_limits(time_budget, max_programs)
    budget, settings = start_budget(time_budget), settings or Settings()
    initial_programs = resolve_initial_programs(start)
    seeds = np.random.default_rng(random_state).integers(2**63, size=settings.n_populations)
    islands = [
        Island(tasks, settings, initial_programs, np.random.default_rng(seed)) for seed in seeds
    ]
    records: list[Record] = []

    def sum_counter(counter: str) -> int:
        return sum(int(island.state[counter]) for island in islands)

    def record_if_best(program: Program, fitness: float) -> None:
        if not records or fitness > records[-1].fitness:
            records.append(
                Record(program, fitness, sum_counter("n_programs"), budget.elapsed_seconds)
            )

    def run_round(island: Island, n_programs: int) -> tuple[Program, float]:
        if budget.remaining_seconds <= 0:
            return Program(), -math.inf
        best_program = island.run_round(n_programs, budget)
        fitness = evaluate(best_program, tasks)
        island.update_stagnation(fitness)
        return best_program, fitness

    for program in initial_programs or [Program()]:
        if not records or budget.remaining_seconds > 0:
            record_if_best(program, evaluate(program, tasks))
    with (
        ThreadPoolExecutor(effective_n_jobs(n_jobs)) as pool,
        tqdm(
            total=max_programs, unit=" programs", unit_scale=True, disable=not verbose
        ) as progress_bar,
    ):
        for round_number in count(1):
            quota = settings.round_size * len(islands)
            if max_programs is not None:
                quota = min(quota, max_programs - sum_counter("n_programs"))
            if quota == 0 or budget.remaining_seconds <= 0:
                break
            island_quotas = [(quota + index) // len(islands) for index in range(len(islands))]
            for program, fitness in list(pool.map(run_round, islands, island_quotas)):
                record_if_best(program, fitness)
            _migrate_or_restart_islands(islands, round_number, settings)
            progress_bar.set_postfix(fitness=f"{records[-1].fitness:.4f}", refresh=False)
            progress_bar.update(sum_counter("n_programs") - progress_bar.n)
    counters = {name: sum_counter(name) for name in ("n_programs", "n_run", "n_completed")}
    return Evolution(tuple(records), seconds=budget.elapsed_seconds, **counters)


def _migrate_or_restart_islands(
    islands: list[Island], round_number: int, settings: Settings
) -> None:
    if len(islands) > 1 and round_number % settings.migration_interval == 0:
        for island, neighbor in zip(islands, islands[1:] + islands[:1], strict=True):
            island.receive_migrant(neighbor)
    elif settings.patience is not None:
        for island in sorted(islands, key=lambda island: island.last_improved_fitness)[:-1]:
            if island.stagnant_round_count >= settings.patience:
                island.restart()


@cache
def warm_up() -> None:
    """Compile the kernels or load them from the disk cache, outside any time budget."""
    tasks = linear_regression_tasks(1, random_state=0)
    evolve(tasks, start="random", settings=Settings(n_populations=1), max_programs=1)
