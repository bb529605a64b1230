"""Turn counted cells into matrices."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np

from .._core.grouped import Grouped
from .._errors import InputError, listing, warn
from .._inputs.labels import (
    MAX_CLASSES,
    Label,
    as_word,
    check_one_kind,
    labels_among,
    plain,
    sort_key,
)
from .cells import Cells, Pairs
from .legend import Legend
from .result import Confusion, confusion_of

MAX_CELLS = MAX_CLASSES**2


@dataclass(frozen=True)
class Classes:
    """What is known about the classes before they are counted."""

    declared: tuple[Label, ...] | None = None
    ignore_true: tuple[object, ...] = ()
    names: dict[Label, str] = field(default_factory=dict)
    from_text: bool = False
    """Whether labels were parsed from text, where "1" may stand among words."""


class Matrices:
    """The matrices of one count, whose labels have been checked."""

    def __init__(self, cells: Cells, classes: Classes) -> None:
        self._cells, self._names = cells, classes.names
        self._ignored = labels_among(classes.ignore_true)
        self._declared = classes.declared or ()
        true, pred = cells.labels
        if classes.from_text and _mixes_words_and_numbers(true, pred, self._declared):
            true, pred = list(map(as_word, true)), list(map(as_word, pred))
            self._declared = tuple(map(as_word, self._declared))
            self._ignored = frozenset(map(as_word, self._ignored))
            self._names = {as_word(label): name for label, name in self._names.items()}
        sides = list(zip(cells.names, (true, pred), strict=True))
        check_one_kind(*sides, ("`labels`", self._declared))
        for name, labels in sides if classes.declared is not None else ():
            if outside := set(labels).difference(self._declared, self._ignored):
                raise InputError(
                    f"{name} holds {listing(sorted(outside, key=sort_key))}, outside the declared "
                    f"classes ({listing(self._declared)}). Add it to `labels`, or skip it with "
                    "`ignore_true` or `ignore_pred`."
                )
        everything = np.fromiter(plain([*true, *pred]), object)
        self._true, self._pred = everything[: len(true)], everything[len(true) :]

    def pooled(self) -> Confusion:
        """The matrix of all samples."""
        return self._matrix(self._cells.pooled())

    def __getitem__(self, group: int) -> Confusion:
        """A group's matrix, over the classes that it holds or that were declared."""
        return self._matrix(self._cells.of_group(group))

    def by_group(self) -> Grouped[Confusion]:
        """The matrix of each group."""
        keys = self._cells.groups.keys
        if len(keys) * len({*self._declared, *self._true, *self._pred}) ** 2 > MAX_CELLS:
            legends = (self._legend(self._cells.of_group(i)) for i in range(len(keys)))
            if any(n > MAX_CELLS for n in accumulate(len(own.labels) ** 2 for own in legends)):
                raise InputError(
                    f"The groups' matrices would have more than {MAX_CELLS:,} cells together, "
                    "which is the limit. Use fewer groups or classes."
                )
        return Grouped.of(keys, self).arranged(sorted(keys, key=sort_key))

    def _legend(self, pairs: Pairs) -> Legend:
        true, pred = np.bincount(pairs.true).nonzero(), np.bincount(pairs.pred).nonzero()
        legend = Legend.of(self._declared, [*self._true[true], *self._pred[pred]], self._ignored)
        return replace(legend, names=self._names)

    def _matrix(self, pairs: Pairs) -> Confusion:
        legend, index = self._legend(pairs), []
        for labels, numbers in (self._true, pairs.true), (self._pred, pairs.pred):
            used = np.bincount(numbers).nonzero()[0]
            positions = np.zeros(labels.size, np.intp)
            positions[used] = legend.positions(labels[used])
            index.append(positions[numbers])
        matrix = np.zeros((len(legend.labels),) * 2, pairs.masses.dtype)
        np.add.at(matrix, tuple(index), pairs.masses)  # a remap can send two values to one cell
        weighted = matrix.dtype.kind == "f"
        return confusion_of(matrix, legend, pairs.skipped, "weights" if weighted else "counts")


def _mixes_words_and_numbers(*sides: Collection[Label]) -> bool:
    for labels in sides:
        words = sorted(label for label in labels if isinstance(label, str))
        if 0 < len(words) < len(labels):
            warn(
                f"Some labels are numbers and some are not ({listing(words)}), so all are read as "
                "text. If one of these stands for a missing value, give it in `na`."
            )
            return True
    return False
