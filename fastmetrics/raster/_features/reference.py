"""A vector reference: its classes matched to the map's codes, as sample points or as polygons."""

import zlib
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import shapely

from fastmetrics_kernels.jit import Array

from ..._errors import InputError, listing, warn
from ..._inputs.coding import factorize
from ..._inputs.column import Column
from ..._inputs.containers import objects
from ..._inputs.labels import Label, as_label
from ..._inputs.text import fold, parse_label
from ..._vector.features import Features, Fields
from .._bands.band import Band
from .._bands.class_bands import open_map
from .._bands.sides import Side
from .._on_map import OnMap, Scene
from .._pair import Pairing, Stratification, TileState, VectorReference
from .points import STRATUM, STRATUM_PIXELS, Points, read_reference
from .polygons import PolygonFile
from .strata import Sampled

_OUTSIDE = "\0outside"  # no field's value, so that neither a remap nor `ignore_true` touches it


def open_reference(
    pairing: Pairing, vector: VectorReference, stratification: Stratification | None
) -> OnMap:
    """Points or polygons, and a map or score. With `stratification`, they must be sample points."""
    reference, pred, given = pairing.true, pairing.pred.path, pairing.clusters
    keys = {"strata": stratification.field if stratification else None, "cluster": given.field}
    named = {"true": vector.field} | {name: key for name, key in keys.items() if key is not None}
    mapped, together = open_map(pairing.pred), TileState()
    optional, reads_all = (STRATUM, STRATUM_PIXELS, "id"), pairing.agreement is not None
    fields = Fields(named, optional, reads_all, vector.has_shares)
    features = read_reference(reference.path, fields, vector.places, mapped.grid)
    if stratification and not features.are_points:
        raise InputError(f"{reference.path} holds polygons, but area estimates need sample points.")
    if features.are_points and (vector.all_touched or vector.outside is not None):
        option = "all_touched" if vector.all_touched else "outside"
        raise InputError(f"`{option}` does not apply to points.")
    for option in ("by_block", "ignore_edges") if features.are_points else ():
        if getattr(pairing, option) is not None:
            raise InputError(f"`{option}` does not apply to points.")
    mapped.grid.check_overlay(pred, reference.path, features.crs)
    classes = _classes(features, vector, mapped, pairing)
    described = reference.described(field=features.fields["true"])
    if vector.outside is not None:
        described["outside"] = outside = _outside(vector.outside, mapped, pairing.names)
        classes = _with_outside(classes, outside)
    tag = None if mapped.nodata is None else mapped.nodata.item()
    has_classes = mapped.side.role == "pred" and not vector.has_shares
    if has_classes and tag is not None and tag in _labels(classes, reference):
        together.survey.note_hidden("pred", tag)
    if stratification:
        return Sampled(features, classes, mapped, described, pairing, together, stratification)
    if features.are_points:
        points = Points(features, classes, mapped, described, pairing, together)
        points.check_plain_counts(unweighted=vector.unweighted)
        return points
    polygons = PolygonFile(features, classes).on(mapped.grid, pred, vector.all_touched)
    seen = polygons.warn_of_unseen(off_the_map_too=True)
    clusters, field = None, features.columns.get("cluster")
    each_a_cluster = given.are_needed and not given.are_given and vector.outside is None
    if each_a_cluster:
        field = _feature_keys(features)
    if field:
        keyed = PolygonFile(features, field.skipping_missing(), exclusive=False)
        clusters = keyed.on(mapped.grid, pred, vector.all_touched)
    scene = Scene(polygons, mapped, described, pairing, together, clusters)
    scene.note_alignment("polygons_all_touched" if vector.all_touched else "polygons")
    if vector.outside is None and len(_labels(classes.part(seen), reference)) == 1:
        scene.about = replace(scene.about, marks_one_class=True)
    if each_a_cluster:
        described = scene.about.described | {"cluster": {"each": "polygon"}}
        scene.about = replace(scene.about, clustered=True, described=described)
    return scene


def _feature_keys(features: Features) -> Column:
    """A key for each feature. It tells the file too, so that others' stay apart in a sum."""
    identity = zlib.crc32(shapely.bounds(features.geometries).tobytes())
    return Column(features.path, np.arange(features.geometries.size) + (identity >> 1 << 32))


def _outside(given: object, mapped: Band, names: Mapping[Label, str]) -> Label:
    label = as_label(parse_label(given) if isinstance(given, str) else given, "`outside`")
    if not isinstance(label, str):
        return label
    return _codes_of([label], {}, _names(mapped, [label], names), "`outside`").get(label, label)


def _with_outside(classes: Column, outside: Label) -> Column:
    """The polygons' classes, and then one more."""
    codes, stored = factorize(classes.values)
    values = (stored if classes.categories is None else classes.categories[stored]).tolist()
    return classes._replace(
        values=np.append(codes, len(values)).astype(np.min_scalar_type(len(values))),
        categories=objects([*values, _OUTSIDE]),
        keep=None if classes.keep is None else np.append(classes.keep, True),
        remap={**(classes.remap or {}), _OUTSIDE: outside},
    )


def _labels(classes: Column, reference: Side) -> set[Label]:
    """The classes of the features that are not ignored."""
    wanted = classes.ignoring(reference.ignored, "ignore_true").wanted()
    stored = np.unique(classes.values if wanted is None else classes.values[wanted])
    values = stored if classes.categories is None else classes.categories[stored]
    remap = classes.remap or {}
    return {remap.get(value, value) for value in values.tolist()}


def _classes(features: Features, vector: VectorReference, mapped: Band, pairing: Pairing) -> Column:
    """The class of each feature. Text becomes the map's codes, through a remap or their names."""
    column = features.columns["true"]
    if column.categories is not None:
        parsed = [parse_label(v) if isinstance(v, str) else v for v in column.categories.tolist()]
        blank = np.array([value in ("", None) for value in parsed])[column.values]
        column = column._replace(categories=objects(parsed), nulls=blank)
    if (missing := column.missing()) is not None and missing.any():
        _report_empty(features, missing, skips_empty=vector.skips_empty)
    remap = pairing.true.remap or {}
    if column.categories is not None:
        ignored = vector.ignored
        words = [v for v in column.categories if isinstance(v, str) and v and v not in ignored]
        names = _names(mapped, words, pairing.names)
        # An ignored word may be a class, whose area `area` must then tell from the others'.
        named = {fold(name) for name in (*(names or {}).values(), *remap) if isinstance(name, str)}
        words += [v for v in ignored if isinstance(v, str) and fold(v) in named]
        remap = remap | _codes_of(words, remap, names, column.name)
    return column.skipping_missing()._replace(remap=remap)


def _report_empty(features: Features, missing: Array, *, skips_empty: bool) -> None:
    count, first = f"{missing.sum():,} of {missing.size:,}", int(missing.argmax())
    which = "points, which are not yet interpreted" if features.are_points else "features"
    place = f"number {first + 1}"
    if field := features.fields.get("id"):
        place = f"the one whose {field} is {features.values[field][first]}"
    message = f"{features.columns['true'].name} is empty in {count} {which}, first in {place}."
    if not skips_empty:
        raise InputError(f'{message} Fill them in, or use `missing="skip"` to leave them out.')
    if features.are_points:
        warn(message)


def _names(mapped: Band, words: list[str], given: Mapping[Label, str]) -> dict[Label, str] | None:
    """The names of a map's classes. A score has none."""
    known = mapped.classes_among(words) | mapped.class_names() | dict(given)
    return known if mapped.side.role == "pred" else None


def _codes_of(
    words: list[str], remap: dict[Label, Label], names: dict[Label, str] | None, field: str
) -> dict[Label, Label]:
    """Words must become codes if there are `names`: against a score they may stay words."""
    known: dict[str, set[Label]] = {}
    for code, name in (names or {}).items():
        known.setdefault(fold(name), set()).add(code)
    known |= {fold(old): {new} for old, new in remap.items() if isinstance(old, str)}
    matches = {
        word: {remap[word]} if word in remap else known.get(fold(word), set()) for word in words
    }
    unmatched = [word for word, codes in matches.items() if len(codes) != 1]
    if names is not None and unmatched:
        raise InputError(
            f"{field} holds text that names no single class of the map: {listing(unmatched)}. The "
            f"map's names are {listing(names.values()) or 'unknown'}. Give them in `names`, give "
            "each text its code in `remap_true`, or skip it with `ignore_true`."
        )
    return {word: codes.copy().pop() for word, codes in matches.items() if codes}
