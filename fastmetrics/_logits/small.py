"""The short way to the result of a small batch. It leaves whatever is unusual, as None."""

import numpy as np

from .._arrays import arrays
from .._arrays.small import plain_array
from .._confusion.small import as_block, small_confusion
from .._inputs.labels import declared_labels
from .ranks import RankSums
from .reading import read_logits
from .result import Logits, logits_of


def small_logits(
    y_true: object,
    y_logits: object,
    labels: range | None,
    class_axis: object,
    ignore_true: object,
    threads: int | None,
) -> Logits | None:
    """What `fastmetrics.logits` gives for the classes 0, 1, 2 and so on, in arrays or tensors."""
    true = plain_array(y_true)
    if true is None or true.dtype != np.int64:
        return None
    if not (true.ndim and 0 < true.size <= arrays.CHUNK // 4):
        return None
    if (block := as_block(y_logits, class_axis, true.shape)) is None:
        return None
    if labels not in (None, range(block.shape[-1])):
        return None
    truths, classes = true.ravel(), declared_labels(range(block.shape[-1]))
    positions, ranks, losses = read_logits(block, truths, threads, "y_logits")
    pred = positions.reshape(true.shape)
    matrix = small_confusion(true, pred, classes, None, ignore_true, threads)
    if matrix is None or positions.max() == len(classes):
        return None
    if matrix.n < true.size:
        used = truths != ignore_true
        ranks, losses = ranks[used], losses[used]
    sums = RankSums.of(None, ranks, losses, None)
    return None if np.isnan(sums.sums).any() else logits_of(matrix, sums)
