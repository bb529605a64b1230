"""The numbers that a rule is checked on, read off a report or off its JSON."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from ..._confusion.kind import CONFUSION
from ..._confusion.result import Confusion
from ..._inputs.group_keys import as_keys, spelled_alike, united
from ..._inputs.slicings import timelines
from ..._plain import Json
from ..._render.flat import Flat, flatten
from ..._results.across_groups import summarise
from ..._results.figures import compute_figures, look_up
from ..._results.gaps import gap_among
from ..._results.group_table import interval_parts
from ..._results.kind import COUNTS
from ..._results.metric import IntervalOptions, Scope
from ..._results.names import GAPS, NamedFigure, class_entry
from ..._results.report import Report
from ..._results.result import groups_of

_OF_A_MATRIX = {metric.name for metric in (*CONFUSION.metrics, *CONFUSION.on_request)}
_SIZES = COUNTS["n"], COUNTS["skipped.total"], COUNTS["skipped.pred_only"]


class GroupValues(NamedTuple):
    """A value for each of some groups, with their keys and numbers of samples. NaN is undefined."""

    values: Array
    keys: Array
    sizes: Array
    notes: Mapping[str, Array] = {}
    """What else a verdict says of each value."""
    new_periods: int = 0
    """How many groups are left out of a change, as periods that have no earlier value."""

    def take(self, chosen: Array) -> "GroupValues":
        """Some of the groups."""
        notes = {key: note[chosen] for key, note in self.notes.items()}
        return GroupValues(self.values[chosen], self.keys[chosen], self.sizes[chosen], notes)


class Figures(ABC):
    """All that is known of a result, today's or an earlier one."""

    data: Json
    """The pooled result's JSON."""
    group_names: tuple[str, ...]
    is_of_arrays: bool
    """Whether the result is of arrays, whose groups are not named after a column."""

    @abstractmethod
    def value(self, named: NamedFigure) -> float:
        """A figure of the pooled result, or a mean over its groups. NaN if its class is absent."""

    @abstractmethod
    def of_groups(self, named: NamedFigure, fewest: int) -> GroupValues:
        """A figure of each group that has at least so many samples, whatever its prefix."""

    def group_sizes(self) -> GroupValues:
        """The number of samples in every group."""
        return self.of_groups(NamedFigure(*COUNTS["n"]), 0)

    def with_own_label(self, named: NamedFigure) -> NamedFigure | None:
        """A figure with its class as this result spells it, or None if that class is absent."""
        if named.label is None:
            return named
        entry = class_entry(named.label, self.data["classes"])
        return None if entry is None else named._replace(label=entry["label"])


class OfReport(Figures):
    """The figures of a result that is at hand. Groups are read as columns, and may be millions."""

    def __init__(self, report: Report, confidence: IntervalOptions) -> None:
        self._report, self._confidence, self._groups = report, confidence, groups_of(report.result)
        self.data, self.group_names = report.figures, self._groups.names
        self.is_of_arrays = self._groups.typed

    @functools.cached_property
    def _sizes(self) -> list[Array]:
        """Each group's samples: those counted, those skipped, and those that lack a prediction."""
        return self._groups.columns(_SIZES)

    def value(self, named: NamedFigure) -> float:
        if (present := self.with_own_label(named)) is None:
            return math.nan
        report = self._report
        return compute_figures(report.result, [present], self._confidence, report.flat())[0]

    def of_groups(self, named: NamedFigure, fewest: int) -> GroupValues:
        """Skipped samples cannot hide a group.

        They add to its size for a figure that counts samples. For any other figure, a group that
        has only samples without a prediction is as large as those are many, and undefined.
        """
        groups, is_count = self._groups, named.metric.scope is Scope.SAMPLES
        sizes, skipped, unpredicted = self._sizes
        is_large = (sizes + skipped if is_count else np.where(sizes, sizes, unpredicted)) >= fewest
        numbers, sizes = groups.order[is_large], sizes[is_large]
        if (present := self.with_own_label(named)) is None:
            return GroupValues(np.full(numbers.size, math.nan), groups.stored[numbers], sizes)
        figure = present.figure
        if named.part != "value":
            figure = interval_parts(self._report.result, figure, self._confidence)[named.part]
        (values,) = groups.store.columns([figure], numbers)
        if fewest and not is_count and not sizes.all():  # no errors among none is no pass
            values = np.where(sizes, values, math.nan)
        return GroupValues(values, groups.stored[numbers], sizes)

    def unpredicted_groups(self, fewest: int) -> Array:
        """The keys of the groups that have at least so many truths, and no prediction for any."""
        sizes, _, unpredicted = self._sizes
        is_unpredicted = (sizes == 0) & (unpredicted >= fewest)
        keys: Array = self._groups.stored[self._groups.order[is_unpredicted]]
        return keys


class OfJson(Figures):
    """The figures of a printed report. Nothing in it is trusted, so any of this may raise."""

    def __init__(self, data: Json) -> None:
        self.data, self._groups = data, data.get("groups", [])
        self.group_names = tuple(self._groups[0]["group"]) if self._groups else ()
        self.is_of_arrays = "source" not in data
        self.square_size = tuple(map(float, data.get("square_size", ())))

    @functools.cached_property
    def _flat_groups(self) -> list[Flat]:
        return list(map(flatten, self._groups))

    def value(self, named: NamedFigure) -> float:
        if named.prefix:
            groups = self.of_groups(named, 0)
            if named.prefix in GAPS:
                return gap_among(named, groups.values, groups.sizes, self.group_names, groups.keys)
            return summarise(named.prefix, groups.values, groups.sizes)
        return _printed(named, flatten(self.data)) if self.with_own_label(named) else math.nan

    def of_groups(self, named: NamedFigure, fewest: int) -> GroupValues:
        named = named._replace(prefix=None)
        large = [i for i, group in enumerate(self._groups) if group["n"] >= fewest]
        keys = [tuple(self._groups[i]["group"][name] for name in self.group_names) for i in large]
        return GroupValues(
            np.array([self._of_group(named, self._flat_groups[i]) for i in large]),
            as_keys(keys if len(self.group_names) > 1 else [key for (key,) in keys]),
            np.array([self._groups[i]["n"] for i in large]),
        )

    def _of_group(self, named: NamedFigure, group: Flat) -> float:
        """A group's matrix does not list a class that it lacks, and has only true negatives of."""
        if named.label is None or class_entry(named.label, group.classes):
            return _printed(named, group)
        if not (self.with_own_label(named) and named.metric.bare_name in _OF_A_MATRIX):
            return math.nan
        total = sum(entry["support"] for entry in group.classes)
        lacking = Confusion.from_matrix([[0, 0], [0, total]], rows="true")
        values: Any = named.metric.value(lacking)
        return float(values[0])


def _printed(named: NamedFigure, reported: Flat) -> float:
    if (value := look_up(named, reported)) is None:
        raise KeyError(named.name)
    return value


def group_changes(
    named: NamedFigure, today: Figures, baseline: Figures, fewest: int, fewest_to_miss: int
) -> GroupValues:
    """The change of each group with `fewest` samples or more, however small the baseline's was.

    A group of the baseline with `fewest_to_miss` samples is undefined if it has none today.
    Periods come and go by nature, so those that have passed are left out, and so are the new ones:
    those that had no value, or fewer than `fewest` samples.
    """
    earlier = within_window(baseline.of_groups(named, 0), today)
    expected = earlier.keys[earlier.sizes >= max(fewest_to_miss, 1)]
    current = _with_vanished(today.of_groups(named, fewest), expected, today)
    places = places_of(current.keys, earlier.keys, today.group_names)
    paired = np.append(earlier.values, np.nan)[places]
    notes = {"current": current.values, "baseline": paired, "in_baseline": places >= 0}
    with np.errstate(invalid="ignore"):  # of two infinite figures
        changes = current._replace(values=current.values - paired, notes={**notes, **current.notes})
    had_begun = ~np.isnan(paired) & (np.append(earlier.sizes, 0)[places] >= fewest)
    is_new = np.zeros(paired.size, bool)
    for timeline in timelines(today.group_names, current.keys):
        is_new[timeline.positions] = ~had_begun[timeline.positions]
    return changes.take(~is_new)._replace(new_periods=int(is_new.sum()))


def within_window(earlier: GroupValues, today: Figures) -> GroupValues:
    """A baseline's groups, without the periods that come before today's first.

    Any later period is still expected, so that a lost day is noticed.
    """
    names, is_kept = today.group_names, np.ones(earlier.keys.size, bool)
    if not (of_baseline := timelines(names, earlier.keys)):
        return earlier
    keys = today.group_sizes().keys
    firsts = {timeline.name: timeline.starts.min() for timeline in timelines(names, keys)}
    for timeline in of_baseline:
        is_kept[timeline.positions] = timeline.starts >= firsts.get(timeline.name, timeline.starts)
    return earlier.take(is_kept)


def _with_vanished(current: GroupValues, expected: Array, today: Figures) -> GroupValues:
    """Today's values, and NaN for each of the expected keys that has no sample."""
    counts = today.group_sizes()
    names = today.group_names
    keys, expected = spelled_alike([current.keys, expected], names)
    has_samples = places_of(expected, counts.keys[counts.values > 0], names) >= 0
    vanished = expected[~has_samples & (places_of(expected, keys, names) < 0)]
    if not vanished.size:
        return current
    sizes = np.append(current.sizes, np.zeros(vanished.size, np.int64))
    values = np.append(current.values, np.full(vanished.size, np.nan))
    keys = as_keys(keys.tolist() + vanished.tolist())
    return GroupValues(values, keys, sizes, {"has_samples": sizes > 0})


def places_of(keys: Array, among: Array, names: tuple[str, ...] = ()) -> Array:
    """Where each key is among some others, or -1. The number 7 meets the text "7"."""
    every, (numbers, numbers_among) = united(spelled_alike([keys, among], names))
    places = np.full(every.size, -1)
    places[numbers_among] = np.arange(among.size)
    return places[numbers]
