"""The units that a bootstrap draws, and the estimate that its replicates give."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastmetrics_kernels import resampling
from fastmetrics_kernels.jit import Array

from .._errors import InputError
from .._estimate import UNDEFINED, Estimate
from .metric import REPLICATES, Confidence


class Units(NamedTuple):
    """What each of some entries is drawn with.

    A unit is numbered by what it is, never by where it stood in the input.
    """

    numbers: Array
    """Of an entry's cluster, or of the first of its samples."""
    masses: Array
    """Its weight in its cluster, or how many samples it stands for."""
    are_clusters: bool

    @classmethod
    def of_samples(cls, counts: Array, first: int = 0) -> "Units":
        """For entries that stand for so many samples, which are numbered in this order."""
        if first + counts.sum(dtype=np.float64) > 2**62:
            raise InputError("The bootstrap takes at most 2**62 samples.")
        whole = counts.astype(np.uint64)
        return cls(whole.cumsum() - whole + np.uint64(first), counts.astype(np.float64), False)

    def take(self, index: Array | slice) -> "Units":
        """Those of some entries."""
        return Units(self.numbers[index], self.masses[index], self.are_clusters)

    def sums(self, bins: Array, size: int, salts: Array, values: Array | None = None) -> Array:
        """A row for each bin and a column for each replicate: the mass drawn, times its values."""
        values = np.ones(bins.size) if values is None else values
        bins, parts = bins.astype(np.int64, copy=False), []
        for own in tiles(salts.size):
            parts.append(np.zeros((size, salts[own].size)))
            resampling.add_up(*self, values, bins, salts[own], parts[-1])
        return np.hstack(parts)


def salts_of(how: Confidence) -> Array:
    """A number for each replicate, from which all its draws follow."""
    return np.random.SeedSequence(how.seed).generate_state(how.replicates or REPLICATES)


def tiles(replicates: int, width: int = resampling.MAX_SALTS) -> Iterator[slice]:
    """The replicates in shares that a kernel takes at a time."""
    return (slice(start, start + width) for start in range(0, replicates, width))


def rounder_for(total: float) -> float:
    """A power of two. Terms that are rounded to its last digit add up to `total` exactly."""
    return math.ldexp(1, min(math.frexp(total)[1] + 1, 1023))


def percentiles(replicates: Array, level: float) -> Array:
    """The two ends of an interval, from the replicates along the last axis that are defined."""
    ends: Array = np.nanquantile(replicates, [(1 - level) / 2, (1 + level) / 2], axis=-1)
    return ends


def summarised(value: float, replicates: Array, level: float) -> Estimate:
    """The sample's own figure, with the spread and the percentiles of its replicates."""
    defined = replicates[np.isfinite(replicates)]
    if defined.size < 2 or not math.isfinite(value):
        return UNDEFINED._replace(value=value)
    low, high = percentiles(defined, level).tolist()
    return Estimate(value, float((defined - defined[0]).std(ddof=1)), low, high)
