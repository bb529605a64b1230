"""The counts of several labels as a kind of result: its bootstrap and its metrics."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics_kernels.jit import Array

from .._confusion import formulas, intervals
from .._confusion.formulas import Counts, Proportion
from .._confusion.kind import CONFUSION, SHARE_OF_ALL
from .._confusion.view import accuracy
from .._results.arguments import derived
from .._results.bootstrap import Units
from .._results.kind import Kind, Saving
from .._results.methods import Recipe, Spread
from .._results.metric import Figure, IntervalOptions, Metric, Scope
from .._roc.column_metrics import RowReplicates
from .._roc.kept_rows import write_rows
from .._threads import in_order
from . import view
from .confusion import WRONG_CELLS, LabelGroups, ManyTotals, MultilabelConfusion
from .rows import TN, LabelRows, read_rows

_CODES = 8


class LabelSupport(intervals.ClassSupport):
    """The counts of each label, and how the clusters share them."""

    def __init__(
        self, sample: MultilabelConfusion, rows: LabelRows, units: Units, options: IntervalOptions
    ) -> None:
        super().__init__(sample, units, options)
        self._rows, self._units = rows, units

    @functools.cached_property
    def _products(self) -> Array:
        """For each label, the sum over the clusters of the product of each two of its `Counts`."""
        owners, masses = self._units.numbers.astype(np.int64), self._units.masses * self._scale
        size = _CODES * self._cluster_sizes.size

        def of_label(position: int) -> Array:
            cells = np.bincount(_CODES * owners + self._rows.codes(position), masses, size)
            counts = cells.reshape(-1, _CODES)[:, 3::-1]
            return np.asarray(counts.T @ counts)

        return np.array(list(map(of_label, range(self._rows.labels))))

    def _squares(self, formula: Proportion) -> Array:
        factors = formula(Counts(*np.eye(4)))[1]
        return np.asarray(self._products @ factors @ factors)


class LabelReplicates(RowReplicates[MultilabelConfusion, LabelRows]):
    """The replicates of the counts of several labels."""

    @functools.cached_property
    def support(self) -> LabelSupport:
        return LabelSupport(self._sample, self._rows, self._units, self._options)

    def columns(self, figures: Sequence[Figure], numbers: Array) -> list[Array]:
        columns = [m.column and m.column(self._totals, label)[numbers] for m, label in figures]
        return self.fill_exactly(figures, numbers, columns)

    @functools.cached_property
    def _totals(self) -> ManyTotals:
        rows, units, salts = self._rows, self._units, self._salts
        by_rightness = units.sums(rows.all_right(), 2, salts)
        totals = by_rightness.sum(axis=0)

        def of_label(position: int) -> Array:
            # Most cells are true negatives, so those are found as the rest of the total.
            codes = rows.codes(position)
            others = np.flatnonzero(codes != TN)
            masses = units.take(others).sums(codes[others], _CODES, salts)
            if others.size < rows.size:
                masses[TN] = np.maximum(totals - masses.sum(axis=0), 0)
            return masses[:4]

        masses = np.stack(list(in_order(of_label, range(rows.labels), self._sample._threads)), 1)
        # Each gets the sample's own total, which changes no ratio and keeps tallies honest.
        scale = units.masses.sum() / np.where(totals, totals, 1)
        return ManyTotals(masses * scale, by_rightness * scale, self._sample.labels)


def _of_subsets(result: MultilabelConfusion, labels: object, options: IntervalOptions) -> Spread:
    intervals.check_counts(result, options)
    wrong, right = map(int, result._by_rightness.tolist())
    return intervals.binomial(np.array([right], object), np.array([wrong + right], object))


def _of_labels(metrics: Sequence[Metric[Any]]) -> list[Metric[MultilabelConfusion]]:
    """The metrics of a matrix that need only each class's counts, as metrics of labels."""
    return [
        derived(metric, lambda bound: replace(bound, formula_column=None))
        for metric in metrics
        if metric.scope in (Scope.CLASS, Scope.AVERAGE)
    ]


_read = functools.partial(read_rows, MultilabelConfusion, False)

MULTILABEL_CONFUSION: Kind[MultilabelConfusion] = Kind(
    name="multilabel_confusion",
    noun="the counts of several labels",
    metrics=(
        Metric(
            "subset_accuracy",
            MultilabelConfusion.subset_accuracy,
            "Subset accuracy",
            recipe=SHARE_OF_ALL,
            formula=_of_subsets,
            column=lambda many, _: many.divide(many.all_right, many.total),
        ),
        Metric(
            "hamming_loss",
            MultilabelConfusion.hamming_loss,
            "Hamming loss",
            recipe=Recipe(
                "effective_wilson", lambda support, *_: support.of_average("micro", WRONG_CELLS, 1)
            ),
            column=lambda many, _: formulas.average(many, "micro", *WRONG_CELLS(many.counts)),
            lower_is_better=True,
        ),
        *_of_labels(CONFUSION.metrics),
        view.SKIPPED_CELLS,
    ),
    on_request=tuple(_of_labels(CONFUSION.on_request)),
    resample=LabelReplicates,
    head=lambda result: {"labels": result.labels},
    classes=lambda result: [{"label": label} for label in result.labels],
    is_weighted=lambda result: result._basis == "weights",
    view=view.CONFUSION,
    plots={"accuracy": accuracy},
    main_plots=("accuracy",),
    saving=Saving(write_rows, _read, functools.partial(LabelGroups.read, _read)),
)
