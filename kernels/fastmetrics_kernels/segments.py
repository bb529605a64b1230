"""Sweep many groups at once. Each is a segment of the arrays, and `ends` says where it stops."""

import numpy as np

from .jit import Array, Out, helper, kernel
from .summing import two_sum
from .vectors import TILE_NEGATIVES, TILE_POSITIVES, count_tile

ABSENT, PRESENT, EXCLUDED, FIRST_LABEL = range(4)
"""A cell is a group, a truth and a prediction, the last two in so many `bits` each. These stand on
a side in place of a label."""


@kernel
def sum_segments(values: Array, ends: Array, sums: Out) -> None:
    """Write each segment's sum, so precise that the order of terms does not show."""
    start = 0
    for group in range(ends.size):
        total = errors = 0.0
        for i in range(start, ends[group]):
            total, error = two_sum(total, values[np.uint64(i)])
            errors += error
        sums[group], start = total + errors, ends[group]


@kernel
def compare_pairs(scores: Array, edges: Array, pairs: Out) -> None:
    """Write twice the pairs that each group's positives win, by comparing them all. A tie is half.

    `edges` bounds each group's negatives and positives. `scores` has TILE_NEGATIVES more to spare.
    """
    for group in range(pairs.size):
        negative, middle, end = edges[2 * group], edges[2 * group + 1], edges[2 * group + 2]
        wins = 0
        while True:  # most groups are one tile, so a test for an empty class would only mispredict
            positive = middle
            while True:
                wins += count_tile(scores, negative, middle, positive, end)
                positive += TILE_POSITIVES
                if positive >= end:
                    break
            negative += TILE_NEGATIVES
            if negative >= middle:
                break
        pairs[group] = wins


@kernel
def count_pairs(packed: Array, weights: Array | None, ends: Array, totals: Out) -> None:
    """Write the weight of each group's positives, negatives, and twice the pairs that are won.

    Keys ascend within a group, with the label in their lowest bit. A tie is half a pair.
    """
    start = 0
    for group in range(ends.size):
        previous = packed[start] if start < ends[group] else np.uint64(0)
        positives = below = tied_positives = tied_negatives = pairs = _weight(weights, 0, False)
        for i in range(start, ends[group]):
            key = packed[np.uint64(i)]
            is_positive, is_tied = key & np.uint64(1) != 0, key ^ previous <= np.uint64(1)
            positive = _weight(weights, i, is_positive)
            negative = _weight(weights, i, not is_positive)
            below += tied_negatives * (not is_tied)
            tied_positives, tied_negatives = tied_positives * is_tied, tied_negatives * is_tied
            pairs += positive * (2 * below + tied_negatives) + negative * tied_positives
            tied_positives, tied_negatives = tied_positives + positive, tied_negatives + negative
            positives, previous = positives + positive, key
        totals[0, group], totals[1, group] = positives, below + tied_negatives
        totals[2, group], start = pairs, ends[group]


@helper
def _weight(weights: Array | None, i: int, counts: bool) -> float:
    if weights is None:
        return int(np.int64(counts))
    return float(weights[np.uint64(i)]) if counts else 0.0


@kernel
def walk_curves(
    packed: Array,
    weights: Array | None,
    ends: Array,
    totals: Array,
    lower_is_positive: bool,
    sums: Out,
) -> None:
    """Write each group's sum of precisions, its widest gap, and the positives in its first half.

    `totals` has a row of positives and one of negatives. The gap is |TPR - FPR| times both.
    """
    start = 0
    for group in range(ends.size):
        p, n, size = totals[0, group], totals[1, group], ends[group] - start
        half = (p + n) / 2
        first, step = (start, 1) if lower_is_positive else (ends[group] - 1, -1)
        tp = fp = tp_before = flagged_before = precisions = gap = captured = 0.0
        for passed in range(size):
            i = first + step * passed
            is_positive = packed[i] & np.uint64(1) != 0
            tp, fp = (
                tp + _weight(weights, i, is_positive),
                fp + _weight(weights, i, not is_positive),
            )
            if passed + 1 < size and packed[i] ^ packed[i + step] <= np.uint64(1):
                continue
            if tp > tp_before:
                precisions += (tp - tp_before) * (tp / (tp + fp))
            if flagged_before < half <= tp + fp:
                slope = (tp - tp_before) / (tp + fp - flagged_before)
                captured = tp if half == tp + fp else slope * (half - flagged_before) + tp_before
            gap, tp_before, flagged_before = max(gap, abs(tp * n - fp * p)), tp, tp + fp
        sums[0, group], sums[1, group], sums[2, group] = precisions, gap, captured
        start = ends[group]


@kernel
def tally_classes(
    cells: Array,
    bits: int,
    masses: Array,
    ends: Array,
    row_of: Out,
    labels: Out,
    counts: Out,
    rows: Out,
) -> None:
    """Make a row for each class of each group: its label, and its TP, FP, FN and TN in `counts`.

    `rows` gets where each group's rows end. `row_of` has -1 for each label, and is room to work in.
    """
    start = row = 0
    side = (1 << bits) - 1
    for group in range(ends.size):
        first, total = row, 0.0
        for i in range(start, ends[group]):
            cell, mass = cells[np.uint64(i)], masses[np.uint64(i)]
            true, pred = np.uint64(cell >> bits & side), np.uint64(cell & side)
            if true < FIRST_LABEL:
                continue
            # New classes come at random, so rows are chosen by arithmetic rather than by branches.
            true_row, pred_row, is_right = row_of[true], row_of[pred], true == pred
            for spare in np.uint64(row), np.uint64(row + 1):
                counts[0, spare] = counts[1, spare] = counts[2, spare] = 0
            true_row, row = max(true_row, row * (true_row < first)), row + (true_row < first)
            is_new = (pred_row < first) & (not is_right)
            pred_row, row = max(pred_row, row * is_new, true_row * is_right), row + is_new
            row_of[true], row_of[pred] = true_row, pred_row
            labels[np.uint64(true_row)] = np.int64(true) - FIRST_LABEL
            labels[np.uint64(pred_row)] = np.int64(pred) - FIRST_LABEL
            counts[np.uint64(2 - 2 * is_right), np.uint64(true_row)] += mass
            counts[1, np.uint64(pred_row)] += mass * (not is_right)
            total += mass
        if isinstance(masses.dtype.type(0), float):
            _add_true_negatives(counts, first, row)
        else:
            for i in range(first, row):
                at = np.uint64(i)
                counts[3, at] = total - counts[0, at] - counts[1, at] - counts[2, at]
        rows[group], start = row, ends[group]


@helper
def _add_true_negatives(counts: Out, first: int, stop: int) -> None:
    """From sums of the other classes, since taking one from a total of weights loses small ones."""
    true = pred = 0.0
    for row in range(first, stop):
        counts[3, row], counts[4, row] = true, pred
        true, pred = true + counts[0, row] + counts[2, row], pred + counts[0, row] + counts[1, row]
    true = pred = 0.0
    for row in range(stop - 1, first - 1, -1):
        other_true, other_pred = counts[3, row] + true, counts[4, row] + pred
        if other_true < other_pred:  # the smaller sum has the smaller rounding error
            counts[3, row] = max(other_true - counts[1, row], 0.0)
        else:
            counts[3, row] = max(other_pred - counts[2, row], 0.0)
        true, pred = true + counts[0, row] + counts[2, row], pred + counts[0, row] + counts[1, row]


@kernel
def make_cells(
    groups: Array | None,
    true: Array,
    true_numbers: Array,
    pred: Array,
    pred_numbers: Array,
    bits: int,
    cells: Out,
) -> None:
    """Write cells from each side's codes, of which 0 is no value, and the number of each code."""
    for i in range(cells.size):
        row, column = true_numbers[np.uint64(true[i])], pred_numbers[np.uint64(pred[i])]
        if not (true[i] and pred[i]):
            row, column = PRESENT if true[i] else ABSENT, PRESENT if pred[i] else ABSENT
        group = 0 if groups is None else np.int64(groups[i])
        cells[i] = (group << bits | row) << bits | column


@kernel
def renumber_cells(
    cells: Array, bits: int, groups: Array | None, true: Array, pred: Array, new: Out
) -> None:
    """Write each cell anew, given the new number of each group, and of each side's values."""
    side = (1 << bits) - 1
    for i in range(cells.size):
        group = cells[i] >> 2 * bits
        group = group if groups is None else np.int64(groups[group])
        row, column = true[np.uint64(cells[i] >> bits & side)], pred[np.uint64(cells[i] & side)]
        new[i] = (group << bits | row) << bits | column


@kernel
def close_up(cells: Array, bits: int, new: Out, groups: Out) -> int:
    """Number the groups of ascending cells from 0, and list what they were. Returns how many."""
    number, previous, shift = -1, -1, 2 * bits
    for i in range(cells.size):
        cell = cells[i]
        number += cell >> shift != previous
        groups[np.uint64(number)] = previous = cell >> shift
        new[i] = number << shift | cell & (1 << shift) - 1
    return number + 1


@kernel
def find_ends(cells: Array, bits: int, ends: Out) -> None:
    """Write where the ascending cells of each group end. `ends` holds zeros."""
    for i in range(cells.size):
        ends[np.uint64(cells[i] >> 2 * bits)] = i + 1
    for group in range(1, ends.size):
        ends[group] = max(ends[group], ends[group - 1])
