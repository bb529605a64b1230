"""What every job on a map or score raster has, whatever its reference."""

import contextlib
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

from rasterio.windows import Window

from .._errors import require_extra
from .._inputs.batch import Batch
from .._inputs.column import Column
from .._inputs.dtypes import DType
from .._inputs.labels import Label
from .._inputs.source import About
from .._jobs.options import Options
from .._plain import Json
from ._band import Band
from ._gdal import small_cache
from ._grid import Grid
from ._sides import Pair, Side, Together, check_zones, is_vector, parse_code

if TYPE_CHECKING:
    from ._polygons import PolygonFile, Polygons


class Layer(Protocol):
    """Anything that has a value at each pixel of a grid."""

    @property
    def block(self) -> tuple[int, int]: ...

    @property
    def dtype(self) -> DType: ...

    def read(self, window: Window) -> Column: ...


class OnMap(Pair):
    """A map or score raster, with its reference and perhaps a mask and zones."""

    def __init__(
        self,
        mapped: Band,
        reference: Json,
        paths: list[str],
        options: Options,
        together: Together,
    ) -> None:
        self.map, self._options, self.together = mapped, options, together
        self.about = About(
            title=f"{reference['file']} and {mapped.name}",
            paths=[reference["file"], mapped.name, *paths, *mapped.paths],
            described={"true": reference, mapped.side.role: mapped.described()},
            missing="skip",  # NaN is a raster's usual way to say nodata
        )
        self.overlays: dict[str, Band | Polygons] = {}
        if mapped.side.role == "pred":
            self.note(mapped)

    def note(self, band: Band) -> None:
        """Add a band of classes to the survey."""
        nodata = None if band.nodata is None or band.side.remap else band.nodata.item()
        self.together.survey.note_band(band.name, band.side.role, band.palette, nodata)

    def add_overlays(self, grid: Grid) -> None:
        """Open the mask and the zones, unless an earlier tile has. Polygons go on the grid."""
        opened = self.together.overlays
        for role in "mask", "zones":
            if (path := getattr(self._options, role)) is None:
                continue
            if role not in opened or opened[role].name != path:
                opened[role] = self._open_overlay(role, path)
            file = opened[role]
            self.overlays[role] = file if isinstance(file, Band) else file.on(grid, self.map.name)
            self.about = replace(
                self.about,
                paths=[*self.about.paths, *self.overlays[role].paths],
                described=self.about.described | {role: {"file": path}},
                group_columns=("zone",) if role == "zones" else (),
            )

    def note_alignment(self, way: str) -> None:
        """Say how the reference and the map are paired."""
        described = self.about.described | {"alignment": way}
        self.about = replace(self.about, alignment=way, described=described)

    def _open_overlay(self, role: str, path: str) -> "Band | PolygonFile":
        fields = {"zone_field": self._options.zone_field} if role == "zones" else {}
        if not (is_vector(path) or any(fields.values())):
            return Band(Side(path, role))
        require_extra("vector")
        from ._features import Features
        from ._polygons import PolygonFile

        features = Features(path, fields, self._options.encoding)
        zones = features.columns.get("zone_field")
        return PolygonFile(features, zones and zones.skipping_missing())

    def overlaid(self, batch: Batch, found: dict[str, Column]) -> Batch:
        """A batch with the mask and the zones among the columns that were read for it."""
        mask = found["mask"].non_zero() if "mask" in found else None
        if "zones" in found and isinstance(self.overlays["zones"], Band):
            check_zones(found["zones"])
        return batch._replace(where=mask, groups=found.get("zones", batch.groups))

    def reading(self) -> contextlib.AbstractContextManager[object]:
        return small_cache()  # type: ignore[no-any-return]

    def class_names(self) -> dict[Label, str]:
        return self.map.class_names()

    def label(self, text: str) -> object:
        return parse_code(text)
