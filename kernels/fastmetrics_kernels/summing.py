"""Long sums that do not drift: each keeps the rounding error of its additions."""

from typing import Any

import numpy as np

from .jit import Array, Out, helper, kernel, prefetch


@kernel
def accumulate(cells: Array, first: int, weights: Array | None, counts: Out, sums: Out) -> bool:
    """Count samples by cell, from `first` on, and add weights to a row of sums and one of errors.

    Returns whether every weight was finite and not negative.
    """
    valid = True
    for i in range(cells.size):
        cell = np.uint64(np.int64(cells[i]) - first)
        counts[cell] += 1
        if weights is not None:
            weight = np.float64(weights[i])
            valid &= bool((weight >= 0) & (weight < np.inf))
            prefetch(weights.ctypes.data + (i + 256) * weights.itemsize)
            sums[0, cell], error = _add(sums[0, cell], weight)
            sums[1, cell] += error
    return valid


@kernel
def running_sum(values: Array, start: float, sums: Out) -> None:
    """Write `start` plus the sum of the values up to and including each."""
    total, errors = sums.dtype.type(start), sums.dtype.type(0)
    for i in range(values.size):
        total, error = _add(total, values[i])
        errors += error
        sums[i] = total + errors


@kernel
def dot(a: Array, b: Array) -> tuple[float, float]:
    """The sum of products in two parts, so precise that the order of terms does not show."""
    total = errors = 0.0
    for i in range(a.size):
        total, error = _add(total, np.float64(a[i]) * b[i])
        errors += error
    return total, errors


@helper
def _add(a: Any, b: Any) -> tuple[Any, Any]:
    """Knuth's two-sum: the rounded sum, and exactly what the rounding lost."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)
