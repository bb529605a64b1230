"""Where blocks are kept: in memory, or past a budget on the disk."""

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError
from .._inputs.dtypes import DType
from .._reductions.scratch import Scratch, ScratchFile
from .._threads import in_order
from .blocks import Block, Packed, ScoreCounts, Sorted

BLOCK = 1 << 17
"""The most entries in a block: what one thread expands at a time to read a metric."""

SLAB_BYTES = 1 << 25

T = TypeVar("T")
R = TypeVar("R")
Allocate: TypeAlias = Callable[[int, DType], Array]
"""`np.empty` for a flat array, or `Slabs.empty`."""


class Slabs:
    """Puts arrays that are to last in large allocations. Shared by the threads.

    NumPy asks the system for huge pages only from 4 MB on, and small pages take several times as
    long to map as to fill.
    """

    def __init__(self, budget: int | None = None) -> None:
        self._most_bytes = SLAB_BYTES if budget is None else min(SLAB_BYTES, budget // 32)
        self._lock, self._free, self._used_bytes = threading.Lock(), np.empty(0, np.uint8), 0

    def copy(self, values: Array) -> Array:
        """A copy of a flat array."""
        kept = self.empty(values.size, values.dtype)
        kept[:] = values
        return kept

    def empty(self, size: int, dtype: DType) -> Array:
        """A flat array to fill. It keeps its slab alive, so all should last about as long."""
        own_bytes = size * dtype.itemsize
        padded_bytes = -(-own_bytes // 8) * 8
        with self._lock:
            self._used_bytes += padded_bytes
            if self._free.size < padded_bytes:
                slab_bytes = max(min(8 * self._used_bytes, self._most_bytes), padded_bytes)
                self._free = np.empty(slab_bytes, np.uint8)
            room, self._free = self._free[:own_bytes], self._free[padded_bytes:]
        return room.view(dtype)


class Storage:
    """Keeps blocks in memory."""

    def block_size(self, entry_bytes: int) -> int:
        """The most entries that a block may have."""
        return BLOCK

    def keeper(self) -> Callable[[Block], Block]:
        """A call that puts away the blocks of one new run, from any thread."""
        return lambda block: block

    def shelve(self, array: Array) -> "Array | Shelved":
        """Put away an array, of which slices are read later."""
        return array

    def map(self, read: Callable[[T], R], tasks: Iterable[T], threads: int) -> Iterator[R]:
        """Run tasks that read blocks, near to where the blocks are."""
        return in_order(read, tasks, threads)

    def check_open(self) -> None:
        """Refuse to go on if the blocks are gone."""

    def __reduce__(self) -> tuple[object, ...]:
        self.check_open()
        return _in_memory, ()  # blocks pickle their contents


MEMORY = Storage()


def _in_memory() -> Storage:
    return MEMORY


class Spill(Storage):
    """Keeps blocks on disk."""

    def __init__(self, scratch: Scratch, threads: int) -> None:
        self.budget, self._scratch, self._threads = scratch.budget, scratch, threads

    def block_size(self, entry_bytes: int) -> int:
        # A merge holds one block of each run, and copies of them, on every thread.
        return min(BLOCK, max(1024, self.budget // (256 * self._threads * entry_bytes)))

    def keeper(self) -> Callable[[Block], Block]:
        self.check_open()
        file = self._scratch.file()
        return lambda block: block._replace(data=_stored(block.data.load(), file))

    def shelve(self, array: Array) -> "Shelved":
        return Shelved(array, self._scratch.file())

    def check_open(self) -> None:
        if self._scratch.closed:
            raise InputError(
                "This result was spilled to disk, and its RocAccumulator has closed. "
                "Read it, or save it, inside the `with` block."
            )


class Shelved:
    """An array on the disk."""

    def __init__(self, array: Array, file: ScratchFile) -> None:
        self._file, self._start = file, file.put([array])
        self._size, self._dtype = array.size, array.dtype

    def __getitem__(self, span: slice) -> Array:
        first, stop, _ = span.indices(self._size)
        values = np.empty(stop - first, self._dtype)
        self._file.get(self._start + first * values.itemsize, [values])
        return values

    def __reduce__(self) -> tuple[object, ...]:
        return np.asarray, (self[:],)


def _stored(data: Sorted, file: ScratchFile) -> "_Stored":
    arrays = [data.keys] if isinstance(data, Packed) else data
    packing = (data.dtype, data.upper) if isinstance(data, Packed) else None
    dtypes = tuple(array.dtype for array in arrays)
    return _Stored(data.size, data.low, data.high, file, file.put(arrays), dtypes, packing)


class _Stored(NamedTuple):
    size: int
    low: float
    high: float
    file: ScratchFile
    start: int
    dtypes: tuple[DType, ...]
    packing: tuple[DType, bool] | None

    def load(self) -> Sorted:
        arrays = [np.empty(self.size, dtype) for dtype in self.dtypes]
        self.file.get(self.start, arrays)
        return Packed(arrays[0], *self.packing) if self.packing else ScoreCounts(*arrays)

    def __reduce__(self) -> tuple[object, ...]:
        data = self.load()
        return type(data), tuple(data)
