"""DeLong's interval for many small groups at once. It is that of delong.py, in arrays."""

from collections.abc import Callable

import numpy as np

from fastmetrics_kernels.jit import Array

from .._core.store import Figure
from .._estimate import normal_quantile
from .._inputs import dtypes
from .._ordering.intake import COUNTED
from .._ordering.segments import chunks, together
from .._threads import in_order
from .columns import Sweeps, _in_order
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
    sizes = some.accounts[COUNTED]
    found = np.full(sizes.size, np.nan)

    def sweep(span: tuple[int, int]) -> None:
        forms, own = some._scores.between(*span), slice(*span)
        dtype = dtypes.common([dtype for dtype, *_ in forms])
        tagged = together([part for parts in forms.values() for part in parts], dtype)
        packed, _ = _in_order(tagged, sizes[own].cumsum() - sizes[own])
        with np.errstate(all="ignore"):
            found[own] = _spread(packed, some.positives[own], some.negatives[own])

    list(in_order(sweep, chunks(sizes * ~some._alone, some._alone), some._threads))
    return np.where(np.minimum(some.positives, some.negatives) >= 2, found, np.nan)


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
