"""Arrays in memory as a source: check that they match, and cut them into chunks."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError
from .batch import Batch, Reads
from .column import Column, both
from .containers import read, sliceable
from .lazy import computed
from .source import Source
from .xarrays import Fills, check_coordinates, fill_values

CHUNK = 1 << 19
"""Samples in a chunk: its temporaries take a few megabytes."""

LONG_CHUNK = 1 << 24
"""Samples in a chunk that needs no temporaries: Ctrl-C still waits only some milliseconds."""


@dataclass
class Arrays(Source):
    """A caller's inputs, under the names that messages give them."""

    true: object
    preds: Mapping[str, object]
    weights: object = None
    where: object = None
    groups: object = None
    true_name: str = "y_true"
    any_mask: bool = False
    """Whether `where` may hold numbers, of which all but 0 mean True."""
    fills: Fills | None = None
    """The fill values of the xarrays that these inputs are pieces of."""

    def named(self) -> dict[str, Any]:
        """The inputs that were given, the truth first."""
        optional = {"sample_weight": self.weights, "where": self.where, "groups": self.groups}
        given = {name: data for name, data in optional.items() if data is not None}
        return {self.true_name: self.true, **self.preds, **given}

    def reads(self, threads: int, *, long_chunks: bool = False) -> Reads:
        named = computed(self.named())
        check_coordinates(named)
        fills = self.fills or fill_values(named)
        inputs = {name: sliceable(name, data) for name, data in named.items()}
        shape = common_shape(inputs)
        axes: tuple[int, ...] | None = None
        if len(shape) > 1 or any(getattr(data, "ndim", 1) != 1 for data in inputs.values()):
            inputs, axes = _in_memory_order(inputs, shape)
        walked = _shape_of(inputs[self.true_name])
        size = math.prod(shape)
        copied = self.weights is not None or self.groups is not None or self.any_mask or fills
        plain = long_chunks and not copied and all(map(_is_plain, inputs.values()))
        # Below the least, starting a thread takes longer than the work.
        least, most = (2 * CHUNK, LONG_CHUNK) if plain else (CHUNK // 2, CHUNK)
        rounds = math.ceil(size / (most * threads))  # equal shares, so that threads end together
        limit = max(least, math.ceil(size / (rounds * threads or 1)))
        place = functools.partial(_place, shape, axes)
        return (
            functools.partial(self._read, inputs, fills, index, functools.partial(place, start))
            for start, index in _cut(walked, limit)
        )

    def _read(
        self, inputs: dict[str, Any], fills: Fills, index: object, place: Callable[[int], str]
    ) -> Batch:
        columns = {n: read(n, data[index])._replace(place=place) for n, data in inputs.items()}
        for name, values in fills.items():
            filled = columns[name].ignoring(values, "_FillValue")
            columns[name] = filled._replace(keep=filled.wanted(), nodata=None)
        return Batch(
            columns[self.true_name],
            tuple([columns[name] for name in self.preds]),
            columns.get("sample_weight"),
            (Column.non_zero if self.any_mask else _as_mask)(columns["where"])
            if "where" in columns
            else None,
            columns.get("groups"),
        )


def common_shape(inputs: dict[str, Any]) -> tuple[int, ...]:
    """The inputs' one shape, without its axes of length one."""
    shapes = {name: _shape_of(data) for name, data in inputs.items()}
    (first, shape), *others = shapes.items()
    squeezed = tuple([length for length in shape if length != 1])
    for name, other in others:
        if other != shape and tuple(length for length in other if length != 1) != squeezed:
            per_class = len(other) == len(shape) + 1 and name.startswith(("y_", "score"))
            hint = " If it has a score for each class, take the argmax, or use multiclass_roc."
            raise InputError(
                f"{first} has shape {shape} and {name} has shape {other}. Give one value for "
                f"each sample in both.{hint if per_class else ''}"
            )
    return squeezed or (1,)


def _shape_of(data: Any) -> tuple[int, ...]:
    return tuple(data.shape) if hasattr(data, "shape") else (len(data),)


def _in_memory_order(
    inputs: dict[str, Any], shape: tuple[int, ...]
) -> tuple[dict[str, Any], tuple[int, ...] | None]:
    """Views whose axes run as the first input lies in memory, and flat if that needs no copy."""
    inputs = {n: d.reshape(shape) if isinstance(d, np.ndarray) else d for n, d in inputs.items()}
    if len(shape) == 1:
        return inputs, None
    strides = np.abs(next(iter(inputs.values())).strides)
    axes = tuple(np.argsort(-strides, kind="stable").tolist())
    inputs = {name: data.transpose(axes) for name, data in inputs.items()}
    if all(data.flags.c_contiguous for data in inputs.values()):
        inputs = {name: data.reshape(-1) for name, data in inputs.items()}
    return inputs, axes


def _is_plain(data: object) -> bool:
    if type(data) is not np.ndarray or not (data.flags.c_contiguous and data.flags.aligned):
        return False
    return data.dtype.isnative and (data.dtype.kind in "biu" or data.dtype.char in "fd")


def _cut(
    shape: tuple[int, ...], limit: int
) -> Iterator[tuple[int, tuple[int | slice, ...] | slice]]:
    """The first sample and the index of each slab of at most `limit` samples."""
    if not math.prod(shape):
        return
    if len(shape) == 1:
        yield from ((start, slice(start, start + limit)) for start in range(0, shape[0], limit))
        return
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= limit)
    row = math.prod(shape[axis + 1 :])
    for number, outer in enumerate(np.ndindex(shape[:axis])):
        for start in range(0, shape[axis], limit // row):
            yield (number * shape[axis] + start) * row, (*outer, slice(start, start + limit // row))


def _place(shape: tuple[int, ...], axes: tuple[int, ...] | None, start: int, i: int) -> str:
    if axes is None:
        return f"index {start + i}"
    walked = np.unravel_index(start + i, [shape[axis] for axis in axes])
    return f"index {tuple(int(walked[axes.index(axis)]) for axis in range(len(shape)))}"


def _as_mask(column: Column) -> Array | None:
    if column.nulls is not None:
        raise InputError(f"`where` has a missing value{column.at(int(column.nulls.argmax()))}.")
    values = column.numbers().values
    if values.dtype != bool:
        raise InputError(f"`where` has dtype {values.dtype}; give booleans, such as mask != 0.")
    return both(values, column.keep)
