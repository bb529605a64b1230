"""The ROC of each of several classes, and their averages."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import permutations
from typing import TYPE_CHECKING, Literal, NamedTuple, Self, TypeVar

import numpy as np

from fastmetrics_kernels.jit import Array

from .._confusion.legend import Legend
from .._core.result import Addable
from .._core.total import Total
from .._errors import InputError, UndefinedMetricWarning, check_choice, listing, undefined, warn
from .._inputs import arrays, dtypes
from .._inputs.batch import check_total_weight
from .._inputs.labels import Label, LabelLike
from .._inputs.skipped import Skipped
from .._inputs.tally import tally
from .._ordering.found import Ordered
from .._ordering.intake import Samples
from .._ordering.piles import Pile
from .._ordering.placements import placements
from .._ordering.sort import order
from .._ordering.storage import MEMORY
from .._ordering.target import Target
from .._threads import in_order
from .result import Roc

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._core.kind import Kind

T = TypeVar("T")


class ClassScores(NamedTuple):
    """Each sample's class, as a position in the labels, and its score for every class."""

    truth: Array
    scores: list[Array]
    weights: Array | None

    def against_rest(self, position: int) -> list[Samples]:
        """One class's samples."""
        chunks = [slice(i, i + arrays.CHUNK) for i in range(0, self.truth.size, arrays.CHUNK)]
        return [
            Samples(
                self.scores[position][chunk],
                np.packbits(self.truth[chunk] == position),
                None if self.weights is None else self.weights[chunk],
            )
            for chunk in chunks
        ]

    def waiting(self) -> Total["ClassScores"]:
        """These samples as the start of a sum."""
        return Total(self, self.truth.size * len(self.scores))

    def take(self, index: Array) -> "ClassScores":
        """Some of the samples."""
        weights = None if self.weights is None else self.weights[index]
        return ClassScores(self.truth[index], [scores[index] for scores in self.scores], weights)


class MulticlassRoc(Addable):
    """`[label]` is that class's `Roc` against the rest. `fastmetrics.multiclass_roc` makes one."""

    @staticmethod
    def _kind() -> "Kind[MulticlassRoc]":
        from .kind import MULTICLASS

        return MULTICLASS

    def __init__(
        self,
        legend: Legend,
        data: ClassScores | Total[ClassScores],
        skipped: Skipped,
        lower: bool,
        threads: int,
    ) -> None:
        # The samples are kept, because Hand and Till's average needs more than each class's order.
        self._parts = data if isinstance(data, Total) else data.waiting()
        self._legend, self._skipped = legend, skipped
        self._lower, self._threads = lower, threads
        self._ordered: list[Roc] = []

    @property
    def labels(self) -> tuple[Label, ...]:
        """The classes."""
        return self._legend.labels

    def __getitem__(self, label: LabelLike) -> Roc:
        return self._rocs[self._legend.position(label)]

    def __iter__(self) -> Iterator[Label]:
        return iter(self.labels)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def _data(self) -> ClassScores:
        return self._parts.value(_end_to_end)

    @property
    def _rocs(self) -> list[Roc]:
        if not self._ordered:
            self._ordered = self._for_each_class(self._roc, range(len(self.labels)))
        return self._ordered

    def _for_each_class(self, work: Callable[[int, int], T], positions: Sequence[int]) -> list[T]:
        """Threads take whole classes, unless those are too few or too large to share out."""
        threads = self._threads
        across = threads if len(positions) >= 2 * threads and self.n < 1 << 22 else 1
        return list(in_order(lambda i: work(i, threads // across), positions, across))

    def _roc(self, position: int, threads: int) -> Roc:
        data = self._data
        run = order(data.against_rest(position), threads, MEMORY) if self.n else None
        pile = Pile((run,) if run else (), data.scores[position].dtype, data.weights is not None)
        positives = int(np.count_nonzero(data.truth == position))
        target = Target(self.labels[position], True, self._lower)
        return Roc._make(Ordered(pile, positives, self._skipped), target, self._threads)

    def auc(self, average: Literal["macro", "weighted", "hand_till"] = "macro") -> float:
        """The mean AUC of each class against the rest, plain or weighted by the class's size.

        "hand_till" is the mean over pairs of classes instead (Hand and Till 2001).
        """
        check_choice("average", average, ("macro", "weighted", "hand_till"))
        found = tally(self._data.truth, self._data.weights)
        check_total_weight(sum(found.masses.tolist()))
        sizes = {
            i: size
            for i, size in zip(found.cells.tolist(), found.masses.tolist(), strict=True)
            if size
        }
        if len(sizes) < 2:
            return undefined(f"{average} auc", "the truth holds fewer than two classes")
        if absent := [label for i, label in enumerate(self.labels) if i not in sizes]:
            message = f"Averages of auc leave out {listing(absent)}, which the truth never holds."
            warn(message, UndefinedMetricWarning)
        if average == "hand_till":
            return self._hand_till(sizes)
        shares = sizes if average == "weighted" else dict.fromkeys(sizes, 1)
        total = math.fsum(share * self._rocs[i].auc() for i, share in shares.items())
        return total / math.fsum(shares.values())

    def _hand_till(self, sizes: Mapping[int, float]) -> float:
        data = self._data
        if data.weights is not None:
            # A pair weighs the product of two weights, so bring each class's total near 1.
            exponents = np.frexp([sizes.get(i, 1.0) for i in range(len(self.labels))])[1]
            sizes = {i: math.frexp(size)[0] for i, size in sizes.items()}
            data = data._replace(weights=np.ldexp(data.weights, -exponents[data.truth]))

        def beaten_by(position: int, threads: int) -> dict[int, float]:
            """Twice the pairs in which this class outscores each other class, on its own score."""
            placed = np.concatenate(placements(data.against_rest(position), threads))
            found = tally(data.truth, placed if data.weights is None else placed * data.weights)
            return dict(zip(found.cells.tolist(), found.masses.tolist(), strict=True))

        pairs = dict(zip(sizes, self._for_each_class(beaten_by, list(sizes)), strict=True))
        aucs = [pairs[i][j] / (2 * sizes[i] * sizes[j]) for i, j in permutations(sizes, 2)]
        mean = math.fsum(aucs) / len(aucs)
        return 1 - mean if self._lower else mean

    def plot(
        self, kind: str = "roc", ax: "Axes | None" = None, *, label: str | None = None
    ) -> "Axes":
        """Draw each class's "roc", "pr" or "cap", and return the axes.

        `label` goes before each class's name in the legend.
        """
        from .._core.pictures import plot

        return plot(self, kind, ax, label)

    def _plus(self, other: Self) -> Self:
        if set(self.labels) != set(other.labels) or self._lower != other._lower:
            raise InputError(
                f"The results score different classes, or in different directions: "
                f"{listing(self.labels)} and {listing(other.labels)}."
            )
        theirs = other._parts
        if other.labels != self.labels:
            truth, scores, weights = other._data
            renumbered = np.array(self._legend.positions(other.labels), truth.dtype)[truth]
            reordered = [scores[i] for i in other._legend.positions(self.labels)]
            theirs = ClassScores(renumbered, reordered, weights).waiting()
        parts, skipped = self._parts.plus(theirs, _end_to_end), self._skipped + other._skipped
        return type(self)(self._legend, parts, skipped, self._lower, self._threads)


def _end_to_end(parts: list[ClassScores]) -> Total[ClassScores]:
    weights = None
    if any(part.weights is not None for part in parts):
        each = (np.ones(p.truth.size) if p.weights is None else p.weights for p in parts)
        weights = np.concatenate(list(each))
    columns = zip(*(part.scores for part in parts), strict=True)
    truth = np.concatenate([part.truth for part in parts])
    return ClassScores(truth, [joined(list(column)) for column in columns], weights).waiting()


def joined(parts: list[Array]) -> Array:
    """Scores end to end, in a dtype that holds them all exactly."""
    return np.concatenate(parts).view(dtypes.holding(parts))
