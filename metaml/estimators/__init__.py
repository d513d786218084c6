"""The scikit-learn estimators."""

from metaml.estimators._classifier import MetaAutoClassifier
from metaml.estimators._loading import load
from metaml.estimators._regressor import MetaAutoRegressor

__all__ = ["MetaAutoClassifier", "MetaAutoRegressor", "load"]
