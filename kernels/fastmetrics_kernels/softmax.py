"""Read each row of logits once from memory: its first largest, and its true class's rank and loss.

Numba has no floats of 16 bits, so bfloat16 arrives as int16, and float16 as uint16.
"""

import math
from typing import Any

import numpy as np

from .choosing import first_largest
from .jit import CACHE_LINE, Array, Out, helper, kernel, on_stack, prefetch
from .summing import two_sum

_LANES = 128
"""Sums that run side by side, so that the loop vectorises although no sum may be reordered."""

_ROUNDS = 8  # about the terms that a lane adds in float32, before their sum is added in float64
_LEAST = np.float32(-88)  # whose power of two has the bits of 0
_LOG2_E = np.float32(1 / math.log(2))
_LN2_HIGH = np.float32(355 / 512)  # so short that its multiples are exact
_LN2_LOW = np.float32(math.log(2) - 355 / 512)
_ROUNDER = np.float32(1.5 * 2**23 + 127)  # leaves a rounded and biased exponent in the low bits
_C1, _C2, _C3, _C4, _C5 = map(
    np.float32, (0.99999953, 0.499991388, 0.16668118, 0.0418990335, 0.00826144123)
)
"""1 + C1·x + ... + C5·x⁵ is within 1.1e-7 of exp(x) up to ±ln(2) / 2."""
_HALF_SCALE = np.float32(2.0**112)  # the exponents of float16 and float32 differ in bias by 112


@helper
def _value(stored: Any) -> Any:
    if isinstance(stored, np.int16):
        return np.uint32(np.uint32(stored) << np.uint32(16)).view(np.float32)
    if isinstance(stored, np.uint16):
        digits = np.uint32(np.uint32(stored & np.uint16(0x7FFF)) << np.uint32(13))
        size = digits.view(np.float32) * _HALF_SCALE
        size = np.float32(np.inf) if size >= np.float32(65536) else size
        return -size if stored >= np.uint16(0x8000) else size
    return stored


@helper
def _exp(x: Any) -> Any:
    """Of a number that is at most 0. That of a float32 is made of operations that vectorise."""
    if isinstance(x, np.float64):
        return math.exp(x)
    held = x if x > _LEAST else _LEAST
    rounded = np.float32(held * _LOG2_E + _ROUNDER)
    doublings = rounded - _ROUNDER
    rest = (held - doublings * _LN2_HIGH) - doublings * _LN2_LOW
    series = ((((_C5 * rest + _C4) * rest + _C3) * rest + _C2) * rest + _C1) * rest
    power = np.uint32(rounded.view(np.uint32) << np.uint32(23)).view(np.float32)
    return (series + np.float32(1)) * power


@helper
def _add_exponentials(
    logits: Array, top: Any, rival: Any, wins_ties: bool, ahead: int, latest: Out, sums: Out
) -> int:
    """Add each exp(logit - top) to a lane, and count the logits that beat `rival`.

    Terms go to `latest` first, which is emptied into `sums` before it loses digits. The memory that
    lies `ahead` bytes on is fetched meanwhile.
    """
    width, winners = logits.itemsize, np.int32(0)
    for start in range(0, logits.size, _LANES):
        block = logits[start : start + _LANES]
        for offset in range(0, block.size * width, CACHE_LINE):
            prefetch(int(np.int64(block.ctypes.data) + ahead + offset))
        for i in range(block.size):
            logit = _value(block[i])
            winners = np.int32(winners + np.int32(logit >= rival if wins_ties else logit > rival))
            latest[i] += _exp(logit - top)
        if (start // _LANES + 1) % _ROUNDS == 0:
            for i in range(_LANES):
                sums[i] += latest[i]
                latest[i] = 0
    return int(winners)


@helper
def _fold(sums: Out) -> float:
    """The total of some sums, which are added half onto half, since a chain would not vectorise."""
    size = sums.size
    while size > 1:
        half = size // 2
        upper = sums[size - half : size]
        for i in range(half):
            sums[i] += upper[i]
        size -= half
    return float(sums[0])


@kernel
def read_rows(
    logits: Array, bits: Array, infinity: int, true: Array, positions: Out, ranks: Out, losses: Out
) -> None:
    """Write each row's first largest, the classes that come before its true one, and its loss.

    `bits` and `infinity` are the logits as `choosing` takes them. A row whose largest is infinite
    gets a loss of NaN. One that holds NaN, or whose `true` is none of its positions, gets 0.
    """
    classes, sums = logits.shape[1], on_stack(_LANES, np.float64)
    latest = on_stack(_LANES, type(_value(logits.dtype.type(0))))
    lanes, ahead = min(classes, _LANES), classes * logits.itemsize
    for row in range(logits.shape[0]):
        sample, target = logits[row], true[row]
        positions[row] = best = first_largest(bits[row], classes, infinity)
        ranks[row], losses[row] = 0, 0.0
        if best == classes or not 0 <= target < classes:
            continue
        top, rival = _value(sample[best]), _value(sample[target])
        if np.isinf(top):
            losses[row] = np.nan
            continue
        for i in range(lanes):
            sums[i] = latest[i] = 0
        # The largest's own term of 1 stays out, so that a small loss keeps its digits.
        rank = int(target != best)
        for start, stop in (0, best), (best + 1, classes):
            cut = min(max(target, start), stop)
            rank += _add_exponentials(sample[start:cut], top, rival, True, ahead, latest, sums)
            rank += _add_exponentials(sample[cut:stop], top, rival, False, ahead, latest, sums)
        ranks[row] = rank
        for i in range(lanes):
            sums[i] += latest[i]
        losses[row] = math.log1p(_fold(sums[:lanes])) + (np.float64(top) - np.float64(rival))


@kernel
def add_terms(codes: Array, terms: Array, sums: Out) -> None:
    """Add each column of `terms` to its code's column of `sums`, which holds zeros.

    The second half of the rows of `sums` gets what the first lost by rounding. `terms` may be such
    sums themselves, or have only the first half.
    """
    half = sums.shape[0] // 2
    for row in range(terms.shape[0]):
        totals, errors = sums[row % half], sums[half + row % half]
        for i in range(codes.size):
            totals[codes[i]], error = two_sum(totals[codes[i]], terms[row, i])
            errors[codes[i]] += error
    for row in range(half):
        for i in range(sums.shape[1]):
            if np.isfinite(sums[row, i]):
                sums[row, i], sums[half + row, i] = two_sum(sums[row, i], sums[half + row, i])
            else:
                sums[half + row, i] = 0
