"""The cells of several slicings of the same samples, as those of one count."""

from .._inputs.source import SourceInfo
from .._results.slices import slice_keys
from .cells import Cells, CountedCells
from .reduction import Counted


class SlicedCells(Cells):
    """The groups of all slicings. Each sample is in every slicing, so only the first is pooled."""

    def __init__(self, by_slicing: list[Counted], about: SourceInfo) -> None:
        self._first = first = by_slicing[0]
        assert isinstance(first, Cells)
        super().__init__(first.threads, first._declared)
        for slicing, cells in zip(about.slicings, by_slicing, strict=True):
            assert isinstance(cells, Cells)
            keys, tally = cells._whole()
            keys = None if keys is None else slice_keys(keys, slicing, about)
            self._take(cells.names, cells.labels, keys, tally)

    def pooled(self) -> CountedCells:
        # The labels were numbered in the first's order, and may have been renamed since.
        return self._first.pooled()._replace(labels=self.labels)


def one_count(by_slicing: list[Counted], about: SourceInfo) -> Counted:
    """What was counted for each of a source's slicings, or for a source that has none."""
    return SlicedCells(by_slicing, about) if about.slicings else by_slicing[0]
