"""Detect when further trials are more likely to overfit the validation rows than to help."""

import numpy as np

from metaml.engine._config import StagnationConfig


class StagnationDetector:
    def __init__(self, negligible_loss: float, config: StagnationConfig) -> None:
        self._negligible_loss, self._config = negligible_loss, config
        self._reference_losses: np.ndarray | None = None  # by row, at the last significant gain
        self._trial_count_at_gain = 0

    def record_losses(self, row_losses: np.ndarray, trial_count: int) -> None:
        """Gains accumulate until they exceed both a minimum and their standard error."""
        if self._reference_losses is not None:
            gains = self._reference_losses - row_losses
            min_gain = self._config.min_relative_gain * (row_losses.mean() + self._negligible_loss)
            if gains.mean() <= max(min_gain, gains.std() / np.sqrt(len(gains))):
                return
        self._reference_losses, self._trial_count_at_gain = row_losses, trial_count

    def has_stagnated(self, trial_count: int, validation_row_count: int) -> bool:
        config = self._config
        limit = config.base_trial_count + validation_row_count // config.rows_per_trial
        return trial_count - self._trial_count_at_gain > min(limit, config.max_trial_count)
