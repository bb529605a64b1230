"""Put scores of any range into a fixed set of bins that keep their order.

Bins are floats cut to `PRECISION` bits, so they narrow toward 0. Between 0.5 and 1 it is the
distance to 1 that is cut, so they narrow toward 1 as well. Saved sketches hold bin numbers: a
change here needs a new version of the saved format.
"""

import numpy as np

from .jit import Array, Out, helper, kernel

PRECISION = 10
_DROPPED = 52 - PRECISION
# Magnitudes beyond float32's share the outermost and innermost bins.
_TINY = (1023 - 150) << 52
_HUGE = (1023 + 128) << 52
_ZERO = (_HUGE - _TINY) >> _DROPPED  # the bin that holds 0
_HALF = _ZERO + ((149 << 52) >> _DROPPED)  # the bin that starts at 0.5
_MINUS_HALF = 2 * _ZERO - _HALF
_NEAR_ONE = _HALF - _MINUS_HALF  # added to the bin of (score - 1)
_FROM_ONE = _ZERO + _NEAR_ONE - (_HALF + (1 << PRECISION))  # added to the bins from 1 on
BINS = 2 * _ZERO + _FROM_ONE + 1


@kernel
def bin_scores(scores: Array, bins: Out) -> None:
    """Write each score's bin."""
    for i in range(scores.size):
        score = np.float64(scores[i])
        near_one = (score >= 0.5) & (score < 1.0)
        offset = _NEAR_ONE if near_one else _FROM_ONE if score >= 1.0 else 0
        bins[i] = _cut(score - 1.0 if near_one else score) + offset


@helper
def _cut(value: np.float64) -> np.int64:
    bits = int(np.float64(value).view(np.int64))
    magnitude = min(max(bits & 0x7FFFFFFFFFFFFFFF, _TINY), _HUGE) - _TINY
    return np.int64(_ZERO + ((-magnitude if bits < 0 else magnitude) >> _DROPPED))


def lower_edges(bins: Array) -> Array:
    """The lowest score of each bin."""
    bins = bins.astype(np.int64)
    from_one = bins >= _ZERO + _NEAR_ONE
    near_one = (bins >= _HALF) & ~from_one
    place = bins - _ZERO - _NEAR_ONE * near_one - _FROM_ONE * from_one
    magnitude = ((np.abs(place) << _DROPPED) + _TINY).view(np.float64)
    cut = np.where(place > 0, magnitude, -magnitude)
    edges = cut + near_one
    # Next to 1 the bins are finer than float64, so an edge may have been rounded down.
    edges = np.where(edges - near_one < cut, np.nextafter(edges, np.inf), edges)
    return np.where(bins == 0, -np.inf, np.where(bins >= BINS, np.inf, edges))
