"""The cells that have been counted so far, kept sparsely and shared by all threads."""

import functools
import threading
from collections.abc import Sequence
from dataclasses import astuple
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from fastmetrics_kernels import coding, grouping, segments
from fastmetrics_kernels.jit import Array
from fastmetrics_kernels.segments import ABSENT, EXCLUDED, FIRST_LABEL, PRESENT

from .._inputs.batch import check_total_weight
from .._inputs.coding import Histogram, Numbering, Tally, hashed, repeated, tally
from .._inputs.column import Column
from .._inputs.group_codes import GroupCodes
from .._inputs.labels import MAX_CLASSES, Label, check_class_count
from .._inputs.skipped import Skipped
from .._ordering.key_sort import sort_keys
from .._ordering.ranges import partition
from .._ordering.rows import Samples
from .._threads import in_order, slices_of
from .layout import MAX_WIDE_GROUPS, WIDE, CellLayout

Labels: TypeAlias = tuple[list[Label], list[Label]]
"""The labels of the truth, and those of the prediction."""

MIN_SAMPLES = 1 << 12
"""The cells of fewer samples are tallied at once."""

PATIENCE = 1 << 22
"""How many cells of groups may wait unmerged, beyond twice the number of the merged ones."""

SLICE = 1 << 18
"""The cells that a thread takes at a time."""

RANGE = 1 << 16
"""About how many cells are sorted at a time, so that they stay in a core's cache."""

PROBED = 256
"""One sample in so many is looked at to judge how often cells repeat."""

NO_CELLS = Tally(np.zeros(0, np.int64), np.zeros(0, np.int64), None)

SKIPPED = [EXCLUDED, ABSENT, PRESENT, ABSENT], [ABSENT, PRESENT, ABSENT, ABSENT]
"""The true and the predicted mark of each reason, in the order of the fields of `Skipped`."""


class SideCodes(NamedTuple):
    """One side of some cells: 0 for no value, or else 1 + a position in `stored`."""

    column: Column
    stored: Array
    codes: Array


class CountedCells(NamedTuple):
    """Counted cells, as positions in each side's labels. A cell or a label may occur twice."""

    names: Sequence[str]
    """Of the two sides, for messages."""
    labels: Labels
    true: Array
    pred: Array
    counts: Array
    weights: Array | None
    skipped: Skipped

    @property
    def masses(self) -> Array:
        """What a metric adds up: the weights if there are any, else the counts."""
        return self.counts if self.weights is None else self.weights

    def pooled(self) -> "CountedCells":
        """The cells themselves, since they have no groups."""
        return self


class Cells:
    """The cells that occur, kept sparsely so that no large matrix exists before the final one."""

    def __init__(self, threads: int = 1, declared: int = 0) -> None:
        """`declared` is how many classes were declared, which do not count toward the limit."""
        self._declared, self.layout = declared, CellLayout.holding(declared + MAX_CLASSES)
        self.names, self.threads = ["y_true", "y_pred"], threads
        self.groups: GroupCodes = (
            GroupCodes(MAX_WIDE_GROUPS) if self.layout == WIDE else GroupCodes()
        )
        self.are_grouped = False
        self._labels = Numbering(), Numbering()
        self._parts: list[Tally] = []
        self._samples: list[Array] = []
        """Unsorted cells of groups, one for each sample, which are sorted once and together."""
        self._waiting = self._settled = 0
        self._lock = threading.Lock()

    @property
    def labels(self) -> Labels:
        """The true and the predicted labels that were counted."""
        return self._labels[0].keys, self._labels[1].keys

    def add(
        self,
        true: SideCodes,
        pred: SideCodes,
        counts: Array | None,
        weights: Array | None = None,
        groups: Array | None = None,
    ) -> None:
        """Add the cells of one batch. Without `counts`, each is one sample. `groups` has codes."""
        used = [np.zeros(side.stored.size + 1, np.uint8) for side in (true, pred)]
        coding.mark_counted(true.codes, pred.codes, *used)
        numbers = self._numbers(0, true, used[0]), self._numbers(1, pred, used[1])
        cells = np.empty(true.codes.size, np.int64)
        self._check_codes(groups)
        sides = true.codes, numbers[0], pred.codes, numbers[1]
        segments.make_cells(groups, *sides, self.layout.bits, cells)
        if counts is None and weights is None and groups is not None and cells.size >= MIN_SAMPLES:
            with self._lock:
                self.are_grouped = True
                self._samples.append(cells)
                self._merge_if_due(cells.size)
            return
        counts = np.ones(cells.size, np.int64) if counts is None else counts
        self._append(Tally(cells, counts, weights), groups is not None)

    def exclude(self, counts: Array, groups: Array | None = None) -> None:
        """Add samples that were left out by request."""
        self._check_codes(groups)
        cells = np.full(counts.size, self.layout.pack(0, EXCLUDED, ABSENT))
        cells = cells if groups is None else self.layout.in_groups(cells, groups)
        self._append(Tally(cells, counts, None), groups is not None)

    def _check_codes(self, groups: Array | None) -> None:
        if groups is not None and self.layout == WIDE:
            self.layout.check_groups((int(groups.max(initial=0)) >> 2) + 1)

    def absorb(self, other: "Cells | CountedCells") -> "Cells":
        """Add the cells that a table or another process counted."""
        if isinstance(other, CountedCells):
            return self._take(other.names, other.labels, None, _as_tally(other, self.layout))
        return self._take(other.names, other.labels, *other._whole())

    def _whole(self) -> tuple[Array | None, Tally]:
        if not self.are_grouped:
            return None, merged(self._parts)
        true, pred = (np.arange(len(side)) for side in self.labels)
        return self.by_group(true, pred)

    def _take(
        self, names: Sequence[str], labels: Labels, keys: Array | None, part: Tally
    ) -> "Cells":
        true, pred = (self._number(i, names[i], labels[i]) for i in range(2))
        codes = None if keys is None else self.groups.of_keys(keys)
        self._check_codes(codes)
        self._append(renumbered(part, self.layout, codes, true, pred), keys is not None)
        return self

    def pooled(self) -> CountedCells:
        """The cells of all groups together."""
        with self._lock:
            parts, samples = self._parts[:], self._samples[:]
        if self.are_grouped:
            slices = [piece for part in parts for piece in _slices(part)]
            parts = list(
                in_order(functools.partial(_without_groups, self.layout), slices, self.threads)
            )
            parts += in_order(functools.partial(_pool_samples, self.layout), samples, self.threads)
        return pairs_of_group(merged(parts, self.threads), self.layout, self.names, self.labels)

    def by_group(self, true: Array, pred: Array) -> tuple[Array, Tally]:
        """The keys in order, and the cells with their numbers and these ones for the labels."""
        places, layout = self.groups.places(), self.layout
        keeps_labels = all((side == np.arange(side.size)).all() for side in (true, pred))
        keeps_order = keeps_labels and places.of_code is None

        def place(cells: Array) -> Array:
            cells = _renumbered_cells(cells, layout, None, true, pred)
            return layout.in_groups(cells, places(layout.groups(cells).astype(np.uint32)))

        def place_part(part: Tally) -> Tally:
            part = part._replace(cells=place(part.cells))
            return part if (part.cells[1:] > part.cells[:-1]).all() else ascending(part)

        with self._lock:
            if keeps_order:
                self._merge(self.threads)
                (whole,) = self._parts
            else:
                slices = [piece for part in self._parts for piece in _slices(part)]
                parts = list(in_order(place_part, slices, self.threads))
                if samples := list(in_order(place, self._samples, self.threads)):
                    parts.append(_tally_samples(samples, self.threads))
                whole = merged(parts, self.threads)
        cells = np.empty_like(whole.cells)
        last = layout.groups(whole.cells[-1:]).astype(np.uint32)
        last_place = int((places(last) if keeps_order else last).max(initial=0))
        used = np.empty(min(cells.size, last_place + 1), np.uint32)
        used = used[: segments.close_up(whole.cells, layout.bits, cells, used)]
        return places.keys(places(used) if keeps_order else used), whole._replace(cells=cells)

    def _numbers(self, index: int, side: SideCodes, used: Array) -> Array:
        """Only values in counted samples have to be labels."""
        codes = np.flatnonzero(used[1:])[: self._declared + MAX_CLASSES + 1]
        labels = side.column.labels(side.stored[codes])
        check_class_count(len(labels) - self._declared, side.column.name)
        numbers = np.zeros(used.size, np.int64)
        numbers[codes + 1] = self._number(index, side.column.name, labels) + FIRST_LABEL
        return numbers

    def _number(self, index: int, name: str, labels: list[Label]) -> Array:
        self.names[index] = name
        numbers = self._labels[index](labels)
        check_class_count(len(self._labels[index].keys) - self._declared, name)
        return numbers

    def _append(self, part: Tally, grouped: bool) -> None:
        part = ascending(part)
        with self._lock:
            self.are_grouped |= grouped
            self._parts.append(part)
            self._merge_if_due(part.cells.size)

    def _merge_if_due(self, added: int) -> None:
        self._waiting += added + 2048  # an array costs something even when short
        # Groups have so many cells that merging often would be most of the work.
        limit = PATIENCE + 2 * self._settled if self.are_grouped else SLICE + self._settled
        if self._waiting > limit:
            self._merge(1, keep_samples=bool(self._samples) and not _repeat_often(self._samples))

    def _merge(self, threads: int, *, keep_samples: bool = False) -> None:
        if self._samples and not keep_samples:
            self._parts.append(_tally_samples(self._samples, threads))
        self._parts = [merged(self._parts, threads)]
        self._waiting = 0
        self._settled = self._parts[0].cells.size + sum(cells.size for cells in self._samples)

    def __getstate__(self) -> tuple[int, list[str], Labels, Array | None, Tally]:
        return self._declared, self.names, self.labels, *self._whole()

    def __setstate__(self, state: tuple[int, list[str], Labels, Array | None, Tally]) -> None:
        Cells.__init__(self, declared=state[0])
        self._take(*state[1:])


def renumbered(
    part: Tally, layout: CellLayout, groups: Array | None, true: Array, pred: Array
) -> Tally:
    """Give each label of a tally its new number, and each group too unless `groups` is None."""
    return part._replace(cells=_renumbered_cells(part.cells, layout, groups, true, pred))


def _renumbered_cells(
    cells: Array, layout: CellLayout, groups: Array | None, true: Array, pred: Array
) -> Array:
    new = np.empty(cells.size, np.int64)
    rows, columns = (np.append(np.arange(FIRST_LABEL), side + FIRST_LABEL) for side in (true, pred))
    segments.renumber_cells(np.ascontiguousarray(cells), layout.bits, groups, rows, columns, new)
    return new


def _slices(part: Tally) -> list[Tally]:
    return list(map(part.take, slices_of(part.cells.size, SLICE)))


def _pool_samples(layout: CellLayout, cells: Array) -> Tally:
    codes, distinct = hashed(layout.pairs(cells))
    return ascending(tally(codes)._replace(cells=distinct.astype(np.int64)))


def _without_groups(layout: CellLayout, part: Tally) -> Tally:
    codes, distinct = hashed(layout.pairs(part.cells))
    counts = np.zeros(distinct.size, np.int64)
    np.add.at(counts, codes, part.counts)
    weights = None
    if part.weights is not None:
        check_total_weight(part.weights)
        histogram = Histogram(distinct.size, weighted=True)
        histogram.add(codes, np.ascontiguousarray(part.weights))
        weights = histogram.masses()
    return ascending(Tally(distinct.astype(np.int64), counts, weights))


def pairs_of_group(
    part: Tally, layout: CellLayout, names: Sequence[str], labels: Labels
) -> CountedCells:
    """The cells of one group, or of all together."""
    true, pred = layout.true(part.cells), layout.pred(part.cells)
    counted = true >= FIRST_LABEL
    marks = np.zeros((FIRST_LABEL, FIRST_LABEL), np.int64)
    np.add.at(marks, (true[~counted], pred[~counted]), part.counts[~counted])
    _, counts, weights = part.take(counted)
    excluded, true_only, pred_only, both = marks[SKIPPED].tolist()
    skipped = Skipped(excluded, true_only, pred_only, both, int(counts.sum()))
    rows, columns = true[counted] - FIRST_LABEL, pred[counted] - FIRST_LABEL
    return CountedCells(names, labels, rows, columns, counts, weights, skipped)


def accounts_of(part: Tally, layout: CellLayout, groups: int) -> Array:
    """A row for each field of `Skipped`, and a column for each group."""
    field = np.full((FIRST_LABEL + 1, FIRST_LABEL + 1), 4)
    field[SKIPPED] = range(4)
    true, pred = (np.minimum(side(part.cells), FIRST_LABEL) for side in (layout.true, layout.pred))
    accounts = np.zeros(5 * groups, np.int64)
    np.add.at(accounts, field[true, pred] * groups + layout.groups(part.cells), part.counts)
    return accounts.reshape(5, groups)


def _as_tally(pairs: CountedCells, layout: CellLayout) -> Tally:
    skipped = astuple(pairs.skipped)[:4]
    true, pred = (
        np.concatenate([marks, side + FIRST_LABEL], dtype=np.int64)
        for marks, side in zip(SKIPPED, (pairs.true, pairs.pred), strict=True)
    )
    weights = None if pairs.weights is None else np.concatenate([np.zeros(4), pairs.weights])
    return Tally(layout.pack(0, true, pred), np.concatenate([skipped, pairs.counts]), weights)


def _tally_samples(batches: list[Array], threads: int) -> Tally:
    """Count cells that each stand for one sample. The list is emptied, to free its memory early."""
    unlabelled = [Samples(cells, np.zeros(cells.size // 8 + 1, np.uint8)) for cells in batches]
    batches.clear()
    ranges = [unsorted.keys for unsorted in partition(unlabelled, threads)]
    del unlabelled

    def count_distinct(keys: Array) -> int:
        sort_keys(keys)
        return 1 + int(np.count_nonzero(keys[1:] != keys[:-1]))

    edges = [0, *accumulate(in_order(count_distinct, ranges, threads))]
    cells, counts = np.empty(edges[-1], np.int64), np.empty(edges[-1], np.int64)

    def write(i: int) -> None:
        span = slice(edges[i], edges[i + 1])
        grouping.count_runs(ranges[i].view(np.int64), cells[span], counts[span])
        cells[span] >>= 1  # the place of a label

    list(in_order(write, range(len(ranges)), threads))
    return Tally(cells, counts, None)


def _repeat_often(batches: list[Array]) -> bool:
    """Whether a sample's cell seems to hold three more, so that a tally would save memory."""
    random = np.random.default_rng(0)
    probes = [random.choice(cells, cells.size // PROBED, replace=False) for cells in batches]
    _, counts = np.unique(np.concatenate(probes), return_counts=True)
    return bool(PROBED * (counts * (counts - 1)).sum() >= 3 * counts.sum())


def ascending(part: Tally) -> Tally:
    """The sum of each cell of a tally, in order. No cell may be negative."""
    cells, counts, weights = part
    if weights is None and 0 < (samples := counts.sum(dtype=np.float64)) <= 2 * cells.size:
        # Sorting the samples themselves is several times faster than sorting positions.
        cells = cells.copy() if samples == cells.size and counts.all() else repeated(cells, counts)
        sort_keys(cells.view(np.uint64))
        distinct, counts = np.empty_like(cells), np.empty(cells.size, np.int64)
        size = grouping.count_runs(cells, distinct, counts)
        return Tally(distinct[:size], counts[:size], None)
    order = cells.argsort(kind="stable")  # which makes use of the sorted runs among them
    cells = cells[order]
    starts = np.flatnonzero(np.diff(cells, prepend=-1))
    with np.errstate(over="ignore", invalid="ignore"):  # the total is checked at the end
        weights = None if weights is None else np.add.reduceat(weights[order], starts)
    return Tally(cells[starts], np.add.reduceat(counts[order], starts), weights)


def merged(parts: list[Tally], threads: int = 1) -> Tally:
    """The sum of tallies that each ascend."""
    if len(parts := [part for part in parts if part.cells.size]) < 2:
        return parts[0] if parts else NO_CELLS
    step = max(RANGE // 16, 1)
    samples = np.sort(np.concatenate([part.cells[step::step] for part in parts]))
    bounds = np.unique(samples[16::16])
    cuts = [[0, *part.cells.searchsorted(bounds).tolist(), part.cells.size] for part in parts]

    def in_range(spans: tuple[tuple[int, int], ...]) -> Tally:
        pieces = [part.take(slice(*span)) for part, span in zip(parts, spans, strict=True)]
        return ascending(_end_to_end(pieces))

    return _end_to_end(list(in_order(in_range, zip(*map(pairwise, cuts), strict=True), threads)))


def _end_to_end(parts: list[Tally]) -> Tally:
    """The cells of one tally after those of another. If any has weights, counts stand for them."""
    cells, counts = (np.concatenate([part[i] for part in parts]) for i in range(2))
    if all(part.weights is None for part in parts):
        return Tally(cells, counts, None)
    return Tally(cells, counts, np.concatenate([part.masses for part in parts], dtype=np.float64))
