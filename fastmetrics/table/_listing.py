"""The files behind some paths, with their formats and their partition keys."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from .._errors import InputError
from .._files import files_below, refuse_repeats, split_sheet
from .._inputs.sheets import WORKBOOK_MARKS
from ._delimited import Delimited
from ._format import TableFile
from ._json_lines import JsonLines
from ._lines import COMPRESSIONS
from ._logs import refuse_logged, warn_of_logged
from ._typed import Arrow, Parquet
from ._workbook import Workbook

_FORMATS: dict[str, type[TableFile]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), Delimited),
    **dict.fromkeys((".parquet", ".parq", ".pq"), Parquet),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), Arrow),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), JsonLines),
}
# TIFF, GeoPackage and Shapefile.
_MAP_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"SQLite format 3\0", b"\0\0\x27\x0a")
_TYPED_MARKS = {b"PAR1": Parquet, b"ARROW1\0\0": Arrow, b"\xff\xff\xff\xff": Arrow}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Listed(NamedTuple):
    """A file, and the values that the folders above it stand for, as in day=2024-05-01."""

    path: str
    reader: type[TableFile]
    keys: dict[str, str]
    """Of the folders below the path that was given."""
    outer_keys: dict[str, str]
    """Of the folders in that path, whose names may have nothing to do with the table."""


def listed_files(paths: list[str]) -> list[Listed]:
    """Each file once."""
    if not paths:
        raise InputError("Give a table to read.")
    files = [file for path in paths for file in _files(path)]
    refuse_repeats(file.path for file in files)
    warn_of_logged(Path(path) for path in paths if Path(path).is_file())
    return files


def _files(given: str) -> Iterator[Listed]:
    path = Path(split_sheet(given)[0])
    if given == "-":
        yield Listed(given, Delimited, {}, {})
    elif not path.is_dir():
        # A pipe cannot be read once more to see which columns it lacks.
        yield Listed(given, _reader(path), {}, _keys(path.parent) if path.is_file() else {})
    else:
        parts = files_below(path, _is_hidden)
        refuse_logged([path, *(part.parent for part in parts)])
        if not parts:
            raise InputError(f"{given} holds no files.")
        for part in parts:
            yield Listed(
                str(part), _reader(part), _keys(part.parent.relative_to(path)), _keys(path)
            )


def _is_hidden(path: Path) -> bool:
    """Jobs leave markers such as _SUCCESS and checksums, and Excel leaves locks."""
    return path.name.startswith((".", "~$")) or (path.name.startswith("_") and "=" not in path.name)


def _reader(path: Path) -> type[TableFile]:
    try:
        mark, is_pipe = b"", path.is_fifo() or path.is_char_device()
        if not is_pipe:  # what is read from a pipe is gone
            with path.open("rb") as file:
                mark = file.read(16)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    suffix = (path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()
    if mark.startswith(WORKBOOK_MARKS):
        return Workbook
    if mark.startswith(_MAP_MARKS):
        raise InputError(
            f"{path} is a raster or a vector file, but the other files or options are for tables. "
            "Points that go with a map come as a GeoPackage, Shapefile or GeoJSON, without `pred`."
        )
    by_mark = (reader for start, reader in _TYPED_MARKS.items() if mark.startswith(start))
    reader = next(by_mark, _FORMATS.get(suffix, Delimited))
    if is_pipe and reader is not Delimited:
        raise InputError(f"{path} is a pipe, from which only CSV can be read. Save it as a file.")
    return reader


def _keys(folder: Path) -> dict[str, str]:
    names = Path(os.path.normpath(folder)).parts
    folders = (re.fullmatch(r"([^=]+)=(.*)", name) for name in names)
    return {unquote(m[1]): "" if m[2] == _HIVE_NULL else unquote(m[2]) for m in folders if m}
