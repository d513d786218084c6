"""`Explanation`, the result of `explain_predictions`."""

import sys
from typing import Any

import numpy as np
from scipy.sparse import issparse

FIELD_NAMES = ("values", "base_values", "data", "feature_names", "output_names")


class Explanation:
    """Shapley values, which the plots of the shap package accept.

    It is indexed like `values`, and columns and classes also by name: ``explanation[0]`` is one
    row, ``explanation[:, "age"]`` one column, and ``explanation[:, :, "high"]`` one class.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_columns) or (n_rows, n_columns, n_classes)
    base_values : ndarray of shape (n_rows,) or (n_rows, n_classes)
        The mean prediction for the background. With a row's values it adds up to its prediction.
    data : ndarray or sparse matrix of shape (n_rows, n_columns)
        The explained rows.
    feature_names : list of str
    output_names : list of str, str or None
        The classes; the positive one, if there are two; None for regression.
    """

    def __init__(
        self,
        values: np.ndarray,
        base_values: Any,
        data: Any,
        feature_names: Any,
        output_names: Any,
        axes: tuple[str, ...] = ("row", "column", "class"),
    ) -> None:
        self.values, self.base_values, self.data = values, base_values, data
        self.feature_names, self.output_names = feature_names, output_names
        self._axes = axes[: np.ndim(values)]

    @property
    def shape(self) -> tuple[int, ...]:
        return np.shape(self.values)

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"Explanation(values={self.values!r}, base_values={self.base_values!r})"

    def __getitem__(self, key: Any) -> "Explanation":
        keys = list(key) if isinstance(key, tuple) else [key]
        for index, each in enumerate(keys):
            if each is Ellipsis:
                keys[index : index + 1] = [slice(None)] * (len(self._axes) - len(keys) + 1)
                break
        if len(keys) > len(self._axes):
            raise IndexError(f"An explanation of shape {self.shape} cannot take {len(keys)} keys.")
        selected = self
        for axis, each in zip(self._axes, keys, strict=False):
            selected = selected._select(axis, each)
        return selected

    def _select(self, axis: str, key: Any) -> "Explanation":
        names = {"column": self.feature_names, "class": self.output_names}.get(axis, [])
        indices = np.arange(self.shape[self._axes.index(axis)])[_resolve_names(key, axis, names)]

        def take(array: Any, *array_axes: str) -> Any:
            present_axes = [each for each in self._axes if each in array_axes]
            if axis not in present_axes:
                return array
            if issparse(array):
                if axis == "row" and np.ndim(indices):
                    return array[indices]
                array = (
                    array[indices].toarray()[0] if axis == "row" else array[:, indices].toarray()
                )
                return array if np.ndim(indices) else array.ravel()
            if isinstance(array, list):
                return np.array(array)[indices].tolist()
            return np.take(array, indices, axis=present_axes.index(axis))

        return Explanation(
            take(self.values, "row", "column", "class"),
            take(self.base_values, "row", "class"),
            take(self.data, "row", "column"),
            take(self.feature_names, "column"),
            take(self.output_names, "class"),
            tuple(each for each in self._axes if each != axis or np.ndim(indices)),
        )

    def to_shap(self) -> Any:
        """Convert to a `shap.Explanation`. This needs the shap package."""
        import shap

        fields = {name: getattr(self, name) for name in FIELD_NAMES}
        if issparse(self.data):
            fields["data"] = self.data.toarray()
        if "class" not in self._axes:
            fields["output_names"] = None
        return shap.Explanation(**fields)

    # shap's plots test `isinstance(argument, shap.Explanation)`, and then use that class's other
    # attributes. Subclassing it would make shap a dependency, so this class acts as a proxy for
    # `to_shap()` in a program that has imported shap.

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return getattr(sys.modules.get("shap"), "Explanation", Explanation)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or self.__class__ is Explanation:
            raise AttributeError(f"'Explanation' object has no attribute {name!r}")
        return getattr(self.to_shap(), name)

    def __reduce_ex__(self, protocol: Any) -> tuple[type, tuple[Any, ...]]:
        return Explanation, (*(getattr(self, name) for name in FIELD_NAMES), self._axes)


def _resolve_names(key: Any, axis: str, names: list[str]) -> Any:
    if isinstance(key, list):
        return [_resolve_names(each, axis, names) for each in key]
    if isinstance(key, str):
        if key not in names:
            raise KeyError(f"The explanation has no {axis} named {key!r}.")
        return names.index(key)
    # shap's `argsort` returns an explanation whose values are indices.
    return getattr(key, "values", key)
