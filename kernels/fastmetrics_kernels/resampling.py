"""Carry many bootstrap replicates through one pass. The inner loops run over the replicates.

In a replicate, each sample or cluster is drawn a Poisson(1) number of times. That number is a hash
of the unit's own number and the replicate's salt, so nothing is stored and order does not matter.
"""

import math
from itertools import accumulate

import numpy as np

from .jit import Array, Out, helper, kernel, on_stack

MAX_SALTS = 512
"""The most replicates in one call, so that their totals stay in the first-level cache."""

MANY = 64  # from this many samples on, one draw for all is faster than a draw for each

# Where a signed hash passes from one count to the next. A unit is drawn at most eight times.
_STEPS = tuple(
    np.int32(round(below * 2**32) - 2**31)
    for below in accumulate(math.exp(-1) / math.factorial(count) for count in range(8))
)

Draws = tuple[Array, Array, bool, Array, Array]
"""The three parts of some units, the salts, and a zero for each salt to work in."""


@kernel
def add_up(
    numbers: Array,
    masses: Array,
    are_clusters: bool,
    values: Array,
    bins: Array,
    salts: Array,
    sums: Out,
) -> None:
    """Add each entry's value to its bin's row of `sums`, as often as each replicate draws it."""
    draws = numbers, masses, are_clusters, salts, zeroed(on_stack(salts.size, np.int32))
    for i in range(numbers.size):
        _add(draws, i, i + 1, values[i], sums[bins[i]])


@kernel
def count_pairs(
    scores: Array,
    positive: Array,
    numbers: Array,
    masses: Array,
    are_clusters: bool,
    scale: float,
    salts: Array,
    totals: Out,
) -> None:
    """Add up TP, FP, and twice the pairs in which the negative comes first. A tie is half.

    Entries are in flagging order, with the negatives first in a tie. Masses are times `scale`.
    """
    draws = numbers, masses, are_clusters, salts, zeroed(on_stack(salts.size, np.int32))
    new = zeroed(on_stack(salts.size, np.float64))
    tied = zeroed(on_stack(salts.size, np.float64))
    tp, fp, lost = totals[0], totals[1], totals[2]
    done = 0
    while done < scores.size:
        done = add_step(scores, positive, done, draws, scale, fp, tied, new)
        for r in range(salts.size):
            lost[r] += new[r] * (2 * fp[r] + tied[r])
            tp[r], fp[r], new[r], tied[r] = tp[r] + new[r], fp[r] + tied[r], 0, 0


@kernel
def walk_curves(
    scores: Array,
    positive: Array,
    numbers: Array,
    masses: Array,
    are_clusters: bool,
    scale: float,
    salts: Array,
    rounder: float,
    has_half: bool,
    state: Out,
) -> None:
    """Go on from the TP and FP in the first rows of `state`. The next two hold their totals.

    The last rows get the sum of precisions, the widest gap and, if this part `has_half`, the TP of
    the first half. Precisions are rounded to the last digit of `rounder`, so that they add exactly.
    """
    draws = numbers, masses, are_clusters, salts, zeroed(on_stack(salts.size, np.int32))
    new = zeroed(on_stack(salts.size, np.float64))
    tied = zeroed(on_stack(salts.size, np.float64))
    tp, fp, p, n = state[0], state[1], state[2], state[3]
    precisions, gap, captured = state[4], state[5], state[6]
    done = 0
    while done < scores.size:
        done = add_step(scores, positive, done, draws, scale, fp, tied, new)
        for r in range(salts.size if has_half else 0):
            rest, step = (p[r] + n[r]) / 2 - (tp[r] + fp[r]), new[r] + tied[r]
            if rest > 0:
                captured[r] = tp[r] + (new[r] * (rest / step) if rest < step else new[r])
        for r in range(salts.size):
            before, after = tp[r] * n[r] - fp[r] * p[r], (tp[r] + new[r]) * n[r]
            gap[r] = max(gap[r], abs(before), abs(after - (fp[r] + tied[r]) * p[r]))
        for r in range(salts.size):
            right, wrong = tp[r] + new[r], fp[r] + tied[r]
            precisions[r] += (new[r] * (right / max(right + wrong, 1e-300)) + rounder) - rounder
            tp[r], fp[r], new[r], tied[r] = right, wrong, 0, 0


@helper
def add_step(
    scores: Array,
    positive: Array,
    start: int,
    draws: Draws,
    scale: float,
    fp: Out,
    tied: Out,
    new: Out,
) -> int:
    """Draw up to the next score that has positives, and return where that ends.

    Earlier negatives go to `fp`, those of that score to `tied`, and its positives to `new`.
    """
    first = start
    while first < scores.size and not positive[first]:
        first += 1
    tie = stop = first
    while first < scores.size and tie > start and scores[tie - 1] == scores[first]:
        tie -= 1
    while stop < scores.size and scores[stop] == scores[first]:
        stop += 1
    _add(draws, start, tie, scale, fp)
    _add(draws, tie, first, scale, tied)
    _add(draws, first, stop, scale, new)
    return stop


@helper
def _add(draws: Draws, start: int, stop: int, value: float, totals: Out) -> None:
    """Add a value for all that each replicate draws of some entries."""
    numbers, masses, are_clusters, salts, drawn = draws
    for i in range(start, stop):
        if are_clusters or masses[i] < MANY:
            for sample in range(1 if are_clusters else int(masses[i])):
                _draw(numbers[i] + np.uint64(sample), salts, drawn)
        else:
            for r in range(salts.size):
                totals[r] += value * _poisson(masses[i], mixed(numbers[i]) + np.uint64(salts[r]))
        # Integers have twice the lanes of floats, so entries of one weight are added as one.
        if i + 1 == stop or not i & 0xFFFF or (are_clusters and masses[i + 1] != masses[i]):
            weight = value * masses[i] if are_clusters else value
            for r in range(salts.size):
                totals[r], drawn[r] = totals[r] + weight * drawn[r], 0


@helper
def _draw(number: np.uint64, salts: Array, drawn: Out) -> None:
    bits = mixed(number)
    low, high = np.uint32(bits), np.uint32(bits >> np.uint64(32))
    a, b, c, d, e, f, g, h = _STEPS  # a loop over them would copy them for each vector
    for r in range(salts.size):
        x = np.uint32(np.uint32(salts[r] ^ low) * np.uint32(0x7FEB352D))
        x = np.uint32(np.uint32(x ^ np.uint32(x >> np.uint32(15))) + high)
        u = np.int32(x * np.uint32(0x846CA68B))
        drawn[r] += (
            np.int32(u > a) + (u > b) + (u > c) + (u > d) + (u > e) + (u > f) + (u > g) + (u > h)
        )


@helper
def _poisson(mean: float, state: np.uint64) -> float:
    """One draw for a large mean, by transformed rejection (Hörmann 1993)."""
    b = 0.931 + 2.53 * math.sqrt(mean)
    a = 0.02483 * b - 0.059
    while True:
        first = mixed(state)
        state = mixed(first)
        u, v = np.float64(first) / 2.0**64 - 0.5, np.float64(state) / 2.0**64
        edge = 0.5 - abs(u)
        count = float(np.floor((2 * a / edge + b) * u + mean + 0.43))
        if edge >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return count
        if 0 < count < np.inf and (edge >= 0.013 or v <= edge):
            hat = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / edge**2 + b)
            # Stirling's series for the probability, in a form that large counts do not cancel in.
            rate = count - mean - count * math.log1p((count - mean) / mean) - 1 / (12 * count)
            if math.log(hat * math.sqrt(2 * math.pi * count)) <= rate:
                return count


@helper
def mixed(number: np.uint64) -> np.uint64:
    """SplitMix64 (Steele, Lea and Flood 2014)."""
    z = number + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31)


@helper
def zeroed(array: Out) -> Array:
    for i in range(array.size):
        array[i] = 0
    return array
