"""Points that were drawn by strata."""

from dataclasses import replace
from typing import Any

from fastmetrics_kernels.jit import Array

from .._errors import warn
from .._inputs.batch import Batch
from .._inputs.coding import Numbering, combined, group_numbers
from .._inputs.column import Column
from .._inputs.text import parse_label
from .._jobs.options import Options
from .._plain import Json
from .._vector.features import Features
from ._band import Band
from ._class_bands import open_map
from ._pixels import Pixels
from ._points import STRATUM, Points
from ._sides import Side, Together


class Sampled(Points):
    """A point's stratum is a field's value, or else the code of the map that it was drawn on."""

    def __init__(
        self,
        features: Features,
        classes: Column,
        mapped: Band,
        described: Json,
        options: Options,
        together: Together,
    ) -> None:
        super().__init__(features, classes, mapped, described, options, together)
        self.drawn_on, self._strata = mapped, self.field("strata")
        if options.strata_map is not None:
            options.refuse("strata", because="with `strata_map`")
            side = Side(
                str(options.strata_map), "zones", colors=mapped.side.colors, needs_colors=False
            )
            self.drawn_on = other = open_map(side)
            other.grid.check_overlay(other.name, features.path, features.crs)
            self.about = replace(
                self.about,
                paths=[*self.about.paths, other.name, *other.paths],
                described=self.about.described | {"strata_map": {"file": other.name}},
            )

    def batch(self, points: Array | slice = slice(None)) -> Batch:
        batch = super().batch(points)
        if self._strata:
            strata = self._strata.part(points)
        elif self.drawn_on is self.map:
            strata = batch.preds[0]._replace(remap=None)
        else:
            strata = self.drawn_on.at_points(*self.places(points))
        return batch._replace(groups=combined([*filter(None, [batch.groups]), strata]))

    def population(self, how: str | None, *, by_area: bool) -> Pixels:
        """The pixels that could have been drawn. The mask is aligned as `how` says."""
        mask = self.together.overlays.get("mask")
        return Pixels(self.drawn_on, mask, how, by_area=by_area, remapped=False)

    def check_recorded_strata(self) -> bool:
        """Warn unless a field of strata fits the map. True if it holds the remapped classes."""
        if (field := self.field(STRATUM)) is None:
            return False
        band, remap = self.drawn_on, self.drawn_on.side.remap or {}
        found = zip(_values(field), _values(band.at_points(*self.places())), strict=True)
        pairs = [(stratum, code) for stratum, code in found if None not in (stratum, code)]
        if pairs and all(stratum == remap.get(code, code) for stratum, code in pairs):
            return True
        differing = sum(stratum != code for stratum, code in pairs)
        are_names = all(isinstance(stratum, str) for stratum, _ in pairs)
        if differing and not (are_names and len(set(pairs)) == len({code for _, code in pairs})):
            warn(
                f"The field {STRATUM!r} disagrees with {band.name} at {differing:,} of "
                f"{len(pairs):,} points. If they were drawn on another map, these estimates are "
                "biased: give that map as `strata_map`."
                + " If they were drawn with a remap, give the same `remap_pred`."
                * (band is self.map)
            )
        return False


def _values(column: Column) -> list[Any]:
    """Each entry as a label, or None."""
    numbers = group_numbers(column, numbering := Numbering())
    labels = [parse_label(key) if isinstance(key, str) else key for key in numbering.keys]
    return [None if labels[i] == "" else labels[i] for i in numbers]
