"""Count a source's pairs: each batch goes to the fastest way that suits it."""

import functools
from typing import TypeAlias

from .._arrays import arrays
from .._inputs.batch import Batch, Skipping
from .._inputs.labels import check_class_count
from .._reductions.reduction import Joinable, Resources
from .any_labels import AnyLabels
from .cells import Cells, CountedCells
from .close_labels import CloseLabels

Counted: TypeAlias = Cells | CountedCells
"""Most counts end as one table, whose pairs need not be merged with any others."""


class Count(Joinable[None, Counted]):
    """The distinct pairs of labels, and how often each occurs."""

    def __init__(self, skipping: Skipping, declared: int = 0) -> None:
        """`declared` is how many classes were declared, which do not count toward the limit."""
        self._skipping, self.long_chunks = skipping, not skipping.makes_masks
        self._declared = declared

    def start(self, resources: Resources) -> "_Counting":
        return _Counting(self._skipping, resources.threads, self._declared)

    def join(self, *parts: Counted) -> Cells:
        return functools.reduce(Cells.absorb, parts, Cells(declared=self._declared))


class _Counting:
    def __init__(self, skipping: Skipping, threads: int, declared: int) -> None:
        self._skipping, self._threads, self._close = skipping, threads, CloseLabels(skipping)
        self._declared = declared
        self._made: dict[None, AnyLabels] = {}

    @property
    def _any(self) -> AnyLabels:
        """Made at first use. Of threads that race to it, `setdefault` lets one win."""
        return self._made.get(None) or self._made.setdefault(
            None, AnyLabels(self._skipping, self._threads, self._declared)
        )

    def prepare(self, batch: Batch) -> None:
        batch = self._skipping.ignore(batch)
        done = self._close.add(batch) if batch.groups is None else 0
        for table in self._close.surplus():
            self._any.cells.absorb(table)
        for start in range(done, batch.true.values.size, arrays.CHUNK):
            self._any.add(batch.part(slice(start, start + arrays.CHUNK)))

    def take(self, prepared: None) -> None:
        """Counts add in any order, so the threads have done everything."""

    def finish(self) -> Counted:
        tables = self._close.finish()
        if len(tables) == 1 and not self._made:
            for name, labels in zip(tables[0].names, tables[0].labels, strict=True):
                check_class_count(len(labels) - self._declared, name)
            return tables[0]
        return functools.reduce(Cells.absorb, tables, self._any.finish())
