"""JSON Lines: one object to a line."""

import functools
import json
import re
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.json

from .._errors import InputError, quoted
from .._inputs.column import Column
from .._inputs.containers import objects, read
from .._inputs.text import fold
from ._exact import exact_scores, may_be_rounded
from ._format import Slice, Use
from ._lines import Lines, blocks, undecodable
from ._typed import Typed, without_empty_labels

_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
_SAMPLED_LINES = 1000


class _Members(list[tuple[str, object]]):
    """An object's keys and values. A dict would hide a key that is there twice."""


_DECODER = json.JSONDecoder(object_pairs_hook=_Members)


class JsonLines(Typed):
    """Arrow parses by the types of the first rows. A block that differs is parsed by Python."""

    @functools.cached_property
    def schema(self) -> pa.Schema:
        """The keys of the first rows, and of as many more as it takes to meet the wanted ones."""
        types: dict[str, pa.DataType] = {}
        unmet, sampled = {fold(name) for name, _ in self.wanted}, 0
        for block in blocks(self):
            if sampled >= _SAMPLED_LINES and not _may_hold(block, unmet):
                continue
            for _, members in self._records(block):
                for name, value in members:
                    if value is None:
                        types.setdefault(name, pa.null())
                    elif types.get(name) in (None, pa.null(), pa.int64()):
                        types[name] = _TYPES.get(type(value), pa.null())
                        unmet.discard(fold(name))
                if (sampled := sampled + 1) >= _SAMPLED_LINES and not unmet:
                    return pa.schema(types)
        return pa.schema(types)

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

        origins = [self.named(Column(name, objects([])), name, row) for name in names]
        uses = [use for _, use in self.wanted]
        columns = self._by_arrow(names, block)
        if columns is None or any(map(may_be_rounded, columns)):
            values = self._by_python(names, block)
            columns = list(map(_column, (values[name] for name in names), origins, uses))
        return [
            (without_empty_labels(column) if use == "label" else column)._replace(
                name=origin.name, place=origin.place
            )
            for column, origin, use in zip(columns, origins, uses, strict=True)
        ]

    def _by_arrow(self, names: list[str], block: Lines) -> list[Column] | None:
        schema = pa.schema({name: self.schema.field(name).type for name in names})
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(block.text),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.text) + 1),
                pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore"),
            )
            table.validate(full=True)
        except pa.ArrowInvalid:
            return None
        return [read(name, table[name]) for name in names]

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
    if use == "score" and any(isinstance(v, int) and abs(v) >= 2**53 for v in values):
        numbers = [value for value in values if isinstance(value, int | float | None)]
        if len(numbers) == len(values):
            return exact_scores(numbers, origin)
    return read(origin.name, objects(values))


def _may_hold(block: Lines, names: set[str]) -> bool:
    """Whether a block is worth parsing for some keys. Only plain names are spelled one way."""
    if not all(re.fullmatch(r"[\w .-]+", name, re.ASCII) for name in names):
        return True
    keys = "|".join(map(re.escape, names))
    return bool(re.search(rf'" *({keys}) *"\s*:(?!\s*null)'.encode(), block.text, re.IGNORECASE))
