"""The cells of samples with several labels, in three bits each, and any scores."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from fastmetrics_kernels import multilabel
from fastmetrics_kernels.jit import Array

from .._confusion.cells import Legend
from .._inputs import dtypes
from .._inputs.labels import declared_labels
from .._inputs.skipped import Skipped, counted
from .._ordering.rows import COUNTED
from .._plain import Json
from .._results.archive import Put, Reader, expect
from .._results.total import LazySum
from .._roc.columns import ScoredColumn
from .._roc.kept_rows import RowResult, weights_end_to_end
from .._threads import in_order

TRUE, PREDICTED, SKIPPED = range(3)
"""The planes of marks. In a skipped cell, the first two say which side lacked a value."""

TN, FN, FP, TP = range(4)
"""The codes of counted cells. That of a skipped cell is 4 more than its field of `Skipped`."""

_FIELDS = np.array([COUNTED] * 4 + [0, 1, 2, 3], np.uint8)
_BYTES_AT_A_TIME = 1 << 18


def plane_height(labels: int) -> int:
    """The bytes that hold one bit for each label."""
    return (labels + 7) // 8


class LabelRows(NamedTuple):
    """Samples that have a value on both sides for at least one label."""

    marks: Array
    """Axes: plane, eight labels, sample. The kernels' multilabel.py has the layout."""
    labels: int
    scores: Array | None = None
    """Axes: label, sample. A skipped cell has 0. Beside scores, no counted cell is predicted."""
    weights: Array | None = None
    logits: bool = False

    @property
    def size(self) -> int:
        """How many samples there are."""
        return int(self.marks.shape[2])

    def codes(self, position: int) -> Array:
        """The code of one label's cell in each sample."""
        true, predicted, skipped = self.marks[:, position // 8] >> position % 8 & 1
        return np.asarray(true + 2 * predicted + 4 * skipped)

    def column(self, position: int) -> ScoredColumn:
        """One label's scores and positives."""
        assert self.scores is not None
        (true, _, skipped), bit = self.marks[:, position // 8], 1 << position % 8
        if not np.bitwise_or.reduce(skipped) & bit:
            return ScoredColumn(self.scores[position], true & bit != 0)
        codes = self.codes(position)
        return ScoredColumn(self.scores[position], codes == FN, _FIELDS.take(codes))

    def skipped_cells(self) -> int:
        """How many cells lack a value on either side."""
        return self.size * self.labels - int(self.count_codes(1).sum())

    def all_right(self) -> Array:
        """Whether each sample has no counted cell wrong."""
        true, predicted, skipped = self.marks
        return np.asarray(np.bitwise_or.reduce((true ^ predicted) & ~skipped) == 0)

    def count_codes(self, threads: int) -> Array:
        """The samples with each counted code, whatever their weight. Axes: code, label."""
        height = self.marks.shape[1]
        counts = np.zeros((8 * height, 4), np.int64)
        shares = min(threads, self.marks.size // _BYTES_AT_A_TIME + 1)
        spans = pairwise(height * share // shares for share in range(shares + 1))
        list(
            in_order(lambda rows: multilabel.count_cells(self.marks, *rows, counts), spans, shares)
        )
        cells, true, predicted, tp = counts[: self.labels].T
        return np.array([cells - true - predicted + tp, true - tp, predicted - tp, tp])

    def weigh(self, owners: Array, groups: int, threads: int) -> Array:
        """The mass of each counted code among each group's samples. Axes: code, label, group."""
        weights = np.ones(self.size) if self.weights is None else self.weights

        def weigh_row(w: int) -> Array:
            sums = np.zeros((groups, 8, 8, 2))
            multilabel.weigh_cells(self.marks, w, owners, weights, sums)
            return np.asarray(sums[:, :, :4, 0] + sums[:, :, :4, 1]).T

        threads = threads if self.marks.size > _BYTES_AT_A_TIME else 1
        rows = in_order(weigh_row, range(self.marks.shape[1]), threads)
        return np.concatenate(list(rows), axis=1)[:, : self.labels]

    def weighed(self, weights: Array) -> "LabelRows":
        """These samples with other weights."""
        return self._replace(weights=weights)

    def take(self, index: Array) -> "LabelRows":
        """Some of the samples."""
        scores = None if self.scores is None else self.scores.take(index, axis=1)
        weights = None if self.weights is None else self.weights[index]
        return self._replace(marks=self.marks.take(index, axis=2), scores=scores, weights=weights)

    def reordered(self, positions: list[int]) -> "LabelRows":
        """These samples with the labels that stand at some positions, in that order."""
        marks = np.zeros_like(self.marks)
        for new, old in enumerate(positions):
            marks[:, new // 8] |= (self.marks[:, old // 8] >> old % 8 & 1) << new % 8
        scores = None if self.scores is None else self.scores[positions]
        return self._replace(marks=marks, scores=scores)

    def followed_by(self, others: Sequence["LabelRows"]) -> "LabelRows":
        """These samples and then others."""
        parts = [self, *others]
        scores = [part.scores for part in parts if part.scores is not None and part.size]
        return LabelRows(
            np.concatenate([part.marks for part in parts], axis=2),
            self.labels,
            np.hstack(scores).view(dtypes.holding(scores)) if scores else self.scores,
            weights_end_to_end(parts, [part.size for part in parts]),
            self.logits,
        )

    def waiting(self) -> LazySum["LabelRows"]:
        """These samples as the start of a sum."""
        return LazySum(self, self.size * self.labels)

    def arrays(self) -> list[Array]:
        """Each byte of the marks, and each label's scores."""
        marks = self.marks.reshape(3 * self.marks.shape[1], self.size)
        return [*marks, *(() if self.scores is None else self.scores)]

    def write(self, put: Put) -> Json:
        """What a saved file holds of these samples."""
        state = {
            "marks": put(self.marks.ravel()),
            "weights": None if self.weights is None else put(self.weights),
        }
        if self.scores is None:
            return state
        return state | {
            "scores": put(self.scores.ravel()),
            "dtype": dtypes.name_of(self.scores.dtype),
            "logits": self.logits,
        }


R = TypeVar("R", bound=RowResult[LabelRows])


def read_rows(kind: type[R], is_scored: bool, state: Json, skipped: Skipped, reader: Reader) -> R:
    """A result from its saved state, which is checked."""
    labels, size = declared_labels(state["labels"]), counted(skipped)
    marks = reader.array(state["marks"], "u")
    expect(labels and marks.dtype == np.uint8, "its labels are wrong")
    rows = LabelRows(marks.reshape(3, plane_height(len(labels)), size), len(labels))
    expect(rows.marks[:, -1].max(initial=0) < 2 << (len(labels) - 1) % 8, "a label is unknown")
    if (weights := reader.weights(state["weights"])) is not None:
        rows = rows.weighed(weights.reshape(size))
    if is_scored:
        scores, dtype = reader.array(state["scores"], "biuf"), dtypes.named(state["dtype"])
        expect(dtype == scores.dtype and not np.isnan(scores).any(), "a score is wrong")
        rows = rows._replace(
            scores=scores.view(dtype).reshape(len(labels), size), logits=bool(state["logits"])
        )
    lower, threads = bool(state["lower_is_positive"]), reader.resources.threads
    return kind(Legend(labels, len(labels)), rows, skipped, lower, threads)
