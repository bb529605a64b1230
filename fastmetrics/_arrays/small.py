"""The inputs that the short way for small calls takes. Anything else gives None, and no error."""

import sys
from typing import Any

import numpy as np

from fastmetrics_kernels.jit import Array

from .._inputs import class_scores

NOTHING_IGNORED = -(2**63)
"""Stands in for `ignore_true`. A kernel that skips a sample for it has met it as a label."""

_IGNORABLE = {
    np.dtype(kind): range(np.iinfo(kind).min, np.iinfo(kind).max + 1) for kind in "bBhHiI"
} | {np.dtype(kind): range(-(2**24), 2**24) for kind in (np.int64, np.float32, np.float64)}
"""Integers that each dtype holds, and that compare exactly with doubles."""


def plain_array(data: Any) -> Array | None:
    """A NumPy array itself, or a tensor as one. Subclasses mean more than their values."""
    if type(data) is np.ndarray:
        return data if data.flags.aligned else None
    if type(data) is not getattr(sys.modules.get("torch"), "Tensor", None):
        return None
    try:
        if data.is_cpu or data.nbytes <= class_scores.SCORE_BYTES:
            return plain_array(data.numpy(force=True))
    except (TypeError, RuntimeError):  # a type or a layout that NumPy lacks
        pass
    return None


def plain_scores(data: Any) -> Array | None:
    """A `plain_array` of class scores. A tensor of bfloat16 gives its bits."""
    torch: Any = sys.modules.get("torch")
    if type(data) is not getattr(torch, "Tensor", None) or data.dtype != torch.bfloat16:
        return plain_array(data)
    bits = plain_array(data.detach().view(torch.int16)) if data.layout == torch.strided else None
    return None if bits is None else bits.view(class_scores.BFLOAT16_BITS)


def ignored_label(ignore_true: object, true: Array) -> int | None:
    """The truth that a kernel is to skip, if it is one integer that needs no cast."""
    if ignore_true is None:
        return NOTHING_IGNORED
    is_plain = type(ignore_true) is int and ignore_true in _IGNORABLE.get(true.dtype, ())
    return ignore_true if is_plain else None  # type: ignore[return-value]
