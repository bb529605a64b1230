"""The keys of groups: how they are held, put in order, and matched across spellings.

One column of keys is an array of integers where they all are, and else of objects. Several columns
are a table: a structured array with such a field for each, whose `tolist()` gives the tuples.
"""

import contextlib
import datetime
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, quoted
from .labels import as_label, sort_key
from .periods import is_zoned_hour, period_start
from .slicings import by_slicing, is_sliced
from .text import BOOLEANS

_NUMBER = re.compile(r"[-+]?\d{1,40}(\.\d{1,40})?", re.ASCII)
_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:]+(\.\d{1,6}(?P<fine>\d*))?(Z|[-+][\d:]+)?)?")
_PADDED_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})\.\d*0", re.ASCII)

_PLAIN = frozenset({bool, int, float, str, type(None)})
_WIDENED_DIGITS = 12


class _Time(NamedTuple):
    moment: datetime.datetime
    fine_digits: str
    """The digits beyond microseconds."""


def as_keys(keys: Sequence[Any]) -> Array:
    """Hold Python's values as keys. Tuples of one length become a table."""
    kinds = set(map(type, keys))
    if kinds <= {int}:
        for dtype in np.int64, np.uint64:
            with contextlib.suppress(OverflowError):
                return np.array(keys, dtype)
    if kinds == {tuple} and len(set(map(len, keys))) == 1 and keys[0]:
        return key_table([as_keys(column) for column in zip(*keys, strict=True)])
    return np.fromiter(keys, object, len(keys))


def key_table(columns: Sequence[Array]) -> Array:
    """Put some columns of keys side by side."""
    table = np.empty(columns[0].size, [(f"f{i}", c.dtype) for i, c in enumerate(columns)])
    for field, column in zip(columns_of(table), columns, strict=True):
        field[:] = column
    return table


def columns_of(keys: Array) -> list[Array]:
    """The columns of a table of keys. Any other keys are one column."""
    return [keys[field] for field in keys.dtype.names] if keys.dtype.names else [keys]


def key_parts(keys: Array, positions: Iterable[int]) -> Array:
    """The keys that some of a table's columns make. One column is no longer a table."""
    if not keys.size:  # no keys at all may be held as integers
        return np.zeros(0, np.int64)
    columns = [columns_of(keys)[position] for position in positions]
    return key_table(columns) if columns[1:] else columns[0]


def _column_by_column(parts: Sequence[Array]) -> list[list[Array]] | None:
    """For each column, every part's share of it. None unless the parts are tables of one width."""
    widths = {len(part.dtype.names or ()) for part in parts if part.size}
    if len(widths) != 1 or 0 in widths:
        return None
    return [[key_parts(part, [position]) for part in parts] for position in range(widths.pop())]


def united(parts: Sequence[Array]) -> tuple[Array, list[Array]]:
    """The distinct keys of all parts, sorted as labels are; and where each part's are in them."""
    cuts = np.cumsum([part.size for part in parts[:-1]], dtype=np.int64)
    columns = _column_by_column(parts)
    ascending, positions = _united_tables(columns) if columns else _united_column(parts)
    return ascending, np.split(positions, cuts)


def _united_tables(columns: list[list[Array]]) -> tuple[Array, Array]:
    ranked = [(levels, np.concatenate(ranks)) for levels, ranks in map(united, columns)]
    positions = ranked[0][1]
    for levels, ranks in ranked[1:]:
        # Numbering the rows again after each column keeps the product within 64 bits.
        _, positions = np.unique(positions * levels.size + ranks, return_inverse=True)
    examples = np.empty(positions.max() + 1, np.int64)
    examples[positions] = np.arange(positions.size)
    return key_table([levels[ranks[examples]] for levels, ranks in ranked]), positions


def _united_column(parts: Sequence[Array]) -> tuple[Array, Array]:
    filled = [part for part in parts if part.size] or [np.zeros(0, np.int64)]
    if any(part.dtype == np.uint64 for part in filled):
        filled = [
            p.astype(np.uint64) if p.dtype == np.int64 and p.min() >= 0 else p for p in filled
        ]
    if all(part.dtype.kind in "iu" for part in filled) and np.result_type(*filled).kind in "iu":
        return np.unique(np.concatenate(filled), return_inverse=True)
    every = [key for part in filled for key in part.tolist()]
    if set(map(type, every)) == {str}:
        return _united_text(every)
    distinct = dict.fromkeys(every)
    keyed = [key for key in distinct if key is not None]
    is_plain = set(map(type, keyed)) in ({int}, {str})  # which sort many times faster by themselves
    ordered = sorted(keyed, key=None if is_plain else sort_key) + [None] * (None in distinct)
    position = dict(zip(ordered, range(len(ordered)), strict=True))
    return as_keys(ordered), np.fromiter(map(position.__getitem__, every), np.int64, len(every))


def _united_text(keys: list[str]) -> tuple[Array, Array]:
    """Without a dict, which takes several times as long as the sort."""
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__))
    ordered = np.fromiter(keys, object, len(keys))[order]
    is_new, positions = np.append(True, ordered[1:] != ordered[:-1]), np.empty_like(order)
    positions[order] = is_new.cumsum() - 1
    return ordered[is_new], positions


def listed_ranks(keys: Array) -> Array:
    """The rank of each key among the distinct ones, where text that spells a number is that."""
    if keys.dtype.names:
        keys = key_table(list(map(listed_ranks, columns_of(keys))))
    distinct, (ranks,) = united([keys])
    if distinct.dtype != object:
        return ranks
    places = list(map(_place, distinct.tolist()))
    return np.argsort(sorted(range(len(places)), key=places.__getitem__))[ranks]


def _place(key: Hashable) -> tuple[object, ...]:
    if isinstance(key, tuple):
        return 1, "", tuple(map(_place, key))
    if isinstance(key, str) and _NUMBER.fullmatch(key):
        return 0, "", Decimal(key) if "." in key else int(key), key
    if is_zoned_hour(key):
        return sort_key(f"{period_start(key)} {key}")
    return sort_key(key)


def spelled_alike(parts: list[Array], names: Sequence[str] = ()) -> list[Array]:
    """The keys of some parts, each in one spelling, so that 7 meets "7" and a date its midnight.

    `names` are those of the key columns. They show slices, whose slicings are each spelled apart.
    """
    if not any(part.dtype.hasobject for part in parts):
        return parts
    parts = [as_keys(p.tolist()) if p.size and type(p[0]) is tuple else p for p in parts]
    if columns := _column_by_column(parts):
        spelled_columns = [
            _values_alike(parts, names) if i == 1 and is_sliced(names) else spelled_alike(column)
            for i, column in enumerate(columns)
        ]
        return list(map(key_table, zip(*spelled_columns, strict=True)))
    spelled = iter(respelled([key for part in parts for key in part.tolist()]))
    return [as_keys(list(islice(spelled, part.size))) for part in parts]


def _values_alike(parts: list[Array], names: Sequence[str]) -> list[Array]:
    """The values of some parts' slices, each in one spelling within its slicing."""
    slices = np.concatenate([key_parts(part, [0, 1]) for part in parts if part.size])
    values = columns_of(slices)[1]
    for positions in by_slicing(names, slices).values():
        values[positions] = respelled(values[positions].tolist())
    return np.split(values, np.cumsum([part.size for part in parts[:-1]], dtype=np.int64))


def plain_key(key: Hashable) -> Hashable:
    """A key as a number, text or None, or as a tuple of those."""
    if key is None or isinstance(key, int | float | str):
        return key
    if isinstance(key, tuple):
        return key if _PLAIN.issuperset(map(type, key)) else tuple(map(plain_key, key))
    if isinstance(key, bytes):
        return as_label(key, "A column of keys")
    if isinstance(key, Decimal) and key.is_finite() and Decimal(str(float(key))) == key:
        return int(key) if key == int(key) else float(key)
    if isinstance(key, datetime.timedelta) and not getattr(key, "nanoseconds", 0):
        return datetime.timedelta.__str__(key)  # pandas has a spelling of its own
    return str(key)


def meaning(key: Hashable) -> Hashable:
    """A value that is equal for all the spellings of one key."""
    if isinstance(key, tuple):
        return tuple(map(meaning, key))
    key = plain_key(key.item() if isinstance(key, np.number | np.bool_) else key)
    if isinstance(key, float) and abs(key) < 2**24 and np.float32(key).item() == key:
        # As a float32, 0.1 has become 0.10000000149011612.
        is_widened = len(Decimal(str(key)).as_tuple().digits) > _WIDENED_DIGITS
        return float(str(np.float32(key))) if is_widened else key
    if isinstance(key, str) and (match := _TIME.fullmatch(key)):
        with contextlib.suppress(ValueError):
            return _Time(datetime.datetime.fromisoformat(key), (match["fine"] or "").rstrip("0"))
    return key


def respelled(keys: list[Hashable]) -> list[Hashable]:
    """The keys of one column, each in one spelling. Beside any text, all become text."""
    kinds = set(map(type, keys)) - {type(None)}
    if kinds == {bytes}:  # which have one spelling, and need not be text
        return keys
    if kinds == {str}:
        new = _shortest({key for key in keys if isinstance(key, str) and _TIME.fullmatch(key)})
    elif str in kinds or mixes_times(keys, kinds):
        new = _as_text(set(keys) - {None})
    else:
        new = _shortest({key for key in keys if not isinstance(key, int)})
        if bool in kinds and len(kinds) > 1:
            new |= {False: 0, True: 1}
    return [new.get(key, key) for key in keys] if new else keys


def mixes_times(keys: Iterable[Hashable], kinds: set[type]) -> bool:
    """Whether keys of these types hold dates or times that cannot be sorted together."""
    if not any(issubclass(kind, datetime.date) for kind in kinds):
        return False
    times = (key for key in keys if isinstance(key, datetime.date))
    return len({(type(key), getattr(key, "tzinfo", None) is None) for key in times}) > 1


def _as_text(keys: set[Hashable]) -> dict[Hashable, Hashable]:
    """The text of each key. Text such as "7.0" or "true" joins a number that is among them."""
    plain = {key: plain_key(key) for key in keys}
    numbers = {n: meaning(n) for n in plain.values() if not isinstance(n, str)}
    texts = {key: str(numbers.get(value, value)) for key, value in plain.items()}
    for key in keys if numbers else ():
        if isinstance(key, str):
            number = float(key) if _PADDED_NUMBER.fullmatch(key) else BOOLEANS.get(key.lower())
            texts[key] = str(numbers.get(number, key))
    shortest = _shortest({text for text in texts.values() if _TIME.fullmatch(text)})
    return {key: shortest.get(text, text) for key, text in texts.items()}


def _shortest(keys: Iterable[Hashable]) -> dict[Hashable, Hashable]:
    """The shortest spelling of each key that has several."""
    spellings = defaultdict(list)
    for key in keys:
        spellings[meaning(key)].append(key)
    _check_zones({time for time in spellings if isinstance(time, _Time)})
    return {
        key: min(alike, key=lambda spelling: (len(str(spelling)), str(spelling)))
        for alike in spellings.values()
        if len(alike) > 1
        for key in alike
    }


def _check_zones(times: set[_Time]) -> None:
    """Refuse a time without a zone that may be one of those that have a zone."""
    for moment, fine_digits in times:
        if (offset := moment.utcoffset()) is not None:
            local = moment.replace(tzinfo=None)
            if _Time(local, fine_digits) in times or _Time(local - offset, fine_digits) in times:
                raise InputError(
                    f"The key {quoted(str(moment))} has a time zone, and another that may be the "
                    "same time has none. Give all keys a time zone, or none of them."
                )
