"""Every figure of a result as plain data, laid out by its metrics."""

import functools
from collections.abc import Sequence
from typing import Any

from .._errors import collect_warnings, one_warning_for_each_cause
from .._inputs.skipped import Skipped, as_dict
from .._plain import Json, json_ready
from .kind import AnyMetric
from .metric import Confidence, Metric, Scope
from .result import Result, groups_of, kind_of

SCHEMA = 1


def _skipped(key: str, result: Result) -> object:
    return getattr(result.skipped, key)


COMMON: tuple[Metric[Result], ...] = (
    Metric("n", lambda result: result.n, scope=Scope.SAMPLES),
    *(
        Metric(f"skipped.{key}", functools.partial(_skipped, key), scope=Scope.SAMPLES)
        for key in as_dict(Skipped())
    ),
)
"""The metrics of every kind."""


def own_figures(result: Result, extra: Sequence[AnyMetric] = ()) -> Json:
    """The figures of a result's kind, and any extra ones, without its groups."""
    kind = kind_of(result)
    metrics = *COMMON, *kind.metrics, *extra
    data: Json = {"schema": SCHEMA, "kind": kind.name}
    with one_warning_for_each_cause():
        for scope in Scope:
            for metric in metrics:
                if metric.scope is scope:
                    _place(metric, result, data)
            if scope is Scope.SAMPLES:
                data |= kind.head(result)
    plain: Json = json_ready(data)
    return plain


def _place(metric: AnyMetric, result: Result, data: Json) -> None:
    value: Any = metric.value(result)
    if metric.scope is Scope.CLASS:
        if "classes" not in data:
            data["classes"] = kind_of(result).classes(result)
        for entry, own in zip(data["classes"], value, strict=True):
            entry[metric.name] = own
        return
    *parents, name = _path(metric)
    for parent in parents:
        data = data.setdefault(parent, {})
    data[name] = value


def _path(metric: AnyMetric) -> list[str]:
    return [*filter(None, [metric.scope.value]), *metric.name.split(".")]


def find(metric: AnyMetric, data: Json, position: int | None) -> Any:
    """A figure as it stands in the data. `position` is that of its class, if it has one."""
    if position is not None:
        return data["classes"][position][metric.name]
    return functools.reduce(dict.__getitem__, _path(metric), data)


def all_figures(result: Result, extra: Sequence[AnyMetric], confidence: Confidence | None) -> Json:
    """A result's figures and its groups', with intervals if it is said how to make them."""
    data, groups = own_figures(result, extra), groups_of(result)
    if columns := groups.columns:
        data["groups"] = []
        for key, part in groups.items():
            keys = dict(zip(columns, key if len(columns) > 1 else [key], strict=True))
            with collect_warnings() as warnings:  # they concern this group alone
                entry = {"group": json_ready(keys)} | all_figures(part, extra, confidence)
            data["groups"].append(entry | ({"warnings": list(warnings)} if warnings else {}))
    if confidence is not None:
        data["intervals"] = json_ready(_intervals(result, extra, confidence))
    return data


def _intervals(result: Result, extra: Sequence[AnyMetric], confidence: Confidence) -> Json:
    kind = kind_of(result)
    found: Json = {"level": confidence["level"]}
    classes = [{"label": entry["label"]} for entry in kind.classes(result)]
    for metric in *kind.metrics, *extra:
        if metric.interval is None or not metric.lists_interval:
            continue
        if metric.scope is not Scope.CLASS:
            found[metric.name] = metric.interval(result, None, confidence)
            continue
        for entry in classes:
            entry[metric.name] = metric.interval(result, entry["label"], confidence)
    by_class = any(metric.scope is Scope.CLASS for metric in kind.metrics)
    return found | ({"classes": classes} if by_class else {})
