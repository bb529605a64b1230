"""A memory budget, and files that vanish with the process for what does not fit in it."""

import contextlib
import copy
import os
import re
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import IO

import numpy as np

from fastmetrics_kernels.jit import Array

from .._container import memory_limit
from .._errors import InputError, SpillError, quoted
from .._files import StrPath

DEFAULT_MEMORY = "1GB"
MIN_MEMORY = 1000
LIBRARIES = 200_000_000
"""About how many bytes Python and its libraries take beside the budget."""
SHARED_BYTES = 1 << 26
"""A file takes further writers until it has this size, or an eighth of all that is spilled."""


def default_memory(most: str | None = None) -> int:
    """A budget in bytes: `most`, or half of what a container leaves beside the libraries."""
    budget, limit = parse_memory(most or DEFAULT_MEMORY), memory_limit()
    return budget if limit is None else min(budget, max((limit - LIBRARIES) // 2, limit // 16))


def parse_memory(memory: int | float | str | None) -> int:
    """A budget in bytes, from a number or from text such as "512MB" or "2 GiB"."""
    if memory is None:
        return default_memory()
    text = str(memory)
    match = re.fullmatch(r"\s*(\d{1,19}\.?\d*(?:e\+?1?\d)?)\s*(?:([kmgt])(i?))?b?\s*", text.lower())
    if match:
        number, prefix, binary = match.groups()
        size = float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " ")
    if not match or size < MIN_MEMORY:
        raise InputError(f'`memory` is {quoted(memory)}; give a size of 1kB or more, like "512MB".')
    return int(size)


class Scratch:
    """Its files are private and have no name, so the system frees them however the process ends."""

    def __init__(self, memory: int | str | None = None, folder: StrPath | None = None) -> None:
        self.budget = parse_memory(memory)
        self.users = 1
        """Among how many passes over the same samples the whole budget is shared."""
        self.closed = False
        self._folder = None if folder is None else str(folder)
        self._files: weakref.WeakSet[ScratchFile] = weakref.WeakSet()
        self._latest: Callable[[], ScratchFile | None] = lambda: None
        if folder is not None:
            try:
                tempfile.TemporaryFile(dir=self._folder).close()
            except OSError as error:
                raise InputError(f"`spill_dir` {folder} is unusable: {error.strerror}.") from None

    def share(self, users: int) -> "Scratch":
        """An equal part of the budget for each of so many, with the same files."""
        part = copy.copy(self)
        part.budget, part.users = self.budget // users, users
        return part

    def file(self) -> "ScratchFile":
        """A file to write. It is shared, or many groups would use up what a process may open."""
        file = self._latest()
        most = max(sum(f.size for f in self._files) // 8, SHARED_BYTES)
        if file is None or file.size > most or file.writer != os.getpid():
            # Only now, since a job that never spills needs no temporary folder with room in it.
            file = ScratchFile(self._folder or tempfile.gettempdir())
            self._files.add(file)
            self._latest = weakref.ref(file)
        return file

    def close(self) -> None:
        """Free the disk now."""
        self.closed = True
        for file in list(self._files):
            file.close()


class ScratchFile:
    """Takes arrays from any thread. It closes when nothing refers to it any more.

    Forked processes share its position. So only its `writer` adds to it, and reads do not seek.
    """

    def __init__(self, folder: str) -> None:
        self._folder, self._lock, self.size = folder, threading.Lock(), 0
        self.writer = os.getpid()
        with self._explained():
            self._file = tempfile.TemporaryFile(buffering=0, dir=folder, prefix="fastmetrics-")  # noqa: SIM115
        self.close = weakref.finalize(self, _discard, self._file)

    def put(self, arrays: Iterable[Array]) -> int:
        """Write arrays end to end. Returns where they start."""
        assert self.writer == os.getpid()
        with self._lock, self._explained():
            start = self._file.seek(self.size)
            for array in arrays:
                unwritten = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
                while unwritten:
                    written = self._file.write(unwritten)
                    unwritten = unwritten[written:]
                    self.size += written
        return start

    def get(self, start: int, arrays: list[Array]) -> None:
        """Fill flat arrays with what `put` wrote."""
        for array in arrays:
            unfilled = array.view(np.uint8).data
            while unfilled:
                if not (filled := self._read(start, unfilled)):
                    raise OSError(f"A spill file in {self._folder} was cut short.")
                unfilled = unfilled[filled:]
                start += filled

    def _read(self, start: int, buffer: memoryview) -> int:
        if hasattr(os, "preadv"):
            return os.preadv(self._file.fileno(), [buffer], start)
        with self._lock:  # on Windows, which has no forks
            self._file.seek(start)
            return self._file.readinto(buffer)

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


def _discard(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # a network disk may refuse the last, unwanted, bytes
        file.close()
