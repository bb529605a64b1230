"""A map or score raster with its reference, and their layers read window by window."""

import contextlib
import copy
import functools
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations, starmap
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from rasterio.windows import Window

from fastmetrics_kernels.jit import Array

from .._confusion.result import Confusion, legend_of
from .._errors import InputError, quoted, require_extra, warn
from .._files import FrameName, StrPath, check_writable, path_of
from .._inputs.batch import Batch, Reads, Skipping
from .._inputs.coding import combined
from .._inputs.column import Column, both
from .._inputs.dtypes import in_dtype
from .._inputs.labels import Label
from .._inputs.source import Source, SourceInfo
from .._jobs.area import refuse_unnamed
from .._jobs.options import listed
from .._plain import Json
from .._small_tables.colors import as_color
from .._threads import in_order
from ._agreement import Agreement
from ._bands.align import Aligned, align
from ._bands.array_files import check_axis_order
from ._bands.band import Band, ScoreBand
from ._bands.class_bands import open_map
from ._bands.color_band import ColorBand, without_colors
from ._bands.gdal import small_cache
from ._bands.grid import WINDOW, Grid, has_corners_off_earth, on_earth, scales
from ._bands.sides import Side, is_array_file, is_table, is_vector, parse_code
from ._geotiff import BLOCK, write_geotiff
from ._interior import interior
from ._pair import Overlays, Pair, Pairing, TileState, check_zones, spread
from ._squares import Blocks, Squares

if TYPE_CHECKING:
    from ._features.polygons import PolygonFile, Polygons


Layer: TypeAlias = "Band | Aligned | Polygons"
"""Anything that has a value at each pixel of a grid."""


class OnMap(Pair):
    """A map or score raster, with its reference and perhaps a mask and zones."""

    def __init__(
        self, mapped: Band, reference: Json, paths: list[str], pairing: Pairing, together: TileState
    ) -> None:
        super().__init__(pairing, together)
        self.map = mapped
        self.challengers = list(map(open_map, pairing.challengers))
        of_rivals = [path for rival in self.challengers for path in (rival.name, *rival.paths)]
        self.about = SourceInfo(
            title=f"{reference['file']} and {mapped.name}",
            paths=[reference["file"], mapped.name, *paths, *mapped.paths, *of_rivals],
            described={"true": reference, mapped.side.role: mapped.described()}
            | pairing.described(),
            clustered=pairing.clusters.are_given,
            challengers=tuple({"pred": rival.described()} for rival in self.challengers),
            missing="skip",  # NaN is a raster's usual way to say nodata
        )
        # Whether a threshold above 1 was meant as a stored value shows only in all the scores.
        self._doubts_threshold = mapped.is_scaled and (mapped.side.threshold or 0) > 1
        self.overlays: dict[str, Band | Polygons] = {}
        for band in [mapped, *self.challengers] if mapped.side.role == "pred" else ():
            together.survey.note_band(band, is_tile=together.are_tiles)

    def blocks_of(self, grid: Grid) -> Blocks | None:
        """The squares of a grid, if they are the clusters."""
        if (block := self.pairing.clusters.block) is None:
            return None
        ground = [f"{number:.9g}" for number in grid.transform[:6]] if grid.is_placed else None
        place = self.together.place(self.about.paths[0], ground)
        return Blocks.of(block, (grid.height, grid.width), place)

    def add_overlays(self, grid: Grid) -> None:
        """Open the mask and the zones, unless an earlier tile has. Polygons go on the grid."""
        opened = self.together.overlays
        for role, path in self.pairing.overlays.paths.items():
            if role not in opened or opened[role].name != path:
                opened[role] = open_overlay(role, self.pairing.overlays)
            file = opened[role]
            self.overlays[role] = file if isinstance(file, Band) else file.on(grid, self.map.name)
            self.note_file(role, path, self.overlays[role].paths)
            self.about = replace(self.about, group_columns=("zone",) if role == "zones" else ())

    def note_file(self, role: str, name: str, paths: list[str]) -> None:
        """Add a further input to the report, and its files to those that are read."""
        described = self.about.described | {role: {"file": str(name)}}
        self.about = replace(self.about, paths=[*self.about.paths, *paths], described=described)

    def note_alignment(self, way: str) -> None:
        """Say how the reference and the map are paired."""
        described = self.about.described | {"alignment": way}
        self.about = replace(self.about, alignment=way, described=described)

    def overlaid(self, batch: Batch, columns: dict[str, Column]) -> Batch:
        """A batch with the mask, zones and clusters among the columns that were read for it."""
        if self._doubts_threshold:
            self.together.survey.note_scores(batch.preds[0])
        mask = columns["mask"].non_zero() if "mask" in columns else None
        if "zones" in columns and isinstance(self.overlays["zones"], Band):
            check_zones(columns["zones"])
        keys = [columns[role] for role in ("zones", "square", "cluster") if role in columns]
        return batch._replace(where=mask, groups=combined(keys) if keys else batch.groups)

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        with small_cache():
            yield
        if self._doubts_threshold and self.together.survey.scores_are_probabilities():
            assert isinstance(self.map, ScoreBand)
            raise self.map.threshold_error()
        if self.pairing.agreement is not None and not self.together.are_tiles:
            with small_cache(), self.about.versions.unchanged():
                self.write_agreement(self.pairing.threads)

    def agreement(self) -> Agreement:
        """How a file of agreement judges the samples."""
        return Agreement(self.skipping(), self.together.positive, self.together.cut)

    def skipping(self) -> Skipping:
        """The samples that a file of agreement marks as skipped."""
        true, pred = self.pairing.true.ignored, self.pairing.pred.ignored
        return Skipping(listed(true, self.label), listed(pred, self.label), "skip")

    def check_named(self, matrix: Confusion, reference: str) -> None:
        """Refuse codes of a vector reference that are neither declared nor known to the map."""
        if not legend_of(matrix).declared:
            refuse_unnamed(matrix, reference)

    def class_names(self) -> dict[Label, str]:
        return self.map.class_names()


def open_overlay(role: str, overlays: Overlays) -> "Band | PolygonFile":
    """The mask or the zones."""
    path = overlays.paths[role]
    named = {"zone_field": overlays.zone_field} if role == "zones" else {}
    has_features = isinstance(path, FrameName) or is_vector(path) or is_table(path)
    if not (has_features or any(named.values())):
        return open_map(Side(path, role))
    require_extra("vector")
    from .._vector.features import Fields
    from .._vector.reading import read_features
    from ._features.polygons import PolygonFile

    features = read_features(path, Fields(named), overlays.encoding)
    zones = features.columns.get("zone_field")
    return PolygonFile(features, zones and zones.skipping_missing())


WINDOWS_PER_PIECE = 8


class Scene(OnMap):
    """A reference that covers an area: a raster or polygons."""

    def __init__(
        self,
        true: "Band | Polygons",
        mapped: Band,
        described: Json,
        pairing: Pairing,
        together: TileState,
        clusters: "Polygons | None" = None,
    ) -> None:
        super().__init__(mapped, described, true.paths, pairing, together)
        self._true, self._has_outside = true, "outside" in described
        if pairing.agreement is not None and not together.are_tiles:
            _check_geotiff(pairing.agreement)
        counted_on = true if pairing.align == "true" and isinstance(true, Band) else mapped
        self.grid = counted_on.grid
        self._has_corners = has_corners_off_earth(self.grid)
        self.add_overlays(self.grid)
        self._layers: dict[str, Layer] = {}
        self.note_alignment("same")
        preds = {f"challenger {i}": rival for i, rival in enumerate(self.challengers)}
        are_pixels = pairing.clusters.block != 1
        self.about = replace(
            self.about, are_pixels=are_pixels, clustered=pairing.clusters.are_given and are_pixels
        )
        self._preds = ["pred", *preds]
        blocks = self.blocks_of(self.grid) if are_pixels else None
        self._blocks = {"cluster": blocks} if blocks else {}
        keys = {} if clusters is None else {"cluster": clusters}
        if pairing.by_block is not None:
            shape, grid = (self.grid.height, self.grid.width), self.grid
            squares = Squares(pairing.by_block, shape, None if together.are_tiles else grid)
            self.about = squares.added_to(self.about, has_clusters=bool(keys or self._blocks))
            self._blocks["square"] = squares.blocks
        sides = {"true": true, "pred": mapped, **preds}
        self._bands = {role: side for role, side in sides.items() if isinstance(side, Band)}
        for role, layer in {**sides, **self.overlays, **keys}.items():
            self._layers[role], way = layer, "same"
            if isinstance(layer, Band):
                shapes = [(b.name, (b.grid.height, b.grid.width)) for b in (layer, counted_on)]
                check_axis_order(*shapes, align=pairing.align)
                self._layers[role], way = align(layer, counted_on, pairing.align)
            if role not in self.overlays and self.about.alignment == "same":
                self.note_alignment(way)
        self._windows = self._choose_windows()
        self._survey_layers(counted_on.name)
        if pairing.pred.colors is not None and isinstance(true, Band):
            self._match_colors(self._bands)

    def _choose_windows(self) -> list[Window]:
        layers = self._layers.values()
        blocks = [layer.block for layer in layers] + ([BLOCK] if self.pairing.agreement else [])
        rows, columns = self._layers["true"].block
        if self.pairing.ignore_edges and columns < self.grid.width:
            # A margin decodes the blocks all round a window, and a square has the fewest of them.
            blocks.append((rows * max(1, math.isqrt(WINDOW) // rows), 1))
        return self.grid.windows(blocks, max(layer.dtype.itemsize for layer in layers))

    def _match_colors(self, bands: dict[str, Band]) -> None:
        """Against a file of codes, the names of colours become its codes."""
        colored = [band for band in bands.values() if isinstance(band, ColorBand)]
        for role, band in bands.items():
            self.together.survey.note_reading(band.name, role, by_color=band in colored)
        if not colored:
            raise without_colors(*(band.name for band in bands.values()))
        if coded := [b for b in bands.values() if b not in colored and b.side.role != "score"]:
            for band in filter(ColorBand.has_words, colored):
                band.take_codes(coded[0].class_names() | dict(self.pairing.names), coded[0].name)

    def _survey_layers(self, counted_on: str) -> None:
        self._watched: list[tuple[str, str]] = []
        """Each layer whose nodata may hide a class of another, with that other."""
        if isinstance(self._true, Band):
            self.together.survey.note_band(self._true, is_tile=self.together.are_tiles)
            pairs = (pair for role in self._preds for pair in permutations(("true", role)))
            self._watched = [(a, b) for a, b in pairs if _may_hide(self._bands[a], self._bands[b])]
        zones = self.overlays.get("zones")
        if not (zones is None or isinstance(zones, Band) or self.together.are_tiles):
            zones.warn_of_unseen(off_the_map_too=False)
        bounds = np.array([0.5, 0.5, self.grid.width - 0.5, self.grid.height - 0.5])
        for layer in self._true, self.overlays.get("mask"):
            if not (layer is None or isinstance(layer, Band) or self.together.are_tiles):
                bounds = layer.extent().clip(np.tile(bounds[:2], 2), np.tile(bounds[2:], 2))
        self.together.survey.note_scales(counted_on, scales(self.grid, bounds))

    def reads(self, threads: int, *, long_chunks: bool = False) -> Reads:
        return [functools.partial(self._read, window) for window in self._windows]

    def _read(self, window: Window) -> Batch:
        true, is_inside = self._read_truth(window)
        others = {role: layer for role, layer in self._layers.items() if role != "true"}
        columns = {"true": true} | {role: layer.read(window) for role, layer in others.items()}
        for role, blocks in self._blocks.items():
            columns[role] = blocks.in_window(*starmap(range, window.toranges()))
        preds = tuple(columns[role] for role in self._preds)
        batch = self.overlaid(Batch(true, preds), columns)
        if self._has_corners:
            batch = batch._replace(where=both(batch.where, on_earth(self.grid, window)))
        for tagged, other in self._watched:
            side, other_side = self._bands[tagged].side, self._bands[other].side
            counted = columns[other].ignoring(other_side.ignored, f"ignore_{other_side.role}")
            self.together.survey.watch(side.role, columns[tagged], counted, batch.where)
        return batch._replace(where=both(batch.where, is_inside))

    def _read_truth(self, window: Window) -> tuple[Column, Array | None]:
        """The truth in a window, and where that lies away from any edges that are ignored."""
        layer, reach = self._layers["true"], self.pairing.ignore_edges
        if not reach:
            return layer.read(window), None
        left, top, width, height = window.flatten()
        outer = Window(left - reach, top - reach, width + 2 * reach, height + 2 * reach)
        # A truth on another grid may go on past this one, but `outside` holds only on the map.
        if isinstance(layer, Band) or self._has_outside:
            outer = outer.crop(self.grid.height, self.grid.width)
        shape = outer.height, outer.width
        inner = Window(left - outer.col_off, top - outer.row_off, width, height).toslices()
        true = layer.read(outer)
        classes = true.ignoring(self.skipping().ignore_true, "ignore_true")
        is_inside = interior(classes, shape, inner, reach).ravel()
        values, keep, nulls = (
            None if pixels is None else pixels.reshape(shape)[inner].ravel()
            for pixels in (true.values, true.keep, true.nulls)
        )
        assert values is not None
        return true._replace(values=values, keep=keep, nulls=nulls, place=None), is_inside

    def glance(self) -> None:
        for window in spread(self._windows) if self._watched else ():
            self._read(window)

    def pieces(self) -> list[Source]:
        self.glance()
        pieces: list[Source] = []
        for start in range(0, len(self._windows), WINDOWS_PER_PIECE):
            piece = copy.copy(self)
            piece.about = SourceInfo()  # its list of files may be long
            piece._windows = self._windows[start : start + WINDOWS_PER_PIECE]
            pieces.append(piece)
        return pieces

    def write_agreement(self, threads: int) -> None:
        path, agreement = self.pairing.agreement, self.agreement()
        assert path is not None

        def judge(window: Window) -> tuple[Window, Array]:
            verdicts = agreement.verdicts(agreement.judged(self._read(window)))
            return window, verdicts.reshape(1, window.height, window.width)

        write_geotiff(path, self.grid, agreement.band(), in_order(judge, self._windows, threads))

    def class_names(self) -> dict[Label, str]:
        ours = self.map.class_names()
        theirs = self._true.class_names() if isinstance(self._true, Band) else {}
        for code in sorted(ours.keys() & theirs.keys()):
            if ours[code].casefold() != theirs[code].casefold():
                warn(
                    f"Class {code} is {quoted(theirs[code])} in {self._true.name} but "
                    f"{quoted(ours[code])} in {self.map.name}, and they count as one class. "
                    "To keep them apart, use `remap_true`."
                )
                break
        return theirs | ours

    def label(self, text: str) -> object:
        is_color = isinstance(self._true, ColorBand) and text.strip().startswith("#")
        return (is_color and as_color(text)) or parse_code(text)

    def review(self, matrix: Confusion) -> None:
        self.together.survey.review(matrix, true_is_raster=isinstance(self._true, Band))
        if not isinstance(self._true, Band) and not self._has_outside:
            self.check_named(matrix, self._true.name)


def _check_geotiff(path: StrPath) -> None:
    check_writable(path)
    if path_of(path).suffix.lower() == ".gpkg":
        raise InputError(
            f"`agreement` is {path}, but for a reference that covers an area it is a GeoTIFF, "
            "which would replace all the layers of a GeoPackage. End it in .tif."
        )
    if is_array_file(str(path)):
        raise InputError(f"`agreement` is {path}, but it is written as a GeoTIFF. End it in .tif.")


def _may_hide(tagged: Band, other: Band) -> bool:
    """Whether one band's nodata would be a class if the other held it."""
    if tagged.nodata is None or tagged.side.nodata is not None or isinstance(other, ColorBand):
        return False
    is_score = tagged.side.role == "score"
    if tagged.side.role == "true" and tagged.side.is_graded:  # its tag is no code
        return False
    if other.side.role == "score" or (is_score and (tagged.nodata != 0 or tagged.is_scaled)):
        return False
    value = in_dtype(tagged.nodata.item(), other.value_dtype)
    spoken_for = other.nodata, *other.side.ignored, *(other.side.remap or ())
    return value is not None and value not in spoken_for


def open_rasters(pairing: Pairing, together: TileState) -> Scene:
    """A reference raster and a map or score."""
    reference = open_map(pairing.true._replace(needs_colors=False))
    mapped = open_map(pairing.pred._replace(needs_colors=False))
    rivals = tuple(rival._replace(needs_colors=False) for rival in pairing.challengers)
    pairing = pairing._replace(challengers=rivals)
    return Scene(reference, mapped, reference.described(), pairing, together)
