"""Neural networks for tables, in NumPy."""

from ._classifier import NeuralClassifier
from ._core import Layer, Parameter, Workspace
from ._fitted_network import FittedNetwork
from ._monotonic import make_recipe_monotonic
from ._network import Network
from ._optimizers import OPTIMIZERS
from ._recipe import CHOICES, GRID_OPERATIONS, REGRESSION_RECIPE, Block, Recipe
from ._regressor import NeuralRegressor
from ._topology import build_nodes
from ._trainer import DivergedError, Trainer

__all__ = [
    "CHOICES",
    "GRID_OPERATIONS",
    "OPTIMIZERS",
    "REGRESSION_RECIPE",
    "Block",
    "DivergedError",
    "FittedNetwork",
    "Layer",
    "Network",
    "NeuralClassifier",
    "NeuralRegressor",
    "Parameter",
    "Recipe",
    "Trainer",
    "Workspace",
    "build_nodes",
    "make_recipe_monotonic",
]
