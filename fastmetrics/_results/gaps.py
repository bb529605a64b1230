"""How far apart the groups of a result are: the "gap." and the "ratio." of a figure.

Noise alone sets groups apart, so the interval is built from the groups' own, for each pair of them
(MOVER; Zou and Donner 2008).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import collect_warnings, undefined
from .._estimate import UNDEFINED, Estimate
from .._inputs.slicings import by_slicing
from .across_groups import SIZE, groups_for, limits_of
from .metric import IntervalOptions, Scope
from .names import NamedFigure
from .result import Result, check_independent, clusters_of, groups_of

CANDIDATES = 100
"""An end of the interval is sought among so many groups at the top, and as many at the bottom."""

_ANGLES = np.linspace(0, math.pi / 2, 65)
_INDEPENDENT = np.sin(_ANGLES), np.cos(_ANGLES)
"""How far each of two groups may stray towards its own end, at once."""
_DEPENDENT = np.ones(1), np.ones(1)


class Extremes(NamedTuple):
    """The positions of the groups that are furthest apart."""

    top: int
    bottom: int


def _apart(prefix: str | None, top: Array, bottom: Array) -> Array:
    """The gap, or the negated ratio, so that both grow as two groups move apart."""
    with np.errstate(all="ignore"):
        return top - bottom if prefix == "gap" else np.where(top > 0, -bottom / top, np.nan)


def _compared(
    named: NamedFigure, values: Array, sizes: Array, names: tuple[str, ...], keys: Array
) -> list[Array]:
    """The positions of the groups that are compared with each other, for each slicing."""
    is_count = named.metric.scope is Scope.SAMPLES
    is_used = ~np.isnan(values) & (sizes >= max(named.min_group_size, not is_count))
    sets = [at[is_used[at]] for at in by_slicing(names, keys).values()]
    return [positions for positions in sets if positions.size > 1]


def _widest(
    named: NamedFigure, values: Array, sets: Sequence[Array]
) -> tuple[float, Extremes | None]:
    """The worst gap or ratio in any set of groups."""
    pairs = [Extremes(at[values[at].argmax()], at[values[at].argmin()]) for at in sets]
    tops, bottoms = values[np.array(pairs, np.int64).reshape(-1, 2).T]
    apart = _apart(named.prefix, tops, bottoms)
    if np.isnan(apart).all():
        reason = "it takes two groups that have the figure and are large enough"
        if pairs:
            reason = "it is infinite" if np.isinf(tops).any() else "no group's figure is above 0"
        return undefined(named.name, reason), None
    worst = np.nanargmax(apart)
    return _signed(named, apart[worst]), pairs[worst]


def _signed(named: NamedFigure, apart: float) -> float:
    return float(apart if named.prefix == "gap" else 0 - apart)


def gap_among(
    named: NamedFigure, values: Array, sizes: Array, names: tuple[str, ...], keys: Array
) -> float:
    """The gap or the ratio of some groups' values. `keys` hold the columns `names`."""
    return _widest(named, values, _compared(named, values, sizes, names, keys))[0]


def gap_over_groups(result: Result, named: NamedFigure) -> float:
    """The gap or the ratio among a result's groups."""
    groups = groups_for(result, named)
    sizes, values = groups.columns([SIZE, named.figure])
    return gap_among(named, values, sizes, groups.names, groups.listed_keys)


def gap_estimate(result: Result, named: NamedFigure, options: IntervalOptions) -> Estimate:
    """A gap or a ratio with its interval, and the standard error of the pair that sets it."""
    check_independent(result)
    groups = groups_for(result, named)
    sizes, values = groups.columns([SIZE, named.figure])
    sets = _compared(named, values, sizes, groups.names, groups.listed_keys)
    value, pair = _widest(named, values, sets)
    if pair is None or math.isinf(value):
        return UNDEFINED._replace(value=value)
    used = np.concatenate(sets)
    se, low, high = _group_intervals(result, named, options, used)
    # The true gap is that of one pair, so the far end needs no allowance for the many pairs. Any of
    # them could show a gap by chance, so the near end does (Bonferroni).
    pairs = sum(math.comb(at.size, 2) for at in sets)
    strict = options._replace(level=1 - (1 - options.level) / pairs).checked()
    near_low, near_high = (low, high)
    if pairs > 1:
        _, near_low, near_high = _group_intervals(result, named, strict, used)
    strays = _INDEPENDENT if clusters_of(result) is None else _DEPENDENT

    def apart(at: Array, top_ends: Array, bottom_ends: Array) -> Array:
        """Axes: the pair of groups, and how their errors combine."""
        tops = at[top_ends[at].argsort()[-CANDIDATES:]]
        bottoms = at[bottom_ends[at].argsort()[:CANDIDATES]]
        i, j = np.nonzero(tops[:, None] != bottoms)
        i, j = tops[i, None], bottoms[j, None]
        with np.errstate(invalid="ignore"):
            top = values[i] + (top_ends[i] - values[i]) * strays[0]
            bottom = values[j] + (bottom_ends[j] - values[j]) * strays[1]
        return _apart(named.prefix, top, bottom)

    seen, parity = _signed(named, value), 0 if named.prefix == "gap" else -1
    far = max(np.fmax.reduce(apart(at, high, low), None, initial=seen) for at in sets)
    near = max(
        np.fmax.reduce(apart(at, near_low, near_high).min(axis=1), initial=parity) for at in sets
    )
    ends = sorted(_signed(named, end) for end in (min(near, seen), far))
    error = math.hypot(se[pair.top], se[pair.bottom])
    if named.prefix == "ratio":
        error = math.hypot(value * se[pair.top], se[pair.bottom]) / values.item(pair.top)
    return Estimate(value, error, *ends)


def _group_intervals(
    result: Result, named: NamedFigure, options: IntervalOptions, used: Array
) -> Array:
    """Rows of each group's standard error and ends. One without an interval may have any value."""
    from .group_table import interval_parts

    groups, parts = groups_of(result), interval_parts(result, named.figure, options)
    columns = np.full((3, len(groups)), np.nan)
    with collect_warnings():
        columns[:, used] = groups.store.columns(list(parts.values()), groups.order[used])
    least, most = limits_of(named.metric)
    return np.where(np.isnan(columns), [[np.nan], [least], [most]], columns)
