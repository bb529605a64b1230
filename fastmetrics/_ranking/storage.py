"""Where blocks are kept: in memory, or past a budget in files that vanish with the process."""

import contextlib
import re
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, SpillError, quoted
from .._threads import in_order
from .blocks import Block, Packed, Sorted, Steps

BLOCK = 1 << 17
"""The most entries in a block: what one thread expands at a time to read a metric."""

SHARED_BYTES = 1 << 26
"""A spill file takes further runs until it has this size, or an eighth of all that is spilled."""

DEFAULT_MEMORY = "1GB"
MIN_MEMORY = 1000

T = TypeVar("T")
R = TypeVar("R")


def parse_memory(memory: int | float | str | None) -> int:
    """A budget in bytes, from a number or from text such as "512MB" or "2 GiB"."""
    text = str(DEFAULT_MEMORY if memory is None else memory)
    match = re.fullmatch(r"\s*(\d{1,19}\.?\d*(?:e\+?1?\d)?)\s*(?:([kmgt])(i?))?b?\s*", text.lower())
    if match:
        number, prefix, binary = match.groups()
        size = float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " ")
    if not match or size < MIN_MEMORY:
        raise InputError(f'`memory` is {quoted(memory)}; give a size of 1kB or more, like "512MB".')
    return int(size)


class Storage:
    """Keeps blocks in memory."""

    def block_size(self, entry_bytes: int) -> int:
        """The most entries that a block may have."""
        return BLOCK

    def keeper(self) -> Callable[[Block], Block]:
        """A call that puts away the blocks of one new run, from any thread."""
        return lambda block: block

    def map(self, read: Callable[[T], R], tasks: Iterable[T], threads: int) -> Iterator[R]:
        """Run tasks that read blocks, near to where the blocks are."""
        return in_order(read, tasks, threads)

    def check_open(self) -> None:
        """Refuse to go on if the blocks are gone."""

    def __reduce__(self) -> tuple[Any, ...]:
        self.check_open()
        return _in_memory, ()  # blocks pickle their contents


MEMORY = Storage()


def _in_memory() -> Storage:
    return MEMORY


class Spill(Storage):
    """Keeps blocks on disk.

    Its files are private and have no name, so the system frees them however the process ends.
    """

    def __init__(self, budget: int, threads: int, folder: Any) -> None:
        self.budget, self._threads = budget, threads
        self.folder = tempfile.gettempdir() if folder is None else str(folder)
        self._files: weakref.WeakSet[_File] = weakref.WeakSet()
        self._latest: Callable[[], _File | None] = lambda: None
        self._closed = False
        if folder is not None:
            try:
                tempfile.TemporaryFile(dir=self.folder).close()
            except OSError as error:
                raise InputError(
                    f"`spill_dir` {self.folder} is unusable: {error.strerror}."
                ) from None

    def block_size(self, entry_bytes: int) -> int:
        # A merge holds one block of each run, and copies of them, on every thread.
        return min(BLOCK, max(1024, self.budget // (256 * self._threads * entry_bytes)))

    def keeper(self) -> Callable[[Block], Block]:
        self.check_open()
        # Runs share a file, or many groups would use up the files that a process may open.
        file = self._latest()
        if file is None or file.size > max(sum(f.size for f in self._files) // 8, SHARED_BYTES):
            file = _File(self.folder)
            self._files.add(file)
            self._latest = weakref.ref(file)
        return lambda block: block._replace(data=file.put(block.data.load()))

    def check_open(self) -> None:
        if self._closed:
            raise InputError(
                "This result was spilled to disk, and its RocAccumulator has closed. "
                "Read it, or save it, inside the `with` block."
            )

    def close(self) -> None:
        """Free the disk now."""
        self._closed = True
        for file in list(self._files):
            file.close()


class _File:
    """The blocks of some runs. It closes when the last of them is dropped."""

    def __init__(self, folder: str) -> None:
        self._folder, self._lock, self.size = folder, threading.Lock(), 0
        with self._explained():
            self._file = tempfile.TemporaryFile(dir=folder, prefix="fastmetrics-")  # noqa: SIM115
        self.close = weakref.finalize(self, _discard, self._file)

    def put(self, data: Sorted) -> "_Stored":
        arrays = [data.keys] if isinstance(data, Packed) else data
        with self._lock, self._explained():
            start = self._file.seek(self.size)
            for array in arrays:
                self.size += self._file.write(np.ascontiguousarray(array).data)
            self._file.flush()
        packing = (data.dtype, data.upper) if isinstance(data, Packed) else None
        dtypes = tuple(array.dtype for array in arrays)
        return _Stored(data.size, data.low, data.high, self, start, dtypes, packing)

    def get(self, start: int, arrays: list[Array]) -> None:
        with self._lock:
            self._file.seek(start)
            for array in arrays:
                if self._file.readinto(array.data) != array.nbytes:
                    raise OSError(f"A spill file in {self._folder} was cut short.")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SpillError(
                error.errno,
                f"Cannot spill scores to {self._folder}: {error.strerror}. Free some space there, "
                "name another folder in `spill_dir`, or raise `memory`.",
            ) from None


def _discard(file: Any) -> None:
    with contextlib.suppress(OSError):  # a full disk refuses the last, unwanted, bytes
        file.close()


class _Stored(NamedTuple):
    size: int
    low: Any
    high: Any
    file: _File
    start: int
    dtypes: tuple[np.dtype[Any], ...]
    packing: tuple[np.dtype[Any], bool] | None

    def load(self) -> Sorted:
        arrays = [np.empty(self.size, dtype) for dtype in self.dtypes]
        self.file.get(self.start, arrays)
        return Packed(arrays[0], *self.packing) if self.packing else Steps(*arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        data = self.load()
        return type(data), tuple(data)
