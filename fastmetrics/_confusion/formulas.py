"""The formulas of a confusion matrix, each written once for one matrix or for many.

One matrix is summed in integers and fractions, so nothing overflows and a figure is rounded once.
Groups and replicates are summed in floats, in groups.py.
"""

import functools
import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from fractions import Fraction
from itertools import accumulate
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, quoted
from .._inputs.labels import Label, positions_of
from .cells import SparseMatrix, summable

KappaWeights: TypeAlias = Literal["linear", "quadratic"] | None


class Counts(NamedTuple):
    """One class against the rest: true and false positives, false and true negatives.

    Examples:
        >>> fm.confusion([0, 0, 1, 1], [0, 1, 1, 1]).counts(1)
        Counts(tp=2, fp=1, fn=0, tn=1)
    """

    tp: Any
    fp: Any
    fn: Any
    tn: Any


class Disagreement(NamedTuple):
    """The error rate is quantity + allocation, and allocation is exchange + shift (Pontius).

    Examples:
        >>> fm.confusion([0, 0, 1, 1], [1, 1, 0, 1]).disagreement()
        Disagreement(quantity=0.25, allocation=0.5, exchange=0.5, shift=0.0)
    """

    quantity: float
    allocation: float
    exchange: float
    shift: float


class ClassTotals(ABC):
    """The totals of some matrices. Arrays have an entry for each class of each matrix."""

    counts: Counts
    true: Array
    not_true: Array
    """The mass whose truth is another class."""
    not_predicted: Array
    total: Any
    """The mass of each matrix."""
    positions: Array
    """Where each entry's class stands in `labels`."""
    labels: tuple[Label, ...]
    ignored: Collection[Label]
    background: Collection[Label] = ()
    scale = 1
    """A power of two that keeps the digits of tiny weights in a mean, and rounds nothing."""

    @abstractmethod
    def sum(self, values: Array) -> Any:
        """Add the values of each matrix's classes."""

    @abstractmethod
    def sum_ratios(self, numerators: Array, denominators: Array) -> Any:
        """Add the quotients of each matrix's classes, counting 0/0 as 0."""

    @abstractmethod
    def divide(self, numerator: Any, denominator: Any) -> Any:
        """The quotient for each matrix, or NaN where there is none."""

    @property
    @abstractmethod
    def exchanged(self) -> Any:
        """The mass in each matrix that two classes swap with each other."""

    @functools.cached_property
    def is_averaged(self) -> Array:
        """Whether each class occurs in the truth, or is predicted and not ignored."""
        is_predicted = self.counts.fp > 0
        if self.ignored:
            is_predicted &= self._is_outside(self.ignored)
        return np.asarray((self.true > 0) | is_predicted)

    @functools.cached_property
    def is_foreground(self) -> Array:
        """Whether each class is outside the background, and so may count in an average."""
        return self._is_outside(self.background)

    def _is_outside(self, classes: Collection[Label]) -> Array:
        position = positions_of(self.labels)
        return np.isin(self.positions, [position[x] for x in classes if x in position], invert=True)

    def averaged(self, trials: Array) -> Array:
        """Whether each class counts in the mean of a figure that has these denominators."""
        return self.is_averaged


class OneMatrix(ClassTotals):
    """The exact totals of one matrix."""

    def __init__(
        self,
        cells: SparseMatrix,
        ignored: Collection[Label] = (),
        background: Collection[Label] = (),
    ) -> None:
        self.cells, self.labels, self.ignored = cells, cells.labels, ignored
        self.background, size = background, len(cells.labels)
        self.positions = np.arange(size)
        rows, columns, masses = cells.rows, cells.columns, summable(cells.masses)
        errors = masses * (rows != columns)
        tp = _sum_by(rows, masses - errors, size)
        fp, fn = _sum_by(columns, errors, size), _sum_by(rows, errors, size)
        if masses.dtype.kind == "f":  # sums of counts are exact as they are, and faster
            tp, fp, fn = exact(tp), exact(fp), exact(fn)
        true, predicted = tp + fn, tp + fp
        not_true, not_predicted = true.sum() - true, predicted.sum() - predicted
        # Both ways agree for counts. Of weights, the smaller sum has the smaller rounding error.
        tn = np.where(not_true < not_predicted, not_true - fp, not_predicted - fn)
        totals = [tp, fp, fn, np.maximum(tn, 0), true, not_true, not_predicted]
        *counts, self.true, self.not_true, self.not_predicted = np.array(totals).astype(object)
        self.counts, self.total = Counts(*counts), self.true.sum()
        self.scale = 1 << max(-math.frexp(self.total)[1], 0)

    def sum(self, values: Array) -> Any:
        return values.sum()

    def sum_ratios(self, numerators: Array, denominators: Array) -> float:
        is_defined = denominators != 0
        return math.fsum(numerators[is_defined] / denominators[is_defined])

    def divide(self, numerator: Any, denominator: Any) -> float:
        return ratio(numerator, denominator)

    @functools.cached_property
    def exchanged(self) -> Any:
        labels, rows, columns, masses = self.cells.tidy()
        size = np.int64(len(labels))
        swaps = swapped(rows * size + columns, columns * size + rows, summable(masses))
        return exact(_sum_by(rows, swaps, len(labels))).sum()


class FloatTotals(ClassTotals):
    """The totals of many groups or replicates at once, in floats."""

    def divide(self, numerator: Array, denominator: Array) -> Array:
        return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))


def swapped(cells: Array, mirrored: Array, masses: Array) -> Array:
    """The mass that each of some ascending cells has in common with its mirror image."""
    opposite = cells.searchsorted(mirrored).clip(max=cells.size - 1)
    are_swaps = (cells[opposite] == mirrored) & (cells != mirrored)
    return np.asarray(np.minimum(masses, masses[opposite]) * are_swaps)


def exact(values: Array) -> Array:
    """Python integers, or the fractions that floats stand for."""
    numbers = values.tolist()
    return np.fromiter(map(Fraction, numbers) if values.dtype.kind == "f" else numbers, object)


def _sum_by(index: Array, masses: Array, size: int) -> Array:
    totals = np.zeros(size, masses.dtype)
    np.add.at(totals, index, masses)
    return totals


def ratio(numerator: int | Fraction | float, denominator: int | Fraction | float) -> float:
    """The correctly rounded quotient, or NaN where there is none."""
    return float(numerator / denominator) if denominator else math.nan


Proportion: TypeAlias = Callable[[Counts], tuple[Any, Any]]

PROPORTIONS: dict[str, Proportion] = {
    "precision": lambda c: (c.tp, c.tp + c.fp),
    "recall": lambda c: (c.tp, c.tp + c.fn),
    "specificity": lambda c: (c.tn, c.tn + c.fp),
    "false_positive_rate": lambda c: (c.fp, c.tn + c.fp),
    "npv": lambda c: (c.tn, c.tn + c.fn),
    "iou": lambda c: (c.tp, c.tp + c.fp + c.fn),
    "prevalence": lambda c: (c.tp + c.fn, c.tp + c.fp + c.fn + c.tn),
    "selection_rate": lambda c: (c.tp + c.fp, c.tp + c.fp + c.fn + c.tn),
}
"""The per-class metrics that are a share of some samples, as (numerator, denominator)."""

SYNONYMS = {"users_accuracy": "precision", "producers_accuracy": "recall", "sensitivity": "recall"}


def f_measure(beta: float) -> Proportion:
    """The F score in which recall matters `beta` times as much as precision."""
    square = int(beta) ** 2 if beta == int(beta) else Fraction(beta) ** 2
    return lambda c: ((1 + square) * c.tp, (1 + square) * c.tp + square * c.fn + c.fp)


def check_beta(beta: object) -> float:
    """The `beta` of an F score that a caller gave."""
    if not (isinstance(beta, numbers.Real) and 0 <= float(beta) < math.inf):
        raise InputError(f"`beta` is {quoted(beta)}; give a finite number, 0 or more.")
    return float(beta)


def f_share(beta: float) -> Proportion:
    """`f_measure` for arrays of floats, as hits over a weighted mean of the two margins."""
    of_alarms = 1 / (1 + beta * beta)
    of_misses = 1 / (1 + 1 / beta / beta) if beta else 0.0
    return lambda c: (c.tp, c.tp + of_misses * c.fn + of_alarms * c.fp)


def class_weights(m: ClassTotals, mean: str, trials: Array) -> Array:
    """How much each class counts in a "macro", "micro", "weighted" or "balanced" mean.

    `trials` are the figure's denominators.
    """
    if mean == "weighted":
        weights = m.true * m.scale
    else:
        weights = m.true > 0 if mean == "balanced" else m.averaged(trials)
    return weights * m.is_foreground if m.background else weights


def average(m: ClassTotals, mean: str, hits: Array, trials: Array) -> Any:
    """The mean over classes of hits / trials. `class_weights` names the means."""
    weights = class_weights(m, mean, trials)
    if mean == "micro":
        return m.divide(m.sum(weights * hits), m.sum(weights * trials))
    return m.divide(m.sum_ratios(weights * hits, trials), m.sum(weights))


def kappa(m: ClassTotals) -> Any:
    """1 - the observed disagreement over that expected by chance."""
    expected = m.sum(m.true * m.not_predicted)
    return m.divide(expected - m.total * m.sum(m.counts.fn), expected)


def mcc(m: ClassTotals) -> Any:
    """The correlation between truth and prediction (Gorodkin's, for more than two classes)."""
    tp, fp, fn, tn = m.counts
    covariance = m.sum(tp * tn - fp * fn)
    variances = m.sum(m.true * m.not_true) * m.sum((tp + fp) * m.not_predicted)
    size = np.minimum(np.sqrt(m.divide(covariance**2, variances)), 1)
    return np.where(covariance < 0, -size, size)


def _allocated(m: ClassTotals) -> Any:
    return m.sum(np.minimum(m.counts.fp, m.counts.fn))


def expected_accuracy(m: ClassTotals) -> Any:
    """The accuracy of guessing with the same class shares."""
    return m.divide(m.sum(m.true * (m.counts.tp + m.counts.fp)), m.total**2)


OVERALL: dict[str, Callable[[ClassTotals], Any]] = {
    "accuracy": lambda m: m.divide(m.sum(m.counts.tp), m.total),
    "error_rate": lambda m: m.divide(m.sum(m.counts.fn), m.total),
    "expected_accuracy": expected_accuracy,
    "kappa": kappa,
    "mcc": mcc,
    "balanced_accuracy": lambda m: average(m, "balanced", m.counts.tp, m.true),
    "quantity": lambda m: m.divide(m.sum(abs(m.counts.fp - m.counts.fn)), 2 * m.total),
    "allocation": lambda m: m.divide(_allocated(m), m.total),
    "exchange": lambda m: m.divide(m.exchanged, m.total),
    "shift": lambda m: np.maximum(m.divide(_allocated(m) - m.exchanged, m.total), 0),
}
"""The figures of a whole matrix."""


def disagreement(m: OneMatrix) -> Disagreement:
    """The error rate split by cause."""
    return Disagreement(*(float(OVERALL[part](m)) for part in Disagreement._fields))


def weighted_kappa(m: OneMatrix, weights: KappaWeights) -> float:
    """Kappa with each miss counted once, by its distance, or by the square of its distance."""
    if weights is None:
        return float(kappa(m))
    row, col, position = m.true, m.counts.tp + m.counts.fp, exact(m.positions)
    _, rows, columns, masses = m.cells
    at_distance = exact(_sum_by(abs(rows - columns), summable(masses), row.size))
    n_row, n_col = row.sum(), col.sum()
    if weights == "linear":
        observed = (position * at_distance).sum()
        # |i - j| is the number of boundaries between two classes: count the pairs across each.
        below = zip(accumulate(row), accumulate(col), strict=True)
        expected = sum(r * (n_col - k) + k * (n_row - r) for r, k in below)
    else:
        observed = (position**2 * at_distance).sum()
        expected = (
            n_col * (row * position**2).sum()
            + n_row * (col * position**2).sum()
            - 2 * (row * position).sum() * (col * position).sum()
        )
    return ratio(expected - n_row * observed, expected)
