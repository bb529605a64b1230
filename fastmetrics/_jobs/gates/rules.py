"""Rules such as "each.recall[water]>=0.9" that a result must pass: parsed, never evaluated."""

import operator
import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from fastmetrics_kernels.jit import Array

from ..._errors import InputError, listing, quoted, warn
from ..._estimate import Comparison
from ..._inputs.labels import Label, as_values, as_word
from ..._plain import Json, json_ready
from ..._results.across_groups import summarise
from ..._results.intervals import refuse_without_interval
from ..._results.kind import AnyKind, AnyMetric
from ..._results.metric import IntervalOptions, Metric, Scope
from ..._results.names import PATTERN, PREFIXES, NamedFigure, form_of, parse_figure, with_class
from ..._results.report import MAX_SHOWN_GROUPS, Report, named_key
from .readings import Figures, GroupValues, OfReport, group_changes, places_of, within_window

_COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_SUMMARY = "|".join(PREFIXES)
_RULE = re.compile(
    r"\s*(?:challenger\[(?P<challenger>.+?)\]\.)?"
    rf"(?P<prefixes>(?:(?:each|change|{_SUMMARY})\.)*)(?P<figure>{PATTERN})"
    r"\s*(?P<comparison>[<>=]=|[<>])\s*(?P<limit>[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)\s*",
    re.ASCII | re.IGNORECASE,
)
_MEANINGFUL = re.compile(
    rf"((each|mean|weighted_mean)\.)?(change\.)?|(change\.)?({_SUMMARY})\.", re.I
)
_MEANS_OF_CLASSES = "balanced_accuracy", "hand_till", "auc"
_OF_CHALLENGERS: tuple[AnyMetric, ...] = tuple(
    Metric(name, operator.attrgetter(name), is_estimate=name == "difference")
    for name in Comparison._fields
)
"""The figures of a challenger's test against the first prediction."""
MAX_RULE = 500
ROUNDING = 1e-13
"""A value that a prefix computes is at its limit if it is this near: 0.89 - 0.9 is not -0.01."""


class Gate(NamedTuple):
    """One rule."""

    rule: str
    challenger: str | None
    figure: NamedFigure
    is_of_each: bool
    """Whether every group must pass."""
    change: Literal["of_figure", "of_groups"] | None
    """What the baseline's is taken from: the whole figure, or each group's before any mean."""
    comparison: str
    limit: float

    @property
    def reads_groups(self) -> bool:
        """Whether the rule is about the groups, and not the pooled result."""
        return self.is_of_each or self.figure.prefix is not None

    def figure_in(self, report: Report) -> NamedFigure:
        """The figure, with its class found by label or name. An absent class stays as typed."""
        return with_class(self.figure, report.figures.get("classes", []), "require") or self.figure

    def check(
        self,
        report: Report,
        confidence: IntervalOptions,
        baseline: Figures | None = None,
        min_group_size: int = 1,
    ) -> Json:
        """The rule, the value that a report has for it, and whether that passes."""
        named, today = self.figure_in(report), OfReport(report, confidence)
        named = named._replace(min_group_size=min_group_size)
        baseline = baseline if self.change else None
        fewest = min_group_size if self.is_of_each else 0
        if baseline and self.change == "of_groups":
            groups = group_changes(named, today, baseline, fewest, min_group_size)
            if named.prefix:
                outcome = self._of_value(summarise(named.prefix, groups.values, groups.sizes))
            else:
                outcome = self._of_each(groups, today.group_names, fewest)
        elif self.is_of_each:
            outcome = self._of_each(today.of_groups(named, fewest), today.group_names, fewest)
        elif baseline:
            current, earlier = today.value(named), baseline.value(named)
            outcome = self._of_value(current - earlier) | {"current": current, "baseline": earlier}
        else:
            outcome = self._of_value(today.value(named))
        verdict: Json = json_ready({"rule": self.rule} | outcome)
        if lacking := _missing_data(named, today, baseline, max(min_group_size, 1)):
            verdict |= {"passed": False, "missing_data": lacking}
        return verdict

    def _rounded(self, values: Array) -> Array:
        if not (self.reads_groups or self.change) or values.dtype.kind != "f":
            return values
        return np.where(np.isclose(values, self.limit, ROUNDING, ROUNDING), self.limit, values)

    def _of_value(self, value: float) -> Json:
        value = self._rounded(np.array([value])).item()
        return {"value": value, "passed": _COMPARISONS[self.comparison](value, self.limit)}

    def _of_each(self, groups: GroupValues, names: tuple[str, ...], fewest: int) -> Json:
        """The value of a rule on groups is the worst, and an undefined one is the worst of all."""
        values, limit = self._rounded(groups.values), self.limit
        has_groups = bool(values.size or groups.new_periods)
        if not has_groups:
            warn(f"No group has {fewest:,} samples or more, so an each. rule fails.")

        def failure(i: int) -> Json:
            notes = {key: note.item(i) for key, note in groups.notes.items()}
            return {"group": named_key(names, groups.keys.item(i)), "value": values.item(i)} | notes

        failed = np.flatnonzero(~_COMPARISONS[self.comparison](values, limit))
        margins = {">": values, "<": -values, "=": -abs(values - limit)}[self.comparison[0]]
        margins = np.where(np.isnan(margins), -np.inf, margins)
        worst = failed[margins[failed].argsort(kind="stable")[:MAX_SHOWN_GROUPS]]
        return {
            "value": values.item(margins.argmin()) if values.size else None,
            "passed": has_groups and failed.size == 0,
            "groups_checked": values.size,
            "groups_failed": failed.size,
            "failures": list(map(failure, worst.tolist())),
        } | ({"new_periods": groups.new_periods} if groups.new_periods else {})


def _missing_data(
    named: NamedFigure, today: OfReport, baseline: Figures | None, fewest: int
) -> str | None:
    """What a rule lacks, in words. A mean would gain from losing its worst group or class."""
    if not today.data["n"]:
        return "no sample was counted"
    if named.prefix:
        if baseline and (keys := _lost_groups(named, today, baseline, fewest)):
            return f"these groups have the figure only in the baseline: {listing(keys)}"
        is_count = named.metric.scope is Scope.SAMPLES
        if not is_count and (keys := today.unpredicted_groups(fewest).tolist()):
            return f"these groups have no prediction: {listing(keys)}"
    if baseline and (labels := _lost_classes(named, today.data, baseline.data)):
        return f"these classes have samples only in the baseline: {listing(labels)}"
    return None


def _lost_groups(
    named: NamedFigure, today: Figures, baseline: Figures, fewest: int
) -> list[object]:
    """The groups that had enough samples and a value, and now have no sample or no value."""
    now, then = today.of_groups(named, 1), within_window(baseline.of_groups(named, 0), today)
    earlier = then.keys[(then.sizes >= fewest) & ~np.isnan(then.values)]
    places = places_of(earlier, now.keys[~np.isnan(now.values)], today.group_names)
    keys: list[object] = earlier[places < 0].tolist()
    return keys


def _lost_classes(named: NamedFigure, today: Json, baseline: Json) -> list[Label]:
    """The classes that a figure is of, or gives equal weight, and that only the baseline has."""
    name, labels = named.metric.bare_name, _true_classes(today)
    kept = {*labels, *map(as_word, labels)}
    lost = [label for label in _true_classes(baseline) if not {label, as_word(label)} & kept]
    if named.label is not None:
        return [label for label in lost if as_word(label) == as_word(named.label)]
    return lost if name.startswith("macro.") or name in _MEANS_OF_CLASSES else []


def _true_classes(data: Json) -> list[Label]:
    entries = data.get("classes", ())
    return [entry["label"] for entry in entries if entry.get("support", entry.get("positives"))]


def parse_gates(
    given: object,
    kind: AnyKind,
    known: Sequence[AnyMetric],
    has_interval: Callable[[AnyMetric], bool],
) -> list[Gate]:
    """The rules, on the metrics of a kind, of which some will have intervals."""
    gates = [_parsed(str(rule), kind, known) for rule in as_values(given)]
    for gate in gates:
        if gate.figure.part != "value":
            _check_interval(gate, kind, list(filter(has_interval, [*known, gate.figure.metric])))
    return gates


def _parsed(rule: str, kind: AnyKind, known: Sequence[AnyMetric]) -> Gate:
    if len(rule) > MAX_RULE or not (match := _RULE.fullmatch(rule)):
        raise InputError(
            f"`require` is {quoted(rule)}; write a metric, one of >= > <= < ==, and a number, "
            'in quotes, as in "auc>=0.8", "recall[water]>=0.9" or "challenger[new].auc>0.8".'
        )
    if not _MEANINGFUL.fullmatch(match["prefixes"]):
        raise InputError(
            f"`require` is {quoted(rule)}; write at most one of each., mean. and weighted_mean., "
            'and then at most one change., as in "each.change.auc>=-0.01". A gap. or a '
            'ratio. comes last, as in "change.gap.auc<=0.01".'
        )
    challenger, prefixes = match["challenger"], match["prefixes"].lower().split(".")[:-1]
    known = [*known, *_OF_CHALLENGERS] if challenger and not prefixes else known
    named = parse_figure(
        match["figure"], known, argument="require", kind=kind.name, elsewhere=kind.elsewhere
    )
    named = named._replace(prefix=next((word for word in prefixes if word in PREFIXES), None))
    change: Literal["of_figure", "of_groups"] | None = None
    if "change" in prefixes:
        change = "of_figure" if prefixes[0] == "change" else "of_groups"
    limit = float(match["limit"])
    return Gate(rule, challenger, named, "each" in prefixes, change, match["comparison"], limit)


def _check_interval(gate: Gate, kind: AnyKind, estimated: Sequence[AnyMetric]) -> None:
    metric = gate.figure.metric
    if gate.change:  # the change in an end would pass for an end of the change's interval
        raise InputError(
            f"`require` is {quoted(gate.rule)}, but a change has no interval. Leave out "
            f".{gate.figure.part}."
        )
    if gate.figure.prefix:  # its interval rests on the groups alone, so it needs no option
        refuse_without_interval(gate.figure, kind)
    elif metric in _OF_CHALLENGERS and not metric.is_estimate:
        raise InputError(
            f"`require` asks for the interval of {metric.name}. Of a comparison, only the "
            "difference has one."
        )
    elif metric not in estimated:
        remedy = "Add `intervals`" if metric.formula else "Add `bootstrap=1000`"
        if not kind.can_bootstrap(metric):
            forms = sorted(map(form_of, estimated))
            remedy = f"Only these have one: {listing(forms, 20) or 'none'}"
        raise InputError(f"`require` asks for the interval of {metric.name}. {remedy}.")
