"""The result of logits, and the store of its groups."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fastmetrics_kernels.jit import Array

from .._confusion.result import Confusion
from .._errors import listing, undefined
from .._plain import Json
from .._results.archive import Put
from .._results.arguments import check_count
from .._results.grouped import Grouped
from .._results.metric import Figure, Store
from .._results.result import bare_groups_of, clusters_of, kind_of, with_clusters, with_groups
from .._results.total import LazySum
from .ranks import Means, RankSums, add_ranks

if TYPE_CHECKING:
    from .._results.kind import Kind

_OF_LOGITS = "_ranks", "_report"


class Logits(Confusion):
    """How well logits pick each sample's class, and how sure they are of it.

    `fastmetrics.logits` makes one. It also has every method of a `Confusion`.

    Examples:
        >>> result = fm.logits([0, 1], np.log([[0.5, 0.5], [0.875, 0.125]]), class_axis=-1)
        >>> round(result.perplexity(), 3)  # 1 / √(0.5 · 0.125)
        4.0
    """

    _ranks: LazySum[RankSums]

    def __init__(self) -> None:
        raise TypeError("Use fastmetrics.logits.")

    @staticmethod
    def _kind() -> "Kind[Any]":
        from .kind import LOGITS

        return LOGITS

    @property
    def confusion(self) -> Confusion:
        """The matrix of each sample's first largest logit, with any groups and clusters."""
        matrix: Confusion = object.__new__(Confusion)
        clusters = clusters_of(self)
        vars(matrix).update(item for item in vars(self).items() if item[0] not in _OF_LOGITS)
        matrix = with_groups(matrix, _matrices_of(bare_groups_of(self)))
        return with_clusters(matrix, None if clusters is None else _matrices_of(clusters))

    from_matrix = Confusion.from_matrix  # type: ignore[assignment]

    def with_prevalence(self, shares: Mapping[Any, float]) -> Confusion:  # type: ignore[override]
        """What `Confusion.with_prevalence` makes of the matrix, with these `shares`."""
        return self.confusion.with_prevalence(shares)

    def top_k_accuracy(self, k: int) -> float:
        """The share of samples whose class is among the k with the largest logits. 0 to 1.

        Of equal logits, the one that comes first along the axis is the larger.
        """
        return self._defined("top_k_accuracy", self._means.top_k_accuracy(check_count("k", k)))

    def log_loss(self) -> float:
        """The mean of -ln(the probability that the softmax gives the true class). 0 to infinity.

        Also called cross-entropy. It is infinite only if a true class has a logit of -infinity.
        """
        return self._defined("log_loss", self._means.log_loss())

    def perplexity(self) -> float:
        """exp(`log_loss`): how many equally likely classes would be as unsure. 1 to infinity."""
        return self._defined("perplexity", self._means.perplexity())

    @property
    def _rank_sums(self) -> RankSums:
        return self._ranks.value(add_ranks)

    @property
    def _means(self) -> Means:
        return self._rank_sums.by_group(1)

    @staticmethod
    def _defined(name: str, values: Array) -> float:
        value: float = values.item()
        return undefined(name, "no samples were counted") if math.isnan(value) else value

    def _plus(self, other: Self) -> Self:
        total = super()._plus(other)
        total._ranks = self._ranks.plus(other._ranks, add_ranks)
        return total

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Confusion):
            return NotImplemented
        if not (isinstance(other, Logits) and super().__eq__(other)):
            return False
        ours, theirs = self._rank_sums.without_empty(), other._rank_sums.without_empty()
        return np.array_equal(ours.cells, theirs.cells) and np.array_equal(
            ours.sums[:2], theirs.sums[:2]
        )

    def __repr__(self) -> str:
        return f"<Logits of {self.n:,} samples in classes {listing(self.labels) or 'none'}>"


def logits_of(matrix: Confusion, ranks: RankSums) -> Logits:
    """The result that has a matrix, without groups, and the ranks of the same samples."""
    result = object.__new__(Logits)
    vars(result).update(vars(matrix), _ranks=ranks.waiting())
    return result


def _matrices_of(groups: Grouped[Any]) -> Grouped[Confusion]:
    return (
        groups.holding(groups.store.matrices) if isinstance(groups.store, LogitGroups) else groups
    )


def reads_ranks(figure: Figure) -> bool:
    """Whether a figure, or a part of its interval, comes from the ranks and not from the matrix."""
    return figure.metric.name.startswith(("top_", "log_loss", "perplexity"))


class LogitGroups(Store[Logits]):
    """The matrices of some groups, and their ranks."""

    def __init__(self, matrices: Store[Confusion], ranks: RankSums, groups: int) -> None:
        self.matrices, self.ranks, self._groups = matrices, ranks, groups

    @property
    def size(self) -> int:
        return self.matrices.size + self.ranks.cells.size

    def __getitem__(self, number: int) -> Logits:
        return logits_of(self.matrices[number], self.ranks.span(number, number + 1))

    def columns(self, figures: Sequence[Figure], numbers: Array) -> list[Array]:
        of_cells = [
            figure for figure in figures if figure.metric.column and not reads_ranks(figure)
        ]
        columns = dict(zip(of_cells, self.matrices.columns(of_cells, numbers), strict=True))
        first = map(self.matrices.__getitem__, numbers[:1].tolist())  # all have weights, or none
        is_weighted = any(kind_of(matrix).is_weighted(matrix) for matrix in first)
        means = self.ranks.by_group(self._groups, is_weighted)
        for figure in filter(reads_ranks, figures):
            if figure.metric.column and (column := figure.metric.column(means, None)) is not None:
                columns[figure] = column[numbers]
        return self.fill_exactly(figures, numbers, list(map(columns.get, figures)))

    def span(self, first: int, stop: int) -> Store[Logits]:
        return LogitGroups(
            self.matrices.span(first, stop), self.ranks.span(first, stop), stop - first
        )

    def regrouped(self, parts: Sequence[tuple[Store[Logits], Array]], groups: int) -> Store[Logits]:
        stores = [(store, numbers) for store, numbers in parts if isinstance(store, LogitGroups)]
        matrices = self.matrices.regrouped([(s.matrices, numbers) for s, numbers in stores], groups)
        ranks = add_ranks([s.ranks.regrouped(numbers[s.ranks.groups]) for s, numbers in stores])
        return LogitGroups(matrices, ranks.value(add_ranks), groups)

    def write(self, put: Put) -> Json:
        return {"matrices": self.matrices.write(put), "ranks": self.ranks.write(put)}
