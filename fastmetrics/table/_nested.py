"""Plain values from within a column: fields of structs, elements of lists, and extension types."""

import importlib.util
import json
import re
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fastmetrics_kernels.jit import Array

from .._errors import InputError, quoted
from .._inputs.column import Column
from .._inputs.containers import in_one_piece
from .._inputs.text import find_name, matching_names
from . import _compute as pc

_SPARSE = 0


def split_name(name: str, available: Sequence[str]) -> tuple[str, str]:
    """The longest start of a name that is available, and the rest: label.id gives label and .id."""
    ends = [len(name), *(i for i in reversed(range(1, len(name))) if name[i] in ".[")]
    matches = matching_names((name[:end] for end in ends), available)
    end = next((end for end, places in zip(ends, matches, strict=True) if places), len(name))
    return name[:end], name[end:]


def fields_along(kind: pa.DataType, steps: str) -> list[str]:
    """The fields that the first steps go through, which is all that needs to be read."""
    if not (steps.startswith(".") and pa.types.is_struct(kind)):
        return []
    name, rest = split_name(steps[1:], kind.names)
    if len(places := matching_names([name], kind.names)[0]) != 1:
        return []
    return [kind.names[places[0]], *fields_along(kind.field(places[0]).type, rest)]


def follow(cells: pa.ChunkedArray, steps: str, origin: Column) -> pa.ChunkedArray:
    """What steps such as .scores[1] lead to. `origin` names the column."""
    while steps and cells.type != pa.null():
        if steps.startswith(".") and pa.types.is_struct(cells.type):
            name, steps = split_name(steps[1:], names := cells.type.names)
            cells = pc.struct_field(cells, [find_name(name, names, "field", origin.name)])
        elif (index := re.match(r"\[(\d{1,9})\]", steps)) and is_sequence(cells.type):
            cells, steps = Sequences(cells, origin).element(int(index[1])), steps[index.end() :]
        else:
            raise InputError(
                f"{origin.name} cannot be read: {quoted(steps)} does not apply to the type "
                f"{cells.type}. Name a struct's field as in label.id, and a list's element as in "
                "probability[1], counting from 0."
            )
    return cells


def is_sequence(kind: pa.DataType) -> bool:
    """Whether this is a list or a vector."""
    if pa.types.is_struct(kind):
        return {"type", "values"} <= set(kind.names) <= {"type", "size", "indices", "values"}
    return pa.types.is_nested(kind) and hasattr(kind, "value_type")


class Sequences:
    """A list or a vector in each row. A sparse vector lists the elements that are not 0."""

    def __init__(self, cells: pa.ChunkedArray, origin: Column) -> None:
        lists = in_one_piece(cells)
        self._origin, self._sparse = origin, np.zeros(len(lists), bool)
        fields = {}
        if pa.types.is_struct(lists.type):
            fields = dict(zip(lists.type.names, lists.flatten(), strict=True))
            lists, self._sparse = fields["values"], _numbers(fields["type"], 1) == _SPARSE
        self._values, self._present = lists.flatten(), _numbers(lists.is_valid(), False)
        self._lengths = self._stored = _numbers(pc.list_value_length(lists), 0)
        self._sparse &= self._present
        if self._sparse.any():
            self._read_indices(fields)

    def _read_indices(self, fields: dict[str, pa.Array]) -> None:
        sparse = self._sparse
        indices = fields.get("indices", pa.nulls(sparse.size, pa.list_(pa.int32())))
        sizes = _numbers(fields.get("size", pa.nulls(sparse.size, pa.int32())), -1)
        unequal = _numbers(pc.list_value_length(indices), -1) != self._stored
        self._refuse_damaged(np.flatnonzero(sparse & (unequal | (sizes < 0))))
        self._lengths = np.where(sparse, sizes, self._stored)
        self._rows = rows = np.flatnonzero(sparse).repeat(self._stored[sparse])
        self._indices = positions = _numbers(indices.filter(sparse).flatten().cast(pa.int64()), -1)
        self._refuse_damaged(rows[(positions < 0) | (positions >= sizes[rows])])
        self._refuse_damaged(rows[1:][(np.diff(positions) <= 0) & (np.diff(rows) == 0)])

    def _refuse_damaged(self, rows: Array) -> None:
        if rows.size:
            raise InputError(
                f"{self._origin.name} has a damaged sparse vector{self._origin.at(int(rows[0]))}. "
                "It needs an index for each value, ascending and below its size."
            )

    def first_length(self) -> int | None:
        """The length of the first list that is not null."""
        return int(self._lengths[self._present.argmax()]) if self._present.any() else None

    def element(self, index: int) -> pa.ChunkedArray:
        """One element of each row, counting from 0."""
        self._refuse(self._lengths <= index, f"so it has no [{index}]: the first is [0]")
        return self._taken(range(index, index + 1))

    def elements(self, length: int) -> pa.ChunkedArray:
        """Every row's first, then every row's second, and so on."""
        self._refuse(self._lengths != length, f"but each row needs a score for {length} classes")
        return self._taken(range(length))

    def _refuse(self, unfit: Array, trouble: str) -> None:
        if (unfit := unfit & self._present).any():
            row, origin = int(unfit.argmax()), self._origin
            raise InputError(
                f"{origin.name} has a list of length {self._lengths[row]}{origin.at(row)}, "
                f"{trouble}."
            )

    def _taken(self, wanted: range) -> pa.ChunkedArray:
        values, starts = self._values, self._stored.cumsum() - self._stored
        places = np.add.outer(np.array(wanted, np.int64), starts)
        if self._sparse.any():
            places[:, self._sparse] = len(values)
            sources = np.flatnonzero(self._sparse.repeat(self._stored))
            hit = (self._indices >= wanted.start) & (self._indices < wanted.stop)
            places[self._indices[hit] - wanted.start, self._rows[hit]] = sources[hit]
            values = pa.concat_arrays([values.cast(pa.float64()), pa.array([0.0])])
        nulls = None if self._present.all() else np.tile(~self._present, len(wanted))
        return pa.chunked_array([values.take(pa.array(places.ravel(), mask=nulls))])


def _numbers(cells: pa.Array, null: object) -> Array:
    return np.asarray(cells.fill_null(null))


_BRACKETS = {"left": ("[", ")"), "right": ("(", "]"), "both": ("[", "]"), "neither": ("(", ")")}


def without_extension(cells: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    """A column in a plain type or as text. `field` names an extension that Arrow does not know."""
    kind, notes = cells.type, field.metadata or {}
    if pa.types.is_dictionary(kind) and isinstance(kind.value_type, pa.BaseExtensionType):
        chunks = [_with_text_categories(chunk, field) for chunk in cells.chunks]
        return pa.chunked_array(chunks, pa.dictionary(kind.index_type, pa.string(), kind.ordered))
    name = notes.get(b"ARROW:extension:name", b"").decode()
    settings = notes.get(b"ARROW:extension:metadata", b"")
    if isinstance(kind, pa.BaseExtensionType):
        name = kind.extension_name
        settings = kind.__arrow_ext_serialize__() if isinstance(kind, pa.ExtensionType) else b""
        cells = pa.chunked_array([chunk.storage for chunk in cells.chunks], kind.storage_type)
    if name == "arrow.bool8":
        return cells.cast(pa.bool_())
    if name == "pandas.interval":
        opening, closing = _BRACKETS[json.loads(settings)["closed"]]
        texts = [
            ends and f"{opening}{ends['left']}, {ends['right']}{closing}"
            for ends in cells.to_pylist()
        ]
        return pa.chunked_array([texts], pa.string())
    if name not in ("arrow.uuid", "pandas.period"):
        return cells
    coded = cells.combine_chunks().dictionary_encode()
    distinct = coded.dictionary.to_pylist()
    if name == "arrow.uuid":
        texts = [str(uuid.UUID(bytes=value)) for value in distinct]
    else:
        texts = _periods(distinct, json.loads(settings)["freq"], field.name)
    categories = pa.array(texts, pa.string())
    return pa.chunked_array([pa.DictionaryArray.from_arrays(coded.indices, categories)])


def _with_text_categories(chunk: pa.DictionaryArray, field: pa.Field) -> pa.DictionaryArray:
    categories = without_extension(pa.chunked_array([chunk.dictionary]), field)
    texts = categories.cast(pa.string()).combine_chunks()
    return pa.DictionaryArray.from_arrays(chunk.indices, texts, ordered=chunk.type.ordered)


def _periods(ordinals: list[Any], frequency: str, column: str) -> list[str]:
    if not importlib.util.find_spec("pandas"):
        raise InputError(
            f"Column {column!r} holds periods, which only pandas can read. Install pandas, or "
            "write them as text."
        )
    import pandas as pd

    return [str(pd.Period(ordinal=ordinal, freq=frequency)) for ordinal in ordinals]
