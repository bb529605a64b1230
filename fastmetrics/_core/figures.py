"""Every figure of a result as plain data, laid out by its metrics."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import collect_warnings, one_warning_for_each_cause
from .._inputs.skipped import Skipped, as_dict
from .._plain import Json, json_ready
from .kind import AnyMetric
from .metric import Confidence, Metric, Scope
from .result import Result, groups_of, kind_of
from .store import Some

SCHEMA = 1


def _skipped(key: str, result: Result) -> object:
    return getattr(result.skipped, key)


def _accounted(key: str, some: Some, label: object) -> Array:
    *reasons, n = some.accounts
    total = sum(reasons, start=np.zeros_like(n))
    columns = dict(zip(("excluded", "true_only", "pred_only", "both"), reasons, strict=True))
    share = total / np.maximum(total + n, 1)
    found: Array = (columns | {"total": total, "share": share})[key]
    return found


COMMON: tuple[Metric[Result], ...] = (
    Metric(
        "n", lambda result: result.n, scope=Scope.SAMPLES, column=lambda some, _: some.accounts[-1]
    ),
    *(
        Metric(
            f"skipped.{key}",
            functools.partial(_skipped, key),
            scope=Scope.SAMPLES,
            column=functools.partial(_accounted, key),
        )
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
    """The same, with intervals if it is said how to make them."""
    data = own_figures(result, extra)
    if confidence is not None:
        data["intervals"] = json_ready(_intervals(result, extra, confidence))
    return data


def group_figures(
    result: Result, numbers: Array, extra: Sequence[AnyMetric], confidence: Confidence | None
) -> list[Json]:
    """Those of some of a result's groups, each with its key and its own warnings."""
    groups, entries = groups_of(result), []
    for number, key in zip(numbers.tolist(), groups.stored[numbers].tolist(), strict=True):
        keys = dict(zip(groups.names, key if len(groups.names) > 1 else [key], strict=True))
        with collect_warnings() as warnings:
            entry = {"group": json_ready(keys)} | all_figures(
                groups.store[number], extra, confidence
            )
        entries.append(entry | ({"warnings": list(warnings)} if warnings else {}))
    return entries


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
