"""A reduction turns batches into a summary. `_engine.reduce` runs it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

from .._inputs.batch import Batch
from .._inputs.source import BySlicing, SourceInfo, Step
from .scratch import Scratch

P = TypeVar("P")
S = TypeVar("S")
S_co = TypeVar("S_co", covariant=True)


class Resources(NamedTuple):
    """What a reduction may use."""

    threads: int
    scratch: Scratch | None = None
    """The memory budget, and the files for what passes it. None where memory is not limited."""
    cluster: bool = False
    """Whether the source's pieces go to a Dask cluster. Clusters of samples are another matter."""


class Pass(Protocol[P, S_co]):
    """One run through the batches. The threads share it."""

    def prepare(self, batch: Batch) -> P:
        """Do what can be done with one batch on any thread."""

    def take(self, prepared: P) -> None:
        """Do the rest, on the caller's thread and in the order of the batches."""

    def finish(self) -> S_co:
        """The summary."""


class Reduction(ABC, Generic[P, S]):
    """How to make a summary S of batches, each prepared as a P. Workers get it, so it pickles."""

    long_chunks = False
    """Whether it copies nothing, so that chunks may be long."""

    @abstractmethod
    def start(self, resources: Resources) -> Pass[P, S]:
        """A pass that has taken nothing yet."""

    def of_groups_only(self) -> "Reduction[P, S]":
        """This reduction without any work that only the pooled result needs."""
        return self


class Joinable(Reduction[P, S]):
    """A reduction whose summaries add, so that Dask can run it piece by piece."""

    @abstractmethod
    def join(self, *parts: S) -> S:
        """The summary of all the parts' samples."""


@dataclass(frozen=True)
class MultiReduction(Joinable[list[P], list[S]]):
    """Several reductions in one pass, since a stream cannot be read twice.

    Each takes what its step, if it has one, makes of the batches. It can run on Dask if all can.
    """

    branches: Sequence[tuple[Step | None, Reduction[P, S]]]

    def start(self, resources: Resources) -> "_Passes[P, S]":
        return _Passes([(step, reduction.start(resources)) for step, reduction in self.branches])

    def join(self, *parts: list[S]) -> list[S]:
        totals = []
        for i, (_, reduction) in enumerate(self.branches):
            assert isinstance(reduction, Joinable)
            totals.append(reduction.join(*(part[i] for part in parts)))
        return totals


class Slicewise(MultiReduction[P, S]):
    """A reduction for each slicing of a source, which share one pass and one memory budget.

    Their keys are never crossed, so the groups are as many as the slicings have together.
    """

    @classmethod
    def of(cls, reduction: Reduction[P, S], about: SourceInfo) -> "Slicewise[P, S]":
        """Only the first summary has the pooled result. Without slicings, it is the only one."""
        steps: list[Step | None] = list(map(BySlicing, range(len(about.slicings))))
        first, *others = steps or [None]
        return cls([(first, reduction), *((step, reduction.of_groups_only()) for step in others)])

    def start(self, resources: Resources) -> "_Passes[P, S]":
        scratch = resources.scratch and resources.scratch.share(len(self.branches))
        return super().start(resources._replace(scratch=scratch))


class _Passes(NamedTuple, Generic[P, S]):
    branches: list[tuple[Step | None, Pass[P, S]]]

    def prepare(self, batch: Batch) -> list[P]:
        return [running.prepare(step(batch) if step else batch) for step, running in self.branches]

    def take(self, prepared: list[P]) -> None:
        for (_, running), part in zip(self.branches, prepared, strict=True):
            running.take(part)

    def finish(self) -> list[S]:
        return [running.finish() for _, running in self.branches]
