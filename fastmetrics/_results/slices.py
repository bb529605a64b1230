"""The groups of several slicings of the same samples, as one mapping."""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from fastmetrics_kernels.jit import Array

from .._inputs.containers import objects
from .._inputs.group_keys import columns_of, key_parts, key_table, united
from .._inputs.slicings import SLICED, slice_value
from .._inputs.source import SourceInfo
from .grouped import Grouped, add_groups
from .result import CLUSTER

R = TypeVar("R")


def stacked(by_slicing: Iterable[Grouped[R]], about: SourceInfo) -> Grouped[R]:
    """The groups of a source's slicings, each under its slicing, its value and any cluster.

    A source without slicings has one set of groups, which stays as it is.
    """
    if not about.slicings:
        (groups,) = by_slicing
        return groups
    names = SLICED + (CLUSTER,) * about.clustered
    parts = [
        Grouped(slice_keys(groups.stored, slicing, about), groups.store, names, typed=False)
        for slicing, groups in zip(about.slicings, by_slicing, strict=True)
    ]
    return add_groups(parts).value(add_groups)


def slice_keys(keys: Array, slicing: str, about: SourceInfo) -> Array:
    """The keys that one slicing was counted by, as its name, their values and any clusters."""
    if not keys.size:
        return keys
    columns = columns_of(keys)
    width = len(columns) - about.clustered
    distinct, (numbers,) = united([key_parts(keys, range(width))])
    values = objects(list(map(slice_value, distinct.tolist())))[numbers]
    return key_table([np.full(keys.size, slicing, object), values, *columns[width:]])
