"""The rankings of many groups: the store that a result holds, and columns of their figures."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple

import numpy as np

from fastmetrics_kernels import limits, segments
from fastmetrics_kernels.jit import Array

from .._confusion.cells import Legend
from .._confusion.result import Confusion
from .._inputs.batch import is_extreme
from .._inputs.skipped import Skipped
from .._ordering.by_group import LARGE, each_pile, pairs_won, ranked
from .._ordering.reduction import OrderedScores, OrderSummary
from .._ordering.rows import COUNTED, POSITIVES
from .._ordering.segments import GroupScores, Segments, chunks, sum_groups
from .._ordering.target import Target
from .._plain import Json
from .._results.archive import Put, Reader
from .._results.grouped import Grouped
from .._results.metric import Figure, Scope, Store
from .._threads import in_order
from . import saving
from .base import R
from .curves import Cutoff
from .limits import Reading
from .measures import ONE_BIN, CurveSums, ManyRankings, Pairs, Term

MAX_SWEPT = 1 << 17
"""A larger group is sorted faster by itself. With weights the limit is LARGE, lest sums drift."""
COMPARED_POSITIVES = 150
"""Comparing beats sorting while a sample's group has about so many positives, or fewer."""


class ManyRocs(ManyRankings):
    """The figures of all groups as arrays. Entries of the groups that are `hard` mean nothing."""

    def __init__(self, scores: GroupScores, target: Target, threads: int) -> None:
        self._scores, self._threads = scores, threads
        self.lower_is_positive, self.logits = target.lower_is_positive, target.logits
        self.accounts, self.positives = scores.accounts[:POSITIVES], scores.accounts[POSITIVES]
        self.is_weighted = any(part.weights is not None for part in scores.parts)
        self._alone: Array = self.accounts[COUNTED] > (LARGE if self.is_weighted else MAX_SWEPT)
        self._alone[list(scores.piles)] = True

    @property
    def negatives(self) -> Array:
        """How many each group has, whatever their weight."""
        return np.asarray(self.accounts[COUNTED] - self.positives)

    def hard(self) -> Array:
        """The groups that are large, or whose weights' products floats cannot hold."""
        if not self.is_weighted:
            return self._alone
        masses = np.array([self.pairs.positives, self.pairs.negatives])
        return np.asarray(self._alone | is_extreme(masses).any(axis=0))

    @functools.cached_property
    def masses(self) -> tuple[Array, Array]:
        return self.pairs[:2] if self.is_weighted else (self.positives * 1.0, self.negatives * 1.0)

    def _read(self, reading: Reading) -> Array:
        readings = np.zeros(self._alone.size)

        def compare(part: Segments) -> None:
            scores = part.scores[:]
            padded = np.concatenate([scores, np.zeros(limits.LANES, scores.dtype)])
            ends = (part.edges[2::2] - part.edges[1::2]).cumsum()
            marks, steps = np.empty(2**15, np.int32), np.empty((limits.STEP_ROWS, ends[-1]))
            limits.count_steps(padded, part.edges, self.lower_is_positive, marks, steps)
            readings[part.groups] = reading.of_groups(steps, ends, per_positive=True)

        def sweep(span: slice, packed: Array, weights: Array | None, ends: Array) -> None:
            steps, step_ends = np.empty((limits.STEP_ROWS, packed.size)), np.empty_like(ends)
            limits.walk_steps(packed, weights, ends, self.lower_is_positive, steps, step_ends)
            readings[span] = reading.of_groups(steps, step_ends)

        if self._are_compared():
            self._scores.map_whole(compare, self._threads)
        else:
            self.visit(sweep)
        return readings

    def _are_compared(self) -> bool:
        """Whether to compare each positive with its whole group, and so to sort nothing."""
        sizes = self._scores.unsorted() if self._scores.piles else self.accounts[COUNTED]
        if self.is_weighted or sizes.max(initial=0) > limits.MAX_COMPARED:
            return False
        return bool(np.dot(self.positives, sizes) <= COMPARED_POSITIVES * sizes.sum())

    def sums(self, term: Term, edges: Array = ONE_BIN) -> Array:
        sums = np.zeros((self._alone.size, 2, edges.size + 1))
        for tags, scores, weights in self._scores.entries():
            for label in False, True:
                in_class = (tags & 1) == label
                used = (in_class if weights is None else in_class & (weights > 0)).nonzero()[0]
                values = scores.take(used).astype(np.float64)
                cells = tags.take(used) * np.int64(edges.size + 1) + edges.searchsorted(values)
                terms = term(values, label)
                np.add.at(sums.ravel(), cells, terms if weights is None else terms * weights[used])
        return sums.transpose(1, 2, 0)

    def bin_gaps(self, edges: Array) -> Array:
        sums, bounds = np.zeros(self._alone.size), np.concatenate([[-1], edges, [1]])

        def add(part: Segments) -> None:  # one group at a time, or memory would grow with the bins
            scores, weights = part.scores[:], None if part.weights is None else part.weights[:]
            scores = self.probabilities(
                scores if weights is None else np.where(weights > 0, scores, 0)
            )
            gaps, of_part = np.zeros(edges.size + 1), np.empty(part.groups.size)
            limits.sum_bin_gaps(scores, weights, part.edges, bounds, gaps, of_part)
            sums[part.groups] = of_part

        self._scores.map_whole(add, self._threads)
        return sums

    @functools.cached_property
    def pairs(self) -> Pairs:
        if self.is_weighted:
            return self._swept(None)
        won = pairs_won(self._scores, self._threads)
        return self._flagged_first(self.positives * 1.0, self.negatives * 1.0, won)

    @functools.cached_property
    def _curve_sums(self) -> CurveSums:
        curves = np.zeros((3, self._alone.size))
        self.pairs = self._swept(curves)  # which saves sorting the groups again
        return CurveSums(*curves)

    def _swept(self, curves: Array | None) -> Pairs:
        """Count each group's pairs, and fill any `curves` with the rows of `walk_curves`."""
        pairs = np.zeros((3, self._alone.size))

        def sweep(span: slice, packed: Array, weights: Array | None, ends: Array) -> None:
            totals, walked = np.empty((2, 3, ends.size))
            segments.count_pairs(packed, weights, ends, totals)
            if weights is not None:
                _round_off_perfect(packed, ends, totals)
            pairs[:, span] = totals
            if curves is not None:
                segments.walk_curves(packed, weights, ends, totals, self.lower_is_positive, walked)
                curves[:, span] = walked

        self.visit(sweep)
        return self._flagged_first(*pairs)

    def _flagged_first(self, p: Array, n: Array, won: Array) -> Pairs:
        return Pairs(p, n, 2 * p * n - won if self.lower_is_positive else won)

    def visit(self, sweep: Callable[[slice, Array, Array | None, Array], None]) -> None:
        """Hand over some small groups at a time, with their sorted keys, weights and ends."""
        sizes = self.accounts[COUNTED]

        def sort(span: tuple[int, int]) -> None:
            groups = slice(*span)
            ends = sizes[groups].cumsum()
            sweep(groups, *ranked(self._scores.in_one_dtype(*span), ends - sizes[groups]), ends)

        list(in_order(sort, chunks(sizes * ~self._alone, self._alone), self._threads))


class RankedGroups(Store[R]):
    """The store of all groups' scores, which makes a group's `Roc` or sketch when asked."""

    def __init__(self, kind: type[R], scores: GroupScores, target: Target, threads: int) -> None:
        self._kind, self._scores, self._target, self._threads = kind, scores, target, threads
        self._large: dict[int, R] = {}

    @classmethod
    def of(cls, groups: Grouped[R]) -> "RankedGroups[R]":
        """From one or more groups that are kept as results, as the oldest saved files have them."""
        results = [groups.store[number] for number in range(len(groups))]
        accounts = np.array([(*astuple(r.skipped), r.positives) for r in results]).T
        piles = {number: result._pile for number, result in enumerate(results)}
        first = results[0]
        scores = GroupScores(accounts, [], piles, first._pile.storage)
        return cls(type(first), scores, first._target, first._threads)

    @property
    def size(self) -> int:
        return self._scores.size

    def __getitem__(self, number: int) -> R:
        if number in self._large:  # merged once, however often the group is asked for
            return self._large[number]
        *skipped, positives = self._scores.accounts[:, number].tolist()
        pile = self._scores.pile(number, number + 1, self._threads)
        ordered = OrderedScores(pile, positives, Skipped(*skipped))
        result = self._kind._make(ordered, self._target, self._threads)
        if len(pile.runs) > 1 and number in self._scores.piles:
            self._large[number] = result
        return result

    def results(self, groups: int) -> Iterable[R]:
        piles, accounts = each_pile(self._scores, self._threads), self._scores.accounts.T.tolist()
        make, target, threads = self._kind._make, self._target, self._threads
        return [
            make(OrderedScores(pile, positives, Skipped(*skipped)), target, threads)
            for pile, (*skipped, positives) in zip(piles, accounts, strict=True)
        ]

    @functools.cached_property
    def _sweeps(self) -> ManyRocs:
        return ManyRocs(self._scores, self._target, self._threads)

    def columns(self, figures: Sequence[Figure], numbers: Array) -> list[Array]:
        with np.errstate(all="ignore"):
            whole = [m.column and m.column(self._sweeps, None) for m, _ in figures]
        columns = [None if column is None else column[numbers] for column in whole]
        are_swept = any(m.column and m.scope is not Scope.SAMPLES for m, _ in figures)
        hard = self._sweeps.hard()[numbers] if are_swept else None
        return self.fill_exactly(figures, numbers, columns, hard)

    def span(self, first: int, stop: int) -> Store[R]:
        return RankedGroups(self._kind, self._scores.span(first, stop), self._target, self._threads)

    def regrouped(self, parts: Sequence[tuple[Store[R], Array]], groups: int) -> Store[R]:
        stores = [(store, numbers) for store, numbers in parts if isinstance(store, RankedGroups)]
        target = functools.reduce(Target.join, [store._target for store, _ in stores])
        scores = sum_groups([(s._scores, numbers) for s, numbers in stores], groups, self._threads)
        return RankedGroups(self._kind, scores, target, self._threads)

    def write(self, put: Put) -> Json:
        return saving.write_groups(self._scores, put, self._threads)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_sweeps"}


def by_group(kind: type[R], summary: OrderSummary, threads: int) -> Grouped[R]:
    """The result of each group."""
    if summary.groups is None:
        return Grouped.of([], [])
    keys, scores = summary.groups
    return Grouped(keys, RankedGroups(kind, scores, summary.target, threads))


def read_groups(pooled: R, state: Json, groups: int, reader: Reader) -> RankedGroups[R]:
    """The reverse of `RankedGroups.write`."""
    scores = saving.read_groups(pooled, state, groups, reader)
    return RankedGroups(type(pooled), scores, pooled._target, reader.resources.threads)


def flagged(groups: Grouped[R], cutoff: Cutoff | float, legend: Legend) -> Grouped[Confusion]:
    """The matrix of each group at a threshold."""
    from .._confusion.groups import of_flags

    if not groups:
        return Grouped.of([], []).named(groups.names, typed=groups.typed)
    threshold, tied_share = cutoff if isinstance(cutoff, Cutoff) else Cutoff(cutoff)
    store = groups.store if isinstance(groups.store, RankedGroups) else RankedGroups.of(groups)
    scores, masses = store._scores, np.zeros(4 * len(groups))
    for part in scores.entries():
        # Doubles hold a threshold that was rounded to any float, and integers compare as they are.
        values = part.scores.astype(np.float64) if part.scores.dtype.kind == "f" else part.scores
        flags = values <= threshold if store._target.lower_is_positive else values >= threshold
        cells = 2 * part.tags.astype(np.int64) + flags
        weights: Array | float = 1.0 if part.weights is None else part.weights
        if tied_share < 1:
            shares = np.where(values == threshold, tied_share, 1.0)
            np.add.at(masses, cells - flags, weights * (1 - shares))
            weights = weights * shares
        np.add.at(masses, cells, weights)
    masses = masses if scores.weighted or tied_share < 1 else masses.astype(np.int64)
    cut = of_flags(Confusion, masses.reshape(-1, 2, 2), scores.accounts, legend, store._threads)
    return groups.holding(cut)


def _round_off_perfect(packed: Array, ends: Array, totals: Array) -> None:
    """Give the weight of all its pairs to each group that loses none, whatever the rounding."""
    with np.errstate(all="ignore"):  # groups with extreme weights are computed again alone
        every, won = 2 * totals[0] * totals[1], totals[2]
        is_near = (won < every) & (won > every * (1 - 1e-9))
    if is_near.any():
        segments.count_pairs(packed, None, ends, counts := np.empty_like(totals))
        np.copyto(won, every, where=is_near & (counts[2] == 2 * counts[0] * counts[1]))
