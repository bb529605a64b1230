"""Read a ranking's curve up to a limit: a rate that is to be met, or a number of samples.

A step is one distinct score. Each reading is the greatest, or the sum, of one `_term` over the
steps that have positives, and the kernels differ only in how they come by the steps.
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

Step = tuple[float, float, float, float]
"""TP and FP before a score, and the positives and the negatives at it."""


@helper
def _term(reading: int, limit: float, discounts: Array, step: Step, p: float, n: float) -> float:
    """What one step gives. It is never negative, and grows with TP and falls with FP.

    `p` and `n` are all positives and negatives. A tie that the limit cuts is shared pro rata.
    """
    tp_before, fp_before, positives, negatives = step
    tp, fp = tp_before + positives, fp_before + negatives
    if reading == TP_AT_FPR:
        return tp if fp <= limit * n else 0.0
    if reading == TP_AT_PRECISION:
        return tp if tp >= limit * (tp + fp) else 0.0
    if reading == PRECISION_AT_RECALL:
        return tp / (tp + fp) if (tp >= limit * p) & (tp > 0) else 0.0
    if reading == TN_AT_RECALL:
        return max(n - fp, 0.0) if tp >= limit * p else 0.0
    if reading == AREA_TO_FPR:  # over the limit's width, so that a perfect ranking's is p
        room = limit * n - fp_before
        width = room - negatives / 2 if negatives <= room else room / negatives * room / 2
        return positives * (width / (limit * n)) if room > 0 else 0.0
    start, size = tp_before + fp_before, positives + negatives
    if reading == GAIN_IN_FIRST:
        if start >= limit or positives == 0:
            return 0.0
        stop = min(start + size, limit)
        return (
            positives
            / size
            * (_discount_up_to(discounts, stop) - _discount_up_to(discounts, start))
        )
    room = (limit if reading == TP_IN_FIRST else limit * (p + n)) - start
    caught = tp if room >= size else tp_before + positives * (room / size)
    return caught if room >= 0 else 0.0


@helper
def _discount_up_to(discounts: Array, place: float) -> float:
    """`discounts` holds the sum up to each whole place, and one past the limit."""
    whole = np.uint32(np.int32(place))
    below: float = discounts[whole]
    above: float = discounts[whole + np.uint32(1)]
    return below + (place - float(whole)) * (above - below)


@kernel
def terms_of_steps(
    reading: int, limit: float, discounts: Array, steps: Array, totals: Array, terms: Out
) -> None:
    """Write the term of each step. `steps` has a row for each part of a `Step`.

    `totals` has the positives and the negatives: one column for all steps, or one for each.
    """
    for i in range(terms.size):
        step, at = (steps[0, i], steps[1, i], steps[2, i], steps[3, i]), min(i, totals.shape[1] - 1)
        terms[i] = _term(reading, limit, discounts, step, totals[0, at], totals[1, at])


@kernel
def read_unsorted(
    reading: int,
    limit: float,
    discounts: Array,
    scores: Array,
    edges: Array,
    lower_is_positive: bool,
    marks: Out,
    readings: Out,
) -> None:
    """Write each group's reading. Each positive counts the samples above it and level with it.

    `edges` bounds each group's negatives and positives. `scores` has LANES more to spare, and
    `marks` is room for the largest group and as many.
    """
    for group in range(readings.size):
        start, middle, end = edges[2 * group], edges[2 * group + 1], edges[2 * group + 2]
        p, n = np.int32(end - middle), np.int32(middle - start)
        size, padded = np.int32(p + n), np.uint64((end - start + LANES - 1) & -LANES)
        for i in range(padded):  # a negative counts in the low half, and a positive in the high
            place = np.int32(i)
            marks[i] = np.int32(1) if place < n else np.int32(1 << 16) * np.int32(place < size)
        total, first = 0.0, np.uint64(start)
        for positive in range(middle, end):
            score, ahead, tied = scores[np.uint64(positive)], np.int32(0), np.int32(0)
            for i in range(padded):
                other, mark = scores[first + i], marks[i]
                ahead = np.int32(ahead + (mark if other > score else np.int32(0)))
                tied = np.int32(tied + (mark if other == score else np.int32(0)))
            if lower_is_positive:
                ahead = np.int32((p << 16 | n) - ahead - tied)
            step = (
                float(ahead >> 16),
                float(ahead & 0xFFFF),
                float(tied >> 16),
                float(tied & 0xFFFF),
            )
            term = _term(reading, limit, discounts, step, float(p), float(n))
            total = max(total, term) if reading < GAIN_IN_FIRST else total + term / step[2]
        readings[group] = total


@kernel
def read_sorted(
    reading: int,
    limit: float,
    discounts: Array,
    packed: Array,
    weights: Array | None,
    ends: Array,
    totals: Array,
    lower_is_positive: bool,
    readings: Out,
) -> None:
    """Write each group's reading, from the keys and totals that `segments.walk_curves` takes."""
    start = 0
    for group in range(ends.size):
        p, n, size = totals[0, group], totals[1, group], ends[group] - start
        first, way = (start, 1) if lower_is_positive else (ends[group] - 1, -1)
        tp = fp = positives = negatives = total = 0.0
        for passed in range(size):
            i = first + way * passed
            weight, label = 1.0 if weights is None else weights[i], packed[i] & np.uint64(1)
            positives, negatives = positives + weight * label, negatives + weight * (label == 0)
            if passed + 1 < size and packed[i] ^ packed[i + way] <= np.uint64(1):
                continue
            if positives > 0:
                term = _term(reading, limit, discounts, (tp, fp, positives, negatives), p, n)
                total = max(total, term) if reading < GAIN_IN_FIRST else total + term
            tp, fp, positives, negatives = tp + positives, fp + negatives, 0.0, 0.0
        readings[group], start = total, ends[group]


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
    state: Out,
) -> None:
    """Go on from the TP and FP in the first rows of `state`, as `resampling.walk_curves` does.

    The next two rows hold their totals, and the last gets the readings. Terms of a sum are rounded
    to the last digit of `rounder`, so that they add exactly.
    """
    draws = numbers, masses, are_clusters, salts, zeroed(on_stack(salts.size, np.int32))
    new = zeroed(on_stack(salts.size, np.float64))
    tied = zeroed(on_stack(salts.size, np.float64))
    terms = on_stack(salts.size, np.float64)
    tp, fp, p, n, readings = state[0], state[1], state[2], state[3], state[4]
    done = 0
    while done < scores.size:
        done = add_step(scores, positive, done, draws, 1.0, fp, tied, new)
        for r in range(salts.size):
            terms[r] = _term(reading, limit, discounts, (tp[r], fp[r], new[r], tied[r]), p[r], n[r])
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
