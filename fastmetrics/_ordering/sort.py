"""Put samples in order of score: deal them into ranges, and sort each range."""

import numpy as np

from fastmetrics_kernels import sweeping
from fastmetrics_kernels.jit import Array

from .._inputs.dtypes import DType
from .._inputs.tally import Sheet
from .._threads import batched, in_order
from .blocks import Packed, Run, Sorted, Steps, cut, weighty
from .intake import Samples
from .keys import sortable, to_scores
from .ranges import RANGE, Range, deal
from .storage import Storage

STEP_BYTES = 24


def order(samples: list[Samples], groups: int, threads: int, storage: Storage) -> dict[int, Run]:
    """The run of each group by its number, or of group 0 alone if `groups` is 0.

    The samples share one dtype, and either all or none have weights.
    """
    dtype = sortable(samples[0].scores.dtype)
    limit = storage.block_size(dtype.itemsize if samples[0].weights is None else STEP_BYTES)
    keep = storage.keeper()

    def finish(ranges: list[Range]) -> list[tuple[int, Run]]:
        return [(r.group, list(map(keep, cut(_sorted(r, dtype), limit)))) for r in ranges]

    runs: dict[int, Run] = {}
    tasks = batched(deal(samples, groups, threads), lambda r: r.keys.size, 4 * RANGE)
    for finished in in_order(finish, tasks, threads):
        for group, blocks in finished:
            runs.setdefault(group, []).extend(blocks)
    return runs


def _sorted(dealt: Range, dtype: DType) -> Sorted:
    if dealt.weights is None:
        dealt.keys.sort()
        return Packed(dealt.keys, dtype, dealt.upper)
    distinct, _, (negatives, positives) = tally_steps(dealt)
    return weighty(Steps(to_scores(distinct, dtype, dealt.upper), positives, negatives))


def tally_steps(dealt: Range) -> tuple[Array, Array, Array]:
    """A key of each score, each sample's cell, and the scores' negatives and positives."""
    keys = dealt.keys
    if keys.itemsize == 4 and keys.size < 1 << 32:
        # Sorting each key with its position beside it takes half the time of an argsort.
        ascending = np.left_shift(keys, 32, dtype=np.uint64)
        ascending |= np.arange(keys.size, dtype=np.uint64)
        ascending.sort()
        ascending = ascending.astype(np.uint32)
    else:
        ascending = keys.argsort()
    distinct, cells = np.empty_like(keys), np.empty(keys.size, np.int64)
    steps = sweeping.number_steps(keys, ascending, distinct, cells)
    sheet = Sheet(2 * steps, weighted=dealt.weights is not None)
    sheet.add(cells, dealt.weights)
    return distinct[:steps], cells, np.ascontiguousarray(sheet.masses().reshape(steps, 2).T)
