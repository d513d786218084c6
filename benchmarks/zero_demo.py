"""Rediscover linear regression by gradient descent, in the setting of the AutoML-Zero demo.

python benchmarks/zero_demo.py
"""

import argparse
import statistics
import time

import numpy as np

from metaml.zero import Settings, evaluate, evolve, linear_regression_tasks, simplify, warm_up

# The search space, population, tasks and success criterion follow the authors' run_demo.sh, which
# restarts with new tasks after a million programs.
DEMO_SETTINGS = Settings(
    operations=(
        "scalar_constant",
        "vector_dot",
        "scalar_subtract",
        "scalar_multiply",
        "vector_scale",
        "vector_add",
    ),
    registers=(4, 3, 1),
    min_lengths=(10, 2, 8),
    max_lengths=(10, 2, 8),
    mutations=("alter_argument", "replace", "rewrite_function"),
    protect_inputs=True,
    n_populations=1,
    population_size=1000,
    require_data=False,
    thrift=0.0,
)
PROGRAMS_PER_ATTEMPT = 1_000_000
TARGET_FITNESS = 0.9999


def measure_time_to_target(seed: int, timeout: float) -> float:
    """Return the CPU seconds until a program reaches `TARGET_FITNESS`, or inf on a timeout."""
    rng, start_time = np.random.default_rng(seed), time.process_time()
    counts = np.zeros(3)
    while time.process_time() - start_time < timeout:
        search = evolve(
            linear_regression_tasks(10, random_state=rng),
            start="random",
            settings=DEMO_SETTINGS,
            max_programs=PROGRAMS_PER_ATTEMPT,
            random_state=rng,
        )
        counts += search.n_programs, search.n_run, search.n_completed
        test_tasks = linear_regression_tasks(100, n_train=1000, random_state=rng)
        if (fitness := evaluate(search.program, test_tasks)) >= TARGET_FITNESS:
            seconds = time.process_time() - start_time
            generated, evaluated, completed = counts / seconds
            print(
                f"# seed {seed}: fitness {fitness:.6f} after {seconds:.1f} CPU s and "
                f"{counts[0]:,.0f} programs; per second {generated:,.0f} generated, "
                f"{evaluated:,.0f} evaluated, "
                f"{completed:,.0f} on all tasks\n{simplify(search.program, test_tasks)}\n",
                flush=True,
            )
            return seconds
    print(f"# seed {seed}: target fitness not reached in {timeout:.0f} CPU s\n", flush=True)
    return np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    parser.add_argument(
        "--limit", dest="timeout", type=float, default=150.0, help="CPU seconds for each seed"
    )
    args = parser.parse_args()
    warm_up()
    seconds = [measure_time_to_target(seed, args.timeout) for seed in args.seeds]
    print(f"Median: {statistics.median(seconds):.1f} CPU seconds.")


if __name__ == "__main__":
    main()
