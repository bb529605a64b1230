"""From a source, or from batches one by one, to the ranking of a score or a test between two."""

from dataclasses import replace
from types import TracebackType
from typing import Any, NamedTuple, Self

import numpy as np

from .._arrays.arrays import Arrays
from .._arrays.leading_keys import Keying, Keys
from .._engine import feed, reduce, reduce_slicings
from .._errors import InputError
from .._estimate import Comparison
from .._files import StrPath
from .._inputs.batch import Batch, Missing, Skipping
from .._inputs.coding import combined
from .._inputs.column import Column
from .._inputs.containers import objects
from .._inputs.labels import LabelLike
from .._inputs.source import Mapped, Pick, Source, SourceInfo, Step
from .._ordering.reduction import Order, OrderSummary, Sorter
from .._ordering.rows import CollectRows, Rows
from .._ordering.target import Target
from .._reductions.reduction import MultiReduction, Reduction, Resources, Slicewise
from .._reductions.scratch import Scratch
from .._results.metric import IntervalOptions
from .._results.result import Clustering, with_keys
from .._results.slices import stacked
from .._threads import thread_count
from .base import R, pooled
from .groups import by_group
from .result import Roc

_PAIRED_TEST = "The paired test"


def evaluate(source: Source, rules: Order, resources: Resources, kind: type[R]) -> R:
    """The result of a source, with its groups and clusters. `kind` is `Roc` or `RocSketch`."""
    summaries = reduce_slicings(source, rules, resources)
    return result_of(summaries, rules, source.about, resources.threads, kind)


def result_of(
    summaries: list[OrderSummary], rules: Order, about: SourceInfo, threads: int, kind: type[R]
) -> R:
    """The result of a finished pass, or of one for each slicing, with its groups and clusters."""
    whole = pooled(kind, summaries[0], threads, on_demand=not rules.pooled)
    by_slicing = (by_group(kind, summary, threads) for summary in summaries)
    return with_keys(whole, lambda: stacked(by_slicing, about), about)


class ModelRankings(NamedTuple):
    """The rankings of a first score and its challengers."""

    alone: list[Roc]
    """Each score, on the rows that have it."""
    paired: list[Rows]
    """For each challenger, the rows that have both it and the first score."""


def rank_models(source: Source, rules: list[Order], resources: Resources) -> ModelRankings:
    """Rank a source's first score and its challengers, each by its own rules, in one pass."""
    models = len(rules)
    branches: list[tuple[Step | None, Reduction[Any, Any]]] = [
        (Pick((model,)), Slicewise.of(order, source.about)) for model, order in enumerate(rules)
    ]
    for challenger in range(1, models):
        branches.append((None, CollectRows(rules[0].skipping, _PAIRED_TEST, Pick((0, challenger)))))
    summaries = reduce(source, MultiReduction(branches), resources)
    alone = [
        result_of(of_model, order, source.about, resources.threads, Roc)
        for of_model, order in zip(summaries[:models], rules, strict=True)
    ]
    return ModelRankings(alone, summaries[models:])


def compare(
    source: Source,
    rules: Order,
    lower_is_positive: tuple[bool, bool],
    metric: str,
    confidence: IntervalOptions,
    resources: Resources,
) -> Comparison:
    """Test a figure of a source's two scores, on the samples that have both."""
    from . import paired

    rows = reduce(source, CollectRows(rules.skipping, _PAIRED_TEST), resources)
    clustering, threads = Clustering.of(source.about), resources.threads
    return paired.compare(rows, rules, lower_is_positive, clustering, metric, confidence, threads)


class RocAccumulator:
    """Builds an exact `Roc` batch by batch, and moves scores to disk past a memory budget.

    Use it in a `with` block, from one thread. A result whose scores are on disk works only inside
    that block.

    Args:
        memory: The budget, in bytes or as text such as "512MB". By default 1GB, or less in a
            small container.
        spill_dir: A folder on a real disk. By default the system's temporary folder.

    The other arguments are those of `fastmetrics.roc`.

    Examples:
        >>> with fm.RocAccumulator(memory="512MB") as batches:
        ...     batches.update([0, 1], [0.2, 0.4])
        ...     batches.update([0, 1], [0.6, 0.8])
        ...     print(batches.result().auc())
        0.75
    """

    def __init__(
        self,
        *,
        memory: int | str | None = None,
        spill_dir: StrPath | None = None,
        pos_label: LabelLike | None = None,
        one_vs_rest: bool = False,
        lower_is_positive: bool = False,
        logits: bool = False,
        ignore_true: object = None,
        ignore_score: object = None,
        missing: Missing = "raise",
        threads: int | None = None,
    ) -> None:
        target = Target.given(pos_label, one_vs_rest, lower_is_positive, logits)
        skipping = Skipping.given(ignore_true, ignore_score, missing, "score")
        self._rules = Order(target, skipping, copy=True)
        self._threads, self._scratch = thread_count(threads), Scratch(memory, spill_dir)
        resources = Resources(self._threads, self._scratch)
        self._sorter: Sorter | None = self._rules.start(resources)
        self._about: SourceInfo | None = None
        """What the batches so far are together."""

    def update(
        self,
        y_true: object,
        y_score: object,
        *,
        sample_weight: object = None,
        where: object = None,
        by: object = None,
    ) -> None:
        """Add a batch, whose arrays may then be reused. A batch that is refused adds nothing.

        The arguments are those of `fastmetrics.roc`. Give `by` with every batch or with none.
        """
        sorter, threads = self._open_sorter(), self._threads
        keys = Keying.of(y_true, by, None)
        inputs = y_true, {"y_score": y_score}, sample_weight, where, keys
        arrays = Arrays(*inputs, skipping=self._rules.skipping)
        earlier = self._about or arrays.about
        if earlier.group_columns != arrays.about.group_columns:
            raise InputError("Give `by` with every batch of a RocAccumulator, or with none.")
        reads = list(_with_real_keys(arrays, keys).reads(threads))
        feed(sorter.dry_run(), reads, threads)
        # Only part of the batch would be in if the disk filled, so nothing could be trusted.
        self._sorter = None
        feed(sorter, reads, threads)
        self._sorter = sorter
        self._about = arrays.about if arrays.about.are_pixels else earlier

    def result(self) -> Roc:
        """The ROC of all batches so far, with `groups` if they had `by`."""
        about = replace(self._about or Source.about, keys_of=None)
        return result_of([self._open_sorter().finish()], self._rules, about, self._threads, Roc)

    def _open_sorter(self) -> Sorter:
        if self._sorter is None:
            raise InputError("This RocAccumulator has closed, or an update failed part of the way.")
        return self._sorter

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self._sorter = None
        self._scratch.close()


def _with_real_keys(arrays: Arrays, keys: Keying | None) -> Source:
    """Arrays may number their keys, but another batch would give a number to another key."""
    if keys is None:
        return arrays

    def named(column: Column, given: Keys) -> Column:
        if given.places is None:
            return column
        categories = given.named(np.arange(int(column.values.max()) + 1))
        return column._replace(categories=objects(categories.tolist()))

    def step(batch: Batch) -> Batch:
        assert batch.groups is not None
        columns = batch.groups.key_parts or [batch.groups]
        return batch._replace(groups=combined(list(map(named, columns, keys.by.values()))))

    return Mapped(arrays, step)
