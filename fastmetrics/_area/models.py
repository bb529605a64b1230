"""Estimates that need more of each sample than a matrix holds: a share, or a challenger's class."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from .._confusion.cells import Legend
from .._errors import InputError, listing, quoted
from .._estimate import Comparison
from .._inputs.batch import Batch
from .._inputs.column import Column
from .._inputs.containers import objects
from .._inputs.labels import Label, as_label, as_word, sort_key
from .._inputs.skipped import Skipped, counted
from .._inputs.source import SourceInfo
from .._results.result import bare_groups_of
from .crossing import Combination, Crossed
from .derived import compare_accuracy, restated
from .evaluate import CountedSample, Design, with_parts
from .result import Cells, Stratified


@dataclass(frozen=True)
class AsOneClass:
    """Replaces each true share by its class, so that the samples of each stratum can be counted."""

    label: Label
    ignored: tuple[object, ...]

    def __call__(self, batch: Batch) -> Batch:
        if isinstance(self.label, str) and batch.preds[0].categories is None:
            raise InputError(
                f"`share_of` is {quoted(self.label)}, which names no class. Give its code."
            )
        true = batch.true.ignoring(self.ignored, "ignore_true")
        codes = np.zeros(true.values.size, np.uint8)
        label = Column(true.name, codes, objects([self.label]), true.wanted(), true.missing())
        return batch._replace(true=label._replace(place=true.place))


class Models:
    """The estimates of each prediction of one sample, on the strata of the first."""

    def __init__(
        self,
        first: Stratified,
        drawn: CountedSample,
        design: Design,
        about: SourceInfo,
        samples: Crossed,
        share_of: Label | None,
    ) -> None:
        """With `share_of`, each truth in `samples` is the share of its unit that has that class."""
        self._first, self._drawn, self._design, self._about = first, drawn, design, about
        rows = sorted(samples, key=repr)  # so that shares add up alike in any order of the source
        self._samples = {row: samples[row] for row in rows if row.preds[0] is not None}
        self._spelled = {str(label): label for label in first.labels}
        self._share_of = None if share_of is None else self._label(share_of)
        mapped = {self._label(pred) for row in self._samples for pred in row.preds} - {None}
        added = sorted(mapped.difference(first.labels), key=sort_key)
        self._legend = replace(first._legend, labels=(*first.labels, *added))
        self._rest: Label | None = None
        if self._share_of is not None:
            _check_shares(row.true for row in self._samples)
            self._legend = _two_classes(self._share_of, mapped, first._legend)
            self._rest = self._legend.labels[1]

    def _label(self, value: Any) -> Any:
        """A value as the first result spells it, since text may hold numbers among words."""
        return None if value is None else self._spelled.get(str(value), as_label(value, "A class"))

    def _class(self, value: Any) -> Any:
        label = self._label(value)
        return label if self._rest is None or label == self._share_of else self._rest

    def estimates(self, model: int) -> Stratified:
        """A prediction's estimates with their groups, where it and the first have a class."""
        rows = [row for row in self._samples if row.preds[model] is not None]
        whole, names = self._restated(model, rows), self._about.group_columns
        by_group = defaultdict[Any, list[Combination]](list)
        for row in rows if names else ():
            by_group[row.keys[0] if len(names) == 1 else row.keys[: len(names)]].append(row)
        parts, groups = {}, bare_groups_of(self._first)
        for key in by_group.keys() & set(groups.stored.tolist()):
            cells = self._cells(model, by_group[key])
            parts[key] = cells, _with_fewer(groups[key].skipped, cells)
        return with_parts(whole, parts, self._drawn, self._design, self._about, self._reader(model))

    def compare(self, model: int) -> Comparison:
        """The first prediction's accuracy less a challenger's, where both have a class."""
        rows = [row for row in self._samples if row.preds[model] is not None]
        ours, theirs = ({self._label(row.preds[i]) for row in rows} for i in (0, model))
        if self._share_of is not None and len(theirs) > 1 and ours.isdisjoint(theirs):
            raise InputError(
                f"A challenger has the classes {listing(sorted(theirs, key=sort_key))}, none of "
                "which the first map has. Match them with `remap_pred`."
            )
        differing = None
        if (overlay := self._design.overlay) is not None:
            differing = {key.true for key in overlay if key.preds[model] != key.preds[0]}
        return compare_accuracy(self._restated(0, rows), self._restated(model, rows), differing)

    def _reader(self, model: int) -> Callable[[Combination], Any]:
        return lambda row: None if row.preds[model] is None else self._class(row.preds[model])

    def _restated(self, model: int, rows: list[Combination]) -> Stratified:
        cells, mapped = self._cells(model, rows), self._design.mapped(self._reader(model))
        if mapped is None and not model and self._first._mapped is not None:
            mapped = {
                stratum: {self._class(label): 1.0 for label in classes}
                for stratum, classes in self._first._mapped.items()
            }
        skipped = _with_fewer(self._first.skipped, cells)
        return restated(self._first, cells, self._legend, skipped, mapped, is_first=not model)

    def _cells(self, model: int, rows: list[Combination]) -> Cells:
        strata, places = self._design.strata, self._legend.places
        keys = [self._label(r.preds[0]) if strata is None else strata[r.keys[-1]] for r in rows]
        label = self._share_of
        return Cells(
            self._first._numbered(keys),
            places([self._label(row.true) if label is None else label for row in rows]),
            places([self._class(row.preds[model]) for row in rows]),
            np.array([self._samples[row] for row in rows], np.int64),
            np.array([1 if label is None else row.true for row in rows], np.float64),
        )


def _with_fewer(skipped: Skipped, cells: Cells) -> Skipped:
    """The account of some cells, where the other samples that were counted lack a prediction."""
    lost = counted(skipped) - int(cells.samples.sum())
    return skipped + Skipped(pred_only=lost, _counted=-lost)


def _check_shares(shares: Iterable[object]) -> None:
    for share in shares:
        if not (isinstance(share, Real) and 0 <= float(share) <= 1):
            raise InputError(
                f"The truth holds {quoted(share)}, but with `share_of` it is a share from 0 to 1. "
                "Divide percentages by 100, and give a mark for no value in `ignore_true`."
            )


def _two_classes(label: Label, mapped: set[Label], legend: Legend) -> Legend:
    """A class and the rest, which keeps its own label if the map has only one other class."""
    if label not in mapped:
        known = listing(sorted(mapped, key=sort_key))
        raise InputError(f"`share_of` is {quoted(label)}, but the map's classes are {known}.")
    others = mapped - {label}
    rest = others.pop() if len(others) == 1 else f"not {legend.names.get(label, as_word(label))}"
    return replace(legend, labels=(label, rest), declared=2)
