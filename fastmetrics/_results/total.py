"""A sum whose parts wait, so that a step of `total += part` costs about what the part does."""

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

PATIENCE = 1 << 16
"""Parts wait until they have this many entries, and more than the largest among them."""

_OVERHEAD = 64  # a part costs something even when it is short


class LazySum(Generic[T]):
    """A sum that adds up its parts only when read, or when they grow many. Its value is fixed."""

    __slots__ = ("_largest", "_parts", "_size")

    def __init__(self, part: T, size: int) -> None:
        self._parts: list[T] | tuple[LazySum[T], LazySum[T]] = [part]
        self._size = self._largest = size + _OVERHEAD

    def plus(self, other: "LazySum[T]", join: Callable[[list[T]], "LazySum[T]"]) -> "LazySum[T]":
        """The total of two sums. `join` makes one part of several, and is passed to `value` too."""
        total: LazySum[T] = LazySum.__new__(LazySum)
        total._parts = self, other
        total._size = size = self._size + other._size
        total._largest = largest = max(self._largest, other._largest)
        if size - largest > PATIENCE and size > 2 * largest:
            total.value(join)
        return total

    def value(self, join: Callable[[list[T]], "LazySum[T]"]) -> T:
        """The sum as one part."""
        if len(parts := self.parts()) == 1:
            return parts[0]
        whole = join(parts)
        self._parts, self._size, self._largest = whole._parts, whole._size, whole._largest
        return whole.parts()[0]

    def parts(self) -> list[T]:
        """The parts that are not yet joined, in order."""
        waiting: list[T] = []
        unread = [self]
        while unread:  # not by recursion, since a loop's sum is as deep as the loop was long
            if isinstance(parts := unread.pop()._parts, list):
                waiting += parts
            else:
                unread += reversed(parts)
        return waiting

    def __getstate__(self) -> tuple[list[T], int, int]:
        return self.parts(), self._size, self._largest

    def __setstate__(self, state: tuple[list[T], int, int]) -> None:
        self._parts, self._size, self._largest = state
