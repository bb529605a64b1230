"""Arrays in memory as a source: check that they match, and cut them into chunks."""

import copy
import functools
import math
from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError
from .._inputs import class_scores
from .._inputs.batch import Batch, Reads, Skipping
from .._inputs.coding import combined
from .._inputs.column import Column, both
from .._inputs.containers import is_instance, ranked, read
from .._inputs.dtypes import is_native
from .._inputs.labels import Label
from .._inputs.source import Source, SourceInfo
from .alignment import aligned, computed, shape_of
from .devices import DeviceArray, without_copy
from .leading_keys import KEY_NAMES, Keying
from .xarrays import Encoding, encodings

CHUNK = 1 << 19
"""Samples in a chunk: its temporaries take a few megabytes."""

LONG_CHUNK = 1 << 24
"""Samples in a chunk that needs no temporaries: Ctrl-C still waits only some milliseconds."""

_PIXELS = SourceInfo(are_pixels=True)
_NO_SKIPPING = Skipping()


class ScoreBlock(NamedTuple):
    """Marks a prediction as a score for each class, which batches then carry as such."""

    scores: Any
    """An array with the classes last, a Dask frame of one type, or a dict of columns."""
    fills: tuple[object, ...] = ()
    """The values in the array that stand for no score."""


class Arrays(Source):
    """The source of a caller's arrays, which it holds under the names that messages give them."""

    def __init__(
        self,
        true: object,
        preds: Mapping[str, object],
        weights: object = None,
        where: object = None,
        keys: Keying | None = None,
        *,
        skipping: Skipping = _NO_SKIPPING,
        declared: tuple[Label, ...] | None = None,
        true_name: str = "y_true",
    ) -> None:
        """`skipping` says whether `preds` are scores, and `declared` is the caller's `labels`."""
        self.inputs: dict[str, Any] = {true_name: true}
        """The arrays and columns by name, the truth first."""
        self.with_classes: dict[str, tuple[object, ...]] = {}
        """The fill values of each input that has a last axis of classes."""
        self._score_bytes = 0
        """The memory that one sample's class scores can take as they are read."""
        for name, data in preds.items():
            if not isinstance(data, ScoreBlock):
                self.inputs[name] = data
            elif isinstance(data.scores, dict):
                self.inputs |= data.scores
                self._score_bytes = 16 * len(data.scores)  # each is converted, and then stacked
            else:
                self.inputs[name], self.with_classes[name] = data
                self._score_bytes = data.scores.shape[-1] * getattr(data.scores, "itemsize", 8)
        self._sides = len(self.inputs)
        if weights is not None:
            self.inputs["sample_weight"] = weights
        if where is not None:
            self.inputs["where"] = where
        if keys is not None:
            self.inputs |= keys.inputs
            self.about = keys.about(are_pixels=are_images(true))
        elif are_images(true):
            self.about = _PIXELS
        self.are_numpy = {*map(type, self.inputs.values())} == {np.ndarray}
        """Whether all inputs are NumPy arrays, with nothing to convert, align or compute."""
        self._skipping, self._declared = skipping, declared or ()
        self._encodings: dict[str, Encoding] = {}
        if skipping.pred_side == "score" and not self.are_numpy:
            self.inputs |= {n: ranked(n, data, skipping.ignore_pred) for n, data in preds.items()}

    def piece(self, encodings: dict[str, Encoding], blocks: Sequence[object]) -> "Arrays":
        """These inputs with other data: a block of each, from xarrays with these encodings."""
        piece = copy.copy(self)
        piece.inputs, piece._encodings = dict(zip(self.inputs, blocks, strict=True)), encodings
        piece.are_numpy = False
        return piece

    def encodings(self, inputs: dict[str, Any]) -> dict[str, Encoding]:
        """What the xarrays among these inputs declare, for the roles that they have here."""
        if not any(is_instance(data, "xarray", "DataArray") for data in inputs.values()):
            return {}
        true, *preds = list(inputs)[: self._sides]
        scores = preds if self._skipping.pred_side == "score" else []
        undeclared = tuple({0, 1}.difference(self._declared)) if self._declared else ()
        no_classes = dict.fromkeys(preds, self._skipping.ignore_pred + undeclared)
        no_classes[true] = self._skipping.ignore_true + undeclared
        return encodings(inputs, {*scores, "sample_weight"}, no_classes)

    def reads(self, threads: int, *, long_chunks: bool = False) -> Reads:
        inputs, encoded = self.inputs, self._encodings
        if not self.are_numpy:
            inputs = aligned(computed(inputs))
            encoded = encoded or self.encodings(inputs)
            inputs = {name: without_copy(name, data) for name, data in inputs.items()}
        shapes = [shape_of(data) for data in inputs.values()]
        shape, axes = shapes[0], None
        if len(shape) != 1 or shapes.count(shape) < len(shapes):
            shape = common_shape(inputs, self.with_classes)
            inputs, axes = _in_memory_order(inputs, shape, self.with_classes)
        place = functools.partial(_place, shape, axes)
        # Below the least, starting a thread takes longer than the work.
        size, least, most = math.prod(shape), CHUNK // 2, CHUNK
        if self._score_bytes:
            most = min(most, max(class_scores.SCORE_BYTES // self._score_bytes, 1))
            least, long_chunks = math.ceil(most / 8), False
        walked = shape_of(next(iter(inputs.values())))
        if not self.are_numpy and any(type(data) is DeviceArray for data in inputs.values()):
            # The caller's thread copies each piece, after all that it has asked of the device.
            return (
                functools.partial(self._read, _on_host(inputs, index), encoded, None, place, start)
                for start, index in (_slabs(walked, most) if size else ())
            )
        if size <= least or (self.with_classes and self._is_wide(inputs, size)):
            return [functools.partial(self._read, inputs, encoded, None, place, 0)] if size else []
        if long_chunks and not encoded and all(map(_is_plain, inputs.items())):
            least, most = 2 * CHUNK, LONG_CHUNK
        rounds = math.ceil(size / (most * threads))  # equal shares, so that threads end together
        limit = max(least, math.ceil(size / (rounds * threads)))
        return (
            functools.partial(self._read, inputs, encoded, index, place, start)
            for start, index in _slabs(walked, limit)
        )

    def _is_wide(self, inputs: dict[str, Any], size: int) -> bool:
        """Whether these are few samples of many classes, whose scores need no copy.

        They make one batch, since joining the counts of several would take longer than counting.
        """
        if self._sides > 2:  # the truth, too, has a column for each
            return False
        for name, fills in self.with_classes.items():
            scores = inputs[name]
            is_plain = type(scores) is np.ndarray and scores.flags.c_contiguous and not fills
            has_numbers = is_native(scores) and scores.dtype != bool
            if not (is_plain and has_numbers and size < min(CHUNK, scores.shape[-1] ** 2)):
                return False
        return True

    def _read(
        self,
        inputs: dict[str, Any],
        encoded: dict[str, Encoding],
        index: object,
        place: Callable[[int, int], str],
        start: int,
    ) -> Batch:
        at = functools.partial(place, start)
        columns = {}
        for name, data in inputs.items():
            part = data if index is None else data[index]
            if name in self.with_classes:
                block = class_scores.read_block(name, part, at)
                columns[name] = block.ignoring(self.with_classes[name], "_FillValue")
            else:
                columns[name] = read(name, part, at)
        for name, encoding in encoded.items():
            ignored = () if name == "sample_weight" else self._skipping.ignore_pred
            columns[name] = encoding.decode(columns[name], ignored)
        read_columns = list(columns.values())
        for i in range(self._sides):
            if read_columns[i].categories is not None and "" not in self._declared:
                read_columns[i] = read_columns[i].with_blanks_missing()
        true, *others = read_columns
        if len(columns) == self._sides:
            return Batch(true, tuple(others))
        where = columns.get("where")
        keys = [column for name, column in columns.items() if name.startswith(KEY_NAMES)]
        return Batch(
            true,
            tuple(others[: self._sides - 1]),
            columns.get("sample_weight"),
            None if where is None else _as_mask(where),
            combined(keys) if keys else None,
        )


def common_shape(inputs: dict[str, Any], with_classes: Container[str]) -> tuple[int, ...]:
    """The one shape of the inputs' samples, without its axes of length one."""
    shapes = {n: d.shape[:-1] if n in with_classes else shape_of(d) for n, d in inputs.items()}
    (first, shape), *others = shapes.items()
    squeezed = tuple([length for length in shape if length != 1])
    for name, other in others:
        if other != shape and tuple(length for length in other if length != 1) != squeezed:
            per_class = len(other) == len(shape) + 1 and name.startswith(("y_", "score"))
            use = "confusion with `class_axis`" if name == "y_pred" else "multiclass_roc"
            hint = f" If it has a score for each class, use {use}."
            raise InputError(
                f"{first} has shape {shape} and {name} has shape {other}. Give one value for "
                f"each sample in both.{hint if per_class else ''}"
            )
    return squeezed or (1,)


def are_images(y_true: Any) -> bool:
    """Whether samples lie along two or more axes. A column of shape (n, 1) is flat."""
    if type(y_true) is np.ndarray and y_true.ndim < 2:
        return False
    lengths: list[object] = []
    while isinstance(y_true, list | tuple) and y_true:
        lengths.append(len(y_true))
        y_true = y_true[0]
    is_picture = hasattr(type(y_true), "__array_interface__")
    lengths += np.shape(y_true) if is_picture else getattr(y_true, "shape", ())
    # Dask gives a length that it has not counted as NaN, or as a task.
    return sum(not isinstance(length, int) or length != 1 for length in lengths) > 1


def _in_memory_order(
    inputs: dict[str, Any], shape: tuple[int, ...], with_classes: Collection[str]
) -> tuple[dict[str, Any], tuple[int, ...] | None]:
    """Views whose axes run as the largest input lies in memory, and flat if that needs no copy.

    An axis of classes stays last.
    """
    views = dict(inputs)
    for name, data in inputs.items():
        if isinstance(data, np.ndarray | DeviceArray):
            views[name] = data.reshape(shape + data.shape[-1:] if name in with_classes else shape)
    if len(shape) == 1:
        return views, None
    leading = views[next(iter(with_classes or views))]
    axes = tuple(np.argsort(-np.abs(leading.strides[: len(shape)]), kind="stable").tolist())
    views = {name: data.transpose((*axes, len(axes))[: data.ndim]) for name, data in views.items()}
    if not with_classes and all(map(_is_contiguous, views.values())):
        views = {name: data.reshape(-1) for name, data in views.items()}
    return views, axes


def _is_contiguous(data: Any) -> bool:
    return isinstance(data, np.ndarray) and data.flags.c_contiguous


def _on_host(inputs: dict[str, Any], index: Any) -> dict[str, Any]:
    """A slab of each input."""
    return {
        name: data.piece(index) if type(data) is DeviceArray else data[index]
        for name, data in inputs.items()
    }


def _is_plain(named: tuple[str, object]) -> bool:
    """Whether an input is counted as it is, without a copy."""
    name, data = named
    if type(data) is not np.ndarray or not (data.flags.c_contiguous and data.flags.aligned):
        return False
    whole = data.dtype.kind in "biu" and name != "sample_weight"
    is_key = name.startswith(KEY_NAMES)
    return not is_key and data.dtype.isnative and (whole or data.dtype.char in "fd")


def _slabs(
    shape: tuple[int, ...], limit: int
) -> Iterator[tuple[int, tuple[int | slice, ...] | slice]]:
    """The first sample and the index of each slab of at most `limit` samples."""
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
