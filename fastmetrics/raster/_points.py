"""Sample points on a map."""

import contextlib
import functools
from collections.abc import Iterator

import numpy as np

from fastmetrics_kernels.jit import Array

from .._confusion.result import Confusion
from .._inputs.batch import Batch, Reads
from .._inputs.coding import Numbering, label_numbers
from .._inputs.column import Column
from .._inputs.text import fold
from .._jobs.options import Options
from .._jobs.parsing import skipping_of
from .._plain import Json
from .._vector.features import Features
from ._agreement import RIGHT, SKIPPED, verdicts
from ._band import Band
from ._coordinates import check_placement
from ._on_map import OnMap
from ._point_files import check_point_file, write_points
from ._sides import Together

POINTS_PER_READ = 2048
STRATUM = "stratum"
"""The field in which `sample` writes each point's stratum."""


class Points(OnMap):
    """Each point is a sample, even where two share a pixel."""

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
                layer.grid.check_overlay(layer.name, features.path, features.crs)
        if options.agreement is not None:
            check_point_file(options.agreement, "agreement", features.crs)
        check_placement(features, mapped)
        self._xs, self._ys, self._owners = features.coordinates()
        self._features, self._classes = features, classes.part(self._owners)
        self._clusters = self.field("cluster")
        if blocks := self.blocks_of(mapped.grid):
            on_map, rows, columns, _ = mapped.locate(*self.places())
            keys = np.full(self._xs.size, -1)  # of those off the map, which are skipped
            keys[on_map] = blocks.at(rows, columns).values
            self._clusters = Column("`block`", keys)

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
        return [functools.partial(self.batch, own) for own in np.split(order, starts[1:])]

    def batch(self, points: Array | slice = slice(None)) -> Batch:
        """Some points, with what each layer has there."""
        place = self.places(points)
        found = {role: layer.at_points(*place) for role, layer in self.overlays.items()}
        if self._clusters:
            found["cluster"] = self._clusters.part(points)
        preds = tuple(band.at_points(*place) for band in (self.map, *self.challengers))
        return self.overlaid(Batch(self._classes.part(points), preds), found)

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        with super().reading():
            yield
            if (path := self._options.agreement) is not None:
                write_points(path, *self.places(), self._with_agreement())

    def _with_agreement(self) -> dict[str, Array]:
        """The points' own fields, and two more."""
        skipping, numbering = skipping_of(self, self._options), Numbering()
        batch = self.batch()
        batch = batch._replace(preds=batch.preds[:1])
        found, has_pred = verdicts(batch, skipping), skipping.sides(skipping.ignore(batch))[1]
        mapped: Array | slice = slice(None) if has_pred is None else has_pred
        classes, pred = (
            np.full(found.size, None),
            label_numbers(batch.preds[0].part(mapped), numbering),
        )
        classes[mapped] = np.array(numbering.keys, object)[pred]
        agrees = np.where(found == SKIPPED, np.array(None), found == RIGHT)
        added = {"map_class": classes, "agrees": agrees}
        own = self._features.values.items()
        return {name: v[self._owners] for name, v in own if fold(name) not in added} | added

    def review(self, matrix: Confusion) -> None:
        self.together.survey.review(matrix, true_is_raster=False)
