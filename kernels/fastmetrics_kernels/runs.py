"""Lay out samples that already lie group by group."""

import numpy as np

from .jit import Array, Out, kernel


@kernel
def lay_out_runs(
    places: Array, positive: Array, values: Array, waiting: Out, moved: Out, groups: Out, edges: Out
) -> int:
    """Write each group's negatives and then its positives. Returns how many groups there are.

    `groups` gets their places, and `edges` the starts of both classes and the last end. `waiting`
    is room for a group's positives.
    """
    size, one = np.uint64(places.size), np.uint64(1)
    i = written = np.uint64(0)
    used = edges[0] = 0
    while i < size:
        place, held = places[i], np.uint64(0)
        while i < size and places[i] == place:
            # The label comes at random, so write to both rather than branch.
            value, label = values[i], np.uint64(positive[i])
            moved[written] = waiting[held] = value
            written, held, i = written + one - label, held + label, i + one
        groups[used], edges[2 * used + 1], edges[2 * used + 2] = place, written, i
        for j in range(held):
            moved[written + j] = waiting[j]
        written, used = i, used + 1
    return used
