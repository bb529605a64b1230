"""Points that were drawn by strata, and the sizes of those strata."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from ..._area.crossing import Combination, Crossed, Crossing
from ..._area.evaluate import Design, Sizes, Strata
from ..._confusion.result import Confusion
from ..._errors import InputError, listing, quoted
from ..._inputs.batch import Batch
from ..._inputs.coding import Numbering, combined, group_numbers
from ..._inputs.column import Column
from ..._inputs.labels import Label, as_label, sort_key
from ..._jobs.advice import labels_by_side
from ..._jobs.run import Job
from ..._plain import Json
from ..._sample.census import Census, Stratum
from ..._vector.features import Features
from .._bands.band import Band
from .._bands.class_bands import open_map
from .._bands.sides import Side
from .._pair import Pairing, Stratification, TileState
from .points import STRATUM, STRATUM_PIXELS, Points, values_of
from .population import Pixels


class Recorded(NamedTuple):
    """What the points' own fields say of how they were drawn."""

    strata: dict[Label, Any]
    """The stratum of each code of the map that holds a point."""
    is_remapped: bool
    """Whether the strata are the classes after the remap."""
    pixels: set[tuple[Any, Any]]
    """Each stratum with the number of pixels that it had."""


class Sampled(Points):
    """A point's stratum is a field's value, or else the code of the map that it was drawn on."""

    def __init__(
        self,
        features: Features,
        classes: Column,
        mapped: Band,
        described: Json,
        pairing: Pairing,
        together: TileState,
        stratification: Stratification,
    ) -> None:
        super().__init__(features, classes, mapped, described, pairing, together)
        self._refuse_repeats()
        self.stratification = stratification
        self.drawn_on, self._strata = mapped, self.field("strata")
        if (path := stratification.map) is not None:
            side = Side(path, "zones", colors=mapped.side.colors, needs_colors=False)
            self.drawn_on = other = open_map(side)
            other.grid.check_overlay(other.name, features.path, features.crs)
            self.note_file("strata_map", other.name, [other.name, *other.paths])

    def batch(self, points: Array | slice = slice(None)) -> Batch:
        batch = super().batch(points)
        if self._strata:
            strata = self._strata.part(points)
        elif self.drawn_on is self.map:
            strata = batch.preds[0]._replace(remap=None)
        else:
            strata = self.drawn_on.at_points(*self.places(points))
        return batch._replace(groups=combined([*filter(None, [batch.groups]), strata]))

    def placeless(self) -> Counter[Any]:
        """The points without coordinates, which may be on the map, by any field of strata."""
        if "mask" in self.overlays:  # which excludes them
            return Counter()
        lacks_place = ~np.isfinite(self._xs + self._ys)
        if not self._strata:
            return Counter({None: int(lacks_place.sum())})
        numbers = group_numbers(self._strata, strata := Numbering())
        return Counter(strata.keys[i] for i in numbers[lacks_place])

    def recorded_design(self) -> Recorded:
        """Read the points' field of strata, if they have one. Refuse it unless it fits the map."""
        band, remap = self.drawn_on, self.drawn_on.side.remap or {}
        strata, codes = self.recorded(STRATUM), values_of(band.at_points(*self.places()))
        pairs = [pair for pair in zip(codes, strata, strict=True) if None not in pair]
        sized = zip(strata, self.recorded(STRATUM_PIXELS), strict=True)
        pixels = {pair for pair in sized if None not in pair}
        by_code = dict(pairs)
        by_class = {remap.get(code, code): stratum for code, stratum in pairs}
        names = set(by_code.values())
        # Strata may have names or numbers of their own, and may each join several codes. A code
        # that is new in a second map looks like a joined one, unless the sizes can tell.
        are_words = all(isinstance(name, str) for name in names)
        fits = len(set(pairs)) == len(by_code)
        is_remapped = (
            len(names) == len(by_class)
            and all(by_class[remap.get(code, code)] == stratum for code, stratum in pairs)
            and (are_words or len(names) < len(by_code) or list(by_class) == [*by_class.values()])
        )
        if not (fits and (is_remapped or are_words or pixels or len(names) == len(by_code))):
            usual = dict(pair for pair, _ in reversed(Counter(pairs).most_common()))
            differing = sum(
                stratum != (usual[code] if are_words else remap.get(code, code))
                for code, stratum in pairs
            )
            raise InputError(
                f"The field {STRATUM!r} disagrees with {band.name} at {differing:,} of "
                f"{len(pairs):,} points, so its classes are not their strata. Give the map that "
                "they were drawn on as `strata_map`, or that field as `strata` with `sizes`."
                + " If they were drawn with a remap, give the same `remap_pred`."
                * (band is self.map)
            )
        return Recorded(by_code, is_remapped and bool(pairs), pixels)


_UNITS = 1, 4_046.856_422_4, 1e4, 1e6  # in square metres: itself, an acre, a hectare and a km²
_SIZE_TOLERANCE = 0.02


def design(job: Job, sample: Confusion, groups: Strata, given: Sizes) -> Design:
    """`groups` is the sample by the codes of the map that it was drawn on. `given` may be empty."""
    points = job.source
    assert isinstance(points, Sampled)
    drawn = _design(job, points, sample, groups, given)
    drawn = drawn._replace(placeless=points.placeless().total())
    if points.drawn_on is not points.map:
        drawn = drawn._replace(names=points.drawn_on.class_names())
    has_other_maps = points.drawn_on is not points.map or bool(points.challengers)
    if points.stratification.field is None and (has_other_maps or points.stratification.by_zone):
        return drawn._replace(overlay=_overlay(job, points, drawn))
    return drawn


def _overlay(job: Job, points: Sampled, drawn: Design) -> Crossed:
    """The hectares of each stratum by the class of each map, and by zone to post-stratify."""
    overlays, band = points.together.overlays, points.drawn_on
    pixels = Pixels(
        band,
        overlays.get("mask"),
        points.pairing.align or "pred",
        by_area=band.grid.is_on_earth,
        remapped=False,
        maps=[points.map, *points.challengers],
        zones=overlays["zones"] if points.stratification.by_zone else None,
    )
    crossed = job.reduce(pixels, Crossing(points.skipping()._replace(ignore_true=())))
    hectares = defaultdict[Combination, float](float)
    for combination, area in crossed.items():
        code, strata = combination.true, drawn.strata
        stratum = combination.preds[0] if strata is None else strata.get(code)
        if stratum is not None and drawn.sizes.get(stratum):
            hectares[combination._replace(true=stratum)] += area / 10_000
    return hectares


def _design(job: Job, points: Sampled, sample: Confusion, groups: Strata, given: Sizes) -> Design:
    if given and points.pairing.overlays.mask is not None:
        _check_sizes_in_mask(job, points, sum(given.values()), sample.skipped.excluded)
    if points.stratification.field is not None:
        by_field = Design.by_field(given, groups, has_map=True)
        return by_field._replace(outside=Counter(by_field.outside) - points.placeless())
    recorded = points.recorded_design()
    if points.drawn_on is not points.map:
        return _of_another_map(job, points, groups, given, recorded)
    parts = {code: part for code, part in groups.items() if part.n}
    remap = points.map.side.remap or {}
    parts = {as_label(code, points.map.name): part for code, part in parts.items() if remap}
    single: frozenset[Label] = frozenset()
    if not points.stratification.has_sizes:
        sizes, single = _measured(job, points, recorded)
        _refuse_unsampled(labels_by_side(sample)[1], _by_class(sizes, remap))
    elif _are_of_codes(given, parts, remap):
        sizes = {code: size for code, size in given.items() if size}
    elif len(classes := _by_class(parts, remap)) < len(parts) and all(map(given.get, classes)):
        if recorded.is_remapped:
            return Design(given)
        sizes = _shared_out(job, points, given, remap)
    else:
        return Design(given)
    return _strata(parts, sizes, remap, single, recorded.is_remapped)


def _census(job: Job, points: Sampled, align: str | None, *, by_area: bool) -> dict[Label, Stratum]:
    """Each code that counts inside the mask, which is aligned as `align` says, before any remap."""
    mask = points.together.overlays.get("mask")
    pixels = Pixels(points.drawn_on, mask, align, by_area=by_area, remapped=False)
    is_assessed = points.drawn_on is points.map
    ignored = points.skipping().ignore_pred if is_assessed else ()
    return job.reduce(pixels, Census(ignored, pixels.usual_area or 1.0))


def _whole_census(job: Job, points: Sampled, *, by_area: bool) -> dict[Label, Stratum]:
    """Each code of the whole map, whatever is masked or ignored."""
    pixels = Pixels(points.drawn_on, None, None, by_area=by_area, remapped=False)
    return job.reduce(pixels, Census((), pixels.usual_area or 1.0))


def _check_sizes_in_mask(job: Job, points: Sampled, total: float, excluded: int) -> None:
    """A mask cannot change given sizes, so refuse those that seem not to be of its inside."""
    by_area = points.drawn_on.grid.is_on_earth

    def misfit(census: dict[Label, Stratum]) -> float:
        """How far the total is from that of a census, in the unit that fits best."""
        area = sum(stratum.area for stratum in census.values())
        totals: list[float] = [sum(stratum.pixels for stratum in census.values())]
        totals += [area / unit for unit in _UNITS] if by_area else []
        return min(abs(measured - total) for measured in totals) / (total or 1)

    inside = misfit(_census(job, points, points.pairing.align or "pred", by_area=by_area))
    whole = misfit(_whole_census(job, points, by_area=by_area))
    if whole < min(inside, _SIZE_TOLERANCE) or (excluded and inside > _SIZE_TOLERANCE):
        raise InputError(
            f"`sizes` add up to {total:,.6g}, which is not the size of the map inside `mask` in "
            "pixels, hectares, m², km² or acres. Give the sizes inside the mask, or leave out "
            "`sizes` to have them measured. With the sizes of the whole map, give the region as "
            "`zones` in place of `mask`."
        )


def _check_recorded_pixels(
    job: Job, points: Sampled, recorded: Recorded, census: dict[Label, Stratum]
) -> None:
    """Refuse to weigh points by other pixels than those that they were drawn from."""
    remap = (points.drawn_on.side.remap or {}) if recorded.is_remapped else {}
    by_class = {remap.get(code, code): stratum for code, stratum in recorded.strata.items()}

    def mismatches(strata: dict[Label, Stratum]) -> list[tuple[object, object, int]]:
        pixels = Counter[object]()
        for code, stratum in strata.items():
            pixels[by_class.get(remap.get(code, code))] += stratum.pixels
        drawn = sorted(recorded.pixels, key=sort_key)
        return [(key, n, pixels[key]) for key, n in drawn if key in pixels and n != pixels[key]]

    if not (wrong := mismatches(census)):
        return
    # A sample of the whole map is also one of any part of it.
    is_part = points.pairing.overlays.mask is not None or points.pairing.pred.ignored
    if is_part and not mismatches(_whole_census(job, points, by_area=True)):
        return
    stratum, then, now = wrong[0]
    raise InputError(
        f"Stratum {quoted(stratum)} had {then} pixels when the points were drawn, as their field "
        f"{STRATUM_PIXELS!r} says, but has {now} in {points.drawn_on.name} now. Give the same "
        "`mask`, `ignore_pred` and `remap_pred` as to sample, and any smaller region as `zones`. "
        "If they were drawn on another map, give that as `strata_map`."
    )


def _measured(job: Job, points: Sampled, recorded: Recorded) -> tuple[Sizes, frozenset[Label]]:
    """The hectares of each code, and the codes that have one pixel."""
    if not points.drawn_on.grid.is_on_earth:
        raise InputError(
            f"{points.drawn_on.name} has no CRS to measure areas in. Give them in `sizes`."
        )
    census = _census(job, points, points.pairing.align, by_area=True)
    _check_recorded_pixels(job, points, recorded, census)
    sizes = {code: stratum.hectares for code, stratum in census.items()}
    return sizes, frozenset(code for code, stratum in census.items() if stratum.pixels == 1)


def _of_another_map(
    job: Job, points: Sampled, parts: Strata, given: Sizes, recorded: Recorded
) -> Design:
    """The strata may reach beyond the assessed map, whose area is then a domain of the sample."""
    if None in parts and parts[None].n:
        raise InputError(
            f"{points.drawn_on.name} has no class at {parts[None].n:,} of the points, so they were "
            "not drawn on it. Check `strata_map`, or remove those points."
        )
    unmapped = {code: part.skipped.pred_only + part.skipped.both for code, part in parts.items()}
    strata = {
        code: as_label(code, points.drawn_on.name)
        for code, part in parts.items()
        if code is not None and (part.n or (unmapped[code] and (not given or given.get(code))))
    }
    outside = {stratum: unmapped[code] for code, stratum in strata.items()}
    if points.stratification.has_sizes:
        return Design(given, strata, outside=outside)
    sizes, single = _measured(job, points, recorded)
    # The two maps may use a code differently, so it is left out only if it was never drawn.
    ignored = set(points.skipping().ignore_pred) - strata.keys()
    sizes = {code: size for code, size in sizes.items() if code not in ignored}
    _refuse_unsampled(strata.values(), _by_class(sizes, {}))
    return Design(sizes, strata, single=single, outside=outside)


def _by_class(codes: Iterable[Label], remap: dict[Label, Label]) -> dict[Label, list[Label]]:
    """The codes that a remap sends to each class."""
    classes: dict[Label, list[Label]] = {}
    for code in codes:
        classes.setdefault(remap.get(code, code), []).append(code)
    return classes


def _refuse_unsampled(labels: Iterable[Label], classes: dict[Label, list[Label]]) -> None:
    sampled = set(labels)
    if unsampled := [code for c, codes in classes.items() if c not in sampled for code in codes]:
        raise InputError(
            f"Stratum {listing(unsampled)} is on the map but has no samples, so nothing is known "
            "of that area. If it is nodata, or outside the study, give it in `ignore_pred`."
        )


def _are_of_codes(given: Sizes, parts: dict[Label, Confusion], remap: dict[Label, Label]) -> bool:
    """Whether sizes are in the map's own legend. Those that fit the new one are in that."""
    sized = {key for key, size in given.items() if size}
    return bool(parts) and sized != _by_class(parts, remap).keys() and sized >= parts.keys()


def _shared_out(job: Job, points: Sampled, given: Sizes, remap: dict[Label, Label]) -> Sizes:
    """Divide the size of each merged class among its codes, as the map does."""
    fpc = points.stratification.fpc
    by_area = points.map.grid.is_on_earth and not fpc
    census = _census(job, points, points.pairing.align or "pred", by_area=by_area)
    measured = {code: stratum.area for code, stratum in census.items()}
    classes = _by_class(measured, remap)
    if unknown := [label for label, size in given.items() if size and label not in classes]:
        raise InputError(
            f"`sizes` lists {listing(unknown)}, which the remapped map does not have. Give the "
            "size of every class as it is before `remap_pred`, or of every class after it."
        )
    sizes: Sizes = {}
    for label, codes in classes.items():
        whole = sum(measured[code] for code in codes)
        sizes |= {code: given.get(label, 0) * (measured[code] / whole) for code in codes}
    return {code: round(size) if fpc else size for code, size in sizes.items() if size}


def _strata(
    parts: dict[Label, Confusion],
    sizes: Sizes,
    remap: dict[Label, Label],
    single: frozenset[Label],
    is_remapped: bool,
) -> Design:
    """Keep the codes of a merged class apart, unless they were drawn as one."""
    sizes = sizes | dict.fromkeys(parts.keys() - sizes.keys(), 0)  # sampled, so never dropped
    classes = _by_class(sizes, remap)
    members: dict[Label, list[Label]] = {}
    for label, codes in classes.items():
        if len(codes) > 1 and is_remapped:
            members["+".join(map(str, codes))] = codes
            continue
        if len(codes) > 1 and (unsampled := [code for code in codes if code not in parts]):
            raise InputError(
                f"Stratum {listing(unsampled)}, which `remap_pred` merges into {quoted(label)}, "
                "has no samples. If the points were drawn from the merged classes, give each its "
                "merged class in a field 'stratum'. If that area is outside the study, give it in "
                "`ignore_pred`."
            )
        members |= {code: [code] for code in codes}
    if are_classes := len(members) == len(classes):
        members = {label: classes[label] for label in sorted(classes, key=sort_key)}
    alone = (key for key, codes in members.items() if codes[0] in single and not codes[1:])
    return Design(
        {key: sum(sizes[code] for code in codes) for key, codes in members.items()},
        None if are_classes else {code: key for key, codes in members.items() for code in codes},
        nested=True,
        single=frozenset(alone),
    )
