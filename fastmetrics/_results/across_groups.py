"""A figure's mean over the groups of a result, with its interval and its paired test.

Whole groups are the units that were sampled, so all of this needs only the figure's column.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array
from fastmetrics_kernels.summing import dot

from .._errors import InputError, listing, undefined, warn
from .._estimate import UNDEFINED, Comparison, Estimate, student_quantile, wald, z_test
from .._inputs.group_keys import key_parts, spelled_alike, united
from .._plain import Json
from .bootstrap import Units, percentiles, salts_of, spread_of
from .grouped import Grouped
from .kind import COUNTS, AnyMetric
from .metric import IntervalOptions
from .names import GAPS, NamedFigure
from .result import Result, bare_groups_of, clusters_of

SIZE = COUNTS["n"]


RAREST_FAILURES = 0.05
"""A paired test allows for unseen groups that one model fails on, if they are at least this share.

Allowing for any share would take hundreds of groups to show a gain of 0.01, however steady it is.
"""


def stored_sizes(groups: Grouped[Any]) -> Array:
    """The number of samples in each group or cluster, in the order of the store."""
    return groups.store.columns([SIZE], np.arange(len(groups)))[0]


def mean_of(values: Array, weights: Array | None) -> float:
    """The mean of the values that are defined, or NaN."""
    defined = ~np.isnan(values)
    shares = defined if weights is None else weights * defined
    total = shares.sum()
    if not total:
        return math.nan
    return float(sum(dot(np.where(shares > 0, values, 0.0), shares * 1.0)) / total)


def summarise(prefix: str | None, values: Array, sizes: Array) -> float:
    """What a prefix such as "mean" makes of the groups' values and their numbers of samples."""
    return mean_of(values, sizes if prefix == "weighted_mean" else None)


def across_groups(sizes: Array, columns: Mapping[str, Array], slicings: int) -> Json:
    """How each of some figures varies over the groups. Those of several slicings have no mean."""
    summary = {}
    for name, column in columns.items():
        defined = column[~np.isnan(column)]
        means = {"mean": mean_of(column, None), "weighted_mean": mean_of(column, sizes)}
        summary[name] = (means if slicings < 2 else {}) | {
            "min": defined.min().item() if defined.size else math.nan,
            "max": defined.max().item() if defined.size else math.nan,
            "undefined": column.size - defined.size,
        }
    return summary


class GroupSample(NamedTuple):
    """The groups of a mean, in the order in which they are listed."""

    keys: Array
    sizes: Array
    values: Array
    units: Array
    """The number of what each was drawn with: itself, or the cluster that holds it."""


class Limits(NamedTuple):
    """The least and the greatest that some values can be."""

    least: float
    most: float


def mean_over_groups(result: Result, named: NamedFigure) -> float:
    """The value of a figure that has a prefix."""
    sizes, values = groups_for(result, named).columns([SIZE, named.figure])
    if math.isnan(mean := summarise(named.prefix, values, sizes)):
        undefined(named.name, "no group has the figure")
    return mean


def mean_estimate(result: Result, named: NamedFigure, options: IntervalOptions) -> Estimate:
    """A mean over groups, with its standard error and its interval."""
    sample, limits = _sample_of(result, named), limits_of(named.metric)
    return _estimate(named, sample, limits, _reach_of(sample.values, limits), options)[0]


def _reach_of(values: Array, limits: Limits) -> Limits:
    """How far an unseen group may lie: at a limit, or else at three times the largest value."""
    extreme = 3 * np.fmax.reduce(abs(values), initial=0) or 1
    return Limits(*(math.copysign(extreme, end) if math.isinf(end) else end for end in limits))


def compare_means(
    results: Sequence[Result], figures: Sequence[NamedFigure], options: IntervalOptions
) -> Comparison:
    """The paired test of two results' groups, on those where both have the figure."""
    first, second = map(_sample_of, results, figures)
    named = figures[0]
    keys, numbers = pair_keys([first.keys, second.keys], [first.sizes, second.sizes], "groups")
    places = np.full(keys.size, -1)
    places[numbers[1]] = np.arange(second.keys.size)
    partners = places[numbers[0]]  # only a group without samples can lack one
    others = np.append(second.values, np.nan)[partners]
    if np.isinf(first.values).any() or np.isinf(others).any():
        nan = undefined("The paired test", f"a group's {named.metric.name} is infinite")
        return Comparison(UNDEFINED, nan, nan)
    if lone := first.keys[np.isnan(first.values) != np.isnan(others)].tolist():
        warn(f"The test leaves out groups where only one result has the figure: {listing(lone)}.")
    units = first.units if clusters_of(results[0]) else np.append(second.units, 0)[partners]
    sample = first._replace(values=first.values - others, units=units)
    least, most = limits_of(named.metric)
    widest = most - least
    # Any unseen group may differ as much as the one that was seen to differ most.
    extreme = np.fmax.reduce(abs(sample.values), initial=0) or min(widest, 1)
    limits, unseen = Limits(-widest, widest), Limits(-extreme, extreme)
    difference, degrees = _estimate(named, sample, limits, unseen, options)
    test = z_test(difference, degrees)
    if options.method or math.isnan(difference.se):
        return test
    fall = max(
        abs(end - mean_of(values, None))
        for values in (first.values, others)
        for end in _reach_of(values, Limits(least, most))
    )
    return _allowing_for_failures(test, float(fall), degrees + 1, options.level)


def _allowing_for_failures(test: Comparison, fall: float, count: float, level: float) -> Comparison:
    """Widen a test of `count` groups, which may lack those where a model's figure moves by `fall`.

    The p-value is at least the chance of missing enough such groups to cancel the difference.
    """
    value, se, low, high = test.difference
    if (missed := _missed_share(count, level)) > RAREST_FAILURES:
        low = min(low, value - missed * (fall + value))
        high = max(high, value + missed * (fall - value))
    cancelling = max(abs(value) / (abs(value) + fall), RAREST_FAILURES)
    p_value = float(np.maximum(test.p_value, (1 - cancelling) ** count))
    return Comparison(Estimate(value, se, low, high), test.z, p_value)


def _missed_share(count: float, level: float) -> float:
    """How common a sort of group may be, although `count` groups hold none of it."""
    return 1 - math.pow(1 - level, 1 / count)


def pair_keys(
    keys: Sequence[Array], sizes: Sequence[Array], noun: str
) -> tuple[Array, Sequence[Array]]:
    """Refuse two results unless each key has as many samples in both.

    Returns the distinct keys, and each result's numbers among them. A key may repeat.
    """
    distinct, numbers = united(spelled_alike(list(keys)))
    first, second = (np.bincount(*pair, distinct.size) for pair in zip(numbers, sizes, strict=True))
    if lone := distinct[(first == 0) != (second == 0)].tolist():
        difference = f"only one has the {noun} {listing(lone)}"
    elif uneven := distinct[first != second].tolist():
        difference = f"the {noun} {listing(uneven)} differ in size"
    else:
        return distinct, numbers
    raise InputError(
        f"The two results are not of the same samples: {difference}. Make both from the samples "
        "that both models predict, with the same keys."
    )


def groups_for(result: Result, named: NamedFigure) -> Grouped[Any]:
    """The groups that a figure with a prefix is of."""
    groups = bare_groups_of(result)
    if not groups.names:
        raise InputError(f"{named.name} needs the groups of `by` or `zones`.")
    if named.prefix not in GAPS:
        refuse_overlap(named.name, len(groups.slicings))
    return groups


def refuse_overlap(mean: str, slicings: int) -> None:
    """Refuse a mean over the groups of several slicings."""
    if slicings > 1:
        raise InputError(
            f"{mean} has no meaning over several slicings, whose groups hold the same samples. "
            "Use each., gap. or ratio., or group by one of them with `by`."
        )


def _sample_of(result: Result, named: NamedFigure) -> GroupSample:
    groups = groups_for(result, named)
    sizes, values = groups.columns([SIZE, named.figure])
    keys = groups.listed_keys
    return GroupSample(keys, sizes, values.astype(np.float64), _units(keys, clusters_of(result)))


def _units(keys: Array, parts: Grouped[Any] | None) -> Array:
    """Number each group by itself, or by its cluster if clusters span groups."""
    units = np.arange(keys.size)
    if parts is None:
        return units
    filled = parts.stored[stored_sizes(parts) > 0]
    clusters, (cluster_numbers,) = united([key_parts(filled, [-1])])
    if clusters.size == filled.size:
        return units
    _, (listed, holders) = united([keys, key_parts(filled, range(len(parts.names) - 1))])
    if np.unique(holders).size < holders.size:
        raise InputError(
            "A mean over these groups has no interval, since clusters span several groups and "
            "groups hold several clusters, so neither can be drawn whole. Group by the clusters, "
            "or ask for the pooled figure."
        )
    units[holders] = cluster_numbers
    return units[listed]


def limits_of(metric: AnyMetric) -> Limits:
    """The range of a metric's values."""
    if metric.recipe is None:
        return Limits(-math.inf, math.inf)
    least, most = metric.recipe.scale[:2]
    return Limits(least, math.inf if metric.recipe.is_tally else most)


def _estimate(
    named: NamedFigure,
    sample: GroupSample,
    limits: Limits,
    unseen: Limits,
    options: IntervalOptions,
) -> tuple[Estimate, float]:
    """The mean of a sample's values, and the degrees of freedom of its standard error.

    `unseen` is how far the values of groups that the sample has missed are taken to reach.
    """
    mean = summarise(named.prefix, sample.values, sample.sizes)
    weights = sample.sizes if named.prefix == "weighted_mean" else np.ones(sample.sizes.size)
    is_used = ~np.isnan(sample.values) & (weights > 0)
    values, weights = sample.values[is_used], weights[is_used] / weights[is_used].sum()
    drawn, units = np.unique(sample.units[is_used], return_inverse=True)
    if drawn.size < 2 or math.isinf(mean):
        reason = "the figure is infinite" if math.isinf(mean) else "it takes two groups or more"
        undefined(f"The interval of {named.name}", reason)
        return UNDEFINED._replace(value=mean), math.inf
    if options.method == "bootstrap":
        groups = Units(units.astype(np.uint64), weights, are_clusters=True)
        return _bootstrapped(mean, values, groups, options), math.inf
    shares, residuals = np.bincount(units, weights), np.bincount(units, weights * (values - mean))
    variance = float(np.sum(residuals**2 / (1 - shares)))  # s² / n, for units of equal weight
    if options.method == "wald":
        return wald(mean, variance, options.level, limits), math.inf
    count = 1 / float(np.sum(shares**2))  # Kish's number of equal units
    degrees = max(count - 1, 1)
    reach = student_quantile(options.level, degrees)
    # In skewed values the variance grows as the mean moves towards the long tail. That end is
    # therefore a score limit, as Wilson's is for values of 0 and 1.
    shift = reach**2 / 2 * np.sum(residuals**3) / (np.sum(residuals**2) or 1)
    below, above = (
        pull + math.sqrt(pull**2 + reach**2 * variance) for pull in (max(-shift, 0), max(shift, 0))
    )
    # A sample may hold none of a rare sort of group, such as cases that fail outright.
    missed = _missed_share(count, options.level)
    low = max(mean - max(below, missed * (mean - unseen.least)), limits.least)
    high = min(mean + max(above, missed * (unseen.most - mean)), limits.most)
    return Estimate(
        mean, math.sqrt(variance), float(min(low, mean)), float(max(high, mean))
    ), degrees


def _bootstrapped(mean: float, values: Array, groups: Units, options: IntervalOptions) -> Estimate:
    one_bin, salts = np.zeros(values.size, np.int64), salts_of(options)
    with np.errstate(invalid="ignore"):  # of a replicate that draws nothing
        means = groups.sums(one_bin, 1, salts, values) / groups.sums(one_bin, 1, salts)
    low, high = percentiles(means[0], options.level).tolist()
    return Estimate(mean, spread_of(np.array([mean]), means, None).se.item(), low, high)
