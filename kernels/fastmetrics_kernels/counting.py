"""Count pairs of class labels that lie close together, in one pass over memory."""

from typing import Any

import numpy as np

from .jit import Array, Out, helper, kernel, prefetch

BLOCK = 4096  # bytes of a side that the first-level cache holds while the block before is counted
RUN = 32  # cells that are tested together for being all the same
TWIN = (1 << 16) + 16  # from a cell's first counter to its second, in another cache set
MAX_SPAN = 254  # a label's code is one byte, and code 0 is taken


@kernel
def count_binary(true: Array, pred: Array, table: Out) -> int:
    """Fill rows and columns 1 and 2 of `table` from bytes of 0 and 1.

    Returns how many pairs were counted: it stops before a block that holds any other value.
    """
    block = 1 << 15  # so that the sums fit 16-bit vector lanes
    done = 0
    while done < true.size:
        a, b = true[done : done + block], pred[done : done + block]
        bits = np.uint8(0)
        in_true = in_pred = in_both = np.uint16(0)
        for i in range(a.size):
            bits = np.uint8(bits | a[i] | b[i])
            in_true = np.uint16(in_true + a[i])
            in_pred = np.uint16(in_pred + b[i])
            in_both = np.uint16(in_both + (a[i] & b[i]))
        if bits > 1:
            break
        table[2, 1] += in_true - in_both
        table[1, 2] += in_pred - in_both
        table[2, 2] += in_both
        done += a.size
    table[1, 1] = done - table[1, 2] - table[2, 1] - table[2, 2]
    return done


@kernel
def count_window(
    true: Array,
    true_window: Array,
    true_has_nodata: Any,
    true_keep: Array | None,
    pred: Array,
    pred_window: Array,
    pred_has_nodata: Any,
    pred_keep: Array | None,
    table: Out,
) -> int:
    """Add fewer than 2**32 pairs to `table`. Returns how many were counted.

    A window is (first label, last label less first, nodata). `has_nodata` is unsigned and as wide
    as a value, with every bit set if nodata applies. Row and column 0 take the samples without a
    value, and the window's labels follow. Stops before the first block that holds a label outside
    its window.
    """
    # With codes of four bits, one increment can stand for two samples, and they are the slow part.
    fold = max(table.shape) <= 16
    counts = np.zeros(2 * TWIN, np.uint32)
    block = BLOCK // max(true.itemsize, pred.itemsize)
    cells = np.empty(block, np.uint16)
    true_bounds = true_window[0], true_window[1], true_window[2]
    pred_bounds = pred_window[0], pred_window[1], pred_window[2]
    true_lane, pred_lane = type(true_has_nodata), type(pred_has_nodata)
    done = 0
    while done < true.size:
        size = min(block, true.size - done)
        true_strays, pred_strays = true_lane(0), pred_lane(0)
        for i in range(size):
            at = np.uint64(done + i)  # unsigned indices skip the test for wraparound
            row, true_stray = _encode(true, true_keep, at, true_bounds, true_has_nodata)
            column, pred_stray = _encode(pred, pred_keep, at, pred_bounds, pred_has_nodata)
            cells[i] = (row << np.uint8(8)) + column
            true_strays = true_lane(true_strays | true_stray)
            pred_strays = pred_lane(pred_strays | pred_stray)
        if true_strays or pred_strays:
            break
        done += size
        if size < block:
            for i in range(size):
                table[cells[i] >> 8, cells[i] & 255] += 1
            break
        if fold:
            size //= 2
            first_half, second_half = cells[:size], cells[size:]
            for i in range(size):
                first_half[i] |= second_half[i] << 4
        _increment(cells, size, counts, true[done : done + block], pred[done : done + block])
    _unpack(counts, fold, table)
    return done


@helper
def _encode(
    values: Array, keep: Array | None, at: np.uint64, window: tuple[Any, Any, Any], has_nodata: Any
) -> tuple[Any, Any]:
    """A value's code (1 + its place in the window, or 0 for no value), and whether it strays."""
    # Every vector lane stays as wide as the values: without AVX-512, changing a width is slow.
    own, lane = values.dtype.type, type(has_nodata)
    first, span, nodata = window
    value = values[at]
    absent = lane(lane(-lane(value == nodata)) & has_nodata | lane(-lane(np.isnan(value))))
    if keep is not None:
        absent = lane(absent | lane(-lane(keep[at] == 0)))
    offset = own(value - first)
    if isinstance(value, (np.float32, np.float64)):
        offset = offset if offset > own(0) else own(0)  # clipped so that NaN converts too
        place = lane(np.int32(offset if offset < span else span))
        strays = own(np.int32(place)) + first != value
    else:
        place, strays = lane(offset), offset > span
    return lane(lane(place + lane(1)) & ~absent), lane(lane(strays) & ~absent)


@helper
def _increment(cells: Array, size: int, counts: Out, next_true: Array, next_pred: Array) -> None:
    words = cells.view(np.uint64)
    true_step, pred_step = next_true.nbytes // size, next_pred.nbytes // size
    for start in range(0, size, RUN):
        # Memory is idle during increments, so have it fetch the next block meanwhile.
        for offset in range(0, RUN * true_step, 64):
            prefetch(next_true.ctypes.data + start * true_step + offset)
        for offset in range(0, RUN * pred_step, 64):
            prefetch(next_pred.ctypes.data + start * pred_step + offset)
        # Increments of one cell wait on each other, and maps are made of long runs.
        first = cells[np.uint64(start)]
        repeated = np.uint64(first) * np.uint64(0x0001000100010001)
        differ = np.uint64(0)
        for i in range(RUN // 4):
            differ |= words[np.uint64(start // 4 + i)] ^ repeated
        if differ:
            for i in range(RUN):  # two counters take turns, which halves the wait in a short run
                counts[np.uint64(cells[np.uint64(start + i)] + i % 2 * TWIN)] += 1
        else:
            counts[first] += RUN


@helper
def _unpack(counts: Array, folded: bool, table: Out) -> None:
    height, width = table.shape
    for row in range(height):
        for column in range(width):
            cell = (row << 8) | column
            if not folded:
                table[row, column] += counts[cell] + counts[cell + TWIN]
                continue
            for other_row in range(height):
                for other_column in range(width):
                    pair = (cell << 4) | (other_row << 8) | other_column
                    count = counts[pair] + counts[pair + TWIN]
                    table[row, column] += count
                    table[other_row, other_column] += count
