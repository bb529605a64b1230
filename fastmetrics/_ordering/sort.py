"""Put samples in order of score: deal them into ranges, and sort each range."""

import numpy as np

from fastmetrics_kernels import sweeping
from fastmetrics_kernels.jit import Array

from .._inputs.dtypes import DType
from .._threads import batched, in_order
from .blocks import Packed, Run, Sorted, Steps, cut, weighty
from .intake import Samples
from .keys import sortable, to_scores
from .ranges import RANGE, Range, deal
from .storage import Storage

STEP_BYTES = 24


def order(samples: list[Samples], threads: int, storage: Storage) -> Run:
    """The run of samples that share one dtype, and of which either all or none have weights."""
    dtype = sortable(samples[0].scores.dtype)
    limit = storage.block_size(dtype.itemsize if samples[0].weights is None else STEP_BYTES)
    keep = storage.keeper()

    def finish(ranges: list[Range]) -> Run:
        return [keep(block) for dealt in ranges for block in cut(_sorted(dealt, dtype), limit)]

    dealt = deal(samples, threads)
    tasks = [dealt] if isinstance(dealt, list) else batched(dealt, lambda r: r.keys.size, 4 * RANGE)
    return [block for blocks in in_order(finish, tasks, threads) for block in blocks]


def _sorted(dealt: Range, dtype: DType) -> Sorted:
    if dealt.weights is None:
        dealt.keys.sort()
        return Packed(dealt.keys, dtype, dealt.upper)
    steps = tally_steps(dealt, dtype)
    # Ties leave some of the room unused, which views would hold on to.
    is_sparse = 4 * steps.size < 3 * dealt.keys.size
    return weighty(Steps(*map(np.copy, steps)) if is_sparse else steps)


def tally_steps(dealt: Range, dtype: DType, cells: Array | None = None) -> Steps:
    """The steps of a range. `cells` gets twice each sample's step, plus its label."""
    keys, ascending = dealt.keys, ascending_order(dealt.keys)
    distinct = np.empty_like(keys)
    masses = np.zeros((2, keys.size), np.int64 if dealt.weights is None else np.float64)
    steps = sweeping.sum_steps(keys, ascending, dealt.weights, distinct, masses, cells)
    scores = to_scores(distinct[:steps], dtype, dealt.upper)
    return Steps(scores, masses[1, :steps], masses[0, :steps])


def ascending_order(keys: Array) -> Array:
    """The positions that sort some keys."""
    if keys.itemsize != 4 or keys.size >= 1 << 32:
        return keys.argsort()
    # Sorting each key with its position beside it takes half the time of an argsort.
    beside = np.left_shift(keys, 32, dtype=np.uint64)
    beside |= np.arange(keys.size, dtype=np.uint64)
    beside.sort()
    return beside.astype(np.uint32)
