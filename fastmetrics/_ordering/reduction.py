"""Reduce a source to sorted runs, pooled and by group, within a memory budget if there is one."""

import enum
import functools
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from fastmetrics_kernels import binning
from fastmetrics_kernels.jit import Array

from .._inputs.batch import Batch, Skipping, check_total_weight
from .._inputs.coding import Sheets
from .._inputs.column import as_bits
from .._inputs.dtypes import DType, is_bfloat16
from .._inputs.group_codes import check_group_count
from .._inputs.group_keys import united
from .._inputs.skipped import Skipped
from .._reductions.reduction import Joinable, Resources
from .blocks import cut, to_steps
from .by_group import split_by_group
from .key_sort import sortable
from .ranges import STEP_BYTES
from .rows import POSITIVES, RowFilter, Samples
from .runs import NOTHING, SortedRuns
from .segments import GroupScores, sorted_pile, sum_groups
from .storage import MEMORY, Slabs, Spill, Storage
from .target import Marker, Target

Piles: TypeAlias = dict[Hashable, SortedRuns]


class _Key(enum.Enum):
    POOLED = "a key that no group can have"


class OrderedScores(NamedTuple):
    """Sorted samples, with the number of positives and of those that were skipped."""

    pile: SortedRuns
    positives: int
    skipped: Skipped

    def plus(self, other: "OrderedScores", threads: int) -> "OrderedScores":
        """These samples and another's together."""
        pile = self.pile.plus(other.pile, threads)
        return OrderedScores(pile, self.positives + other.positives, self.skipped + other.skipped)


class ByGroup(NamedTuple):
    """The groups' keys in ascending order, and their scores."""

    keys: Array
    scores: GroupScores


def _both_groups(ours: ByGroup | None, theirs: ByGroup | None, threads: int) -> ByGroup | None:
    """The groups of two sides, with those of one key added up. Either side may lack groups."""
    if ours is None or theirs is None:
        return ours or theirs
    keys, (our_numbers, their_numbers) = united([ours.keys, theirs.keys])
    check_group_count(keys.size, "The input")
    stores = [(ours.scores, our_numbers), (theirs.scores, their_numbers)]
    return ByGroup(keys, sum_groups(stores, keys.size, threads))


class OrderSummary(NamedTuple):
    """What `Order` makes. Unless `Order.pooled` is set, `pooled` has counts but an empty pile."""

    pooled: OrderedScores
    groups: ByGroup | None
    target: Target

    def plus(self, other: "OrderSummary", threads: int) -> "OrderSummary":
        """What both sources together come to."""
        target, pooled = self.target.join(other.target), self.pooled.plus(other.pooled, threads)
        return OrderSummary(pooled, _both_groups(self.groups, other.groups, threads), target)

    def merged(self) -> "OrderSummary":
        """A summary of these samples with each pile in one run."""
        return self.with_piles(lambda _, pile: pile.merged(1))

    def piles(self) -> Piles:
        """The pooled pile and each large group's."""
        piles: Piles = {}
        self.with_piles(piles.setdefault)
        return piles

    @property
    def unsorted(self) -> int:
        """How many samples the small groups have."""
        return sum(part.edges.item(-1) for part in self.groups.scores.parts) if self.groups else 0

    def with_piles(self, change: Callable[[Hashable, SortedRuns], SortedRuns]) -> "OrderSummary":
        """A copy in which each pile is what `change` gives for its key and it."""
        pooled = self.pooled._replace(pile=change(_Key.POOLED, self.pooled.pile))
        if self.groups is None:
            return OrderSummary(pooled, None, self.target)
        keys, scores = self.groups
        piles = {number: change(keys.item(number), pile) for number, pile in scores.piles.items()}
        scores = GroupScores(scores.accounts, scores.parts, piles, scores.storage)
        return OrderSummary(pooled, ByGroup(keys, scores), self.target)

    def moved(self, storage: Storage) -> "OrderSummary":
        """A summary whose samples are kept in a storage."""
        keep = storage.keeper()
        summary = self.with_piles(lambda _, pile: pile.moved(storage, keep))
        if summary.groups is None:
            return summary
        keys, scores = summary.groups
        parts = [part.moved(storage) for part in scores.parts]
        scores = GroupScores(scores.accounts, parts, scores.piles, storage)
        return summary._replace(groups=ByGroup(keys, scores))


def binned(samples: Samples) -> Samples:
    """Replace each sample's score by its bin in a sketch."""
    scores = samples.scores
    if scores.dtype not in (np.float32, np.float64):
        scores = scores.astype(np.float64)
    bins = np.empty(scores.size, np.int32)
    binning.bin_scores(scores, bins)
    return samples._replace(scores=bins)


class ScoreCounter:
    """Counts scores with so few possible values that this beats sorting: 16 bits, or bins.

    Shared by the threads. A cell is a score's bits, and then the label's.
    """

    def __init__(self) -> None:
        self._sheets = Sheets()

    def add(self, samples: Samples) -> None:
        """Count narrow scores, or bins."""
        bits, weighted = as_bits(samples.scores), samples.weights is not None
        values = min(256**bits.itemsize, binning.BINS)
        cells = np.add(bits, bits, dtype=np.min_scalar_type(2 * values - 1))
        cells += samples.positive()
        with self._sheets.borrow((samples.scores.dtype, weighted), 2 * values, weighted) as sheet:
            sheet.add(cells, samples.weights)

    def drain(self) -> Iterator[SortedRuns]:
        """What has been counted since the last call."""
        for (dtype, weighted), counted in self._sheets.drain():
            check_total_weight(counted.masses)
            scores = (counted.cells >> 1).astype(f"u{dtype.itemsize}").view(dtype)
            positives = counted.masses * (counted.cells & 1)
            steps = to_steps(scores.astype(sortable(dtype)), positives, counted.masses - positives)
            run = list(cut(steps, MEMORY.block_size(STEP_BYTES)))
            yield SortedRuns((run,) if run else (), dtype, weighted)


@dataclass
class Order(Joinable[Samples | None, OrderSummary]):
    """The reduction that puts positives and negatives in order of score. `Sorter` is its pass."""

    target: Target
    skipping: Skipping
    from_text: bool = False
    """Whether labels were parsed from text, where "1" may stand among words."""
    sketch: bool = False
    pooled: bool = True
    """Whether to sort all samples together. If not, they must have groups to be pooled from."""
    copy: bool = False
    """Whether a batch's arrays may change before the pass is finished."""

    def start(self, resources: Resources) -> "Sorter":
        return Sorter(self, resources)

    def of_groups_only(self) -> "Order":
        return replace(self, pooled=False)

    def join(self, *parts: OrderSummary) -> OrderSummary:
        total = functools.reduce(functools.partial(OrderSummary.plus, threads=1), parts)
        return total.merged() if self.sketch else total  # which keeps a sketch to its fixed size


class CheckingPass:
    """Filters rows and marks positives for `Sorter`. By itself, it raises and keeps no sample."""

    def __init__(self, rules: Order) -> None:
        self.row_filter = RowFilter(rules.skipping)
        self.mark = Marker(rules.target, from_text=rules.from_text)

    def prepare(self, batch: Batch) -> Samples:
        """The samples of one batch that count."""
        kept = self.row_filter(batch)
        positive = self.mark(kept.true)
        self.row_filter.record(POSITIVES, int(np.count_nonzero(positive)))
        return Samples(kept.scores[0], np.packbits(positive), kept.weights, kept.groups)

    def take(self, prepared: Samples) -> None:
        """Drop the samples."""

    def finish(self) -> None:
        """There is no summary."""


class Sorter:
    """The pass of `Order`. It sorts at `finish`, or onto the disk whenever a budget fills."""

    def __init__(self, rules: Order, resources: Resources) -> None:
        self._rules, self._threads = rules, resources.threads
        self._users = resources.scratch.users if resources.scratch else 1
        self._spill = resources.scratch and Spill(resources.scratch, resources.threads)
        self._check = CheckingPass(rules)
        self._waiting: dict[tuple[DType, bool, str | None], list[Samples]] = {}
        self._counter = ScoreCounter()
        self._slabs = Slabs(resources.scratch.budget if resources.scratch else None)
        self._bytes = 0
        self._storage: Storage = MEMORY
        self._pooled = NOTHING
        self._groups: ByGroup | None = None

    def dry_run(self) -> CheckingPass:
        """A pass that raises what this one would on further batches."""
        return CheckingPass(replace(self._rules, target=self._check.mark.target))

    def prepare(self, batch: Batch) -> Samples | None:
        """The samples of one batch that are to be sorted. Narrow scores are counted at once."""
        part, rules = self._check.prepare(batch), self._rules
        if rules.sketch:
            part = binned(part)
        if part.groups is None and (rules.sketch or part.scores.itemsize <= 2):
            self._counter.add(part)
            return None
        if rules.copy:
            weights = None if part.weights is None else part.weights.copy()
            part = part._replace(scores=part.scores.copy(), weights=weights)
        return part if part.groups is None else part._replace(groups=self._slabs.copy(part.groups))

    def take(self, part: Samples | None) -> None:
        """Hold the samples, and spill if they fill the budget."""
        if part and part.scores.size:
            weights = None if part.weights is None else part.weights.dtype.char
            form = part.scores.dtype, is_bfloat16(part.scores.dtype), weights
            self._waiting.setdefault(form, []).append(part)
            if self._spill:
                self._spend(_cost(part, self._users), self._spill)

    def _pool(self, pile: SortedRuns) -> None:
        self._pooled = self._pooled.plus(pile, self._threads)

    def finish(self) -> OrderSummary:
        """All samples so far, pooled and by group. More may be added afterwards."""
        self._order_waiting()
        for pile in self._counter.drain():
            self._pool(pile)
        groups, row_filter = self._groups, self._check.row_filter
        if row_filter.skipped_in_groups:
            places = row_filter.groups.places()
            present, accounts = row_filter.by_group(places)
            skipped = ByGroup(places.keys(present), GroupScores(accounts, [], {}, MEMORY))
            groups = _both_groups(groups, skipped, self._threads)
        pooled = OrderedScores(self._pooled, *row_filter.pooled())
        return OrderSummary(pooled, groups, self._check.mark.target)

    def _spend(self, size: int, spill: Spill) -> None:
        self._bytes += size
        # The rest of the budget is for the batches that are being read.
        if self._bytes > 0.8 * spill.budget:
            if self._storage is MEMORY:
                self._storage = spill
                self._pooled = self._pooled.moved(spill, spill.keeper())
            self._order_waiting()
            self._bytes = 0

    def _order_waiting(self) -> None:
        while self._waiting:
            self._order(self._waiting.popitem()[1])

    def _order(self, samples: list[Samples]) -> None:
        storage, threads = self._storage, self._threads
        if self._rules.pooled:
            self._pool(sorted_pile(samples, samples[0].scores.dtype, threads, storage))
        if samples[0].groups is not None:
            places = self._check.row_filter.groups.places()
            groups = ByGroup(*split_by_group(samples, places, threads, storage))
            self._groups = _both_groups(self._groups, groups, threads)


def _cost(part: Samples, passes: int) -> int:
    """The bytes that holding and then ordering some samples takes, in each of some passes."""
    held = sum([array.nbytes for array in part if array is not None])
    entry = sortable(part.scores.dtype).itemsize
    if part.weights is not None:
        entry += part.weights.itemsize + STEP_BYTES
    alone = held + part.scores.size * entry * (1 if part.groups is None else 4)
    # Passes share the scores, and take turns to order them. Each has its codes, then its result.
    unshared = part.scores.size * (entry + 2)
    return 600 + unshared + (alone - unshared) // passes
