"""All that the shared code needs to know about one kind of result."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from fastmetrics_kernels.jit import Array

from .._inputs.skipped import Skipped, as_dict
from .._plain import Json
from .._render.view import View
from .archive import Put, Reader
from .bootstrap import Resampled
from .metric import Figure, IntervalOptions, ManyResults, Metric, Scope, Store

if TYPE_CHECKING:
    from .._render.plots.layout import Panel

R = TypeVar("R")


class Drawing(NamedTuple):
    """How a plot is wanted."""

    label: str | None = None
    """Names the result in a legend."""
    on_page: bool = False
    """Whether it must fit a sheet of paper, if need be in several panels."""


Plot: TypeAlias = Callable[[R, Drawing], list["Panel"]]


class Saving(NamedTuple, Generic[R]):
    """A result's own keys in a saved file, written and read."""

    write: Callable[[R, Put], Json]
    read: Callable[[Json, Skipped, Reader], R]
    read_groups: Callable[[R, Json, int, Reader], Store[R]] | None = None
    """The store of so many groups of a pooled result, from what `Store.write` gave."""


class Extras(NamedTuple, Generic[R]):
    """What a job's options add to a report."""

    metrics: tuple[Metric[R], ...] = ()
    sections: Callable[[R], Json] = lambda result: {}
    """Further keys for the pooled result."""
    plots: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Kind(Generic[R]):
    """A result class's metrics, and how it is resampled, shown and saved. See each kind.py."""

    name: str
    """The "kind" of the JSON and of a saved file."""
    noun: str
    """For messages."""
    metrics: tuple[Metric[R], ...]
    """In the order in which they are reported."""
    on_request: tuple[Metric[R], ...] = ()
    """The metrics that can be named, but that a report has only if an option adds them."""
    elsewhere: str = ""
    """Where to get the figures that users may expect of this kind, for the refusal of a name."""
    resample: Callable[[R, IntervalOptions], Resampled[R]] | None = None
    """The bootstrap's replicates of a result."""
    is_chosen: Callable[[R], bool] = lambda result: False
    """Whether a result is the best of many on its own samples, which flatters every figure."""
    as_reported: Callable[[R], R] = lambda result: result
    """The result whose figures a report lists, which may lack classes that no sample has."""
    head: Callable[[R], Json]
    """The keys of the JSON that are not figures."""
    bulk: Callable[[R, bool], Json] = lambda result, brief: {}
    """The keys that are too large to make until the JSON is read, or if brief, their summary."""
    classes: Callable[[R], list[Json]] = lambda result: []
    """How each entry of the JSON's "classes" starts: its label, and perhaps its name."""
    is_weighted: Callable[[R], bool] = lambda result: False
    """Whether the samples of a result had weights."""
    view: View
    plots: Mapping[str, Plot[R]]
    main_plots: tuple[str, ...]
    """The plots that go into a file."""
    page_plots: tuple[str, ...] = ()
    """The plots that a page has beside the main ones."""
    saving: Saving[R] | None = None
    options: tuple[str, ...] = ()
    """The options of a job that only this kind takes. `extras` gets them as keywords."""
    extras: Callable[..., Extras[R]] = Extras
    outputs: Mapping[str, Callable[[R, Path], None]] = field(default_factory=dict)
    """The files that only this kind writes, by their option."""

    def can_bootstrap(self, metric: Metric[Any]) -> bool:
        """Whether resampling gives a metric an interval. A count of samples never has one."""
        return self.resample is not None and metric.scope is not Scope.SAMPLES


AnyKind: TypeAlias = Kind[Any]
AnyMetric: TypeAlias = Metric[Any]


def _accounted(key: str, many: ManyResults, label: object) -> Array:
    *reasons, n = many.accounts
    total = sum(reasons, start=np.zeros_like(n))
    columns = dict(zip(("excluded", "true_only", "pred_only", "both"), reasons, strict=True))
    share = total / np.maximum(total + n, 1)
    column: Array = (columns | {"total": total, "share": share})[key]
    return column


COMMON: tuple[Metric[Any], ...] = (
    Metric("n", attrgetter("n"), scope=Scope.SAMPLES, column=lambda many, _: many.accounts[-1]),
    *(
        Metric(
            f"skipped.{key}",
            attrgetter(f"skipped.{key}"),
            scope=Scope.SAMPLES,
            column=functools.partial(_accounted, key),
        )
        for key in as_dict(Skipped())
    ),
)
"""The figures of every kind: how many samples were counted, and how many skipped."""

COUNTS = {metric.name: Figure(metric) for metric in COMMON}
