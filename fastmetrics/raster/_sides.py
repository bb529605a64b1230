"""The options of one side of a comparison."""

import contextlib
import sqlite3
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._errors import InputError, listing, quoted
from .._inputs import pairs
from .._inputs.column import Column, both
from .._inputs.labels import Label
from .._jobs.files import parse_number
from .._jobs.options import Options

_VECTOR_SUFFIXES = {".shp", ".geojson", ".json", ".geojsonl", ".fgb", ".kml", ".gml", ".gdb"}
NO_NODATA = "none"


class Side(NamedTuple):
    """A file, and how to read it. `role` is "true", "pred", "score", "mask" or "zones"."""

    path: str
    role: str
    band: int | None = None
    nodata: Any = None
    """A number, NO_NODATA, or None for the file's own tag."""
    remap: dict[Label, Label] | None = None

    @classmethod
    def of(cls, path: str, role: str, options: Options) -> "Side":
        """The side that the options ending in its role describe."""
        nodata = getattr(options, f"nodata_{role}")
        if isinstance(nodata, str):
            nodata = parse_number(nodata.strip().lower())
            if isinstance(nodata, str) and nodata != NO_NODATA:
                raise InputError(f"`nodata_{role}` is {quoted(nodata)}; give a number, or none.")
        remap = pairs.remap(
            getattr(options, f"remap_{role}", None), f"remap_{role}", options.text_encoding
        )
        return cls(path, role, getattr(options, f"band_{role}"), nodata, remap or None)

    def check_numbers(self) -> None:
        """Refuse a remap of text, which a file of numbers would pass over."""
        if words := [old for old in self.remap or () if isinstance(old, str)]:
            raise InputError(
                f"`remap_{self.role}` recodes {listing(words)}, but {self.path} holds numbers. "
                "Give each old code and then its new one, as in 21=2,22=2."
            )

    def described(self, **details: Any) -> dict[str, Any]:
        """This side in a report's "source"."""
        remap = {"remap": {str(old): new for old, new in self.remap.items()}} if self.remap else {}
        return {"file": self.path} | details | remap


def check_zones(zones: Column) -> None:
    """Refuse a continuous raster, which would make a region of every value."""
    if zones.values.dtype.kind == "f":
        fractions = both(np.floor(zones.values) < zones.values, zones.wanted())
        if fractions is not None and fractions.any():
            value = zones.values[fractions.argmax()]
            raise InputError(f"`zones` holds {value:g}, but regions are whole numbers.")


def is_vector(path: Any) -> bool:
    """Whether a file holds features. A GeoPackage may hold either, so it is asked."""
    suffix = Path(path).suffix.lower()
    if suffix != ".gpkg" or not Path(path).is_file():
        return suffix in _VECTOR_SUFFIXES
    address = f"{Path(path).absolute().as_uri()}?immutable=1"
    with (
        contextlib.suppress(sqlite3.Error),
        contextlib.closing(sqlite3.connect(address, uri=True)) as database,
    ):
        kinds = {kind for (kind,) in database.execute("SELECT data_type FROM gpkg_contents")}
        return "features" in kinds or not kinds
    return True
