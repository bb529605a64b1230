"""The results of many groups, each made only when it is asked for."""

import functools
import operator
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from fastmetrics_kernels.jit import Array

from .._inputs.group_codes import check_group_count
from .._inputs.group_keys import (
    as_keys,
    columns_of,
    key_parts,
    listed_ranks,
    meaning,
    plain_key,
    spelled_alike,
    united,
)
from .._inputs.slicings import SLICED, by_slicing, is_sliced, slice_value
from .metric import Figure, ResultList, Store
from .total import LazySum

R = TypeVar("R")
T = TypeVar("T")


class Grouped(Mapping[Any, R]):
    """Sorted keys and their `Store`, as a mapping to results. Users get it wrapped in `Groups`."""

    def __init__(
        self, stored: Array, store: Store[R], names: tuple[str, ...] = (), *, typed: bool = True
    ) -> None:
        self.stored, self.store = stored, store
        """`stored` holds the keys, sorted as labels are, and `store` the group of each."""
        self.names = names
        """What the keys are values of. With several names, the keys are a table."""
        self.typed = typed
        """False if keys may have come from text. Any that spell numbers are listed as numbers."""

    @classmethod
    def of(cls, keys: Sequence[Hashable], results: list[R]) -> "Grouped[R]":
        """From results that have been made, and their distinct keys in any order."""
        stored, (numbers,) = united([as_keys(keys)])
        return cls(stored, ResultList([results[i] for i in numbers.argsort().tolist()]))

    def named(self, names: tuple[str, ...], *, typed: bool) -> "Grouped[R]":
        """These groups under the names of their key columns, as a result holds them."""
        return Grouped(self.stored, self.store, names, typed=typed)

    def holding(self, store: Store[T]) -> "Grouped[T]":
        """These groups' keys with other results."""
        return Grouped(self.stored, store, self.names, typed=self.typed)

    def rollup(self, columns: Sequence[int]) -> "Grouped[R]":
        """Group by the key columns at some positions, adding up over the other columns."""
        names = tuple(self.names[position] for position in columns)
        if list(columns) == list(range(len(self.names))):
            return self
        return self._under(key_parts(self.stored, columns)).named(names, typed=self.typed)

    def within(self, key: Hashable) -> "Grouped[R]":
        """The groups whose leading columns hold a key, under their last column alone."""
        first, stop = self._spans.get(key, (0, 0))
        keys = key_parts(self.stored[first:stop], [-1])
        return Grouped(keys, self.store.span(first, stop), self.names[-1:], typed=self.typed)

    @functools.cached_property
    def _spans(self) -> dict[Hashable, tuple[int, int]]:
        leading, (numbers,) = united([key_parts(self.stored, range(len(self.names) - 1))])
        edges = numbers.searchsorted(np.arange(leading.size + 1)).tolist()
        return dict(zip(leading.tolist(), pairwise(edges), strict=True))

    def _under(self, keys: Array) -> "Grouped[R]":
        """Give each group a new key, adding up those that get the same."""
        stored, (numbers,) = united([keys])
        store = self.store.regrouped([(self.store, numbers)], stored.size)
        return Grouped(stored, store, self.names, typed=self.typed)

    def without_none(self) -> "Grouped[R]":
        """The groups that have a key in each of their columns."""
        columns = [column.tolist() for column in columns_of(self.stored) if column.dtype.hasobject]
        return self.without(np.flatnonzero([None in key for key in zip(*columns, strict=True)]))

    def without(self, dropped: Array) -> "Grouped[R]":
        """All groups but those that have some numbers in the store."""
        if not dropped.size:
            return self
        kept = np.delete(np.arange(len(self)), dropped)
        numbers = np.full(len(self), -1)
        numbers[kept] = np.arange(kept.size)
        store = self.store.regrouped([(self.store, numbers)], kept.size)
        return Grouped(as_keys(self.stored[kept].tolist()), store, self.names, typed=self.typed)

    @functools.cached_property
    def slicings(self) -> list[str]:
        """The names of the slicings, if these are slices."""
        has_any = is_sliced(self.names) and self.stored.size
        return list(by_slicing(self.names, self.stored)) if has_any else []

    @functools.cached_property
    def of_first_slicing(self) -> "Grouped[R]":
        """The clusters of slices by the cluster alone, with each sample in them once."""
        if not self.slicings:
            return Grouped.of([], []).named(self.names[-1:], typed=self.typed)
        first = by_slicing(self.names, self.stored)[self.slicings[0]]
        clusters, (places,) = united([key_parts(self.stored[first], [-1])])
        numbers = np.full(len(self), -1)
        numbers[first] = places
        store = self.store.regrouped([(self.store, numbers)], clusters.size)
        return Grouped(clusters, store, self.names[-1:], typed=self.typed)

    def with_plain_keys(self) -> "Grouped[R]":
        """These groups under keys that are numbers or text, which a file can hold."""
        keys = self.stored.tolist() if self.stored.dtype.hasobject else []
        plain = list(map(plain_key, keys))
        return self if all(map(operator.is_, plain, keys)) else self._under(as_keys(plain))

    def waiting(self) -> LazySum["Grouped[R]"]:
        """These groups as the start of a sum."""
        return LazySum(self, len(self) + self.store.size)

    @functools.cached_property
    def order(self) -> Array:
        """The number in the store of each group, in the order in which they are listed."""
        if self.typed or not self.stored.dtype.hasobject:
            return np.arange(len(self))
        return listed_ranks(self.stored).argsort()

    @property
    def listed_keys(self) -> Array:
        """The keys, in the order in which the groups are listed."""
        keys: Array = self.stored[self.order]
        return keys

    def columns(self, figures: Sequence[Figure], rows: slice = slice(None)) -> list[Array]:
        """Each figure of all or some of the groups, in the order in which they are listed."""
        return self.store.columns(figures, self.order[rows])

    @functools.cached_property
    def _numbers(self) -> dict[Hashable, int]:
        return dict(zip(self.stored.tolist(), range(len(self)), strict=True))

    @functools.cached_property
    def _numbers_by_meaning(self) -> dict[Hashable, int]:
        return {meaning(key): number for key, number in self._numbers.items()}

    def _number(self, key: object) -> int | None:
        stored = self.stored
        if self.names == SLICED and isinstance(key, tuple) and len(key) == len(SLICED):
            key = key[0], slice_value(key[1])
        if stored.dtype.kind not in "iu" or not isinstance(key, int | np.integer):
            number = self._numbers.get(key)
            if number is None and key is not None and stored.dtype.kind not in "iu":
                return self._numbers_by_meaning.get(meaning(key))
            return number
        if not (stored.size and stored.item(0) <= int(key) <= stored.item(-1)):
            return None
        number = int(stored.searchsorted(stored.dtype.type(key)))
        return number if stored.item(number) == int(key) else None

    def __getitem__(self, key: object) -> R:
        if (number := self._number(key)) is None:
            raise KeyError(key)
        return self.store[number]

    def __iter__(self) -> Iterator[Hashable]:
        keys: list[Hashable] = self.listed_keys.tolist()
        return iter(keys)

    def __len__(self) -> int:
        return self.stored.size

    def __contains__(self, key: object) -> bool:
        return self._number(key) is not None


def add_groups(parts: list[Grouped[R]]) -> LazySum[Grouped[R]]:
    """The groups of all parts, with those of one key added up."""
    parts = [part for part in parts if part] or parts[:1]
    stored, numbers = united(spelled_alike([part.stored for part in parts], parts[0].names))
    check_group_count(stored.size, "The sum")
    stores = [part.store for part in parts]
    pairs = list(zip(stores, numbers, strict=True))
    alike = len(set(map(type, stores))) == 1
    store = (stores[0] if alike else ResultList[R]([])).regrouped(pairs, stored.size)
    return Grouped(stored, store, parts[0].names, typed=all(p.typed for p in parts)).waiting()
