"""Take the samples that count out of each batch, and keep the account of those that do not."""

import threading
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._inputs.batch import Batch, Skipping, checked_weights
from .._inputs.coding import Numbering, group_numbers
from .._inputs.column import Column, both
from .._inputs.skipped import Skipped
from .._inputs.tally import tally

# A group's account is the fields of Skipped, in their order, and then its positives.
_COUNTED, _POSITIVES, _FIELDS = 4, 5, 6
_NO_GROUPS = np.zeros(0, np.int64)


class Kept(NamedTuple):
    """The samples of one batch that count."""

    true: Column
    scores: list[Array]
    weights: Array | None
    groups: Array | None


class Samples(NamedTuple):
    """Scores that are ready to be ordered."""

    scores: Array
    marks: Array
    """Whether each is a positive, eight to a byte."""
    weights: Array | None = None
    groups: Array | None = None

    def positive(self) -> Array:
        """A byte for each sample: 1 for a positive."""
        return np.unpackbits(self.marks, count=self.scores.size)


class Intake:
    """Shared by the threads."""

    def __init__(self, skipping: Skipping) -> None:
        self._skipping, self._lock = skipping, threading.Lock()
        self.groups = Numbering()
        self._account = [0] * _FIELDS
        self._of_groups = _NO_GROUPS

    def __call__(self, batch: Batch) -> Kept:
        if [score for score in batch.preds if score.categories is not None]:
            batch = batch._replace(preds=tuple([score.numbers() for score in batch.preds]))
        batch = self._skipping.ignore(batch)
        has_true, has_score = self._skipping.sides(batch)
        used = both(both(has_true, has_score), batch.where)
        weights = batch.weights and checked_weights(batch.weights, used)
        groups = batch.groups and group_numbers(batch.groups, self.groups)
        kept = Kept(batch.true, [score.values for score in batch.preds], weights, groups)
        if used is None or used.all():
            self._record(batch.true.values.size, groups, _COUNTED)
            return kept
        lacking = [0 if has is None else (~has).view(np.uint8) for has in (has_true, has_score)]
        reasons = lacking[0] + 2 * lacking[1] + np.uint8(_COUNTED) * used
        self._record(used.size, groups, reasons if batch.where is None else reasons * batch.where)
        index = used.nonzero()[0]
        return Kept(
            batch.true.part(index),
            [scores.take(index) for scores in kept.scores],
            None if weights is None else weights.take(index),
            None if groups is None else groups.take(index),
        )

    def record_positives(self, samples: Samples, positives: int) -> None:
        """Add the positives among some samples that were kept."""
        groups = samples.groups
        groups = None if groups is None else groups.compress(samples.positive().view(bool))
        self._record(positives, groups, _POSITIVES)

    def _record(self, size: int, groups: Array | None, fields: int | Array) -> None:
        """Add samples to one field, or each to its own."""
        found = None if groups is None else tally(groups * _FIELDS + fields)
        if isinstance(fields, int):
            sizes = {fields: size}
        else:
            sizes = {i: int(np.count_nonzero(fields == i)) for i in range(_POSITIVES)}
        with self._lock:
            for field, own in sizes.items():
                self._account[field] += own
            if found is not None:
                if (short := _FIELDS * len(self.groups.keys) - self._of_groups.size) > 0:
                    self._of_groups = np.append(self._of_groups, np.zeros(short, np.int64))
                self._of_groups[found.cells] += found.counts

    def pooled(self) -> tuple[int, Skipped]:
        """The positives and the skipped of all samples."""
        return self._account[_POSITIVES], Skipped(*self._account[:_POSITIVES])

    def by_group(self) -> dict[Hashable, tuple[int, Skipped]]:
        """The same of each group, in the order of their numbers."""
        rows = zip(self.groups.keys, self._of_groups.reshape(-1, _FIELDS).tolist(), strict=True)
        return {key: (positives, Skipped(*skipped)) for key, (*skipped, positives) in rows}
