"""The cells that have been counted so far, kept sparsely and shared by all threads."""

import threading
from collections.abc import Sequence
from dataclasses import astuple
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._inputs.coding import Numbering
from .._inputs.column import Column
from .._inputs.labels import MAX_CLASSES, Label, check_class_count
from .._inputs.skipped import Skipped
from .._inputs.tally import Tally

# A cell is (group << 32) | (true << 16) | pred. These stand on a side in place of a label:
_ABSENT, _PRESENT, _EXCLUDED, _FIRST_LABEL = range(4)
_SIDE = 0xFFFF
_SKIPPED = [_EXCLUDED, _ABSENT, _PRESENT, _ABSENT], [_ABSENT, _PRESENT, _ABSENT, _ABSENT]
"""The true and the predicted mark of each reason, in the order of the fields of `Skipped`."""


class Side(NamedTuple):
    """One side of some cells: 0 for no value, or else 1 + a position in `stored`."""

    column: Column
    stored: Array
    codes: Array


class Pairs(NamedTuple):
    """Counted cells, as positions in each side's labels. A cell or a label may occur twice."""

    names: Sequence[str]
    """Of the two sides, for messages."""
    labels: tuple[list[Label], list[Label]]
    true: Array
    pred: Array
    counts: Array
    weights: Array | None
    skipped: Skipped

    @property
    def masses(self) -> Array:
        """What a metric adds up: the weights if there are any, else the counts."""
        return self.counts if self.weights is None else self.weights

    def pooled(self) -> "Pairs":
        """These have no groups."""
        return self


class Cells:
    """Memory follows the cells that occur, so no large matrix exists before the final one."""

    def __init__(self) -> None:
        self.names = ["y_true", "y_pred"]
        self.groups = Numbering()
        self._labels = Numbering(), Numbering()
        self._parts: list[Tally] = []
        self._is_summed = False
        self._room = 1 << 18
        self._lock = threading.Lock()

    @property
    def labels(self) -> tuple[list[Label], list[Label]]:
        """The true and the predicted labels that were counted."""
        return self._labels[0].keys, self._labels[1].keys

    def add(
        self,
        true: Side,
        pred: Side,
        counts: Array,
        weights: Array | None = None,
        groups: Array | None = None,
    ) -> None:
        """Add the distinct cells of one batch."""
        counted = (true.codes != 0) & (pred.codes != 0)
        cells = self._numbers(0, true, counted) << 16 | self._numbers(1, pred, counted)
        self._append(Tally(cells if groups is None else cells | groups << 32, counts, weights))

    def exclude(self, counts: Array, groups: Array | int | None = None) -> None:
        """Add samples that were left out by request."""
        cells = np.full(counts.size, _EXCLUDED << 16)
        self._append(Tally(cells if groups is None else cells | groups << 32, counts, None))

    def absorb(self, other: "Cells | Pairs") -> "Cells":
        """Add the cells that a table or another process counted."""
        found = other._total() if isinstance(other, Cells) else _as_tally(other)
        marks = np.arange(_FIRST_LABEL)
        true, pred = (
            np.append(marks, self._number(side, other.names[side], other.labels[side]))
            for side in (0, 1)
        )
        cells = true[found.cells >> 16 & _SIDE] << 16 | pred[found.cells & _SIDE]
        if isinstance(other, Cells) and other.groups.keys:
            cells |= self.groups(other.groups.keys)[found.cells >> 32] << 32
        self._append(found._replace(cells=cells))
        return self

    def pooled(self) -> Pairs:
        """The cells of all groups together."""
        found = self._total()
        if self.groups.keys:
            found = _summed([found._replace(cells=found.cells & 0xFFFFFFFF)])
        return self._pairs(found)

    def of_group(self, number: int) -> Pairs:
        """The cells of one group, by its place in `groups`."""
        found = self._total()
        own = slice(*found.cells.searchsorted([number << 32, (number + 1) << 32]))
        weights = None if found.weights is None else found.weights[own]
        return self._pairs(Tally(found.cells[own], found.counts[own], weights))

    def _pairs(self, found: Tally) -> Pairs:
        true, pred = found.cells >> 16 & _SIDE, found.cells & _SIDE
        counted = true >= _FIRST_LABEL
        marks = np.zeros((_FIRST_LABEL, _FIRST_LABEL), np.int64)
        np.add.at(marks, (true[~counted], pred[~counted]), found.counts[~counted])
        counts = found.counts[counted]
        excluded, true_only, pred_only, both = marks[_SKIPPED].tolist()
        return Pairs(
            self.names,
            self.labels,
            true[counted] - _FIRST_LABEL,
            pred[counted] - _FIRST_LABEL,
            counts,
            None if found.weights is None else found.weights[counted],
            Skipped(excluded, true_only, pred_only, both, int(counts.sum())),
        )

    def _numbers(self, index: int, side: Side, counted: Array) -> Array:
        """Only values in counted samples have to be labels."""
        used = np.zeros(side.stored.size + 1, bool)
        used[side.codes[counted]] = True
        stored = side.stored[used[1:]][: MAX_CLASSES + 1]
        labels = side.column.labels(stored)
        check_class_count(len(labels), side.column.name)
        numbers = np.zeros(used.size, np.int64)
        numbers[used] = self._number(index, side.column.name, labels)
        return np.where(counted, numbers[side.codes], side.codes != _ABSENT)

    def _number(self, index: int, name: str, labels: list[Label]) -> Array:
        self.names[index] = name
        numbers = self._labels[index](labels)
        check_class_count(len(self._labels[index].keys), name)
        return numbers + _FIRST_LABEL

    def _append(self, part: Tally) -> None:
        with self._lock:
            self._parts.append(part)
            self._is_summed = False
            self._room -= part.cells.size + 64  # an array costs something even when it is short
            if self._room < 0:
                self._room = (1 << 18) + self._total().cells.size

    def _total(self) -> Tally:
        """All cells, ascending."""
        if not self._is_summed:
            self._parts, self._is_summed = [_summed(self._parts)], True
        return self._parts[0]

    def __getstate__(self) -> dict[str, Any]:
        return {"names": self.names, "keys": (self.groups.keys, *self.labels), "all": self._total()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__init__()  # type: ignore[misc]
        self.names, self._parts = state["names"], [state["all"]]
        for numbering, keys in zip((self.groups, *self._labels), state["keys"], strict=True):
            numbering(keys)


def _summed(parts: list[Tally]) -> Tally:
    if not parts:
        return Tally(np.zeros(0, np.int64), np.zeros(0, np.int64), None)
    cells = np.concatenate([part.cells for part in parts])
    order = cells.argsort(kind="stable")  # which makes use of the sorted runs among them
    cells = cells[order]
    starts = np.flatnonzero(np.diff(cells, prepend=-1))
    counts = np.add.reduceat(np.concatenate([part.counts for part in parts])[order], starts)
    if all(part.weights is None for part in parts):
        return Tally(cells[starts], counts, None)
    masses = np.concatenate([part.masses for part in parts], dtype=np.float64)
    with np.errstate(over="ignore", invalid="ignore"):  # the total is checked at the end
        return Tally(cells[starts], counts, np.add.reduceat(masses[order], starts))


def _as_tally(pairs: Pairs) -> Tally:
    skipped = astuple(pairs.skipped)[:4]
    true, pred = (
        np.concatenate([marks, side + _FIRST_LABEL], dtype=np.int64)
        for marks, side in zip(_SKIPPED, (pairs.true, pairs.pred), strict=True)
    )
    weights = None if pairs.weights is None else np.concatenate([np.zeros(4), pairs.weights])
    return Tally(true << 16 | pred, np.concatenate([skipped, pairs.counts]), weights)
