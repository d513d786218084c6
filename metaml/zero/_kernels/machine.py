"""The virtual machine's memory layout and buffers."""

from typing import NamedTuple

import numpy as np

# An instruction with its registers resolved to addresses. Addresses are unsigned, so indexing skips
# the negative-index check. `n` is the number of output elements, `width` the number of input
# elements per output element, and `c` and `d` are constants.
STEP = np.dtype(
    [
        ("loop", "i8"),
        *((name, "u8") for name in ("out", "a", "b", "n", "width")),
        ("c", "f8"),
        ("d", "f8"),
    ],
    align=True,
)
# The results of the linker's static analysis of the loaded program.
SUMMARY = np.dtype(
    [
        ("digest", "u8"),  # Equal for programs whose live instructions are equal.
        ("address_limit", "u8"),  # Exclusive upper bound of the addresses in use.
        ("setup_work", "i8"),
        ("example_work", "i8"),
        ("predict_has_state", "?"),
        ("reads_data", "?"),  # The prediction depends on both the features and the label.
    ],
    align=True,
)
LABEL, PREDICTION = 0, 1


class Machine(NamedTuple):
    """Buffers for one thread. `memory` holds the scalars, then the vectors, then the matrices."""

    memory: np.ndarray
    snapshot: np.ndarray
    scratch: np.ndarray
    bases: np.ndarray  # By kind: the address of register 0.
    sizes: np.ndarray  # By kind: the elements in a register.
    is_live: np.ndarray
    steps: np.ndarray
    bounds: np.ndarray  # Function f is steps[bounds[f]:bounds[f + 1]].
    summary: np.ndarray
    rng_state: np.ndarray  # For the program's random operations.


def compute_memory_size(registers: tuple[int, ...], n_features: int) -> int:
    return sum(count * n_features**kind for kind, count in enumerate(registers))


def create_machine(registers: tuple[int, ...], n_features: int, capacity: int) -> Machine:
    """Allocate a machine with `registers` per kind and `capacity` instructions per function."""
    size = compute_memory_size(registers, n_features)
    return Machine(
        memory=np.zeros(size),
        snapshot=np.zeros(size),
        scratch=np.zeros(n_features**2 if registers[2] else 1),
        bases=np.array(
            [compute_memory_size(registers[:kind], n_features) for kind in range(3)] + [0]
        ),
        sizes=np.array([1, n_features, n_features**2, 0]),
        is_live=np.zeros((3, capacity), dtype=bool),
        steps=np.zeros(3 * capacity, dtype=STEP),
        bounds=np.zeros(4, dtype=np.int64),
        summary=np.zeros(1, dtype=SUMMARY),
        rng_state=np.zeros(1, dtype=np.uint64),
    )
