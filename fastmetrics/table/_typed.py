"""Parquet and Arrow files, whose columns have types and are taken as they are."""

import contextlib
import copy
import functools
from collections.abc import Iterator
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from .._errors import InputError
from .._inputs import arrays
from .._inputs.column import Column
from .._inputs.containers import read
from .._inputs.text import find_name
from .._threads import batched
from ._file import Slice, TableFile

ROWS_PER_SHARE = 1 << 23


class Typed(TableFile):
    """A format that Arrow reads into typed batches."""

    def names_in(self, available: list[str]) -> list[str]:
        """The file's own spelling of each wanted column."""
        return [find_name(name, available, "column", self.name) for name, _ in self.wanted]

    def columns(self, batch: Any, names: list[str], first_row: int) -> list[Column]:
        """The wanted columns of a batch or table."""
        with self.explained():
            return [
                self.named(read(name, batch[name]), name, lambda i: first_row + i + 1)
                for name in names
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
    def schema(self) -> Any:
        """The names and types of the columns."""
        raise NotImplementedError

    def holds_words(self) -> bool:
        return _is_text(self.schema.field(self.names_in(self.schema.names)[0]).type)


def _is_text(kind: Any) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


class Parquet(Typed):
    """Row groups are decoded side by side, unless one is too large to hold."""

    _row_groups: list[int] | None = None

    @functools.cached_property
    def schema(self) -> Any:
        with self.explained():
            return pq.read_schema(self.path)

    def _sizes(self) -> tuple[Any, list[int]]:
        with self.explained():
            metadata = pq.read_metadata(self.path)
        return metadata, [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]

    def slices(self) -> Iterator[Slice]:
        names, (metadata, sizes) = self.names_in(self.schema.names), self._sizes()
        unique = list(dict.fromkeys(names))
        words = [name for name in unique if _is_text(self.schema.field(name).type)]
        opened = functools.partial(
            pq.ParquetFile,
            self.path,
            metadata=metadata,
            read_dictionary=words,
            buffer_size=1 << 20,
            pre_buffer=False,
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

    def _open(self, source: Any, options: Any = None) -> Any:
        is_file = source.read_at(6, 0) == b"ARROW1"
        return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(source, options=options)

    @functools.cached_property
    def schema(self) -> Any:
        with self.explained(), pa.OSFile(self.path) as source:
            return self._open(source).schema

    def slices(self) -> Iterator[Slice]:
        names, row = self.names_in(self.schema.names), 0
        fields = sorted({self.schema.get_field_index(name) for name in names})
        with self.explained(), pa.OSFile(self.path) as source:
            batches = reader = self._open(source, pa.ipc.IpcReadOptions(included_fields=fields))
            if hasattr(reader, "get_batch"):
                batches = map(reader.get_batch, range(reader.num_record_batches))
            for some in batched(batches, len, arrays.CHUNK // 2):
                table = pa.Table.from_batches(some)
                for start in range(0, len(table), arrays.CHUNK):
                    yield functools.partial(
                        self.columns, table.slice(start, arrays.CHUNK), names, row + start
                    )
                row += len(table)
