"""The groups of a result as a table: its columns, its file and `result.groups`."""

import csv
import functools
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from fastmetrics_kernels.jit import Array

from .._errors import InputError, listing, quoted, require_extra, undefined
from .._estimate import UNDEFINED, Estimate
from .._inputs.containers import objects
from .._inputs.group_keys import key_parts
from .._inputs.labels import Label
from .._render.flat import as_cell
from .._render.tables import MAX_MATRIX_CLASSES
from .._threads import in_order, slices_of
from .across_groups import mean_of, refuse_overlap
from .grouped import Grouped
from .intervals import all_estimates, ends_of, listed_metrics, named_estimates, takes_formulas
from .kind import COMMON, AnyMetric
from .metric import Figure, IntervalOptions, Metric, Scope
from .names import NamedFigure, class_texts, figure_of
from .result import Result, by_pixel, groups_of, is_by_pixel, kind_of

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

R = TypeVar("R", bound=Result)

FILE_SUFFIXES = (".csv", ".parquet")
_CELLS_AT_A_TIME = 1 << 21


def every_figure(
    result: Result, extra: Sequence[AnyMetric] = (), confidence: IntervalOptions | None = None
) -> dict[str, Figure]:
    """The table's figures by name. Those of each class are left out if there are many classes."""
    kind = kind_of(result)
    classes = kind.classes(result)
    shown = classes if len(classes) <= MAX_MATRIX_CLASSES else []
    labels = list(zip(class_texts(shown), (entry["label"] for entry in shown), strict=True))
    estimated = listed_metrics(result, [*kind.metrics, *extra], confidence) if confidence else []
    by_columns = [
        m for m in estimated if confidence and has_interval_columns(result, m, confidence)
    ]
    others = [metric for metric in estimated if metric not in by_columns]
    intervals = Metric(
        "intervals",
        functools.partial(_parts_of_intervals, others, confidence, [label for _, label in labels]),
    )
    figures = {}
    metrics = [*COMMON, *kind.metrics, *extra]
    for metric in sorted(metrics, key=lambda m: list(Scope).index(m.scope)):
        of_metric = {metric.name: Figure(metric)}
        if metric.scope is Scope.CLASS:
            of_metric = {f"{metric.name}/{text}": Figure(metric, label) for text, label in labels}
        for name, figure in of_metric.items():
            figures[name] = figure
            parts = {}
            if metric.is_estimate or metric in by_columns:
                parts = interval_parts(result, figure, confidence or IntervalOptions())
            elif metric in others:
                parts = {key: Figure(intervals, (figure, key)) for key in Estimate._fields[1:]}
            figures |= {f"{name}.{key}": part for key, part in parts.items()}
    return figures


def _parts_of_intervals(
    metrics: list[AnyMetric], options: IntervalOptions | None, labels: list[Label], result: Result
) -> dict[tuple[Figure, str], float]:
    assert options is not None
    by_figure = all_estimates(metrics, options, result)
    if (wider := result._with_classes(labels)) is not result:
        by_class = [metric for metric in metrics if metric.scope is Scope.CLASS]
        by_figure = all_estimates(by_class, options, wider) | by_figure
    return {
        (figure, part): value
        for figure, estimate in by_figure.items()
        for part, value in estimate._asdict().items()
    }


def has_interval_columns(pooled: Result, metric: AnyMetric, options: IntervalOptions) -> bool:
    """Whether a formula gives a metric's interval for all groups at once."""
    return metric.formula_column is not None and takes_formulas(pooled, options)


def interval_parts(pooled: Result, figure: Figure, options: IntervalOptions) -> dict[str, Figure]:
    """The "se", "low" and "high" of a figure, each as a figure of a result's groups."""
    metric, label = figure
    known: WeakKeyDictionary[Any, dict[str, Array]] = WeakKeyDictionary()

    def estimate(result: Any) -> dict[str, float]:
        result = result._with_classes([] if label is None else [label])
        if label is not None and label not in result.labels:
            return UNDEFINED._asdict()
        return named_estimates(result, [NamedFigure(metric, label)], options)[0]._asdict()

    def value(part: str, result: Any) -> float:
        return estimate(result)[part]

    def column(part: str, many: Any, _: object) -> Any:
        assert metric.formula_column is not None
        if many not in known:
            if (spread := metric.formula_column(many, label)) is None:
                return None
            low, high = ends_of(spread, metric.recipe, options)
            known[many] = {"se": spread.se, "low": low, "high": high}
        return known[many][part]

    if not has_interval_columns(pooled, metric, options):  # one bootstrap gives all three
        whole = Metric(metric.name, estimate)
        return {part: Figure(whole, part) for part in Estimate._fields[1:]}
    parts = {}
    for part in Estimate._fields[1:]:
        of_one, of_many = functools.partial(value, part), functools.partial(column, part)
        parts[part] = Figure(Metric(f"{metric.name}.{part}", of_one, column=of_many))
    return parts


def key_columns(groups: Grouped[Any]) -> dict[str, Array]:
    """The keys of the groups, under the name of what they are values of."""
    keys = groups.listed_keys
    several = range(len(groups.names)) if groups.names[1:] else ()
    columns = [key_parts(keys, [position]) for position in several] or [keys]
    # A column of a table may itself hold tuples, which stay whole.
    columns = [objects(column.tolist()) if column.dtype.names else column for column in columns]
    return dict(zip(groups.names, columns, strict=False))


def write_groups(result: Result, figures: dict[str, Figure], path: Path, threads: int) -> None:
    """Write the table as CSV or Parquet, some rows at a time."""
    groups = groups_of(result)
    keys = key_columns(groups)
    # A key's column may be called as a figure is.
    header = [*(f"group.{name}" if name in figures else name for name in keys), *figures]
    step = _CELLS_AT_A_TIME // len(header) + 1
    rows = slices_of(len(groups), step)
    wanted = list(figures.values())
    parts = in_order(lambda span: (span, groups.columns(wanted, span)), rows or [slice(0)], threads)
    if path.suffix.lower() == ".csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(map(as_cell, header))
            for span, columns in parts:
                named = [list(map(as_cell, column[span].tolist())) for column in keys.values()]
                numbers = [np.ma.array(c, mask=np.isnan(c)).tolist() for c in columns]
                writer.writerows(zip(*named, *numbers, strict=True))
        return
    import pyarrow as pa
    import pyarrow.parquet as pq

    whole = [_in_arrow(column) for column in keys.values()]
    types = [column.type for column in whole]
    types += [pa.int64() if metric.is_count else pa.float64() for metric, _ in figures.values()]
    schema = pa.schema(list(zip(header, types, strict=True)))
    with pq.ParquetWriter(path, schema, use_dictionary=False, write_statistics=False) as writer:
        for span, columns in parts:
            numbers = list(map(_in_arrow, columns))
            writer.write_table(pa.table([*(c[span] for c in whole), *numbers], header).cast(schema))


def _in_arrow(column: Array) -> Any:
    """NaN becomes null. Numbers go by their buffers, since `pa.array` waits to import pandas."""
    import pyarrow as pa

    if column.dtype == object:
        return pa.array(column)
    defined = np.packbits(~np.isnan(column), bitorder="little")
    buffers = [pa.py_buffer(defined), pa.py_buffer(np.ascontiguousarray(column))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), column.size, buffers)


class Groups(Mapping[Any, R]):
    """A read-only mapping from each group's key to its result, in the order of the keys.

    `groups[key]` makes one group's result. For many groups, `column`, `mean` and `to_frame` are far
    faster.

    Examples:
        >>> groups = fm.confusion([0, 1, 0, 1], [0, 1, 1, 1], by=["a", "a", "b", "b"]).groups
        >>> list(groups), groups["b"].accuracy()
        (['a', 'b'], 0.5)
        >>> groups.column("accuracy").tolist(), groups.mean("accuracy")
        ([1.0, 0.5], 0.75)
    """

    def __init__(self, pooled: R) -> None:
        self._pooled, self._grouped = pooled, groups_of(pooled)

    def column(self, figure: str) -> NDArray[Any]:
        """One figure of every group, such as "auc", "macro.f1", "recall/water" or "n".

        It is NaN where the figure is undefined. A group that lacks a class has only true negatives
        of it.
        """
        return self._grouped.columns([figure_of(self._pooled, figure)])[0]

    def mean(self, figure: str, weights: str | None = None) -> float:
        """The mean of a figure over the groups where it is defined.

        `weights` names another figure to weigh the groups by, such as "n" or "positives".
        """
        refuse_overlap("A mean", len(self._grouped.slicings))
        named = [figure] if weights is None else [figure, weights]
        values, *given = self._grouped.columns([figure_of(self._pooled, name) for name in named])
        shares = np.nan_to_num(given[0]) if given else None
        if shares is not None and (shares < 0).any():
            raise InputError(f"`weights` is {quoted(weights)}, which is negative in some groups.")
        if math.isnan(mean := mean_of(values, shares)):
            undefined(f"The mean of {figure}", "no group has it, with any weight")
        return mean

    def plot(self, figure: str, ax: "Axes | None" = None, *, period: str | None = None) -> "Axes":
        """Draw a figure of the groups, with its intervals if it has any, and return the axes.

        Periods make a line over time, and other groups a row of dots for each of the 20 worst.
        Among several slicings, `period` names one to draw over time, such as "time:week".
        `ax` is the Matplotlib axes to draw on.
        """
        if not self._grouped.names:
            raise InputError("There are no groups to plot. Give `by`.")
        named = NamedFigure(*figure_of(self._pooled, figure))
        require_extra("plot")
        from .._render.plots.layout import show
        from .group_plots import group_panels

        panels = group_panels(self._pooled, named)
        if period is not None and period not in panels:
            periods = listing(filter(None, panels)) or "none"
            raise InputError(
                f"`period` is {quoted(period)}; those that can be drawn are {periods}."
            )
        return show(panels[period or next(iter(panels))], ax)

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with a row for each group, indexed by its key, and a column a figure."""
        import pandas as pd

        figures = every_figure(self._pooled)
        levels = [pd.Index(keys, name=name) for name, keys in key_columns(self._grouped).items()]
        index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else next(iter(levels), None)
        columns = self._grouped.columns(list(figures.values()))
        return pd.DataFrame(dict(zip(figures, columns, strict=True)), index)

    def __getitem__(self, key: object) -> R:
        return by_pixel(self._grouped[key], is_by_pixel(self._pooled))

    def __iter__(self) -> Iterator[Any]:
        return iter(self._grouped)

    def __len__(self) -> int:
        return len(self._grouped)

    def __contains__(self, key: object) -> bool:
        return key in self._grouped

    def __repr__(self) -> str:
        return f"<{len(self):,} groups: {listing(self) or 'none'}>"

    # The rest is what any read-only view of a dict has.

    def copy(self) -> dict[Hashable, R]:
        """Every result, in a dict. This is faster than asking for them one by one."""
        grouped = self._grouped
        results = list(grouped.store.results(len(grouped)))
        if is_by_pixel(self._pooled):
            results = list(map(by_pixel, results))
        return dict(zip(grouped, map(results.__getitem__, grouped.order.tolist()), strict=True))

    def __or__(self, other: Mapping[Hashable, R]) -> dict[Hashable, R]:
        return {**self, **other}

    def __ror__(self, other: Mapping[Hashable, R]) -> dict[Hashable, R]:
        return {**other, **self}

    def __reversed__(self) -> Iterator[Any]:
        return iter(list(self)[::-1])
