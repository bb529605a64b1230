"""A caller's scores: rank one for one class, or match a column for each class to the truth."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastmetrics_kernels.jit import Array

from .._arrays.arrays import Arrays
from .._engine import reduce
from .._errors import InputError, listing
from .._inputs.batch import Skipping
from .._inputs.labels import sort_key
from .._ordering.reduction import Order
from .._ordering.target import Target
from .._reductions.reduction import Resources
from .._roc.base import pooled, sweep_of
from .._roc.curves import Sweep
from .._roc.result import Roc
from .._threads import in_order, slices_of, thread_count
from ._counts import find_classes
from ._inputs import (
    as_array,
    as_numbers,
    as_target,
    as_vector,
    as_weights,
    check_finite,
    check_length,
    check_weights,
    load_together,
)


class Scored(NamedTuple):
    """The truth, with its scores and weights. The first two may have a column for each class."""

    true: Array
    scores: Array
    weights: Array | None = None

    @classmethod
    def given(
        cls, y_true: object, y_score: object, sample_weight: object, name: str = "y_score"
    ) -> "Scored":
        """Read a caller's inputs. Messages call the scores by `name`."""
        y_true, y_score, sample_weight = load_together(y_true, y_score, sample_weight)
        true = as_target("y_true", y_true)
        scores = as_numbers(name, as_array(name, y_score))
        check_length(name, scores, true)
        return cls(true, scores, as_weights(sample_weight, true))


class Ranking(NamedTuple):
    """A sweep, and the truth's labels in order: all of them, or at least three."""

    sweep: Sweep
    labels: list[Any]

    def check_implied(self) -> None:
        """Refuse labels among which 1 is not plainly the positive one."""
        if not (set(self.labels) <= {0, 1} or set(self.labels) <= {-1, 1}):
            raise InputError(
                f"y_true holds {listing(self.labels)}, so the positive class is not implied. "
                "Use 0 and 1, or -1 and 1, or name it in `pos_label`."
            )


def rank(data: Scored, positive: object) -> Ranking:
    """Order the samples of one class, and of all others, by their score."""
    if data.true.ndim != 1 or data.scores.ndim != 1:
        raise InputError(
            f"y_true has shape {data.true.shape} and y_score has shape {data.scores.shape}; give "
            "one label and one score, the positive class's, for each sample."
        )
    try:
        ranking = _rank_with_kernels(data, positive)
    except InputError:
        ranking = None
    if ranking is None:
        labels = find_classes(data.true).tolist()
        _check_numbers(data)
        # What is left is a label that the kernels do not take, such as text against numbers.
        marked = data._replace(true=data.true == positive)
        ranking = Ranking(_rank_with_kernels(marked, True).sweep, labels)
    run = ranking.sweep.run
    # An infinity ranks at one end, unless it has no weight and so is not ranked at all.
    if not run or math.isinf(run[0].data.low) or math.isinf(run[-1].data.high):
        _check_numbers(data)
    elif data.weights is not None:
        check_finite("y_score", data.scores)
    return ranking


def _rank_with_kernels(data: Scored, positive: object) -> Ranking:
    rules = Order(Target.given(positive, True, False), Skipping())
    arrays = Arrays(data.true, {"y_score": data.scores}, data.weights)
    threads = thread_count(None)
    summary = reduce(arrays, rules, Resources(threads))
    labels = [
        *summary.target.others,
        *([summary.target.positive] if summary.pooled.positives else []),
    ]
    return Ranking(sweep_of(pooled(Roc, summary, threads)), sorted(labels, key=sort_key))


def _check_numbers(data: Scored) -> None:
    check_finite("y_score", data.scores)
    check_weights(data.weights)
    if data.weights is not None and (lowest := np.min(data.weights)) < 0:
        raise InputError(
            f"sample_weight holds {lowest}; curves and areas need weights of 0 or more."
        )


R = TypeVar("R")

_CELLS = 1 << 17


def read_labels(labels: object, present: Array) -> Array:
    """The `labels` argument, which must be sorted and cover the classes that are present."""
    vector = as_vector("`labels`", labels)
    listed = vector.tolist()
    if listed != sorted(known := set(listed)):
        raise InputError(f"`labels` is {listing(listed)}; list each class once, in sorted order.")
    if outside := [label for label in present.tolist() if label not in known]:
        raise InputError(f"y_true holds {listing(outside)}, which `labels` does not list.")
    return vector


def check_columns(name: str, scores: Array, labels: Array) -> None:
    """Refuse scores that are not for these classes. A single score stands for two."""
    if (columns := 2 if scores.ndim == 1 else scores.shape[1]) != labels.size:
        raise InputError(
            f"{name} is for {columns} classes, but there are {labels.size} "
            f"({listing(labels.tolist())}); give a column for each."
        )


def number_columns(true: Array, present: Array, labels: Array) -> Array:
    """The truth as the number of each sample's column."""
    if true.dtype.kind in "iu" and labels.tolist() == list(range(labels.size)):
        return true
    column = {label: i for i, label in enumerate(labels.tolist())}
    columns = np.array([column[c] for c in present.tolist()], np.min_scalar_type(labels.size))
    present = present.astype(true.dtype)

    def number_rows(rows: slice) -> Array:
        # Of two classes, a comparison tells which without the branches of a search.
        places = true[rows] == present[1] if present.size == 2 else present.searchsorted(true[rows])
        numbers: Array = columns.take(places)
        return numbers

    return np.concatenate(list(map_slices(number_rows, true)))


def true_cells(columns: Array) -> tuple[Array, Array]:
    """The index of each row's score for its true class."""
    return np.arange(columns.size), columns


def map_slices(function: Callable[[slice], R], array: Array) -> Iterator[R]:
    """Call a function on threads for slices of rows that fit the cache.

    The cuts depend on the shape alone, and so do sums.
    """
    step = max(1, _CELLS * len(array) // array.size)
    slices = slices_of(len(array), step)
    return in_order(function, slices, thread_count(None))


def average_rows(
    term: Callable[[Array, Array], Array], data: Scored, normalize: bool = True
) -> float:
    """The weighted mean of a term of each row's truth and scores, or else its sum."""

    def sums(rows: slice) -> tuple[float, float]:
        terms = term(data.true[rows], data.scores[rows])
        if data.weights is None:
            return float(terms.sum()), len(terms)
        weights = data.weights[rows].astype(np.float64, copy=False)
        return float((terms * weights).sum()), float(weights.sum())

    total, mass = map(sum, zip(*map_slices(sums, data.scores), strict=True))
    if normalize and not mass:
        raise ZeroDivisionError("sample_weight adds up to 0, so there is no mean.")
    return float(total / mass if normalize else total)
