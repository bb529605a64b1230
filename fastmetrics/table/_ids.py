"""The ids on which two tables are joined, as Arrow arrays of int64 or of text.

An integer and the text that it prints as are one id. No id becomes a Python object or a float.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fastmetrics_kernels import coding, joining
from fastmetrics_kernels.jit import Array

from .._errors import InputError, quoted
from .._inputs.column import Column
from .._inputs.containers import in_one_piece
from . import _compute as pc
from ._cells import missing_spellings
from ._format import Dialect

_TEXT = pa.large_string()
_SEPARATOR = "\0"  # between the parts of an id that has several columns
_DATE = r"^(\d{4}-\d\d-\d\d)"
_TIME = _DATE + r"[T ](\d\d:\d\d:\d\d)(?:(\.\d*[1-9])0*|\.0+)?(Z|[-+][\d:]+)?$"


def id_column(origin: Column, cells: pa.Array | pa.ChunkedArray) -> Column:
    """A column whose `ids` are those that some cells of any type stand for. `origin` names it."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if isinstance(cells, pa.ChunkedArray):
        cells = in_one_piece(cells)
    if pa.types.is_floating(cells.type):
        cells = _whole_numbers(origin, cells)
    is_too_large = cells.type == pa.uint64() and (pc.max(cells).as_py() or 0) >= 2**63
    if pa.types.is_integer(cells.type) and not is_too_large:
        ids = cells.cast(pa.int64())
    else:
        ids = _tidied(_as_text(origin, cells))
    nulls = ids.is_null().to_numpy(zero_copy_only=False) if ids.null_count else None
    return origin._replace(
        values=np.broadcast_to(np.uint8(0), len(ids)), categories=None, nulls=nulls, ids=ids
    )


def id_texts(cells: pa.ChunkedArray, dialect: Dialect) -> pa.ChunkedArray:
    """Cells of a text file as ids, which is empty where one is missing."""
    text = cells.cast(pa.string())
    if pc.any(pc.starts_with(text, ' "')).as_py():  # a space hid the quotes from the parser
        text = pc.replace_substring_regex(text, r'^ "(.*)"\s*$', r"\1")
    text = pc.utf8_trim_whitespace(text)
    comparable = pc.ascii_lower(text) if dialect.na is None else text
    return pc.if_else(pc.is_in(comparable, pa.array(missing_spellings(dialect))), "", text)


def _whole_numbers(origin: Column, cells: pa.Array) -> pa.Array:
    """Floats as integers, as pandas stores them if one is missing. Rounded ones are refused."""
    values = cells.to_numpy(zero_copy_only=False)
    is_missing = np.isnan(values)
    is_exact = (np.abs(values) < 2 ** (np.finfo(values.dtype).nmant + 1)) & (
        values == values.round()
    )
    if not (is_fit := is_exact | is_missing).all():
        first = int(is_fit.argmin())
        raise InputError(
            f"{origin.name} holds the float {values[first]}{origin.at(first)}, which may have been "
            "rounded. Store ids as integers or text, in pandas with the dtype Int64."
        )
    return pa.array(np.where(is_missing, 0, values).astype(np.int64), mask=is_missing)


def _as_text(origin: Column, cells: pa.Array) -> pa.Array:
    """Cells as text, with the times of any zone in UTC."""
    if pa.types.is_timestamp(cells.type):
        cells = cells.cast(pa.timestamp(cells.type.unit, cells.type.tz and "UTC"))
    try:
        return cells.cast(_TEXT)
    except pa.ArrowInvalid:
        raise InputError(
            f"{origin.name} holds bytes that are not text. Store ids as integers, as UUIDs or as "
            "text, such as their hexadecimal digits."
        ) from None


def _tidied(text: pa.Array) -> pa.Array:
    """Text without surrounding spaces, null if it is empty, and with one spelling of each time."""
    text = pc.utf8_trim_whitespace(text)
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.utf8_normalize(text, "NFD")
    if pc.any(pc.match_substring(text, ":")).as_py():  # which spares most ids the patterns
        text = pc.replace_substring_regex(text, _TIME, r"\1 \2\3\4")
        # pandas keeps a date as a time.
        text = pc.replace_substring_regex(text, _DATE + " 00:00:00$", r"\1")
    has_text = pc.binary_length(text).cast(pa.bool_())
    return text if pc.all(has_text).as_py() else pc.if_else(has_text, text, None)


def ids_of(columns: Sequence[Column]) -> pa.Array:
    """One id for each row of some id columns, which is null if a part of it is."""
    if len(columns) == 1:
        return columns[0].ids
    parts = [column.ids.cast(_TEXT) for column in columns]
    return pc.binary_join_element_wise(*parts, pa.scalar(_SEPARATOR, _TEXT))


def smallest_form(ids: pa.Array) -> pa.Array:
    """The ids that are not null, as integers if they all are."""
    ids = ids.drop_null()
    if ids.type != _TEXT:
        return ids
    words, hashes = _words(ids, 0)
    return ids if hashes else _as_arrow(words)


def take(ids: pa.Array, rows: Array) -> pa.Array:
    """The ids at some rows."""
    return ids.take(_as_arrow(rows))


def shown(ids: pa.Array, row: int) -> str:
    """One id, for a message."""
    value = ids[row].as_py()
    parts = value.split(_SEPARATOR) if isinstance(value, str) else [value]
    return quoted(tuple(parts) if parts[1:] else value)


def repeated_error(ids: pa.Array, row: int, title: str, place: str = "") -> InputError:
    """The error for an id that an earlier row has too."""
    return InputError(
        f"{title} has the id {shown(ids, row)} more than once{place}, so it is unclear which rows "
        "belong together. Keep one row for each id, or give another `id` that tells them apart."
    )


def _words(ids: pa.Array, salt: int) -> tuple[Array, int]:
    """A uint64 for each id, and how many of those are hashes, which two ids may share."""
    if not len(ids):
        return np.empty(0, np.uint64), 0
    if ids.type != _TEXT:
        return np.from_dlpack(ids).view(np.uint64), 0
    _, ends, text = ids.buffers()
    offsets = np.frombuffer(ends, np.int64, len(ids) + 1, 8 * ids.offset)
    words = np.empty(len(ids), np.uint64)
    return words, joining.text_words(offsets, np.frombuffer(text, np.uint8), salt, words)


def _as_arrow(integers: Array) -> pa.Array:
    """Words or rows as int64. `pa.array` would take a third of a second to import pandas."""
    return pa.Array.from_buffers(pa.int64(), integers.size, [None, pa.py_buffer(integers)])


class IdIndex:
    """Finds the row of an id, in the hash table that also numbers the keys of groups."""

    MAX_ROWS = 2**31 - 1

    @staticmethod
    def peak_bytes(ids: pa.Array) -> int:
        """The memory that some ids need while an index is made: two copies and up to four slots."""
        words = 8 * len(ids) if ids.type == _TEXT else 0
        return int(2 * ids.nbytes + words + 16 * len(ids))

    def __init__(self, pieces: Sequence[pa.Array], title: str) -> None:
        """Take ids that are not null, and refuse one that is repeated."""
        is_text = any(piece.type == _TEXT for piece in pieces)
        self._distinct = np.empty(sum(map(len, pieces)), np.uint64)
        if is_text:
            pieces = [piece.cast(_TEXT) for piece in pieces]
        self.ids = pa.concat_arrays(pieces) if is_text else _as_arrow(self._distinct)
        self._salt = next(salt for salt in itertools.count() if self._fill(pieces, salt, title))

    def _fill(self, pieces: Sequence[pa.Array], salt: int, title: str) -> bool:
        """Give each id the number of its row. False if two texts share a hash."""
        self._slots = np.zeros(1 << (2 * self._distinct.size).bit_length(), np.uint32)
        first = 0
        for piece in pieces:
            rows = np.empty(len(piece), np.uint32)
            count = coding.number(_words(piece, salt)[0], first, self._slots, self._distinct, rows)
            if count < first + len(piece):
                repeat = int(np.argmax(rows != np.arange(first, first + len(piece))))
                if piece[repeat] == self.ids[int(rows[repeat])]:
                    raise repeated_error(piece, repeat, title)
                return False
            first = count
        return True

    def rows_of(self, ids: pa.Array) -> Array:
        """The row of each id, or -1 if it is null or is not here."""
        if ids.null_count:
            rows = np.full(len(ids), -1)
            rows[ids.is_valid().to_numpy(zero_copy_only=False)] = self.rows_of(ids.drop_null())
            return rows
        rows = np.empty(len(ids), np.int64)
        words, hashes = _words(ids, self._salt)
        coding.look_up(words, self._slots, self._distinct, rows)
        if (hashes or self.ids.type == _TEXT) and len(self.ids):
            partners = take(self.ids, np.maximum(rows, 0))
            differs = pc.not_equal(partners.cast(_TEXT), ids.cast(_TEXT))
            rows[differs.to_numpy(zero_copy_only=False)] = -1
        return rows

    def at(self, rows: Array) -> pa.Array:
        """The ids of those of some rows that have one."""
        return take(self.ids, rows[rows < len(self.ids)])


def near_miss(ids: pa.Array, others: pa.Array) -> tuple[int, int] | None:
    """The places of two ids that differ only in case, leading zeros or a trailing .0.

    None if there are no such ids, or if either array shows that such a difference is meant.
    """
    if _TEXT not in (ids.type, others.type) or not (len(ids) and len(others)):
        return None
    loose, other_loose = _loosened(ids), _loosened(others)
    places = pc.index_in(other_loose, loose)
    if places.null_count == len(places):
        return None
    if any(len(texts.unique()) < len(texts) for texts in (loose, other_loose)):
        return None
    other = pc.indices_nonzero(places.is_valid())[0].as_py()
    return places[other].as_py(), other


def _loosened(ids: pa.Array) -> pa.Array:
    padding = r"(^|\x00)0+|\.0+(\x00|$)"
    return pc.replace_substring_regex(pc.utf8_lower(ids.cast(_TEXT)), padding, r"\1\2")
