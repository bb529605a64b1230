"""The bootstrap of a score, in chunks in flagging order."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from fastmetrics_kernels import resampling
from fastmetrics_kernels.jit import Array
from fastmetrics_kernels.limits import GAIN_IN_FIRST, read_replicates

from .._estimate import refuse_weights
from .._inputs.batch import scale_near_1
from .._inputs.column import as_bits
from .._inputs.dtypes import DType
from .._ordering.blocks import ScoreCounts, summarise, weighty
from .._ordering.key_sort import ascending_order, sortable, to_scores
from .._ordering.ranges import Range, partition
from .._ordering.reduction import OrderedScores
from .._ordering.rows import in_slices
from .._ordering.runs import SortedRuns
from .._ordering.segments import GroupScores, Tagged, together
from .._ordering.storage import Spill
from .._results.bootstrap import Resampled, Units, rounder_for, salts_of, tiles
from .._results.intervals import numbered_clusters
from .._results.metric import Figure, IntervalOptions, Metric
from .._results.result import clusters_of
from .._threads import in_order
from . import intervals
from .base import Ranked
from .curves import Sweep, SweepBlock
from .groups import ManyRocs, RankedGroups
from .intervals import ScoreSupport, support_of, weighed_count
from .limits import Reading
from .measures import ONE_BIN, CurveSums, ManyRankings, Pairs, Term, one

T = TypeVar("T")

GATHERED = 1 << 23
"""The most samples of clusters that are put in order at a time, unless a budget says otherwise."""

_ENTRY_BYTES = 96
_SLICE = 1 << 17
_BIN_SUMS = 1 << 20
"""About the most sums of bins that a thread holds at a time, of all replicates together."""


class Chunk(NamedTuple):
    """Entries that hold all of each of their scores, with the negatives first in a tie."""

    scores: Array
    positive: Array
    units: Units


class Chunks(Protocol):
    """All the samples of a score."""

    def scan(self, read: Callable[[Chunk, Any], T], notes: Iterable[Any] = ()) -> Iterator[T]:
        """What `read` finds in each chunk, given that chunk's note if there are any."""


class OfSweep(NamedTuple):
    """Samples that came alone, numbered by their place in flagging order."""

    sweep: Sweep

    def scan(self, read: Callable[[Chunk, Any], T], notes: Iterable[Any] = ()) -> Iterator[T]:
        noted = [s._replace(note=note) for s, note in _beside(self.sweep.stretches, notes)]
        return self.sweep.scan(functools.partial(_read_stretch, read), noted)


def _beside(items: Iterable[T], notes: Iterable[Any]) -> Iterator[tuple[T, Any]]:
    return zip(items, itertools.chain(notes, itertools.repeat(None)), strict=False)


def _read_stretch(read: Callable[[Chunk, Any], T], stretch: SweepBlock) -> T:
    steps = stretch.block.data.load().steps()
    scores, positives, negatives = (a if stretch.ascending else a[::-1] for a in steps)
    masses = np.column_stack([negatives, positives]).ravel()
    used = (masses != 0).nonzero()[0]
    units = Units.of_samples(masses.take(used), int(stretch.tp + stretch.fp))
    return read(Chunk(scores[used >> 1], (used & 1).astype(np.uint8), units), stretch.note)


class Unsorted(NamedTuple):
    """Entries in any order, in shares of the range of scores that come in flagging order."""

    shares: Callable[[], Iterable[Chunk]]
    lower_is_positive: bool
    threads: int

    def scan(self, read: Callable[[Chunk, Any], T], notes: Iterable[Any] = ()) -> Iterator[T]:
        ranges = ((share, dealt) for share in self.shares() for dealt in self._ranges(share))

        def read_range(task: tuple[tuple[Chunk, Range], Any]) -> T:
            return read(_sorted(*task[0], self.lower_is_positive), task[1])

        return in_order(read_range, _beside(ranges, notes), self.threads)

    def _ranges(self, share: Chunk) -> list[Range]:
        """Each entry's position rides along as a weight would."""
        size = share.scores.size
        positions = np.arange(size, dtype=np.min_scalar_type(2**16 + size))
        samples = in_slices(share.scores, share.positive, positions, _SLICE)
        ranges = list(partition(samples, self.threads)) if samples else []
        return ranges if self.lower_is_positive else ranges[::-1]


def _sorted(share: Chunk, unsorted: Range, lower_is_positive: bool) -> Chunk:
    assert unsorted.weights is not None
    order = ascending_order(unsorted.keys if lower_is_positive else ~unsorted.keys ^ 1)
    keys = unsorted.keys.take(order)
    scores = to_scores(keys, sortable(share.scores.dtype), unsorted.upper)
    units = share.units.take(unsorted.weights.take(order))
    return Chunk(scores, (keys & 1).astype(np.uint8), units)


def of_clusters(
    scores: GroupScores, numbers: Array, dtype: DType, lower_is_positive: bool, threads: int
) -> Unsorted:
    """The samples of clusters that have these numbers. Those past memory are read several times."""
    storage = scores.storage
    limit = max(storage.budget // _ENTRY_BYTES, _SLICE) if isinstance(storage, Spill) else GATHERED

    def between(low: Any, high: Any) -> Chunk:
        parts = []
        for part in scores.entries(low, high):
            tags, values, weights = part = together([part], dtype)
            if bounds:
                used = ((values >= low) & (high is None or values < high)).nonzero()[0]
                part = Tagged(tags[used], values[used], None if weights is None else weights[used])
            parts.append(part)
        tags, values, weights = together(parts, dtype)
        masses = np.ones(tags.size) if weights is None else weights.astype(np.float64)
        return Chunk(values, (tags & 1).astype(np.uint8), Units(numbers[tags >> 1], masses, True))

    bounds = []
    if scores.size > limit:
        seen = [together([part], dtype).scores[::64].copy() for part in scores.entries()]
        bounds = np.unique(np.sort(np.concatenate(seen))[limit // 64 :: limit // 64]).tolist()
    ends = list(itertools.pairwise([-np.inf, *bounds, None]))[:: 1 if lower_is_positive else -1]
    return Unsorted(lambda: itertools.starmap(between, ends), lower_is_positive, threads)


def row_hashes(columns: Sequence[Array]) -> Array:
    """A number for each row, which sorts rows alike wherever they stood."""
    hashes = np.zeros(columns[0].size, np.uint64)
    for column in columns:
        is_whole = column.dtype.kind in "biu"
        hashes ^= as_bits(column.astype(np.int64) if is_whole else column.astype(np.float64) + 0)
        for _ in range(2):
            hashes ^= hashes >> np.uint64(32)
            hashes *= np.uint64(0xD6E8FEB86659FD93)
    return hashes


def distinct_rows(
    columns: Sequence[Array], counts: Array | None, options: IntervalOptions
) -> tuple[Array, Units]:
    """One of each set of equal rows, in the order of their hashes, and their units."""
    if counts is not None:
        refuse_weights(options.weights_are_counts, not (counts % 1).any())
    order = (hashes := row_hashes(columns)).argsort()
    hashes = hashes.take(order)
    starts = np.append(True, hashes[1:] != hashes[:-1]).nonzero()[0]
    if counts is None:
        return order.take(starts), Units.of_samples(np.diff(starts, append=order.size))
    return order.take(starts), Units.of_samples(np.add.reduceat(counts.take(order), starts))


Entries: TypeAlias = Callable[[], tuple[Array, Array, Array]]
"""Gives the cluster, the class and the mass of each sample, or of each set of them."""


class Replicates(Resampled[Any], ManyRankings):
    """The replicates of a score. Without weights their sums are exact, wherever chunks end."""

    def __init__(
        self,
        sample: Ranked,
        chunks: Chunks,
        options: IntervalOptions,
        entries: Entries | None = None,
    ) -> None:
        self._options, self._entries = options, entries
        self._sample, self._chunks, self._salts = sample, chunks, salts_of(options)
        self.lower_is_positive = sample._target.lower_is_positive
        self.logits = sample._target.logits
        self.is_weighted = sample._pile.weighted
        self._scale = scale_near_1(float(sample._sweep.positives + sample._sweep.negatives))

    @functools.cached_property
    def support(self) -> ScoreSupport:
        sample = self._sample
        masses = sample._sweep.negatives, sample._sweep.positives
        count = weighed_count(sample, sample._pile.weighted, self._options)
        classes = support_of(masses, count, self._entries() if self._entries else None)
        return classes.take(1)._replace(sweep=sample._sweep)

    def __getitem__(self, number: int) -> Ranked:
        sample, direction = self._sample, 1 if self.lower_is_positive else -1
        read = functools.partial(_steps, self._salts[number : number + 1], direction)
        run = [summarise(steps) for steps in self._chunks.scan(read) if steps.size][::direction]
        pile = SortedRuns((run,) if run else (), sample._pile.dtype, True)
        ordered = OrderedScores(pile, sample.positives, sample.skipped)
        return sample._make(ordered, sample._target, 1)

    @functools.cached_property
    def _by_chunk(self) -> Array:
        """The rows of `count_pairs` for each chunk."""
        read = functools.partial(_pairs, self._salts, self._scale)
        return np.array(list(self._chunks.scan(read)))

    @functools.cached_property
    def pairs(self) -> Pairs:
        p, n, lost_within = self._by_chunk.swapaxes(0, 1)
        lost = (lost_within + 2 * p * (n.cumsum(axis=0) - n)).sum(axis=0)
        positives, negatives = p.sum(axis=0), n.sum(axis=0)
        return Pairs(positives, negatives, 2 * positives * negatives - lost)

    @functools.cached_property
    def _curve_sums(self) -> CurveSums:
        chunk_totals = self._by_chunk[:, :2]  # axes: chunk, class, replicate
        totals = np.array([self.pairs.positives, self.pairs.negatives])
        ends, half = chunk_totals.cumsum(axis=0), totals.sum(axis=0) / 2
        starts = ends - chunk_totals
        holds_midpoint = (starts.sum(axis=1) < half) & (half <= ends.sum(axis=1))
        notes = zip(starts, holds_midpoint.any(axis=1).tolist(), strict=True)
        read = functools.partial(_walk, self._salts, self._scale, totals)
        precisions, gaps, caught = np.array(list(self._chunks.scan(read, notes))).swapaxes(0, 1)
        return CurveSums(precisions.sum(axis=0), gaps.max(axis=0), caught.max(axis=0) / self._scale)

    @property
    def masses(self) -> tuple[Array, Array]:
        return self.pairs.positives / self._scale, self.pairs.negatives / self._scale

    def _read(self, reading: Reading) -> Array:
        masses, totals = self._by_chunk[:, :2].swapaxes(0, 1) / self._scale, np.array(self.masses)
        starts = np.zeros_like(masses)  # axes: class, chunk, replicate
        starts[:, 1:] = masses[:, :-1].cumsum(axis=1)
        known, may_add = reading.screen(starts, masses, totals)
        notes = (starts[:, i] if may_add[i] else None for i in range(may_add.size))
        largest = totals[0].max()
        if reading.number == GAIN_IN_FIRST:
            largest = min(largest, reading.discounts[-1])
        read = functools.partial(_read_chunk, self._salts, reading, rounder_for(largest), totals)
        parts = np.array([known, *self._chunks.scan(read, notes)])
        return np.asarray(parts.sum(axis=0) if reading.is_sum else parts.max(axis=0))

    def sums(self, term: Term, edges: Array = ONE_BIN) -> Array:
        read = functools.partial(_sums, self._salts, term, edges, self._rounder(term))
        return functools.reduce(np.add, self._chunks.scan(read))

    def bin_gaps(self, edges: Array) -> Array:
        """Only the first and the last bin of a chunk are kept, since these may go on in others."""
        bounds, rounder = self.as_scores(edges), self._rounder(self.error)
        read = functools.partial(_bin_gaps, self._salts, self.error, bounds, rounder)
        gaps = np.zeros(self.size)
        open_bins: dict[int, Array] = {}
        for of_inner, outer in self._chunks.scan(read):
            gaps += of_inner
            open_bins |= {i: open_bins.get(i, 0) + errors for i, errors in outer.items()}
        return gaps + sum(map(abs, open_bins.values()))

    def _rounder(self, term: Term) -> float:
        if self.is_weighted:  # no rounding would make the sums exact
            return 0.0
        return rounder_for(8 * math.fsum(self._chunks.scan(functools.partial(_size, term))))


def _pairs(salts: Array, scale: float, chunk: Chunk, note: None) -> Array:
    parts = [np.zeros((3, salts[tile].size)) for tile in tiles(salts.size)]
    for tile, totals in zip(tiles(salts.size), parts, strict=True):
        resampling.count_pairs(
            chunk.scores, chunk.positive, *chunk.units, scale, salts[tile], totals
        )
    return np.hstack(parts)


def _walk(
    salts: Array, scale: float, totals: Array, chunk: Chunk, note: tuple[Array, bool]
) -> Array:
    (before, has_half), rounder = note, rounder_for(totals[0].max())
    state = np.vstack([before, totals, np.zeros((3, salts.size))])
    for tile in tiles(salts.size):
        part = state[:, tile].copy()
        resampling.walk_curves(
            chunk.scores, chunk.positive, *chunk.units, scale, salts[tile], rounder, has_half, part
        )
        state[:, tile] = part
    return state[4:]


def _read_chunk(
    salts: Array, reading: Reading, rounder: float, totals: Array, chunk: Chunk, start: Array | None
) -> Array:
    readings, (scores, positive, units) = np.zeros(salts.size), chunk
    if start is None:
        return readings
    for tile in tiles(salts.size):
        steps = np.vstack([start[:, tile], np.zeros_like(start[:, tile]), totals[:, tile]])
        read_replicates(
            *reading, scores, positive, *units, salts[tile], rounder, steps, readings[tile]
        )
    return readings


def _terms(term: Term, chunk: Chunk) -> Array:
    values = np.empty(chunk.scores.size)
    for label in False, True:
        used = (chunk.positive == label).nonzero()[0]
        values[used] = term(chunk.scores.take(used).astype(np.float64), label)
    return np.where(chunk.units.masses > 0, values, 0)


def _size(term: Term, chunk: Chunk, note: None) -> float:
    return float(abs(_terms(term, chunk)) @ chunk.units.masses)


def _sums(
    salts: Array, term: Term, edges: Array, rounder: float, chunk: Chunk, note: None
) -> Array:
    values, size = _terms(term, chunk) + rounder - rounder, edges.size + 1
    bins = edges.searchsorted(chunk.scores) + size * chunk.positive.astype(np.int64)
    return chunk.units.sums(bins, 2 * size, salts, values).reshape(2, size, -1)


def _bin_gaps(
    salts: Array, term: Term, edges: Array, rounder: float, chunk: Chunk, note: None
) -> tuple[Array, dict[int, Array]]:
    """Each replicate's absolute sums added over the inner bins, and the sums of the outer ones."""
    values = _terms(term, chunk) + rounder - rounder
    used, bins = np.unique(edges.searchsorted(chunk.scores), return_inverse=True)
    ends = slice(None, None, max(used.size - 1, 1))
    of_inner, outer = np.empty(salts.size), np.empty((used[ends].size, salts.size))
    for tile in tiles(salts.size, max(_BIN_SUMS // (used.size + 1), 16)):
        sums = chunk.units.sums(bins, used.size, salts[tile], values)
        of_inner[tile], outer[:, tile] = abs(sums[1:-1]).sum(axis=0), sums[ends]
    return of_inner, dict(zip(used[ends].tolist(), outer, strict=True))


def _steps(salt: Array, direction: int, chunk: Chunk, note: None) -> ScoreCounts:
    is_new = np.append(True, chunk.scores[1:] != chunk.scores[:-1])
    bins, scores = 2 * (is_new.cumsum() - 1) + chunk.positive, chunk.scores[is_new]
    negatives, positives = chunk.units.sums(bins, 2 * scores.size, salt).reshape(-1, 2).T
    return weighty(ScoreCounts(*(a[::direction].copy() for a in (scores, positives, negatives))))


def resample(roc: Ranked, options: IntervalOptions) -> Replicates:
    """The replicates of a score's clusters, or else of its samples."""
    if (parts := clusters_of(roc)) is None:
        intervals.check_counts(roc._sweep, options)
        return Replicates(roc, OfSweep(roc._sweep), options)
    store = parts.store
    assert isinstance(store, RankedGroups)
    numbers, lower_is_positive = numbered_clusters(roc).numbers, roc._target.lower_is_positive
    dtype = roc._sweep.pile.dtype
    chunks = of_clusters(store._scores, numbers, dtype, lower_is_positive, roc._threads)

    def entries() -> tuple[Array, Array, Array]:
        figures = _class_mass(0, "negatives"), _class_mass(1, "positives")
        masses = np.concatenate(store.columns(figures, np.arange(numbers.size)))
        return np.tile(numbers, 2), np.arange(2).repeat(numbers.size), masses

    return Replicates(roc, chunks, options, entries)


def resample_rows(
    roc: Ranked, rows: Callable[[], Chunk], are_clusters: bool, options: IntervalOptions
) -> Replicates:
    """The replicates of a score whose samples, in any order, have been given their units."""

    def entries() -> tuple[Array, Array, Array]:
        _, positive, units = rows()
        return units.numbers, positive, units.masses

    chunks = Unsorted(lambda: [rows()], roc._target.lower_is_positive, roc._threads)
    return Replicates(roc, chunks, options, entries if are_clusters else None)


def _class_mass(side: int, name: str) -> Figure:
    """The mass of the negatives or of the positives, as a figure of clusters."""

    def column(clusters: ManyRocs, _: object) -> Any:
        return clusters.sums(one)[side, 0] if clusters.is_weighted else getattr(clusters, name)

    return Figure(Metric(name, lambda part: float(getattr(part._sweep, name)), column=column))
