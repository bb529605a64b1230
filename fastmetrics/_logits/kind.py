"""Logits as a kind of result: a matrix with further metrics, their bootstrap and their file."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from operator import methodcaller
from typing import Any

import numpy as np

from fastmetrics_kernels.jit import Array

from .._confusion import intervals
from .._confusion.groups import read_groups
from .._confusion.kind import CONFUSION, SHARE_OF_ALL
from .._errors import InputError
from .._inputs.skipped import Skipped
from .._plain import Json
from .._render.view import Section, Table
from .._results.archive import Put, Reader, expect
from .._results.arguments import check_count, family
from .._results.bootstrap import Resampled, Units, salts_of
from .._results.intervals import numbered_clusters
from .._results.kind import Kind, Saving
from .._results.methods import ODDS, Recipe, Scale, Spread, Trials
from .._results.metric import Figure, IntervalOptions, Metric
from .._results.result import clusters_of, pooled_only
from .._roc.intervals import ERROR_COST, GRADUAL
from .ranks import Means, RankSums
from .result import LogitGroups, Logits, logits_of, reads_ranks


class LogitReplicates(Resampled[Any]):
    """The replicates of the matrix, and those of the ranks. Both draw the same clusters."""

    def __init__(self, sample: Logits, options: IntervalOptions) -> None:
        self._matrices = intervals.resample(sample.confusion, options)
        self._salts = salts_of(options)
        if (parts := clusters_of(sample)) is None:
            self._ranks = sample._rank_sums.without_empty()
            self._units = Units.of_samples(self._ranks.sums[0])
        else:
            assert isinstance(parts.store, LogitGroups)
            self._ranks = parts.store.ranks.without_empty()
            numbers = numbered_clusters(sample).numbers[self._ranks.groups]
            self._units = Units(numbers, self._ranks.sums[0].copy(), True)

    @property
    def support(self) -> intervals.MatrixSupport:
        return self._matrices.support

    def __getitem__(self, number: int) -> Any:
        return self._matrices[number]

    def columns(self, figures: Sequence[Figure], numbers: Array) -> list[Array]:
        of_cells = [figure for figure in figures if not reads_ranks(figure)]
        drawn = self._matrices.columns(of_cells, numbers) if of_cells else []
        columns, means = dict(zip(of_cells, drawn, strict=True)), Means(self._ranks, self._total)
        for figure in filter(reads_ranks, figures):
            metric = figure.metric
            if not (self._units.are_clusters or metric.name.startswith("top_")):
                raise InputError(
                    f"The bootstrap of {metric.name} needs each sample's loss, which is not kept. "
                    "Leave out `method`, or give each sample its own key as its cluster."
                )
            assert metric.column is not None
            columns[figure] = metric.column(means, None)[numbers]
        return [columns[figure] for figure in figures]

    def _total(self, terms: Array) -> Array:
        bins = np.zeros(terms.size, np.int64)
        return np.asarray(self._units.sums(bins, 1, self._salts, terms / self._units.masses)[0])


def _mean(
    name: str,
    title: str,
    figure: Callable[[Any], Any],
    error: Callable[[Means], Array],
    trials: Callable[[Means], Trials],
    recipe: Recipe,
) -> Metric[Logits]:
    """A figure that `Logits` and `Means` both have, with its spread among independent samples."""

    def spread(means: Means) -> Spread:
        return Spread(figure(means), error(means), trials(means))

    def formula(result: Logits, labels: object, options: IntervalOptions) -> Spread:
        intervals.check_counts(result, options)
        return spread(result._means)

    return Metric(
        name,
        figure,
        title,
        recipe=recipe,
        formula=formula,
        formula_column=lambda means, _: None if means.is_weighted else spread(means),
        column=lambda means, _: figure(means),
    )


def _top(k: int) -> Metric[Logits]:
    return _mean(
        "top_k_accuracy",
        f"Top-{k} accuracy",
        methodcaller("top_k_accuracy", check_count("k", k)),
        methodcaller("top_k_error", k),
        lambda means: Trials(means.mass),
        SHARE_OF_ALL,
    )


def _of_losses(of_all: Trials, share: Array) -> Trials:
    """The size at which a loss's share varies as if the loss were made of a few costly errors."""
    with np.errstate(divide="ignore"):
        return of_all._replace(samples=of_all.samples / ERROR_COST / (1 - share) ** 2)


def _loss(name: str, title: str, error: Callable[[Means], Array], scale: Scale) -> Metric[Logits]:
    figure = methodcaller(name)

    def of_replicates(support: intervals.MatrixSupport, labels: object, values: Array) -> Trials:
        return _of_losses(support.of_all(), scale.to_share(values))

    def of_formula(means: Means) -> Trials:
        with np.errstate(invalid="ignore"):
            return _of_losses(Trials(means.mass), scale.to_share(figure(means)))

    recipe = Recipe("effective_wilson", of_replicates, scale, GRADUAL)
    return replace(_mean(name, title, figure, error, of_formula, recipe), lower_is_better=True)


_EXPONENTIAL = Scale(
    1,
    math.inf,
    lambda x: ODDS.to_share(np.log(x)),
    lambda share: np.exp(ODDS.from_share(share)),
    lambda x: ODDS.slope(np.log(x)) / x,
)
"""The perplexity's scale, on which its ends are the exponentials of the log loss's."""

_SHOWN_K = 5
_SHOWN_TOP = replace(_top(_SHOWN_K), name=f"top_{_SHOWN_K}_accuracy")
_ACCURACY, *_OF_THE_MATRIX = CONFUSION.metrics
METRICS: tuple[Metric[Logits], ...] = (
    _ACCURACY,
    _SHOWN_TOP,
    _loss("log_loss", "Log loss", Means.log_loss_error, ODDS),
    _loss("perplexity", "Perplexity", Means.perplexity_error, _EXPONENTIAL),
    *_OF_THE_MATRIX,
)


def _tables(section: Section) -> Iterable[Table]:
    """The matrix's tables, without a top-k accuracy that takes in every class."""
    titles = dict(section.titles)
    if len(section.data["labels"]) + section.data.get("absent_classes", 0) <= _SHOWN_K:
        del titles[_SHOWN_TOP.name]
    return CONFUSION.view.tables(section._replace(titles=titles))


def _write(result: Logits, put: Put) -> Json:
    assert CONFUSION.saving is not None
    return CONFUSION.saving.write(result, put) | {"ranks": result._rank_sums.write(put)}


def _read(state: Json, skipped: Skipped, reader: Reader) -> Logits:
    assert CONFUSION.saving is not None
    matrix = CONFUSION.saving.read(state, skipped, reader)
    ranks = RankSums.read(state["ranks"], 1, len(matrix.labels), reader)
    is_counted = not CONFUSION.is_weighted(matrix)
    expect(not is_counted or ranks.sums[0].sum() == matrix.n, "its ranks' total is wrong")
    return logits_of(matrix, ranks)


def _read_groups(pooled: Logits, state: Json, groups: int, reader: Reader) -> LogitGroups:
    matrices = read_groups(pooled_only(pooled).confusion, state["matrices"], groups, reader)
    ranks = RankSums.read(state["ranks"], groups, len(pooled.labels), reader)
    return LogitGroups(matrices, ranks, groups)


_MATRIX: Kind[Any] = CONFUSION
LOGITS: Kind[Logits] = replace(
    _MATRIX,
    name="logits",
    noun="a result of logits",
    elsewhere="Figures such as auc come from the roc of the same scores.",
    metrics=METRICS,
    on_request=(family(_top, str(_SHOWN_K)), *CONFUSION.on_request),
    resample=LogitReplicates,
    view=replace(
        CONFUSION.view,
        headlines=("accuracy", "log_loss", "perplexity", "balanced_accuracy"),
        tables=_tables,
        rivals=None,
        group_figures=("accuracy", "log_loss", "balanced_accuracy"),
    ),
    saving=Saving(_write, _read, _read_groups),
)
