"""Results that keep their rows, with a column for each class or label, and groups of such rows."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import astuple
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from fastmetrics_kernels.jit import Array

from .._confusion.cells import Legend
from .._errors import InputError, listing
from .._estimate import Estimate
from .._inputs.coding import repeated
from .._inputs.labels import Label, LabelLike
from .._inputs.skipped import Skipped
from .._ordering.rows import COUNTED, POSITIVES, RowFilter
from .._ordering.segments import edges_of
from .._plain import Json
from .._results.archive import Put, Reader, expect, narrowed
from .._results.grouped import Grouped
from .._results.metric import REPLICATES, Figure, IntervalOptions, Method, Scope, Store
from .._results.public import Addable
from .._results.total import LazySum


class RowData(Protocol):
    """Some samples, each with a value for every class or label. Nothing changes them."""

    @property
    def weights(self) -> Array | None: ...

    def weighed(self, weights: Array) -> Self:
        """These rows with other weights."""

    def take(self, index: Array) -> Self:
        """Some of the rows."""

    def reordered(self, positions: list[int]) -> Self:
        """These rows with the columns that stand at some positions, in that order."""

    def followed_by(self, others: Sequence[Self]) -> Self:
        """These rows and then others."""

    def waiting(self) -> LazySum[Self]:
        """These rows as the start of a sum."""

    def arrays(self) -> list[Array]:
        """All that tells one row from another but its weight, as arrays with an entry for each."""

    def write(self, put: Put) -> Json:
        """What a saved file holds of these rows."""


D = TypeVar("D", bound=RowData)
R = TypeVar("R", bound="RowResult[Any]")


def _end_to_end(parts: list[D]) -> LazySum[D]:
    return parts[0].followed_by(parts[1:]).waiting()


def weights_end_to_end(parts: Sequence[RowData], sizes: Sequence[int]) -> Array | None:
    """The weights of several sets of so many rows. Beside weights, a row without any weighs 1."""
    if all(part.weights is None for part in parts):
        return None
    pairs = zip(parts, sizes, strict=True)
    each = [np.ones(size) if part.weights is None else part.weights for part, size in pairs]
    return np.concatenate(each, dtype=np.float64)


class RowResult(Addable, Generic[D]):
    """A result that keeps its rows, since its intervals draw each with all of its columns."""

    def __init__(
        self, legend: Legend, data: D | LazySum[D], skipped: Skipped, lower: bool, threads: int
    ) -> None:
        self._parts: LazySum[D] = data if isinstance(data, LazySum) else data.waiting()
        self._legend, self._skipped = legend, skipped
        self._lower, self._threads = lower, threads

    @property
    def labels(self) -> tuple[Label, ...]:
        """The classes or labels, in order."""
        return self._legend.labels

    def interval(
        self,
        metric: str,
        label: LabelLike | None = None,
        *,
        level: float = 0.95,
        weights_are_counts: bool = False,
        method: Method = None,
        replicates: int = REPLICATES,
        seed: int = 0,
    ) -> Estimate:
        """A figure, such as "macro.f1", with its standard error and confidence interval.

        Without clusters, the proportions of one label and "subset_accuracy" have a formula for
        their standard error. For all else, the bootstrap draws whole rows, or clusters.

        The arguments are those of `Confusion.interval`.

        Examples:
            >>> result = fm.multilabel_confusion([[1, 0], [1, 1]] * 50, [[1, 0], [0, 1]] * 50)
            >>> np.round(result.interval("subset_accuracy"), 2).tolist()  # value, se, low and high
            [0.5, 0.05, 0.4, 0.6]
        """
        from .._results.intervals import interval_of

        known = None if label is None else self.labels[self._legend.position(label)]
        options = IntervalOptions(level, weights_are_counts, replicates, seed, method)
        return interval_of(self, metric, known, options)

    @property
    def _data(self) -> D:
        return self._parts.value(_end_to_end)

    def _data_as(self, other: Self) -> D:
        """The rows, with the columns in the order that another result gives them."""
        if self.labels == other.labels or not self.n:
            return self._data
        return self._data.reordered(self._legend.positions(other.labels))

    def _of_rows(self, data: D | LazySum[D], skipped: Skipped) -> Self:
        """A result like this one, of other rows."""
        return type(self)(self._legend, data, skipped, self._lower, self._threads)

    def _plus(self, other: Self) -> Self:
        if set(self.labels) != set(other.labels) or self._lower != other._lower:
            raise InputError(
                f"The results score different classes, or in different directions: "
                f"{listing(self.labels)} and {listing(other.labels)}."
            )
        theirs = other._parts if other.labels == self.labels else other._data_as(self).waiting()
        return self._of_rows(self._parts.plus(theirs, _end_to_end), self._skipped + other._skipped)


def write_rows(result: RowResult[Any], put: Put) -> Json:
    """The saved state of a result, which holds every sample."""
    head = {"labels": result.labels, "lower_is_positive": result._lower}
    return head | result._data.write(put)  # type: ignore[no-any-return]


class RowGroups(Store[R]):
    """The groups or clusters of a result: which of its rows each has."""

    def __init__(self, whole: R, rows: Array, accounts: Array) -> None:
        self._whole, self._rows = whole, rows
        """The rows are positions in the whole, one group's after another's."""
        self.accounts = accounts[:POSITIVES]
        """A row for each field of `Skipped`, and a column for each group."""
        self._edges = edges_of(accounts[COUNTED])

    @property
    def size(self) -> int:
        return self._rows.size * len(self._whole.labels)

    def __getitem__(self, number: int) -> R:
        rows = self._rows[self._edges[number] : self._edges[number + 1]]
        return self._of_rows(rows, Skipped(*self.accounts[:, number].tolist()))

    def _of_rows(self, rows: Array, skipped: Skipped | None = None) -> R:
        whole = self._whole
        return whole._of_rows(whole._data.take(rows), skipped or Skipped(_counted=rows.size))

    def columns(self, figures: Sequence[Figure], numbers: Array) -> list[Array]:
        counts = [
            m.column(self, None)[numbers] if m.column and m.scope is Scope.SAMPLES else None
            for m, _ in figures
        ]
        return self.fill_exactly(figures, numbers, counts)

    def span(self, first: int, stop: int) -> Store[R]:
        rows = self._rows[self._edges[first] : self._edges[stop]]
        return type(self)(self._of_rows(rows), np.arange(rows.size), self.accounts[:, first:stop])

    def regrouped(self, parts: Sequence[tuple[Store[R], Array]], groups: int) -> Store[R]:
        accounts, kept, owners = np.zeros((POSITIVES, groups + 1), np.int64), [], []
        for store, numbers in parts:
            assert isinstance(store, RowGroups)
            for total, counts in zip(accounts, store.accounts, strict=True):
                np.add.at(total, numbers, counts)
            of_rows = repeated(numbers, store.accounts[COUNTED])
            kept.append(store._of_rows(store._rows[of_rows >= 0]))
            owners.append(of_rows[of_rows >= 0])
        whole = functools.reduce(type(self._whole)._plus, kept)
        return type(self)(whole, np.concatenate(owners).argsort(kind="stable"), accounts[:, :-1])

    def write(self, put: Put) -> Json:
        accounts = [put(narrowed(row)) for row in self.accounts]
        return {"accounts": accounts} | write_rows(self._of_rows(self._rows), put)

    @classmethod
    def by_key(cls, pooled: R, row_filter: RowFilter, codes: list[Array]) -> Grouped[R]:
        """The groups of a result whose rows, batch by batch, got these codes from a filter."""
        places = row_filter.groups.places()
        of_rows = places(np.concatenate([np.zeros(0, np.uint32), *codes]))
        present, accounts = row_filter.by_group(places, of_rows)
        accounts[COUNTED] = np.bincount(present.searchsorted(of_rows), minlength=present.size)
        return Grouped(places.keys(present), cls(pooled, of_rows.argsort(kind="stable"), accounts))

    @classmethod
    def read(
        cls,
        read_rows: Callable[[Json, Skipped, Reader], R],
        pooled: R,
        state: Json,
        groups: int,
        reader: Reader,
    ) -> Self:
        """The groups of a result from their saved state, which is checked."""
        accounts = reader.accounts(state["accounts"], POSITIVES, groups)
        samples = sum(accounts[COUNTED].tolist())
        reader.check_total(samples, pooled.n)
        rows = read_rows(state, Skipped(_counted=samples), reader)
        is_alike = not samples or set(rows.labels) == set(pooled.labels)
        expect(is_alike, "its groups' classes are wrong")
        return cls(rows, np.arange(samples), accounts)


def rows_by_group(groups: Grouped[Any], whole: RowResult[D]) -> tuple[D, Array]:
    """The rows of some groups end to end, and the groups' accounts, with a column for each.

    The columns of the rows are in the order of `whole`.
    """
    store = groups.store
    if isinstance(store, RowGroups):
        return store._whole._data_as(whole).take(store._rows), store.accounts
    results = [store[number] for number in range(len(groups))]
    first, *others = (result._data_as(whole) for result in results)
    return first.followed_by(others), np.array([astuple(result.skipped) for result in results]).T
