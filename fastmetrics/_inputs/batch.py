"""What every source yields: matching chunks of each input, and the rules for skipping."""

import functools
import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, check_choice
from .column import Column, as_bits, both
from .labels import as_values


class Areas(NamedTuple):
    """The areas of some rows of pixels, each row between two lines of known ones."""

    lines: Array
    above: Array
    """The line above each row."""
    shares: Array
    """How far each row lies toward the next line."""

    @classmethod
    def equal(cls, height: int, width: int) -> "Areas":
        """Areas that are all 1."""
        return cls(np.ones((2, width)), np.zeros(height, np.int64), np.zeros(height))

    def at(self, rows: Array, columns: Array) -> Array:
        """The areas of some pixels."""
        first, second = (self.lines[self.above[rows] + step, columns] for step in (0, 1))
        areas: Array = first + self.shares[rows] * (second - first)
        return areas


class Patch(NamedTuple):
    """Where the samples of a batch lie, row by row."""

    starts: Array
    """The number in the grid of each row's first pixel."""
    areas: Areas


Missing: TypeAlias = Literal["raise", "skip"]
MISSING_CHOICES = get_args(Missing)

MAX_TOTAL_WEIGHT = 1e303
"""Leaves room to multiply a total by the number of bins in a table of gains."""

MIN_TOTAL_WEIGHT = 1e-300
"""Below this, parts of a total have few digits."""


class Batch(NamedTuple):
    """Some samples, as a column of each input."""

    true: Column
    preds: tuple[Column, ...]
    """The predicted classes, or one or more scores."""
    weights: Column | None = None
    where: Array | None = None
    groups: Column | None = None
    patch: Patch | None = None
    slices: tuple[Column, ...] = ()
    """The keys of each slicing. Beside these, `groups` holds only the clusters."""

    @property
    def pair(self) -> tuple[Column, Column]:
        """The truth and the first prediction."""
        return self.true, self.preds[0]

    def part(self, index: slice | Array) -> "Batch":
        """Some of the samples."""
        return Batch(
            self.true.part(index),
            tuple(pred.part(index) for pred in self.preds),
            self.weights and self.weights.part(index),
            None if self.where is None else self.where[index],
            self.groups and self.groups.part(index),
        )


Read: TypeAlias = Callable[[], Batch]
Reads: TypeAlias = Iterable[Read]
"""Calls that each read one batch. Any thread may make them, in any order."""


class Skipping(NamedTuple):
    """Which values stand for no value, and whether a missing one is an error."""

    ignore_true: tuple[object, ...] = ()
    ignore_pred: tuple[object, ...] = ()
    missing: Missing = "raise"
    pred_side: Literal["pred", "score"] = "pred"

    @classmethod
    def given(
        cls,
        ignore_true: object,
        ignore_pred: object,
        missing: Missing,
        side: Literal["pred", "score"],
    ) -> "Skipping":
        """The rules that a caller's arguments set."""
        check_choice("missing", missing, MISSING_CHOICES)
        return cls(as_values(ignore_true), as_values(ignore_pred), missing, side)

    @property
    def makes_masks(self) -> bool:
        """Whether a side ignores more than the one plain value that a kernel can test for."""
        for side in self.ignore_true, self.ignore_pred:
            if side and (len(side) > 1 or side[0] is None or side[0] != side[0]):
                return True
        return False

    def ignore(self, batch: Batch) -> Batch:
        """The batch with ignored values marked."""
        if not (self.ignore_true or self.ignore_pred):
            return batch
        argument = f"ignore_{self.pred_side}"
        return batch._replace(
            true=batch.true.ignoring(self.ignore_true, "ignore_true"),
            preds=tuple(pred.ignoring(self.ignore_pred, argument) for pred in batch.preds),
        )

    def sides(self, batch: Batch) -> tuple[Array | None, Array | None]:
        """Where the truth has a value, and where every prediction has. None is everywhere.

        A missing value is an error only in a sample that would otherwise be counted.
        """
        present: list[Array | None] = []
        lacking = []
        for column in batch.true, *batch.preds:
            present.append(column.wanted())
            if (missing := column.missing()) is not None:
                lacking.append((len(present) - 1, column, missing))
        if lacking and self.missing == "raise":
            needed = functools.reduce(both, present, batch.where)
            for _, column, missing in lacking:
                _refuse_missing(column, missing if needed is None else missing & needed)
        for i, _, missing in lacking:
            present[i] = both(present[i], ~missing)
        return present[0], functools.reduce(both, present[1:])


def _refuse_missing(column: Column, missing: Array) -> None:
    if missing.any():
        raise InputError(
            f"{column.name} has a missing value (NaN, null or empty)"
            f'{column.at(int(missing.argmax()))}. Use `missing="skip"` to leave such samples out.'
        )


def as_weights(column: Column) -> Array:
    """Weights as floats, with NaN for those that are missing."""
    column = column.numbers()
    weights = column.values
    if weights.dtype not in (np.float32, np.float64):
        weights = weights.astype(np.float64)
    if column.keep is not None or column.nulls is not None:
        known = both(column.keep, None if column.nulls is None else ~column.nulls)
        weights = np.where(known, weights, np.nan)  # type: ignore[arg-type]
    return weights


def checked_weights(column: Column, used: Array | None) -> Array:
    """Weights that are finite and not negative. Those of unused samples may become 0."""
    weights = as_weights(column)
    # One pass is enough, since the bits of NaN and of negative numbers lie past those of infinity.
    if as_bits(weights).max(initial=0) < as_bits(np.array([np.inf], weights.dtype)).item():
        return weights
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if (refused := bad if used is None else bad & used).any():
        first = int(refused.argmax())
        shown = "a missing value" if np.isnan(weights[first]) else weights[first]
        raise InputError(
            f"{column.name} holds {shown}{column.at(first)}; "
            "weights must be finite and not negative."
        )
    return np.where(bad, 0, weights)


def is_extreme(masses: Array) -> Array:
    """Whether each mass is so large or so small that floats cannot hold its products."""
    return np.asarray(~(masses < 1e70) | ((masses < 1e-70) & (masses > 0)))


def scale_near_1(total: float) -> float:
    """The power of two that brings a total near 1, so that its products stay in range."""
    return math.ldexp(1, min(-math.frexp(total)[1], 1000))


def check_total_weight(total: float | Fraction | Array) -> None:
    """Refuse weights whose sum leaves no room to compute with it. NaN is a sum that overflowed."""
    if isinstance(total, np.ndarray):
        with np.errstate(over="ignore"):
            total = float(total.sum(dtype=np.float64))
    if not total <= MAX_TOTAL_WEIGHT:
        raise InputError(
            f"The weights add up to more than {MAX_TOTAL_WEIGHT:g}, which is the limit. Divide "
            "them all by one number, which changes no metric."
        )
