"""Find each input file once, and write an output whole or not at all."""

import contextlib
import os
import re
import secrets
from collections.abc import Callable, Hashable, Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from ._errors import InputError

StrPath: TypeAlias = str | os.PathLike[str]

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
DELIMITED_SUFFIXES = ".csv", ".tsv", ".tab"
PARQUET_SUFFIXES = ".parquet", ".geoparquet", ".parq", ".pq"
ARROW_SUFFIXES = ".arrow", ".arrows", ".feather", ".ipc"
JSON_LINES_SUFFIXES = ".jsonl", ".ndjson"
WORKBOOK_SUFFIXES = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
VECTOR_SUFFIXES = ".gpkg", ".shp", ".geojson", ".geojsonl", ".fgb", ".kml", ".gml"


@contextlib.contextmanager
def whole_file(path: StrPath) -> Iterator[Path]:
    """A new file to write, which takes the place of `path` only if the block succeeds."""
    draft = _new_draft(target := Path(path).resolve())
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def check_writable(path: StrPath) -> None:
    """Find out before the work starts whether its result could be written."""
    _new_draft(Path(path).resolve()).unlink()


def split_sheet(path: StrPath) -> tuple[str, str | None]:
    """A file, and the sheet that is chosen as in book.xlsx#Sheet2."""
    chosen = re.fullmatch(r"(.+?\.(?:xls[xmb]?|ods))#([^/]+)", str(path), re.IGNORECASE)
    return (chosen[1], chosen[2]) if chosen and not os.path.lexists(path) else (str(path), None)


def identity(path: StrPath) -> Hashable:
    """The same for every name of one file."""
    try:
        status = Path(split_sheet(path)[0]).stat()
    except (OSError, ValueError):
        return Path(str(path).replace("\0", "")).absolute()
    return status.st_dev, status.st_ino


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
            path.stat()  # fails for a link that leads nowhere
            if not path.is_dir():
                yield path
                return
            if (first := seen.setdefault(identity(path), path)) != path:
                raise InputError(
                    f"{path} and {first} are one folder, through a link, so its samples would be "
                    "counted twice."
                )
            entries = sorted(entry for entry in path.iterdir() if not passed_over(entry))
        except OSError as error:
            link = ", which is a link" if path.is_symlink() else ""
            raise InputError(f"Cannot read {path}{link}: {error.strerror}.") from None
        for entry in entries:
            yield from walk(entry)

    return list(walk(folder))


def refuse_repeats(paths: Iterable[StrPath]) -> None:
    """Refuse an input that is given twice. A workbook may be, for different sheets."""
    seen: dict[Hashable, set[str]] = {}
    for path in paths:
        sheets, sheet = seen.setdefault(identity(path), set()), split_sheet(path)[1] or ""
        if sheets and (not sheet or sheets & {"", sheet.casefold()}):
            raise InputError(f"{path} is given twice, which would count its samples twice.")
        sheets.add(sheet.casefold())


def _new_draft(target: Path) -> Path:
    draft = target.parent / f".{target.stem[:50]}-{secrets.token_hex(4)}{target.suffix}"
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {target}: it is a folder or a device, not a file.")
        draft.touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from None
    return draft
