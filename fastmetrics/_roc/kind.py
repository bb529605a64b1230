"""The ROC, its sketch and the multiclass ROC as kinds of result, with their metrics."""

import math
from functools import partial

from .._core.kind import Extras, Kind, Saving
from .._core.metric import Confidence, Metric, Scope
from .._core.result import report_of
from .._errors import collect_warnings
from .._estimate import Estimate
from .._inputs.labels import Label
from .._plain import Json
from . import drawing, saving, view
from .base import Ranked
from .multiclass import MulticlassRoc
from .result import Roc
from .sketch import RocSketch
from .thresholds import Goal, Measure

OF_A_SCORE: tuple[Metric[Roc], ...] = (
    Metric(
        "auc",
        Roc.auc,
        "AUC",
        interval=lambda roc, _, how: roc.interval("auc", **how),
        column=lambda some, _: some.auc(),
    ),
    Metric(
        "average_precision",
        Roc.average_precision,
        "Average precision",
        column=lambda some, _: some.average_precision(),
    ),
    Metric(
        "accuracy_ratio",
        Roc.accuracy_ratio,
        "Accuracy ratio (Gini)",
        column=lambda some, _: some.accuracy_ratio(),
    ),
    Metric(
        "captured_at_50", Roc.captured, "Captured at 50%", column=lambda some, _: some.captured()
    ),
    Metric("ks", Roc.ks, "KS", column=lambda some, _: some.ks()),
)
"""A multiclass ROC reports each of these too, for every class."""

_SIZES: tuple[Metric[Ranked], ...] = (
    Metric(
        "positives",
        lambda result: result.positives,
        scope=Scope.SAMPLES,
        column=lambda some, _: some.positives,
    ),
    Metric(
        "negatives",
        lambda result: result.negatives,
        scope=Scope.SAMPLES,
        column=lambda some, _: some.negatives,
    ),
)
_CURVES = ("roc", "pr", "cap")


def _with_best_threshold(best: Measure | None, **goal: float | None) -> Extras[Roc]:
    costs = goal["cost_fp"], goal["cost_fn"]
    wanted = Goal(best or ("youden" if costs == (None, None) else "cost"), **goal)

    def sections(roc: Roc) -> Json:
        with collect_warnings():  # the report has them already
            if math.isnan(roc.auc()):
                return {}
        threshold, confusion = roc.best_threshold(**vars(wanted))
        chosen = {"threshold": threshold, "confusion": report_of(confusion).to_dict()}
        return {"gains": roc.gains(), "best_threshold": {"by": wanted.by} | chosen}

    return Extras(sections=sections)


ROC: Kind[Roc] = Kind(
    name="roc",
    noun="an ROC",
    metrics=(*OF_A_SCORE, *_SIZES),
    head=Ranked._head,
    view=view.ROC,
    plots={
        **{name: partial(drawing.with_challengers, name) for name in _CURVES},
        "thresholds": drawing.thresholds,
    },
    main_plots=(*_CURVES, "thresholds"),
    saving=Saving(saving.write_ranked, partial(saving.read_ranked, Roc), saving.read_groups),
    options=("best", "cost_fp", "cost_fn", "min_precision", "min_recall", "max_fpr"),
    extras=_with_best_threshold,
    outputs={"curve": drawing.write_points},
)

SKETCH: Kind[RocSketch] = Kind(
    name="roc_sketch",
    noun="a sketch",
    metrics=(
        Metric("auc", RocSketch.auc, "AUC"),
        Metric("auc_low", lambda sketch: sketch.auc_bounds()[0], "Exact AUC, at least"),
        Metric("auc_high", lambda sketch: sketch.auc_bounds()[1], "Exact AUC, at most"),
        *_SIZES,
    ),
    head=Ranked._head,
    view=view.SKETCH,
    plots={"roc": partial(drawing.with_challengers, "roc")},
    main_plots=("roc",),
    saving=Saving(saving.write_ranked, partial(saving.read_ranked, RocSketch), saving.read_groups),
    outputs={"curve": drawing.write_points},
)


def _against_the_rest(metric: Metric[Roc]) -> Metric[MulticlassRoc]:
    def each(result: MulticlassRoc) -> list[object]:
        with collect_warnings():  # the averages name the classes that have no value
            return list(map(metric.value, result._rocs))

    def interval(result: MulticlassRoc, label: Label | None, how: Confidence) -> Estimate:
        assert metric.interval is not None
        assert label is not None
        return metric.interval(result[label], None, how)

    return Metric(metric.name, each, metric.title, Scope.CLASS, metric.interval and interval)


MULTICLASS: Kind[MulticlassRoc] = Kind(
    name="multiclass_roc",
    noun="a multiclass ROC",
    metrics=(
        Metric("auc", MulticlassRoc.auc, "AUC"),
        Metric("hand_till", lambda result: result.auc("hand_till"), "AUC, Hand and Till's"),
        Metric("macro.auc", MulticlassRoc.auc, scope=Scope.AVERAGE),
        Metric("weighted.auc", lambda result: result.auc("weighted"), scope=Scope.AVERAGE),
        *map(_against_the_rest, OF_A_SCORE),
        _against_the_rest(_SIZES[0]),
    ),
    head=lambda result: {"labels": result.labels, "lower_is_positive": result._lower},
    classes=lambda result: [{"label": key, "positives": result[key].positives} for key in result],
    view=view.MULTICLASS,
    plots={name: partial(drawing.by_class, name) for name in _CURVES},
    main_plots=_CURVES,
    saving=Saving(saving.write_multiclass, saving.read_multiclass),
)
