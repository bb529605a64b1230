"""All that is said about a result. Gates, text, JSON and pages are read off it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import collect_warnings
from .._inputs.source import GroupMap
from .._plain import Json, json_ready
from .._render.flat import Flat, flatten
from .._render.view import Rows, Section, printable
from .across_groups import SIZE, across_groups
from .chosen import Chosen, added_metrics, by_name, group_columns, leading_figure, title_of
from .figures import all_figures, reported_figure
from .group_lists import GroupOrder
from .kind import AnyMetric, Extras
from .metric import Figure, IntervalOptions, Scope
from .names import figure_of, form_of, metrics_of, parse_figure
from .result import Result, bare_groups_of, groups_of, is_by_pixel, kind_of, square_size_of, twin_of

R = TypeVar("R", bound=Result)

_NOTHING_MORE: Extras[Result] = Extras()
_NOTHING_CHOSEN = Chosen()
_USUAL_INTERVALS = IntervalOptions()
MAX_SHOWN_GROUPS = 50


def named_key(names: tuple[str, ...], key: Any) -> Json:
    """A group's key, with each of its parts under the name of what that is a value of."""
    return dict(zip(names, key if len(names) > 1 else [key], strict=True))


def _group_figures(
    result: Result,
    numbers: Array,
    extra: Sequence[AnyMetric],
    confidence: IntervalOptions | None,
    *,
    brief: bool,
) -> list[Json]:
    """The JSON of some of a result's groups, each with its key and its own warnings."""
    groups, entries = groups_of(result), []
    for number, key in zip(numbers.tolist(), groups.stored[numbers].tolist(), strict=True):
        group, entry = groups.store[number], {"group": json_ready(named_key(groups.names, key))}
        with collect_warnings() as warnings:
            entry |= all_figures(group, extra, confidence)
        if not brief:
            entry |= kind_of(group).bulk(group, brief)
        entries.append(entry | ({"warnings": list(warnings)} if warnings else {}))
    return entries


@dataclass(frozen=True)
class GroupReport:
    """Groups may be millions, so all but the worst get their figures only if JSON is asked for."""

    across: Json
    lists: list[Json]
    """The groups that are shown: the worst, and the periods of each timeline."""
    columns: Mapping[str, str]
    """The heading of each figure that a list of groups shows. The first sorts them."""
    extra_forms: Sequence[str]
    """The extra metrics go by their names, since functions do not pickle."""
    confidence: IntervalOptions | None
    in_a_file: bool = False
    """Whether the groups go to a file of their own. The JSON then does not list them."""

    @classmethod
    def of(
        cls,
        result: Result,
        extra: Sequence[AnyMetric],
        confidence: IntervalOptions | None,
        chosen: Chosen,
    ) -> "GroupReport":
        """The report of a result's groups. The first column says which are the worst."""
        groups, kind = groups_of(result), kind_of(result)
        shown = group_columns(result, extra, chosen)
        extra = added_metrics(kind, extra, shown.values())
        overall = {m.name: Figure(m) for m in (*kind.metrics, *extra) if m.scope is Scope.OVERALL}
        wanted = overall | {name: named.figure for name, named in shown.items()}
        sizes, *values = groups.columns([SIZE, *wanted.values()])
        columns, first = dict(zip(wanted, values, strict=True)), next(iter(shown))
        order = GroupOrder(groups, chosen.min_group_size)
        lists = order.lists(columns[first], shown[first].metric.lower_is_better, MAX_SHOWN_GROUPS)
        positions = np.unique(np.concatenate([listed.positions for listed in lists]))
        figures = _group_figures(result, groups.order[positions], extra, confidence, brief=True)
        entries = dict(zip(positions.tolist(), figures, strict=True))
        for position, entry in entries.items():
            reported = flatten(entry)
            entry["columns"] = {
                name: reported_figure(named, reported) or json_ready(columns[name].item(position))
                for name, named in shown.items()
            }
        across = json_ready(across_groups(sizes, columns, len(groups.slicings)))
        titles = {name: title_of(result, name, named) for name, named in shown.items()}
        lists_json = [listed.to_dict(entries) for listed in lists]
        return cls(across, lists_json, titles, list(map(form_of, extra)), confidence)

    def extra(self, result: Result) -> list[AnyMetric]:
        """The metrics that each group reports beside those of its kind."""
        return [parse_figure(form, metrics_of(result)).metric for form in self.extra_forms]

    def to_dict(self, result: Result, *, brief: bool) -> Json:
        """The keys that groups add to a result's."""
        groups = groups_of(result)
        data: Json = {"across_groups": self.across}
        if brief:
            shown = {
                "columns": self.columns,
                "group_names": groups.names,
                "group_lists": self.lists,
            }
            return data | shown if groups else data
        if self.in_a_file:
            return data
        extra = self.extra(result)
        figures = _group_figures(result, groups.order, extra, self.confidence, brief=False)
        if square_size := square_size_of(result):
            data["square_size"] = list(square_size)
        return {"groups": figures} | data


@dataclass(frozen=True)
class Report:
    """A result and its figures, which are computed at once, so that it outlives a cluster."""

    result: Result
    figures: Json
    """The JSON of the pooled result."""
    titles: Mapping[str, str]
    """Of the metrics that have one."""
    plots: tuple[str, ...]
    """The plots that go into a file."""
    groups: "GroupReport | None" = None
    confidence: IntervalOptions | None = None
    """How its intervals were made, if it has any."""
    source: Json | None = None
    challengers: Sequence["Report"] = ()
    comparison: Json | None = None
    """Of a challenger: its test against the first prediction."""
    companion: "Report | None" = None
    """Of a second result, of another kind, that is shown after this one."""
    verdicts: Sequence[Json] = ()
    warnings: Sequence[str] = ()
    rows: Rows = "true"
    """How its matrices are printed and drawn. The JSON always has the truth in rows."""
    interval_options: IntervalOptions = _USUAL_INTERVALS
    """The job's level and method, for any interval that is asked of its result later."""
    min_group_size: int = 1
    group_map: GroupMap | None = None
    title: str | None = None
    """Its heading, in place of its kind's."""
    by_tile: Result | None = None
    """Of two folders of masks: the result with a group for each pair, which the page shows."""

    @classmethod
    def of(
        cls,
        result: Result,
        extras: Extras[Result] = _NOTHING_MORE,
        confidence: IntervalOptions | None = None,
        chosen: Chosen = _NOTHING_CHOSEN,
    ) -> "Report":
        """The report of a result, with intervals if it is said how to make them."""
        kind = kind_of(result)
        extra = added_metrics(kind, extras.metrics, [*chosen.leading, *chosen.of_rules])
        figures = all_figures(result, extra, confidence)
        titles = {m.name: m.title for m in (*kind.metrics, *extra) if m.title}
        is_grouped = bool(groups_of(result).names)
        groups = GroupReport.of(result, extras.metrics, confidence, chosen) if is_grouped else None
        if leading := by_name(result, chosen.leading):
            reported = flatten(figures | ({"across_groups": groups.across} if groups else {}))
            figures["metrics"] = {
                name: leading_figure(result, named, reported, confidence)
                for name, named in leading.items()
            }
        figures |= json_ready(extras.sections(result))
        plots, fewest = kind.main_plots + extras.plots, chosen.min_group_size
        return cls(result, figures, titles, plots, groups, confidence, min_group_size=fewest)

    def images(self, names: Iterable[str], fewest: int = 0) -> dict[str, Array]:
        """Some figures of the squares of `group_map`. Those of under `fewest` samples are NaN."""
        assert self.group_map is not None
        groups = bare_groups_of(self.result)
        squares = groups.rollup(range(len(groups.names))[-2:])  # zones may share a square
        figures = {name: figure_of(self.result, name) for name in names}
        sizes, *columns = squares.columns([SIZE, *figures.values()])
        is_shown = sizes >= fewest
        keys = squares.stored[squares.order[is_shown]]
        pairs = zip(figures, columns, strict=True)
        return {name: self.group_map.image(keys, column[is_shown]) for name, column in pairs}

    @property
    def is_of_map(self) -> bool:
        """Whether it has the words of maps: rasters, their saved results and typed matrices do."""
        if kind_of(self.result).view.is_of_maps:
            return True
        if self.source is None:
            return False
        return is_by_pixel(self.result) or not {"alignment", "matrix"}.isdisjoint(self.source)

    @property
    def is_of_masks(self) -> bool:
        """Whether it is of the classes in two folders of tiles."""
        return kind_of(self.result).view.leads_masks(self.source)

    def flat(self) -> Flat:
        """The figures that the report holds already. A comparison's go by their own names."""
        across = {"across_groups": self.groups.across} if self.groups else {}
        overall, classes = flatten(self.figures | across)
        return Flat(overall | (self.comparison or {}), classes)

    def to_dict(self, *, brief: bool = False) -> Json:
        """The JSON. It shares its parts with the report, so it must not be changed.

        If `brief`, it has only the worst groups, and says how many are left out.
        """
        of_groups = self.groups.to_dict(self.result, brief=brief) if self.groups else {}
        is_weighted = kind_of(self.result).is_weighted(self.result)
        added: Json = {
            "source": self.source,
            "weighted": is_weighted and "weight" not in (self.source or ()),
            "challengers": [report.to_dict(brief=brief) for report in self.challengers],
            "comparison": self.comparison,
        }
        if self.companion is not None:
            added[kind_of(self.companion.result).name] = self.companion.to_dict()
        added |= {"requirements": list(self.verdicts), "warnings": list(self.warnings)}
        figures = self.figures | kind_of(self.result).bulk(self.result, brief)
        return figures | of_groups | {key: value for key, value in added.items() if value}

    def with_companion(self) -> list["Report"]:
        """This report, and its companion if it has one."""
        return [self, *filter(None, [self.companion])]

    def sections(self, *, brief: bool = True) -> list[Section]:
        """What is printed."""
        shown = self.rows, self.interval_options.level, self.is_of_map
        first, *others = (
            Section(kind_of(report.result).view, report.titles, report.to_dict(brief=brief), *shown)
            for report in self.with_companion()
        )
        if self.is_of_masks:
            first = first._replace(titles={**first.titles, **first.view.mask_figures})
        if self.title is not None:
            first = first._replace(view=replace(first.view, heading=printable(self.title)))
        return [first, *others]


def job_report(result: Result) -> Report | None:
    """The report of the job behind a result, if there was one."""
    report: Report | None = result._report
    return report


def report_of(result: Result) -> Report:
    """The report of a result's job, or else one of its own figures, made without warnings."""
    with collect_warnings():
        return job_report(result) or Report.of(result)


def with_report(result: R, report: Report) -> R:
    """A copy of a result that a report describes."""
    twin = twin_of(result)
    twin._report = report
    return twin
