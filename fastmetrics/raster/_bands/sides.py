"""One side of a comparison: a file, its kind and how to read it, without loading GDAL."""

import contextlib
import sqlite3
from pathlib import Path, PurePath
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics_kernels.jit import Array

from ... import _files
from ..._errors import InputError, listing, quoted, warn
from ..._inputs.class_scores import largest_class
from ..._inputs.column import Column, as_bits, both
from ..._inputs.dtypes import DType, in_dtype
from ..._inputs.labels import Label
from ..._inputs.source import Cut
from ..._inputs.text import fold, parse_label
from ..._jobs.options import parse_number
from ..._plain import Json
from ..._small_tables.colors import Colors

Colour: TypeAlias = tuple[int, ...]
Palette: TypeAlias = frozenset[tuple[Label, Colour]]

NO_NODATA = "none"
_TABLES = {
    *_files.DELIMITED_SUFFIXES,
    *_files.PARQUET_SUFFIXES,
    *_files.ARROW_SUFFIXES,
    *_files.JSON_LINES_SUFFIXES,
    *_files.WORKBOOK_SUFFIXES,
}
_SIDECARS = {
    *(".xml", ".aux", ".ovr", ".msk", ".rrd", ".hdr", ".prj", ".stx", ".clr", ".qml", ".rpb"),
    *(".tfw", ".tifw", ".tiffw", ".pgw", ".pngw", ".jgw", ".jpgw", ".j2w", ".bpw", ".gfw", ".wld"),
    *(".dbf", ".cpg", ".txt", ".md", ".json", ".csv", ".db", ".ini"),
}


class Side(NamedTuple):
    """A file, and how to read it. `role` is "true", "pred", "score", "mask" or "zones"."""

    path: str
    role: str
    band: int | None = None
    nodata: Any = None
    """A number, NO_NODATA, or None for the file's own tag."""
    remap: dict[Label, Label] | None = None
    ignored: tuple[object, ...] = ()
    classes: tuple[Label, ...] | None = None
    """The class of each band, if the bands are scores of which the largest counts."""
    colors: Colors | None = None
    needs_colors: bool = True
    """Whether any `colors` are meant for this file, because the reference cannot have them."""
    threshold: float | None = None
    """Where a score or a grey truth is cut."""
    keeps_logits: bool = False
    """Whether the bands of `classes` are logits, which are to be read along with their largest."""

    @property
    def is_graded(self) -> bool:
        """Whether its values are amounts, and not the codes of classes."""
        return self.role == "score" or self.threshold is not None

    @property
    def threshold_option(self) -> str:
        """The option that gives its `threshold`."""
        return "threshold_true" if self.role == "true" else "threshold"

    def graded(self, stored: Column, scaling: tuple[float, float]) -> Column:
        """Stored amounts as their scale and offset declare them, and a truth's as 0 and 1."""
        if scaling == (1, 0):
            self._check_threshold(stored)
            if self.role == "score":
                return stored
        amounts = stored.ignoring(self.ignored, f"ignore_{self.role}")
        if scaling != (1, 0):
            amounts = amounts.scaled(*scaling)
        if self.role == "score" or self.threshold is None:
            return amounts
        flags = Cut(self.threshold, False, ()).flags(amounts)
        return flags._replace(values=as_bits(flags.values), is_scaled=True)

    def check_remap(self) -> None:
        """Refuse a remap onto an ignored code, which may be meant to be skipped or counted."""
        remap, ignored, role = self.remap or {}, self.ignored, self.role
        skipped = list(map(_folded, ignored))
        for code in dict.fromkeys(remap.values()):
            if code not in ignored or remap.get(code, code) != code:
                continue
            sources = (old for old, new in remap.items() if new == code)
            counted = [old for old in sources if _folded(old) not in skipped]
            if counted:
                every = ",".join(map(str, [*ignored, *counted]))
                raise InputError(
                    f"`remap_{role}` turns {listing(counted)} into {quoted(code)}, but "
                    f"`ignore_{role}` applies before the remap. To skip them too, use "
                    f'`ignore_{role}="{every}"`. To count them, also remap {quoted(code)} itself '
                    "to any other code."
                )

    def given_nodata(self, dtype: DType) -> Any:
        """The nodata that an option gives, if any, as a file of this type holds it."""
        if self.nodata in (None, NO_NODATA) or self.nodata != self.nodata:
            return None
        if (stored := in_dtype(self.nodata, dtype)) is None:
            raise InputError(
                f"`nodata_{self.role}` is {self.nodata}, which {self.path} ({dtype}) cannot hold."
            )
        return stored

    def _check_threshold(self, scores: Column) -> None:
        """Refuse a threshold between 0 and 1 on probabilities that are saved as whole numbers."""
        values, threshold = scores.values, self.threshold
        if threshold is None or not 0 < threshold < 1 or values.dtype.kind not in "iu":
            return
        # These values pass the threshold, but would not if it were a share of their type's range.
        is_faint = (values > 1) & (values < threshold * np.iinfo(values.dtype).max)
        wanted = scores.ignoring(self.ignored, f"ignore_{self.role}").wanted()
        doubtful = both(is_faint & (values != 255), wanted)
        if doubtful is not None and doubtful.any():
            option = self.threshold_option
            raise InputError(
                f"{scores.name} holds whole numbers such as {values[doubtful.argmax()]}, so a "
                f"`{option}` of {threshold:g} only tells 0 from the rest. Give it as a stored "
                f"value, such as `{option}={threshold * 255:g}` for scores from 0 to 255, or "
                f"`{option}=1` to flag all that are above 0."
            )

    def check_class_count(self, bands: int) -> None:
        """Refuse bands of scores that are not one for each of the classes."""
        if bands < 2:
            raise InputError(
                f"`argmax` needs a band for each class, two or more, but {self.path} has {bands}. "
                "Cut a single score with `threshold`."
            )
        if bands != (count := len(self.classes or ())):
            raise InputError(
                f"`labels` has {count} classes, but {self.path} has {bands} bands of scores. Give "
                "the class of each band."
            )

    def codes(self) -> Array:
        """The classes of the bands, in the narrowest type that holds them."""
        codes = np.array(self.classes)
        narrow = np.min_scalar_type(codes.max()) if codes.min() >= 0 else codes.dtype
        return codes.astype(narrow)

    def pixel_dtype(self, stored: DType) -> DType:
        """The type of a pixel of class scores: its code, or a record of that and its logits."""
        codes = self.codes()
        if not self.keeps_logits:
            return codes.dtype
        return np.dtype([("code", codes.dtype), ("logits", stored, codes.shape)], align=True)

    def chosen(self, block: Column) -> tuple[Array, Array | None]:
        """The pixels that a block of class scores gives, and where they have a class."""
        codes, keep = largest_class(block, self.codes())
        if not self.keeps_logits:
            return codes, keep
        pixels = np.empty(codes.shape, self.pixel_dtype(block.values.dtype))
        pixels["code"], pixels["logits"] = codes, block.values
        return pixels, keep

    def with_logits(self, codes: Column, stored: Array, scale: float) -> Column:
        """Some pixels' classes with their logits, if these are kept. An offset changes nothing."""
        if not self.keeps_logits:
            return codes
        logits = stored.reshape(-1, stored.shape[-1])
        return codes._replace(logits=logits if scale == 1 else logits * np.float64(scale))

    def check_ignored(self, dtype: DType) -> None:
        """Warn of values to ignore that a file cannot hold."""
        numbers = [v for v in self.ignored if isinstance(v, int | float) and v == v]
        if impossible := [value for value in numbers if in_dtype(value, dtype) is None]:
            warn(
                f"`ignore_{self.role}` gives {listing(impossible)}, which {self.path} ({dtype}) "
                "cannot hold, so it skips nothing there."
            )

    def check_numbers(self) -> None:
        """Refuse a remap of text, which a file of numbers would pass over."""
        if words := [old for old in self.remap or () if isinstance(old, str)]:
            raise InputError(
                f"`remap_{self.role}` recodes {listing(words)}, but {self.path} holds numbers. "
                "Give each old code and then its new one, as in 21=2,22=2."
            )

    def described(self, **details: object) -> Json:
        """This side in a report's "source"."""
        remap = {"remap": {str(old): new for old, new in self.remap.items()}} if self.remap else {}
        is_cut = self.role == "true" and self.threshold is not None
        cut = {"threshold": self.threshold} if is_cut else {}
        return {"file": str(self.path)} | details | cut | remap


def _folded(value: object) -> object:
    return fold(value) if isinstance(value, str) else value


def parse_code(text: str) -> object:
    """A typed value as a raster would hold it, where "nan" and 0.5 are numbers too."""
    number = parse_number(text)
    return parse_label(text) if isinstance(number, str) else number


def is_nifti(path: str) -> bool:
    """Whether a file is named as a NIfTI volume is, compressed or not."""
    return path.lower().endswith((".nii", ".nii.gz"))


def is_array_file(path: str) -> bool:
    """Whether a file holds an array that is read without GDAL."""
    return path.lower().endswith(".npy") or is_nifti(path)


def without_extension(path: PurePath) -> str:
    """A tile's name, which its partner in any format shares."""
    is_packed = path.name.lower().endswith(".nii.gz")
    return (path.with_suffix("") if is_packed else path).with_suffix("").as_posix()


def is_sidecar(path: Path) -> bool:
    """Whether a file is of a kind that lies beside tiles without being one."""
    return path.suffix.lower() in _SIDECARS and not path.is_dir()


def is_tile_folder(path: str) -> bool:
    """Zarr stores and ArcInfo grids are folders too, but each is one raster."""
    folder = Path(path)
    marks = "hdr.adf", ".zgroup", ".zarray", "zarr.json"
    return folder.is_dir() and not any((folder / mark).exists() for mark in marks)


def is_table(path: str) -> bool:
    """Whether a file is named as a table is, compressed or not."""
    name = Path(_files.split_sheet(path)[0].lower())
    inner = Path(name.stem) if name.suffix in _files.COMPRESSIONS else name
    return path == "-" or inner.suffix in _TABLES


def is_vector(path: str) -> bool:
    """Whether a file holds features. A GeoPackage may hold either, so it is asked."""
    suffix = Path(path).suffix.lower()
    if suffix != ".gpkg":
        return suffix in (*_files.VECTOR_SUFFIXES, ".json", ".gdb")
    if not Path(path).is_file():
        return False
    try:
        kinds = ask_geopackage(Path(path), "SELECT data_type FROM gpkg_contents")
    except InputError:  # the vector reader will say what is wrong with it
        return True
    return "features" in kinds or not kinds


def ask_geopackage(path: Path, query: str, *arguments: str) -> set[str]:
    """The values that a query of one column finds in a GeoPackage."""
    address = f"{path.absolute().as_uri()}?immutable=1"
    try:
        with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
            return {value for (value,) in database.execute(query, arguments)}
    except sqlite3.Error as error:
        raise InputError(f"{path} exists, but its layers cannot be read: {error}.") from None
