"""The tables, curves and bands of one score or several. Matplotlib is imported only to draw."""

import csv
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics_kernels.jit import Array

from .._inputs.dtypes import in_score_dtype
from .._plain import Json
from .._render.tables import class_table, matrix_table, note_left_out, overall_table
from .._render.view import (
    Rivals,
    Section,
    Table,
    View,
    amount,
    input_name,
    printable,
    rate,
)
from .._results.bootstrap import percentiles, spread_of
from .._results.intervals import ends_of, replicates_of
from .._results.kind import Drawing
from .._results.methods import Recipe, Trials
from .._results.metric import IntervalOptions
from .._results.report import Report, job_report
from .._results.result import Result
from . import calibration, curves
from .base import Ranked
from .intervals import of_samples
from .measures import OneRanking, one
from .replicates import Replicates

if TYPE_CHECKING:
    from .._render.plots.curves import Curve
    from .._render.plots.layout import Panel


def _roc(section: Section) -> Iterator[Table]:
    data = section.data
    yield overall_table(section)
    if "gains" in data:
        rows = [
            [
                str(row["bin"]),
                *(amount(row[key]) for key in ("size", "positives")),
                *(rate(row[key]) for key in ("rate", "captured", "lift", "cumulative_lift")),
            ]
            for row in data["gains"]
        ]
        header = ["Decile", "Size", "Positives", "Rate", "Captured", "Lift", "Cumulative lift"]
        yield Table("Deciles", header, rows)
    if best := data.get("best_threshold"):
        confusion = best["confusion"]
        title = f"Best threshold by {best['by']}: {best['shortest']}"
        side = "below" if data["lower_is_positive"] else "above"
        of_matrix = section._replace(data=confusion)
        table = matrix_table(of_matrix, title, confusion["matrix"], amount, rate)
        yield table._replace(note=f"{table.note} Scores at or {side} the threshold are flagged.")
    yield from _reliability(data, "Reliability", "Positive")


def _multiclass(section: Section) -> Iterator[Table]:
    titles, data = section.titles, section.data
    yield overall_table(section)
    figures = {key: titles[key] for key in ("auc", "average_precision", "ks")}
    title, sizes = "Each class against the rest", {"positives": "Samples"}
    yield note_left_out(section, class_table(title, "Class", data, sizes, figures))
    yield from _reliability(data, "Reliability of the top class", "Right")


def _reliability(data: Json, title: str, observed: str) -> Iterator[Table]:
    if bins := data.get("reliability"):
        rows = [[rate(b["predicted"]), rate(b["observed"]), amount(b["n"])] for b in bins]
        note = "Samples are in ten equally wide bins of score. Empty bins are left out."
        yield Table(title, ["Mean score", observed, "Samples"], rows, 0, note)


def _target(data: Json) -> Iterator[tuple[str, str]]:
    direction = "lower" if data["lower_is_positive"] else "higher"
    scores = "logits" if data.get("logits") else "scores"
    yield "Positive", f"{printable(data['pos_label'])}, at {direction} {scores}"


ROC = View(
    heading="Ranking by score",
    headlines=("auc", "average_precision", "accuracy_ratio", "ks"),
    rivals=Rivals("score", "Score", "AUC", "DeLong's paired test"),
    tables=_roc,
    facts=_target,
)
SKETCH = View(
    heading="Ranking by score (approximate)",
    headlines=("auc", "auc_low", "auc_high"),
    tables=_roc,
    facts=_target,
)
MULTICLASS = View(
    heading="Ranking by class scores",
    headlines=("auc", "hand_till"),
    tables=_multiclass,
    averaged="auc",
)


# Points are 2 / MAX_POINTS apart in TPR + FPR, which is under a pixel on either axis.
MAX_POINTS = 4000
MIN_POINTS = 400
"""For each of a crowd of curves, which share a budget so that a drawing stays small."""
PROBES = 300
BAND_PLACES = 201
BAND_THRESHOLDS = 1000
"""Each replicate's curve is read at so many scores, and is straight between them."""


class NamedScore(NamedTuple):
    """A ranking to draw, under its name in the legend."""

    name: str
    roc: Ranked
    replicates: Replicates | None = None
    """For a band."""


def with_challengers(kind: str, result: Ranked, drawing: Drawing) -> list["Panel"]:
    """A score's curve of one kind, and those of the scores that it was compared with."""
    report = job_report(result)
    name = drawing.label or _score_name(report) or ""
    scores = [NamedScore(name, result, band_replicates(result, report))]
    for rival in report.challengers if report else ():
        assert isinstance(rival.result, Ranked)
        replicates = band_replicates(rival.result, rival)
        scores.append(NamedScore(_score_name(rival) or "", rival.result, replicates))
    return [curves_panel(kind, scores, report)]


def band_replicates(result: Result, report: Report | None) -> Any:
    """The replicates for a band, if the report's intervals came from any."""
    if not (report and report.confidence and "replicates" in report.figures["intervals"]):
        return None
    return replicates_of(result, report.confidence)


def thresholds(result: Ranked, drawing: Drawing) -> list["Panel"]:
    """Precision and recall by threshold. Challengers are left out, as each has its own units."""
    from .._render.plots.curves import thresholds_panel

    name = _score_name(job_report(result))
    return [thresholds_panel(drawing.label, name, *_by_threshold(result))]


def _score_name(report: Report | None) -> str | None:
    """Only a job names its inputs, and making a report would sweep all scores again."""
    return input_name(report.to_dict(brief=True), "score") if report else None


def curves_panel(kind: str, scores: list[NamedScore], report: Report | None) -> "Panel":
    """One kind of curve for each of some scores."""
    from .._render.plots.curves import curves_panel

    points = min(max(10 * MAX_POINTS // (len(scores) or 1), MIN_POINTS), MAX_POINTS)
    options, drawn = (report and report.confidence) or IntervalOptions(), []
    for name, roc, replicates in scores:
        curve = _curve(name, roc, kind, points)
        if replicates and kind == "reliability":
            ends = _reliability_band(roc, replicates, options)
            curve = curve._replace(band=np.vstack([curve.x, ends]))
        elif replicates:
            curve = curve._replace(band=curve_band(kind, roc, replicates, options))
        drawn.append(curve)
    return curves_panel(kind, drawn, options.level)


def _by_threshold(roc: Ranked) -> NDArray[np.float64]:
    """Rows of thresholds, precision and recall, in flagging order."""
    from .._render.plots.curves import MAX_THRESHOLD

    curve = roc._path("Recall", MAX_POINTS, needs_negatives=False).pr(roc._sweep)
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
    rounded = [in_score_dtype(threshold, roc._pile.dtype) for threshold in probes[needed]]
    tp, fp = np.reshape([curves.flagged_at(roc._sweep, score) for score in rounded], (-1, 2)).T
    with np.errstate(invalid="ignore"):
        read = tp / (tp + fp), tp / float(roc._sweep.positives)
    return np.insert(points, gaps[needed] + 1, [probes[needed], *read], axis=1)


def _curve(name: str, roc: Ranked, kind: str, points: int) -> "Curve":
    from .._render.plots.curves import Curve

    sweep, ranking = roc._sweep, OneRanking(roc._sweep)
    if kind == "roc":
        curve = roc._path("The ROC curve", points).roc(sweep)
        return Curve(name, curve.fpr, curve.tpr, ranking.auc())
    if kind == "reliability":
        predicted, observed, _ = calibration.reliability(sweep, calibration.BINS)
        ece = calibration.ece(ranking).item() if predicted.size else math.nan
        return Curve(name, predicted, observed, ece)
    positives, negatives = sweep.positives, sweep.negatives  # by weight
    prevalence = float(positives / (positives + negatives)) if positives else math.nan
    if kind == "pr":
        precision, recall, _ = roc._path("Recall", points, needs_negatives=False).pr(sweep)
        return Curve(name, recall, precision, ranking.average_precision(), prevalence)
    cap = roc._path("The CAP", points, needs_negatives=False).roc(sweep)
    ratio = ranking.accuracy_ratio()
    return Curve(name, cap.flagged, cap.tpr, ratio, prevalence, ranking.captured())


def curve_band(
    kind: str, roc: Ranked, replicates: Replicates, options: IntervalOptions
) -> Array | None:
    """A band around a curve, as rows of x, low and high, for the kind "roc", "pr" or "cap"."""
    edges = np.unique(curves.path(roc._sweep, BAND_THRESHOLDS).thresholds[1:].astype(np.float64))
    # The sample itself goes first, as if it were one more replicate.
    sums = np.dstack([OneRanking(roc._sweep).sums(one, edges), replicates.sums(one, edges)])
    steps = sums[:, :: 1 if replicates.lower_is_positive else -1]
    fp, tp = np.pad(steps.cumsum(axis=1), [(0, 0), (1, 0), (0, 0)])
    defined = (tp[-1] > 0) & ((fp[-1] > 0) | (kind != "roc"))
    if defined.sum() < 3:
        return None
    x, heights = np.linspace(0, 1, BAND_PLACES), []
    for caught, wrong in zip(tp.T[defined], fp.T[defined], strict=True):
        if kind == "pr":
            at = caught.searchsorted(np.maximum(x * caught[-1], 1e-300))
            heights.append(caught[at] / (caught + wrong)[at])
        else:
            along = wrong if kind == "roc" else caught + wrong
            heights.append(np.interp(x * along[-1], along, caught / caught[-1]))
    curve, drawn, support = heights[0], np.transpose(heights[1:]), replicates.support
    samples = support.positives
    if kind == "pr":  # a precision is a share of the samples that are flagged
        samples = np.maximum(x * support.positives, 1) / curve
    ends = _ends(curve, drawn, Trials(samples, support.positive_clusters), options)
    if kind != "pr":
        ends[:, -1] = 1  # to flag every sample finds every positive
    if kind == "cap":
        ends[:, 0] = 0
    return np.vstack([x, ends])


def _reliability_band(roc: Ranked, replicates: Replicates, options: IntervalOptions) -> Array:
    """Rows of low and high, for the share of positives in each bin of `reliability`."""
    edges = replicates.as_scores(calibration.edges_of(calibration.BINS))
    sums = np.dstack([OneRanking(roc._sweep).sums(one, edges), replicates.sums(one, edges)])
    negatives, positives = sums[:, sums[:, :, 0].sum(axis=0) > 0]
    with np.errstate(invalid="ignore"):
        shares = positives / (positives + negatives)
    masses, all_bins = (positives + negatives)[:, 0], of_samples(replicates.support)
    samples = np.maximum(all_bins.samples * (masses / masses.sum()), 1)
    clusters = all_bins.clusters and np.minimum(all_bins.clusters, np.maximum(samples, 2))
    return _ends(shares[:, 0], shares[:, 1:], Trials(samples, clusters), options)


def _ends(heights: Array, replicates: Array, trials: Trials, options: IntervalOptions) -> Array:
    if options.method == "bootstrap":
        return percentiles(replicates, options.level)
    recipe = Recipe("effective_wilson", lambda *_: trials)
    return np.array(ends_of(spread_of(heights, replicates, trials), recipe, options))


def write_points(result: Ranked, path: Path) -> None:
    """Every point of the curves as CSV, a stretch at a time."""
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["threshold", "fpr", "tpr", "precision", "flagged", "tp", "fp"])
        sweep = result._sweep
        for part in curves.path_parts(sweep):
            fpr, tpr, ranked, flagged = part.roc(sweep)
            scores, precision = result._thresholds(ranked), part.pr(sweep).precision
            columns = scores, fpr, tpr, precision, flagged, part.tp, part.fp
            writer.writerows(zip(*(column.tolist() for column in columns), strict=True))
