"""Lay out samples that already lie group by group."""

from typing import Any

import numpy as np

from .jit import Array, Out, helper, kernel
from .sorting import four


@kernel
def lay_out_runs(
    places: Array, positive: Array, values: Array, waiting: Out, moved: Out, groups: Out, edges: Out
) -> int:
    """Write each group's negatives and then its positives. Returns how many groups there are.

    `groups` gets their places, and `edges` the starts of both classes and the last end. `waiting`
    is room for a group's positives, and `moved` may be the memory of `places`.
    """
    start = used = edges[0] = 0
    while start < places.size:
        place, end = places[start], start + 1
        while end + 8 < places.size and places[np.uint64(end + 8)] == place:
            end += 8
        for i in range(end, min(end + 8, places.size)):
            end += places[np.uint64(i)] == place
        cursors, rest = (np.uint64(start), np.uint64(0)), end - (end - start) % 4
        for i in range(start, rest, 4):
            labels, four_values = four(positive, i), four(values, i)
            for j in range(4):
                cursors = _put(four_values[j], labels[j], cursors, moved, waiting)
        for i in range(rest, end):
            cursors = _put(values[np.uint64(i)], positive[np.uint64(i)], cursors, moved, waiting)
        middle, held = cursors
        for at in range(held):
            moved[middle + at] = waiting[at]
        groups[used], edges[2 * used + 1], edges[2 * used + 2] = place, middle, end
        start, used = end, used + 1
    return used


@helper
def _put(
    value: Any, label: Any, cursors: tuple[Any, Any], negatives: Out, positives: Out
) -> tuple[Any, Any]:
    """The label comes at random, so this writes to both classes rather than branch."""
    negatives[cursors[0]] = positives[cursors[1]] = value
    return cursors[0] + np.uint64(label == 0), cursors[1] + np.uint64(label)
