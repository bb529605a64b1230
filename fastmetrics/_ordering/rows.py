"""Take the rows that count out of each batch, and keep the account of those that do not.

`CollectRows` keeps the rows, for the metrics that need more than each score's order.
"""

import threading
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError
from .._inputs.batch import Batch, Skipping, checked_weights
from .._inputs.coding import Tally, tally
from .._inputs.column import Column, both
from .._inputs.dtypes import concatenated
from .._inputs.group_codes import GroupCodes, Places
from .._inputs.skipped import Skipped
from .._inputs.source import Pick
from .._reductions.reduction import Reduction, Resources
from .._threads import slices_of

# An account is the fields of Skipped, in their order, and then the positives.
COUNTED, POSITIVES = 4, 5


class UsedRows(NamedTuple):
    """The samples of one batch that count."""

    true: Column
    scores: list[Array]
    weights: Array | None
    groups: Array | None


class Samples(NamedTuple):
    """One batch's scores, with their labels, weights and group codes, ready to be sorted."""

    scores: Array
    marks: Array
    """Whether each is a positive, eight to a byte."""
    weights: Array | None = None
    groups: Array | None = None

    def positive(self) -> Array:
        """A byte for each sample: 1 for a positive."""
        return np.unpackbits(self.marks, count=self.scores.size)


def in_slices(scores: Array, positive: Array, weights: Array | None, size: int) -> list[Samples]:
    """Whole columns as parts of so many samples, which threads can share."""
    return [
        Samples(
            scores[span], np.packbits(positive[span]), None if weights is None else weights[span]
        )
        for span in slices_of(scores.size, size)
    ]


class RowFilter:
    """Takes the rows that count out of each batch, and tallies the rest. Shared by the threads."""

    def __init__(self, skipping: Skipping) -> None:
        self._skipping, self._lock = skipping, threading.Lock()
        self._account = [0] * (POSITIVES + 1)
        self._codes: dict[None, GroupCodes] = {}
        self._skipped: list[Tally] = []
        """A cell is a group's code, times 4, plus the reason."""

    @property
    def groups(self) -> GroupCodes:
        """The codes of the keys. Made at first use, where `setdefault` lets one thread win."""
        return self._codes.get(None) or self._codes.setdefault(None, GroupCodes())

    def __call__(self, batch: Batch) -> UsedRows:
        if [score for score in batch.preds if score.categories is not None]:
            batch = batch._replace(preds=tuple([score.numbers() for score in batch.preds]))
        batch = self._skipping.ignore(batch)
        has_true, has_score = self._skipping.sides(batch)
        used = both(both(has_true, has_score), batch.where)
        weights = batch.weights and checked_weights(batch.weights, used)
        groups = batch.groups and self.groups(batch.groups)
        kept = UsedRows(batch.true, [score.values for score in batch.preds], weights, groups)
        if used is None or used.all():
            self.record(COUNTED, batch.true.values.size)
            return kept
        lacking = [0 if has is None else (~has).view(np.uint8) for has in (has_true, has_score)]
        reasons: Array = lacking[0] + 2 * lacking[1] + np.uint8(COUNTED) * used
        reasons = reasons if batch.where is None else reasons * batch.where
        for field in range(POSITIVES):
            self.record(field, int(np.count_nonzero(reasons == field)))
        if groups is not None:
            self._record_skipped(tally(groups[~used].astype(np.int64) << 2 | reasons[~used]))
        index = used.nonzero()[0]
        return UsedRows(
            batch.true.part(index),
            [scores.take(index) for scores in kept.scores],
            None if weights is None else weights.take(index),
            None if groups is None else groups.take(index),
        )

    def record(self, field: int, samples: int) -> None:
        """Add samples to a field of the account."""
        with self._lock:
            self._account[field] += samples

    def _record_skipped(self, skipped: Tally) -> None:
        with self._lock:
            self._skipped.append(skipped)
            held = sum(part.cells.size + 64 for part in self._skipped)
            if held > 4 * self._skipped[0].cells.size + 2**14:
                cells, counts, _ = zip(*self._skipped, strict=True)
                total = tally(np.concatenate(cells), np.concatenate(counts, dtype=np.float64))
                self._skipped = [Tally(total.cells, total.masses.astype(np.int64), None)]

    def pooled(self) -> tuple[int, Skipped]:
        """The positives and the skipped of all samples."""
        return self._account[POSITIVES], Skipped(*self._account[:POSITIVES])

    @property
    def skipped_in_groups(self) -> bool:
        """Whether any group has skipped samples."""
        return bool(self._skipped)

    def by_group(self, places: Places, also: Array | None = None) -> tuple[Array, Array]:
        """The places of the groups that have skipped samples or are in `also`, and accounts.

        An account is a column, in which only the skipped are filled in.
        """
        empty = np.zeros(0, np.int64)
        cells = np.concatenate([empty, *(skipped.cells for skipped in self._skipped)])
        counts = np.concatenate([empty, *(skipped.counts for skipped in self._skipped)])
        skipped_places = places(cells >> 2)
        present = np.union1d(skipped_places, empty if also is None else also)
        accounts = np.zeros((POSITIVES + 1, present.size), np.int64)
        np.add.at(accounts, (cells & 3, present.searchsorted(skipped_places)), counts)
        return present, accounts


class Rows(NamedTuple):
    """The samples that count, batch by batch, and the account of all."""

    batches: list[UsedRows]
    row_filter: RowFilter

    def scores(self, position: int) -> Array:
        """One score of all samples."""
        return concatenated([kept.scores[position] for kept in self.batches] or [np.zeros(0)])

    def weights(self) -> Array | None:
        """The weights of all samples, if they have any."""
        weights = [kept.weights for kept in self.batches if kept.weights is not None]
        return np.concatenate(weights, dtype=np.float64) if weights else None

    def group_codes(self) -> list[Array]:
        """The codes of each batch's groups, if the samples have any."""
        return [kept.groups for kept in self.batches if kept.groups is not None]


class _Filtered(NamedTuple):
    """The rows of one batch that count, and the size and the cost in bytes of the whole batch."""

    rows: UsedRows
    size: int
    cost: int


@dataclass(frozen=True)
class CollectRows(Reduction[_Filtered, Rows]):
    """All rows, in the memory of one machine. Refuses once they would pass its budget."""

    skipping: Skipping
    purpose: str
    """What needs the rows, for that refusal."""
    pick: Pick | None = None
    """The scores to keep. All count toward the budget, since other reductions keep the rest."""

    def start(self, resources: Resources) -> "_Collecting":
        return _Collecting(self, resources.scratch.budget if resources.scratch else None)


class _Collecting:
    def __init__(self, rules: CollectRows, budget: int | None) -> None:
        self._rules, self._budget = rules, budget
        self._rows = Rows([], RowFilter(rules.skipping))
        self._size = self._cost = 0

    def prepare(self, batch: Batch) -> _Filtered:
        size, pick = batch.true.values.size, self._rules.pick
        columns = [batch.true, *batch.preds, batch.weights, batch.groups]
        # Each column is held, gathered and ordered; then come each sample's placements.
        cost = 3 * sum([column.values.nbytes for column in columns if column]) + 40 * size
        return _Filtered(self._rows.row_filter(pick(batch) if pick else batch), size, cost)

    def take(self, filtered: _Filtered) -> None:
        self._rows.batches.append(filtered.rows)
        self._size += filtered.size
        self._cost += filtered.cost
        if self._budget is not None and self._cost > self._budget:
            raise InputError(
                f"{self._rules.purpose} needs all rows in memory, about {self._cost // self._size} "
                f"bytes each, and the first {self._size:,} pass the budget of "
                f"{self._budget / 1e6:,.6g} MB. Raise `memory`, or rank one score at a time, which "
                "never needs the data to fit."
            )

    def finish(self) -> Rows:
        return self._rows
