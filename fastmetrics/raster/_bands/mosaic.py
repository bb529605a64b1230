"""A folder of georeferenced tiles as one raster, which GDAL reads through a VRT in memory."""

import contextlib
import html
import threading
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import ClassVar, NamedTuple
from xml.etree import ElementTree

import numpy as np
import rasterio
from rasterio.enums import MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window

from fastmetrics_kernels.jit import Array

from ..._errors import InputError, listing, quoted
from ..._files import files_below
from ..._inputs.labels import Label
from ..._inputs.text import fold
from . import metadata, pictures
from .gdal import Handles, as_xml, check_complete
from .grid import NOISE, WINDOW, Grid, crs_name
from .sides import is_array_file, is_sidecar, is_tile_folder
from .tiff_header import read_header

_TO_OPEN_A_TILE = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # or each tile would list the whole folder
    "GDAL_NETCDF_IGNORE_XY_AXIS_NAME_CHECKS": "YES",  # as `Handles` would ask of one file
}
_OPEN_TILES = 48
_readers = threading.BoundedSemaphore(_OPEN_TILES - 16)  # GDAL fails if all open ones are in use
_MAX_SIDE = 2**31 - 1
_OF_BANDS = "NoDataValue", "Scale", "Offset", "ColorInterp", "ColorTable"


class Contents(NamedTuple):
    """What a tile holds."""

    traits: dict[str, list[object]]
    """What must be the same in all tiles, under its name in messages."""
    bands: list[ElementTree.Element]
    """What a VRT says of each band."""
    masked: list[bool]
    """Whether each band has a mask that neither a tag nor an alpha band gives."""
    names: list[dict[Label, str]]
    nodata_values: str | None
    is_lossy: bool
    block: tuple[int, int]


class Tile(NamedTuple):
    """One file of a mosaic."""

    path: str
    grid: Grid
    contents: Contents


class Mosaic(Handles):
    """The rectangle around all the tiles of a folder. The gaps between them have no value."""

    settings: ClassVar = Handles.settings | {
        **_TO_OPEN_A_TILE,
        "GDAL_GEOREF_SOURCES": "NONE",  # the places are known, and a CRS is slow to work out
        "GDAL_MAX_DATASET_POOL_SIZE": _OPEN_TILES,
        "VRT_NUM_THREADS": 1,
    }

    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        paths, sidecars = _list_files(folder)
        self.paths = [*paths, *map(str, sidecars)]
        with rasterio.Env(**_TO_OPEN_A_TILE):
            tiles = _open_tiles(paths, sidecars)
        distinct = list({id(tile.contents): tile for tile in reversed(tiles)}.values())
        _check_alike(tiles[0], distinct)
        self.names = [_joined_names(distinct, i) for i in range(len(tiles[0].contents.bands))]
        """The class names of each band."""
        self.grid, self._boxes = _lay_out(tiles)
        _check_apart(paths, self._boxes)
        height, width = (self._boxes[:, 2:] - self._boxes[:, :2]).max(axis=0).tolist()
        self.block = (height, width) if height * width <= WINDOW else tiles[0].contents.block
        self._path = _as_vrt(tiles, self._boxes, self.grid)

    @contextlib.contextmanager
    def borrow(self) -> Iterator[DatasetReader]:
        with _readers, super().borrow() as file:
            yield file

    def covered(self, window: Window) -> Array | None:
        """False at the pixels of a window that no tile holds. None if there are none."""
        corner, shape = (window.row_off, window.col_off), (window.height, window.width)
        boxes = (self._boxes - corner * 2).clip(0, shape * 2)
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
        if areas.sum() == window.height * window.width:
            return None
        is_covered = np.zeros(shape, bool)
        for top, left, bottom, right in boxes[areas > 0].tolist():
            is_covered[top:bottom, left:right] = True
        return is_covered


def handles_of(path: str) -> Handles:
    """The handles of a raster, or of a folder of tiles."""
    return Mosaic(path) if is_tile_folder(path) else Handles(path)


def _list_files(folder: str) -> tuple[list[str], list[Path]]:
    """The tiles of a folder, and the files that lie beside them."""
    files = files_below(Path(folder), lambda path: path.name.startswith("."))
    sidecars = set(filter(is_sidecar, files))
    if not (paths := [str(file) for file in files if file not in sidecars]):
        raise InputError(f"{folder} holds no tiles.")
    return paths, sorted(sidecars)


def _open_tiles(paths: list[str], sidecars: list[Path]) -> list[Tile]:
    """GDAL opens only the first of the tiles whose headers differ just in their tie points."""
    described = {_stem(str(sidecar)) for sidecar in sidecars}
    firsts: dict[Hashable, tuple[Tile, float, float]] = {}
    tiles = []
    for path in paths:
        header = None if described and _stem(path) in described else read_header(path)
        if header is None:
            tiles.append(_open_tile(path))
            continue
        if header.tags not in firsts:
            firsts[header.tags] = _open_tile(path), header.x, header.y
        first, x, y = firsts[header.tags]
        a, b, c, d, e, f = first.grid.transform[:6]
        moved = rasterio.Affine(a, b, header.x + (c - x), d, e, header.y + (f - y))
        tiles.append(Tile(path, first.grid._replace(transform=moved), first.contents))
    return tiles


def _stem(path: str) -> str:
    """What a tile's name shares with those of its sidecars."""
    return Path(path).name.partition(".")[0].lower()


def _open_tile(path: str) -> Tile:
    if not is_array_file(path):
        with Handles(path).borrow() as file:
            check_complete(file, path)
            grid = Grid.of(file)
            if file.count and not (grid.transform.is_identity or grid.transform.is_degenerate):
                return Tile(path, grid, _read_contents(file, path))
    raise InputError(
        f"{path} is no georeferenced raster, so its folder cannot be one map. Other tiles pair "
        "by name with those of a second folder, so check that both inputs are folders."
    )


def _read_contents(file: DatasetReader, path: str) -> Contents:
    bands, dbf = as_xml(file).findall("VRTRasterBand"), metadata.dbf_beside(path)
    others = {MaskFlags.all_valid, MaskFlags.nodata, MaskFlags.alpha}
    masked = [others.isdisjoint(flags) for flags in file.mask_flag_enums]
    nodata_values = file.tags().get("NODATA_VALUES")
    traits: dict[str, list[object]] = {
        "number of bands": [file.count],
        "type": [*file.dtypes],
        "nodata": [band.findtext("NoDataValue", nodata_values or "none") for band in bands],
        "scale": [*file.scales],
        "offset": [*file.offsets],
        "palette": [pictures.color_table(file, band) for band in file.indexes],
        "kind of band": [kind.name.replace("undefined", "gray") for kind in file.colorinterp],
        "bits": ["one" if pictures.is_one_bit(file, band) else "more" for band in file.indexes],
        "mask band": ["one" if has_mask else "none" for has_mask in masked],
    }
    names = [metadata.class_names(band, dbf if file.count == 1 else None) for band in bands]
    is_lossy, block = pictures.is_lossy(file), file.block_shapes[0]
    return Contents(traits, bands, masked, names, nodata_values, is_lossy, block)


def _unlike(first: Tile, other: Tile, difference: str) -> InputError:
    return InputError(
        f"The tiles {first.path} and {other.path} differ in {difference}, so they are not one "
        "map. Save all tiles alike, or keep each map in a folder of its own."
    )


def _check_alike(first: Tile, others: list[Tile]) -> None:
    for other in others:
        for name, ours in first.contents.traits.items():
            if ours != (theirs := other.contents.traits[name]):
                values = " against ".join(" ".join(map(str, side)) for side in (ours, theirs))
                raise _unlike(first, other, name if name == "palette" else f"{name} ({values})")


def _joined_names(tiles: list[Tile], band: int) -> dict[Label, str]:
    """The class names of all tiles. Each may name only the classes that it holds."""
    by_code: dict[Label, tuple[str, Tile]] = {}
    by_name: dict[str, tuple[Label, Tile]] = {}
    for tile in tiles:
        for code, name in tile.contents.names[band].items():
            known_name, first = by_code.setdefault(code, (name, tile))
            if fold(known_name) != fold(name):
                raise _unlike(first, tile, f"legend ({code} is {listing([known_name, name])})")
            known_code, first = by_name.setdefault(fold(name), (code, tile))
            if known_code not in tile.contents.names[band] and first is not tile:
                raise _unlike(first, tile, f"legend ({quoted(name)} is {known_code} and {code})")
    return {code: name for code, (name, _) in by_code.items()}


def _lay_out(tiles: list[Tile]) -> tuple[Grid, Array]:
    """The grid around all tiles, and the top, left, bottom and right of each in its pixels."""
    first = tiles[0]
    for tile in {id(tile.grid.crs): tile for tile in tiles}.values():
        if tile.grid.crs != first.grid.crs:
            names = crs_name(first.grid.crs), crs_name(tile.grid.crs)
            raise _unlike(first, tile, f"CRS ({' against '.join(names)})")
    a, b, c, d, e, f = np.array([tile.grid.transform[:6] for tile in tiles]).T[..., None]
    widths, heights = np.array([tile.grid[:2] for tile in tiles]).T[..., None]
    across, down = widths * [0, 1, 0, 1], heights * [0, 0, 1, 1]
    columns, rows = first.grid.to_pixels(c + a * across + b * down, f + d * across + e * down)
    lefts, tops = np.rint(columns[:, :1]), np.rint(rows[:, :1])
    strayed = np.maximum(abs(columns - lefts - across), abs(rows - tops - down)).max(axis=1)
    for number in np.flatnonzero(~(strayed <= NOISE)):
        differences = first.grid.differences(tiles[number].grid)
        raise _unlike(
            first, tiles[number], f"grid ({differences[-1]}), and their pixels do not fit"
        )
    boxes = np.hstack([tops, lefts, tops + heights, lefts + widths])
    boxes -= np.tile(boxes[:, :2].min(axis=0), 2)
    height, width = map(int, boxes[:, 2:].max(axis=0))
    if max(height, width) > _MAX_SIDE:
        raise InputError(f"The tiles beside {first.path} lie too far apart to be one map.")
    # The tile in the corner gives the origin without rounding, as a single file would have it.
    nearest = int(boxes[:, :2].sum(axis=1).argmin())
    shift = rasterio.Affine.translation(-boxes[nearest, 1], -boxes[nearest, 0])
    transform = tiles[nearest].grid.transform * shift
    return Grid(width, height, transform, first.grid.crs), boxes.astype(np.int64)


def _check_apart(paths: list[str], boxes: Array) -> None:
    """Compare each tile with those that start between its top and its bottom."""
    order = boxes[:, 0].argsort(stable=True)
    tops, lefts, bottoms, rights = boxes[order].T
    for i, stop in enumerate(tops.searchsorted(bottoms).tolist()):
        overlaps = (lefts[i + 1 : stop] < rights[i]) & (rights[i + 1 : stop] > lefts[i])
        if overlaps.any():
            first, second = paths[order[i]], paths[order[i + 1 + overlaps.argmax()]]
            raise InputError(
                f"The tiles {first} and {second} overlap, so some pixels have two values. Crop or "
                "remove one, or choose among them in a VRT, as gdalbuildvrt makes it."
            )


def _as_vrt(tiles: list[Tile], boxes: Array, grid: Grid) -> str:
    """The XML of a raster with the bands of the tiles. It needs no place on the ground."""
    # The tiles' names start with that of their folder, so all are absolute or none is.
    here = "" if Path(tiles[0].path).is_absolute() else f"{Path.cwd()}/"
    placements = []
    for tile, (top, left, bottom, right) in zip(tiles, boxes.tolist(), strict=True):
        size = f'xSize="{right - left}" ySize="{bottom - top}"'
        placements.append(
            f'<SourceFilename shared="0">{html.escape(here + tile.path)}</SourceFilename>'
            f'<SrcRect xOff="0" yOff="0" {size}/><DstRect xOff="{left}" yOff="{top}" {size}/>'
        )

    def sources(band: str) -> str:
        start = f"<SimpleSource><SourceBand>{band}</SourceBand>"
        return "".join(f"{start}{placement}</SimpleSource>" for placement in placements)

    contents = tiles[0].contents
    parts = [f'<VRTDataset rasterXSize="{grid.width}" rasterYSize="{grid.height}">']
    if contents.nodata_values:
        parts.append(_metadata("", "NODATA_VALUES", contents.nodata_values))
    if any(tile.contents.is_lossy for tile in tiles):
        parts.append(_metadata("IMAGE_STRUCTURE", "COMPRESSION_REVERSIBILITY", "LOSSY"))
    for i, band in enumerate(contents.bands):
        parts.append(f'<VRTRasterBand dataType="{band.get("dataType")}" band="{i + 1}">')
        parts += [ElementTree.tostring(part, "unicode") for part in band if part.tag in _OF_BANDS]
        if contents.traits["bits"][i] == "one":
            parts.append(_metadata("IMAGE_STRUCTURE", "NBITS", "1"))
        if contents.masked[i]:
            mask = sources(f"mask,{i + 1}")
            parts.append(
                f'<MaskBand><VRTRasterBand dataType="Byte">{mask}</VRTRasterBand></MaskBand>'
            )
        parts.append(f"{sources(str(i + 1))}</VRTRasterBand>")
    return "".join(parts) + "</VRTDataset>"


def _metadata(domain: str, key: str, value: str) -> str:
    return f'<Metadata domain="{domain}"><MDI key="{key}">{html.escape(value)}</MDI></Metadata>'
