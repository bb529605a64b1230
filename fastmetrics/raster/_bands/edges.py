"""Notice classes that were blended along their edges, without loading GDAL."""

import itertools
import math
from typing import Any

import numpy as np

from fastmetrics_kernels.jit import Array

from ..._errors import InputError
from .sides import Side

MIN_BLENDS = 3  # fewer values between two classes may well be classes, such as a border
_PATCH, _PATCHES_ACROSS = 512, 4


def patch_slices(height: int, width: int) -> list[tuple[slice, slice]]:
    """The rows and columns of all of a small picture, or of squares spread over a large one."""

    def spans(length: int) -> list[slice]:
        starts = range(0, length, _PATCH * math.ceil(length / _PATCH / _PATCHES_ACROSS))
        return [slice(start, min(start + _PATCH, length)) for start in starts]

    return list(itertools.product(spans(height), spans(width)))


def check_edges(patches: list[Array], side: Side, nodata: Any) -> None:
    """Refuse a band if most of its values never fill an area, and lie between their neighbours."""
    solid = np.unique(np.concatenate([_solid_values(patch) for patch in patches]))
    settled: list[Any] = [*solid, *(side.remap or ()), *side.ignored]
    settled += [] if nodata is None else [nodata]
    masks = [~np.isin(patch, settled) & (patch == patch) for patch in patches]
    pairs = list(zip(patches, masks, strict=True))
    strays = np.concatenate([patch[is_stray] for patch, is_stray in pairs])
    blends = np.unique(strays).size
    if blends < max(MIN_BLENDS, solid.size + 1) or 2 * strays.size > sum(p.size for p in patches):
        return
    on_slopes = sum(np.count_nonzero(_on_slope(patch) & is_stray) for patch, is_stray in pairs)
    if on_slopes > 0.6 * strays.size:
        raise InputError(
            f"{side.path} has {blends} or more values that lie only along edges, as smoothing or "
            f"resizing a mask leaves them. {remedy(side.role)} If each value is a class, list "
            "them all in `labels`."
        )


def remedy(role: str) -> str:
    """What to do about blended classes on one side, as a sentence."""
    option = {"true": "threshold_true", "pred": "threshold"}.get(role)
    cut = f" cut two classes apart with `{option}`," if option else ""
    remap = f" or give each value its class in `remap_{role}`" if role in ("true", "pred") else ""
    return f"Use the original, saved without loss,{cut}{remap}".rstrip(",") + "."


def _solid_values(pixels: Array) -> Array:
    """The values that fill a square of 4 × 4, which blends seldom do."""
    height, width = (n // 4 for n in pixels.shape)
    squares = pixels[: 4 * height, : 4 * width].reshape(height, 4, width, 4)
    low = squares.min(axis=(1, 3))
    return np.unique(low[low == squares.max(axis=(1, 3))])


def _on_slope(pixels: Array) -> Array:
    """True where a value lies strictly between its two neighbours in a row or in a column."""
    is_between = np.zeros(pixels.shape, bool)
    for values, marks in (pixels, is_between), (pixels.T, is_between.T):
        rises, falls = values[1:] > values[:-1], values[1:] < values[:-1]
        marks[1:-1] |= (rises[1:] & rises[:-1]) | (falls[1:] & falls[:-1])
    return is_between
