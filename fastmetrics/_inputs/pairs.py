"""Small two-column lists: remaps, class names and stratum sizes, typed inline or kept in a file."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .._errors import InputError, quoted
from .labels import Label, as_label
from .text import clean, fold, parse_label

MAX_BYTES = 1 << 24

Pair = tuple[str, str]


def remap(given: Any, argument: str, encoding: str) -> dict[Label, Label]:
    """Old labels and the new ones that they become."""
    pairs = _pairs(given, argument, encoding, parse_label, parse_label)
    return {
        as_label(old, f"`{argument}`"): as_label(new, f"`{argument}`") for old, new in pairs.items()
    }


def names(given: Any, encoding: str, parse: Any) -> dict[Label, str]:
    """Labels and their names."""
    pairs = _pairs(given, "names", encoding, parse, clean)
    return {as_label(label, "`names`"): str(name) for label, name in pairs.items()}


def sizes(given: Any, encoding: str, parse: Any) -> dict[Any, Any]:
    """Strata and their sizes."""

    def size(text: str) -> Any:
        if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text := clean(text)):
            raise InputError(
                f"`sizes` has {quoted(text)}, which may be thousands or a fraction. Write it "
                "without a thousands separator, and with a point before any decimals."
            )
        return parse_label(text)

    return _pairs(given, "sizes", encoding, parse, size)


def _pairs(given: Any, argument: str, encoding: str, first: Any, second: Any) -> dict[Any, Any]:
    if given is None or hasattr(given, "items"):
        return dict(({} if given is None else given).items())
    inline = isinstance(given, str) and "=" in given and not _is_file(given)
    parsed: dict[Any, Any] = {}
    for left, right in _inline(given, argument) if inline else _from_file(Path(given), encoding):
        key, value = first(left), second(right)
        if key in parsed and (parsed[key] != value or argument == "sizes"):
            raise InputError(f"`{argument}` lists {quoted(key)} twice.")
        parsed[key] = value
    return parsed


def _is_file(text: str) -> bool:
    return len(text) < 250 and "\0" not in text and Path(text).is_file()


def _inline(text: str, argument: str) -> Iterable[Pair]:
    # A comma starts a pair only if an equals sign follows, so a name may hold one.
    for item in re.split(r"[,;](?=[^,;=]*=)", text.strip().rstrip(",;")):
        left, _, right = item.partition("=")
        stray_comma = argument != "names" and re.search("[,;]", right)
        if not (left.strip() and right.strip()) or "=" in right or stray_comma or "," in left:
            raise InputError(f"`{argument}` has {quoted(item)}; write pairs, as in 21=2,22=2.")
        yield left, right


def _from_file(path: Path, encoding: str) -> list[Pair]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(
                f"{path} is over {MAX_BYTES >> 20} MiB, too large for a list of pairs."
            )
        text = path.read_text(encoding).removeprefix("\ufeff")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding} text. Save it as CSV in UTF-8, or name its `encoding`."
        ) from None
    except ValueError:
        raise InputError(f"{quoted(str(path))} is neither pairs nor a file's name.") from None
    lines = {n: line for n, line in enumerate(text.split("\n"), 1) if _has_content(line)}
    if not lines:
        raise InputError(f"{path} is empty.")
    try:
        last = lines[max(lines)]
        separator = next((s for s in "\t;,= " if len(_cells(last, s)) == 2), ",")
        rows = {number: _cells(line, separator) for number, line in lines.items()}
    except csv.Error as error:
        raise InputError(f"{path} cannot be read: {error}.") from None
    # Every real row has a number in it, so what comes before the first is a title or a header.
    start = next((n for n, row in rows.items() if _starts_data(row)), min(rows))
    for number, row in rows.items():
        if fault := _fault(row, separator) if number >= start else _header_fault(row):
            raise InputError(f"{path}, row {number}: {quoted(lines[number])} {fault}.")
    return [(row[0], row[1]) for number, row in rows.items() if number >= start]


def _fault(row: list[str], separator: str) -> str | None:
    if len(row) != 2:
        return "is not two columns. Keep only the key and its value"
    # Where spreadsheets separate by semicolons, they group thousands by points.
    if separator == ";" and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", row[1].strip()):
        return "may hold thousands or a fraction. Drop the point, or add a 0 after the decimals"
    return None


def _header_fault(row: list[str]) -> str | None:
    if len(row) == 2 and re.fullmatch(r"(to|new|target)\b.*", fold(row[0]).replace("_", " ")):
        return "puts the new value first. Put the old one first"
    return None


def _has_content(line: str) -> bool:
    return bool(line.strip(' \t,;"')) and not line.lstrip().startswith("#")


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.strip()], delimiter=separator, skipinitialspace=True))
    return [cell for cell in cells if cell.strip()]


def _starts_data(row: list[str]) -> bool:
    numeric = [not isinstance(parse_label(cell), str) for cell in row]
    return any(numeric) and (len(row) == 2 or all(numeric))
