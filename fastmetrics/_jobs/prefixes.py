"""What "each.", "mean.", "weighted_mean." and "change." make of the figure that follows them.

Each is given the way to read the rest of its rule, so they combine without knowing each other.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from fastmetrics_kernels.jit import Array

from .._core.group_table import mean_of
from .._core.samples import COMMON
from .._core.store import Figure
from .._errors import listing, warn
from .._inputs.group_keys import spelled_alike, united
from .readings import Figures, Reading


class Terms(NamedTuple):
    """What a job's options add to all its rules."""

    min_group_size: int = 1
    baseline: Figures | None = None


class Whose(NamedTuple):
    """Whose figure is read."""

    figures: Figures
    fewest: int | None = None
    """None for the pooled result's, and otherwise that of each group with so many samples."""


Read: TypeAlias = Callable[[Whose], Reading]


def _each(terms: Terms, read: Read, whose: Whose) -> Reading:
    found = read(whose._replace(fewest=terms.min_group_size))
    if not found.values.size:
        warn(f"No group has {terms.min_group_size:,} samples or more, so an each. rule fails.")
    return found


def _mean(terms: Terms, read: Read, whose: Whose) -> Reading:
    return Reading(np.array([mean_of(read(whose._replace(fewest=0)).values, None)]))


def _weighted_mean(terms: Terms, read: Read, whose: Whose) -> Reading:
    found = read(whose._replace(fewest=0))
    return Reading(np.array([mean_of(found.values, found.sizes)]))


def _change(terms: Terms, read: Read, whose: Whose) -> Reading:
    """A group is paired with the baseline's of its key, however small that was."""
    assert terms.baseline is not None
    now, then = read(whose), read(Whose(terms.baseline, None if whose.fewest is None else 0))
    notes = {"current": now.values, "baseline": then.values}
    if now.keys is not None and then.keys is not None:
        places = _places(now.keys, then.keys)
        every = whose.figures.of_groups(Figure(COMMON[0]), "value", 0).keys
        assert every is not None
        _warn_of_lost(every, then.keys)
        notes |= {"baseline": np.append(then.values, np.nan)[places], "in_baseline": places >= 0}
    with np.errstate(invalid="ignore"):  # of two infinite figures
        return now._replace(values=notes["current"] - notes["baseline"], notes=notes)


def _warn_of_lost(keys: Array, earlier: Array) -> None:
    if (lost := earlier[_places(earlier, keys) < 0]).size:
        warn(f"This job lacks {lost.size:,} of the baseline's groups: {listing(lost.tolist())}.")


def _places(keys: Array, among: Array) -> Array:
    """Where each key is among some others, or -1."""
    every, (own, theirs) = united(spelled_alike([keys, among]))
    places = np.full(every.size, -1)
    places[theirs] = np.arange(among.size)
    return places[own]


PREFIXES = {"each": _each, "mean": _mean, "weighted_mean": _weighted_mean, "change": _change}
