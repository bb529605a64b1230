"""A report as plain text, as Markdown with pipe tables, or as LaTeX in the style of booktabs."""

import html
import re
import shutil
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from .tables import paper_tables, split_columns, tables
from .verdicts import verdict_of
from .view import Section, Table, facts, with_base_names

GAP = "  "


def as_text(sections: Sequence[Section]) -> str:
    """A report, for a terminal or a log."""
    blocks = list(map(_write_section, sections))
    if verdict := verdict_of(sections):
        failures = (f"  {rule}: {reason}" for rule, reason in verdict.failures)
        blocks.insert(0, "\n".join([verdict.headline, *failures]))
    return "\n\n".join(blocks)


def _write_section(section: Section) -> str:
    width = max(shutil.get_terminal_size((120, 24)).columns, 60)
    lines = [section.view.heading, *(f"  {name:<11} {text}" for name, text in facts(section))]
    for table in tables(section):
        lines += ["", table.title, *_write_table(table, width), *textwrap.wrap(table.note, width)]
    return "\n".join(lines)


def _write_table(table: Table, width: int) -> Iterator[str]:
    rows = [table.header, *table.rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for number, panel in enumerate(split_columns(widths, width, len(GAP), table.header)):
        if number:
            yield ""
        rule = "-" * (widths[0] + sum(len(GAP) + widths[i] for i in panel))
        for position, row in enumerate(rows):
            if position in (1, len(rows) - table.footer):
                yield rule
            cells = [" " * (widths[i] - cell_len(row[i])) + row[i] for i in panel]
            yield GAP.join([row[0] + " " * (widths[0] - cell_len(row[0])), *cells]).rstrip()


# Markup, and what some readers turn into a formula, a citation, a link or an emoji.
_MARKS = re.compile(r"[\\`*_{}\[\]#|~^$@]|:(?=\S)|(?<=www)\.")


def as_markdown(sections: Sequence[Section]) -> str:
    """A report, for a manuscript or a pull request."""
    blocks: list[str] = []
    if verdict := verdict_of(sections):
        failures = (_escape_markdown(f"- {rule}: {reason}") for rule, reason in verdict.failures)
        blocks += filter(None, [f"**{verdict.headline}**", "\n".join(failures)])
    blocks += (block for section in sections for block in _write_blocks(with_base_names(section)))
    return "\n\n".join(blocks)


def _write_blocks(section: Section) -> Iterator[str]:
    yield f"## {_escape_markdown(section.view.heading)}"
    yield "\n".join(f"- {name}: {_escape_markdown(text)}" for name, text in facts(section))
    for table in paper_tables(section):
        yield f"### {_escape_markdown(table.title)}"
        yield "\n".join(f"| {' | '.join(cells)} |" for cells in _pad_rows(table))
        if table.note:
            yield _escape_markdown(table.note)


def _pad_rows(table: Table) -> list[list[str]]:
    """A table's rows with padded cells, so that it also reads well as it is written."""
    rows = [list(map(_escape_markdown, row)) for row in (table.header, *table.rows)]
    first, *others = (max(4, *map(cell_len, column)) for column in zip(*rows, strict=True))
    rows.insert(1, [":".ljust(first, "-"), *(":".rjust(width, "-") for width in others)])
    return [
        [name + " " * (first - cell_len(name))]
        + [" " * (width - cell_len(cell)) + cell for cell, width in zip(cells, others, strict=True)]
        for name, *cells in rows
    ]


def _escape_markdown(text: str) -> str:
    return html.escape(_MARKS.sub(r"\\\g<0>", text), quote=False)


MAX_WIDTH = 110
"""The characters in the widest table that is still legible when it is shrunk to fit a page."""
MAX_LINES = 32
"""The most lines in a table's body, since a float cannot be broken between pages."""
MAX_NAME = 30
"""The characters in one line of a name."""
MAX_WAITING = 16
"""The most floats that wait for a page. LaTeX fails if too many do."""

_PREAMBLE = r"% In the preamble: \usepackage{booktabs,graphicx}"
_SPELLINGS = str.maketrans(
    {mark: "\\" + mark for mark in "_%&#${}"}
    # In braces, these cannot pass for an argument of the line break or the rule before them.
    | {mark: "{" + mark + "}" for mark in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",  # the default text font has no straight one
        "±": r"$\pm$",
        "−": "$-$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
    }
)


def as_latex(sections: Sequence[Section]) -> str:
    """A report, as floats for the body of a document."""
    blocks = [_PREAMBLE]
    if verdict := verdict_of(sections):
        blocks.append(rf"\textbf{{{verdict.headline}}}")
        blocks += (_escape_latex(f"{rule}: {reason}") for rule, reason in verdict.failures)
    floats = (block for section in sections for block in _write_floats(with_base_names(section)))
    for number, block in enumerate(floats, 1):
        blocks += [block, r"\clearpage"] if number % MAX_WAITING == 0 else [block]
    return "\n\n".join(blocks)


def _write_floats(section: Section) -> Iterator[str]:
    """Write a section's tables as floats. The first one's note says how the numbers were made."""
    method = " ".join(f"{name}: {text}." for name, text in facts(section))
    for table in paper_tables(section):
        tabulars = list(_tabulars(table))
        note = f"{table.note} {method}".strip()
        method = ""
        for number, tabular in enumerate(tabulars, 1):
            part = f" (part {number} of {len(tabulars)})" if len(tabulars) > 1 else ""
            yield "\n".join(
                _write_float(f"{section.view.heading}. {table.title}{part}.", tabular, note)
            )


def _write_float(caption: str, tabular: list[str], note: str) -> Iterator[str]:
    yield r"\begin{table}[htbp]"
    yield r"\centering"
    yield rf"\caption{{{_escape_latex(caption)}}}"
    yield r"\smallskip\small"
    yield r"\providecommand{\resizebox}[3]{#3}% without graphicx, a wide table is not shrunk"
    yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    yield from tabular
    yield "}"
    if note:
        breakable = re.sub("[/=]", r"\g<0>\\allowbreak{}", _escape_latex(note))  # as in long paths
        yield rf"\par\smallskip{{\footnotesize\raggedright {breakable}\par}}"
    yield r"\end{table}"


def _tabulars(table: Table) -> Iterator[list[str]]:
    """The parts of a table that each fit a page."""
    header = [f"{table.sides[0]} class", *table.header[1:]] if table.sides else table.header
    widths = [
        min(max([1, *map(len, cells), *map(len, title.split())]), MAX_NAME)
        for title, *cells in zip(header, *table.rows, strict=True)
    ]
    widths[0] = max(widths[0], min(len(header[0]), MAX_NAME))
    names = [_stack_name(row[0], widths[0], "t", "l") for row in table.rows]
    body = len(table.rows) - table.footer
    for rows in _split_rows([len(textwrap.wrap(row[0], widths[0])) or 1 for row in table.rows]):
        for columns in split_columns(widths, MAX_WIDTH, 3, header):
            lines = [rf"\begin{{tabular}}{{l{'r' * len(columns)}}}", r"\toprule"]
            if table.sides and (classes := sum(column <= body for column in columns)):
                lines.append(rf"& \multicolumn{{{classes}}}{{c}}{{{table.sides[1]} class}} \\")
                lines.append(rf"\cmidrule(lr){{2-{classes + 1}}}")
            titles = [
                _stack_name(header[i], widths[i], "b", "r" if i else "l") for i in (0, *columns)
            ]
            lines.append(" & ".join(titles) + r" \\")
            for row in rows:
                lines += [r"\midrule"] if row in (rows[0], body) else []
                cells = [_write_figure(table.rows[row][i]) for i in columns]
                lines.append(" & ".join([names[row], *cells]) + r" \\")
            yield [*lines, r"\bottomrule", r"\end{tabular}%"]


def _split_rows(heights: list[int]) -> list[list[int]]:
    """Share rows among pages, as columns are shared among panels."""
    return [[row - 1 for row in page] for page in split_columns([0, *heights], MAX_LINES, 0)]


def _stack_name(text: str, width: int, level: str, side: str) -> str:
    """A name, on several lines if it is wider than its column."""
    lines = list(map(_escape_latex, textwrap.wrap(text, width)))
    if len(lines) < 2:
        return "".join(lines)
    stack = r"\\".join(lines)
    return rf"\begin{{tabular}}[{level}]{{@{{}}{side}@{{}}}}{stack}\end{{tabular}}"


def _write_figure(text: str) -> str:
    return _escape_latex(re.sub(r"(?<![^ (])-(?=\d)", "−", text))


def _escape_latex(text: str) -> str:
    spelled = unicodedata.normalize("NFC", text).translate(_SPELLINGS)
    return re.sub(r"([-',])(?=\1)", r"\1{}", spelled)  # or a pair becomes a dash or a quote
