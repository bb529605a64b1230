"""Pair the rows of two tables by their ids."""

import numpy as np

from .jit import Array, Out, kernel

_MINUS, _ZERO = ord("-"), ord("0")


@kernel
def text_words(offsets: Array, text: Array, salt: int, words: Out) -> int:
    """Write a word of 64 bits for each text, and return how many of them are hashes.

    The word is the integer itself if the text is how an int64 prints, and otherwise a hash.
    """
    hashes = 0
    for i in range(words.size):
        start, stop = offsets[i], offsets[i + 1]
        sign = 1 if start < stop and text[start] == _MINUS else 0
        is_integer = 0 < stop - start - sign < 20
        is_integer = is_integer and (text[start + sign] != _ZERO or stop - start == 1)
        word, j = np.uint64(0), start + sign
        while is_integer and j < stop:
            is_integer = _ZERO <= text[j] < _ZERO + 10
            word = word * np.uint64(10) + np.uint64(text[j] & 15)
            j += 1
        if is_integer and word < np.uint64(2**63) + np.uint64(sign):
            words[i] = np.uint64(0) - word if sign else word
            continue
        word = np.uint64(salt) + np.uint64(0x2545F4914F6CDD1D)
        for j in range(start, stop):
            word = (word ^ np.uint64(text[j])) * np.uint64(0x9E3779B97F4A7C15)
            word ^= word >> np.uint64(32)
        words[i] = word
        hashes += 1
    return hashes


@kernel
def mark_once(rows: Array, is_marked: Out) -> int:
    """Mark each row that is not -1. Returns where one is met that has a mark already, or -1."""
    for i in range(rows.size):
        if rows[i] >= 0:
            if is_marked[rows[i]]:
                return i
            is_marked[rows[i]] = True
    return -1
