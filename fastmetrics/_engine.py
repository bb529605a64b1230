"""Run a reduction over a source: on this machine's threads, or through Dask."""

import functools
from collections.abc import Callable, Iterator, Sized
from contextvars import ContextVar
from typing import TypeVar

from ._arrays.alignment import is_lazy
from ._arrays.arrays import Arrays
from ._inputs.batch import Read, Reads
from ._inputs.source import Source
from ._reductions.reduction import Joinable, Pass, Reduction, Resources, Slicewise
from ._threads import in_order

P = TypeVar("P")
S = TypeVar("S")

progress: ContextVar[Callable[[int, int | None], None] | None] = ContextVar(
    "progress", default=None
)
"""Told how many batches have been taken, and of how many if that is known."""


def reduce(source: Source, reduction: Reduction[P, S], resources: Resources) -> S:
    """The summary of all of a source's samples."""
    foreign = type(source) is Arrays and not source.are_numpy and source.inputs
    lazy = foreign and any(map(is_lazy, foreign.values()))
    if (lazy or resources.cluster) and isinstance(reduction, Joinable):
        from ._dask.graph import distribute

        # Dask supplies the threads.
        on_piece = functools.partial(reduce, reduction=reduction, resources=Resources(1))
        summary: S = distribute(source, reduction, on_piece, resources)
        return summary
    running, threads = reduction.start(resources), resources.threads
    feed(running, source.reads(threads, long_chunks=reduction.long_chunks), threads)
    return running.finish()


def reduce_slicings(source: Source, reduction: Reduction[P, S], resources: Resources) -> list[S]:
    """A summary for each of a source's slicings, from one read; or one, if it has no slicings."""
    if not source.about.slicings:
        return [reduce(source, reduction, resources)]
    return reduce(source, Slicewise.of(reduction, source.about), resources)


def feed(running: Pass[P, S], reads: Reads, threads: int) -> None:
    """Read and prepare batches on the threads, and let a pass take them in order."""
    if report := progress.get():
        reads = _reported(reads, report)
    for prepared in in_order(lambda read: running.prepare(read()), reads, threads):
        running.take(prepared)


def _reported(reads: Reads, report: Callable[[int, int | None], None]) -> Iterator[Read]:
    for done, read in enumerate(reads):
        report(done, len(reads) if isinstance(reads, Sized) else None)
        yield read
