"""An ROC for each column of some rows, as a score for each class or for each label gives."""

import functools
import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from operator import methodcaller
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from fastmetrics_kernels.jit import Array

from .._arrays import arrays
from .._confusion.cells import Legend
from .._errors import UndefinedMetricWarning, collect_warnings, listing, undefined, warn
from .._estimate import Estimate
from .._inputs.coding import repeated
from .._inputs.labels import Label, LabelLike
from .._inputs.skipped import Skipped
from .._ordering.key_sort import sortable
from .._ordering.outline import is_worth_outlining, outline
from .._ordering.ranges import order
from .._ordering.reduction import OrderedScores
from .._ordering.rows import COUNTED, POSITIVES, in_slices
from .._ordering.runs import SortedRuns
from .._ordering.segments import GroupScores, Segments, Tagged
from .._ordering.storage import MEMORY, Allocate, Slabs
from .._ordering.target import Target, check_alike_in_logits
from .._results.grouped import Grouped
from .._results.metric import REPLICATES, Method
from .._results.result import bare_groups_of, by_pixel, clusters_of, with_clusters, with_groups
from .._results.total import LazySum
from .._threads import in_order
from .groups import RankedGroups
from .kept_rows import RowData, RowResult, rows_by_group
from .result import Roc

if TYPE_CHECKING:
    from matplotlib.axes import Axes

T = TypeVar("T")

FEW_CELLS = 1 << 17
"""Fewer scores than this are sorted before a thread has started."""


class ScoredColumn(NamedTuple):
    """One column's score in each row, and whether the row is a positive of it."""

    scores: Array
    positive: Array
    fields: Array | None = None
    """The field of `Skipped` that each cell belongs in, unless all are counted."""

    def counted(self) -> Array | slice:
        """The rows whose cell is counted."""
        return slice(None) if self.fields is None else np.flatnonzero(self.fields == COUNTED)


class ScoredRows(RowData, Protocol):
    """Rows that have a score in each column."""

    @property
    def logits(self) -> bool:
        """Whether each score is the log-odds of its column's positives."""

    def column(self, position: int) -> ScoredColumn:
        """The column at a position."""


D = TypeVar("D", bound=ScoredRows)


class ColumnRocs(RowResult[D]):
    """The base of `MulticlassRoc` and `MultilabelRoc`. Columns are sorted when first needed."""

    def __init__(
        self,
        legend: Legend,
        data: D | LazySum[D],
        skipped: Skipped,
        lower: bool,
        threads: int,
    ) -> None:
        super().__init__(legend, data, skipped, lower, threads)
        self._logits = not isinstance(data, LazySum) and data.logits  # `_of_rows` sets a sum's

        self._sorted: dict[int, Roc] = {}
        """The columns that have been sorted so far, by position."""

    def __getitem__(self, label: LabelLike) -> Roc:
        position = self._legend.position(label)
        roc = by_pixel(self._whole(self._data, position, self._threads), self._by_pixel)
        if (clusters := clusters_of(self)) is not None:
            roc = with_clusters(roc, self._in_groups(clusters, position))
        groups = bare_groups_of(self)
        return with_groups(roc, self._in_groups(groups, position)) if groups.names else roc

    def __iter__(self) -> Iterator[Label]:
        return iter(self.labels)

    def __len__(self) -> int:
        return len(self.labels)

    def interval(
        self,
        metric: str = "auc",
        label: LabelLike | None = None,
        *,
        level: float = 0.95,
        weights_are_counts: bool = False,
        method: Method = None,
        replicates: int = REPLICATES,
        seed: int = 0,
    ) -> Estimate:
        """A figure, such as "macro.auc", with its standard error and confidence interval.

        Without clusters, the "auc" of one `label` has DeLong's standard error. For all else, the
        bootstrap draws whole rows, or clusters.

        The arguments are those of `Confusion.interval`.

        Examples:
            >>> scores = [[0.8, 0.2], [0.6, 0.4], [0.4, 0.6], [0.2, 0.8]] * 25
            >>> estimate = fm.multiclass_roc([0, 1, 0, 1] * 25, scores).interval("auc", label=1)
            >>> estimate.value, round(estimate.se, 2)
            (0.75, 0.05)
        """
        return super().interval(
            metric,
            label,
            level=level,
            weights_are_counts=weights_are_counts,
            method=method,
            replicates=replicates,
            seed=seed,
        )

    def plot(
        self,
        kind: str = "roc",
        ax: "Axes | None" = None,
        *,
        label: str | None = None,
        intervals: bool = False,
    ) -> "Axes":
        """Draw the `kind` "roc", "pr" or "cap" of each class or label, and return the axes.

        A multiclass ROC also has the "reliability" of its top class. `ax` is the Matplotlib axes to
        draw on, `label` goes before each name in the legend, and `intervals` adds bands.
        """
        from .._results.plotting import plot

        return plot(self, kind, ax, label, intervals)

    def _of_rows(self, data: D | LazySum[D], skipped: Skipped) -> Self:
        result = super()._of_rows(data, skipped)
        result._logits = self._logits
        return result

    def _plus(self, other: Self) -> Self:
        check_alike_in_logits(self._logits, other._logits)
        return super()._plus(other)

    @functools.cached_property
    def _rocs(self) -> list[Roc]:
        whole = functools.partial(self._whole, self._data, allocate=Slabs().empty)
        return self._for_each_column(whole, range(len(self)))

    def _whole(self, data: D, position: int, threads: int, allocate: Allocate = np.empty) -> Roc:
        """One column's ROC, which is kept."""
        if position not in self._sorted:
            target = self._target(position)
            self._sorted[position] = self._roc(data, [position], target, threads, allocate)
        return self._sorted[position]

    @functools.cached_property
    def _outlines(self) -> list[Roc]:
        """Each column's ROC or, where that is faster, its outline: its figures without scores."""
        data, slabs = self._data, Slabs()

        def outlined(position: int, threads: int) -> Roc:
            if data.weights is None and position not in self._sorted:
                column = data.column(position)
                positives = int(np.count_nonzero(column.positive))
                if is_worth_outlining(self.n, positives):
                    used = column.counted()
                    pile = outline(column.scores[used], column.positive[used])
                    ordered = OrderedScores(pile, positives, self._account_of(column))
                    return Roc._make(ordered, self._target(position), 1)
            return self._whole(data, position, threads, slabs.empty)

        return self._for_each_column(outlined, range(len(self)))

    def _target(self, position: int) -> Target:
        """What a column's scores are to find."""
        return Target(self.labels[position], True, self._lower, logits=self._logits)

    def _for_each_column(self, work: Callable[[int, int], T], positions: Sequence[int]) -> list[T]:
        """Threads take whole columns, unless those are too few or too large to share out."""
        threads = self._threads if self.n * len(positions) >= FEW_CELLS else 1
        across = threads if len(positions) >= 2 * threads and self.n < 1 << 22 else 1
        return list(in_order(lambda i: work(i, threads // across), positions, across))

    def _roc(
        self,
        data: D,
        positions: Sequence[int],
        target: Target,
        threads: int,
        allocate: Allocate = np.empty,
    ) -> Roc:
        """The ranking of the cells of some columns, all together."""
        samples, positives, skipped = [], 0, Skipped()
        for column in map(data.column, positions):
            used = column.counted()
            weights = None if data.weights is None else data.weights[used]
            samples += in_slices(column.scores[used], column.positive[used], weights, arrays.CHUNK)
            positives += int(np.count_nonzero(column.positive))
            skipped += self._account_of(column)
        run = order(samples, threads, MEMORY, allocate) if samples else []
        pile = SortedRuns((run,) if run else (), column.scores.dtype, data.weights is not None)
        return Roc._make(OrderedScores(pile, positives, skipped), target, self._threads)

    def _account_of(self, column: ScoredColumn) -> Skipped:
        """The rows that were skipped whole, and the cells that one column lacks."""
        if column.fields is None:
            return self._skipped
        cells = Skipped(*np.bincount(column.fields, minlength=POSITIVES).tolist())
        return replace(self._skipped, _counted=0) + cells

    def _in_groups(self, groups: "Grouped[ColumnRocs[D]]", position: int) -> Grouped[Roc]:
        """The ROC of one column in each of this result's groups or clusters."""
        if not groups:
            return Grouped.of([], []).named(groups.names, typed=groups.typed)
        rows, skipped = rows_by_group(groups, self)
        numbers = repeated(np.arange(len(groups)), skipped[COUNTED])
        column = rows.column(position)
        positives = np.bincount(numbers[column.positive], minlength=len(groups))
        accounts = np.vstack([skipped, positives])
        if column.fields is not None:
            accounts[COUNTED] = 0
            np.add.at(accounts, (column.fields, numbers), 1)
        used, dtype = column.counted(), column.scores.dtype
        tags = (2 * numbers + column.positive)[used].astype(np.uint32)
        weights = None if rows.weights is None else rows.weights[used]
        tagged = Tagged(tags, column.scores[used].astype(sortable(dtype)), weights)
        segments = [Segments.of(tagged, 0, dtype)] if tags.size else []
        by_group = GroupScores(accounts, segments, {}, MEMORY)
        return groups.holding(RankedGroups(Roc, by_group, self._target(position), self._threads))

    @abstractmethod
    def _sizes(self, name: str, average: str) -> dict[int, float]:
        """The positives' mass in each column that has any. Empty if averages are undefined."""

    def _warn_of_left_out(
        self, name: str, positions: Iterable[int], reason: str = "the truth never holds"
    ) -> None:
        """Name the columns that the averages of a figure leave out, if there are any."""
        if labels := [self.labels[i] for i in sorted(positions)]:
            message = f"Averages of {name} leave out {listing(labels)}, which {reason}."
            warn(message, UndefinedMetricWarning)

    def _averaged(self, name: str, average: str) -> float:
        return self._mean_over_columns(name, average, methodcaller(name))

    def _mean_over_columns(self, name: str, average: str, figure: Callable[[Roc], float]) -> float:
        if not (sizes := self._sizes(name, average)):
            return math.nan
        rocs = self._outlines

        def value(position: int, threads: int) -> float:
            with collect_warnings():  # one warning names all the columns that lack it
                return figure(rocs[position])

        values = dict(zip(sizes, self._for_each_column(value, [*sizes]), strict=True))
        shares = {
            i: sizes[i] if average == "weighted" else 1 for i in sizes if not math.isnan(values[i])
        }
        if not shares:
            return undefined(f"{average} {name}", "every sample is a positive")
        self._warn_of_left_out(name, sizes.keys() - shares, "every sample has")
        total = math.fsum(share * values[i] for i, share in shares.items())
        return total / math.fsum(shares.values())
