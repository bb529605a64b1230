"""Sweep sorted keys whose lowest bit is the label, 1 for a positive."""

import numpy as np

from .jit import Array, Out, helper, kernel, on_stack
from .sorting import four
from .summing import two_sum

SHORT_TIE = 12
BLOCK = 512
PLAIN_SUM = 128  # terms that are added plainly, before their sum is added with its rounding error
NARROW_SUM = 1 << 16  # so many positions add up within a lane of 32 bits
EACH_BYTE = np.uint64(0x0101010101010101)
TO_TOP_BYTE = np.uint64(0x0102040810204080)  # a factor that gathers each byte's lowest bit


@kernel
def rank_sums(packed: Array, edges: Array, positives: Out, pairs: Out) -> None:
    """Write each segment's positives, and twice the pairs that a positive wins. A tie is half."""
    for i in range(edges.size - 1):
        positives[i], pairs[i] = _rank_sum(packed[edges[i] : edges[i + 1]])


@helper
def _rank_sum(packed: Array) -> tuple[np.int64, np.int64]:
    key_type = packed.dtype.type
    positives = ranks = np.int64(0)
    for start in range(0, packed.size, NARROW_SUM):
        block, labels, places = packed[start : start + NARROW_SUM], key_type(0), key_type(0)
        for i in range(block.size):
            label = key_type(block[i] & key_type(1))
            labels = key_type(labels + label)
            places = key_type(places + (key_type(i) if label else key_type(0)))
        positives += np.int64(labels)
        ranks += np.int64(places) + np.int64(labels) * start
    # A tie sorts its negatives first, so this counts its pairs in full.
    pairs = ranks - positives * (positives - 1) // 2
    return positives, 2 * pairs - _tied_pairs(packed)


@helper
def _tied_pairs(packed: Array) -> np.int64:
    """The pairs of a positive and a negative with one score."""
    key_type = packed.dtype.type
    tied = np.int64(0)
    # Floats tie in twos and threes, and comparing at a few fixed distances is vectorised.
    for lag in range(1, SHORT_TIE, 4):
        later, near, far = packed[lag:], key_type(0), key_type(0)
        for i in range(later.size - 3):
            partner = key_type(packed[i] ^ key_type(1))
            a, b, c, d = four(later, i)
            near = key_type(near + (a == partner) + (b == partner) + (c == partner))
            far = key_type(far + (d == partner))
        for i in range(max(later.size - 3, 0), later.size):
            for key in later[i:]:
                near = key_type(near + (key == key_type(packed[i] ^ key_type(1))))
        tied += np.int64(near) + np.int64(far)
        if not far:
            return tied
    tied = same_score = same_key = np.int64(0)
    for i in range(packed.size - 1):
        change = packed[i] ^ packed[i + 1]
        same_score = (same_score + 1) & -np.int64(change <= key_type(1))
        same_key = (same_key + 1) & -np.int64(change == key_type(0))
        tied += same_score - same_key
    return tied


@kernel
def weigh_keys(packed: Array, weights: Array, totals: Out) -> None:
    """Write the weight of the positives, of the negatives, and twice that of the pairs won."""
    key_type = packed.dtype.type
    positive, negative = on_stack(PLAIN_SUM, np.float64), on_stack(PLAIN_SUM, np.float64)
    ends_tie, errors = on_stack(PLAIN_SUM, np.float64), on_stack(3, np.float64)
    totals[:] = errors[:] = 0
    below_tie = 0.0
    for start in range(0, packed.size, PLAIN_SUM):
        keys, following = packed[start : start + PLAIN_SUM], packed[start + 1 :]
        block = weights[start : start + PLAIN_SUM]
        for i in range(keys.size):
            positive[i] = weight = np.float64(block[i]) * np.int32(keys[i] & key_type(1))
            negative[i] = block[i] - weight
        ends_tie[keys.size - 1] = 1
        for i in range(min(keys.size, following.size)):
            ends_tie[i] = key_type(keys[i] ^ following[i]) > key_type(1)
        earlier = totals[1] + errors[1]
        positives = negatives = pairs = 0.0
        for i in range(keys.size):
            positives += positive[i]
            negatives += negative[i]
            # A tie sorts its negatives first, so only one of these two terms holds them.
            pairs += positive[i] * (earlier + negatives + below_tie)
            below_tie = max(below_tie, (earlier + negatives) * ends_tie[i])  # without a branch
        for i, term in enumerate((positives, negatives, pairs)):
            totals[i], error = two_sum(totals[i], term)
            errors[i] += error
    for i in range(3):
        totals[i] += errors[i]


@kernel
def count_scores(packed: Array, weights: Array) -> int:
    """How many distinct scores some keys have, or 0 if any key has no weight."""
    key_type, following = packed.dtype.type, packed[1:]
    changes, has_zero = key_type(0), weights[0] == 0
    for i in range(following.size):
        changes = key_type(changes + key_type(key_type(packed[i] ^ following[i]) > key_type(1)))
        has_zero |= weights[i + 1] == 0
    return 0 if has_zero else int(np.int64(changes)) + 1


@kernel
def sum_precisions(packed: Array, lower_is_positive: bool, tp: int, fp: int, parts: Out) -> None:
    """Write the sum of the precision at each positive, in the two parts that `summing.dot` gives.

    `tp` and `fp` are flagged before these keys. A tie is one term, as it is among steps.
    """
    # Counts within these keys have 32 bits, which AVX2 can convert to floats in vectors.
    hits, flagged = on_stack(BLOCK + 1, np.int32), on_stack(BLOCK + 1, np.int32)
    sums, errors = on_stack(BLOCK, np.float64), on_stack(BLOCK, np.float64)
    marks, one = on_stack(BLOCK, np.uint8), np.uint64(1)
    sums[:] = errors[:] = hits[0] = 0
    positives, has_positive = np.int64(0), np.uint64(0)
    for start in range(0, packed.size, BLOCK):
        size, ties = min(BLOCK, packed.size - start), np.uint64(0)
        _mark_ties(packed, lower_is_positive, start, size, marks)
        for first in range(0, size, 64):
            labels, lasts = _mask(marks, first, 0), _mask(marks, first, 1)
            # An addition carries each positive's bit along its tie, to the tie's last key.
            carried = ~lasts + (labels & ~lasts) + has_positive
            has_positive = (~lasts & (labels | ~carried)) >> np.uint64(63)
            wanted = (carried | labels) & lasts
            while wanted:
                so_far = wanted ^ (wanted - one)
                ties += one
                hits[ties] = positives + _count_bits(labels & so_far)
                flagged[ties] = start + first + _count_bits(so_far)
                wanted &= ~so_far
            positives += _count_bits(labels)
        for i in range(np.int64(ties)):
            before, after = np.float64(hits[i]), np.float64(hits[i + 1])
            precision = (tp + after) / (tp + fp + np.float64(flagged[i + 1]))
            sums[i], error = two_sum(sums[i], (after - before) * precision)
            errors[i] += error
        hits[0] = hits[ties]
    parts[:] = 0
    for i in range(min(BLOCK, packed.size)):
        parts[0], error = two_sum(parts[0], sums[i])
        parts[1] += error + errors[i]


@helper
def _mask(marks: Array, first: int, bit: int) -> np.uint64:
    """One bit of each of 64 marks."""
    words, mask = marks.view(np.uint64), np.uint64(0)
    for i in range(8):
        bits = words[np.uint64(first // 8 + i)] >> np.uint64(bit) & EACH_BYTE
        mask |= bits * TO_TOP_BYTE >> np.uint64(56) << np.uint64(8 * i)
    return mask


@helper
def _count_bits(word: np.uint64) -> np.int64:
    """The bits that are set. LLVM knows this way to add them up, and makes it one instruction."""
    twos = word - (word >> np.uint64(1) & np.uint64(0x5555555555555555))
    low_twos = np.uint64(0x3333333333333333)
    fours = (twos & low_twos) + (twos >> np.uint64(2) & low_twos)
    eights = (fours + (fours >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64(eights * EACH_BYTE >> np.uint64(56))


@helper
def _mark_ties(packed: Array, lower_is_positive: bool, start: int, size: int, marks: Out) -> None:
    """Mark keys in flagging order: 1 for a positive, plus 2 for the last of its score."""
    key_type, one = packed.dtype.type, packed.dtype.type(1)
    followed = min(size, packed.size - 1 - start)
    marks[size:] = 0
    if lower_is_positive:
        keys, following = packed[start:], packed[start + 1 :]
        for i in range(followed):
            marks[i] = (keys[i] & one) | key_type(key_type(keys[i] ^ following[i]) > one) << one
    else:
        for i in range(followed):
            at = np.uint64(packed.size - 1 - start - i)
            key, after = packed[at], packed[at - np.uint64(1)]
            marks[i] = (key & one) | key_type(key_type(key ^ after) > one) << one
    if followed < size:
        marks[followed] = (packed[packed.size - 1 if lower_is_positive else 0] & one) + 2


@kernel
def collapse(packed: Array, distinct: Out, positives: Out, negatives: Out) -> int:
    """Write one key and the class counts of each distinct score. Returns how many there are."""
    key_type = packed.dtype.type
    step = np.uint64(0)
    previous = packed[0]
    tied = tied_positives = np.int64(0)
    for i in range(packed.size):
        # Ties come at random, so every sample rewrites its step rather than branch.
        key = packed[i]
        is_new = (key ^ previous) > key_type(1)
        step += np.uint64(is_new)
        carry = np.int64(is_new) - 1
        tied = (tied & carry) + 1
        tied_positives = (tied_positives & carry) + np.int64(key & key_type(1))
        distinct[step], positives[step] = key, tied_positives
        negatives[step] = tied - tied_positives
        previous = key
    return int(step) + 1


@kernel
def sum_steps(
    packed: Array,
    ascending: Array,
    weights: Array | None,
    distinct: Out,
    masses: Out,
    cells: Out | None,
) -> int:
    """Total unsorted keys by score, given the order that sorts them.

    Writes one key of each score, and into two rows its negatives and positives. `cells` gets twice
    each sample's step, plus its label. Returns how many steps there are.
    """
    key_type = packed.dtype.type
    keys, places = on_stack(BLOCK, key_type), on_stack(BLOCK, np.uint64)
    sums, factors = on_stack(BLOCK, masses.dtype.type), on_stack(2, np.float64)
    step, total, errors, count = np.uint64(0), 0.0, 0.0, np.int64(0)
    previous = packed[ascending[0]]
    factors[0], factors[1] = 0, 1
    masses[0, 0] = masses[1, 0] = 0
    for start in range(0, packed.size, BLOCK):
        block, unused = ascending[start : start + BLOCK], np.int64(step) + 1
        for i in range(block.size):
            keys[i] = packed[np.uint64(block[i])]
            if weights is not None:
                sums[i] = weights[np.uint64(block[i])]
        for i in range(block.size):
            key = keys[i]
            step += np.uint64(key_type(key ^ previous) > key_type(1))
            # Ties come at random, so every sample has a running sum rather than branch.
            same, previous = np.uint64(key == previous), key
            if weights is None:
                sums[i] = count = (count & -np.int64(same)) + 1
            else:
                total, error = two_sum(total * factors[same], sums[i])
                errors = errors * factors[same] + error
                sums[i] = total + errors
            places[i] = step
        masses[0][unused : np.int64(step) + 1] = masses[1][unused : np.int64(step) + 1] = 0
        for i in range(block.size // 4):
            steps, labelled, running = four(places, 4 * i), four(keys, 4 * i), four(sums, 4 * i)
            for j in range(4):
                distinct[steps[j]] = labelled[j]
                masses[np.uint64(labelled[j] & key_type(1)), steps[j]] = running[j]
        for i in range(block.size // 4 * 4, block.size):
            distinct[places[i]] = keys[i]
            masses[np.uint64(keys[i] & key_type(1)), places[i]] = sums[i]
        if cells is not None:
            for i in range(block.size):
                cells[np.uint64(block[i])] = places[i] + places[i] + (keys[i] & key_type(1))
    return int(step) + 1


@kernel
def pool_violators(masses: Out) -> int:
    """Join steps until the share of positives rises from each to the next: isotonic regression.

    The rows are the positives and the negatives. Returns how many pools it left at their start.
    """
    pools = 0
    for i in range(masses.shape[1]):
        positives, negatives = masses[0, i], masses[1, i]
        while pools:
            earlier, others = masses[0, pools - 1], masses[1, pools - 1]
            if earlier / (earlier + others) < positives / (positives + negatives):
                break
            positives, negatives, pools = positives + earlier, negatives + others, pools - 1
        masses[0, pools], masses[1, pools], pools = positives, negatives, pools + 1
    return pools
