"""JSON Lines: one object to a line."""

import functools
import json
import re
from collections.abc import Iterator
from itertools import accumulate, islice

import pyarrow as pa
import pyarrow.json

from .._errors import InputError, quoted
from .._inputs.column import Column
from .._inputs.containers import objects, read
from .._inputs.periods import PERIODS
from .._inputs.text import clean, fold
from ._cells import exact_scores, may_be_rounded
from ._format import Slice, Use, Wanted
from ._ids import id_column
from ._lines import Lines, blocks, undecodable
from ._nested import split_name
from ._periods import of_text
from ._typed import TypedTable, without_empty_labels

_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
_SAMPLED_LINES = 1000


class _Members(list[tuple[str, object]]):
    """An object's keys and values. A dict would hide a key that is there twice."""


_DECODER = json.JSONDecoder(object_pairs_hook=_Members)


class JsonLines(TypedTable):
    """Arrow parses by the types of the first rows. A block that differs is parsed by Python."""

    @functools.cached_property
    def schema(self) -> pa.Schema:
        """The keys of the first rows, and of as many more as it takes to meet the wanted ones."""
        types: dict[str, pa.DataType] = {}
        unmet, sampled = {name for name, _ in self.wanted}, 0
        nested: dict[str, list[object]] = {}
        for block in blocks(self):
            if sampled >= _SAMPLED_LINES and not _may_hold(block, unmet):
                continue
            for _, members in self._records(block):
                for name, value in members:
                    if isinstance(value, list) and (sampled < _SAMPLED_LINES or name not in nested):
                        nested.setdefault(name, []).append(value)
                    if value is None:
                        types.setdefault(name, pa.null())
                    elif types.get(name) in (None, pa.null(), pa.int64()):
                        types[name] = _TYPES.get(type(value), pa.null())
                        unmet = {column for column in unmet if not _reaches(name, value, column)}
                if (sampled := sampled + 1) >= _SAMPLED_LINES and not unmet:
                    return self._with_nested(types, nested)
        return self._with_nested(types, nested)

    def _with_nested(
        self, types: dict[str, pa.DataType], nested: dict[str, list[object]]
    ) -> pa.Schema:
        for name, values in nested.items():
            if any(_reaches(name, values[0], wanted.name) for wanted in self.wanted):
                types[name] = self._nested(name, values).type
        return pa.schema(types)

    def _nested(self, name: str, values: list[object]) -> pa.ChunkedArray:
        try:
            return pa.chunked_array([pa.array(list(map(_plain, values)))])
        except (pa.ArrowException, OverflowError) as error:
            raise InputError(
                f"Column {quoted(name)} of {self.title} holds values of different types: {error}"
            ) from None

    def slices(self) -> Iterator[Slice]:
        if not self.schema.names:
            return
        names = self.names_in(self.schema.names)
        for block in blocks(self):
            if not block.text.isspace():
                yield functools.partial(self._read, names, block)

    def _read(self, names: list[str], block: Lines) -> list[Column]:
        def row(i: int) -> int:
            return next(islice(self._records(block), i, None))[0]

        if (table := self._by_arrow(names, block)) is not None:
            columns = [
                self.column(wanted, name, table[name], row)
                for wanted, name in zip(self.wanted, names, strict=True)
            ]
            if not any(map(may_be_rounded, columns)):
                return columns
        values = self._by_python(names, block)

        def column(wanted: Wanted, name: str) -> Column:
            if wanted.use == "scores" or split_name(wanted.name, [name])[1]:
                return self.column(wanted, name, self._nested(name, values[name]), row)
            origin = self.named(Column(name, objects([])), name, row)
            cells = _column(values[name], origin, wanted.use)
            return of_text(cells, wanted.use, self.dialect) if wanted.use in PERIODS else cells

        return list(map(column, self.wanted, names))

    def _by_arrow(self, names: list[str], block: Lines) -> pa.Table | None:
        schema = pa.schema({name: self.schema.field(name).type for name in names})
        if any("struct" in str(kind) for kind in schema.types):
            return None  # Arrow would pass over the fields that the first rows lack
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(block.text),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.text) + 1),
                pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore"),
            )
            table.validate(full=True)
        except pa.ArrowInvalid:
            return None
        return table

    def _by_python(self, names: list[str], block: Lines) -> dict[str, list[object]]:
        values: dict[str, list[object]] = {name: [] for name in names}
        for number, members in self._records(block):
            record = dict(members)
            for name, value in members if len(record) < len(members) else ():
                if name in values and value != record[name]:
                    raise InputError(
                        f"{self.name} has the key {quoted(name)} twice at row {number:,}, as "
                        f"{quoted(value)} and {quoted(record[name])}. Keep one of them."
                    )
            for name, column in values.items():
                column.append(record.get(name))
        return values

    def _records(self, block: Lines) -> Iterator[tuple[int, _Members]]:
        for number, line in enumerate(block.text.splitlines(), block.first):
            if not line.strip():
                continue
            try:
                record = _DECODER.decode(line.decode().removeprefix("\ufeff"))
            except UnicodeError:
                raise undecodable(self) from None
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, _Members):
                raise InputError(
                    f"{self.name} has no JSON object at row {number:,}: {quoted(line.decode())}. "
                    "JSON Lines has one object on each line."
                )
            yield number, record


def _column(values: list[object], origin: Column, use: Use) -> Column:
    if use == "id":
        texts = [None if value is None or value != value else str(value) for value in values]
        return id_column(origin, pa.array(texts, pa.string()))
    if use == "score" and any(isinstance(v, int) and abs(v) >= 2**53 for v in values):
        numbers = [value for value in values if isinstance(value, int | float | None)]
        if len(numbers) == len(values):
            return exact_scores(numbers, origin)
    column = read(origin.name, objects(values), origin.place)
    return without_empty_labels(column) if use == "label" else column


def _plain(value: object) -> object:
    if isinstance(value, _Members):
        return {name: _plain(member) for name, member in value}
    return list(map(_plain, value)) if isinstance(value, list) else value


def _reaches(key: str, value: object, wanted: str) -> bool:
    """Whether a wanted column is this member of a row, or lies within it."""
    is_within = isinstance(value, list) and fold(wanted).startswith(
        (f"{fold(key)}.", f"{fold(key)}[")
    )
    return is_within or fold(wanted) == fold(key)


def _may_hold(block: Lines, names: set[str]) -> bool:
    """Whether a block is worth parsing for some keys. Only plain names are spelled one way."""
    if not all(re.fullmatch(r"[\w .-]+", name, re.ASCII) for name in names):
        return True
    starts = {start for name in names for start in accumulate(re.split(r"(?=\.)", clean(name)))}
    keys = "|".join(map(re.escape, starts))
    return bool(re.search(rf'" *({keys}) *"\s*:(?!\s*null)'.encode(), block.text, re.IGNORECASE))
