"""Turn counted cells into matrices."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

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
from .result import Confusion

MAX_CELLS = MAX_CLASSES**2


@dataclass(frozen=True)
class Classes:
    """What is known about the classes before they are counted."""

    declared: tuple[Label, ...] | None = None
    ignore_true: tuple[Any, ...] = ()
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
        pairs = self._cells.pooled()
        return self._matrix(pairs, self._legend(pairs))

    def by_group(self) -> dict[Any, Confusion]:
        """The matrix of each group, over the classes that it holds or that were declared."""
        planned, cells = {}, 0
        for key, pairs in self._cells.by_group():
            planned[key] = pairs, self._legend(pairs)
            cells += len(planned[key][1].labels) ** 2
            if cells > MAX_CELLS:
                raise InputError(
                    f"The groups' matrices would have more than {MAX_CELLS:,} cells together, "
                    "which is the limit. Use fewer groups or classes."
                )
        return {key: self._matrix(*planned[key]) for key in sorted(planned, key=sort_key)}

    def _legend(self, pairs: Pairs) -> Legend:
        true, pred = np.bincount(pairs.true).nonzero(), np.bincount(pairs.pred).nonzero()
        legend = Legend.of(self._declared, [*self._true[true], *self._pred[pred]], self._ignored)
        return replace(legend, names=self._names)

    def _matrix(self, pairs: Pairs, legend: Legend) -> Confusion:
        index = []
        for labels, numbers in (self._true, pairs.true), (self._pred, pairs.pred):
            used = np.bincount(numbers).nonzero()[0]
            positions = np.zeros(labels.size, np.intp)
            positions[used] = legend.positions(labels[used])
            index.append(positions[numbers])
        matrix = np.zeros((len(legend.labels),) * 2, pairs.masses.dtype)
        np.add.at(matrix, tuple(index), pairs.masses)  # a remap can send two values to one cell
        basis = "weights" if matrix.dtype.kind == "f" else "counts"
        return Confusion._make(matrix, legend, pairs.skipped, basis)


def _mixes_words_and_numbers(*sides: Any) -> bool:
    for labels in sides:
        words = sorted(label for label in labels if isinstance(label, str))
        if 0 < len(words) < len(labels):
            warn(
                f"Some labels are numbers and some are not ({listing(words)}), so all are read as "
                "text. If one of these stands for a missing value, give it in `na`."
            )
            return True
    return False
