"""The ROC and precision-recall curves, and their areas for two classes, many or several labels."""

import math
from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, listing, quoted, warn
from .._roc import curves, measures
from .._roc.curves import Path
from ._arguments import AVERAGE, LABEL, checked, warn_undefined
from ._counts import find_classes
from ._inputs import as_numbers, as_vector, check_finite
from ._ratios import check_pos_label
from ._scores import Ranking, Scored, check_columns, rank, read_labels


@checked()
def roc_curve(
    y_true: object,
    y_score: object,
    *,
    pos_label: object = None,
    sample_weight: object = None,
    drop_intermediate: bool = True,
) -> tuple[Array, Array, Array]:
    """False positive rates, true positive rates and falling thresholds, from (0, 0) at infinity.

    `drop_intermediate` leaves out each point that lies midway between its neighbours.

    Examples:
        >>> from fastmetrics.sklearn import roc_curve
        >>> fpr, tpr, thresholds = roc_curve([0, 1], [0.2, 0.8])
        >>> fpr.tolist(), tpr.tolist(), thresholds.tolist()
        ([0.0, 0.0, 1.0], [0.0, 1.0, 1.0], [inf, 0.8, 0.2])
    """
    path = _trace_path(Scored.given(y_true, y_score, sample_weight), pos_label)
    if drop_intermediate:
        tp_steps, fp_steps = np.diff(path.tp[1:]), np.diff(path.fp[1:])
        path = _thin_path(path, (tp_steps[1:] != tp_steps[:-1]) | (fp_steps[1:] != fp_steps[:-1]))
    thresholds = path.thresholds.astype(np.float64, copy=False)
    thresholds[0] = np.inf
    return _rates(path.fp, "false", "negatives"), _rates(path.tp, "true", "positives"), thresholds


@checked()
def precision_recall_curve(
    y_true: object,
    y_score: object,
    *,
    pos_label: object = None,
    sample_weight: object = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """Precision, recall and rising thresholds. The last point, (1, 0), has no threshold.

    `drop_intermediate` leaves out each point whose recall both its neighbours share.

    Examples:
        >>> from fastmetrics.sklearn import precision_recall_curve
        >>> precision, recall, thresholds = precision_recall_curve([0, 1], [0.2, 0.8])
        >>> precision.tolist(), recall.tolist(), thresholds.tolist()
        ([0.5, 1.0, 1.0], [1.0, 1.0, 0.0], [0.2, 0.8])
    """
    data = Scored.given(y_true, y_score, sample_weight)
    path = _trace_path(data, pos_label)
    if drop_intermediate:
        path = _thin_path(path, path.tp[3:] != path.tp[1:-2])
    thresholds, tp, fp = (array[::-1] for array in path)
    precision = np.add(tp, fp, dtype=np.float64)
    np.divide(tp[:-1], precision[:-1], out=precision[:-1])
    if tp[0]:
        recall = tp / tp[0]
    else:
        _warn_of_no_positives()
        recall = np.ones(tp.size)
    precision[-1], recall[-1] = 1, 0
    return precision, recall, thresholds[:-1].astype(data.scores.dtype, copy=False)


@checked()
def auc(x: object, y: object) -> float:
    """The area under the straight lines through some points, along which `x` rises or falls.

    Examples:
        >>> from fastmetrics.sklearn import auc
        >>> auc([0, 0.5, 1], [0, 1, 1])
        0.75
    """
    x, y = as_numbers("x", as_vector("x", x)), as_numbers("y", as_vector("y", y))
    if not x.size == y.size >= 2:
        raise InputError(f"x has {x.size} values and y has {y.size}; give two or more points.")
    # Differences and sums of small or unsigned integers would wrap around.
    x, y = (v if v.dtype.kind == "f" else v.astype(np.float64) for v in (x, y))
    steps = np.diff(x)
    falls = (steps < 0).any()
    if falls and not (steps <= 0).all():
        raise InputError("x both rises and falls; sort the points by it.")
    area = float((steps * (y[1:] + y[:-1]) / 2).sum())
    return -area if falls else area


def _warn_of_no_positives() -> None:
    """Warn of a truth without positives, with a plain warning as scikit-learn does."""
    warn("y_true has no positives, so recall is taken as 1 at every threshold.")


def _trace_path(data: Scored, pos_label: object) -> Path:
    """The origin, and then a point for each distinct score from the highest down."""
    ranking = rank(data, 1 if pos_label is None else pos_label)
    if pos_label is None:
        ranking.check_implied()
    return curves.path(ranking.sweep, None)


def _thin_path(path: Path, inner: Array) -> Path:
    """The origin, the first and last scores, and the chosen ones between those."""
    keep = np.ones(path.tp.size, bool)
    keep[2:-1] = inner
    index = keep.nonzero()[0]  # found once, where a mask would be searched for each array
    return Path(*(array.take(index) for array in path))


def _rates(flagged: Array, rate: str, among: str) -> Array:
    if not flagged[-1]:
        warn_undefined(f"The {rate} positive rate is undefined: y_true has no {among}.")
    rates: Array = flagged / (flagged[-1] or np.nan)
    return rates


@checked(average=AVERAGE)
def roc_auc_score(
    y_true: object,
    y_score: object,
    *,
    average: str | None = "macro",
    sample_weight: object = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: object = None,
) -> Any:
    """The chance that a positive outscores a negative, a tie counting half. 0 to 1.

    Of two classes, the greater label is the positive one. More classes need a column of
    probabilities each, in sorted order, and `multi_class`: "ovr" sets each class against the rest
    and "ovo" against each other class. `max_fpr` gives McClish's standardised partial area.

    Examples:
        >>> from fastmetrics.sklearn import roc_auc_score
        >>> roc_auc_score([0, 1, 0, 1], [0.2, 0.4, 0.6, 0.8])
        0.75
    """
    data = Scored.given(y_true, y_score, sample_weight)
    max_fpr = None if max_fpr == 1 else max_fpr
    if data.true.ndim == 2:
        return _average_metric(lambda part: _marked_auc(part, max_fpr), data, average)
    if data.scores.ndim == 1 or data.scores.shape[1] == 2:
        ranking = rank(data, _greater_label(data.true))
        return _auc(_require_two_classes(ranking), max_fpr)
    if max_fpr is not None:
        raise InputError("`max_fpr` is for two classes or for multi-label input; leave it out.")
    if multi_class == "raise":
        raise InputError('y_score has more than two columns; set `multi_class` to "ovr" or "ovo".')
    _check_multiclass(data, average, multi_class)
    present = find_classes(data.true)
    scored = present if labels is None else read_labels(labels, present)
    if multi_class == "ovr":
        return _average_metric(_marked_auc, _against_rest(data, scored), average)
    return _one_vs_one(_against_rest(data, scored), average)


@checked(average=AVERAGE, pos_label=LABEL)
def average_precision_score(
    y_true: object,
    y_score: object,
    *,
    average: str | None = "macro",
    pos_label: object = 1,
    sample_weight: object = None,
) -> Any:
    """Σ (Rₖ - Rₖ₋₁)·Pₖ: the step-wise area under the precision-recall curve. 0 to 1.

    More than two classes need a column of scores each, in sorted order.

    Examples:
        >>> from fastmetrics.sklearn import average_precision_score
        >>> average_precision_score([1, 0, 0, 1], [0.2, 0.4, 0.6, 0.8])  # the mean of 1/1 and 2/4
        0.75
    """
    data = Scored.given(y_true, y_score, sample_weight)
    if data.true.ndim == 1:
        present = None if data.scores.ndim == 1 else find_classes(data.true)
        if present is None or present.size <= 2:
            ranking = _require_two_classes(rank(data, pos_label))
            check_pos_label(pos_label, ranking.labels)
            return _average_precision(ranking)
        data = _against_rest(data, present)
    if pos_label != 1:
        raise InputError(f"`pos_label` is {quoted(pos_label)}, but only two classes can have one.")
    return _average_metric(lambda part: _average_precision(rank(part, 1)), data, average)


def _auc(ranking: Ranking, max_fpr: float | None) -> float:
    sweep = ranking.sweep
    if not (sweep.positives and sweep.negatives):
        warn_undefined("ROC AUC is undefined: y_true has only one class.")
        return math.nan
    if max_fpr is None:
        return measures.OneRanking(sweep).auc()
    return measures.OneRanking(sweep).partial_auc(float(max_fpr))


def _marked_auc(data: Scored, max_fpr: float | None = None) -> float:
    ranking = rank(data, 1)
    if len(ranking.labels) > 1:
        ranking.check_implied()
    return _auc(ranking, max_fpr)


def _average_precision(ranking: Ranking) -> float:
    if not ranking.sweep.positives:
        _warn_of_no_positives()
        return 0.0
    return measures.OneRanking(ranking.sweep).average_precision()


def _greater_label(true: Array) -> Any:
    """The greatest label of the truth.

    A spread of samples nearly always shows both classes, which saves a pass over them all.
    """
    step = true.size // 1024 + 1
    sampled = find_classes(true[::step])
    return (sampled if sampled.size > 1 or step == 1 else find_classes(true))[-1]


def _require_two_classes(ranking: Ranking) -> Ranking:
    if len(ranking.labels) > 2:
        raise InputError(
            f"y_true holds {listing(ranking.labels)}; for more than two classes, give a column of "
            "scores for each."
        )
    return ranking


def _check_multiclass(data: Scored, average: str | None, multi_class: str) -> None:
    # A product sums short rows several times as fast as `sum` does.
    totals = data.scores @ np.ones(data.scores.shape[1], np.result_type(data.scores, np.float32))
    ends = np.array([totals.min(), totals.max()]).astype(np.result_type(data.scores, np.float16))
    check_finite("y_score", ends)
    if not np.allclose(1, ends):
        raise InputError("Each row of y_score must hold probabilities that add up to 1.")
    if average == "samples" or (average == "micro" and multi_class == "ovo"):
        raise InputError(f'`multi_class="{multi_class}"` has no "{average}" average.')
    if multi_class == "ovo" and average is None:
        raise NotImplementedError('`multi_class="ovo"` needs an `average`.')
    if multi_class == "ovo" and data.weights is not None:
        raise InputError('`multi_class="ovo"` takes no sample_weight.')


def _against_rest(data: Scored, labels: Array) -> Scored:
    """The truth as a column of marks for each class."""
    check_columns("y_score", data.scores, labels)
    return data._replace(true=(labels[:, None] == data.true).T)


def _average_metric(metric: Callable[[Scored], float], data: Scored, average: str | None) -> Any:
    """A metric of each column, of each row or of all cells, and its average."""
    true, scores, weights = data
    if true.shape != scores.shape:
        raise InputError(f"y_true has shape {true.shape}, but y_score has shape {scores.shape}.")
    if average == "micro":
        repeated = None if weights is None else weights.repeat(true.shape[1])
        return metric(Scored(true.ravel(), scores.ravel(), repeated))
    shares = None
    if weights is not None:
        check_finite("sample_weight", weights)
    if average == "samples":
        true, scores, weights, shares = true.T, scores.T, None, weights
    elif average == "weighted":
        shares = true.sum(axis=0) if weights is None else weights.astype(np.float64) @ true
        if np.isclose(shares.sum(), 0):
            check_finite("y_score", scores)
            return 0
    values = np.array(
        [metric(Scored(t, s, weights)) for t, s in zip(true.T, scores.T, strict=True)]
    )
    if average is None:
        return values
    if shares is not None:
        values[shares == 0] = 0  # a NaN without weight must not spoil the mean
    return float(np.average(values, weights=shares))


def _one_vs_one(data: Scored, average: str | None) -> Any:
    """The mean over the pairs of classes that occur (Hand and Till 2001)."""
    members = {i: data.scores[marks] for i, marks in enumerate(data.true.T) if marks.any()}

    def against(positive: int, other: int) -> float:
        scores = np.concatenate([members[positive][:, positive], members[other][:, positive]])
        marks = np.repeat([True, False], [len(members[positive]), len(members[other])])
        return _marked_auc(Scored(marks, scores))

    pairs = list(combinations(members, 2))
    sizes = [len(members[a]) + len(members[b]) for a, b in pairs]
    values = [(against(a, b) + against(b, a)) / 2 for a, b in pairs]
    return np.average(values, weights=sizes if average == "weighted" else None)
