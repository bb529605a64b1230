"""Precision, recall, F and Jaccard scores of each class, their averages, and the report of them.

They share their options. `average` is "binary" (the class `pos_label` alone), "micro" (of the
pooled counts), "macro", "weighted" (by each class's support), "samples" (over the samples of
multi-label input) or None (an array). `labels` selects and orders the classes. `zero_division`
stands in for a ratio of nothing: 0, 1, NaN (left out of averages) or "warn" (0, with a warning).
"""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, listing, quoted, warn
from ._arguments import MULTILABEL, WARN_0_OR_1, checked, warn_undefined
from ._counts import Counted, MultiLabel, Totals, chosen_labels, count

METRICS = ("precision", "recall", "f-score")
_LACKING = {"precision": "predicted", "recall": "true"}


class Ratios(NamedTuple):
    """The totals that an average runs over, and what stands in for a ratio of nothing."""

    totals: Totals
    average: str | None
    weights: Array | None
    zero_division: Any

    @classmethod
    def of(
        cls,
        counted: Counted,
        labels: object,
        pos_label: object,
        average: str | None,
        zero_division: Any,
    ) -> "Ratios":
        """The classes, or the samples, that a caller's arguments select."""
        if average == "binary":
            _check_binary(counted, pos_label)
            labels = [pos_label]
        elif pos_label not in (None, 1):
            warn(
                f'`pos_label` is {quoted(pos_label)}, but only `average="binary"` uses it. '
                "To score one class, give it alone in `labels`."
            )
        labels = chosen_labels(labels)
        if average == "samples":
            if not isinstance(counted, MultiLabel):
                raise InputError('`average="samples"` needs multi-label input.')
            return cls(counted.sample_totals(labels), average, counted.weights, zero_division)
        totals = counted.totals(labels)
        if average == "micro":
            totals = Totals(*(total.sum(keepdims=True) for total in totals))
        return cls(totals, average, totals.true if average == "weighted" else None, zero_division)

    def precision(self, warn_for: Collection[str] = METRICS) -> Any:
        """The share of what is predicted that is right."""
        return self._ratio("precision", self.totals.right, self.totals.predicted, warn_for)

    def recall(self, warn_for: Collection[str] = METRICS) -> Any:
        """The share of what is true that is found."""
        return self._ratio("recall", self.totals.right, self.totals.true, warn_for)

    def f_score(self, beta: float, warn_for: Collection[str] = METRICS) -> Any:
        """The weighted harmonic mean of precision and recall.

        At its limits it is one of the two, and does not warn.
        """
        if beta in (0, math.inf):
            return self.recall(()) if beta else self.precision(())
        right, predicted, true = self.totals
        square = float(beta) ** 2
        return self._ratio("f-score", (1 + square) * right, square * true + predicted, warn_for)

    def precision_recall_f(self, beta: float, warn_for: Collection[str]) -> tuple[Any, Any, Any]:
        """Precision, recall and the F score."""
        return self.precision(warn_for), self.recall(warn_for), self.f_score(beta, warn_for)

    def jaccard(self) -> Any:
        """Intersection over union."""
        right, predicted, true = self.totals
        return self._ratio("jaccard", right, true + (predicted - right), ["jaccard"])

    def _ratio(self, metric: str, part: Array, whole: Array, warn_for: Collection[str]) -> Any:
        warns = isinstance(self.zero_division, str)
        if warns and metric in warn_for and not whole.all():
            unit, other = ("sample", "label") if self.average == "samples" else ("label", "sample")
            warn_undefined(
                f"{metric.capitalize()} is undefined for a {unit} with no "
                f"{_LACKING.get(metric, 'true or predicted')} {other}s, and is taken as 0. "
                "Choose the value with `zero_division`."
            )
        ratios = np.full(whole.size, 0 if warns else self.zero_division, np.float64)
        return self._average(np.divide(part, whole, out=ratios, where=whole != 0))

    def _average(self, scores: Array) -> Any:
        """Average the scores as the caller asked.

        NaN stays out of an average, and weights that add up to nothing are not used.
        """
        if self.average is None:
            return scores
        known = ~np.isnan(scores)
        if not known.any():
            return math.nan
        weights = self.weights
        weights = weights[known] if weights is not None and weights[known].sum() else None
        return float(np.average(scores[known], weights=weights))


def _check_binary(counted: Counted, pos_label: object) -> None:
    if isinstance(counted, MultiLabel) or counted.labels.size > 2:
        raise InputError(
            '`average="binary"` needs one label a sample, and at most two classes. Choose None, '
            '"micro", "macro", "weighted" or, for multi-label input, "samples".'
        )
    check_pos_label(pos_label, counted.labels.tolist())


def check_pos_label(pos_label: object, labels: list[Any]) -> None:
    """Refuse a positive label that is neither of two classes."""
    if len(labels) == 2 and pos_label not in labels:
        raise InputError(f"`pos_label` is {quoted(pos_label)}; the classes are {listing(labels)}.")


@checked(**MULTILABEL)
def precision_recall_fscore_support(
    y_true: object,
    y_pred: object,
    *,
    beta: float = 1.0,
    labels: object = None,
    pos_label: object = 1,
    average: str | None = None,
    warn_for: Collection[str] = METRICS,
    sample_weight: object = None,
    zero_division: str | float = "warn",
) -> tuple[Any, Any, Any, Any]:
    """Precision, recall, F score and support (the true samples of each class; None if averaged).

    `beta` is as in `fbeta_score`, and `warn_for` names the figures that warn if undefined.

    Examples:
        >>> from fastmetrics.sklearn import precision_recall_fscore_support
        >>> precision_recall_fscore_support([0, 1, 1, 1, 1], [0, 1, 0, 0, 0], average="binary")
        (1.0, 0.25, 0.4, None)
    """
    counted = count(y_true, y_pred, sample_weight)
    ratios = Ratios.of(counted, labels, pos_label, average, zero_division)
    precision, recall, f = ratios.precision_recall_f(beta, warn_for)
    return precision, recall, f, ratios.totals.true if average is None else None


@checked(**MULTILABEL)
def precision_score(
    y_true: object,
    y_pred: object,
    *,
    labels: object = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: object = None,
    zero_division: str | float = "warn",
) -> Any:
    """TP / (TP + FP): the share of a class's predictions that are right. 0 to 1.

    Examples:
        >>> from fastmetrics.sklearn import precision_score
        >>> precision_score([0, 1, 1, 1], [1, 1, 1, 1])
        0.75
    """
    counted = count(y_true, y_pred, sample_weight)
    return Ratios.of(counted, labels, pos_label, average, zero_division).precision()


@checked(**MULTILABEL)
def recall_score(
    y_true: object,
    y_pred: object,
    *,
    labels: object = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: object = None,
    zero_division: str | float = "warn",
) -> Any:
    """TP / (TP + FN): the share of a class that is found. 0 to 1.

    Examples:
        >>> from fastmetrics.sklearn import recall_score
        >>> recall_score([0, 0, 1, 1], [0, 1, 1, 1], average=None).tolist()
        [0.5, 1.0]
    """
    counted = count(y_true, y_pred, sample_weight)
    return Ratios.of(counted, labels, pos_label, average, zero_division).recall()


@checked(**MULTILABEL)
def f1_score(
    y_true: object,
    y_pred: object,
    *,
    labels: object = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: object = None,
    zero_division: str | float = "warn",
) -> Any:
    """2·TP / (2·TP + FP + FN): the harmonic mean of precision and recall. 0 to 1.

    Examples:
        >>> from fastmetrics.sklearn import f1_score
        >>> f1_score([0, 0, 1, 1], [0, 1, 1, 1])
        0.8
    """
    counted = count(y_true, y_pred, sample_weight)
    return Ratios.of(counted, labels, pos_label, average, zero_division).f_score(1)


@checked(**MULTILABEL)
def fbeta_score(
    y_true: object,
    y_pred: object,
    *,
    beta: float,
    labels: object = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: object = None,
    zero_division: str | float = "warn",
) -> Any:
    """(1 + b²)·TP / ((1 + b²)·TP + b²·FN + FP), where b is `beta`. 0 to 1.

    It is the F score in which recall matters `beta` times as much as precision.

    Examples:
        >>> from fastmetrics.sklearn import fbeta_score
        >>> round(fbeta_score([0, 0, 1, 1], [0, 1, 1, 1], beta=2), 3)  # 10 / 11
        0.909
    """
    counted = count(y_true, y_pred, sample_weight)
    return Ratios.of(counted, labels, pos_label, average, zero_division).f_score(beta)


@checked(**MULTILABEL, zero_division=WARN_0_OR_1)
def jaccard_score(
    y_true: object,
    y_pred: object,
    *,
    labels: object = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: object = None,
    zero_division: str | float = "warn",
) -> Any:
    """TP / (TP + FP + FN): intersection over union. 0 to 1.

    Examples:
        >>> from fastmetrics.sklearn import jaccard_score
        >>> jaccard_score([0, 1, 1, 1], [1, 0, 1, 1])
        0.5
    """
    counted = count(y_true, y_pred, sample_weight)
    return Ratios.of(counted, labels, pos_label, average, zero_division).jaccard()


_HEADINGS = ("precision", "recall", "f1-score", "support")
_ACCURACY = "accuracy"


class _Row(NamedTuple):
    name: Any
    scores: Sequence[float]
    support: Any


@checked(**MULTILABEL)
def classification_report(
    y_true: object,
    y_pred: object,
    *,
    labels: object = None,
    target_names: Any = None,
    sample_weight: object = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: str | float = "warn",
) -> Any:
    """Precision, recall, F1 and support for each class and on average, as text.

    `output_dict` gives a dict instead. `target_names` replaces the labels, in their order. `digits`
    rounds the text only.

    Examples:
        >>> from fastmetrics.sklearn import classification_report
        >>> classification_report([0, 0, 1, 1], [0, 1, 0, 1], output_dict=True)["1"]
        {'precision': 0.5, 'recall': 0.5, 'f1-score': 0.5, 'support': 2.0}
    """
    counted = count(y_true, y_pred, sample_weight)
    chosen = chosen_labels(labels)
    shown = counted.labels if chosen is None else chosen
    if target_names is not None and len(target_names) != shown.size:
        mismatch = f"`target_names` has {len(target_names)} names for {shown.size} classes."
        if chosen is None:
            raise InputError(f"{mismatch} Say which classes they name in `labels`.")
        warn(mismatch)
    names = map(str, shown) if target_names is None else target_names

    per_class = Ratios.of(counted, chosen, None, None, zero_division)
    scores = zip(*per_class.precision_recall_f(1, METRICS), strict=True)
    classes = list(map(_Row, names, scores, per_class.totals.true))

    headings = {average: f"{average} avg" for average in ("micro", "macro", "weighted")}
    if isinstance(counted, MultiLabel):
        headings["samples"] = "samples avg"
    elif set(shown.tolist()).issuperset(counted.labels.tolist()):
        headings["micro"] = _ACCURACY  # over all classes, the three micro averages equal it
    averages = []
    for average, heading in headings.items():
        ratios = Ratios.of(counted, chosen, None, average, zero_division)
        averages.append(
            _Row(heading, ratios.precision_recall_f(1, METRICS), per_class.totals.true.sum())
        )

    if output_dict:
        return _as_dict(classes, averages)
    # Names beyond the last class still widen the first column.
    named = [row.name for row in classes] if target_names is None else target_names
    width = max(digits, *map(len, named), *map(len, headings.values()))
    return _as_text(classes, averages, width, digits)


def _as_dict(classes: list[_Row], averages: list[_Row]) -> dict[Any, Any]:
    report: dict[Any, Any] = {
        row.name: dict(zip(_HEADINGS, map(float, [*row.scores, row.support]), strict=True))
        for row in classes + averages
    }
    if averages[0].name == _ACCURACY:
        report[_ACCURACY] = averages[0].scores[0]
    return report


def _as_text(classes: list[_Row], averages: list[_Row], width: int, digits: int) -> str:
    def line(name: str, cells: Sequence[str]) -> str:
        return f"{name.rjust(width)}  {' '.join(cell.rjust(9) for cell in cells)}\n"

    def numbers(row: _Row) -> str:
        cells = [f"{score:.{digits}f}" for score in row.scores]
        if row is averages[0] and row.name == _ACCURACY:
            cells[:2] = "", ""
        return line(row.name, [*cells, format(row.support)])

    blocks = ("".join(map(numbers, rows)) for rows in (classes, averages))
    return "\n".join([line("", _HEADINGS), *blocks])
