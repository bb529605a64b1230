"""The one way in which a loop is compiled: on demand, without the GIL, and cached on disk.

Importing Numba takes several times as long as most jobs. So a kernel is kept as machine code,
which a later process runs through llvmlite alone.
"""

import ctypes
import functools
import os
import threading
from collections.abc import Callable
from typing import Annotated, Any, ParamSpec, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A contiguous array that a kernel only reads."""

Out: TypeAlias = Annotated[Array, "written"]
"""A contiguous array that a kernel writes."""

P = ParamSpec("P")
R = TypeVar("R")
Returned = TypeVar("Returned", bound=int | None)

CACHE_LINE = 64
"""The bytes that one `prefetch` asks for."""

# What machine code returns in place of a result.
UNFIT, RAISED = -(2**63), 1 - 2**63

SCALARS: dict[type, type] = {int: ctypes.c_int64, bool: ctypes.c_int64, float: ctypes.c_double}

helpers: list[Callable[..., object]] = []
_loading = threading.Lock()
if hasattr(os, "register_at_fork"):  # or a child could be born with the lock held for good
    _hold, _free = _loading.acquire, _loading.release
    os.register_at_fork(before=_hold, after_in_parent=_free, after_in_child=_free)


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Let kernels call `function`."""
    helpers.append(function)
    return function


def prefetch(address: int) -> None:
    """Ask for the cache line at an address without waiting for it. Any address is safe."""


def on_stack(size: int, dtype: type[np.generic]) -> Array:
    """A few kilobytes, not zeroed, until the kernel returns. Never ask for them in a loop."""
    return np.empty(size, dtype)


def kernel(function: Callable[P, Returned]) -> Callable[P, Returned]:
    """Compile `function` for each combination of argument types that it is called with.

    It takes arrays, Python's numbers and None by position, and returns an integer or nothing.
    """
    loaded: dict[tuple[object, ...], Callable[..., int]] = {}
    ndarray = np.ndarray

    def load(types: tuple[object, ...], args: tuple[object, ...]) -> Callable[..., int]:
        with _loading:
            if types not in loaded:
                loaded[types] = _load(function, args)
            return loaded[types]

    @functools.wraps(function)
    def call(*args: object) -> int:
        types = tuple([arg.dtype if isinstance(arg, ndarray) else type(arg) for arg in args])
        if (run := loaded.get(types)) is None:
            run = _sheltered(functools.partial(load, types, args))
        if (result := run(*args) or 0) > RAISED:
            return result
        if result == RAISED:
            raise IndexError(f"The kernel {function.__name__} went out of bounds.")
        raise TypeError(f"An array does not have the layout that {function.__name__} needs.")

    return cast("Callable[P, Returned]", call)


def _sheltered(work: Callable[[], R]) -> R:
    """Do some work where Ctrl-C ends only the wait for it.

    Numba never recovers from an exception in the middle of its import, and Python raises those of
    signals only in the main thread.
    """
    if threading.current_thread() is not threading.main_thread():
        return work()
    results: list[R] = []
    errors: list[BaseException] = []
    done = threading.Event()

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:  # noqa: BLE001 (the caller raises it)
            errors.append(error)
        done.set()

    try:
        threading.Thread(target=run, name="fastmetrics-kernel").start()
    except RuntimeError:  # Python is exiting, or the system allows no more threads
        return work()
    done.wait()
    if errors:
        raise errors.pop()
    return results.pop()


def _load(function: Callable[..., object], args: tuple[object, ...]) -> Callable[..., int]:
    from . import machine_code

    entry = machine_code.Entry(function, args)
    if (code := entry.read()) and (run := machine_code.linked(code, args)):
        return run
    from . import compiler

    if (code := compiler.object_file(function, args)) and (run := machine_code.linked(code, args)):
        entry.write(code)
        return run
    return cast("Callable[..., int]", compiler.through_numba(function, args))
