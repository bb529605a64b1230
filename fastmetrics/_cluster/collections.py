"""Dask arrays, series and Dask-backed xarrays as matching pieces."""

from typing import Any

import dask
import dask.array as da
import numpy as np

from .._errors import InputError
from .._inputs.arrays import Arrays, check_coordinates, common_shape
from .._inputs.containers import is_instance, sliceable
from .._inputs.labels import as_values


def pieces(arrays: Arrays) -> list[Any]:
    """Delayed `Arrays`, each of the same samples of every input."""
    named = arrays.named()
    check_coordinates(named)
    inputs = {
        name: data.data if is_instance(data, "xarray", "DataArray") else data
        for name, data in named.items()
    }
    blocks = _series_blocks(inputs) or _array_blocks(inputs)
    empty = Arrays(None, dict.fromkeys(arrays.preds), true_name=arrays.true_name)
    return [
        dask.delayed(_assemble)(dask.delayed(empty, traverse=False), list(named), *piece)
        for piece in zip(*blocks, strict=True)
    ]


def _assemble(like: Arrays, names: list[str], *blocks: Any) -> Arrays:
    given = dict(zip(names, blocks, strict=True))
    preds = {name: given[name] for name in like.preds}
    weights, where, groups = map(given.get, ("sample_weight", "where", "groups"))
    return Arrays(given[like.true_name], preds, weights, where, groups)


def _is_series(data: Any) -> bool:
    return dask.is_dask_collection(data) and not isinstance(data, da.Array)


def _series_blocks(inputs: dict[str, Any]) -> list[list[Any]] | None:
    """Series keep their partitions, and so their types, if those are equally long."""
    if not all(map(_is_series, inputs.values())):
        return None
    lengths = dask.compute(*(series.map_partitions(len) for series in inputs.values()))
    if any(list(other) != list(lengths[0]) for other in lengths):
        return None
    return [series.to_delayed() for series in inputs.values()]


def _array_blocks(inputs: dict[str, Any]) -> list[list[Any]]:
    arrays = {name: _as_array(name, data) for name, data in inputs.items()}
    shape = common_shape(arrays)
    arrays = {
        name: array if array.shape == shape else array.reshape(shape)
        for name, array in arrays.items()
    }
    lazy = [array for array in arrays.values() if isinstance(array, da.Array)]
    chunks = max(lazy, key=lambda array: array.npartitions).chunks
    matched = (
        array.rechunk(chunks)
        if isinstance(array, da.Array)
        else da.from_array(array, chunks, name=False, asarray=False)
        for array in arrays.values()
    )
    return [array.to_delayed().ravel().tolist() for array in matched]


def _as_array(name: str, data: Any) -> Any:
    if _is_series(data):
        if not hasattr(data, "to_dask_array"):
            raise InputError(f"{name} is a {type(data).__name__}; give a Dask array or series.")
        # Through objects, nullable integers keep their nulls and their exact values.
        return (data if isinstance(data.dtype, np.dtype) else data.astype(object)).to_dask_array(
            lengths=True
        )
    if isinstance(data, da.Array):
        return data.copy().compute_chunk_sizes() if np.isnan(data.size) else data
    array = sliceable(name, data)
    return array if isinstance(array, np.ndarray) else np.array(as_values(array), object)
