"""The stages of a fit, from a table to an ensemble."""

from metaml.automl._config import AutoMLConfig
from metaml.automl._prepared_fit import PreparedFit
from metaml.automl._run import run_automl

__all__ = ["AutoMLConfig", "PreparedFit", "run_automl"]
