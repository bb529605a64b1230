"""The page and the notebook view hold every table, escape everything, and fetch nothing."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._render.tables import tables
from fastmetrics._results import plotting
from fastmetrics._results.report import report_of, with_report
from fastmetrics._results.result import kind_of

NAMES = ["$x^$ and $5", "</svg><script>1</script>", "_a &amp; b", "Хвойный лес", "常緑広葉樹林"]
FILE = '"><img src=x>.tif'
TRUTH = np.repeat(NAMES, 6)
PRED = np.roll(TRUTH, 2)
SCORES = np.random.default_rng(0).random((TRUTH.size, len(NAMES)))
RESULTS = {
    "confusion": lambda: fm.confusion(TRUTH, PRED),
    "area": lambda: fm.stratified(TRUTH, PRED, dict.fromkeys(NAMES, 100)),
    "roc": lambda: fm.roc(TRUTH, SCORES[:, 0], pos_label=NAMES[1], one_vs_rest=True),
    "roc_sketch": lambda: fm.roc_sketch(TRUTH == PRED, SCORES[:, 0]),
    "multiclass_roc": lambda: fm.multiclass_roc(TRUTH, SCORES, labels=NAMES),
}


class Document(HTMLParser):
    """The tags, the attributes, and each piece of text with the tag that opened before it."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.pieces = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        if not (tag == "span" and self.tags[-1] == "th"):
            self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        if data.strip():
            self.pieces.append((self.tags[-1], data.strip()))

    def text_in(self, *tags):
        return [text for tag, text in self.pieces if tag in tags]


def page(result, **added):
    return plotting.page(replace(report_of(result), **added))


@pytest.fixture(scope="module")
def report():
    result = RESULTS["confusion"]()
    added = {
        "source": {"true": {"file": FILE}},
        "warnings": ["<i>few</i> samples"],
        "verdicts": [
            {"rule": "kappa>=0.9", "value": 0.5, "passed": False},
            {"rule": "n<100", "value": 30, "passed": True},
        ],
    }
    return page(result, **added)


def assert_shows_the_report(document):
    assert not {"script", "img", "i"} & set(document.tags)
    assert set(NAMES) <= set(document.text_in("th"))
    assert set(NAMES) <= set(document.text_in("text"))  # inside the plots
    assert document.tags.count("svg") == 3
    assert {FILE, f"fastmetrics {fm.__version__}"} <= set(document.text_in("dd"))
    assert "<i>few</i> samples" in document.text_in("li")
    assert document.text_in("strong") == ["Failed: 1 of 2 requirements"]
    assert document.text_in("code") == ["kappa>=0.9", ": the value is 0.500000"]
    assert document.tags.index("strong") < document.tags.index("svg")


def test_users_text_stays_text(report):
    assert_shows_the_report(Document(report))


def test_the_page_refers_to_nothing_outside_itself(report):
    document = Document(report)
    ids = [value for name, value in document.attributes if name == "id"]
    assert len(ids) == len(set(ids))
    links = [value for name, value in document.attributes if name.endswith(("href", "src"))]
    links += re.findall(r"url\((.*?)\)", report)
    assert links
    assert all(link.startswith("data:image/png") or link[1:] in ids for link in links)
    assert "@import" not in report


@pytest.mark.slow
def test_a_browser_sees_the_same(report, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    path = tmp_path / "report.html"
    path.write_text(report, encoding="utf-8")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        f"--user-data-dir={tmp_path / 'profile'}",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
    ]
    command = [browser, *flags, "--dump-dom", path.as_uri()]
    run = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=60)
    assert_shows_the_report(Document(run.stdout))


@pytest.mark.slow
@pytest.mark.parametrize("kind", RESULTS)
def test_every_table_and_plot_is_there(kind):
    result = RESULTS[kind]()
    (section,) = report_of(result).sections()

    def cells_of(section):
        return [c for t in tables(section) for row in [t.header, *t.rows] for c in row if c]

    cells = cells_of(section)
    before = dict(matplotlib.rcParams)
    document = Document(page(result))
    assert dict(matplotlib.rcParams) == before
    on_page = cells_of(section._replace(on_page=True))
    assert " ".join(document.text_in("th", "td", "small")) == " ".join(on_page)
    plots = kind_of(result).plots.keys() - {"reliability", "overlap"}
    assert document.tags.count("svg") == len(plots)
    headline = document.text_in("b")[0]
    assert headline in cells or float(headline) == round(result.accuracy().value, 2)
    assert Document(result._repr_html_()).text_in("th", "td") == cells


def test_intervals_are_beside_their_figures():
    result = RESULTS["multiclass_roc"]()
    estimate = {"auc": {"value": 0.5, "se": 0.1, "low": 0.3, "high": 0.7}}
    figures = result.to_dict() | {"intervals": {"level": 0.9, "classes": [estimate] * len(NAMES)}}
    document = Document(
        with_report(result, replace(report_of(result), figures=figures))._repr_html_()
    )
    first = document.pieces.index(("small", "(0.3000 to 0.7000)"))
    assert document.pieces[first - 1] == ("td", "0.5000")


def test_a_companion_roc_follows_the_matrix():
    matrix, ranking = RESULTS["confusion"](), RESULTS["roc"]()
    result = with_report(matrix, replace(report_of(matrix), companion=report_of(ranking)))
    document = Document(page(result))
    assert document.text_in("h1") == ["Classification accuracy", "Ranking by score"]
    assert document.tags.count("svg") == 7
    assert f"{ranking.auc():.4f}" in Document(result._repr_html_()).text_in("td")


@pytest.mark.slow
def test_a_long_list_of_classes_is_split_for_paper():
    names = [f"class {i:02}" for i in range(60)]
    document = Document(page(fm.confusion(names, names)))
    assert document.text_in("text").count("Accuracy by class") == 2
    assert document.text_in("text").count(names[-1]) == 5  # and on both axes of two matrices


def test_an_undefined_result_has_a_page():
    assert Document(page(fm.roc([0, 0], [1, 2]))).text_in("b") == ["undefined"] * 4


def test_without_matplotlib_the_page_says_how_to_add_plots(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = RESULTS["confusion"]()
    document = Document(page(result))
    assert "svg" not in document.tags
    assert "table" in document.tags
    assert any("no plots" in text and "[plot]" in text for text in document.text_in("p"))
    with pytest.raises(ImportError, match="plot extra"):
        result.plot()


def test_the_notebook_view_keeps_to_itself_and_to_the_theme():
    document = Document(RESULTS["confusion"]()._repr_html_())
    assert not {"html", "body", "script"} & set(document.tags)
    (css,) = document.text_in("style")
    selectors = [
        part.strip() for rule in re.findall(r"([^{}]+)\{", css) for part in rule.split(",")
    ]
    assert all(selector.startswith(".fastmetrics ") for selector in selectors)
    assert set(re.findall(r"\bcolor: (\w+|#)", css)) == {"inherit"}
    assert set(re.findall(r"background: (\w+|#)", css)) == {"none", "rgba"}
