"""The plots of one figure over a result's groups. Importing this imports Matplotlib."""

import math
from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import collect_warnings
from .._inputs.slicings import Timeline
from .._render.plots.by_class import Estimates
from .._render.plots.by_group import Series, Shown, timeline_panel, worst_panel
from .._render.plots.layout import Panel
from .._render.plots.style import COLOURS
from .._render.view import group_name, key_names, printable
from .chosen import title_of
from .group_lists import GroupOrder
from .group_table import has_interval_columns, interval_parts
from .metric import IntervalOptions, figures_of
from .names import NamedFigure, full_name
from .report import job_report, named_key, report_of
from .result import Result, clusters_of, groups_of, is_by_pixel, kind_of

MAX_ROWS = 20
MAX_RESAMPLED = 100
"""The most periods whose intervals are drawn if each takes a bootstrap."""


def group_panels(result: Result, named: NamedFigure) -> dict[str, Panel]:
    """A plot of the worst groups under "", unless all are periods, and one for each timeline."""
    with collect_warnings():  # the plot itself shows what is undefined
        column = _Column(result, named)
        drawn = [line for line in column.order.timelines if len(set(line.series)) <= len(COLOURS)]
        panels = {timeline.name: column.over_time(timeline) for timeline in drawn}
        if column.order.are_periods and len(drawn) == len(column.order.timelines):
            return panels
        return {"": column.worst()} | panels


class _Column:
    """One figure of every group, and how to find its intervals."""

    def __init__(self, result: Result, named: NamedFigure) -> None:
        report = job_report(result)
        self._result, self._figure, self._groups = result, named.figure, groups_of(result)
        self.order = GroupOrder(self._groups, report.min_group_size if report else 1)
        (self._values,) = self._groups.columns([named.figure])
        self._confidence = _confidence(result, named)
        pooled = math.nan if named.metric.is_count else float(figures_of(result, [named.figure])[0])
        title = title_of(result, full_name(named, kind_of(result).classes(result)), named)
        level = (self._confidence or IntervalOptions()).level
        self._shown = Shown(printable(title), pooled, level)

    def worst(self) -> Panel:
        groups, values = self._groups, self._values
        positions = self.order.worst(values, self._figure.metric.lower_is_better, MAX_ROWS)
        positions = positions[np.isfinite(values[positions])]
        keys = [named_key(groups.names, groups.stored.item(n)) for n in groups.order[positions]]
        heading = "by group"
        if self.order.large.size > MAX_ROWS:
            heading = f"in the worst {positions.size} of {self.order.large.size:,} groups"
        names, estimates = list(map(group_name, keys)), self._estimates(positions)
        return worst_panel(self._shown, heading, key_names(groups.names), names, estimates)

    def over_time(self, timeline: Timeline) -> Panel:
        estimates = self._estimates(timeline.positions)
        by_series: dict[tuple[Hashable, ...], list[int]] = defaultdict(list)
        for i in timeline.starts.argsort(kind="stable").tolist():
            by_series[timeline.series[i]].append(i)
        lines = [
            Series(
                group_name({str(i): part for i, part in enumerate(key)}),
                timeline.starts[points],
                Estimates(*(column[points] for column in estimates)),
            )
            for key, points in by_series.items()
        ]
        axis = "Start of the period" + " (UTC)" * timeline.in_utc
        return timeline_panel(self._shown, printable(timeline.name), axis, lines)

    def _estimates(self, positions: Array) -> Estimates:
        values, confidence = self._values[positions].astype(np.float64), self._confidence
        metric = self._figure.metric
        if confidence is None or not (
            positions.size <= MAX_RESAMPLED
            or has_interval_columns(self._result, metric, confidence)
        ):
            return Estimates(values, *np.full((2, positions.size), np.nan))
        parts = interval_parts(self._result, self._figure, confidence)
        ends = self._groups.store.columns(
            [parts["low"], parts["high"]], self._groups.order[positions]
        )
        return Estimates(values, *ends)


def _confidence(result: Result, named: NamedFigure) -> IntervalOptions | None:
    """How a figure's intervals are made: as its job did, or else by a formula or its clusters."""
    kind, metric, report = kind_of(result), named.metric, job_report(result)
    if metric.is_estimate:
        return IntervalOptions(report_of(result).figures["level"])
    if not kind.can_bootstrap(metric):
        return None
    if report and (report.confidence or report.source):
        return report.confidence
    is_simple = metric.formula and not (is_by_pixel(result) or kind.is_weighted(result))
    return IntervalOptions() if is_simple or clusters_of(result) is not None else None
