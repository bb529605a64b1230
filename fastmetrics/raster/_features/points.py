"""Sample points on a map: read from a file or a table, and checked for slips of placement."""

import functools
import itertools
import re
from typing import Any

import numpy as np
import shapely
from rasterio.crs import CRS
from rasterio.errors import CRSError

from fastmetrics_kernels.jit import Array

from ..._confusion.result import Confusion
from ..._errors import InputError, listing, quoted, require_extra, warn
from ..._files import FrameName
from ..._inputs.batch import Batch, Reads
from ..._inputs.coding import Numbering, group_numbers, label_numbers
from ..._inputs.column import Column
from ..._inputs.text import fold, parse_label
from ..._plain import Json
from ..._vector import frames
from ..._vector.features import Features, Fields, is_geoparquet
from .._agreement import SKIPPED
from .._bands.band import Band
from .._bands.gdal import small_cache
from .._bands.grid import WGS_84, Grid, crs_name
from .._bands.sides import is_table
from .._on_map import OnMap
from .._pair import Pairing, Places, TileState
from .point_files import check_point_file, write_points

_DEGREES = {
    axis: re.compile(rf"(.*[ _.])?({names})([ _.]?(\(.*\)|dd|deg(rees)?|wgs ?84))?")
    for axis, names in (("x", "lon|long|lng|longitude"), ("y", "lat|latitude"))
}
_WORDS = {"x": "longitude", "y": "latitude"}
_TRIED = 500  # points, since a wrong CRS makes reprojecting slow


def read_reference(path: str, fields: Fields, places: Places, grid: Grid) -> Features:
    """The features of a vector file, or the rows of a table as points."""
    if not places.in_columns:
        from ..._vector.reading import read_features

        features = read_features(path, fields, places.encoding, places.layer)
        if places.crs is not None:
            given_crs = _given_crs(places.crs, grid)
            if features.crs and given_crs != features.crs:
                raise InputError("`crs` does not apply to a vector file, which has its own.")
            features.crs = features.crs or given_crs
        elif grid.crs and not features.crs:
            raise InputError(
                f"The CRS is unknown, since {path} has none. Give it as in "
                f'`crs="EPSG:4326"` for degrees, or `crs="map"` for the map\'s own '
                f"({crs_name(grid.crs)})."
            )
        return features
    if isinstance(path, FrameName):
        columns = frames.column_names(path)
        x, y = (getattr(places, axis) or _in_degrees(axis, columns, path) for axis in "xy")
        return frames.read_points(path, fields, x, y, _crs(x, y, places, grid))
    require_extra("table")
    from ...table._format import Dialect, Wanted
    from ...table._source import column_names, read_columns

    dialect = Dialect.of(places.encoding, places.na, places.decimal)
    given = [Wanted(name, "key") for name in (*fields.named.values(), places.x, places.y) if name]
    known = [name for name in column_names(path, given or [Wanted("id", "key")], dialect) if name]
    x, y = (getattr(places, axis) or _in_degrees(axis, known, path) for axis in "xy")
    by_option, names = fields.among(known, path)
    of_labels = None if fields.has_shares else by_option.get("true")
    wanted = [Wanted(name, "label" if name == of_labels else "key") for name in names]
    crs = _crs(x, y, places, grid)
    xs, ys, *values = read_columns(path, [Wanted(x, "score"), Wanted(y, "score"), *wanted], dialect)
    points = shapely.points(xs, ys)
    points[~np.isfinite(xs + ys)] = None
    return Features(path, points, crs, by_option, dict(zip(names, values, strict=True)))


def _in_degrees(axis: str, known: list[str], path: str) -> str:
    matches = [name for name in known if _DEGREES[axis].fullmatch(fold(name))]
    if len(matches) != 1:
        count = "several columns" if matches else "no column"
        raise InputError(
            f"{path} has {count} named as a {_WORDS[axis]}: "
            f"it has {listing(known, 30) or 'none'}. Name the points' coordinates with `x` and "
            "`y`, and give their `crs`. If the table also holds the map's classes, give it alone, "
            "with `pred`."
        )
    return matches[0]


def _crs(x: str, y: str, places: Places, grid: Grid) -> CRS | None:
    if _DEGREES["y"].fullmatch(fold(x)) and _DEGREES["x"].fullmatch(fold(y)):
        raise InputError(
            f"`x` is {quoted(x)} and `y` is {quoted(y)}, so they are swapped: x is the longitude."
        )
    if places.crs is None:
        are_degrees = _DEGREES["x"].fullmatch(fold(x)) and _DEGREES["y"].fullmatch(fold(y))
        # A map may lie in degrees without naming its CRS, but a picture's pixels are no degrees.
        if are_degrees and (grid.crs or not grid.is_placed):
            return WGS_84
        if not grid.crs:
            return None
        raise InputError(
            f'Give the CRS of {quoted(x)} and {quoted(y)}, as in `crs="EPSG:4326"` for degrees, '
            f'or `crs="map"` for the map\'s own ({crs_name(grid.crs)}).'
        )
    return _given_crs(places.crs, grid)


def _given_crs(text: object, grid: Grid) -> CRS | None:
    if (given := str(text).strip()).lower() == "map":
        return grid.crs
    try:
        with small_cache():  # outside an environment, GDAL prints its errors
            return CRS.from_user_input(f"EPSG:{given}" if given.isdigit() else given)
    except (CRSError, ValueError):
        raise InputError(
            f"`crs` is {quoted(given)}, which is unknown. Give a code such as EPSG:32633, WKT, or "
            "a PROJ string."
        ) from None


def check_placement(features: Features, mapped: Band) -> None:
    """Warn if most points are off the map. Refuse if all are, or if a slip explains it."""
    xs, ys, _ = features.coordinates()
    xs, ys = xs[placed := np.isfinite(xs + ys)], ys[placed]
    if not placed.all():
        warn(
            f"In {features.path}, {(~placed).sum():,} points have no coordinates, and are skipped."
        )
    tried = np.s_[:: xs.size // _TRIED + 1]

    def fits(xs: Array, ys: Array, crs: CRS | None) -> bool:
        return bool(2 * mapped.locate(xs[tried], ys[tried], crs)[0].size >= xs[tried].size)

    if fits(xs, ys, features.crs):
        return
    in_columns = is_table(features.path) and not is_geoparquet(features.path)
    swap = "swap `x` and `y`" if in_columns else "swap the file's coordinates"
    remedies = {(True, "given"): f"The coordinates seem to be swapped: {swap}."}
    for name, words in ("map", "the map's own CRS"), ("EPSG:4326", "degrees"):
        give = f'give `crs="{name}"`' if in_columns else "assign the file that CRS"
        remedies[False, name] = f"The CRS seems to be wrong, as they fit in {words}: {give}."
        remedies[True, name] = f"They seem to be swapped, and in {words}: {swap}, and {give}."
    systems = {"given": features.crs, "map": mapped.grid.crs, "EPSG:4326": features.crs and WGS_84}
    likely = [
        remedy
        for (swapped, name), remedy in remedies.items()
        if fits(*((ys, xs) if swapped else (xs, ys)), systems[name])
    ]
    off = xs.size - mapped.locate(xs, ys, features.crs)[0].size
    check = "Check `crs`" if in_columns else "Check the file's CRS"
    message = (
        f"{off:,} of the {xs.size:,} points of {features.path} lie off {mapped.name}, "
        f"read in the CRS {crs_name(features.crs)}. "
        + (likely[0] if likely else f"{check}, and that the coordinates are not swapped.")
    )
    if off == xs.size:
        raise InputError(message)
    if likely:
        raise InputError(f"{message} If they are right as they are, remove those off the map.")
    warn(message)


POINTS_PER_READ = 2048
STRATUM = "stratum"
"""The field in which `sample` writes each point's stratum."""
STRATUM_PIXELS = "stratum_px"
"""The field of the pixels that its stratum had. A Shapefile would cut a longer name."""
_ADDED = {"map_class", "agrees"}
_FEW_PLACES = 3  # so many may well be drawn twice by chance


class Points(OnMap):
    """Each point is a sample, even where two share a pixel."""

    def __init__(
        self,
        features: Features,
        classes: Column,
        mapped: Band,
        described: Json,
        pairing: Pairing,
        together: TileState,
    ) -> None:
        super().__init__(mapped, described, [], pairing, together)
        self.note_alignment("points")
        self.add_overlays(mapped.grid)
        for layer in *self.overlays.values(), *self.challengers:
            if isinstance(layer, Band):
                layer.grid.check_overlay(layer.name, features.path, features.crs)
        if pairing.agreement is not None:
            check_point_file(pairing.agreement, "agreement", features.crs)
        check_placement(features, mapped)
        self._xs, self._ys, self._owners = features.coordinates()
        self._features, self._classes = features, classes.part(self._owners)
        self._clusters = self.field("cluster")
        if blocks := self.blocks_of(mapped.grid):
            on_map, rows, columns, _ = mapped.locate(*self.places())
            keys = np.full(self._xs.size, -1)  # of those off the map, which are skipped
            keys[on_map] = blocks.at(rows, columns).values
            self._clusters = Column("`block`", keys)

    def check_plain_counts(self, *, unweighted: bool) -> None:
        """Refuse points that plain counts would misread."""
        clusters, strata = self.pairing.clusters, set(self.recorded(STRATUM)) - {None}
        if len(strata) > 1 and not unweighted:
            raise InputError(
                f"{self._features.path} has a field {STRATUM!r} ({listing(strata, 4)}), so its "
                "points were drawn by strata, and plain counts would give the rare ones too much "
                "weight. Use fastmetrics area. To count each point once all the same, give "
                "`unweighted=True`."
            )
        if clusters.are_needed and not clusters.are_given:
            self._refuse_repeats(", or name the field that tells the points apart in `cluster`")

    def _refuse_repeats(self, other_remedy: str = "") -> None:
        """Refuse several rows for one point, which would pass for independent samples."""
        placed = np.isfinite(self._xs + self._ys)
        places = (self._xs + 1j * self._ys)[placed]
        distinct, rows = np.unique(places, return_counts=True)
        if not (repeated := np.count_nonzero(rows > 1)):
            return
        ids = list(itertools.compress(self.recorded("id"), placed))
        listed = {pair for pair in zip(ids, places.tolist(), strict=True) if pair[0] is not None}
        # A field of that name may as well hold classes.
        are_ids = len(listed) == len(set(ids) - {None}) > np.unique(self._classes.values).size
        repeats_an_id = are_ids and len(listed) < len(ids) - ids.count(None)
        is_sparse = 2 * distinct.size < self.map.grid.width * self.map.grid.height
        beyond_chance = is_sparse and repeated > max(distinct.size // 2, _FEW_PLACES)
        if repeats_an_id or beyond_chance or self.field(STRATUM_PIXELS):
            raise InputError(
                f"{self._features.path} lists {repeated:,} of its {distinct.size:,} points more "
                "than once, so the intervals would be too narrow. Keep one row for each point, "
                f"with the class that its interpreters agreed on{other_remedy}."
            )

    def recorded(self, name: str) -> list[Any]:
        """A field's value at each point as a label, or None. All are None without that field."""
        column = self.field(name)
        return [None] * self._xs.size if column is None else values_of(column)

    def field(self, option: str) -> Column | None:
        """The value at each point of the field that an option names, if it was read."""
        column = self._features.columns.get(option)
        return column and column.part(self._owners)

    def places(self, points: Array | slice = slice(None)) -> tuple[Array, Array, object]:
        """The coordinates of some points, and their CRS."""
        return self._xs[points], self._ys[points], self._features.crs

    def reads(self, threads: int, *, long_chunks: bool = False) -> Reads:
        """Points in one block go to one read, so that no block is decoded twice."""
        on_map, _, _, blocks = self.map.locate(*self.places())
        block = np.full(self._xs.size, -1)
        block[on_map] = blocks
        order = block.argsort()
        size = min(POINTS_PER_READ, order.size // (4 * threads) + 1)
        starts = np.unique(block[order].searchsorted(block[order][::size]))
        return [functools.partial(self.batch, part) for part in np.split(order, starts[1:])]

    def batch(self, points: Array | slice = slice(None)) -> Batch:
        """Some points, with what each layer has there."""
        place = self.places(points)
        columns = {role: layer.at_points(*place) for role, layer in self.overlays.items()}
        if self._clusters:
            columns["cluster"] = self._clusters.part(points)
        preds = tuple(band.at_points(*place) for band in (self.map, *self.challengers))
        return self.overlaid(Batch(self._classes.part(points), preds), columns)

    def write_agreement(self, threads: int) -> None:
        """Write the points with their own fields, and with the map's class and its verdict."""
        path, agreement, numbering = self.pairing.agreement, self.agreement(), Numbering()
        assert path is not None
        batch = agreement.judged(self.batch())
        verdicts, has_pred = agreement.verdicts(batch), agreement.skipping.sides(batch)[1]
        mapped: Array | slice = slice(None) if has_pred is None else has_pred
        classes = np.full(verdicts.size, None)
        pred = label_numbers(batch.preds[0].part(mapped), numbering)
        classes[mapped] = np.array(numbering.keys, object)[pred]
        agrees = np.where(verdicts == SKIPPED, np.array(None), agreement.are_right(batch))
        added = {"map_class": classes, "agrees": agrees}
        if agreement.positive is not None:
            added["verdict"] = agreement.in_words(verdicts)
        fields = self._features.values.items()
        kept = {name: values[self._owners] for name, values in fields if fold(name) not in added}
        write_points(path, *self.places(), kept | added, _ADDED)

    def review(self, matrix: Confusion) -> None:
        self.together.survey.review(matrix, true_is_raster=False)
        self.check_named(matrix, self._classes.name)


def values_of(column: Column) -> list[Any]:
    """Each entry as a label, or None."""
    numbers = group_numbers(column, numbering := Numbering())
    labels = [parse_label(key) if isinstance(key, str) else key for key in numbering.keys]
    return [None if labels[i] == "" else labels[i] for i in numbers]
