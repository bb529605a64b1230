"""The keys of slices. Each is a slicing, such as "region,device", and its value, both as text."""

import csv
import datetime
from collections.abc import Hashable, Sequence

import numpy as np

from fastmetrics_kernels.jit import Array

from .periods import period_start, split_period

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


def periods_in(names: Sequence[str], key: Hashable) -> dict[str, datetime.datetime]:
    """The start of each period that a group's key holds, under the name that asked for it."""
    parts: Sequence[object] = key if isinstance(key, tuple) and names[1:] else [key]
    if is_sliced(names):
        names, parts = str(parts[0]).split(","), parts[1:]
        if names[1:] and any(map(split_period, names)):
            parts = next(csv.reader([str(parts[0])], skipinitialspace=True))
    periods = ((name, part) for name, part in zip(names, parts, strict=False) if split_period(name))
    return {name: start for name, part in periods if (start := period_start(part))}
