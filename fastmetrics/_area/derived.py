"""Estimates that share the design of a whole sample: a zone's, a challenger's, and its test."""

import math
from collections.abc import Collection, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._confusion.cells import Legend
from .._confusion.result import confusion_of
from .._estimate import Comparison, z_test
from .._inputs.skipped import Skipped
from .._results.result import bare_groups_of, pooled_only
from . import mover
from .result import Cells, MappedShares, Ratio, Stratified


class PostStrata(NamedTuple):
    """A zone's own part of each stratum."""

    sizes: Mapping[Any, float]
    samples: Mapping[Any, int]
    """With those that lie beyond the area to be estimated."""
    mapped: MappedShares | None


def domain_of(
    whole: Stratified, cells: Cells, skipped: Skipped, post_strata: PostStrata | None = None
) -> Stratified:
    """The estimates for a part of the population, given the samples that fell in it.

    The other samples stay in their strata, as ones of no class, since how many fell inside is
    itself a matter of chance (Cochran 1977, section 5A.14). With `post_strata`, the part is a
    population of its own, whose strata have known sizes (section 5A.9).
    """
    domain = _of_cells(whole, cells, whole._legend, skipped, post_strata)
    domain._nested = domain._knows_mapped = False
    if post_strata is not None:
        domain._nested, domain._mapped = whole._nested, post_strata.mapped
        domain._is_post_stratified = domain._knows_mapped = True
    return domain


def borrowing_zones(whole: Stratified) -> list[Any]:
    """The post-stratified zones that have no samples in their part of some stratum."""
    zones = bare_groups_of(whole).items()
    return [key for key, zone in zones if zone._size[zone._sampled == 0].any()]


def restated(
    first: Stratified,
    cells: Cells,
    legend: Legend,
    skipped: Skipped,
    mapped: MappedShares | None,
    *,
    is_first: bool,
) -> Stratified:
    """The estimates from one design's samples with other classes, such as a challenger's."""
    result = _of_cells(first, cells, legend, skipped, None)
    result._mapped = mapped
    if not is_first:
        result._by_map_class = result._nested = False
        result._knows_mapped = mapped is not None
    return result


def _of_cells(
    whole: Stratified,
    cells: Cells,
    legend: Legend,
    skipped: Skipped,
    post_strata: PostStrata | None,
) -> Stratified:
    result, drawn = pooled_only(whole), whole._sampled
    counts = cells.matrix(cells.samples, len(legend.labels))
    if (cells.share == 1).all():
        result._sample = confusion_of(counts.astype(np.int64), legend, skipped, "counts")
    else:
        result._sample = confusion_of(counts, legend, skipped, "rescaled")
    result._legend, result._skipped = legend, skipped
    if post_strata is not None:
        result._sizes = {key: post_strata.sizes.get(key, 0.0) for key in whole._sizes}
        result._size, drawn = whole._each(result._sizes), whole._each(post_strata.samples)
    outside = Cells.outside(drawn - np.bincount(cells.stratum, cells.samples, drawn.size))
    result._hold(cells.joined(outside), post_strata and whole._cells)
    return result


def compare_accuracy(
    first: Stratified, second: Stratified, differing: Collection[Hashable] | None
) -> Comparison:
    """Test the difference between two estimates of accuracy, whose cells are the same samples.

    `differing` are the strata in which the two maps differ anywhere, if that is known.
    """
    lead = first._right() - second._right()
    difference = first._wald(Ratio(lead, first._inside), first._level)
    if first._method == "wald" or math.isnan(difference.se):
        return z_test(difference)
    strata = np.array([differing is None or key in differing for key in first._sizes])

    def ends(level: float) -> tuple[float, float]:
        gains, losses = (first._total(np.maximum(side, 0), strata, level) for side in (lead, -lead))
        return mover.lowest_difference(gains, losses), -mover.lowest_difference(losses, gains)

    low, high = np.clip(np.divide(ends(first._level), first._covered()), -1, 1).tolist()
    p_value = mover.p_value(lambda level: math.prod(ends(level)) > 0)
    return Comparison(difference._replace(low=low, high=high), z_test(difference).z, p_value)
