"""Sweep sorted keys whose lowest bit is the label, 1 for a positive."""

import numpy as np

from .jit import Array, Out, helper, kernel
from .summing import two_sum

SHORT_TIE = 12


def rank_sum(packed: Array) -> tuple[int, int]:
    """The positives, and twice the pairs in which the positive scores higher (a tie is half)."""
    pairs = _rank_sum(packed, positives := np.empty(1, np.int64))
    return positives.item(), pairs


@kernel
def _rank_sum(packed: Array, found: Out) -> int:
    own = packed.dtype.type
    positives = ranks = np.int64(0)
    for i in range(packed.size):
        label = np.int64(packed[i] & own(1))
        positives += label
        ranks += i & -label
    # A tie sorts its negatives first, so this counts its pairs in full.
    pairs = ranks - positives * (positives - 1) // 2
    found[0] = positives
    return int(2 * pairs - _tied_pairs(packed))


@helper
def _tied_pairs(packed: Array) -> np.int64:
    """The pairs of a positive and a negative with one score."""
    own = packed.dtype.type
    tied = np.int64(0)
    # Floats tie in twos and threes, and comparing at one distance after another is vectorised.
    for lag in range(1, SHORT_TIE + 1):
        later, mixed = packed[lag:], np.uint32(0)
        for i in range(later.size):
            mixed = np.uint32(mixed + np.uint32(own(packed[i] ^ later[i]) == own(1)))
        if not mixed:
            return tied
        tied += mixed
    tied = same_score = same_key = np.int64(0)
    for i in range(packed.size - 1):
        change = packed[i] ^ packed[i + 1]
        same_score = (same_score + 1) & -np.int64(change <= own(1))
        same_key = (same_key + 1) & -np.int64(change == own(0))
        tied += same_score - same_key
    return tied


@kernel
def collapse(packed: Array, distinct: Out, positives: Out, negatives: Out) -> int:
    """Write one key and the class counts of each distinct score. Returns how many there are."""
    own = packed.dtype.type
    step = np.uint64(0)
    previous = packed[0]
    tied = tied_positives = np.int64(0)
    for i in range(packed.size):
        # Ties come at random, so every sample rewrites its step rather than branch.
        key = packed[i]
        is_new = (key ^ previous) > own(1)
        step += np.uint64(is_new)
        carry = np.int64(is_new) - 1
        tied = (tied & carry) + 1
        tied_positives = (tied_positives & carry) + np.int64(key & own(1))
        distinct[step], positives[step] = key, tied_positives
        negatives[step] = tied - tied_positives
        previous = key
    return int(step) + 1


@kernel
def sum_steps(
    packed: Array,
    ascending: Array,
    weights: Array | None,
    distinct: Out,
    masses: Out,
    cells: Out | None,
) -> int:
    """Total unsorted keys by score, given the order that sorts them. Returns how many scores.

    Writes one key of each, and into two rows of zeros its negatives and positives. `cells` gets
    twice the rank of each sample's score, plus its label.
    """
    own = packed.dtype.type
    step, total, errors, count = np.uint64(0), 0.0, 0.0, np.int64(0)
    previous = packed[ascending[0]]
    for i in range(packed.size):
        sample = np.uint64(ascending[i])
        key = packed[sample]
        step += np.uint64((key ^ previous) > own(1))
        # Ties come at random, so every sample rewrites its step rather than branch.
        same, label = key == previous, np.uint64(key & own(1))
        if weights is None:
            masses[label, step] = count = (count & -np.int64(same)) + 1
        else:
            total, error = two_sum(total if same else 0.0, np.float64(weights[sample]))
            errors = (errors if same else 0.0) + error
            masses[label, step] = total + errors
        distinct[step] = previous = key
        if cells is not None:
            cells[sample] = step + step + label
    return int(step) + 1


@kernel
def pool_violators(masses: Out) -> int:
    """Join steps until the share of positives rises from each to the next: isotonic regression.

    The rows are the positives and the negatives. Returns how many pools it left at their start.
    """
    pools = 0
    for i in range(masses.shape[1]):
        positives, negatives = masses[0, i], masses[1, i]
        while pools:
            earlier, others = masses[0, pools - 1], masses[1, pools - 1]
            if earlier / (earlier + others) < positives / (positives + negatives):
                break
            positives, negatives, pools = positives + earlier, negatives + others, pools - 1
        masses[0, pools], masses[1, pools], pools = positives, negatives, pools + 1
    return pools
