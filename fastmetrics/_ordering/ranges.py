"""Order samples by score, in ranges that are small enough to sort within a core's cache.

The result is a run, or each sample's placement, which paired statistics are built from.
"""

import bisect
import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fastmetrics_kernels import ordering
from fastmetrics_kernels.jit import Array

from .._inputs.column import as_bits
from .._inputs.dtypes import DType
from .._threads import batched, in_order
from .blocks import Block, Packed, Run, cut, cut_weighted, running_sum, sum_by_score
from .key_sort import (
    ascending_order,
    flip,
    fold_ties,
    middle,
    sort_keys,
    sort_with_weights,
    sortable,
    to_keys,
)
from .rows import Samples
from .storage import Allocate, Storage

RANGE = 1 << 15
"""The samples that a range is meant to get."""

WEIGHTED_SCALE = 0.5  # weights share the cache, and a shorter range's tags keep more of each key
MAX_RANGES = 1024  # writing to more places at once than this costs more than the sort saves
BIN_BITS = 11
PROBES = 32  # scores that are sampled for each range
TASK = 1 << 20
STEP_BYTES = 24  # a score, and the weight of each class at it


class Range(NamedTuple):
    """The keys of one range, each with its label as the lowest bit, not yet sorted."""

    upper: bool
    start: int
    """Where it starts among all partitioned keys."""
    keys: Array
    weights: Array | None
    edges: Array | None = None
    """If it joins several ranges: where each starts in `keys`, and where the last one ends."""


class _Plan(NamedTuple):
    """Which range each score goes to. The kernels' ordering.py explains `numbers`, as `plan`."""

    numbers: Array
    range_of_bin: Array
    ranges: int
    first_upper: int


def partition(
    samples: list[Samples],
    threads: int,
    slots: list[Array] | None = None,
    scale: float = 1,
    join_up_to: int = 0,
    allocate: Allocate = np.empty,
) -> Iterable[Range]:
    """The ranges that got any samples, ascending.

    All scores have one dtype. `slots` receives where each sample went, part by part.
    A range is meant to get `scale` times RANGE samples. Neighbours on one side of the middle key
    come as one range while they have at most `join_up_to` keys.
    """
    dtype, total = sortable(samples[0].scores.dtype), sum([part.scores.size for part in samples])
    packed = allocate(total, np.dtype(f"u{dtype.itemsize}"))
    if total < 4 * RANGE and not slots and samples[0].weights is None:
        return _in_halves(samples, dtype, _halves(dtype), packed)
    plan = _plan(samples, dtype, min(int(total / (scale * RANGE)), MAX_RANGES), total)
    weights, sizes = _scatter(samples, dtype, plan, packed, threads, slots)
    return _in_ranges(packed, weights, sizes, plan.first_upper, join_up_to)


def _in_halves(samples: list[Samples], dtype: DType, plan: _Plan, packed: Array) -> list[Range]:
    done = lower = 0
    for part in samples:
        bits = as_bits(part.scores.astype(dtype, copy=False))
        lower = ordering.partition_halves(bits, plan.numbers, part.marks, done, lower, packed)
        done += bits.size
    halves = [Range(False, 0, packed[:lower], None)] if lower else []
    return halves if lower == done else [*halves, Range(True, lower, packed[lower:], None)]


def _scatter(
    samples: list[Samples],
    dtype: DType,
    plan: _Plan,
    packed: Array,
    threads: int,
    slots: list[Array] | None,
) -> tuple[Array | None, Array]:
    """Fill `packed` range after range. Returns the weights beside it, and each range's size."""
    width, total = plan.ranges, packed.size
    task_size = max(min(TASK, total // (4 * threads)), 8 * width, 4 * RANGE)
    tasks = list(batched(range(len(samples)), lambda i: samples[i].scores.size, task_size))
    cursors = np.zeros((len(tasks), width), np.int64)
    weight_types = {part.weights.dtype for part in samples if part.weights is not None}
    weights = np.empty(total, np.result_type(*weight_types)) if weight_types else None

    def located(part: Samples) -> tuple[Array, Array, Array]:
        bits = as_bits(part.scores.astype(dtype, copy=False))
        return bits, plan.numbers, plan.range_of_bin

    def count(task: int) -> None:
        sizes = cursors[task].copy()  # neighbouring rows would share cache lines between threads
        for i in tasks[task]:
            ordering.count_ranges(*located(samples[i]), sizes)
        cursors[task] = sizes

    def write(task: int) -> None:
        task_cursors = cursors[task].copy()
        for i in tasks[task]:
            part = samples[i]
            went = slots[i] if slots else None
            carried = beside = None
            if weights is not None:  # the kernel moves bits, so both need one dtype
                carried, beside = as_bits(np.asarray(part.weights, weights.dtype)), as_bits(weights)
            ordering.partition(
                *located(part), part.positive(), carried, task_cursors, packed, beside, went
            )

    list(in_order(count, range(len(tasks)), threads))
    sizes = cursors.sum(axis=0)
    cursors[:] = cursors.cumsum(axis=0) - cursors + (sizes.cumsum() - sizes)
    list(in_order(write, range(len(tasks)), threads))
    return weights, sizes


def _in_ranges(
    packed: Array, weights: Array | None, sizes: Array, first_upper: int, join_up_to: int
) -> Iterator[Range]:
    edges = np.append(0, sizes[sizes > 0].cumsum())
    bounds, middle = edges.tolist(), int(sizes[:first_upper].sum())
    first = 0
    while (start := bounds[first]) < packed.size:
        reach = min(start + join_up_to, packed.size if start >= middle else middle)
        last = max(bisect.bisect_right(bounds, reach) - 1, first + 1)
        span = slice(start, bounds[last])
        inner_edges = edges[first : last + 1] - start if last > first + 1 else None
        beside = None if weights is None else weights[span]
        yield Range(start >= middle, start, packed[span], beside, inner_edges)
        first = last


def _plan(samples: list[Samples], dtype: DType, ranges: int, total: int) -> _Plan:
    """Choose ranges of about equal size from a sample of the scores."""
    if ranges < 2:
        return _halves(dtype)
    stride = max(1, total // (PROBES * ranges)) | 1
    probes = np.concatenate([part.scores[::stride] for part in samples], dtype=dtype)
    numbers = _choose_bins(probes, ranges)
    bins, side = np.empty(probes.size, np.uint32), numbers.item(-1)
    ordering.find_bins(as_bits(probes), numbers, np.empty(probes.size, numbers.dtype), bins)
    bins.sort()
    pivots = bins[np.arange(1, ranges) * bins.size // ranges]
    starts_range = np.zeros(2 * side + 1, bool)
    starts_range[pivots] = starts_range[side] = True
    starts_range[pivots[1:][pivots[1:] == pivots[:-1]] + 1] = True  # a crowded bin stands alone
    range_of_bin = starts_range.cumsum(dtype=np.uint16)
    return _Plan(numbers, range_of_bin, int(range_of_bin[-1]) + 1, int(range_of_bin[side]))


def _choose_bins(probes: Array, ranges: int) -> Array:
    """The numbers of a plan whose bins divide a sample of the scores finely."""
    dtype, keys = probes.dtype, to_keys(probes)
    magnitudes = np.sort(np.where(keys >= middle(dtype), keys, ~keys) ^ middle(dtype))
    # Zeros and a few outliers are left out, as they would make the bins coarse.
    margin = magnitudes.size // (2 * ranges)
    magnitudes = magnitudes[min(magnitudes.searchsorted(1), magnitudes.size - 1) :]
    margin = min(margin, magnitudes.size // 4)
    lowest, highest = max(magnitudes.item(margin) - 1, 0), magnitudes.item(-1 - margin)
    shift = ((highest - lowest) >> BIN_BITS).bit_length()
    peak, crowd = 0, max(probes.size // 64, 2 * PROBES)
    if shift and crowd < magnitudes.size:
        widths = magnitudes[crowd:] - magnitudes[:-crowd]
        narrowest = int(widths.argmin())
        if widths.item(narrowest) < 1 << shift:
            peak = magnitudes.item(narrowest + crowd // 2)
    side = ((highest - lowest) >> shift) + 1 + (2 * ordering.PEAK_BINS if peak else 0)
    numbers = [flip(dtype), dtype.kind == "f", lowest, highest, shift, peak, side]
    return np.array(numbers, keys.dtype)


@functools.cache
def _halves(dtype: DType) -> _Plan:
    numbers = np.array([flip(dtype), dtype.kind == "f", 0, 0, 0, 0, 1], f"u{dtype.itemsize}")
    return _Plan(numbers, np.array([0, 1], np.uint16), 2, 1)


def order(
    samples: list[Samples], threads: int, storage: Storage, allocate: Allocate = np.empty
) -> Run:
    """Sort samples into a run. They share one dtype, and either all or none have weights."""
    dtype = sortable(samples[0].scores.dtype)
    is_weighted = samples[0].weights is not None
    limit = storage.block_size(STEP_BYTES if is_weighted else dtype.itemsize)
    keep = storage.keeper()

    def finish(ranges: list[Range]) -> Run:
        return [keep(block) for unsorted in ranges for block in _blocks(unsorted, dtype, limit)]

    # Each call of a kernel costs a wait for the GIL, so one call sorts a whole block.
    ranges = partition(
        samples,
        threads,
        scale=WEIGHTED_SCALE if is_weighted else 1,
        join_up_to=limit,
        allocate=allocate,
    )
    if isinstance(ranges, list):  # the two halves of few samples
        return finish(ranges)
    # Each task is worth its cost, and yet there are enough to keep the threads busy.
    total = sum([part.scores.size for part in samples])
    task_size = min(max(total // 16, 4 * RANGE), 16 * RANGE)
    tasks = batched(ranges, lambda unsorted: unsorted.keys.size, task_size)
    return [block for blocks in in_order(finish, tasks, threads) for block in blocks]


def _blocks(unsorted: Range, dtype: DType, limit: int) -> Iterable[Block]:
    if unsorted.weights is None:
        sort_keys(unsorted.keys, unsorted.edges)
        return cut(Packed(unsorted.keys, dtype, unsorted.upper), limit)
    keys, weights = fold_ties(unsorted.keys, unsorted.weights)
    sort_with_weights(keys, weights, unsorted.edges if keys is unsorted.keys else None)
    return cut_weighted(Packed(keys, dtype, unsorted.upper), weights, limit)


def placements(samples: list[Samples], threads: int) -> list[Array]:
    """Twice the negatives that a positive beats, or the positives that beat a negative.

    A tie is half. There is an array for each part of the samples.
    """
    total = sum(part.scores.size for part in samples)
    slots: list[Array] = [
        np.empty(part.scores.size, np.uint32 if total < 2**32 else np.int64) for part in samples
    ]
    ranges = list(partition(samples, threads, slots))
    positives, negatives = np.array(list(map(_class_totals, ranges)), np.float64).T
    positives_from = running_sum(positives[::-1])[::-1]
    negatives_below = running_sum(negatives) - negatives
    placed, dtype = np.empty(total), sortable(samples[0].scores.dtype)

    def place(task: list[int]) -> None:
        for i in task:
            cells = np.empty(ranges[i].keys.size, np.int64)
            upper, start, keys, weights, _ = ranges[i]
            packed = Packed(keys, dtype, upper)
            _, pos, neg = sum_by_score(packed, ascending_order(keys), weights, cells)
            beaten = 2 * (positives_from[i] - running_sum(pos)) + pos
            beats = 2 * running_sum(neg, negatives_below[i]) - neg
            steps = np.column_stack([beaten, beats])
            # A difference of two sums of weights can round to just below 0.
            placed[start : start + cells.size] = np.maximum(steps, 0, out=steps).take(cells)

    tasks = batched(range(len(ranges)), lambda i: ranges[i].keys.size, 4 * RANGE)
    list(in_order(place, tasks, threads))
    return list(in_order(placed.take, slots, threads))


def _class_totals(unsorted: Range) -> tuple[float, float]:
    positive = (unsorted.keys & 1).astype(bool)
    if unsorted.weights is None:
        positives = int(np.count_nonzero(positive))
        return positives, positive.size - positives
    weights = unsorted.weights.astype(np.float64, copy=False)
    return (weights * positive).sum(), (weights * ~positive).sum()
