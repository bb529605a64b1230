"""The variance of an AUC, and of the difference between two (DeLong et al. 1988)."""

import math
from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np

from fastmetrics_kernels.jit import Array
from fastmetrics_kernels.summing import dot

from .._core.metric import Confidence
from .._errors import undefined, warn
from .._estimate import UNDEFINED, Comparison, Estimate, refuse_weights, wald, z_test
from .._inputs import dtypes
from .._ordering.intake import Kept, Samples
from .._ordering.keep import Rows
from .._ordering.placements import placements
from .._ordering.reduction import Order
from .._ordering.target import Marker
from .._threads import in_order
from .sweep import Stretch, Sweep

FEW_CASES = 30


def interval(sweep: Sweep, auc: float, how: Confidence) -> Estimate:
    """That of the AUC, for independent samples."""
    check_counts(sweep, how)
    return wald(auc, math.nan if math.isnan(auc) else _variance(sweep, auc), how.level, (0.0, 1.0))


def _variance(sweep: Sweep, auc: float) -> float:
    """The spread of each class's placements, over that class's size."""
    p, n = float(sweep.positives), float(sweep.negatives)
    if not _enough_cases(p, n):
        return math.nan

    def squares(stretch: Stretch) -> tuple[float, ...]:
        points = stretch.points()
        beats = (n - points.fp + points.negatives / 2) / n
        beaten = (points.tp - points.positives / 2) / p
        return (
            *dot(points.positives, (beats - auc) ** 2 / (p * (p - 1))),
            *dot(points.negatives, (beaten - auc) ** 2 / (n * (n - 1))),
        )

    if not (total := sweep.total(squares)):
        warn("DeLong's interval has no width here, since no sample ranks unlike its class.")
    return total


def check_counts(sweep: Sweep, how: Confidence) -> None:
    """Refuse weights that do not say how many samples there were."""

    def whole(stretch: Stretch) -> bool:
        _, positives, negatives = stretch.block.data.load().steps()
        return not ((positives % 1).any() or (negatives % 1).any())

    if sweep.pile.weighted:
        refuse_weights(how.weights_are_counts, how.weights_are_counts and all(sweep.scan(whole)))


def _enough_cases(positives: float, negatives: float) -> bool:
    fewest = min(positives, negatives)
    if fewest < 2:
        undefined("DeLong's variance", "it takes two cases or more of each class")
    elif fewest < FEW_CASES:
        warn(f"One class has only {fewest:g} cases, and DeLong's interval runs narrow with so few.")
    return fewest >= 2


def compare(
    rows: Rows, rules: Order, lower: tuple[bool, bool], threads: int, how: Confidence
) -> Comparison:
    """The paired test of two scores, on the rows that have both."""
    mark = Marker(rules.target, from_text=rules.from_text)

    def prepare(kept: Kept) -> list[Samples]:
        weights = None if kept.weights is None else kept.weights.astype(np.float64, copy=False)
        if weights is not None:
            refuse_weights(how.weights_are_counts, not (weights % 1).any())
        marks = np.packbits(mark(kept.true))
        return [Samples(scores, marks, weights) for scores in kept.scores]

    pairs = [pair for pair in in_order(prepare, rows.batches, threads) if pair[0].scores.size]
    masses = [_class_masses(a) for a, _ in pairs]
    n, p = (math.fsum(part[side].sum() for part in masses) for side in (0, 1))
    if not (p and n):
        nan = undefined("The difference in AUC", "the samples with both scores lack a class")
        return Comparison(UNDEFINED, nan, nan)

    def placed(side: int) -> Iterable[Array]:
        found = placements(_in_one_dtype([pair[side] for pair in pairs]), threads)
        if not lower[side]:
            return found
        return (
            np.where(a.positive(), 2 * n, 2 * p) - own
            for (a, _), own in zip(pairs, found, strict=True)
        )

    gaps = [np.subtract(a, b, out=a) for a, b in zip(placed(0), placed(1), strict=True)]

    def over_parts(terms: Callable[[int], Iterable[float]]) -> float:
        return math.fsum(chain.from_iterable(in_order(terms, range(len(gaps)), threads)))

    total = over_parts(lambda i: dot(masses[i][1], gaps[i]))  # either class's gaps add up to this

    def spread(side: int, own: float, other: float) -> float:
        squares = over_parts(lambda i: dot(masses[i][side], (gaps[i] - total / own) ** 2))
        return squares / (4 * other**2 * own * (own - 1))

    spreads = spread(0, n, p) + spread(1, p, n) if _enough_cases(p, n) else math.nan
    return z_test(wald(total / (2 * p * n), spreads, how.level))


def _class_masses(samples: Samples) -> tuple[Array, Array]:
    """What each sample adds to the negatives, and to the positives."""
    positive = samples.positive()
    if samples.weights is None:
        return positive ^ 1, positive
    return samples.weights * (positive ^ 1), samples.weights * positive


def _in_one_dtype(samples: list[Samples]) -> list[Samples]:
    dtype = dtypes.holding([part.scores for part in samples])
    return [part._replace(scores=part.scores.astype(dtype, copy=False)) for part in samples]
