"""From a caller's truth and prediction to their counts, with one label a sample or several."""

from typing import TypeAlias

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, quoted
from . import _multi_label, _single_label
from ._inputs import as_target, as_weights, together
from ._multi_label import MultiLabel
from ._single_label import SingleLabel

Counted: TypeAlias = SingleLabel | MultiLabel

_NAMES = "y_true", "y_pred"


def count(
    y_true: object, y_pred: object, sample_weight: object, names: tuple[str, str] = _NAMES
) -> Counted:
    """Count either kind of input."""
    y_true, y_pred, sample_weight = together(y_true, y_pred, sample_weight)
    true, pred = as_target(names[0], y_true), as_target(names[1], y_pred)
    if true.shape != pred.shape:
        raise InputError(
            f"{names[0]} has shape {true.shape} and {names[1]} has shape {pred.shape}. "
            "Give the same samples, in the same form, in both."
        )
    weights = as_weights(sample_weight, true)
    if np.asarray(sample_weight).ndim > 1:
        raise InputError("sample_weight is a column; flatten it.")
    if true.ndim == 2:
        return _multi_label.count(true, pred, weights)
    return _single_label.count(true, pred, weights, names)


def count_single(
    y_true: object, y_pred: object, sample_weight: object, names: tuple[str, str] = _NAMES
) -> SingleLabel:
    """Count for a metric that has no multi-label form."""
    if isinstance(counted := count(y_true, y_pred, sample_weight, names), MultiLabel):
        raise InputError(f"{names[0]} has several columns; this metric takes one label a sample.")
    return counted


def chosen_labels(labels: object) -> Array | None:
    """The `labels` argument as a vector."""
    if labels is None:
        return None
    if (array := np.asarray(labels)).ndim != 1:
        raise InputError(f"`labels` is {quoted(labels)}; give a flat list of classes.")
    # Numbers in an array of objects would otherwise pass for text.
    return np.array(array.tolist()) if array.dtype == object else array
