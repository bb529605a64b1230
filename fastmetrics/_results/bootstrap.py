"""The units that a bootstrap draws, and the estimate that its replicates give."""

import math
import warnings
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastmetrics_kernels import resampling
from fastmetrics_kernels.jit import Array

from .._errors import InputError
from .._threads import slices_of
from .methods import Spread, Trials
from .metric import REPLICATES, Figure, IntervalOptions, Store

R = TypeVar("R")


class Resampled(Store[R]):
    """The bootstrap's replicates of a result. By default each metric's `column` reads it whole."""

    _salts: Array

    @property
    def size(self) -> int:
        return self._salts.size

    def columns(self, figures: Sequence[Figure], numbers: Array) -> list[Array]:
        columns = [m.column and m.column(self, label)[numbers] for m, label in figures]
        return self.fill_exactly(figures, numbers, columns)

    @property
    @abstractmethod
    def support(self) -> Any:
        """The sample's counts and clusters, as the recipes of its kind's metrics read them."""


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
        """The units of some entries."""
        return Units(self.numbers[index], self.masses[index], self.are_clusters)

    def sums(self, bins: Array, size: int, salts: Array, values: Array | None = None) -> Array:
        """A row for each bin and a column for each replicate: the mass drawn, times its values."""
        values = np.ones(bins.size) if values is None else values
        bins, parts = bins.astype(np.int64, copy=False), []
        for tile in tiles(salts.size):
            parts.append(np.zeros((size, salts[tile].size)))
            resampling.add_up(*self, values, bins, salts[tile], parts[-1])
        return np.hstack(parts)


def salts_of(options: IntervalOptions) -> Array:
    """A number for each replicate, from which all its draws follow."""
    return np.random.SeedSequence(options.seed).generate_state(options.replicates or REPLICATES)


def tiles(replicates: int, width: int = resampling.MAX_SALTS) -> list[slice]:
    """The replicates in shares that a kernel takes at a time."""
    return slices_of(replicates, width)


def rounder_for(total: float) -> float:
    """A power of two. Terms that are rounded to its last digit add up to `total` exactly."""
    return math.ldexp(1, min(math.frexp(total)[1] + 1, 1023))


def percentiles(replicates: Array, level: float) -> Array:
    """The two ends of an interval, from the replicates along the last axis that are defined."""
    with warnings.catch_warnings(action="ignore"):
        ends: Array = np.nanquantile(replicates, [(1 - level) / 2, (1 + level) / 2], axis=-1)
    return ends


def spread_of(values: Array, replicates: Array, trials: Trials | None) -> Spread:
    """The standard error and the bias of some figures, from a row of replicates for each."""
    se, bias = np.full((2, values.size), np.nan)
    for i, row in enumerate(replicates):
        defined = row[np.isfinite(row)]
        if defined.size >= 2 and math.isfinite(values[i]):
            se[i], bias[i] = (defined - defined[0]).std(ddof=1), (defined - values[i]).mean()
    return Spread(values, se, trials, bias, replicates.shape[1])
