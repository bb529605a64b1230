"""Samples that come in the order of their groups, as a recommender's do, and need no partition.

Their `groups` hold places, which ascend as the keys do.
"""

from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array
from fastmetrics_kernels.runs import lay_out_runs

from .._inputs.column import as_bits
from .._inputs.dtypes import DType
from .._threads import in_order
from .key_sort import sortable
from .rows import Samples
from .segments import Segments

MIN_BATCH = 1 << 14
"""Each batch makes up to three ranges, so smaller ones are better partitioned together."""


class Piece(NamedTuple):
    """Some neighbouring samples of a batch."""

    batch: Samples
    start: int
    stop: int

    def columns(self) -> list[Array]:
        """The places, the labels, the scores and any weights."""
        (scores, marks, weights, places), start, stop = self
        assert places is not None
        labels = np.unpackbits(marks[start // 8 : stop // 8 + 1])[start % 8 :][: stop - start]
        values = [column[start:stop] for column in (scores, weights) if column is not None]
        return [places[start:stop], labels, *values]


def _places_of(batch: Samples) -> Array:
    assert batch.groups is not None
    return batch.groups


def are_in_order(samples: list[Samples], threads: int) -> bool:
    """Whether the places never fall, in batches that are large enough to gain from that."""

    def ascends(places: Array) -> bool:
        return bool((places[1:] >= places[:-1]).all())

    batches = list(map(_places_of, samples))
    if sum(places.size for places in batches) < MIN_BATCH * len(batches):
        return False
    seen = np.concatenate([np.append(places[::1024], places[-1]) for places in batches])
    return ascends(seen) and all(list(in_order(ascends, batches, threads)))


def whole_groups(samples: list[Samples]) -> list[list[Piece]]:
    """Ranges that split no group. The first and the last group of a batch may go on in others."""
    pieces = []
    for batch in samples:
        places = _places_of(batch)
        inner = int(places.searchsorted(places[0], "right")), int(places.searchsorted(places[-1]))
        cuts = sorted({0, *inner, places.size})
        pieces += [Piece(batch, *span) for span in pairwise(cuts)]
    by_place = groupby(pieces, lambda piece: _places_of(piece.batch).item(piece.start))
    return [list(of_range) for _, of_range in by_place]


def laid_out(pieces: list[Piece], dtype: DType) -> Segments:
    """The groups of a range, which are numbered by their places. Overwrites the places."""
    places, labels, scores, *weights = (
        np.concatenate(parts) if parts[1:] else np.ascontiguousarray(parts[0])
        for parts in zip(*map(Piece.columns, pieces), strict=True)
    )
    scores = scores.astype(sortable(dtype), copy=False)
    most = min(places.item(-1) - places.item(0) + 1, places.size)
    groups, edges = np.empty(most, np.int64), np.empty(2 * most + 1, np.int64)

    def move(values: Array, moved: Array) -> int:
        bits, waiting = as_bits(values), as_bits(np.empty_like(values))
        return lay_out_runs(places, labels, bits, waiting, as_bits(moved), groups, edges)

    moved_weights = None
    if weights:
        moved_weights = np.empty_like(weights[0])
        move(weights[0], moved_weights)
    # The places are not needed again, and their memory is faster to fill than fresh memory.
    fits = scores.itemsize == places.itemsize
    moved = places.view(scores.dtype) if fits else np.empty_like(scores)
    used = move(scores, moved)
    return Segments(groups[:used], edges[: 2 * used + 1], moved, moved_weights, dtype)
