"""The tables and plots of a matrix. Matplotlib is imported only when a plot is drawn."""

import heapq
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import listing
from .._plain import Json
from .._render.tables import (
    MAX_MATRIX_CLASSES,
    class_table,
    matrix_table,
    overall_table,
)
from .._render.view import Rivals, Section, Table, View, amount, class_name, printable, rate
from .._results.kind import Drawing
from .._results.report import report_of
from .._results.result import Result
from .base import Tabulated
from .cells import SparseMatrix

if TYPE_CHECKING:
    from .._render.plots.by_class import Estimates
    from .._render.plots.layout import Panel

MAX_LISTED_CLASSES = 2000
"""The most classes whose matrix is in the JSON."""

# What a sheet of paper holds legibly: the side of a matrix in points, and rows of classes.
PAGE_SIDE = 560.0
PAGE_ROWS = 50
MAX_PAGE_PARTS = 4


def _tables(section: Section) -> Iterator[Table]:
    titles, data = section.titles, section.data
    classes, title = data["classes"], "Error matrix"
    note = "User's accuracy is precision. Producer's accuracy is recall, or sensitivity."
    if not section.is_of_map:
        title = "Confusion matrix"
        titles = {**titles, "users_accuracy": "Precision", "producers_accuracy": "Recall"}
        note = "Precision is user's accuracy. Recall is producer's accuracy, or sensitivity."
    if section.on_page and section.is_of_masks:
        titles = {**titles, "f1": "Dice"}
    if len(classes) <= MAX_MATRIX_CLASSES:
        yield matrix_table(section, title, data["matrix"], amount, rate)
    yield overall_table(section)
    keys = ["users_accuracy", "producers_accuracy", "specificity", "f1", "iou"]
    sizes, figures = {"support": "True", "predicted": "Predicted"}, {k: titles[k] for k in keys}
    shown = _shown_classes(data)
    if left_out := len(classes) - len(shown):
        note += f" These are the largest classes. The JSON has the other {left_out:,} that occur."
    yield class_table("Classes", "Class", data, sizes, figures, shown=shown)._replace(note=note)
    if "confusions" in data:
        yield _largest_confusions(data)


def _shown_classes(data: Json) -> Sequence[int]:
    """The positions of all of a report's classes or, of very many, those of the largest."""
    classes = data["classes"]
    if "absent_classes" not in data:
        return range(len(classes))
    return heapq.nlargest(PAGE_ROWS, range(len(classes)), key=lambda i: classes[i]["support"])


def _largest_confusions(data: Json) -> Table:
    classes = data["classes"]
    rows = []
    for i, j, n in data["confusions"]:
        pair = f"{class_name(classes[i])} as {class_name(classes[j])}"
        rows.append([pair, amount(n), rate(n / classes[i]["support"])])
    place = "the JSON and CSV formats" if len(classes) <= MAX_LISTED_CLASSES else "a saved result"
    note = f"The whole matrix of {len(classes):,} classes is in {place}."
    header = ["True as predicted", "Samples", "Of its class"]
    return Table("Largest confusions", header, rows, 0, note)


def _facts(data: Json) -> Iterator[tuple[str, str]]:
    if (absent := data.get("absent_classes")) is not None:
        yield "Classes", f"{len(data['labels']):,} occur, of {len(data['labels']) + absent:,}"
    if background := data.get("background"):
        yield "Background", printable(f"{listing(background)}, which no average takes in")


VIEW = View(
    heading="Classification accuracy",
    headlines=("accuracy", "kappa", "balanced_accuracy", "mcc"),
    tables=_tables,
    facts=_facts,
    rivals=Rivals("pred", "Prediction", "accuracy", "McNemar's exact test"),
    group_figures=("accuracy", "kappa", "kappa_linear", "kappa_quadratic", "balanced_accuracy"),
    mask_figures={"macro.iou": "Mean IoU", "macro.f1": "Mean Dice"},
)


def matrix(result: Tabulated, drawing: Drawing) -> list["Panel"]:
    """The cells as they were counted."""
    unit = "Samples" if result._basis == "counts" else "Weight"
    return shaded(result, drawing, "Confusion matrix", unit, result._cells)


def normalized(result: Tabulated, drawing: Drawing) -> list["Panel"]:
    """The cells as shares of their true class."""
    line = "row" if report_of(result).rows == "true" else "column"
    title, unit = f"Confusion matrix, by {line}", "Share of the true class"
    return shaded(result, drawing, title, unit, result._cells, shares=True, by_row=True)


def shaded(
    result: Result,
    drawing: Drawing,
    title: str,
    unit: str,
    cells: SparseMatrix | Array,
    **shading: bool,
) -> list["Panel"]:
    """A matrix over a result's classes, unless these are too many to draw."""
    from .._render.plots.by_class import Matrix, matrix_panel

    report = report_of(result)
    if "absent_classes" in report.figures:
        return []
    names = list(map(class_name, report.figures["classes"]))
    _, i, j, masses = cells if isinstance(cells, SparseMatrix) else SparseMatrix.of(cells, ())
    shown = Matrix(title, unit, names, i, j, masses, turned=report.rows == "pred", **shading)
    return [matrix_panel(shown, PAGE_SIDE) if drawing.on_page else matrix_panel(shown)]


def accuracy(result: Result, drawing: Drawing) -> list["Panel"]:
    """Each class's user's and producer's accuracy."""
    titles = "Precision", "Recall"
    if report_of(result).is_of_map:
        titles = "User's (precision)", "Producer's (recall)"
    metrics = dict(zip(titles, ("users_accuracy", "producers_accuracy"), strict=True))
    return _side_by_side(result, drawing, "Accuracy", metrics)


def overlap(result: Result, drawing: Drawing) -> list["Panel"]:
    """Each class's IoU and Dice."""
    return _side_by_side(result, drawing, "Overlap", {"IoU": "iou", "Dice": "f1"})


def _side_by_side(
    result: Result, drawing: Drawing, noun: str, metrics: dict[str, str]
) -> list["Panel"]:
    from .._render.plots.by_class import pair_panel

    return [
        pair_panel(noun, names, {t: estimates(rows, name) for t, name in metrics.items()}, level)
        for names, rows, level in class_rows(result, drawing)
    ]


def class_rows(
    result: Result, drawing: Drawing
) -> Iterator[tuple[list[str], list[Json], float | None]]:
    """The names, figures and level for each panel: one, unless it is too tall for a page."""
    data = report_of(result).figures
    intervals, classes = data.get("intervals", {}), data["classes"]
    entries = [classes[i] | intervals.get("classes", classes)[i] for i in _shown_classes(data)]
    parts = math.ceil(len(entries) / PAGE_ROWS)
    if not (drawing.on_page and 1 < parts <= MAX_PAGE_PARTS):
        parts = 1
    height = math.ceil(len(entries) / parts)
    for part in range(parts):
        rows = entries[part * height : (part + 1) * height]
        yield list(map(class_name, rows)), rows, (intervals or data).get("level")


def estimates(rows: list[Json], metric: str) -> "Estimates":
    """One metric of some classes, with the ends of its intervals where it has any."""
    from .._render.plots.by_class import Estimates

    figures = [e[metric] if isinstance(e[metric], dict) else {"value": e[metric]} for e in rows]
    return Estimates(*(np.array([f.get(key) for f in figures], float) for key in Estimates._fields))
