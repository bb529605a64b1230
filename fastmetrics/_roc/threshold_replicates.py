"""Choose the best threshold again in each replicate, so that intervals allow for the choice."""

import numpy as np

from fastmetrics_kernels.jit import Array

from .._results.intervals import replicates_of
from .._results.metric import IntervalOptions
from . import curves
from .base import Ranked
from .measures import one
from .replicates import Replicates
from .thresholds import ROUNDING, Goal, merits_of

CURVE_POINTS = 200_000
CANDIDATES = 500
"""How many thresholds are tried on each side of the sample's own. Further away, they thin out."""


def chosen_again(roc: Ranked, goal: Goal, flagged: float, options: IntervalOptions) -> Array:
    """Rows of TN, FP, FN and TP at each replicate's best threshold, or 0 if it has none.

    `flagged` is the mass that the sample's own best threshold flags.
    """
    replicates = replicates_of(roc, options)
    assert isinstance(replicates, Replicates)
    edges = _candidates(roc, flagged)
    if replicates.lower_is_positive:
        steps = replicates.sums(one, edges)
    else:  # bins close on the right, and a score at the threshold is flagged
        steps = replicates.sums(one, np.nextafter(edges, -np.inf))[:, ::-1]
    fp, tp = np.pad(steps.cumsum(axis=1), [(0, 0), (1, 0), (0, 0)])
    n, p = fp[-1], tp[-1]
    with np.errstate(all="ignore"):
        merits = merits_of(goal, tp, fp, p, n, lambda hits, alarms: hits / p - alarms / n)
    merits[np.isnan(merits)] = -np.inf
    merits[0] -= 2 * ROUNDING * abs(np.nan_to_num(merits[0]))  # flagging nothing loses a tie
    if goal.min_precision:
        merits[tp + fp == 0] = -np.inf
    top, columns = merits.max(axis=0), np.arange(p.size)
    rows = (merits >= top - abs(top) * ROUNDING).argmax(axis=0)
    tp, fp = tp[rows, columns], fp[rows, columns]
    return np.where((top > -np.inf) & (p > 0) & (n > 0), [n - fp, fp, p - tp, tp], 0)


def _candidates(roc: Ranked, flagged: float) -> Array:
    """The scores that are tried as thresholds, ascending."""
    thresholds, tp, fp = (part[1:] for part in curves.path(roc._sweep, CURVE_POINTS))
    offsets = np.append(np.arange(CANDIDATES // 2), np.geomspace(1, tp.size, CANDIDATES).round())
    places = (tp + fp).searchsorted(flagged) + np.append(-offsets, offsets).astype(np.int64)
    return np.unique(thresholds[places.clip(0, tp.size - 1)].astype(np.float64))
