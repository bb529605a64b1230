"""Find the pixels that have no other true class near them."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, quoted
from .._inputs.coding import Numbering, label_numbers
from .._inputs.column import Column, as_bits

MAX_REACH = 256
"""Each window is read with a margin this wide, at most."""

_STRIP_BYTES = 1 << 18  # so that the steps of a filter stay in the cache


def check_reach(reach: object) -> None:
    """Refuse a width of edges that is no number of pixels."""
    if not (isinstance(reach, Integral) and 0 <= int(reach) <= MAX_REACH):
        raise InputError(
            f"`ignore_edges` is {quoted(reach)}; give a number of pixels from 0 to {MAX_REACH}."
        )


def with_margin(span: slice, length: int, reach: int) -> tuple[slice, slice]:
    """A span of an axis widened as far as the axis allows, and the span within that."""
    start, stop = max(span.start - reach, 0), min(span.stop + reach, length)
    return slice(start, stop), slice(span.start - start, min(span.stop, length) - start)


def interior(true: Column, shape: Sequence[int], inner: Sequence[slice], reach: int) -> Array:
    """False at each `inner` pixel that has another class within `reach` along every axis.

    `true` holds those pixels and their margin, in the given shape. A pixel without a class is
    no edge, and makes none.
    """
    has_class = true.skipping_missing().wanted()
    if has_class is not None and has_class.all():
        has_class = None
    codes = _class_codes(true, has_class).reshape(shape)
    has_class = None if has_class is None else has_class.reshape(shape)
    down, *others = inner
    is_inside = np.empty([span.stop - span.start for span in inner], bool)
    step = max(_STRIP_BYTES // codes[0].nbytes, 8 * reach)
    for start in range(0, len(is_inside), step):
        rows = slice(down.start + start, min(down.start + start + step, down.stop))
        outer, rows = with_margin(rows, len(codes), reach)
        known = None if has_class is None else has_class[outer]
        is_inside[start : start + step] = _are_alike(codes[outer], known, [rows, *others], reach)
    return is_inside


def _are_alike(codes: Array, has_class: Array | None, inner: list[slice], reach: int) -> Array:
    """Whether the least and the greatest code near each `inner` pixel are one."""
    # The least code is the complement of the greatest complement, so 0 stands for no class in both.
    sides = [side if has_class is None else side * has_class for side in (codes, ~codes)]
    greatest, of_complements = (_greatest_nearby(side, inner, reach) for side in sides)
    are_alike: Array = greatest == ~of_complements
    return are_alike if has_class is None else are_alike | ~has_class[*inner]


def _class_codes(true: Column, has_class: Array | None) -> Array:
    """Unsigned integers that are equal where the classes are, after any remap."""
    if true.values.dtype.kind in "iu" and true.categories is None and not true.remap:
        return as_bits(true.values)
    index: Array | slice = slice(None) if has_class is None else has_class
    codes = np.zeros(true.values.size, np.uint16)
    codes[index] = label_numbers(true.part(index), Numbering())
    return codes


def _greatest_nearby(codes: Array, inner: Sequence[slice], reach: int) -> Array:
    """A maximum filter, one axis at a time. Each step doubles the span that an entry stands for."""
    for axis, span in enumerate(inner):
        length, before = codes.shape[axis], (slice(None),) * axis
        near = min(reach, length - 1)
        widths = [(0, 0)] * codes.ndim
        widths[axis] = near - span.start, near - (length - span.stop)
        if any(widths[axis]):
            codes = np.pad(codes, widths)
        covered = 1
        while step := min(covered, 2 * near + 1 - covered):
            codes = np.maximum(codes[*before, :-step], codes[*before, step:])
            covered += step
    return codes
