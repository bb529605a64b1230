"""A caller's score for each class, in any container, and a one-hot truth of the same shape."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, quoted
from .._inputs.class_columns import (
    SAMPLED_ROWS,
    ClassColumns,
    Labels,
    are_positions,
    check_no_ids,
    paired_positions,
)
from .._inputs.class_scores import BFLOAT16_BITS
from .._inputs.containers import is_instance, read, sliceable, table_columns, with_index_of
from .._inputs.dtypes import is_native
from .._inputs.labels import Label, check_declared_count, declared_labels
from . import arrays
from .alignment import check_rows, is_lazy
from .arrays import ScoreBlock
from .devices import is_on_device, without_copy
from .small import plain_array
from .transposing import transposed
from .xarrays import encoding_of


class GivenScores(NamedTuple):
    """An array with an axis of classes, or a frame with a column for each class."""

    name: str
    data: Any
    axis: int
    columns: ClassColumns
    frame: dict[Any, Any] | None = None
    """The columns by name, unless `data` is an array."""

    @classmethod
    def of(cls, name: str, data: Any, class_axis: object) -> "GivenScores":
        """Find the classes, and read no score. Without an axis, they are the columns."""
        is_dask_frame = is_instance(data, "dask.dataframe", "DataFrame")
        frame = {key: data[key] for key in data.columns} if is_dask_frame else table_columns(data)
        if frame is not None:
            if class_axis not in (None, 1, -1):
                raise InputError(
                    f"`class_axis` is {class_axis!r}, but the classes of a table are its columns: "
                    "use `class_axis=1`."
                )
            return cls(name, data, 1, ClassColumns(len(frame), list(frame), is_dask_frame), frame)
        is_labelled = is_instance(data, "xarray", "DataArray")
        if is_lazy(data) and not (is_labelled or is_instance(data, "dask.array", "Array")):
            raise InputError(f"{name} is a {type(data).__name__}; give a Dask array or data frame.")
        if not hasattr(data, "shape"):
            data = np.asanyarray(sliceable(name, data))
        axis = _checked_axis(name, tuple(data.shape), class_axis)
        if math.isnan(data.shape[axis]):  # Dask has not yet counted the classes
            data = data.copy().compute_chunk_sizes()
        has_names = is_labelled and data.dims[axis] in data.coords
        names = data[data.dims[axis]].values.tolist() if has_names else []
        return cls(name, data, axis, ClassColumns(data.shape[axis], names))

    def by_class(self) -> dict[str, Any]:
        """An input for each class: the columns of a frame, or views of an array."""
        if self.frame is not None:
            return {f"{self.name}[{key!r}]": column for key, column in self.frame.items()}
        stays = is_lazy(self.data) or is_instance(self.data, "xarray", "DataArray")
        array = self.data if stays or is_on_device(self.data) else sliceable(self.name, self.data)
        before = (slice(None),) * self.axis
        return {f"{self.name}[{i}]": array[*before, i] for i in range(self.columns.size)}

    def transposed(self, threads: int) -> Array | None:
        """A copy with a row for each class, if the scores are many and lie sample by sample."""
        array = plain_array(self.data)
        if array is None or not (array.ndim == 2 and self.axis == 1 and is_native(array)):
            return None
        is_worth_it = array.flags.c_contiguous and array.size >= arrays.CHUNK // 8
        return transposed([array], threads) if is_worth_it else None

    def as_block(self) -> ScoreBlock:
        """The scores as one input, without a copy. They are as stored, in the same order."""
        if self.frame is not None:
            # Dask plans each series on its own, which is slow, so a frame of one type stays whole.
            dtypes = set(self.data.dtypes) if is_lazy(self.data) else set()
            stays_whole = len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype)
            return ScoreBlock(self.data if stays_whole else self.by_class())
        fills, scale, _ = encoding_of(self.data)
        if scale <= 0:
            raise InputError(
                f"{self.name} declares a scale_factor of {scale:g}, so its largest stored value is "
                "not its largest score. Decode it with xarray.decode_cf."
            )
        array = self.data.data if is_instance(self.data, "xarray", "DataArray") else self.data
        array = array if is_lazy(array) else without_copy(self.name, array, _as_stored)
        others = [axis for axis in range(array.ndim) if axis != self.axis]
        return ScoreBlock(array.transpose((*others, self.axis)), fills)

    def scale(self) -> float:
        """What the stored scores are to be multiplied by. An offset changes no softmax."""
        scale = encoding_of(self.data).scale
        if scale != 1 and self.data.dtype.kind == "f":
            raise InputError(
                f"{self.name} holds floats but declares a scale_factor, which may have been "
                "applied already. Decode it with xarray.decode_cf, or give .drop_attrs()."
            )
        return scale

    def check_coordinates(self, inputs: dict[str, Any]) -> None:
        """Refuse an xarray that does not pair with the other inputs, as its block cannot tell."""
        if is_instance(self.data, "xarray", "DataArray"):
            samples = self.data.isel({self.data.dims[self.axis]: 0}, drop=True)
            check_rows(inputs | {self.name: samples})

    def classes(self, true: Iterable[Label], declared: Labels | None) -> Labels:
        """The class of each score. Names give none without a true label to read them by."""
        columns = self.columns
        if declared is None:
            if not (true := set(true)):
                return ()
            classes = columns._replace(or_positions=True).match(true)
            columns.check_one_kind(classes)
            if rows := self._first_rows():
                seen = {str(label).casefold() for label in true}
                check_no_ids(rows, [name for name in rows if str(name).casefold() not in seen])
            declared = declared_labels(classes, "The names of the scores")
        if len(declared) != columns.size:
            raise InputError(
                f"`labels` has {len(declared)} classes, but {self.name} has {columns.size} scores "
                f"along its axis {self.axis}. Give the class of each score."
            )
        return self.named_columns(declared).along_axis(declared)

    def named_columns(self, declared: Labels | None) -> ClassColumns:
        """The columns, without the names 0, 1, 2 and so on that a frame has by default."""
        is_unnamed = self.frame is not None and not isinstance(self.data, dict)
        is_unnamed = is_unnamed and are_positions(self.columns.names)
        if not is_unnamed:
            return self.columns
        if declared and set(declared) == set(self.columns.names) and not are_positions(declared):
            raise InputError(
                f"The columns of {self.name} have the default names 0, 1, 2 and so on, and "
                "`labels` has these in another order. If `labels` are the classes of the columns, "
                "give .to_numpy(). If the names are, give .rename(columns=str)."
            )
        return ClassColumns(self.columns.size)

    def _first_rows(self) -> dict[object, Array]:
        """The first scores in each column of a frame. An array has no columns."""
        frame = self.frame or {}
        if frame and is_lazy(self.data):
            frame = dict(self.data.partitions[0].compute().items())
        heads = {key: sliceable(self.name, data)[:SAMPLED_ROWS] for key, data in frame.items()}
        return {key: read(self.name, head).numbers().values for key, head in heads.items()}

    def check_for_matrix(self, samples: Sequence[float] | None) -> None:
        """Refuse scores that lack the truth's shape `samples`, or that have too many classes."""
        shape = (math.nan, self.columns.size) if self.frame is not None else tuple(self.data.shape)
        name, axis = self.name, self.axis
        if samples is not None and not fits(shape, axis, samples):
            others = [other for other in range(len(shape)) if fits(shape, other, samples)]
            remedy = (
                f"Use `class_axis={others[0]}`."
                if others
                else "Give a score for each class of each sample, or leave `class_axis` out."
            )
            raise InputError(
                f"y_true has shape {samples}, but {name} has shape {shape}, which without its "
                f"axis {axis} is {(*shape[:axis], *shape[axis + 1 :])}. {remedy}"
            )
        if shape[axis] < 2:
            raise InputError(
                f"{name} has shape {shape}, but `class_axis` needs scores of two classes or more. "
                "Cut a single score at a threshold, or use roc."
            )
        check_declared_count(self.columns.size, f"Axis {axis} of {name}")


def _checked_axis(name: str, shape: tuple[float, ...], axis: object) -> int:
    """The axis of the classes, counted from 0."""
    rank = len(shape)
    if axis is None and rank < 2:
        raise InputError(f"{name} has one dimension; give a score for each class, or use roc.")
    if axis is None and rank > 2:
        raise InputError(f"{name} has shape {shape}; name its classes' axis in `class_axis`.")
    axis = 1 if axis is None else axis
    if isinstance(axis, bool) or not (isinstance(axis, int | np.integer) and -rank <= axis < rank):
        raise InputError(f"`class_axis` is {quoted(axis)}, but {name} has shape {shape}.")
    return int(axis) % rank


def _as_stored(name: str, data: Any) -> Array:
    """An array of any container's scores. Those in bfloat16 stay as they are, as their bits."""
    if is_instance(data, "torch", "Tensor") and str(data.dtype) == "torch.bfloat16":
        import torch

        if data.layout == torch.strided:
            data = sliceable(name, data.detach().view(torch.int16)).view(BFLOAT16_BITS)
    array: Array = np.asanyarray(sliceable(name, data))
    return array.view(BFLOAT16_BITS) if array.dtype.name == "bfloat16" else array


def fits(shape: Sequence[float], axis: int, samples: Sequence[float]) -> bool:
    """Whether a shape without one axis is that of the samples. Dask's unknown lengths are NaN."""
    ours = [length for i, length in enumerate(shape) if i != axis and length != 1]
    theirs = [length for length in samples if length != 1]
    return ours == theirs or any(map(math.isnan, ours + theirs))


def read_one_hot(
    y_true: Any, scores: GivenScores, declared: Labels | None
) -> tuple[Any, Labels | None]:
    """The class of each sample, and all classes. Any other truth comes back as it is."""
    true_shape, axis, size = _shape(y_true), scores.axis, scores.columns.size
    if len(true_shape) < 2 or size < 2 or true_shape != _shape(scores.data):
        return y_true, declared
    true_names, score_names = (
        [] if are_positions(names) else names
        for names in (GivenScores.of("y_true", y_true, axis).columns.names, scores.columns.names)
    )
    positions = paired_positions(("the scores", score_names), ("y_true", true_names))
    if positions:
        true_names = [true_names[i] for i in positions]
    if declared is None:
        declared = declared_labels(true_names or score_names or range(size))
    if len(declared) != size:
        raise InputError(
            f"`labels` has {len(declared)} classes, but the one-hot y_true has {size}."
        )
    of_scores = ClassColumns(size, score_names).along_axis(declared)
    classes = ClassColumns(size, true_names).along_axis(of_scores)
    if positions:  # back in the order of the truth's own columns
        classes = tuple(classes[i] for i in np.argsort(positions))
    return _decoded(y_true, axis, classes), declared


def _shape(data: Any) -> tuple[int, ...]:
    if is_instance(data, "dask.dataframe", "DataFrame", "Series"):
        return ()
    if isinstance(data, list | tuple):
        return (len(data), *_shape(data[0])) if data else (0,)
    return tuple(getattr(data, "shape", ()))


def _decoded(y_true: Any, axis: int, classes: Sequence[Label]) -> Any:
    if is_instance(y_true, "xarray", "DataArray"):
        samples = y_true.isel({y_true.dims[axis]: 0}, drop=True).drop_attrs()
        return samples.copy(data=_decoded(y_true.data, axis, classes))
    labels = np.array(classes)
    if is_lazy(y_true):
        meta = np.empty((0,) * (y_true.ndim - 1), labels.dtype)
        of_block = functools.partial(_marked_classes, axis=axis, labels=labels)
        return y_true.rechunk({axis: -1}).map_blocks(of_block, drop_axis=axis, meta=meta)
    return with_index_of(y_true, _marked_classes(sliceable("y_true", y_true), axis, labels))


def _marked_classes(marks: Array, axis: int, labels: Array) -> Array:
    values, masked = np.ma.getdata(marks), np.ma.getmaskarray(marks).any(axis)
    ones = values == 1
    is_one_hot = (ones.sum(axis) == 1) & (ones | (values == 0)).all(axis)
    if not (is_one_hot | masked).all():
        raise InputError(
            "y_true has the shape of the scores, but is not one-hot: each sample needs one 1, and "
            "0 for every other class. Give each sample's class instead, such as the argmax of soft "
            "labels. If a sample can have several, use multilabel_confusion or multilabel_roc. If "
            "the second input holds no class scores, leave `class_axis` out."
        )
    classes: Array = labels[ones.argmax(axis)]
    return np.ma.array(classes, mask=masked) if masked.any() else classes
