"""Cross all the columns of a source: the samples, or the area, of each combination of values."""

from collections import defaultdict
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics_kernels.jit import Array

from .._inputs.batch import Batch, Skipping
from .._inputs.coding import Numbering, factorize, group_numbers, tally
from .._inputs.column import both
from .._reductions.reduction import Reduction, Resources


class Combination(NamedTuple):
    """What some samples have in common. None stands for a value that is missing or ignored."""

    true: Any
    preds: tuple[Any, ...]
    keys: tuple[Any, ...]


Crossed: TypeAlias = dict[Combination, float]


class Crossing(Reduction[Crossed, Crossed]):
    """Of the samples that have a truth. Those in a patch of a map count by their area."""

    def __init__(self, skipping: Skipping) -> None:
        self._skipping = skipping

    def start(self, resources: Resources) -> "_Crossing":
        return _Crossing(self._skipping)


class _Crossing:
    def __init__(self, skipping: Skipping) -> None:
        self._skipping, self._totals = skipping, defaultdict[Combination, float](float)

    def prepare(self, batch: Batch) -> Crossed:
        batch, patch = self._skipping.ignore(batch), batch.patch
        used = both(batch.true.skipping_missing().wanted(), batch.where)
        rows = np.arange(batch.true.values.size) if used is None else used.nonzero()[0]
        if not rows.size:
            return {}
        areas = patch and patch.areas.at(*np.divmod(rows, patch.areas.lines.shape[1]))
        batch = batch.part(rows)
        keys = (batch.groups.key_parts or [batch.groups]) if batch.groups else []
        codes: Array = np.zeros(rows.size, np.int64)
        combinations: list[tuple[Any, ...]] = [()]
        for column in batch.true, *batch.preds, *keys:
            numbers = group_numbers(column, numbering := Numbering())
            values = [(column.remap or {}).get(value, value) for value in numbering.keys]
            codes, pairs = factorize(codes.astype(np.int64) * len(values) + numbers)
            earlier, latest = (part.tolist() for part in np.divmod(pairs, len(values)))
            combinations = [
                (*combinations[i], values[j]) for i, j in zip(earlier, latest, strict=True)
            ]
        totals, end = tally(codes, areas), len(batch.preds)
        crossed = defaultdict[Combination, float](float)
        for code, total in zip(totals.cells.tolist(), totals.masses.tolist(), strict=True):
            true, *others = combinations[code]
            crossed[Combination(true, tuple(others[:end]), tuple(others[end:]))] += total
        return crossed

    def take(self, prepared: Crossed) -> None:
        for combination, total in prepared.items():
            self._totals[combination] += total

    def finish(self) -> Crossed:
        return self._totals
