"""The figures that a job asks its report to show, by `metric` or by a rule."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from .._errors import collect_warnings
from .._inputs.labels import as_values
from .._plain import Json, json_ready
from .._render.flat import Flat
from .figures import compute_figures, reported_figure
from .intervals import named_estimates
from .kind import COMMON, AnyKind, AnyMetric
from .metric import IntervalOptions, Scope
from .names import NamedFigure, full_name, parse_figure, refuse_part, with_class
from .result import Result, bare_groups_of, is_by_pixel, kind_of


class Chosen(NamedTuple):
    """Figures whose classes are as they were typed."""

    leading: Sequence[NamedFigure] = ()
    """These lead the report, and are the columns of its groups."""
    of_rules: Sequence[NamedFigure] = ()
    of_group_rules: Sequence[NamedFigure] = ()
    min_group_size: int = 1


def parse_leading(given: object, kind: AnyKind, min_group_size: int) -> list[NamedFigure]:
    """The figures of a job's `metric`, each once."""
    metrics = *kind.metrics, *kind.on_request, *COMMON
    figures = [
        parse_figure(name, metrics, argument="metric", kind=kind.name, elsewhere=kind.elsewhere)
        for name in as_values(given)
    ]
    for named in figures:
        refuse_part(named, "metric")
    return [named._replace(min_group_size=min_group_size) for named in dict.fromkeys(figures)]


def added_metrics(
    kind: AnyKind, extra: Sequence[AnyMetric], figures: Iterable[NamedFigure]
) -> list[AnyMetric]:
    """Some extra metrics, and then those that a report needs besides to hold some figures."""
    metrics = dict.fromkeys([*extra, *(named.metric for named in figures)])
    return [metric for metric in metrics if metric not in (*kind.metrics, *COMMON)]


def by_name(result: Result, figures: Sequence[NamedFigure]) -> dict[str, NamedFigure | None]:
    """Each figure under its full name, with its class found. It is None if its class is absent."""
    has_classes = any(named.label is not None for named in figures)
    classes = kind_of(result).classes(result) if has_classes else []
    present = [with_class(named, classes, "metric") for named in figures]
    return {
        full_name(known or named, classes if known else []): known
        for named, known in zip(figures, present, strict=True)
    }


def group_columns(
    result: Result, extra: Sequence[AnyMetric], chosen: Chosen
) -> dict[str, NamedFigure]:
    """The figures that a list of groups shows: the leading or the usual ones, and the rules'."""

    def of_each(figures: Sequence[NamedFigure]) -> dict[str, NamedFigure]:
        with collect_warnings():  # the figure of all samples, or the rule, has warned
            known = by_name(result, [NamedFigure(named.metric, named.label) for named in figures])
        return {name: named for name, named in known.items() if named}

    kind = kind_of(result)
    titled = (m for m in (*kind.metrics, *extra) if m.title and m.scope is Scope.OVERALL)
    usual = [NamedFigure(m) for m in titled if m.name in (kind.view.group_figures or [m.name])]
    of_masks = _mask_titles(result)
    usual[:0] = [NamedFigure(m) for name in of_masks for m in kind.metrics if m.name == name]
    columns = of_each(chosen.leading) or of_each(usual) | _error_rates(result)
    return columns | of_each(chosen.of_group_rules)


def _error_rates(result: Result) -> dict[str, NamedFigure]:
    """With two classes, groups of one accuracy may differ in which way they err.

    Words do not say which class is the positive one, so each gets its false positive rate.
    """
    kind = kind_of(result)
    metrics = {metric.name: metric for metric in kind.metrics if metric.scope is Scope.CLASS}
    if "false_positive_rate" not in metrics or is_by_pixel(result):
        return {}
    if len(classes := kind.classes(result)) != 2:
        return {}
    first, second = (entry["label"] for entry in classes)
    if isinstance(first, str) and first != f"not {second}":
        rates = [("false_positive_rate", first), ("false_positive_rate", second)]
    else:
        rates = [("recall", second), ("false_positive_rate", second)]
    figures = [NamedFigure(metrics[name], label) for name, label in rates]
    return {full_name(named, classes): named for named in figures}


def _mask_titles(result: Result) -> Mapping[str, str]:
    """The figures that lead a list of groups, if these are pairs of tiles."""
    are_tiles = is_by_pixel(result) and bare_groups_of(result).names == ("tile",)
    return kind_of(result).view.mask_figures if are_tiles else {}


def title_of(result: Result, name: str, named: NamedFigure) -> str:
    """A column's heading: its metric's title if that says all, and otherwise its name."""
    if named.label is not None:
        return name
    return named.metric.title or _mask_titles(result).get(name, name)


def leading_figure(
    result: Result, named: NamedFigure | None, reported: Flat, confidence: IntervalOptions | None
) -> Json | float | None:
    """A figure as the JSON has it, with its interval if the report has those."""
    figure: object = math.nan
    if named and not named.prefix:
        figure = reported_figure(named, reported)
    elif named and confidence and named.metric.scope is not Scope.SAMPLES:
        (figure,) = named_estimates(result, [named], confidence)
    elif named:
        (figure,) = compute_figures(result, [named], IntervalOptions(), reported)
    plain: Json | float | None = json_ready(figure)
    return plain
