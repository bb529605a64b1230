"""Files by name: a local path, or an address such as s3://bucket/key that pyarrow can open."""

import contextlib
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import IO

import pyarrow as pa

from .._buckets import Address
from .._errors import InputError
from .._files import FileVersions, changed_error, path_of, split_sheet
from .._threads import in_order

_REQUESTS_AT_ONCE = 16
_VERSION_HEADERS = "etag", "last-modified", "generation"


def suffixes(name: str) -> list[str]:
    """The last two suffixes, in lower case, and empty where there are fewer."""
    return ["", "", *map(str.lower, path_of(name).suffixes)][-2:]


def open_file(name: str) -> pa.NativeFile:
    """Open a file for reading at any place."""
    if (address := Address.of(name)) is None:
        return pa.OSFile(name)
    system, path = address.resolved()
    return system.open_input_file(path)


def open_stream(name: str) -> IO[bytes]:
    """Open a file to read it in order. Python opens a local one, since Arrow cannot open a pipe."""
    return open_file(name) if Address.of(name) else Path(name).open("rb")


@contextlib.contextmanager
def explained(name: str, *, is_local: bool = False) -> Iterator[None]:
    """Name the input that Arrow cannot read."""
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        cause = "; it may be truncated or damaged" if is_local else ""
        raise InputError(f"Cannot read {name}{cause}: {error}") from None


class TableVersions:
    """The versions of some files and objects, noted before they are read."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        names = list(names)
        self._files = FileVersions(names)
        self._addresses = [split_sheet(name)[0] for name in names if Address.of(name)]
        self._noted = self._object_versions()

    @contextlib.contextmanager
    def unchanged(self) -> Iterator[None]:
        """Refuse changes after the block. A store is not asked again if the block failed."""
        with self._files.unchanged():
            yield
        current = self._object_versions()
        for address, before, after in zip(self._addresses, self._noted, current, strict=True):
            if before != after:
                raise changed_error(address)

    def _object_versions(self) -> list[Hashable]:
        return list(in_order(_object_version, self._addresses, _REQUESTS_AT_ONCE))


def _object_version(address: str) -> Hashable:
    """An object's size, the tag of its content and the time at which it was written."""
    with explained(address), open_file(address) as file:
        headers = {name.lower(): value for name, value in file.metadata().items()}
        return file.size(), *map(headers.get, _VERSION_HEADERS)
