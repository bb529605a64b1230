"""Cells of text as labels, group keys and numbers."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._errors import InputError, quoted
from .._inputs.column import Column
from .._inputs.containers import objects, read
from .._inputs.text import clean, parse_label
from ._file import Dialect, Use

NA = ("na", "nan", "null")
_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"


def missing_spellings(dialect: Dialect) -> list[str]:
    """The usual ways to write a missing number, for Arrow to recognise as it parses."""
    usual = [spelling for word in NA for spelling in (word, word.upper())]
    return ["", *(usual if dialect.na is None else dialect.na)]


def words(column: Column, use: Use, dialect: Dialect) -> Column:
    """A column of text, with each distinct cell parsed once."""
    assert column.categories is not None
    parsed = [_word(cell or "", use, dialect) for cell in column.categories.tolist()]
    for code, value in enumerate(parsed):
        if isinstance(value, float) and (holders := column.values == code).any():
            raise InputError(
                f"{column.name} holds {value}{column.at(int(holders.argmax()))}, which is not a "
                "class label. If these are scores, give them as `score`."
            )
    nulls = np.array([value is None for value in parsed])
    return column._replace(
        categories=objects(parsed), nulls=nulls[column.values] if nulls.any() else None
    )


def _word(cell: str, use: Use, dialect: Dialect) -> Any:
    text = clean(cell)
    if cell.startswith(" ") and len(text) > 1 and text[0] == text[-1] == '"':
        text = clean(text[1:-1])  # a space after the separator hid the quotes from the parser
    if use == "key":  # "NA" may be North America, and 01 is not 1
        return text or None
    label = parse_label(text)
    missing = text.lower() in NA if dialect.na is None else label in map(parse_label, dialect.na)
    return None if missing or not text else label


def without_na(column: Column, dialect: Dialect) -> Column:
    """A column of numbers, null where one is a code for missing, however that was written."""
    codes = [code for code in map(parse_label, dialect.na or ()) if not isinstance(code, str)]
    return column.with_nulls(np.isin(column.values, codes)) if codes else column


def numbers(cells: Any, origin: Column, separator: str, dialect: Dialect) -> Column:
    """Numbers from text that Arrow's own parsing refused. `origin` names the column."""
    text = pc.utf8_trim(cells, ' \t"\N{NO-BREAK SPACE}')
    comparable = pc.utf8_lower(text) if dialect.na is None else text
    missing = pc.is_in(comparable, pa.array(missing_spellings(dialect)))
    text = pc.if_else(missing, pa.scalar(None, pa.string()), text)
    if _has_decimal_commas(text, origin, separator, dialect):
        # A point then separates thousands, and is turned into something that will be refused.
        text = pc.replace_substring(pc.replace_substring(text, ".", "_"), ",", ".")
    for kind in pa.int64(), pa.float64(), pa.bool_():
        if (parsed := _cast(text, kind)) is not None:
            column = read(origin.name, parsed)._replace(place=origin.place)
            small = kind == pa.int64() and np.abs(column.values).max(initial=0) <= 2**53
            return column._replace(values=column.values.astype(np.float64)) if small else column
    first, stop = 0, len(text)
    while stop - first > 1:
        middle = (first + stop) // 2
        first, stop = (
            (first, middle) if _cast(text[first:middle], pa.float64()) is None else (middle, stop)
        )
    raise InputError(
        f"{origin.name} holds {quoted(cells[first].as_py())}{origin.at(first)}, which is not a "
        "number like the others. If it stands for a missing value, give it in `na`."
    )


def _cast(text: Any, kind: Any) -> Any:
    try:
        parsed = text.cast(kind)
        if kind == pa.int64():
            text.cast(pa.float64())  # refuses 0x10, which as an integer would pass for 16
    except pa.ArrowInvalid:
        return None
    return parsed


def _has_decimal_commas(text: Any, origin: Column, separator: str, dialect: Dialect) -> bool:
    if dialect.decimal:
        return dialect.decimal == ","
    with_comma = text.filter(pc.match_substring(text, ","))
    if not len(with_comma):
        return False
    if separator != ";" and pc.all(pc.match_substring_regex(with_comma, _THOUSANDS)).as_py():
        raise InputError(
            f"{origin.name} holds {quoted(with_comma[0].as_py())}, whose comma may separate "
            'thousands or decimals. Remove thousands separators, or use `decimal=","`.'
        )
    return len(with_comma) >= len(text.filter(pc.match_substring(text, ".")))
