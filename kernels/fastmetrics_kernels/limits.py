"""Read a ranking's curve up to a limit: a rate that is to be met, or a number of samples.

A step is one distinct score. Each reading is the greatest, or the sum, of one term over the steps
that have positives. One result, its groups and its replicates differ only in how they find those.
"""

import numpy as np

from .jit import Array, Out, helper, kernel, on_stack
from .resampling import add_step, zeroed

TP_AT_FPR, TP_AT_PRECISION, PRECISION_AT_RECALL, TN_AT_RECALL, TP_IN_FIRST, TP_IN_SHARE = range(6)
"""The readings that are the greatest of their terms."""
GAIN_IN_FIRST, AREA_TO_FPR = range(6, 8)
"""The readings that are the sum of their terms."""

LANES = 32
"""Groups are compared so many scores at a time, so that no loop has a scalar remainder."""
MAX_COMPARED = 2**15 - LANES
"""The most samples of a group whose counts of both classes fit one 32-bit number."""

_TINY = 2.0**-1022

STEP_ROWS = 6
"""Steps have a row each for TP and FP before their score, for the positives and the negatives at
it, and for those of their whole ranking."""


@helper
def _write_terms(reading: int, limit: float, discounts: Array, steps: Array, terms: Out) -> None:
    """A term is never negative, and grows with TP and falls with FP. A cut tie counts pro rata.

    Each reading has a loop of its own, without branches, so that it runs in vectors.
    """
    tp, fp, positives, negatives, p, n = steps[0], steps[1], steps[2], steps[3], steps[4], steps[5]
    if reading == TP_AT_FPR:
        for i in range(terms.size):
            terms[i] = (tp[i] + positives[i]) * (fp[i] + negatives[i] <= limit * n[i])
    elif reading == TP_AT_PRECISION:
        for i in range(terms.size):
            hits = tp[i] + positives[i]
            terms[i] = hits * (hits >= limit * (hits + (fp[i] + negatives[i])))
    elif reading == PRECISION_AT_RECALL:
        for i in range(terms.size):
            hits = tp[i] + positives[i]
            terms[i] = hits / max(hits + (fp[i] + negatives[i]), _TINY) * (hits >= limit * p[i])
    elif reading == TN_AT_RECALL:
        for i in range(terms.size):
            passed = max(n[i] - (fp[i] + negatives[i]), 0.0)
            terms[i] = passed * (tp[i] + positives[i] >= limit * p[i])
    elif reading == AREA_TO_FPR:  # over the limit's width, so that a perfect ranking's is p
        for i in range(terms.size):
            width = max(limit * n[i], _TINY)
            room = max(width - fp[i], 0.0)
            inside = max(min(negatives[i], room), _TINY)
            share = inside / max(negatives[i], _TINY)
            terms[i] = positives[i] * share * (max(room - inside / 2, 0.0) / width)
    elif reading == GAIN_IN_FIRST:
        for i in range(terms.size):
            start, size = tp[i] + fp[i], positives[i] + negatives[i]
            before = _discount_up_to(discounts, min(start, limit))
            after = _discount_up_to(discounts, min(start + size, limit))
            terms[i] = positives[i] / max(size, _TINY) * (after - before)
    else:
        first, share = (limit, 0.0) if reading == TP_IN_FIRST else (0.0, limit)
        for i in range(terms.size):
            room = first + share * (p[i] + n[i]) - (tp[i] + fp[i])
            size = max(positives[i] + negatives[i], _TINY)
            terms[i] = (tp[i] + positives[i] * (min(max(room, 0.0), size) / size)) * (room >= 0)


@helper
def _discount_up_to(discounts: Array, place: float) -> float:
    """`discounts` holds the sum up to each whole place, and one past the limit."""
    whole = np.uint32(np.int32(place))
    below: float = discounts[whole]
    above: float = discounts[whole + np.uint32(1)]
    return below + (place - float(whole)) * (above - below)


@kernel
def write_terms(reading: int, limit: float, discounts: Array, steps: Array, terms: Out) -> None:
    """Write the terms of the first steps."""
    _write_terms(reading, limit, discounts, steps, terms)


@kernel
def greatest_of_segments(terms: Array, ends: Array, greatest: Out) -> None:
    """Write each segment's greatest term, or 0."""
    start = 0
    for group in range(ends.size):
        most = 0.0
        for i in range(start, ends[group]):
            most = max(most, terms[np.uint64(i)])
        greatest[group], start = most, ends[group]


@kernel
def count_steps(
    scores: Array, edges: Array, lower_is_positive: bool, marks: Out, steps: Out
) -> None:
    """Write the step of each positive, by counting the samples above it and level with it.

    `edges` bounds each group's negatives and positives. `scores` has LANES more to spare, and
    `marks` is room for the largest group and as many.
    """
    at = np.uint64(0)
    for group in range(edges.size // 2):
        start, middle, end = edges[2 * group], edges[2 * group + 1], edges[2 * group + 2]
        p, n = np.int32(end - middle), np.int32(middle - start)
        size, padded = np.int32(p + n), np.uint64((end - start + LANES - 1) & -LANES)
        for i in range(padded):  # a negative counts in the low half, and a positive in the high
            place = np.int32(i)
            marks[i] = np.int32(1) if place < n else np.int32(1 << 16) * np.int32(place < size)
        for positive in range(middle, end):
            score, ahead, tied = scores[np.uint64(positive)], np.int32(0), np.int32(0)
            for i in range(padded):
                other, mark = scores[np.uint64(start) + i], marks[i]
                ahead = np.int32(ahead + (mark if other > score else np.int32(0)))
                tied = np.int32(tied + (mark if other == score else np.int32(0)))
            if lower_is_positive:
                ahead = np.int32((p << 16 | n) - ahead - tied)
            steps[0, at], steps[1, at] = ahead >> 16, ahead & 0xFFFF
            steps[2, at], steps[3, at] = tied >> 16, tied & 0xFFFF
            steps[4, at], steps[5, at] = p, n
            at += np.uint64(1)


@kernel
def walk_steps(
    packed: Array,
    weights: Array | None,
    ends: Array,
    lower_is_positive: bool,
    steps: Out,
    step_ends: Out,
) -> None:
    """Write the steps that have positives, and where each group's end, from its sorted keys."""
    start = at = 0
    for group in range(ends.size):
        size, first_step = ends[group] - start, at
        first, way = (start, 1) if lower_is_positive else (ends[group] - 1, -1)
        tp = fp = positives = negatives = 0.0
        for passed in range(size):
            i = first + way * passed
            weight, label = 1.0 if weights is None else weights[i], packed[i] & np.uint64(1)
            positives, negatives = positives + weight * label, negatives + weight * (label == 0)
            if passed + 1 < size and packed[i] ^ packed[i + way] <= np.uint64(1):
                continue
            steps[0, at], steps[1, at], steps[2, at], steps[3, at] = tp, fp, positives, negatives
            at += positives > 0
            tp, fp, positives, negatives = tp + positives, fp + negatives, 0.0, 0.0
        for i in range(first_step, at):
            steps[4, i], steps[5, i] = tp, fp
        step_ends[group], start = at, ends[group]


@kernel
def read_replicates(
    reading: int,
    limit: float,
    discounts: Array,
    scores: Array,
    positive: Array,
    numbers: Array,
    masses: Array,
    are_clusters: bool,
    salts: Array,
    rounder: float,
    steps: Out,
    readings: Out,
) -> None:
    """Go on through some entries in flagging order, from an empty step for each replicate.

    Terms of a sum are rounded to the last digit of `rounder`, so that they add exactly.
    """
    draws = numbers, masses, are_clusters, salts, zeroed(on_stack(salts.size, np.int32))
    terms = on_stack(salts.size, np.float64)
    tp, fp, new, tied = steps[0], steps[1], steps[2], steps[3]
    done = 0
    while done < scores.size:
        done = add_step(scores, positive, done, draws, 1.0, fp, tied, new)
        _write_terms(reading, limit, discounts, steps, terms)
        for r in range(salts.size):
            total = readings[r] + ((terms[r] + rounder) - rounder)
            readings[r] = max(readings[r], terms[r]) if reading < GAIN_IN_FIRST else total
        for r in range(salts.size):
            tp[r], fp[r], new[r], tied[r] = tp[r] + new[r], fp[r] + tied[r], 0, 0


@kernel
def sum_bin_gaps(
    scores: Array, weights: Array | None, edges: Array, bounds: Array, gaps: Out, sums: Out
) -> None:
    """Write each group's sum over equal bins of |Σ (probability - outcome)|. Bins close rightward.

    `edges` bounds each group's negatives and positives, and `bounds` the bins, from -1 in place
    of 0, to 1. `gaps` has a zero for each bin.
    """
    bins = gaps.size
    for group in range(sums.size):
        start, middle, end = edges[2 * group], edges[2 * group + 1], edges[2 * group + 2]
        for i in range(start, end):
            score = np.float64(scores[np.uint64(i)])
            weight = 1.0 if weights is None else weights[np.uint64(i)]
            gaps[_bin_of(score, bounds)] += weight * (score - (i >= middle))
        total = 0.0
        for i in range(min(bins, end - start)):  # whichever are fewer, the bins or the samples
            at = np.uint64(i)
            if end - start < bins:
                at = _bin_of(np.float64(scores[start + i]), bounds)
            total, gaps[at] = total + abs(gaps[at]), 0
        sums[group] = total


@helper
def _bin_of(score: float, bounds: Array) -> np.uint64:
    nearest = np.uint64(np.int64(score * (bounds.size - 1) + 0.5))
    return nearest - np.uint64(score <= bounds[nearest])
