"""The ROC of each of several classes and their averages."""

import math
from collections.abc import Mapping
from itertools import permutations
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from fastmetrics_kernels.jit import Array
from fastmetrics_kernels.summing import dot

from ..._errors import check_choice, undefined
from ..._inputs.batch import check_total_weight
from ..._inputs.coding import tally
from ..._ordering.ranges import placements
from ..._results.arguments import check_count
from ..calibration import BINS
from ..columns import ColumnRocs
from ..result import Roc
from .scores import ClassScores

if TYPE_CHECKING:
    from ..._results.kind import Kind


class MulticlassRoc(ColumnRocs[ClassScores]):
    """How well a score for each class ranks that class. `fastmetrics.multiclass_roc` makes one.

    `result[label]` is the `Roc` of one class against the rest, with any groups and clusters. With
    `logits=True`, its scores and thresholds are the log-odds of that class's softmax.

    Examples:
        >>> scores = [[0.6, 0.3, 0.1], [0.5, 0.2, 0.3], [0.1, 0.1, 0.8]]
        >>> result = fm.multiclass_roc([0, 1, 2], scores)
        >>> [result[label].auc() for label in result.labels]
        [1.0, 0.5, 1.0]
    """

    @staticmethod
    def _kind() -> "Kind[MulticlassRoc]":
        from .kind import MULTICLASS

        return MULTICLASS

    def auc(self, average: Literal["macro", "weighted", "hand_till"] = "macro") -> float:
        """The mean AUC of each class against the rest (one-vs-rest). 0 to 1.

        `average` is "macro" for the plain mean, or "weighted" to weigh by the class's size.
        "hand_till" is the mean over pairs of classes instead (one-vs-one; Hand and Till 2001).
        """
        check_choice("average", average, ("macro", "weighted", "hand_till"))
        if average != "hand_till":
            return self._averaged("auc", average)
        return self._hand_till(sizes) if (sizes := self._sizes("auc", average)) else math.nan

    def average_precision(self, average: Literal["macro", "weighted"] = "macro") -> float:
        """The mean average precision (mAP) of each class against the rest. 0 to 1.

        `average` is "macro" for the plain mean, or "weighted" to weigh by the class's size.
        """
        check_choice("average", average, ("macro", "weighted"))
        return self._averaged("average_precision", average)

    def log_loss(self) -> float:
        """The mean of -ln(the probability given to the true class). 0 to infinity.

        Also called cross-entropy. Nothing is clipped.
        """
        return self._mean("log_loss", self._data.surprises(self._lower))

    def brier(self) -> float:
        """The Brier score: the mean of Σ (probability - outcome)² over the classes. 0 to 2.

        For two classes it is halved, so that it equals that of `Roc`.
        """
        return self._mean("brier", self._data.squared_errors(self._lower))

    def ece(self, bins: int = BINS) -> float:
        """The expected calibration error of each sample's most probable class. 0 to 1.

        It is `Roc.ece`, in `bins` bins, of the highest probability against whether its class is
        right. Also called top-label ECE.
        """
        return self._top_class().ece(bins)

    def top_k_accuracy(self, k: int) -> float:
        """The share of samples whose class is among the k that score best. 0 to 1.

        Of equal scores, that of the class that comes first in `labels` is the better.
        """
        return self._mean("top_k_accuracy", self._data.in_top(check_count("k", k), self._lower))

    def _top_class(self) -> Roc:
        return self._roc(self._data.top_class(self._lower), [0], self._target(0), self._threads)

    def _mean(self, name: str, terms: Array) -> float:
        weights = np.ones(terms.size) if self._data.weights is None else self._data.weights
        check_total_weight(weights)
        if not (total := math.fsum(dot(np.ones(terms.size), weights))):
            return undefined(name, "no samples were counted")
        return math.fsum(dot(np.where(weights > 0, terms, 0), weights)) / total

    def _sizes(self, name: str, average: str) -> dict[int, float]:
        totals = tally(self._data.truth, self._data.weights)
        check_total_weight(sum(totals.masses.tolist()))
        masses = zip(totals.cells.tolist(), totals.masses.tolist(), strict=True)
        if len(sizes := {i: size for i, size in masses if size}) < 2:
            undefined(f"{average} {name}", "the truth holds fewer than two classes")
            return {}
        self._warn_of_left_out(name, range(len(self)) - sizes.keys())
        return sizes

    def _hand_till(self, sizes: Mapping[int, float]) -> float:
        data = self._data
        if data.weights is not None:
            # A pair weighs the product of two weights, so bring each class's total near 1.
            exponents = np.frexp([sizes.get(i, 1.0) for i in range(len(self.labels))])[1]
            sizes = {i: math.frexp(size)[0] for i, size in sizes.items()}
            data = data._replace(weights=np.ldexp(data.weights, -exponents[data.truth]))

        def beaten_by(position: int, threads: int) -> dict[int, float]:
            """Twice the pairs in which this class outscores each other class, on its own score."""
            placed = np.concatenate(placements(data.against_rest(position), threads))
            totals = tally(data.truth, placed if data.weights is None else placed * data.weights)
            return dict(zip(totals.cells.tolist(), totals.masses.tolist(), strict=True))

        pairs = dict(zip(sizes, self._for_each_column(beaten_by, list(sizes)), strict=True))
        aucs = [pairs[i][j] / (2 * sizes[i] * sizes[j]) for i, j in permutations(sizes, 2)]
        mean = math.fsum(aucs) / len(aucs)
        return 1 - mean if self._lower else mean

    def _plus(self, other: Self) -> Self:
        # An empty batch has no true class to say which part of a column's name is its class.
        is_renamed = len(self) == len(other) and self.labels != other.labels
        is_alike = (self._lower, self._logits) == (other._lower, other._logits)
        if is_renamed and is_alike and not (self.n and other.n):
            kept = self if self.n else other
            return kept._of_rows(kept._parts, self._skipped + other._skipped)
        return super()._plus(other)
