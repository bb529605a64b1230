"""Quoted cells that go on over line breaks: keep them whole, and tell them from stray quotes."""

import contextlib
import csv
import re
from collections.abc import Iterable, Iterator

import numpy as np

from fastmetrics_kernels.jit import Array

from ..._errors import InputError, quoted
from .. import _cells, _lines
from .._format import Header, TableFile
from .._lines import Lines, line_break, occurrences

_TAIL_BYTES = 1 << 12
_ANY_NUMBER = 0
_REMEDY = 'If the quote is part of the text, remove it, or quote the whole cell and write it as "".'


def whole_rows(file: TableFile, blocks: Iterable[Lines], separator: str) -> Iterator[Lines]:
    """The blocks, cut again so that none ends in a quoted cell."""
    held = None
    for lines in blocks:
        block = Lines(held.text + lines.text, held.first) if held else lines
        end = _last_row_end(block.text, separator)
        held = block.after(end) if end < len(block.text) else None
        if end:
            yield Lines(block.text[:end], block.first)
        if held and len(held.text) > _lines.MAX_LINE_BYTES + len(lines.text):
            raise InputError(
                f"{file.title} has a quote at row {held.first:,} that is not closed within "
                f"{_lines.MAX_LINE_BYTES >> 20} MiB, which is the limit for a cell: "
                f"{quoted(_first_line(held.text).strip())}. {_REMEDY}"
            )
    if held:
        yield held


def _last_row_end(text: bytes, separator: str) -> int:
    if b'"' not in text:
        return len(text)
    # No cell is open after a lone quote that follows a letter, so the tail usually settles it.
    closing = re.compile(rb'[^"\r\n%b]"(?=[^"])' % re.escape(separator.encode()))
    if closed := closing.search(text, max(len(text) - _TAIL_BYTES, 0)):
        tail = text[closed.end() :]
        if len(tail) not in _quoted_cells(tail, separator)[1]:
            return len(text)
    end, newline = len(text), line_break(text)
    opens, closes = _quoted_cells(text, separator)
    for start, stop in zip(opens[::-1], closes[::-1], strict=True):
        if stop < end:
            break
        if start < end:
            end = text.rfind(newline, 0, start) + 1
    return end


def _quoted_cells(text: bytes, separator: str) -> tuple[Array, Array]:
    """Where each quoted cell opens and closes, as Arrow reads it. An open one closes at the end.

    A run of an even number of quotes changes nothing. An odd run closes a cell that is open. If
    none is, it opens one at the start of a cell, and elsewhere is an inch mark.
    """
    codes = np.frombuffer(b"\n" + text + b"\n", np.uint8)
    is_quote = codes == ord('"')
    firsts, stops = np.flatnonzero(is_quote[1:] != is_quote[:-1]).reshape(-1, 2).T
    odd = (stops - firsts) % 2 == 1
    firsts, lasts = firsts[odd], stops[odd] - 1
    may_open = np.isin(codes[firsts], list(f"\r\n{separator}".encode()))
    runs = np.arange(firsts.size)
    since_closed = runs - np.maximum.accumulate(np.where(may_open, -1, runs))
    opening = np.flatnonzero(since_closed % 2)
    return firsts[opening], np.append(lasts, len(text))[opening + 1]


class StrayQuotes:
    """Finds cells that have swallowed rows, in the blocks of one file in any order.

    Two stray quotes can make a cell that is well formed. They are known by its lines: each has
    all of a row's cells, and at least two have numbers and labels where the other rows do.
    """

    def __init__(self, file: TableFile, header: Header) -> None:
        self._file, self._header = file, header
        self._labels: set[object] = set()
        self._suspects: dict[tuple[frozenset[object], ...], tuple[int, str, int]] = {}

    def note_labels(self, labels: Iterable[object]) -> None:
        """Take note of labels that rows have."""
        self._labels.update({_label_kind(label) for label in labels})

    def check(self, block: Lines, rows: int | None) -> None:
        """Look into a block in which Arrow found so many rows, or which it refused."""
        text, newline = block.text, line_break(block.text)
        if b'"' not in text or rows == occurrences(text, newline) + (text[-1:] != newline):
            return
        for start, close, stop, line, end in self._long_cells(block):
            lines = [part for part in text[start:stop].splitlines() if part.strip()]
            if len(lines) > 1:
                after = text[close + 1 : stop] if close < len(text) else None
                self._check_cell(lines, after, line, end)

    def _long_cells(self, block: Lines) -> list[list[int]]:
        """The cells that are left open, or lie on two lines with separators enough for a row.

        For each: where its first line starts, its quote closes and its last line ends, and the
        numbers of those lines.
        """
        text, separator, names = block.text, self._header.separator, self._header.names
        codes = np.frombuffer(text, np.uint8)
        breaks = np.flatnonzero((codes == ord("\n")) | (codes == ord("\r")))
        bounds = np.concatenate([[-1], breaks, [len(text)]])
        separators = np.diff(np.searchsorted(np.flatnonzero(codes == ord(separator)), bounds))
        full_lines = np.append(0, np.cumsum(separators >= len(names) - 1))
        opens, closes = _quoted_cells(text, separator)
        first, last = np.searchsorted(breaks, [opens, closes])
        long = (full_lines[last + 1] - full_lines[first] > 1) | (closes == len(text))
        newlines = breaks[codes[breaks] == line_break(text)[0]]
        numbers = block.first + np.searchsorted(newlines, [opens[long], closes[long]])
        places = bounds[first[long]] + 1, closes[long], bounds[last[long] + 1]
        cells: list[list[int]] = np.column_stack([*places, *numbers]).tolist()
        return cells

    def _check_cell(self, lines: list[bytes], after: bytes | None, line: int, end: int) -> None:
        """Refuse a cell of several lines, or note it as a suspect, if they look like rows.

        `after` is what follows the closing quote on its line, if there is one.
        """
        first, separator = _first_line(lines[0]), self._header.separator.encode()
        if after is None:
            raise stray_quote(self._file, line, first, None)
        if after.split(separator, 1)[0].strip():  # text goes on after the quote
            if sum(self._as_row(part) is not None for part in lines) > 1:
                raise stray_quote(self._file, line, first, end)
            return
        samples = []
        for part in lines:
            if (cells := self._as_row(part)) is None:
                return
            samples.append(self._labels_in(cells))
        plausible = tuple(filter(None, samples))
        if len(plausible) > 1:
            place = line, first, end
            self._suspects[plausible] = min(place, self._suspects.get(plausible, place))

    def _as_row(self, line: bytes) -> list[str] | None:
        """The cells of a line, if it has as many as the header."""
        text = line.decode(errors="replace")
        separator, names = self._header.separator, self._header.names
        cells = text.split(separator)
        if len(cells) > len(names) and '"' in text:
            with contextlib.suppress(csv.Error):
                cells = next(csv.reader([text], delimiter=separator))
        return cells if len(cells) == len(names) else None

    def _labels_in(self, cells: list[str]) -> frozenset[object]:
        """The labels in a line's cells. Empty if the cells could not be a sample."""
        labels: set[object] = set()
        for position, wanted in zip(self._header.positions, self._file.wanted, strict=True):
            value = _cells.word(cells[position].strip('" '), wanted.use, self._file.dialect)
            lacks_label = wanted.use == "label" and value is None
            if lacks_label or (wanted.is_number and isinstance(value, str)):
                return frozenset()
            if not wanted.is_key and value is not None:
                labels.add(_label_kind(value) if wanted.use == "label" else None)
        return frozenset(labels)

    def settle(self) -> None:
        """Refuse the file if need be, now that all of its labels are known."""
        known = self._labels | {None}  # None is a score or a weight, which is evidence enough
        for samples, (line, text, end) in sorted(self._suspects.items(), key=lambda item: item[1]):
            if sum(not known.isdisjoint(labels) for labels in samples) > 1:
                raise stray_quote(self._file, line, text, end)


def stray_quote(file: TableFile, line: int, text: str, end: int | None) -> InputError:
    """The error for a quote that takes in the rows up to `end`, or all that follow."""
    reach = "is never closed" if end is None else f"makes one cell of all up to row {end:,}"
    return InputError(
        f"{file.title} has a quote at row {line:,} that {reach}: {quoted(text.strip())}. {_REMEDY}"
    )


def _label_kind(label: object) -> object:
    return label if isinstance(label, str) else _ANY_NUMBER


def _first_line(text: bytes) -> str:
    return text[:200].splitlines()[0].decode(errors="replace")
