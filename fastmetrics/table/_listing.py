"""The files behind some paths, with their formats and the columns that their folders supply."""

import contextlib
import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from .._buckets import Address, file_system
from .._errors import InputError, quoted
from .._files import (
    ARROW_SUFFIXES,
    COMPRESSIONS,
    DELIMITED_SUFFIXES,
    JSON_LINES_SUFFIXES,
    PARQUET_SUFFIXES,
    VECTOR_SUFFIXES,
    files_below,
    path_of,
    refuse_repeats,
    split_sheet,
)
from .._inputs.column import Column
from .._inputs.containers import is_instance, objects
from .._inputs.text import matching_names, parse_label
from .._small_tables.sheets import WORKBOOK_MARKS
from . import _cells
from ._as_csv import VectorFields, Workbook
from ._csv.delimited import Delimited
from ._format import Dialect, Reader, TableFile, Wanted
from ._ids import id_column
from ._json_lines import JsonLines
from ._logs import Scan, delta_parts, is_delta, refuse_logged, refuse_stale, suspects
from ._parquet import Parquet
from ._storage import explained, open_stream, suffixes
from ._typed import Arrow, Orc, Stream

_FORMATS: dict[str, type[TableFile]] = {
    **dict.fromkeys((*DELIMITED_SUFFIXES, ".txt"), Delimited),
    **dict.fromkeys(PARQUET_SUFFIXES, Parquet),
    **dict.fromkeys(ARROW_SUFFIXES, Arrow),
    ".orc": Orc,
    **dict.fromkeys((*JSON_LINES_SUFFIXES, ".json"), JsonLines),
}
_TIFF_MARKS = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
_TYPED_MARKS = {b"PAR1": Parquet, b"ARROW1\0\0": Arrow, b"\xff\xff\xff\xff": Arrow}
_UNREAD_MARKS = {
    b"Obj\x01": "an Avro file",
    b"SQLite format 3\0": "an SQLite database",
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "a NumPy file",
    b"<stata_dta>": "a Stata file",
    b"$FL2@": "an SPSS file",
}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Listed(NamedTuple):
    """A file, and the values that the folders above it stand for, as in day=2024-05-01."""

    path: str
    reader: Reader
    keys: dict[str, str]
    """Of the folders below the path that was given."""
    outer_keys: dict[str, str]
    """Of the folders in that path, whose names may have nothing to do with the table."""
    may_change: bool = True
    """False for a frame, and for the files of a Delta Lake table, which are never rewritten."""

    @property
    def is_read_once(self) -> bool:
        """Whether this is a pipe, whose header cannot be looked at ahead of its rows."""
        return self.path == "-" or _is_pipe(self.path)


def listed_files(tables: Sequence[object], role: str = "") -> list[Listed]:
    """Each file once. A table is a path, an address, or data with an Arrow stream.

    `role` starts the name of such data, which has none of its own.
    """
    if not tables:
        raise InputError("Give a table to read.")
    file_system.cache_clear()  # the environment may have changed since the last job
    names = [given.removeprefix("file://") for given in tables if isinstance(given, str)]
    streams = [given for given in tables if not isinstance(given, str)]
    if len(set(map(id, streams))) < len(streams):
        raise InputError("A table is given twice, which would count its samples twice.")
    is_folder = {name: _is_folder(_place(name)) for name in names}
    files = [file for name in names for file in (_parts if is_folder[name] else _file)(name)]
    refuse_repeats(file.path for file in files)
    refuse_stale([_place(name) for name in names if not is_folder[name]])
    return files + [_stream(data, role) for data in streams]


def _stream(data: object, role: str) -> Listed:
    reader = Scan if is_instance(data, "deltalake", "DeltaTable") else Stream
    name = f"<{role}{type(data).__name__}>"
    return Listed(name, functools.partial(reader, data), {}, {}, may_change=False)


def _place(given: str) -> Path | Address:
    name = split_sheet(given)[0]
    return Address.of(name) or Path(name)


def _file(given: str) -> list[Listed]:
    if given == "-":
        return [Listed(given, Delimited, {}, {})]
    name = split_sheet(given)[0]
    # A pipe cannot be read once more to see which columns it lacks.
    return [
        Listed(
            given,
            _reader(name),
            {},
            {} if _is_pipe(name) else _partition_keys(path_of(name).parent),
        )
    ]


def _parts(given: str) -> list[Listed]:
    if is_delta(folder := _place(given)):
        return [
            Listed(part, reader, {}, {}, may_change=False) for part, reader in delta_parts(given)
        ]
    parts = _local_parts(folder) if isinstance(folder, Path) else _remote_parts(folder)
    if not parts:
        raise InputError(f"{given} holds no files.")
    outer = _partition_keys(path_of(given))
    return [
        Listed(part, _reader(part), _partition_keys(below.parent), outer)
        for part, below in parts.items()
    ]


def _is_folder(place: Path | Address) -> bool:
    if isinstance(place, Path):
        return place.is_dir()
    with explained(str(place)):
        if (kind := place.kind()) == "NotFound":
            raise InputError(f"Cannot read {place}: there is no such bucket, folder or file.")
    return kind == "Directory"


def _local_parts(folder: Path) -> dict[str, Path]:
    """Each file's name, and its path from the folder."""
    parts = files_below(folder, lambda path: _is_hidden(path.name))
    refuse_logged([folder, *(part.parent for part in parts)])
    return {str(part): part.relative_to(folder) for part in parts}


def _remote_parts(folder: Address) -> dict[str, Path]:
    with explained(str(folder)):
        paths = folder.files(recursive=True)
    refuse_logged([folder, *suspects(folder, paths)])
    shown = (path for path in paths if not any(map(_is_hidden, path.split("/"))))
    return {str(folder.below(path)): Path(path) for path in shown}


def _is_hidden(name: str) -> bool:
    """Jobs leave markers such as _SUCCESS and checksums, and Excel leaves locks."""
    is_marker = (name.startswith("_") and "=" not in name) or name.endswith("_$folder$")
    return is_marker or name.startswith((".", "~$"))


def _is_pipe(name: str) -> bool:
    with contextlib.suppress(OSError):
        return Path(name).is_fifo() or Path(name).is_char_device()
    return False


def _reader(name: str) -> Reader:
    inner, last = suffixes(name)
    by_suffix, is_pipe = _FORMATS.get(inner if last in COMPRESSIONS else last), _is_pipe(name)
    if last in VECTOR_SUFFIXES:
        return VectorFields
    if by_suffix and Address.of(name):  # a look at each of many parts would be slow
        return by_suffix
    mark = b"" if is_pipe else _mark(name)  # what is read from a pipe is gone
    if mark.startswith(WORKBOOK_MARKS):
        return Workbook
    if mark.startswith(_TIFF_MARKS):
        raise InputError(
            f"{name} is a raster, but the other files or options are for tables. For points on a "
            "map, give the points and then the map, without `pred` or `score`."
        )
    for start, kind in _UNREAD_MARKS.items():
        if mark.startswith(start):
            raise InputError(
                f"{name} is {kind}, which cannot be read. Export it to Parquet or CSV."
            )
    by_mark = (reader for start, reader in _TYPED_MARKS.items() if mark.startswith(start))
    reader = next(by_mark, by_suffix or Delimited)
    if is_pipe and reader is not Delimited:
        raise InputError(f"{name} is a pipe, from which only CSV can be read. Save it as a file.")
    return reader


def _mark(name: str) -> bytes:
    try:
        with open_stream(name) as file:
            return file.read(16)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None


def _partition_keys(folder: Path) -> dict[str, str]:
    names = Path(os.path.normpath(folder)).parts
    folders = (re.fullmatch(r"([^=]+)=(.*)", name) for name in names)
    return {unquote(m[1]): "" if m[2] == _HIVE_NULL else unquote(m[2]) for m in folders if m}


class Part:
    """A folder such as day=5 supplies a column. One in the given path only fills a gap."""

    def __init__(self, listed: Listed, wanted: list[Wanted], dialect: Dialect) -> None:
        self._wanted = wanted
        inner, outer = (
            _folder_values(listed.keys, wanted),
            _folder_values(listed.outer_keys, wanted),
        )
        # A partition is its group, whatever the file stores under that name.
        grouped = {i for i in inner if wanted[i].is_key}
        stored: set[int] = set()
        if unsure := (outer | inner).keys() - grouped:
            sought = [column for i, column in enumerate(wanted) if i not in grouped]
            names = listed.reader(listed.path, sought, dialect).column_names()
            places = matching_names((name for name, _ in wanted), names)
            stored = {i for i in unsure if places[i]}
        self.constants = {i: text for i, text in (outer | inner).items() if i not in stored}
        """The text that a folder supplies, by the position of its column among those wanted."""
        self._repeated = {i: text for i, text in inner.items() if i in stored}
        in_file = [column for i, column in enumerate(wanted) if i not in self.constants]
        if not in_file:
            raise InputError(f"Every column that is named is a folder of {listed.path}, not in it.")
        self.file = listed.reader(listed.path, in_file, dialect)

    @property
    def has_columns(self) -> bool:
        """False for the empty file of JSON Lines that an empty partition leaves."""
        return self.file.is_text or bool(self.file.column_names())

    def type_of(self, position: int) -> pa.DataType:
        """The type of a wanted column. A folder supplies text."""
        if position in self.constants:
            return pa.string()
        return self.file.type_of(self._wanted[position].name)

    def completed(self, columns: list[Column]) -> list[Column]:
        """All wanted columns, given some rows of the file's."""
        for i in sorted(self.constants):
            (name, use), text = self._wanted[i], self.constants[i]
            codes = np.zeros(min(column.values.size for column in columns), np.uint8)
            constant = Column(f"the folder {name}={text}", codes, objects([text]))
            if use == "id":
                columns.insert(i, id_column(constant, pa.repeat(text, codes.size)))
            else:
                columns.insert(i, _cells.words(constant, use, self.file.dialect))
        for i, text in self._repeated.items():
            _refuse_disagreement(columns[i], f"{self._wanted[i].name}={text}", text)
        return columns


def _folder_values(keys: dict[str, str], wanted: list[Wanted]) -> dict[int, str]:
    matches = matching_names((name for name, _ in wanted), list(keys)) if keys else []
    return {i: list(keys.values())[places[-1]] for i, places in enumerate(matches) if places}


def _refuse_disagreement(column: Column, folder: str, text: str) -> None:
    missing = column.missing()
    for code in np.unique(column.values if missing is None else column.values[~missing]):
        value = code if column.categories is None else column.categories[code]
        if parse_label(str(value)) != parse_label(text):
            raise InputError(
                f"{column.name} holds {quoted(str(value))}"
                f"{column.at(int((column.values == code).argmax()))}, but is in the folder "
                f"{folder}. Rename the folder, or remove the column from the file."
            )
