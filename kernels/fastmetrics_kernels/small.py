"""Check and reduce a small batch in one call, since each call costs as much as 2,000 samples.

A kernel returns two numbers as the digits of one integer in base `RADIX`, the first highest.
It returns 0 for a batch that it does not take. Samples whose truth is `ignored` are left out.
"""

import numpy as np

from .jit import Array, Out, helper, kernel, on_stack
from .ordering import key_of
from .sweeping import _rank_sum

RADIX = 1 << 20
"""More than the samples of any small batch."""

TABLE_BITS = 6  # of the labels that are counted in a table
TABLE_CELLS = 1 << 2 * TABLE_BITS
UNDECLARED = 1 << 12  # labels that were not declared lie below this
HEAD = 2
BLOCK = 512


@kernel
def count_pairs(true: Array, pred: Array, ignored: int, classes: int, out: Out) -> int:
    """Write rows, columns and counts in three rows of `out`. Returns how many cells and labels.

    The fourth row gets the number of samples, the trace and, unless there are `classes` from 0 up,
    the labels that occur. After its `HEAD`, it has room for twice the samples or for `TABLE_CELLS`.
    """
    cells = _count_in_table(true, pred, ignored, out)
    if cells < 0:
        if true.size > out.shape[1]:
            return 0
        cells = _list_pairs(true, pred, ignored, out)
    highest, samples, trace = np.uint64(0), 0, 0
    for i in range(cells):
        highest = max(highest, np.uint64(out[0, i]), np.uint64(out[1, i]))  # negatives wrap
        samples += out[2, i]
        trace += out[2, i] * (out[0, i] == out[1, i])
    if highest >= np.uint64(classes or UNDECLARED):
        return 0
    labels = 0 if classes else _number_labels(cells, int(np.int64(highest)), out)
    out[3, 0], out[3, 1] = samples, trace
    return cells * RADIX + labels


@helper
def _count_in_table(true: Array, pred: Array, ignored: int, out: Out) -> int:
    """Write the occupied cells, and return how many. -1 if a table would be too large."""
    table, block = on_stack(2 * TABLE_CELLS + 2, np.uint32), on_stack(BLOCK, np.uint32)
    width = 0
    # Starting again with a wider table is rare after the first block, and saves a pass.
    while True:
        needed = _tally(true, pred, ignored, width, block, table)
        if needed == width:
            break
        width = needed
        if width > TABLE_BITS or 1 << 2 * width > 4 * true.size:
            return -1
    cells = 0
    for cell in range(1 << 2 * width):
        count = table[2 * cell] + table[2 * cell + 1]
        if count:
            out[0, cells], out[1, cells] = cell >> width, cell & (1 << width) - 1
            out[2, cells] = count
            cells += 1
    return cells


@helper
def _tally(true: Array, pred: Array, ignored: int, width: int, block: Out, table: Out) -> int:
    """Count labels of `width` bits, up to any wider one. Returns the width that they need.

    Each cell has two counters, so that equal neighbours do not wait for each other.
    """
    shift, spare = np.uint64(width), np.uint64(1 << 2 * width)
    for i in range((2 << 2 * width) + 2):
        table[i] = 0
    for start in range(0, true.size, BLOCK):
        truths, predictions = true[start : start + BLOCK], pred[start : start + BLOCK]
        bits = np.uint64(0)
        for i in range(truths.size):
            row, column = np.uint64(truths[i]), np.uint64(predictions[i])
            is_kept = truths[i] != ignored
            bits |= row | column if is_kept else np.uint64(0)
            cell = row << shift | column if is_kept else spare
            block[i] = cell << np.uint64(1)
        if bits >> shift:
            while width < 64 and bits >> np.uint64(width):
                width += 1
            break
        for i in range(truths.size // 4):
            a, b, c, d = block[4 * i], block[4 * i + 1], block[4 * i + 2], block[4 * i + 3]
            table[a] += 1
            table[b + np.uint64(1)] += 1
            table[c] += 1
            table[d + np.uint64(1)] += 1
        for i in range(truths.size // 4 * 4, truths.size):
            table[block[i]] += 1
    return width


@helper
def _list_pairs(true: Array, pred: Array, ignored: int, out: Out) -> int:
    """Write each sample as a cell of its own, and return how many."""
    cells = np.uint64(0)
    for i in range(true.size):
        out[0, cells], out[1, cells], out[2, cells] = true[i], pred[i], 1
        cells += np.uint64(true[i] != ignored)
    return int(np.int64(cells))


@helper
def _number_labels(cells: int, highest: int, out: Out) -> int:
    """Write the labels that occur, put their positions in the cells, and return how many."""
    places = on_stack(UNDECLARED, np.uint16)
    for label in range(highest + 1):
        places[label] = 0
    for i in range(cells):
        places[np.uint64(out[0, i])] = places[np.uint64(out[1, i])] = 1
    labels = 0
    for label in range(highest + 1):
        if places[label]:
            out[3, HEAD + labels], places[label] = label, labels
            labels += 1
    for i in range(cells if labels <= highest else 0):
        out[0, i], out[1, i] = places[np.uint64(out[0, i])], places[np.uint64(out[1, i])]
    return labels


@kernel
def pack_halves(true: Array, scores: Array, ignored: int, packed: Out) -> int:
    """Write the keys of floats, each with its label of 0 or 1, from both ends of `packed`.

    Returns how many scores are below zero, which stand at the front, and how many are not.
    """
    key_type = packed.dtype.type
    top, bits = key_type(np.iinfo(key_type).bits - 1), scores.view(key_type)
    is_unusual = needs_moving = False
    for i in range(scores.size):
        is_unusual |= (true[i] != 0) & (true[i] != 1) & (true[i] != ignored)
        is_unusual |= scores[i] != scores[i]
        needs_moving |= (scores[i] < 0) | (true[i] == ignored)
        packed[i] = key_type(bits[i] << key_type(1)) | key_type(true[i] == 1)
    if is_unusual:
        return 0
    if not needs_moving:
        return scores.size
    front, back = np.uint64(0), np.uint64(scores.size)
    for i in range(scores.size):
        key = key_of(bits[i], key_type(key_type(1) << top), True, top)
        is_kept, is_upper = np.uint64(true[i] != ignored), np.uint64(key >> top)
        # The sign comes at random, so write to both ends rather than branch.
        labelled = key_type(key << key_type(1)) | key_type(true[i] == 1)
        packed[front] = packed[back - np.uint64(1)] = labelled
        front += is_kept & ~is_upper
        back -= is_kept & is_upper
    return int(np.int64(front)) * RADIX + scores.size - int(np.int64(back))


@kernel
def rank_sum(packed: Array) -> int:
    """Twice the pairs that a positive wins among sorted keys, and how many are positives."""
    positives, pairs = _rank_sum(packed)
    return int(pairs * RADIX + positives)
