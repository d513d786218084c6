"""Tuned parameters of the engine. A fraction is of the time budget unless a comment says more."""

from dataclasses import dataclass, field

from metaml.curves import ScreeningConfig
from metaml.ensemble import EnsembleConfig


@dataclass(frozen=True)
class TimeConfig:
    # Training ends early by a reserve for the ensemble: a constant, a fraction, and scoring time.
    base_reserve_seconds: float = 0.08
    reserve_fraction: float = 0.01
    max_proportional_reserve_seconds: float = 1.0
    max_scoring_reserve_seconds: float = 0.5
    max_scored_rows: int = 20_000
    # Running jobs are awaited this long past the end of training, or past the whole budget while
    # there is no model. Building the ensemble may exceed the budget by `ensemble_grace_seconds`.
    grace_seconds: float = 0.15
    first_model_grace_seconds: float = 0.3
    # The first job gets this long even if reading the table used the whole budget.
    min_first_job_seconds: float = 0.12
    ensemble_grace_seconds: float = 0.1
    min_fold_timeout_seconds: float = 0.02
    max_fold_fraction: float = 0.45
    max_trial_fraction: float = 0.3
    # If a typical fold needs more than this, the limits above are raised.
    expensive_fold_fraction: float = 0.7
    # In time order a trial also needs a refit, which takes about this many folds' time.
    refit_fold_equivalents: float = 1.4
    poll_seconds: float = 0.1


@dataclass(frozen=True)
class FoldCountConfig:
    # Trials run only their first fold until there are this many, or the fraction has elapsed.
    first_fold_trial_count: int = 10
    min_first_fold_trial_count: int = 2
    first_fold_fraction: float = 0.3
    min_validation_rows: int = 400
    min_rare_stratum_rows: int = 100
    # A few folds serve as a holdout if one has this many rows, or takes this fraction.
    holdout_fold_rows: int = 2500
    holdout_fold_fraction: float = 0.25
    min_holdout_rows: int = 800
    max_untimed_full_cv_rows: int = 20_000
    # Fractions of the remaining time for the other folds: of all trials, and of promoted ones.
    promote_all_fraction: float = 0.5
    promoted_fraction: float = 0.9
    time_ordered_promoted_fraction: float = 0.6  # the rest is for refits
    min_promoted_weight: float = 0.07
    refit_fold_equivalents: float = 1.3


@dataclass(frozen=True)
class PruningConfig:
    # The loss threshold is the best loss plus a margin: the smaller of a fraction of that loss and
    # a fraction of its gain on the baseline. The gain is at least `min_relative_gain` of the loss.
    margin_of_loss: float = 0.5
    margin_of_gain: float = 0.2
    min_relative_gain: float = 0.1
    first_fold_margin_scale: float = 0.5
    # A trial must improve the ensemble at a weight that grows with the cost of its other folds.
    # It reaches the maximum when they take this fraction of the remaining time.
    max_required_weight: float = 0.25
    max_weight_time_fraction: float = 0.5
    min_stoppable_seconds: float = 0.1  # shorter runs are not compared with the loss threshold
    min_screened_rows: int = 20_000
    min_screened_seconds: float = 2.0


@dataclass(frozen=True)
class RefitConfig:
    min_weight: float = 0.1
    # A member below `min_weight` is refitted if that takes less than this times its weight.
    max_fraction_per_weight: float = 0.2
    # Refits are required if the folds validate on at most this fraction of the rows.
    max_holdout_coverage: float = 0.7
    required_reserve_fraction: float = 0.35
    optional_reserve_fraction: float = 0.1
    # A refit within this fraction is repeated, `max_repeats` times for a weight of 1.
    repeated_fraction: float = 0.15
    max_repeats: int = 5
    repeat_priority_decay: float = 3
    # A refit adapts its schedule, so it may start with this factor less time than it would use.
    max_time_compression: float = 1.3
    max_resumed_time_compression: float = 4.0
    setup_fraction: float = 0.2  # of a fold's time, which does not shrink with fewer steps
    urgent_fraction: float = 0.65  # of the remaining time: a longer refit precedes new trials
    # In time order, members' first refits precede all else once they need this much of that time.
    time_ordered_urgent_fraction: float = 0.25
    min_trial_timeout_ratio: float = 0.6  # of a new trial's fold timeout to a due refit's seconds
    # A refit's weight within its member, where a fold's model has 1. For a refit that resumes
    # training it is the scale times baseline loss over trial loss, within the range.
    pipeline_weight: float = 1.5
    resumed_weight_scale: float = 2.0
    resumed_weight_range: tuple[float, float] = (4.0, 20.0)
    max_resumed_fold_count: int = 2


@dataclass(frozen=True)
class StagnationConfig:
    # The search ends after this many trials without a gain, plus one per so many validation rows.
    base_trial_count: int = 25
    rows_per_trial: int = 20
    max_trial_count: int = 200
    min_relative_gain: float = 2e-3


@dataclass(frozen=True)
class ParallelismConfig:
    # If a typical fold takes longer than this, the cores are divided among this many jobs.
    min_threaded_fold_seconds: float = 4.0
    threaded_slot_count: int = 2
    max_forked_cells: int = 20_000_000  # on larger tables steps are long, and release the GIL
    max_spawned_cells: int = 2_000_000
    min_spawned_slot_seconds: float = 12.0  # to amortize a new interpreter's start-up


@dataclass(frozen=True)
class JobConfig:
    screening: ScreeningConfig = field(default_factory=ScreeningConfig)
    min_refit_progress: float = 0.8  # of its steps; a refit that times out sooner is discarded
    time_limited_fraction: float = 0.8  # of its timeout; a longer job counts as time-limited
    # A custom learner's process is killed after this factor of its job's timeout, plus the margin.
    kill_timeout_factor: float = 1.5
    kill_margin_seconds: float = 0.25
    mixing_latency_seconds: float = 2e-5  # added to a model's measured latency
    # Checkpoint selection is cross-fitted on folds with at most this many rows, or minority rows.
    max_cross_fitted_rows: int = 60
    max_cross_fitted_minority_rows: int = 30


@dataclass(frozen=True)
class EngineConfig:
    time: TimeConfig = TimeConfig()
    fold_count: FoldCountConfig = FoldCountConfig()
    pruning: PruningConfig = PruningConfig()
    refit: RefitConfig = RefitConfig()
    stagnation: StagnationConfig = StagnationConfig()
    parallelism: ParallelismConfig = ParallelismConfig()
    job: JobConfig = JobConfig()
    ensemble: EnsembleConfig = EnsembleConfig()
    # Without a time limit, a trial is proposed while at most this many earlier ones are open.
    max_open_untimed_trials: int = 3
