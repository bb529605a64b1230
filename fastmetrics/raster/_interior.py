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
    # The least code is the complement of the greatest complement, so 0 stands for no class in both.
    sides = [codes, ~codes]
    if has_class is not None:
        has_class = has_class.reshape(shape)
        sides = [side * has_class for side in sides]
    greatest, of_complements = (_greatest_nearby(side, inner, reach) for side in sides)
    is_inside: Array = greatest == ~of_complements
    return is_inside if has_class is None else is_inside | ~has_class[*inner]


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
