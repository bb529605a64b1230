"""Where samples come from: sources of batches, and the steps that change a batch on its way."""

import contextlib
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

from fastmetrics_kernels.jit import Array

from .._errors import InputError
from .._files import FileVersions, StrPath
from .._plain import Json
from .batch import Batch, Missing, Read, Reads, Skipping
from .coding import Numbering, combined, label_numbers
from .column import Column, both
from .containers import objects
from .dtypes import in_score_dtype
from .labels import MAX_DECLARED, Label
from .text import parse_label


class GroupMap(Protocol):
    """Where groups lie that are the squares of a raster. Their keys end in two coordinates."""

    side: int
    """The pixels along each side of a square."""

    def image(self, keys: Array, values: Array) -> Array:
        """A value for each pair of coordinates, in rows and columns. Other squares are NaN."""

    def outline(self) -> dict[str, tuple[float, float]]:
        """By name, the coordinate at the left and right of an image, then at its top and bottom."""

    def write(self, path: StrPath, images: Mapping[str, Array]) -> None:
        """Write a GeoTIFF that has each image as a band."""


@dataclass(frozen=True)
class SourceInfo:
    """What is known of a source before it is read."""

    title: str = "the arrays"
    """The main inputs, for messages."""
    paths: Sequence[str] = ()
    """Everything that will be read, and so must not be overwritten."""
    described: Json = field(default_factory=dict)
    """The report's "source"."""
    group_columns: tuple[str, ...] = ()
    slicings: tuple[str, ...] = ()
    """The names of a batch's `slices`. With any, the `group_columns` are `SLICED`."""
    clustered: bool = False
    """Whether a batch's `groups` hold each sample's cluster, after any keys of its group."""
    typed_keys: bool = False
    """False if keys may have come from text. Any that spell numbers are then listed as numbers."""
    keys_of: Callable[[Array], Array] | None = None
    """Gives the real keys, if batches hold only numbers that stand for them."""
    group_map: GroupMap | None = None
    square_size: tuple[float, ...] = ()
    """If the groups are squares of pixels, their extent along each axis, in their keys' units."""
    are_pixels: bool = False
    """Whether the samples are pixels, which are not independent of their neighbours."""
    marks_one_class: bool = False
    """Whether the reference is polygons of one class, and what they do not cover has none."""
    challengers: tuple[Json, ...] = ()
    """The "source" of each further prediction of classes."""
    scores: tuple[str, ...] = ()
    """The names of the scores, where they have any."""
    from_text: bool = False
    """Whether labels were parsed from text, where "1" may stand among words."""
    missing: Missing | None = None
    """What to do with missing values, if the format settles it."""
    alignment: str | None = None
    """How the samples of a map were paired with their truth. None for what is not a map."""
    versions: FileVersions = field(default_factory=FileVersions)
    """The local files as they were when they were opened."""


class Labeling:
    """What a source knows of its classes. This one knows nothing."""

    def label(self, text: str) -> object:
        """A label that was typed in an option, as the source would hold it."""
        return parse_label(text)

    def class_names(self) -> Mapping[Label, str]:
        """The names that the source gives its classes."""
        return {}

    def review(self, matrix: Any) -> None:
        """Refuse a `Confusion` whose classes the source shows to be misread."""

    def review_truth(self, labels: set[Label], *, has_gaps: bool) -> None:
        """Refuse the true classes of a score, if the source shows them to be misread.

        `has_gaps` says that some scores have a truth, and others were skipped for lack of one.
        """

    def note_positive(self, positive: Label, cut: "Cut | None" = None) -> None:
        """Learn whose hits and misses a file of agreement shows, and how any score predicts it."""


class Source(ABC):
    """Samples that have been opened and checked, but not yet read."""

    about = SourceInfo()

    @property
    def labeling(self) -> Labeling:
        """What the source knows of its classes: the source itself, if it is a `Labeling`."""
        return self if isinstance(self, Labeling) else Labeling()

    @abstractmethod
    def reads(self, threads: int, *, long_chunks: bool = False) -> Reads:
        """A call that reads each batch. `long_chunks` promises that no plain array is copied."""

    def pieces(self) -> Sequence["Source"]:
        """Shares of the samples that other machines can read."""
        raise InputError("`scheduler` applies to rasters and to tables in files.")

    def reading(self) -> contextlib.AbstractContextManager[object]:
        """The block within which the source is read."""
        return contextlib.nullcontext()


Step: TypeAlias = Callable[[Batch], Batch]
"""Runs on any thread or worker, so it must pickle."""


class Derived(Source):
    """A source that wraps another, and has its `about`, `labeling` and `reading`."""

    def __init__(self, source: Source) -> None:
        self.about, self._source = source.about, source

    @property
    def labeling(self) -> Labeling:
        return self._source.labeling

    def reading(self) -> contextlib.AbstractContextManager[object]:
        return self._source.reading()


class Mapped(Derived):
    """A source with a step applied to each of its batches."""

    def __init__(self, source: Source, step: Step) -> None:
        super().__init__(source)
        self._step = step

    def reads(self, threads: int, *, long_chunks: bool = False) -> Reads:
        reads = self._source.reads(threads)
        mapped = (functools.partial(self._read, read) for read in reads)
        return list(mapped) if isinstance(reads, Sized) else mapped

    def _read(self, read: Read) -> Batch:
        return self._step(read())

    def pieces(self) -> list[Source]:
        return [Mapped(piece, self._step) for piece in self._source.pieces()]


class Cached(Derived):
    """A small source that keeps its batches, so that even a stream can be read again."""

    _reads: list[Read] | None = None

    def reads(self, threads: int, *, long_chunks: bool = False) -> Reads:
        if self._reads is not None:
            yield from self._reads
            return
        self._reads = []
        for read in self._source.reads(threads):
            self._reads.append(functools.cache(read))
            yield self._reads[-1]


@dataclass(frozen=True)
class Pick:
    """Keeps some of a batch's scores."""

    scores: tuple[int, ...]

    def __call__(self, batch: Batch) -> Batch:
        return batch._replace(preds=tuple(batch.preds[i] for i in self.scores))


@dataclass(frozen=True)
class BySlicing:
    """Makes the keys of one slicing the groups of a batch, before any clusters."""

    slicing: int

    def __call__(self, batch: Batch) -> Batch:
        keys = [batch.slices[self.slicing], *filter(None, [batch.groups])]
        return batch._replace(groups=combined(keys), slices=())


@dataclass(frozen=True)
class Cut:
    """Replaces a score by whether it passes a threshold."""

    threshold: float
    lower_is_positive: bool
    ignored: tuple[object, ...]

    def __call__(self, batch: Batch) -> Batch:
        return batch._replace(preds=(self.flags(batch.preds[0]),))

    def flags(self, score: Column) -> Column:
        """Whether each of some scores passes."""
        score = score.numbers().ignoring(self.ignored, "ignore_score")
        limit, values = in_score_dtype(self.threshold, score.values.dtype), score.values
        flags = values <= limit if self.lower_is_positive else values >= limit
        return score._replace(values=flags, keep=score.wanted(), nulls=score.missing(), nodata=None)


@dataclass(frozen=True)
class Shared:
    """Keeps one of two predictions, on the samples that have both.

    With `by_other`, the other one's classes become the groups.
    """

    kept: int
    other: int
    skipping: Skipping
    by_other: bool = False

    def __call__(self, batch: Batch) -> Batch:
        batch = Pick((self.kept, self.other))(batch)
        used = both(both(*self.skipping.sides(self.skipping.ignore(batch))), batch.where)
        if not self.by_other:
            return batch._replace(preds=batch.preds[:1], where=used)
        batch = batch if used is None or used.all() else batch.part(used.nonzero()[0])
        other, labels = batch.preds[1], Numbering()
        numbers = label_numbers(other, labels, MAX_DECLARED)  # its own count checks the limit
        classes = Column(other.name, numbers, objects(labels.keys))
        return batch._replace(preds=batch.preds[:1], where=None, groups=classes)
