"""Compile a kernel with Numba, into machine code that runs without it."""

import contextlib
import ctypes
import inspect
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.compiler import CompileResult
from numba.core.typing import Signature
from numba.np import arrayobj

from . import intrinsics, jit
from .machine_code import SYMBOL
from .targets import usable_targets

# Without Numba's runtime an allocation does not compile, so the code needs nothing from Numba.
_OPTIONS = {"error_model": "numpy", "forceinline": True, "_nrt": False}

_POINTER, _INT, _LONG = cgutils.voidptr_t, cgutils.int32_t, ir.IntType(64)
# NumPy's PyArrayObject, whose layout is part of its binary interface, and its flags.
_HEAD = ir.ArrayType(ir.IntType(8), object.__basicsize__)
_SIZES = cgutils.intp_t.as_pointer()
_NDARRAY = ir.LiteralStructType([_HEAD, _POINTER, _INT, _SIZES, _SIZES, _POINTER, _POINTER, _INT])
_DATA, _NDIM, _SHAPE, _FLAGS = 1, 2, 3, 7
_CONTIGUOUS, _WRITEABLE = 0x1, 0x400


def object_file(function: Callable[..., object], args: tuple[object, ...]) -> bytes | None:
    """A kernel's machine code. None with the JIT off, or if Numba's insides have changed."""
    dispatcher = through_numba(function, args, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    with contextlib.suppress(Exception):
        (result,) = dispatcher.overloads.values()
        return None if result.library.has_dynamic_globals else _with_entry(result)
    return None


def through_numba(
    function: Callable[..., object], args: tuple[object, ...], **options: bool
) -> Any:
    """A kernel as Numba itself runs it."""
    while jit.helpers:
        extending.register_jitable(**_OPTIONS)(jit.helpers.pop())
    parameters = inspect.signature(function).parameters.values()
    signature = tuple(_type(arg, p.annotation) for p, arg in zip(parameters, args, strict=True))
    return numba.njit(signature, nogil=True, **_OPTIONS, **options)(function)


def _type(arg: object, annotation: object) -> types.Type:
    if isinstance(arg, np.ndarray):
        written = annotation in (jit.Out, jit.Out | None)
        return types.Array(numba.from_dtype(arg.dtype), arg.ndim, "C", readonly=not written)
    if arg is None:
        return types.none
    return types.float64 if jit.SCALARS[type(arg)] is ctypes.c_double else types.int64


def _with_entry(result: CompileResult) -> bytes:
    module = llvm.parse_assembly(result.library.get_llvm_str())
    entry = ir.Module()
    entry.triple, entry.data_layout = module.triple, module.data_layout
    _define_entry(entry, result)
    module.link_in(llvm.parse_assembly(str(entry)))
    # Numba's target is the whole process's, and not ours to set. It only guided the optimiser,
    # whose output names no instructions. They are chosen here.
    cpu, features = usable_targets()[0]
    family = llvm.Target.from_triple(module.triple)
    machine = family.create_target_machine(cpu, features, opt=3, jit=True)
    return bytes(machine.emit_object(module))


def _define_entry(module: ir.Module, result: CompileResult) -> None:
    """A C function that takes NumPy's own array objects, and checks each before it is used."""
    context, kinds = result.target_context, result.signature.args
    passed = [
        context.get_value_type(kind) if isinstance(kind, types.Number) else _NDARRAY.as_pointer()
        for kind in kinds
    ]
    entry = ir.Function(module, ir.FunctionType(_LONG, passed), SYMBOL)
    builder = ir.IRBuilder(entry.append_basic_block())
    args = [_argument(context, builder, *pair) for pair in zip(kinds, entry.args, strict=True)]
    callee, returned = context.declare_function(module, result.fndesc), result.fndesc.restype
    status, value = context.call_conv.call_function(builder, callee, returned, kinds, args)
    is_none = returned == types.none
    value = _LONG(0) if is_none else context.cast(builder, value, returned, types.int64)
    builder.ret(builder.select(status.is_error, _LONG(jit.RAISED), value))


def _argument(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Type, passed: ir.Value
) -> ir.Value:
    if not isinstance(kind, types.Array):
        return context.get_dummy_value() if kind == types.none else passed

    def field(number: int) -> ir.Value:
        return builder.load(cgutils.gep_inbounds(builder, passed, 0, number))

    needed = _INT(_CONTIGUOUS | (_WRITEABLE if kind.mutable else 0))
    lacks_a_flag = builder.icmp_signed("!=", builder.and_(field(_FLAGS), needed), needed)
    other_rank = builder.icmp_signed("!=", field(_NDIM), _INT(kind.ndim))
    with builder.if_then(builder.or_(lacks_a_flag, other_rank), likely=False):
        builder.ret(_LONG(jit.UNFIT))
    shape = [builder.load(cgutils.gep(builder, field(_SHAPE), i)) for i in range(kind.ndim)]
    return _array_at(context, builder, kind, field(_DATA), shape)


def _array_at(
    context: BaseContext,
    builder: ir.IRBuilder,
    kind: types.Array,
    data: ir.Value,
    shape: list[ir.Value],
) -> ir.Value:
    array = context.make_array(kind)(context, builder)
    strides = [cgutils.intp_t(arrayobj.get_itemsize(context, kind))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    pointer = builder.bitcast(data, array.data.type)
    arrayobj.populate_array(array, pointer, shape, strides, strides[-1], meminfo=None)
    return array._getvalue()


def _on_stack(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
) -> ir.Value:
    data = builder.alloca(context.get_data_type(signature.return_type.dtype), args[0])
    data.align = 64
    return _array_at(context, builder, signature.return_type, data, [args[0]])


def _prefetch(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]
) -> ir.Value:
    kind = ir.FunctionType(ir.VoidType(), [_POINTER, _INT, _INT, _INT])
    intrinsic = builder.module.declare_intrinsic("llvm.prefetch", [_POINTER], kind)
    reading, every_level, data = _INT(0), _INT(3), _INT(1)
    builder.call(intrinsic, [builder.inttoptr(args[0], _POINTER), reading, every_level, data])
    return context.get_dummy_value()


extending.type_callable(jit.on_stack)(
    lambda _: lambda size, dtype: types.Array(dtype.instance_type, 1, "C")
)
extending.lower_builtin(jit.on_stack, types.Integer, types.NumberClass)(_on_stack)
extending.type_callable(jit.prefetch)(lambda _: lambda address: types.void)
extending.lower_builtin(jit.prefetch, types.Integer)(_prefetch)
intrinsics.register()
