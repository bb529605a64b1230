"""Tell what kind of inputs a job has, and take the options that those read.

No samples are read here, and only the libraries that the inputs need are loaded.
"""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from numbers import Real
from pathlib import Path

from .._area.evaluate import Design, Sizes, Strata
from .._confusion.result import Confusion
from .._errors import InputError, listing, quoted, require_extra
from .._files import FileVersions, FrameName, StrPath, as_path, files_below
from .._inputs.containers import is_instance
from .._inputs.labels import Label, as_values, declared_labels
from .._inputs.source import Source
from .._inputs.text import parse_label
from .._jobs.options import OptionPool, listed, parse_number
from .._jobs.run import Job, Opening
from .._small_tables import mappings
from .._small_tables.colors import Colors
from .._threads import thread_count
from ._bands.array_files import check_one_grid
from ._bands.sides import (
    NO_NODATA,
    Side,
    is_array_file,
    is_nifti,
    is_table,
    is_tile_folder,
    is_vector,
    parse_code,
)
from ._interior import check_reach
from ._npy import Npy
from ._pair import (
    Clusters,
    Overlays,
    Pair,
    Pairing,
    Places,
    Stratification,
    TileState,
    VectorReference,
)
from ._tiles import Folder, Tiles, paired

_BY_ZONES = {
    "by": "Give a map's regions as `zones`, in polygons or a raster.",
    "zone_field": "It is for polygons in `zones`.",
}
_OF_PIXELS = _BY_ZONES | {
    "cluster": "Pixels have no fields; use `block`.",
    "missing": "A raster's nodata and NaN are always skipped.",
    "by_tile": "It is for two folders of tiles.",
}


def plan_pair(reference: object, mapped: object, role: str, pool: OptionPool) -> Opening:
    """A reference and a map, or a score if `role` says so."""
    true, pred = _name_of(reference, "features"), as_path(mapped)
    is_frame = isinstance(true, FrameName)
    if pool.options.true is not None or is_frame or is_vector(true) or is_table(true):
        return _plan_features(true, pred, role, pool, None)
    pool.accept(unweighted=True)
    if is_tile_folder(true) and is_tile_folder(pred):
        return _plan_tiles(true, pred, role, pool)
    options = pool.options
    named = true, pred, *_overlays(pool).paths.values(), *as_values(options.challenger)
    are_arrays = _are_arrays(named, pool)
    pairing = _of_pixels(true, pred, role, pool, are_arrays=are_arrays)
    noun = f"{_format_of(true)} files" if are_arrays else "rasters"
    return _opening(noun, lambda: _open_pair(pairing, TileState()), pairing.paths, _OF_PIXELS)


def plan_sample(points: object, classified: object, pool: OptionPool) -> Opening:
    """Sample points and the map that they test."""
    has_sizes, drawn_on = pool.options.sizes is not None, _path(pool.take("strata_map"))
    field, fpc, by_zone = map(pool.take, ("strata", "fpc", "post_stratify"))
    stratification = Stratification(field, drawn_on, has_sizes, fpc, by_zone)
    return _plan_features(
        _name_of(points, "points"), as_path(classified), "pred", pool, stratification
    )


def plan_population(classified: object, pool: OptionPool) -> Opening:
    """A map to draw a sample from."""
    side, overlays = _side(as_path(classified), "pred", pool), _overlays(pool)
    out, align = pool.take("out"), pool.take("align")

    def open_population() -> Source:
        require_extra("vector")
        from ._features.population import Drawn

        return Drawn(side, out, overlays, align)

    return _opening("a map", open_population, [side.path, *overlays.paths.values()], {})


def design(job: Job, sample: Confusion, groups: Strata, given: Sizes) -> Design:
    """The strata of the map of `plan_sample`, with their sizes."""
    from ._features import strata

    return strata.design(job, sample, groups, given)


def _plan_tiles(true: str, pred: str, role: str, pool: OptionPool) -> Opening:
    folders = {
        "true": Folder(true, "suffix_true", pool.take("suffix_true")),
        "pred": Folder(pred, "suffix_pred", pool.take("suffix_pred")),
    }
    overlays = _overlays(pool).paths
    folders |= {name: Folder(path) for name, path in overlays.items() if Path(path).is_dir()}
    for number, path in enumerate(_challengers(role, pool)):
        folders[f"challenger {number}"] = folders["pred"]._replace(path=path)
    tiles, by_tile = paired(folders), pool.take("by_tile")
    first_tile = next(iter(tiles.values()))
    are_arrays = _are_arrays((overlays | first_tile).values(), pool)
    pairing = _of_pixels(true, pred, role, pool, are_arrays=are_arrays)
    options = pool.options
    is_of_classes = role == "pred" or options.threshold is not None
    has_page_of_cases = is_of_classes and options.html is not None and options.zones is None
    if pairing.by_block is not None or has_page_of_cases:
        by_tile = True
    noun = (
        f"folders of {_format_of(first_tile['true'])} tiles" if are_arrays else "folders of tiles"
    )
    open_tiles = functools.partial(Tiles, pairing, tiles, _open_pair, by_tile=by_tile)
    return _opening(noun, open_tiles, pairing.paths, _OF_PIXELS)


def _plan_features(
    true: str, pred: str, role: str, pool: OptionPool, stratification: Stratification | None
) -> Opening:
    require_extra("vector")
    from ._features.reference import open_reference

    pool.accept(nodata_true=NO_NODATA)
    pairing = _pairing(_recoded(true, "true", pool), _side(pred, role, pool), pool)
    pairing = pairing._replace(clusters=pairing.clusters._replace(field=pool.take("cluster")))
    if role == "pred":
        pairing = pairing._replace(names=_names(pool))
    vector = VectorReference(
        field=pool.take("true"),
        places=_places(true, pool),
        ignored=listed(pool.take("ignore_true"), parse_label),
        skips_empty=pool.take("missing") == "skip",
        outside=pool.take("outside"),
        all_touched=pool.take("all_touched"),
        unweighted=pool.take("unweighted"),
        has_shares=pool.options.share_of is not None,
    )
    drawn_on = [stratification.map] if stratification and stratification.map else []
    noun = "a table of points" if vector.places.in_columns else "a vector file"
    open_features = functools.partial(open_reference, pairing, vector, stratification)
    return _opening(f"{noun} on a map", open_features, [*pairing.paths, *drawn_on], _BY_ZONES)


def _opening(
    noun: str, open_source: Callable[[], Source], paths: list[str], advice: dict[str, str]
) -> Opening:
    """The source notes the versions of its files, so that a job can tell if one changes."""

    def open_with_versions() -> Source:
        versions = FileVersions(paths)
        with versions.unchanged():
            source = open_source()
        versions.note(source.about.paths)
        for path in source.about.paths:
            if path.endswith((".zarray", "zarr.json")) and Path(path).is_file():
                versions.note(files_below(Path(path).parent, lambda _: False))  # its chunks
        source.about = replace(source.about, versions=versions)
        return source

    return Opening(noun, open_with_versions, advice)


def _open_pair(pairing: Pairing, together: TileState) -> Pair:
    if pairing.align != "pixels":
        check_one_grid(pairing.paths)
    if pairing.are_arrays:
        return Npy(pairing, together)
    require_extra("raster")
    from ._on_map import open_rasters

    return open_rasters(pairing, together)


def _of_pixels(true: str, pred: str, role: str, pool: OptionPool, *, are_arrays: bool) -> Pairing:
    """Two rasters, or two arrays, which have no bands or colours and may lack values."""
    reference = _side(true, "true", pool, is_array=are_arrays)
    pairing = _pairing(reference, _side(pred, role, pool, is_array=are_arrays), pool)
    if are_arrays:
        pool.take("missing")
        return pairing
    pool.accept(missing="skip")
    has_colors = role == "pred" and reference.colors is not None
    return pairing._replace(names=_names(pool)) if has_colors else pairing


def _pairing(true: Side, pred: Side, pool: OptionPool) -> Pairing:
    challengers = tuple(pred._replace(path=path) for path in _challengers(pred.role, pool))
    clusters = Clusters(pool.options.wants_intervals, pool.take("block"))
    if (reach := pool.take("ignore_edges")) is not None:
        check_reach(reach)
    return Pairing(
        true,
        pred,
        challengers,
        _overlays(pool),
        clusters,
        pool.take("align"),
        agreement=_agreement(pool),
        threads=thread_count(pool.options.threads),
        by_block=pool.take("by_block"),
        ignore_edges=reach,
    )


def _agreement(pool: OptionPool) -> StrPath | None:
    """The file of agreement, which gives a `positive` class a meaning beside predicted classes."""
    path: StrPath | None = pool.take("agreement")
    if path is not None and pool.take("positive") is not None:
        pool.accept(one_vs_rest=True)
    return path


def _challengers(role: str, pool: OptionPool) -> list[str]:
    return list(map(as_path, as_values(pool.take("challenger")))) if role == "pred" else []


def _names(pool: OptionPool) -> dict[Label, str]:
    return mappings.names(pool.take("names"), pool.options.text_encoding, parse_code)


def _overlays(pool: OptionPool) -> Overlays:
    given = {"the mask": pool.take("mask"), "zones": pool.take("zones")}
    mask, zones = (None if value is None else _name_of(value, of) for of, value in given.items())
    zone_field = pool.take("zone_field") if zones and not is_array_file(zones) else None
    return Overlays(mask, zones, zone_field, pool.take("encoding"))


def _places(path: str, pool: OptionPool) -> Places:
    from .._vector.features import is_geoparquet

    x, y, crs, encoding = map(pool.take, ("x", "y", "crs", "encoding"))
    if isinstance(path, FrameName):
        return Places(x is not None or y is not None or not path.has_geometry, x, y, crs=crs)
    if x is None and y is None and (not is_table(path) or is_geoparquet(path)):
        return Places(False, layer=pool.take("layer"), crs=crs, encoding=encoding)
    return Places(True, x, y, pool.take("na"), pool.take("decimal"), crs=crs, encoding=encoding)


def _recoded(path: str, role: str, pool: OptionPool) -> Side:
    """A file of any kind, with the values that are ignored in it and those that are recoded."""
    ignored = listed(pool.take(f"ignore_{role}"), parse_code)
    if role == "score":
        return Side(path, role, ignored=ignored)
    option = f"remap_{role}"
    remap = mappings.remap(pool.take(option), option, pool.options.text_encoding)
    side = Side(path, role, remap=remap or None, ignored=ignored)
    side.check_remap()
    return side


def _side(path: str, role: str, pool: OptionPool, *, is_array: bool = False) -> Side:
    """A file of pixels, as the options that end in its role describe it."""
    side = _recoded(path, role, pool)._replace(nodata=_nodata(f"nodata_{role}", pool))
    if is_array:
        pool.accept(**{f"band_{role}": 1})
    else:
        side = side._replace(band=pool.take(f"band_{role}"))
        if (colors := pool.take("colors")) is not None:
            side = side._replace(colors=Colors.of(colors, pool.options.text_encoding))
    if role == "pred" and pool.take("argmax"):
        classes = _band_classes(pool.take("labels"))
        return side._replace(classes=classes, keeps_logits=pool.take("logits"))
    if role == "score" and (given := pool.take("threshold")) is not None:
        (threshold,) = listed([given], parse_number)
        if isinstance(threshold, Real):  # the job refuses any other
            return side._replace(threshold=float(threshold))
    if role == "true" and (given := pool.take("threshold_true")) is not None:
        return _cut_truth(side, given)
    return side


def _cut_truth(side: Side, given: object) -> Side:
    (threshold,) = listed([given], parse_number)
    if not isinstance(threshold, Real) or not math.isfinite(threshold):
        raise InputError(f"`threshold_true` is {quoted(threshold)}; give a number.")
    if classes := [value for value in side.ignored if value in (0, 1)]:
        raise InputError(
            f"`ignore_true` gives {classes[0]}, which `threshold_true` makes a class. To skip that "
            f"stored value, use `nodata_true={classes[0]}`."
        )
    if others := [code for code in side.remap or () if code not in (0, 1)]:
        raise InputError(
            f"`remap_true` recodes {listing(others)}, but it applies after `threshold_true`, which "
            "leaves only the classes 0 and 1."
        )
    return side._replace(threshold=float(threshold))


def _nodata(option: str, pool: OptionPool) -> object:
    if not isinstance(given := pool.take(option), str):
        return given
    nodata = parse_number(given.strip().lower())
    if isinstance(nodata, str) and nodata != NO_NODATA:
        raise InputError(f"`{option}` is {quoted(nodata)}; give a number, or none.")
    return nodata


def _band_classes(labels: object) -> tuple[Label, ...]:
    if labels is None:
        raise InputError(
            '`argmax` needs the class of each band in order, as in `labels="0,1,2"`, since both 0 '
            "and 1 are common for the first."
        )
    classes = declared_labels(listed(labels, parse_code))
    if others := [c for c in classes if isinstance(c, str) or not -(2**63) <= c < 2**63]:
        raise InputError(
            f"`labels` holds {listing(others)}, but the classes of bands are codes such as 0,1,2. "
            "Give what they stand for in `names`."
        )
    return classes


def _name_of(given: object, content: str) -> str:
    """The path of a file, or what stands for that of a frame of features."""
    is_frame = is_instance(given, "pandas", "DataFrame")
    return FrameName.of(given, content) if is_frame else as_path(given)


def _path(given: object) -> str | None:
    return None if given is None else as_path(given)


def _format_of(array: str) -> str:
    return "NIfTI" if is_nifti(array) else ".npy"


def _are_arrays(paths: Iterable[object], pool: OptionPool) -> bool:
    """Whether a job of these files needs no GDAL, as `Pairing.are_arrays` will say."""
    return pool.options.agreement is None and all(is_array_file(as_path(path)) for path in paths)
