"""A map as a population: its pixels to measure or draw from, and the file of drawn points."""

import contextlib
import functools
import itertools
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from rasterio.windows import Window

from fastmetrics_kernels.jit import Array

from ..._errors import InputError, collect_warnings, warn
from ..._files import StrPath
from ..._inputs.batch import Areas, Batch, Patch, Reads
from ..._inputs.column import both
from ..._inputs.labels import Label
from ..._inputs.source import Labeling, Source, SourceInfo
from ..._vector.features import Fields
from .._bands.align import align
from .._bands.band import Band
from .._bands.class_bands import open_map
from .._bands.gdal import small_cache
from .._bands.grid import has_corners_off_earth, nominal_square_metres, on_earth, square_metres
from .._bands.sides import Side, is_table, parse_code
from .._on_map import Layer, open_overlay
from .._pair import Overlays, Places
from .point_files import check_point_file, is_geopackage, layers_of, output_layer, write_points
from .points import STRATUM, STRATUM_PIXELS, read_reference

if TYPE_CHECKING:
    from .polygons import PolygonFile


class Pixels(Source, Labeling):
    """Batches for a `Census`: each pixel's class and place, and perhaps its square metres."""

    def __init__(
        self,
        band: Band,
        mask: "Band | PolygonFile | None",
        alignment: str | None,
        *,
        by_area: bool,
        remapped: bool,
        maps: Sequence[Band] = (),
        zones: "Band | PolygonFile | None" = None,
    ) -> None:
        """The mask is aligned as `alignment` says. `maps` and `zones` are looked up at centres."""
        self.band, self._remapped = band, remapped
        self.usual_area = nominal_square_metres(band.grid) if by_area else None
        self._has_corners = has_corners_off_earth(band.grid)
        self._mask = None if mask is None else _layer(mask, band, alignment)
        self._maps = [_layer(other, band, "pred") for other in maps]
        self._zones = None if zones is None else _layer(zones, band, "pred")

    def reads(self, threads: int, *, long_chunks: bool = False) -> Reads:
        layers = self.band, self._mask, self._zones, *self._maps
        blocks = [layer.block for layer in layers if layer]
        windows = self.band.grid.windows(blocks, 8)
        return [functools.partial(self._read, window) for window in windows]

    def _read(self, window: Window) -> Batch:
        grid, codes = self.band.grid, self.band.read(window)
        rows = np.arange(window.row_off, window.row_off + window.height, dtype=np.int64)
        by_area, shape = self.usual_area is not None, (window.height, window.width)
        areas = square_metres(grid, window) if by_area else Areas.equal(*shape)
        masked = None if self._mask is None else self._mask.read(window).non_zero()
        return Batch(
            codes if self._remapped else codes._replace(remap=None),
            tuple(codes if other is self.band else other.read(window) for other in self._maps),
            groups=None if self._zones is None else self._zones.read(window),
            where=both(masked, on_earth(grid, window) if self._has_corners else None),
            patch=Patch(rows * grid.width + window.col_off, areas),
        )

    def reading(self) -> contextlib.AbstractContextManager[object]:
        return small_cache()  # type: ignore[no-any-return]

    def class_names(self) -> dict[Label, str]:
        return self.band.class_names()

    def label(self, text: str) -> object:
        return parse_code(text)


def _layer(file: "Band | PolygonFile", band: Band, alignment: str | None) -> Layer:
    """A raster or polygons on a band's grid."""
    if isinstance(file, Band):
        return align(file, band, alignment)[0]
    return file.on(band.grid, band.name)


_WRITTEN = "id", "x", "y", "longitude", "latitude", STRATUM, STRATUM_PIXELS
_MARKS = {"id", STRATUM, "reference"}


class Drawn(Pixels):
    """Its strata are its classes after any remap."""

    def __init__(self, side: Side, out: StrPath, overlays: Overlays, align: str | None) -> None:
        band, path, self._out = open_map(side), side.path, out
        if band.grid.control:
            raise InputError(
                f"{path} is placed only by control points or RPCs, so its pixels have no "
                "coordinates. Warp it onto a regular grid first."
            )
        check_point_file(self._out, "out", band.grid.crs)
        paths, described = [path, *band.paths], {"pred": band.described()}
        mask = None if overlays.mask is None else open_overlay("mask", overlays)
        if mask is not None:
            paths += mask.paths if isinstance(mask, Band) else [mask.name]
            described["mask"] = {"file": mask.name}
        super().__init__(band, mask, align, by_area=band.grid.is_on_earth, remapped=True)
        self.about = SourceInfo(title=path, paths=paths, described=described)

    def write(self, numbers: Array, strata: list[Label], pixels: Mapping[Label, int]) -> None:
        """Write some pixels' centres, with their strata, those sizes and a field to fill in."""
        grid = self.band.grid
        rows, columns = np.divmod(numbers, grid.width)
        fields = {
            "id": np.arange(1, numbers.size + 1),
            STRATUM: np.array(strata, object),
            "reference": np.full(numbers.size, None),
            STRATUM_PIXELS: np.array([pixels[stratum] for stratum in strata]),
        }
        self._keep_interpreted()
        centres = grid.to_ground(columns + 0.5, rows + 0.5)
        write_points(self._out, *centres, grid.crs, fields, _MARKS)

    def _keep_interpreted(self) -> None:
        """Running a script again must not cost the days that went into an earlier sample."""
        if not ((out := Path(self._out)).exists() and out.stat().st_size):
            return
        with contextlib.suppress(InputError, ImportError), collect_warnings():
            places = Places(True, "x", "y", crs="map") if is_table(str(out)) else Places(False)
            if is_geopackage(out):
                places = Places(False, layer=output_layer(out, _MARKS))
                if str(places.layer).lower() not in layers_of(out):
                    return
            earlier = read_reference(str(out), Fields({}, every=True), places, self.band.grid)
            added = (values for name, values in earlier.values.items() if name not in _WRITTEN)
            if all(value is None for values in added for value in values):
                return
        names = (out.with_stem(f"{out.stem}.{number}") for number in itertools.count(1))
        shutil.copy2(out, kept := next(name for name in names if not name.exists()))
        warn(f"{out} may hold interpreted points, so it is kept as {kept}.")
