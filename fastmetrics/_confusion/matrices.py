"""Check the labels that were counted, and turn the cells into matrices."""

import functools
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._counting.cells import Cells
from .._counting.reduction import Counted
from .._errors import InputError, listing, warn
from .._inputs.labels import (
    Label,
    as_word,
    check_one_kind,
    labels_among,
    plain,
    positions_of,
    sort_key,
)
from .._inputs.text import parse_label, refuse_split_classes
from .._results.grouped import Grouped
from .base import matrix_of
from .cells import Legend, background_of
from .result import Confusion

WHITES = 255, 65_535

_SMALL_BATCH = 100
"""A batch this small can hold class 1 on one side and class 255 on the other by chance."""

_OFTEN = 20
"""A batch of words may confuse "The" with "the" and lack their hits, but not this many times."""


class Classes(NamedTuple):
    """What is known about the classes before they are counted."""

    declared: tuple[Label, ...] | None = None
    ignore_true: tuple[object, ...] = ()
    names: dict[Label, str] | None = None
    from_text: bool = False
    """Whether labels were parsed from text, where "1" may stand among words."""
    are_maps: bool = False
    """Whether the samples are those of whole maps or pictures, whose codes can be remapped."""
    sole_truth: Label | None = None
    """The one class of a reference that marks nothing else."""
    background: tuple[object, ...] = ()


class Matrices:
    """The matrices of one count, whose labels have been checked."""

    def __init__(self, counted: Counted, classes: Classes) -> None:
        self.classes = classes
        self._counted, self._names = counted, classes.names or {}
        self._ignored, declared = labels_among(classes.ignore_true), classes.declared or ()
        self._background = background_of(classes.background)
        true, pred = counted.labels
        self._all_declared = bool(declared) and {*true, *pred} <= positions_of(declared).keys()
        if (
            not self._all_declared
            and len(kinds := {*map(type, true), *map(type, pred), *map(type, declared[:1])}) > 1
        ):
            as_typed = [parse_label(c) if isinstance(c, str) else c for c in declared]
            if classes.from_text and _mixes_words_and_numbers(true, pred, as_typed):
                true, pred = list(map(as_word, true)), list(map(as_word, pred))
                declared = tuple(map(as_word, declared))
                self._ignored = frozenset(map(as_word, self._ignored))
                self._background = frozenset(map(as_word, self._background))
                self._names = {as_word(label): name for label, name in self._names.items()}
            elif kinds == {bool, int}:  # booleans stay booleans only when every label is one
                labels = list(plain([*true, *pred]))
                true, pred = labels[: len(true)], labels[len(true) :]
            check_one_kind(*zip(counted.names, (true, pred), strict=True), ("`labels`", declared))
        self._true, self._pred, self._declared = true, pred, declared
        self._sole_truth = classes.sole_truth
        if classes.declared is None:
            _check_foreground(counted, self._ignored, classes.are_maps)
            _check_spellings(counted)
        elif not self._all_declared:
            self._refuse_undeclared()

    def _refuse_undeclared(self) -> None:
        for name, labels in zip(self._counted.names, (self._true, self._pred), strict=True):
            if outside := set(labels).difference(self._declared, self._ignored):
                raise InputError(
                    f"{name} holds {listing(sorted(outside, key=sort_key))}, outside the declared "
                    f"classes ({listing(self._declared)}). Add it to `labels`, or skip it with "
                    "`ignore_true` or `ignore_pred`."
                )

    def pooled(self) -> Confusion:
        """The matrix of all samples."""
        declared, true, pred = self._declared, self._true, self._pred
        if self._all_declared:
            legend = Legend(declared, len(declared), self._ignored, self._names)
        else:
            legend = Legend.of(declared, true + pred, self._ignored, self._names)
        return matrix_of(Confusion, self._counted.pooled(), true, pred, self._marked(legend))

    def _marked(self, legend: Legend) -> Legend:
        if self._background:
            legend = legend.with_background(self._background)
        return legend if self._sole_truth is None else replace(legend, sole_truth=self._sole_truth)

    def by_group(self) -> Grouped[Confusion]:
        """The matrix of each group."""
        return self._groups

    @functools.cached_property
    def _groups(self) -> Grouped[Confusion]:
        if not (isinstance(cells := self._counted, Cells) and cells.are_grouped):
            return Grouped.of([], [])
        from .groups import GroupedCells

        legend = Legend.of(self._declared, self._true + self._pred, self._ignored, self._names)
        keys, tally = cells.by_group(legend.places(self._true), legend.places(self._pred))
        tally = tally._replace(cells=cells.layout.repacked(tally.cells, legend.layout))
        store = GroupedCells(tally, keys.size, self._marked(legend), cells.threads, Confusion)
        return Grouped(keys, store)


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


def _check_spellings(counted: Counted) -> None:
    """Refuse a word that each side spells in its own way, once no small batch explains it."""
    true, pred = counted.labels
    if not (true and isinstance(true[0], str)):
        return
    only_true, only_pred = set(true).difference(pred), set(pred).difference(true)
    if not (only_true and only_pred):
        return
    pairs = counted.pooled()
    for cell in np.flatnonzero(pairs.counts >= _OFTEN).tolist():
        ours, theirs = pairs.labels[0][pairs.true[cell]], pairs.labels[1][pairs.pred[cell]]
        if ours in only_true and theirs in only_pred and len(str(ours)) > 1:  # a and A do differ
            refuse_split_classes([ours], [theirs])


def _check_foreground(counted: Counted, ignored: frozenset[object], are_maps: bool) -> None:
    """Refuse a count whose only classes apart from 0 are 1 and white, if these seem to be one."""
    for white in WHITES:
        if white in counted.labels[0] or white in counted.labels[1]:
            marks = {*counted.labels[0], *counted.labels[1]} - {0}
            if marks == {1, white} and white not in ignored and _are_one(counted, white, are_maps):
                raise InputError(_foreground_advice(counted, white, are_maps))


def _are_one(counted: Counted, white: int, are_maps: bool) -> bool:
    true, pred = map(set, counted.labels)
    pairs = counted.pooled()
    rows = np.array(pairs.labels[0], np.int64)[pairs.true]
    columns = np.array(pairs.labels[1], np.int64)[pairs.pred]
    if not are_maps:  # which may be one batch of many, and lack any class
        if pairs.counts.sum() < _SMALL_BATCH:
            return true & pred == {0} and bool((rows + columns == 1 + white).any())
        return true & pred <= {0}
    if white not in true & pred:
        return True
    # Some tiles may be saved with one bit a pixel. Their 1 then never meets a 1, but meets white.
    with_0, with_white = (pairs.counts[rows + columns == 1 + other].sum() for other in (0, white))
    return bool(with_white > with_0 and not pairs.counts[(rows == 1) & (columns == 1)].any())


def _foreground_advice(counted: Counted, white: int, are_maps: bool) -> str:
    by_side = dict(zip(("true", "pred"), counted.labels, strict=True))
    sides = [side for side, labels in by_side.items() if white in labels]
    remaps = " and ".join(f'`remap_{side}="{white}=1"`' for side in sides)
    return (
        f"1 and {white} would be counted as different classes. If both mark the foreground, "
        f"{f'use {remaps}' if are_maps else f'replace {white} by 1'}. If {white} marks samples "
        f"without a label, give it in `ignore_{sides[0]}`. If they do differ, give all classes in "
        "`labels`."
    )
