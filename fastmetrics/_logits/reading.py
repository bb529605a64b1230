"""The step that reads a batch's logits once, for all that is kept of them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmetrics_kernels import softmax
from fastmetrics_kernels.jit import Array

from .._inputs import class_scores
from .._inputs.batch import Batch
from .._inputs.class_columns import ClassColumns, Labels
from .._inputs.coding import Numbering, label_numbers
from .._inputs.column import Column, both
from .._inputs.labels import declared_labels, positions_of
from .._threads import in_order, slices_of, thread_count

NO_POSITION = -1


class Readings(NamedTuple):
    """What the kernel finds in each row of logits."""

    positions: Array
    """Of the first largest logit, or the one past the last if the row holds NaN."""
    ranks: Array
    """How many classes come before the true one."""
    losses: Array
    """NaN where the largest logit is infinite."""


def read_logits(logits: Array, true: Array, threads: int | None, name: str) -> Readings:
    """Read logits that have their classes last. `true` is flat, and holds positions in int64."""
    if logits.dtype.kind != "f" and logits.dtype.metadata != class_scores.BFLOAT16_BITS.metadata:
        logits = logits.astype(np.float64)
    rows = np.ascontiguousarray(logits).reshape(true.size, logits.shape[-1])
    bits, infinity = class_scores.as_integers(rows)
    assert infinity is not None
    if min(bits.ravel()[:16].tolist(), default=-1) >= 0:  # logits seldom start without a negative
        counted = np.flatnonzero((true >= 0) & (true < rows.shape[1]))
        sampled = counted[:: counted.size // class_scores.SAMPLED_LOGITS + 1]
        class_scores.refuse_probabilities(name, rows[sampled])
    rows = rows.view(np.uint16) if rows.dtype == np.float16 else rows
    readings = Readings(np.empty_like(true), np.empty_like(true), np.empty(true.size))

    def read(part: slice) -> None:
        positions, ranks, losses = (column[part] for column in readings)
        softmax.read_rows(rows[part], bits[part], infinity, true[part], positions, ranks, losses)

    step = max(class_scores.SCORE_BYTES // 4 // (rows.shape[1] * rows.itemsize), 1)
    if true.size <= step:
        softmax.read_rows(rows, bits, infinity, true, *readings)
    else:
        list(in_order(read, slices_of(true.size, step), thread_count(threads)))
    return readings


@dataclass(frozen=True)
class ReadLogits:
    """Replaces a batch's logits by three predictions: the columns of their `Readings`."""

    name: str
    columns: ClassColumns
    classes: Labels | None
    """The class of each logit, unless only the true labels can say how to read the names."""
    ignore_true: tuple[object, ...]
    ignore_score: tuple[object, ...] = ()
    scale: float = 1
    """What the stored logits are to be multiplied by."""
    threads: int = 1

    def __call__(self, batch: Batch) -> Batch:
        block = self._block(batch)
        logits = block.values if self.scale == 1 else block.values * np.float64(self.scale)
        true = self._true_positions(batch)
        positions, ranks, losses = read_logits(logits, true, self.threads, block.name)
        prediction = class_scores.as_prediction(block, positions)
        of_truth = (Column(block.name, values, place=block.place) for values in (ranks, losses))
        return batch._replace(preds=(prediction, *of_truth))

    def _block(self, batch: Batch) -> Column:
        """A batch's logits: its class scores, or those that a map's predictions came from."""
        pred = batch.preds[0]
        if pred.logits is None:
            return class_scores.block_of(batch, self.name, self.ignore_score)
        keep = None if pred.keep is None else pred.keep[:, None]
        return Column(pred.name, pred.logits, keep=keep, place=pred.place)

    def _true_positions(self, batch: Batch) -> Array:
        """Where each sample's class stands among the logits. The count refuses any other."""
        true = batch.true.ignoring(self.ignore_true, "ignore_true").skipping_missing()
        used, size = both(true.wanted(), batch.where), self.columns.size
        are_plain = true.values.dtype.kind in "iu" and true.categories is None and not true.remap
        if are_plain and self.classes is declared_labels(range(size)):
            positions = true.values.astype(np.int64)
            return positions if used is None else np.where(used, positions, NO_POSITION)
        index, numbering = slice(None) if used is None else used, Numbering()
        numbers = label_numbers(true.part(index), numbering, size)
        positions = np.full(true.values.size, NO_POSITION)
        if labels := numbering.keys:
            position = positions_of(self.classes or tuple(self.columns.match(labels)))
            of_labels = np.array([position.get(label, NO_POSITION) for label in labels])
            positions[index] = of_labels[numbers]
        return positions
