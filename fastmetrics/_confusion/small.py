"""The short way to the matrix of a small batch. It leaves whatever is unusual, as None."""

import functools
import math

import numpy as np

from fastmetrics_kernels.jit import Array
from fastmetrics_kernels.small import HEAD, RADIX, TABLE_BITS, TABLE_CELLS, count_pairs

from .._arrays import arrays
from .._arrays.small import ignored_label, plain_array, plain_scores
from .._inputs import class_scores
from .._inputs.column import Column
from .._inputs.dtypes import is_native
from .._inputs.labels import MAX_DECLARED, Label, declared_labels, positions_of
from .._inputs.skipped import account_of
from .._results.result import by_pixel
from .._results.total import LazySum
from .._threads import asked_threads, thread_count
from .cells import Legend, SparseMatrix
from .matrices import WHITES
from .result import Confusion

_INT64 = np.dtype(np.int64)
_NARROW = frozenset(map(np.dtype, "?bBhHiI"))
_NO_LABELS: frozenset[Label] = frozenset()
_FEW_ROWS = 2048  # NumPy has searched so many before the kernels are set up


def small_confusion(
    y_true: object,
    y_pred: object,
    declared: tuple[Label, ...] | None,
    class_axis: object,
    ignore_true: object,
    threads: int | None,
) -> Confusion | None:
    """What `fastmetrics.confusion` gives for few whole numbers from 0 up, in arrays or tensors."""
    true = plain_array(y_true)
    # The general path shares a larger batch among threads.
    if true is None or not (true.ndim and 0 < true.size <= arrays.CHUNK // 4):
        return None
    ignored, truths = ignored_label(ignore_true, true), _as_int64(true)
    if ignored is None or truths is None:
        return None
    classes = 0 if declared is None else _count_positions(declared)
    if class_axis is None:
        pred = plain_array(y_pred)
    elif (block := as_block(y_pred, class_axis, true.shape)) is not None:
        if declared is not None and classes != block.shape[-1]:
            return None
        classes = block.shape[-1]
        pred = _first_largest(block, threads)
    else:
        return None
    if pred is None or pred.shape != true.shape or (predictions := _as_int64(pred)) is None:
        return None

    # A longer list of single samples would take more time to add up than a table takes to fill.
    samples, room = true.size, TABLE_CELLS + classes
    out = np.empty((4, HEAD + (2 * samples if 2 * samples < room else room)), _INT64)
    size, label_count = divmod(count_pairs(truths, predictions, ignored, classes, out), RADIX)
    if not size:
        return None
    n, trace, *present = out[3, : HEAD + label_count].tolist()
    if n < samples and ignore_true is None:
        return None
    cells = out[:3, :size].copy()  # views would hold on to the unused room
    rows, columns = cells[0], cells[1]
    ignored_labels = _NO_LABELS if ignore_true is None else frozenset([ignored])
    if classes:
        legend = _legend_of_positions(classes, ignored_labels)
    elif declared is not None:
        legend = Legend(declared, len(declared), ignored_labels)
        if not positions_of(declared).keys() >= set(present):
            return None
        places = legend.places(present)
        rows, columns = places[rows], places[columns]
    elif label_count <= 3 and present[-1] in WHITES:  # which may stand for 1
        return None
    else:
        are_booleans = true.dtype.kind == pred.dtype.kind == "b"
        legend = Legend(tuple(map(bool, present) if are_booleans else present), 0, ignored_labels)

    asked_threads(threads)
    entries = size if classes else size + len(legend.labels)  # shared labels take no memory
    parts = LazySum(SparseMatrix(legend.labels, rows, columns, cells[2]), entries)
    result = Confusion._make(parts, legend, account_of(n, samples - n), "counts")
    result._trace = trace
    return result if true.ndim == 1 else by_pixel(result, arrays.are_images(true))


def _as_int64(labels: Array) -> Array | None:
    """Flat labels of the one type that the kernel is compiled for, if a copy of them is quick."""
    if labels.dtype == _INT64:
        return labels.ravel()
    if labels.dtype in _NARROW and labels.size <= arrays.CHUNK // 16:
        return labels.astype(_INT64).ravel()
    return None


def _count_positions(declared: tuple[Label, ...]) -> int:
    """How many classes there are if they are the integers 0, 1, 2 and so on, and otherwise 0."""
    if not declared or type(declared[0]) is not int or declared[0] != 0:
        return 0
    positions = declared_labels(range(len(declared)))
    return len(declared) if declared is positions or declared == positions else 0


@functools.lru_cache(8)
def _legend_of_positions(classes: int, ignored: frozenset[Label]) -> Legend:
    """One legend for all steps of a loop, which then add in a time that no class lengthens."""
    return Legend(declared_labels(range(classes)), classes, ignored)


def as_block(y_pred: object, axis: object, samples: tuple[int, ...]) -> Array | None:
    """Scores with their classes last, if they fit the samples and need not be read in chunks."""
    scores = plain_scores(y_pred)
    if scores is None or not (type(axis) is int and -scores.ndim <= axis < scores.ndim):
        return None
    axes = list(range(scores.ndim))
    axes.append(axes.pop(axis))  # np.moveaxis takes several times as long
    block = scores.transpose(axes)
    classes = block.shape[-1]
    if block.shape[:-1] != samples or not (2 <= classes <= MAX_DECLARED and is_native(block)):
        return None
    # The kernel would decline so many, and the general path would read the scores again.
    if classes > 1 << TABLE_BITS and math.prod(samples) > TABLE_CELLS + classes:
        return None
    is_wide = block.flags.c_contiguous and block.size < classes**3
    return block if is_wide or block.nbytes <= class_scores.SCORE_BYTES // 4 else None


def _first_largest(block: Array, threads: int | None) -> Array | None:
    """The position of each sample's prediction, unless a score is NaN."""
    classes, is_short = block.shape[-1], block.nbytes <= class_scores.SCORE_BYTES
    if block.dtype.char in "fd" and block.flags.c_contiguous and is_short:
        starts = np.arange(0, block.size, classes)
        if starts.size <= _FEW_ROWS:
            chosen: Array = block.argmax(-1)  # which takes NaN for the largest
            return None if math.isnan(block.take(starts + chosen.ravel()).max()) else chosen
    positions = class_scores.largest(Column("y_pred", block), thread_count(threads))
    if positions.nulls is not None:
        return None
    return positions.values.astype(_INT64).reshape(block.shape[:-1])
