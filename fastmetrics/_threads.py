"""Run work on a few threads, in order, with little of it in flight."""

import operator
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

from ._errors import InputError, quoted

MAX_THREADS = 1024

T = TypeVar("T")
R = TypeVar("R")


def thread_count(threads: int | None) -> int:
    """The number asked for, else FASTMETRICS_THREADS, else the cores that this process may use."""
    given = (os.environ.get("FASTMETRICS_THREADS") or None) if threads is None else threads
    if given is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else _all_cores()
    try:
        count = int(given) if isinstance(given, str) else operator.index(given)
    except (TypeError, ValueError):
        count = 0
    if not 1 <= count <= MAX_THREADS:
        name = "FASTMETRICS_THREADS" if threads is None else "`threads`"
        raise InputError(f"{name} is {quoted(given)}; give a whole number, 1 to {MAX_THREADS}.")
    return count


def _all_cores() -> int:
    return os.cpu_count() or 1


def in_order(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Like `map`, on threads. Takes only a few items ahead of the results that have been used."""
    if isinstance(items, list) and len(items) < 2:
        return map(function, items)
    items = iter(items)
    head = list(islice(items, 2))
    if threads == 1 or len(head) < 2:
        return map(function, chain(head, items))
    return _on_threads(function, chain(head, items), threads)


def _on_threads(function: Callable[[T], R], items: Iterator[T], threads: int) -> Iterator[R]:
    from concurrent.futures import Future, ThreadPoolExecutor  # which a short job does without

    # A pool of its own for each call: one kept between calls would hang after a fork.
    pool = ThreadPoolExecutor(threads, thread_name_prefix="fastmetrics")
    try:
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def batched(items: Iterable[T], size: Callable[[T], int], target: int) -> Iterator[list[T]]:
    """Consecutive items in lists of about the target size, so that each is worth a task."""
    batch: list[T] = []
    filled = 0
    for item in items:
        batch.append(item)
        filled += size(item)
        if filled >= target:
            yield batch
            batch, filled = [], 0
    if batch:
        yield batch
