"""The replicates of results that keep their rows, and the metrics and plots of a ROC by column."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import methodcaller
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, collect_warnings
from .._inputs.coding import repeated
from .._inputs.labels import Label
from .._ordering.rows import COUNTED
from .._plain import Json
from .._render.view import class_name
from .._results.arguments import derived
from .._results.bootstrap import Resampled, Units, salts_of
from .._results.grouped import Grouped
from .._results.intervals import numbered_clusters
from .._results.kind import Drawing
from .._results.methods import Recipe, Spread, Terms, Trials, mean_trials
from .._results.metric import IntervalOptions, Metric, Scope
from .._results.report import job_report
from .._results.result import clusters_of, with_groups
from . import view
from .columns import ColumnRocs, ScoredColumn
from .intervals import ScoreSupport
from .kept_rows import D, RowResult, rows_by_group
from .kind import OF_A_SCORE, OPERATING_POINTS, SIZES
from .replicates import Chunk, Replicates, distinct_rows, resample_rows, row_hashes
from .result import Roc

if TYPE_CHECKING:
    from .._render.plots.layout import Panel

R = TypeVar("R", bound=RowResult[Any])
C = TypeVar("C", bound=ColumnRocs[Any])

AVERAGED = "auc", "average_precision"


class RowReplicates(Resampled[R], Generic[R, D]):
    """The replicates of a result that keeps its rows. Each distinct row belongs to one unit."""

    _rows: D

    def __init__(self, sample: R, options: IntervalOptions) -> None:
        self._sample, self._options, self._salts = sample, options, salts_of(options)
        if (parts := clusters_of(sample)) is None:
            rows = sample._data
            index, self._units = distinct_rows(rows.arrays(), rows.weights, options)
        else:
            rows, accounts = rows_by_group(parts, sample)
            owners = repeated(np.arange(len(parts)), np.ascontiguousarray(accounts[COUNTED]))
            numbers = numbered_clusters(sample).numbers[owners]
            masses = np.ones(owners.size) if rows.weights is None else rows.weights
            index = row_hashes([*rows.arrays(), numbers]).argsort()
            self._units = Units(numbers, masses, True).take(index)
        self._rows = rows.take(index)

    def __getitem__(self, number: int) -> R:
        size = self._units.numbers.size
        weights = self._units.sums(np.arange(size), size, self._salts[number : number + 1])
        return self._sample._of_rows(self._rows.weighed(weights.ravel()), self._sample.skipped)


class ColumnSupport(NamedTuple):
    """The support of each column's score, in the order of the sample's labels."""

    sample: Any
    masses: Array
    """Of each column's positives."""
    classes: ScoreSupport
    clusters: float | None


class ColumnReplicates(RowReplicates[C, D]):
    """The replicates of an ROC by column. Every column sees the same draws of the rows."""

    _rows: Any

    @functools.cached_property
    def _of_classes(self) -> dict[Label, Replicates]:
        return {}

    def of_class(self, label: Label) -> Replicates:
        """The replicates of one column."""
        if label not in self._of_classes:
            position = self._sample._legend.position(label)
            column = functools.partial(self._rows.column, position)
            self._of_classes[label] = self._ranked(self._sample._rocs[position], column)
        return self._of_classes[label]

    def _ranked(
        self, roc: Roc, cells: Callable[[], ScoredColumn], rows: Array | slice = slice(None)
    ) -> Replicates:
        """The replicates of some cells, which lie in these rows and make up a ranking."""

        def chunk() -> Chunk:
            (scores, positive, fields), units = cells(), self._units.take(rows)
            if fields is not None:  # an entry without mass is never drawn
                units = units._replace(masses=units.masses * (fields == COUNTED))
            return Chunk(scores, positive.view(np.uint8), units)

        return resample_rows(roc, chunk, self._units.are_clusters, self._options)

    @property
    @abstractmethod
    def _sizes(self) -> Array:
        """The mass of the positives, with a row for each column and a column for each replicate."""

    def average(self, average: str, figure: Callable[[Replicates], Array]) -> Array:
        """The mean of a figure over the columns where each replicate has it."""
        values = np.array([figure(self.of_class(label)) for label in self._sample])
        is_defined = ~np.isnan(values) & (self._sizes > 0)
        shares = self._sizes * is_defined if average == "weighted" else is_defined
        return np.asarray(np.nansum(values * shares, axis=0) / shares.sum(axis=0))


def _by_column(metric: Metric[Roc]) -> Metric[ColumnRocs[Any]]:
    def each(result: ColumnRocs[Any]) -> list[object]:
        with collect_warnings():  # the averages name the columns that have no value
            return list(map(metric.value, result._outlines))

    def formula(result: ColumnRocs[Any], labels: list[Label], options: IntervalOptions) -> Spread:
        assert metric.formula is not None
        ungrouped = with_groups(result, Grouped.of([], []))
        rocs = [ungrouped[label] for label in labels]
        spreads = [metric.formula(roc, [None], options) for roc in rocs]
        values, errors = np.hstack([spread[:2] for spread in spreads])
        sweeps = [roc._sweep for roc in rocs]
        sizes = np.array([(sweep.positives, sweep.negatives) for sweep in sweeps], np.float64)
        with np.errstate(all="ignore"):
            return Spread(values, errors, recipe.trials(ScoreSupport(*sizes.T), labels, values))

    def of_classes(support: ColumnSupport, labels: list[Label], values: Array) -> Trials:
        positions = support.sample._legend.places(labels)
        return recipe.trials(support.classes.take(positions), labels, values)

    def column(replicates: ColumnReplicates[Any, Any], label: Label | None) -> Array:
        assert metric.column is not None
        assert label is not None
        return metric.column(replicates.of_class(label), None)

    def refuse(*_: object) -> Array:
        raise InputError(f"{metric.name} counts the samples, so it has no interval.")

    if metric.scope is Scope.SAMPLES:
        return Metric(
            metric.name, each, scope=Scope.CLASS, is_listed=lambda _: False, column=refuse
        )
    assert metric.recipe is not None
    recipe = metric.recipe
    return Metric(
        metric.name,
        each,
        metric.title,
        Scope.CLASS,
        recipe._replace(trials=of_classes),
        formula=metric.formula and formula,
        column=metric.column and column,
        lower_is_better=metric.lower_is_better,
    )


BY_COLUMN = tuple(derived(metric, _by_column) for metric in OF_A_SCORE)
POSITIVES, NEGATIVES = map(_by_column, SIZES)


def _of_average(average: str, metric: Metric[Roc]) -> Recipe:
    def of_classes(support: ColumnSupport, *_: object) -> Trials:
        assert metric.recipe is not None
        values = np.array(list(map(metric.value, support.sample._outlines)))
        samples, clusters = metric.recipe.trials(support.classes, [], values)[:2]
        shares = support.masses if average == "weighted" else (support.masses > 0) * 1.0
        terms = Terms(values, ~np.isnan(values) * shares, samples, clusters)
        return mean_trials(terms, support.clusters)

    assert metric.recipe is not None
    return Recipe("mean_of_shares", of_classes, step=metric.recipe.step)


def _average(average: str, metric: Metric[Roc]) -> Metric[ColumnRocs[Any]]:
    def of_column(replicates: Replicates) -> Array:
        assert metric.column is not None
        return metric.column(replicates, None)

    return Metric(
        f"{average}.{metric.name}",
        methodcaller("_mean_over_columns", metric.name, average, metric.value),
        scope=Scope.AVERAGE,
        recipe=_of_average(average, metric),
        column=lambda replicates, _: replicates.average(average, of_column),
        lower_is_better=metric.lower_is_better,
    )


def _averages(metrics: Sequence[Metric[Roc]]) -> tuple[Metric[ColumnRocs[Any]], ...]:
    means = [functools.partial(_average, average) for average in ("macro", "weighted")]
    return tuple(derived(metric, mean) for mean in means for metric in metrics)


def _overall(metric: Metric[Roc]) -> Metric[ColumnRocs[Any]]:
    mean = _average("macro", metric)
    return replace(mean, name=metric.name, title=metric.title, scope=Scope.OVERALL)


MEAN_AUC = derived(OF_A_SCORE[0], _overall)
AVERAGES = _averages([metric for metric in OF_A_SCORE if metric.name in AVERAGED])
ON_REQUEST = *(derived(m, _by_column) for m in OPERATING_POINTS), *_averages(OPERATING_POINTS)


def head_of(result: ColumnRocs[Any]) -> Json:
    """The keys of the JSON that are not figures."""
    return {"labels": result.labels, "lower_is_positive": result._lower}


def entries_of(result: ColumnRocs[Any]) -> list[Json]:
    """How each entry of the JSON's "classes" starts."""
    pairs = zip(result, result._outlines, strict=True)
    return [{"label": label, "positives": roc.positives} for label, roc in pairs]


def draw_columns(kind: str, result: ColumnRocs[Any], style: Drawing) -> list["Panel"]:
    """Each column's curve of one kind."""
    from .._render.plots.curves import MAX_NAMED

    prefix, report = f"{style.label}: " if style.label else "", job_report(result)
    drawn = view.band_replicates(result, report) if len(result) <= MAX_NAMED else None
    scores = [
        view.NamedScore(prefix + class_name({"label": key}), roc, drawn and drawn.of_class(key))
        for key, roc in zip(result, result._rocs, strict=True)
    ]
    return [view.curves_panel(kind, scores, report)]
