"""The files behind some paths, with their formats and their partition keys."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from .._errors import InputError
from .._files import refuse_repeats
from ._delimited import Delimited
from ._file import TableFile
from ._json_lines import JsonLines
from ._lines import COMPRESSIONS
from ._typed import Arrow, Parquet

_FORMATS: dict[str, type[TableFile]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), Delimited),
    **dict.fromkeys((".parquet", ".parq", ".pq"), Parquet),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), Arrow),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), JsonLines),
}
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# TIFF, GeoPackage and Shapefile.
_MAP_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"SQLite format 3\0", b"\0\0\x27\x0a")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Listed(NamedTuple):
    """A file, and the values that the folders above it stand for, as in day=2024-05-01."""

    path: str
    reader: type[TableFile]
    keys: dict[str, str]


def listed_files(paths: list[str]) -> list[Listed]:
    """Each file once."""
    if not paths:
        raise InputError("Give a table to read.")
    files = [file for path in paths for file in _files(path)]
    refuse_repeats(file.path for file in files)
    return files


def _files(given: str) -> Iterator[Listed]:
    path = Path(given)
    if given == "-":
        yield Listed(given, Delimited, {})
        return
    if not path.is_dir():
        yield Listed(given, _reader(path), _keys(path))
        return
    # Jobs leave markers such as _SUCCESS, and checksums, beside their parts.
    parts = [
        part
        for part in sorted(path.rglob("*"))
        if part.is_file() and not any(_is_hidden(name) for name in part.relative_to(path).parts)
    ]
    if not parts:
        raise InputError(f"{given} holds no files.")
    for part in parts:
        yield Listed(str(part), _reader(part), _keys(part))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _reader(path: Path) -> type[TableFile]:
    try:
        mark = b""
        if not (path.is_fifo() or path.is_char_device()):  # what is read from a pipe is gone
            with path.open("rb") as file:
                mark = file.read(16)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    suffix = (path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()
    if suffix in _WORKBOOKS or mark.startswith(_WORKBOOK_MARKS):
        raise InputError(
            f"{path} is a spreadsheet workbook or a zip archive. Save the sheet as CSV."
        )
    if mark.startswith(_MAP_MARKS):
        raise InputError(
            f"{path} is a raster or a vector file, but the other files or options are for tables. "
            "Points that go with a map come as a GeoPackage, Shapefile or GeoJSON, without `pred`."
        )
    return Parquet if mark.startswith(b"PAR1") else _FORMATS.get(suffix, Delimited)


def _keys(path: Path) -> dict[str, str]:
    folders = (re.fullmatch(r"([^=]+)=(.*)", name) for name in path.parent.parts)
    return {unquote(m[1]): "" if m[2] == _HIVE_NULL else unquote(m[2]) for m in folders if m}
