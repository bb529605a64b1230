"""A reference and a map: what each reader is told of them, and what their tiles share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from .._errors import InputError
from .._files import StrPath
from .._inputs.column import Column, both
from .._inputs.labels import Label, LabelLike
from .._inputs.source import Cut, Labeling, Source
from .._plain import Json
from ._bands.sides import Side, is_array_file, parse_code, without_extension
from ._bands.survey import Survey

if TYPE_CHECKING:
    from ._bands.band import Band
    from ._features.polygons import PolygonFile

T = TypeVar("T")


class Overlays(NamedTuple):
    """The files that say where to count, and in which regions."""

    mask: str | None = None
    zones: str | None = None
    zone_field: str | None = None
    encoding: str | None = None

    @property
    def paths(self) -> dict[str, str]:
        """The files that are given, by their roles "mask" and "zones"."""
        by_role = {"mask": self.mask, "zones": self.zones}
        return {role: path for role, path in by_role.items() if path is not None}


class Clusters(NamedTuple):
    """What is resampled together: the features that share a field's value, or a square."""

    are_needed: bool
    """Whether an interval or a test is asked for."""
    block: int | None = None
    field: str | None = None

    @property
    def are_given(self) -> bool:
        """Whether the user chose them."""
        return self.block is not None or self.field is not None

    def described(self) -> Json:
        """The clusters in a report's "source"."""
        if self.block is not None:
            return {"cluster": {"block": self.block}}
        return {} if self.field is None else {"cluster": {"field": self.field}}


class Pairing(NamedTuple):
    """The files that are compared pixel by pixel, or point by point."""

    true: Side
    pred: Side
    """The map, or the score."""
    challengers: tuple[Side, ...]
    overlays: Overlays
    clusters: Clusters
    align: str | None
    names: Mapping[Label, str] = {}
    """Class names that the user gave, to turn the words of a field or of colours into codes."""
    agreement: StrPath | None = None
    threads: int = 1
    """Those that write the file of agreement."""
    by_block: int | None = None
    ignore_edges: int | None = None

    @property
    def are_arrays(self) -> bool:
        """Whether the job has no need of GDAL."""
        return self.agreement is None and all(map(is_array_file, self.paths))

    def described(self) -> Json:
        """What a report's "source" says of clusters and edges."""
        edges = {"ignore_edges": int(self.ignore_edges)} if self.ignore_edges else {}
        return self.clusters.described() | edges

    @property
    def paths(self) -> list[str]:
        """Every file that is named."""
        sides = self.true, self.pred, *self.challengers
        return [*(side.path for side in sides), *self.overlays.paths.values()]


class Places(NamedTuple):
    """Where a file of features has their coordinates. With `in_columns`, it is a table."""

    in_columns: bool
    x: str | None = None
    y: str | None = None
    na: object = None
    decimal: str | None = None
    layer: str | None = None
    crs: str | None = None
    encoding: str | None = None


class VectorReference(NamedTuple):
    """How to read the true classes of points or polygons."""

    field: str | None
    places: Places
    ignored: tuple[object, ...]
    """The values to skip, as the text of a field would spell them."""
    skips_empty: bool
    outside: LabelLike | None
    all_touched: bool
    unweighted: bool
    has_shares: bool


class Stratification(NamedTuple):
    """Where sample points get their strata: from a field, another map, or else the assessed one."""

    field: str | None
    map: str | None
    has_sizes: bool
    fpc: bool
    by_zone: bool
    """Whether the zones are post-stratified."""


@dataclass
class TileState:
    """What lasts from tile to tile. A single pair of files has its own."""

    folder: Path | None = None
    """The folder of the reference's tiles."""
    survey: Survey = field(default_factory=Survey)
    overlays: "dict[str, Band | PolygonFile]" = field(default_factory=dict)
    """The mask and the zones that were opened last."""
    positive: Label | None = None
    """The class whose hits and misses a file of agreement shows, once the count has told."""
    cut: Cut | None = None

    @property
    def are_tiles(self) -> bool:
        """Whether there are several pairs."""
        return self.folder is not None

    def place(self, path: str, on_the_ground: object = None) -> str:
        """What tells a reference's pixels from others: its name, or where a lone one lies."""
        if self.folder is None:
            return str(on_the_ground or Path(path).stem)
        return without_extension(Path(path).absolute().relative_to(self.folder))


class Pair(Source, Labeling):
    """A reference and a map, each in one file."""

    def __init__(self, pairing: Pairing, together: TileState) -> None:
        self.pairing, self.together = pairing, together

    def label(self, text: str) -> object:
        return parse_code(text)

    def review_truth(self, labels: set[Label], *, has_gaps: bool) -> None:
        self.together.survey.review_truth(labels, has_gaps=has_gaps)

    def note_positive(self, positive: Label, cut: Cut | None = None) -> None:
        self.together.positive, self.together.cut = positive, cut

    def write_agreement(self, threads: int) -> None:
        """Read the samples again, now that their classes are known, to write each one's verdict."""
        raise NotImplementedError

    def glance(self) -> None:
        """Read a little here for `review`, when the rest is to be read on other machines."""


def spread(items: list[T]) -> list[T]:
    """A few items from all over a list."""
    return items[:: len(items) // 8 + 1]


def check_zones(zones: Column) -> None:
    """Refuse a continuous raster, which would make a region of every value."""
    if zones.values.dtype.kind == "f":
        fractions = both(np.floor(zones.values) < zones.values, zones.wanted())
        if fractions is not None and fractions.any():
            value = zones.values[fractions.argmax()]
            raise InputError(f"`zones` holds {value:g}, but regions are whole numbers.")
