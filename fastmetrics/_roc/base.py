"""What the exact ROC and its sketch share: positives and negatives in order of score."""

import functools
import numbers
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, quoted, undefined
from .._ordering.reduction import OrderedScores, OrderSummary
from .._ordering.runs import SortedRuns
from .._ordering.segments import GroupScores
from .._ordering.target import Target
from .._plain import Json
from .._results.public import Addable
from . import curves
from .curves import Sweep

if TYPE_CHECKING:
    from matplotlib.axes import Axes


R = TypeVar("R", bound="Ranked")


class Ranked(Addable):
    """The base of `Roc` and `RocSketch`: sorted scores, and which label they are to find."""

    _unpooled: GroupScores
    _target: Target
    _positives: int
    _threads: int
    _merged: Sweep | None = None
    _is_binned: bool = False
    """Whether it ranks the numbers of bins in place of scores."""

    def __init__(self) -> None:
        raise TypeError("Use fastmetrics.roc or fastmetrics.roc_sketch.")

    @classmethod
    def _make(cls, ordered: OrderedScores, target: Target, threads: int) -> Self:
        self = cls.__new__(cls)
        self._pile, self._positives, self._skipped = ordered
        self._target, self._threads = target, threads
        return self

    @property
    def positives(self) -> int:
        """The number of positive samples, whatever their weight."""
        return self._positives

    @property
    def negatives(self) -> int:
        """The number of negative samples, whatever their weight."""
        return self.n - self._positives

    @functools.cached_property
    def _pile(self) -> SortedRuns:
        """All samples, sorted. `_make` sets it, so this runs only if `pooled` was `on_demand`."""
        return self._unpooled.pile(0, self._unpooled.accounts.shape[1], self._threads)

    @property
    def _sweep(self) -> Sweep:
        """The samples in flagging order. Runs are merged only now, so that adding stays cheap."""
        self._pile.storage.check_open()
        if self._merged is None:
            self._pile = pile = self._pile.merged(self._threads)
            target = self._target
            self._merged = Sweep(
                pile, target.lower_is_positive, self._threads, logits=target.logits
            )
        return self._merged

    def _lacks(self, metric: str, *, needs_negatives: bool = True) -> bool:
        """Whether a class that the metric needs is absent, and a warning if so."""
        sweep = self._sweep
        if sweep.positives and (sweep.negatives or not needs_negatives):
            return False
        label = quoted(self._target.positive)
        reason = (
            f"all samples are positives ({label})"
            if sweep.positives
            else f"there are no positives ({label})"
        )
        undefined(metric, reason + (" by weight" if self._pile.weighted else ""))
        return True

    def _path(self, metric: str, max_points: int | None, **needs: bool) -> curves.Path:
        if max_points is not None and not (
            isinstance(max_points, numbers.Integral) and max_points >= 2
        ):
            raise InputError(
                f"`max_points` is {quoted(max_points)}; give a whole number, 2 or more."
            )
        self._lacks(metric, **needs)
        return curves.path(self._sweep, max_points)

    def _thresholds(self, ranked: Array) -> Array:
        """The scores that ranked values stand for."""
        return ranked

    def _ranked(self, scores: list[float]) -> list[float]:
        """The values by which some scores are ranked."""
        return scores

    def _head(self) -> Json:
        target = self._target
        head = {"pos_label": target.positive, "lower_is_positive": target.lower_is_positive}
        return head | {"logits": True} if target.logits else head

    def _plus(self, other: Self) -> Self:
        for part in self, other:
            part._pile.storage.check_open()
        target = self._target.join(other._target)
        ours, theirs = (OrderedScores(r._pile, r._positives, r._skipped) for r in (self, other))
        return self._make(ours.plus(theirs, self._threads), target, self._threads)

    def plot(
        self,
        kind: str = "roc",
        ax: "Axes | None" = None,
        *,
        label: str | None = None,
        intervals: bool = False,
    ) -> "Axes":
        """Draw the `kind` "roc", "pr", "cap", "thresholds" or "reliability", and return the axes.

        A sketch has only "roc". `ax` is the Matplotlib axes to draw on, `label` names the curve in
        the legend, and `intervals` adds its band.
        """
        from .._results.plotting import plot

        return plot(self, kind, ax, label, intervals)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        accounts = [(r._head(), r.positives, r.skipped) for r in (self, other)]
        if accounts[0] != accounts[1]:
            return False
        ours, theirs = (curves.path(result._sweep, None) for result in (self, other))
        return all(np.array_equal(a[1:], b[1:]) for a, b in zip(ours, theirs, strict=True))

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_merged"}

    def __repr__(self) -> str:
        name = type(self).__name__
        return f"<{name} of {self.positives:,} positives and {self.negatives:,} negatives>"


def pooled(kind: type[R], summary: OrderSummary, threads: int, *, on_demand: bool = False) -> R:
    """The result of all samples. `on_demand` pools its groups only if a metric needs that."""
    result = kind._make(summary.pooled, summary.target, threads)
    if on_demand and summary.groups is not None:
        del result._pile
        result._unpooled = summary.groups.scores
    return result


def target_of(result: Ranked) -> Target:
    """What a result's scores were ranked for, and the other labels that were met."""
    return result._target


def sweep_of(result: Ranked) -> Sweep:
    """A result's samples in flagging order."""
    return result._sweep


def holds_only_0_and_1(result: Ranked) -> bool:
    """Whether the scores 0 and 1 both occur, and no others."""
    ends, run = result._ranked([0, 1]), result._sweep.run
    if sorted({end for block in run for end in (block.data.low, block.data.high)}) != ends:
        return False
    mixed = [block.data for block in run if block.data.low != block.data.high]
    return all(data.load().steps().size == 2 for data in mixed)
