"""Count pairs of class labels that lie in windows, in one pass over memory.

Row and column 0 of a table take the samples without a value, and the window's labels follow. Each
kernel stops before the first block that holds a label outside its window, and returns how many
pairs it added to the table.
"""

import numpy as np

from .jit import CACHE_LINE, Array, Out, helper, kernel, on_stack, prefetch
from .summing import add_block
from .windows import Bounds, bounds, place

BLOCK = 4096  # bytes of a side that the first-level cache holds while the block before is counted
WIDE_BLOCK = 512  # samples
CACHE = 1 << 18  # bytes of a table that stays near the core
RUN = 32  # cells that are tested together for being all the same
TWIN = (1 << 16) + 16  # from a cell's first counter to its second, in another cache set
MAX_NARROW = 256  # codes

Side = tuple[Array, Array | None, Bounds]


@kernel
def count_binary(true: Array, pred: Array, table: Out) -> int:
    """Count bytes of 0 and 1, which need only sums."""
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
        table[1, 1] += a.size - np.int64(in_true) - np.int64(in_pred) + np.int64(in_both)
        table[2, 1] += in_true - in_both
        table[1, 2] += in_pred - in_both
        table[2, 2] += in_both
        done += a.size
    return done


@kernel
def count_narrow(
    true: Array,
    true_nodata: Array | None,
    true_keep: Array | None,
    true_window: Array,
    pred: Array,
    pred_nodata: Array | None,
    pred_keep: Array | None,
    pred_window: Array,
    counters: Out,
    table: Out,
) -> int:
    """Count fewer than 2**32 pairs whose codes fit a byte. `counters` is 2 * TWIN zeros."""
    # With codes of four bits, one increment can stand for two samples, and they are the slow part.
    fold = max(table.shape) <= 16
    block = BLOCK // max(true.itemsize, pred.itemsize)
    cells = on_stack(block, np.uint16)
    true_bounds = bounds(true, true_nodata, true_window)
    pred_bounds = bounds(pred, pred_nodata, pred_window)
    true_lane, pred_lane = true_window.dtype.type, pred_window.dtype.type
    done = 0
    while done < true.size:
        size = min(block, true.size - done)
        true_strays, pred_strays = true_lane(0), pred_lane(0)
        for i in range(size):
            at = np.uint64(done + i)  # unsigned indices skip the test for wraparound
            row, no_row, true_stray = place(true, true_keep, at, true_bounds)
            column, no_column, pred_stray = place(pred, pred_keep, at, pred_bounds)
            row = true_lane(true_lane(row + true_lane(1)) & ~no_row)
            column = pred_lane(pred_lane(column + pred_lane(1)) & ~no_column)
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
        _increment(cells, size, counters, true[done : done + block], pred[done : done + block])
    _unpack(counters, fold, table)
    return done


@helper
def _increment(cells: Array, size: int, counters: Out, next_true: Array, next_pred: Array) -> None:
    words = cells.view(np.uint64)
    true_step, pred_step = next_true.nbytes // size, next_pred.nbytes // size
    for start in range(0, size, RUN):
        # Memory is idle during increments, so have it fetch the next block meanwhile.
        for offset in range(0, RUN * true_step, CACHE_LINE):
            prefetch(next_true.ctypes.data + start * true_step + offset)
        for offset in range(0, RUN * pred_step, CACHE_LINE):
            prefetch(next_pred.ctypes.data + start * pred_step + offset)
        # Increments of one cell wait on each other, and maps are made of long runs.
        first = cells[np.uint64(start)]
        repeated = np.uint64(first) * np.uint64(0x0001000100010001)
        differ = np.uint64(0)
        for i in range(RUN // 4):
            differ |= words[np.uint64(start // 4 + i)] ^ repeated
        if differ:
            for i in range(RUN // 4):
                four = words[np.uint64(start // 4 + i)]  # a read waits for the writes before it
                for j in range(4):  # two counters take turns, which halves the wait in a short run
                    cell = four >> np.uint64(16 * j) & np.uint64(0xFFFF)
                    counters[cell + np.uint64(j % 2 * TWIN)] += 1
        else:
            counters[first] += RUN


@helper
def _unpack(counters: Array, folded: bool, table: Out) -> None:
    height, width = table.shape
    for row in range(height):
        for column in range(width):
            cell = (row << 8) | column
            if not folded:
                table[row, column] += counters[cell] + counters[cell + TWIN]
                continue
            for other_row in range(height):
                for other_column in range(width):
                    pair = (cell << 4) | (other_row << 8) | other_column
                    count = counters[pair] + counters[pair + TWIN]
                    table[row, column] += count
                    table[other_row, other_column] += count


@kernel
def count_wide(
    true: Array,
    true_nodata: Array | None,
    true_keep: Array | None,
    true_window: Array,
    pred: Array,
    pred_nodata: Array | None,
    pred_keep: Array | None,
    pred_window: Array,
    weights: Array | None,
    sums: Out | None,
    counts: Out,
) -> int:
    """Count into any table, given flat, with any weights. It also stops before an unfit weight."""
    cells = on_stack(WIDE_BLOCK, np.uint32)
    rows = true, true_keep, bounds(true, true_nodata, true_window)
    columns = pred, pred_keep, bounds(pred, pred_nodata, pred_window)
    done = 0
    while done < true.size:
        block = cells[: true.size - done]
        fit = _number(rows, columns, done, block)
        for i in range(block.size if counts.nbytes > CACHE else 0):
            prefetch(counts.ctypes.data + int(block[i]) * 8)
            prefetch(true.ctypes.data + (done + WIDE_BLOCK + i) * true.itemsize)
            prefetch(pred.ctypes.data + (done + WIDE_BLOCK + i) * pred.itemsize)
        if not (fit and add_block(block, weights, done, counts, sums)):
            break
        done += block.size
    return done


@kernel
def number_cells(
    true: Array,
    true_nodata: Array | None,
    true_keep: Array | None,
    true_window: Array,
    pred: Array,
    pred_nodata: Array | None,
    pred_keep: Array | None,
    pred_window: Array,
    cells: Out,
) -> int:
    """For too few pairs to fill a table: write each one's cell. It is all of them, or none."""
    rows = true, true_keep, bounds(true, true_nodata, true_window)
    columns = pred, pred_keep, bounds(pred, pred_nodata, pred_window)
    return cells.size if _number(rows, columns, 0, cells) else 0


@helper
def _number(rows: Side, columns: Side, start: int, cells: Out) -> bool:
    """Write the cells of the samples from `start` on. Returns whether all lie in the windows."""
    true, true_keep, true_bounds = rows
    pred, pred_keep, pred_bounds = columns
    true_lane, pred_lane = type(true_bounds[3]), type(pred_bounds[3])
    width, one = np.uint32(pred_bounds[3]) + np.uint32(2), np.uint32(1)
    true_strays, pred_strays = true_lane(0), pred_lane(0)
    for i in range(cells.size):
        at = np.uint64(start + i)
        row, no_row, true_stray = place(true, true_keep, at, true_bounds)
        column, no_column, pred_stray = place(pred, pred_keep, at, pred_bounds)
        row_code = np.uint32(0) if no_row else np.uint32(np.uint32(row) + one)
        column_code = np.uint32(0) if no_column else np.uint32(np.uint32(column) + one)
        cells[i] = row_code * np.uint32(width) + column_code
        true_strays = true_lane(true_strays | true_stray)
        pred_strays = pred_lane(pred_strays | pred_stray)
    return not (true_strays or pred_strays)


@kernel
def split_cells(cells: Array, width: int, counts: Out, sides: Out, used: Out) -> int:
    """Split cells into rows and columns, but for those that lack a value. Returns how many.

    The two rows of `sides` get them as positions among the labels that occur. The first two of
    `used`, zeros at first, get how many such labels each side has, and then their codes less 1. Its
    third gets the samples that lack a truth, a prediction, and both, and its fourth is room to
    work in. `counts` closes up too.
    """
    occupied, inverse = 0, 1 / width
    for i in range(cells.size):
        row = np.int64((cells[i] + 0.5) * inverse)  # exact, and faster than dividing integers
        column = np.int64(cells[i]) - row * width
        if row and column:
            sides[0, occupied], sides[1, occupied], counts[occupied] = row, column, counts[i]
            used[0, row] = used[1, column] = 1
            occupied += 1
        else:
            used[2, 1 if row else 0 if column else 2] += counts[i]
    for side in range(2):
        position = used[3]
        for code in range(1, used.shape[1]):
            if used[side, code]:
                position[code] = used[side, 0]
                used[side, 0] += 1
                used[side, used[side, 0]] = code - 1
        for i in range(occupied):
            sides[side, i] = position[np.uint32(sides[side, i])]
    return occupied
