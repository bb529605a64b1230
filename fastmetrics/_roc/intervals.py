"""What a score's intervals rest on: counts of trials, and the variance of DeLong et al. (1988)."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array
from fastmetrics_kernels.summing import dot

from .._errors import undefined
from .._estimate import UNDEFINED, Comparison, refuse_weights
from .._inputs import dtypes
from .._ordering.ranges import placements
from .._ordering.reduction import Order
from .._ordering.rows import Rows, Samples, UsedRows
from .._ordering.target import Marker
from .._results.intervals import compared
from .._results.methods import (
    Recipe,
    Spread,
    Trials,
    effective_clusters,
    noise_in,
    numbered,
    weighed_samples,
)
from .._results.metric import IntervalOptions
from .._threads import in_order
from . import calibration
from .curves import Sweep, SweepBlock
from .groups import ManyRocs
from .measures import OneRanking

GRADUAL = 0.6
"""The `step` of a figure that moves by degrees as a sample's score does, and not all at once."""
ERROR_COST = 4
"""The log loss of an error that a small sample may lack: a forecast of 98% that fails."""


class ScoreSupport(NamedTuple):
    """How many positives, negatives and clusters a score has. Arrays, for several scores."""

    positives: Any
    negatives: Any
    positive_clusters: Any = None
    fewest_clusters: Any = None
    """Of the positives or of the negatives, whichever lie in fewer."""
    clusters: float | None = None
    sweep: Sweep | None = None
    """Of the one score whose calibration is measured."""

    def take(self, index: Array | int) -> "ScoreSupport":
        """The support of some of several scores."""
        if self.clusters is None:
            return ScoreSupport(self.positives[index], self.negatives[index])
        positives, negatives, held, fewest = (values[index] for values in self[:4])
        return ScoreSupport(positives, negatives, held, fewest, self.clusters)


def support_of(
    masses: Sequence[Any] | Array,
    samples: int | None,
    entries: tuple[Array, Array, Array] | None,
) -> ScoreSupport:
    """The support of each class against the rest, from each class's total mass.

    `samples` is their number if the masses are weights, and None if they are counts. `entries` are
    the cluster, the class and the mass of each sample or set of samples, if there are clusters.
    """
    sizes = np.array(masses, np.float64)
    total = sizes.sum()
    if entries is None:
        return ScoreSupport(sizes, total - sizes)
    owners, classes, shares = entries[0].astype(np.int64), entries[1], entries[2] / total
    keys, rows = numbered(owners * sizes.size + classes)
    cells = np.bincount(rows, shares, keys.size)
    clusters = float(effective_clusters(1, (np.bincount(keys // sizes.size, cells) ** 2).sum()))
    held = effective_clusters(sizes / total, np.bincount(keys % sizes.size, cells**2, sizes.size))
    # The rest lie in about as many clusters as the most widespread class among them.
    *_, second, first = np.sort(np.append(1, held))
    fewest = np.minimum(held, np.where(held == first, second, first))
    if samples is not None:
        sizes = weighed_samples(sizes / total, held, samples, clusters)
    return ScoreSupport(sizes, sizes.sum() - sizes, held, fewest, clusters)


def weighed_count(result: Any, is_weighted: bool, options: IntervalOptions) -> int | None:
    """A result's number of samples, if its weights do not count them."""
    return result.n if is_weighted and not options.weights_are_counts else None


def of_auc(support: ScoreSupport, auc: Array) -> Trials:
    """The size at which a share has the variance that Newcombe (2006) gives an AUC.

    That variance is too small if the rarer class is widely spread, so the size has a limit.
    """
    p, n = support.positives * 1.0, support.negatives * 1.0
    shape = (1 - auc) / (2 - auc) + auc / (1 + auc)
    size, rarer = p * n / (1 + ((p + n) / 2 - 1) * shape), np.minimum(p, n)
    errors = 2 * rarer * np.minimum(auc, 1 - auc)
    return Trials(np.minimum(size, 2.5 * rarer), support.fewest_clusters, errors)


def of_positives(support: ScoreSupport) -> Trials:
    """For a mean over the positives, such as the average precision."""
    return Trials(support.positives, support.positive_clusters)


def at_fpr(support: ScoreSupport, fpr: float) -> Trials:
    """For a recall whose threshold may lie past every negative of a small sample."""
    open_ends, degrees = ((1 - fpr) ** support.negatives, 0), _degrees(fpr * support.negatives)
    return of_positives(support)._replace(open_ends=open_ends, degrees=degrees)


def at_precision(support: ScoreSupport, precision: float, recalls: Array) -> Trials:
    """For a recall whose few flagged samples may all be positive by chance."""
    hits = recalls * support.positives
    return of_positives(support)._replace(open_ends=(precision**hits, 0))


def at_recall(support: ScoreSupport, recall: float) -> Trials:
    """For a false positive rate whose threshold may lie past every positive of a small sample."""
    open_ends, degrees = (0, recall**support.positives), _degrees((1 - recall) * support.positives)
    return Trials(support.negatives, support.fewest_clusters, open_ends=open_ends, degrees=degrees)


def _degrees(tail: Any) -> Any:
    """Of a threshold with so many samples past it. As for a Poisson count, each gives two."""
    return 2 * np.maximum(tail, 3)


def of_flagged(support: ScoreSupport, flagged: Any) -> Trials:
    """For a share of about so many flagged samples."""
    samples = np.clip(np.nan_to_num(flagged), 1, support.positives + support.negatives)
    return Trials(samples, support.positive_clusters)


def of_gap(support: ScoreSupport) -> Trials:
    """For a difference between a share of the positives and one of the negatives."""
    p, n = support.positives, support.negatives
    return Trials(p * n / (p + n), support.fewest_clusters)


def of_samples(support: ScoreSupport) -> Trials:
    """For a mean over all samples, such as a loss."""
    return Trials(np.max(support.positives + support.negatives), support.clusters)


def of_log_loss(support: ScoreSupport) -> Trials:
    """For the log loss, which a few costly errors decide, so that it varies more than a share."""
    trials = of_samples(support)
    return trials._replace(samples=trials.samples / ERROR_COST)


def of_bins(support: ScoreSupport, ece: Array, bins: int) -> Trials:
    """For the ECE, which a perfectly calibrated score gets from noise alone."""
    assert support.sweep is not None
    trials, ranking = of_samples(support), OneRanking(support.sweep)
    to_probabilities = ranking.probabilities

    def variance(scores: Array, positive: bool) -> Array:
        probabilities = to_probabilities(scores)
        return np.asarray(probabilities * (1 - probabilities))

    spreads = ranking.sums(variance, ranking.as_scores(calibration.edges_of(bins)))
    variances = spreads.sum(axis=0) / ranking.mass
    return trials._replace(noise=noise_in(ece.item(), variances / trials.samples))


RECIPE = Recipe("newcombe", lambda support, _, aucs: of_auc(support, aucs), step=GRADUAL)


def auc_spread(sweep: Sweep, auc: float, options: IntervalOptions) -> Spread:
    """The standard error of an AUC, for independent samples."""
    check_counts(sweep, options)
    variance = math.nan if math.isnan(auc) else _variance(sweep, auc)
    sizes = np.array([[sweep.positives], [sweep.negatives]], np.float64)
    return _spread(np.array([auc]), np.array([variance]), *sizes)


def group_auc_spreads(groups: ManyRocs, label: object) -> Spread | None:
    """The standard error of each group's AUC, as `auc_spread` gives it."""
    if groups.is_weighted:
        return None
    return _spread(groups.auc(), _group_variances(groups), groups.positives, groups.negatives)


def _spread(aucs: Array, variances: Array, positives: Array, negatives: Array) -> Spread:
    with np.errstate(all="ignore"):
        return Spread(aucs, np.sqrt(variances), of_auc(ScoreSupport(positives, negatives), aucs))


def _variance(sweep: Sweep, auc: float) -> float:
    """DeLong's variance. A sample's placement is the share of its pairs that are ranked right."""
    p, n = float(sweep.positives), float(sweep.negatives)
    if not _enough_cases(p, n):
        return math.nan

    def squares(stretch: SweepBlock) -> tuple[float, ...]:
        points = stretch.points()
        beats = (n - points.fp + points.negatives / 2) / n
        beaten = (points.tp - points.positives / 2) / p
        return (
            *dot(points.positives, (beats - auc) ** 2 / (p * (p - 1))),
            *dot(points.negatives, (beaten - auc) ** 2 / (n * (n - 1))),
        )

    return sweep.total(squares)


def _group_variances(groups: ManyRocs) -> Array:
    positives, negatives = groups.positives, groups.negatives
    variances = np.full(positives.size, np.nan)

    def sweep(span: slice, packed: Array, *_: object) -> None:
        with np.errstate(all="ignore"):
            variances[span] = _sorted_variances(packed, positives[span], negatives[span])

    groups.visit(sweep)
    return np.where(np.minimum(positives, negatives) >= 2, variances, np.nan)


def _sorted_variances(packed: Array, p: Array, n: Array) -> Array:
    """From keys that ascend within each group, and have the label in their lowest bit."""
    owners = np.arange(p.size).repeat(p + n)
    is_tied = (packed[1:] >> 1 == packed[:-1] >> 1) & (owners[1:] == owners[:-1])
    steps = np.flatnonzero(np.append(True, ~is_tied))
    group, positives = owners[steps], np.add.reduceat((packed & 1).view(np.int64), steps)
    negatives = np.diff(steps, append=packed.size) - positives
    beats = (negatives.cumsum() - (n.cumsum() - n)[group] - negatives / 2) / n[group]
    beaten = (p.cumsum()[group] - positives.cumsum() + positives / 2) / p[group]
    auc = (np.bincount(group, positives * beats, p.size) / p)[group]
    return np.asarray(
        np.bincount(group, positives * (beats - auc) ** 2, p.size) / (p * (p - 1))
        + np.bincount(group, negatives * (beaten - auc) ** 2, p.size) / (n * (n - 1))
    )


def check_counts(sweep: Sweep, options: IntervalOptions) -> None:
    """Refuse weights that do not say how many samples there were."""

    def whole(stretch: SweepBlock) -> bool:
        _, positives, negatives = stretch.block.data.load().steps()
        return not ((positives % 1).any() or (negatives % 1).any())

    if sweep.pile.weighted:
        are_counts = options.weights_are_counts
        refuse_weights(are_counts, are_counts and all(sweep.scan(whole)))


def _enough_cases(positives: float, negatives: float) -> bool:
    fewest = min(positives, negatives)
    if fewest < 2:
        undefined("DeLong's variance", "it takes two cases or more of each class")
    return fewest >= 2


def compare(
    rows: Rows, rules: Order, lower: tuple[bool, bool], threads: int, options: IntervalOptions
) -> Comparison:
    """The paired test of two scores, on the rows that have both."""
    mark = Marker(rules.target, from_text=rules.from_text)

    def prepare(kept: UsedRows) -> list[Samples]:
        weights = None if kept.weights is None else kept.weights.astype(np.float64, copy=False)
        if weights is not None:
            refuse_weights(options.weights_are_counts, not (weights % 1).any())
        marks = np.packbits(mark(kept.true))
        return [Samples(scores, marks, weights) for scores in kept.scores]

    pairs = [pair for pair in in_order(prepare, rows.batches, threads) if pair[0].scores.size]
    masses = [_class_masses(a) for a, _ in pairs]
    n, p = (math.fsum(part[side].sum() for part in masses) for side in (0, 1))
    if not (p and n):
        nan = undefined("The difference in AUC", "the samples with both scores lack a class")
        return Comparison(UNDEFINED, nan, nan)

    def placed(side: int) -> Iterable[Array]:
        places = placements(_in_one_dtype([pair[side] for pair in pairs]), threads)
        if not lower[side]:
            return places
        return (
            np.where(a.positive(), 2 * n, 2 * p) - place
            for (a, _), place in zip(pairs, places, strict=True)
        )

    gaps = [np.subtract(a, b, out=a) for a, b in zip(placed(0), placed(1), strict=True)]

    def over_parts(terms: Callable[[int], Iterable[float]]) -> float:
        return math.fsum(chain.from_iterable(in_order(terms, range(len(gaps)), threads)))

    total = over_parts(lambda i: dot(masses[i][1], gaps[i]))  # either class's gaps add up to this

    def spread(side: int, size: float, other: float) -> float:
        squares = over_parts(lambda i: dot(masses[i][side], (gaps[i] - total / size) ** 2))
        return squares / (4 * other**2 * size * (size - 1))

    spreads = spread(0, n, p) + spread(1, p, n) if _enough_cases(p, n) else math.nan
    difference = Spread(np.array([total / (2 * p * n)]), np.sqrt([spreads]), None)
    # Only the size of one disagreement is read off these, and it hardly depends on the AUCs.
    aucs = np.ones((2, 1))
    return compared(difference, aucs, [of_auc(ScoreSupport(p, n), aucs[0])] * 2, RECIPE, options)


def _class_masses(samples: Samples) -> tuple[Array, Array]:
    """What each sample adds to the negatives, and to the positives."""
    positive = samples.positive()
    if samples.weights is None:
        return positive ^ 1, positive
    return samples.weights * (positive ^ 1), samples.weights * positive


def _in_one_dtype(samples: list[Samples]) -> list[Samples]:
    dtype = dtypes.holding([part.scores for part in samples])
    return [part._replace(scores=part.scores.astype(dtype, copy=False)) for part in samples]
