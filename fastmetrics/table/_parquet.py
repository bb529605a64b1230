"""Parquet files, of which only the wanted columns are fetched."""

import copy
import functools
from collections.abc import Iterator
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from .._arrays import arrays
from .._errors import InputError, quoted
from .._inputs.column import Column
from .._threads import batched
from . import _typed
from ._format import Slice
from ._nested import fields_along, split_name
from ._storage import open_file
from ._typed import VALUES_PER_ROW, TypedTable, first_field, is_ordered, is_text

_JOINT = b"PAR1PAR1"


class Parquet(TypedTable):
    """Row groups are decoded side by side, unless one is too large to hold."""

    _row_groups: list[int] | None = None

    @functools.cached_property
    def schema(self) -> pa.Schema:
        with self.explained(), open_file(self.path) as source:
            return pq.read_schema(source)

    def completed(self, rows: pa.Table, names: list[str]) -> pa.Table:
        """Some rows, with any of the named columns that are stored elsewhere."""
        return rows

    def slices(self) -> Iterator[Slice]:
        with self.explained(), open_file(self.path) as source:
            footer = pq.ParquetFile(source)
            metadata, stored = footer.metadata, footer.schema_arrow
            self._refuse_joined_files(source, metadata)
        self.schema = vars(self).get("schema", stored)  # which saves fetching the footer again
        names, sizes = self.names_in(self.schema.names), _sizes(metadata)
        paths = self._paths(names, stored)
        self._refuse_lost_order(names, metadata)
        # A categorical comes as a dictionary anyway, and would lose its order if asked to.
        words = [f.name for f in stored if is_text(f.type) and not pa.types.is_dictionary(f.type)]
        repeating = {name for name, (_, use) in zip(names, self.wanted, strict=True) if use != "id"}
        words = [name for name in words if name in repeating and _decodes_to_codes(metadata, name)]
        reader = functools.partial(
            pq.ParquetFile,
            metadata=metadata,
            read_dictionary=words,
            buffer_size=1 << (20 if self.is_local else 23),
            pre_buffer=False,
            page_checksum_verification=True,
        )

        def columns(rows: pa.Table, first_row: int) -> list[Column]:
            return self.columns(self.completed(rows, names), names, first_row)

        def whole(groups: list[int], first_row: int) -> list[Column]:
            with self.explained(), open_file(self.path) as source:
                rows = reader(source).read_row_groups(groups, paths, use_threads=False)
            return columns(rows, first_row)

        share = range(len(sizes)) if self._row_groups is None else self._row_groups
        row, chunk = sum(sizes[: share[0]]) if share else 0, _chunk(metadata, paths)
        for groups in batched(share, sizes.__getitem__, chunk // 2):
            if (rows := sum(sizes[group] for group in groups)) <= 3 * chunk:
                if rows:
                    yield functools.partial(whole, groups, row)
                row += rows
                continue
            with self.explained(), open_file(self.path) as source:
                for batch in reader(source).iter_batches(chunk, groups, paths):
                    yield functools.partial(columns, pa.Table.from_batches([batch]), row)
                    row += batch.num_rows

    def _paths(self, names: list[str], stored: pa.Schema) -> list[str]:
        """The wanted columns or, of a struct, the wanted fields."""
        paths = (
            [name, *fields_along(first_field(stored, name).type, split_name(wanted.name, names)[1])]
            for name, wanted in zip(names, self.wanted, strict=True)
            if name in stored.names
        )
        return list(dict.fromkeys(map(".".join, paths)))

    def _refuse_lost_order(self, names: list[str], metadata: pq.FileMetaData) -> None:
        """Without a dictionary page, Arrow would order categories as they first appear."""
        for name, (_, use) in zip(names, self.wanted, strict=True):
            if use == "score" and is_ordered(first_field(self.schema, name).type):
                chunks = _column_chunks(metadata, [name])
                if not all(chunk.has_dictionary_page for chunk in chunks if chunk.num_values):
                    raise InputError(
                        f"{self.name} does not store the order of the categories of "
                        f"{quoted(name)}. Write it with dictionary encoding, or write their ranks."
                    )

    def _refuse_joined_files(self, source: pa.NativeFile, metadata: pq.FileMetaData) -> None:
        """After `cat`, the last file's footer would be used to read the first file's rows."""
        if not metadata.num_row_groups:
            return
        last = metadata.row_group(metadata.num_row_groups - 1).column(metadata.num_columns - 1)
        end = (last.dictionary_page_offset or last.data_page_offset) + last.total_compressed_size
        footer, step = source.size() - metadata.serialized_size - 8, 1 << 22
        for start in range(end, footer, step):
            if _JOINT in source.read_at(min(step + len(_JOINT), footer - start), start):
                raise InputError(
                    f"{self.name} is several Parquet files joined end to end. Give them separately."
                )

    def shares(self) -> list[Self]:
        with self.explained(), open_file(self.path) as source:
            sizes, shares = _sizes(pq.read_metadata(source)), []
        for groups in batched(range(len(sizes)), sizes.__getitem__, _typed.ROWS_PER_SHARE):
            shares.append(copy.copy(self))
            shares[-1]._row_groups = groups
        return shares or [self]


def _sizes(metadata: pq.FileMetaData) -> list[int]:
    return [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]


def _column_chunks(metadata: pq.FileMetaData, paths: list[str]) -> Iterator[pq.ColumnChunkMetaData]:
    starts = tuple(f"{path}." for path in paths)
    for leaf in range(metadata.num_columns):
        if f"{metadata.schema.column(leaf).path}.".startswith(starts):
            yield from (metadata.row_group(i).column(leaf) for i in range(metadata.num_row_groups))


def _decodes_to_codes(metadata: pq.FileMetaData, name: str) -> bool:
    """Whether Arrow can read a column of text as a dictionary. It cannot from deltas."""
    used = {code for chunk in _column_chunks(metadata, [name]) for code in chunk.encodings}
    return used.isdisjoint({"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"})


def _chunk(metadata: pq.FileMetaData, paths: list[str]) -> int:
    """The rows to read at once, which are fewer if they hold long lists."""
    values = sum(chunk.num_values for chunk in _column_chunks(metadata, paths))
    return max(arrays.CHUNK // (1 + values // (VALUES_PER_ROW * metadata.num_rows + 1)), 1)
