"""DeLong's interval for many small groups at once. It is that of delong.py, in arrays."""

from collections.abc import Callable

import numpy as np

from fastmetrics_kernels.jit import Array

from .._core.store import Figure
from .._estimate import normal_quantile
from .columns import Sweeps
from .result import Roc


def interval_column(
    pooled: Roc, figure: Figure, part: str, level: float
) -> Callable[[Sweeps, object], Array] | None:
    """The `column` of a part of a figure's interval, if there is one."""
    if figure.metric.name != "auc" or pooled._sweep.pile.weighted:
        return None

    def column(some: Sweeps, _: object) -> Array:
        se = np.sqrt(_variances(some))
        if part == "se":
            return np.asarray(se)
        z = normal_quantile(level) * {"low": -1, "high": 1}[part]
        return np.asarray(some.auc() + z * se).clip(0, 1)

    return column


def _variances(some: Sweeps) -> Array:
    positives, negatives = some.positives, some.negatives
    found = np.full(positives.size, np.nan)

    def sweep(own: slice, packed: Array, *_: object) -> None:
        with np.errstate(all="ignore"):
            found[own] = _spread(packed, positives[own], negatives[own])

    some.visit(sweep)
    return np.where(np.minimum(positives, negatives) >= 2, found, np.nan)


def _spread(packed: Array, p: Array, n: Array) -> Array:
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
