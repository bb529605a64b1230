"""Sorted scores in blocks. Equal scores share a block, so blocks combine by their totals alone."""

import bisect
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple, Protocol, TypeAlias, cast

import numpy as np

from fastmetrics_kernels import summing, sweeping
from fastmetrics_kernels.jit import Array

from .._inputs.batch import check_total_weight, scale_near_1
from .._inputs.dtypes import DType
from . import key_sort
from .key_sort import to_keys, to_scores

Mass: TypeAlias = int | Fraction
"""A count, or exactly the float that a sum of weights came to."""


class ScoreCounts(NamedTuple):
    """Steps: distinct scores, ascending, with the count or weight of each class at each."""

    scores: Array
    positives: Array
    negatives: Array

    @property
    def size(self) -> int:
        return self.scores.size

    @property
    def low(self) -> float:
        return cast("float", self.scores.item(0))

    @property
    def high(self) -> float:
        return cast("float", self.scores.item(-1))

    def load(self) -> "ScoreCounts":
        return self

    def steps(self) -> "ScoreCounts":
        return self

    def part(self, start: int, stop: int | None = None) -> "ScoreCounts":
        return ScoreCounts(*(array[start:stop] for array in self))

    def below(self, score: float) -> int:
        """How many entries are below a score."""
        # Python compares integers with floats exactly, which NumPy does not.
        return bisect.bisect_left(range(self.size), score, key=self.scores.item)


class Packed(NamedTuple):
    """Each sample's score as an unsigned key, ascending, with its label in the lowest bit."""

    keys: Array
    dtype: DType
    upper: bool
    """The top bit that all these keys had."""

    @property
    def size(self) -> int:
        return self.keys.size

    @property
    def low(self) -> float:
        return cast("float", to_scores(self.keys[:1], self.dtype, self.upper).item())

    @property
    def high(self) -> float:
        return cast("float", to_scores(self.keys[-1:], self.dtype, self.upper).item())

    def load(self) -> "Packed":
        return self

    def steps(self) -> ScoreCounts:
        distinct = np.empty_like(self.keys)
        positives, negatives = np.empty((2, self.size), np.int64)
        steps = sweeping.collapse(self.keys, distinct, positives, negatives)
        scores = to_scores(distinct[:steps], self.dtype, self.upper)
        return ScoreCounts(scores, positives[:steps], negatives[:steps])

    def part(self, start: int, stop: int | None = None) -> "Packed":
        return Packed(self.keys[start:stop], self.dtype, self.upper)

    def below(self, score: float) -> int:
        """How many entries are below a score that lies between the lowest and the highest."""
        bound = np.array([score], self.dtype)
        # A score from a wider dtype may have been rounded down, onto one that is below it.
        key = (to_keys(bound) << 1) + (bound.item() < score)
        return int(self.keys.searchsorted(key, "right" if bound.item() < score else "left")[0])


class WeightedKeys(NamedTuple):
    """Sorted keys with their weights, which are summed by score only when a metric reads them."""

    packed: Packed
    weights: Array
    size: int
    """How many distinct scores there are."""

    @property
    def low(self) -> float:
        return self.packed.low

    @property
    def high(self) -> float:
        return self.packed.high

    def load(self) -> ScoreCounts:
        return sum_by_score(self.packed, np.arange(self.packed.size), self.weights)


def sum_by_score(
    packed: Packed, order: Array, weights: Array | None, cells: Array | None = None
) -> ScoreCounts:
    """The count or weight of each class at each score, of keys that `order` sorts.

    `cells` gets twice each sample's step, plus its label.
    """
    distinct = np.empty_like(packed.keys)
    masses = np.empty((2, packed.size), np.int64 if weights is None else np.float64)
    steps = sweeping.sum_steps(packed.keys, order, weights, distinct, masses, cells)
    scores = to_scores(distinct[:steps], packed.dtype, packed.upper, out=distinct[:steps])
    return ScoreCounts(scores, masses[1, :steps], masses[0, :steps])


Sorted: TypeAlias = ScoreCounts | Packed


class Loadable(Protocol):
    """Sorted scores, wherever they are kept."""

    @property
    def size(self) -> int: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...
    def load(self) -> Sorted: ...


class Block(NamedTuple):
    """Sorted scores and their totals."""

    data: Loadable
    positives: Mass
    negatives: Mass
    pairs: Mass
    """Twice the pairs in which the positive scores higher; a tie is half of one."""


Run: TypeAlias = list[Block]
"""Blocks in ascending order, no two of which overlap."""


def cut(data: Sorted, limit: int) -> Iterator[Block]:
    """Blocks of at most `limit` entries. A longer tie becomes a single step."""
    start = 0
    while start < data.size:
        stop = start + limit
        if isinstance(data, Packed) and stop < data.size:
            as_positive = data.keys[stop] | 1
            stop, first_positive = data.keys.searchsorted([as_positive ^ 1, as_positive]).tolist()
            if stop == start:
                stop = int(data.keys.searchsorted(as_positive, "right"))
                score = to_scores(data.keys[start : start + 1], data.dtype, data.upper)
                counts = np.array([[stop - first_positive], [first_positive - start]])
                yield summarise(ScoreCounts(score, *counts))
                start = stop
                continue
        yield summarise(data if stop - start >= data.size else data.part(start, stop))
        start = stop


def summarise(data: Sorted) -> Block:
    """The block of some sorted scores."""
    if isinstance(data, Packed):
        totals = np.empty((2, 1), np.int64)
        sweeping.rank_sums(data.keys, np.array([0, data.size]), totals[0], totals[1])
        (positive_count,), (pairs,) = totals.tolist()
        return Block(data, positive_count, data.size - positive_count, pairs)
    _, positives, negatives = data
    if positives.dtype.kind == "f":
        with np.errstate(over="ignore"):
            sums = float(positives.sum()), float(negatives.sum())
        check_total_weight(sum(sums))
        of_p, of_n = map(scale_near_1, sums)
        summing.weigh_pairs(positives, negatives, of_p, of_n, scaled := np.empty(1))
        won = Fraction(scaled.item()) / Fraction(of_p) / Fraction(of_n)
        p_mass, n_mass = map(Fraction, sums)
        return Block(data, p_mass, n_mass, _capped(won, 2 * p_mass * n_mass, data))
    beaten = 2 * running_sum(negatives) - negatives
    p, n = int(positives.sum()), int(negatives.sum())
    dtype = np.int64 if 2 * p * n < 2**63 else object
    return Block(data, p, n, int(np.dot(positives.astype(dtype), beaten.astype(dtype))))


def cut_weighted(packed: Packed, weights: Array, limit: int) -> Iterable[Block]:
    """Blocks of at most `limit` entries, from sorted keys and their weights."""
    scores = sweeping.count_scores(packed.keys, weights) if packed.size >= key_sort.FEW else 0
    if packed.size // 8 < scores <= limit:
        sweeping.weigh_keys(packed.keys, weights, totals := np.empty(3))
        # Products of more extreme totals need the scaling that `summarise` does.
        if all(total == 0 or 1e-70 < total < 1e70 for total in totals[:2].tolist()):
            positives, negatives, pairs = map(Fraction, totals.tolist())
            data = WeightedKeys(packed, weights, scores)
            pairs = _capped(pairs, 2 * positives * negatives, data)
            return [Block(data, positives, negatives, pairs)]
    steps = weighty(sum_by_score(packed, np.arange(packed.size), weights))
    # Ties leave some of the room unused, which views would hold on to.
    return cut(ScoreCounts(*map(np.copy, steps)) if 2 * steps.size < packed.size else steps, limit)


def _capped(won: Fraction, every: Fraction, data: Loadable) -> Fraction:
    """A rounded weight of the pairs that are won, which is that of all pairs if none is lost."""
    if won >= every:
        return every
    if won / every < 1 - 1e-12:
        return won
    _, positives, negatives = data.load().steps()
    return won if negatives[np.argmax(positives > 0) :].any() else every


def running_sum(masses: Array, start: Mass = 0) -> Array:
    """The cumulative sum, without drift."""
    sums = np.empty(masses.size, np.float64 if masses.dtype.kind == "f" else np.int64)
    first = float(start) if masses.dtype.kind == "f" else int(start)
    summing.running_sum(np.ascontiguousarray(masses, sums.dtype), first, sums)
    return sums


def to_steps(scores: Array, positives: Array, negatives: Array) -> ScoreCounts:
    """Steps from scores in any order, without those that have no weight."""
    order = scores.argsort(kind="stable")  # which makes use of the sorted runs among them
    scores = scores.take(order)
    is_new = np.ones(scores.size, bool)
    np.not_equal(scores[1:], scores[:-1], out=is_new[1:])
    masses = [mass.take(order) for mass in (positives, negatives)]
    if not is_new.all():
        starts = is_new.nonzero()[0]
        # NumPy adds each tie pairwise, so weights do not drift.
        scores, masses = scores.take(starts), [np.add.reduceat(mass, starts) for mass in masses]
    return weighty(ScoreCounts(scores + 0, *masses))  # adding 0 makes -0.0 into 0.0


def weighty(steps: ScoreCounts) -> ScoreCounts:
    """The steps that have any weight."""
    used = (steps.positives != 0) | (steps.negatives != 0)
    return steps if used.all() else ScoreCounts(*(array[used] for array in steps))
