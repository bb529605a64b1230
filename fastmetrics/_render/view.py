"""How one kind of result is shown."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .._plain import Json


class Table(NamedTuple):
    """Rows whose first cell names them."""

    title: str
    header: list[str]
    rows: list[list[str]]
    footer: int = 0
    """How many of the last rows are totals or averages."""
    note: str = ""


class Rivals(NamedTuple):
    """How challengers are shown. They are compared by a view's first headline."""

    side: str
    """The key of the "source" that names each."""
    noun: str
    figure: str
    test: str


@dataclass(frozen=True, kw_only=True)
class View:
    """What is particular to a kind. Groups, challengers and gates look alike in all."""

    heading: str
    headlines: tuple[str, ...]
    """The figures that a reader wants first."""
    tables: Callable[["Section"], Iterable[Table]]
    """The main one first."""
    facts: Callable[[Json], Iterable[tuple[str, str]]] = lambda data: ()
    """How the numbers were made, each under a short name."""
    rivals: Rivals | None = None
    group_figures: tuple[str, ...] | None = None
    """Those that the table of groups shows, if not all overall ones."""


class Section(NamedTuple):
    """One result's data, with what is needed to show it."""

    view: View
    titles: Mapping[str, str]
    data: Json
