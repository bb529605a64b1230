"""The matrices of many groups, as one ascending list of cells, and their totals in floats."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fastmetrics_kernels import segments
from fastmetrics_kernels.jit import Array
from fastmetrics_kernels.segments import FIRST_LABEL, find_ends

from .._counting.cells import SKIPPED, accounts_of, ascending, merged, pairs_of_group, renumbered
from .._inputs.batch import is_extreme
from .._inputs.coding import Tally, repeated, spans
from .._inputs.labels import Label
from .._plain import Json
from .._results.archive import Put, Reader, expect, narrowed
from .._results.metric import Figure, Store, columns_by_chunk
from .base import M, matrix_of
from .cells import Legend
from .formulas import Counts, FloatTotals, swapped

EXACT_TOTAL = 2**26
"""Up to this many samples, a product of two counts is exactly a float."""
MAX_GRADES = 128
"""The most classes for which weighted kappa takes a table of every group and class."""


class ManyMatrices(FloatTotals):
    """Groups that are numbered from 0, with an entry for each class that each of them holds."""

    def __init__(self, tally: Tally, sizes: Array, legend: Legend) -> None:
        self.tally, self._cell_ends, self._legend = tally, sizes.cumsum(), legend
        self.layout = layout = legend.layout
        room = 2 * tally.cells.size
        labels, counts = np.empty(room, np.int32), np.empty((5, room))
        self.class_ends = np.empty(sizes.size, np.int64)
        row_of = np.full(FIRST_LABEL + len(legend.labels), -1)
        masses = np.ascontiguousarray(tally.masses)
        segments.tally_classes(
            tally.cells,
            layout.bits,
            masses,
            self._cell_ends,
            row_of,
            labels,
            counts,
            self.class_ends,
        )
        rows = self.class_ends[-1] if sizes.size else 0
        tp, fp, fn, tn = self.counts = Counts(*counts[:4, :rows])
        self.true, self.not_true, self.not_predicted = tp + fn, tn + fp, tn + fn
        self.positions, self.labels, self.ignored = labels[:rows], legend.labels, legend.ignored
        self.background, self.total = legend.background, self.sum(self.true)
        self._of_classes: dict[int, tuple[Array, Counts]] = {}

    @functools.cached_property
    def accounts(self) -> Array:
        """A row for each field of `Skipped`, and a column for each group."""
        return accounts_of(self.tally, self.layout, self.class_ends.size)

    def hard(self) -> Array:
        """Where floats cannot hold the products of a group's totals."""
        if self.tally.weights is None:
            return np.asarray(self.total > EXACT_TOTAL)
        return _sums(is_extreme(self.tally.weights), self._cell_ends) > 0

    def sum(self, values: Array) -> Array:
        return _sums(values, self.class_ends)

    def sum_ratios(self, numerators: Array, denominators: Array) -> Array:
        zeros = np.zeros(numerators.size)
        return self.sum(np.divide(numerators, denominators, zeros, where=denominators > 0))

    def of_class(self, label: Label | None, value: Callable[[Counts], Array]) -> Array:
        """A figure of one class. A group that lacks the class has only true negatives."""
        assert label is not None
        (position,), none = self._legend.positions([label]), np.zeros(self.class_ends.size)
        column = value(Counts(none, none, none, self.total)) * 1.0
        if position not in self._of_classes:
            rows = np.flatnonzero(self.positions == position)
            counts = Counts(*(c[rows] for c in self.counts))
            self._of_classes[position] = self.class_ends.searchsorted(rows, "right"), counts
        groups, counts = self._of_classes[position]
        column[groups] = value(counts)
        return column

    def weighted_kappa(self, power: int) -> Array | None:
        """Kappa with each miss counted by a power of its distance. None if the grades are many."""
        self._legend.check_ordinal()
        if (grades := len(self.labels)) > MAX_GRADES:
            return None
        distances = abs(np.subtract.outer(range(grades), range(grades))) ** float(power)
        owners = np.arange(self.total.size).repeat(np.diff(self.class_ends, prepend=0))
        predicted = np.zeros((self.total.size, grades))
        predicted[owners, self.positions] = self.counts.tp + self.counts.fp
        from_predicted = np.einsum("gp,tp->gt", predicted, distances)[owners, self.positions]
        expected = self.sum(self.true * from_predicted)
        true, pred = self.layout.true(self.tally.cells), self.layout.pred(self.tally.cells)
        missed = self.tally.masses * (true >= FIRST_LABEL) * abs(true - pred) ** float(power)
        return self.divide(expected - self.total * _sums(missed, self._cell_ends), expected)

    @functools.cached_property
    def exchanged(self) -> Array:
        cells, masses, layout = self.tally.cells, self.tally.masses, self.layout
        true, pred = layout.true(cells), layout.pred(cells)
        swaps = swapped(cells, layout.pack(layout.groups(cells), pred, true), masses)
        return _sums(swaps * (true >= FIRST_LABEL), self._cell_ends)


def _sums(values: Array, ends: Array) -> Array:
    sums = np.empty(ends.size)
    segments.sum_segments(np.ascontiguousarray(values), ends, sums)
    return sums


CHUNK = 1 << 16
"""About how many cells have their figures worked out at a time."""


class GroupedCells(Store[M]):
    """The matrices of all groups. A cell's labels are positions in the legend of all groups."""

    def __init__(
        self, tally: Tally, groups: int, legend: Legend, threads: int, kind: type[M]
    ) -> None:
        self._kind, self._tally, self._groups = kind, tally, groups
        self._legend, self._layout, self._threads = legend, legend.layout, threads

    @property
    def size(self) -> int:
        return self._tally.cells.size

    @functools.cached_property
    def _starts(self) -> Array:
        starts = np.zeros(self._groups + 1, np.int64)
        find_ends(np.ascontiguousarray(self._tally.cells), self._layout.bits, starts[1:])
        return starts

    def __getitem__(self, number: int) -> M:
        """A group's matrix, over the classes that it holds or that were declared."""
        whole = self._legend
        tally = self._tally.take(slice(*self._starts[number : number + 2]))
        pairs = pairs_of_group(tally, self._layout, (), ([], []))
        used, places = np.unique(np.append(pairs.true, pairs.pred), return_inverse=True)
        labels, (rows, columns) = [whole.labels[i] for i in used.tolist()], places.reshape(2, -1)
        legend, declared = whole, whole.labels[: whole.declared]
        if len(declared) < len(whole.labels):
            legend = Legend.of(declared, labels, whole.ignored, whole.names)
        legend = replace(
            legend,
            ambiguous=whole.ambiguous,
            pooled=whole.labels,
            sole_truth=whole.sole_truth,
            background=whole.background,
        )
        pairs = pairs._replace(true=rows, pred=columns)
        return matrix_of(self._kind, pairs, labels, labels, legend)

    def columns(self, figures: Sequence[Figure], numbers: Array) -> list[Array]:
        starts = self._starts[numbers]
        sizes = self._starts[numbers + 1] - starts
        cuts = np.unique(sizes.cumsum().searchsorted(np.arange(CHUNK, sizes.sum(), CHUNK)))
        chunks = [slice(a, b) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]

        def totals_of(chunk: slice) -> ManyMatrices:
            tally = self._gathered(starts[chunk], sizes[chunk])
            return ManyMatrices(tally, sizes[chunk], self._legend)

        columns, hard = columns_by_chunk(figures, totals_of, chunks, self._threads)
        for i, figure in enumerate(figures):
            if columns[i] is not None and self._legend.hides(figure.metric.name):
                columns[i] = np.full(numbers.size, np.nan)
        return self.fill_exactly(figures, numbers, columns, hard)

    def counted(self) -> tuple[Array, tuple[Array, Array], Array]:
        """The group, the row and column, and the mass of each cell that holds samples."""
        layout = self._layout
        tally = self._tally.take(layout.pred(self._tally.cells) >= FIRST_LABEL)
        rows, columns = (side(tally.cells) - FIRST_LABEL for side in (layout.true, layout.pred))
        return layout.groups(tally.cells), (rows, columns), tally.masses

    def span(self, first: int, stop: int) -> Store[M]:
        starts = self._starts[first : stop + 1]
        tally = self._gathered(starts[:-1], np.diff(starts))
        return GroupedCells(tally, stop - first, self._legend, self._threads, self._kind)

    def _gathered(self, starts: Array, sizes: Array) -> Tally:
        """Some groups' cells, with the groups numbered from 0."""
        if starts.size and (starts[1:] == (starts + sizes)[:-1]).all():
            tally = self._tally.take(slice(starts[0], starts[-1] + sizes[-1]))
            first = self._layout.pack(self._layout.groups(tally.cells[0]), 0, 0)
            return tally._replace(cells=tally.cells - first)
        tally = self._tally.take(spans(starts, sizes))
        groups = repeated(np.arange(sizes.size), sizes)
        return tally._replace(cells=self._layout.in_groups(tally.cells, groups))

    def regrouped(self, parts: Sequence[tuple[Store[M], Array]], groups: int) -> Store[M]:
        stores = [(store, numbers) for store, numbers in parts if isinstance(store, GroupedCells)]
        legend = functools.reduce(Legend.join, [store._legend for store, _ in stores])
        layout = legend.layout
        layout.check_groups(groups)

        def placed(part: tuple[GroupedCells[M], Array]) -> Tally:
            store, numbers = part
            labels = legend.places(store._legend.labels)
            tally = store._tally._replace(cells=store._layout.repacked(store._tally.cells, layout))
            tally = renumbered(tally, layout, numbers, labels, labels)
            tally = tally.take(tally.cells >= 0) if (numbers < 0).any() else tally
            return tally if (tally.cells[1:] > tally.cells[:-1]).all() else ascending(tally)

        tally = merged(list(map(placed, stores)), self._threads)
        return GroupedCells(tally, groups, legend, self._threads, self._kind)

    def write(self, put: Put) -> Json:
        (cells, counts, weights), layout = self._tally, self._layout
        return {
            "labels": self._legend.labels,
            "sizes": put(narrowed(np.diff(self._starts))),
            "cells": [put(narrowed(a)) for a in (layout.true(cells), layout.pred(cells), counts)],
            "weights": None if weights is None else put(weights),
        }


def of_flags(
    kind: type[M], masses: Array, accounts: Array, legend: Legend, threads: int
) -> GroupedCells[M]:
    """From a matrix of two classes for each group, and a column of accounts for each.

    Integers are counts. Beside weights, only a group's number of samples is known.
    """
    groups, weighted = len(masses), masses.dtype.kind == "f"
    flags = FIRST_LABEL + np.array([[0, 0, 1, 1], [0, 1, 0, 1]])
    true, pred = np.hstack([SKIPPED, flags])
    cells = legend.layout.pack(np.arange(groups)[:, None], true, pred).ravel()
    each = masses.reshape(groups, 4)
    counts = np.hstack([accounts[:4].T, accounts[4][:, None] * [1, 0, 0, 0] if weighted else each])
    weights = np.hstack([np.zeros((groups, 4)), each]).ravel() if weighted else None
    tally = Tally(cells, counts.ravel(), weights)
    used = tally.take((tally.counts > 0) | (tally.masses > 0))
    return GroupedCells(ascending(used), groups, legend, threads, kind)


def read_groups(pooled: M, state: Json, groups: int, reader: Reader) -> GroupedCells[M]:
    """The reverse of `GroupedCells.write`."""
    legend, sizes = pooled._legend, reader.masses(state["sizes"], False)
    true, pred, counts = (reader.masses(name, False) for name in state["cells"])
    weights = reader.weights(state["weights"])
    lengths = {array.size for array in (true, pred, counts, weights) if array is not None}
    expect(sizes.size == groups and lengths == {sum(sizes.tolist())}, "its groups are uneven")
    expect(sizes.all(), "a group is empty")
    labels = legend.places(state["labels"])
    known = np.maximum(true, pred) < FIRST_LABEL + labels.size
    expect((known & ((true < FIRST_LABEL) == (pred < FIRST_LABEL))).all(), "a cell is unknown")
    layout = legend.layout
    layout.check_groups(groups)
    cells = layout.pack(repeated(np.arange(groups), sizes), true, pred)
    tally = ascending(renumbered(Tally(cells, counts, weights), layout, None, labels, labels))
    reader.check_total(accounts_of(tally, layout, groups)[-1].sum(), pooled.n)
    return GroupedCells(tally, groups, legend, reader.resources.threads, type(pooled))
