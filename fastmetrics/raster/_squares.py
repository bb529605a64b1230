"""Squares of pixels: as clusters, and as groups that are named by where they lie."""

import functools
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, quoted
from .._files import StrPath
from .._inputs.column import Column
from .._inputs.group_codes import MAX_GROUPS
from .._inputs.group_keys import as_keys, columns_of, key_table
from .._inputs.source import SourceInfo

if TYPE_CHECKING:
    from ._bands.grid import Grid

_NAME = "the squares"
_KEY_BITS, _MAX_SIDE = 62, 2**31
_PRECISION = 1e-3  # of a pixel, to which a key is rounded
_AXES = {2: ["row", "column"], 3: ["i", "j", "k"]}


class Blocks(NamedTuple):
    """Numbers the squares of a raster from its first pixel, or the cubes of a volume."""

    side: int
    strides: tuple[int, ...]
    """What a step of one square along each axis adds to the number."""
    first: int

    @classmethod
    def of(cls, side: int, shape: Sequence[int], place: str) -> "Blocks":
        """Clusters, whose numbers tell the raster too, so that they stay apart in a sum.

        `place` is the same for all rasters whose squares are the same ground.
        """
        counts = _count_squares("block", side, shape)
        pixels = min(int(side), max(1, *shape))
        described = " ".join(map(str, [pixels, *shape, place]))
        identity = zlib.crc32(described.encode(errors="replace"))
        strides = tuple(math.prod(counts[axis + 1 :]) for axis in range(len(shape)))
        return cls(pixels, strides, identity >> 1 << 32)

    def by_axis(self, shape: Sequence[int]) -> list[Array]:
        """What the position on each axis adds to a number, ready to broadcast."""
        axes = zip(np.indices(shape, sparse=True), self.strides, strict=True)
        first, *others = (positions // self.side * stride for positions, stride in axes)
        return [first + self.first, *others]

    def at(self, rows: Array, columns: Array) -> Column:
        """The numbers at some pixels."""
        down, across = self.strides
        return Column(_NAME, self.first + rows // self.side * down + columns // self.side * across)

    def in_window(self, rows: range, columns: range) -> Column:
        """The numbers in a rectangle, as small positions among the few that it has."""
        down, across = (
            np.arange(r.start - r.start % self.side, r.stop, self.side) for r in (rows, columns)
        )
        starts = rows.start % self.side, columns.start % self.side
        positions = _positions(self.side, *starts, len(rows), len(columns))
        return Column(_NAME, positions, self.at(down[:, None], across).values.ravel())


def _count_squares(option: str, side: int, shape: Sequence[int]) -> list[int]:
    """The number of squares along each axis."""
    if not (isinstance(side, Integral) and side >= 1):
        raise InputError(f"`{option}` is {quoted(side)}; give a number of pixels, such as 256.")
    counts = [-(-length // int(side)) for length in shape]
    if math.prod(counts) > MAX_GROUPS:
        raise InputError(
            f"`{option}` is {side}, which makes more than {MAX_GROUPS:,} squares, the limit."
        )
    return counts


@functools.lru_cache(maxsize=4)
def _positions(side: int, top: int, left: int, height: int, width: int) -> Array:
    """Each pixel's square within a window. Most windows have the same ones."""
    down, across = np.arange(top, top + height) // side, np.arange(left, left + width) // side
    down *= across[-1] + 1
    dtype = np.min_scalar_type(down[-1] + across[-1])
    return np.ravel(down.astype(dtype)[:, None] + across.astype(dtype))


class KeyAxis(NamedTuple):
    """One part of the key of a square, which is `start` + `step` × its position along an axis."""

    name: str
    axis: int
    start: float
    step: float


class Squares:
    """The groups of `by_block`. A key is the x and y of a centre, or else the first pixel's index.

    Batches hold numbers that ascend as the keys do, with a digit for each part of the key.
    """

    def __init__(self, side: int, shape: Sequence[int], grid: "Grid | None" = None) -> None:
        """Without a `grid`, the keys are the same for any shape, as tiles need them."""
        self._counts = _count_squares("by_block", side, shape)
        if side > _MAX_SIDE:
            raise InputError(f"`by_block` is {side}, but the limit is {_MAX_SIDE:,}.")
        self.side, self._grid = int(side), grid
        self._radix = 1 << _KEY_BITS // len(shape)
        if max(self._counts) > self._radix:
            raise InputError(f"`by_block` makes more than {self._radix:,} cubes along one axis.")
        names = _AXES.get(len(shape)) or [f"axis_{axis}" for axis in range(len(shape))]
        self._parts = [KeyAxis(name, axis, 0, self.side) for axis, name in enumerate(names)]
        self._is_placed = bool(grid and not (grid.transform.is_identity or grid.is_rotated))
        if grid and self._is_placed:
            width, _, left, _, height, top = grid.transform[:6]
            self._parts = [
                KeyAxis("x", 1, left + width * side / 2, width * side),
                KeyAxis("y", 0, top + height * side / 2, height * side),
            ]

    @property
    def blocks(self) -> Blocks:
        """Gives each pixel the number of its square."""
        strides, first = [0] * len(self._parts), 0
        for digit, part in enumerate(reversed(self._parts)):
            weight = self._radix**digit
            strides[part.axis] = weight if part.step > 0 else -weight
            first += 0 if part.step > 0 else weight * (self._radix - 1)
        return Blocks(self.side, tuple(strides), first)

    def added_to(self, about: SourceInfo, *, has_clusters: bool) -> SourceInfo:
        """A source's description with these groups, whose numbers come just before any clusters."""
        return replace(
            about,
            group_columns=(*about.group_columns, *(part.name for part in self._parts)),
            keys_of=functools.partial(self._keys_of, -1 - has_clusters),
            described=about.described | {"by_block": self.side},
            group_map=self if self._grid else None,
            # Rounded, since the files of one grid may differ in the last digits of a pixel's size.
            square_size=tuple(float(f"{abs(part.step):.6g}") for part in self._parts),
        )

    def _keys_of(self, position: int, counted: Array) -> Array:
        """Put the parts of their keys in the place of one column, the numbers of the squares."""
        if not counted.size:
            return counted
        columns = columns_of(counted)
        position += len(columns)
        digits = np.unravel_index(columns[position], [self._radix] * len(self._parts))
        spelled = []
        for part, digit in zip(self._parts, digits, strict=True):
            steps = digit if part.step > 0 else self._radix - 1 - digit
            distinct, places = np.unique(part.start + part.step * steps, return_inverse=True)
            decimals = math.ceil(-math.log10(abs(part.step) / self.side * _PRECISION))
            rounded = [round(float(value), max(decimals, 0)) for value in distinct]
            are_whole = all(value.is_integer() for value in rounded)
            spelled.append(as_keys(list(map(int, rounded)) if are_whole else rounded)[places])
        return key_table([*columns[:position], *spelled, *columns[position + 1 :]])

    def image(self, keys: Array, values: Array) -> Array:
        """See `GroupMap`."""
        index = [np.zeros(0, int)] * 2
        for part, column in zip(self._parts, columns_of(keys), strict=True):
            index[part.axis] = np.rint((column.astype(float) - part.start) / part.step).astype(int)
        image = np.full(self._counts, np.nan)
        image[*index] = values
        return image

    def outline(self) -> dict[str, tuple[float, float]]:
        """See `GroupMap`."""
        edges = {}
        for part in sorted(self._parts, key=lambda part: -part.axis):
            start = part.start - part.step / 2 if self._is_placed else part.start
            edges[part.name] = start, start + part.step * self._counts[part.axis]
        return edges

    def write(self, path: StrPath, images: Mapping[str, Array]) -> None:
        """See `GroupMap`."""
        from ._geotiff import BLOCK, Bands, write_geotiff

        assert self._grid is not None
        coarse = self._grid.coarsened(self.side)
        pixels = np.array(list(images.values()))
        windows = coarse.windows([BLOCK], pixels[:, 0, 0].nbytes)
        parts = ((window, pixels[:, *window.toslices()].copy()) for window in windows)
        write_geotiff(path, coarse, Bands(list(images), "float64", math.nan), parts)
