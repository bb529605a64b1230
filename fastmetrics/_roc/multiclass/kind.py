"""The multiclass ROC as a kind of result: its bootstrap, its metrics and how it is loaded."""

import functools
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import permutations
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmetrics_kernels.jit import Array

from ..._confusion.cells import Legend
from ..._inputs import dtypes
from ..._inputs.labels import Label, declared_labels
from ..._inputs.skipped import Skipped, counted
from ..._plain import Json
from ..._results.archive import Reader, expect
from ..._results.arguments import check_count, derived, family
from ..._results.kind import Drawing, Extras, Kind, Saving
from ..._results.methods import Recipe, Trials
from ..._results.metric import Metric
from ..._results.report import job_report
from .. import column_metrics, intervals, view
from ..column_metrics import ColumnReplicates, ColumnSupport
from ..columns import ScoredColumn
from ..intervals import support_of, weighed_count
from ..kept_rows import RowGroups, write_rows
from ..kind import CALIBRATION, CURVES, bins_of
from ..replicates import Replicates
from ..result import Roc
from .result import MulticlassRoc
from .scores import ClassScores, truth_dtype

if TYPE_CHECKING:
    from ..._render.plots.layout import Panel


class ClassReplicates(ColumnReplicates[MulticlassRoc, ClassScores]):
    """The replicates of a multiclass ROC."""

    @functools.cached_property
    def support(self) -> ColumnSupport:
        sample, (numbers, masses, are_clusters) = self._sample, self._units
        sizes = np.bincount(self._rows.truth, masses, len(sample))
        count = weighed_count(sample, self._rows.weights is not None, self._options)
        entries = (numbers, self._rows.truth, masses) if are_clusters else None
        classes = support_of(sizes, count, entries)
        return ColumnSupport(sample, sizes, classes, classes.clusters)

    def top_class(self) -> Replicates:
        """The replicates of each row's highest score, against whether its class is right."""
        rows = self._rows.top_class(self._sample._lower)
        return self._ranked(self._sample._top_class(), partial(rows.column, 0))

    @functools.cached_property
    def _sizes(self) -> Array:
        return self._units.sums(self._rows.truth, len(self._sample), self._salts)

    def average(self, average: str, figure: Callable[[Replicates], Array]) -> Array:
        """The mean of a figure over the classes that each replicate holds, if it holds two."""
        holds_two = (self._sizes > 0).sum(axis=0) > 1
        return np.where(holds_two, super().average(average, figure), np.nan)

    def hand_till(self) -> Array:
        """The mean AUC over the pairs of classes that each replicate holds."""
        rows, total, pairs = self._rows, np.zeros(self.size), np.zeros(self.size)
        members = {i: (rows.truth == i).nonzero()[0] for i in np.unique(rows.truth).tolist()}
        for i, j in permutations(members, 2):
            index = np.append(members[i], members[j])
            cells = partial(ScoredColumn, rows.scores[i][index], rows.truth[index] == i)
            aucs = self._ranked(self._sample._rocs[i], cells, index).auc()
            total, pairs = total + np.nan_to_num(aucs), pairs + ~np.isnan(aucs)
        return np.asarray(total / pairs)

    def mean(self, terms: Callable[[ClassScores, bool], Array]) -> Array:
        """Each replicate's mean of a term for each row."""
        values = np.where(self._units.masses > 0, terms(self._rows, self._sample._lower), 0)
        (sums,) = self._units.sums(np.zeros(values.size, np.int64), 1, self._salts, values)
        return np.asarray(sums / self._sizes.sum(axis=0))


MAX_PAIRED_CLASSES = 25
"""Bootstrapping every pair of more classes would be most of a report's work."""


def _of_rows(metric: Metric[Roc]) -> Recipe:
    """A score's recipe for a mean over all rows. A row's squared errors add up to at most 2."""
    assert metric.recipe is not None

    def of_rows(support: ColumnSupport, labels: object, value: Array) -> Trials:
        if metric.name == "log_loss":
            return intervals.of_log_loss(support.classes)
        is_doubled = metric.name == "brier" and len(support.sample) > 2
        return intervals.of_samples(support.classes)._replace(unit=2 if is_doubled else 1)

    return metric.recipe._replace(trials=of_rows)


def _top(k: int) -> Metric[MulticlassRoc]:
    return Metric(
        "top_k_accuracy",
        methodcaller("top_k_accuracy", check_count("k", k)),
        f"Top-{k} accuracy",
        recipe=Recipe(
            "effective_wilson", lambda support, *_: intervals.of_samples(support.classes)
        ),
        column=lambda replicates, _: replicates.mean(lambda rows, lower: rows.in_top(k, lower)),
    )


_LOSSES: dict[str, Callable[[ClassReplicates, object], Array]] = {
    "log_loss": lambda replicates, _: replicates.mean(ClassScores.surprises),
    "brier": lambda replicates, _: replicates.mean(ClassScores.squared_errors),
}


def _calibration(metric: Metric[Roc]) -> Metric[MulticlassRoc]:
    """A loss over all rows, or else a score's figure of each row's top class."""
    of_rows: Metric[Any] = metric  # both kinds of result have the method
    if metric.name in _LOSSES:
        return replace(of_rows, recipe=_of_rows(metric), column=_LOSSES[metric.name])
    recipe, column = metric.recipe, metric.column
    assert recipe is not None
    assert column is not None

    def of_top_class(support: ColumnSupport, labels: list[Label], values: Array) -> Trials:
        top = support.sample._top_class()._sweep
        return recipe.trials(support.classes._replace(sweep=top), labels, values)

    return replace(
        of_rows,
        recipe=recipe._replace(trials=of_top_class),
        column=lambda replicates, _: column(replicates.top_class(), None),
    )


_CLASS_CALIBRATION = tuple(derived(metric, _calibration) for metric in CALIBRATION)


def _class_extras(calibration: bool) -> Extras[MulticlassRoc]:
    if not calibration:
        return Extras()
    return Extras(_CLASS_CALIBRATION, lambda result: bins_of(result._top_class()), ("reliability",))


def _read(state: Json, skipped: Skipped, reader: Reader) -> MulticlassRoc:
    """A result from its saved state, which is checked."""
    labels = declared_labels(state["labels"])
    truth = reader.array(state["truth"], "u")
    scores = [reader.array(name, "biuf") for name in state["scores"]]
    weights = reader.weights(state["weights"])
    columns = [truth, *scores, *([] if weights is None else [weights])]
    expect(all(column.size == counted(skipped) for column in columns), "its columns are uneven")
    expect(len(scores) == len(labels) > truth.max(initial=0), "its classes are wrong")
    expect(not any(np.isnan(column).any() for column in scores), "a score is missing")
    for i, name in enumerate(state.get("dtypes", ())):
        expect(dtypes.named(name) == scores[i].dtype, "its scores' type is wrong")
        scores[i] = scores[i].view(dtypes.named(name))
    truth = truth.astype(truth_dtype(len(labels)))
    data = ClassScores(truth, scores, weights, bool(state.get("logits")))
    legend, lower = Legend(labels, len(labels)), bool(state["lower_is_positive"])
    return MulticlassRoc(legend, data, skipped, lower, reader.resources.threads)


def _draw_reliability(result: MulticlassRoc, style: Drawing) -> list["Panel"]:
    """The reliability of the top class."""
    name, report = f"{style.label}: Top class" if style.label else "Top class", job_report(result)
    drawn = view.band_replicates(result, report)
    score = view.NamedScore(name, result._top_class(), drawn and drawn.top_class())
    return [view.curves_panel("reliability", [score], report)]


MULTICLASS: Kind[MulticlassRoc] = Kind(
    name="multiclass_roc",
    noun="a multiclass ROC",
    metrics=(
        column_metrics.MEAN_AUC,
        Metric(
            "hand_till",
            lambda result: result.auc("hand_till"),
            "AUC, Hand and Till's",
            recipe=column_metrics.MEAN_AUC.recipe,
            is_listed=lambda result: len(result) <= MAX_PAIRED_CLASSES,
            column=lambda replicates, _: replicates.hand_till(),
        ),
        *column_metrics.AVERAGES,
        *column_metrics.BY_COLUMN,
        column_metrics.POSITIVES,
    ),
    on_request=(
        *_CLASS_CALIBRATION,
        *column_metrics.ON_REQUEST,
        family(_top, "5"),
        *(replace(_top(k), name=f"top_{k}_accuracy") for k in (1, 2, 3, 5, 10)),
    ),
    resample=ClassReplicates,
    head=column_metrics.head_of,
    classes=column_metrics.entries_of,
    is_weighted=lambda result: result._data.weights is not None,
    view=view.MULTICLASS,
    plots={name: partial(column_metrics.draw_columns, name) for name in CURVES}
    | {"reliability": _draw_reliability},
    main_plots=CURVES,
    saving=Saving(write_rows, _read, partial(RowGroups.read, _read)),
    options=("calibration",),
    extras=_class_extras,
)
