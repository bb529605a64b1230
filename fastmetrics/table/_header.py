"""Find a delimited file's header: the first line that holds the wanted columns."""

import csv
from collections.abc import Iterator
from typing import NamedTuple

from .._errors import InputError
from .._inputs.text import clean, find_name, matching_names
from ._file import TableFile
from ._lines import Lines, undecodable

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 1000


class Header(NamedTuple):
    """The names in the header, and where each wanted column is."""

    separator: str
    names: list[str]
    positions: list[int]


def find_header(file: TableFile, blocks: Iterator[Lines]) -> tuple[Header, Lines]:
    """The header, and the rest of the block that it is in."""
    wanted = [name for name, _ in file.wanted]
    likeliest: tuple[int, int, list[str]] = (0, 0, [])
    readable = True
    for number, line, rest in _first_lines(blocks):
        text = line.decode(errors="replace")
        readable &= "\ufffd" not in text and "\0" not in text
        for separator in SEPARATORS:
            names = _names(text, separator)
            found = sum(bool(matching_names(name, names)) for name in wanted)
            if found == len(wanted):
                positions = [names.index(find_name(n, names, "column", file.name)) for n in wanted]
                return Header(separator, names, positions), Lines(rest.tobytes(), number + 1)
            if (found, filled := sum(map(bool, names))) > likeliest[:2]:
                likeliest = found, filled, names
    if not readable:
        raise undecodable(file)
    for name in wanted if likeliest[2] else ():
        find_name(name, likeliest[2], "column", file.name)
    raise InputError(f"{file.name} is empty.")


def _first_lines(blocks: Iterator[Lines]) -> Iterator[tuple[int, bytes, memoryview]]:
    """Each line's number and bytes, and what follows it in its block."""
    for block in blocks:
        end = 0
        for number, line in enumerate(block.text.splitlines(keepends=True), block.first):
            if number > MAX_TITLE_LINES:
                return
            end += len(line)
            yield number, line, memoryview(block.text)[end:]


def _names(line: str, separator: str) -> list[str]:
    try:
        return [
            clean(name)
            for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]
    except (csv.Error, StopIteration):
        return []
