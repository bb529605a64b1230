"""Feed a source's samples into runs, within a memory budget if there is one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from .._inputs.batch import Read, Skipping, Source
from .._inputs.dtypes import name_of
from .._threads import in_order
from .found import Found, Ordered
from .intake import Intake, Samples
from .keys import sortable
from .merge import NOTHING, Pile
from .narrow import ScoreCounter, binned
from .order import STEP_BYTES, order
from .storage import MEMORY, Spill, Storage
from .target import Marker, Target


class Rules(NamedTuple):
    """How a source's samples become positives and negatives."""

    target: Target
    skipping: Skipping
    from_text: bool = False
    """Whether labels were parsed from text, where "1" may stand among words."""
    sketch: bool = False
    pooled: bool = True
    """Whether the groups are also wanted together."""


class Sorter:
    """Holds samples until the budget is full, and then orders them onto the disk."""

    def __init__(self, rules: Rules, threads: int, spill: Spill | None = None) -> None:
        self.rules, self._threads, self._spill = rules, threads, spill
        self._intake = Intake(rules.skipping)
        self._mark = Marker(rules.target, from_text=rules.from_text)
        self._waiting: dict[tuple[Any, ...], list[Samples]] = {}
        self._counter = ScoreCounter()
        self._bytes = 0
        self._storage: Storage = MEMORY
        self._pooled = NOTHING
        self._groups: dict[int, Pile] = {}

    def check(self, source: Source) -> None:
        """Raise what `add` would, without adding anything."""
        trial = Sorter(self.rules._replace(target=self._mark.target), self._threads)
        for _ in in_order(trial.samples, source, self._threads):
            pass

    def samples(self, read: Read) -> Samples:
        """The samples of one batch that count."""
        kept = self._intake(read())
        samples = Samples(kept.scores[0], self._mark(kept.true), kept.weights, kept.groups)
        self._intake.record_positives(samples)
        return samples

    def add(self, source: Source, *, copy: bool = False) -> None:
        """Add a source's samples. Without `copy`, its arrays must not change before `finish`."""

        def prepare(read: Read) -> Samples | None:
            part = self.samples(read)
            if self.rules.sketch:
                part = binned(part)
            if part.groups is None and (self.rules.sketch or part.scores.itemsize <= 2):
                self._counter.add(part)
                return None
            if copy:
                weights = None if part.weights is None else part.weights.copy()
                part = part._replace(scores=part.scores.copy(), weights=weights)
            return part

        for part in in_order(prepare, source, self._threads):
            if part and part.scores.size:
                weights = None if part.weights is None else part.weights.dtype.char
                kind = name_of(part.scores.dtype), weights
                self._waiting.setdefault(kind, []).append(part)
                if self._spill:
                    self._spend(_cost(part), self._spill)

    def _take(self, pile: Pile) -> None:
        self._pooled = self._pooled.plus(pile, self._threads)

    def finish(self) -> Found:
        """All samples so far, pooled and by group. More may be added afterwards."""
        self._order_waiting()
        for pile in self._counter.drain():
            self._take(pile)
        accounts = enumerate(self._intake.by_group().items())
        groups = {
            key: Ordered(self._groups.get(i, NOTHING), *found) for i, (key, found) in accounts
        }
        return Found(Ordered(self._pooled, *self._intake.pooled()), groups, self._mark.target)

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
        empty = Pile((), samples[0].scores.dtype, samples[0].weights is not None, storage)

        def piles(groups: int) -> Iterator[tuple[int, Pile]]:
            for group, run in order(samples, groups, threads, storage).items():
                yield group, empty._replace(runs=(run,)) if run else empty

        for _, pile in piles(0) if self.rules.pooled else ():
            self._take(pile)
        groups = len(self._intake.groups.keys)
        for group, pile in piles(groups) if groups else ():
            earlier = self._groups.get(group)
            self._groups[group] = earlier.plus(pile, threads) if earlier else pile


def _cost(part: Samples) -> int:
    """The bytes that holding and then ordering some samples takes."""
    held = sum([array.nbytes for array in part if array is not None])
    entry = sortable(part.scores.dtype).itemsize
    if part.weights is not None:
        entry += part.weights.itemsize + STEP_BYTES
    return 600 + held + part.scores.size * entry * (1 if part.groups is None else 2)
