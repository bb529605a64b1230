"""Count a source's pairs: each batch goes to the fastest way that suits it."""

from .._inputs import arrays
from .._inputs.batch import Read, Skipping, Source
from .._threads import in_order
from .any_labels import AnyLabels
from .cells import Cells
from .close_labels import CloseLabels


def count(source: Source, skipping: Skipping, threads: int) -> Cells:
    """The distinct pairs in a source, and how often each occurs."""
    cells = Cells()
    close_labels, any_labels = CloseLabels(cells, skipping), AnyLabels(cells, skipping)

    def add(read: Read) -> None:
        batch = skipping.ignore(read())
        done = close_labels.add(batch) if batch.weights is batch.groups is None else 0
        for start in range(done, batch.true.values.size, arrays.CHUNK):
            any_labels.add(batch.part(slice(start, start + arrays.CHUNK)))

    for _ in in_order(add, source, threads):
        pass
    any_labels.finish()
    return cells
