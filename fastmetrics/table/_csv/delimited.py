"""CSV and TSV, as people and programs save them: blocks of rows, parsed into columns."""

import contextlib
import csv
import functools
import io
import re
import threading
from collections import Counter
from collections.abc import Generator, Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from fastmetrics_kernels.jit import Array

from ..._errors import InputError, quoted
from ..._inputs.column import Column
from ..._inputs.containers import read
from ..._inputs.text import clean, fold
from .. import _cells
from .._cells import DecimalMarks, label_shapes, may_be_rounded
from .._format import Header, Slice, TableFile, Use, copies_differ
from .._ids import id_column, id_texts
from .._lines import Lines, blocks, undecodable
from .._typed import same_cells
from .header import FirstLines
from .quotes import StrayQuotes, whole_rows

_WORDS = pa.dictionary(pa.int32(), pa.string())
_TOTAL_ROW = re.compile(rb'(?i)[,;\t"\' ]*(grand |sub)?(totals?|sum):?["\' ]*[,;\t|]')


class BlockParser:
    """Parses the blocks of one file, on any threads and in any order.

    Arrow parses each block by the types of the last. One that differs is read as text.
    """

    def __init__(self, file: TableFile, header: Header) -> None:
        self._file, self._header, self._dialect = file, header, file.dialect
        self._marks = DecimalMarks(header.separator)
        self._quotes = StrayQuotes(file, header)
        self._as_text: dict[int, pa.DataType] = {}
        for position, wanted in zip(header.positions, file.wanted, strict=True):
            is_varied = wanted.is_number or wanted.use == "id"
            is_varied = is_varied and self._as_text.get(position) != _WORDS
            self._as_text[position] = pa.string() if is_varied else _WORDS
        self._shared = {p for p, count in Counter(header.positions).items() if count > 1}
        self._learned = dict(self._as_text)

    def columns(self, block: Lines) -> list[Column]:
        """The wanted columns of some rows."""
        types = dict(self._learned)
        if pa.int64() in types.values() and _may_hold_hex(block.text):
            types = {p: self._as_text[p] if t == pa.int64() else t for p, t in types.items()}
        with contextlib.suppress(pa.ArrowInvalid):
            table = self._parse(block, types)
            self._quotes.check(block, table.num_rows)
            columns = self._read_columns(block, table)
            if columns is not None and not _has_blank_row(columns):
                return columns
        # Rows of nothing but separators are not samples.
        separator = re.escape(self._header.separator.encode())
        blank = rb'(?:\A|(?<=[\r\n]))(?:[ \t%b]|"")+(?=[\r\n]|\Z)' % separator
        self._quotes.check(block, None)
        block = Lines(re.sub(blank, b"", block.text) + b"\n", block.first)
        try:
            columns = self._read_columns(block, self._parse(block, self._as_text))
        except pa.ArrowInvalid as error:
            raise self._diagnose(block, error) from None
        assert columns is not None
        return columns

    def settle(self) -> None:
        """Refuse what only the whole file shows to be doubtful."""
        self._quotes.settle()
        self._marks.settle()

    def _parse(self, block: Lines, types: dict[int, pa.DataType]) -> pa.Table:
        types = types | {copy: types[first] for copy, first in self._header.copies.items()}
        return pyarrow.csv.read_csv(
            pa.BufferReader(block.text),
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=len(block.text) + 1,
                column_names=list(map(str, range(len(self._header.names)))),
            ),
            pyarrow.csv.ParseOptions(delimiter=self._header.separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types={str(position): kind for position, kind in types.items()},
                include_columns=list(map(str, types)),
                null_values=_cells.missing_spellings(self._dialect),
                decimal_point=self._dialect.decimal or ".",
            ),
        )

    def _read_columns(self, block: Lines, table: pa.Table) -> list[Column] | None:
        """The wanted columns of a parsed block. None if Arrow may have rounded an integer."""

        def row(i: int) -> int:
            return next(islice(self._rows(block), i, None))[0]

        for copy, first in self._header.copies.items():
            if not same_cells(table[str(first)], table[str(copy)]):
                raise copies_differ(self._header.names[first], self._file.title)
        columns, texts = [], []
        for position, wanted in zip(self._header.positions, self._file.wanted, strict=True):
            cells, name = table[str(position)], self._header.names[position]
            origin = self._file.named(Column(name, np.empty(0)), name, row)
            if wanted.use == "id":
                columns.append(id_column(origin, id_texts(cells, self._dialect)))
                continue
            if wanted.is_number and cells.type in (pa.string(), _WORDS):
                columns.append(self._read_numbers(block, cells, origin, position, wanted.use))
                continue
            column = self._file.named(read(name, cells), name, row)
            if may_be_rounded(column):
                return None
            if column.categories is not None:
                texts.append((len(columns), position, wanted.use))
            elif wanted.is_number and cells.type == pa.int64():
                column = _cells.as_floats(column)
            columns.append(column)
        self._refuse_repeated_header(columns)
        for i, position, use in texts:
            columns[i] = self._read_words(block, columns[i], position, use)
        return [
            _cells.without_na(column, self._dialect)
            if column.categories is None and column.ids is None
            else column
            for column in columns
        ]

    def _read_numbers(
        self, block: Lines, cells: pa.ChunkedArray, origin: Column, position: int, use: Use
    ) -> Column:
        cells = cells.cast(pa.string())
        text, shapes = _cells.tidy_numbers(cells, self._dialect)
        if (column := _cells.parse_numbers(text, origin, use)) is None:
            first = _cells.first_fault(text)
            cell = cells[first].as_py()
            if fold(_strip_heading(cell)) in set(map(fold, self._header.names)) - {""}:
                raise self._repeated_header(origin.at(first))
            raise _cells.not_a_number(cell, first, origin, self._dialect)
        self._marks.note(origin, block.first, shapes)
        # Once the mark is known to be a point, no other number can put it in doubt.
        if self._dialect.decimal or "." in shapes:
            self._learn(position, None if may_be_rounded(column) else pa.float64())
        else:
            self._learn(position, pa.int64() if shapes.keys() == {"whole"} else None)
        return column

    def _read_words(self, block: Lines, cells: Column, position: int, use: Use) -> Column:
        column = _cells.words(cells, use, self._dialect)
        assert column.categories is not None
        if use == "label":
            shapes = label_shapes(cells)
            if self._dialect.decimal is None:
                self._marks.note(cells, block.first, shapes, is_label=True)
            self._quotes.note_labels(label for label in column.categories if label is not None)
            # Arrow parses integers faster than words.
            whole = shapes.keys() == {"whole"} and all(type(x) is int for x in column.categories)
            self._learn(position, pa.int64() if whole else None)
        return column

    def _learn(self, position: int, kind: pa.DataType | None) -> None:
        if position not in self._shared:
            self._learned[position] = self._as_text[position] if kind is None else kind

    def _refuse_repeated_header(self, columns: list[Column]) -> None:
        """Refuse a row of words that repeats the header. Among numbers it fails to parse."""
        repeated: Array = np.ones((), bool)
        for column, position in zip(columns, self._header.positions, strict=True):
            if column.ids is not None:
                continue
            cells = () if column.categories is None else column.categories
            is_name = [_strip_heading(cell or "") == self._header.names[position] for cell in cells]
            if not any(is_name):
                return
            repeated = repeated & np.array(is_name)[column.values]
        if repeated.any():
            raise self._repeated_header(columns[0].at(int(repeated.argmax())))

    def _repeated_header(self, at: str) -> InputError:
        return InputError(
            f"{self._file.title} repeats its header{at}. Give the parts as separate files."
        )

    def _diagnose(self, block: Lines, error: Exception) -> InputError:
        if "UTF8" in str(error):
            return undecodable(self._file)
        title, separator, names = self._file.title, self._header.separator, self._header.names
        for line, cells in self._rows(block):
            if len(cells) != len(names):
                return InputError(
                    f"{title} has {len(cells)} cells at row {line:,}, but its header has "
                    f"{len(names)}: {quoted(separator.join(cells))}. Give each column a name and "
                    "each row a cell for it, and check the row's quotes."
                )
        return InputError(f"Cannot read {title} after row {block.first - 1:,}: {error}")

    def _rows(self, block: Lines) -> Iterator[tuple[int, list[str]]]:
        """The line on which each row starts, and its cells. Slow: for messages."""
        text = io.StringIO(block.text.decode(errors="replace"), newline="")
        reader, line = csv.reader(text, delimiter=self._header.separator), block.first
        while True:
            try:
                if cells := next(reader):
                    yield line, cells
            except StopIteration:
                return
            except csv.Error:  # a cell too long for Python's reader
                yield line, self._header.names
            line = block.first + reader.line_num


def _strip_heading(cell: str) -> str:
    """Strip the byte-order mark and quotes that the header of an appended file may keep."""
    return clean(cell.lstrip("\ufeff")).strip('"')


def _may_hold_hex(text: bytes) -> bool:
    """Whether text holds 0x, which Arrow would read as a number though it is a word here."""
    # One byte is far faster to look for than two.
    return any(x in text and b"0" + x in text for x in (b"x", b"X"))


def _has_blank_row(columns: list[Column]) -> bool:
    nulls = [column.nulls for column in columns if column.nulls is not None]
    return len(nulls) == len(columns) and bool(np.logical_and.reduce(nulls).any())


def _refuse_totals(block: Lines, columns: list[Column], title: str) -> None:
    """Refuse a last row that is called Total, if a column that is read holds a sum there."""
    end = block.text[-4096:].rstrip(b"\r\n,;\t ")
    if not _TOTAL_ROW.match(end, end.rfind(b"\n") + 1):
        return
    # A row that lacks its truth or its prediction is never counted.
    is_complete = all(side.nulls is None or not side.nulls[-1] for side in columns[:2])
    if is_complete and any(map(_ends_in_sum, columns)):
        raise InputError(
            f"{title} has a row of totals{columns[0].at(columns[0].values.size - 1)}, which would "
            "be counted as a sample. Remove that row."
        )


def _ends_in_sum(column: Column) -> bool:
    """Whether the last number is the sum of the others, or more, as with earlier blocks."""
    values = column.values
    if column.categories is not None:
        values = np.array([x if type(x) is int else 0 for x in column.categories], float)[values]
    if column.nulls is not None:
        values = np.where(column.nulls, 0, values)
    above = values[:-1].astype(float)
    if np.count_nonzero(above) < 2:
        return False
    return bool(np.isclose(values[-1], above.sum(), rtol=1e-3) or values[-1] > abs(above).sum())


class Delimited(TableFile):
    """A file of delimited rows, whose blocks are parsed side by side under one header."""

    is_text = True

    def lines(self) -> Generator[Lines, None, None]:
        """All of the text."""
        return blocks(self)

    def column_names(self) -> list[str]:
        with contextlib.closing(self.lines()) as lines:
            return FirstLines(self, lines).names

    def header_names(self) -> list[str]:
        with contextlib.closing(self.lines()) as lines:
            return FirstLines(self, lines).header().names

    def slices(self) -> Iterator[Slice]:
        first_lines = FirstLines(self, self.lines())
        header, body = first_lines.header(), first_lines.body()
        parser, lock = BlockParser(self, header), threading.Lock()
        unfinished = {0}  # the first lines of the blocks being parsed, and 0 while more may come

        def finish(line: int) -> None:
            """Mark a block as parsed. The last one settles the doubts that need the whole file."""
            with lock:
                unfinished.discard(line)
                if not unfinished:
                    parser.settle()

        def read(block: Lines) -> list[Column]:
            columns = parser.columns(block)
            _refuse_totals(block, columns, self.title)
            finish(block.first)
            return columns

        for block in whole_rows(self, body, header.separator):
            if block.text and not block.text.isspace():
                unfinished.add(block.first)
                yield functools.partial(read, block)
        finish(0)
