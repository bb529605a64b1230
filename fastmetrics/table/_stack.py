"""Some columns of a table, whose files' rows follow one another."""

import copy
import functools
from collections.abc import Iterator
from itertools import chain
from typing import Any, Self

import pyarrow as pa

from .._inputs.column import Column
from ._format import Dialect, Slice, Wanted
from ._listing import Listed, Part


class Stack:
    """Construction reads no rows."""

    def __init__(self, files: list[Listed], wanted: dict[int, Wanted], dialect: Dialect) -> None:
        """The keys of `wanted` are the columns' positions among all that a job reads."""
        self.files, self.wanted, self.dialect = files, wanted, dialect
        self.title = title_of(files)
        self.parts = [Part(file, list(wanted.values()), dialect) for file in files]
        self.from_text = any(part.file.is_text for part in self.parts)
        self.agreed: dict[str, Any] = {}
        """By column, what all rows must share: a list's length, or an order."""

    def widened(self, more: dict[int, Wanted]) -> "Stack":
        """The table with further columns."""
        return Stack(self.files, self.wanted | more, self.dialect)

    def types_of(self, position: int) -> Iterator[pa.DataType | None]:
        """A column's type in each file that has rows. None where it is parsed from text."""
        place = list(self.wanted).index(position)
        for part in self.parts:
            if part.has_columns:
                is_parsed = part.file.is_text or place in part.constants
                yield None if is_parsed else part.type_of(place)

    def agree(self) -> None:
        """The first rows settle what all others must share, before threads or workers read any."""
        if not any(use in ("score", "scores") for _, use in self.wanted.values()):
            return
        for part in self.parts:
            part.file.agreed = self.agreed
        if not self.from_text:
            files = (part.file for part in self.parts if part.has_columns)
            first = next(files, None)
            needed = first.needs_agreement() if first else set()
            for file in chain([first], files) if first and needed else ():
                for rows in file.preview():
                    rows()
                    if needed <= self.agreed.keys():
                        return
        for name, use in self.wanted.values():
            if use == "score":
                self.agreed.setdefault(name, [])

    def slices(self) -> Iterator[Slice]:
        """All rows."""
        for part in self.parts:
            for rows in part.file.slices():
                yield functools.partial(_completed, part, rows)

    def shares(self) -> Iterator[Self]:
        """Parts that separate machines can read."""
        for part in self.parts:
            for file in part.file.shares():
                stack, share = copy.copy(self), copy.copy(part)
                share.file = file
                stack.files, stack.parts = [], [share]
                yield stack


def _completed(part: Part, rows: Slice) -> list[Column]:
    return part.completed(rows())


def title_of(files: list[Listed]) -> str:
    """A table's name in messages."""
    return files[0].path + (f" and {len(files) - 1:,} more" if files[1:] else "")


def offered_names(files: list[Listed], sought: list[str], dialect: Dialect) -> list[str] | None:
    """A table's columns, with those that its folders supply. None if only reading it would tell.

    In text, the header is the row that has most of the names sought.
    """
    if files[0].is_read_once:
        return None
    wanted = [Wanted(name, "key") for name in dict.fromkeys(sought)]
    for file in files:
        if (names := file.reader(file.path, wanted, dialect).offered_names()) != []:
            return names and list(dict.fromkeys([*names, *file.keys, *file.outer_keys]))
    return []
