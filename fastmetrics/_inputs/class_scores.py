"""A score for each class of each sample, as one block, and which class has the first largest.

A block is a `Column` whose `values` view the scores as they lie in memory, with the classes on the
last axis. Its `keep` and `nulls` broadcast against them, and its `place` counts samples.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fastmetrics_kernels import choosing
from fastmetrics_kernels.jit import Array

from .._errors import InputError
from .._threads import in_order, slices_of
from .batch import Batch
from .column import Column
from .containers import read
from .dtypes import holding, is_native

BFLOAT16_BITS = np.dtype(np.int16, metadata={"stands_for": "the bits of bfloat16"})

SCORE_BYTES = 1 << 24
"""Bytes in a chunk of class scores, which is copied if its layout or its type is unusual."""

MANY_CLASSES = 32
"""From this many on, one sample's scores fill enough vectors to be searched on their own."""

SAMPLED_LOGITS = 64
"""Rows that are enough to tell probabilities from logits."""
FEWEST_VALUES = 12
"""Fewer distinct values may add up to 1 by chance, or be a test's tenths or one-hot rows."""

_INFINITY = {2: 0x7C00, 4: 0x7F80_0000, 8: 0x7FF0 << 48}
_BFLOAT16_INFINITY = 0x7F80


def read_block(name: str, scores: Array, place: Callable[[int], str] | None = None) -> Column:
    """The block of an array with the classes last. Only a type that no kernel reads is copied."""
    keep = None if np.ma.getmask(scores) is np.ma.nomask else ~np.ma.getmaskarray(scores)
    if is_native(values := np.ma.getdata(scores)):
        return Column(name, values, keep=keep, place=place)
    flat = read(name, values).numbers()
    nulls = None if flat.nulls is None else flat.nulls.reshape(scores.shape)
    return Column(name, flat.values.reshape(scores.shape), keep=keep, nulls=nulls, place=place)


def stacked(name: str, columns: Sequence[Column]) -> Column:
    """The block of a column of numbers for each class, in a dtype that holds them all."""
    values = [column.values for column in columns]

    def stacked_masks(masks: list[Array | None], default: bool) -> Array | None:
        if all(mask is None for mask in masks):
            return None
        everywhere = np.full(values[0].size, default)
        return np.stack([everywhere if mask is None else mask for mask in masks]).T

    def place(i: int) -> str:
        lacking = (column for column in columns if column.part(slice(i, i + 1)).missing())
        column = next(lacking, columns[0])
        return f"{column.place(i)}, in {column.name}" if column.place else column.name

    return Column(
        name,
        np.stack(values, dtype=holding(values)).T,
        keep=stacked_masks([column.wanted() for column in columns], True),
        nulls=stacked_masks([column.nulls for column in columns], False),
        place=place,
    )


def block_of(batch: Batch, name: str, ignored: tuple[object, ...] = ()) -> Column:
    """A batch's class scores, which came as a block or as a column for each class.

    Values in `ignored` are compared before the columns are stacked, each in its own dtype.
    """
    scores = [score.numbers().ignoring(ignored, "ignore_score") for score in batch.preds]
    return scores[0] if scores[0].values.ndim > 1 else stacked(name, scores)


@dataclass(frozen=True)
class Argmax:
    """The step that replaces a batch's class scores by the position of the first largest."""

    name: str
    ignored: tuple[object, ...] = ()
    threads: int = 1
    """The threads that share a block of more than `SCORE_BYTES`, which is its source's only one."""

    def __call__(self, batch: Batch) -> Batch:
        block = block_of(batch, self.name, self.ignored)
        return batch._replace(preds=(largest(block, self.threads),))


def largest(block: Column, threads: int = 1) -> Column:
    """The position of each sample's first largest score. A sample that lacks a score has none."""
    return as_prediction(block, _first_largest(block.values, threads))


def as_prediction(block: Column, positions: Array) -> Column:
    """The column of the positions that a kernel chose in a block, which it takes over."""
    wanted, classes = block.wanted(), block.values.shape[-1]
    keep = None if wanted is None else np.all(wanted, axis=-1).ravel()
    column = Column(block.name, positions, keep=keep, place=block.place)
    if positions.max(initial=0) == classes:
        column = column.with_nulls(has_nan := positions == classes)
        positions[has_nan] = 0
    return column if block.nulls is None else column.with_nulls(np.any(block.nulls, -1).ravel())


def largest_class(block: Column, classes: Array) -> tuple[Array, Array | None]:
    """Each sample's class, in the samples' shape, and where it has one. None is everywhere."""
    positions, shape = largest(block).skipping_missing(), block.values.shape[:-1]
    keep = None if positions.keep is None else positions.keep.reshape(shape)
    return classes.take(positions.values).reshape(shape), keep


def as_integers(scores: Array) -> tuple[Array, int | None]:
    """Scores as the kernels in `choosing` take them, and the bits of a float's infinity."""
    if scores.dtype.metadata == BFLOAT16_BITS.metadata:
        return scores, _BFLOAT16_INFINITY
    if scores.dtype.kind == "f":
        return scores.view(f"i{scores.itemsize}"), _INFINITY[scores.itemsize]
    if scores.dtype.kind == "b":  # a boolean's byte can be any
        return np.minimum(scores.view(np.uint8), 1), None
    return scores, None


def refuse_probabilities(name: str, rows: Array) -> None:
    """Refuse some rows of logits, with their classes last, that are plainly probabilities."""
    if rows.dtype.metadata == BFLOAT16_BITS.metadata:
        rows = (rows.astype(np.int32) << 16).view(np.float32)
    rows = rows[~np.isnan(rows).any(axis=1)]
    if not (rows.size and rows.min() >= 0 and rows.max() <= 1):
        return
    # Rounding, also to two decimals in a file, moves a sum far less than the values differ.
    error = np.abs(rows.sum(axis=1, dtype=np.float64) - 1).max()
    if error <= 0.1 * float(rows.max() - rows.min()) and np.unique(rows).size >= FEWEST_VALUES:
        raise InputError(
            f"{name} holds probabilities, and not logits: the values lie in 0 to 1, and each "
            "sample's add up to 1. Give their logarithm, or the outputs before the softmax."
        )


def _first_largest(scores: Array, threads: int) -> Array:
    """Flat positions along the last axis. A sample with NaN gets the one past the last."""
    classes, (scores, infinity) = scores.shape[-1], as_integers(scores)
    positions = np.empty(scores.size // classes, np.min_scalar_type(classes))
    if scores.nbytes > SCORE_BYTES and scores.flags.c_contiguous:
        rows, step = scores.reshape(-1, classes), max(SCORE_BYTES // (classes * scores.itemsize), 1)
        parts = slices_of(len(rows), step)
        list(in_order(lambda part: _choose(rows[part], infinity, positions[part]), parts, threads))
    elif positions.size:
        _choose(scores, infinity, positions)
    return positions


def _choose(scores: Array, infinity: int | None, positions: Array) -> None:
    needs_rows = positions.itemsize > 2  # the other kernels keep a position in 16 bits
    is_across = scores.strides[-1] != scores.itemsize
    if min(scores.strides) < 0 or len(_merged_axes(scores)) > 2 or (needs_rows and is_across):
        if needs_rows or abs(scores.strides[-1]) == scores.itemsize:
            scores = scores.copy()
        else:
            scores = np.moveaxis(np.moveaxis(scores, -1, 0).copy(), 0, -1)
    (rows, row_step), (length, step) = [(1, 0), (1, 1), *_merged_axes(scores)][-2:]
    classes, class_step = scores.shape[-1], scores.strides[-1] // scores.itemsize
    # A kernel takes only contiguous arrays, so it gets all the memory from the first to the last.
    span = (rows - 1) * row_step + (length - 1) * step + (classes - 1) * class_step + 1
    flat = as_strided(scores, (span,), (scores.itemsize,), writeable=False)
    out = positions.reshape(rows, length)
    if class_step == 1 and classes >= MANY_CLASSES:
        choosing.along_samples(flat, infinity, classes, row_step, step, out)
    elif step == 1:
        choosing.across_planes(flat, infinity, classes, class_step, row_step, out)
    else:
        choosing.across_gathered(flat, infinity, classes, class_step, row_step, step, out)


def _merged_axes(scores: Array) -> list[tuple[int, int]]:
    """The length and the step of each axis of samples, with those joined that run on evenly."""
    axes: list[tuple[int, int]] = []
    for length, stride in zip(scores.shape[:-1], scores.strides[:-1], strict=True):
        step = stride // scores.itemsize
        if length > 1:
            runs_on = axes and axes[-1][1] == length * step
            axes.append((axes.pop()[0] * length if runs_on else length, step))
    return axes
