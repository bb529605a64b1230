"""What a confusion matrix holds, how two add, and the metrics that each class has."""

import copy
import functools
import math
from abc import abstractmethod
from collections.abc import Callable, Collection
from dataclasses import replace
from fractions import Fraction
from typing import Literal, Protocol, Self, TypeAlias, TypeVar, cast, overload

import numpy as np
from numpy.typing import NDArray

from fastmetrics_kernels.jit import Array

from .._counting.cells import CountedCells
from .._errors import InputError, check_choice, listing, undefined, warn_undefined
from .._inputs.batch import check_total_weight
from .._inputs.labels import Label, LabelLike
from .._inputs.skipped import Skipped
from .._results.metric import IntervalOptions
from .._results.public import Addable
from .._results.total import LazySum
from . import formulas
from .cells import NO_FALSE_ALARMS, Legend, SparseMatrix, add_matrices
from .formulas import PROPORTIONS, Counts, OneMatrix, Proportion, f_measure, ratio

Basis: TypeAlias = Literal["counts", "weights", "rescaled"]
"""What the cells hold: counts, summed weights, or masses that are neither."""

M = TypeVar("M", bound="Tabulated")


class Totalled(Addable):
    """A result that has the four counts of each of its classes or labels."""

    _legend: Legend
    _basis: Basis

    @property
    @abstractmethod
    def _exact(self) -> OneMatrix:
        """The totals."""

    @property
    @abstractmethod
    def _masses(self) -> Array:
        """The counts or the weights that the totals are sums of."""

    @property
    def _counts(self) -> Counts:
        return self._exact.counts

    def _counts_of(self, label: object) -> Counts:
        if self._legend.lacks(label):
            return Counts(0, 0, 0, self._exact.total)
        position = self._legend.position(label)
        return Counts(*(values[position] for values in self._counts))

    @property
    def _total(self) -> int | Fraction:
        return self.n if self._basis == "counts" else self._exact.total


class Tabulated(Totalled):
    """A `Confusion` without its metrics. Groups, replicates and saved files need no more."""

    _parts: LazySum[SparseMatrix]
    _is_chosen = False
    """Whether it is at a threshold that was chosen on the same samples."""
    _choose_again: Callable[[IntervalOptions], Array] | None = None
    """Gives the four cells at each replicate's own best threshold, while the scores are at hand."""
    # Each of these is worked out when it is first needed.
    _tidy: SparseMatrix | None = None
    _dense: Array | None = None
    _totals: OneMatrix | None = None
    _trace: int | None = None

    @classmethod
    def _make(
        cls, parts: LazySum[SparseMatrix], legend: Legend, skipped: Skipped, basis: Basis
    ) -> Self:
        self = cls.__new__(cls)
        self._parts, self._legend, self._skipped, self._basis = parts, legend, skipped, basis
        return self

    @property
    def matrix(self) -> Array:
        """The counts, or summed weights, in the order of `labels`. Read-only."""
        if self._dense is None:
            self._dense = self._listed().dense()
        view = self._dense.view()
        view.flags.writeable = False
        return view

    @property
    def labels(self) -> tuple[Label, ...]:
        """The classes, in the order of the rows and columns."""
        return self._legend.labels

    def _listed(self) -> SparseMatrix:
        """The cells in any order."""
        return self._parts.value(functools.partial(add_matrices, self._legend))

    @property
    def _cells(self) -> SparseMatrix:
        """The cells in one order, so that sums of floats do not depend on how they were counted."""
        if self._tidy is None:
            self._tidy = self._listed().tidy()
        return self._tidy

    @property
    def _exact(self) -> OneMatrix:
        if self._totals is None:
            cells = self._listed() if self._basis == "counts" else self._cells
            self._totals = OneMatrix(cells, self._legend.ignored, self._legend.background)
        return self._totals

    @property
    def _masses(self) -> Array:
        return self._cells.masses

    def _with_pooled_classes(self) -> Self:
        return self._with_classes(self._legend.pooled)

    def _with_classes(self, labels: Collection[Label]) -> Self:
        legend = self._legend
        if not (absent := set(labels).difference(legend.labels)):
            return self
        others = Legend.of((), absent, legend.ignored, legend.names)
        wider = legend.join(replace(others, background=legend.background))
        result = copy.copy(self)
        result._legend, result._parts = wider, add_matrices(wider, [self._cells])
        return result

    def _check_comparable(self, other: Self) -> None:
        self._legend.check_background(other._legend)

    def _plus(self, other: Self) -> Self:
        bases = {self._basis, other._basis}
        if "rescaled" in bases:
            raise InputError("A matrix of shares, or a rescaled one, cannot be added to another.")
        legend, skipped = self._legend.join(other._legend), self._skipped + other._skipped
        parts = self._parts.plus(other._parts, functools.partial(add_matrices, legend))
        total = self._make(parts, legend, skipped, "weights" if "weights" in bases else "counts")
        total._is_chosen = self._is_chosen or other._is_chosen
        if total.n >= 2**63:
            total._listed()  # refuses a cell that overflows
        return total

    def __getstate__(self) -> dict[str, object]:
        """Without what is worked out on demand, and without scores: both can be far larger."""
        derived = "_tidy", "_dense", "_totals", "_trace", "_choose_again"
        return {name: value for name, value in vars(self).items() if name not in derived}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tabulated):
            return NotImplemented
        if self._legend.background != other._legend.background:
            return False
        same_samples = (self.labels, self._skipped) == (other.labels, other._skipped)
        if not (same_samples and all(map(np.array_equal, self._cells[1:], other._cells[1:]))):
            return False
        # An ignored class that was predicted is left out of the averages.
        disputed = self._legend.ignored ^ other._legend.ignored
        positions = self._legend.positions(disputed.intersection(self.labels))
        return not any(i in self._cells.columns and i not in self._cells.rows for i in positions)


def matrix_of(
    kind: type[M], pairs: CountedCells, true: list[Label], pred: list[Label], legend: Legend
) -> M:
    """The result of some counted pairs, whose two sides have these labels."""
    rows, columns = pairs.true, pairs.pred
    if not (*true,) == (*pred,) == legend.labels:
        rows, columns = legend.places(true)[rows], legend.places(pred)[columns]
    cells = SparseMatrix(legend.labels, rows, columns, pairs.masses).waiting()
    if pairs.weights is None:
        return kind._make(cells, legend, pairs.skipped, "counts")
    check_total_weight(pairs.weights)
    return kind._make(cells, legend, pairs.skipped, "weights")


def as_chosen(result: M, again: Callable[[IntervalOptions], Array] | None) -> M:
    """Mark a new matrix as that of a best threshold, with the way to choose it again."""
    result._is_chosen, result._choose_again = True, again
    return result


Mean: TypeAlias = Literal["macro", "micro", "weighted"]
Average: TypeAlias = Mean | None
Floats: TypeAlias = NDArray[np.float64]
Figure: TypeAlias = float | Floats


class _ByClass(Protocol):
    """What a type checker knows of a per-class method."""

    @overload
    def __call__(self, label: None = None, *, average: None = None) -> Floats: ...
    @overload
    def __call__(self, label: LabelLike, *, average: None = None) -> float: ...
    @overload
    def __call__(self, label: None = None, *, average: Mean) -> float: ...


def _by_class(method: Callable[..., Figure]) -> _ByClass:
    return cast("_ByClass", method)


class PerClass(Totalled):
    """Each method gives an array in the order of `labels`, one class's value, or an average."""

    @_by_class
    def precision(self, label: object = None, *, average: Average = None) -> Figure:
        """TP / (TP + FP): the share of a class's predictions that are right. 0 to 1.

        Also user's accuracy, positive predictive value, and 1 - the commission error.
        """
        return self._per_class("precision", label, average)

    @_by_class
    def recall(self, label: object = None, *, average: Average = None) -> Figure:
        """TP / (TP + FN): the share of a class that is found. 0 to 1.

        Also producer's accuracy, sensitivity, true positive rate, and 1 - the omission error.
        """
        return self._per_class("recall", label, average)

    users_accuracy = precision
    producers_accuracy = sensitivity = recall

    @_by_class
    def specificity(self, label: object = None, *, average: Average = None) -> Figure:
        """TN / (TN + FP): the share of other samples that are kept out of a class. 0 to 1.

        Also called the true negative rate.
        """
        return self._per_class("specificity", label, average)

    @_by_class
    def false_positive_rate(self, label: object = None, *, average: Average = None) -> Figure:
        """FP / (TN + FP), which is 1 - specificity. 0 to 1. Also called fall-out."""
        return self._per_class("false_positive_rate", label, average)

    @_by_class
    def npv(self, label: object = None, *, average: Average = None) -> Figure:
        """TN / (TN + FN): the negative predictive value. 0 to 1."""
        return self._per_class("npv", label, average)

    @_by_class
    def iou(self, label: object = None, *, average: Average = None) -> Figure:
        """TP / (TP + FP + FN): intersection over union, or Jaccard's index. 0 to 1.

        With `average="macro"` it is the mean IoU (mIoU) of segmentation.
        """
        return self._per_class("iou", label, average)

    @_by_class
    def prevalence(self, label: object = None, *, average: Average = None) -> Figure:
        """(TP + FN) / N: a class's share of the truth. 0 to 1. Also called the base rate."""
        return self._per_class("prevalence", label, average)

    @_by_class
    def selection_rate(self, label: object = None, *, average: Average = None) -> Figure:
        """(TP + FP) / N: the share of all samples that are predicted as a class. 0 to 1."""
        return self._per_class("selection_rate", label, average)

    @_by_class
    def f1(self, label: object = None, *, average: Average = None) -> Figure:
        """2 TP / (2 TP + FP + FN): the harmonic mean of precision and recall, or Dice. 0 to 1."""
        return self._per_class("f1", label, average, f_measure(1))

    dice = f1

    @overload
    def fbeta(self, label: None = None, *, beta: float, average: None = None) -> Floats: ...
    @overload
    def fbeta(self, label: LabelLike, *, beta: float, average: None = None) -> float: ...
    @overload
    def fbeta(self, label: None = None, *, beta: float, average: Mean) -> float: ...
    def fbeta(self, label: object = None, *, beta: float, average: Average = None) -> Figure:
        """(1 + b²) TP / ((1 + b²) TP + b² FN + FP), where b is `beta`. 0 to 1.

        It is the F score in which recall matters `beta` times as much as precision.
        """
        return self._per_class("fbeta", label, average, f_measure(formulas.check_beta(beta)))

    def _per_class(
        self, name: str, label: object, average: Average, formula: Proportion | None = None
    ) -> Figure:
        check_choice("average", average, (None, "macro", "micro", "weighted"))
        formula = formula or PROPORTIONS[name]
        if self._legend.hides(name):
            nan = undefined(name, NO_FALSE_ALARMS)
            is_one = label is not None or average is not None
            return nan if is_one else np.full(len(self._legend.labels), nan)
        if label is not None:
            if average is not None:
                raise InputError("Give `label` or `average`, not both.")
            return ratio(*formula(self._counts_of(label)))
        numerators, denominators = formula(self._counts)
        if average is None:
            return np.array(list(map(ratio, numerators, denominators)), np.float64)
        return self._average(f"{average} {name}", average, numerators, denominators)

    def _average(self, name: str, mean: Mean, hits: Array, trials: Array) -> float:
        value: float = formulas.average(self._exact, mean, hits, trials)
        if math.isnan(value):
            return undefined(name, "it is 0/0" if self._exact.total else "no samples were counted")
        if mean != "micro" and not trials.all():
            is_blank = (formulas.class_weights(self._exact, mean, trials) > 0) & (trials == 0)
            if blank := [self._legend.labels[i] for i in np.flatnonzero(is_blank)]:
                warn_undefined(name, f"counts 0 for {listing(blank)}, where it is undefined (0/0)")
        return value
