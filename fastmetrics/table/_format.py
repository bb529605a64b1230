"""What the reader of any format gives: slices of one file's columns."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import pyarrow as pa

from .._buckets import Address
from .._errors import InputError, quoted
from .._inputs.column import Column
from .._inputs.periods import PERIODS, Period
from .._inputs.text import clean
from .._jobs.options import DateOrder, listed
from ._storage import explained

Use: TypeAlias = Literal["label", "score", "scores", "weight", "key", "id"] | Period
"""What a column is read as. "scores" is a list in each row, with a score for each class.

A period is a key: the hour, day, week or month of each of the column's times.
"""


class Wanted(NamedTuple):
    """A column as the user named it, and what it is read as."""

    name: str
    use: Use

    @property
    def is_number(self) -> bool:
        return self.use in ("score", "weight")

    @property
    def is_key(self) -> bool:
        return self.use in ("key", "id") or self.use in PERIODS


@dataclass(frozen=True)
class Dialect:
    """How the user says that text is written."""

    encoding: str = "utf-8"
    na: tuple[str, ...] | None = None
    decimal: str | None = None
    layer: str | None = None
    date_order: DateOrder | None = None

    @classmethod
    def of(
        cls, encoding: str | None, na: object, decimal: str | None, layer: str | None = None
    ) -> "Dialect":
        """A dialect from the options as they were typed."""
        marks = None if na is None else tuple(map(str, listed(na, clean)))
        return cls(encoding or "utf-8", marks, decimal, layer)


class Header(NamedTuple):
    """The names of the cells in a row of text, and where each wanted column is."""

    separator: str
    names: list[str]
    positions: list[int]
    copies: Mapping[int, int] = {}
    """For each further column with a wanted name, the position of the first."""


Slice: TypeAlias = Callable[[], list[Column]]
"""Reads some rows of the wanted columns, on any thread."""


class TableFile(ABC):
    """Construction reads no rows."""

    is_text = False

    def __init__(self, name: str, wanted: list[Wanted], dialect: Dialect) -> None:
        self.name, self.wanted, self.dialect = name, wanted, dialect
        self.is_local = Address.of(name) is None
        self.path = str(Path(name).absolute()) if self.is_local and name != "-" else name
        self.title = "standard input" if name == "-" else name
        self.agreed: dict[str, Any] = {}
        """By column, what all rows of a table must share: a list's length, or an order."""

    @abstractmethod
    def column_names(self) -> list[str]:
        """The columns that the file stores."""

    def offered_names(self) -> list[str] | None:
        """All columns that could be wanted, found without using up any rows. None if unknown."""
        return self.column_names()

    def header_names(self) -> list[str]:
        """The columns' names. A file that must be searched for them refuses what it lacks now."""
        return self.column_names()

    @abstractmethod
    def slices(self) -> Iterator[Slice]:
        """All rows."""

    def preview(self) -> Iterator[Slice]:
        """The rows, without using them up."""
        return self.slices()

    def shares(self) -> list[Self]:
        """Parts that separate machines can read."""
        return [self]

    def type_of(self, name: str) -> pa.DataType:
        """The type in which a column is stored."""
        return pa.string()

    def needs_agreement(self) -> set[str]:
        """The columns for which `agreed` is filled in as rows are read."""
        return set()

    def explained(self) -> contextlib.AbstractContextManager[None]:
        """Blame the file for what Arrow cannot read."""
        return explained(self.title, is_local=self.is_local)

    def named(self, column: Column, name: str, place: Callable[[int], int]) -> Column:
        """A column that says where it is from."""
        return column._replace(
            name=f"column {quoted(name)} of {self.title}", place=lambda i: f"row {place(i):,}"
        )


Reader: TypeAlias = Callable[[str, list[Wanted], Dialect], TableFile]


def copies_differ(name: str, title: str) -> InputError:
    """The error for columns of one name that do not hold the same values."""
    return InputError(
        f"{title} has more than one column named {quoted(name)}, and their values differ. "
        "Rename one."
    )


def not_a_list(name: str, title: str) -> InputError:
    """The error for a lone column of class scores that has one value in each row."""
    return InputError(
        f"Column {quoted(name)} of {title} holds no lists. Give `class_scores` a column for each "
        "class, two or more, or one column of lists; for one score, use `score`."
    )
