"""Means of a term for each sample: the log loss, the Brier score and top-k accuracy."""

from functools import partial

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, listing, warn
from ._arguments import ARRAY, NONE, TEXT, checked, warn_undefined
from ._counts import find_classes
from ._inputs import as_target, as_vector, check_finite, check_labels, check_weights, is_text
from ._scores import (
    Scored,
    average_rows,
    check_columns,
    map_slices,
    number_columns,
    read_labels,
    true_cells,
)


@checked(y_proba=ARRAY | NONE, y_pred=ARRAY | TEXT)
def log_loss(
    y_true: object,
    y_proba: object = None,
    *,
    normalize: bool = True,
    sample_weight: object = None,
    labels: object = None,
    y_pred: object = "deprecated",
) -> float:
    """The mean of -ln p, or its sum without `normalize`, where p is the true class's probability.

    Give a column for each class in sorted order, or the greater label's alone if there are two.
    p is kept at least its dtype's epsilon away from 0 and 1. `y_pred` is `y_proba`'s old name.

    Examples:
        >>> from fastmetrics.sklearn import log_loss
        >>> round(log_loss([0, 1], [0.5, 0.5]), 3)  # ln 2
        0.693
    """
    if not (isinstance(y_pred, str) and y_pred == "deprecated"):
        if y_proba is not None:
            raise InputError("`y_pred` is the old name of `y_proba`; give only `y_proba`.")
        warn("`y_pred` is deprecated, as in scikit-learn; call it `y_proba`.", FutureWarning)
        y_proba = y_pred
    data = _by_column(_read_forecasts(y_true, y_proba, sample_weight), labels)
    return average_rows(partial(_log_losses, eps=_epsilon(data.scores)), data, normalize)


@checked()
def brier_score_loss(
    y_true: object,
    y_proba: object,
    *,
    sample_weight: object = None,
    pos_label: object = None,
    labels: object = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """The mean squared distance between the probabilities of all classes and the truth. 0 to 2.

    Give a column for each class in sorted order, or `pos_label`'s alone if there are two.
    `scale_by_half` makes the range 0 to 1, which "auto" does for two classes.

    Examples:
        >>> from fastmetrics.sklearn import brier_score_loss
        >>> brier_score_loss([0, 1], [0.25, 0.75])
        0.0625
    """
    data = _read_forecasts(y_true, y_proba, sample_weight)
    if data.scores.ndim == 1:
        data = data._replace(true=data.true == _positive(data.true, pos_label))
    else:
        data = _by_column(data, labels)
    if scale_by_half == "auto":
        scale_by_half = data.scores.shape[1:] in [(), (2,)]
    return average_rows(_squared_distances, data) / (2 if scale_by_half else 1)


def _log_losses(true: Array, shares: Array, eps: float) -> Array:
    def minus_log(p: Array) -> Array:
        logs: Array = np.log(np.clip(p, eps, 1 - eps, dtype=np.float64))
        return np.negative(logs, out=logs)

    if true.ndim == 2:
        if shares.ndim == 1:
            shares = np.column_stack([np.subtract(1, shares, dtype=np.float64), shares])
        return _row_products(true, minus_log(shares))
    if shares.ndim == 2:
        return minus_log(shares[true_cells(true)])
    # This is p or 1 - p, without the branch that `where` would take for each sample.
    return minus_log(np.abs(np.subtract(shares, true == 0, dtype=np.float64)))


def _squared_distances(true: Array, shares: Array) -> Array:
    gaps = shares.astype(np.float64)
    if true.ndim == gaps.ndim:
        gaps -= true
    else:
        gaps[true_cells(true)] -= 1
    # Of two classes, the one without a column is off by just as much.
    return 2 * gaps * gaps if gaps.ndim == 1 else _row_products(gaps, gaps)


def _row_products(a: Array, b: Array) -> Array:
    products: Array = np.einsum("ij,ij->i", a, b)
    return products


def _epsilon(shares: Array) -> float:
    narrow = shares.dtype in (np.float16, np.float32)
    return float(np.finfo(shares.dtype if narrow else np.float64).eps)


def _read_forecasts(y_true: object, y_proba: object, sample_weight: object) -> Scored:
    """A caller's inputs, with the weights and the probabilities checked."""
    data = Scored.given(y_true, y_proba, sample_weight, "y_proba")
    check_weights(data.weights)
    tolerance = _epsilon(data.scores) ** 0.5 + 1e-8

    def adds_up(rows: slice) -> bool:
        shares = data.scores[rows]
        for end in shares.min(), shares.max():
            if not 0 <= end <= 1:
                raise InputError(f"y_proba holds {end}; give probabilities, from 0 to 1.")
        if shares.ndim == 1:
            return True
        # `sum` is slow along short rows.
        totals = np.einsum("ij->i", shares, dtype=np.float64, casting="same_kind")
        return bool(np.abs(totals - 1).max() <= tolerance)

    if False in set(map_slices(adds_up, data.scores)):  # `all` would leave later slices unchecked
        warn("Some rows of y_proba do not add up to 1. They are scored as they are.")
    return data


def _by_column(data: Scored, labels: object) -> Scored:
    """The truth as the number of each sample's column, unless it already marks the columns."""
    if data.true.ndim == 2:
        if labels is not None:
            raise InputError("y_true has a column for each class, so leave `labels` out.")
        check_columns("y_proba", data.scores, np.arange(data.true.shape[1]))
        return data
    present = find_classes(data.true)
    scored = present if labels is None else read_labels(_sort_labels(labels), present)
    if scored.size == 1:
        raise InputError(f"The only class is {listing(scored.tolist())}; list all in `labels`.")
    check_columns("y_proba", data.scores, scored)
    return data._replace(true=number_columns(data.true, present, scored))


def _sort_labels(labels: object) -> Array:
    given = as_vector("`labels`", as_target("`labels`", labels))
    check_labels("`labels`", given)
    ordered = np.sort(given)
    if (ordered != given).any():
        warn(
            "`labels` is not sorted, but the columns of y_proba are read in sorted order: "
            f"{listing(ordered.tolist())}."
        )
    return ordered


def _positive(true: Array, pos_label: object) -> object:
    """The class that a single probability is for."""
    present = [] if true.ndim == 2 else find_classes(true).tolist()
    if true.ndim == 2 or len(present) > 2:
        raise InputError(
            "y_true has several columns or more than two classes; give y_proba a column for each."
        )
    if pos_label is not None:
        return pos_label
    if is_text(true):
        raise InputError(f"y_true holds {listing(present)}; name the positive one in `pos_label`.")
    return 1 if present in ([0], [-1]) else present[-1]


@checked()
def top_k_accuracy_score(
    y_true: object,
    y_score: object,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: object = None,
    labels: object = None,
) -> float:
    """The share of samples whose class is among the `k` best, or their number without `normalize`.

    Give a column for each class in sorted order; a tie goes to the later one. Two classes take the
    greater label's score alone, which wins above 0.5, or above 0 if any score is outside 0 to 1.

    Examples:
        >>> from fastmetrics.sklearn import top_k_accuracy_score
        >>> scores = [[0.5, 0.3, 0.2], [0.5, 0.3, 0.2]]
        >>> top_k_accuracy_score([1, 2], scores, k=2, labels=[0, 1, 2])
        0.5
    """
    data = Scored.given(y_true, y_score, sample_weight)
    if data.true.ndim == 2:
        raise InputError("y_true has several columns; this metric takes one label a sample.")
    if data.scores.shape[1:] == (2,):
        raise InputError("y_score has two columns; for two classes, give only the second.")
    present = find_classes(data.true)
    scored = present if labels is None else read_labels(labels, present)
    check_columns("y_score", data.scores, scored)
    low, high = _finite_range(data.scores)
    if k >= scored.size:
        warn_undefined(f"`k` is {k} and there are {scored.size} classes, so every sample is right.")
    threshold = 0.5 if 0 <= low <= high <= 1 else 0

    def hits(true: Array, scores: Array) -> Array:
        ahead = (scores > threshold) != true if scores.ndim == 1 else _classes_ahead(true, scores)
        return ahead < min(k, scored.size)

    return average_rows(
        hits, data._replace(true=number_columns(data.true, present, scored)), normalize
    )


def _classes_ahead(true: Array, scores: Array) -> Array:
    of_true = scores[true_cells(true)]
    by_class = np.ascontiguousarray(scores.T)  # NumPy is slow along short rows
    later = np.arange(len(by_class))[:, None] > true
    is_ahead = (by_class > of_true) | ((by_class == of_true) & later)
    ahead: Array = is_ahead.sum(axis=0, dtype=np.int32)
    return ahead


def _finite_range(scores: Array) -> tuple[float, float]:
    ends = np.array(list(map_slices(lambda rows: (scores[rows].min(), scores[rows].max()), scores)))
    check_finite("y_score", ends)
    return ends.min(), ends.max()
