"""The multiclass ROC as a kind of result: its bootstrap, its metrics and how it is loaded."""

import functools
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import permutations
from operator import methodcaller
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from ..._confusion.cells import Legend
from ..._errors import InputError, collect_warnings
from ..._inputs import dtypes
from ..._inputs.coding import repeated
from ..._inputs.labels import Label, declared_labels
from ..._inputs.skipped import Skipped, counted
from ..._ordering.rows import COUNTED, POSITIVES
from ..._plain import Json
from ..._render.view import class_name
from ..._results.archive import Reader, expect
from ..._results.arguments import check_count, derived, family
from ..._results.bootstrap import Resampled, Units, salts_of
from ..._results.grouped import Grouped
from ..._results.intervals import numbered_clusters
from ..._results.kind import Drawing, Extras, Kind, Saving
from ..._results.methods import Recipe, Spread, Terms, Trials, mean_trials
from ..._results.metric import IntervalOptions, Metric, Scope
from ..._results.report import job_report
from ..._results.result import clusters_of, with_groups
from .. import intervals, view
from ..intervals import ScoreSupport, support_of, weighed_count
from ..kind import CALIBRATION, CURVES, OF_A_SCORE, SIZES, bins_of
from ..replicates import Chunk, Replicates, distinct_rows, resample_rows, row_hashes
from ..result import Roc
from .result import ClassGroups, MulticlassRoc, rows_by_group, write_multiclass
from .scores import ClassScores

if TYPE_CHECKING:
    from ..._render.plots.layout import Panel


class ClassSupport(NamedTuple):
    """The support of each class against the rest, in the order of the sample's labels."""

    sample: MulticlassRoc
    masses: Array
    classes: ScoreSupport
    clusters: float | None


class ClassReplicates(Resampled[MulticlassRoc]):
    """The replicates of a multiclass ROC. Each of its distinct rows belongs to one drawn unit."""

    def __init__(self, sample: MulticlassRoc, options: IntervalOptions) -> None:
        self._sample, self._options, self._salts = sample, options, salts_of(options)
        if (parts := clusters_of(sample)) is None:
            truth, scores, weights = sample._data
            index, self._units = distinct_rows([truth, *scores], weights, options)
            self._rows = sample._data.take(index)
        else:
            rows, accounts = rows_by_group(parts, sample)
            owners = repeated(np.arange(len(parts)), np.ascontiguousarray(accounts[COUNTED]))
            numbers = numbered_clusters(sample).numbers[owners]
            masses = np.ones(owners.size) if rows.weights is None else rows.weights
            index = row_hashes([rows.truth, *rows.scores, numbers]).argsort()
            self._rows = rows.take(index)
            self._units = Units(numbers, masses, True).take(index)
        self._of_classes: dict[Label, Replicates] = {}

    @functools.cached_property
    def support(self) -> ClassSupport:
        sample, (numbers, masses, are_clusters) = self._sample, self._units
        sizes = np.bincount(self._rows.truth, masses, len(sample))
        count = weighed_count(sample, self._rows.weights is not None, self._options)
        entries = (numbers, self._rows.truth, masses) if are_clusters else None
        classes = support_of(sizes, count, entries)
        return ClassSupport(sample, sizes, classes, classes.clusters)

    def __getitem__(self, number: int) -> MulticlassRoc:
        whole, size = self._sample, self._rows.truth.size
        weights = self._units.sums(np.arange(size), size, self._salts[number : number + 1])
        rows = self._rows._replace(weights=weights.ravel())
        return MulticlassRoc(whole._legend, rows, whole.skipped, whole._lower, whole._threads)

    def _ranked(
        self, roc: Roc, rows: ClassScores, position: int, index: Array | slice
    ) -> Replicates:
        def chunk() -> Chunk:
            positive = (rows.truth[index] == position).view(np.uint8)
            return Chunk(rows.scores[position][index], positive, self._units.take(index))

        return resample_rows(roc, chunk, self._units.are_clusters, self._options)

    def of_class(self, label: Label) -> Replicates:
        """The replicates of one class against the rest."""
        if label not in self._of_classes:
            position = self._sample._legend.position(label)
            roc = self._sample._rocs[position]
            self._of_classes[label] = self._ranked(roc, self._rows, position, slice(None))
        return self._of_classes[label]

    def top_class(self) -> Replicates:
        """The replicates of each row's highest score, against whether its class is right."""
        rows = self._rows.top_class(self._sample._lower)
        return self._ranked(self._sample._top_class(), rows, 0, slice(None))

    @functools.cached_property
    def _sizes(self) -> Array:
        return self._units.sums(self._rows.truth, len(self._sample), self._salts)

    def average(self, average: str, figure: Callable[[Replicates], Array]) -> Array:
        """The mean of a figure over the classes that each replicate holds, if it holds two."""
        held = self._sizes > 0
        shares = self._sizes if average == "weighted" else held
        values = np.where(held, [figure(self.of_class(label)) for label in self._sample], 0)
        means = (values * shares).sum(axis=0) / shares.sum(axis=0)
        return np.where(held.sum(axis=0) > 1, means, np.nan)

    def hand_till(self) -> Array:
        """The mean AUC over the pairs of classes that each replicate holds."""
        rows, total, pairs = self._rows, np.zeros(self.size), np.zeros(self.size)
        members = {i: (rows.truth == i).nonzero()[0] for i in np.unique(rows.truth).tolist()}
        for i, j in permutations(members, 2):
            index = np.append(members[i], members[j])
            aucs = self._ranked(self._sample._rocs[i], rows, i, index).auc()
            total, pairs = total + np.nan_to_num(aucs), pairs + ~np.isnan(aucs)
        return np.asarray(total / pairs)

    def mean(self, terms: Callable[[ClassScores, bool], Array]) -> Array:
        """Each replicate's mean of a term for each row."""
        values = np.where(self._units.masses > 0, terms(self._rows, self._sample._lower), 0)
        (sums,) = self._units.sums(np.zeros(values.size, np.int64), 1, self._salts, values)
        return np.asarray(sums / self._sizes.sum(axis=0))


MAX_PAIRED_CLASSES = 25
"""Bootstrapping every pair of more classes would be most of a report's work."""

_AVERAGED = "auc", "average_precision"


def _against_the_rest(metric: Metric[Roc]) -> Metric[MulticlassRoc]:
    def each(result: MulticlassRoc) -> list[object]:
        with collect_warnings():  # the averages name the classes that have no value
            return list(map(metric.value, result._rocs))

    def formula(result: MulticlassRoc, labels: list[Label], options: IntervalOptions) -> Spread:
        assert metric.formula is not None
        ungrouped = with_groups(result, Grouped.of([], []))
        rocs = [ungrouped[label] for label in labels]
        spreads = [metric.formula(roc, [None], options) for roc in rocs]
        values, errors = np.hstack([spread[:2] for spread in spreads])
        sweeps = [roc._sweep for roc in rocs]
        sizes = np.array([(sweep.positives, sweep.negatives) for sweep in sweeps], np.float64)
        with np.errstate(all="ignore"):
            return Spread(values, errors, recipe.trials(ScoreSupport(*sizes.T), labels, values))

    def of_classes(support: ClassSupport, labels: list[Label], values: Array) -> Trials:
        positions = support.sample._legend.places(labels)
        return recipe.trials(support.classes.take(positions), labels, values)

    def column(replicates: ClassReplicates, label: Label | None) -> Array:
        assert metric.column is not None
        assert label is not None
        return metric.column(replicates.of_class(label), None)

    if metric.scope is Scope.SAMPLES:
        return Metric(
            metric.name, each, scope=Scope.CLASS, is_listed=lambda _: False, column=_class_size
        )
    assert metric.recipe is not None
    recipe = metric.recipe
    by_class: Metric[MulticlassRoc] = Metric(
        metric.name, each, metric.title, Scope.CLASS, recipe._replace(trials=of_classes)
    )
    return replace(by_class, formula=metric.formula and formula, column=metric.column and column)


def _class_size(replicates: ClassReplicates, label: Label | None) -> Array:
    raise InputError("positives counts the samples, so it has no interval.")


def _of_average(average: str, name: str) -> Recipe:
    (metric,) = (metric for metric in OF_A_SCORE if metric.name == name)

    def of_classes(support: ClassSupport, *_: object) -> Trials:
        assert metric.recipe is not None
        values, sizes = np.array(list(map(metric.value, support.sample._rocs))), support.masses
        samples, clusters = metric.recipe.trials(support.classes, [], values)[:2]
        weights = sizes if average == "weighted" else (sizes > 0) * 1.0
        return mean_trials(Terms(values, weights, samples, clusters), support.clusters)

    return Recipe("mean_of_shares", of_classes)


def _of_rows(metric: Metric[Roc]) -> Recipe:
    """A score's recipe for a mean over all rows. A row's squared errors add up to at most 2."""
    assert metric.recipe is not None

    def of_rows(support: ClassSupport, labels: object, value: Array) -> Trials:
        if metric.name == "log_loss":
            return intervals.of_log_loss(support.classes)
        is_doubled = metric.name == "brier" and len(support.sample) > 2
        return intervals.of_samples(support.classes)._replace(unit=2 if is_doubled else 1)

    return metric.recipe._replace(trials=of_rows)


def _average(average: str, name: str) -> Metric[MulticlassRoc]:
    return Metric(
        f"{average}.{name}",
        methodcaller(name, average),
        scope=Scope.AVERAGE,
        recipe=_of_average(average, name),
        column=lambda replicates, _: replicates.average(average, methodcaller(name)),
    )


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

    def of_top_class(support: ClassSupport, labels: list[Label], values: Array) -> Trials:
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
    weights = None if state["weights"] is None else reader.masses(state["weights"], True)
    columns = [truth, *scores, *([] if weights is None else [weights])]
    expect(all(column.size == counted(skipped) for column in columns), "its columns are uneven")
    expect(len(scores) == len(labels) > truth.max(initial=0), "its classes are wrong")
    expect(not any(np.isnan(column).any() for column in scores), "a score is missing")
    for i, name in enumerate(state.get("dtypes", ())):
        expect(dtypes.named(name) == scores[i].dtype, "its scores' type is wrong")
        scores[i] = scores[i].view(dtypes.named(name))
    truth = truth.astype(np.uint16 if len(labels) <= 2**16 else np.uint32)
    legend, data = Legend(labels, len(labels)), ClassScores(truth, scores, weights)
    lower = bool(state["lower_is_positive"])
    return MulticlassRoc(legend, data, skipped, lower, reader.resources.threads)


def _read_groups(pooled: MulticlassRoc, state: Json, groups: int, reader: Reader) -> ClassGroups:
    """The groups of a result from their saved state, which is checked."""
    accounts = np.array([reader.masses(name, False) for name in state["accounts"]])
    expect(accounts.shape == (POSITIVES, groups), "its groups are uneven")
    samples = sum(accounts[COUNTED].tolist())
    expect(samples <= pooled.n, "its groups' total is wrong")
    rows = _read(state, Skipped(_counted=samples), reader)
    expect(not samples or set(rows.labels) == set(pooled.labels), "its groups' classes are wrong")
    return ClassGroups(rows, np.arange(samples), accounts)


def _draw_classes(kind: str, result: MulticlassRoc, style: Drawing) -> list["Panel"]:
    """Each class's curve of one kind, or the reliability of the top class."""
    from ..._render.plots.curves import MAX_NAMED

    prefix, report = f"{style.label}: " if style.label else "", job_report(result)
    has_bands = len(result) <= MAX_NAMED or kind == "reliability"
    drawn = view.band_replicates(result, report) if has_bands else None
    if kind == "reliability":
        band = drawn and drawn.top_class()
        scores = [view.NamedScore(prefix + "Top class", result._top_class(), band)]
    else:
        scores = [
            view.NamedScore(prefix + class_name({"label": key}), roc, drawn and drawn.of_class(key))
            for key, roc in zip(result, result._rocs, strict=True)
        ]
    return [view.curves_panel(kind, scores, report)]


MULTICLASS: Kind[MulticlassRoc] = Kind(
    name="multiclass_roc",
    noun="a multiclass ROC",
    metrics=(
        replace(_average("macro", "auc"), name="auc", title="AUC", scope=Scope.OVERALL),
        Metric(
            "hand_till",
            lambda result: result.auc("hand_till"),
            "AUC, Hand and Till's",
            recipe=_of_average("macro", "auc"),
            is_listed=lambda result: len(result) <= MAX_PAIRED_CLASSES,
            column=lambda replicates, _: replicates.hand_till(),
        ),
        *(_average(average, name) for average in ("macro", "weighted") for name in _AVERAGED),
        *(derived(metric, _against_the_rest) for metric in OF_A_SCORE),
        _against_the_rest(SIZES[0]),
    ),
    on_request=(
        *_CLASS_CALIBRATION,
        family(_top, "5"),
        *(replace(_top(k), name=f"top_{k}_accuracy") for k in (1, 2, 3, 5, 10)),
    ),
    resample=ClassReplicates,
    head=lambda result: {"labels": result.labels, "lower_is_positive": result._lower},
    classes=lambda result: [
        {"label": key, "positives": roc.positives}
        for key, roc in zip(result, result._rocs, strict=True)
    ],
    is_weighted=lambda result: result._data.weights is not None,
    view=view.MULTICLASS,
    plots={name: partial(_draw_classes, name) for name in (*CURVES, "reliability")},
    main_plots=CURVES,
    saving=Saving(write_multiclass, _read, _read_groups),
    options=("calibration",),
    extras=_class_extras,
)
