"""Objects in buckets, which pyarrow reads and writes. It is imported only when one is named."""

import contextlib
import functools
import os
import re
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from ._errors import InputError, require_extra, warn, without_secrets

if TYPE_CHECKING:
    from pyarrow.fs import FileInfo, FileSystem

_ADDRESS = r"(?s)([a-z][a-z0-9+]+://(?:[^/:@]*:(?!\d+/)[^@]*@)?[^/?]*)([^?]*)(.*)"
_BUCKETS = "s3://", "gs://", "gcs://", "abfs://", "abfss://"
_GIVING_UP: dict[str, dict[str, object]] = {
    "s3": {"connect_timeout": 6, "request_timeout": 6},  # for each of the constructor's three tries
    "gcs": {"retry_time_limit": timedelta(seconds=20)},
}
"""Without these, Arrow asks a silent server again and again for minutes."""
_PIECE_BYTES = 1 << 26


class Address(NamedTuple):
    """As in s3://bucket, /folder/file and ?region=eu-west-1. The path is taken as it is typed."""

    root: str
    path: str
    query: str

    @classmethod
    def of(cls, name: str) -> Self | None:
        """The parts of an address. None for a local path."""
        match = re.fullmatch(_ADDRESS, name)
        return cls(match[1], match[2].rstrip("/"), match[3]) if match else None

    @classmethod
    def in_bucket(cls, name: object) -> Self | None:
        """The parts of an address in a bucket. None for any other name."""
        return cls.of(str(name)) if str(name).startswith(_BUCKETS) else None

    def __str__(self) -> str:
        return self.root + self.path + self.query

    @property
    def place(self) -> str:
        """The object's name, without the keys and options with which it is reached."""
        return re.sub(r"://[^/:@]*:[^@]*@", "://", self.root) + self.path

    def below(self, path: object) -> Self:
        """Something in this folder."""
        return self._replace(path=f"{self.path}/{path}")

    def resolved(self) -> tuple["FileSystem", str]:
        """The file system, and the path in it."""
        system, top = file_system(self.root + self.query)
        return system, top.rstrip("/") + self.path

    def kind(self) -> str:
        """File, Directory or NotFound."""
        system, path = self.resolved()
        return str(system.get_file_info(path).type.name)

    def files(self, *, recursive: bool) -> list[str]:
        """The paths from this folder to its files, in order."""
        from pyarrow.fs import FileSelector

        system, path = self.resolved()
        entries = system.get_file_info(FileSelector(path, True, recursive))
        return sorted(entry.path[len(path) + 1 :] for entry in entries if entry.is_file)


@functools.cache
def file_system(uri: str) -> tuple["FileSystem", str]:
    """Each process finds its own credentials, so none from the environment go to a cluster."""
    import pyarrow.fs

    system, path = pyarrow.fs.FileSystem.from_uri(uri)
    if limits := _GIVING_UP.get(system.type_name):
        # An address cannot state these. Pickling is the one way to read what it has stated.
        rebuild, (settings,) = system.__reduce__()
        system = rebuild(settings | limits)
    return system, path


def object_size(address: Address) -> int | None:
    """An object's bytes. None only if its bucket answers that it has nothing of that name."""
    with _reaching(address, InputError, "Cannot reach") as (system, path):
        entry: FileInfo = system.get_file_info(path)
        is_absent = entry.type.name == "NotFound"
        has_bucket = not is_absent or address._replace(path="").kind() != "NotFound"
    if not has_bucket:
        raise InputError(f"Cannot reach {address}: there is no such bucket.")
    if not (is_absent or entry.is_file):
        raise InputError(f"{address} is a folder, not a file.")
    return None if is_absent else int(entry.size)


def download(address: Address, copy: Path) -> None:
    """Write an object to a local file."""
    if object_size(address) is None:
        raise InputError(f"Cannot read {address}: there is no such file.")
    with copy.open("wb") as file:
        file.writelines(_pieces(address))


def _pieces(address: Address) -> Iterator[bytes]:
    with (
        _reaching(address, InputError, "Cannot read") as (system, path),
        system.open_input_file(path) as stream,
    ):
        yield from iter(lambda: stream.read(_PIECE_BYTES), b"")


def upload(local: Path, address: Address, *, is_trial: bool = False) -> None:
    """Replace an object by a local file, whole or not at all. A trial leaves the object alone.

    Arrow completes an upload even if it was interrupted, so the file goes to a hidden draft
    beside the object. The store then copies that in one step.
    """
    import mimetypes

    content_type = mimetypes.guess_type(local)[0] or "application/octet-stream"
    with _reaching(address, OSError, "Cannot write") as (system, path):
        draft = f"{path.rpartition('/')[0]}/.fastmetrics-{os.urandom(6).hex()}-draft"
        stream = system.open_output_stream(draft, None, metadata={"Content-Type": content_type})
        try:
            with stream, local.open("rb") as file:
                for piece in iter(lambda: file.read(_PIECE_BYTES), b""):
                    stream.write(piece)
                    stream.flush()  # or pieces would wait in memory for a slow line
            if not is_trial:
                system.copy_file(draft, path)
        except BaseException:
            with contextlib.suppress(OSError):
                system.delete_file(draft)
            raise
        try:
            system.delete_file(draft)
        except OSError as error:
            warn(f"The draft {draft} stays in its bucket, since it cannot be deleted: {error}")


@contextlib.contextmanager
def _reaching(
    address: Address, failure: type[Exception], words: str
) -> Iterator[tuple["FileSystem", str]]:
    """An object's file system and path. What goes wrong with them is raised as a `failure`."""
    require_extra("table")
    from pyarrow import ArrowException

    file_system.cache_clear()  # the environment may have changed since the last job
    try:
        yield address.resolved()
    except (ArrowException, OSError) as error:
        raise failure(without_secrets(f"{words} {address}: {error}")) from None
