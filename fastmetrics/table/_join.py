"""Two tables as one: that of the truth is held in memory, and the scored one streams past it."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple, NoReturn, TypeAlias

import numpy as np
import pyarrow as pa

from fastmetrics_kernels import joining
from fastmetrics_kernels.jit import Array

from .._arrays import arrays
from .._errors import InputError, listing, quoted
from .._inputs.column import Column
from .._inputs.text import fold, matching_names
from .._threads import in_order
from ._format import Dialect, Slice, Wanted
from ._held import HeldColumn
from ._ids import IdIndex, ids_of, near_miss, repeated_error, shown, smallest_form, take
from ._listing import Listed
from ._nested import split_name
from ._stack import Stack, offered_names, title_of

Placed: TypeAlias = dict[int, Column]
"""Columns by their positions among all that a job reads."""

_PREFIXES = "pred.", "truth."
"""What a name starts with to say which table is meant."""


class Pairing(NamedTuple):
    """The table of the truth, and how its rows find their partners."""

    tables: list[object]
    ids: tuple[str, ...]
    """The columns that both tables have. Without any, rows pair by position."""
    may_skip: bool
    """Whether a row may lack a partner."""
    memory: int
    threads: int


def split_columns(
    scored: list[Listed],
    truth: list[Listed],
    wanted: list[Wanted],
    truths: int,
    ids: tuple[str, ...],
    dialect: Dialect,
) -> list[Stack]:
    """The scored table and that of the truth, each with the wanted columns that it supplies.

    The first `truths` columns are the truth's. The ids come last in both, at negative positions.
    """
    true, tables = [name for name, _ in wanted[:truths]], (scored, truth)
    titles = list(map(title_of, tables))
    others = [name for name, _ in wanted[truths:]]
    others += [name.removeprefix(p) for name in others for p in _PREFIXES if name.startswith(p)]
    headers = [
        offered_names(files, [*ids, *sought], dialect)
        for files, sought in zip(tables, (others, [*true, *others]), strict=True)
    ]
    chosen: list[dict[int, Wanted]] = [{}, dict(enumerate(wanted[:truths]))]
    for position, column in enumerate(wanted[truths:], truths):
        if column.is_key and fold(column.name) in map(fold, ids):
            sides = [0, 1]  # so that a row without a partner is in its own group too
        elif column.use == "scores" or (not column.is_key and fold(column.name) in map(fold, true)):
            sides = [0]
        else:
            side, name = _table_of(column.name, headers, titles)
            sides, column = [side], column._replace(name=name)
        for side in sides:
            chosen[side][position] = column
    if not chosen[0]:
        raise InputError(f"Every column that is named is in {titles[1]}, so give only that table.")
    id_columns = {-1 - i: Wanted(name, "id") for i, name in enumerate(ids)}
    return [
        Stack(files, named | id_columns, dialect)
        for files, named in zip(tables, chosen, strict=True)
    ]


def _table_of(name: str, headers: list[list[str] | None], titles: list[str]) -> tuple[int, str]:
    """Which of the two tables has a column, and its name there. An unknown header may have any."""

    is_literal = any(matching_names([name], header or [])[0] for header in headers)

    def has(header: list[str] | None, name: str) -> bool:
        if header is None:
            return True
        stored = name if is_literal else split_name(name, header)[0]  # of a struct or a list
        return bool(matching_names([stored], header)[0])

    for side, prefix in enumerate(_PREFIXES):
        if name.startswith(prefix) and not is_literal and has(headers[side], name[len(prefix) :]):
            return side, name[len(prefix) :]
    sides = [side for side, header in enumerate(headers) if has(header, name)]
    if not sides:
        raise InputError(
            f"Neither table has a column {quoted(name)}: {titles[0]} has "
            f"{listing(headers[0] or (), 40)}, and {titles[1]} has {listing(headers[1] or (), 40)}."
        )
    if sides[1:]:
        raise InputError(
            f"Both {titles[0]} and {titles[1]} {'may have' if None in headers else 'have'} a "
            f"column {quoted(name)}. Name it {quoted(_PREFIXES[0] + name)} for the first, or "
            f"{quoted(_PREFIXES[1] + name)} for the second."
        )
    return sides[0], name


class Join(ABC):
    """Construction reads the truth. Its rows have no place in a file after that, but a number."""

    def __init__(self, scored: Stack, truth: Stack, pairing: Pairing) -> None:
        self._scored, self._truth, self._pairing = scored, truth, pairing
        self._held = {position: HeldColumn() for position in truth.wanted if position >= 0}
        self._size = 0
        truth.agree()
        self._hold()
        if not self._size:
            raise InputError(f"{truth.title} has no rows.")
        for column in self._held.values():
            column.finish()
        pa.default_memory_pool().release_unused()
        scored.agree()  # only now, since a database may have one query open at a time

    @abstractmethod
    def _hold(self) -> None:
        """Read the truth's rows, and `_add` them."""

    @abstractmethod
    def slices(self) -> Iterator[Slice]:
        """All rows of both tables. Where one has no partner, the other's columns are masked."""

    @abstractmethod
    def _place(self, row: int) -> str:
        """Where a row of the truth is, for messages."""

    def shares(self) -> NoReturn:
        raise InputError(
            "`scheduler` does not apply with `truth`, which is held on one machine. Leave it out, "
            "or join the tables on the cluster first."
        )

    def _add(self, columns: Placed) -> None:
        if rows := columns[0].values.size:
            self._size += rows
            for position, held in self._held.items():
                held.add(columns[position])

    def _check_memory(self, rows: int, id_bytes: int, what: str) -> None:
        needed = id_bytes + sum(column.peak_bytes for column in self._held.values())
        if needed > self._pairing.memory or rows > IdIndex.MAX_ROWS:
            raise InputError(
                f"The join holds {what} within `memory`, which is {self._pairing.memory:,} bytes. "
                f"A row takes about {needed / rows:,.0f} bytes, and there are at least {rows:,}. "
                "Raise `memory`, or give fewer rows."
            )

    def _with_truth(self, scored: Placed, rows: Array) -> list[Column]:
        """All of a job's columns: some of the scored table's, and some rows of the truth."""

        def place(i: int) -> str:
            return self._place(int(rows[i]))

        columns = {p: held.take(rows, place) for p, held in self._held.items() if p not in scored}
        columns |= scored
        return [columns[position] for position in range(len(columns))]


def _read(stack: Stack, rows: Slice) -> tuple[Placed, list[Column]]:
    """A slice's columns for the job, and those of its ids."""
    columns = dict(zip(stack.wanted, rows(), strict=True))
    ids = [columns.pop(position) for position in stack.wanted if position < 0]
    return columns, ids


class ByPosition(Join):
    """Pairs the first row with the first, and so on."""

    def _batches(self, stack: Stack) -> Iterator[Placed]:
        return in_order(lambda rows: _read(stack, rows)[0], stack.slices(), self._pairing.threads)

    def _hold(self) -> None:
        for columns in self._batches(self._truth):
            self._add(columns)
            self._check_memory(self._size, 0, f"the rows of {self._truth.title}")

    def slices(self) -> Iterator[Slice]:
        stop = 0
        for columns in self._batches(self._scored):
            position, column = next(iter(columns.items()))
            start, stop = stop, stop + column.values.size // _width(self._scored, position)
            if stop <= self._size:
                yield functools.partial(self._with_truth, columns, np.arange(start, stop))
        if stop != self._size:
            raise InputError(
                f'`align="rows"` needs tables of one length, but {self._scored.title} has {stop:,} '
                f"rows and {self._truth.title} has {self._size:,}. Pair them by an `id` instead."
            )

    def _place(self, row: int) -> str:
        return f"sample {row + 1:,}"


def _width(stack: Stack, position: int) -> int:
    """The values that a column has for each row."""
    name, use = stack.wanted[position]
    return int(stack.agreed[name]) if use == "scores" else 1


class _Located(NamedTuple):
    """Some rows of the scored table."""

    columns: Placed
    ids: pa.Array
    at: Callable[[int], str]
    partners: Array
    """For each, its row of the truth, or -1."""


class ById(Join):
    """Pairs the rows that have one id."""

    def _hold(self) -> None:
        def read(rows: Slice) -> tuple[Placed, pa.Array, Array | None]:
            columns, id_columns = _read(self._truth, rows)
            ids = ids_of(id_columns)
            lacks_id = ids.is_null().to_numpy(zero_copy_only=False) if ids.null_count else None
            return columns, smallest_form(ids), lacks_id

        pieces, without_id, self._id_bytes = [], [], 0
        for columns, ids, lacks_id in in_order(read, self._truth.slices(), self._pairing.threads):
            if lacks_id is not None:
                without_id.append(_part(columns, lacks_id))
                columns = _part(columns, ~lacks_id)
            self._add(columns)
            pieces.append(ids)
            self._id_bytes += IdIndex.peak_bytes(ids)
            self._check_memory(self._size, self._id_bytes, f"the rows of {self._truth.title}")
        for columns in without_id:  # last, so that the index numbers the others as they are held
            self._add(columns)
        self._index = IdIndex(pieces, self._truth.title)

    def _locate(self, rows: Slice) -> _Located:
        columns, id_columns = _read(self._scored, rows)
        ids = ids_of(id_columns)
        return _Located(columns, ids, id_columns[0].at, self._index.rows_of(ids))

    def slices(self) -> Iterator[Slice]:
        is_paired, rows, id_bytes = np.zeros(self._size, bool), 0, self._id_bytes
        strays: list[pa.Array] = []  # the ids without a partner, which may be repeated too
        example: Placed = {}
        slices = self._scored.slices()
        for columns, ids, at, partners in in_order(self._locate, slices, self._pairing.threads):
            if not partners.size:
                continue
            if (repeat := joining.mark_once(partners, is_paired)) >= 0:
                raise repeated_error(ids, repeat, self._scored.title, at(repeat))
            if partners.min() < 0:
                strays.append(smallest_form(take(ids, np.flatnonzero(partners < 0))))
                id_bytes += IdIndex.peak_bytes(strays[-1])
                what = (
                    f"the rows of {self._truth.title}, and the other ids of {self._scored.title},"
                )
                self._check_memory(self._size + sum(map(len, strays)), id_bytes, what)
            rows, example = rows + partners.size, columns
            yield functools.partial(self._with_truth, columns, partners)
        unscored = np.flatnonzero(~is_paired)
        self._review(rows, IdIndex(strays, self._scored.title).ids, unscored)
        for start in range(0, unscored.size, arrays.CHUNK):
            yield functools.partial(self._unscored, example, unscored[start : start + arrays.CHUNK])

    def _unscored(self, example: Placed, rows: Array) -> list[Column]:
        """Rows of the truth, beside masked columns of the types that the scored table has."""
        masked = {}
        for position in example.keys() - self._held.keys():
            column, size = example[position], rows.size * _width(self._scored, position)
            values = np.zeros(size, column.values.dtype)
            masked[position] = Column(column.name, values, column.categories, np.zeros(size, bool))
        return self._with_truth(masked, rows)

    def _review(self, rows: int, strays: pa.Array, unscored: Array) -> None:
        """Refuse rows without a partner, unless they may be skipped and are not misspelled."""
        paired = self._size - unscored.size
        if paired == rows == self._size:
            return
        titles, ids = (self._scored.title, self._truth.title), (strays, self._index.at(unscored))
        if places := near_miss(*ids):
            raise InputError(
                f"{titles[0]} has the id {shown(ids[0], places[0])} where {titles[1]} has "
                f"{shown(ids[1], places[1])}. Write the ids alike in both tables or, if these are "
                "two samples, remove one of them."
            )
        examples = [
            f"such as id {shown(side, 0)}" if len(side) else "without an id" for side in ids
        ]
        if not rows:
            raise InputError(f"{titles[0]} has no rows.")
        if not paired:
            raise InputError(
                f"No ids meet: {titles[0]} has rows {examples[0]}, and {titles[1]} has rows "
                f"{examples[1]}. Check `id`, and that the two tables are of the same samples."
            )
        if not self._pairing.may_skip:
            counts = " and ".join(
                f"{size - paired:,} of {size:,} in {title} ({example})"
                for size, title, example in zip((rows, self._size), titles, examples, strict=True)
                if size > paired
            )
            raise InputError(
                f'Some rows have no partner in the other table: {counts}. Use `missing="skip"` to '
                "leave them out."
            )

    def _place(self, row: int) -> str:
        has_id = row < len(self._index.ids)
        return f"id {shown(self._index.ids, row)}" if has_id else "a row without an id"


def _part(columns: Placed, chosen: Array) -> Placed:
    return {p: column._replace(place=None).part(chosen) for p, column in columns.items()}
