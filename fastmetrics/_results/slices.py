"""The groups of several slicings of the same samples, as one mapping."""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np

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
    pairs = zip(about.slicings, by_slicing, strict=True)
    parts = [_as_slices(groups, slicing, about.clustered) for slicing, groups in pairs]
    return add_groups(parts).value(add_groups)


def _as_slices(groups: Grouped[R], slicing: str, has_clusters: bool) -> Grouped[R]:
    """One slicing's groups under their new keys, which are yet to be put in order."""
    if not groups:
        return groups
    columns = columns_of(groups.stored)
    width = len(columns) - has_clusters
    keys = key_parts(groups.stored, range(width))
    distinct, (numbers,) = united([keys])
    values = objects(list(map(slice_value, distinct.tolist())))[numbers]
    table = key_table([np.full(values.size, slicing, object), values, *columns[width:]])
    return Grouped(table, groups.store, SLICED + (CLUSTER,) * has_clusters, typed=False)
