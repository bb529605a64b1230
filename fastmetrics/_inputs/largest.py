"""Which of each sample's scores is the first largest, in any layout, as a column of positions."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fastmetrics_kernels import choosing
from fastmetrics_kernels.jit import Array

from .column import Column, both
from .dtypes import holding

BFLOAT16_BITS = np.dtype(np.int16, metadata={"stands_for": "the bits of bfloat16"})

MANY_CLASSES = 32
"""From this many on, one sample's scores fill enough vectors to be searched on their own."""

_INFINITY = {2: 0x7C00, 4: 0x7F80_0000, 8: 0x7FF0 << 48}
_BFLOAT16_INFINITY = 0x7F80


def first_largest(name: str, scores: Array) -> Column:
    """From native numbers whose last axis runs over the classes. One NaN makes a sample null."""
    classes, infinity = scores.shape[-1], None
    if scores.dtype.metadata == BFLOAT16_BITS.metadata:
        infinity = _BFLOAT16_INFINITY
    elif scores.dtype.kind == "f":
        scores, infinity = scores.view(f"i{scores.itemsize}"), _INFINITY[scores.itemsize]
    elif scores.dtype.kind == "b":  # a boolean's byte can be any
        scores = np.minimum(scores.view(np.uint8), 1)
    positions = np.empty(scores.size // classes, np.uint8 if classes < 256 else np.uint16)
    if not positions.size:
        return Column(name, positions)
    _choose(scores, infinity, positions)
    if positions.max() < classes:
        return Column(name, positions)
    nulls = positions == classes
    positions[nulls] = 0
    return Column(name, positions, nulls=nulls)


def _choose(scores: Array, infinity: int | None, positions: Array) -> None:
    if min(scores.strides) < 0 or len(_merged_axes(scores)) > 2:
        if abs(scores.strides[-1]) == scores.itemsize:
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


def among_columns(name: str, columns: Sequence[Column]) -> Column:
    """From a column for each class. A sample that lacks a value in any of them has none."""
    columns = [column.numbers() for column in columns]
    values = [column.values for column in columns]
    chosen = first_largest(name, np.stack(values, dtype=holding(values)).T)
    for column in columns:
        if column.nulls is not None:
            chosen = chosen.with_nulls(column.nulls)

    def place(i: int) -> str:
        lacking = (column for column in columns if column.part(slice(i, i + 1)).missing())
        column = next(lacking, columns[0])
        return f"{column.place(i)}, in {column.name}" if column.place else column.name

    keep = functools.reduce(both, [column.wanted() for column in columns])
    return chosen._replace(keep=keep, place=place)
