"""Scores as unsigned keys of the same width and order, and the sort of such keys on one thread.

Keys have 32 or 64 bits, and are as the ordering kernels make them. Scratch has a bounded size.
"""

import math
from itertools import pairwise

import numpy as np

from fastmetrics_kernels import sorting
from fastmetrics_kernels.jit import Array

from .._inputs.coding import tally
from .._inputs.column import as_bits
from .._inputs.dtypes import DType


def sortable(dtype: DType) -> DType:
    """The dtype in which such scores are ordered: their own, or one of 32 bits that holds them."""
    if dtype.itemsize >= 4:
        return dtype
    return np.dtype(np.float32 if dtype.kind == "f" else np.int32)


def middle(dtype: DType) -> int:
    """The first key whose top bit is set."""
    return 1 << (8 * dtype.itemsize - 1)


def flip(dtype: DType) -> int:
    """The bits in which a key differs from its score, unless that is a negative float."""
    return 0 if dtype.kind == "u" else middle(dtype)


def to_keys(scores: Array) -> Array:
    """The key of each score."""
    bits = as_bits(scores)
    if scores.dtype.kind != "f":
        return np.asarray(bits ^ flip(scores.dtype))
    # A negative float's bits are negated, by arithmetic since signs come at random.
    is_negative = bits >> (8 * bits.itemsize - 1)
    return np.asarray((bits ^ (-is_negative | middle(scores.dtype))) + is_negative)


def to_scores(packed: Array, dtype: DType, upper: bool, out: Array | None = None) -> Array:
    """The scores of keys that gave up their top bit, which was `upper`, to carry a label."""
    bits: Array = np.right_shift(packed, 1, out)
    if dtype.kind == "f" and not upper:
        np.negative(bits, out=bits)
    elif restore := flip(dtype) ^ (middle(dtype) if upper else 0):
        bits ^= restore
    return bits.view(dtype)


FEW = 1 << 12
"""Fewer keys go to NumPy, which is as fast for them and has nothing to compile."""

LONG = 1 << 16
"""A range of this many keys is probed for a long tie, which no choice of ranges could divide."""

MANY = 1 << 21
"""More keys go to NumPy, which needs no scratch."""

MOVES = 4
"""An insertion sort that needs more moves than this for each key is slower than sorting anew."""


def sort_keys(keys: Array, edges: Array | None = None) -> None:
    """Sort contiguous keys in place. Any `edges` bound ranges that are already in order."""
    if keys.size < FEW:
        keys.sort()
    elif edges is not None:
        sort_segments(keys, edges)
    elif (probe := _long_tie(keys)) is not None:
        _sort_around_tie(keys, probe)
    elif keys.size > MANY:
        keys.sort()
    else:
        sorting.sort(keys, np.array([0, keys.size]), *_scratch(keys))


def sort_segments(keys: Array, edges: Array) -> None:
    """Sort the keys between each edge and the next in place."""
    if keys.size < FEW:
        for start, stop in pairwise(edges.tolist()):
            keys[start:stop].sort()
    else:
        longest = (edges[1:] - edges[:-1]).max()
        sorting.sort(keys, edges, *_scratch(keys[:longest]))


def sort_with_weights(keys: Array, weights: Array, edges: Array | None = None) -> None:
    """Sort contiguous keys in place, and their weights with them. See `sort_keys` for `edges`."""
    if FEW <= keys.size < LONG * 4:
        # Short tags sort fastest, and the keys of one range differ little, so few end up misplaced.
        edges = np.array([0, keys.size]) if edges is None else edges
        tags, longest = np.empty(keys.size, np.uint32), np.diff(edges).max()
        moves = MOVES if sorting.tag(keys, edges, tags) else 0
        sort_segments(tags, edges)
        scratch = np.empty_like(keys[:longest]), np.empty_like(weights[:longest])
        if sorting.gather(tags, edges, moves, keys, weights, *scratch):
            return
    order = ascending_order(keys)
    keys[:], weights[:] = keys.take(order), weights.take(order)


def ascending_order(keys: Array) -> Array:
    """The positions that sort some keys."""
    if keys.size < FEW // 16:
        return keys.argsort()
    # Sorting each key with its position below it is several times faster than an argsort.
    tags = np.empty(keys.size, np.uint64)
    lost_bits = sorting.tag(keys, np.array([0, keys.size]), tags)
    sort_keys(tags)
    tags &= (1 << keys.size.bit_length()) - 1
    order = tags.view(np.int64)
    if lost_bits and not sorting.is_ascending(keys, order):
        # The stable sort makes use of the order that is already there.
        return order.take(keys.take(order).argsort(kind="stable"))
    return order


def fold_ties(keys: Array, weights: Array) -> tuple[Array, Array]:
    """Labelled keys and weights, with ties summed where that beats sorting them.

    Both arrays may be overwritten. If nothing is summed, they come back themselves.
    """
    if (probe := _long_tie(keys)) is not None:
        tie, masses = _either_label(keys, probe), np.empty(2)
        others = sorting.take_out(keys, weights, probe, masses)
        keys, weights = np.append(keys[:others], tie), np.append(weights[:others], masses)
    if keys.size < FEW or 8 * _distinct_keys(keys) > keys.size:
        return keys, weights
    sums = tally(keys, weights)
    return sums.cells.astype(keys.dtype), sums.masses


def _distinct_keys(keys: Array) -> float:
    """Chao's estimate of how many keys differ, from those that a sample holds once and twice."""
    probes = np.sort(keys[:: math.isqrt(keys.size) // 2 | 1])
    repeats, second_repeats, third_repeats = (
        int(np.count_nonzero(probes[lag:] == probes[:-lag])) for lag in (1, 2, 3)
    )
    once = probes.size - 2 * repeats + second_repeats
    twice = repeats - 2 * second_repeats + third_repeats
    return probes.size - repeats + once**2 / (2 * twice + 2)


def _long_tie(keys: Array) -> int | None:
    """The position of a score that seems to hold a third of many keys, if there is one."""
    if keys.size < LONG:
        return None
    stride = keys.size // 32 | 1
    scores = (keys[::stride] >> 1).tolist()
    commonest = max(scores, key=scores.count)
    return stride * scores.index(commonest) if 3 * scores.count(commonest) > len(scores) else None


def _either_label(keys: Array, probe: int) -> Array:
    positive = keys.item(probe) | 1
    return np.array([positive - 1, positive], keys.dtype)


def _sort_around_tie(keys: Array, probe: int) -> None:
    tie, counts = _either_label(keys, probe), np.empty(2, np.int64)
    others = keys[: sorting.take_out(keys, None, probe, counts)]
    sort_keys(others)
    start = others.searchsorted(tie[0])
    middle, stop = start + counts.cumsum()
    keys[stop:] = others[start:]
    keys[start:middle], keys[middle:stop] = tie


def _scratch(keys: Array) -> tuple[Array, Array, Array]:
    """The sort's three arrays as one allocation, which the allocator keeps for the next range."""
    spare, tables, buckets = sorting.scratch_sizes(keys)
    tables_start = spare * keys.itemsize
    buckets_start = tables_start + 4 * tables
    memory = np.empty(buckets_start + 2 * buckets, np.uint8)
    return (
        memory[:tables_start].view(keys.dtype),
        memory[tables_start:buckets_start].view(np.uint32),
        memory[buckets_start:].view(np.uint16),
    )
