"""Encode and validate class labels."""

import unicodedata
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

MAX_CLASSES = 1_000
MIN_QUANTITY_VALUES = 50
SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
MISSING_LABELS = ("", "nan", "NaN", "<NA>", "\\N", *SPREADSHEET_ERRORS)
LIKELY_MISSING_LABELS = ("NA", "N/A", "n/a", "NULL", "null", "?")
DECLARE_CLASSES = (
    "If the labels are correct, pass y as a pandas Categorical (--categorical on the command line)."
)


def encode_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and each row's index among them."""
    classes, labels = factorize_labels(y)
    _check_labels(classes, np.bincount(labels), getattr(y, "name", None), _is_categorical(y))
    return classes, labels


def get_class_indices(classes: np.ndarray, y: Any) -> np.ndarray:
    """Each label's index among the classes of an earlier fit."""
    present, labels = factorize_labels(y)
    indices = pd.Index(classes).get_indexer(present)
    if (indices < 0).any():
        unknown = present[indices < 0][:5].tolist()
        raise ValueError(f"y has the labels {unknown}, which the model was not fitted on.")
    return indices[labels]


def factorize_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Like `encode_labels`, but accept labels that are unlikely to be classes."""
    if y is None:
        raise ValueError("MetaAutoClassifier requires y to be passed, but the target y is None.")
    if isinstance(y, str):
        raise ValueError(
            f"y is the string {y[:60]!r}, not the labels. To use a column of a frame, call "
            f"fit(frame.drop(columns={y[:60]!r}), frame[{y[:60]!r}])."
        )
    if isinstance(y, pd.Series | pd.Categorical):
        y = y.to_numpy()
    elif nw.dependencies.is_into_series(y):
        y = nw.from_native(y, series_only=True).to_numpy()
    elif isinstance(y, list) and any(pd.isna(np.asarray(y, dtype=object)).flat):
        y = np.asarray(y, dtype=object)  # NumPy would turn NaN among strings into "nan"
    elif isinstance(y, np.ma.MaskedArray):
        y = np.asarray(y.tolist(), dtype=object)  # masked entries become None
    values = np.asarray(y)
    values = column_or_1d(values.astype(object) if values.dtype.kind == "T" else values, warn=True)
    if missing := int(pd.isna(values).sum()):
        raise ValueError(f"y has {missing} missing (NaN) labels. Drop those rows or label them.")
    if values.dtype == object:
        values = _convert_objects(values)
    labels, classes = pd.factorize(values.astype(values.dtype.newbyteorder("=")), sort=True)
    classes = np.asarray(classes, dtype=values.dtype)
    check_classification_targets(np.repeat(classes, 2))
    return classes, labels


def _is_categorical(y: Any) -> bool:
    if not isinstance(y, pd.Series) and nw.dependencies.is_into_series(y):
        return nw.from_native(y, series_only=True).dtype in (nw.Categorical, nw.Enum)
    return isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)


def _check_labels(classes: np.ndarray, counts: np.ndarray, name: Any, is_categorical: bool) -> None:
    """Reject labels that are probably not classes. A categorical `y` declares that they are."""
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. "
            "Check that y is the label and not an identifier or a quantity."
        )
    if classes.dtype.kind in "OU":
        _check_text_labels(classes.tolist(), counts, name, is_categorical)
    elif classes.dtype.kind in "iuf" and not is_categorical and is_quantity(classes, counts):
        raise ValueError(
            f"y has {len(classes):,} distinct values from {classes[0]:g} to {classes[-1]:g} in "
            f"{counts.sum():,} rows, so it looks like a quantity, not classes. Bin it, or use a "
            f"regressor. {DECLARE_CLASSES}"
        )


def is_quantity(classes: np.ndarray, counts: np.ndarray) -> bool:
    """Return whether ascending whole numbers with these counts are unlikely to be class codes."""
    if len(classes) < MIN_QUANTITY_VALUES:
        return False
    is_enumeration = classes[0] in (0, 1) and classes[-1] - classes[0] == len(classes) - 1
    if counts[counts <= (2 if is_enumeration else 4)].sum() > counts.sum() / 3:
        return True
    # Adjacent values of a quantity have similar frequencies; adjacent class codes do not.
    deviations = np.log(counts) - np.log(counts).mean()
    is_smooth = deviations[1:] @ deviations[:-1] > 0.6 * (deviations @ deviations)
    return bool(is_smooth and counts.max() > 3 * counts.min() and not is_enumeration)


def _check_text_labels(
    classes: list[str], counts: np.ndarray, name: Any, is_categorical: bool
) -> None:
    texts = [" ".join(unicodedata.normalize("NFC", label).split()) for label in classes]
    numeric_count = int(pd.to_numeric(pd.Series(texts), errors="coerce").notna().sum())
    is_only_word = numeric_count == len(texts) - 1 > 1
    for label, text, count in zip(classes, texts, counts, strict=True):
        subject = f"y has the label {label!r} in {count:,} of {counts.sum():,} rows"
        if text in MISSING_LABELS:
            raise ValueError(f"{subject}, a missing value. Drop those rows or label them.")
        if is_categorical:
            continue
        if text in LIKELY_MISSING_LABELS or (is_only_word and text in ("None", "-", ".")):
            raise ValueError(
                f"{subject}, probably a missing value. Drop those rows or label them. "
                + DECLARE_CLASSES
            )
        is_rarest = len(texts) > 2 and count == counts.min() <= max(1, counts.sum() / 100)
        if isinstance(name, str) and text == name.strip() and (is_rarest or is_only_word):
            raise ValueError(
                f"{subject}, which is its own name: probably a repeated header. Drop those rows. "
                + DECLARE_CLASSES
            )
    _check_distinct(classes, texts, "spacing or Unicode form", "")
    is_alphabet = len(texts) > 10 and max(map(len, texts)) == 1
    if not (is_categorical or is_alphabet):
        # Irregular capitals, as in the phonetic labels "hAd" and "had", are deliberate.
        keys = [t.lower() if t in (t.upper(), t.title(), t.capitalize()) else t for t in texts]
        _check_distinct(classes, keys, "case", f" {DECLARE_CLASSES}")


def _check_distinct(classes: list[str], keys: list[str], difference: str, advice: str) -> None:
    first_labels: dict[str, str] = {}
    for label, key in zip(classes, keys, strict=True):
        if (first := first_labels.setdefault(key, label)) != label:
            raise ValueError(
                f"y has the labels {first!r} and {label!r}, which differ only in {difference}. "
                f"Spell each class one way.{advice}"
            )


def _convert_objects(values: np.ndarray) -> np.ndarray:
    kind = pd.api.types.infer_dtype(values)
    if kind in ("boolean", "integer", "floating", "mixed-integer-float"):
        return np.array(values.tolist())
    if kind not in ("string", "empty"):
        raise ValueError(f"Unknown label type: y holds {kind} values. Use only text or integers.")
    return values
