"""The cells of a matrix that hold anything, and its classes: their order, names and joining."""

import functools
import graphlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._counting.layout import CellLayout
from .._errors import InputError, listing, quoted
from .._inputs.batch import check_total_weight
from .._inputs.labels import (
    MAX_CLASSES,
    Label,
    as_label,
    check_class_count,
    check_declared_count,
    check_one_kind,
    plain,
    positions_of,
    sort_key,
)
from .._plain import Json
from .._results.total import LazySum

NO_FALSE_ALARMS = (
    "the polygons give only one class, so false alarms cannot be seen. Give the class of all else "
    "in `outside`"
)
_WITHOUT_FALSE_ALARMS = {
    *("recall", "sensitivity", "producers_accuracy", "balanced_accuracy"),
    *("tp", "fp", "fn", "tn", "support", "predicted", "n", "skipped"),
}


@dataclass
class Legend:
    """Declared classes in their order, followed by any others, sorted. It is never changed."""

    labels: tuple[Label, ...]
    declared: int = 0
    """How many of the labels were declared."""
    ignored: frozenset[Label] = frozenset()
    """Labels that were skipped as truths, and so can occur only as wrong predictions."""
    names: dict[Label, str] = field(default_factory=dict)
    ambiguous: bool = False
    """Whether declared orders were joined that leave the order of some classes open."""
    pooled: tuple[Label, ...] = ()
    """Of a group's matrix: the classes of all groups, which it can be asked about too."""
    sole_truth: Label | None = None
    """The one class of a reference that marks nothing else, and so cannot show false alarms."""
    background: frozenset[Label] = frozenset()
    """Classes that are counted, but are left out of every average."""

    @classmethod
    def of(
        cls,
        declared: tuple[Label, ...],
        others: Iterable[Label],
        ignored: frozenset[Label],
        names: dict[Label, str],
    ) -> "Legend":
        """The legend of these classes, which are all numbers or all text."""
        labels = plain([*declared, *sorted(set(others).difference(declared))])
        check_class_count(len(labels) - len(declared), "The matrix")
        check_declared_count(len(labels), "The matrix")
        return cls(labels, len(declared), ignored, names)

    def with_background(self, background: frozenset[Label]) -> "Legend":
        """This legend with a caller's background. A batch may lack it, but not its `labels`."""
        check_one_kind(("the matrix", self.labels), ("`background`", background))
        if self.declared and (unknown := background.difference(self.labels, self.ignored)):
            raise InputError(
                f"`background` holds {listing(sorted(unknown, key=sort_key))}, outside the "
                f"declared classes ({listing(self.labels)})."
            )
        return replace(self, background=background)

    @property
    def layout(self) -> CellLayout:
        """How the cells of groups with these classes are packed."""
        return CellLayout.holding(len(self.labels))

    @functools.cached_property
    def _position(self) -> dict[Label, int]:
        return positions_of(self.labels)

    def positions(self, labels: Iterable[Label]) -> list[int]:
        """Where each label stands."""
        return list(map(self._position.__getitem__, labels))

    def places(self, labels: Collection[Label]) -> Array:
        """Where each label stands, as an array."""
        return np.fromiter(map(self._position.__getitem__, labels), np.int32, len(labels))

    def position(self, label: object) -> int:
        """Where a label that a caller gave stands."""
        try:
            return self._position[as_label(label, "`label`")]
        except (KeyError, InputError):
            known = listing(self.labels)
            raise InputError(
                f"There is no class {quoted(label)}; the classes are {known}."
            ) from None

    def lacks(self, label: object) -> bool:
        """Whether a label that a caller gave is a class of other groups, and not of this one."""
        if not self.pooled:
            return False
        label = as_label(label, "`label`")
        return label not in self._position and label in positions_of(self.pooled)

    def hides(self, figure: str) -> bool:
        """Whether a figure, such as "macro.iou", needs false alarms that cannot be seen."""
        return self.sole_truth is not None and _WITHOUT_FALSE_ALARMS.isdisjoint(figure.split("."))

    def entries(self) -> list[Json]:
        """Each class as a report lists it: by its label, and its name if it has one."""
        names = self.names
        return [{"label": x} | ({"name": names[x]} if x in names else {}) for x in self.labels]

    def check_ordinal(self) -> None:
        """Refuse to measure distances between classes whose order is only a guess."""
        labels = self.labels
        if self.declared:
            if not self.ambiguous and self.ignored.issuperset(labels[self.declared :]):
                return
        elif all(isinstance(a, int) and b == a + 1 for a, b in pairwise(labels)):
            return
        raise InputError(
            f"Weighted kappa needs the order of the classes, and {listing(labels)} may not be the "
            "whole scale in order. Give every grade, unused ones too, in `labels`."
        )

    def check_background(self, other: "Legend") -> None:
        """Refuse another result's legend if its averages leave out other classes."""
        if self.background != other.background:
            ours, theirs = (sorted(legend.background, key=sort_key) for legend in (self, other))
            raise InputError(f"The results differ in `background`: {ours} and {theirs}.")

    def join(self, other: "Legend") -> "Legend":
        """The classes of both, keeping every declared order."""
        if other is self or self._covers(other):
            return self
        check_one_kind(("the first result", self.labels), ("the second", other.labels))
        self.check_background(other)
        for label in self.names.keys() & other.names.keys():
            if self.names[label] != other.names[label]:
                raise InputError(
                    f"Class {quoted(label)} is {quoted(self.names[label])} in one result "
                    f"and {quoted(other.names[label])} in the other."
                )
        declared, ambiguous = join_orders(
            self.labels[: self.declared], other.labels[: other.declared]
        )
        everything = plain(self.labels + other.labels)
        union = Legend.of(
            declared, everything, self.ignored | other.ignored, self.names | other.names
        )
        ambiguous = ambiguous or self.ambiguous or other.ambiguous
        sole_truths = {legend.sole_truth for legend in (self, other) if legend.labels}
        sole_truth = sole_truths.pop() if len(sole_truths) == 1 else None
        return replace(
            union, ambiguous=ambiguous, sole_truth=sole_truth, background=self.background
        )

    def _covers(self, other: "Legend") -> bool:
        """Whether another legend adds nothing, as most batches' do not."""
        ours, theirs = self.labels, other.labels
        return (
            (not other.declared or _are_equal(ours[: self.declared], theirs[: other.declared]))
            and (_are_equal(ours, theirs) or self._position.keys() >= set(theirs))
            and (not theirs or type(ours[0]) is type(theirs[0]))
            and self.ignored >= other.ignored
            and self.names.items() >= other.names.items()
            and self.ambiguous >= other.ambiguous
            and self.sole_truth == other.sole_truth
            and self.background == other.background
        )


def background_of(given: Iterable[object]) -> frozenset[Label]:
    """The classes that a caller gave as `background`."""
    return frozenset(as_label(value, "`background`") for value in given)


def _are_equal(a: tuple[Label, ...], b: tuple[Label, ...]) -> bool:
    return a is b or a == b  # tuples compare item by item, even with themselves


def join_orders(a: tuple[Label, ...], b: tuple[Label, ...]) -> tuple[tuple[Label, ...], bool]:
    """One order that agrees with both, and whether others would too."""
    if a == b or not a or not b:
        return a or b, False
    sorter: graphlib.TopologicalSorter[Label] = graphlib.TopologicalSorter(dict.fromkeys(a + b, ()))
    for before, after in [*pairwise(a), *pairwise(b)]:
        sorter.add(after, before)
    try:
        sorter.prepare()
    except graphlib.CycleError:
        raise InputError(
            f"The classes are declared in two conflicting orders: {listing(a)} and {listing(b)}."
        ) from None
    order: list[Label] = []
    ambiguous = False
    while ready := sorter.get_ready():
        ambiguous |= len(ready) > 1
        order += sorted(ready, key=sort_key)
        sorter.done(*ready)
    return tuple(order), ambiguous


class SparseMatrix(NamedTuple):
    """Rows and columns are positions in `labels`. A cell may be listed more than once."""

    labels: tuple[Label, ...]
    rows: Array
    columns: Array
    masses: Array

    @classmethod
    def of(cls, matrix: Array, labels: tuple[Label, ...]) -> "SparseMatrix":
        """The cells of a dense matrix."""
        rows, columns = matrix.nonzero()
        return cls(labels, rows, columns, matrix[rows, columns])

    def dense(self) -> Array:
        """The whole matrix, which takes memory for the classes squared."""
        size = check_square(len(self.labels))
        matrix = np.zeros(size**2, self.masses.dtype)
        np.add.at(matrix, self.rows * np.int64(size) + self.columns, self.masses)
        return matrix.reshape(size, size)

    def waiting(self) -> LazySum["SparseMatrix"]:
        """These cells as the start of a sum."""
        return LazySum(self, self.masses.size + len(self.labels))

    def tidy(self) -> "SparseMatrix":
        """Each cell once, row by row, without those that have no weight."""
        labels, rows, columns, masses = self
        if len(labels) ** 2 < min(4 * rows.size, 1 << 20) and summable(masses).dtype.kind == "i":
            return SparseMatrix.of(self.dense(), labels)  # which is faster than sorting
        cells = rows * np.int64(len(labels)) + columns
        if (cells[1:] <= cells[:-1]).any():
            order = cells.argsort(kind="stable")  # which makes use of the sorted runs among them
            starts = np.flatnonzero(np.diff(cells[order], prepend=-1))
            rows, columns = rows[order[starts]], columns[order[starts]]
            sums = np.add.reduceat(summable(masses)[order], starts)
            if sums.dtype == object and sums.max() >= 2**63:
                raise InputError("A cell of the sum is past 2**63, which is the limit.")
            masses = sums.astype(masses.dtype, copy=False)
        used = slice(None) if masses.all() else masses != 0
        return SparseMatrix(labels, rows[used], columns[used], masses[used])


def check_square(classes: int) -> int:
    """Return a number of classes, or refuse one whose whole matrix would be too large."""
    if classes > MAX_CLASSES:
        raise InputError(
            f"There are {classes:,} classes, and `matrix` and its plots hold {MAX_CLASSES:,} at "
            "most. Every figure is still available, and `counts` gives those of one class."
        )
    return classes


def summable(masses: Array) -> Array:
    """Widen some masses, if need be, to a dtype that their sum fits."""
    too_large = masses.dtype.kind == "i" and masses.sum(dtype=np.float64) > 2**62
    return masses.astype(object) if too_large else masses


def add_matrices(legend: Legend, parts: list[SparseMatrix]) -> LazySum[SparseMatrix]:
    """The sum of some matrices, over a legend that has all their classes."""
    rows, columns = [], []
    for part in parts:
        same = part.labels is legend.labels or part.labels == legend.labels
        positions = None if same else legend.places(part.labels)
        rows.append(part.rows if positions is None else positions[part.rows])
        columns.append(part.columns if positions is None else positions[part.columns])
    masses = np.concatenate([part.masses for part in parts])
    check_total_weight(masses)
    total = SparseMatrix(legend.labels, np.concatenate(rows), np.concatenate(columns), masses)
    return total.tidy().waiting()
