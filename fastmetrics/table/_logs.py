"""Tables in which a log says which files count. Delta Lake is read, and the others are refused."""

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from .._buckets import Address
from .._errors import InputError, listing, require_extra
from ._format import Dialect, Reader, Wanted
from ._parquet import Parquet
from ._typed import Stream, is_text

# Reader features that leave the files' rows and columns as they stand, and those that do not.
_HARMLESS = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "variantType"}
_SCANNED = {"deletionVectors", "columnMapping"}
# A request ends after 30 s. Without this, deltalake asks again for three minutes.
_GIVING_UP = {"retry_timeout": "10s"}


def delta_parts(folder: str) -> list[tuple[str, Reader]]:
    """The files that count, or else the folder itself, to be read as one stream."""
    require_extra("table", "deltalake")
    from deltalake import DeltaTable

    address = Address.of(folder)
    options = address and _GIVING_UP | _storage_options(address)
    with _explained(folder):
        table = DeltaTable(str(address or Path(folder).absolute()), storage_options=options)
        features = _features(table)
        if unknown := features - _HARMLESS - _SCANNED:
            raise InputError(
                f"{folder} uses the Delta Lake feature {listing(sorted(unknown))}, which cannot "
                "be read. Export its current rows to Parquet."
            )
        if features & _SCANNED:
            name = f"{folder} (with {' and '.join(sorted(features & _SCANNED))})"
            return [(folder, lambda _, *rest: Scan(table, name, *rest))]
        schema = pa.schema(table.schema().to_arrow())
        if not table.file_uris():
            raise InputError(f"The current version of {folder} has no rows.")
        # Not by pa.table, which takes a third of a second to import pandas.
        files = pa.RecordBatchReader.from_stream(table.get_add_actions()).read_all()
    files = files.select([name for name in ("path", "partition") if name in files.column_names])
    return [
        (
            _located(folder, file["path"]),
            functools.partial(_DataFile, schema, file.get("partition")),
        )
        for file in sorted(files.to_pylist(), key=lambda file: file["path"])
    ]


def _features(table: Any) -> set[str]:
    features = set(table.protocol().reader_features or ()) - {"columnMapping"}
    is_mapped = table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"
    return features | {"columnMapping"} if is_mapped else features


def _located(folder: str, uri: str) -> str:
    path = unquote(uri)
    if Address.of(uri):  # a shallow clone points to the files of another table
        return path
    address = Address.of(folder)
    return str(address.below(path) if address else Path(folder, path.removeprefix("file:")))


def _storage_options(address: Address) -> dict[str, str]:
    """deltalake has a client of its own, which must reach the same server as Arrow's."""
    if address.query or (address.root.startswith("s3:") and "@" in address.root):
        raise InputError(
            f"{address} is a Delta Lake table, for which keys and options cannot be part of the "
            "address. Set them in environment variables, such as AWS_ENDPOINT_URL."
        )
    if not address.root.startswith("s3:"):
        return {}
    options = {"AWS_REGION": address.resolved()[0].region}
    if endpoint := os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"):
        options |= {"AWS_ENDPOINT_URL": endpoint, "AWS_ALLOW_HTTP": "true"}
    return options


@contextlib.contextmanager
def _explained(folder: str) -> Iterator[None]:
    from deltalake.exceptions import DeltaError

    try:
        yield
    except (DeltaError, OSError) as error:
        if "'udt'" in str(error):
            raise InputError(
                f"{folder} has a column of a user-defined type, such as Spark ML's vectors, and "
                "deltalake cannot open such a table. Convert the vectors with Spark's "
                "vector_to_array, or export the rows to Parquet."
            ) from None
        raise InputError(f"Cannot read the Delta Lake table {folder}: {error}") from None


class _DataFile(Parquet):
    """The log has a file's partition values, and the columns that were added after it."""

    def __init__(
        self,
        schema: pa.Schema,
        keys: dict[str, object] | None,
        name: str,
        wanted: list[Wanted],
        dialect: Dialect,
    ) -> None:
        super().__init__(name, wanted, dialect)
        self.schema, self._keys = schema, keys or {}

    def completed(self, rows: pa.Table, names: list[str]) -> pa.Table:
        def column(name: str) -> pa.ChunkedArray:
            kind = self.schema.field(name).type
            if name in rows.column_names and name not in self._keys:
                # Spark stores a time without the zone that the log gives it.
                return rows[name].cast(kind) if pa.types.is_timestamp(kind) else rows[name]
            value = pa.scalar(self._keys.get(name), kind)
            if not is_text(value.type):
                return pa.repeat(value, len(rows))
            return pa.DictionaryArray.from_arrays(np.zeros(len(rows), np.int8), pa.repeat(value, 1))

        names = list(dict.fromkeys(names))
        return pa.Table.from_arrays(list(map(column, names)), names)


class Scan(Stream):
    """Only deltalake's own reader knows which rows are deleted, and which columns renamed."""

    def offered_names(self) -> list[str]:
        return [field.name for field in self._data.schema().fields]

    def open(self) -> pa.RecordBatchReader:
        with _explained(self.name):
            names = self.needed(self.offered_names())
            return pa.RecordBatchReader.from_stream(self._data.scan(columns=names))


_DELTA = "a Delta Lake table"
_LOGS = {
    _DELTA: "_delta_log",
    "a Hudi table": ".hoodie",
    "an Iceberg table": "metadata/[v0-9]*.metadata.json*",
    "a Paimon table": "snapshot/snapshot-[0-9]*",
    "the output of Spark streaming, with _spark_metadata": "_spark_metadata",
}

Folder = Path | Address


def is_delta(folder: Folder) -> bool:
    """Whether this is the top folder of a Delta Lake table."""
    return _holds(folder, _LOGS[_DELTA])


def refuse_logged(folders: Iterable[Folder]) -> None:
    """Refuse folders that are such a table, or lie in one."""
    for root, kind in _tables_around(folders).items():
        raise _logged(root, kind)


def suspects(folder: Address, files: list[str]) -> list[Address]:
    """The folders that a listing shows may have a log. To ask each would take many requests."""
    names = "|".join(re.escape(log.partition("/")[0]) for log in _LOGS.values())
    matches = (re.match(f"(.+?)/({names})/", file) for file in files)
    return [folder.below(path) for path in dict.fromkeys(m[1] for m in matches if m)]


def refuse_stale(files: list[Folder]) -> None:
    """Refuse several files of such a table, as a shell's * names them, unless all are current."""
    folders = {file: _parent(file) for file in files} if files[1:] else {}
    for root, kind in _tables_around(folders.values()).items():
        inside = {folder for folder in set(folders.values()) if root in _upwards(folder)}
        named = [file for file, folder in folders.items() if folder in inside]
        if len(named) < 2:
            continue
        parts = delta_parts(str(root)) if kind == _DELTA else []
        current = {_resolved(Address.of(name) or Path(name)) for name, _ in parts}
        if not current.issuperset(map(_resolved, named)):
            raise _logged(root, kind)


def _logged(root: Folder, kind: str) -> InputError:
    whole = (
        "Give that folder itself for all its rows or, in Python, a filtered scan for some or a "
        "DeltaTable for an older version"
    )
    remedy = whole if kind == _DELTA else "Export its rows to Parquet"
    return InputError(
        f"{root} is {kind}. Its log says which files count, and others may hold rows that "
        f"were overwritten, deleted or never committed. {remedy}."
    )


def _resolved(file: Folder) -> Folder:
    return file.resolve() if isinstance(file, Path) else file


def _parent(file: Folder) -> Folder:
    return file.parent if isinstance(file, Path) else _upwards(file)[1]


def _upwards(folder: Folder) -> list[Folder]:
    """A folder and those above it."""
    if isinstance(folder, Path):
        return [folder := folder.resolve(), *folder.parents]
    paths = PurePosixPath(folder.path).parents
    return [folder, *(folder._replace(path=str(path).rstrip("/")) for path in paths)]


def _tables_around(folders: Iterable[Folder]) -> dict[Folder, str]:
    roots = dict.fromkeys(root for folder in dict.fromkeys(folders) for root in _upwards(folder))
    return {root: kind for root in roots for kind, log in _LOGS.items() if _holds(root, log)}


def _holds(folder: Folder, pattern: str) -> bool:
    if isinstance(folder, Path):
        with contextlib.suppress(OSError):  # a folder further up may be closed to us
            return any(folder.glob(pattern))
        return False
    name, _, files = pattern.partition("/")
    try:
        if (log := folder.below(name)).kind() != "Directory":
            return False
        return not files or any(fnmatchcase(file, files) for file in log.files(recursive=False))
    except OSError as error:
        # A request that merely failed must not make a table pass for a plain folder.
        if re.search("denied|403", str(error), re.IGNORECASE):
            return False
        raise InputError(f"Cannot read {folder}: {error}") from None
