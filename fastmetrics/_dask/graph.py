"""A reduction as a Dask graph: a task for each piece of the source, and a tree that joins them.

Dask arrays, series and Dask-backed xarrays are first cut into matching pieces.
"""

import contextlib
import functools
from collections.abc import Callable, Container
from typing import TYPE_CHECKING, Any, TypeGuard, TypeVar, cast

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed

from fastmetrics_kernels.jit import Array

from .._arrays.alignment import aligned, check_rows, check_shuffles
from .._arrays.arrays import Arrays, common_shape
from .._errors import InputError
from .._inputs.containers import is_instance, sliceable
from .._inputs.labels import as_values
from .._inputs.source import Mapped, Source
from .._ordering.reduction import Order, OrderSummary
from .._reductions.reduction import Joinable, Resources, Slicewise
from . import shuffle

if TYPE_CHECKING:
    from dask.dataframe import Series

FAN_IN = 8

P = TypeVar("P")
S = TypeVar("S")


def distribute(
    source: Source,
    reduction: Joinable[P, S],
    on_piece: Callable[..., S],
    resources: Resources,
) -> S:
    """The summary of a source, on whichever scheduler is active."""
    if isinstance(reduction, Slicewise) and _needs_shuffle(reduction.branches[0][1]):
        summaries = []
        for step, order in reduction.branches:
            assert step is not None
            assert isinstance(order, Order)
            of_piece: Callable[..., Any] = functools.partial(on_piece, reduction=order)
            summaries.append(distribute(Mapped(source, step), order, of_piece, resources))
        return cast("S", summaries)
    if isinstance(source, Arrays):
        pieces = _pieces_of(source)
    else:  # Dask must pass these on as they are, rather than search them for tasks
        pieces = [dask.delayed(piece, traverse=False) for piece in source.pieces()]
    if _needs_shuffle(reduction):
        ordered = cast("Callable[[Source], OrderSummary]", on_piece)
        return cast("S", shuffle.order(pieces, ordered, reduction, resources))
    parts = list(map(dask.delayed(on_piece, name="reduce"), pieces))
    return cast("S", _tree(dask.delayed(reduction.join, name="join"), parts).compute())


def _needs_shuffle(reduction: object) -> TypeGuard[Order]:
    """Whether the summaries of a reduction are too large to join in one place."""
    return isinstance(reduction, Order) and not reduction.sketch


def _tree(join: Delayed, parts: list[Delayed]) -> Delayed:
    while len(parts) > 1:
        parts = [join(*parts[i : i + FAN_IN]) for i in range(0, len(parts), FAN_IN)]
    return parts[0]


def _pieces_of(arrays: Arrays) -> list[Delayed]:
    """Delayed `Arrays`, each of the same samples of every input."""
    named = aligned(arrays.inputs)
    check_shuffles(named)
    inputs = {
        name: data.data if is_instance(data, "xarray", "DataArray") else data
        for name, data in named.items()
    }
    encodings = arrays.encodings(named)
    without_data = arrays.piece(encodings, [None] * len(named))
    assemble = dask.delayed(functools.partial(without_data.piece, encodings), name="assemble")
    if (blocks := _series_blocks(inputs)) is None:
        _check_indexes(named)
    return list(map(assemble, blocks or _array_blocks(inputs, arrays.with_classes)))


def _is_series(data: object) -> bool:
    return dask.is_dask_collection(data) and not isinstance(data, da.Array)


def _series_blocks(inputs: dict[str, Any]) -> list[Delayed] | None:
    """Series keep their partitions, and so their types, if those are equally long."""
    if not all(map(_is_series, inputs.values())):
        return None
    extents = dask.compute(*(s.map_partitions(_extent, meta=(None, str)) for s in inputs.values()))
    lengths = [[extent.split()[0] for extent in each] for each in extents]
    if any(other != lengths[0] for other in lengths):
        return None
    if any(list(other) != list(extents[0]) for other in extents):
        _check_indexes(inputs)  # ids may lie in other partitions, where no piece would see them
    first, *others = inputs.values()
    as_they_are = {"align_dataframes": False, "enforce_metadata": False}
    together = first.map_partitions(_side_by_side, *others, meta=(None, object), **as_they_are)
    return list(together.to_delayed())


def _extent(partition: Any) -> Any:
    """A partition's length and the ends of its index, as the one text of a series."""
    import pandas as pd

    ends = None
    with contextlib.suppress(TypeError):  # ids that have no order
        ends = partition.index.min(), partition.index.max()
    return pd.Series([f"{len(partition)} {ends}"])


def _check_indexes(inputs: dict[str, Any]) -> None:
    """Refuse series whose indexes contradict their positions. Only indexes come into memory."""
    lazy = {
        name: data
        for name, data in inputs.items()
        if is_instance(data, "dask.dataframe", "Series", "DataFrame")
    }
    in_memory = {
        name: data
        for name, data in inputs.items()
        if is_instance(data, "pandas", "Series", "DataFrame")
    }
    if not lazy or len(lazy) + len(in_memory) < 2:
        return
    import pandas as pd

    # Optimising each series alone would give it a shuffle of its own.
    partitions = {name: data.to_delayed(optimize_graph=False) for name, data in lazy.items()}
    (indexes,) = dask.compute({name: [p.index for p in each] for name, each in partitions.items()})
    rows = {
        name: pd.DataFrame(index=first.append(rest)) for name, (first, *rest) in indexes.items()
    }
    check_rows(rows | in_memory)


def _side_by_side(*partitions: object) -> tuple[object, ...]:
    return partitions


def _array_blocks(
    inputs: dict[str, Any], with_classes: Container[str]
) -> list[tuple[Delayed, ...]]:
    """Inputs that are named in `with_classes` keep their last axis, whole in each block."""
    arrays = {name: _as_array(name, data) for name, data in inputs.items()}
    shape = common_shape(arrays, with_classes)
    for name, array in arrays.items():
        array = array.reshape(shape + array.shape[-1:] if name in with_classes else shape)
        if name in with_classes and isinstance(array, da.Array) and array.numblocks[-1] > 1:
            array = array.rechunk(("auto",) * len(shape) + (-1,))  # fewer samples, all classes
        arrays[name] = array
    lazy = {name: array for name, array in arrays.items() if isinstance(array, da.Array)}
    # Class scores are far larger than the rest, so they are not moved.
    leading = max(lazy, key=lambda name: (name in with_classes, lazy[name].npartitions))
    matched = []
    for array in arrays.values():
        chunks = (*lazy[leading].chunks[: len(shape)], -1)[: array.ndim]
        if isinstance(array, da.Array):
            matched.append(array.rechunk(chunks))
        else:
            matched.append(da.from_array(array, chunks, name=False, asarray=False))
    # Optimising each array alone would give it a copy of the tasks that they share.
    blocks = (array.to_delayed(optimize_graph=False).ravel() for array in matched)
    return list(zip(*blocks, strict=True))


def _as_array(name: str, data: Any) -> da.Array | Array:
    if _is_series(data):
        if not hasattr(data, "to_dask_array"):
            raise InputError(f"{name} is a {type(data).__name__}; give a Dask array or series.")
        return _series_as_array(data)
    if isinstance(data, da.Array):
        return data.copy().compute_chunk_sizes() if np.isnan(data.size) else data
    array = sliceable(name, data)
    return array if isinstance(array, np.ndarray) else np.array(as_values(array), object)


def _series_as_array(series: "Series") -> da.Array:
    """Like `to_dask_array`, but without rewriting the graph that a frame's columns share."""
    dtype = series.dtype if series.ndim == 1 else series.dtypes.iloc[0]  # or a frame of one type
    if not isinstance(dtype, np.dtype):  # as objects, nullable integers stay exact and keep nulls
        series, dtype = series.astype(object), np.dtype(object)
    lengths = series.map_partitions(len).compute()
    return da.concatenate(
        [
            da.from_delayed(partition.values, (length, *series.shape[1:]), dtype)
            for partition, length in zip(
                series.to_delayed(optimize_graph=False), lengths, strict=True
            )
        ]
    )
