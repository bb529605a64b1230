"""Cells of text as labels, keys, missing values and numbers.

A whole file has one decimal mark, and no integer is rounded.
"""

import re
import threading
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from .._errors import InputError, quoted
from .._inputs.column import Column
from .._inputs.containers import EXACT_FLOATS, holds_huge_floats, objects, read
from .._inputs.dtypes import in_dtype
from .._inputs.labels import Label
from .._inputs.periods import PERIODS
from .._inputs.text import (
    DOUBTFUL,
    FRACTION,
    GROUPED,
    SEPARATOR,
    STANDS_FOR_MISSING,
    as_plain,
    clean,
    doubtful_mark,
    parse_label,
)
from . import _compute as pc
from . import _periods
from ._format import Dialect, Use

NA = ("na", "nan", "null")


def missing_spellings(dialect: Dialect) -> list[str]:
    """The usual ways to write a missing number, for Arrow to recognise as it parses."""
    usual = [spelling for word in NA for spelling in (word, word.upper())]
    return ["", *(usual if dialect.na is None else dialect.na)]


def words(column: Column, use: Use, dialect: Dialect) -> Column:
    """A column of text, with each distinct cell parsed once."""
    if use in PERIODS:
        return _periods.of_text(column, use, dialect)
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


Shape: TypeAlias = Literal["whole", ".", ",", "doubtful .", "doubtful ,"]
"""How a number is written: 950, 0.5, 0,5, 1.500 or 1,500."""

Shapes: TypeAlias = dict[Shape, tuple[int, str]]
"""The position and text of the first cell that has each shape."""

_WHOLE = r"[-+]?\d+"
_DOUBTS: dict[Shape, tuple[Shape, Shape]] = {"doubtful .": (".", ","), "doubtful ,": (",", ".")}
_SAMPLED_CELLS = 100


def _shape_of(cell: str) -> Shape | None:
    """How a number is written. None for a word, and for 1e5."""
    if re.fullmatch(_WHOLE, cell):
        return "whole"
    if re.fullmatch(DOUBTFUL, cell):
        return "doubtful ." if "." in cell else "doubtful ,"
    if re.fullmatch(FRACTION["."], cell):
        return "."
    return "," if re.fullmatch(FRACTION[","], cell) else None


def label_shapes(column: Column) -> Shapes:
    """The shapes in a column of text. As a label, 1,500 is a word."""
    assert column.categories is not None
    first: dict[Shape, int] = {}
    for code, cell in enumerate(column.categories):
        if cell and (shape := _shape_of(cell.strip())) not in (None, "doubtful ,"):
            first.setdefault(shape, code)
    return {
        shape: (int(np.argmax(column.values == code)), column.categories[code])
        for shape, code in first.items()
    }


class _Example(NamedTuple):
    order: tuple[int, int]
    text: str
    at: Callable[[int], str]

    def __str__(self) -> str:
        return f"{quoted(self.text)}{self.at(self.order[1])}"


class DecimalMarks:
    """The decimal marks that a file's blocks show, which must agree.

    Each block is parsed by the mark that it holds, before the others have been seen.
    """

    def __init__(self, separator: str) -> None:
        self._separator = separator
        self._seen: dict[str, dict[Shape, _Example]] = {}
        self._lock = threading.Lock()

    def note(self, column: Column, line: int, shapes: Shapes, *, is_label: bool = False) -> None:
        """Take note of the shapes in the block that starts at a line."""
        at = column._replace(values=np.empty(0), nulls=None).at
        with self._lock:
            seen = self._seen.setdefault(column.name, {})
            for shape, (i, text) in shapes.items():
                if shape not in seen or (line, i) < seen[shape].order:
                    seen[shape] = _Example((line, i), text, at)
            point = seen.get(".") or seen.get("doubtful .")
            comma = seen.get(",") or seen.get("doubtful ,")
        if point and comma and not is_label:
            raise InputError(
                f"{column.name} holds both {point} and {comma}. Write its numbers with one decimal "
                "mark or, if the other separates thousands, name the mark in `decimal`."
            )

    def settle(self) -> None:
        """Ask about a mark that may separate thousands, now that all numbers have been seen."""
        in_file = {shape for seen in self._seen.values() for shape in seen}
        for name, seen in sorted(self._seen.items()):
            for doubt, (mark, other) in _DOUBTS.items():
                if doubt not in seen or mark in seen:
                    continue
                shown = in_file & {mark, other}
                # Files with semicolons come from countries of either habit. There, only a column
                # without a whole number shows that its marks set no thousands apart.
                either_habit = self._separator == ";"
                if either_habit and not shown and "whole" not in seen:
                    continue
                if doubtful_mark(seen[doubt].text, shown, points_may_group=either_habit) != mark:
                    raise InputError(
                        f"{name} holds {seen[doubt]}, which may be thousands or a fraction. Use "
                        f'`decimal="{other}"` for thousands or `decimal="{mark}"` for a fraction, '
                        "or write whole numbers without any mark."
                    )


def tidy_numbers(cells: pa.Array, dialect: Dialect) -> tuple[pa.Array, Shapes]:
    """Text in which Arrow can read each number, and how the numbers were written."""
    if dialect.decimal != "," and dialect.na is None and (shapes := _plain_shapes(cells)):
        return cells, shapes
    text = pc.utf8_trim(cells, ' \t"\N{NO-BREAK SPACE}')
    comparable = pc.utf8_lower(text) if dialect.na is None else text
    missing = pc.is_in(comparable, pa.array(missing_spellings(dialect)))
    text = pc.if_else(missing, pa.scalar(None, pa.string()), text)
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    if (mark := dialect.decimal) is None:
        return pc.replace_substring(text, ",", "."), _find_shapes(text)
    ungrouped = pc.replace_substring_regex(text, SEPARATOR[mark], "")
    text = pc.if_else(_matches(text, GROUPED[mark]), ungrouped, text)
    if mark == ",":  # a point that is left is turned into something that will be refused
        text = pc.replace_substring(pc.replace_substring(text, ".", "_"), ",", ".")
    return text, {}


def _plain_shapes(cells: pa.Array) -> Shapes:
    """The shape of a column that needs no tidying, or nothing if it may need some.

    Most columns need no tidying, and show their shape in the first few cells.
    """
    for i, cell in enumerate(cells[:_SAMPLED_CELLS].to_pylist()):
        if _shape_of(cell) == ".":
            return {} if _cast(cells, pa.float64()) is None else {".": (i, cell)}
    is_whole = len(cells) and _cast(cells, pa.int64()) is not None
    return {"whole": (0, cells[0].as_py())} if is_whole else {}


def _find_shapes(text: pa.Array) -> Shapes:
    doubtful = _matches(text, DOUBTFUL)
    points, commas = _matches(text, FRACTION["."]), _matches(text, FRACTION[","])
    masks: dict[Shape, pa.Array] = {
        "whole": _matches(text, _WHOLE),
        ".": pc.and_not(points, doubtful),
        ",": pc.and_not(commas, doubtful),
        "doubtful .": pc.and_(points, doubtful),
        "doubtful ,": pc.and_(commas, doubtful),
    }
    firsts = {shape: pc.index(mask, True).as_py() for shape, mask in masks.items()}
    return {shape: (i, text[i].as_py()) for shape, i in firsts.items() if i >= 0}


def _matches(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, f"^({pattern})$")


def parse_numbers(text: pa.Array, origin: Column, use: Use) -> Column | None:
    """Read tidied text as numbers. None if a cell is no number. `origin` names the column."""
    if (numbers := _cast(text, pa.float64())) is None:
        numbers = _cast(text, pa.bool_())
    if numbers is None:
        return None
    column = read(origin.name, numbers)._replace(place=origin.place)
    if not may_be_rounded(column):
        return column
    for kind in pa.int64(), pa.uint64():
        if (integers := _cast(text, kind)) is not None:
            return read(origin.name, integers)._replace(place=origin.place)
    if use == "weight":  # weights are summed as floats in any case
        return column
    return exact_scores([cell and _parse_number(cell) for cell in text.to_pylist()], origin)


def _parse_number(cell: str) -> int | float:
    whole = re.fullmatch(r"([-+]?\d{1,400})(\.0*)?", cell)
    return int(whole[1]) if whole else float(cell)


def first_fault(text: pa.Array) -> int:
    """The position of the first cell that is not a number."""
    first, stop = 0, len(text)
    while stop - first > 1:
        middle = (first + stop) // 2
        in_first_half = _cast(text[first:middle], pa.float64()) is None
        first, stop = (first, middle) if in_first_half else (middle, stop)
    return first


def not_a_number(cell: str, i: int, origin: Column, dialect: Dialect) -> InputError:
    """The error for a cell that is not a number.

    Only what plainly stands for no value gets the advice to drop it.
    """
    text = cell.strip()
    marks = [mark for mark, grouped in GROUPED.items() if re.fullmatch(grouped, text)]
    if STANDS_FOR_MISSING.fullmatch(text):
        codes = ",".join([*(("NA", "NaN", "null") if dialect.na is None else dialect.na), text])
        fix = f'If it stands for a missing value, use `na="{codes}"`.'
    elif marks and dialect.decimal is None:
        fix = "To read its thousands separators, name the decimal mark in `decimal`."
    elif dialect.decimal and _shape_of(text):
        fix = f'Write all numbers with the mark that `decimal="{dialect.decimal}"` names.'
    else:
        fix = "Write it as a plain number, without a unit, a bound or a remark."
    return InputError(
        f"{origin.name} holds {quoted(cell)}{origin.at(i)}, which is not a number like the "
        f"others. {fix}"
    )


def as_floats(column: Column) -> Column:
    """Integers as floats if those hold them, so that a score's dtype does not vary by block."""
    floats = column._replace(values=column.values.astype(np.float64))
    return column if may_be_rounded(floats) else floats


def _cast(text: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def may_be_rounded(column: Column) -> bool:
    """Whether some floats are so large that they may have been other integers."""
    values = column.values
    if values.dtype.kind != "f" or not values.size:
        return False
    if not max(np.fmax.reduce(values), -np.fmin.reduce(values)) >= EXACT_FLOATS:
        return False
    return holds_huge_floats(values)


def exact_scores(given: Sequence[int | float | None], origin: Column) -> Column:
    """Scores in a dtype that rounds none of them. `origin` names the column."""
    nulls = np.array([value is None or value != value for value in given], bool)
    numbers = [0 if null else value or 0 for value, null in zip(given, nulls, strict=True)]
    large = [i for i, n in enumerate(numbers) if isinstance(n, int) and abs(n) >= EXACT_FLOATS]
    if large and all(isinstance(number, int) or number.is_integer() for number in numbers):
        for dtype in np.int64, np.uint64:
            if np.iinfo(dtype).min <= min(numbers) and max(numbers) <= np.iinfo(dtype).max:
                integers = np.array(list(map(int, numbers)), dtype)
                return origin._replace(values=integers).with_nulls(nulls)
    for i in large:
        if not _is_a_float(int(numbers[i])):
            raise InputError(
                f"{origin.name} holds {numbers[i]}{origin.at(i)}, which a float would round. "
                "Scores past 2**53 are exact only if all are integers of one 64-bit type. Replace "
                "them by their ranks, or give them all as floats if rounding does no harm."
            )
    return origin._replace(values=np.array(numbers, np.float64)).with_nulls(nulls)


def _is_a_float(number: int) -> bool:
    """Whether a float holds an integer exactly.

    Past 64 bits, the digits that a float prints as count too.
    """
    nearest = float(Decimal(number))
    return nearest == number or (abs(number) > 2**64 and Decimal(repr(nearest)) == number)
