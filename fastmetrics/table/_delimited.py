"""CSV and TSV, as people and programs save them."""

import csv
import functools
import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from .._errors import InputError, quoted
from .._inputs.column import Column
from .._inputs.containers import read
from .._inputs.text import clean
from . import _cells
from ._file import Slice, TableFile
from ._header import Header, find_header
from ._lines import Lines, blocks, occurrences, undecodable

_WORDS = pa.dictionary(pa.int32(), pa.string())


class Delimited(TableFile):
    """Each block is parsed by Arrow, and only one that it refuses gets a slower, closer look."""

    is_text = True
    _integer_labels: frozenset[int] = frozenset()
    """The columns whose last block held only integers, which Arrow parses faster than words."""

    def slices(self) -> Iterator[Slice]:
        remaining = blocks(self, quoted=True)
        header, first = find_header(self, remaining)
        for block in chain([first], remaining):
            if block.text and not block.text.isspace():
                yield functools.partial(self._read, header, block)

    def _read(self, header: Header, block: Lines) -> list[Column]:
        try:
            columns = self._columns(header, block, block.text, numbers_as_text=False)
            if not _has_blank_row(columns) and not any(map(_may_be_rounded, columns)):
                return columns
        except pa.ArrowInvalid:
            self._integer_labels = frozenset()
        # Rows of nothing but separators are not samples.
        blank = rb'(?:\A|(?<=[\r\n]))(?:[ \t%b]|"")+(?=[\r\n]|\Z)' % re.escape(
            header.separator.encode()
        )
        text = re.sub(blank, b"", block.text) + b"\n"
        try:
            return self._columns(header, block, text, numbers_as_text=True)
        except pa.ArrowInvalid as error:
            raise self._diagnosis(header, block, error) from None

    def _columns(
        self, header: Header, block: Lines, text: bytes, *, numbers_as_text: bool
    ) -> list[Column]:
        uses: dict[int, set[str]] = {}
        for position, (_, use) in zip(header.positions, self.wanted, strict=True):
            uses.setdefault(position, set()).add(use)
        types = dict.fromkeys(map(str, uses), _WORDS)
        integers = () if numbers_as_text or _may_hold_hex(text) else self._integer_labels
        for position, every_use in uses.items():
            if every_use == {"number"}:
                types[str(position)] = pa.string() if numbers_as_text else pa.float64()
            elif every_use == {"label"} and position in integers:
                types[str(position)] = pa.int64()
        table = self._parse(header, text, types)
        if b'"' in text and occurrences(text, b'"') % 2:
            self._check_quotes(header, block)

        def row(i: int) -> int:
            return next(
                line for number, (line, _) in enumerate(_rows(header, block)) if number == i
            )

        columns = []
        for position, (_, use) in zip(header.positions, self.wanted, strict=True):
            cells, name = table[str(position)], header.names[position]
            if use != "number" or cells.type == pa.float64():
                columns.append(self.named(read(name, cells), name, row))
            else:
                origin = self.named(Column(name, np.empty(0)), name, row)
                columns.append(
                    _cells.numbers(cells.cast(pa.string()), origin, header.separator, self.dialect)
                )
        self._check_header_is_not_repeated(header, columns)
        columns = [
            _cells.without_na(column, self.dialect)
            if column.categories is None
            else _cells.words(column, use, self.dialect)
            for column, (_, use) in zip(columns, self.wanted, strict=True)
        ]
        self._integer_labels = frozenset(
            position
            for position, column in zip(header.positions, columns, strict=True)
            if column.categories is None or all(type(label) is int for label in column.categories)
        )
        return columns

    def _parse(self, header: Header, text: bytes, types: dict[str, Any]) -> Any:
        return pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=len(text) + 1,
                column_names=list(map(str, range(len(header.names)))),
            ),
            pyarrow.csv.ParseOptions(delimiter=header.separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=_cells.missing_spellings(self.dialect),
                decimal_point=self.dialect.decimal or ".",
            ),
        )

    def _check_quotes(self, header: Header, block: Lines) -> None:
        """A quote that is never closed would swallow the rows after it."""
        line, cells = max(_rows(header, block), default=(0, [""]))
        if "\n" in cells[-1].strip() or "\r" in cells[-1].strip():
            raise InputError(f"{self.name} has a quote at row {line:,} that is never closed.")

    def _check_header_is_not_repeated(self, header: Header, columns: list[Column]) -> None:
        repeated: Any = True
        for column, position in zip(columns, header.positions, strict=True):
            if column.categories is None:
                return
            is_name = [
                clean(cell or "").lstrip("\ufeff") == header.names[position]
                for cell in column.categories
            ]
            if not any(is_name):
                return
            repeated &= np.array(is_name)[column.values]
        if repeated.any():
            raise InputError(
                f"{self.name} repeats its header{columns[0].at(int(repeated.argmax()))}. "
                "Give the parts as separate files."
            )

    def _diagnosis(self, header: Header, block: Lines, error: Exception) -> InputError:
        if "UTF8" in str(error):
            return undecodable(self)
        for line, cells in _rows(header, block):
            if len(cells) != len(header.names):
                return InputError(
                    f"{self.name} has {len(cells)} cells at row {line:,}, but its header has "
                    f"{len(header.names)}: {quoted(header.separator.join(cells))}."
                )
        return InputError(f"Cannot read {self.name} after row {block.first - 1:,}: {error}")


def _rows(header: Header, block: Lines) -> Iterator[tuple[int, list[str]]]:
    """The line on which each row that is not blank starts, and its cells. Slow: for messages."""
    text = io.StringIO(block.text.decode(errors="replace"), newline="")
    reader, line = csv.reader(text, delimiter=header.separator), block.first
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = block.first + reader.line_num
    except csv.Error:  # a cell too long for Python's reader, as after a quote left open
        yield line, ["...\n..."]


def _may_hold_hex(text: bytes) -> bool:
    """Arrow reads 0x10 as 16, but as a label it is a word. One byte is far faster to look for."""
    return any(x in text and b"0" + x in text for x in (b"x", b"X"))


def _has_blank_row(columns: list[Column]) -> bool:
    nulls = [column.nulls for column in columns if column.nulls is not None]
    return len(nulls) == len(columns) and bool(np.logical_and.reduce(nulls).any())


def _may_be_rounded(column: Column) -> bool:
    """Whether whole numbers may have been too large for a float."""
    values = column.values
    if values.dtype.kind != "f" or not values.size:
        return False
    return bool(2**53 <= max(np.fmax.reduce(values), -np.fmin.reduce(values)) <= 2**63)
