"""Guess the span of one side's labels, so that the kernel can count before they are all known."""

from typing import Any

import numpy as np

from fastmetrics_kernels.counting import BLOCK, MAX_SPAN
from fastmetrics_kernels.jit import Array

from .._inputs.column import Column, as_bits
from .._inputs.dtypes import DType


class Windows:
    """Remembers the labels that one side has shown.

    Threads share it without a lock: a finding that is overwritten costs one more try, no more.
    """

    def __init__(self) -> None:
        self._seen: dict[DType, Array] = {}

    def around(self, column: Column) -> Array | None:
        """A window for `count_window` that holds the labels so far and the column's first block.

        None if no window can.
        """
        head = column.part(slice(BLOCK)).skipping_missing()
        dtype = head.values.dtype
        values = head.values if (wanted := head.wanted()) is None else head.values[wanted]
        nodata = np.array([0 if column.nodata is None else column.nodata], dtype)
        if dtype.kind != "f":
            values, nodata = as_bits(values), as_bits(nodata)
        seen = self._seen.get(dtype, values[:0])
        if seen.size <= MAX_SPAN + 1:
            seen = self._seen[dtype] = _distinct(np.concatenate([seen, values]))
        first, span = _extent(seen)
        if not span <= MAX_SPAN:
            return None
        return np.array([first, span, nodata[0]], values.dtype)


def _distinct(values: Array) -> Array:
    if values.itemsize == 1:  # NumPy sorts wider integers far faster
        return np.bincount(values).nonzero()[0].astype(np.uint8)
    values.sort()
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])


def _extent(seen: Array) -> tuple[Any, Any]:
    if not seen.size:
        return 0, 0
    if seen.dtype.kind == "f":
        whole = (seen == np.floor(seen)).all()
        return seen[0], float(seen[-1]) - float(seen[0]) if whole else np.inf
    # Unsigned integers wrap around, so -1 lies beside 0, and so does a byte's 255.
    first = seen[(seen - np.concatenate([seen[-1:], seen[:-1]])).argmax()]
    return first, (seen - first).max()
