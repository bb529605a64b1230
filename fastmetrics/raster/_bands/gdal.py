"""Open raster files from any thread, and refuse those that GDAL would cut short or fill up."""

import contextlib
import html
import logging
import math
import re
import threading
import warnings
import zlib
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, ClassVar
from xml.etree import ElementTree

import numpy as np
import rasterio
import rasterio.env
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from ..._errors import InputError
from ..._vector.timeouts import timeout_options
from .tiff_header import has_damaged_offsets

GDAL_ERRORS = (RasterioError, CPLE_BaseError)
_NO_ANSWER = re.compile(r"HTTP response code on .*: 0$")
_unanswered: ContextVar[list[str] | None] = ContextVar("unanswered", default=None)

_VOLUMES = {
    ".nrrd": "NRRD",
    ".mha": "MetaImage",
    ".mhd": "MetaImage",
    ".dcm": "DICOM",
}
_filtering = threading.RLock()


def small_cache() -> rasterio.Env:
    """Each block is read once, so GDAL need keep few. Much less brings on page faults."""
    return rasterio.Env(GDAL_CACHEMAX=20 << 20)


@contextlib.contextmanager
def without_placement_warnings() -> Iterator[None]:
    """A picture without georeferencing is a normal input. Filters are global, hence the lock."""
    with _filtering, warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        yield


class Handles:
    """Handles are not thread-safe, so each read borrows one that is idle or opens another."""

    # Without these, GDAL makes up the lost part of a truncated picture or raw file.
    settings: ClassVar[dict[str, object]] = {
        "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
        "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,
        "GDAL_ONE_BIG_READ": False,
    }

    def __init__(self, name: str) -> None:
        self._name = name
        self._path = str(Path(name).absolute()) if Path(name).exists() else name
        self._may_be_remote = not Path(name).exists() or name.lower().endswith(".vrt")
        self._idle: list[DatasetReader] = []

    @contextlib.contextmanager
    def borrow(self) -> Iterator[DatasetReader]:
        """The open file. What GDAL cannot read of it is bad input."""
        try:
            server = _answering(self._name) if self._may_be_remote else contextlib.nullcontext()
            with server, rasterio.Env(**self.settings):
                try:
                    file = self._idle.pop()
                except IndexError:
                    file = _opened(self._path)
                yield file
        except GDAL_ERRORS as error:
            raise InputError(self._unreadable(error)) from None
        self._idle.append(file)

    def _unreadable(self, error: Exception) -> str:
        volume = _VOLUMES.get(Path(self._name.lower().removesuffix(".gz")).suffix)
        if volume and Path(self._path).is_file():
            return (
                f"{self._name} is a {volume} file, a format that is not read. Load it with a "
                "library for that format, and save the array as NIfTI or as a .npy file."
            )
        if "Unsupported codec" in str(error) and "zarr" in self._name.lower():
            return (
                f"GDAL {rasterio.__gdal_version__} cannot decode {self._name}: {error}. Save it "
                "with zarr_format=2, or install a rasterio with a newer GDAL."
            )
        return (
            f"Cannot read {self._name} as a raster; it may be missing, truncated or damaged. "
            f"GDAL says: {error.__cause__ or error}"
        )

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_idle": []}


def _opened(path: str) -> DatasetReader:
    """GDAL turns a NetCDF variable upside down unless coordinates tell it otherwise.

    So it is told to trust coordinates that lack CF's attributes, and where there are none, to keep
    the order of the rows. Only GDAL itself writes such a file from the bottom.
    """
    with without_placement_warnings():
        file = rasterio.open(path)
        if file.driver != "netCDF" or "NC_GLOBAL#GDAL" in file.tags():
            return file
        for option, value in ("IGNORE_XY_AXIS_NAME_CHECKS", "YES"), ("BOTTOMUP", "NO"):
            if file.transform.is_identity:
                file.close()
                with rasterio.Env(**{f"GDAL_NETCDF_{option}": value}):
                    file = rasterio.open(path)
        return file


def as_xml(file: DatasetReader) -> ElementTree.Element:
    """All that GDAL knows of a file. rasterio shows some of it only through a VRT."""
    with rasterio.MemoryFile(ext=".vrt") as vrt, without_placement_warnings():
        rasterio.shutil.copy(file, vrt.name, driver="VRT")
        return ElementTree.fromstring(vrt.read())


def band_as_xml(file: DatasetReader, band: int) -> ElementTree.Element:
    """All that GDAL knows of a band."""
    element = as_xml(file).find(f"VRTRasterBand[@band='{band}']")
    return ElementTree.Element("VRTRasterBand") if element is None else element


@contextlib.contextmanager
def _answering(name: str) -> Iterator[None]:
    """Refuse what this thread reads of a raster in the block, if a request got no answer.

    GDAL asks for dozens of files that might lie beside a raster. It would wait for each in turn,
    and take one that timed out for absent, although that file may hold the nodata or the mask.
    """
    unanswered: list[str] = []
    token = _unanswered.set(unanswered)
    try:
        with rasterio.Env(**timeout_options()):
            yield
    except Exception:
        if not unanswered:
            raise
    finally:
        _unanswered.reset(token)
    if unanswered:
        raise InputError(f"Cannot read {name}: its server does not answer.")


def _notice(record: logging.LogRecord) -> bool:
    """A filter for GDAL's log, which is the only place where it tells of such a request."""
    unanswered = _unanswered.get()
    if unanswered is not None and _NO_ANSWER.search(record.getMessage()):
        unanswered.append(record.getMessage())
        rasterio.env.setenv(CPL_VSIL_CURL_ALLOWED_FILENAME="none")  # further requests fail at once
    return True


logging.getLogger("rasterio._env").addFilter(_notice)


_PAGED_DRIVERS = ("GTiff", "NITF", "PDF", "HEIF", "AVIF")
_PCRASTER_HEADER = 256
_NETCDF_TYPE_BYTES = dict(enumerate([1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8], 1))


def check_complete(file: DatasetReader, name: str) -> None:
    """Refuse a file of several pages, or one that lacks the pixels that its header promises."""
    if (pages := _pages(file)) > 1:
        raise InputError(
            f"{name} has {pages} pages or frames, but only a file of one is read. Save each as "
            "a file in a folder, or the whole stack as a .npy array."
        )
    if file.driver == "GTiff" and has_damaged_offsets(file.name):
        raise InputError(f"{name} is damaged: its header does not tell where its pixels lie.")
    if file.driver == "PCIDSK" and Path(file.name).is_file() and _lacks_pcidsk_pixels(file):
        raise InputError(f"{name} is truncated: some of its pixels lie past the end of its file.")
    if file.driver in ("ENVI", "PCRaster", "netCDF", "VRT"):
        for path in filter(Path.is_file, map(Path, file.files)):
            if path.stat().st_size < (promised := _promised_bytes(file, path)):
                part = "" if path.name in name else f" {path.name}"
                raise InputError(
                    f"{name} is truncated: the header promises{part} {promised:,} bytes."
                )


def _pages(file: DatasetReader) -> int:
    """GDAL lists pages as subdatasets, and knows overviews and masks from them."""
    if file.driver == "PNG":
        return _png_frames(file.name)
    if file.driver not in _PAGED_DRIVERS or not file.count or file.name.startswith("GTIFF_DIR:"):
        return 1
    # ImageJ lists only the first page of a large stack.
    stack = re.search(r"^images=(\d+)", file.tags().get("TIFFTAG_IMAGEDESCRIPTION", ""), re.M)
    return max(len(file.subdatasets), int(stack[1]) // file.count if stack else 1)


def _png_frames(path: str) -> int:
    """GDAL reads only the still picture of an animation, whose acTL chunk precedes the pixels."""
    with contextlib.suppress(OSError), Path(path).open("rb") as stream:
        stream.seek(8)
        while (head := stream.read(8))[4:] not in (b"IDAT", b""):
            if head[4:] == b"acTL":
                return int.from_bytes(stream.read(4))
            stream.seek(int.from_bytes(head[:4]) + 4, 1)
    return 1


def _lacks_pcidsk_pixels(file: DatasetReader) -> bool:
    """Whether a PCIDSK file, or a raw band beside it, ends before its pixels do.

    A whole file with tiles or overviews is shorter than its header says. So the rest is filled
    in two ways, which gives the same pixels only if none lies there.
    """
    path = Path(file.name)
    band_bytes = file.width * file.height * min(np.dtype(kind).itemsize for kind in file.dtypes)
    if raw_bands := [Path(name) for name in file.files if re.search(r"\.\d{3}$", name)]:
        return any(band.is_file() and band.stat().st_size < band_bytes for band in raw_bands)
    with path.open("rb") as stream:
        promised = 512 * int(stream.read(32)[16:])
    if path.stat().st_size >= promised:
        return False
    return _checksums(path, promised, fill=0) != _checksums(path, promised, fill=1)


def _checksums(path: Path, length: int, fill: int) -> list[int]:
    """The checksum of each block of a raster whose file is lengthened with one byte."""
    size = path.stat().st_size
    regions = (
        f"<VSISparseFile><Length>{length}</Length><SubfileRegion><Filename>{html.escape(str(path))}"
        f"</Filename><RegionLength>{size}</RegionLength></SubfileRegion><ConstantRegion>"
        f"<DestinationOffset>{size}</DestinationOffset><RegionLength>{length - size}"
        f"</RegionLength><Value>{fill}</Value></ConstantRegion></VSISparseFile>"
    )
    with (
        rasterio.MemoryFile(regions.encode()) as layout,
        without_placement_warnings(),
        rasterio.open(f"/vsisparse/{layout.name}") as filled,
    ):
        return [
            zlib.crc32(filled.read(band, window=window))
            for band in filled.indexes
            for _, window in filled.block_windows(band)
        ]


def _promised_bytes(file: DatasetReader, path: Path) -> int:
    if file.driver in ("netCDF", "VRT"):
        with path.open("rb") as stream:
            is_classic = stream.read(3) == b"CDF"  # netCDF-4 notices for itself
            return _NetcdfHeader(stream).end_of_data() if is_classic else 0
    envi = file.tags(ns="ENVI")
    if path != Path(file.name) or envi.get("file_compression") == "1":
        return 0
    header = _PCRASTER_HEADER if file.driver == "PCRaster" else int(envi.get("header_offset", 0))
    return header + int(file.width * file.height * file.count * np.dtype(file.dtypes[0]).itemsize)


class _NetcdfHeader:
    """The header of a classic netCDF file, from its version byte on. No library gives its sizes."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        version = self._number(1)
        self._count_bytes, self._offset_bytes = 8 if version == 5 else 4, 4 if version == 1 else 8

    def end_of_data(self) -> int:
        """Where the last value of any variable ends."""
        records = self._count()
        if records == 256**self._count_bytes - 1:  # a stream, which does not know its length
            records = 0
        lengths = [self._dimension() for _ in self._entries()]
        self._skip_attributes()
        variables = [self._variable(lengths) for _ in self._entries()]
        slabs = [size for _, size, in_records in variables if in_records]
        record = slabs[0] if len(slabs) == 1 else sum(map(_padded, slabs))
        ends = (
            start + size + in_records * (records - 1) * record
            for start, size, in_records in variables
        )
        return max(ends, default=0)

    def _dimension(self) -> int:
        self._skip_values(1)  # its name
        return self._count()

    def _variable(self, lengths: list[int]) -> tuple[int, int, bool]:
        """Its start, its bytes, and whether it has so many in each record."""
        self._skip_values(1)
        shape = [lengths[self._count()] for _ in range(self._count())]
        self._skip_attributes()
        size = _NETCDF_TYPE_BYTES[self._number(4)] * math.prod(filter(None, shape))
        self._count()  # the stated size, which is wrong past 4 GB
        return self._number(self._offset_bytes), size, 0 in shape

    def _skip_attributes(self) -> None:
        for _ in self._entries():
            self._skip_values(1)
            self._skip_values(_NETCDF_TYPE_BYTES[self._number(4)])

    def _entries(self) -> range:
        self._number(4)  # the kind of list
        return range(self._count())

    def _skip_values(self, item_bytes: int) -> None:
        self._stream.seek(_padded(self._count() * item_bytes), 1)

    def _count(self) -> int:
        return self._number(self._count_bytes)

    def _number(self, size: int) -> int:
        if len(data := self._stream.read(size)) < size:
            raise InputError(f"{self._stream.name} is truncated within its header.")
        return int.from_bytes(data, "big")


def _padded(size: int) -> int:
    return size + -size % 4
