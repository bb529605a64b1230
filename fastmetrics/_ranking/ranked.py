"""What the exact ROC and its sketch share: positives and negatives in order of score."""

import numbers
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, quoted, undefined
from .._result import Addable
from . import curves
from .found import Ordered
from .merge import Pile
from .ranking import Ranking
from .target import Target

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Ranked(Addable):
    """A pile of runs, and what they were ranked for."""

    _pile: Pile
    _target: Target
    _positives: int
    _threads: int
    _merged: Ranking | None = None

    def __init__(self) -> None:
        raise TypeError("Use fastmetrics.roc or fastmetrics.roc_sketch.")

    @classmethod
    def _make(cls, ordered: Ordered, target: Target, threads: int) -> Self:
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

    @property
    def _ranking(self) -> Ranking:
        """Runs are merged when a metric first needs them, so that adding stays cheap."""
        self._pile.storage.check_open()
        if self._merged is None:
            self._pile = pile = self._pile.settled(self._threads)
            self._merged = Ranking(pile, self._target.lower_is_positive, self._threads)
        return self._merged

    def _lacks(self, metric: str, *, needs_negatives: bool = True) -> bool:
        """Warn if a class that the metric needs is absent."""
        ranking = self._ranking
        if ranking.positives and (ranking.negatives or not needs_negatives):
            return False
        label = quoted(self._target.positive)
        reason = (
            f"all samples are positives ({label})"
            if ranking.positives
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
        return curves.path(self._ranking, max_points)

    def _thresholds(self, ranked: Array) -> Array:
        """The scores that ranked values stand for."""
        return ranked

    def _holds_only(self, low: float, high: float) -> bool:
        """Whether these two scores occur, and no others."""
        ends, run = self._ranked([low, high]), self._ranking.run
        if sorted({end for block in run for end in (block.data.low, block.data.high)}) != ends:
            return False
        mixed = [block.data for block in run if block.data.low != block.data.high]
        return all(data.load().steps().size == 2 for data in mixed)

    def _ranked(self, scores: list[float]) -> list[float]:
        """The values by which some scores are ranked."""
        return scores

    def _head(self) -> dict[str, Any]:
        return {
            "positives": self.positives,
            "negatives": self.negatives,
            "pos_label": self._target.positive,
            "lower_is_positive": self._target.lower_is_positive,
        }

    def _plus(self, other: Self) -> Self:
        for part in self, other:
            part._pile.storage.check_open()
        target = self._target.join(other._target)
        ours, theirs = (Ordered(r._pile, r._positives, r._skipped) for r in (self, other))
        return self._make(ours.plus(theirs, self._threads), target, self._threads)

    def plot(
        self, kind: str = "roc", ax: "Axes | None" = None, *, label: str | None = None
    ) -> "Axes":
        """Draw "roc" (or, if exact, "pr", "cap" or "thresholds"), and return the axes.

        `label` names the curve in the legend.
        """
        from .._figures import plot

        return plot(self, kind, ax, label)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        if (self._head(), self._skipped) != (other._head(), other._skipped):
            return False
        ours, theirs = (curves.path(result._ranking, None) for result in (self, other))
        return all(np.array_equal(a[1:], b[1:]) for a, b in zip(ours, theirs, strict=True))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_merged"}

    def __repr__(self) -> str:
        name = type(self).__name__
        return f"<{name} of {self.positives:,} positives and {self.negatives:,} negatives>"
