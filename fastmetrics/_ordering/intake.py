"""Take the samples that count out of each batch, and keep the account of those that do not."""

import threading
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._inputs.batch import Batch, Skipping, checked_weights
from .._inputs.coding import Numbering, group_numbers
from .._inputs.column import Column, both
from .._inputs.skipped import Skipped
from .._inputs.tally import tally

# A group's account is the fields of Skipped, in their order, and then its positives.
_COUNTED, _POSITIVES, _FIELDS = 4, 5, 6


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
        self._skipping = skipping
        self.groups = Numbering()
        self._account = np.zeros(_FIELDS, np.int64)
        self._lock = threading.Lock()

    def __call__(self, batch: Batch) -> Kept:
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

    def record_positives(self, samples: Samples) -> None:
        """Add the positives among some samples that were kept."""
        groups = samples.groups
        groups = None if groups is None else groups.compress(samples.positive().view(bool))
        self._record(np.bitwise_count(samples.marks).sum(), groups, _POSITIVES)

    def _record(self, size: Any, groups: Array | None, fields: Any) -> None:
        """Add samples to one field, or each to its own."""
        if groups is not None:
            fields, size, _ = tally(groups * _FIELDS + fields)
        elif not isinstance(fields, int):
            fields, size = slice(_FIELDS), [np.count_nonzero(fields == i) for i in range(_FIELDS)]
        with self._lock:
            if (short := _FIELDS * len(self.groups.keys) - self._account.size) > 0:
                self._account = np.append(self._account, np.zeros(short, np.int64))
            self._account[fields] += size

    def pooled(self) -> tuple[int, Skipped]:
        """The positives and the skipped of all samples."""
        *skipped, positives = self._account.reshape(-1, _FIELDS).sum(axis=0).tolist()
        return positives, Skipped(*skipped)

    def by_group(self) -> dict[Hashable, tuple[int, Skipped]]:
        """The same of each group, in the order of their numbers."""
        rows = zip(self.groups.keys, self._account.reshape(-1, _FIELDS).tolist(), strict=False)
        return {key: (positives, Skipped(*skipped)) for key, (*skipped, positives) in rows}
