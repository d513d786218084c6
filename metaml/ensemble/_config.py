"""Tuned parameters of ensemble selection."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EnsembleConfig:
    max_pool_size: int = 24
    # Eviction prefers large families, and counts all with this many trials as equally large.
    large_family_size: int = 5
    # With fewer validation rows, calibration is cross-fitted and weights follow only the loss.
    small_validation_rows: int = 1000
    # Row limits for the weights: during the search, in each cross-fitting fold, and at the end.
    max_provisional_rows: int = 10_000
    max_cross_fitting_rows: int = 4000
    max_final_rows: int = 30_000
    # The combiner's row limit is lower in proportion for more outputs than this.
    combiner_output_count: int = 4
    min_combiner_rows: int = 500
    # Fractions of the weight that may move to the best-scoring trial, if the scorer asks for it.
    weight_shifts: tuple[float, ...] = (0.25, 0.5)
    # A member's variance counts by its influence squared, and falls with its number of models. So
    # it keeps this many models times its influence, over the square root of its relative cost.
    models_per_influence: float = 12
    # Under a latency limit, the fraction of it that models with no greedy weight may use.
    spare_latency_fraction: float = 0.25
