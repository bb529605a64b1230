"""How large a sample must be, and how it is shared among strata (Olofsson et al. 2014)."""

import bisect
import math

import numpy as np

from fastmetrics_kernels.jit import Array

_DIGITS = 6  # so that rounding errors neither add a point nor decide a tie


def size_for(target_se: float, weights: Array, accuracies: Array) -> int:
    """The points that estimate overall accuracy with this standard error: their equation 13."""
    spread = float(weights @ np.sqrt(accuracies * (1 - accuracies)))
    return math.ceil(round(min(spread / target_se, 1e9) ** 2, _DIGITS))


def expected_se(weights: Array, accuracies: Array, counts: Array) -> float:
    """The standard error that these user's accuracies would give: their equation 5."""
    if (counts < 2).any():
        return math.nan
    return math.sqrt((weights**2 * accuracies * (1 - accuracies) / (counts - 1)).sum())


def shares(total: int, weights: Array, fewest: int, pixels: Array) -> Array:
    """What each stratum is due: its part by weight, or `fewest`.

    One that has fewer pixels gives them all, and the others make up the total.
    """
    low, high = 0.0, float(((pixels + 1) / weights).max())
    for _ in range(200):
        rate = (low + high) / 2
        enough = np.minimum(np.maximum(rate * weights, fewest), pixels).sum() >= total
        low, high = (low, rate) if enough else (rate, high)
    due: Array = np.maximum(high * weights, fewest).round(_DIGITS)
    return due


def size_to_reach(
    target_se: float, weights: Array, accuracies: Array, fewest: int, pixels: Array, most: int
) -> int | None:
    """A total that reaches a standard error once it is shared out, where one fewer would not.

    None if even `most` points do not.
    """

    def reaches(total: int) -> bool:
        counts = rounded(np.minimum(shares(total, weights, fewest, pixels), pixels))
        return expected_se(weights, accuracies, counts) <= target_se

    totals = range(int(np.minimum(pixels, fewest).sum()), min(int(pixels.sum()), most) + 1)
    position = bisect.bisect_left(totals, True, key=reaches)
    return totals[position] if position < len(totals) else None


def rounded(due: Array) -> Array:
    """Whole numbers with the same sum. The largest remainders go up, the first of equal ones."""
    counts: Array = np.floor(due).astype(np.int64)
    lacking = round(due.sum()) - counts.sum()
    counts[(counts - due).round(_DIGITS).argsort(kind="stable")[:lacking]] += 1
    return counts
