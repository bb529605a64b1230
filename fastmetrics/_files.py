"""Find each input file once, and write an output whole or not at all."""

import contextlib
import errno
import os
import re
import stat
import sys
import time
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from . import _buckets
from ._buckets import Address
from ._errors import InputError, SpillError

StrPath: TypeAlias = str | os.PathLike[str]

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
DELIMITED_SUFFIXES = ".csv", ".tsv", ".tab"
PARQUET_SUFFIXES = ".parquet", ".geoparquet", ".parq", ".pq"
ARROW_SUFFIXES = ".arrow", ".arrows", ".feather", ".ipc"
JSON_LINES_SUFFIXES = ".jsonl", ".ndjson"
WORKBOOK_SUFFIXES = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
VECTOR_SUFFIXES = ".gpkg", ".shp", ".geojson", ".geojsonl", ".fgb", ".kml", ".gml"

_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+://|/vsi\w+/", re.IGNORECASE)
_DISK_FAILURES = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


@contextlib.contextmanager
def whole_file(path: StrPath) -> Iterator[Path]:
    """A new file to write, which takes the place of `path` only if the block succeeds.

    `path` may be an address in a bucket. A file that is replaced keeps who may read it, and a link
    keeps leading to it.
    """
    if address := Address.in_bucket(path):
        with _stand_in(address) as draft:
            yield draft
            _buckets.upload(draft, address)
        return
    with _draft_of(path) as (draft, target):
        yield draft
        _copy_access(target, draft)
        draft.replace(target)


def check_writable(path: StrPath) -> None:
    """Find out before the work starts whether its result could be written."""
    if address := Address.in_bucket(path):
        _buckets.object_size(address)  # which refuses a folder, and a bucket that is not there
        _buckets.upload(Path(os.devnull), address, is_trial=True)
        return
    with _draft_of(path):
        pass


@contextlib.contextmanager
def local_copy(path: StrPath) -> Iterator[str]:
    """The name of a local file, or of a download of an object. Errors name `path` all the same."""
    if (address := Address.in_bucket(path)) is None:
        _refuse_other_address(path, "read")
        yield os.fspath(path)
        return
    with _stand_in(address) as copy:
        _buckets.download(address, copy)
        try:
            yield str(copy)
        except InputError as error:
            raise InputError(str(error).replace(str(copy), str(path))) from None


def size_of(path: StrPath) -> int:
    """The bytes in a file or an object, or 0 if there is none."""
    if address := Address.in_bucket(path):
        return _buckets.object_size(address) or 0
    return Path(path).stat().st_size if Path(path).is_file() else 0


def is_absent(path: StrPath) -> bool:
    """Whether it is certain that nothing has this name. What cannot be reached is not absent."""
    if address := Address.in_bucket(path):
        return _buckets.object_size(address) is None
    try:
        Path(path).lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError) and not is_address(path)
    return False


def path_of(name: StrPath) -> Path:
    """A local path, or the path in an address."""
    return Path(address.path if (address := Address.of(str(name))) else name)


def is_address(path: StrPath) -> bool:
    """Whether a name is of a bucket, a server or one of GDAL's virtual files."""
    return bool(_ADDRESS.match(str(path)))


def split_sheet(path: StrPath) -> tuple[str, str | None]:
    """Split a name such as book.xlsx#Sheet2 into its file and its sheet, if it has one."""
    chosen = re.fullmatch(r"(.+?\.(?:xls[xmb]?|ods))#([^/]+)", str(path), re.IGNORECASE)
    return (chosen[1], chosen[2]) if chosen and not os.path.lexists(path) else (str(path), None)


def identity(path: StrPath) -> Hashable:
    """A key that all names of one file share."""
    if address := Address.in_bucket(path):
        return address.place
    try:
        status = Path(split_sheet(path)[0]).stat()
    except (OSError, ValueError):
        return Path(str(path).replace("\0", "")).absolute()
    return status.st_dev, status.st_ino


class FileVersions:
    """The versions of local inputs, noted before they are opened, to tell later if one changed.

    A path that names no local file, such as an address, has no version and never changes.
    """

    def __init__(self, paths: Iterable[StrPath] = ()) -> None:
        self._versions: dict[str, Hashable] = {}
        self.note(paths)

    def note(self, paths: Iterable[StrPath]) -> None:
        """Add files that are about to be opened. A file keeps the version that was noted first."""
        for path in paths:
            file = split_sheet(path)[0]
            if file not in self._versions:
                self._versions[file] = _version(file)

    def refuse_changes(self) -> None:
        """Raise InputError if a file has been replaced, written to or removed."""
        for file, version in self._versions.items():
            if version is not None and _version(file) != version:
                raise changed_error(file) from None

    @contextlib.contextmanager
    def unchanged(self) -> Iterator[None]:
        """Refuse changes after the block, also in place of an error that they may have caused."""
        try:
            yield
        except Exception:
            self.refuse_changes()
            raise
        self.refuse_changes()


def changed_error(name: str) -> InputError:
    """The error for an input that was not the same from the start of a job to its end."""
    return InputError(
        f"{name} changed while it was read, so the result could mix two versions of it. Run the "
        "job again, on a copy if the file is still being written."
    )


class FrameName(str):
    """What a pandas frame is called where a file's path would stand. It carries the frame."""

    frame: Any

    @classmethod
    def of(cls, frame: object, content: str) -> "FrameName":
        """The name of a frame that holds some `content`, such as "points"."""
        name = cls(f"the frame of {content}")
        name.frame = frame
        return name

    @property
    def has_geometry(self) -> bool:
        """Whether it is a GeoPandas frame with an active geometry."""
        return getattr(self.frame, "active_geometry_name", None) is not None


def as_path(given: object) -> str:
    """A file's name. Data in its place is refused, since its printed form would pass for one."""
    holds_data = ("__array__", "__arrow_c_stream__", "__dask_graph__", "__len__")
    if not isinstance(given, str) and any(hasattr(type(given), mark) for mark in holds_data):
        raise InputError(
            f"A file's path is needed, not this {type(given).__name__}. For an array, or the "
            "columns of a data frame, use fastmetrics.confusion or fastmetrics.roc."
        )
    return str(given)


def files_below(folder: Path, passed_over: Callable[[Path], bool]) -> list[Path]:
    """The files in a folder and its subfolders, linked ones too, in the order of their paths.

    What cannot be listed is an error, where `Path.rglob` would leave it out in silence.
    """
    seen: dict[Hashable, Path] = {}

    def walk(path: Path) -> Iterator[Path]:
        try:
            if not stat.S_ISDIR(path.stat().st_mode):  # which fails for a link that leads nowhere
                yield path
                return
            if (first := seen.setdefault(identity(path), path)) != path:
                raise InputError(
                    f"{path} and {first} are one folder, through a link, so its samples would be "
                    "counted twice."
                )
            entries = [entry for entry in path.iterdir() if not passed_over(entry)]
        except OSError as error:
            link = ", which is a link" if path.is_symlink() else ""
            raise InputError(f"Cannot read {path}{link}: {error.strerror}.") from None
        for entry in sorted(entries, key=lambda entry: entry.name):
            yield from walk(entry)

    return list(walk(folder))


def refuse_repeats(paths: Iterable[StrPath]) -> None:
    """Refuse an input that is given twice. A workbook may be, for different sheets."""
    seen: dict[Hashable, set[str]] = {}
    for path in paths:
        sheets = seen.setdefault(identity(path), set())
        sheet = split_sheet(path)[1] or ""
        if sheets and (not sheet or sheets & {"", sheet.casefold()}):
            raise InputError(f"{path} is given twice, which would count its samples twice.")
        sheets.add(sheet.casefold())


def _version(file: str) -> Hashable:
    """What differs once a file is replaced or written to. None for a pipe, a folder or no file."""
    try:
        link = os.lstat(file)  # making a Path takes longer, and a mosaic has thousands of files
        target = Path(file).stat() if stat.S_ISLNK(link.st_mode) else link
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(target.st_mode):
        return None
    # A writer can set the time of modification back, but not ctime. The link's own ctime shows
    # that it was pointed elsewhere and back.
    times = target.st_mtime_ns, target.st_ctime_ns, link.st_ctime_ns
    return target.st_ino, target.st_size, times


def _refuse_other_address(path: StrPath, verb: str) -> None:
    if is_address(path):
        raise InputError(
            f"Cannot {verb} {path}, which is an address outside a bucket. Name a local file, or "
            "an object such as s3://bucket/name."
        )


@contextlib.contextmanager
def _stand_in(address: Address) -> Iterator[Path]:
    """A private, temporary name with the suffix of an object."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="fastmetrics-") as folder:
        yield Path(folder, f"object{Path(address.path).suffix}")


@contextlib.contextmanager
def _draft_of(path: StrPath) -> Iterator[tuple[Path, Path]]:
    """A draft, and the file that `path` leads to. A failure of the disk names `path`."""
    _refuse_other_address(path, "write")
    target, draft = Path(os.path.realpath(path)), None
    try:
        with contextlib.suppress(FileNotFoundError):
            if not stat.S_ISREG(target.stat().st_mode):
                raise InputError(f"Cannot write {path}: it is a folder or a device, not a file.")
        # Writers tell the format by the suffix, and a link's target may have another.
        with _new_draft(target, Path(path).suffix) as draft:
            yield draft, target
    except OSError as error:
        if error.errno in _DISK_FAILURES and not isinstance(error, SpillError):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from None
        if draft is None:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None
        if error.errno is None:  # GDAL gives neither a cause nor a name
            raise OSError(errno.EIO, f"Cannot write {path}: {error.__cause__ or error}") from None
        raise


_PREFIX, _LOCK = ".fastmetrics-", ".lock"
_DAY = 86_400
_ACL = "system.posix_acl_access"

_unfinished: set[Path] = set()
"""The locks of this process's drafts."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unfinished.clear)


@contextlib.contextmanager
def _new_draft(target: Path, suffix: str) -> Iterator[Path]:
    """An empty file beside `target`, which is removed when the block ends.

    It is private if `target` exists. A lock beside it tells other jobs that its writer is alive.
    The draft itself is not locked, since an SMB share would then refuse to have it written.
    """
    family = f"{_PREFIX}{zlib.crc32(os.fsencode(target.name)):08x}-"
    _remove_abandoned(target.parent, family)
    lock = target.with_name(family + os.urandom(6).hex() + _LOCK)
    draft = lock.with_name(f"{lock.stem}-draft{suffix}")
    _unfinished.add(lock)
    try:
        descriptor = os.open(lock, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            _try_to_lock(descriptor)
            draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
            yield draft
        finally:
            os.close(descriptor)
    finally:
        for path in draft, lock:
            with contextlib.suppress(OSError):
                path.unlink()
        _unfinished.discard(lock)


def _copy_access(target: Path, draft: Path) -> None:
    """Give a draft the owner, group, mode and access list of the file that it will replace."""
    try:
        earlier = target.stat()
    except FileNotFoundError:
        return
    mode = stat.S_IMODE(earlier.st_mode)
    if sys.platform != "win32":
        for owner, group in (-1, earlier.st_gid), (earlier.st_uid, -1):
            with contextlib.suppress(OSError):  # only root may give a file away
                os.chown(draft, owner, group)
        if draft.stat().st_gid != earlier.st_gid:  # another group gets no more than everybody
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # the folder's default list, which `target` may lack
            os.removexattr(draft, _ACL)
        with contextlib.suppress(OSError):
            os.setxattr(draft, _ACL, os.getxattr(target, _ACL))
    with contextlib.suppress(OSError):  # some file systems have no modes
        draft.chmod(mode)


def discard_unfinished() -> None:
    """Remove this process's drafts, for an exit that cannot wait for their writers."""
    for lock in list(_unfinished):
        with contextlib.suppress(OSError):
            _remove(lock)


def _remove_abandoned(folder: Path, family: str) -> None:
    """Remove the drafts of jobs that were killed.

    Those of other outputs wait a day, since a network disk may not show another machine's locks.
    """
    try:
        names = [name for name in os.listdir(folder) if name.startswith(_PREFIX)]  # noqa: PTH208
    except OSError:  # a folder may take files without showing them
        return
    for lock in (folder / name for name in names if name.endswith(_LOCK)):
        with contextlib.suppress(OSError), lock.open("r+b") as file:
            is_due = lock.name.startswith(family) or time.time() - lock.stat().st_mtime > _DAY
            if is_due and _try_to_lock(file.fileno()):
                _remove(lock)


def _remove(lock: Path) -> None:
    """Remove a draft, whatever a library wrote beside it, and last its lock."""
    for path in lock.parent.glob(f"{lock.stem}-*"):
        path.unlink(missing_ok=True)
    lock.unlink(missing_ok=True)


def _try_to_lock(descriptor: int) -> bool:
    """Lock an open file until it closes. False if it is locked, or the system has no such locks."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
