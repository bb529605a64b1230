"""Takes plain arrays out of a result, and hands them to the plots and the page.

Matplotlib is optional, so whatever needs it is imported where it is used.
"""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ._errors import MissingExtraError, check_choice, collect_warnings, require_extra
from ._render.words import class_name, input_name, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

    from ._render.html import Picture
    from ._render.plots.by_class import Estimates
    from ._render.plots.curves import Curve
    from ._render.plots.layout import Panel

PLOT_SUFFIXES = (".png", ".svg", ".pdf")

KINDS = {
    "confusion": ("matrix", "normalized", "accuracy"),
    "area": ("area", "accuracy", "matrix"),
    "roc": ("roc", "pr", "cap", "thresholds"),
    "roc_sketch": ("roc",),
    "multiclass_roc": ("roc", "pr", "cap"),
}
_IN_A_FILE = KINDS | {"confusion": ("matrix", "accuracy"), "area": ("area", "accuracy")}

# Points are 2 / MAX_POINTS apart in TPR + FPR, which is under a pixel on either axis.
MAX_POINTS = 4000
MIN_POINTS = 400
"""For each of a crowd of curves, which share a budget so that a drawing stays small."""
PROBES = 300
# What a sheet of paper holds legibly: the side of a matrix in points, and rows of classes.
PAGE_SIDE = 560.0
PAGE_ROWS = 50
MAX_PAGE_PARTS = 4


def plot(result: Any, kind: str, ax: "Axes | None", label: str | None = None) -> "Axes":
    """Draw one of a result's plots, on a new figure unless `ax` is given."""
    check_choice("kind", kind, KINDS[result._kind])
    require_extra("plot")
    from ._render.plots.output import show

    return show(_panels(result, kind, label)[0], ax)


def write_plot(result: Any, path: Path) -> None:
    """Write a result's main plots as one figure, in the format that the suffix names."""
    check_choice("suffix", path.suffix.lower(), PLOT_SUFFIXES)
    require_extra("plot")
    from ._render.plots.output import write

    panels = [_panels(result, kind)[0] for kind in _IN_A_FILE[result._kind]]
    if (companion := result._notes.companion) is not None:
        panels += [_panels(companion, kind)[0] for kind in ("roc", "cap")]
    write(panels, path)


def page(result: Any) -> str:
    """A result as one HTML page, with its plots if Matplotlib is installed."""
    from ._render.html import as_page

    data = result._quiet_dict()
    try:
        require_extra("plot")
    except MissingExtraError as error:
        return as_page(data, {}, str(error))
    parts = [part for part in (result, result._notes.companion) if part is not None]
    return as_page(data, {part._kind: _pictures(part) for part in parts})


def _pictures(result: Any) -> list["Picture"]:
    from ._render.html import Picture
    from ._render.plots.output import inline_svg

    panels = [p for kind in KINDS[result._kind] for p in _panels(result, kind, on_page=True)]
    return [Picture(p.title, inline_svg(p, f"{result._kind}{i}")) for i, p in enumerate(panels)]


def _panels(
    result: Any, kind: str, label: str | None = None, *, on_page: bool = False
) -> list["Panel"]:
    """One plot: a single panel, unless it is too tall for a page."""
    with collect_warnings():  # the plot itself shows what is undefined
        if result._kind not in ("confusion", "area"):
            return [_curves(result, kind, None if label is None else printable(label))]
        data = result.to_dict()
        if kind in ("matrix", "normalized"):
            return [_matrix(result, data, kind, on_page)]
        classes = len(data["classes"])
        parts = math.ceil(classes / PAGE_ROWS)
        if not (on_page and 1 < parts <= MAX_PAGE_PARTS):
            return [_by_class(data, kind, slice(None))]
        rows = math.ceil(classes / parts)
        return [_by_class(data, kind, slice(i, i + rows)) for i in range(0, classes, rows)]


def _matrix(result: Any, data: dict[str, Any], kind: str, on_page: bool) -> "Panel":
    from ._render.plots.matrix import Matrix, panel

    names = list(map(class_name, data["classes"]))
    if result._kind == "area":
        cells = result.confusion.matrix
        matrix = Matrix("Estimated error matrix", "Share of the area", names, cells, shares=True)
    elif kind == "normalized":
        title, unit = "Confusion matrix, by row", "Share of the true class"
        matrix = Matrix(title, unit, names, result.matrix, shares=True, by_row=True)
    else:
        unit = "Samples" if result._basis == "counts" else "Weight"
        matrix = Matrix("Confusion matrix", unit, names, result.matrix)
    return panel(matrix, PAGE_SIDE) if on_page else panel(matrix)


def _by_class(data: dict[str, Any], kind: str, rows: slice) -> "Panel":
    from ._render.plots.by_class import accuracy_panel, area_panel

    intervals, classes = data.get("intervals", {}), data["classes"]
    names, level = list(map(class_name, classes[rows])), (intervals or data).get("level")
    entries = [a | b for a, b in zip(classes, intervals.get("classes", classes), strict=True)][rows]
    if kind == "area":
        units = data.get("source", {}).get("units")
        return area_panel(names, _estimates(entries, "area"), level, units and printable(units))
    users, producers = (_estimates(entries, f"{side}_accuracy") for side in ("users", "producers"))
    return accuracy_panel(names, users, producers, level)


def _estimates(entries: list[dict[str, Any]], metric: str) -> "Estimates":
    from ._render.plots.by_class import Estimates

    figures = [e[metric] if isinstance(e[metric], dict) else {"value": e[metric]} for e in entries]
    return Estimates(*(np.array([f.get(key) for f in figures], float) for key in Estimates._fields))


def _curves(result: Any, kind: str, label: str | None) -> "Panel":
    from ._render.plots.curves import panel, thresholds_panel

    # The names of inputs are only ever in a report, and `to_dict` would sweep all scores again.
    report = result._notes.report or {}
    if kind == "thresholds":
        # Challengers are left out, as each score has units of its own.
        return thresholds_panel(label, input_name(report, "score"), *_by_threshold(result))
    if result._kind == "multiclass_roc":
        names = map(class_name, report.get("classes") or [{"label": key} for key in result])
        prefix = f"{label}: " if label else ""
        scores = [(prefix + name, result[key]) for name, key in zip(names, result, strict=True)]
    else:
        scores = [(label or input_name(report, "score") or "", result)]
        scores += [(printable(name), roc) for name, roc in result._notes.challengers.items()]
    points = min(max(10 * MAX_POINTS // (len(scores) or 1), MIN_POINTS), MAX_POINTS)
    return panel(kind, [_curve(name, roc, kind, points) for name, roc in scores])


def _by_threshold(roc: Any) -> "NDArray[np.float64]":
    """Rows of thresholds, precision and recall, in flagging order."""
    from ._render.plots.curves import MAX_THRESHOLD

    curve = roc.pr_curve(max_points=MAX_POINTS)
    points = np.array([curve.thresholds[1:], curve.precision[1:], curve.recall[1:]], np.float64)
    thresholds, precision, recall = points
    finite = thresholds[np.abs(thresholds) < MAX_THRESHOLD]
    if roc.n < MAX_POINTS or finite.size < 2 or not recall[-1] > 0:
        return points
    # Thinning keeps the peak at each rare positive, but not the fall in precision after it. Where
    # that could show, exact values are read at evenly spaced thresholds too.
    lowest = precision[1:] * recall[:-1] / np.where(recall[1:], recall[1:], 1)
    sign = 1 if finite[0] < finite[-1] else -1
    probes = np.linspace(finite[0], finite[-1], PROBES)[1:-1]
    gaps = np.searchsorted(sign * thresholds, sign * probes).clip(1, lowest.size) - 1
    needed = precision[gaps] - lowest[gaps] > 0.005
    matrices = [roc.at(threshold=threshold) for threshold in probes[needed]]
    read = [[getattr(m, metric)(True) for m in matrices] for metric in ("precision", "recall")]
    return np.insert(points, gaps[needed] + 1, [probes[needed], *read], axis=1)


def _curve(name: str, roc: Any, kind: str, points: int) -> "Curve":
    from ._render.plots.curves import Curve

    if kind == "roc":
        curve = roc.curve(max_points=points)
        return Curve(name, curve.fpr, curve.tpr, roc.auc())
    positives, negatives = roc._ranking.positives, roc._ranking.negatives  # by weight
    prevalence = float(positives / (positives + negatives)) if positives else math.nan
    if kind == "pr":
        precision, recall, _ = roc.pr_curve(max_points=points)
        return Curve(name, recall, precision, roc.average_precision(), prevalence)
    flagged, captured, _ = roc.cap_curve(max_points=points)
    return Curve(name, flagged, captured, roc.accuracy_ratio(), prevalence, roc.captured(0.5))
