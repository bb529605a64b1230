"""How far scores can be taken for probabilities, in one result, its groups or its replicates."""

import functools
import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels import sweeping
from fastmetrics_kernels.jit import Array
from fastmetrics_kernels.summing import dot

from .._errors import InputError, quoted
from .curves import Sweep, SweepBlock
from .measures import ONE_BIN, OneRanking, Rankings, Term, checked_probabilities, one

BINS = 10
MAX_BINS = 100_000


class Reliability(NamedTuple):
    """For each bin that has samples: their mean score, share of positives, and number or weight.

    Examples:
        >>> curve = fm.roc([0, 0, 1, 1], [0.25, 0.25, 0.5, 0.75]).reliability(bins=2)
        >>> curve.n.tolist(), curve.predicted.round(2).tolist(), curve.observed.round(2).tolist()
        ([3, 1], [0.33, 0.75], [0.33, 1.0])
    """

    predicted: Array
    observed: Array
    n: Array


class BrierParts(NamedTuple):
    """The Brier score is miscalibration - discrimination + uncertainty.

    Examples:
        >>> fm.roc([0, 1], [0.25, 0.75]).brier_parts()
        BrierParts(miscalibration=0.0625, discrimination=0.25, uncertainty=0.25)
    """

    miscalibration: float
    discrimination: float
    uncertainty: float


def check_bins(bins: int) -> int:
    """A number of bins that a caller gave."""
    if not (isinstance(bins, Integral) and 1 <= bins <= MAX_BINS):
        raise InputError(f"`bins` is {quoted(bins)}; give a whole number, 1 to {MAX_BINS:,}.")
    return int(bins)


def check_direction(lower_is_positive: bool) -> None:
    """A probability is of the positive class."""
    if lower_is_positive:
        raise InputError(
            "Calibration needs the probability of the positive class, so it does not apply with "
            "`lower_is_positive`. Give 1 - score, or take the other class as positive."
        )


def edges_of(bins: int) -> Array:
    """The edges between equally wide bins, as scikit-learn rounds them."""
    return np.linspace(0, 1, check_bins(bins) + 1)[1:-1]


def surprise(scores: Array, positive: bool, *, logits: bool) -> Array:
    """-ln of the probability that some doubles give to a positive, or to a negative."""
    if logits:  # never by way of a probability, which rounds to 0 or 1
        return np.asarray(np.logaddexp(0, -scores if positive else scores))
    given = checked_probabilities(scores)
    with np.errstate(divide="ignore"):
        return np.asarray(0 - (np.log(given) if positive else np.log1p(-given)))


def _by_bin(rankings: Rankings[Any], term: Term, edges: Array = ONE_BIN) -> Array:
    check_direction(rankings.lower_is_positive)
    negatives, positives = rankings.sums(term, edges)
    return np.asarray(negatives + positives)


def log_loss(rankings: Rankings[Any]) -> Array:
    """See `Roc.log_loss`."""
    term = functools.partial(surprise, logits=rankings.logits)
    return np.asarray(_by_bin(rankings, term)[0] / rankings.mass)


def brier(rankings: Rankings[Any]) -> Array:
    """See `Roc.brier`."""
    error = rankings.error
    squares = _by_bin(rankings, lambda scores, positive: error(scores, positive) ** 2)
    return np.asarray(squares[0] / rankings.mass)


def ece(rankings: Rankings[Any], bins: int = BINS) -> Array:
    """See `Roc.ece`."""
    check_direction(rankings.lower_is_positive)
    return np.asarray(rankings.bin_gaps(edges_of(bins)) / rankings.mass)


def reliability(sweep: Sweep, bins: int) -> Reliability:
    """See `Roc.reliability`."""
    ranking = OneRanking(sweep)
    edges, probabilities = ranking.as_scores(edges_of(bins)), ranking.probabilities
    scores = _by_bin(ranking, lambda scores, _: probabilities(scores), edges)[:, 0]
    negatives, positives = ranking.sums(one, edges)[..., 0]
    used = negatives + positives > 0
    n = (negatives + positives)[used]
    masses = n if sweep.pile.weighted else n.astype(np.int64)
    return Reliability(scores[used] / n, positives[used] / n, masses)


def brier_parts(sweep: Sweep) -> BrierParts:
    """See `Roc.brier_parts`."""
    score, total = brier(OneRanking(sweep)).item(), float(sweep.positives + sweep.negatives)
    # Pooling within each stretch first leaves the same pools, and few to gather.
    positives, negatives = _pooled(np.hstack(list(sweep.scan(_pools))[::-1]))
    recalibrated = math.fsum(dot(positives / total, negatives / (positives + negatives)))
    uncertainty = float(sweep.positives) / total * (float(sweep.negatives) / total)
    parts = score - recalibrated, uncertainty - recalibrated, uncertainty
    return BrierParts(*(max(part, 0.0) for part in parts))


def _pools(stretch: SweepBlock) -> Array:
    return _pooled(np.array(stretch.block.data.load().steps()[1:], np.float64))


def _pooled(masses: Array) -> Array:
    return masses[:, : sweeping.pool_violators(masses)].copy()
