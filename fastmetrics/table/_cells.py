"""Cells of text as labels and group keys, and the cells that stand for no value."""

import re

import numpy as np

from .._errors import InputError
from .._inputs.column import Column
from .._inputs.containers import objects
from .._inputs.dtypes import in_dtype
from .._inputs.labels import Label
from .._inputs.numerals import DOUBTFUL, as_plain
from .._inputs.text import clean, parse_label
from ._format import Dialect, Use

NA = ("na", "nan", "null")


def missing_spellings(dialect: Dialect) -> list[str]:
    """The usual ways to write a missing number, for Arrow to recognise as it parses."""
    usual = [spelling for word in NA for spelling in (word, word.upper())]
    return ["", *(usual if dialect.na is None else dialect.na)]


def words(column: Column, use: Use, dialect: Dialect) -> Column:
    """A column of text, with each distinct cell parsed once."""
    assert column.categories is not None
    parsed = [word(cell or "", use, dialect) for cell in column.categories.tolist()]
    for code, value in enumerate(parsed):
        if use == "label" and isinstance(value, float) and (holders := column.values == code).any():
            raise InputError(
                f"{column.name} holds {value}{column.at(int(holders.argmax()))}, which is not a "
                "class label. If these are scores, give them as `score`."
            )
    nulls = np.array([value is None for value in parsed])
    return column._replace(
        categories=objects(parsed), nulls=nulls[column.values] if nulls.any() else None
    )


def word(cell: str, use: Use, dialect: Dialect) -> Label | float | None:
    """What one cell stands for, or None if it is missing."""
    text = clean(cell)
    if cell.startswith(" ") and len(text) > 1 and text[0] == text[-1] == '"':
        text = clean(text[1:-1])  # a space after the separator hid the quotes from the parser
    if use == "key":  # "NA" may be North America, and 01 is not 1
        return text or None
    if dialect.decimal and re.fullmatch(DOUBTFUL, text):
        text = as_plain(text, dialect.decimal)
    label: Label | float = parse_label(text)
    missing = text.lower() in NA if dialect.na is None else label in map(parse_label, dialect.na)
    return None if missing or not text else label


def without_na(column: Column, dialect: Dialect) -> Column:
    """A column of numbers, null where one is a code for missing, however that was written."""
    values = column.values
    for spelling in dialect.na or ():
        if isinstance(code := parse_label(spelling), str):
            continue
        stored = in_dtype(code, values.dtype)
        # A float that is merely nearest to a 64-bit integer is another number.
        is_integer = spelling.lstrip("+-").isdigit() and abs(code) <= 2**64
        if stored is not None and (stored.item() == code or not is_integer):
            column = column.with_nulls(values == stored)
    return column
