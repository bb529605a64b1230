"""The curves of a result, for plots and for a file. Matplotlib is imported only to draw."""

import csv
import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .._core.kind import Drawing
from .._core.report import Report
from .._core.result import job_report
from .._render.words import class_name, input_name
from . import curves
from .base import Ranked
from .multiclass import MulticlassRoc
from .result import Roc
from .sketch import RocSketch

if TYPE_CHECKING:
    from .._render.plots.curves import Curve
    from .._render.plots.layout import Panel

# Points are 2 / MAX_POINTS apart in TPR + FPR, which is under a pixel on either axis.
MAX_POINTS = 4000
MIN_POINTS = 400
"""For each of a crowd of curves, which share a budget so that a drawing stays small."""
PROBES = 300


def with_challengers(kind: str, result: Roc | RocSketch, drawing: Drawing) -> list["Panel"]:
    """A score's curve of one kind, and those of the scores that it was compared with."""
    report = job_report(result)
    scores = [(drawing.label or _score_name(report) or "", result)]
    for rival in report.challengers if report else ():
        assert isinstance(rival.result, Roc)
        scores.append((_score_name(rival) or "", rival.result))
    return [_panel(kind, scores)]


def by_class(kind: str, result: MulticlassRoc, drawing: Drawing) -> list["Panel"]:
    """Each class's curve of one kind."""
    prefix = f"{drawing.label}: " if drawing.label else ""
    return [_panel(kind, [(prefix + class_name({"label": key}), result[key]) for key in result])]


def thresholds(result: Roc, drawing: Drawing) -> list["Panel"]:
    """Precision and recall by threshold. Challengers are left out, as each has its own units."""
    from .._render.plots.curves import thresholds_panel

    name = _score_name(job_report(result))
    return [thresholds_panel(drawing.label, name, *_by_threshold(result))]


def _score_name(report: Report | None) -> str | None:
    """Only a job names its inputs, and making a report would sweep all scores again."""
    return input_name(report.to_dict(brief=True), "score") if report else None


def _panel(kind: str, scores: list[tuple[str, Roc | RocSketch]]) -> "Panel":
    from .._render.plots.curves import panel

    points = min(max(10 * MAX_POINTS // (len(scores) or 1), MIN_POINTS), MAX_POINTS)
    return panel(kind, [_curve(name, roc, kind, points) for name, roc in scores])


def _by_threshold(roc: Roc) -> NDArray[np.float64]:
    """Rows of thresholds, precision and recall, in flagging order."""
    from .._render.plots.curves import MAX_THRESHOLD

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


def _curve(name: str, roc: Roc | RocSketch, kind: str, points: int) -> "Curve":
    from .._render.plots.curves import Curve

    if kind == "roc" or isinstance(roc, RocSketch):
        curve = roc.curve(max_points=points)
        return Curve(name, curve.fpr, curve.tpr, roc.auc())
    positives, negatives = roc._sweep.positives, roc._sweep.negatives  # by weight
    prevalence = float(positives / (positives + negatives)) if positives else math.nan
    if kind == "pr":
        precision, recall, _ = roc.pr_curve(max_points=points)
        return Curve(name, recall, precision, roc.average_precision(), prevalence)
    flagged, captured, _ = roc.cap_curve(max_points=points)
    return Curve(name, flagged, captured, roc.accuracy_ratio(), prevalence, roc.captured(0.5))


def write_points(result: Ranked, path: Path) -> None:
    """Every point of the curves as CSV, a stretch at a time."""
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["threshold", "fpr", "tpr", "precision", "flagged", "tp", "fp"])
        sweep = result._sweep
        for part in curves.path_parts(sweep):
            roc = part.roc(sweep)
            columns = (
                result._thresholds(roc.thresholds),
                roc.fpr,
                roc.tpr,
                part.pr(sweep).precision,
                roc.flagged,
                part.tp,
                part.fp,
            )
            writer.writerows(zip(*(column.tolist() for column in columns), strict=True))
