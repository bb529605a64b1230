"""All that is kept of logits beside their matrix: sums for each rank that a true class had."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmetrics_kernels import segments, softmax
from fastmetrics_kernels.jit import Array

from .._inputs.coding import hashed
from .._results.archive import Put, Reader, expect, narrowed
from .._results.total import LazySum

_RANK_BITS = 32
_SUMS = 3


class RankSums(NamedTuple):
    """The samples of some groups, summed by how many classes came before the true one."""

    cells: Array
    """Each is a group and a rank. They ascend."""
    sums: Array
    """A column for each cell. The rows are the mass, the mass times the loss, and the mass times
    its square; and then what each of the three lost by rounding."""

    @classmethod
    def of(
        cls, groups: Array | None, ranks: Array, losses: Array, weights: Array | None
    ) -> "RankSums":
        """The sums of some samples. A loss must be 0 where its weight is."""
        terms = np.empty((_SUMS, ranks.size))
        terms[0] = 1 if weights is None else weights
        with np.errstate(over="ignore"):
            np.multiply(terms[0], losses, out=terms[1])
            np.multiply(terms[1], losses, out=terms[2])
        return _summed(ranks if groups is None else _cells(groups, ranks), terms)

    @property
    def groups(self) -> Array:
        """The group of each cell."""
        return self.cells >> _RANK_BITS

    @property
    def ranks(self) -> Array:
        """The rank of each cell, which is 0 for a right prediction."""
        return self.cells & (1 << _RANK_BITS) - 1

    def regrouped(self, groups: Array) -> "RankSums":
        """The sums with a new group for each cell, or -1 to drop it."""
        kept = groups >= 0
        return _summed(_cells(groups[kept], self.ranks[kept]), self.sums[:, kept])

    def without_empty(self) -> "RankSums":
        """The cells that have any mass. Others only show that their group has samples."""
        has_mass = self.sums[0] > 0
        return RankSums(self.cells[has_mass], self.sums[:, has_mass])

    def span(self, first: int, stop: int) -> "RankSums":
        """Some of the groups, numbered from 0."""
        part = slice(*self.cells.searchsorted([first << _RANK_BITS, stop << _RANK_BITS]))
        return RankSums(self.cells[part] - (first << _RANK_BITS), self.sums[:, part])

    def by_group(self, groups: int, is_weighted: bool = False) -> "Means":
        """The figures of each of so many groups."""
        ends = self.groups.searchsorted(np.arange(groups), "right")

        def total(terms: Array) -> Array:
            is_infinite, totals = np.isinf(terms), np.empty(groups)
            segments.sum_segments(np.where(is_infinite, 0, terms), ends, totals)
            totals[self.groups[is_infinite]] = np.inf
            return totals

        return Means(self, total, is_weighted)

    def waiting(self) -> LazySum["RankSums"]:
        """These sums as the start of a sum."""
        return LazySum(self, self.sums.size)

    def write(self, put: Put) -> list[str]:
        """The arrays of a saved file."""
        return [put(narrowed(self.groups)), put(narrowed(self.ranks)), put(self.sums.ravel())]

    @classmethod
    def read(cls, names: list[str], groups: int, classes: int, reader: Reader) -> "RankSums":
        """The reverse of `write`."""
        of_cells, ranks = (reader.masses(name, False) for name in names[:2])
        sums = reader.array(names[2], "f").astype(np.float64).reshape(2 * _SUMS, -1)
        expect(of_cells.size == ranks.size == sums.shape[1], "its ranks are uneven")
        expect((of_cells < groups).all() and (ranks < max(classes, 1)).all(), "a rank is unknown")
        expect((sums[:_SUMS] >= 0).all() and np.isfinite(sums[_SUMS:]).all(), "a loss is wrong")
        return _summed(_cells(of_cells, ranks), sums)


def _cells(groups: Array, ranks: Array) -> Array:
    return np.asarray(groups.astype(np.int64) << _RANK_BITS | ranks)


def _summed(cells: Array, terms: Array) -> RankSums:
    codes, distinct = hashed(cells)
    sums = np.zeros((2 * _SUMS, distinct.size))
    softmax.add_terms(codes, np.ascontiguousarray(terms), sums)
    order = distinct.argsort()
    return RankSums(distinct[order], sums.take(order, axis=1))


def add_ranks(parts: list[RankSums]) -> LazySum[RankSums]:
    """The sum of parts whose groups are numbered alike."""
    cells, sums = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
    return _summed(cells, sums).waiting()


NO_RANKS = RankSums(np.zeros(0, np.int64), np.zeros((2 * _SUMS, 0)))


@dataclass(eq=False)
class Means:
    """The figures of logits, each written once for one result, its groups and its replicates."""

    ranks: RankSums
    total: Callable[[Array], Array]
    """Adds up a term for each cell, for each result."""
    is_weighted: bool = False

    @property
    def mass(self) -> Array:
        """The count or the weight of each result's samples."""
        return self.total(self.ranks.sums[0])

    def _mean(self, terms: Array) -> Array:
        with np.errstate(invalid="ignore"):
            return np.asarray(self.total(terms) / self.mass)

    def top_k_accuracy(self, k: int) -> Array:
        """See `Logits.top_k_accuracy`."""
        return self._mean(self.ranks.sums[0] * (self.ranks.ranks < k))

    def log_loss(self) -> Array:
        """See `Logits.log_loss`."""
        return self._mean(self.ranks.sums[1])

    def perplexity(self) -> Array:
        """See `Logits.perplexity`."""
        with np.errstate(over="ignore"):
            return np.asarray(np.exp(self.log_loss()))

    # The standard errors hold if the masses count independent samples.

    def top_k_error(self, k: int) -> Array:
        """The standard error of the top-k accuracy."""
        share = self.top_k_accuracy(k)
        return np.asarray(np.sqrt(share * (1 - share) / self.mass))

    def perplexity_error(self) -> Array:
        """The standard error of the perplexity, by the delta method."""
        perplexity = self.perplexity()
        return np.asarray(np.where(perplexity < np.inf, perplexity, np.nan) * self.log_loss_error())

    def log_loss_error(self) -> Array:
        """The standard error of the log loss."""
        with np.errstate(all="ignore"):
            variance = np.maximum(self._mean(self.ranks.sums[2]) - self.log_loss() ** 2, 0)
            return np.where(self.mass > 1, np.sqrt(variance / (self.mass - 1)), np.nan)
