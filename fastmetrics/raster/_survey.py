"""What is noticed of a job's rasters, over all their tiles, and the warnings that it leads to."""

import math
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from fastmetrics_kernels.jit import Array

from .._confusion.result import Confusion
from .._errors import InputError, warn
from .._inputs.colors import spelled
from .._inputs.column import Column, both
from .._inputs.labels import Label
from .._jobs.advice import labels_by_side

Colour: TypeAlias = tuple[int, ...]
Palette: TypeAlias = frozenset[tuple[Label, Colour]]

_UNEQUAL = 1.25
_PADDING = (0, 0, 0)  # what fills the unused end of a palette
_OTHER = {"true": "pred", "pred": "true"}


class Survey:
    """Notes come from any thread. Each keeps the name of the first file that gave rise to it."""

    def __init__(self) -> None:
        self._palettes: dict[tuple[str, Palette], str] = {}
        self._tags: dict[tuple[str, Label], str] = {}
        self._hidden: set[tuple[str, Label]] = set()
        self._scales = math.inf, 0.0
        self._readings: dict[str, tuple[str, bool]] = {}

    def note_reading(self, name: str, role: str, *, by_color: bool) -> None:
        """Refuse grey tiles among coloured ones, since their values may be codes or colours."""
        first, first_by_color = self._readings.setdefault(role, (name, by_color))
        if by_color != first_by_color:
            colored, grey = (name, first) if by_color else (first, name)
            raise InputError(
                f"{colored} has colours, but {grey} has one band without a palette, which may hold "
                "codes or shades of grey. Save the tiles of a folder alike."
            )

    def note_band(self, name: str, role: str, palette: Palette, nodata: Label | None) -> None:
        """A band of classes on one side."""
        if palette:
            self._palettes.setdefault((role, palette), name)
        if nodata is not None:
            self._tags.setdefault((role, nodata), name)

    def note_hidden(self, role: str, nodata: Label) -> None:
        """One side's nodata is a value of the other."""
        self._hidden.add((role, nodata))

    def watch(self, role: str, tagged: Column, other: Column, where: Array | None) -> None:
        """Look under one side's nodata for that same value, which no matrix would show."""
        nodata = tagged.nodata.item()
        if (role, nodata) in self._hidden or not (same := other.values == tagged.nodata).any():
            return
        under = both(both(tagged.values == tagged.nodata, other.skipping_missing().wanted()), where)
        assert under is not None
        # A usual fill value in just the same places is an untagged border, and does no harm.
        if (under & same).any() and (0 <= nodata < 255 or (under & ~same).any()):
            self.note_hidden(role, nodata)

    def note_scales(self, name: str, scales: Array) -> None:
        """Warn once if the ground areas that a grid's unit stands for differ much."""
        low, high = self._scales
        if scales.size and high <= _UNEQUAL * low:
            low, high = self._scales = min(low, np.min(scales)), max(high, np.max(scales))
            if high > _UNEQUAL * low:
                warn(
                    f"In the CRS of {name}, some pixels cover {high / low:,.1f} times the ground "
                    "of others, but each counts once. For figures by area, reproject the rasters "
                    "to an equal-area CRS."
                )

    def review(self, matrix: Confusion, *, true_is_raster: bool = True) -> None:
        """Warn of what the counted classes make of these notes."""
        for (role, nodata), name in self._tags.items():
            if nodata in matrix.labels or (role, nodata) in self._hidden:
                remedy = f"nodata_{_OTHER[role]}" if true_is_raster else "ignore_true"
                warn(
                    f"{nodata} is nodata in {name}, but counts as a class on the other side. If it "
                    f"is nodata there too, say so with `{remedy}`; if it is a class, use "
                    f'`nodata_{role}="none"`.'
                )
        true, pred = labels_by_side(matrix)
        if clash := next(self._clashes({"true": set(true), "pred": set(pred)}), None):
            warn(
                f"The palettes differ: {clash}. Codes are compared, not colours. If the colours "
                'are the classes, give them in `colors`, or use `colors="auto"`.'
            )

    def _clashes(self, counted: dict[str, set[Label]]) -> Iterator[str]:
        """Two maps may well colour one class differently. Only other differences are signs."""
        by_colour: dict[Colour, tuple[Label, Palette, str]] = {}
        by_code: dict[tuple[str, Label], tuple[Colour, Palette, str]] = {}
        for (role, palette), name in self._palettes.items():
            for code, colour in sorted((e for e in palette if e[0] in counted[role]), key=repr):
                its_code, its, first = by_colour.setdefault(colour, (code, palette, name))
                if (code, colour) not in its and (its_code, colour) not in palette:
                    yield f"{spelled(colour)} is {its_code} in {first} but {code} in {name}"
                if colour != _PADDING:
                    shown, its, first = by_code.setdefault((role, code), (colour, palette, name))
                    if (code, colour) not in its:
                        before = f"{code} is {spelled(shown)} in {first}"
                        yield f"{before} but {spelled(colour)} in {name}"
