"""Work through the rows in slices that fit the cache, on threads."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from fastmetrics_kernels.jit import Array

from .._threads import in_order, thread_count
from ._binary import Scored

R = TypeVar("R")

_CELLS = 1 << 17


def in_slices(function: Callable[[slice], R], array: Array) -> Iterator[R]:
    """The result for each slice of rows. The cuts depend on the shape alone, and so do sums."""
    step = max(1, _CELLS * len(array) // array.size)
    slices = [slice(start, start + step) for start in range(0, len(array), step)]
    return in_order(function, slices, thread_count(None))


def mean(term: Callable[[Array, Array], Array], data: Scored, normalize: bool = True) -> float:
    """The weighted mean of a term of each row's truth and scores, or else its sum."""

    def sums(rows: slice) -> tuple[float, float]:
        terms = term(data.true[rows], data.scores[rows])
        if data.weights is None:
            return float(terms.sum()), len(terms)
        weights = data.weights[rows].astype(np.float64, copy=False)
        return float((terms * weights).sum()), float(weights.sum())

    total, mass = map(sum, zip(*in_slices(sums, data.scores), strict=True))
    if normalize and not mass:
        raise ZeroDivisionError("sample_weight adds up to 0, so there is no mean.")
    return float(total / mass if normalize else total)
