"""A figure, declared once, and the stores of groups or replicates that give columns of it."""

import enum
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Generic, Literal, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, check_choice, collect_warnings, quoted
from .._estimate import Estimate, normal_quantile
from .._inputs.labels import Label
from .._plain import Json
from .._threads import in_order
from .archive import Put
from .methods import Recipe, Spread

R_contra = TypeVar("R_contra", contravariant=True)
Method: TypeAlias = Literal["wald", "bootstrap"] | None


class Scope(enum.Enum):
    """What a figure is of, and the key of the JSON that it stands under."""

    SAMPLES = None
    OVERALL = "overall"
    AVERAGE = "averages"
    CLASS = "classes"


REPLICATES = 1000
MAX_REPLICATES = 100_000


class IntervalOptions(NamedTuple):
    """How intervals are made."""

    level: float = 0.95
    weights_are_counts: bool = False
    replicates: int | None = None
    """None for a report that has only the intervals with a formula, unless it has clusters."""
    seed: int = 0
    method: Method = None
    leading: tuple[str, ...] = ()
    """The names of the metrics whose intervals a report has even without `replicates`."""

    def checked(self, count: str = "replicates") -> "IntervalOptions":
        """These options, or a refusal if any is unfit. `count` is its word for `replicates`."""
        normal_quantile(self.level)
        check_choice("method", self.method, (None, "wald", "bootstrap"))
        replicates, seed = self.replicates, self.seed
        if replicates is not None and not (
            isinstance(replicates, Integral) and 2 <= replicates <= MAX_REPLICATES
        ):
            raise InputError(
                f"`{count}` is {quoted(replicates)}; give a number of replicates from 2 to "
                f"{MAX_REPLICATES:,}, such as {REPLICATES}."
            )
        fewest = math.ceil(2 / (1 - self.level) - 1 - 1e-9)
        if self.method == "bootstrap" and (replicates or REPLICATES) < fewest:
            raise InputError(
                f"`{count}` is {replicates or REPLICATES}, but percentiles at a level of "
                f"{self.level} take {fewest:,} replicates or more. Give more, or no `method`."
            )
        if not (isinstance(seed, Integral) and seed >= 0):
            raise InputError(f"`seed` is {quoted(seed)}; give a whole number, 0 or more.")
        return self._replace(replicates=replicates and int(replicates), seed=int(seed))


@dataclass(frozen=True, eq=False)
class Metric(Generic[R_contra]):
    """Declares a figure of a kind of result, or one for each class: its name, value, interval."""

    name: str
    """As a gate names it. A dot nests it in the JSON, as in "macro.f1"."""
    value: Callable[[R_contra], object]
    """The figure, or for `Scope.CLASS` a sequence of them."""
    title: str = ""
    """For tables, which leave out a metric that has none."""
    scope: Scope = Scope.OVERALL
    recipe: Recipe | None = None
    """How the ends of its interval are found. Without one, they are t standard errors away."""
    formula: Callable[[R_contra, list[Any], IntervalOptions], Spread] | None = None
    """The formula of the standard error, for the figure or some classes. None to bootstrap it."""
    formula_column: Callable[[Any, Label | None], Spread | None] | None = None
    """What `formula` gives, for `ManyResults` groups at once. None if each group must be asked."""
    lists_formula: bool = True
    """Whether a report without the bootstrap lists that interval. A gate can have it regardless."""
    is_listed: Callable[[R_contra], bool] = lambda result: True
    """Whether a report with the bootstrap lists the figure's interval."""
    is_estimate: bool = False
    """Whether the value is itself an `Estimate`."""
    column: Callable[[Any, Label | None], Array] | None = None
    """The figure of many groups or replicates at once. Without it, each result is asked."""
    lower_is_better: bool = False
    """Whether the worst group is the one with the greatest value."""
    with_arguments: "Callable[..., Metric[R_contra]] | None" = None
    """Makes the metric for the arguments in a figure's name. See arguments.py."""
    example: str = ""
    """The arguments that this one has, if it cannot be named without any."""

    @property
    def bare_name(self) -> str:
        """The name without any arguments."""
        return self.name.partition("(")[0]

    @property
    def is_count(self) -> bool:
        """Whether the figure is a whole number of samples."""
        return self.scope is Scope.SAMPLES and self.name != "skipped.share"


R = TypeVar("R")


class Figure(NamedTuple):
    """A metric, and which of its values: a class, or a key if its value is a dict."""

    metric: Metric[Any]
    label: Any = None


class ManyResults(Protocol):
    """Many groups at once, as a `Metric.column` gets them. Each kind adds what its metrics read."""

    @property
    def accounts(self) -> Array:
        """A row for each field of `Skipped`, and a column for each group."""


class Store(ABC, Generic[R]):
    """The data of many groups or replicates, numbered from 0. Groups go in order of their keys."""

    @abstractmethod
    def __getitem__(self, number: int) -> R:
        """One group's result."""

    def results(self, groups: int) -> Iterable[R]:
        """The result of each of its `groups`, which some stores make faster all at once."""
        return map(self.__getitem__, range(groups))

    @property
    @abstractmethod
    def size(self) -> int:
        """About how many entries it holds."""

    def columns(self, figures: Sequence[Figure], numbers: Array) -> list[Array]:
        """Each figure of some groups. This makes each one's result, which most stores need not."""
        with collect_warnings():
            rows = [figures_of(self[number], figures) for number in numbers.tolist()]
        return [np.array([row[i] for row in rows]) for i in range(len(figures))]

    def fill_exactly(
        self,
        figures: Sequence[Figure],
        numbers: Array,
        columns: Sequence[Array | None],
        hard: Array | None = None,
    ) -> list[Array]:
        """Compute missing columns, and entries that floats cannot hold, from each group's result.

        A missing column is None, and `hard` flags the groups whose entries are to be replaced.
        """
        filled = {i: column for i, column in enumerate(columns) if column is not None}
        inexact = [i for i in filled if figures[i].metric.scope is not Scope.SAMPLES]
        if missing := [i for i in range(len(figures)) if i not in filled]:
            exact = Store.columns(self, [figures[i] for i in missing], numbers)
            filled |= zip(missing, exact, strict=True)
        if inexact and hard is not None and hard.any():
            exact = Store.columns(self, [figures[i] for i in inexact], numbers[hard])
            for i, values in zip(inexact, exact, strict=True):
                filled[i] = filled[i].astype(np.result_type(filled[i], values))
                filled[i][hard] = values
        return [filled[i] for i in range(len(figures))]

    def span(self, first: int, stop: int) -> "Store[R]":
        """Some of the groups, numbered from 0."""
        return ResultList([self[number] for number in range(first, stop)])

    def regrouped(self, parts: Sequence[tuple["Store[R]", Array]], groups: int) -> "Store[R]":
        """The sum of some stores, given the new number of each one's groups, or -1 to drop it.

        Groups that get one number are added up.
        """
        sums: dict[int, Any] = {}
        for store, numbers in parts:
            for old, new in enumerate(numbers.tolist()):
                if new >= 0:
                    sums[new] = sums[new] + store[old] if new in sums else store[old]
        return ResultList([sums[number] for number in range(groups)])

    def write(self, put: Put) -> Json | None:
        """The state of all groups as columns. None to save each group's result by itself."""
        return None


class ResultList(Store[R]):
    """A store that is a plain list of results."""

    def __init__(self, results: list[R]) -> None:
        self._results = results

    def __getitem__(self, number: int) -> R:
        return self._results[number]

    @property
    def size(self) -> int:
        return 64 * len(self._results)


def columns_by_chunk(
    figures: Sequence[Figure], totals_of: Callable[[slice], Any], chunks: list[slice], threads: int
) -> tuple[list[Array | None], Array]:
    """The columns and the hard groups for `fill_exactly`, from the totals of each chunk."""

    def of_chunk(chunk: slice) -> tuple[list[Array | None], Array]:
        many = totals_of(chunk)
        with np.errstate(all="ignore"):
            columns = [m.column and m.column(many, label) for m, label in figures]
        return columns, many.hard()

    parts, hard = zip(*in_order(of_chunk, chunks, threads), strict=True)
    columns = [None if c[0] is None else np.concatenate(c) for c in zip(*parts, strict=True)]
    return columns, np.concatenate(hard)


def figures_of(result: Any, figures: Sequence[Figure]) -> list[Any]:
    """Some figures of one result. A group's matrix also has those of the classes that it lacks."""
    by_class = result._with_classes({f.label for f in figures if f.metric.scope is Scope.CLASS})
    values = {
        metric: metric.value(by_class if metric.scope is Scope.CLASS else result)
        for metric in dict.fromkeys(figure.metric for figure in figures)
    }
    numbers = []
    for metric, label in figures:
        value: Any = values[metric]
        if metric.scope is Scope.CLASS:
            value = value[by_class.labels.index(label)] if label in by_class.labels else math.nan
        elif label is not None:
            value = value.get(label, math.nan)
        numbers.append(value.value if isinstance(value, Estimate) else value)
    return numbers
