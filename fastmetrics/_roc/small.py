"""The short way to the ROC of a small batch. It leaves whatever is unusual, as None."""

import functools
from typing import Any

import numpy as np

from fastmetrics_kernels.small import RADIX, pack_halves, rank_sum

from .._arrays import arrays
from .._arrays.small import ignored_label, plain_array
from .._inputs.dtypes import DType
from .._inputs.skipped import account_of
from .._ordering.blocks import Block, Packed
from .._ordering.key_sort import sort_keys
from .._ordering.reduction import OrderedScores
from .._ordering.runs import SortedRuns
from .._ordering.target import Target
from .._results.result import by_pixel
from .._threads import asked_threads, usable_cores
from .result import Roc

_DOUBLE = np.dtype(np.float64)
_KEYS: dict[DType, DType] = {np.dtype(f"f{size}"): np.dtype(f"u{size}") for size in (4, 8)}
_READ = frozenset(map(np.dtype, "?qd"))
_CONVERTED = frozenset(map(np.dtype, "bBhHiIQef"))  # to doubles, so that few kernels are compiled

# Asking the system takes a tenth of a call, and no figure depends on the number of threads.
_remembered_cores = functools.cache(usable_cores)


def small_roc(
    y_true: object, y_score: object, target: Target, ignore_true: object, threads: int | None
) -> Roc | None:
    """What `fastmetrics.roc` gives for few floats and a truth of 0 and 1, in arrays or tensors."""
    true = plain_array(y_true)
    if true is None or not (true.ndim and 0 < (samples := true.size) <= arrays.CHUNK // 16):
        return None
    scores, ignored = plain_array(y_score), ignored_label(ignore_true, true)
    if scores is None or ignored is None or scores.shape != true.shape or target.positive != 1:
        return None
    truths = true.astype(_DOUBLE) if true.dtype in _CONVERTED else true
    if scores.dtype not in _KEYS or truths.dtype not in _READ:
        return None

    keys = np.empty(samples, _KEYS[scores.dtype])
    lower, upper = divmod(pack_halves(truths.ravel(), scores.ravel(), ignored, keys), RADIX)
    n = lower + upper
    if not n or (ignore_true is None and n < samples):
        return None
    run, positives = [], 0
    for size, start, is_upper in (lower, 0, False), (upper, samples - upper, True):
        if size:
            half = keys[start : start + size]
            sort_keys(half)
            pairs, half_positives = divmod(rank_sum(half), RADIX)
            packed = Packed(half, scores.dtype, is_upper)
            run.append(Block(packed, half_positives, size - half_positives, pairs))
            positives += half_positives

    if positives < n:
        target = _having_met(False if true.dtype.kind == "b" else 0, *target)
    skipped = account_of(n, samples - n)
    ordered = OrderedScores(SortedRuns((run,), scores.dtype), positives, skipped)
    result = Roc._make(ordered, target, asked_threads(threads) or _remembered_cores())
    return result if true.ndim == 1 else by_pixel(result, arrays.are_images(true))


@functools.lru_cache(8, typed=True)  # by field, since True and 1 are different labels
def _having_met(negative: bool | int, *target_fields: Any) -> Target:
    return Target(*target_fields).meeting([negative], "y_true")
