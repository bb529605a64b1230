"""Bands around curves: at each place along the axis, the interval of the replicates' heights."""

import warnings

import numpy as np

from fastmetrics_kernels.jit import Array

from .._core.bootstrap import percentiles
from . import calibration, curves
from .replicates import Replicates
from .result import Roc
from .terms import Whole, one

PLACES = 201
THRESHOLDS = 1000
"""Each replicate's curve is read at so many scores, and is straight between them."""


def of_curve(kind: str, roc: Roc, replicates: Replicates, level: float) -> Array | None:
    """Rows of x, low and high, for the kind "roc", "pr" or "cap"."""
    edges = np.unique(curves.path(roc._sweep, THRESHOLDS).thresholds[1:].astype(np.float64))
    steps = replicates.sums(one, edges)[:, :: 1 if replicates.rising else -1]
    fp, tp = np.pad(steps.cumsum(axis=1), [(0, 0), (1, 0), (0, 0)])
    defined = (tp[-1] > 0) & ((fp[-1] > 0) | (kind != "roc"))
    if defined.sum() < 2:
        return None
    x, heights = np.linspace(0, 1, PLACES), []
    for found, wrong in zip(tp.T[defined], fp.T[defined], strict=True):
        if kind == "pr":
            at = found.searchsorted(np.maximum(x * found[-1], 1e-300))
            heights.append(found[at] / (found + wrong)[at])
        else:
            along = wrong if kind == "roc" else found + wrong
            heights.append(np.interp(x * along[-1], along, found / found[-1]))
    return np.vstack([x, percentiles(np.transpose(heights), level)])


def of_bins(roc: Roc, replicates: Replicates, level: float) -> Array:
    """Rows of low and high, for the share of positives in each bin of `reliability`."""
    edges = calibration.edges_of(calibration.BINS)
    negatives, positives = replicates.sums(one, edges)
    used = Whole(roc._sweep).sums(one, edges).sum(axis=(0, 2)) > 0
    with np.errstate(invalid="ignore"), warnings.catch_warnings(action="ignore"):
        return percentiles((positives / (positives + negatives))[used], level)
