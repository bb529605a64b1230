"""Count a source's pairs: each batch goes to the fastest way that suits it."""

import functools

from .._core.reduction import Joinable, Resources
from .._inputs import arrays
from .._inputs.batch import Batch, Skipping
from .any_labels import AnyLabels
from .cells import Cells
from .close_labels import CloseLabels


class Count(Joinable[None, Cells]):
    """The distinct pairs of labels, and how often each occurs."""

    def __init__(self, skipping: Skipping) -> None:
        self._skipping, self.long_chunks = skipping, not skipping.makes_masks

    def start(self, resources: Resources) -> "_Counting":
        return _Counting(self._skipping)

    def join(self, *parts: Cells) -> Cells:
        return functools.reduce(Cells.absorb, parts, Cells())


class _Counting:
    def __init__(self, skipping: Skipping) -> None:
        self._skipping, self._cells = skipping, Cells()
        self._close = CloseLabels(self._cells, skipping)
        self._any = AnyLabels(self._cells, skipping)

    def prepare(self, batch: Batch) -> None:
        batch = self._skipping.ignore(batch)
        done = self._close.add(batch) if batch.weights is batch.groups is None else 0
        for start in range(done, batch.true.values.size, arrays.CHUNK):
            self._any.add(batch.part(slice(start, start + arrays.CHUNK)))

    def take(self, prepared: None) -> None:
        """Counts add in any order, so the threads have done everything."""

    def finish(self) -> Cells:
        self._any.finish()
        return self._cells
