"""From a source with a truth and a prediction for each label to a result that keeps its rows.

A batch ends with the truth and then the prediction, each as a block or as a column for each label.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple

import numpy as np

from fastmetrics_kernels import multilabel
from fastmetrics_kernels.jit import Array

from .._arrays.transposing import transposed
from .._confusion.cells import Legend
from .._engine import reduce_slicings
from .._errors import InputError, quoted
from .._inputs.batch import Batch, Skipping, check_total_weight
from .._inputs.class_scores import stacked
from .._inputs.column import Column, both
from .._inputs.dtypes import in_score_dtype
from .._inputs.labels import Label
from .._inputs.source import Cut, Source
from .._ordering.rows import RowFilter
from .._ordering.storage import Allocate, Slabs
from .._ordering.target import check_logits
from .._reductions.reduction import Joinable, Resources
from .._results import slices
from .._results.grouped import Grouped, add_groups
from .._results.result import with_keys
from .._roc.kept_rows import RowGroups
from .._threads import in_order
from .confusion import LabelGroups
from .roc import MultilabelRoc
from .rows import PREDICTED, SKIPPED, TRUE, LabelRows, R, plane_height

_UNFIT_TRUTH = (
    "Give 1 or True where a sample has the label, and 0 or False where it has not. If the value "
    "stands for unknown, skip it with `ignore_true`."
)
_UNFIT_PREDICTION = "Give 0 and 1, or booleans. If these are scores, cut them at a `threshold`."


class Rules(NamedTuple):
    """How to read the cells of a source."""

    skipping: Skipping
    labels: tuple[Label, ...]
    lower_is_positive: bool = False
    threshold: float | None = None
    """Where to cut the predictions, if they are scores that are to be counted."""
    logits: bool = False


def evaluate(kind: type[R], source: Source, rules: Rules, resources: Resources) -> R:
    """The counts or the ROC of each label of a source, with its groups and clusters."""
    check_logits(rules.logits, rules.lower_is_positive)
    threshold: object = rules.threshold
    if isinstance(threshold, Mapping | list | tuple) or getattr(threshold, "shape", None):
        raise InputError(
            "`threshold` is one number for all labels. For one each, cut the scores yourself, as "
            "in scores >= [0.5, 0.3], and give those predictions without a `threshold`."
        )
    if rules.threshold is not None and math.isnan(in_score_dtype(rules.threshold, np.dtype(float))):
        raise InputError("`threshold` is nan; give a number.")
    budget, about = resources.scratch.budget if resources.scratch else math.inf, source.about
    reduction = CollectCells(kind, rules, resources.threads, budget, len(about.slicings) or 1)
    summaries = reduce_slicings(source, reduction, resources)
    groups = [summary.groups for summary in summaries]
    return with_keys(summaries[0].pooled, lambda: slices.stacked(groups, about), about)


class _Part(NamedTuple):
    """The samples of one batch that count."""

    planes: Sequence[Array | None]
    """The marks. None is a plane without any."""
    scores: Array | None
    """Axes: sample, label. They may still be the caller's."""
    weights: Array | None
    groups: Array | None
    size: int


class Collected(NamedTuple, Generic[R]):
    """The result of all samples, and that of each key."""

    pooled: R
    groups: Grouped[R]
    cost: int
    """The bytes that the rows take of the budget."""


@dataclass(frozen=True)
class CollectCells(Joinable[_Part, Collected[R]]):
    """The reduction that keeps every cell, within any budget."""

    kind: type[R]
    rules: Rules
    threads: int
    """For the result's figures. A Dask worker reads on one."""
    budget: float
    """In bytes. It holds on Dask too, since all rows end in one process."""
    copies: int
    """How often the rows are kept: once for each slicing."""

    def start(self, resources: Resources) -> "_Collecting[R]":
        return _Collecting(self, resources)

    def join(self, *parts: Collected[R]) -> Collected[R]:
        cost = sum(part.cost for part in parts)
        self.check_budget(cost, sum(part.pooled.n for part in parts))
        pooled = functools.reduce(lambda a, b: a + b, [part.pooled for part in parts])
        groups = add_groups([part.groups for part in parts]).value(add_groups)
        return Collected(pooled, groups, cost)

    def check_budget(self, cost: int, size: int) -> None:
        """Refuse `size` rows if they take more bytes than the budget has."""
        if cost > self.budget:
            raise InputError(
                f"Several labels need all rows in memory, about {cost // size:,} bytes each, and "
                f"the first {size:,} pass the budget of {self.budget / 1e6:,.6g} MB. Raise "
                "`memory`, or score one label at a time, which never needs the data to fit."
            )


class _Collecting(Generic[R]):
    def __init__(self, reduction: CollectCells[R], resources: Resources) -> None:
        self._reduction, self._rules, self._resources = reduction, reduction.rules, resources
        self._is_scored = reduction.kind is MultilabelRoc
        self._row_filter = RowFilter(Skipping())
        self._slabs = Slabs()
        self._parts: list[_Part] = []
        self._size = self._cost = 0

    def prepare(self, batch: Batch) -> _Part:
        true, pred = _blocks(batch, self._rules)
        where = None if batch.where is None else batch.where[:, None]
        present = self._rules.skipping.sides(Batch(true, (pred,), where=where))
        used = both(both(*present), where)
        scores = pred.values if self._is_scored else None
        planes = [_plane(true, used, _UNFIT_TRUTH, self._slabs.empty), None, None]
        if scores is None:
            planes[PREDICTED] = _plane(pred, used, _UNFIT_PREDICTION, self._slabs.empty)

        size = len(true.values)
        has_side: list[Array | None] = [None, None]
        if (counted := both(*present)) is not None and not counted.all():
            planes[SKIPPED] = skipped = _packed(~counted)
            has_cells = np.asarray(counted.any(axis=1))
            for side, has in zip((TRUE, PREDICTED), present, strict=True):
                flags = planes[side]
                lacking = np.zeros_like(skipped) if has is None else _packed(~has)
                planes[side] = lacking if flags is None else flags & ~skipped | lacking
                has_side[side] = has_cells | ~lacking.any(axis=0)
            if scores is not None:
                scores = np.where(counted, scores, scores.dtype.type(0)).view(scores.dtype)

        # The filter takes the rows that have no cell out of their positions, and accounts for them.
        first, second = (Column("", np.arange(size), keep=has) for has in has_side)
        _, (kept,), weights, groups = self._row_filter(batch._replace(true=first, preds=(second,)))
        if kept.size < size:
            planes = [None if plane is None else plane.take(kept, axis=1) for plane in planes]
            scores = None if scores is None else scores[kept]
        return _Part(planes, scores, weights, groups, kept.size)

    def take(self, part: _Part) -> None:
        self._parts += [part] if part.size else []
        self._size += part.size
        # Each array is held, joined with the others, and sorted or grouped with room to spare.
        arrays = *part.planes, part.scores, part.weights, part.groups
        held = sum(array.nbytes for array in arrays if array is not None)
        self._cost += 4 * held * self._reduction.copies
        self._reduction.check_budget(self._cost, self._size)

    def finish(self) -> Collected[R]:
        rules, reduction, row_filter = self._rules, self._reduction, self._row_filter
        legend, skipped = Legend(rules.labels, len(rules.labels)), row_filter.pooled()[1]
        lower = rules.lower_is_positive and self._is_scored
        pooled = reduction.kind(legend, self._rows(), skipped, lower, reduction.threads)
        codes = [part.groups for part in self._parts if part.groups is not None]
        if not (codes or row_filter.skipped_in_groups):
            return Collected(pooled, Grouped.of([], []), self._cost)
        store: type[RowGroups[Any]] = RowGroups if self._is_scored else LabelGroups
        return Collected(pooled, store.by_key(pooled, row_filter, codes), self._cost)

    def _rows(self) -> LabelRows:
        parts, threads, labels = self._parts, self._resources.threads, len(self._rules.labels)
        marks = np.zeros((3, plane_height(labels), self._size), np.uint8)
        ends = np.cumsum([part.size for part in parts]).tolist()

        def place(i: int) -> None:
            for target, plane in zip(marks, parts[i].planes, strict=True):
                if plane is not None:
                    target[:, ends[i] - parts[i].size : ends[i]] = plane

        list(in_order(place, range(len(parts)), threads))
        rows = LabelRows(marks, labels, logits=self._rules.logits)
        if self._is_scored:
            scores = [part.scores for part in parts if part.scores is not None]
            rows = rows._replace(scores=transposed(scores or [np.zeros((0, labels))], threads))
        if weights := [part.weights for part in parts if part.weights is not None]:
            all_weights = np.concatenate(weights, dtype=np.float64)
            check_total_weight(all_weights)
            rows = rows.weighed(all_weights)
        return rows


def _blocks(batch: Batch, rules: Rules) -> tuple[Column, Column]:
    """The truth and the prediction, each with a row for each sample and a column for each label."""
    columns, labels, skipping = [batch.true, *batch.preds], rules.labels, rules.skipping

    def last_side() -> list[Column]:
        width = 1 if columns[-1].values.ndim > 1 else len(labels)
        return [columns.pop().numbers() for _ in range(width)][::-1]

    preds, trues = last_side(), last_side()
    trues = [column.ignoring(skipping.ignore_true, "ignore_true") for column in trues]
    argument = f"ignore_{skipping.pred_side}"
    preds = [column.ignoring(skipping.ignore_pred, argument) for column in preds]
    if rules.threshold is not None:
        cut = Cut(rules.threshold, rules.lower_is_positive, ())
        preds = [_flags(cut, column) for column in preds]
    return _block("The truth", trues, labels), _block("The prediction", preds, labels)


def _flags(cut: Cut, scores: Column) -> Column:
    """What a cut makes of some scores. Plain floats are read once, also for their NaNs."""
    values = scores.values
    if values.dtype.char in "fd" and values.flags.c_contiguous and not cut.lower_is_positive:
        flags, limit = np.empty(values.shape, bool), in_score_dtype(cut.threshold, values.dtype)
        if multilabel.cut(values.ravel(), limit, flags.ravel().view(np.uint8)):
            return scores._replace(values=flags, keep=scores.wanted(), nodata=None)
    return cut.flags(scores)


def _block(side: str, columns: list[Column], labels: tuple[Label, ...]) -> Column:
    """One side's cells. Their `place` is that of a cell, and no longer of a sample."""
    first, size = columns[0], len(labels)
    is_block = first.values.ndim > 1
    block = first if is_block else stacked(side, columns)

    def by_row(cells: Array | None) -> Array | None:
        return None if cells is None else cells.reshape(-1, size)

    def place(cell: int) -> str:
        sample, position = divmod(cell, size)
        column = first if is_block else columns[position]
        name = f"label {quoted(labels[position])}" if is_block else column.name
        return f"{column.place(sample)}, in {name}" if column.place else name

    values, keep, nulls = block.values.reshape(-1, size), block.wanted(), block.nulls
    return Column(block.name, values, keep=by_row(keep), nulls=by_row(nulls), place=place)


def _plane(block: Column, used: Array | None, advice: str, allocate: Allocate) -> Array:
    """The bits of some cells, of which those that are used must hold 0 or 1."""
    values = block.values
    if values.itemsize == 1 and (plane := _try_to_pack(values, allocate)) is not None:
        return plane
    flags = values.view(np.uint8) != 0 if values.dtype == bool else values != 0
    unfit = None if values.dtype == bool else both(flags & (values != 1), used)
    if unfit is not None and unfit.any():
        cell = int(unfit.argmax())
        raise InputError(f"{block.name} holds {values.flat[cell]!s}{block.at(cell)}. {advice}")
    return _packed(flags, allocate)


def _packed(flags: Array, allocate: Allocate = np.empty) -> Array:
    plane = _try_to_pack(flags, allocate)
    assert plane is not None
    return plane


def _try_to_pack(cells: Array, allocate: Allocate) -> Array | None:
    """The plane of cells of one byte, unless a byte is above 1."""
    samples, height = len(cells), plane_height(cells.shape[1])
    words, scratch = (samples + 7) // 8, np.empty(height, np.uint64)
    plane = allocate(height * words, scratch.dtype).reshape(height, words)
    is_fit = multilabel.pack(np.ascontiguousarray(cells).view(np.uint8), scratch, plane)
    return plane.view(np.uint8)[:, :samples] if is_fit else None
