"""What is noticed of a job's rasters over all their tiles, and what it means for the classes."""

import math
from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from fastmetrics_kernels.jit import Array

from ..._confusion.matrices import WHITES
from ..._confusion.result import Confusion, legend_of, margins_of
from ..._errors import InputError, listing, quoted, warn
from ..._inputs.column import Column, both
from ..._inputs.labels import Label
from ..._inputs.text import fold
from ..._jobs.advice import labels_by_side
from ..._small_tables.colors import spell_color
from .edges import MIN_BLENDS
from .sides import Colour, Palette, Side

if TYPE_CHECKING:
    from .band import Band

Classes: TypeAlias = dict[str, set[Label]]
"""The classes that were counted on the sides "true" and "pred"."""

_MANY_BLENDS = 16  # with so many classes, a band is looked at even if the other side has them too
_UNEQUAL = 1.25
_PADDING = (0, 0, 0)  # what fills the unused end of a palette
_OTHER = {"true": "pred", "pred": "true"}


class Survey:
    """Notes come from any thread. Each keeps the name of the first file that gave rise to it."""

    def __init__(self) -> None:
        self._edge_checks: dict[str, dict[str, Callable[[], None]]] = {"true": {}, "pred": {}}
        self._palettes: dict[tuple[str, Palette], str] = {}
        self._names: dict[str, dict[frozenset[Label], tuple[str, str, str]]] = {}
        self._one_bit: dict[str, str] = {}
        self._scalings: dict[tuple[float, float], str] = {}
        self._tags: dict[tuple[str, Label], str] = {}
        self._remap_targets: set[tuple[str, Label]] = set()
        self._under_tags: set[tuple[str, Label, bool]] = set()
        self._scales = math.inf, 0.0
        self._readings: dict[str, tuple[str, bool]] = {}
        self._score_ends: set[float] = set()

    def __getstate__(self) -> dict[str, object]:
        """Workers review nothing, and the list of bands is as long as that of the tiles."""
        return vars(Survey())

    def note_reading(self, name: str, role: str, *, by_color: bool) -> None:
        """Refuse grey tiles among coloured ones, since their values may be codes or colours."""
        first, first_by_color = self._readings.setdefault(role, (name, by_color))
        if by_color != first_by_color:
            colored, grey = (name, first) if by_color else (first, name)
            raise InputError(
                f"{colored} has colours, but {grey} has one band without a palette, which may hold "
                "codes or shades of grey. Save the tiles of a folder alike."
            )

    def note_band(self, band: "Band", *, is_tile: bool) -> None:
        """Take note of a band of classes on either side."""
        name, side, role = band.name, band.side, band.side.role
        if name in self._edge_checks[role] or not band.holds_codes:
            return
        open_band = type(band)
        self.note_edges(side, lambda: open_band(side).check_edges())
        remap = side.remap or {}
        self._remap_targets |= {(role, code) for code in remap.values()}
        if band.palette:
            self._palettes.setdefault((role, band.palette), name)
        if band.is_one_bit and 1 not in remap:
            self._one_bit.setdefault(role, name)
        if not remap:
            self._scalings.setdefault(band.scaling, name)
        tag = None if band.nodata is None or side.nodata is not None else band.nodata.item()
        if tag is not None and tag not in side.ignored:
            self._tags.setdefault((role, tag), name)
        if not is_tile or len(band.paths) > 1:  # asking costs more than reading a small tile
            self._note_names(band)

    def note_edges(self, side: Side, check: Callable[[], None]) -> None:
        """Keep a way to look for blended edges in a file, in case its classes suggest them."""
        self._edge_checks[side.role][side.path] = check

    def _note_names(self, band: "Band") -> None:
        remap, words = band.side.remap or {}, band.stored_names()
        codes: dict[str, set[Label]] = {}
        for code, word in words.items():
            codes.setdefault(fold(word), set()).add(code)
        for folded, named in codes.items():
            if named.isdisjoint(remap):  # a remap says what its codes mean
                place = words[min(named)], band.side.role, band.name
                self._names.setdefault(folded, {}).setdefault(frozenset(named), place)

    def note_hidden(self, role: str, nodata: Label) -> None:
        """One side's nodata is a class of the other."""
        self._under_tags |= {(role, nodata, True), (role, nodata, False)}

    def watch(self, role: str, tagged: Column, other: Column, where: Array | None) -> None:
        """Note whether the other side holds the same value under one side's nodata, or another."""
        nodata = tagged.nodata.item()
        if self._is_hidden(role, nodata):
            return
        same = other.values == tagged.nodata
        if (role, nodata, False) in self._under_tags and not same.any():
            return
        if not (is_nodata := tagged.values == tagged.nodata).any():
            return
        under = both(both(is_nodata, other.skipping_missing().wanted()), where)
        assert under is not None
        if (under & same).any():
            self._under_tags.add((role, nodata, True))
        if (under & ~same).any():
            self._under_tags.add((role, nodata, False))

    def _is_hidden(self, role: str, nodata: Label) -> bool:
        """Whether a tag hides a class. Its value in just the same places is a harmless border."""
        return {(role, nodata, True), (role, nodata, False)} <= self._under_tags

    def note_scores(self, scores: Column) -> None:
        """Keep the least and the greatest of some scores."""
        wanted = scores.skipping_missing().wanted()
        if (values := scores.values if wanted is None else scores.values[wanted]).size:
            self._score_ends |= {values.min(), values.max()}

    def scores_are_probabilities(self) -> bool:
        """Whether any scores were noted, and all lie from 0 to 1."""
        return bool(self._score_ends) and all(0 <= end <= 1 for end in self._score_ends)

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
        """Refuse a matrix whose classes do not mean the same in all the files."""
        true, pred = labels_by_side(matrix)
        counted = {"true": set(true), "pred": set(pred)}
        self._check_tags(matrix.labels, counted, true_is_raster=true_is_raster)
        self._check_shared_tags(matrix)
        if not true_is_raster and len(matrix.labels) == 1 and matrix.skipped.pred_only:
            self._check_background("pred")
        self._check_scalings(true_is_raster=true_is_raster)
        is_declared = bool(legend_of(matrix).declared)
        if not is_declared:
            self._check_one_bit(counted)
            self._check_blends(matrix, counted)
        if min(len(true), len(pred)) == 1 or not counted["true"].isdisjoint(pred):
            self._check_names(counted)
            self._check_palettes(counted)
        elif true and not is_declared:
            raise InputError(
                f"The two legends have no class in common: the truth has {listing(true)}, and the "
                f"prediction has {listing(pred)}. Match them with `remap_true` or `remap_pred`, or "
                "with `colors` if the colours are the classes. To cross-tabulate them as they are, "
                "list all the classes in `labels`."
            )

    def review_truth(self, labels: set[Label], *, has_gaps: bool) -> None:
        """Refuse the truth of a score if its classes are not what its files show."""
        counted = {"true": labels, "pred": set()}
        self._check_tags(labels, counted, true_is_raster=True)
        if has_gaps and labels in ({1}, {255}):
            self._check_background("true")
        hides_any = any(("score", 0, is_same) in self._under_tags for is_same in (True, False))
        if self._is_hidden("score", 0) or (0 in labels and hides_any):
            raise InputError(
                "The score's nodata tag is 0, which hides pixels that have a truth. If 0 is a "
                'score, use `nodata_score="none"`. To skip it, use `nodata_score=0`.'
            )
        self._check_scalings(true_is_raster=True)
        self._check_names(counted)
        self._check_palettes(counted)
        self._check_one_bit(counted)
        if len(labels) >= _MANY_BLENDS:
            self._check_edges("true", every_tile=False)

    def _check_blends(self, matrix: Confusion, counted: Classes) -> None:
        """Look at a side's pixels again only if its classes are as many as blending makes."""
        for role, totals in zip(counted, margins_of(matrix), strict=True):
            unshared = len(counted[role] - counted[_OTHER[role]])
            has_strays = unshared >= max(MIN_BLENDS, len(counted[role]) / 2)
            is_lopsided = 2 * np.sort(totals)[-2:].sum() > totals.sum()
            if has_strays or (len(counted[role]) >= _MANY_BLENDS and is_lopsided):
                self._check_edges(role, every_tile=has_strays)

    def _check_edges(self, role: str, *, every_tile: bool) -> None:
        checks = list(self._edge_checks[role].values())
        for check in checks[:: 1 if every_tile else len(checks) // 8 + 1]:
            check()

    def _check_tags(
        self, labels: Collection[Label], counted: Classes, *, true_is_raster: bool
    ) -> None:
        for (role, nodata), name in self._tags.items():
            other = _OTHER[role]
            if (role, nodata) in self._remap_targets:
                is_shared = nodata in counted[other] or not counted[other]
                is_new_class = is_shared and nodata in range(255)
                if nodata in counted[role] and not is_new_class:
                    raise InputError(
                        f"{nodata} is nodata in {name}, but `remap_{role}` makes a class of that "
                        f"code. To skip the codes that it recodes, give them in `ignore_{role}`. "
                        f"To count them, use `nodata_{role}={nodata}`."
                    )
            elif nodata in labels or self._is_hidden(role, nodata):
                skip = f"nodata_{other}" if true_is_raster and counted["pred"] else "ignore_true"
                raise InputError(
                    f"{nodata} is nodata in {name}, but a class elsewhere. If it is a class there "
                    f'too, use `nodata_{role}="none"`. If it is nodata on both sides, use '
                    f"`{skip}={nodata}`; if only on this side, use `nodata_{role}={nodata}`."
                )

    def _check_background(self, role: str) -> None:
        """Refuse a tag of 0 on a side where it leaves only a foreground to count."""
        if name := self._tags.get((role, 0)):
            raise InputError(
                f"0 is nodata in {name}, which leaves a single class. If 0 is the background, use "
                f'`nodata_{role}="none"`. If it marks missing pixels, use `nodata_{role}=0`.'
            )

    def _check_shared_tags(self, matrix: Confusion) -> None:
        """A background that both sides tag would drop every miss and every false alarm."""
        one_sided = matrix.skipped.true_only, matrix.skipped.pred_only
        for (role, nodata), name in self._tags.items():
            is_background = nodata == 0 or (nodata in WHITES and matrix.labels == (0,))
            if role == "pred" or ("pred", nodata) not in self._tags or not is_background:
                continue
            cannot_differ = len(matrix.labels) == 1 and any(one_sided)
            if cannot_differ or 100 * min(one_sided) > matrix.n:
                raise InputError(
                    f"{nodata} is nodata in {name} and in {self._tags['pred', nodata]}, so "
                    f"{sum(one_sided):,} pixels that have a class in only one of them would be "
                    f'skipped. If {nodata} is the background, use `nodata_true="none"` and '
                    '`nodata_pred="none"`. If it marks missing pixels, say so with '
                    f"`nodata_true={nodata}`."
                )

    def _check_scalings(self, *, true_is_raster: bool) -> None:
        scalings = self._scalings if true_is_raster else {(1, 0): ""} | self._scalings
        for (scale, offset), name in scalings.items() if len(scalings) > 1 else ():
            if (scale, offset) != (1, 0):
                role = "true" if name in self._edge_checks["true"] else "pred"
                raise InputError(
                    f"{name} has a scale of {scale:g} and an offset of {offset:g}, so its stored "
                    "values may not be the codes of the other files. Give the class of each stored "
                    f"value in `remap_{role}`."
                )

    def _check_names(self, counted: Classes) -> None:
        for legends in self._names.values():
            (codes, (word, role, name)), *others = legends.items()
            for other_codes, (_, other_role, other_name) in others:
                is_counted = codes & counted[role] or other_codes & counted[other_role]
                if is_counted and codes.isdisjoint(other_codes):
                    raise InputError(
                        f"The legends differ: {quoted(word)} is {listing(sorted(codes))} in {name} "
                        f"but {listing(sorted(other_codes))} in {other_name}. Give the codes of "
                        "one side those of the other with `remap_true` or `remap_pred`."
                    )

    def _check_one_bit(self, counted: Classes) -> None:
        for role, name in self._one_bit.items():
            if 1 in counted[role] and 255 in counted[role] | counted[_OTHER[role]]:
                raise InputError(
                    f"{name} has one bit a pixel, so its white is 1, where other files have 255. "
                    f'If both mark the foreground, use `remap_{role}="1=255"`. If 255 marks pixels '
                    "without a label, give it in `ignore_true`."
                )

    def _check_palettes(self, counted: Classes) -> None:
        if clash := next(self._clashes(counted), None):
            raise InputError(
                f"The palettes differ: {clash}. If the colours are the classes, give them in "
                '`colors`, use `colors="auto"`, or match the codes with `remap_true` or '
                "`remap_pred`. To compare the codes whatever their colours, choose the band, as "
                "with `band_true=1` or `band_pred=1`."
            )

    def _clashes(self, counted: Classes) -> Iterator[str]:
        """Two maps may well colour one class differently. Only other differences are signs."""
        by_colour: dict[Colour, tuple[Label, Palette, str]] = {}
        by_code: dict[tuple[str, Label], tuple[Colour, Palette, str]] = {}
        for (role, palette), name in self._palettes.items():
            for code, colour in sorted((e for e in palette if e[0] in counted[role]), key=repr):
                its_code, its, first = by_colour.setdefault(colour, (code, palette, name))
                if (code, colour) not in its and (its_code, colour) not in palette:
                    yield f"{spell_color(colour)} is {its_code} in {first} but {code} in {name}"
                if colour != _PADDING:
                    shown, its, first = by_code.setdefault((role, code), (colour, palette, name))
                    if (code, colour) not in its:
                        before = f"{code} is {spell_color(shown)} in {first}"
                        yield f"{before} but {spell_color(colour)} in {name}"
