"""Bring the samples of each group together. A tag is twice a group's number, plus the label."""

import numpy as np

from .jit import Array, Out, kernel
from .ordering import key_of


@kernel
def repeat(values: Array, counts: Array, repeated: Out) -> None:
    """Write each value as often as its count says."""
    at = np.uint64(0)
    for i in range(values.size):
        for _ in range(counts[i]):
            repeated[at] = values[i]
            at += np.uint64(1)


@kernel
def count_runs(ascending: Array, distinct: Out, counts: Out) -> int:
    """Write each distinct value and how often it occurs. Returns how many there are."""
    run, count, previous = np.uint64(0), np.int64(0), ascending[0]
    for i in range(ascending.size):
        is_new = ascending[i] != previous
        run += np.uint64(is_new)
        counts[run] = count = (count & (np.int64(is_new) - 1)) + 1
        distinct[run] = previous = ascending[i]
    return int(run) + 1


@kernel
def place_by_tag(tags: Array, first: int, sizes: Out, cursors: Out, places: Out) -> None:
    """Count the tags from `first` on into `sizes`, and write where each goes if they are sorted."""
    for i in range(tags.size):
        sizes[np.uint64(np.int64(tags[i]) - first)] += 1
    start = 0
    for tag in range(sizes.size):
        cursors[tag], start = start, start + sizes[tag]
    for i in range(tags.size):
        own = np.uint64(np.int64(tags[i]) - first)
        places[i] = cursors[own]
        cursors[own] += 1


@kernel
def scatter(values: Array, places: Array, moved: Out) -> None:
    """Write each value at its place."""
    for i in range(values.size):
        moved[np.uint64(places[i])] = values[i]


@kernel
def pack_narrow(bits: Array, plan: Array, tags: Array, packed: Out) -> None:
    """Join each group, score of 32 bits and label into one key that sorts by them in that order."""
    flip, is_float, one = plan[0], plan[1] != 0, np.uint64(1)
    for i in range(bits.size):
        key, tag = np.uint64(key_of(bits[i], flip, is_float, np.uint32(31))), np.uint64(tags[i])
        packed[i] = (tag >> one << np.uint64(33)) | (key << one) | (tag & one)


@kernel
def pack_ranks(
    scores: Array,
    ascending: Array,
    tags: Array,
    weights: Array | None,
    cursors: Out,
    packed: Out,
    moved: Out | None,
) -> None:
    """The same keys, already in order, with each score's rank in its place, and their weights.

    `ascending` sorts the scores, and `cursors` says where each group starts.
    """
    rank, previous, one = np.uint64(0), scores[ascending[0]], np.uint64(1)
    for i in range(scores.size):
        sample = np.uint64(ascending[i])
        rank += np.uint64(scores[sample] != previous)
        previous, tag = scores[sample], np.uint64(tags[sample])
        at = np.uint64(cursors[tag >> one])
        cursors[tag >> one] += 1
        packed[at] = (rank << one) | (tag & one)
        if weights is not None and moved is not None:
            moved[at] = weights[sample]
