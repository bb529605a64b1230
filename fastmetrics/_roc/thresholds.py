"""Choose the best threshold by some measure, under constraints."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from fastmetrics_kernels.jit import Array

from .._errors import InputError, check_choice, quoted
from .curves import Points, Sweep, SweepBlock

Measure: TypeAlias = Literal["youden", "closest", "f1", "precision", "recall", "cost"]

# Optima that differ by rounding alone, as with costs of 0.1 and 0.3, are equal.
ROUNDING = 2**-50


@dataclass(frozen=True)
class Goal:
    """What makes a threshold the best."""

    by: Measure = "youden"
    cost_fp: float | None = None
    cost_fn: float | None = None
    min_precision: float | None = None
    min_recall: float | None = None
    max_fpr: float | None = None

    def __post_init__(self) -> None:
        check_choice("by", self.by, get_args(Measure))
        for name, value in self.constraints.items():
            check_share(name, value)
        for name, cost in ("cost_fp", self.cost_fp), ("cost_fn", self.cost_fn):
            if (cost is None) == (self.by == "cost"):
                raise InputError("`cost_fp` and `cost_fn` go together, with the measure 'cost'.")
            if cost is not None and not (isinstance(cost, numbers.Real) and 0 <= cost < math.inf):
                raise InputError(f"`{name}` is {quoted(cost)}; give a finite number, 0 or more.")

    @property
    def constraints(self) -> dict[str, float]:
        """The constraints that are set."""
        names = "min_precision", "min_recall", "max_fpr"
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


def check_share(name: str, value: object) -> float:
    """Refuse what is not a number from 0 to 1."""
    if not (isinstance(value, numbers.Real) and 0 <= float(value) <= 1):
        raise InputError(f"`{name}` is {quoted(value)}; give a share from 0 to 1.")
    return float(value)


def check_max_fpr(max_fpr: object) -> float:
    """The end of a partial AUC, which needs some width."""
    if not (share := check_share("max_fpr", max_fpr)):
        raise InputError("`max_fpr` is 0; give a share above 0.")
    return share


def merits_of(
    goal: Goal, tp: Array, fp: Array, p: Any, n: Any, gap: Callable[[Any, Any], Any]
) -> Array:
    """How well some thresholds do, or -inf past a constraint. `gap` is as `Sweep.gap` gives it."""
    match goal.by:
        case "youden":
            merits = gap(tp, fp)
        case "closest":
            merits = -(gap(p - tp, 0) ** 2 + gap(0, fp) ** 2)
        case "f1":
            merits = tp / (tp + fp + p)
        case "precision":
            merits = tp / (tp + fp)
        case "recall":
            merits = tp / p
        case "cost":
            merits = -(fp * (goal.cost_fp or 0.0) + (p - tp) * (goal.cost_fn or 0.0))
    if goal.min_precision is not None:
        merits[tp / (tp + fp) < goal.min_precision] = -np.inf
    if goal.min_recall is not None:
        merits[tp / p < goal.min_recall] = -np.inf
    if goal.max_fpr is not None:
        merits[fp / n > goal.max_fpr] = -np.inf
    return merits  # type: ignore[no-any-return]


def best(sweep: Sweep, goal: Goal) -> tuple[float, float, float]:
    """The threshold, TP and FP of the optimum that flags fewest.

    It flags nothing only if that does better than every score.
    """
    p, n, gap = float(sweep.positives), float(sweep.negatives), sweep.gap()

    def merit(points: Points) -> Array:
        return merits_of(goal, points.tp, points.fp, p, n, gap)

    peaks = list(sweep.scan(lambda stretch: float(merit(stretch.points()).max())))
    top = max(peaks)
    # Flagging nothing has no precision, so it can neither be the best by that nor reach a limit.
    if goal.by != "precision" and not goal.min_precision:
        with np.errstate(invalid="ignore"):
            of_nothing = merit(Points(*np.zeros((len(Points._fields), 1)))).item()
        if of_nothing - abs(of_nothing) * ROUNDING > top:
            return _beyond_all(sweep), 0, 0
    if top == -np.inf:
        wanted = " and ".join(f"`{name}={value}`" for name, value in goal.constraints.items())
        raise InputError(f"No threshold meets {wanted}.")
    enough = top - abs(top) * ROUNDING

    def first_optimum(stretch: SweepBlock) -> tuple[float, float, float]:
        points = stretch.points()
        at = (merit(points) >= enough).argmax()
        return points.thresholds.item(at), points.tp.item(at), points.fp.item(at)

    holder = next(s for s, peak in zip(sweep.stretches, peaks, strict=True) if peak >= enough)
    return next(sweep.scan(first_optimum, [holder]))


def _beyond_all(sweep: Sweep) -> float:
    """A threshold that flags nothing: infinity, or NaN if a score is infinite too."""
    if sweep.ascending:
        return -math.inf if sweep.run[0].data.low > -math.inf else math.nan
    return math.inf if sweep.run[-1].data.high < math.inf else math.nan
