"""The interval of a share that is estimated from strata, built from each stratum's own limits.

This is MOVER (Zou and Donner 2008). Unlike a standard error, it allows for what a large stratum
may hold although none of its samples showed it.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._estimate import quadrature


class StratifiedTotal(NamedTuple):
    """An area that is estimated from the samples with some property. Arrays run over strata."""

    shares: Array
    """The share of each stratum's samples that have the property."""
    value: float
    """The area in the strata that have samples."""
    below: Array
    """How far each stratum's lower limit lies below its estimate, as an area."""
    above: Array
    unseen: float
    """The area of the strata without samples, any or all of which may have the property."""

    @classmethod
    def of(
        cls, counts: Array, samples: Array, sizes: Array, in_doubt: Array, level: float
    ) -> "StratifiedTotal":
        """From `counts` of `samples` in each stratum, which may be effective ones.

        `in_doubt` scales a stratum's limits. It is 0 where the design settles the share.
        """
        is_seen = samples > 0
        unseen, sizes = float(sizes @ (~is_seen & (in_doubt > 0))), sizes * is_seen
        samples = np.maximum(samples, 1)
        shares = counts / samples
        pairs = list(zip(counts.tolist(), samples.tolist(), strict=True))
        lower = np.array([lower_limit(x, n, level) for x, n in pairs])
        upper = np.array([1 - lower_limit(n - x, n, level) for x, n in pairs])
        below, above = sizes * in_doubt * np.maximum([shares - lower, upper - shares], 0)
        return cls(shares, float(sizes @ shares), below, above, unseen)


def ends(hits: StratifiedTotal, misses: StratifiedTotal) -> tuple[float, float]:
    """The interval of hits / (hits + misses), where no sample is both."""
    return _lowest_share(hits, misses), 1 - _lowest_share(misses, hits)


def lowest_difference(gains: StratifiedTotal, losses: StratifiedTotal) -> float:
    """The lower end of gains - losses, where no sample is both (after Newcombe 1998)."""
    shared = (_opposition(gains, losses) * gains.below) @ losses.above
    squares = gains.below @ gains.below + losses.above @ losses.above + 2 * shared
    return gains.value - losses.value - math.sqrt(squares)


def p_value(excludes_zero: Callable[[float], bool]) -> float:
    """1 less the highest level at which an interval leaves out 0, but no less than 1e-12."""
    low, high = 1e-12, 1.0
    for _ in range(24):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if excludes_zero(1 - middle) else (middle, high)
    return high


def _opposition(hits: StratifiedTotal, misses: StratifiedTotal) -> Array:
    """How far fewer hits go with more misses in each stratum: 1 if each sample is one of them."""
    a, b = hits.shares, misses.shares
    neither = np.maximum(1 - a - b, 0)
    squares = np.divide(a * b, a * b + neither, np.ones_like(a), where=neither > 1e-15)
    correlation: Array = np.sqrt(squares)
    return correlation


def _lowest_share(hits: StratifiedTotal, misses: StratifiedTotal) -> float:
    """From the lowest odds r at which the interval of hits - r · misses still holds 0."""
    most_misses = misses.value + misses.unseen
    constant = hits.value**2 - hits.below @ hits.below
    if constant <= 0:
        return 0.0
    linear = hits.value * most_misses + (_opposition(hits, misses) * hits.below) @ misses.above
    quadratic = most_misses**2 - misses.above @ misses.above
    root = math.sqrt(max(linear**2 - constant * quadratic, 0))
    return float(constant / (constant + linear + root))


@functools.lru_cache(maxsize=1 << 14)
def lower_limit(x: float, n: float, level: float) -> float:
    """Jeffreys' lower limit for a share, of which x of n samples were seen.

    Next to the ends it covers too seldom (Brown, Cai and DasGupta 2001), so there it is Clopper
    and Pearson's, and is interpolated for a count that is not whole.
    """
    tail = (1 - level) / 2
    if x <= 1:
        return max(x, 0) * -math.expm1(math.log1p(-tail) / n)
    if x > n - 1:
        rest = n - x
        return rest * lower_limit(n - 1, n, level) + (1 - rest) * float(tail ** (1 / n))
    return _jeffreys_quantile(x, n, tail)


def _jeffreys_quantile(x: float, n: float, tail: float) -> float:
    """A quantile of Beta(x + ½, n - x + ½), for 0 < x < n."""
    # With share = sin²(angle), the density is a smooth bell whose deviation is 1 / (2√n).
    mode, reach = math.asin(math.sqrt(x / n)), 5 / math.sqrt(n)
    start, stop = max(mode - reach, 0), min(mode + reach, math.pi / 2)
    nodes, weights = quadrature()

    def density(angle: Array | float) -> Array:
        sines, cosines = np.sin(angle) / math.sin(mode), np.cos(angle) / math.cos(mode)
        heights: Array = np.exp(2 * x * np.log(sines) + 2 * (n - x) * np.log(cosines))
        return heights

    def integral(end: float) -> float:
        half = (end - start) / 2
        return float(weights @ density(start + half * (nodes + 1))) * half

    # From the mode, Newton's steps approach the root from one side.
    wanted, angle, step = tail * integral(stop), mode, math.inf
    while abs(step) > 1e-7 * reach:
        step = (wanted - integral(angle)) / float(density(angle))
        angle += step
    return math.sin(angle) ** 2
