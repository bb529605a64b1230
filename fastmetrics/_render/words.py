"""How numbers, classes and metrics are written for people."""

import math
import unicodedata

from .._plain import Json

# Controls, line breaks, and the marks that reverse the direction of whatever follows them.
_UNPRINTABLE = {"Cc", "Cs", "Zl", "Zp"}
_DIRECTION_MARKS = {*map(chr, range(0x202A, 0x202F)), *map(chr, range(0x2066, 0x206A))}


def printable(value: object) -> str:
    """Users' text with anything that would steer a terminal or a page spelled out."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in _UNPRINTABLE or c in _DIRECTION_MARKS else c
        for c in text
    )


def rate(value: float | str | None, digits: int = 4) -> str:
    """A metric, with more digits where rounding would make it look like 0 or 1."""
    if value is None or isinstance(value, str):  # the JSON has an infinite one as text
        return value or "undefined"
    while digits < 16 and abs(round(value, digits)) in (0, 1) and abs(value) not in (0, 1):
        digits += 1
    return f"{value:.{digits}f}" if digits < 10 or abs(value) > 0.5 else f"{value:.1e}"


def amount(value: float | None) -> str:
    """A count, a weight or an area."""
    if value is None:
        return "undefined"
    if value == int(value) and abs(value) < 1e20:
        return f"{int(value):,}"
    return f"{value:,.1f}" if 100 <= abs(value) < 1e15 else f"{value:.4g}"


def plus_minus(value: float, reach: float) -> str:
    """An amount and the reach of its interval, both to the third digit of the reach."""
    if not reach > 0:
        return " ± ".join(amount(x) for x in (value, reach) if not math.isnan(x))
    decimals = max(2 - math.floor(math.log10(max(reach, 1e-6 * abs(value)))), 0)
    return f"{value:,.{decimals}f} ± {reach:,.{decimals}f}"


def class_name(entry: Json) -> str:
    """An entry of "classes" by its label, and its name if it has one."""
    return printable(f"{entry['label']} {entry['name']}" if "name" in entry else entry["label"])


def group_name(group: Json) -> str:
    """A group by its keys."""
    return printable(", ".join("(none)" if key is None else str(key) for key in group.values()))


def input_name(data: Json, side: str) -> str | None:
    """The column or the file of one side of a report's "source", if it has one."""
    described = data.get("source", {}).get(side, {})
    name = described.get("column") or described.get("file")
    return printable(name) if name else None
