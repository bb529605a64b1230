"""Layers that share a grid, read window by window."""

import contextlib
import copy
import functools
from collections.abc import Iterator
from typing import Any

from .._engine import Data
from .._errors import InputError, listing, quoted, require_extra, warn
from .._inputs.batch import Batch, Source
from .._inputs.labels import Label
from .._jobs.files import Files, parse_number
from .._jobs.options import Options, listed
from ._agreement import BLOCK, Agreement
from ._band import Band, small_cache
from ._grid import Grid, warn_of_longitudes
from ._sides import Side, check_zones, is_vector

WINDOWS_PER_PIECE = 8


class OnMap(Files):
    """A map or score raster, with its reference and perhaps a mask and zones."""

    missing = "skip"  # NaN is a raster's usual way to say nodata

    def __init__(
        self, mapped: Band, reference: dict[str, Any], paths: list[str], options: Options
    ) -> None:
        self.map, self._options = mapped, options
        self.paths = [reference["file"], mapped.name, *paths, *mapped.paths]
        self.description = {"true": reference, mapped.side.role: mapped.described()}
        self.overlays: dict[str, Any] = {}

    def add_overlays(self, grid: Grid) -> None:
        """Open the mask and the zones. Polygons are placed on the grid."""
        options = self._options
        for role in "mask", "zones":
            if (path := getattr(options, role)) is None:
                continue
            self.description[role] = {"file": str(path)}
            if is_vector(path) or (role == "zones" and options.zone_field):
                require_extra("vector")
                from ._features import Features, Polygons

                features = Features(
                    str(path), {"zone_field": options.zone_field} if role == "zones" else {}
                )
                features.check_crs(grid, self.map.name)
                zones = features.columns.get("zone_field")
                layer: Any = Polygons(features, zones and zones.skipping_missing(), grid)
            else:
                layer = Band(Side(str(path), role))
            self.overlays[role] = layer
            self.paths += layer.paths
        if "zones" in self.overlays:
            self.group_columns = ("zone",)

    def overlaid(self, batch: Batch, how: str, *where: Any) -> Batch:
        """A batch with its mask and zones, which their method `how` reads."""
        found = {role: getattr(layer, how)(*where) for role, layer in self.overlays.items()}
        mask = found["mask"].non_zero() if "mask" in found else None
        if "zones" in found and isinstance(self.overlays["zones"], Band):
            check_zones(found["zones"])
        return batch._replace(where=mask, groups=found.get("zones", batch.groups))

    def reading(self) -> contextlib.AbstractContextManager[Any]:
        return small_cache()  # type: ignore[no-any-return]

    def class_names(self, options: Options) -> dict[Label, str]:
        return named(self.map) | super().class_names(options)

    def label(self, text: str) -> Any:
        number = parse_number(text)
        return super().label(text) if isinstance(number, str) else number


def named(band: Band) -> dict[Label, str]:
    """A band's class names, which a remap makes obsolete."""
    return {} if band.side.remap else band.class_names()


class Scene(OnMap):
    """A reference that covers an area: a raster or polygons."""

    def __init__(
        self, true: Any, mapped: Band, described: dict[str, Any], options: Options
    ) -> None:
        super().__init__(mapped, described, true.paths, options)
        self._true = true
        self._agreement: Agreement | None = None
        counted_on = true if options.align == "true" and isinstance(true, Band) else mapped
        self.grid = counted_on.grid
        self.add_overlays(self.grid)
        layers = [true, mapped, *self.overlays.values()]
        ways = [
            align(layer, counted_on, options.align) for layer in layers if isinstance(layer, Band)
        ]
        self.description["alignment"] = next((way for way in ways[:2] if way != "same"), "same")
        blocks = [layer.block for layer in layers] + ([BLOCK] if options.agreement else [])
        self._windows = self.grid.windows(blocks, max(layer.dtype.itemsize for layer in layers))
        if options.scheduler is not None:
            options.refuse("agreement", because="on a cluster")
        self._warn_of_ignored_targets()

    def _warn_of_ignored_targets(self) -> None:
        for layer, role in (self._true, "true"), (self.map, "pred"):
            remap = (layer.side.remap if isinstance(layer, Band) else None) or {}
            ignored = listed(getattr(self._options, f"ignore_{role}"), self.label)
            if made := [value for value in ignored if value in remap.values()]:
                warn(
                    f"`ignore_{role}` applies to the file's own values, so the {listing(made)} "
                    f"that `remap_{role}` makes is counted."
                )

    def reads(self, threads: int) -> Source:
        return [functools.partial(self._read, window) for window in self._windows]

    def _read(self, window: Any) -> Batch:
        batch = self.overlaid(
            Batch(self._true.read(window), (self.map.read(window),)), "read", window
        )
        if self._agreement:
            self._agreement.write(window, batch)
        return batch

    def pieces(self) -> list[Data]:
        pieces: list[Data] = []
        for start in range(0, len(self._windows), WINDOWS_PER_PIECE):
            piece = copy.copy(self)
            piece._windows = self._windows[start : start + WINDOWS_PER_PIECE]
            pieces.append(piece)
        return pieces

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        with small_cache(), contextlib.ExitStack() as stack:
            if (path := self._options.agreement) is not None:
                skipping = self.skipping(self._options, scores=False)
                self._agreement = stack.enter_context(Agreement.at(path, self.grid, skipping))
            yield

    def class_names(self, options: Options) -> dict[Label, str]:
        ours, theirs = named(self.map), named(self._true) if isinstance(self._true, Band) else {}
        for code in sorted(ours.keys() & theirs.keys()):
            if ours[code].casefold() != theirs[code].casefold():
                warn(
                    f"Class {code} is {quoted(theirs[code])} in {self._true.name} but "
                    f"{quoted(ours[code])} in {self.map.name}. "
                    "If the legends differ, use `remap_true`."
                )
                break
        return theirs | ours | Files.class_names(self, options)

    def review(self, labels: tuple[Label, ...]) -> None:
        for band, other in (self._true, "pred"), (self.map, "true"):
            if (
                isinstance(band, Band)
                and band.nodata is not None
                and not band.side.remap
                and band.nodata.item() in labels
            ):
                warn(
                    f"{band.nodata} is nodata in {band.name}, but counts as a class on the other "
                    f"side. If it is nodata there too, say so with `nodata_{other}`."
                )


def open_rasters(true: str, pred: str, side: str, options: Options) -> Scene:
    """A reference raster and a map or score."""
    reference, mapped = Band(Side.of(true, "true", options)), Band(Side.of(pred, side, options))
    return Scene(reference, mapped, reference.described(), options)


def align(band: Band, counted_on: Band, how: str | None) -> str:
    """Make a band readable on another's grid, as far as `how` allows. Returns what was done."""
    grid, own = counted_on.grid, band.grid
    first, second = (band, counted_on) if band.side.role == "true" else (counted_on, band)
    if not (differences := first.grid.differences(second.grid)):
        return "same" if grid.is_placed else "pixels"
    problem = f"{first.name} and {second.name} are on different grids: {'; '.join(differences)}."
    if how == "pixels" or not (grid.is_placed or own.is_placed):
        if grid[:2] != own[:2]:
            raise InputError(f"{problem} Comparing by position needs equal sizes.")
        return "pixels"
    if bool(grid.crs) != bool(own.crs) or grid.is_placed != own.is_placed:
        lacking = band if grid.crs or not own.is_placed else counted_on
        raise InputError(
            f"{problem} {lacking.name} has no CRS. Assign it one, or if the pixels correspond, "
            'use `align="pixels"`.'
        )
    if how is None:
        raise InputError(
            f'{problem} Choose the grid to count on with `align="true"` or `align="pred"`, or '
            'compare by position with `align="pixels"`.'
        )
    if grid.passes_180 != own.passes_180:
        warn_of_longitudes((counted_on if grid.passes_180 else band).name)
    band.warp_onto(grid)
    return "true" if how == "true" else "pred"
