"""The confusion matrix and its overall metrics."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from fastmetrics_kernels.jit import Array

from .._arrays.matrix import read_matrix
from .._errors import InputError, check_choice, listing, undefined
from .._estimate import Estimate
from .._inputs.labels import MAX_CLASSES, LabelLike, as_values, check_one_kind, labels_among
from .._inputs.skipped import Skipped
from .._results.metric import REPLICATES, IntervalOptions, Method
from .._results.result import by_pixel, twin_of
from . import formulas
from .base import Basis, PerClass, Tabulated
from .cells import NO_FALSE_ALARMS, Legend, SparseMatrix, background_of, summable
from .formulas import OVERALL, Counts, Disagreement, KappaWeights, ratio

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._results.kind import Kind

_NOTHING = "no samples were counted"
_ONE_CLASS = "both sides hold the same single class"


class Confusion(Tabulated, PerClass):
    """A confusion matrix, with the truth in rows and the prediction in columns.

    `fastmetrics.confusion` and `Confusion.from_matrix` make one.

    In the formulas, N is the total of the cells m, rowᵢ is the total of true class i, and colᵢ that
    of predicted class i. TP, FP, FN and TN are the `counts` of one class against the rest.

    A method that takes `label` and `average` gives an array in the order of `labels`. With a
    `label` it gives that class's value. With an `average` it gives one number: "macro" is the plain
    mean, "weighted" weighs each class by its true samples, and "micro" pools the counts. No
    average takes in a class of the `background`.

    Examples:
        >>> result = fm.confusion(["cat", "cat", "dog", "dog"], ["cat", "dog", "dog", "dog"])
        >>> result.recall().tolist(), result.recall("cat"), result.recall(average="macro")
        ([0.5, 1.0], 0.5, 0.75)
    """

    _absent: int | None = None
    """How many classes `as_reported` has left out, if it made this result."""

    def __init__(self) -> None:
        raise TypeError("Use fastmetrics.confusion or Confusion.from_matrix.")

    @staticmethod
    def _kind() -> "Kind[Confusion]":
        from .kind import CONFUSION

        return CONFUSION

    @classmethod
    def from_matrix(
        cls,
        m: object,
        labels: object = None,
        *,
        rows: Literal["true", "pred"],
        ignore_true: object = None,
        background: object = None,
    ) -> Self:
        """A result from a matrix that was counted elsewhere, such as one in a paper.

        Args:
            m: A square array, or a pandas frame, whose rows and columns are paired by name.
            labels: The classes in order. By default the frame's names, or else 0, 1, 2, ...
            rows: Whether the rows are the "true" classes or the "pred" ones. Papers differ.
            ignore_true: True classes to skip, as in `fastmetrics.confusion`.
            background: Classes to leave out of every average.

        Examples:
            >>> result = fm.Confusion.from_matrix([[6, 2], [0, 2]], ["crop", "town"], rows="pred")
            >>> result.precision("crop"), result.recall("crop")
            (0.75, 1.0)
        """
        check_choice("rows", rows, ("true", "pred"))
        matrix, given = read_matrix(m, labels)
        declared = tuple(range(len(matrix))) if given is None else given
        ignored = labels_among(as_values(ignore_true))
        check_one_kind(("the matrix", declared), ("`ignore_true`", ignored))
        legend = Legend.of(given or (), declared, ignored, {})
        legend = legend.with_background(background_of(as_values(background)))
        cells = SparseMatrix.of(matrix.T if rows == "pred" else matrix, legend.labels)
        kept = ~np.isin(cells.rows, legend.positions(ignored.intersection(declared)))
        everything = round(summable(cells.masses).sum())
        n = round(summable(cells.masses[kept]).sum())
        parts = SparseMatrix(cells.labels, *(column[kept] for column in cells[1:])).waiting()
        basis: Basis = "counts" if matrix.dtype.kind == "i" else "rescaled"
        return cls._make(parts, legend, Skipped(true_only=everything - n, _counted=n), basis)

    def counts(self, label: LabelLike) -> Counts:
        """`tp`, `fp`, `fn` and `tn` of the class `label` against the rest."""
        number = int if self._listed().masses.dtype.kind == "i" else float
        return Counts(*map(number, self._counts_of(label)))

    def accuracy(self) -> float:
        """Σ mᵢᵢ / N: the share of samples that are right. 0 to 1.

        Also called overall accuracy, or pixel accuracy.
        """
        if self._basis == "counts" and self.n < 2**63:  # which needs no totals by class
            if self._trace is None:
                _, rows, columns, masses = self._listed()
                self._trace = int(masses.dot(rows == columns))
            return self._explained("accuracy", ratio(self._trace, self.n))
        return self._overall("accuracy")

    def error_rate(self) -> float:
        """1 - accuracy: the share of samples that are wrong. 0 to 1.

        Also called total disagreement.
        """
        return self._overall("error_rate")

    def expected_accuracy(self) -> float:
        """Pe = Σ rowᵢ·colᵢ / N²: the accuracy of guessing with the same class shares. 0 to 1.

        Also called chance agreement.
        """
        return self._overall("expected_accuracy")

    def kappa(self, weights: KappaWeights = None) -> float:
        """Cohen's (accuracy - Pe) / (1 - Pe), where Pe is `expected_accuracy`. -1 to 1.

        It is 0 by chance, and is also called KHAT. For ordered classes, `weights` of "linear" or
        "quadratic" counts a miss by its distance in `labels`, or by the square of that.
        """
        check_choice("weights", weights, (None, "linear", "quadratic"))
        graded = self._with_pooled_classes() if weights else self  # a group may lack some
        if weights:
            graded._legend.check_ordinal()
        return self._explained("kappa", formulas.weighted_kappa(graded._exact, weights), _ONE_CLASS)

    def mcc(self) -> float:
        """Matthews's correlation between truth and prediction. -1 to 1.

        It is (N·Σ mᵢᵢ - Σ rowᵢ·colᵢ) / √((N² - Σ rowᵢ²)(N² - Σ colᵢ²)), and for two classes is also
        called phi.
        """
        reason = "one side holds a single class" if self._counts.fn.any() else _ONE_CLASS
        return self._overall("mcc", reason)

    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that occur in the truth. 0 to 1.

        Also called mean class accuracy.
        """
        return self._overall("balanced_accuracy", "the truth holds only the background")

    def disagreement(self) -> Disagreement:
        """The error rate in the parts of Pontius and Millones (2011). Each is 0 to 1.

        `quantity` = Σ |FP - FN| / 2N comes from wrong class totals, and `allocation` = Σ min(FP,
        FN) / N from wrong places. Of the latter, `exchange` = Σᵢ≠ⱼ min(mᵢⱼ, mⱼᵢ) / N is swapped
        between two classes, and `shift` is the rest.
        """
        parts = formulas.disagreement(self._exact)
        if math.isnan(self._explained("disagreement", parts.quantity)):
            return Disagreement(*[math.nan] * len(parts))
        return parts

    def _overall(self, name: str, reason: str = _NOTHING) -> float:
        return self._explained(name, float(OVERALL[name](self._exact)), reason)

    def _explained(self, name: str, value: float, reason: str = _NOTHING) -> float:
        """A figure, with a warning that gives the reason if it is undefined."""
        if self._legend.hides(name):
            return undefined(name, NO_FALSE_ALARMS)
        return undefined(name, reason if self._total else _NOTHING) if math.isnan(value) else value

    def with_prevalence(self, shares: Mapping[Any, float]) -> Self:
        """The matrix of the same classifier in a population with other class shares.

        `shares` maps labels to shares from 0 to 1. Classes that are left out divide the remainder
        in their present proportions.

        Examples:
            >>> result = fm.Confusion.from_matrix([[9, 1], [1, 9]], ["well", "ill"], rows="true")
            >>> round(result.with_prevalence({"ill": 0.1}).precision("ill"), 3)  # 0.09 / 0.18
            0.5
        """
        rows = margins_of(self)[0].astype(np.float64)
        wanted = np.full(rows.size, np.nan)
        for label, share in shares.items():
            if not 0 <= share <= 1:
                raise InputError(f"The share of {label!r} is {share}; give 0 to 1.")
            wanted[self._legend.position(label)] = share
        rest, remainder = np.isnan(wanted), 1 - np.nansum(wanted)
        others = rows[rest].sum()
        if remainder < -1e-9 or (remainder > 1e-9 and not others):
            raise InputError(f"The shares add up to {1 - remainder:g}, not 1.")
        wanted[rest] = rows[rest] * max(remainder, 0) / (others or 1)
        if unseen := [self.labels[i] for i in np.flatnonzero((wanted > 0) & (rows == 0))]:
            raise InputError(f"The truth has no {listing(unseen)} to scale up to a share.")
        scale = wanted * rows.sum() / np.where(rows, rows, 1)
        cells = self._cells._replace(masses=self._cells.masses * scale[self._cells.rows])
        rescaled = self._make(cells.waiting(), self._legend, self._skipped, "rescaled")
        return by_pixel(rescaled, self._by_pixel)

    def interval(
        self,
        metric: str,
        label: LabelLike | None = None,
        *,
        level: float = 0.95,
        weights: KappaWeights = None,
        weights_are_counts: bool = False,
        method: Method = None,
        replicates: int = REPLICATES,
        seed: int = 0,
    ) -> Estimate:
        """A figure, such as "macro.iou", with its standard error and confidence interval.

        Without clusters, proportions and "kappa" have a formula for their standard error, and all
        else is bootstrapped. The ends allow for few samples, few errors and few clusters.

        Args:
            metric: The figure's name, such as "kappa", "macro.iou" or "recall[water]".
            label: The class, for a figure of one class whose name does not give it.
            level: The confidence level, between 0 and 1.
            weights: "linear" or "quadratic", for weighted kappa.
            weights_are_counts: Each sample weight says how often its sample occurs. Without
                clusters, other weights are refused.
            method: "wald" for the textbook's value ± z·SE, or "bootstrap" for the percentiles of
                the replicates. Both hold the truth too seldom in small samples.
            replicates: How many times the bootstrap resamples.
            seed: The seed of its draws.

        Examples:
            >>> result = fm.Confusion.from_matrix([[40, 10], [10, 40]], rows="true")
            >>> np.round(result.interval("accuracy"), 2).tolist()  # value, se, low and high
            [0.8, 0.04, 0.71, 0.87]
        """
        from .._results.intervals import interval_of

        check_choice("weights", weights, (None, "linear", "quadratic"))
        if weights and metric != "kappa":
            raise InputError(f"`weights` applies to kappa, not to {metric}.")
        legend = self._with_pooled_classes()._legend
        known_label = None if label is None else legend.labels[legend.position(label)]
        options = IntervalOptions(level, weights_are_counts, replicates, seed, method)
        return interval_of(self, f"kappa_{weights}" if weights else metric, known_label, options)

    def plot(
        self, kind: str = "matrix", ax: "Axes | None" = None, *, intervals: bool = False
    ) -> "Axes":
        """Draw the `kind` "matrix", "normalized", "accuracy" or "overlap", and return the axes.

        The last two show each class's precision and recall, or its IoU and Dice.
        `ax` is the Matplotlib axes to draw on, and `intervals` adds bars to the accuracies.
        """
        from .._results.plotting import plot

        return plot(self, kind, ax, intervals=intervals)

    def __repr__(self) -> str:
        return f"<Confusion of {self.n:,} samples in classes {listing(self.labels) or 'none'}>"


def confusion_of(
    cells: SparseMatrix | Array, legend: Legend, skipped: Skipped, basis: Basis
) -> Confusion:
    """The result that some cells, or a dense matrix, make with their legend. Nothing is checked."""
    if not isinstance(cells, SparseMatrix):
        cells = SparseMatrix.of(cells, legend.labels)
    return Confusion._make(cells.waiting(), legend, skipped, basis)


def as_reported(result: Confusion) -> Confusion:
    """A result as its report has it: of very many classes, only those that occur are left."""
    legend = result._legend
    if len(legend.labels) <= MAX_CLASSES:
        return result
    _, rows, columns, masses = result._cells
    used, places = np.unique(np.concatenate([rows, columns]), return_inverse=True)
    labels = tuple(legend.labels[i] for i in used.tolist())
    twin = twin_of(result)
    # Without the classes between them, their order says nothing of their distances.
    twin._legend = replace(legend, labels=labels, declared=len(labels), ambiguous=True)
    twin._parts = SparseMatrix(labels, places[: rows.size], places[rows.size :], masses).waiting()
    twin._tidy = twin._totals = None
    twin._absent = len(legend.labels) - len(labels)
    return twin


def legend_of(result: Confusion) -> Legend:
    """A result's classes, with all that is known of them."""
    return result._legend


def margins_of(result: Confusion) -> tuple[Array, Array]:
    """The exact total of each row, and of each column."""
    counts = result._counts
    return counts.tp + counts.fn, counts.tp + counts.fp


def relabelled(result: Confusion, legend: Legend) -> Confusion:
    """A result's cells under other classes."""
    cells = result._cells._replace(labels=legend.labels)
    return by_pixel(confusion_of(cells, legend, result.skipped, result._basis), result._by_pixel)
