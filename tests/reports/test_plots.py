"""Plots hold the result's own numbers, and their lettering is literal and legible."""

import itertools
import subprocess
import sys
import warnings
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import font_manager, pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import fastmetrics as fm
from fastmetrics._results.plotting import PLOT_SUFFIXES, write_plot
from fastmetrics._results.report import report_of
from fastmetrics._results.result import kind_of
from fastmetrics._roc.view import MAX_POINTS

matplotlib.use("agg")

AWKWARD = ["$x^$ and $5", "<b>&amp;</b>", "_hidden", "Хвойный лес"]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def scored(n=500, prevalence=0.3, shift=1.0, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.random(n) < prevalence
    return truth, rng.normal(size=n) + shift * truth


def classified(names, each=20):
    rng = np.random.default_rng(1)
    truth = np.repeat(names, each)
    return truth, np.where(rng.random(truth.size) < 0.7, truth, rng.permutation(truth))


def class_scored(names):
    truth = np.repeat(np.arange(len(names)), 8)
    scores = np.random.default_rng(2).normal(size=(truth.size, len(names)))
    scores[np.arange(truth.size), truth] += 1
    return fm.multiclass_roc(np.array(names)[truth], scores, labels=names)


def estimated(names):
    return fm.stratified(*classified(names), {name: 1000 * i for i, name in enumerate(names, 1)})


def long_names(count):
    return [f"{i:03} Temperate broadleaf and mixed forest" for i in range(count)]


def line(ax, start):
    (found,) = (line for line in ax.lines if line.get_label().startswith(start))
    return found.get_xydata().T


def texts(artists):
    return [" ".join(artist.get_text().split("\n")) for artist in artists]


def legend(ax):
    return texts(ax.get_legend().get_texts())


def assert_all_inside(ax):
    ax.figure.canvas.draw()
    box = ax.get_tightbbox()
    assert ax.figure.bbox.contains(*box.min)
    assert ax.figure.bbox.contains(*box.max)


def assert_apart(axis):
    labels = axis.get_ticklabels()
    if labels[0].get_rotation() == 45:  # slanted boxes overlap even where their text does not
        first, second = axis.axes.transData.transform([(x, 0) for x in axis.get_ticklocs()[:2]])
        for label in labels:
            label.set_rotation(0)
            assert label.get_window_extent().height < (second - first)[0] * np.sin(np.pi / 4)
    else:
        boxes = [label.get_window_extent() for label in labels]
        assert not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))


def test_the_matrix_has_the_truth_in_rows():
    ax = fm.Confusion.from_matrix([[5, 1200], [0, 7]], ["no", "yes"], rows="true").plot()
    assert_array_equal(ax.images[0].get_array(), [[5, 1200], [0, 7]])
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells == {(0, 0): "5", (1, 0): "1,200", (0, 1): "0", (1, 1): "7"}
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("True class", "Predicted class")
    assert texts(ax.get_yticklabels()) == texts(ax.get_xticklabels()) == ["no", "yes"]
    assert ax.yaxis_inverted()


def test_normalized_rows_never_round_a_few_to_none():
    matrix = [[99_999, 1, 0], [1, 3, 0], [0, 0, 0]]
    ax = fm.Confusion.from_matrix(matrix, rows="true").plot("normalized")
    assert_allclose(ax.images[0].get_array()[1], [0.25, 0.75, 0])
    assert texts(ax.texts) == [">99.9%", "<0.1%", "0%", "25.0%", "75.0%", "0%", "–", "–", "–"]


def test_a_lone_error_shows_among_more_classes_than_pixels():
    matrix = np.eye(1201, dtype=int)
    matrix[1200, 4] = 9
    ax = fm.Confusion.from_matrix(matrix, rows="true").plot(ax=Figure().add_subplot())
    assert ax.images[0].get_array()[400, 1] == 9
    assert "is named" in ax.get_xlabel()


def test_accuracy_by_class():
    result = fm.confusion(*classified(list("abc")))
    users, producers = result.plot("accuracy").lines
    assert_array_equal(users.get_xdata(), result.users_accuracy())
    assert_array_equal(producers.get_xdata(), result.producers_accuracy())


def test_estimates_have_their_intervals():
    result = estimated(list("abc"))
    ax = result.plot()
    areas = np.array([result.area(label) for label in "abc"])
    assert_allclose([bar.get_width() for bar in ax.patches], areas[:, 0])
    assert_allclose(np.array(ax.collections[0].get_segments())[..., 0], areas[:, 2:])
    assert "95%" in ax.get_xlabel()
    users = result.plot("accuracy").collections[0].get_segments()
    assert_allclose(np.array(users)[..., 0], [result.users_accuracy(label)[2:] for label in "abc"])
    assert_allclose(result.plot("matrix").images[0].get_array(), result.confusion.matrix)


def test_curves_are_the_results_own():
    truth, score = scored()
    result = fm.roc(truth, score)
    assert_array_equal(line(result.plot(), f"AUC {result.auc():.3f}"), result.curve()[:2])
    precision, recall, thresholds = result.pr_curve()
    ax = result.plot("pr")
    assert_array_equal(line(ax, f"AP {result.average_precision():.3f}"), [recall, precision])
    assert_allclose(line(ax, "Random")[1], truth.mean())
    ax = result.plot("thresholds")
    assert_array_equal(line(ax, "Recall"), [thresholds[1:], recall[1:]])
    assert line(ax, "F1")[1, 99] == pytest.approx(result.at(threshold=thresholds[100]).f1(True))
    sketch = fm.roc_sketch(truth, score)
    assert_array_equal(line(sketch.plot(), "AUC"), sketch.curve()[:2])


def test_the_cap_has_its_readings_by_weight():
    truth, score = scored()
    weights = 1.0 + truth
    result = fm.roc(truth, score, sample_weight=weights)
    ax = result.plot("cap")
    assert_array_equal(line(ax, "AR"), result.cap_curve()[:2])
    assert_allclose(line(ax, "Perfect"), [[0, np.average(truth, weights=weights), 1], [0, 1, 1]])
    assert f"{result.captured(0.5):.1%} at 50%" in legend(ax)[0]
    assert [[0.5, result.captured(0.5)]] in [drawn.get_xydata().tolist() for drawn in ax.lines]


def test_thinning_keeps_every_rare_positive():
    result = fm.roc(*scored(300_000, 1e-4, 3.5))
    fpr, tpr = line(result.plot(), "AUC")
    assert fpr.size <= MAX_POINTS
    whole = result.curve()
    rises = np.flatnonzero(np.diff(whole.tpr)) + 1
    assert set(zip(whole.fpr[rises], whole.tpr[rises], strict=True)) <= set(
        zip(fpr, tpr, strict=True)
    )
    recall, precision = line(result.plot("pr"), "AP")
    assert np.diff(recall) @ precision[1:] == pytest.approx(result.average_precision())


@pytest.mark.parametrize("sign", [1, -1])
def test_precision_falls_between_rare_positives(sign):
    score = np.append(np.zeros(200_000), np.arange(1.0, 61)) + np.arange(200_060) * 1e-9
    truth = np.isin(np.arange(score.size), [score.size - 1, score.size - 60])
    result = fm.roc(truth, sign * score, lower_is_positive=sign < 0)
    thresholds, precision = line(result.plot("thresholds"), "Precision")
    assert (np.diff(sign * thresholds) <= 0).all()
    assert precision[sign * thresholds > 30.5][-1] == pytest.approx(1 / 30)


@pytest.mark.parametrize(("kind", "references"), [("roc", 1), ("pr", 1), ("cap", 2)])
def test_an_overlay_repeats_no_reference(kind, references):
    truth, score = scored()
    ax = fm.roc(truth, score).plot(kind, label="old")
    ax.plot([0, 1], [1, 1], label="target")
    assert fm.roc(truth, score + truth).plot(kind, ax, label="new") is ax
    assert [name.split()[0] for name in legend(ax)[:3]] == ["old", "new", "target"]
    assert len(legend(ax)) == 3 + references
    assert [drawn.get_label() for drawn in ax.lines].count("Random") == 1
    assert len({handle.get_color() for handle in ax.get_legend().legend_handles[:2]}) == 2
    assert len(pyplot.get_fignums()) == 1


def test_of_many_curves_the_best_and_worst_are_named():
    result = class_scored(long_names(150))
    ax = result.plot()
    ranked = sorted(result, key=lambda label: -result[label].auc())
    assert [name.split(" (")[0] for name in legend(ax)[:5]] == ranked[:2] + ranked[-3:]
    assert legend(ax)[5:] == ["145 others", "Random"]
    assert len(ax.lines) == 151
    assert_all_inside(ax)
    assert not ax.get_legend().get_window_extent().overlaps(ax.xaxis.get_tightbbox())


@pytest.mark.slow
@pytest.mark.parametrize("count", [2, 7, 150])
@pytest.mark.parametrize("kind", ["matrix", "accuracy", "area"])
def test_every_class_is_named_and_nothing_collides(kind, count):
    names = long_names(count)
    ax = (estimated(names) if kind == "area" else fm.confusion(*classified(names))).plot(kind)
    assert texts(ax.get_yticklabels()) == names
    assert_all_inside(ax)
    assert_apart(ax.yaxis)
    assert_apart(ax.xaxis)


def test_small_axes_name_fewer_classes():
    ax = fm.confusion(*classified(long_names(150))).plot(ax=pyplot.subplots()[1])
    assert 20 < len(ax.get_yticklabels()) < 150
    assert_apart(ax.yaxis)
    assert_apart(ax.xaxis)


def test_names_are_drawn_as_written():
    ax = fm.confusion(*classified(AWKWARD)).plot()
    assert texts(ax.get_yticklabels()) == AWKWARD
    assert_all_inside(ax)  # drawing would raise if "$x^$" were read as mathematics
    ax = class_scored(AWKWARD).plot()
    assert [name.split(" (")[0] for name in legend(ax)[:4]] == AWKWARD
    assert_all_inside(ax)


def test_an_installed_font_draws_japanese():
    if not any("CJK" in font.name for font in font_manager.fontManager.ttflist):
        pytest.skip("no CJK font is installed")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        assert_all_inside(fm.confusion(*classified(["森林", "みず"])).plot())
        assert_all_inside(fm.roc(*scored()).plot(label="モデル"))


NOTHING = np.array([], int)
EDGES = {
    "no classes": lambda: fm.confusion(NOTHING, NOTHING),
    "no samples": lambda: fm.confusion(NOTHING, NOTHING, labels=[0, 1]),
    "one class": lambda: fm.confusion([1, 1], [1, 1]),
    "no scores": lambda: fm.roc(NOTHING, NOTHING),
    "no positives": lambda: fm.roc([0, 0], [0.1, 0.2]),
    "no negatives": lambda: fm.roc([1, 1], [0.1, 0.1]),
    "extremes": lambda: fm.roc([0, 1, 0, 1, 1], [-np.inf, -1.7e308, 0.5, 1.7e308, np.inf]),
    "huge integers": lambda: fm.roc([0, 1, 1], [1, 2**62, 2**63 - 1]),
    "empty sketch": lambda: fm.roc_sketch(NOTHING, NOTHING),
    "absent class": lambda: fm.multiclass_roc([0, 1], np.eye(3)[:2], labels=[0, 1, 2]),
    "lone samples": lambda: fm.stratified([0, 2], [0, 1], {0: 5, 1: 3}),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", EDGES)
def test_undefined_and_extreme_results_draw(name):
    result = EDGES[name]()
    no_probabilities = {"reliability"} if name in ("extremes", "huge integers") else set()
    for kind in kind_of(result).plots.keys() - no_probabilities:
        assert_all_inside(result.plot(kind))
        if isinstance(result, fm.Confusion | fm.Roc | fm.MulticlassRoc) and result.n < 100:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                assert_all_inside(result.plot(kind, intervals=True))


def test_an_undefined_curve_says_so():
    assert legend(EDGES["no positives"]().plot())[0] == "AUC undefined"
    assert "infinities left out" in EDGES["extremes"]().plot("thresholds").get_xlabel()


def test_an_unknown_kind_lists_the_known():
    with pytest.raises(fm.InputError, match="`kind` is 'pr'; choose from 'roc'"):
        fm.roc_sketch(*scored()).plot("pr")
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("suffix", PLOT_SUFFIXES)
def test_files_are_in_the_suffixs_format(tmp_path, suffix):
    before = dict(matplotlib.rcParams)
    path = tmp_path / f"plot{suffix.upper()}"
    write_plot(report_of(fm.confusion(*classified(AWKWARD))), path)
    start = {".png": b"\x89PNG", ".svg": b"<?xml", ".pdf": b"%PDF"}[suffix]
    assert path.read_bytes().startswith(start)
    assert dict(matplotlib.rcParams) == before


def test_a_file_overlays_challengers(tmp_path):
    truth, score = scored()
    result = fm.roc(truth, score)
    first, second = (
        replace(report_of(roc), source={"score": {"column": name}})
        for roc, name in ((result, "_first"), (fm.roc(truth, -score), "$second$"))
    )
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        write_plot(replace(first, challengers=[second]), tmp_path / "a.svg")
    drawn = [text.strip() for text in ElementTree.parse(tmp_path / "a.svg").getroot().itertext()]
    assert f"_first (AUC {result.auc():.3f})" in drawn
    assert f"$second$ (AUC {1 - result.auc():.3f})" in drawn


def test_nothing_loads_before_it_is_needed(tmp_path):
    script = """
import pathlib, sys, fastmetrics, fastmetrics._results.plotting as figures
assert not {"matplotlib", "jinja2"} & set(sys.modules)
result = figures.Report.of(fastmetrics.Confusion.from_matrix([[1]], rows="true"))
figures.write_plot(result, pathlib.Path("a.png"))
figures.page(result)
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["roc", "pr", "cap"])
@pytest.mark.parametrize("lower", [False, True])
def test_a_band_holds_its_curve_and_narrows_with_more_samples(kind, lower):
    widths = []
    for size in 1000, 16_000:
        positive, score = scored(size)
        roc = fm.roc(positive, -score if lower else score, lower_is_positive=lower)
        ax = roc.plot(kind, intervals=True)
        (band,), curve = ax.collections, max(ax.lines, key=lambda line: len(line.get_xdata()))
        x, y = band.get_paths()[0].vertices.T
        low, high = np.unique(y[np.isclose(x, 0.4)])
        assert low < np.interp(0.4, *curve.get_xydata().T) < high
        widths.append(high - low)
    assert 3 < widths[0] / widths[1] < 5.5
    with pytest.raises(fm.InputError, match="sketch"):
        fm.roc_sketch(positive, score).plot(intervals=True)
