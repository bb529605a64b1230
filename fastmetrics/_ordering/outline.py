"""The outline of a ranking: its positives in order, and how many negatives lie between them.

It has the ranking's own curves, and so every figure that depends on the order alone. Only the
positives are sorted for it.
"""

import numpy as np

from fastmetrics_kernels import placing
from fastmetrics_kernels.jit import Array

from .._inputs.column import as_bits
from .blocks import ScoreCounts, summarise
from .key_sort import flip, sort_keys, sortable, to_keys
from .runs import SortedRuns

FEW_SCORES = 1 << 13
"""Fewer are sorted as fast as they are outlined."""

MAX_POSITIVES = 1 << 15
"""The tables of more would leave a core's cache."""

_BINS_FOR_A_POSITIVE = 8


def is_worth_outlining(samples: int, positives: int) -> bool:
    """Whether the outline of some samples without weights takes less time than sorting them."""
    return FEW_SCORES <= samples < 2**32 and 0 < positives <= min(samples // 10, MAX_POSITIVES)


def outline(scores: Array, positive: Array) -> SortedRuns:
    """A pile of steps that are numbered in place of their scores. There must be positives."""
    scores = np.ascontiguousarray(scores, sortable(scores.dtype))
    keys = to_keys(scores.take(np.flatnonzero(positive)))
    sort_keys(keys)
    few = np.append(keys, np.full(placing.REACH, np.iinfo(keys.dtype).max, keys.dtype))
    table = np.zeros(_BINS_FOR_A_POSITIVE * few.size, np.uint32)
    cells = np.zeros(2 * few.size, np.uint32)
    flipped = np.array([flip(scores.dtype)], keys.dtype)
    placing.count_places(as_bits(scores), flipped, scores.dtype.kind == "f", few, table, cells)
    positives, negatives = np.empty((2, cells.size), np.int64)
    size = placing.to_steps(few, cells, positives, negatives)
    steps = ScoreCounts(np.arange(size, dtype=np.int32), positives[:size], negatives[:size])
    return SortedRuns(([summarise(steps)],), steps.scores.dtype)
