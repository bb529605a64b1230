"""A sheet of a workbook gives what the same cells give as CSV."""

import datetime
import zipfile
from pathlib import Path

import openpyxl
import pytest

import fastmetrics as fm
from fastmetrics import table
from fastmetrics._inputs import pairs
from fastmetrics._inputs.text import parse_label

PAIR = "--true", "t", "--pred", "p"
ROWS = [["t", "p", "s"], [0, 0, 1.234], [0, 1.0, 950], [1, 1, 2.125], [1, "1", 1e17]]
MATRIX = [[1, 1], [0, 2]]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def book(merged=(), **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    workbook.save("b.xlsx")
    return "b.xlsx"


def test_titles_margins_and_empty_rows_are_passed_over():
    rows = [["Field work, 2026"], [], *([None, *row] for row in ROWS)]
    rows.insert(4, [])
    rows[3].append('a "remark",\non two lines')
    path = book(["A1:D1"], Data=rows)
    assert table.confusion(path, true="t", pred="p").matrix.tolist() == MATRIX
    for decimal in None, ",":
        roc = table.roc(path, true="t", score="s", decimal=decimal)
        assert roc.auc() == fm.roc([0, 0, 1, 1], [1.234, 950, 2.125, 1e17]).auc()
        assert table.confusion(path, true="t", pred="p", weight="s").matrix[0, 0] == 1.234


def test_an_open_document_sheet():
    def cell(value):
        kind = "string" if isinstance(value, str) else "float"
        given = f'office:{"string-" * (kind == "string")}value="{value}"'
        return f'<table:table-cell office:value-type="{kind}" {given}/>'

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in ROWS)
    with zipfile.ZipFile("b.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="A">{rows}</table:table>')
    assert table.confusion("b.ods", true="t", pred="p").matrix.tolist() == MATRIX


def test_the_sheet_with_the_columns_is_read_and_a_doubt_is_refused(cli):
    path = book(Notes=[["t", "is the truth"]], Data=ROWS)
    assert cli.json("confusion", path, *PAIR)["n"] == 4
    cli.refuses("confusion", f"{path}#Notes", *PAIR, saying="b.xlsx#Notes has no column 'p'")
    cli.refuses("confusion", f"{path}#Dta", *PAIR, saying=["no sheet 'Dta'", "'Data'"])
    book(May=ROWS, June=ROWS[:3])
    cli.refuses("confusion", path, *PAIR, saying=["'May', 'June'", "b.xlsx#May"])
    assert cli.json("confusion", f"{path}#june", *PAIR)["n"] == 2
    assert cli.json("confusion", f"{path}#June", f"{path}#May", *PAIR)["n"] == 6
    cli.refuses("confusion", f"{path}#June", f"{path}#june", *PAIR, saying="twice")
    cli.refuses("confusion", f"{path}#June", *PAIR, "--html", path, saying="an input")


@pytest.mark.parametrize(("cell", "remedy"), [("#N/A", "Correct"), ("=A2", "without its value")])
def test_errors_and_formulas_without_values_are_not_empty_cells(cli, cell, remedy):
    path = book(Data=[*ROWS, [cell, cell]])
    cli.refuses("confusion", path, *PAIR, "--missing", "skip", saying=[cell, "row 6", remedy])
    book(Data=[*ROWS, [1, 1, cell]])
    assert cli.json("confusion", path, *PAIR)["n"] == 5
    skipping = "--na", cell, "--missing", "skip"
    assert cli.json("roc", path, "--true", "t", "--score", "s", *skipping)["n"] == 4
    with pytest.raises(fm.InputError, match=f"row 2. .*{remedy}"):
        pairs.remap(book(Data=[[1, 2], [cell, cell]]), "remap_true", "utf-8")


def test_dates_are_keys_and_a_merged_key_holds_for_its_rows(cli):
    day = datetime.date(2026, 5, 1)
    rows = [["t", "p", "day", "w"], [0, 0, day, 2], [0, 1], [1, 1, 2026, 1]]
    path = book(["C2:C3", "D2:D3"], Data=rows)
    groups = table.confusion(path, true="t", pred="p", by="day").groups
    assert {key: group.n for key, group in groups.items()} == {"2026-05-01": 2, "2026": 1}
    cli.refuses("confusion", path, *PAIR, "--weight", "w", saying=["missing", "row 3"])
    cli.refuses("roc", path, "--true", "t", "--score", "day", saying=["2026-05-01", "row 2"])


def test_small_tables():
    sizes = [["Areas"], [], [None, "class", "ha"], [None, 1, 1.234], [None, 2, 950]]
    path = book(Sizes=[*sizes, [None, "Total", 951.234]], Names=[[1, "Water, open"], [2.0, "Wood"]])
    assert pairs.sizes(f"{path}#Sizes", "utf-8", parse_label) == {1: 1.234, 2: 950}
    assert pairs.names(f"{path}#Names", "utf-8", parse_label) == {1: "Water, open", 2: "Wood"}
    with pytest.raises(fm.InputError, match="'Sizes', 'Names'"):
        pairs.sizes(path, "utf-8", parse_label)
    assert pairs.remap(book(A=[["old", "new"], [11, 1]]), "remap_true", "utf-8") == {11: 1}


def test_other_archives_and_damaged_or_empty_workbooks_are_refused(cli):
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("t.csv", "t,p\n0,0\n")
    cli.refuses("confusion", "t.zip", *PAIR, saying="zip archive")
    cli.refuses("confusion", book(), *PAIR, saying="is empty")
    Path("b.xlsx").write_bytes(Path(book(Data=ROWS)).read_bytes()[:-200])
    cli.refuses("confusion", "b.xlsx", *PAIR, saying="damaged")
