"""JSON Lines: one object to a line."""

import functools
import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.json

from .._errors import InputError, quoted
from .._inputs.column import Column
from .._inputs.containers import objects, read
from ._file import Slice
from ._lines import Lines, blocks, undecodable
from ._typed import Typed

_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
_SAMPLED_LINES = 1000


class JsonLines(Typed):
    """Arrow parses by the types of the first rows. A block that differs is parsed by Python."""

    @functools.cached_property
    def schema(self) -> Any:
        types: dict[str, Any] = {}
        records = (
            record for block in blocks(self, quoted=False) for _, record in self._records(block)
        )
        for record in islice(records, _SAMPLED_LINES):
            for name, value in record.items():
                if types.get(name) in (None, pa.null(), pa.int64()) and (
                    value is not None or name not in types
                ):
                    types[name] = _TYPES.get(type(value), pa.null())
        return pa.schema(types)

    def slices(self) -> Iterator[Slice]:
        if not self.schema.names:
            return
        names = self.names_in(self.schema.names)
        for block in blocks(self, quoted=False):
            if not block.text.isspace():
                yield functools.partial(self._read, names, block)

    def _read(self, names: list[str], block: Lines) -> list[Column]:
        schema = pa.schema({name: self.schema.field(name).type for name in names})
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(block.text),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.text) + 1),
                pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore"),
            )
            table.validate(full=True)
        except pa.ArrowInvalid:
            records = [record for _, record in self._records(block)]
            table = {name: objects([record.get(name) for record in records]) for name in names}

        def row(i: int) -> int:
            return next(islice(self._records(block), i, None))[0]

        origins = [self.named(Column(name, objects([])), name, row) for name in names]
        return [
            read(o.name, table[name])._replace(place=o.place)
            for o, name in zip(origins, names, strict=True)
        ]

    def _records(self, block: Lines) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in enumerate(block.text.splitlines(), block.first):
            if not line.strip():
                continue
            try:
                record = json.loads(line.decode())
            except UnicodeError:
                raise undecodable(self) from None
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(
                    f"{self.name} has no JSON object at row {number:,}: {quoted(line.decode())}. "
                    "JSON Lines has one object on each line."
                )
            yield number, record
