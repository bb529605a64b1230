"""A vector reference: its classes matched to the map's codes, as sample points or as polygons."""

import functools
from collections import Counter
from typing import Any

import numpy as np
import shapely

from fastmetrics_kernels.jit import Array

from .._errors import InputError, listing
from .._inputs import pairs
from .._inputs.batch import Batch, Source
from .._inputs.column import Column
from .._inputs.containers import objects
from .._inputs.labels import Label
from .._inputs.text import fold, parse_label
from .._jobs.options import Options, listed
from ._band import Band
from ._features import Features, Polygons
from ._scene import OnMap, Scene, named
from ._sides import Side

POINTS_PER_READ = 2048


def open_reference(true: str, pred: str, side: str, options: Options) -> OnMap:
    """Points or polygons, and a map or score."""
    options.refuse("band_true", "nodata_true", because="to a vector reference")
    fields = {"true": options.true} | ({} if options.strata is None else {"strata": options.strata})
    features, mapped = Features(true, fields, options.layer), Band(Side.of(pred, side, options))
    features.check_crs(mapped.grid, pred)
    reference = Side.of(true, "true", options)
    classes = _classes(features.columns["true"], reference, mapped, options)
    described = reference.described(field=features.fields["true"])
    if features.are_points:
        options.refuse("agreement", "all_touched", because="to points")
        return Points(features, classes, mapped, described, options)
    scene = Scene(
        Polygons(features, classes, mapped.grid, options.all_touched), mapped, described, options
    )
    scene.description["alignment"] = "polygons_all_touched" if options.all_touched else "polygons"
    return scene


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
        names = named(mapped) | pairs.names(options.names, options.text_encoding, parse_label)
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

    def __init__(
        self,
        features: Features,
        classes: Column,
        mapped: Band,
        described: dict[str, Any],
        options: Options,
    ) -> None:
        super().__init__(mapped, described, [], options)
        self.description["alignment"] = "points"
        self.add_overlays(mapped.grid)
        for layer in self.overlays.values():
            if isinstance(layer, Band):
                features.check_crs(layer.grid, layer.name)
        coordinates, owners = shapely.get_coordinates(features.geometries, return_index=True)
        placeless = np.setdiff1d(np.arange(len(features.geometries)), owners)
        self._xs, self._ys = np.vstack([coordinates, np.full((placeless.size, 2), np.nan)]).T
        owners = np.append(owners, placeless)
        self._sampled: set[Label] = set()
        self._crs, self._classes = features.crs, classes.part(owners)
        self._strata = features.columns["strata"].part(owners) if options.strata else None

    def reads(self, threads: int) -> Source:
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
        strata = self._strata and self._strata.part(points)
        mapped = self.map.at_points(*place)
        if mapped.remap:
            self._sampled.update(mapped.values[mapped.wanted()].tolist())
        batch = Batch(self._classes.part(points), (mapped,), groups=strata)
        return self.overlaid(batch, "at_points", *place)

    def merged_classes(self) -> list[Label]:
        remap = self.map.side.remap or {}
        sources = Counter(remap.get(code, code) for code in self._sampled)
        return [label for label, count in sources.items() if count > 1]
