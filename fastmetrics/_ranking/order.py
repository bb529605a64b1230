"""Put samples in order of score: count the narrow ones, and sort the rest range by range."""

from typing import Any

import numpy as np

from fastmetrics_kernels import binning
from fastmetrics_kernels.jit import Array

from .._inputs.coding import tally
from .._inputs.column import as_bits
from .._threads import batched, in_order
from .blocks import Packed, Run, Sorted, Steps, add_ties, cut, tie_starts, to_steps, weighty
from .deal import RANGE, Range, deal
from .intake import Samples
from .keys import sortable, to_scores
from .storage import Storage

STEP_BYTES = 24


def order(samples: list[Samples], groups: int, threads: int, storage: Storage) -> dict[int, Run]:
    """The run of each group by its number, or of group 0 alone if `groups` is 0.

    The samples share one dtype, and either all or none have weights.
    """
    dtype = sortable(samples[0].scores.dtype)
    weights = [part.weights for part in samples if part.weights is not None]
    limit = storage.block_size(STEP_BYTES if weights else dtype.itemsize)
    keep = storage.keeper()

    def finish(ranges: list[Range]) -> list[tuple[int, Run]]:
        return [(r.group, list(map(keep, cut(_sorted(r, dtype), limit)))) for r in ranges]

    runs: dict[int, Run] = {}
    tasks = batched(deal(samples, weights, groups, threads), lambda r: r.keys.size, 8 * RANGE)
    for finished in in_order(finish, tasks, threads):
        for group, blocks in finished:
            runs.setdefault(group, []).extend(blocks)
    return runs


def _sorted(dealt: Range, dtype: np.dtype[Any]) -> Sorted:
    if dealt.payload is None:
        dealt.keys.sort()
        return Packed(dealt.keys, dtype, dealt.upper)
    by_score = dealt.keys.argsort()
    keys = dealt.keys.take(by_score)
    starts, positives, negatives = tie_masses(keys, dealt.payload.take(by_score))
    return weighty(Steps(to_scores(keys.take(starts), dtype, dealt.upper), positives, negatives))


def tie_masses(keys: Array, weights: Array | None) -> tuple[Array, Array, Array]:
    """Where each distinct score starts in sorted keys, and the weight of each class there."""
    starts = tie_starts(keys >> 1)
    positives = (keys & 1).astype(np.float64)
    if weights is not None:
        positives *= weights
    negatives = np.subtract(1 if weights is None else weights, positives)
    return starts, add_ties(positives, starts), add_ties(negatives, starts)


def binned(samples: Samples) -> Samples:
    """The same samples, scored by their bin in a sketch."""
    scores = samples.scores
    if scores.dtype not in (np.float32, np.float64):
        scores = scores.astype(np.float64)
    bins = np.empty(scores.size, np.int32)
    binning.bin_scores(scores, bins)
    return samples._replace(scores=bins)


def count_scores(samples: Samples) -> Steps:
    """The steps of scores that have few possible values: of 16 bits at most, or a sketch's bins."""
    dtype, bits = samples.scores.dtype, as_bits(samples.scores)
    cells = np.left_shift(bits, 1, dtype=np.uint16 if bits.itemsize == 1 else np.uint32)
    cells |= samples.positive()
    found = tally(cells, samples.weights)
    scores = (found.cells >> 1).astype(bits.dtype).view(dtype).astype(sortable(dtype))
    positives = found.masses * (found.cells & 1)
    return to_steps(scores, positives, found.masses - positives)
