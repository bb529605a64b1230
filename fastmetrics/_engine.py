"""Run a count or a ranking where its data is: on this machine's threads, or through Dask."""

from typing import Any, NamedTuple, Protocol, TypeVar

from ._confusion.cells import Cells
from ._confusion.count import count as count_here
from ._inputs.arrays import Arrays
from ._inputs.batch import Skipping, Source
from ._inputs.lazy import is_lazy
from ._ranking.ranked import Ranked
from ._ranking.sorter import Rules, Sorter
from ._ranking.storage import Spill

R = TypeVar("R", bound=Ranked)


class Data(Protocol):
    """Anything that can be read in batches."""

    def source(self, threads: int) -> Source: ...


class Parts(NamedTuple):
    """Data in pieces that Dask's workers read. Each piece is `Data`, or a delayed value of it."""

    pieces: list[Any]


def count(data: Data | Parts, skipping: Skipping, threads: int) -> Cells:
    """The cells of all pairs."""
    if isinstance(data := _as_parts(data), Parts):
        from ._cluster import reduce

        return reduce.count(data.pieces, skipping)
    if isinstance(data, Arrays) and not skipping.makes_masks:
        return count_here(data.source(threads, long_chunks=True), skipping, threads)
    return count_here(data.source(threads), skipping, threads)


def rank(
    kind: type[R], data: Data | Parts, rules: Rules, threads: int, spill: Spill | None = None
) -> tuple[R, dict[Any, R]]:
    """The pooled result, and each group's."""
    if isinstance(data := _as_parts(data), Parts):
        from ._cluster import shuffle

        found = shuffle.rank(data.pieces, rules, threads, spill)
    else:
        sorter = Sorter(rules, threads, spill)
        sorter.add(data.source(threads))
        found = sorter.finish()
    groups = {key: kind._make(part, found.target, threads) for key, part in found.groups.items()}
    return kind._make(found.pooled, found.target, threads), groups


def _as_parts(data: Data | Parts) -> Data | Parts:
    if isinstance(data, Arrays) and any(map(is_lazy, data.named().values())):
        from ._cluster import collections

        return Parts(collections.pieces(data))
    return data
