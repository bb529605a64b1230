"""The sheets of a spreadsheet workbook, with their cells as the text that CSV would hold."""

import contextlib
import io
import re
import zipfile
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias
from xml.etree import ElementTree

from .._errors import InputError, listing, quoted, require_extra
from .._files import split_sheet
from .text import find_name

WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
"""How a workbook starts. Other zip archives and Office files do too."""

Cell: TypeAlias = tuple[int, int]
"""A row and a column, from 0."""


class Sheet(NamedTuple):
    """Rows of equal length, from the cell A1 on."""

    name: str
    title: str
    rows: list[list[str]]
    merged: list[tuple[Cell, Cell]]
    """The first and last cell of each merged range. Only the first has the value."""
    faults: dict[Cell, str]
    """Errors such as #DIV/0!, and formulas that were saved without their values."""

    def fault(self, cell: Cell) -> InputError:
        """The error for one of `faults`."""
        text = self.faults[cell]
        remedy = "Correct it, or empty the cell"
        if text.startswith("="):
            remedy = "It was saved without its value: save the file from a spreadsheet program"
        return InputError(f"{self.title} holds {quoted(text)} at row {cell[0] + 1:,}. {remedy}.")


def read_sheets(given: str, content: bytes, decimal: str = ".") -> list[Sheet]:
    """The sheet that is named, as in book.xlsx#Sheet2, or else all that are not empty."""
    require_extra("table", "python_calamine")
    import python_calamine as calamine

    (path, chosen), sheets = split_sheet(given), []
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        kind = calamine.SheetTypeEnum.WorkSheet
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == kind]
        for name in names if chosen is None else [find_name(chosen, names, "sheet", path)]:
            sheet, faults = book.get_sheet_by_name(name), _faults(content, name)
            cells = sheet.to_python(skip_empty_area=False)
            rows = [[_text(value, decimal) for value in row] for row in cells]
            if faults or any(map(any, rows)):
                title = f"{path}#{name}" if names[1:] else path
                sheets.append(Sheet(name, title, rows, sheet.merged_cell_ranges or [], faults))
    except (calamine.CalamineError, ElementTree.ParseError) as error:
        raise InputError(
            f"{path} is a zip archive, or a workbook that is damaged or has a password ({error}). "
            "Unpack it, or save the sheet as .xlsx or CSV."
        ) from None
    if not sheets:
        raise InputError(f"{given} is empty.")
    return sheets


def only_sheet(given: str, sheets: list[Sheet]) -> Sheet:
    """Refused if there are several."""
    if len(sheets) > 1:
        raise InputError(
            f"{given} has several sheets that could be meant: "
            f"{listing((sheet.name for sheet in sheets), 40)}. Choose one, as in {sheets[0].title}."
        )
    return sheets[0]


def _text(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    return " ".join(str(value).splitlines())  # so that a line's number is its row's


def _faults(content: bytes, sheet: str) -> dict[Cell, str]:
    """Calamine gives these as empty cells. They are looked up in .xlsx and .xlsm files only."""
    faults = {}
    for cell in _cells_in_xml(content, sheet):
        value, formula = cell.findtext("{*}v"), cell.findtext("{*}f")
        is_unsaved = formula is not None and not value and cell.get("t") not in ("str", "inlineStr")
        place = re.fullmatch(r"([A-Z]+)(\d+)", cell.get("r", ""))
        if place and (is_unsaved or cell.get("t") == "e"):
            column = sum((ord(c) - 64) * 26**i for i, c in enumerate(reversed(place[1])))
            faults[int(place[2]) - 1, column - 1] = value or f"={formula}"
    return faults


def _cells_in_xml(content: bytes, sheet: str) -> Iterable[ElementTree.Element]:
    """None in another format, or if the sheet has neither errors nor formulas."""
    with contextlib.suppress(KeyError, zipfile.BadZipFile):
        archive = zipfile.ZipFile(io.BytesIO(content))
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        entry = {e.get("name"): e.attrib for e in book.iterfind("{*}sheets/*")}[sheet]
        link = next(value for key, value in entry.items() if key.endswith("}id"))
        target = {e.get("Id"): e.attrib["Target"] for e in links}[link]
        text = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
        if re.search(rb"""t=["']e["']|[<:]f[ >/]""", text):
            return ElementTree.fromstring(text).iterfind("{*}sheetData/*/{*}c")
    return ()
