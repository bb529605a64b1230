"""Run work on a few threads, in order, with little of it in flight."""

import contextlib
import operator
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from queue import SimpleQueue
from typing import Generic, TypeVar

from ._container import cpu_limit
from ._errors import InputError, quoted

MAX_THREADS = 1024

T = TypeVar("T")
R = TypeVar("R")


def thread_count(threads: int | None) -> int:
    """The number asked for, else FASTMETRICS_THREADS, else the cores that this process may use."""
    return asked_threads(threads) or usable_cores()


def asked_threads(threads: int | None) -> int | None:
    """The number asked for, else FASTMETRICS_THREADS, else None. A bad one is refused."""
    given = (os.environ.get("FASTMETRICS_THREADS") or None) if threads is None else threads
    if given is None:
        return None
    try:
        count = int(given) if isinstance(given, str) else operator.index(given)
    except (TypeError, ValueError):
        count = 0
    if not 1 <= count <= MAX_THREADS:
        name = "FASTMETRICS_THREADS" if threads is None else "`threads`"
        raise InputError(f"{name} is {quoted(given)}; give a whole number, 1 to {MAX_THREADS}.")
    return count


def usable_cores() -> int:
    """How many cores this process may use now."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, cpu_limit() or MAX_THREADS)


def slices_of(size: int, step: int) -> list[slice]:
    """Slices that cover `size` items, `step` at a time."""
    return [slice(start, start + step) for start in range(0, size, step)]


def in_order(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Like `map`, on threads. Takes only a few items ahead of the results that have been used."""
    if isinstance(items, list) and len(items) < 2:
        return map(function, items)
    items = iter(items)
    head = list(islice(items, 2))
    if threads == 1 or len(head) < 2:
        return map(function, chain(head, items))
    return _on_threads(function, chain(head, items), threads)


class _Task(Generic[T, R]):
    """One call of a function, which any thread may make and another may wait for."""

    def __init__(self, function: Callable[[T], R], item: T) -> None:
        self._function, self._items = function, [item]
        self._results: list[R] = []
        self._errors: list[BaseException] = []
        self._unfinished = threading.Lock()
        self._unfinished.acquire()

    def run(self) -> bool:
        """Make the call, and return whether it succeeded."""
        try:
            self._results.append(self._function(self._items.pop()))
        except BaseException as error:  # noqa: BLE001 (`result` raises it)
            self._errors.append(error)
        has_succeeded = not self._errors
        self._unfinished.release()
        return has_succeeded

    def result(self) -> R:
        self._unfinished.acquire()
        if self._errors:
            raise self._errors.pop()
        return self._results.pop()


def _on_threads(function: Callable[[T], R], items: Iterator[T], threads: int) -> Iterator[R]:
    # Threads of its own for each call: a pool that was kept would hang after a fork, and those of
    # concurrent.futures take no work once the main thread has ended, as in an exit handler.
    waiting: SimpleQueue[_Task[T, R] | None] = SimpleQueue()
    running: deque[_Task[T, R]] = deque()
    workers: list[threading.Thread] = []
    is_wanted = True

    def work() -> None:
        nonlocal is_wanted
        while is_wanted and (task := waiting.get()):
            if not task.run():  # later tasks would only delay the error, as at a silent server
                is_wanted = False

    try:
        for item in items:
            if len(workers) < threads:
                # A daemon, or results that are never all used would keep Python from exiting.
                worker = threading.Thread(target=work, name="fastmetrics", daemon=True)
                with contextlib.suppress(RuntimeError):  # no thread is to be had
                    worker.start()
                    workers.append(worker)
            running.append(_Task(function, item))
            if workers:
                waiting.put(running[-1])
            else:
                running[-1].run()
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        is_wanted = False
        for _ in range(threads):
            waiting.put(None)
        if not sys.is_finalizing():  # daemons no longer run then
            for worker in workers:
                worker.join()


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
