"""A vector reference: its classes matched to the map's codes, as sample points or as polygons."""

import functools

import numpy as np
import shapely

from fastmetrics_kernels.jit import Array

from .._confusion.result import Confusion
from .._errors import InputError, listing
from .._inputs import pairs
from .._inputs.batch import Batch, Reads
from .._inputs.column import Column
from .._inputs.containers import objects
from .._inputs.labels import Label
from .._inputs.text import fold, parse_label
from .._jobs.options import Options
from .._jobs.parsing import listed
from .._plain import Json
from ._band import Band
from ._class_bands import open_map
from ._features import Features
from ._on_map import OnMap
from ._polygons import PolygonFile
from ._scene import Scene
from ._sides import Side, Together

POINTS_PER_READ = 2048


def open_reference(true: str, pred: str, side: str, options: Options) -> OnMap:
    """Points or polygons, and a map or score."""
    options.refuse("band_true", "nodata_true", because="to a vector reference")
    keys = {"strata": options.strata, "cluster": options.cluster}
    fields = {"true": options.true} | {name: key for name, key in keys.items() if key is not None}
    features = Features(true, fields, options.encoding, options.layer)
    mapped, together = open_map(Side.of(pred, side, options)), Together()
    features.check_crs(mapped.grid, pred)
    reference = Side.of(true, "true", options)
    classes = _classes(features.columns["true"], reference, mapped, options)
    described = reference.described(field=features.fields["true"])
    if (
        side == "pred"
        and mapped.nodata is not None
        and mapped.nodata.item() in _labels(classes, reference)
    ):
        together.survey.note_hidden("pred", mapped.nodata.item())
    if features.are_points:
        options.refuse("agreement", "all_touched", because="to points")
        return Points(features, classes, mapped, described, options, together)
    polygons = PolygonFile(features, classes).on(mapped.grid, pred, options.all_touched)
    polygons.warn_of_unseen(off_the_map_too=True)
    clusters = None
    if field := features.columns.get("cluster"):
        keyed = PolygonFile(features, field.skipping_missing())
        clusters = keyed.on(mapped.grid, pred, options.all_touched)
    scene = Scene(polygons, mapped, described, options, together, clusters)
    scene.note_alignment("polygons_all_touched" if options.all_touched else "polygons")
    return scene


def _labels(classes: Column, reference: Side) -> set[Label]:
    """The classes of the features that are not ignored."""
    wanted = classes.ignoring(reference.ignored, "ignore_true").wanted()
    stored = np.unique(classes.values if wanted is None else classes.values[wanted])
    values = stored if classes.categories is None else classes.categories[stored]
    remap = classes.remap or {}
    return {remap.get(value, value) for value in values.tolist()}


def _classes(column: Column, reference: Side, mapped: Band, options: Options) -> Column:
    """The class of each feature. Text becomes the map's codes, through a remap or their names."""
    if column.categories is not None:
        parsed = [parse_label(v) if isinstance(v, str) else v for v in column.categories.tolist()]
        blank = np.array([value in ("", None) for value in parsed])[column.values]
        column = column._replace(categories=objects(parsed), nulls=blank)
    if (missing := column.missing()) is not None and missing.any() and options.missing != "skip":
        raise InputError(
            f"{column.name} is empty in {missing.sum():,} features, first in number "
            f'{missing.argmax() + 1}. Use `missing="skip"` to leave them out.'
        )
    remap = reference.remap or {}
    if column.categories is not None:
        ignored = listed(options.ignore_true, parse_label)
        words = [v for v in column.categories if isinstance(v, str) and v and v not in ignored]
        names = mapped.class_names() | pairs.names(
            options.names, options.text_encoding, parse_label
        )
        remap = remap | _codes_of(
            words, remap, names if mapped.side.role == "pred" else None, column.name
        )
    return column.skipping_missing()._replace(remap=remap)


def _codes_of(
    words: list[str], remap: dict[Label, Label], names: dict[Label, str] | None, field: str
) -> dict[Label, Label]:
    """Words must become codes if there are `names`: against a score they may stay words."""
    known: dict[str, set[Label]] = {}
    for code, name in (names or {}).items():
        known.setdefault(fold(name), set()).add(code)
    known |= {fold(old): {new} for old, new in remap.items() if isinstance(old, str)}
    found = {
        word: {remap[word]} if word in remap else known.get(fold(word), set()) for word in words
    }
    if names is not None and (
        unmatched := [word for word, codes in found.items() if len(codes) != 1]
    ):
        raise InputError(
            f"{field} holds text that names no single class of the map: {listing(unmatched)}. The "
            f"map's names are {listing(names.values()) or 'unknown'}. Give them in `names`, or "
            "give each text its code in `remap_true`."
        )
    return {word: codes.copy().pop() for word, codes in found.items() if codes}


class Points(OnMap):
    """Each point is a sample, even where two share a pixel."""

    groups_by_code = False
    """Whether to group the points by the map's own codes, which a remap would lose."""

    def __init__(
        self,
        features: Features,
        classes: Column,
        mapped: Band,
        described: Json,
        options: Options,
        together: Together,
    ) -> None:
        super().__init__(mapped, described, [], options, together)
        self.note_alignment("points")
        self.add_overlays(mapped.grid)
        for layer in *self.overlays.values(), *self.challengers:
            if isinstance(layer, Band):
                features.check_crs(layer.grid, layer.name)
        coordinates, owners = shapely.get_coordinates(features.geometries, return_index=True)
        placeless = np.setdiff1d(np.arange(len(features.geometries)), owners)
        self._xs, self._ys = np.vstack([coordinates, np.full((placeless.size, 2), np.nan)]).T
        owners = np.append(owners, placeless)
        self._crs, self._classes = features.crs, classes.part(owners)
        self._strata = features.columns["strata"].part(owners) if options.strata else None
        self._clusters = features.columns["cluster"].part(owners) if options.cluster else None
        if blocks := self.blocks_of(mapped.grid):
            on_map, rows, columns, _ = mapped.locate(self._xs, self._ys, self._crs)
            keys = np.full(owners.size, -1)  # of those off the map, which are skipped
            keys[on_map] = blocks.at(rows, columns).values
            self._clusters = Column("`block`", keys)

    def reads(self, threads: int, *, long_chunks: bool = False) -> Reads:
        """Points in one block go to one read, so that no block is decoded twice."""
        on_map, _, _, blocks = self.map.locate(self._xs, self._ys, self._crs)
        block = np.full(self._xs.size, -1)
        block[on_map] = blocks
        order = block.argsort()
        size = min(POINTS_PER_READ, order.size // (4 * threads) + 1)
        starts = np.unique(block[order].searchsorted(block[order][::size]))
        return [functools.partial(self._read, own) for own in np.split(order, starts[1:])]

    def _read(self, points: Array) -> Batch:
        place = self._xs[points], self._ys[points], self._crs
        mapped = self.map.at_points(*place)
        strata = self._strata and self._strata.part(points)
        if self.groups_by_code:
            strata = mapped._replace(remap=None)
        found = {role: layer.at_points(*place) for role, layer in self.overlays.items()}
        if self._clusters:
            found["cluster"] = self._clusters.part(points)
        preds = mapped, *(rival.at_points(*place) for rival in self.challengers)
        return self.overlaid(Batch(self._classes.part(points), preds, groups=strata), found)

    def review(self, matrix: Confusion) -> None:
        self.together.survey.review(matrix, true_is_raster=False)
