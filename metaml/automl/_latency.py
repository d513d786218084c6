"""The part of `max_latency_ms` that is left for the models after a row is encoded."""

from metaml._core.clock import measure_min_seconds
from metaml.data import Columns, Source, take_rows, to_source

# Timings vary between calls, and the limit should hold for nearly all of them.
USABLE_FRACTION = 0.6
# Validation, mixing and thread limits take this factor of the encoding time, plus a constant.
OVERHEAD_FACTOR, OVERHEAD_SECONDS = 1.3, 8e-5


def compute_model_latency_limit(
    max_latency_ms: float | None, source: Source, columns: Columns
) -> float | None:
    if max_latency_ms is None:
        return None
    row = take_rows(source, slice(1))
    encoding_seconds = measure_min_seconds(lambda: columns.schema.read(to_source(row)))
    fixed_seconds = OVERHEAD_FACTOR * encoding_seconds + OVERHEAD_SECONDS
    if (remaining := USABLE_FRACTION * max_latency_ms / 1000 - fixed_seconds) <= 0:
        raise ValueError(
            f"max_latency_ms={max_latency_ms:g} cannot be kept: reading one row of this table "
            f"needs a limit of {1000 * fixed_seconds / USABLE_FRACTION:.2g} ms. "
            "Raise it, or use fewer columns."
        )
    return remaining
