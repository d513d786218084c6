"""The progress bar."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from metaml._core.trials import Trial


@contextmanager
def open_progress_bar(
    verbose: str | bool, time_budget: float | None, max_trials: int | None
) -> Iterator[Callable[[Trial], None]]:
    """Yield the callback for each finished trial."""
    if verbose == "auto":
        verbose = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not verbose:
        yield lambda trial: None
        return

    # Not tqdm.auto: its notebook bar requires ipywidgets and warns without it.
    from tqdm import tqdm

    scores: dict[int, float] = {}
    bar_format = "metaml {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
    with tqdm(total=1.0, bar_format=bar_format, leave=False) as bar:

        def update_bar(trial: Trial) -> None:
            scores[trial.number] = trial.score
            time_fraction = trial.finished_at / time_budget if time_budget else 0.0
            trial_fraction = len(scores) / max_trials if max_trials else 0.0
            # A refitted trial is reported again, with its original finished_at.
            bar.n = min(1.0, max(bar.n, time_fraction, trial_fraction))
            best_score = max(
                (score for score in scores.values() if not math.isnan(score)), default=math.nan
            )
            bar.set_postfix_str(f"{len(scores)} trials, best {best_score:.4g}")

        yield update_bar
