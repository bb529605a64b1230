"""Seeded inputs, and the yardsticks that stand for the machine's limit."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from contest import size

from fastmetrics._threads import thread_count

THREADS = thread_count(None)


def labels(classes, dtype=np.uint8, samples=50e6, *, run=1, seed=0):
    """A truth and a prediction, about 85% agreeing, in runs of equal pairs."""
    random, count = np.random.default_rng(seed), size(samples) // run
    true, other = random.integers(classes, size=(2, count), dtype=np.uint16)
    pred = np.where(random.random(count, np.float32) < 0.85, true, other)
    return true.astype(dtype).repeat(run), pred.astype(dtype).repeat(run)


def with_nodata(values, nodata, *, run=1):
    """A tenth of the values become nodata."""
    holes = np.random.default_rng(1).random(values.size // run, np.float32) < 0.1
    values[holes.repeat(run)] = nodata
    return values


def logits(dtype=np.float32, samples=10e6, *, positives=0.3, seed=0):
    """A truth, and a normal score that is 1 higher for positives."""
    random = np.random.default_rng(seed)
    true = random.random(size(samples), np.float32) < positives
    return true, random.standard_normal(true.size, dtype) + true


def probabilities(*arguments, **options):
    true, z = logits(*arguments, **options)
    return true, 1 / (1 + np.exp(-z))


def on_threads(function, items):
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(function, items))


@numba.njit(nogil=True)
def _touch(a, b):
    bits = np.uint64(0)
    for i in range(a.size):
        bits |= a[i] ^ b[i]
    return bits


def read(a, b):
    """A call that only reads both arrays, on all cores."""
    shares = list(zip(*(np.array_split(x.view(np.uint64), THREADS) for x in (a, b)), strict=True))

    def call():
        on_threads(lambda pair: _touch(*pair), shares)

    return call


def sort(scores):
    """A call that makes one np.sort of the scores."""

    def call():
        np.sort(scores)

    return call
