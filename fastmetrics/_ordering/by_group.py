"""Bring each group's samples together, and put those of many groups in order at once."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastmetrics_kernels import grouping, segments, sweeping
from fastmetrics_kernels.jit import Array
from fastmetrics_kernels.vectors import TILE_NEGATIVES

from .._inputs.column import as_bits
from .._inputs.dtypes import DType
from .._inputs.group_codes import Places
from .._threads import in_order
from .blocks import Packed, cut
from .key_sort import ascending_order, flip, sort_keys, sort_segments, sortable, to_keys
from .ordered_groups import Piece, are_in_order, laid_out, whole_groups
from .ranges import Range, partition
from .rows import COUNTED, POSITIVES, Samples
from .runs import SortedRuns
from .segments import GROUP_RANGE_SCALE, GroupScores, Segments, Tagged, edges_of, sorted_pile
from .storage import BLOCK, MEMORY, Slabs, Storage

COMPARED_BYTES = 160
"""Comparing all pairs beats sorting up to about 40 pairs a sample of 32 bits, or 20 of 64."""

LARGE = 1 << 12
"""A group of more samples is sorted at once. That is worth some Python objects, and folds ties."""


def each_pile(scores: GroupScores, threads: int) -> list[SortedRuns]:
    """The pile of every group. Small ones without weights are sorted many at a time."""
    piles: dict[int, SortedRuns] = {}

    def add_piles(part: Segments) -> None:
        packed, halves = _sorted_halves(part)
        keys = (packed[start:stop] for start, stop in pairwise(halves.tolist()))
        for number in part.groups.tolist():
            sides = [Packed(next(keys), sortable(dtype), upper) for upper in (False, True)]
            run = [block for side in sides for block in cut(side, BLOCK)]
            if run and number not in scores.piles:
                piles[number] = SortedRuns((run,), dtype)

    if len({part.form for part in scores.parts}) == 1 and scores.parts[0].weights is None:
        dtype = scores.parts[0].dtype
        scores.map_whole(add_piles, 1)  # which is mostly Python, so threads would not help
    return [piles.get(n) or scores.pile(n, n + 1, threads) for n in range(scores.accounts.shape[1])]


def pairs_won(scores: GroupScores, threads: int) -> Array:
    """Twice the pairs that the positives win in each group's parts, unweighted. A tie is half."""
    pairs = np.zeros(scores.accounts.shape[1])

    def count(part: Segments) -> None:
        values, (negatives, positives) = part.scores[:], part.sizes.T
        if np.dot(negatives, positives) * values.itemsize <= COMPARED_BYTES * values.size:
            padded = np.concatenate([values, np.zeros(TILE_NEGATIVES, values.dtype)])
            segments.compare_pairs(padded, part.edges, won := np.empty(part.groups.size, np.int64))
            pairs[part.groups] = won
            return
        packed, halves = _sorted_halves(part)
        in_half, won = np.empty((2, halves.size - 1), np.int64)
        sweeping.rank_sums(packed, halves, in_half, won)
        lower_negatives = halves[1::2] - halves[:-1:2] - in_half[::2]
        pairs[part.groups] = won[::2] + won[1::2] + 2 * in_half[1::2] * lower_negatives

    scores.map_whole(count, threads)
    return pairs


def _sorted_halves(part: Segments) -> tuple[Array, Array]:
    """Labelled keys, and the edges of each group's two sides of zero, within which they ascend."""
    bits, dtype = as_bits(part.scores[:]), sortable(part.dtype)
    packed, halves = np.empty_like(bits), np.empty_like(part.edges)
    grouping.pack_halves(bits, _key_plan(dtype), part.edges, packed, halves)
    sort_segments(packed, halves)
    return packed, halves


def _key_plan(dtype: DType) -> Array:
    return np.array([flip(dtype), dtype.kind == "f"], f"u{dtype.itemsize}")


def ranked(tagged: Tagged, starts: Array) -> tuple[Array, Array | None]:
    """Labelled keys that ascend within each group, and their weights. `starts` is overwritten."""
    tags, scores, weights = tagged
    packed = np.empty(tags.size, np.uint64)
    if weights is None and scores.itemsize == 4:
        grouping.pack_narrow(as_bits(scores), _key_plan(scores.dtype), tags, packed)
        sort_keys(packed)
        return packed, None
    moved = None if weights is None else np.empty(tags.size)
    keys = to_keys(scores)
    grouping.pack_ranks(keys, ascending_order(keys), tags, weights, starts, packed, moved)
    return packed, moved


class _GroupRange(NamedTuple):
    """Neighbouring groups, each with its samples together. They are numbered by `Places`."""

    places: Array
    edges: Array
    """As in `Segments`, of the small and the large groups alike."""
    small: Segments
    piles: dict[int, SortedRuns]


def split_by_group(
    samples: list[Samples], places: Places, threads: int, storage: Storage
) -> tuple[Array, GroupScores]:
    """The keys that occur, and each one's scores. The samples must be of one `Form`.

    Their group codes are overwritten.
    """
    dtype, slabs = samples[0].scores.dtype, Slabs()

    def by_place(part: Samples) -> Samples:
        assert part.groups is not None
        # The place is what is partitioned, and the score rides along as a weight would.
        scores = part.scores.astype(sortable(dtype), copy=False)
        return Samples(places(part.groups, out=part.groups), part.marks, scores)

    def group_range(ranges: tuple[Range, Range | None]) -> _GroupRange:
        scored, weighed = ranges
        assert scored.weights is not None
        tagged = Tagged(scored.keys, scored.weights, weighed and weighed.weights)
        return _group_range(Segments.of(tagged, 0, dtype), tagged.scores, storage, slabs)

    def run_range(pieces: list[Piece]) -> _GroupRange:
        return _group_range(laid_out(pieces, dtype), None, storage, slabs)

    keyed = list(in_order(by_place, samples, threads))
    if are_in_order(samples, threads):
        ranges = list(in_order(run_range, whole_groups(samples), threads))
    else:
        scored = list(partition(keyed, threads, scale=GROUP_RANGE_SCALE))
        weighed: list[Range | None] = [None] * len(scored)
        if samples[0].weights is not None:  # partitioned alike, so they come to the same places
            again = [k._replace(weights=p.weights) for k, p in zip(keyed, samples, strict=True)]
            weighed = list(partition(again, threads, scale=GROUP_RANGE_SCALE))
        ranges = list(in_order(group_range, zip(scored, weighed, strict=True), threads))
    present = np.concatenate([counted.places for counted in ranges])
    return places.keys(present), _numbered(ranges, threads, storage)


def _group_range(part: Segments, room: Array | None, storage: Storage, slabs: Slabs) -> _GroupRange:
    """Sort the large groups of a range. `room` is memory that its scores may go to, if any."""
    part = part._replace(groups=slabs.copy(part.groups), edges=slabs.copy(part.edges))
    is_large = part.edges[2::2] - part.edges[:-1:2] > LARGE
    piles = {
        place: sorted_pile([part.between(place, place + 1).samples()], part.dtype, 1, storage)
        for place in part.groups[is_large].tolist()
    }
    if piles:
        small = part.take((~is_large).nonzero()[0])
    elif room is None:
        small = part
    else:  # back in place, since copying is faster than the system's mapping of fresh memory
        room[:] = part.scores[:]
        small = part._replace(scores=room)
    return _GroupRange(part.groups, part.edges, small.moved(storage), piles)


def _numbered(ranges: list[_GroupRange], threads: int, storage: Storage) -> GroupScores:
    """The groups of ascending ranges, numbered from 0."""
    firsts = edges_of(np.array([counted.places.size for counted in ranges])).tolist()
    accounts = np.zeros((POSITIVES + 1, firsts[-1]), np.int64)
    unsorted = sum(counted.small.edges[-1] for counted in ranges)
    is_mostly_piles = 2 * unsorted < sum(counted.edges[-1] for counted in ranges)

    def number(i: int) -> Segments:
        places, edges, small, piles = ranges[i]
        sizes, positives = accounts[COUNTED:, firsts[i] : firsts[i + 1]]
        np.subtract(edges[2::2], edges[:-1:2], out=sizes)
        np.subtract(edges[2::2], edges[1::2], out=positives)
        rows = places.searchsorted(small.groups) if piles else np.arange(places.size)
        if is_mostly_piles and storage is MEMORY:  # a view would hold on to all the scores
            small = small._replace(scores=small.scores[:].copy())
        np.add(rows, firsts[i], out=small.groups)
        return small

    parts = [part for part in in_order(number, range(len(ranges)), threads) if part.groups.size]
    large = {
        firsts[i] + int(counted.places.searchsorted(place)): pile
        for i, counted in enumerate(ranges)
        for place, pile in counted.piles.items()
    }
    return GroupScores(accounts, parts, large, storage)
