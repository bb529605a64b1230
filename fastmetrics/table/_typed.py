"""Tables whose columns have types: Arrow's formats, ORC, and frames with an Arrow stream."""

import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import numpy as np
import pyarrow as pa

from .._arrays import arrays
from .._errors import InputError, listing
from .._inputs.column import Column
from .._inputs.containers import is_instance, needs_ranks, objects, read
from .._inputs.periods import PERIODS
from .._inputs.text import find_name
from .._threads import batched
from . import _periods
from ._format import Dialect, Slice, TableFile, Wanted, copies_differ, not_a_list
from ._ids import id_column
from ._nested import Sequences, follow, is_sequence, split_name, without_extension
from ._storage import open_file

ROWS_PER_SHARE = 1 << 23
VALUES_PER_ROW = 8
"""Rows that hold more numbers than this, as long lists do, are read fewer at a time."""

_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


class TypedTable(TableFile):
    """A format that Arrow reads into typed batches."""

    def column_names(self) -> list[str]:
        return list(self.schema.names)

    def names_in(self, available: list[str]) -> list[str]:
        """The file's own spelling of each wanted column, or of the one that it is a part of."""
        return [self._stored_name(name, available) for name, _ in self.wanted]

    def needed(self, available: list[str]) -> list[str]:
        """The file's own names of the columns that must be read, each once."""
        return list(dict.fromkeys(self.names_in(available)))

    def _stored_name(self, name: str, available: list[str]) -> str:
        distinct = list(dict.fromkeys(available))  # copies are compared as they are read
        return find_name(split_name(name, distinct)[0], distinct, "column", self.name)

    def slices_of(
        self, streams: Iterable[tuple[list[str], Iterable[pa.RecordBatch]]]
    ) -> Iterator[Slice]:
        """Batches of any size, with the names of the wanted columns, as slices of a good size."""
        row = 0
        for names, batches in streams:
            narrow = (batch.select(places_of(names, batch.schema.names)) for batch in batches)
            for run in batched(narrow, _load, arrays.CHUNK // 2):
                table = pa.Table.from_batches(run)
                step = max(arrays.CHUNK * len(table) // max(_load(table), 1), 1)
                for start in range(0, len(table), step):
                    rows = table.slice(start, step)
                    yield functools.partial(self.columns, rows, names, row + start)
                row += len(table)

    def columns(self, batch: pa.Table, names: list[str], first_row: int) -> list[Column]:
        """The wanted columns of a table."""
        return [
            self.column(wanted, name, self._cells(batch, name), lambda i: first_row + i + 1)
            for wanted, name in zip(self.wanted, names, strict=True)
        ]

    def column(
        self, wanted: Wanted, name: str, cells: pa.ChunkedArray, row: Callable[[int], int]
    ) -> Column:
        """One wanted column, from the cells that the file stores under a name."""
        steps, size = split_name(wanted.name, [name])[1], len(cells)
        origin = self.named(Column(name, objects([])), name + steps, lambda i: row(i % size))
        with self.explained():
            if steps:
                cells = follow(cells, steps, origin)
                cells = without_extension(cells, pa.field(wanted.name, cells.type))
            if wanted.use == "scores":
                cells = self._class_scores(wanted.name, cells, origin)
            elif wanted.use == "score":
                cells = self._ranks(wanted.name, cells, origin)
            if pa.types.is_nested(kind := cells.type):
                part = "[1]" if is_sequence(kind) else f".{kind.field(0).name}"
                raise InputError(
                    f"{origin.name} has type {kind}. Name one value for each sample, as in "
                    f"{wanted.name}{part}."
                )
            if wanted.use == "id":
                return id_column(origin, cells)
            if wanted.use in PERIODS:
                return _periods.of_typed(cells, origin, wanted.use, self.dialect)
            column = read(origin.name, cells, origin.place)
        return without_empty_labels(column) if wanted.use == "label" else column

    def _class_scores(self, name: str, cells: pa.ChunkedArray, origin: Column) -> pa.ChunkedArray:
        """One class's scores after another's."""
        if cells.type == pa.null():
            cells = cells.cast(pa.list_(pa.float64()))
        if not is_sequence(cells.type):
            raise not_a_list(name, self.title)
        lists = Sequences(cells, origin)
        if (length := lists.first_length()) is not None:
            self.agreed.setdefault(name, length)
        return lists.elements(self.agreed.get(name, 0))

    def _ranks(self, name: str, cells: pa.ChunkedArray, origin: Column) -> pa.ChunkedArray:
        """An ordered categorical's positions. Other scores stay, and count as having no order."""
        has_order = is_ordered(cells.type)
        if cells.null_count == len(cells):
            return pa.chunked_array([pa.nulls(len(cells), pa.uint8())]) if has_order else cells
        orders: list[list[object]] = [[]]
        if has_order:
            orders = [c.dictionary.to_pylist() for c in cells.chunks if c.null_count < len(c)]
        first = self.agreed.setdefault(name, orders[0])
        for order in orders:
            if order != first and (needs_ranks(order) or needs_ranks(first)):
                raise InputError(
                    f"{origin.name} has the ordered categories [{listing(order)}], but other rows "
                    f"have [{listing(first)}]. Declare the same categories for all rows."
                )
        if not needs_ranks(first):
            return cells
        return pa.chunked_array([chunk.indices for chunk in cells.chunks], cells.type.index_type)

    @functools.cached_property
    def schema(self) -> pa.Schema:
        """The names and types of the columns."""
        raise NotImplementedError

    def _cells(self, rows: pa.Table, name: str) -> pa.ChunkedArray:
        """The column of a name, which a join may have left in the table twice."""
        places = rows.schema.get_all_field_indices(name)
        cells, *copies = (_plain(rows.column(i), rows.field(i)) for i in places)
        if not all(same_cells(cells, copy) for copy in copies):
            raise copies_differ(name, self.title)
        return cells

    def type_of(self, name: str) -> pa.DataType:
        stored = self._stored_name(name, self.schema.names)
        field = first_field(self.schema, stored)
        empty = _plain(pa.chunked_array([pa.nulls(0, field.type)]), field)
        origin = self.named(Column(stored, objects([])), name, int)
        return follow(empty, split_name(name, [stored])[1], origin).type

    def needs_agreement(self) -> set[str]:
        return {
            name
            for name, use in self.wanted
            if use == "scores" or (use == "score" and is_ordered(self.type_of(name)))
        }


def _load(rows: pa.Table) -> int:
    """The number of ordinary rows that these amount to."""
    held = sum(cells.nbytes for cells in rows.columns if pa.types.is_nested(cells.type))
    return max(len(rows), held // (8 * VALUES_PER_ROW))


def places_of(names: list[str], available: list[str]) -> list[int]:
    """Where the columns of some names stand, with any copies of them."""
    return [i for i, name in enumerate(available) if name in names]


def first_field(schema: pa.Schema, name: str) -> pa.Field:
    """The first field of a name."""
    return schema.field(schema.get_all_field_indices(name)[0])


def same_cells(cells: pa.ChunkedArray, others: pa.ChunkedArray) -> bool:
    """Whether two columns are equal. For Arrow, NaN differs from itself."""
    if cells.type == others.type and pa.types.is_floating(cells.type):
        return np.array_equal(cells.to_numpy(), others.to_numpy(), equal_nan=True)
    return bool(cells.equals(others) or cells.to_pylist() == others.to_pylist())


def _plain(cells: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    """A column in a type that says all that its field's metadata does."""
    # Before 1.41, Polars said only in its metadata that an Enum has an order.
    notes = field.metadata or ()
    if pa.types.is_dictionary(cells.type) and any(n.startswith(b"_PL_ENUM_VALUES") for n in notes):
        return cells.cast(pa.dictionary(cells.type.index_type, cells.type.value_type, ordered=True))
    return without_extension(cells, field)


def without_empty_labels(column: Column) -> Column:
    """Text that is empty is no class: it is missing, as in CSV."""
    labels = () if column.categories is None else column.categories
    empty = [isinstance(label, str | bytes) and not label.strip() for label in labels]
    return column.with_nulls(np.array(empty)[column.values]) if any(empty) else column


def is_ordered(kind: pa.DataType) -> bool:
    """Whether this is an ordered categorical."""
    return bool(pa.types.is_dictionary(kind) and kind.ordered)


def is_text(kind: pa.DataType) -> bool:
    """Whether this is text, or a categorical of text."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


class Arrow(TypedTable):
    """Arrow's file format (Feather), or its stream."""

    @functools.cached_property
    def schema(self) -> pa.Schema:
        with self.explained(), open_file(self.path) as source:
            return _opener(source)(source).schema

    def slices(self) -> Iterator[Slice]:
        with self.explained(), open_file(self.path) as source:
            yield from self.slices_of(self._streams(source))

    def _streams(
        self, source: pa.NativeFile
    ) -> Iterator[tuple[list[str], Iterator[pa.RecordBatch]]]:
        """The wanted columns and their batches. Streams may follow one another in a file."""
        start, open_at = 0, _opener(source)
        while not start or start < source.size():
            schema = open_at(source).schema
            names = self.names_in(schema.names)
            fields = places_of(names, schema.names)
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


def _opener(source: pa.NativeFile) -> Callable[..., pa.RecordBatchReader]:
    is_file = source.read(6) == b"ARROW1"
    source.seek(0)
    return pa.ipc.open_file if is_file else pa.ipc.open_stream  # type: ignore[no-any-return]


class Orc(TypedTable):
    """Read a stripe at a time. Its reader is imported late, since some pyarrow builds lack it."""

    @functools.cached_property
    def schema(self) -> pa.Schema:
        from pyarrow import orc

        with self.explained(), open_file(self.path) as source:
            return orc.ORCFile(source).schema

    def slices(self) -> Iterator[Slice]:
        from pyarrow import orc

        names = self.names_in(self.schema.names)
        columns = self.needed(self.schema.names)
        with self.explained(), open_file(self.path) as source:
            file = orc.ORCFile(source)
            stripes = (file.read_stripe(i, columns) for i in range(file.nstripes))
            yield from self.slices_of([(names, stripes)])


_SHARE_OF_OBJECTS = 16  # a cell that is a Python object may be a long list, and is copied


class Stream(TypedTable):
    """Read once. A library that can leave out the other columns is asked to."""

    def __init__(self, data: Any, name: str, wanted: list[Wanted], dialect: Dialect) -> None:
        super().__init__(name, wanted, dialect)
        self._data, self.is_local = data, False
        self._seen: deque[Slice] = deque()

    def offered_names(self) -> list[str] | None:
        """The data are asked, since their stream leaves out columns, and may open only once."""
        data = self._data
        if is_instance(data, "pandas", "DataFrame"):
            return [str(name) for name in (*data.columns, *data.index.names) if name is not None]
        names = getattr(getattr(data, "schema", None), "names", None)
        names = names if isinstance(names, list) else getattr(data, "columns", None)
        return names and list(map(str, names))

    def open(self) -> pa.RecordBatchReader:
        """The stream, with at least the wanted columns."""
        data = self._data
        if is_instance(data, "pandas", "DataFrame"):
            return self._of_pandas(data)
        if is_instance(data, "polars", "DataFrame"):
            frame = data[self.needed(data.columns)]
            # In slices, since Polars copies some columns as it hands them over.
            tables = map(pa.table, frame.iter_slices(arrays.CHUNK))
            return _as_reader(pa.table(frame[:0]).schema, tables)
        if is_instance(data, "duckdb", "DuckDBPyRelation"):
            return self._of_duckdb(data)
        if is_instance(data, "pyspark.sql", "DataFrame"):
            names = (name.replace("`", "``") for name in self.needed(data.columns))
            data = data.select([f"`{name}`" for name in names])
        return pa.RecordBatchReader.from_stream(data)

    def _of_duckdb(self, query: Any) -> pa.RecordBatchReader:
        """Start a query on the needed columns. Later failures come through Arrow."""
        import duckdb

        available = query.columns
        names = [name.replace('"', '""') for name in available]
        places = places_of(self.needed(available), available)
        columns = ", ".join(f'#{i + 1} AS "{names[i]}"' for i in places)
        try:
            return pa.RecordBatchReader.from_stream(query.select(columns))
        except duckdb.Error as error:
            raise InputError(f"Cannot read {self.name}: {error}") from None

    def _of_pandas(self, frame: Any) -> pa.RecordBatchReader:
        """Stream a frame's needed columns. Its own stream would first copy all of them whole."""
        levels = [name for name in frame.index.names if name is not None and name not in frame]
        available = list(map(str, [*frame.columns, *levels]))
        names = self.needed(available)
        if not set(names).isdisjoint(map(str, levels)):
            frame = frame.reset_index(levels)
        available = list(map(str, frame.columns))
        places = places_of(names, available)
        # Arrow takes no frame in which two columns share a name.
        frame = frame.iloc[:, places].set_axis(list(map(str, places)), axis=1)
        schema = pa.Schema.from_pandas(frame, preserve_index=False)
        step = max(arrays.CHUNK // (_SHARE_OF_OBJECTS if "O" in list(frame.dtypes) else 1), 1)
        tables = (
            pa.Table.from_pandas(frame.iloc[start : start + step], schema, False, nthreads=1)
            for start in range(0, len(frame), step)
        )
        headings = [available[i] for i in places]
        renamed = pa.schema(map(pa.Field.with_name, schema, headings))
        return _as_reader(renamed, (rows.rename_columns(headings) for rows in tables))

    @functools.cached_property
    def _reader(self) -> pa.RecordBatchReader:
        with self.explained():
            return self.open()

    @functools.cached_property
    def schema(self) -> pa.Schema:
        if not is_instance(self._data, "duckdb", "DuckDBPyRelation"):
            return self._reader.schema
        # A connection has one open result, which the next query would end.
        with self.explained():
            return self._of_duckdb(self._data.limit(0)).read_all().schema

    @functools.cached_property
    def _unseen(self) -> Iterator[Slice]:
        with self.explained():
            yield from self.slices_of([(self.names_in(self.schema.names), self._reader)])

    def preview(self) -> Iterator[Slice]:
        for rows in self._unseen:
            self._seen.append(rows)
            yield rows

    def slices(self) -> Iterator[Slice]:
        while self._seen:
            yield self._seen.popleft()
        yield from self._unseen

    def shares(self) -> list[Self]:
        raise InputError(
            f"A cluster's workers cannot read {self.name}, which comes as one stream. Leave out "
            "`scheduler`, or write its rows as Parquet."
        )


def _as_reader(schema: pa.Schema, tables: Iterator[pa.Table]) -> pa.RecordBatchReader:
    batches = (batch for table in tables for batch in table.to_batches())
    return pa.RecordBatchReader.from_batches(schema, batches)
