"""Estimator options as plain data, and a placeholder for those that cannot be stored."""

import inspect
import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics, model_selection

# These name resources of one machine and do not change the result, so `load` resets them.
LOCAL_OPTIONS = ("checkpoint", "cluster")
# Format version 1 omitted these options if they were objects.
VERSION_1_OBJECT_OPTIONS = ("cv", "scoring", "learners", "strategy")


@dataclass(frozen=True)
class UnsavedOption:
    """Stands in for an object that a model file could not hold, until the option is set again."""

    description: str


def check_options_are_set(options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        if isinstance(value, UnsavedOption):
            raise ValueError(
                f"{name} was {value.description}, which a model file cannot hold. "
                f"Set it again with set_params({name}=...)."
            )


def is_default_index(index: pd.Index) -> bool:
    return isinstance(index, pd.RangeIndex) and index.equals(pd.RangeIndex(len(index)))


def encode_options(options: Mapping[str, Any]) -> dict[str, Any]:
    encoded = {}
    for name, value in options.items():
        try:
            encoded[name] = None if name in LOCAL_OPTIONS else _encode_value(value)
        except TypeError:
            description = getattr(value, "description", None) or f"a {type(value).__name__} object"
            encoded[name] = {"unsaved": str(description)}
    return encoded


def decode_options(encoded: Mapping[str, Any]) -> dict[str, Any]:
    omitted = dict.fromkeys(VERSION_1_OBJECT_OPTIONS, UnsavedOption("an object"))
    return omitted | {name: _decode_value(value) for name, value in encoded.items()}


def _encode_value(value: Any) -> Any:
    """Raise TypeError for a value that is neither plain data nor one of scikit-learn's own."""
    match value:
        case None | str() | Real() | np.bool_() | datetime():
            return value
        case os.PathLike():
            return os.fspath(value)
        case range() | np.ndarray() if np.asarray(value).dtype != object:
            return np.asarray(value)
        case np.ndarray():
            return _encode_value(value.tolist())
        case pd.Series():
            return {"series": _encode_value([value.tolist(), value.index])}
        case pd.DataFrame():
            return {"frame": _encode_value([value.to_numpy(), value.index, value.columns])}
        case pd.Index():  # None stands for the default index, which has no labels
            return None if is_default_index(value) else _encode_value(value.tolist())
        case list() | tuple():
            return (list if isinstance(value, list) else tuple)(map(_encode_value, value))
        case Mapping():
            return {"mapping": {_encode_value(k): _encode_value(v) for k, v in value.items()}}
        case np.random.RandomState():
            return {"random_state": value.get_state()}
    class_name = type(value).__name__
    if type(value) is getattr(model_selection, class_name, None) and hasattr(value, "split"):
        attributes = vars(value) | getattr(value, "cvargs", {})
        names = inspect.signature(type(value)).parameters
        return {"splitter": [class_name, {name: _encode_value(attributes[name]) for name in names}]}
    if type(value) is type(metrics.get_scorer("accuracy")):
        metric_name = getattr(value._score_func, "__name__", "")
        if value._score_func is getattr(metrics, metric_name, None):
            arguments = {"greater_is_better": value._sign > 0, **value._kwargs}
            arguments["response_method"] = value._response_method
            return {"scorer": [metric_name, {k: _encode_value(v) for k, v in arguments.items()}]}
    raise TypeError(class_name)


def _decode_value(node: Any) -> Any:
    match node:
        case list() | tuple():
            return type(node)(map(_decode_value, node))
        case {"unsaved": description}:
            return UnsavedOption(description)
        case {"mapping": items}:
            return {key: _decode_value(value) for key, value in items.items()}
        case {"series": arguments}:
            return pd.Series(*arguments)
        case {"frame": arguments}:
            return pd.DataFrame(*arguments)
        case {"random_state": state}:
            generator = np.random.RandomState()
            generator.set_state(state)
            return generator
        case {"splitter": [name, arguments]} if hasattr(getattr(model_selection, name), "split"):
            return getattr(model_selection, name)(**_decode_value({"mapping": arguments}))
        case {"scorer": [name, arguments]} if name in metrics.__all__:
            arguments = _decode_value({"mapping": arguments})
            return metrics.make_scorer(getattr(metrics, name), **arguments)
    return node
