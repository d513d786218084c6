"""SplitMix64 hashing and random numbers. `rng_state` is an array of one uint64."""

import numpy as np

from .jit import compile_subroutine

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)


@compile_subroutine
def update_hash(digest: np.uint64, value: np.uint64) -> np.uint64:
    """Combine `value` with the running hash `digest`."""
    bits = (digest ^ value) + _INCREMENT
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@compile_subroutine
def draw_uniform(rng_state: np.ndarray) -> float:
    """Draw from [0, 1)."""
    bits = update_hash(rng_state[0], np.uint64(0))
    rng_state[0] += _INCREMENT
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@compile_subroutine
def draw_gaussian(rng_state: np.ndarray) -> float:
    """Draw from the standard normal distribution (Box and Muller)."""
    radius = np.sqrt(-2.0 * np.log(1.0 - draw_uniform(rng_state)))
    return radius * np.cos(2.0 * np.pi * draw_uniform(rng_state))


@compile_subroutine
def draw_index(rng_state: np.ndarray, bound: int) -> int:
    """Draw an integer from [0, bound)."""
    return int(draw_uniform(rng_state) * bound)
