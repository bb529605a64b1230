"""Each sample's own standing against the other class, which paired statistics are built from."""

from itertools import accumulate

import numpy as np

from fastmetrics_kernels.jit import Array

from .._threads import batched, in_order
from .blocks import running_sum
from .deal import RANGE, Range, deal
from .intake import Samples
from .order import tie_masses


def placements(samples: list[Samples], weights: Array | None, threads: int) -> Array:
    """Twice the negatives that a positive beats, or the positives that beat a negative.

    A tie is half. The result, like `weights`, runs over all the samples in turn.
    """
    ends = list(accumulate(part.scores.size for part in samples))
    dtype = np.uint32 if ends[-1] < 2**32 else np.uint64
    numbers = [
        np.arange(end - part.scores.size, end, dtype=dtype)
        for part, end in zip(samples, ends, strict=True)
    ]
    ranges = list(deal(samples, numbers, 0, threads))

    def class_totals(dealt: Range) -> tuple[float, float]:
        positive = (dealt.keys & 1) != 0
        if weights is None:
            return (found := int(np.count_nonzero(positive))), positive.size - found
        own = weights.take(dealt.payload).astype(np.float64)  # type: ignore[arg-type]
        return own[positive].sum(), own[~positive].sum()

    positives, negatives = np.array(list(map(class_totals, ranges)), np.float64).T
    positives_from = running_sum(positives[::-1])[::-1]
    negatives_below = running_sum(negatives) - negatives
    placed = np.empty(ends[-1])

    def place(task: list[int]) -> None:
        for i in task:
            by_score = ranges[i].keys.argsort()
            keys, samples = ranges[i].keys.take(by_score), ranges[i].payload.take(by_score)  # type: ignore[union-attr]
            starts, pos, neg = tie_masses(keys, None if weights is None else weights.take(samples))
            beats = 2 * running_sum(neg, negatives_below[i]) - neg
            beaten = 2 * (positives_from[i] - running_sum(pos)) + pos
            if starts.size < keys.size:
                lengths = np.diff(starts, append=keys.size)
                beats, beaten = beats.repeat(lengths), beaten.repeat(lengths)
            placed[samples] = np.where(keys & 1, beats, beaten)

    list(
        in_order(place, batched(range(len(ranges)), lambda i: ranges[i].keys.size, RANGE), threads)
    )
    return placed
