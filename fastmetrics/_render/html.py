"""A report as a page of its own, or as a fragment for a notebook."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jinja2
from rich.cells import cell_len

from .._version import __version__
from .flat import flatten, parts_of
from .tables import as_supported, span, tables, title_in, value_of
from .verdicts import verdict_of
from .view import Section, Table, facts, input_name, printable, rate, with_base_names

PORTRAIT_EMS = 85
"""The widest table whose type is still 6 points on an upright sheet."""


class Picture(NamedTuple):
    """A plot, as an <svg> element that is trusted to have escaped its own text."""

    title: str
    svg: str


class Fit(NamedTuple):
    """How a table is laid out. Widths are estimates in ems, by which print scales it to fit."""

    is_matrix: bool
    upright_header: bool
    width: int
    landscape: bool
    names_width: int


def as_page(
    sections: Sequence[Section], pictures: Sequence[Sequence[Picture]], no_pictures: str = ""
) -> str:
    """A report as a self-contained page.

    `pictures` holds the plots of each section, or `no_pictures` says why there are none.
    """
    sections = [with_base_names(section)._replace(on_page=True) for section in sections]
    names = (input_name(sections[0].data, side) for side in ("pred", "score", "true"))
    subject = " against ".join(name for name in names if name)
    page_facts = {"subject": subject, "version": __version__, "no_pictures": no_pictures}
    return _fill_template("page.html", sections, pictures=pictures, **page_facts)


def as_notebook_html(sections: Sequence[Section]) -> str:
    """A report as tables that take their colours from the notebook's theme."""
    return _fill_template("notebook.html", sections)


def _fill_template(template: str, sections: Sequence[Section], **more: object) -> str:
    parts = [
        {
            "heading": section.view.heading,
            "headlines": list(_headlines(section)),
            "facts": list(facts(section)),
            "tables": list(tables(section)),
        }
        for section in sections
    ]
    verdicts = {"verdict": verdict_of(sections), "warnings": sections[0].data.get("warnings", [])}
    return _templates().get_template(template).render(parts=parts, **verdicts, **more)


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(printable=printable, fit=_fit_table, lines=_split_interval)
    return templates


def _headlines(section: Section) -> Iterator[tuple[str, str, str]]:
    """The name, value and interval of each figure that a reader wants first."""
    view, _, data, *_ = as_supported(section)
    intervals, figures = data.get("intervals", {}), flatten(data).overall
    of_masks = view.mask_figures if section.is_of_masks else {}
    keys = [*of_masks, *data.get("metrics", view.headlines[: 1 if of_masks else None])]
    for key in dict.fromkeys(keys):
        figure, interval = parts_of(figures[key]), ""
        if figure.get("low") is not None:
            level = 100 * (intervals or data)["level"]
            interval = f"{level:g}%: {span(figure)}"
        elif view.rounds and isinstance(figure["value"], float):  # it is no surer than the others
            figure = figure | {"rounded": [rate(figure["value"], 3)]}
        yield title_in(section, key), value_of(figure), interval


def _split_interval(cell: str) -> list[str]:
    """A figure, and its interval in brackets if it has one, which goes beneath it."""
    return re.split(r" (?=\()", cell, maxsplit=1)


def _fit_table(table: Table) -> Fit:
    """Lay a table out. A matrix that is wide only for its names has them turned upright."""
    names, *columns = zip(table.header, *table.rows, strict=True)
    first = min(max(map(cell_len, names)), 30)
    cells = [
        max([0, *(len(x) for cell in column[1:] for x in _split_interval(cell))])
        for column in columns
    ]
    words = [max(map(cell_len, column[0].split()), default=0) for column in columns]
    level = _ems([first, *map(max, cells, words)])
    upright = _ems([first, *(max(cell, 4) for cell in cells)])
    is_matrix = table.sides is not None
    turned = is_matrix and level > PORTRAIT_EMS and upright < 0.8 * level
    ems = upright if turned else level
    return Fit(is_matrix, turned, ems, ems > PORTRAIT_EMS, _ems([first]))


def _ems(columns: list[int]) -> int:
    return round(sum(0.62 * characters + 1.1 for characters in columns))
