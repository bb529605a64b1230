"""The counts of each of several labels, for one result and for many groups or replicates."""

import functools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmetrics_kernels.jit import Array

from .._confusion import formulas
from .._confusion.base import Basis, Mean, PerClass
from .._confusion.formulas import ClassTotals, Counts, FloatTotals, OneMatrix, Proportion, exact
from .._errors import UndefinedMetricWarning, listing, undefined, warn
from .._inputs.batch import is_extreme
from .._inputs.coding import repeated, spans, tally
from .._inputs.labels import Label, LabelLike, positions_of
from .._ordering.rows import COUNTED
from .._results.metric import Figure, Scope, columns_by_chunk
from .._roc.kept_rows import RowGroups, RowResult
from .._threads import slices_of
from .rows import LabelRows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._results.kind import Kind

WRONG_CELLS: Proportion = lambda c: (c.fp + c.fn, c.tp + c.fp + c.fn + c.tn)  # noqa: E731
"""The share whose micro average is the Hamming loss."""

_CELLS_AT_A_TIME = 1 << 18


class LabelTotals(ClassTotals):
    """The counts of each label, from the masses of the counted codes along a first axis."""

    exchanged = 0  # no label is taken for another

    def __init__(self, masses: Array, total: Any, labels: tuple[Label, ...]) -> None:
        tp, fp, fn, tn = self.counts = Counts(*masses[::-1])
        self.true, self.not_true, self.not_predicted = tp + fn, tn + fp, tn + fn
        self.total, self.labels, self.ignored = total, labels, ()
        self.positions = np.arange(len(labels)).reshape(-1, *[1] * (tp.ndim - 1))

    def averaged(self, trials: Array) -> Array:
        """A label that neither side holds is left out only of the figures that it lacks."""
        return np.asarray(self.is_averaged | (trials > 0))


class ExactTotals(LabelTotals, OneMatrix):
    """The exact totals of one result."""

    def __init__(self, masses: Array, total: int | Fraction, labels: tuple[Label, ...]) -> None:
        super().__init__(exact(masses.ravel()).reshape(masses.shape), total, labels)
        self.scale = 1 << max(-math.frexp(total)[1], 0)


class ManyTotals(LabelTotals, FloatTotals):
    """Totals in floats, with a row for each label and a column for each group or replicate."""

    accounts: Array
    """Of groups: a row for each field of `Skipped`."""

    def __init__(self, masses: Array, by_rightness: Array, labels: tuple[Label, ...]) -> None:
        """`by_rightness` holds the mass of the samples with a wrong cell, and that of the rest."""
        super().__init__(masses, by_rightness.sum(axis=0), labels)
        self.all_right = by_rightness[1]

    def sum(self, values: Array) -> Array:
        return np.asarray(values.sum(axis=0))

    def sum_ratios(self, numerators: Array, denominators: Array) -> Array:
        return self.sum(numerators / np.where(denominators > 0, denominators, np.inf))

    def hard(self) -> Array:
        """Where floats cannot hold the products of a group's totals."""
        return is_extreme(self.total)

    def of_class(self, label: Label, value: Callable[[Counts], Array]) -> Array:
        """A figure of one label."""
        position = positions_of(self.labels)[label]
        return value(Counts(*(counts[position] for counts in self.counts)))


class MultilabelConfusion(RowResult[LabelRows], PerClass):
    """How often each of several labels is found. `fastmetrics.multilabel_confusion` makes one.

    TP, FP, FN and TN are the `counts` of one label, among the samples that have its cell.

    A method that takes `label` and `average` gives an array in the order of `labels`. With a
    `label` it gives that label's value. With an `average` it gives one number: "macro" is the plain
    mean, "weighted" weighs each label by its true samples, and "micro" pools the counts. A label
    that neither side holds has no F1, say, and is left out of that mean with a warning.

    Examples:
        >>> truth, predicted = [[1, 0], [1, 1]], [[1, 0], [0, 1]]
        >>> result = fm.multilabel_confusion(truth, predicted, labels=["sea", "sky"])
        >>> result.recall("sea"), result.subset_accuracy(), result.hamming_loss()
        (0.5, 0.5, 0.25)
    """

    @staticmethod
    def _kind() -> "Kind[MultilabelConfusion]":
        from .confusion_kind import MULTILABEL_CONFUSION

        return MULTILABEL_CONFUSION

    @property
    def skipped_cells(self) -> int:
        """The cells that were skipped for their own label only, in the `n` samples that count."""
        return self._data.skipped_cells()

    def counts(self, label: LabelLike) -> Counts:
        """The `tp`, `fp`, `fn` and `tn` of one label."""
        return Counts(*map(int if self._basis == "counts" else float, self._counts_of(label)))

    def subset_accuracy(self) -> float:
        """The share of the samples whose labels are all right. 0 to 1.

        Also called the exact match ratio. A cell that was skipped is not held against its sample.
        """
        wrong, right = self._by_rightness.tolist()
        if not wrong + right:
            return undefined("subset_accuracy", "no samples were counted")
        return float(right / (wrong + right))

    def hamming_loss(self) -> float:
        """The share of the cells that are wrong. 0 to 1."""
        return self._average("hamming_loss", "micro", *WRONG_CELLS(self._counts))

    def plot(
        self, kind: str = "accuracy", ax: "Axes | None" = None, *, intervals: bool = False
    ) -> "Axes":
        """Draw the precision and the recall of each label, and return the axes.

        "accuracy" is the only `kind`. `ax` is the Matplotlib axes to draw on, and `intervals` adds
        the confidence intervals.
        """
        from .._results.plotting import plot

        return plot(self, kind, ax, None, intervals)

    @property
    def _basis(self) -> Basis:  # type: ignore[override]
        return "counts" if self._data.weights is None else "weights"

    @property
    def _masses(self) -> Array:
        return np.array([self.n]) if self._data.weights is None else self._data.weights

    @functools.cached_property
    def _by_rightness(self) -> Array:
        all_right, weights = self._data.all_right(), self._data.weights
        if weights is None:
            return np.array([self.n - all_right.sum(), all_right.sum()])
        return np.array([weights[~all_right].sum(), weights[all_right].sum()])

    @functools.cached_property
    def _exact(self) -> OneMatrix:
        rows = self._data
        if rows.weights is None:
            return ExactTotals(rows.count_codes(self._threads), self.n, self.labels)
        masses = rows.weigh(np.zeros(self.n, np.int64), 1, self._threads)[:, :, 0]
        return ExactTotals(masses, Fraction(rows.weights.sum()), self.labels)

    def _average(self, name: str, mean: Mean, hits: Array, trials: Array) -> float:
        value = super()._average(name, mean, hits, trials)
        if mean == "macro" and not math.isnan(value):
            left_out = np.flatnonzero(formulas.class_weights(self._exact, mean, trials) == 0)
            if absent := [self.labels[i] for i in left_out]:
                reason = f"leave out {listing(absent)}, which neither side holds"
                warn(f"Macro averages {reason}.", UndefinedMetricWarning)
        return value


class LabelGroups(RowGroups[MultilabelConfusion]):
    """Groups whose figures are worked out many at a time."""

    def columns(self, figures: Sequence[Figure], numbers: Array) -> list[Array]:
        if not numbers.size or all(metric.scope is Scope.SAMPLES for metric, _ in figures):
            return super().columns(figures, numbers)
        chunks = slices_of(numbers.size, _CELLS_AT_A_TIME // len(self._whole.labels) + 1)
        columns, hard = columns_by_chunk(figures, lambda c: self._totals(numbers[c]), chunks, 1)
        return self.fill_exactly(figures, numbers, columns, hard)

    def _totals(self, numbers: Array) -> ManyTotals:
        whole, sizes = self._whole, self.accounts[COUNTED, numbers]
        rows = whole._data.take(self._rows[spans(self._edges[numbers], sizes)])
        owners = repeated(np.arange(numbers.size), sizes)
        masses = rows.weigh(owners, numbers.size, whole._threads)
        totals = tally(rows.all_right() * numbers.size + owners, rows.weights)
        by_rightness = np.zeros(2 * numbers.size)
        by_rightness[totals.cells] = totals.masses
        many = ManyTotals(masses, by_rightness.reshape(2, -1), whole.labels)
        many.accounts = self.accounts[:, numbers]
        return many
