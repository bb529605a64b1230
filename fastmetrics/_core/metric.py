"""A figure, declared once. JSON, titles, gates and intervals follow from the declaration."""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypedDict, TypeVar

from fastmetrics_kernels.jit import Array

from .._estimate import Estimate
from .._inputs.labels import Label

R_contra = TypeVar("R_contra", contravariant=True)


class Scope(enum.Enum):
    """What a figure is of, and the key of the JSON that it stands under."""

    SAMPLES = None
    OVERALL = "overall"
    AVERAGE = "averages"
    CLASS = "classes"


class Confidence(TypedDict):
    """The keywords that say how an interval is made."""

    level: float
    weights_are_counts: bool


@dataclass(frozen=True, eq=False)
class Metric(Generic[R_contra]):
    """One figure of a result, or one for each of its classes."""

    name: str
    """As a gate names it. A dot nests it in the JSON, as in "macro.f1"."""
    value: Callable[[R_contra], object]
    """The figure, or for `Scope.CLASS` a sequence of them."""
    title: str = ""
    """For tables, which leave out a metric that has none."""
    scope: Scope = Scope.OVERALL
    interval: Callable[[R_contra, Label | None, Confidence], Estimate] | None = None
    """The interval of the figure, or of one class's."""
    lists_interval: bool = True
    """Whether a report with intervals lists this one. A gate can have it regardless."""
    is_estimate: bool = False
    """Whether the value is itself an `Estimate`."""
    column: Callable[[Any, Label | None], Array] | None = None
    """The figure of many groups at once, from `Some` of them. Without it, each is asked."""
