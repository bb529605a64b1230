"""Sweep sorted keys whose lowest bit is the label, 1 for a positive."""

import numpy as np

from .jit import Array, Out, helper, kernel

SHORT_TIE = 12


@kernel
def rank_sum(packed: Array) -> tuple[int, int]:
    """The positives, and twice the pairs in which the positive scores higher (a tie is half)."""
    own = packed.dtype.type
    positives = ranks = np.int64(0)
    for i in range(packed.size):
        label = np.int64(packed[i] & own(1))
        positives += label
        ranks += i & -label
    # A tie sorts its negatives first, so this counts its pairs in full.
    pairs = ranks - positives * (positives - 1) // 2

    return int(positives), int(2 * pairs - _tied_pairs(packed))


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
def number_steps(packed: Array, ascending: Array, distinct: Out, cells: Out) -> int:
    """Give unsorted keys their cell: twice the rank of their score, plus their label.

    Writes one key of each distinct score as well, and returns how many there are.
    """
    own = packed.dtype.type
    step = np.uint64(0)
    previous = packed[ascending[0]]
    for i in range(packed.size):
        sample = np.uint64(ascending[i])
        key = packed[sample]
        step += np.uint64((key ^ previous) > own(1))
        distinct[step] = previous = key
        cells[sample] = step + step + np.uint64(key & own(1))
    return int(step) + 1
