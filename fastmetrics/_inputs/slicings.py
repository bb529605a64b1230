"""The keys of slices. Each is a slicing, such as "region,device", and its value, both as text."""

import csv
from collections.abc import Hashable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .periods import is_zoned_hour, period_start, split_period

SLICED = "slicing", "value"
"""The names of the key columns of slices."""

NO_VALUE = "(none)"


def is_sliced(names: Sequence[str]) -> bool:
    """Whether groups or clusters with key columns of these names are those of slices."""
    return tuple(names[: len(SLICED)]) == SLICED


def by_slicing(names: Sequence[str], keys: Array) -> dict[str, Array]:
    """The positions among some keys of each slicing's. Groups that are no slices are one, ""."""
    if not (is_sliced(names) and keys.size):
        return {"": np.arange(keys.size)}
    slicings = keys[(keys.dtype.names or ())[0]]
    return {name: np.flatnonzero(slicings == name) for name in dict.fromkeys(slicings.tolist())}


def slice_value(key: Hashable) -> str | None:
    """A slice's value as text. In that of a cross, quotes keep different values apart."""
    if not isinstance(key, tuple):
        return None if key is None else str(key)

    def cell(part: Hashable) -> str:
        text = str(part)
        if text != text.strip() or text == NO_VALUE or "," in text or '"' in text:
            return '"' + text.replace('"', '""') + '"'
        return NO_VALUE if part is None else text

    return ", ".join(map(cell, key))


def lacks_value(names: Sequence[str], key: Any) -> bool:
    """Whether a group's key, or a part of it, is that of the rows that have none."""
    if is_sliced(names):
        slicing, value = key[: len(SLICED)]
        return value is None or NO_VALUE in _parts(key, True, slicing.count(",") + 1)
    return None in key if len(names) > 1 else key is None


class Timeline(NamedTuple):
    """The groups whose keys hold a period of one column."""

    name: str
    """The slicing, or the key column of groups that are no slices."""
    positions: Array
    """Where the groups are among the keys."""
    starts: Array
    """When each group's period starts."""
    series: list[tuple[Hashable, ...]]
    """The other parts of each group's key."""
    untimed: Array
    """Where the groups are that have no time."""
    in_utc: bool
    """Whether the starts are in UTC, and not by the column's own clock."""


def timelines(names: Sequence[str], keys: Array) -> list[Timeline]:
    """The periods among some keys: those of each slicing, or of all groups. None is no period."""
    lines = []
    for slicing, positions in by_slicing(names, keys).items():
        columns = slicing.split(",") if slicing else list(names)
        at = next((i for i, name in enumerate(columns) if split_period(name)), None)
        if at is None:
            continue
        rows = [_parts(key, bool(slicing), len(columns)) for key in keys[positions].tolist()]
        start_of = {period: period_start(period) for period in {row[at] for row in rows}}
        starts = np.array([start_of[row[at]] for row in rows], "M8[m]")
        if (is_period := ~np.isnat(starts)).any():
            series = [row[:at] + row[at + 1 :] for row in compress(rows, is_period)]
            name = slicing or columns[at]
            timed, untimed = positions[is_period], positions[~is_period]
            in_utc = any(map(is_zoned_hour, start_of))
            lines.append(Timeline(name, timed, starts[is_period], series, untimed, in_utc))
    return lines


def _parts(key: Any, is_slice: bool, width: int) -> tuple[Hashable, ...]:
    """What a key holds of each of its `width` columns."""
    if is_slice and width > 1:
        cells = next(csv.reader([key[1] or ""], skipinitialspace=True))
        return (*cells, *[None] * width)[:width]
    return tuple(key[1:] if is_slice else key if width > 1 else [key])
