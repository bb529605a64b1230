"""The ends of intervals. Each formula serves one figure, its classes or a million groups.

Most figures are a share, or become one on another scale, and get Wilson's score interval. Its size
is that of a binomial sample with the figure's standard error. Few errors make that standard error
unreliable, and none make it 0, so the count of what the figure rests on then takes over.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._estimate import normal_quantile, student_quantile

PRIOR_EVENTS = 2
"""The model's variance counts as so many errors, beside those that the standard error rests on."""
NOISE_BIAS = 3
"""Resampling doubles the variance of noise, so it shows only √2 - 1 of the bias that noise gives
to a largest or an absolute gap. This is the inverse, rounded up for that estimate's own error."""


class Scale(NamedTuple):
    """A figure's range, and the increasing map from it to a share."""

    least: float
    most: float
    to_share: Callable[[Any], Any]
    from_share: Callable[[Any], Any]
    slope: Callable[[Any], Any]
    """The derivative of `to_share`."""


def between(least: float, most: float) -> Scale:
    """The linear scale of a figure that has this range."""
    span = most - least
    return Scale(
        least, most, lambda x: (x - least) / span, lambda p: least + p * span, lambda _: 1 / span
    )


SHARE = between(0, 1)
SIGNED = between(-1, 1)
DICE = Scale(0, 1, lambda f: f / (2 - f), lambda j: 2 * j / (1 + j), lambda f: 2 / (2 - f) ** 2)
"""F1, whose share is the IoU."""
ODDS = Scale(0, math.inf, lambda x: x / (1 + x), lambda p: p / (1 - p), lambda x: (1 + x) ** -2.0)


class Trials(NamedTuple):
    """The effective sample size behind some figures. A field has an entry for each, or one."""

    samples: Any
    """The size of a binomial sample that varies as the figure does among independent samples."""
    clusters: Any = None
    """The effective number of clusters that hold those samples, if there are clusters."""
    events: Any = None
    """How many cases the standard error rests on. By default the fewer of hits and misses."""
    unit: float = 1
    """The figure is this many times what its scale says, as a count is of a share."""
    terms: "Terms | None" = None
    """Of an average over classes."""
    noise: float = 0
    """The bias that the figure may have in sparse bins or cells, where resampling shows none."""
    open_ends: tuple[Any, Any] = (0, 0)
    """For the low and the high end: the chance that a sample of this size does not reach as far as
    the figure's limit, so that neither it nor its replicates can bound that end."""
    degrees: Any = math.inf
    """Of the standard error, if a few of the samples decide it."""


class Terms(NamedTuple):
    """The classes of an average: each one's share, its weight, and what it rests on."""

    shares: Array
    weights: Array
    samples: Array
    clusters: Array | None


class Recipe(NamedTuple):
    """How a metric's interval is made by default."""

    method: Literal["wilson", "effective_wilson", "newcombe", "mean_of_shares", "bias_widened"]
    """Its name in the JSON. With clusters, "wilson" becomes "effective_wilson"."""
    trials: Callable[[Any, list[Any], Array], Trials]
    """From the `support` of a kind's replicates, the figures' labels, and their values."""
    scale: Scale = SHARE
    step: float = 1
    """The part of an error that one sample's disagreement between two models is taken for."""
    is_tally: bool = False
    """Whether the figure counts samples, so that `scale` holds only for its share of them."""


class Spread(NamedTuple):
    """Some figures of one metric with their standard errors: all that an interval is made from."""

    value: Array
    se: Array
    trials: Trials | None
    bias: Any = 0.0
    """The mean of the replicates less the value."""
    replicates: float = math.inf
    """How many the standard error came from."""


def wald_ends(spread: Spread, recipe: Recipe | None, level: float) -> tuple[Array, Array]:
    """The value less and plus z standard errors, within the figure's range."""
    reach = normal_quantile(level) * spread.se
    return _within(spread, recipe, spread.value - reach, spread.value + reach)


def default_ends(spread: Spread, recipe: Recipe | None, level: float) -> tuple[Array, Array]:
    """The ends by a metric's recipe. They are NaN where a figure rests on one cluster."""
    value, se, trials, bias, replicates = spread
    reach = student_reach(trials, replicates, level)
    with np.errstate(all="ignore"):
        if recipe is None or trials is None:
            low, high = value - reach * se, value + reach * se
        elif recipe.method == "wilson" and trials.clusters is None:
            share = recipe.scale.to_share(value / trials.unit)
            shares = wilson(share, trials.samples, normal_quantile(level), level)
            low, high = (trials.unit * recipe.scale.from_share(end) for end in shares)
            return _within(spread, recipe, low, high)
        else:
            low, high = _score_ends(spread, trials, recipe, reach, level)
        if recipe is not None and recipe.method == "bias_widened":
            low, high = _gap_ends(spread, low, high, reach, level)
    noise = 0 if trials is None else trials.noise
    low, high = _allowing_for(bias * reach / normal_quantile(level), noise, recipe, low, high)
    if trials is not None:
        is_low_open, is_high_open = (2 * chance > 1 - level for chance in trials.open_ends)
        low, high = np.where(is_low_open, -np.inf, low), np.where(is_high_open, np.inf, high)
    return _within(spread, recipe, low, high)


def difference_ends(
    spread: Spread, steps: Array, recipe: Recipe | None, level: float
) -> tuple[Array, Array]:
    """The ends of a paired difference, with one more disagreement in each model's favour.

    `steps` is how far one disagreement moves the difference (after Bonett and Price 2012).
    """
    value, se, trials, bias, replicates = spread
    reach = student_reach(trials, replicates, level)
    error = np.hypot(se, math.sqrt(2) * steps)
    bias = bias * reach / normal_quantile(level)
    noise = 0 if trials is None else trials.noise
    low, high = _allowing_for(bias, noise, recipe, value - reach * error, value + reach * error)
    widest = widest_difference(recipe, trials)
    return low.clip(-widest, widest), high.clip(-widest, widest)


def widest_difference(recipe: Recipe | None, trials: Trials | None) -> float:
    """The length of a figure's range."""
    if recipe is None or trials is None:
        return math.inf
    return (recipe.scale.most - recipe.scale.least) * trials.unit


def step_of(value: Array, trials: Trials, recipe: Recipe, *, by_cluster: bool) -> Array:
    """How far one more error would move a figure, or one more cluster of errors."""
    source = trials.terms or trials
    counts = source.clusters if by_cluster and source.clusters is not None else source.samples
    steps = recipe.step / (counts + 2)
    if trials.terms is not None:
        return np.atleast_1d((trials.terms.weights * steps).max(initial=0))
    return np.atleast_1d(trials.unit * steps / recipe.scale.slope(value / trials.unit))


def degrees_of(trials: Trials | None, replicates: float) -> Array:
    """The degrees of freedom of a standard error. NaN if it rests on one cluster."""
    degrees = np.asarray(
        np.minimum(replicates - 1.0, math.inf if trials is None else trials.degrees)
    )
    if trials is None or trials.clusters is None:
        return degrees
    of_clusters = np.maximum(trials.clusters - 1, 1)
    both = np.maximum(1 / (1 / of_clusters + 1 / degrees), 1)
    return np.where(trials.clusters > 1 + 1e-9, both, np.nan)


def student_reach(trials: Trials | None, replicates: float, level: float) -> Array:
    """Student's t for each figure, which allows for few clusters and for few replicates."""
    degrees = degrees_of(trials, replicates)
    reach = [
        math.nan if math.isnan(count) else student_quantile(level, float(f"{count:.3g}"))
        for count in degrees.ravel().tolist()
    ]
    return np.reshape(reach, degrees.shape)


def wilson(share: Any, size: Any, reach: Any, level: float) -> tuple[Array, Array]:
    """Wilson's score interval, with Poisson's limit for one or two hits or misses.

    Wilson's own holds a share near 0 or 1 as little as 84% of the time (Brown, Cai and DasGupta
    2001). `reach` is z or t.
    """
    hits, misses, square = share * size, (1 - share) * size, reach**2
    outer = 2 * hits + square + reach * np.sqrt(square + 4 * hits * (1 - share))
    low, high = 2 * share * hits / outer, outer / (2 * (size + square))
    limits = _poisson_limits(level)
    low = np.minimum(low, np.interp(hits, range(4), limits, right=np.inf) / size)
    high = np.maximum(high, 1 - np.interp(misses, range(4), limits, right=np.inf) / size)
    return low, high


@functools.lru_cache(maxsize=64)
def _poisson_limits(level: float) -> tuple[float, ...]:
    """One-sided low limits of a mean after 0, 1 and 2 events, and one that never binds after 3."""
    after_one = -math.log(level)
    after_two = after_one + math.sqrt(2 * after_one)
    for _ in range(20):  # Newton's steps to exp(-mean)·(1 + mean) = level
        after_two -= (after_two - math.log1p(after_two) - after_one) * (1 + 1 / after_two)
    return 0, after_one, after_two, 3


def _score_ends(
    spread: Spread, trials: Trials, recipe: Recipe, reach: Array, level: float
) -> tuple[Array, Array]:
    """Wilson's interval at the effective size, or its like for an average of shares."""
    scale, value = recipe.scale, spread.value / trials.unit
    share = np.clip(scale.to_share(value), 0, 1)
    variance = (spread.se / trials.unit * scale.slope(value)) ** 2
    if trials.terms is not None:
        return _mean_ends(share, variance, trials, trials.terms, reach, level)
    events = trials.samples * np.minimum(share, 1 - share)
    effect = _design_effect(variance, share * (1 - share) / trials.samples, events, trials)
    if recipe.method == "bias_widened":  # near 0, its noise does not shrink as a share's does
        effect = np.minimum(effect, 1)
    size = trials.samples / effect
    if trials.clusters is not None:
        # Without any error, nothing shows how alike the samples of a cluster are.
        at_edge = (share * (1 - share) < 1e-14) & (variance < 1e-28)
        size = np.where(at_edge, np.minimum(trials.clusters, size), size)
        reach = np.where(at_edge & ~np.isnan(reach), normal_quantile(level), reach)
    low, high = wilson(share, size, reach, level)
    return trials.unit * scale.from_share(low), trials.unit * scale.from_share(high)


def _design_effect(variance: Array, binomial: Array, events: Array, trials: Trials) -> Array:
    """The variance over a binomial sample's. One below 1 is believed as the events grow."""
    events = events if trials.events is None else trials.events
    if trials.clusters is not None:
        events = np.minimum(events, trials.clusters - 1)
    seen = np.where(binomial * trials.samples > 1e-14, variance / binomial, 1)
    return np.asarray(np.maximum(seen, (events * seen + PRIOR_EVENTS) / (events + PRIOR_EVENTS)))


def _mean_ends(
    value: Array, variance: Array, trials: Trials, terms: Terms, reach: Array, level: float
) -> tuple[Array, Array]:
    """The score interval of a weighted mean of shares (Martín Andrés et al. 2011).

    A class without errors adds nothing to the standard error, but it does add to this.
    """
    shares, weights, samples, clusters = terms
    spreads = shares * (1 - shares)
    binomial = weights**2 @ (spreads / samples)
    # Events count as far as their classes weigh in the variance (Satterthwaite).
    parts, counts = weights**2 * spreads / samples, samples * np.minimum(shares, 1 - shares)
    events = np.nan_to_num(binomial**2 / np.nansum(parts**2 / counts))
    sizes = samples / _design_effect(variance, binomial, events, trials)
    unseen = spreads < 1e-14
    if clusters is None:
        sizes = np.where(unseen, samples, sizes)
    else:
        sizes = np.where(unseen | (clusters < 2), np.minimum(samples, clusters), sizes)
    # Each share is moved to the likeliest place that gives a lower mean. The second row holds the
    # complements, for the high end. The score statistic is the multiplier times the distance.
    sides, pull = np.array([shares, 1 - shares]), weights / sizes
    log_multiplier = np.full((2, 1), 2 * np.log(reach) + 32)
    for halving in range(4, -20, -1):
        multiplier = np.exp(log_multiplier)
        tilt = multiplier * pull
        moved = 2 * sides / (1 + tilt + np.sqrt((1 - tilt) ** 2 + 4 * tilt * (1 - sides)))
        distances = (sides - moved) @ weights[:, None]
        log_multiplier += np.copysign(2.0**halving, reach**2 - multiplier * distances)
    # A mean that lies a miss or two from its limit needs Poisson's, as one share does.
    size = value * (1 - value) / np.maximum(variance, binomial)
    limits = _poisson_limits(level)
    lowest, gap = (np.interp(p * size, range(4), limits, right=np.inf) for p in (value, 1 - value))
    low, high = value - distances[0], value + distances[1]
    return np.minimum(low, np.fmin(lowest / size, 1)), np.maximum(high, np.fmax(1 - gap / size, 0))


def _gap_ends(
    spread: Spread, low: Array, high: Array, reach: Array, level: float
) -> tuple[Array, Array]:
    """A share's ends, widened for a figure that adds absolute gaps or takes the largest."""
    value, se, trials, bias, _ = spread
    # A gap that happens to be near 0 has a small standard error, but a bias. The end that the bias
    # points to is moved for it later, and the other allows for it here.
    error = np.hypot(se, np.minimum(abs(bias), se))
    if trials is not None and trials.noise < 0:  # what noise hides would vary as a share does
        whole = np.minimum(value - trials.noise, 1)
        high = np.maximum(high, wilson(whole, trials.samples, reach, level)[1] + trials.noise)
    low = np.minimum(low, value - reach * np.where(bias > 0, se, error))
    high = np.maximum(high, value + reach * np.where(bias > 0, error, se))
    # A figure that is clear of 0 is too high by at least the bootstrap's bias.
    return low, high - np.clip(np.minimum(bias, se), 0, np.maximum(value - 2 * reach * error, 0))


def _allowing_for(
    bias: Any, noise: float, recipe: Recipe | None, low: Any, high: Any
) -> tuple[Array, Array]:
    """The ends, widened on the side on which the bootstrap's bias puts the truth."""
    if recipe is not None and recipe.method == "bias_widened":
        bias = NOISE_BIAS * bias
    return low - np.maximum(bias, max(noise, 0)), high - np.minimum(bias, min(noise, 0))


def _within(spread: Spread, recipe: Recipe | None, low: Array, high: Array) -> tuple[Array, Array]:
    """Ends that hold the value, lie in its range, and are undefined where its error is."""
    value, undefined = spread.value, np.isnan(spread.se)
    least, most = -math.inf, math.inf
    if recipe is not None and spread.trials is not None:
        least, most = (spread.trials.unit * end for end in recipe.scale[:2])
    low, high = np.minimum(np.maximum(low, least), value), np.maximum(np.minimum(high, most), value)
    return np.where(undefined, np.nan, low), np.where(undefined, np.nan, high)


def noise_in(gaps: float, variances: Array) -> float:
    """How much of a sum of absolute gaps could be noise, given their variances if none is real.

    It is all of the sum up to the mean of such noise, and falls to nothing at twice that.
    """
    return max(min(gaps, 2 * float(np.sqrt(variances).sum()) - gaps), 0)


def numbered(keys: Array) -> tuple[Array, Array]:
    """Distinct keys that include some whole numbers, and each one's place among them."""
    if (largest := keys.max(initial=0)) < 4 * keys.size:  # close enough to need no sort
        return np.arange(largest + 1), keys
    return np.unique(keys, return_inverse=True)


def effective_clusters(sums: Any, squares: Any) -> Array:
    """Kish's number of equal clusters, from the sums of their masses and of their squares."""
    return np.asarray(np.maximum(sums**2 / np.where(squares > 0, squares, 1), 1))


def weighed_samples(shares: Any, clusters: Any, samples: int, all_clusters: float) -> Array:
    """About how many samples hold some shares of the total weight, in so many clusters."""
    return np.asarray(np.clip(shares * samples, clusters, clusters * samples / all_clusters))


def mean_trials(terms: Terms, all_clusters: float | None) -> Trials:
    """What an average rests on. Its clusters are mostly those of its least certain classes."""
    used = terms.weights > 0
    weights, samples = terms.weights[used] / terms.weights.sum(), np.maximum(terms.samples[used], 1)
    shares, count = terms.shares[used].clip(0, 1), None
    clusters = None if terms.clusters is None else terms.clusters[used]
    if clusters is not None and all_clusters is not None:
        parts = weights**2 / clusters
        degrees = parts.sum() ** 2 / (parts**2 / np.maximum(clusters - 1, 1)).sum()
        count = np.minimum(degrees + 1, all_clusters)
    return Trials(samples.sum(), count, terms=Terms(shares, weights, samples, clusters))
