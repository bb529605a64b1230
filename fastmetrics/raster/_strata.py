"""The strata of a sample that was drawn by a map's own classes, before any remap."""

import functools
import operator
from collections.abc import Iterable

from .._confusion.result import Confusion
from .._errors import InputError, listing, warn
from .._inputs.labels import Label, as_label, sort_key
from .._jobs.advice import labels_by_side
from .._jobs.area import Design, Sizes, Strata
from .._jobs.run import Job
from ._class_sizes import class_sizes
from ._reference import Points


def design(job: Job, sample: Confusion, groups: Strata, given: Sizes) -> Design:
    """`groups` is the sample by the map's own codes, if it has a remap. `given` may be empty."""
    points = job.source
    assert isinstance(points, Points)
    remap = points.map.side.remap or {}
    parts = {as_label(code, points.map.name): part for code, part in groups.items() if part.n}
    if job.options.sizes is None:
        sizes = class_sizes(job, job.options.align, in_hectares=True)
        _refuse_unsampled(sample, _by_class(sizes, remap))
    elif _are_of_codes(given, parts, remap):
        sizes = {code: size for code, size in given.items() if size}
    elif len(classes := _by_class(parts, remap)) < len(parts) and all(map(given.get, classes)):
        sizes = _shared_out(job, given, remap)
    else:
        return None, given
    return _strata(parts, sizes, remap)


def _by_class(codes: Iterable[Label], remap: dict[Label, Label]) -> dict[Label, list[Label]]:
    """The codes that a remap sends to each class."""
    classes: dict[Label, list[Label]] = {}
    for code in codes:
        classes.setdefault(remap.get(code, code), []).append(code)
    return classes


def _refuse_unsampled(sample: Confusion, classes: dict[Label, list[Label]]) -> None:
    sampled = set(labels_by_side(sample)[1])
    if unsampled := [code for c, codes in classes.items() if c not in sampled for code in codes]:
        raise InputError(
            f"Stratum {listing(unsampled)} is on the map but has no samples, so nothing is known "
            "of that area. If it is nodata, or outside the study, give it in `ignore_pred`."
        )


def _are_of_codes(given: Sizes, parts: dict[Label, Confusion], remap: dict[Label, Label]) -> bool:
    """Whether sizes are in the map's own legend. Those that fit the new one are in that."""
    sized = {key for key, size in given.items() if size}
    return bool(parts) and sized != _by_class(parts, remap).keys() and sized >= parts.keys()


def _shared_out(job: Job, given: Sizes, remap: dict[Label, Label]) -> Sizes:
    """Divide the size of each merged class among its codes, as the map does."""
    assert isinstance(job.source, Points)
    in_hectares = job.source.map.grid.is_on_earth and not job.options.fpc
    measured = class_sizes(job, job.options.align or "pred", in_hectares=in_hectares)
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
    return {code: round(size) if job.options.fpc else size for code, size in sizes.items() if size}


def _strata(parts: dict[Label, Confusion], sizes: Sizes, remap: dict[Label, Label]) -> Design:
    """Keep the codes of a merged class apart, unless one has too few samples for a variance."""
    sizes = sizes | dict.fromkeys(parts.keys() - sizes.keys(), 0)  # sampled, so never dropped
    classes = _by_class(sizes, remap)
    members: dict[Label, list[Label]] = {}
    for label, codes in classes.items():
        scarce = [code for code in codes if code not in parts or parts[code].n < 2]
        if scarce and len(codes) > 1:
            warn(
                f"`remap_pred` merges classes into {listing([label])}, which is then one stratum, "
                f"because class {listing(scarce)} has fewer than two samples. If the points were "
                "drawn by the original classes, these estimates are biased."
            )
            members["+".join(map(str, codes))] = codes
        else:
            members |= {code: [code] for code in codes}
    if len(members) == len(classes):
        return None, {
            label: sum(map(sizes.__getitem__, classes[label]))
            for label in sorted(classes, key=sort_key)
        }
    sampled = {key: [parts[c] for c in codes if c in parts] for key, codes in members.items()}
    return (
        {key: functools.reduce(operator.add, own) for key, own in sampled.items() if own},
        {key: sum(sizes[code] for code in codes) for key, codes in members.items()},
    )
