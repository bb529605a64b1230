"""Which rows and columns of a small table hold its keys and values."""

import re
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from .._errors import InputError, listing, quoted
from .rows import Row, read_rows
from .text import STANDS_FOR_MISSING, fold, parse_label

Kind: TypeAlias = Literal["remap", "names", "sizes"]

_HEADING = re.compile(r"(class|code|value|id|label|name|stratum|strata|zone|from|old)s?")
_OLD = re.compile(r"(from|old|source)(\b|_).*")
_NEW = re.compile(r"(to|new|target)(\b|_).*")
_NAME = re.compile(r"(.*[ _])?(name|label)")
_REMARK = re.compile(r"(note|comment|remark|description)s?")
_DATE = re.compile(r"(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}|\d\d?:\d\d)\b.*")


class Entry(NamedTuple):
    """A key and its value as they were written, and where."""

    key: str
    value: str
    place: str
    separator: str | None = None
    """Of the file's cells, if this is from a file."""


def read_entries(path: Path, kind: Kind, encoding: str) -> list[Entry]:
    """An entry for each row but titles, headers and comments. One that gives none is refused."""
    rows, separator = read_rows(path, encoding)
    rows = [_tidied(row, kind, separator) for row in _without_comments(rows, kind)]
    if rows and rows[0].cells == ["", "0"]:  # the header that pandas gives a series
        del rows[0]
    if not rows:
        raise InputError(f"{path} is empty.")
    start = _first_data_row(rows, kind)
    header = rows[start - 1] if start and len(rows[start - 1].filled) > 1 else Row(0, "", [])
    if kind == "remap":
        _refuse_new_first(path, header, rows[start])
    body = [row for row in rows[start:] if row.cells != header.cells]  # joined files repeat it
    key, *others = sorted({i for row in body for i, cell in enumerate(row.cells) if cell})
    has_two = all(len(row.filled) == 2 for row in body)  # however many tabs align them
    value = key + 1 if has_two or not others else _value_column(path, kind, header, body, others)
    entries = []
    for row in body:
        left, right = row.filled if has_two else (row.cell(key), row.cell(value))
        place = f"{path}, row {row.line}"
        # A total may go without a name.
        if not right or not (left or kind == "sizes") or (separator == " " and len(row.filled) > 2):
            raise InputError(
                f"{place}: {quoted(row.text)} is not two columns, a key and its value. Complete "
                "it or, if it is a remark, start it with #."
            )
        entries.append(Entry(left, right, place, separator))
    return entries


def _without_comments(rows: list[Row], kind: Kind) -> list[Row]:
    """A row that starts with # is a comment, unless it is one such as `#1,200` among words."""
    plain = [row for row in rows if not row.text.lstrip().startswith("#")]
    if any(_is_number(row.filled[0]) for row in plain):
        return plain
    has_numbers = kind == "sizes" or any(map(_has_number, plain))

    def is_kept(row: Row) -> bool:
        if not row.text.lstrip().startswith("#"):
            return True
        is_pair = len(row.filled) > 1 and (_has_number(row) or not has_numbers)
        return is_pair and bool(re.fullmatch(r"#\w\S*", row.filled[0]))

    return list(filter(is_kept, rows))


def _tidied(row: Row, kind: Kind, separator: str) -> Row:
    """A name may hold spaces and #. After a number, # starts a comment."""
    if separator == " ":
        key, *rest = row.cells
        if kind == "names":
            return row._replace(cells=[key, " ".join(rest)])
        return row._replace(cells=[key, *rest[: rest.index("#") if "#" in rest else None]])
    if kind == "names":
        return row
    return row._replace(cells=[re.sub(r"^([-\d.,]+)\s+#.*", r"\1", cell) for cell in row.cells])


def _first_data_row(rows: list[Row], kind: Kind) -> int:
    """What comes before the first row with a number is a title or a header."""
    pairs = [i for i, row in enumerate(rows) if len(row.filled) > 1] or [0]
    column = min(row.cells.index(row.filled[0]) for row in rows[-2:])
    keyed = [i for i, row in enumerate(rows) if _is_number(row.cell(column))]
    # Two rows of words straight above the first number are keys, not a title and a header.
    above = rows[: keyed[0]][-2:] if keyed else []
    has_words = len(above) == 2 and all(
        len(row.filled) == 2 and not _is_header(row) for row in above
    )
    if keyed and not (has_words and 2 * len(keyed) < len(pairs)):
        surely = keyed[0]
    elif kind == "sizes" or (kind == "remap" and any(map(_is_numeric, rows[-1].filled[1:]))):
        surely = next((i for i in pairs if _has_number(rows[i])), pairs[-1])
    else:
        return pairs[0]  # among words a header cannot be told, and as a pair it does no harm
    # Above a header that is known by its words, even a row with a number is a title.
    below = next((i + 1 for i in pairs if i < surely and _is_header(rows[i])), 0)
    return next((i for i in range(below, surely) if _may_be_data(rows[i], kind)), surely)


def _is_header(row: Row) -> bool:
    return bool(_HEADING.fullmatch(fold(row.filled[0]))) and not _has_number(row)


def _may_be_data(row: Row, kind: Kind) -> bool:
    """Whether a row has a number, even a mistyped one, or says that one is missing."""
    key, *values = row.filled
    if values and _is_numeric(key) and " " not in key:
        return True
    return kind != "names" and any(
        _is_numeric(cell) or STANDS_FOR_MISSING.fullmatch(cell) for cell in values[:1] + values[-1:]
    )


def _value_column(path: Path, kind: Kind, header: Row, body: list[Row], columns: list[int]) -> int:
    """The one of the columns after the key that holds the values."""
    if len(columns) == 1:
        return columns[0]
    headed = {column: fold(header.cell(column)) for column in columns}
    cells = {column: [cell for row in body if (cell := row.cell(column))] for column in columns}
    numeric = [c for c in columns if 2 * sum(map(_is_numeric, cells[c])) >= len(cells[c])]
    if kind == "names":
        named = [column for column in columns if _NAME.fullmatch(headed[column])]
        return (named or [column for column in columns if column not in numeric] or columns)[0]
    new = [column for column in columns if kind == "remap" and _NEW.fullmatch(headed[column])]
    if len(new) == 1 and not any(column < new[0] for column in numeric):
        return new[0]
    words = [
        column
        for column in columns
        if len(cells[column]) == len(body) and not _REMARK.fullmatch(headed[column])
    ]
    if len(candidates := numeric or words or columns) > 1:
        row = max(body, key=lambda row: sum(bool(row.cell(column)) for column in candidates))
        raise InputError(
            f"{path}, row {row.line}: {quoted(row.text)} has more than one column that could be "
            f"the value: {listing(map(row.cell, candidates))}. Keep only the key and its value, "
            "and write numbers without commas."
        )
    return candidates[0]


def _refuse_new_first(path: Path, header: Row, first: Row) -> None:
    """A header among words is read as a pair, and is known only if it names both sides."""
    row = header if header.cells else first
    left, *right = map(fold, row.filled)
    if _NEW.fullmatch(left) and (row is header or any(map(_OLD.fullmatch, right))):
        raise InputError(
            f"{path}, row {row.line}: {quoted(row.text)} puts the new value first. "
            "Put the old one first."
        )


def _is_number(cell: str) -> bool:
    return not isinstance(parse_label(cell), str)


def _has_number(row: Row) -> bool:
    return any(map(_is_number, row.filled[1:]))


def _is_numeric(cell: str) -> bool:
    """Whether a cell starts like a number, as 1 200, <5 and 12% do."""
    return bool(re.match(r"[^\w#(]{0,2}\d", cell)) and not _DATE.fullmatch(cell)
