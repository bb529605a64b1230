"""The ROC and its sketch as kinds of result, with their metrics."""

import decimal
import math
from dataclasses import replace
from functools import partial
from operator import attrgetter, methodcaller

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import collect_warnings
from .._plain import Json
from .._results.arguments import family
from .._results.kind import Extras, Kind, Saving
from .._results.methods import ODDS, SIGNED, Recipe, Trials, between
from .._results.metric import Metric, Scope
from .._results.report import report_of
from .._results.result import pooled_only
from . import calibration, intervals, replicates, saving, view
from .base import Ranked
from .groups import read_groups
from .intervals import GRADUAL, of_auc
from .limits import MAX_DISCOUNTED, check_k
from .result import Roc, RocSketch
from .thresholds import Goal, Measure, check_max_fpr, check_share

_OF_POSITIVES = Recipe("effective_wilson", lambda support, *_: intervals.of_positives(support))
_OF_SAMPLES = Recipe(
    "effective_wilson", lambda support, *_: intervals.of_samples(support), step=GRADUAL
)
_OF_LOSSES = _OF_SAMPLES._replace(
    trials=lambda support, *_: intervals.of_log_loss(support), scale=ODDS
)
_OF_GAPS = _OF_SAMPLES._replace(method="bias_widened")
_OF_RATIOS = Recipe(
    "newcombe", lambda support, _, ratios: of_auc(support, (ratios + 1) / 2), SIGNED, GRADUAL
)
_OF_KS = Recipe("bias_widened", lambda support, *_: intervals.of_gap(support))


def _of_order(name: str, title: str, recipe: Recipe, method: str | None = None) -> Metric[Roc]:
    """A figure that a `Roc` and many rankings give by a method of one name."""
    figure = methodcaller(method or name)
    return Metric(name, figure, title, recipe=recipe, column=lambda many, _: figure(many))


def _partial_auc(*, max_fpr: float) -> Metric[Roc]:
    if check_max_fpr(max_fpr) == 1:
        return OF_A_SCORE[0]
    worst = (1 - max_fpr) / (2 - max_fpr)  # from here to 1, it is the mean recall up to the limit
    recipe = Recipe(
        "effective_wilson",
        lambda support, *_: intervals.at_fpr(support, max_fpr),
        between(worst, 1),
        GRADUAL,
    )
    return Metric(
        "auc",
        methodcaller("auc", max_fpr=max_fpr),
        f"AUC up to FPR {max_fpr}",
        recipe=recipe,
        column=lambda many, _: many.partial_auc(max_fpr),
    )


OF_A_SCORE: tuple[Metric[Roc], ...] = (
    replace(
        _of_order("auc", "AUC", intervals.RECIPE),
        formula=lambda roc, _, options: intervals.auc_spread(roc._sweep, roc.auc(), options),
        formula_column=intervals.group_auc_spreads,
        with_arguments=_partial_auc,
    ),
    _of_order("average_precision", "Average precision", _OF_POSITIVES._replace(step=GRADUAL)),
    _of_order("accuracy_ratio", "Accuracy ratio (Gini)", _OF_RATIOS),
    _of_order("captured_at_50", "Captured at 50%", _OF_POSITIVES, "captured"),
    _of_order("ks", "KS", _OF_KS),
)
"""A multiclass ROC reports each of these too, for every class."""


def _at(name: str, limit: float, title: str, recipe: Recipe = _OF_POSITIVES) -> Metric[Roc]:
    figure = methodcaller(name, limit)
    return Metric(
        name, figure, title.format(limit), recipe=recipe, column=lambda many, _: figure(many)
    )


def _recall_at_fpr(fpr: float) -> Metric[Roc]:
    recipe = Recipe("effective_wilson", lambda support, *_: intervals.at_fpr(support, fpr))
    return _at("recall_at_fpr", check_share("fpr", fpr), "Recall at FPR {}", recipe)


def _recall_at_precision(precision: float) -> Metric[Roc]:
    def trials(support: intervals.ScoreSupport, _: object, recalls: Array) -> Trials:
        return intervals.at_precision(support, precision, recalls)

    limit, recipe = check_share("precision", precision), Recipe("effective_wilson", trials)
    return _at("recall_at_precision", limit, "Recall at precision {}", recipe)


def _precision_at_recall(recall: float) -> Metric[Roc]:
    def trials(support: intervals.ScoreSupport, _: object, precisions: Array) -> Trials:
        flagged = intervals.of_flagged(support, recall * support.positives / precisions)
        return flagged._replace(open_ends=(recall**support.positives, 0))

    limit, recipe = check_share("recall", recall), Recipe("effective_wilson", trials)
    return _at("precision_at_recall", limit, "Precision at recall {}", recipe)


def _fpr_at_recall(recall: float) -> Metric[Roc]:
    recipe = Recipe("effective_wilson", lambda support, *_: intervals.at_recall(support, recall))
    metric = _at("fpr_at_recall", check_share("recall", recall), "FPR at recall {}", recipe)
    return replace(metric, lower_is_better=True)


def _precision_at(k: int) -> Metric[Roc]:
    recipe = Recipe("effective_wilson", lambda support, *_: intervals.of_flagged(support, k))
    return _at("precision_at", check_k(k), "Precision at {}", recipe)


def _recall_at(k: int) -> Metric[Roc]:
    return _at("recall_at", check_k(k), "Recall at {}")


def _ndcg_at(k: int) -> Metric[Roc]:
    def trials(support: intervals.ScoreSupport, *_: object) -> Trials:
        return intervals.of_flagged(support, np.minimum(support.positives, k))

    recipe = Recipe("effective_wilson", trials)
    return _at("ndcg_at", check_k(k, MAX_DISCOUNTED), "NDCG at {}", recipe)


def _captured(share: float = 0.5) -> Metric[Roc]:
    return _at("captured", check_share("share", share), "Captured at {}")


OPERATING_POINTS: tuple[Metric[Roc], ...] = (
    family(_recall_at_fpr, "0.01"),
    family(_recall_at_precision, "0.9"),
    family(_precision_at_recall, "0.9"),
    family(_fpr_at_recall, "0.95"),
    *(family(at_k, "10") for at_k in (_precision_at, _recall_at, _ndcg_at)),
    family(_captured, "0.1"),
)
"""The figures of a score that take a limit."""


def _calibration(name: str, title: str, recipe: Recipe, *arguments: int) -> Metric[Roc]:
    formula = getattr(calibration, name)
    return Metric(
        name,
        methodcaller(name, *arguments),
        title,
        recipe=recipe,
        column=lambda many, _: formula(many, *arguments),
        lower_is_better=True,
    )


def _ece(bins: int) -> Metric[Roc]:
    """The calibration error in so many bins."""
    calibration.check_bins(bins)
    recipe = Recipe("bias_widened", lambda support, _, ece: intervals.of_bins(support, ece, bins))
    return _calibration("ece", f"ECE in {bins} bins", recipe, bins)


CALIBRATION: tuple[Metric[Roc], ...] = (
    _calibration("log_loss", "Log loss", _OF_LOSSES),
    _calibration("brier", "Brier score", _OF_SAMPLES),
    replace(_ece(calibration.BINS), title="Calibration error (ECE)", with_arguments=_ece),
)


def _brier_part(name: str) -> Metric[Roc]:
    recipe = _OF_GAPS if name == "miscalibration" else _OF_GAPS._replace(scale=between(0, 0.25))
    return Metric(
        name,
        lambda roc: getattr(roc.brier_parts(), name),
        recipe=recipe,
        lower_is_better=name == "miscalibration",
    )


ON_REQUEST = *CALIBRATION, *OPERATING_POINTS, *map(_brier_part, calibration.BrierParts._fields)


def _size(name: str) -> Metric[Ranked]:
    size = attrgetter(name)
    return Metric(name, size, scope=Scope.SAMPLES, column=lambda many, _: size(many))


SIZES = _size("positives"), _size("negatives")
CURVES = ("roc", "pr", "cap")


def bins_of(roc: Roc) -> Json:
    """The key that calibration adds to a report."""
    columns = roc.reliability()._asdict()
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return {"reliability": [dict(zip(columns, row, strict=True)) for row in rows]}


def _shortest(roc: Roc, threshold: float) -> float:
    """The number with the fewest digits that flags the same samples as a threshold."""
    if isinstance(threshold, int) or not math.isfinite(threshold):
        return threshold
    flagged, exact = roc.at(threshold=threshold).matrix, decimal.Decimal(threshold)
    outward = decimal.ROUND_CEILING if roc._target.lower_is_positive else decimal.ROUND_FLOOR
    for digits in range(1, 17):
        for rounding in dict.fromkeys([decimal.ROUND_HALF_EVEN, outward]):
            shorter = float(decimal.Context(digits, rounding).plus(exact))
            if (roc.at(threshold=shorter).matrix == flagged).all():
                return shorter
    return threshold


def _extras(best: Measure | None, calibration: bool, **goal: float | None) -> Extras[Roc]:
    costs = goal["cost_fp"], goal["cost_fn"]
    wanted = Goal(best or ("youden" if costs == (None, None) else "cost"), **goal)

    def sections(roc: Roc) -> Json:
        bins = bins_of(roc) if calibration else {}
        with collect_warnings():  # the report has them already
            if math.isnan(roc.auc()):
                return bins
        threshold, confusion = pooled_only(roc).best_threshold(**vars(wanted))
        shortest = _shortest(pooled_only(roc), threshold)
        chosen = {
            "threshold": threshold,
            "shortest": shortest,
            "confusion": report_of(confusion).to_dict(),
        }
        return {"gains": roc.gains(), "best_threshold": {"by": wanted.by} | chosen} | bins

    return Extras(CALIBRATION, sections, ("reliability",)) if calibration else Extras((), sections)


ROC: Kind[Roc] = Kind(
    name="roc",
    noun="an ROC",
    elsewhere="Figures such as f1 come from confusion, which can cut scores at a threshold.",
    metrics=(*OF_A_SCORE, *SIZES),
    on_request=ON_REQUEST,
    resample=replicates.resample,
    head=Ranked._head,
    is_weighted=lambda result: result._pile.weighted,
    view=view.ROC,
    plots={
        **{name: partial(view.with_challengers, name) for name in CURVES},
        "thresholds": view.thresholds,
        "reliability": partial(view.with_challengers, "reliability"),
    },
    main_plots=(*CURVES, "thresholds"),
    saving=Saving(saving.write_ranked, partial(saving.read_ranked, Roc), read_groups),
    options=("best", "cost_fp", "cost_fn", "min_precision", "min_recall", "max_fpr", "calibration"),
    extras=_extras,
    outputs={"curve": view.write_points},
)

SKETCH: Kind[RocSketch] = Kind(
    name="roc_sketch",
    noun="a sketch",
    elsewhere="A sketch has only the AUC and its bounds; other figures need roc without a sketch.",
    metrics=(
        Metric("auc", RocSketch.auc, "AUC"),
        Metric("auc_low", lambda sketch: sketch.auc_bounds()[0], "Exact AUC, at least"),
        Metric("auc_high", lambda sketch: sketch.auc_bounds()[1], "Exact AUC, at most"),
        *SIZES,
    ),
    head=Ranked._head,
    is_weighted=lambda result: result._pile.weighted,
    view=view.SKETCH,
    plots={"roc": partial(view.with_challengers, "roc")},
    main_plots=("roc",),
    saving=Saving(saving.write_ranked, partial(saving.read_ranked, RocSketch), read_groups),
    outputs={"curve": view.write_points},
)
