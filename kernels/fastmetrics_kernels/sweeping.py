"""Sweep sorted keys whose lowest bit is the label, 1 for a positive."""

import numpy as np

from .jit import Array, Out, kernel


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

    mixed = own(0)
    for i in range(packed.size - 1):
        mixed = own(mixed | own(own(packed[i] ^ packed[i + 1]) == own(1)))
    tied = same_score = same_key = np.int64(0)
    if mixed:
        for i in range(packed.size - 1):
            change = packed[i] ^ packed[i + 1]
            same_score = (same_score + 1) & -np.int64(change <= own(1))
            same_key = (same_key + 1) & -np.int64(change == own(0))
            tied += same_score - same_key
    return int(positives), int(2 * pairs - tied)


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
