"""Sort unsigned keys of 32 or 64 bits that fit a core's cache.

A counting step spreads the keys over buckets of equal width. Neighbouring buckets are packed into
windows, which a vector network sorts. A bucket that is larger than a window takes another step.
"""

from typing import Any

import numpy as np

from .jit import Array, Out, helper, kernel, on_stack
from .summing import two_sum
from .vectors import VECTOR_BYTES, WINDOW_BYTES, sort_windows

BUCKET_BYTES = 24  # of keys in the average bucket, so that few outgrow a window where keys crowd
MIN_BUCKETS, MAX_BUCKETS = 8, 1 << 13
OUTER_BUCKETS = 64  # for keys that are too many to finish in one step


def scratch_sizes(keys: Array) -> tuple[int, int, int]:
    """The lengths of the scratch that `sort` needs: of the keys' dtype, of uint32 and of uint16."""
    window = WINDOW_BYTES // keys.itemsize
    pending = 2 * (keys.size // window + 1)
    return keys.size + window, 2 * MAX_BUCKETS + VECTOR_BYTES + pending, keys.size


@kernel
def sort(all_keys: Out, edges: Array, spare: Out, tables: Out, all_buckets: Out) -> None:
    """Sort the keys between each edge and the next in place. There are fewer than 2**32 keys.

    The other arrays are scratch for the longest segment: see `scratch_sizes`.
    """
    key_type = all_keys.dtype.type
    width = np.iinfo(key_type).bits // 8  # a constant, which `itemsize` is not
    window, lanes = WINDOW_BYTES // width, VECTOR_BYTES // width
    overhang = on_stack(window, key_type)
    starts = tables[MAX_BUCKETS : 2 * MAX_BUCKETS + VECTOR_BYTES]
    pending = tables[2 * MAX_BUCKETS + VECTOR_BYTES :]  # a stack of (start, stop)
    top = segment = 0
    while top or segment + 1 < edges.size:
        if top:
            top -= 2
            base, end = np.int64(pending[top]), np.int64(pending[top + 1])
        else:
            base, end = edges[segment], edges[segment + 1]
            segment += 1
        keys = all_keys[base:end]
        if keys.size < 2:
            continue
        lowest, highest = _extremes(keys)
        if highest - lowest <= 1:
            _sort_two_values(keys, lowest, highest)
            continue
        buckets = all_buckets[: keys.size]
        wanted = max(keys.size // (BUCKET_BYTES // width), MIN_BUCKETS)
        wanted = min(wanted, MAX_BUCKETS) if wanted <= 4 * MAX_BUCKETS else OUTER_BUCKETS
        cursors = tables[: _choose_buckets(keys, lowest, highest, wanted, buckets)]
        _count(buckets, cursors)

        place = window_start = np.int64(0)
        windows, first_large = np.uint64(1), top
        starts[0] = 0
        for i in range(cursors.size):
            size = np.int64(cursors[i])
            cursors[i] = starts[windows] = place
            is_full = place + size - window_start > window
            windows += np.uint64(is_full)
            window_start = place if is_full else window_start
            if size > window:
                pending[top], pending[top + 1] = base + place, base + place + size
                top += 2
            place += size
        _scatter(keys, buckets, cursors, spare)

        # A window may take in keys past its last bucket, as those are larger and stay behind.
        spare[keys.size : keys.size + window] = np.iinfo(key_type).max
        used = np.int64(windows)
        starts[used : used + lanes] = window_start
        for i in range(0, used, lanes):
            sort_windows(spare, starts[i:], keys, overhang)
        if window_start + window > keys.size:
            _copy(overhang, keys[window_start:])
        for i in range(first_large, top, 2):
            start, stop = np.int64(pending[i]), np.int64(pending[i + 1])
            _copy(spare[start - base :], all_keys[start:stop])


@helper
def _extremes(keys: Array) -> tuple[Any, Any]:
    lowest = highest = keys[0]
    for i in range(keys.size):
        lowest, highest = min(lowest, keys[i]), max(highest, keys[i])
    return lowest, highest


@helper
def _sort_two_values(keys: Out, lowest: Any, highest: Any) -> None:
    """Sort keys that differ by at most 1, such as one score with either label."""
    key_type = keys.dtype.type
    higher = key_type(0)
    for i in range(keys.size):
        higher = key_type(higher + key_type(keys[i] - lowest))
    lower = keys.size - np.int64(higher)
    keys[:lower], keys[lower:] = lowest, highest


@helper
def _excess_bits(span: np.uint64, bits: int) -> int:
    """How far a number must be shifted right to fit in so many bits."""
    shift = 0
    while span >> np.uint64(shift) >> np.uint64(bits):
        shift += 1
    return shift


@helper
def _choose_buckets(keys: Array, lowest: Any, highest: Any, wanted: int, buckets: Out) -> int:
    """Write each key's bucket. Returns how many buckets there are, which is at most `wanted`."""
    key_type = keys.dtype.type
    span = np.uint64(highest - lowest)
    # The mask tells the compiler that the shift fits the keys' own lanes.
    shift = key_type(_excess_bits(span, 31) & (np.iinfo(key_type).bits - 1))
    largest = np.int64(span >> shift)
    count = min(np.int64(wanted), largest + 1)
    # Rounding keeps the order of the keys, and is far too small to carry one past the last bucket.
    scale = np.float32((count - 0.5) / largest)
    for i in range(keys.size):
        offset = np.int32(key_type(keys[i] - lowest) >> shift)
        buckets[i] = np.int32(np.float32(offset) * scale)
    return int(count)


@helper
def _count(buckets: Array, sizes: Out) -> None:
    sizes[:] = 0
    for i in range(buckets.size // 4):  # four reads at once, as each waits for earlier writes
        advance_four(sizes, four(buckets, 4 * i))
    for bucket in buckets[buckets.size // 4 * 4 :]:
        advance(sizes, bucket)


@helper
def _scatter(keys: Array, buckets: Array, cursors: Out, target: Out) -> None:
    for i in range(keys.size // 4):
        moved = four(keys, 4 * i)
        a, b, c, d = advance_four(cursors, four(buckets, 4 * i))
        target[a], target[b], target[c], target[d] = moved
    for i in range(keys.size // 4 * 4, keys.size):
        target[advance(cursors, buckets[i])] = keys[i]


@helper
def _copy(source: Array, target: Out) -> None:
    for i in range(target.size):
        target[i] = source[i]


@helper
def four(values: Array, first: int) -> tuple[Any, Any, Any, Any]:
    """Four neighbouring values. In registers, they need not wait for the writes that follow."""
    i = np.uint64(first)
    return values[i], values[i + np.uint64(1)], values[i + np.uint64(2)], values[i + np.uint64(3)]


@helper
def advance(cursors: Out, number: Any) -> np.uint64:
    """Move one cursor on by 1. Returns where it stood."""
    place = np.uint64(cursors[number])
    cursors[number] = place + np.uint64(1)
    return place


@helper
def advance_four(cursors: Out, numbers: tuple[Any, Any, Any, Any]) -> tuple[Any, Any, Any, Any]:
    """Move four cursors on, one after another. Returns where each stood."""
    a, b, c, d = numbers
    return advance(cursors, a), advance(cursors, b), advance(cursors, c), advance(cursors, d)


@kernel
def tag(all_keys: Array, edges: Array, all_tags: Out) -> int:
    """Write each key's leading bits above its position in its segment, which is not empty.

    Returns whether any key lost bits.
    """
    most_lost = 0
    for segment in range(edges.size - 1):
        keys, tags = all_keys[edges[segment] : edges[segment + 1]], all_tags[edges[segment] :]
        key_type, tag_type = keys.dtype.type, tags.dtype.type
        lowest, highest = _extremes(keys)
        position_bits = _position_bits(keys.size) & (np.iinfo(tag_type).bits - 1)
        lost = _excess_bits(np.uint64(highest - lowest), np.iinfo(tag_type).bits - position_bits)
        shift = key_type(lost & (np.iinfo(key_type).bits - 1))
        for i in range(keys.size):
            leading = tag_type(key_type(keys[i] - lowest) >> shift)
            tags[i] = tag_type(leading << tag_type(position_bits)) | tag_type(i)
        most_lost = max(most_lost, lost)
    return int(most_lost > 0)


@helper
def _position_bits(size: int) -> int:
    return _excess_bits(np.uint64(size), 0)


@kernel
def is_ascending(keys: Array, order: Array) -> int:
    """Whether the keys at these positions never fall."""
    previous, falls = keys[order[0]], False
    for i in range(order.size):
        key = keys[np.uint64(order[i])]
        falls |= key < previous
        previous = key
    return int(not falls)


@kernel
def gather(
    all_tags: Array,
    edges: Array,
    moves: int,
    all_keys: Out,
    all_weights: Out,
    old_keys: Out,
    old_weights: Out,
) -> int:
    """Put each segment's keys and weights in the order of its sorted tags.

    An insertion sort then gets so many moves for each key, to settle what the tags lack. Returns 0
    if those were too few. The last two arrays are scratch for the longest segment.
    """
    for segment in range(edges.size - 1):
        start, stop = edges[segment], edges[segment + 1]
        tags, keys, weights = all_tags[start:stop], all_keys[start:stop], all_weights[start:stop]
        _copy(keys, old_keys[: keys.size])
        _copy(weights, old_weights[: keys.size])
        mask = np.uint32((1 << _position_bits(keys.size)) - 1)
        for i in range(tags.size // 4):
            a, b, c, d = four(tags, 4 * i)
            a, b, c, d = a & mask, b & mask, c & mask, d & mask
            moved_keys = old_keys[a], old_keys[b], old_keys[c], old_keys[d]
            moved_weights = old_weights[a], old_weights[b], old_weights[c], old_weights[d]
            for j in range(4):
                place = np.uint64(4 * i + j)
                keys[place], weights[place] = moved_keys[j], moved_weights[j]
        for i in range(tags.size // 4 * 4, tags.size):
            keys[i], weights[i] = old_keys[tags[i] & mask], old_weights[tags[i] & mask]
        if moves and not _insertion_sort(keys, weights, moves * keys.size):
            return 0
    return 1


@helper
def _insertion_sort(keys: Out, weights: Out, moves: int) -> bool:
    """Sort nearly sorted keys with their weights, or give up after so many moves."""
    one = np.uint64(1)
    for i in range(1, keys.size):
        place = np.uint64(i)
        key = keys[place]
        if key < keys[place - one]:
            weight = weights[place]
            while place and key < keys[place - one]:
                keys[place], weights[place] = keys[place - one], weights[place - one]
                place -= one
                moves -= 1
            keys[place], weights[place] = key, weight
            if moves < 0:
                return False
    return True


@kernel
def take_out(keys: Out, weights: Out | None, probe: int, masses: Out) -> int:
    """Move the samples whose score differs from that at `probe` to the front. Returns how many.

    `masses` gets the count or weight of the negatives and of the positives that were taken out.
    """
    key_type = keys.dtype.type
    common, kept = keys[probe], np.uint64(0)
    positives, sums = np.int64(0), on_stack(4, np.float64)
    sums[:] = 0
    for i in range(keys.size):
        key = keys[i]
        is_other = key_type(key ^ common) > key_type(1)
        label = np.uint64(key & key_type(1))
        keys[kept] = key
        if weights is None:
            positives += np.int64(label) & (np.int64(is_other) - 1)
        else:
            weights[kept] = weight = weights[i]
            sums[label], error = two_sum(sums[label], np.float64(weight) * (not is_other))
            sums[label + np.uint64(2)] += error
        kept += np.uint64(is_other)
    if weights is None:
        masses[0], masses[1] = keys.size - np.int64(kept) - positives, positives
    else:
        masses[0], masses[1] = sums[0] + sums[2], sums[1] + sums[3]
    return int(np.int64(kept))
