"""Precision, recall and their kin from the totals of each class, and their averages."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, listing, quoted, warn
from ._counts import Counted, chosen_labels
from ._multi_label import MultiLabel
from ._signals import warn_undefined
from ._single_label import Totals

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
        """The weighted harmonic mean of the two. At its limits it is one of them, unwarned."""
        if beta in (0, math.inf):
            return self.recall(()) if beta else self.precision(())
        (right, predicted, true), square = self.totals, float(beta) ** 2
        return self._ratio("f-score", (1 + square) * right, square * true + predicted, warn_for)

    def precision_recall_f(self, beta: float, warn_for: Collection[str]) -> tuple[Any, Any, Any]:
        """All three."""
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
        return self._averaged(np.divide(part, whole, out=ratios, where=whole != 0))

    def _averaged(self, scores: Array) -> Any:
        """NaN stays out of an average, and weights that add up to nothing are not used."""
        if self.average is None:
            return scores
        if not (known := ~np.isnan(scores)).any():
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
