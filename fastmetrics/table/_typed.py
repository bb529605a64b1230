"""Parquet and Arrow files, whose columns have types and are taken as they are."""

import contextlib
import copy
import functools
import mmap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .._errors import InputError
from .._inputs import arrays
from .._inputs.column import Column
from .._inputs.containers import read
from .._inputs.text import find_names
from .._threads import batched
from ._format import Slice, TableFile

ROWS_PER_SHARE = 1 << 23
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


class Typed(TableFile):
    """A format that Arrow reads into typed batches."""

    def column_names(self) -> list[str]:
        return list(self.schema.names)

    def names_in(self, available: list[str]) -> list[str]:
        """The file's own spelling of each wanted column."""
        wanted = [name for name, _ in self.wanted]
        return [available[i] for i in find_names(wanted, available, "column", self.name)]

    def columns(self, batch: pa.Table, names: list[str], first_row: int) -> list[Column]:
        """The wanted columns of a batch or table."""
        with self.explained():
            columns = [
                self.named(read(name, batch[name]), name, lambda i: first_row + i + 1)
                for name in names
            ]
        return [
            without_empty_labels(column) if use == "label" else column
            for column, (_, use) in zip(columns, self.wanted, strict=True)
        ]

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        """Blame the file for what Arrow cannot read."""
        try:
            yield
        except MemoryError:
            raise
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"Cannot read {self.name}; it may be truncated or damaged: {error}"
            ) from None

    @functools.cached_property
    def schema(self) -> pa.Schema:
        """The names and types of the columns."""
        raise NotImplementedError

    def holds_words(self, name: str) -> bool:
        (place,) = find_names([name], self.schema.names, "column", self.name)
        return _is_text(self.schema.field(place).type)


def without_empty_labels(column: Column) -> Column:
    """Text that is empty is no class: it is missing, as in CSV."""
    labels = () if column.categories is None else column.categories
    empty = [isinstance(label, str | bytes) and not label.strip() for label in labels]
    return column.with_nulls(np.array(empty)[column.values]) if any(empty) else column


def _is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


class Parquet(Typed):
    """Row groups are decoded side by side, unless one is too large to hold."""

    _row_groups: list[int] | None = None

    @functools.cached_property
    def schema(self) -> pa.Schema:
        with self.explained():
            return pq.read_schema(self.path)

    def _sizes(self) -> tuple[pq.FileMetaData, list[int]]:
        with self.explained():
            metadata = pq.read_metadata(self.path)
        return metadata, [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]

    def _refuse_joined_files(self, metadata: pq.FileMetaData) -> None:
        """After `cat`, the last file's footer would be used to read the first file's rows."""
        if not metadata.num_row_groups:
            return
        last = metadata.row_group(metadata.num_row_groups - 1).column(metadata.num_columns - 1)
        end = (last.dictionary_page_offset or last.data_page_offset) + last.total_compressed_size
        with self.explained(), Path(self.path).open("rb") as file:
            footer = file.seek(0, 2) - metadata.serialized_size - 8
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                joined = content.find(b"PAR1PAR1", end, footer) >= 0
        if joined:
            raise InputError(
                f"{self.name} is several Parquet files joined end to end. Give them separately."
            )

    def slices(self) -> Iterator[Slice]:
        names, (metadata, sizes) = self.names_in(self.schema.names), self._sizes()
        self._refuse_joined_files(metadata)
        unique = list(dict.fromkeys(names))
        words = [name for name in unique if _is_text(self.schema.field(name).type)]
        opened = functools.partial(
            pq.ParquetFile,
            self.path,
            metadata=metadata,
            read_dictionary=words,
            buffer_size=1 << 20,
            pre_buffer=False,
            page_checksum_verification=True,
        )

        def whole(groups: list[int], first_row: int) -> list[Column]:
            with self.explained(), opened() as file:
                return self.columns(
                    file.read_row_groups(groups, unique, use_threads=False), names, first_row
                )

        own = range(len(sizes)) if self._row_groups is None else self._row_groups
        row = sum(sizes[: own[0]]) if own else 0
        for groups in batched(own, sizes.__getitem__, arrays.CHUNK // 2):
            if (rows := sum(sizes[group] for group in groups)) <= 3 * arrays.CHUNK:
                yield functools.partial(whole, groups, row)
                row += rows
                continue
            with self.explained(), opened() as file:
                for batch in file.iter_batches(arrays.CHUNK, groups, unique):
                    yield functools.partial(self.columns, batch, names, row)
                    row += batch.num_rows

    def shares(self) -> list[Self]:
        sizes, shares = self._sizes()[1], []
        for groups in batched(range(len(sizes)), sizes.__getitem__, ROWS_PER_SHARE):
            shares.append(copy.copy(self))
            shares[-1]._row_groups = groups
        return shares or [self]


class Arrow(Typed):
    """Arrow's file format (Feather), or its stream."""

    @functools.cached_property
    def schema(self) -> pa.Schema:
        with self.explained(), pa.OSFile(self.path) as source:
            return _opener(source)(source).schema

    def slices(self) -> Iterator[Slice]:
        row = 0
        with self.explained(), pa.OSFile(self.path) as source:
            for names, batches in self._streams(source):
                for some in batched(batches, len, arrays.CHUNK // 2):
                    table = pa.Table.from_batches(some)
                    for start in range(0, len(table), arrays.CHUNK):
                        rows = table.slice(start, arrays.CHUNK)
                        yield functools.partial(self.columns, rows, names, row + start)
                    row += len(table)

    def _streams(self, source: pa.OSFile) -> Iterator[tuple[list[str], Iterator[pa.RecordBatch]]]:
        """The wanted columns and their batches. Streams may follow one another in a file."""
        start, open_at = 0, _opener(source)
        while not start or start < source.size():
            schema = open_at(source).schema
            names = self.names_in(schema.names)
            fields = sorted({schema.get_field_index(name) for name in names})
            source.seek(start)
            reader = open_at(source, options=pa.ipc.IpcReadOptions(included_fields=fields))
            if open_at is pa.ipc.open_file:
                yield names, map(reader.get_batch, range(reader.num_record_batches))
                return
            yield names, reader
            start = source.tell()
            # Arrow takes a stream that is cut off between two batches for a whole one.
            source.seek(start - len(_END_OF_STREAM))
            if source.read(len(_END_OF_STREAM)) != _END_OF_STREAM:
                raise InputError(
                    f"{self.name} is an Arrow stream without its end mark, so it may be "
                    "truncated. Write it again, and close the writer."
                )


def _opener(source: pa.OSFile) -> Callable[..., pa.RecordBatchReader]:
    is_file = source.read(6) == b"ARROW1"
    source.seek(0)
    return pa.ipc.open_file if is_file else pa.ipc.open_stream  # type: ignore[no-any-return]
