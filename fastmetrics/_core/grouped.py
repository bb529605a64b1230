"""The results of many groups, each made only when it is asked for."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, Protocol, TypeVar

R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)


class Store(Protocol[R_co]):
    """Holds the summaries of all groups together. A list of results is one."""

    def __getitem__(self, number: int, /) -> R_co: ...


class Grouped(Mapping[Any, R]):
    """A read-only mapping from each group's key to its result."""

    def __init__(
        self, numbers: Mapping[Hashable, int], store: Store[R], columns: tuple[str, ...] = ()
    ) -> None:
        """`numbers` says, in the keys' order, where each group is in the store."""
        self._numbers, self._store = numbers, store
        self.columns = columns
        """What the keys are values of. With several columns, a key is a tuple."""

    @classmethod
    def of(cls, keys: Iterable[Hashable], store: Store[R]) -> "Grouped[R]":
        """From the keys in the order of their store."""
        return cls({key: number for number, key in enumerate(keys)}, store)

    def arranged(self, keys: Iterable[Hashable], columns: tuple[str, ...] = ()) -> "Grouped[R]":
        """These of the groups, in this order."""
        return Grouped({key: self._numbers[key] for key in keys}, self._store, columns)

    def __getitem__(self, key: Hashable) -> R:
        return self._store[self._numbers[key]]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)

    def __contains__(self, key: object) -> bool:
        return key in self._numbers

    # The rest is what a MappingProxyType passes on, as it would to a dict.

    def copy(self) -> dict[Hashable, R]:
        """Every result, in a dict."""
        return dict(self.items())

    def __or__(self, other: Mapping[Hashable, R]) -> dict[Hashable, R]:
        return {**self, **other}

    def __ror__(self, other: Mapping[Hashable, R]) -> dict[Hashable, R]:
        return {**other, **self}

    def __reversed__(self) -> Iterator[Hashable]:
        return reversed(list(self._numbers))

    def __repr__(self) -> str:
        return repr(self.copy())
