"""`NeuralClassifier`, the scikit-learn classifier for networks."""

from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from metaml.objectives.classification import factorize_labels

from ._core import Array
from ._estimator import EncodedTarget, NeuralEstimator
from ._start import Start


class NeuralClassifier(ClassifierMixin, NeuralEstimator):
    """A neural network for tables that needs no preprocessing.

    It takes arrays, or pandas data frames with categories, strings and missing values.

    Parameters
    ----------
    recipe : Recipe, optional
        The hyperparameters of the network and its training. By default, the recipe of `start`
        if that is given, and otherwise `Recipe()`.
    width, depth, dropout, learning_rate, weight_decay, batch_size, epochs : optional
        Each overrides the recipe's field of the same name, unless it is None.
    optimizer : {"adam", "rmsprop", "momentum", "sgd"}, optional
        Overrides `recipe.optimizer`.
    schedule : str, optional
        Overrides `recipe.schedule`: "cosine", "cyclic", "constant", "inverse_time",
        "exponential", "inverse_sqrt" or "staircase".
    n_members : int, default=5
        The number of networks to average. Each validates on a different fifth of the rows and
        keeps the weights with the lowest validation log loss.
    patience : int or None, default=5
        A member stops after this many validation checks (of up to 24) without improvement.
    start : Start, optional
        Pretrained networks for the same columns, from `as_start` or `meta_learn`.
    adapted_layers : int, optional
        Train only this many layers, counted from the output.
    keep_optimizer_state : bool, default=False
        Store the optimizer's moments, so that a later fit with this one as `start` restores them.
    random_state : int, RandomState or None

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    recipe_ : Recipe
        The hyperparameters that were used.
    networks_ : list of FittedNetwork
    validation_losses_ : list of dict
        For each member, its validation log loss by step.
    """

    def predict_proba(self, X: Any) -> Array:
        """Return probabilities of shape (rows, classes), in the order of `classes_`."""
        return self._predict_outputs(X)

    def predict(self, X: Any) -> Array:
        """Return the most probable class of each row."""
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    def _encode_target(
        self, y: ArrayLike, sample_weight: ArrayLike | None, start: Start | None
    ) -> EncodedTarget:
        classes, labels = factorize_labels(y)
        # A small sample may lack some of the classes of `start`.
        if start and len(start.classes) and set(classes) <= set(start.classes):
            labels = start.classes.searchsorted(classes)[labels]
            return EncodedTarget(labels, "log_loss", start.classes, matches_start=True)
        return EncodedTarget(labels, "log_loss", classes)

    def _store_target(self, target: EncodedTarget) -> None:
        self.classes_ = target.classes
