"""What the reader of any format gives: slices of one file's columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self, TypeAlias

from .._errors import quoted
from .._inputs.column import Column

Use: TypeAlias = Literal["label", "score", "weight", "key"]


class Wanted(NamedTuple):
    """A column as the user named it, and what it is read as."""

    name: str
    use: Use

    @property
    def is_number(self) -> bool:
        return self.use in ("score", "weight")


@dataclass(frozen=True)
class Dialect:
    """How the user says that text is written."""

    encoding: str = "utf-8"
    na: tuple[str, ...] | None = None
    decimal: str | None = None


class Header(NamedTuple):
    """The names of the cells in a row of text, and where each wanted column is."""

    separator: str
    names: list[str]
    positions: list[int]


Slice: TypeAlias = Callable[[], list[Column]]
"""Reads some rows of the wanted columns, on any thread."""


class TableFile(ABC):
    """Construction reads no rows."""

    is_text = False

    def __init__(self, name: str, wanted: list[Wanted], dialect: Dialect) -> None:
        self.name, self.wanted, self.dialect = name, wanted, dialect
        self.path = name if name == "-" else str(Path(name).absolute())
        self.title = "standard input" if name == "-" else name

    @abstractmethod
    def column_names(self) -> list[str]:
        """The columns that the file stores."""

    @abstractmethod
    def slices(self) -> Iterator[Slice]:
        """All rows."""

    def shares(self) -> list[Self]:
        """Parts that separate machines can read."""
        return [self]

    def holds_words(self, name: str) -> bool:
        """Whether a column has a text type, in which "1" is not a number."""
        return False

    def named(self, column: Column, name: str, place: Callable[[int], int]) -> Column:
        """A column that says where it is from."""
        return column._replace(
            name=f"column {quoted(name)} of {self.title}", place=lambda i: f"row {place(i):,}"
        )
