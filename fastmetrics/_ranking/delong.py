"""The variance of an AUC, and of the difference between two (DeLong et al. 1988)."""

import math
from typing import NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array
from fastmetrics_kernels.summing import dot

from .._errors import undefined, warn
from .._estimate import UNDEFINED, Estimate, refuse_weights, wald
from .._inputs.batch import Read, Source
from .._threads import in_order
from .intake import Intake, Samples
from .placements import placements
from .ranking import Ranking, Stretch
from .sorter import Rules
from .target import Marker

FEW_CASES = 30


class Comparison(NamedTuple):
    """The first AUC less the second, and the two-sided test that they are equal."""

    difference: Estimate
    z: float
    p_value: float


def variance(ranking: Ranking, auc: float) -> float:
    """The spread of each class's placements, over that class's size."""
    p, n = float(ranking.positives), float(ranking.negatives)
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

    if not (total := ranking.total(squares)):
        warn("DeLong's interval has no width here, since no sample ranks unlike its class.")
    return total


def has_whole_weights(ranking: Ranking) -> bool:
    """Whether the weights could be counts."""

    def whole(stretch: Stretch) -> bool:
        _, positives, negatives = stretch.block.data.load().steps()
        return not ((positives % 1).any() or (negatives % 1).any())

    return all(ranking.scan(whole))


def _enough_cases(positives: float, negatives: float) -> bool:
    fewest = min(positives, negatives)
    if fewest < 2:
        undefined("DeLong's variance", "it takes two cases or more of each class")
    elif fewest < FEW_CASES:
        warn(f"One class has only {fewest:g} cases, and DeLong's interval runs narrow with so few.")
    return fewest >= 2


def compare(
    source: Source,
    rules: Rules,
    lower: tuple[bool, bool],
    threads: int,
    *,
    level: float,
    weights_are_counts: bool,
) -> Comparison:
    """The paired test of a source's two scores, on the samples that have both."""
    intake, mark = Intake(rules.skipping), Marker(rules.target, from_text=rules.from_text)

    def prepare(read: Read) -> list[Samples]:
        kept = intake(read())
        if kept.weights is not None:
            refuse_weights(weights_are_counts, not (kept.weights % 1).any())
        marks = mark(kept.true)
        return [Samples(scores, marks, kept.weights) for scores in kept.scores]

    pairs = [pair for pair in in_order(prepare, source, threads) if pair[0].scores.size]
    positive = np.concatenate([np.zeros(0, np.uint8), *(a.positive() for a, _ in pairs)])
    given = [a.weights for a, _ in pairs if a.weights is not None]
    weights = np.concatenate(given, dtype=np.float64) if given else None
    masses = (
        [positive, 1 - positive]
        if weights is None
        else [weights * positive, weights * (1 - positive)]
    )
    p, n = (float(mass.sum()) for mass in masses)
    if not (p and n):
        nan = undefined("The difference in AUC", "the samples with both scores lack a class")
        return Comparison(UNDEFINED, nan, nan)

    def placed(side: int) -> Array:
        found = placements(_in_one_dtype([pair[side] for pair in pairs]), weights, threads)
        return np.where(positive, 2 * n, 2 * p) - found if lower[side] else found

    gaps = placed(0)
    gaps -= placed(1)
    total = math.fsum(dot(masses[0], gaps))  # either class's gaps add up to this

    def spread(of_class: tuple[Array, float, float]) -> float:
        mass, own, other = of_class
        squares = gaps - total / own
        squares *= squares
        return math.fsum(dot(mass, squares)) / (4 * other**2 * own * (own - 1))

    classes = [(masses[0], p, n), (masses[1], n, p)]
    spreads = sum(in_order(spread, classes, threads)) if _enough_cases(p, n) else math.nan
    difference = wald(total / (2 * p * n), spreads, level)
    if difference.se == 0:
        z = undefined("The paired test", "the difference has no variance") if total else 0.0
    else:
        z = difference.value / difference.se
    return Comparison(difference, z, math.erfc(abs(z) / math.sqrt(2)))


def _in_one_dtype(samples: list[Samples]) -> list[Samples]:
    dtype = np.result_type(*{part.scores.dtype for part in samples})
    return [part._replace(scores=part.scores.astype(dtype, copy=False)) for part in samples]
