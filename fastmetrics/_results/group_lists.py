"""Which of a result's groups a list or a plot shows: the worst, or periods in order of time."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from .._inputs.slicings import Timeline, timelines
from .._plain import Json
from .grouped import Grouped
from .kind import COUNTS


class GroupList(NamedTuple):
    """The groups that one table shows, and how many it does not."""

    period: str | None
    """The name of a timeline, or None for the worst groups."""
    positions: Array
    left_out: int
    too_small: int = 0
    fewest: int = 1

    def to_dict(self, entries: Mapping[int, Json]) -> Json:
        """The list with its groups' own JSON, which is given by position."""
        data = self._asdict()
        return data | {"groups": [entries[i] for i in data.pop("positions").tolist()]}


class GroupOrder:
    """The groups that are large enough to show. A position is one in the order of their keys."""

    def __init__(self, groups: Grouped[Any], fewest: int) -> None:
        self._fewest = fewest
        sizes, skipped = groups.columns([COUNTS["n"], COUNTS["skipped.total"]])
        # A group that has lost all its samples is the last that should go unseen.
        self.large = np.flatnonzero(np.where(sizes, sizes, skipped) >= fewest)
        self.timelines: list[Timeline] = [
            line._replace(positions=self.large[line.positions], untimed=self.large[line.untimed])
            for line in timelines(groups.names, groups.stored[groups.order[self.large]])
        ]
        self.are_periods = len(self.timelines) == (len(groups.slicings) or 1)
        """Whether every group is in a timeline."""

    def worst(self, values: Array, lower_is_better: bool, most: int) -> Array:
        """The positions of the worst groups by a column. Those without a value come last."""
        merits = -values[self.large] if lower_is_better else values[self.large]
        worst: Array = self.large[merits.argsort(kind="stable")[:most]]
        return worst

    def lists(self, values: Array, lower_is_better: bool, most: int) -> list[GroupList]:
        """The worst groups by a column, unless the timelines show them all, and each timeline."""
        lists = []
        for name, positions, starts, _, untimed, _ in self.timelines:
            latest = np.append(positions[starts.argsort(kind="stable")[-most:]], untimed[:most])
            lists.append(GroupList(name, latest, positions.size + untimed.size - latest.size))
        if not self.are_periods or any(listed.left_out for listed in lists):
            worst = self.worst(values, lower_is_better, most)
            lists.insert(0, GroupList(None, worst, self.large.size - worst.size))
        lists[0] = lists[0]._replace(too_small=values.size - self.large.size, fewest=self._fewest)
        return lists
