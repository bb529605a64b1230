"""Arrays in .npy and NIfTI files, which are read through memory maps and without GDAL."""

import itertools
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Sequence
from typing import IO

import numpy as np

from fastmetrics_kernels.jit import Array

from ..._errors import InputError, require_extra
from ..._inputs.column import Column
from ..._inputs.dtypes import DType, unpacked
from ..._plain import Json
from .sides import NO_NODATA, Side, is_nifti

_NOISE = 0.01  # of a voxel, by which the corners of one grid may differ in two files
_SCALE_NOISE = 2.0**-21  # NIfTI keeps its scale and offset as float32


class ArrayFile:
    """A .npy file."""

    class_axis = 0
    """Where the scores of several classes lie."""
    scaling = 1.0, 0.0
    """The scale and the offset that the file declares."""

    def __init__(self, path: str) -> None:
        self.path = path
        stored = self.stored()
        self.shape: tuple[int, ...] = stored.shape
        self.dtype: DType = stored.dtype

    def stored(self) -> Array:
        """The stored values, which are read only as they are used."""
        try:
            return np.asarray(np.lib.format.open_memmap(self.path, "r"))
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"Cannot read {self.path} as a .npy array: {error}") from None

    @property
    def is_scaled(self) -> bool:
        """Whether the file says that its stored values stand for others."""
        return self.scaling != (1, 0)

    def described(self) -> Json:
        """What a report's "source" says of the format."""
        return dict(zip(("scale", "offset"), self.scaling, strict=True)) if self.is_scaled else {}

    def shape_for(self, side: Side) -> list[int]:
        """The shape of a side's samples, which lacks any axis of classes."""
        shape = list(self.shape)
        if side.classes is not None and shape:
            del shape[self.class_axis]
        return shape

    def dtype_for(self, side: Side) -> DType:
        """The type of the values that a side's nodata and ignored values refer to."""
        holds_codes = not side.is_graded and side.classes is None
        return np.dtype(float) if self.is_scaled and holds_codes else self.dtype

    def codes(self, stored: Array) -> Array:
        """The classes that stored values stand for.

        To fit floats into integers, nibabel spreads them over the whole range of the type, and a
        class becomes the stored value that is nearest to it. No other value is rounded.
        """
        if not self.is_scaled:
            return stored
        scale, offset = self.scaling
        values = unpacked(stored, scale, offset)
        whole = np.rint(values)
        # With steps of 1 or more, several classes could share one stored value.
        step = abs(scale) if stored.dtype.kind in "iu" and abs(scale) < 1 else 0
        rounding = step / 2 + _SCALE_NOISE * (abs(whole) + abs(offset))
        return np.where(abs(values - whole) <= rounding, whole, values)

    def graded(self, stored: Column, side: Side) -> Column:
        """Some stored values as a side's scores, or cut as a grey truth."""
        threshold = side.threshold
        if self.is_scaled and side.role == "true" and threshold is not None and threshold % 1 == 0:
            codes, values = self.codes(stored.values), unpacked(stored.values, *self.scaling)
            is_short = (codes == threshold) & (values < threshold)
            if is_short.any() and (codes % 1 == 0).all():
                raise InputError(
                    f"The scale of {self.path} turns the class {threshold:g} into "
                    f"{values[is_short][0]}, just below the threshold. To keep that class above "
                    f"it, use `threshold_true={threshold - 0.5:g}`."
                )
        return side.graded(stored, self.scaling)

    def decoded(self, stored: Column, side: Side) -> Column:
        """Some stored values as a side's classes or scores."""
        if stored.categories is None:
            side.check_numbers()
        column = stored if side.is_graded else stored._replace(values=self.codes(stored.values))
        if side.nodata not in (None, NO_NODATA):
            column = column.ignoring((side.nodata,), f"nodata_{side.role}")
        column = column._replace(remap=side.remap)
        return self.graded(column, side) if side.is_graded else column

    def class_scores(self, side: Side) -> Array:
        """The stored scores of each class, with the classes last."""
        if self.scaling[0] < 0:
            raise InputError(
                f"{self.path} has a negative scale, so its largest stored value is not its largest "
                "score. Apply the scale before `argmax`."
            )
        side.check_class_count(self.shape[self.class_axis] if self.shape else 0)
        return np.moveaxis(self.stored(), self.class_axis, -1)


class Nifti(ArrayFile):
    """A NIfTI file, with its axes in the order i, j, k, as nibabel has them."""

    class_axis = -1

    def __init__(self, path: str) -> None:
        require_extra("nifti")
        import nibabel
        from nibabel.filebasedimages import ImageFileError
        from nibabel.spatialimages import HeaderDataError

        self.path = path
        try:
            image = nibabel.load(path)
        except (
            ImageFileError,
            HeaderDataError,
            OSError,
            ValueError,
            EOFError,
            zlib.error,
        ) as error:
            raise self._unreadable(error) from None
        if not isinstance(image, nibabel.Nifti1Image) or image.dataobj.dtype.kind not in "iuf":
            raise InputError(f"{path} is no volume of real numbers, as classes and scores are.")
        proxy, header = image.dataobj, image.header
        self.shape, self.dtype, self._offset = proxy.shape, proxy.dtype, proxy.offset
        self.scaling = float(proxy.slope), float(proxy.inter)
        is_placed = header["sform_code"] or header["qform_code"]
        self.affine: Array | None = image.affine if is_placed else None
        self._mapped: Array | None = None

    def stored(self) -> Array:
        """A compressed file is unpacked into a temporary one, which goes when the array does."""
        if not self.path.lower().endswith(".gz"):
            return self._map(self.path)
        if self._mapped is None:
            import gzip

            with gzip.open(self.path) as packed, tempfile.TemporaryFile() as scratch:
                try:
                    shutil.copyfileobj(packed, scratch, 1 << 20)
                except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                    raise self._unreadable(error) from None
                scratch.flush()
                self._mapped = self._map(scratch)
        return self._mapped

    def _map(self, file: str | IO[bytes]) -> Array:
        try:
            return np.asarray(np.memmap(file, self.dtype, "r", self._offset, self.shape, "F"))
        except (OSError, ValueError, OverflowError) as error:
            raise self._unreadable(error) from None

    def _unreadable(self, error: Exception) -> InputError:
        return InputError(
            f"Cannot read {self.path} as NIfTI; it may be missing, truncated or damaged: {error}"
        )

    def described(self) -> Json:
        return {"axes": "as in nibabel"} | super().described()

    def corners(self) -> Array:
        """Where the centres of the eight outermost voxels lie."""
        assert self.affine is not None
        ends = [(0, length - 1) for length in self.voxels]
        return np.array([self.affine @ [*corner, 1] for corner in itertools.product(*ends)])

    @property
    def voxels(self) -> tuple[int, ...]:
        """The lengths of the three axes of space."""
        return (*self.shape, 1, 1)[:3]

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_mapped": None}


def open_array(path: str) -> ArrayFile:
    """A .npy or NIfTI file, of which only the header is read."""
    return Nifti(path) if is_nifti(path) else ArrayFile(path)


def check_one_grid(paths: Iterable[str]) -> None:
    """Refuse NIfTI files among these whose voxels lie in different places."""
    volumes = [Nifti(path) for path in paths if is_nifti(path)]
    placed = [(volume, volume.affine) for volume in volumes if volume.affine is not None]
    for other, other_affine in placed[1:]:
        first, affine = placed[0]
        reach = _NOISE * np.linalg.norm(affine[:3, :3], axis=0).min()
        is_same_size = first.voxels == other.voxels
        if not (is_same_size and abs(first.corners() - other.corners()).max() <= reach):
            by_position = ' If the voxels correspond as they are stored, use `align="pixels"`.'
            raise InputError(
                f"{first.path} and {other.path} are on different grids: "
                f"{_grid_in_words(first.voxels, affine)}, against "
                f"{_grid_in_words(other.voxels, other_affine)}. Resample one onto the other's "
                "grid, as nibabel.processing.resample_from_to does with order=0."
                + by_position
                * is_same_size
            )


def check_axis_order(*files: tuple[str, Sequence[int]], align: str | None) -> None:
    """Refuse NIfTI against another format, each a path and a shape, if it fits when transposed."""
    (first, ours), (second, theirs) = ((path, [n for n in s if n != 1]) for path, s in files)
    if is_nifti(first) == is_nifti(second) or len(ours) < 2 or ours != theirs[::-1]:
        return
    doubt = (
        f"{first} has shape {tuple(ours)} and {second} has shape {tuple(theirs)}, so their axes "
        "may be in opposite orders. NIfTI is read as nibabel reads it, and ITK reverses that order."
    )
    if ours != theirs:
        raise InputError(f"{doubt} Save one of them transposed.")
    if align != "pixels":
        raise InputError(
            f'{doubt} If both are in nibabel\'s order, use `align="pixels"`. Otherwise save one of '
            "them transposed."
        )


def _grid_in_words(voxels: tuple[int, ...], affine: Array) -> str:
    import nibabel

    sizes = " × ".join(f"{size:.6g}" for size in np.linalg.norm(affine[:3, :3], axis=0))
    origin = ", ".join(f"{number:.6g}" for number in affine[:3, 3])
    axes = "".join(code or "?" for code in nibabel.aff2axcodes(np.nan_to_num(affine)))
    return f"{' × '.join(map(str, voxels))} voxels of {sizes} towards {axes} from ({origin})"
