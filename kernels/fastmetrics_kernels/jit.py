"""The one way in which a loop is compiled: on demand, without the GIL, and cached on disk."""

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable
from types import FunctionType
from typing import Annotated, Any, ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A contiguous array that a kernel only reads."""

Out: TypeAlias = Annotated[Array, "written"]
"""A contiguous array that a kernel writes."""

P = ParamSpec("P")
R = TypeVar("R")

_unregistered: list[Callable[..., Any]] = []
_registering = threading.Lock()


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Let kernels call `function`. Keep it in their file, or their cache misses its edits."""
    _unregistered.append(function)
    return function


@helper
def prefetch(address: int) -> None:
    """Ask for the cache line at an address without waiting for it. Any address is safe."""


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` for each combination of argument types that it is called with."""
    compiled: dict[tuple[object, ...], Callable[..., R]] = {}

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        types = tuple([arg.dtype if type(arg) is np.ndarray else type(arg) for arg in args])
        if types not in compiled:
            compiled[types] = _compile(function, args)
        return compiled[types](*args, **kwargs)

    return call


def _compile(function: Callable[..., R], args: tuple[Any, ...]) -> Callable[..., R]:
    import numba  # half a second, so not before a kernel is needed

    with _registering:
        _register()

    parameters = inspect.signature(function).parameters.values()
    signature = tuple(
        numba.types.Array(
            numba.from_dtype(arg.dtype),
            arg.ndim,
            "C",
            readonly=p.annotation not in (Out, Out | None),
        )
        if isinstance(arg, np.ndarray)
        else numba.typeof(arg)
        for p, arg in zip(parameters, args, strict=True)
    )
    # Numba names cache files after the function. With one signature to a name, processes that
    # compile at the same moment cannot pair one signature's index with another's code.
    variant = FunctionType(function.__code__, function.__globals__)
    variant.__qualname__ = "_".join([function.__name__, *map(_type_name, args)])
    jit = functools.partial(numba.njit, signature, nogil=True, error_model="numpy")
    for _ in range(2):
        with contextlib.suppress(Exception):  # a cache that is damaged, or cannot be written
            return jit(cache=True)(variant)  # type: ignore[no-any-return]
        with contextlib.suppress(Exception):
            numba.core.caching.FunctionCache(variant).flush()
    return jit(cache=False)(variant)  # type: ignore[no-any-return]


def _register() -> None:
    import numba
    from llvmlite import ir

    def emit_prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        intrinsic = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        reading, every_level, data = flag(0), flag(3), flag(1)
        builder.call(intrinsic, [builder.inttoptr(args[0], pointer), reading, every_level, data])
        return context.get_dummy_value()

    while _unregistered:
        function = _unregistered.pop()
        if function is prefetch:
            numba.extending.type_callable(prefetch)(lambda _: lambda address: numba.void)
            numba.extending.lower_builtin(prefetch, numba.types.Integer)(emit_prefetch)
        else:
            numba.extending.register_jitable(error_model="numpy", forceinline=True)(function)


def _type_name(arg: object) -> str:
    return arg.dtype.str[1:] if isinstance(arg, np.ndarray) else type(arg).__name__
