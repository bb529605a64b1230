"""Notice pictures whose values are not class codes: colours, and the noise of lossy compression."""

import math

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader
from rasterio.windows import Window

from fastmetrics_kernels.jit import Array

from .._errors import InputError, warn
from ._sides import Side
from ._survey import Palette
from ._validity import alpha_band

_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_PICTURE_DRIVERS = ("PNG", "JPEG", "BMP", "WEBP", "PNM")
_BRIGHT = 64  # three bands that all stay below this would make a nearly black picture
_PATCH, _PATCHES_ACROSS = 512, 4
_JPEG_BLOCK = 8


def chosen_band(file: DatasetReader, side: Side) -> int:
    """The band to read. One of several must be asked for."""
    if not file.count:
        parts = ", ".join(name.replace(file.name, side.path) for name in file.subdatasets[:40])
        raise InputError(f"{side.path} has no bands of its own. Name one of {parts}.")
    if side.band is None and file.count - bool(alpha_band(file)) > 1:
        raise InputError(_several_bands(file, side))
    if side.band not in (None, *file.indexes):
        raise InputError(
            f"`band_{side.role}` is {side.band}, but {side.path} has bands 1 to {file.count}."
        )
    return side.band or 1


def _several_bands(file: DatasetReader, side: Side) -> str:
    is_overlay = side.role in ("mask", "zones")
    choose = (
        "save the one to use as a file" if is_overlay else f"choose one with `band_{side.role}`"
    )
    scores = " If each holds the scores of one class, confusion takes `argmax`." * (
        side.role == "pred"
    )
    if file.colorinterp[:3] != _RGB:
        return f"{side.path} has {file.count} bands; {choose}.{scores}"
    remedy = (
        'give their classes in `colors`, or use `colors="auto"`'
        if side.role in ("true", "pred")
        else f"convert it to one band with a {'code' if is_overlay else 'score'} for each colour"
    )
    if side.role != "score" and _colours(file) is not None:
        return (
            f"{side.path} is an RGB picture, and its colours are not codes: {remedy}."
            f"{'' if file.driver in _PICTURE_DRIVERS else scores}"
        )
    return (
        f"{side.path} has {file.count} bands, marked as RGB. If together they make colours, "
        f"{remedy}. Only if they are all the same, or each is a map of its own, {choose}."
        f"{scores}"
    )


def check_codes(file: DatasetReader, band: int, side: Side) -> None:
    """Refuse a band whose values cannot be the classes that were drawn; warn if they may not be."""
    if is_lossy(file):
        _check_lossy(_patches(file, band), side)
    colours = _colours(file) if file.colorinterp[:3] == _RGB and band <= 3 else None
    if colours is not None and np.unique(colours[:, band - 1]).size < len(colours):
        warn(
            f"{side.path} looks like an RGB picture, and band {band} alone gives different "
            "colours one value. If each colour is a class, these figures are wrong: give "
            f"`colors` in place of `band_{side.role}`."
        )


def palette(file: DatasetReader, band: int, side: Side) -> Palette:
    """The colour in which each class is shown."""
    remap, table = side.remap or {}, color_table(file, band)
    return frozenset((remap.get(code, code), rgba[:3]) for code, rgba in table.items())


def color_table(file: DatasetReader, band: int) -> dict[int, tuple[int, ...]]:
    """The red, green, blue and alpha of each stored value. Empty without a palette."""
    if file.colorinterp[band - 1] != ColorInterp.palette:
        return {}
    try:
        return dict(file.colormap(band))
    except ValueError:  # it is marked as having one, but has none
        return {}


def channels(file: DatasetReader) -> list[int]:
    """The bands of red, green and blue, and then any of alpha."""
    marks, alpha = file.colorinterp, alpha_band(file)
    if set(_RGB) <= set(marks):
        bands = [marks.index(channel) + 1 for channel in _RGB]
    else:
        bands = [band for band in file.indexes if band != alpha]
    return [*bands, alpha] if alpha else bands


def _colours(file: DatasetReader) -> Array | None:
    """Some of a picture's colours. None if it is grey, or three maps that GDAL marked as RGB."""
    patches = zip(*(_patches(file, band) for band in (1, 2, 3)), strict=True)
    pixels = np.concatenate([np.stack(rgb, axis=-1).reshape(-1, 3) for rgb in patches])
    pixels = pixels[np.append(True, (pixels[1:] != pixels[:-1]).any(axis=1))]  # less to sort
    rows = np.unique(pixels.view(f"V{3 * pixels.itemsize}"))
    colours = rows.view(pixels.dtype).reshape(-1, 3)
    tinted = colours[(colours != colours[:, :1]).any(axis=1)]
    is_bright = ((tinted >= _BRIGHT) & (tinted != file.nodata)).any()
    return colours if is_bright or (tinted.size and file.driver in _PICTURE_DRIVERS) else None


def is_lossy(file: DatasetReader) -> bool:
    """Whether a file's compression may have changed its values."""
    structure = file.tags(ns="IMAGE_STRUCTURE")
    return bool(
        file.driver == "JPEG"
        or structure.get("COMPRESSION", "").endswith("JPEG")
        or structure.get("COMPRESSION_REVERSIBILITY") == "LOSSY"
    )


def _check_lossy(patches: list[Array], side: Side) -> None:
    if all(map(_has_plain_blocks, patches)):
        return
    values = np.unique(np.concatenate([np.unique(patch) for patch in patches]))
    solid = np.unique(np.concatenate([_solid_values(patch) for patch in patches]))
    strays = values.size - solid.size
    problem = f"{side.path} is stored with lossy compression, such as JPEG, which"
    remedy = "Use the original, saved as PNG or as a lossless TIFF."
    # Where no value fills an area, a few may be the classes of a small or speckled map.
    if strays >= (2 if solid.size else 8) and not side.remap:
        raise InputError(
            f"{problem} has scattered its classes over {values.size} or more values. {remedy}"
        )
    warn(f"{problem} may have changed classes along their edges. {remedy}")


def _has_plain_blocks(pixels: Array) -> bool:
    """JPEG keeps a block of one value plain."""
    rows, columns = (np.arange(n) // _JPEG_BLOCK * _JPEG_BLOCK for n in pixels.shape)
    return bool((pixels == pixels[rows][:, columns]).all())


def _solid_values(pixels: Array) -> Array:
    """The values that fill a square of 4 × 4, which those of compression noise seldom do."""
    height, width = (n // 4 for n in pixels.shape)
    squares = pixels[: 4 * height, : 4 * width].reshape(height, 4, width, 4)
    low = squares.min(axis=(1, 3))
    return np.unique(low[low == squares.max(axis=(1, 3))])


def _patches(file: DatasetReader, band: int) -> list[Array]:
    """All of a small band, or squares that are spread over a large one."""

    def starts(length: int) -> range:
        return range(0, length, _PATCH * math.ceil(length / _PATCH / _PATCHES_ACROSS))

    return [
        file.read(band, window=Window(left, top, _PATCH, _PATCH).crop(*file.shape))
        for top in starts(file.height)
        for left in starts(file.width)
    ]
