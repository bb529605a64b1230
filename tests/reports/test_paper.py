"""Markdown and LaTeX hold the published figures, keep names as text, and turn with `rows`."""

import io
import re
import shutil
import subprocess
from pathlib import Path

import geo
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from samples import classified, scored

from fastmetrics import table

# Olofsson et al. (2014), Table 8, with the map in rows; and the mapped hectares.
COUNTS = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
CLASSES = ["Deforestation", "Forest gain", "Stable forest", "Stable non-forest"]
OPTIONS = {
    "true": "ref",
    "pred": "map",
    "names": ",".join(f"{code}={name}" for code, name in enumerate(CLASSES, 1)),
}
FLAGS = [word for key, value in OPTIONS.items() for word in (f"--{key}", value)]
AREA = "area", "olofsson.csv", *FLAGS, "--sizes", "1=18000,2=13500,3=288000,4=580500"
NAMES = [
    *("a|b", r"c\|d", "e\\", "_f_ 5% & #1", "$g$ ~~h~~", "^{i}^", "<b>j</b>", "*k*", "[l](m)"),
    *("`n`", "&amp;", "o--p", r"\end{table}", '"q"', "Forêt ≥ 5"),
]
FILE = "[50%]_<i>#.csv"


@pytest.fixture(autouse=True)
def files(cli):
    mapped, true = (np.repeat(side.ravel(), COUNTS.ravel()) + 1 for side in np.indices((4, 4)))
    pd.DataFrame({"map": mapped, "ref": true}).to_csv("olofsson.csv")
    true, (positive, score) = np.repeat(NAMES, 8), scored(8 * len(NAMES))
    columns = {"y": true, "p": np.roll(true, 2), "*q": np.roll(true, 3), "g": true[::-1]}
    scores = {"b": positive * 1, "s0": -score, "s1": score}
    pd.DataFrame(columns | scores).to_csv(FILE)


def markdown_tables(text):
    """Each table by its title, as another reader of Markdown finds it. All must be plain text."""
    found, row = {}, None
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(text)
    for before, token in zip([None, *tokens], tokens, strict=False):
        assert {child.type for child in token.children or ()} <= {"text"}
        words = "".join(child.content for child in token.children or ())
        if token.type == "tr_open":
            found[next(reversed(found))].append(row := [])
        elif token.type == "inline" and before.tag == "h3":
            found[words] = []
        elif token.type == "inline" and before.tag in ("th", "td"):
            row.append(words)
    return found


def typeset(latex):
    """The text of the pages, none of which may be overfull."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex or pdftotext is not installed")
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}"
    Path("paper.tex").write_text(
        f"{preamble}\\begin{{document}}\n{latex}\\end{{document}}", "utf-8"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    ran = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert ran.returncode == 0, ran.stdout
    assert not re.search("Overfull|Float too large", ran.stdout)
    return subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], encoding="utf-8")


def test_olofssons_tables(cli):
    out = cli(*AREA, "--method", "wald", "--rows", "pred", "--format", "markdown").out
    found = markdown_tables(out)
    assert [row[:2] for row in found["Estimates"][1:]] == [
        ["Deforestation", "21,158 ± 6,158"],
        ["Forest gain", "11,686 ± 3,756"],
        ["Stable forest", "285,770 ± 15,510"],
        ["Stable non-forest", "581,386 ± 16,281"],
    ]
    header, first, *_, last = found["Error matrix, in shares of the area"]
    assert header == ["Map \\ Reference", *CLASSES, "Total", "User's accuracy"]
    assert first[1:] == ["0.0176", "0.0000", "0.0013", "0.0011", "0.0200", "0.880 ± 0.074"]
    assert last[:2] == ["Producer's accuracy", "0.749 ± 0.213"]
    assert [list(map(int, row[1:5])) for row in found["Sample counts"][1:5]] == COUNTS.tolist()
    assert [row[0] for row in found["Strata"][1:]] == CLASSES
    assert all(words in out for words in ("half of the 95% confidence", "Olofsson et al. (2014)"))


def test_olofssons_tables_are_typeset(cli):
    page = typeset(cli(*AREA, "--method", "wald", "--rows", "pred", "--format", "latex").out)
    assert re.search(r"Deforestation +21,158 ± 6,158 +0.880 ± 0.074 +0.749 ± 0.213", page)
    assert all(words in page for words in ("Reference class", "Map class", "Olofsson"))


def test_default_estimates_show_both_ends_and_cite_their_method(cli):
    page = typeset(cli(*AREA, "--format", "latex").out)
    area = cli.json(*AREA)["classes"][0]["area"]
    assert f"21,158 ({area['low']:,.0f} to {area['high']:,.0f})" in page
    assert ("±" in page, "Zou and Donner" in " ".join(page.split())) == (False, True)


def test_classes_of_one_name_keep_their_labels(cli):
    flags = *FLAGS[:4], "--names", "1=Change,2=Change,3=4", "--format", "markdown"
    rows = markdown_tables(cli("confusion", "olofsson.csv", *flags).out)["Confusion matrix"]
    assert [row[0] for row in rows[1:5]] == ["1 Change", "2 Change", "3 4", "4"]


def test_names_stay_text_in_markdown(cli):
    flags = "--true", "y", "--pred", "p", "--pred", "*q", "--by", "g", "--format", "markdown"
    out = cli("confusion", FILE, *flags, "--level", 0.9).out
    found = markdown_tables(out)
    assert found["Confusion matrix"][0][1:-2] == sorted(NAMES)
    assert sorted(row[0] for row in found["Groups"][1:]) == sorted(NAMES)
    assert found["Challengers"][1][0] == "*q"
    assert "Brackets hold 90% confidence intervals." in out


def test_names_stay_text_in_latex(cli):
    flags = "--true", "y", "--pred", "p", "--pred", "*q", "--by", "g", "--format", "latex"
    page = typeset(cli("confusion", FILE, *flags, "--require", "recall[*k*]>0").out)
    for name in (
        "a|b",
        r"c\|d",
        "5% & #1",
        "$g$",
        "<b>j</b>",
        "*k*",
        "[l](m)",
        "o--p",
        r"\end{table}",
    ):
        assert name in page


def test_every_kind_is_printed(cli):
    jobs = [
        ("--score", "s1", "--score", "s0", "--intervals"),
        ("--score", "s1", "--sketch", "--by", "g"),
        ("--class-scores", "s0,s1", "--bootstrap", 20),
    ]
    latex = ""
    for flags in jobs:
        command = "roc", FILE, "--true", "b", *flags
        auc = f"{cli.json(*command)['overall']['auc']:.4f}"
        assert markdown_tables(cli(*command, "--format", "markdown").out)["Overall"][1][1] == auc
        latex += cli(*command, "--format", "latex").out
    assert len(re.findall(r"Table \d+:", typeset(latex))) == latex.count(r"\caption") > 8


@pytest.mark.parametrize("classes", [25, 2000])
def test_wide_and_long_tables_fit_their_pages(classes, cli):
    true, pred = classified(40_000, classes)
    pd.DataFrame({"y": true, "p": pred}).to_csv("t.csv")
    names = f"0={'Closed broadleaved forest ' * 3},1={'w' * 70}"
    flags = "--true", "y", "--pred", "p", "--names", names, "--format", "latex"
    page = typeset(cli("confusion", "t.csv", *flags).out)
    assert "(part 2 of" in page
    assert set(map(str, range(2, classes))) <= set(re.findall(r"^\s*(\d+) ", page, re.MULTILINE))


def test_rows_turns_the_text_and_the_page(cli):
    result = table.confusion("olofsson.csv", **OPTIONS, rows="pred", html="r.html")
    text, page = str(result), Path("r.html").read_text("utf-8")
    assert re.search(r"Predicted \\ True +1 +2 +3 +4 +Total +Precision\n", text)
    assert re.search(r"\n1 Deforestation +66 +0 +5 +4 +75 +0.8800\n", text)
    assert re.search(r"\nRecall +0.9565 ", text)
    for shown in text, page, result._repr_html_():
        assert "Rows are the predicted class, and columns the true" in shown
    assert "Confusion matrix, by column" in page
    assert result.matrix.tolist() == COUNTS.T.tolist()


@pytest.mark.parametrize(
    ("plot", "cells"), [("matrix", COUNTS), ("normalized", COUNTS / COUNTS.sum(axis=0))]
)
def test_rows_turns_the_plots(plot, cells):
    from matplotlib.figure import Figure

    ax = table.confusion("olofsson.csv", **OPTIONS, rows="pred").plot(plot, Figure().subplots())
    np.testing.assert_allclose(ax.images[0].get_array(), cells)
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("Predicted class", "True class")


def test_rows_changes_the_meaning_of_no_data(cli):
    assert cli.json(*AREA, "--rows", "pred") == cli.json(*AREA)
    command = "confusion", "olofsson.csv", *FLAGS, "--format", "csv"
    plain, turned = (cli(*command, "--rows", side).out for side in ("true", "pred"))
    assert sorted(plain.splitlines()) == sorted(turned.splitlines())
    cells = pd.read_csv(io.StringIO(turned)).query("metric == 'matrix'")
    assert cells.value.astype(int).tolist() == COUNTS.ravel().tolist()


def test_rows_is_refused_for_a_score(cli):
    cli("roc", FILE, "--true", "b", "--score", "s1", "--save", "r.npz")
    cli.refuses("merge", "r.npz", "--rows", "pred", saying="--rows does not apply")


def test_a_sample_is_printed_without_any_overall_figures(cli):
    geo.raster("map.tif", np.uint8([[1] * 30 + [2] * 10] * 10))
    command = "sample", "map.tif", "--out", "s.csv", "--per-class", 5, "--names", "2=water"
    strata = markdown_tables(cli(*command, "--format", "markdown").out)["Strata"]
    assert [strata[2][i] for i in (0, 1, 3)] == ["water", "100", "5"]
    Path("s.csv").unlink()
    rows = pd.read_csv(io.StringIO(cli(*command, "--format", "csv").out)).query("label == 1")
    assert dict(zip(rows.metric, map(float, rows.value), strict=True)) == pytest.approx(
        {"strata.pixels": 300, "strata.area": 27, "strata.n": 5}, rel=0.01
    )
    Path("s.csv").unlink()
    assert re.search(r"water +100 ", typeset(cli(*command, "--format", "latex").out))


def test_a_chosen_area_has_the_digits_of_an_area(cli):
    text = cli(*AREA, "--metric", "area[Deforestation]", "--format", "markdown").out
    assert re.search(r"Deforestation\\\] +\| 21,157\.8 ", text)  # 21,158 ha in the paper


@pytest.mark.parametrize("width", range(60, 130, 10))
def test_a_narrow_terminal_keeps_each_estimate_with_its_interval(cli, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    headers = [line for line in cli(*AREA).out.splitlines() if "  Interval" in line]
    assert headers
    assert not any(re.match(r"Class +(SE|Interval)", header) for header in headers)
