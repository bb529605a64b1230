"""Find the first largest of each sample's scores, as `np.argmax` does.

Floats arrive as signed integers of the same bits, with the bits of their infinity; whole numbers
arrive with None. So one loop serves float16 and bfloat16, which Numba lacks, and a maximum
vectorises without `fastmath`. A sample that holds NaN gets the number of classes for its position.

Scores lie in a flat array, and the steps say how far apart its classes, rows and samples are.
"""

import numpy as np

from .jit import CACHE_LINE, Array, Out, helper, kernel, on_stack, prefetch

BLOCK = 2048
"""Samples whose best score and class stay in the first cache while the class planes pass."""

_GATHERED_BYTES = 1 << 14  # of a block whose classes interleave: it is read once for each class
_SEGMENT = 128  # scores: enough to repay starting a vector loop, and few enough to fetch at once
_AHEAD = 1024  # bytes


@helper
def _key(scores: Array, score: int, infinity: int | None) -> int:
    """An integer that orders as the score does, with both zeros equal and NaN above all."""
    if infinity is None:
        return score
    lane, top = scores.dtype.type, np.iinfo(scores.dtype).max
    size = lane(score & top)
    signed = lane(-size) if score < 0 else size
    return lane(top) if size > lane(infinity) else signed  # type: ignore[no-any-return]


@helper
def _challenge(
    plane: Array, position: int, infinity: int | None, size: int, best: Out, chosen: Out
) -> None:
    """Maxima in place of branches, which would become masked stores."""
    lane = chosen.dtype.type
    for i in range(size):
        key = _key(plane, plane[i], infinity)
        chosen[i] = max(chosen[i], lane(position) if key > best[i] else lane(0))
        best[i] = max(best[i], key)


@helper
def _settle(
    best: Array, chosen: Array, classes: int, infinity: int | None, size: int, positions: Out
) -> None:
    for i in range(size):
        is_nan = infinity is not None and best[i] == np.iinfo(best.dtype).max
        positions[i] = classes if is_nan else chosen[i]


@kernel
def across_planes(
    scores: Array, infinity: int | None, classes: int, class_step: int, row_step: int, out: Out
) -> None:
    """For rows of samples whose scores of one class lie side by side."""
    best, chosen = on_stack(BLOCK, scores.dtype.type), on_stack(BLOCK, np.uint16)
    width = np.iinfo(scores.dtype).bits // 8
    for row in range(out.shape[0]):
        for start in range(0, out.shape[1], BLOCK):
            size, first = min(BLOCK, out.shape[1] - start), row * row_step + start
            for i in range(size):
                best[i], chosen[i] = np.iinfo(scores.dtype).min, 0
            for position in range(classes):
                plane_start = first + position * class_step
                following = plane_start + class_step if position + 1 < classes else first + BLOCK
                ahead = np.int64(scores.ctypes.data) + following * width
                for part in range(0, size, _SEGMENT):
                    # The processor cannot foresee the jump to the next plane.
                    for offset in range(0, _SEGMENT * width, CACHE_LINE):
                        prefetch(int(ahead + part * width + offset))
                    plane, length = scores[plane_start + part :], min(_SEGMENT, size - part)
                    _challenge(plane, position, infinity, length, best[part:], chosen[part:])
            _settle(best, chosen, classes, infinity, size, out[row, start:])


@kernel
def across_gathered(
    scores: Array,
    infinity: int | None,
    classes: int,
    class_step: int,
    row_step: int,
    step: int,
    out: Out,
) -> None:
    """For samples that lie `step` apart: each class's scores are first put side by side."""
    best, chosen = on_stack(BLOCK, scores.dtype.type), on_stack(BLOCK, np.uint16)
    plane, width = on_stack(BLOCK, scores.dtype.type), np.iinfo(scores.dtype).bits // 8
    block = min(max(_GATHERED_BYTES // (max(step, 1) * width) // 64, 1) * 64, BLOCK)
    share = min(block * step * width // classes + 1, block * CACHE_LINE)
    for row in range(out.shape[0]):
        for start in range(0, out.shape[1], block):
            size, first = min(block, out.shape[1] - start), row * row_step + start * step
            ahead = np.int64(scores.ctypes.data) + (first + block * step) * width
            for i in range(size):
                best[i], chosen[i] = np.iinfo(scores.dtype).min, 0
            for position in range(classes):
                # Each class fetches some of the next block, or the first would wait for it all.
                for offset in range(0, share, CACHE_LINE):
                    prefetch(int(ahead + position * share + offset))
                plane_start = first + position * class_step
                for i in range(size):
                    plane[i] = scores[np.uint64(plane_start + i * step)]
                _challenge(plane, position, infinity, size, best, chosen)
            _settle(best, chosen, classes, infinity, size, out[row, start:])


@helper
def _highest_key(scores: Array, start: int, size: int, infinity: int | None) -> int:
    best = scores.dtype.type(np.iinfo(scores.dtype).min)
    for i in range(size):
        best = max(best, _key(scores, scores[np.uint64(start + i)], infinity))
    return best  # type: ignore[no-any-return]


@helper
def first_largest(sample: Array, classes: int, infinity: int | None) -> int:
    """Of scores that lie side by side: find the first best segment, then look into it."""
    limits = np.iinfo(sample.dtype)
    width, segment = limits.bits // 8, min(_SEGMENT, classes)
    best, best_start = sample.dtype.type(limits.min), 0
    for start in range(0, classes, _SEGMENT):
        for offset in range(_AHEAD, _AHEAD + segment * width, CACHE_LINE):
            prefetch(int(np.int64(sample.ctypes.data) + start * width + offset))
        whole = min(start, classes - segment)  # the last overlaps, to fill its vectors
        key = _highest_key(sample, whole, segment, infinity)
        best_start = whole if key > best else best_start
        best = max(best, key)
    first = none = np.int32(segment)
    for j in range(segment):
        is_best = _key(sample, sample[np.uint64(best_start + j)], infinity) == best
        first = min(first, np.int32(j) if is_best else none)
    is_nan = infinity is not None and best == limits.max
    return classes if is_nan else best_start + int(first)


@kernel
def along_samples(
    scores: Array, infinity: int | None, classes: int, row_step: int, step: int, out: Out
) -> None:
    """For many classes that lie side by side."""
    for row in range(out.shape[0]):
        for i in range(out.shape[1]):
            out[row, i] = first_largest(scores[row * row_step + i * step :], classes, infinity)
