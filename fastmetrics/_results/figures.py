"""The figures of a result: all of them as plain data, or those that are asked for by name."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .._errors import MissingExtraError, one_warning_for_each_cause
from .._plain import Json, json_ready
from .._render.flat import Flat, as_number, flatten, parts_of
from .across_groups import mean_over_groups
from .gaps import gap_over_groups
from .intervals import all_estimates, describe_intervals, listed_metrics, named_estimates
from .kind import COMMON, AnyMetric
from .metric import IntervalOptions, Scope, figures_of
from .names import GAPS, NamedFigure, class_entry, class_texts
from .result import Result, kind_of

if TYPE_CHECKING:
    import pandas as pd

SCHEMA = 1


def all_figures(
    result: Result, extra: Sequence[AnyMetric] = (), confidence: IntervalOptions | None = None
) -> Json:
    """The JSON of a kind's figures and any extra ones, without groups.

    It has intervals if `confidence` says how to make them.
    """
    kind = kind_of(result)
    result, metrics = kind.as_reported(result), (*COMMON, *kind.metrics, *extra)
    data: Json = {"schema": SCHEMA, "kind": kind.name}
    with one_warning_for_each_cause():
        for scope in Scope:
            for metric in metrics:
                if metric.scope is scope:
                    _place(metric, result, data)
            if scope is Scope.SAMPLES:
                data |= kind.head(result)
    if confidence is not None:
        data["intervals"] = _intervals(result, extra, confidence)
    plain: Json = json_ready(data)
    return plain


def _place(metric: AnyMetric, result: Result, data: Json) -> None:
    value: Any = metric.value(result)
    if metric.scope is not Scope.CLASS:
        _put(data, metric.scope.value, metric.name, value)
        return
    if "classes" not in data:
        data["classes"] = kind_of(result).classes(result)
    for entry, of_class in zip(data["classes"], value, strict=True):
        entry[metric.name] = of_class


def _put(data: Json, section: str | None, name: str, value: object) -> None:
    bare, bracket, arguments = name.partition("(")
    *parents, key = bare.split(".")
    for parent in filter(None, [section, *parents]):
        data = data.setdefault(parent, {})
    data[key + bracket + arguments] = value


def _intervals(result: Result, extra: Sequence[AnyMetric], confidence: IntervalOptions) -> Json:
    kind = kind_of(result)
    classes = {entry["label"]: {"label": entry["label"]} for entry in kind.classes(result)}
    metrics = listed_metrics(result, [*kind.metrics, *extra], confidence)
    intervals = describe_intervals(result, metrics, confidence)
    for (metric, label), estimate in all_estimates(metrics, confidence, result).items():
        section = metric.scope.value if metric.scope is Scope.AVERAGE else None
        _put(intervals if label is None else classes[label], section, metric.name, estimate)
    if any(metric.scope is Scope.CLASS for metric in kind.metrics):
        intervals["classes"] = list(classes.values())
    return intervals


def compute_figures(
    result: Result, figures: Sequence[NamedFigure], confidence: IntervalOptions, reported: Flat
) -> list[float]:
    """The value of each figure. Those that are `reported` already are not computed again."""
    values: dict[NamedFigure, float] = {}
    for named in figures:
        if (value := look_up(named, reported)) is not None:
            values[named] = value
        elif named.prefix and named.part == "value":
            summarise = gap_over_groups if named.prefix in GAPS else mean_over_groups
            values[named] = summarise(result, named)
    plain = [named for named in figures if named not in values and named.part == "value"]
    parts = [named for named in figures if named not in values and named.part != "value"]
    with one_warning_for_each_cause():
        values |= zip(plain, figures_of(result, [named.figure for named in plain]), strict=True)
        for named, estimate in zip(parts, named_estimates(result, parts, confidence), strict=True):
            values[named] = getattr(estimate, named.part)
    return [as_number(json_ready(values[named])) for named in figures]


def look_up(named: NamedFigure, reported: Flat) -> float | None:
    """A figure's value, or None if it is not among those reported."""
    figures = _reported_beside(named, reported)
    if named.name not in figures or named.prefix in GAPS:  # which depend on the size of groups
        return None
    parts = parts_of(figures[named.name])
    return as_number(parts[named.part]) if named.part in parts else None


def reported_figure(named: NamedFigure, reported: Flat) -> Json | float | None:
    """A figure as it is reported, with any interval, or None."""
    return _reported_beside(named, reported).get(named.name)


def _reported_beside(named: NamedFigure, reported: Flat) -> Json:
    if named.label is None:
        return reported.overall
    return class_entry(named.label, reported.classes) or {}


def numbers_by_name(result: Result, data: Json) -> dict[str, float]:
    """Every figure of a result's JSON that is one number, under the name that a rule gives it."""
    flat = flatten(data | {"intervals": {}}).overall
    names = [m.name for m in (*kind_of(result).metrics, *COMMON) if m.scope is not Scope.CLASS]
    # "overall" also holds what a job's options added, such as a weighted kappa.
    names = [*data.get("metrics", ()), *data.get("overall", ()), *names]
    overall = {name: flat[name] for name in names}
    classes = data.get("classes", [])
    texts = class_texts(classes)
    by_class = {
        f"{name}/{text}": entry[name]
        for name in _class_metrics(result)
        for text, entry in zip(texts, classes, strict=True)
    }
    return _numbers(overall | by_class)


def as_frame(result: Result, data: Json) -> "pd.DataFrame":
    """A row for each class, or a single row if the result has no figures by class."""
    try:
        import pandas as pd
    except ImportError:
        raise MissingExtraError("A data frame needs pandas: run pip install pandas.") from None
    if not (names := _class_metrics(result)):
        return pd.DataFrame([numbers_by_name(result, data)])
    classes = data["classes"]
    rows = [_numbers({name: entry[name] for name in names}) for entry in classes]
    index = pd.Index([entry["label"] for entry in classes], name="label")
    frame = pd.DataFrame(rows, index, None if rows else names)
    if any("name" in entry for entry in classes):
        frame.insert(0, "name", [entry.get("name") for entry in classes])
    return frame


def _class_metrics(result: Result) -> list[str]:
    return [metric.name for metric in kind_of(result).metrics if metric.scope is Scope.CLASS]


def _numbers(figures: Json) -> dict[str, float]:
    """Figures of the JSON as numbers again. An estimate gives one for each of its parts."""
    return {
        name if part == "value" else f"{name}.{part}": as_number(number)
        for name, figure in figures.items()
        for part, number in parts_of(figure).items()
    }
